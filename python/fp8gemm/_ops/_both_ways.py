"""Quantizes a tensor as it is and transposed, in one pass, as a layer that trains needs it."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from fp8gemm._core._quantizers import BothWays, Quantization, Scales, verify_both_ways
from fp8gemm._core._types import count_blocks
from fp8gemm._ops import _plans
from fp8gemm._ops._launch import launch
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _checks, _layouts, _memory
from fp8gemm._tensors._groups import ALIGNMENT, Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

_NAME = "both ways"


class Quantized(NamedTuple):
    plain: Scaled
    transposed: Scaled
    # With groups, their padded counts.
    counts: torch.Tensor | None


def quantize_both_ways(
    x: torch.Tensor,
    block: tuple[int, int],
    dtype: torch.dtype,
    scale_format: ScaleFormat,
    groups: Groups | None = None,
) -> Quantized:
    """What two calls of `quantize` give, of which the second transposes and takes the groups."""
    if not _checks.is_traced():
        tensors = quantize_eagerly(x, block, dtype, scale_format, groups)
        make: Any = unchecked_scaled
    else:
        counts = None if groups is None else groups.tensor.to(x.device)
        tensors = torch.ops.fp8gemm.quantize_both_ways(x, block, dtype, scale_format, counts)
        make = Scaled
    plain, transposed = make(*tensors[-2:], block), make(*tensors[:2], block)
    return Quantized(plain, transposed, None if groups is None else tensors[2])


def quantize_eagerly(
    x: torch.Tensor,
    block: tuple[int, int],
    dtype: torch.dtype,
    scale_format: ScaleFormat,
    groups: Groups | None,
) -> list[torch.Tensor]:
    """The destinations, in the function's order. x is known to hold matrices of floats."""
    count = None if groups is None else groups.tensor.shape[0]
    scale_dtype = _layouts.scale_dtype(scale_format, "plain")
    # Symbolic sizes cannot be looked up.
    lay_out = _lay_out.__wrapped__ if _checks.is_fake(x) else _lay_out
    outputs = [
        torch.empty_strided(shape, strides, dtype=each, device=x.device)
        for shape, strides, each in lay_out(x.shape, block, dtype, scale_dtype, count)
    ]
    inputs = (x,) if groups is None else (x, groups._tensor_for(x.device))
    if groups is not None:
        groups._check_values(groups.tensor.shape[0], x.shape[0])
    arguments = inputs[0], block, *inputs[1:], *outputs
    if _checks.is_fake(x) or _plans.repeat(_NAME, arguments) is not None:
        return outputs

    scales = Scales(scale_dtype, block, "plain")
    grouping = None if groups is None else groups._grouping(groups.tensor.shape[0])
    transposed = Quantization(x.dtype, x.ndim, x.shape[-1], dtype, scales, transpose=True)
    problem = BothWays(transposed._replace(grouping=grouping))
    signature = verify_both_ways(problem)
    tensors = _memory.with_results(_memory.to_read(x.device, inputs), tuple(outputs))
    if launched := launch(problem, tensors, None):
        _plans.remember(_NAME, arguments, outputs[-1], Record([Step(launched, signature)]))
    return outputs


@functools.lru_cache(maxsize=1024)
def _lay_out(
    shape: Sequence[int],
    block: tuple[int, int],
    dtype: torch.dtype,
    scale_dtype: torch.dtype,
    group_count: int | None,
) -> list[tuple[Sequence[int], Sequence[int], torch.dtype]]:
    def describe(rows: int, k: int) -> list[tuple[Sequence[int], Sequence[int], torch.dtype]]:
        data = *stack, rows, k
        grid = *stack, count_blocks(rows, block[0]), count_blocks(k, block[1])
        return [
            (data, _layouts.data_strides(data, dtype), dtype),
            (grid, _layouts.scale_strides(grid, block, scale_dtype, "plain"), scale_dtype),
        ]

    *stack, rows, columns = shape
    if group_count is None:
        return describe(columns, rows) + describe(rows, columns)
    padded = (rows + (ALIGNMENT - 1) * group_count) // ALIGNMENT * ALIGNMENT
    counts = (group_count,), (1,), torch.int32
    return [*describe(columns, padded), counts, *describe(rows, columns)]
