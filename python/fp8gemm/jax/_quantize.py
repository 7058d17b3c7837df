"""`fp8gemm.jax.quantize`."""

import dataclasses
import functools
import math
from typing import Any, Literal, NoReturn

import jax
from jax import numpy as jnp
from jax.typing import DTypeLike

from fp8gemm._core._problem import Grouping
from fp8gemm._core._quantizers import Quantization, Scales, verify_quantizer
from fp8gemm._core._types import Block
from fp8gemm.jax._call import Argument, Tensor, call
from fp8gemm.jax._scaled import Scaled, check_array, check_dtype, note_source

_SCALE_DTYPES = {"f32": "float32", "ue8m0": "float8_e8m0fnu"}
_GROUP_ALIGNMENT = 128


def quantize(
    x: jax.Array,
    block: Block = (1, 128),
    *,
    dtype: DTypeLike = jnp.float8_e4m3fn,
    scale_format: Literal["f32", "ue8m0"] = "f32",
    transpose: bool = False,
) -> Scaled:
    """Scales each block of `x` to fill the range of `dtype`.

    Args:
        x: A matrix or a stack of them. With blocks of one row it may have any dimensions.
        block: The rows and the K of the result that one scale covers. None is the whole extent.
        dtype: float8_e4m3fn, float8_e5m2 or int8.
        scale_format: "f32", or "ue8m0" for powers of two.
        transpose: Quantize the transpose of each matrix.
    """
    if scale_format not in _SCALE_DTYPES:
        raise ValueError(f"scale_format must be 'f32' or 'ue8m0', not {scale_format!r}")
    if (
        not isinstance(block, tuple)
        or [type(size) in (int, type(None)) for size in block] != [True] * 2
    ):
        raise TypeError(f"block must be a tuple of two sizes or None, not {block!r}")
    scales = Scales(_SCALE_DTYPES[scale_format], block, "plain")
    check_array("x", x)
    if block[0] != 1 or transpose:
        return _quantize(x, check_dtype("dtype", dtype), scales, transpose)
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    flat = _quantize(rows, check_dtype("dtype", dtype), scales, False)
    scale = flat.scale.reshape(*x.shape[:-1], flat.scale.shape[-1])
    return note_source(
        dataclasses.replace(flat, data=flat.data.reshape(x.shape), scale=scale), rows
    )


def quantize_groups(x: jax.Array, group_sizes: jax.Array) -> tuple[Scaled, jax.Array]:
    """The transpose of `x`, with each group padded to whole blocks, and the padded sizes."""
    grouping = Grouping("counts", len(group_sizes), group_sizes.dtype)
    scales = Scales("float32", (1, _GROUP_ALIGNMENT), "plain")
    problem = Quantization(x.dtype, 2, x.shape[1], "float8_e4m3fn", scales, transpose=True)
    room = (len(x) + (_GROUP_ALIGNMENT - 1) * len(group_sizes)) // _GROUP_ALIGNMENT
    scaled, (sizes,) = _run(
        problem._replace(grouping=grouping), [x, group_sizes], room * _GROUP_ALIGNMENT
    )
    return scaled, sizes


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3))
def _quantize(x: jax.Array, dtype: str, scales: Scales, transpose: bool) -> Scaled:
    return _run(
        Quantization(x.dtype, x.ndim, x.shape[-1], dtype, scales, transpose=transpose), [x]
    )[0]


@_quantize.defjvp
def _refuse_gradient(*_: Any) -> NoReturn:
    raise TypeError(
        "quantize has no gradient: use matmul(x, w, quantize=True) on the unquantized x"
    )


def _run(
    problem: Quantization, arrays: list[jax.Array], k: int = 0
) -> tuple[Scaled, list[jax.Array]]:
    data, scale, *rest = verify_quantizer(problem).infer([each.shape for each in arrays], k)
    by_columns = problem.scales.block[0] == 1
    results = [Tensor(data, problem.dtype), Tensor(scale, problem.scales.dtype, by_columns)]
    results += [Tensor(shape, "int32") for shape in rest]
    first, second, *others = call(problem, [Argument(each) for each in arrays], results)
    return Scaled(first, second, problem.scales.block, by_columns), others
