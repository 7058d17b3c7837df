"""What a suite computes: its input sets and the check of a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from bench.cases import Case
from fp8gemm import Scaled, testing
from fp8gemm._problem import Block, Format, Problem

# Four times an H100's L2 cache, so that the operands of each launch come from memory.
ROTATED_BYTES = 200_000_000
MAX_INPUT_SETS = 64

# Launches one matmul and returns the tensor that it writes.
Call = Callable[[], torch.Tensor]


@dataclass(frozen=True)
class InputSet:
    a: Scaled
    b: Scaled
    out: torch.Tensor


@dataclass(frozen=True)
class Work:
    """A dense e4m3 matmul with float32 scales, of any shape."""

    a_block: Block
    b_block: Block
    result_dtype: torch.dtype = torch.bfloat16
    accumulate: bool = False
    fast_accumulation: bool = False

    @property
    def tolerance(self) -> float:
        return testing.tolerance(self.result_dtype, self.fast_accumulation)

    def problem(self, case: Case, schedule: str | None = None) -> Problem:
        return Problem(
            Format(torch.float8_e4m3fn, torch.float32, self.a_block),
            Format(torch.float8_e4m3fn, torch.float32, self.b_block),
            case.n,
            case.k,
            self.result_dtype,
            self.accumulate,
            self.fast_accumulation,
            schedule,
        )

    def bytes_moved(self, case: Case) -> int:
        """The least traffic to memory, not counting scales."""
        result_passes = 2 if self.accumulate else 1
        result_bytes = case.m * case.n * self.result_dtype.itemsize
        return (case.m + case.n) * case.k + result_passes * result_bytes

    def make_input_set(self, case: Case, device: torch.device) -> InputSet:
        return InputSet(
            _gaussian_operand(case.m, case.k, self.a_block, device),
            _gaussian_operand(case.n, case.k, self.b_block, device),
            torch.zeros(case.m, case.n, dtype=self.result_dtype, device=device),
        )


class Inputs:
    """The input sets that all the contenders of one case rotate through."""

    def __init__(self, work: Work, case: Case, device: torch.device) -> None:
        torch.manual_seed(0)
        count = min(MAX_INPUT_SETS, ROTATED_BYTES // ((case.m + case.n) * case.k) + 1)
        self.work = work
        self.sets = [work.make_input_set(case, device) for _ in range(count)]
        self._expected = testing.reference(self.sets[0].a, self.sets[0].b)

    def error_of(self, call: Call) -> float:
        """The relative error of `call`, which multiplies the first set."""
        out = self.sets[0].out
        if not self.work.accumulate:
            out.fill_(math.nan)
            return testing.relative_error(call(), self._expected)
        # As large as the product but unlike it, so that neither can hide the other.
        initial = out.copy_(self._expected.flip(1)).double()
        return testing.relative_error(call().double() - initial, self._expected)


def by_columns(scale: torch.Tensor, pitch: int) -> torch.Tensor:
    """A copy of `scale` whose columns are contiguous and `pitch` elements apart."""
    rows, columns = scale.shape
    return scale.new_ones(columns, pitch).T[:rows].copy_(scale)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _gaussian_operand(rows: int, k: int, block: Block, device: torch.device) -> Scaled:
    operand = testing.quantize(torch.randn(rows, k, device=device), block)
    if block != (1, 128):
        return operand
    # The layout that both fp8gemm and DeepGEMM read fastest: columns aligned to 16 bytes.
    return Scaled(operand.data, by_columns(operand.scale, round_up(rows, 4)), block)
