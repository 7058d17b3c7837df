"""Checks and times many schedules of each case, to show how good the cost model's choice is.

Exits with status 3 after a kernel faults or hangs. Running it again resumes after that schedule.
"""

import argparse
import contextlib
import functools
import multiprocessing
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

from bench import cases
from bench.cases import Case
from bench.contenders import OURS, ours
from bench.race import Outcome, describe, race
from bench.suites import SUITES, Comparison, with_comparisons
from bench.sweep_log import SweepLog, Trial
from bench.work import Call, Inputs
from fp8gemm._cli import _timing as timing
from fp8gemm._core._kernels import Kernels

GPU_LOST = 3
HANG_SECONDS = 10
ROUNDS = 4
GRAPH_US = 1000

# What `compiling` is building. Its processes inherit this, since a `Kernels` cannot be pickled.
_builds: list[tuple[Kernels, int]] = []


class Pace(NamedTuple):
    """Shorter graphs and rests than the benchmark's, which rests for 80 ms in four rounds."""

    launches: int
    idle_seconds: float

    @classmethod
    def for_trial(cls, trial: Trial) -> "Pace":
        """The same for all schedules of a case, so that a replay's own cost favours none."""
        likely_us = 2 + 1.3 * trial.comparison.work.floor_us(trial.case)
        launches = min(timing.MAX_LAUNCHES, max(timing.MIN_LAUNCHES, round(GRAPH_US / likely_us)))
        # Three times as much rest as work keeps the GPU below its power limit.
        return cls(launches, min(timing.IDLE_SECONDS, 3 * launches * likely_us / 1e6))


class Compilation(NamedTuple):
    failure: str = ""
    warning: str = ""


def _build(index: int) -> Compilation:
    kernels, m = _builds[index]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            kernels.build(m)
        except (ValueError, RuntimeError) as refusal:
            return Compilation(failure=describe(refusal))
    return Compilation(warning="; ".join(str(warning.message) for warning in caught))


@contextlib.contextmanager
def compiling(
    trials: Sequence[Trial], gpu: torch.device, jobs: int
) -> Iterator[dict[Trial, Compilation]]:
    """Fills the disk cache while the block runs, and the dictionary when it ends.

    The processes never touch the GPU, so they may be forked.
    """
    start = time.perf_counter()
    _builds[:] = [(t.comparison.work.kernels(t.case, gpu, t.schedule), t.case.m) for t in trials]
    compilations: dict[Trial, Compilation] = {}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        pending = pool.map(_build, range(len(trials)))
        yield compilations
        compilations.update(zip(trials, pending, strict=True))
    print(f"compiled {len(trials)} schedules in {time.perf_counter() - start:.0f} s", flush=True)


def read_schedules(path: Path, case: Case) -> list[str]:
    """Each line is a schedule, after an optional regex that picks cases; // starts a comment."""
    schedules = []
    for line in path.read_text(encoding="utf-8").splitlines():
        pattern, mark, fields = line.partition("//")[0].partition("#")
        if mark and re.search(pattern.strip(), case.name):
            schedules.append(mark + fields.strip())
    return schedules


def rank_trials(case: Case, comparison: Comparison, gpu: torch.device) -> list[Trial]:
    """The selector's candidates, of which the first is the default."""
    candidates = comparison.work.kernels(case, gpu, None).schedules(case.m)
    return [
        Trial(case, comparison, schedule, rank, estimate)
        for rank, (schedule, estimate) in enumerate(candidates)
    ]


def plan_trials(
    case: Case, comparison: Comparison, gpu: torch.device, flags: argparse.Namespace
) -> list[Trial]:
    """The file's schedules, then the selector's best."""
    ranked = {trial.schedule: trial for trial in rank_trials(case, comparison, gpu)}
    listed = read_schedules(flags.schedules, case) if flags.schedules else []
    best = [schedule for schedule in ranked if flags.match.search(schedule)][: flags.top]
    return [ranked.get(s) or Trial(case, comparison, s) for s in dict.fromkeys(listed + best)]


def run_trial(trial: Trial, inputs: Inputs, rounds: int, log: SweepLog) -> Outcome:
    def give_up(failure: str) -> None:
        log.record_loss_of_gpu(trial, failure)
        print(f"{trial.case.name} {trial.schedule}: {failure}", file=sys.stderr, flush=True)
        # An orderly exit would wait for the GPU.
        os._exit(GPU_LOST)

    watchdog = threading.Timer(HANG_SECONDS, give_up, ["the kernel hangs"])
    watchdog.start()
    try:
        contender = functools.partial(ours, schedule=trial.schedule)
        pace = Pace.for_trial(trial)
        return race({OURS: contender}, inputs, rounds, pace.idle_seconds, pace.launches)[OURS]
    except RuntimeError as fault:
        give_up(describe(fault))
        raise
    finally:
        watchdog.cancel()


def make_inputs(case: Case, comparison: Comparison, gpu: torch.device) -> Inputs:
    inputs = Inputs(comparison.work, case, gpu)
    # PyTorch loads its own kernels on first use, which must not look like a hang.
    unlaunched = comparison.work.call(inputs.sets[0], None).read_result
    inputs.check_first(Call(lambda: None, lambda: unlaunched().zero_()))
    return inputs


def run_trials(
    trials: Sequence[Trial],
    compilations: Mapping[Trial, Compilation],
    inputs: Inputs,
    rounds: int,
    log: SweepLog,
) -> Iterator[tuple[Trial, Outcome]]:
    """Checks, times and logs each."""
    for trial in trials:
        failure, warning = compilations[trial]
        outcome = Outcome(failure=failure) if failure else run_trial(trial, inputs, rounds, log)
        log.record(trial, outcome, warning)
        yield trial, outcome


def run_for(
    seconds: float, runs: Iterator[tuple[Trial, Outcome]]
) -> tuple[dict[Trial, Outcome], float]:
    """Runs at least one. Also gives the seconds that they took."""
    outcomes: dict[Trial, Outcome] = {}
    start, elapsed = time.monotonic(), 0.0
    for trial, outcome in runs:
        outcomes[trial] = outcome
        if (elapsed := time.monotonic() - start) >= seconds:
            break
    return outcomes, elapsed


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
    parser.add_argument("--seconds", type=float, default=300, help="of timing, shared by the cases")
    parser.add_argument("--rounds", type=int, choices=range(2, 11), default=ROUNDS)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="compiler processes")
    parser.add_argument("--csv", type=Path, required=True, help="its rows are not run again")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    flags = parser.parse_args(arguments)
    plan = with_comparisons(cases.chosen_cases(parser, flags), flags.comparison)
    log = SweepLog(flags.csv)
    gpu = timing.open_gpu()

    planned = ([t for t in plan_trials(*entry, gpu, flags) if t not in log] for entry in plan)
    batches = [trials for trials in planned if trials]
    with compiling([trial for trials in batches for trial in trials], gpu, flags.jobs) as built:
        pass
    seconds_left = flags.seconds
    for done, trials in enumerate(batches):
        case, comparison = trials[0].case, trials[0].comparison
        runs = run_trials(trials, built, make_inputs(case, comparison, gpu), flags.rounds, log)
        outcomes, elapsed = run_for(seconds_left / (len(batches) - done), runs)
        seconds_left -= elapsed
        print(f"{comparison.name} {case.name}: {summarize(outcomes, len(trials))}", flush=True)
        del runs  # It holds the inputs.
        torch.cuda.empty_cache()
    return 0


if __name__ == "__main__":
    sys.exit(main())
