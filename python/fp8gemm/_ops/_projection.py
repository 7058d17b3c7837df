"""A linear layer's forward pass as one eager call with one plan: it quantizes, then multiplies."""

import math

import torch

from fp8gemm._core._types import Block
from fp8gemm._ops import _matmul, _plans, _quantize
from fp8gemm._ops._call import Call
from fp8gemm._ops._recipes import Record
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

# Under this name, `_plans.repeat` repeats a call.
NAME = "projection"
TOKEN_BLOCK = (1, 128)

# x[..., K]; the weight; its scale, or None if it is yet to be quantized; its block; the bias; the
# format of new scales; the result's type, by default that of x; and K, so that a plan checks it.
Projection = tuple[
    torch.Tensor,
    torch.Tensor,
    torch.Tensor | None,
    Block,
    torch.Tensor | None,
    ScaleFormat,
    torch.dtype | None,
    int,
]

_NO_OPTIONS = Call._make([None] * len(Call._fields))._replace(
    accumulate=False, fast_accumulation=False, batch_invariant=False, constant_weights=False
)


def project(arguments: Projection) -> torch.Tensor:
    """With all checks but those of x, which are the caller's. Nothing may need a gradient."""
    x, weight, scale, block, bias, scale_format, out_dtype, k = arguments
    leading = x.shape[:-1]
    a, record = _run_quantizer(x.reshape(math.prod(leading), k), TOKEN_BLOCK, scale_format)
    # The indexes of the tensors, as `Step.sources` has them.
    y = 2 + (scale is not None) + (bias is not None)
    of_a, of_b, of_bias = (y + 1, y + 2), (1, 2), () if bias is None else (y - 1,)
    steps = [record and record.steps[0]._replace(sources=(0, *of_a))]
    if scale is None:
        (b, record), of_b = _run_quantizer(weight, block, scale_format), (y + 3, y + 4)
        steps.append(record and record.steps[0]._replace(sources=(1, *of_b), is_exact=True))
    else:
        b = unchecked_scaled(weight, scale, block)

    call = _NO_OPTIONS._replace(a=a, b=b, bias=bias, out_dtype=out_dtype or x.dtype)
    product, record = _matmul.run(call)
    steps.append(record and record.steps[0]._replace(sources=(*of_a, *of_b, *of_bias, y)))
    assert isinstance(product, torch.Tensor)
    result = product if x.ndim == 2 else product.view(*leading, product.shape[-1])

    if all(steps):
        record = Record(
            list(filter(None, steps)),
            leading=None if x.ndim == 2 else len(leading),
            copyable=1,
            intermediates=(a, b) if scale is None else (a,),
        )
        _plans.remember(NAME, arguments, result, record)
    return result


def _run_quantizer(
    x: torch.Tensor, block: Block, scale_format: ScaleFormat
) -> tuple[Scaled, Record | None]:
    dtype = torch.float8_e4m3fn
    result, record = _quantize.run(x, block, dtype, scale_format, "plain", False, None, None)
    assert isinstance(result, Scaled)
    return result, record
