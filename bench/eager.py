"""Times calls that no CUDA graph holds, on the host's clock."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch

from fp8gemm._cli import _timing as timing


def measure(
    calls: Sequence[Callable[[], object]], rounds: int = 10, repeats: int = 5
) -> list[float]:
    """The median µs of each. They take turns of `repeats` calls, with a rest before each turn."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, its_times in zip(calls, times, strict=True):
            time.sleep(timing.IDLE_SECONDS)
            call()
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            torch.cuda.synchronize()
            its_times.append((time.perf_counter() - start) * 1e6 / repeats)
    return [statistics.median(each) for each in times]
