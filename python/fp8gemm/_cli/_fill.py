"""Compiles every variant that some problems will need into the disk cache."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from fp8gemm._core._cache import DiskCache, cache_root, max_bytes
from fp8gemm._core._compiler import Options
from fp8gemm._core._kernels import Compilable
from fp8gemm._core._progress import Progress


def fill(problems: Sequence[Compilable], options: Options, max_m: int) -> int:
    """Gives the number of kernels, with those that were stored already."""
    disks = [DiskCache(problem.to_mlir(), options) for problem in problems]
    needed = [
        (disk, each) for disk in disks for each in disk.list_variants() if each[0].start <= max_m
    ]
    progress = Progress(len(needed), "kernels")

    def fill_one(variant: tuple[DiskCache, list[range]]) -> int:
        disk, ranges = variant
        m = disk.ensure(ranges)
        _check_stored(disk, m)
        progress.advance()
        return m

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        sizes = list(pool.map(fill_one, needed))
    finally:
        pool.shutdown(cancel_futures=True)
        progress.finish()
    # Later kernels may have evicted earlier ones.
    for (disk, _), m in zip(needed, sizes, strict=True):
        _check_stored(disk, m)
    return len(needed)


def _check_stored(disk: DiskCache, m: int) -> None:
    if not disk.read(m):
        raise OSError(
            f"cannot write to {cache_root()}, or the kernels do not fit in its limit of "
            f"{max_bytes()} bytes, which FP8GEMM_CACHE_MAX_SIZE sets"
        )
