"""The benchmark's shapes, from cases.csv, and the flags that choose among them."""

import argparse
import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

_CASES = Path(__file__).with_name("cases.csv")


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    m: int
    n: int
    k: int
    group_sizes: tuple[int, ...] = ()


def load_cases(path: Path = _CASES) -> list[Case]:
    with path.open(newline="") as file:
        return [
            Case(
                row["suite"],
                row["case"],
                int(row["m"]),
                int(row["n"]),
                int(row["k"]),
                tuple(map(int, row["group_sizes"].split())),
            )
            for row in csv.DictReader(file)
        ]


def add_case_flags(parser: argparse.ArgumentParser, suites: Collection[str]) -> None:
    parser.add_argument("--suite", nargs="+", choices=suites, default=list(suites))
    parser.add_argument(
        "--case", type=re.compile, default="", metavar="REGEX", help="search the cases' names"
    )
    parser.add_argument(
        "--shape",
        nargs="+",
        type=parse_shape,
        metavar="MxNxK",
        help="in place of cases.csv, with the work of the first suite",
    )
    parser.add_argument(
        "--group-sizes", nargs="+", type=int, default=[], metavar="SIZE", help="for --shape"
    )


def chosen_cases(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> list[Case]:
    if flags.shape:
        suite, sizes = flags.suite[0], tuple(flags.group_sizes)
        grouped = any(case.group_sizes for case in load_cases() if case.suite == suite)
        if grouped != bool(sizes):
            parser.error(f"--shape {'needs' if grouped else 'takes no'} --group-sizes in {suite}")
        if min(sizes, default=0) < 0:
            parser.error("--group-sizes must not be negative")
        return [Case(suite, f"{m}x{n}x{k}", m, n, k, sizes) for m, n, k in flags.shape]
    if flags.group_sizes:
        parser.error("--group-sizes needs --shape")
    cases = [c for c in load_cases() if c.suite in flags.suite and flags.case.search(c.name)]
    if not cases:
        parser.error("no case matches --suite and --case")
    return cases


def parse_shape(text: str) -> tuple[int, int, int]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 128x4096x7168")
    m, n, k = map(int, text.split("x"))
    return m, n, k
