"""Times fp8gemm beside the peers that are installed, and prints the ratios."""

import argparse
import contextlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from bench import cases, chart, tables
from bench.contenders import OURS
from bench.results import Result, write_csv
from bench.suites import PEERS, SUITES, installed_peers, with_comparisons
from bench.worker import Worker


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
    parser.add_argument("--chart", type=Path, help="draw the ratios here, as SVG")
    flags = parser.parse_args(arguments)
    plan = with_comparisons(cases.chosen_cases(parser, flags), flags.comparison)

    results: list[Result] = []
    with contextlib.closing(Worker()) as worker:
        machine = (
            f"{worker.prepare(plan)}, PyTorch {torch.__version__}. "
            f"Peers: {', '.join(flags.peers) or 'none'}."
        )
        print(machine, flush=True)
        for case, comparison in plan:
            names = [OURS, *(peer for peer in comparison.peers if peer in flags.peers)]
            results.append(Result(case, comparison, worker.run(case, comparison, names)))
            print(tables.progress_line(results[-1]), flush=True)
            # Written after each case, so that a run that is cut short keeps what it measured.
            if flags.csv:
                write_csv(flags.csv, results)
            if flags.markdown:
                parts = machine, tables.score_table(results), tables.case_tables(results)
                flags.markdown.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
            if flags.chart:
                flags.chart.write_text(chart.draw(results), encoding="utf-8")

    print(f"\n{tables.score_table(results)}")
    return 1 if any(result.outcomes[OURS].failure for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
