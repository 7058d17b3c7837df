"""Times the best-ranked schedules of a matmul, and stores the fastest for later calls."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch

from fp8gemm import testing
from fp8gemm._cli import _timing
from fp8gemm._core import _tuned
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import kernels_for
from fp8gemm._core._problem import STACKED, Format, Grouping, Problem
from fp8gemm._core._progress import Progress
from fp8gemm._ops import _result
from fp8gemm._ops._launch import launch
from fp8gemm._tensors import _layouts
from fp8gemm._tensors._scaled import Scaled

# How many of the best-ranked schedules are tried, unless the caller says.
CANDIDATES = 32
# Four times an H100's L2 cache, so that the weights of each launch come from memory.
_ROTATED_BYTES = 200_000_000
_MAX_COPIES = 64
_ROUNDS = 6
# A smaller gain over the default is noise.
_LEAST_GAIN = 1.01
_ROW_ID_RUN = 128

# For each schedule, it takes launches to rotate through and gives the microseconds of one.
Timer = Callable[[Sequence[Sequence[_timing.Launch]]], list[float]]


class Outcome(NamedTuple):
    winner: _tuned.Winner
    us: float
    default_us: float


def time_graphs(launches: Sequence[Sequence[_timing.Launch]]) -> list[float]:
    graphs = [_timing.capture(each) for each in launches]
    return _timing.measure(graphs, _ROUNDS, _timing.IDLE_SECONDS)


def tune(
    problem: Problem, m: int, location: torch.device, count: int, timer: Timer = time_graphs
) -> Outcome:
    """Tries `count` schedules. The winner serves each M that rounds up to the same power of 2."""
    device = device_for(location)
    ranked = kernels_for(problem, device, None).schedules(m)[:count]
    if not ranked:
        raise ValueError("no schedule fits this matmul")
    trials = [problem._replace(schedule=each.schedule) for each in ranked]

    progress = Progress(len(trials), "schedules")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for _ in pool.map(lambda trial: kernels_for(trial, device, None).build(m), trials):
            progress.advance()
    progress.finish()

    calls, result = _make_arguments(problem, m, location)
    _check(trials, calls[0], result, m)
    times = timer(
        [[functools.partial(launch, trial, call, None, m) for call in calls] for trial in trials]
    )
    best = min(range(len(times)), key=times.__getitem__)
    if times[best] * _LEAST_GAIN > times[0]:
        best = 0
    last = 1 << (m - 1).bit_length()
    winner = _tuned.Winner(range(last // 2 + 1, last + 1), ranked[best].schedule)
    _tuned.store(problem.to_mlir(), device.options(None), winner)
    return Outcome(winner, times[best], times[0])


def _check(
    trials: Sequence[Problem], call: Sequence[torch.Tensor], result: torch.Tensor | Scaled, m: int
) -> None:
    """Two results that are both within the numerical contract differ by at most twice its bound."""
    dtype = trials[0].result_dtype
    # The contract bounds no 8-bit type but e4m3, whose bound serves for ties that round apart.
    bounded = torch.float8_e4m3fn if dtype.itemsize == 1 else dtype
    bound = 2 * testing.tolerance(bounded, trials[0].fast_accumulation)
    expected = None
    for trial in trials:
        _result.zero(result)
        launch(trial, call, None, m)
        values = testing.dequantize(result)
        expected = values if expected is None else expected
        if (error := testing.relative_error(values, expected)) > bound:
            raise RuntimeError(f"{trial.schedule} differs from the default by {error:.1e}")


def _make_arguments(
    problem: Problem, m: int, location: torch.device
) -> tuple[list[tuple[torch.Tensor, ...]], torch.Tensor | Scaled]:
    """The tensors of several calls, which differ in their weights, and the result of all."""
    assert problem.n is not None
    assert problem.k is not None
    stack = (_count_groups(problem.grouping),) if problem.grouping else ()
    rows = (*stack, m) if problem.grouping and STACKED[problem.grouping.kind][0] else (m,)
    columns = problem.n // 2 if problem.epilogue.gated else problem.n
    a = _random_operand((*rows, problem.k), problem.a, 1, location)
    b = _random_operand((*stack, problem.n, problem.k), problem.b, problem.k**-0.5, location)
    extras = [_random_groups(problem.grouping, m).to(location)] if problem.grouping else []
    for each in problem.epilogue.inputs:
        sizes = m if each.has_rows else 1, columns if each.has_columns else 1
        extras.append(torch.randn(*stack[: each.has_groups], *sizes).to(location, each.dtype))
    form = Format(problem.result_dtype, problem.result_scale_dtype, problem.result_block)
    result = _result.allocate((*rows, columns), form, location)

    copies = min(_MAX_COPIES, _ROTATED_BYTES // b[0].numel() + 1) if location.type == "cuda" else 1
    weights = [
        b[0],
        *(
            _layouts.allocate_data(b[0].shape, b[0].dtype, location).copy_(b[0])
            for _ in range(copies - 1)
        ),
    ]
    return [(*a, data, b[1], *extras, *_result.tensors_of(result)) for data in weights], result


def _random_operand(
    shape: Sequence[int], form: Format, size: float, location: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Gaussian, because a GPU multiplies zeros and constants faster."""
    assert form.scale_dtype is not None
    data = _layouts.allocate_data(shape, form.dtype, location)
    for matrix in data if data.ndim == 3 else [data]:
        matrix.copy_((16 * torch.randn(matrix.shape, device=location)).to(form.dtype))
    scale = _layouts.allocate_scale(data, form.block, form.scale_dtype, "plain")
    values = torch.full(scale.shape, 2.0 ** round(math.log2(size / 16)))
    return data, scale.copy_(testing.encode_scale(values, form.scale_dtype))


def _count_groups(grouping: Grouping) -> int:
    assert grouping.group_count is not None
    return grouping.group_count


def _random_groups(grouping: Grouping, m: int) -> torch.Tensor:
    """Each row goes to a random group."""
    count = _count_groups(grouping)
    if grouping.kind == "row_ids":
        runs = torch.randint(count, (-(-m // _ROW_ID_RUN),)).sort().values
        values = runs.repeat_interleave(_ROW_ID_RUN)[:m]
    elif grouping.kind == "masked":
        values = torch.poisson(torch.full((count,), float(grouping.expected_m or m))).clamp(max=m)
    else:
        counts = torch.randint(count, (m,)).bincount(minlength=count)
        values = counts.cumsum(0) if grouping.kind == "ends" else counts
    return values.to(grouping.index_dtype or torch.int32)
