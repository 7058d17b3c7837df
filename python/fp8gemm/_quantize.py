"""`fp8gemm.quantize`: from the caller's tensors to a launch."""

from collections.abc import Sequence
from typing import overload

import torch

from fp8gemm import _checks, _layouts, _memory, _op_calls, _plans
from fp8gemm._groups import ALIGNMENT, MAX_GROUPS, Groups, check_is_groups
from fp8gemm._kernels import launch
from fp8gemm._layouts import ScaleFormat, ScaleLayout
from fp8gemm._problem import DATA_TYPES, INDEX_TYPES, RESULT_TYPES, Block
from fp8gemm._quantizers import MAX_SOURCES, Quantization, Scales
from fp8gemm._scaled import Scaled, checked_block


@overload
def quantize(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block = ...,
    *,
    dtype: torch.dtype = ...,
    scale_format: ScaleFormat | None = ...,
    scale_layout: ScaleLayout = ...,
    transpose: bool = ...,
    groups: None = ...,
    target: str | None = ...,
) -> Scaled: ...


@overload
def quantize(
    x: torch.Tensor | Scaled,
    block: Block = ...,
    *,
    dtype: torch.dtype = ...,
    scale_format: ScaleFormat | None = ...,
    scale_layout: ScaleLayout = ...,
    transpose: bool = ...,
    groups: Groups,
    target: str | None = ...,
) -> tuple[Scaled, Groups]: ...


def quantize(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block = (1, 128),
    *,
    dtype: torch.dtype = torch.float8_e4m3fn,
    scale_format: ScaleFormat | None = None,
    scale_layout: ScaleLayout = "plain",
    transpose: bool = False,
    groups: Groups | None = None,
    target: str | None = None,
) -> Scaled | tuple[Scaled, Groups]:
    """Scales each block of `x` to fill the range of `dtype`. See docs/quantize.md.

    Args:
        x: A matrix or a [G, rows, K] stack of them, with any strides: bfloat16, float16, float32
            or a `Scaled`. A list of matrices of one shape and type is stacked.
        block: The rows and the K of the result that one scale covers. None is the whole extent.
        dtype: float8_e4m3fn, float8_e5m2 or int8.
        scale_format: "f32", or "ue8m0" for powers of two. By default "f32" if the layout has it.
        scale_layout: "plain", "packed" or "swizzled".
        transpose: Quantize the transpose of each matrix.
        groups: `Groups.counts` or `Groups.ends` of the rows of a matrix that is transposed. Each
            group is padded with zeros to a multiple of 128.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.

    Returns:
        A `Scaled` in the layout that `matmul` reads fastest. With `groups`, a pair of it and the
        padded groups, as `Groups.along_k`.

    Raises:
        TypeError, ValueError: An argument is wrong. Nothing was launched.
        RuntimeError: The library or the driver is missing, or the device failed.
    """
    if not _checks.is_traced():
        return quantize_eagerly(
            x, block, dtype, scale_format, scale_layout, transpose, groups, target
        )
    block = checked_block(block)
    _checks.check_flag("transpose", transpose)
    _checked_sources(x)
    return _op_calls.quantize(
        x, block, dtype, scale_format, scale_layout, transpose, groups, target
    )


