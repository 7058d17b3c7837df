"""Compiles every variant that some problems will need into the disk cache."""

import json
import math
import os
import re
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from fp8gemm._cache import DiskCache, cache_root
from fp8gemm._compiler import Artifact, Options
from fp8gemm._kernels import Compilable

_RANGE = re.compile(r"and\(le\((\d+), (arg\d+\.size\d)\), lt\(\2, (\d+)\)\)")
_BAR_WIDTH = 30


def served_rows(artifact: Artifact) -> range | None:
    """The values of M that its one variant serves, or None for all."""
    (function,) = json.loads(artifact.description)["functions"]
    bounds = _RANGE.fullmatch(function["variants"][0]["when"])
    return range(int(bounds[1]), int(bounds[3])) if bounds else None


class _Progress:
    """A bar on stderr. Where that is no terminal, each step has a line of its own."""

    def __init__(self, total: int) -> None:
        self.kernels = 0
        self._total, self._done = total, 0.0
        self._lock = threading.Lock()
        self._draw()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            self.kernels += 1
            self._draw()

    def _draw(self) -> None:
        fraction = self._done / self._total
        bar = "#" * round(fraction * _BAR_WIDTH)
        end = "\r" if sys.stderr.isatty() else "\n"
        line = f"[{bar:{_BAR_WIDTH}}] {fraction:4.0%}  {self.kernels} kernels"
        print(line, end=end, file=sys.stderr, flush=True)


def fill(problems: Sequence[Compilable], options: Options, max_m: int) -> int:
    """Gives the number of kernels, with those that were stored already."""
    progress = _Progress(len(problems))

    def share_below(m: int) -> float:
        """Each range of M is about twice the last."""
        return min(1.0, math.log(m, max_m + 1))

    def fill_one(problem: Compilable) -> None:
        disk = DiskCache(problem.to_mlir(), options)
        # Calls in earlier processes name an entry for any M that it serves.
        stored = [artifact for size in disk.stored_sizes() if (artifact := disk.read(size))]
        m = 1
        while m <= max_m:
            artifact = next((each for each in stored if m in (served_rows(each) or [m])), None)
            if artifact is None:
                artifact = disk.read_or_compile(m)
                if disk.read(m) is None:
                    raise OSError(f"cannot write to {cache_root()}")
            rows = served_rows(artifact)
            end = rows.stop if rows else max_m + 1
            progress.advance(share_below(end) - share_below(m))
            m = end

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        list(pool.map(fill_one, problems))
    finally:
        pool.shutdown(cancel_futures=True)
        if sys.stderr.isatty():
            print(file=sys.stderr)
    return progress.kernels
