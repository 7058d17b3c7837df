"""What a run measured, and its CSV file."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cases import Case, load_cases
from bench.contenders import OURS
from bench.race import Outcome
from bench.suites import SUITES, Comparison

_CSV_COLUMNS = [
    *("suite", "case", "contender", "us", "floor_us", "tflops", "gb_per_s"),
    *("extra_bytes", "error", "failure"),
]


@dataclass(frozen=True)
class Result:
    case: Case
    comparison: Comparison
    outcomes: dict[str, Outcome]

    @property
    def floor_us(self) -> float:
        return self.comparison.work.floor_us(self.case)

    @property
    def fastest_peer(self) -> str | None:
        times = {name: o.us for name, o in self.outcomes.items() if o.us and name != OURS}
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours, if both ran."""
        return self.ratio_against(self.fastest_peer)

    def ratio_against(self, peer: str | None) -> float | None:
        theirs = self.outcomes[peer].us if peer is not None and peer in self.outcomes else None
        ours = self.outcomes[OURS].us
        return theirs / ours if theirs and ours else None


def write_csv(path: Path, results: Sequence[Result]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, _CSV_COLUMNS)
        writer.writeheader()
        for result in results:
            writer.writerows(_to_row(result, name) for name in result.outcomes)


def read_csvs(paths: Iterable[Path]) -> tuple[list[Result], list[str]]:
    """The results of the cases of cases.csv, in the suites' order, and the cases that have none.

    A later file replaces a whole case, since a ratio holds only among times of one run.
    """
    measured: dict[tuple[str, str], dict[str, Outcome]] = {}
    for path in paths:
        measured |= _read_csv(path)
    cases = load_cases()
    wanted = [
        (case, comparison)
        for suite, comparisons in SUITES.items()
        for comparison in comparisons
        for case in cases
        if case.suite == suite
    ]
    results, missing = [], []
    for case, comparison in wanted:
        outcomes = measured.get((comparison.name, case.name), {})
        if OURS in outcomes:
            results.append(Result(case, comparison, outcomes))
        else:
            missing.append(f"{comparison.name} {case.name}")
    return results, missing


def _read_csv(path: Path) -> dict[tuple[str, str], dict[str, Outcome]]:
    measured: dict[tuple[str, str], dict[str, Outcome]] = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            try:
                outcomes = measured.setdefault((row["suite"], row["case"]), {})
                outcomes[row["contender"]] = _from_row(row)
            except (KeyError, ValueError) as error:
                raise ValueError(f"{path} is no file of `python -m bench --csv`: {error}") from None
    return measured


def _from_row(row: dict[str, str]) -> Outcome:
    us, error = (float(row[column]) if row[column] else None for column in ("us", "error"))
    extra_bytes = int(row["extra_bytes"]) if row["extra_bytes"] else None
    return Outcome(us, error, row["failure"], extra_bytes)


def _to_row(result: Result, contender: str) -> dict[str, str]:
    case, work, outcome = result.case, result.comparison.work, result.outcomes[contender]
    row = {"suite": result.comparison.name, "case": case.name, "contender": contender}
    row["floor_us"] = f"{result.floor_us:.2f}"
    row["failure"] = outcome.failure
    if outcome.error is not None:
        row["error"] = f"{outcome.error:.2e}"
    if outcome.extra_bytes is not None:
        row["extra_bytes"] = str(outcome.extra_bytes)
    if outcome.us:
        row["us"] = f"{outcome.us:.2f}"
        row["tflops"] = f"{work.operations(case) / outcome.us / 1e6:.0f}"
        row["gb_per_s"] = f"{work.bytes_moved(case) / outcome.us / 1e3:.0f}"
    return row
