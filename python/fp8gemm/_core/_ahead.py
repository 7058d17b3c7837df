"""Compiles the variants that no call has needed yet, in the background and into the disk cache.

A call finds such a variant on disk, or else compiles the same one itself. So timing decides how
long it waits, and never which kernel runs.
"""

import atexit
import contextlib
import functools
import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable

from fp8gemm._core._cache import DiskCache, max_bytes

_LOWEST_PRIORITY = 19
_MAX_THREADS = 16


class _Workers:
    """Unlike those of a `ThreadPoolExecutor`, they drop their queue when the process ends."""

    def __init__(self, count: int) -> None:
        self.jobs: queue.PriorityQueue[tuple[int, int, Callable[[], object]]] = (
            queue.PriorityQueue()
        )
        self._numbers = itertools.count()
        self._busy = [threading.Lock() for _ in range(count)]
        self._process = os.getpid()
        self._has_ended = False
        for busy in self._busy:
            threading.Thread(target=self._work, args=(busy,), name="fp8gemm", daemon=True).start()
        atexit.register(self._end)

    def add(self, rank: int, job: Callable[[], object]) -> None:
        """The jobs of the lowest rank go first."""
        self.jobs.put((rank, next(self._numbers), job))

    def _work(self, busy: threading.Lock) -> None:
        # On Linux this lowers one thread, and the ptxas that it starts.
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _LOWEST_PRIORITY)
        while True:
            *_, job = self.jobs.get()
            # The call that needs a variant meets its error again, and reports it.
            with busy, contextlib.suppress(OSError, RuntimeError, ValueError, Warning):
                if not self._has_ended:
                    job()
            self.jobs.task_done()

    def _end(self) -> None:
        """Waits for the running jobs, since the library's destructors must not run under them."""
        self._has_ended = True
        for busy in self._busy if self._process == os.getpid() else ():
            with busy:
                pass


def count_threads() -> int:
    text = os.environ.get("FP8GEMM_COMPILE_THREADS")
    if not text:
        return min(len(os.sched_getaffinity(0)) - 1, _MAX_THREADS)
    if not text.isdecimal():
        raise ValueError(f"FP8GEMM_COMPILE_THREADS must be a whole number, not {text!r}")
    return int(text)


@functools.cache
def _workers(count: int, _process: int) -> _Workers:
    """A forked child has none of its parent's threads, and so gets its own."""
    return _Workers(count)


def compile_other_variants(disk: DiskCache) -> None:
    """Returns at once. It does nothing if `disk` has not been able to store the first variant."""
    if disk.stored_sizes():
        compile_variants(disk, range(sys.maxsize))


def compile_variants(disk: DiskCache, wanted: range) -> None:
    """Those that serve some of the `wanted` values of M. It returns at once."""
    if not (count := count_threads()) or not max_bytes():
        return
    workers = _workers(count, os.getpid())

    def list_jobs() -> None:
        # Every problem's variants for few rows go before any for many.
        for rank, ranges in enumerate(disk.list_variants(), start=1):
            if any(rows.start < wanted.stop and wanted.start < rows.stop for rows in ranges):
                workers.add(rank, functools.partial(disk.ensure, ranges))

    workers.add(0, list_jobs)
