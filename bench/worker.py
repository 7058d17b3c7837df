"""Runs the cases in a child process, so that a contender which faults ends only that process."""

import functools
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import torch

from bench.cases import Case
from bench.contenders import OURS
from bench.race import GpuFaultError, Outcome, race
from bench.suites import Comparison
from bench.work import Inputs
from fp8gemm._cli import _timing as timing

ROUNDS = 10


class Worker:
    """The child is forked, to share the imports, so this process must never start CUDA."""

    def __init__(self) -> None:
        self._pool = _new_pool()

    def prepare(self, plan: Sequence[tuple[Case, Comparison]]) -> str:
        """Compiles our kernels on every core, and gives the GPU's name."""
        return self._pool.submit(_prepare, plan).result()

    def run(self, case: Case, comparison: Comparison, names: Sequence[str]) -> dict[str, Outcome]:
        """Races these contenders. After a fault, it races the others again in a new child."""
        outcomes: dict[str, Outcome] = {}
        while left := [name for name in names if name not in outcomes]:
            try:
                outcomes |= self._pool.submit(_run, case, comparison, left).result()
                continue
            except GpuFaultError as fault:
                outcomes[fault.contender] = Outcome(failure=f"faulted: {fault.failure}")
            except BrokenProcessPool:
                # Nothing tells who crashed, so ours gets a run of its own.
                for name in [name for name in left if name != OURS] or left:
                    outcomes[name] = Outcome(failure="the process crashed")
            self.close()
            self._pool = _new_pool()
        return {name: outcomes[name] for name in names}

    def close(self) -> None:
        self._pool.shutdown()


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


@functools.cache
def _gpu() -> torch.device:
    return timing.open_gpu()


def _prepare(plan: Sequence[tuple[Case, Comparison]]) -> str:
    gpu = _gpu()
    # A kernel that does not compile fails again when its case runs, and is reported there.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, comparison in plan:
            pool.submit(comparison.work.kernels(case, gpu, None).build, case.m)
    return torch.cuda.get_device_name(gpu)


def _run(case: Case, comparison: Comparison, names: Sequence[str]) -> dict[str, Outcome]:
    contenders = {name: comparison.contenders[name] for name in names}
    outcomes = race(contenders, Inputs(comparison.work, case, _gpu()), ROUNDS, timing.IDLE_SECONDS)
    torch.cuda.empty_cache()
    return outcomes
