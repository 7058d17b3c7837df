"""Quantizes a tensor as it is and transposed, in one pass, as a layer that trains needs it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from fp8gemm._core._problem import Grouping
from fp8gemm._core._training import BothWays
from fp8gemm._ops import _plans
from fp8gemm._ops._launch import launch
from fp8gemm._ops._op_text import to_line
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _checks, _layouts, _memory
from fp8gemm._tensors._checks import FLOAT_TYPES, example_size
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

_NAME = "both ways"


class Source(NamedTuple):
    """A tensor, or what the kernel computes one from. `fp8gemm.quantize_both_ways` says how."""

    tensor: torch.Tensor
    inputs: tuple[torch.Tensor, ...] = ()
    gather: torch.Tensor | None = None
    function: str | None = None
    # Whether the function also yields the terms of each row's sum.
    sums_rows: bool = False


class Options(NamedTuple):
    block: tuple[int, int]
    dtype: torch.dtype
    scale_format: ScaleFormat
    transposes: bool = True
    sums_columns: bool = False


class Quantized(NamedTuple):
    plain: Scaled
    # Each of these is None unless it was asked for.
    transposed: Any
    padded_counts: Any
    column_sums: Any
    row_sums: Any


def quantize_both_ways(
    source: Source, options: Options, counts: torch.Tensor | None = None
) -> Quantized:
    """`counts` are the rows of the groups that the transposed result pads."""
    if not _checks.is_traced():
        return quantize_eagerly(source, options, counts)
    flat = source.tensor, source.inputs, source.gather, to_line(source.function), source.sums_rows
    tensors = torch.ops.fp8gemm.quantize_both_ways(*flat, *options, counts)
    return _assemble(tensors, source, options, counts, Scaled)


def quantize_eagerly(source: Source, options: Options, counts: torch.Tensor | None) -> Quantized:
    arguments = source, options, counts
    if (planned := _plans.repeat(_NAME, arguments)) is not None:
        return Quantized(*planned)
    result, record = run(*arguments)
    if record:
        _plans.remember(_NAME, arguments, result, record)
    return result


def run(
    source: Source, options: Options, counts: torch.Tensor | None
) -> tuple[Quantized, Record | None]:
    """With all checks. It also gives what a plan needs."""
    x, gather, block = source.tensor, source.gather, options.block
    for tensor in (x, *source.inputs):
        _checks.check_matrices("a tensor to quantize", tensor, FLOAT_TYPES)
    scale_dtype = _layouts.scale_dtype(options.scale_format, "plain")
    problem = BothWays(
        x.dtype,
        x.ndim,
        example_size(x.shape[-1]),
        tuple((each.dtype, example_size(each.shape[1]) == 1) for each in source.inputs),
        None if gather is None else gather.dtype,
        None if counts is None else Grouping("counts", example_size(counts.shape[0]), counts.dtype),
        source.function,
        options.dtype,
        scale_dtype,
        block,
        options.transposes,
        options.sums_columns,
        source.sums_rows,
    )
    given = [each for each in (x, *source.inputs, gather, counts) if each is not None]
    shapes = iter(problem.verify().infer([each.shape for each in given]))
    inputs = _memory.to_read(x.device, given)

    outputs = []
    for _ in range(1 + options.transposes):
        data, grid = _layouts.allocate_data(next(shapes), options.dtype, x.device), next(shapes)
        strides = _layouts.scale_strides(grid, block, scale_dtype, "plain")
        outputs += [data, torch.empty_strided(grid, strides, dtype=scale_dtype, device=x.device)]
    for shape in shapes:
        dtype = torch.int32 if len(shape) == 1 else torch.float32
        outputs.append(torch.empty(shape, dtype=dtype, device=x.device))
    launched = launch(problem, _memory.with_results(inputs, outputs), None)
    result = _assemble(outputs, source, options, counts, unchecked_scaled)
    return result, launched and Record([Step(launched, problem.verify())])


def _assemble(
    tensors: Sequence[torch.Tensor],
    source: Source,
    options: Options,
    counts: torch.Tensor | None,
    make: Any,
) -> Quantized:
    plain, rest = make(*tensors[:2], options.block), list(tensors[2:])
    transposed = make(rest.pop(0), rest.pop(0), options.block) if options.transposes else None
    wanted = counts is not None, options.sums_columns, source.sums_rows
    return Quantized(plain, transposed, *[rest.pop(0) if each else None for each in wanted])
