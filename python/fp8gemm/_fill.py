"""Compiles every variant that some problems will need into the disk cache."""

import json
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from fp8gemm._cache import DiskCache, cache_root, max_bytes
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

    def fill_one(disk: DiskCache) -> list[int]:
        """Gives the M of each entry that is needed."""
        # Calls in earlier processes name an entry for any M that it serves.
        stored = {size: artifact for size in disk.stored_sizes() if (artifact := disk.read(size))}
        m, needed = 1, []
        while m <= max_m:
            size = next((key for key, each in stored.items() if m in (served_rows(each) or [m])), m)
            rows = served_rows(stored.get(size) or disk.read_or_compile(m))
            needed.append(size)
            _check_stored(disk, needed)
            end = rows.stop if rows else max_m + 1
            progress.advance(share_below(end) - share_below(m))
            m = end
        return needed

    disks = [DiskCache(problem.to_mlir(), options) for problem in problems]
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        sizes = list(pool.map(fill_one, disks))
    finally:
        pool.shutdown(cancel_futures=True)
        progress.finish()
    # Later kernels may have evicted earlier ones.
    for disk, needed in zip(disks, sizes, strict=True):
        _check_stored(disk, needed)
    return progress.steps


def _check_stored(disk: DiskCache, sizes: Sequence[int]) -> None:
    if not all(map(disk.read, sizes)):
        raise OSError(
            f"cannot write to {cache_root()}, or the kernels do not fit in its limit of "
            f"{max_bytes()} bytes, which FP8GEMM_CACHE_MAX_SIZE sets"
        )
