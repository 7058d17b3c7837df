"""Sums the rows of each token's slots, with no atomics."""

import torch

from fp8gemm._core._training import Combination
from fp8gemm._ops import _plans
from fp8gemm._ops._launch import launch
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _checks, _memory

_NAME = "combine"


def combine(source: torch.Tensor, rows: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """`source` is a matmul's new result, and `rows` has a row of it or -1 for each of [T, k]."""
    call = torch.ops.fp8gemm.combine if _checks.is_traced() else combine_eagerly
    return call(source, rows, dtype)


def combine_eagerly(source: torch.Tensor, rows: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    arguments = source, dtype, rows
    result: torch.Tensor | None = _plans.repeat(_NAME, arguments)
    if result is not None:
        return result
    result = torch.empty(rows.shape[0], source.shape[1], dtype=dtype, device=source.device)
    tensors = _memory.with_results(_memory.to_read(source.device, (source, rows)), (result,))
    if not _checks.is_fake(source) and len(rows):
        problem = Combination(source.dtype, source.shape[1], rows.shape[1], dtype)
        if launched := launch(problem, tensors, None):
            _plans.remember(_NAME, arguments, result, Record([Step(launched, problem.signature())]))
    return result
