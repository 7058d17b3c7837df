"""Compiles every variant that some problems will need into the disk cache."""

import json
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from fp8gemm._cache import DiskCache, cache_root
from fp8gemm._compiler import Artifact, Options
from fp8gemm._kernels import Compilable
from fp8gemm._progress import Progress

_RANGE = re.compile(r"and\(le\((\d+), (arg\d+\.size\d)\), lt\(\2, (\d+)\)\)")


def served_rows(artifact: Artifact) -> range | None:
    """The values of M that its one variant serves, or None for all."""
    (function,) = json.loads(artifact.description)["functions"]
    bounds = _RANGE.fullmatch(function["variants"][0]["when"])
    return range(int(bounds[1]), int(bounds[3])) if bounds else None


def fill(problems: Sequence[Compilable], options: Options, max_m: int) -> int:
    """Gives the number of kernels, with those that were stored already."""
    progress = Progress(len(problems), "kernels")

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
        progress.finish()
    return progress.steps
