"""A linear layer's forward pass as one eager call with one plan: it quantizes, then multiplies."""

import math
import sys
from collections.abc import Iterable
from typing import Any

import torch

from fp8gemm._core._quantizers import Division
from fp8gemm._core._types import Block
from fp8gemm._ops import _matmul, _plans, _quantize
from fp8gemm._ops._call import Call
from fp8gemm._ops._launch import launch
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _memory
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

# Under this name, `_plans.repeat` repeats a call.
NAME = "projection"
TOKEN_BLOCK, WEIGHT_BLOCK = (1, 128), (128, 128)
# Up to so many rows, a quantizer costs more time than FP8 activations save.
FEW_ROWS = 16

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

_NO_OPTIONS = _matmul.matmul.__kwdefaults__ or {}


def takes_fp8(weight: Scaled) -> bool:
    return weight.element is None or weight.block[1] == (128 if weight.element == "int4" else 32)


def rows_in_16_bits(dtype: torch.dtype, weight: torch.Tensor | Scaled) -> range:
    """The numbers of rows at which activations of this type are not quantized."""
    if isinstance(weight, Scaled) and not takes_fp8(weight):
        return range(sys.maxsize)
    return range(FEW_ROWS + 1 if isinstance(weight, Scaled) and dtype.itemsize == 2 else 0)


def project(arguments: Projection) -> torch.Tensor:
    """With all checks but those of x, which are the caller's. Nothing may need a gradient."""
    result: torch.Tensor | None = _plans.repeat(NAME, arguments)
    if result is not None:
        return result
    x, weight, bias, input_scale, scale_format, out_dtype, k = arguments
    leading, out_dtype = x.shape[:-1], out_dtype or x.dtype
    rows, kept = x.reshape(math.prod(leading), k), rows_in_16_bits(x.dtype, weight)
    is_kept = len(rows) in kept
    if is_kept and x.dtype is torch.float32:
        return project((x.bfloat16(), weight, bias, input_scale, scale_format, out_dtype, k))

    chain = _Chain(weight, bias, input_scale)
    a: torch.Tensor | Scaled = rows
    of_a, b, of_b = [0], weight, chain.of_weight
    if not is_kept and input_scale is not None:
        a, of_a = chain.divide(rows, input_scale)
    elif not is_kept:
        a, of_a = chain.quantize(rows, 0, TOKEN_BLOCK, scale_format)
    if isinstance(weight, torch.Tensor):
        b, of_b = chain.quantize(weight, 1, WEIGHT_BLOCK, scale_format)
    options: dict[str, Any] = _NO_OPTIONS | {"bias": bias, "out_dtype": out_dtype}
    product, record = _matmul.run(Call(a, b, **options))
    assert isinstance(product, torch.Tensor)
    result = product if x.ndim == 2 else product.view(*leading, product.shape[-1])

    if record and None not in chain.steps:
        (last,) = record.steps
        span = _intersect(last.launched.rows, kept if is_kept else range(kept.stop, sys.maxsize))
        last = last._replace(
            launched=last.launched._replace(rows=span),
            sources=(*of_a, *of_b, *chain.of_bias, chain.result),
        )
        steps = [*filter(None, chain.steps), last]
        flattened = None if x.ndim == 2 else len(leading)
        _plans.remember(NAME, arguments, result, Record(steps, flattened, 1, chain.intermediates))
    return result


def _intersect(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


class _Chain:
    """Runs the kernels before the matmul, and numbers the tensors as `Step.sources` does."""

    def __init__(
        self,
        weight: torch.Tensor | Scaled,
        bias: torch.Tensor | None,
        input_scale: torch.Tensor | None,
    ) -> None:
        self._count = 1  # The first is x.
        parts = 2 + (weight.global_scale is not None) if isinstance(weight, Scaled) else 1
        self.of_weight = self._number(parts)
        self.of_bias = self._number(bias is not None)
        self._of_input_scale = self._number(input_scale is not None)
        (self.result,) = self._number(1)
        self.steps: list[Step | None] = []
        self.intermediates: list[torch.Tensor | Scaled] = []

    def quantize(
        self, x: torch.Tensor, source: int, block: Block, scale_format: ScaleFormat
    ) -> tuple[Scaled, list[int]]:
        dtype = torch.float8_e4m3fn
        result, record = _quantize.run(x, block, dtype, scale_format, "plain", False, None, None)
        assert isinstance(result, Scaled)
        made = self._number(2)
        self._add(result, record and record.steps[0], [source, *made], is_exact=source != 0)
        return result, made

    def divide(self, x: torch.Tensor, scale: torch.Tensor) -> tuple[Scaled, list[int]]:
        data = torch.empty(x.shape, dtype=torch.float8_e4m3fn, device=x.device)
        problem = Division(x.dtype, x.shape[1])
        tensors = _memory.with_results(_memory.to_read(x.device, (x, scale)), (data,))
        launched = launch(problem, tensors, None)
        made = self._number(1)
        step = launched and Step(launched, problem.signature())
        self._add(data, step, [0, *self._of_input_scale, *made], is_exact=False)
        return unchecked_scaled(data, scale, (None, None)), made + self._of_input_scale

    def _number(self, count: int) -> list[int]:
        self._count += count
        return list(range(self._count - count, self._count))

    def _add(
        self, made: torch.Tensor | Scaled, step: Step | None, sources: Iterable[int], is_exact: bool
    ) -> None:
        self.intermediates.append(made)
        self.steps.append(step and step._replace(sources=tuple(sources), is_exact=is_exact))
