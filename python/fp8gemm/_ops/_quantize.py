"""`fp8gemm.quantize`: from the caller's tensors to a launch."""

from collections.abc import Sequence
from typing import overload

import torch

from fp8gemm._core._quantizers import Quantization, Scales, verify_quantizer
from fp8gemm._core._text import check_text
from fp8gemm._core._types import Block, Element, ScaleLayout
from fp8gemm._ops import _op_calls, _plans
from fp8gemm._ops._launch import launch
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _checks, _layouts, _memory, _packed
from fp8gemm._tensors._checks import example_size
from fp8gemm._tensors._groups import ALIGNMENT, Groups, check_is_groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, checked_block

# A longer list of matrices takes several launches.
MAX_SOURCES = 64
_NVFP4_K = 16


@overload
def quantize(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block = ...,
    *,
    dtype: torch.dtype = ...,
    element: Element | None = ...,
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
    element: Element | None = ...,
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
    element: Element | None = None,
    scale_format: ScaleFormat | None = None,
    scale_layout: ScaleLayout = "plain",
    transpose: bool = False,
    groups: Groups | None = None,
    target: str | None = None,
) -> Scaled | tuple[Scaled, Groups]:
    """Scales each block of `x` to fill the range of `dtype`. See docs/reference/quantize.md.

    Args:
        x: A matrix or a [G, rows, K] stack of them, with any strides: bfloat16, float16, float32
            or a `Scaled`. A list of matrices of one shape and type is stacked.
        block: The rows and the K of the result that one scale covers. None is the whole extent.
        dtype: float8_e4m3fn, float8_e5m2 or int8.
        element: "e2m1" or "int4" for 4 bits, in place of `dtype`. "e2m1" gives MXFP4 with the block
            (1, 32) and NVFP4 with (1, 16). See docs/reference/4-bit.md.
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
            x, block, dtype, scale_format, scale_layout, transpose, groups, target, element
        )
    block = checked_block(block)
    _checks.check_flag("transpose", transpose)
    _checks.check_dtype("dtype", dtype)
    check_text("target", target)
    _packed.check_element(element)
    _checked_sources(x)
    return _op_calls.quantize(
        x, block, dtype, scale_format, scale_layout, transpose, groups, target, element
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
    element: Element | None = None,
) -> Scaled | tuple[Scaled, Groups]:
    arguments = x, block, dtype, scale_format, scale_layout, transpose, groups, target, element
    planned: Scaled | None = _plans.repeat("quantize", arguments)
    if planned is not None:
        return planned
    result, record = run(*arguments)
    if record and isinstance(result, Scaled):
        _plans.remember("quantize", arguments, result, record)
    return result


def run(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block,
    dtype: torch.dtype,
    scale_format: ScaleFormat | None,
    scale_layout: ScaleLayout,
    transpose: bool,
    groups: Groups | None,
    target: str | None,
    element: Element | None = None,
) -> tuple[Scaled | tuple[Scaled, Groups], Record | None]:
    """With all checks. It also gives what a plan needs, if one can repeat the call."""
    block = checked_block(block)
    _checks.check_flag("transpose", transpose)
    _checks.check_dtype("dtype", dtype)
    check_text("target", target)
    scales = Scales(_layouts.scale_dtype(scale_format, scale_layout), block, scale_layout)
    sources = _checked_sources(x)
    first, is_list = sources[0], isinstance(x, (list, tuple))
    location = first.device
    row_stride, column_stride = map(example_size, first.stride()[-2:])
    problem = Quantization(
        first.dtype,
        first.ndim,
        example_size(first.shape[-1]),
        dtype,
        scales,
        by_columns=row_stride == 1 and column_stride != 1,
        transpose=transpose,
        stacked=1 if is_list else None,
    )

    # The sources of a list are alike, so the first stands for all.
    inputs, padded_rows = sources[:1], 0
    if element is not None:
        problem = _describe_packed(problem, element, scale_format)
    if isinstance(x, Scaled):
        problem = problem._replace(source_scales=Scales(x.scale.dtype, x.block, x.scale_layout))
        inputs += (x._scale_argument(),)
    if groups is not None:
        check_is_groups(groups)
        _checks.check_vector("groups", groups.tensor)
        count = groups.tensor.shape[0]
        problem = problem._replace(grouping=groups._grouping(example_size(count)))
        inputs += (groups._tensor_for(location),)
        # Room for any counts, since only the device may know them.
        padded_rows = (first.shape[0] + (ALIGNMENT - 1) * count) // ALIGNMENT * ALIGNMENT
    signature = verify_quantizer(problem)
    shapes = signature.infer([each.shape for each in inputs], padded_rows)
    if groups is not None:
        groups._check_values(count, first.shape[0])
    if is_list:
        shapes = [(len(sources), *shape[1:]) for shape in shapes]

    inputs = _memory.to_read(location, sources + inputs[1:])
    result, outputs = _allocate(problem, shapes, location)
    tensors = _memory.with_results(inputs, outputs)

    if groups is not None:
        padded = torch.empty(count, dtype=torch.int32, device=location)
        launch(problem, (*tensors, padded), target)
        return (result, Groups.along_k(padded)), None
    if not is_list:
        launched = launch(problem, tensors, target)
        # The other layouts may have padding to clear.
        if launched and isinstance(x, torch.Tensor) and scale_layout == "plain" and not element:
            return result, Record([Step(launched, signature)])
        return result, None
    for start in range(0, len(sources), MAX_SOURCES):
        some = slice(start, start + MAX_SOURCES)
        tensors = (*inputs[some], *(output[some] for output in outputs))
        launch(problem._replace(stacked=len(sources[some])), tensors, target)
    return result, None


def _describe_packed(
    problem: Quantization, element: Element, scale_format: ScaleFormat | None
) -> Quantization:
    """The format decides the type of the scales."""
    _packed.check_element(element)
    if problem.dtype is not torch.float8_e4m3fn or scale_format is not None:
        raise ValueError(f"the element {element!r} takes neither a dtype nor a scale_format")
    is_nvfp4 = element == "e2m1" and problem.scales.block[1] == _NVFP4_K
    if element == "int4":
        dtype = torch.float16 if problem.source_dtype is torch.float16 else torch.bfloat16
    else:
        dtype = torch.float8_e4m3fn if is_nvfp4 else torch.float8_e8m0fnu
    scales = problem.scales._replace(dtype=dtype)
    return problem._replace(
        dtype=torch.int8, scales=scales, element=element, has_global_scale=is_nvfp4
    )


def _allocate(
    problem: Quantization, shapes: Sequence[Sequence[int]], location: torch.device
) -> tuple[Scaled, tuple[torch.Tensor, ...]]:
    """The result, and its tensors as the kernel takes them."""
    dtype, block, layout = problem.scales
    if problem.element is None:
        data = _layouts.allocate_data(shapes[0], problem.dtype, location)
        scale = _layouts.allocate_scale(
            data, block, dtype, layout, flattenable=bool(problem.stacked)
        )
        result = Scaled(data, scale, block, layout)
        return result, result._arguments
    data = _layouts.allocate_data(shapes[0], torch.uint8, location)
    scale = _layouts.allocate_data(shapes[1], dtype, location)
    if not problem.has_global_scale:
        return Scaled(data, scale, block, element=problem.element), (data, scale)
    global_scale = torch.empty(data.shape[:-2], dtype=torch.float32, device=location)
    result = Scaled(data, scale, block, element=problem.element, global_scale=global_scale)
    return result, (data, scale, global_scale[..., None, None])


def _check_rank(x: torch.Tensor) -> None:
    if x.ndim > 3:
        raise ValueError(f"x must have two or three dimensions, but has shape {list(x.shape)}")


def _checked_sources(x: object) -> tuple[torch.Tensor, ...]:
    if isinstance(x, Scaled):
        x._check()
        x._check_has_8_bits("x")
        _checks.check_has_rows("x", x.data.shape)
        _check_rank(x.data)
        return (x.data,)
    if isinstance(x, torch.Tensor):
        _checks.check_matrices("x", x)
        _check_rank(x)
        return (x,)
    if not isinstance(x, (list, tuple)):
        raise TypeError(f"x must be a tensor, a Scaled or a list, not {type(x).__name__}")
    if not x:
        raise ValueError("x must not be an empty list")
    for i, source in enumerate(x):
        _checks.check_tensor(f"x[{i}]", source)
        if source.ndim != 2:
            raise ValueError(f"x[{i}] must have two dimensions, but has shape {list(source.shape)}")
        if (source.shape, source.dtype) != (x[0].shape, x[0].dtype):
            raise ValueError(
                f"x[{i}] is {list(source.shape)} of {source.dtype}, "
                f"but x[0] is {list(x[0].shape)} of {x[0].dtype}"
            )
    return tuple(x)
