"""Times fp8gemm beside the peers that are installed, and prints the ratios."""

import argparse
import importlib.util
import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from bench import cases, report, timing
from bench.contenders import CONTENDERS, OURS
from bench.race import race
from bench.suites import SUITES, with_comparisons
from bench.work import Inputs
from fp8gemm._devices import device_for
from fp8gemm._kernels import kernels_for

ROUNDS = 10
IDLE_SECONDS = 0.02


def installed_peers() -> list[str]:
    has_deepgemm = importlib.util.find_spec("deep_gemm") is not None
    peers = (name for name in CONTENDERS if name != OURS)
    return [name for name in peers if has_deepgemm or not name.startswith("deepgemm")]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    cases.add_case_flags(parser, SUITES)
    parser.add_argument("--comparison", type=re.compile, default="", metavar="REGEX")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=[name for name in CONTENDERS if name != OURS],
        default=installed_peers(),
        help="by default, all that are installed",
    )
    parser.add_argument("--csv", type=Path, help="write every time and error here")
    parser.add_argument("--markdown", type=Path, help="write the tables here")
    flags = parser.parse_args(arguments)
    plan = with_comparisons(cases.chosen_cases(parser, flags), flags.comparison)

    gpu = timing.open_gpu()
    machine = (
        f"{torch.cuda.get_device_name(gpu)}, PyTorch {torch.__version__}. "
        f"Peers: {', '.join(flags.peers) or 'none'}."
    )
    print(machine, flush=True)

    # A kernel that does not compile fails again when its case runs, and is reported there.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, comparison in plan:
            kernels = kernels_for(comparison.work.problem(case), device_for(gpu), None)
            pool.submit(kernels.build, case.m)

    results: list[report.Result] = []
    for case, comparison in plan:
        names = [OURS, *(peer for peer in comparison.peers if peer in flags.peers)]
        contenders = {name: CONTENDERS[name] for name in names}
        outcomes = race(contenders, Inputs(comparison.work, case, gpu), ROUNDS, IDLE_SECONDS)
        torch.cuda.empty_cache()
        results.append(report.Result(case, comparison, outcomes))
        print(report.progress_line(results[-1]), flush=True)
        # Written after each case, so that a run that is cut short keeps what it measured.
        if flags.csv:
            report.write_csv(flags.csv, results)
        if flags.markdown:
            report.write_markdown(flags.markdown, results, machine)

    print(f"\n{report.score_table(results)}")
    return 1 if any(result.outcomes[OURS].failure for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
