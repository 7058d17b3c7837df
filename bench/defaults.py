"""How far the default schedule is from the best, on shapes of models that no suite has.

Exits with status 3 after a kernel faults or hangs. Running it again leaves that schedule out.
"""

import argparse
import functools
import os
import re
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bench import cases, sweep
from bench.contenders import ours
from bench.race import Outcome, race
from bench.suites import SUITES
from bench.sweep_log import SweepLog, Trial
from bench.work import Inputs
from fp8gemm._cli import _timing as timing
from fp8gemm._cli._tune import CANDIDATES

SHAPES = Path(__file__).with_name("other_models.csv")
FINAL_ROUNDS = 6


def compare(outcomes: dict[Trial, Outcome], inputs: Inputs) -> tuple[float, float, Trial] | None:
    """The default's µs, and the best schedule with its own. None if the default did not run."""
    times = {trial: outcome.us for trial, outcome in outcomes.items() if outcome.us}
    default = next((trial for trial in times if trial.rank == 0), None)
    if default is None:
        return None
    best = min(times, key=times.__getitem__)
    if best != default:
        # The least of many noisy times is too low, so the two meet again.
        finalists = {
            t.schedule: functools.partial(ours, schedule=t.schedule) for t in (default, best)
        }
        pace = sweep.Pace.for_trial(default)
        final = race(finalists, inputs, FINAL_ROUNDS, pace.idle_seconds, pace.launches)
        times = {trial: us for trial in (default, best) if (us := final[trial.schedule].us)}
        if default not in times:
            return None
        best = min(times, key=times.__getitem__)
    return times[default], times[best], best


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.defaults", description=__doc__)
    parser.add_argument(
        "--case", type=re.compile, default="", metavar="REGEX", help="search the cases' names"
    )
    parser.add_argument("--top", type=int, default=CANDIDATES, help="how many candidates to try")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="compiler processes")
    parser.add_argument("--csv", type=Path, default="defaults.csv", help="a sweep's, to add to")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    flags = parser.parse_args(arguments)
    chosen = [case for case in cases.load_cases(SHAPES) if flags.case.search(case.name)]
    if not chosen or flags.top < 1:
        parser.error("--top must be at least 1" if chosen else "no case matches --case")
    start, log, gpu = time.monotonic(), SweepLog(flags.csv), timing.open_gpu()

    batches = {
        case: [
            trial
            for trial in sweep.rank_trials(case, SUITES[case.suite][0], gpu)[: flags.top]
            if not log.lost_the_gpu(trial)
        ]
        for case in chosen
    }
    trials = [trial for batch in batches.values() for trial in batch]
    with sweep.compiling(trials, gpu, flags.jobs) as compilations:
        inputs = {case: sweep.make_inputs(case, SUITES[case.suite][0], gpu) for case in chosen}

    print(f"{'case':44}{'default':>9}{'best':>9}{'gap':>7}{'rank':>5}  best schedule")
    gaps = []
    for case, batch in batches.items():
        outcomes = dict(sweep.run_trials(batch, compilations, inputs[case], sweep.ROUNDS, log))
        if found := compare(outcomes, inputs[case]):
            default_us, best_us, best = found
            gaps.append(default_us / best_us - 1)
            line = f"{default_us:9.2f}{best_us:9.2f}{gaps[-1]:7.1%}{best.rank:5}  {best.schedule}"
            print(f"{case.name:44}{line}", flush=True)
        else:
            print(f"{case.name:44}   the default failed", flush=True)
        for trial, outcome in outcomes.items():
            if outcome.failure:
                print(f"    {trial.schedule}: {outcome.failure}", flush=True)
    if gaps:
        print(
            f"\nOn {len(gaps)} shapes the default takes {statistics.fmean(gaps):.1%} longer than "
            f"the best of {flags.top} on average, and {max(gaps):.1%} at most. "
            f"This took {time.monotonic() - start:.0f} s."
        )
    return 0 if len(gaps) == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
