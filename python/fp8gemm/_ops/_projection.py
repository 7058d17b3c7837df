"""Quantizes activations and multiplies them by FP8 weights, as one eager call with one plan."""

import math

import torch

from fp8gemm._core._types import Block
from fp8gemm._ops import _matmul, _plans, _quantize
from fp8gemm._ops._call import Call
from fp8gemm._ops._recipes import Record
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

_NAME = "projection"
_NO_OPTIONS = Call._make([None] * len(Call._fields))._replace(
    accumulate=False, fast_accumulation=False, batch_invariant=False, constant_weights=False
)

# x[..., K], the weight, its scale and block, the bias, the scale format of x, and the result's
# type, which by default is that of x. The last is K, so that a plan checks it.
Projection = tuple[
    torch.Tensor,
    torch.Tensor,
    torch.Tensor,
    Block,
    torch.Tensor | None,
    ScaleFormat,
    torch.dtype | None,
    int,
]


def repeat(arguments: Projection) -> torch.Tensor | None:
    """The result, if a call like this one has been made."""
    result: torch.Tensor | None = _plans.repeat(_NAME, arguments)
    return result


def project(arguments: Projection, block: Block) -> torch.Tensor:
    """The caller has checked x, which is quantized in this block. Nothing needs a gradient."""
    x, weight, scale, weight_block, bias, scale_format, out_dtype, k = arguments
    leading = x.shape[:-1]
    rows = x.reshape(math.prod(leading), k)
    a, first = _quantize.run(
        rows, block, torch.float8_e4m3fn, scale_format, "plain", False, None, None
    )
    assert isinstance(a, Scaled)
    b = unchecked_scaled(weight, scale, weight_block)
    call = _NO_OPTIONS._replace(a=a, b=b, bias=bias, out_dtype=out_dtype or x.dtype)
    product, second = _matmul.run(call)
    assert isinstance(product, torch.Tensor)
    result = product if x.ndim == 2 else product.view(*leading, product.shape[-1])

    if first and second:
        y = 3 if bias is None else 4
        quantized = y + 1, y + 2
        steps = (
            first.steps[0]._replace(sources=(0, *quantized)),
            second.steps[0]._replace(sources=(*quantized, *range(1, y + 1))),
        )
        flattened = None if x.ndim == 2 else len(leading)
        _plans.remember(_NAME, arguments, result, Record(steps, flattened, 1, intermediate=a))
    return result