def quantize_eagerly(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block,
    dtype: torch.dtype,
    scale_format: ScaleFormat | None,
    scale_layout: ScaleLayout,
    transpose: bool,
    groups: Groups | None,
    target: str | None,
) -> Scaled | tuple[Scaled, Groups]:
    arguments = x, block, dtype, scale_format, scale_layout, transpose, groups, target
    key = x.numel() if isinstance(x, torch.Tensor) else None
    planned: Scaled | None = _plans.repeat(key, arguments)
    if planned is not None:
        return planned

    block = checked_block(block)
    _checks.check_flag("transpose", transpose)
    _checks.check_dtype("dtype", dtype, DATA_TYPES)
    _checks.check_text("target", target)
    scales = Scales(_layouts.scale_dtype(scale_format, scale_layout), block, scale_layout)
    sources = _checked_sources(x)
    first, is_list = sources[0], isinstance(x, list | tuple)
    location = first.device
    problem = Quantization(
        first.dtype,
        first.ndim,
        first.shape[-1],
        dtype,
        scales,
        by_columns=first.stride(-2) == 1 and first.stride(-1) != 1,
        transpose=transpose,
    )

    *stack, rows, k = (len(sources), *first.shape) if is_list else first.shape
    inputs = sources
    if isinstance(x, Scaled):
        problem = problem._replace(source_scales=Scales(x.scale.dtype, x.block, x.scale_layout))
        inputs += (x._scale_argument(),)
    if groups is not None:
        _check_groups(groups, rows, block, transposes_one_matrix=transpose and not stack)
        problem = problem._replace(grouping=groups._grouping(len(groups.tensor)))
        inputs += (groups._tensor_for(location),)
        rows = (rows + (ALIGNMENT - 1) * len(groups.tensor)) // ALIGNMENT * ALIGNMENT
    inputs = _memory.to_read(location, inputs)

    shape = (*stack, k, rows) if transpose else (*stack, rows, k)
    data = _layouts.allocate_data(shape, dtype, location)
    scale = _layouts.allocate_scale(data, block, scales.dtype, scale_layout, flattenable=is_list)
    result = Scaled(data, scale, block, scale_layout)
    outputs = (data, result._scale_argument())
    tensors = _memory.with_results(inputs, outputs)

    if groups is not None:
        padded = torch.empty(len(groups.tensor), dtype=torch.int32, device=location)
        launch(problem, (*tensors, padded), target)
        return result, Groups.along_k(padded)
    if not is_list:
        launched = launch(problem, tensors, target)
        # The other layouts may have padding to clear.
        if key is not None and scale_layout == "plain":
            _plans.remember(key, arguments, result, launched)
        return result
    for start in range(0, len(sources), MAX_SOURCES):
        some = slice(start, start + MAX_SOURCES)
        tensors = (*inputs[some], *(output[some] for output in outputs))
        launch(problem._replace(stacked=len(sources[some])), tensors, target)
    return result


def _checked_sources(x: object) -> tuple[torch.Tensor, ...]:
    if isinstance(x, Scaled):
        x._check()
        return (x.data,)
    if isinstance(x, torch.Tensor):
        _checks.check_matrices("x", x, RESULT_TYPES)
        return (x,)
    if not isinstance(x, list | tuple):
        raise TypeError(f"x must be a tensor, a Scaled or a list, not {type(x).__name__}")
    if not x:
        raise ValueError("x must not be an empty list")
    for i, source in enumerate(x):
        _checks.check_tensor(f"x[{i}]", source, RESULT_TYPES)
        if source.ndim != 2:
            raise ValueError(f"x[{i}] must have two dimensions, but has shape {list(source.shape)}")
        if (source.shape, source.dtype) != (x[0].shape, x[0].dtype):
            raise ValueError(
                f"x[{i}] is {list(source.shape)} of {source.dtype}, "
                f"but x[0] is {list(x[0].shape)} of {x[0].dtype}"
            )
    return tuple(x)


def _check_groups(groups: Groups, rows: int, block: Block, transposes_one_matrix: bool) -> None:
    check_is_groups(groups)
    _checks.check_vector("groups", groups.tensor, INDEX_TYPES)
    if groups.kind not in ("counts", "ends"):
        raise ValueError(f"quantize takes Groups.counts or Groups.ends, not Groups.{groups.kind}")
    if not transposes_one_matrix:
        raise ValueError("groups need transpose=True and a single matrix, whose rows they divide")
    if block[1] is None:
        raise ValueError("with groups, a block's K must not be None: it would span the groups")
    if len(groups.tensor) > MAX_GROUPS:
        raise ValueError(f"there may be at most {MAX_GROUPS} groups, not {len(groups.tensor)}")
    groups._check_fit(len(groups.tensor), rows)
