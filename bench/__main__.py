"""Times fp8gemm beside the peers that are installed, and prints the ratios."""

import argparse
import contextlib
import importlib.util
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from bench import cases, report
from bench.contenders import OURS
from bench.suites import PEERS, SUITES, with_comparisons
from bench.worker import Worker


def installed_peers() -> list[str]:
    has_deepgemm = importlib.util.find_spec("deep_gemm") is not None
    return [name for name in PEERS if has_deepgemm or not name.startswith("deepgemm")]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    cases.add_case_flags(parser, SUITES)
    parser.add_argument("--comparison", type=re.compile, default="", metavar="REGEX")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=installed_peers(),
        help="by default, all that are installed",
    )
    parser.add_argument("--csv", type=Path, help="write every time and error here")
    parser.add_argument("--markdown", type=Path, help="write the tables here")
    flags = parser.parse_args(arguments)
    plan = with_comparisons(cases.chosen_cases(parser, flags), flags.comparison)

    results: list[report.Result] = []
    with contextlib.closing(Worker()) as worker:
        machine = (
            f"{worker.prepare(plan)}, PyTorch {torch.__version__}. "
            f"Peers: {', '.join(flags.peers) or 'none'}."
        )
        print(machine, flush=True)
        for case, comparison in plan:
            names = [OURS, *(peer for peer in comparison.peers if peer in flags.peers)]
            results.append(report.Result(case, comparison, worker.run(case, comparison, names)))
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
