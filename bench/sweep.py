"""Checks and times many schedules of each case, to show how good the cost model's choice is.

Exits with status 3 after a kernel faults or hangs. Running it again resumes after that schedule.
"""

import argparse
import functools
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch

from bench import cases, timing
from bench.cases import Case
from bench.contenders import OURS, ours
from bench.race import Outcome, describe, race
from bench.suites import SUITES, Comparison, with_comparisons
from bench.sweep_log import SweepLog, Trial
from bench.work import Call, Inputs
from fp8gemm._kernels import Kernels

GPU_LOST = 3
HANG_SECONDS = 10

# One case's trials, each with its compilation, which yields the compiler's warnings.
Batch = list[tuple[Trial, Future[str]]]


class WarningCollector(threading.local):
    """Keeps each thread's warnings apart, so that a spill is logged beside its schedule."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def show(self, message: Warning | str, *location: object, **more: object) -> None:
        self._messages.append(str(message))

    def build(self, kernels: Kernels, m: int) -> str:
        self._messages = []
        kernels.build(m)
        return "; ".join(self._messages)


def read_schedules(path: Path, case: Case) -> list[str]:
    """Each line is a schedule, after an optional regex that picks cases; // starts a comment."""
    schedules = []
    for line in path.read_text(encoding="utf-8").splitlines():
        pattern, mark, fields = line.partition("//")[0].partition("#")
        if mark and re.search(pattern.strip(), case.name):
            schedules.append(mark + fields.strip())
    return schedules


def plan_trials(
    case: Case, comparison: Comparison, gpu: torch.device, flags: argparse.Namespace
) -> list[Trial]:
    """The file's schedules, then the selector's best."""
    candidates = comparison.work.kernels(case, gpu, None).schedules(case.m)
    ranked = {
        schedule: Trial(case, comparison, schedule, rank, estimate)
        for rank, (schedule, estimate) in enumerate(candidates)
    }
    listed = read_schedules(flags.schedules, case) if flags.schedules else []
    best = [schedule for schedule in ranked if flags.match.search(schedule)][: flags.top]
    return [ranked.get(s) or Trial(case, comparison, s) for s in dict.fromkeys(listed + best)]


def run_trial(trial: Trial, inputs: Inputs, rounds: int, log: SweepLog) -> Outcome:
    def give_up(failure: str) -> None:
        log.record(trial, Outcome(failure=failure))
        print(f"{trial.case.name} {trial.schedule}: {failure}", file=sys.stderr, flush=True)
        # An orderly exit would wait for the GPU and for the compilers.
        os._exit(GPU_LOST)

    watchdog = threading.Timer(HANG_SECONDS, give_up, ["the kernel hangs"])
    watchdog.start()
    try:
        contender = functools.partial(ours, schedule=trial.schedule)
        return race({OURS: contender}, inputs, rounds, idle_seconds=0)[OURS]
    except RuntimeError as fault:
        give_up(describe(fault))
        raise
    finally:
        watchdog.cancel()


def run_batch(batch: Batch, gpu: torch.device, rounds: int, deadline: float, log: SweepLog) -> None:
    """Runs trials until the deadline, but at least one, and prints a line about them."""
    case, comparison = batch[0][0].case, batch[0][0].comparison
    inputs = Inputs(comparison.work, case, gpu)
    # PyTorch loads its own kernels on first use, which must not look like a hang.
    unlaunched = comparison.work.call(inputs.sets[0], None).read_result
    inputs.check_first(Call(lambda: None, lambda: unlaunched().zero_()))
    outcomes: dict[Trial, Outcome] = {}
    for trial, compilation in batch:
        if outcomes and time.monotonic() > deadline:
            compilation.cancel()
            continue
        if refusal := compilation.exception():
            outcomes[trial] = Outcome(failure=describe(refusal))
            log.record(trial, outcomes[trial])
        else:
            outcomes[trial] = run_trial(trial, inputs, rounds, log)
            log.record(trial, outcomes[trial], warning=compilation.result())
    print(f"{comparison.name} {case.name}: {summarize(outcomes, len(batch))}", flush=True)


def summarize(outcomes: dict[Trial, Outcome], planned: int) -> str:
    times = {trial: outcome.us for trial, outcome in outcomes.items() if outcome.us}
    parts = [f"ran {len(outcomes)} of {planned}, {len(outcomes) - len(times)} failed"]
    parts += [f"default {us:.2f} us" for trial, us in times.items() if trial.rank == 0]
    if times:
        best = min(times, key=times.__getitem__)
        parts.append(f"best {times[best]:.2f} us, rank {best.rank}, {best.schedule}")
    return "; ".join(parts)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    suites = [name for name, suite in SUITES.items() if suite[0].work.has_schedules]
    cases.add_case_flags(parser, suites)
    parser.add_argument("--comparison", type=re.compile, default="", metavar="REGEX")
    parser.add_argument(
        "--top",
        type=lambda text: None if text == "all" else int(text),
        default=16,
        metavar="N|all",
        help="how many of the selector's candidates to try (default 16)",
    )
    parser.add_argument(
        "--match", type=re.compile, default="", metavar="REGEX", help="search the candidates"
    )
    parser.add_argument("--schedules", type=Path, metavar="FILE", help=read_schedules.__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="shared evenly by the cases")
    parser.add_argument("--rounds", type=int, choices=range(2, 11), default=4)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="compiler threads")
    parser.add_argument("--csv", type=Path, required=True, help="its rows are not run again")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    flags = parser.parse_args(arguments)
    end = time.monotonic() + flags.seconds
    plan = with_comparisons(cases.chosen_cases(parser, flags), flags.comparison)
    log = SweepLog(flags.csv)
    gpu = timing.open_gpu()

    pool, collector = ThreadPoolExecutor(flags.jobs), WarningCollector()
    warnings.simplefilter("always", RuntimeWarning)
    warnings.showwarning = collector.show

    def compile_ahead(trial: Trial) -> Future[str]:
        kernels = trial.comparison.work.kernels(trial.case, gpu, trial.schedule)
        return pool.submit(collector.build, kernels, trial.case.m)

    try:
        batches = [
            [(t, compile_ahead(t)) for t in plan_trials(*entry, gpu, flags) if t not in log]
            for entry in plan
        ]
        pending = [batch for batch in batches if batch]
        while pending and (now := time.monotonic()) < end:
            deadline = now + (end - now) / len(pending)
            run_batch(pending.pop(0), gpu, flags.rounds, deadline, log)
            torch.cuda.empty_cache()
    finally:
        pool.shutdown(cancel_futures=True)
    if pending:
        print(f"out of time before the last {len(pending)} cases")
    return 0


if __name__ == "__main__":
    sys.exit(main())
