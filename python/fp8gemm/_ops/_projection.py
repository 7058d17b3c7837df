"""A linear layer's forward pass as one eager call with one plan: it quantizes, then multiplies."""

import math
import sys
from collections.abc import Callable

import torch

from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import compiles_ahead
from fp8gemm._core._quantizers import Division
from fp8gemm._ops import _plans
from fp8gemm._ops._call import WEIGHT_BLOCK
from fp8gemm._ops._chain import Chain
from fp8gemm._ops._launch import launch, rehearse
from fp8gemm._ops._recipes import Step
from fp8gemm._tensors import _memory
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

# Under this name, `_plans.repeat` repeats a call.
NAME = "projection"
TOKEN_BLOCK = (1, 128)
# Up to so many rows, a quantizer costs more time than FP8 activations save.
FEW_ROWS = 32

# x[..., K]; the weight, which is quantized first if it is a tensor; the bias; a static scale of x;
# the format of new scales; the result's type, by default that of x; and K, for a plan to check.
Projection = tuple[
    torch.Tensor,
    torch.Tensor | Scaled,
    torch.Tensor | None,
    torch.Tensor | None,
    ScaleFormat,
    torch.dtype | None,
    int,
]


def takes_fp8(weight: Scaled) -> bool:
    return weight.element is None or weight.block[1] == (128 if weight.element == "int4" else 32)


def rows_in_16_bits(dtype: torch.dtype, weight: torch.Tensor | Scaled) -> range:
    """The numbers of rows at which activations of this type are not quantized."""
    if isinstance(weight, Scaled) and not takes_fp8(weight):
        return range(sys.maxsize)
    return range(FEW_ROWS + 1 if isinstance(weight, Scaled) and dtype.itemsize == 2 else 0)


def compile_other_way(call: Callable[[torch.Tensor], object], x: torch.Tensor) -> None:
    """If x has few rows, compiles `call`'s kernels for many in the background, and vice versa."""
    if x.itemsize == 2 and compiles_ahead(device_for(x.device)):
        has_few = x.shape[:-1].numel() <= FEW_ROWS
        rows = range(FEW_ROWS + 1, sys.maxsize) if has_few else range(1, FEW_ROWS + 1)
        rehearse(lambda: call(x.new_empty(rows.start, x.shape[-1])), rows)


def project(arguments: Projection) -> torch.Tensor:
    """With all checks but those of x, which are the caller's. Nothing may need a gradient."""
    result: torch.Tensor | None = _plans.repeat(NAME, arguments)
    return _run_and_plan(arguments) if result is None else result


def _run_and_plan(arguments: Projection) -> torch.Tensor:
    x, weight, bias, input_scale, scale_format, out_dtype, k = arguments
    leading, out_dtype = x.shape[:-1], out_dtype or x.dtype
    rows, kept = x.reshape(math.prod(leading), k), rows_in_16_bits(x.dtype, weight)
    is_kept = len(rows) in kept
    if is_kept and x.dtype is torch.float32:
        return project((x.bfloat16(), weight, bias, input_scale, scale_format, out_dtype, k))

    chain, dtype = Chain(), torch.float8_e4m3fn
    a: torch.Tensor | Scaled = rows
    if not is_kept and input_scale is not None:
        a = _divide(chain, rows, input_scale)
    elif not is_kept:
        a = chain.quantize(rows, TOKEN_BLOCK, dtype, scale_format)
    if isinstance(weight, torch.Tensor):
        weight = chain.quantize(weight, WEIGHT_BLOCK, dtype, scale_format)
    product: torch.Tensor = chain.matmul(a, weight, bias=bias, out_dtype=out_dtype)
    result = product if x.ndim == 2 else product.view(*leading, product.shape[-1])

    if record := chain.record(product):
        *steps, last = record.steps
        span = _intersect(last.launched.rows, kept if is_kept else range(kept.stop, sys.maxsize))
        steps.append(last._replace(launched=last.launched._replace(rows=span)))
        flattened = None if x.ndim == 2 else len(leading)
        record = record._replace(steps=steps, leading=flattened, copyable=1)
        _plans.remember(NAME, arguments, result, record)
        compile_other_way(lambda other: _run_and_plan((other, *arguments[1:])), x)
    return result


def _intersect(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _divide(chain: Chain, x: torch.Tensor, scale: torch.Tensor) -> Scaled:
    data = torch.empty(x.shape, dtype=torch.float8_e4m3fn, device=x.device)
    problem = Division(x.dtype, x.shape[1])
    tensors = _memory.with_results(_memory.to_read(x.device, (x, scale)), (data,))
    launched = launch(problem, tensors, None)
    chain.add(launched and Step(launched, problem.signature()), data)
    return unchecked_scaled(data, scale, (None, None))
