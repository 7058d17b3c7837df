"""Gives several launches one plan, in which the tensors between them share one allocation."""

from collections.abc import Callable
from typing import Any

import torch

from fp8gemm._core._types import Block
from fp8gemm._ops import _both_ways, _matmul, _plans, _quantize
from fp8gemm._ops._both_ways import Options, Quantized, Source
from fp8gemm._ops._call import Call, Operand, Unquantized
from fp8gemm._ops._recipes import Made, Record, Step
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled

_NO_OPTIONS = _matmul.matmul.__kwdefaults__ or {}


def span_all(operand: Scaled) -> Groups:
    """As one group, K is a run-time size."""
    data = operand.data
    return Groups.along_k(data.new_full((1,), data.shape[-1], dtype=torch.int32))


class Ops:
    """What a chain may consist of. A tracer sees each as an op of its own."""

    def quantize(
        self,
        x: torch.Tensor,
        block: Block,
        dtype: torch.dtype,
        form: ScaleFormat,
        transpose: bool = False,
    ) -> Scaled:
        return _quantize.quantize(x, block, dtype=dtype, scale_format=form, transpose=transpose)

    def both_ways(self, source: Source, options: Options, counts: torch.Tensor | None) -> Quantized:
        return _both_ways.quantize_both_ways(source, options, counts)

    def matmul(self, a: Operand, b: Operand | Unquantized, **options: Any) -> Any:
        return _matmul.matmul(a, b, **options)  # type: ignore[arg-type]  # Only layers pass it.

    def sum_tokens(self, a: Scaled, b: Scaled, dtype: torch.dtype) -> Any:
        """A matmul whose K counts tokens, with one kernel for any number of them."""
        return self.matmul(a, b, groups=span_all(a), out_dtype=dtype).squeeze(0)


class Chain(Ops):
    """Runs the ops eagerly, with all checks, and notes their launches."""

    def __init__(self) -> None:
        # None is for an op that no plan can repeat.
        self.steps: list[Step | None] = []
        self._made: list[Made] = []

    def quantize(
        self,
        x: torch.Tensor,
        block: Block,
        dtype: torch.dtype,
        form: ScaleFormat,
        transpose: bool = False,
    ) -> Scaled:
        result, record = _quantize.run(x, block, dtype, form, "plain", transpose, None, None)
        assert isinstance(result, Scaled)
        # Only weights have blocks of several rows, and a plan may rely on their sizes.
        self.add(record and record.steps[0]._replace(is_exact=block[0] != 1), result)
        return result

    def both_ways(self, source: Source, options: Options, counts: torch.Tensor | None) -> Quantized:
        result, record = _both_ways.run(source, options, counts)
        self.add(record and record.steps[0], *result)
        return result

    def matmul(self, a: Operand, b: Operand | Unquantized, **options: Any) -> Any:
        return self._multiply(Call(a, b, **_NO_OPTIONS | options))

    def sum_tokens(self, a: Scaled, b: Scaled, dtype: torch.dtype) -> Any:
        # This saves the kernel that fills a group. With no K split, it gives the same bits.
        options: dict[str, Any] = {"out_dtype": dtype, "batch_invariant": True}
        return self._multiply(Call(a, b, **_NO_OPTIONS | options), is_k_dynamic=True)

    def _multiply(self, call: Call, is_k_dynamic: bool = False) -> Any:
        result, record = _matmul.run(call, is_k_dynamic)
        self.add(record and record.steps[0], result)
        return result

    def add(self, step: Step | None, *made: Made) -> None:
        self.steps.append(step)
        self._made += made

    def record(self, *results: Made) -> Record | None:
        """All else that the ops have made is an intermediate."""
        if None in self.steps:
            return None
        between = [each for each in self._made if not any(each is result for result in results)]
        return Record([*filter(None, self.steps)], intermediates=between, is_chain=True)


def run(function: Callable[..., tuple[Made, ...]], *arguments: Any) -> tuple[Any, ...]:
    """Calls `function(ops, *arguments)`, or repeats an earlier call. Any weights come second.

    The function must do nothing to a tensor but through `ops`, and return only what those gave it.
    """
    if is_traced():
        return function(Ops(), *arguments)
    planned: tuple[Made, ...] | None = _plans.repeat(function.__name__, arguments)
    return _run_and_plan(function, arguments) if planned is None else planned


def _run_and_plan(
    function: Callable[..., tuple[Made, ...]], arguments: tuple[Any, ...]
) -> tuple[Made, ...]:
    chain = Chain()
    results = function(chain, *arguments)
    if record := chain.record(*results):
        _plans.remember(function.__name__, arguments, results, record)
    return results
