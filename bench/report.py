"""Ratios and scores, as text, CSV and Markdown."""

import csv
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cases import Case
from bench.contenders import OURS
from bench.race import Outcome
from bench.suites import Comparison


@dataclass(frozen=True)
class Result:
    case: Case
    comparison: Comparison
    outcomes: dict[str, Outcome]

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours, if both ran."""
        peers = [each.us for name, each in self.outcomes.items() if name != OURS and each.us]
        ours = self.outcomes[OURS].us
        return min(peers) / ours if peers and ours else None


@dataclass(frozen=True)
class Score:
    name: str
    ratios: list[float]
    cases: int

    def cells(self) -> list[str]:
        mean = statistics.geometric_mean(self.ratios) if self.ratios else None
        worst = min(self.ratios, default=None)
        return [self.name, _ratio(mean), _ratio(worst), f"{len(self.ratios)} of {self.cases}"]


def scores(results: Sequence[Result]) -> list[Score]:
    """One for each suite, and one for each comparison of a suite that has several."""
    ratios: dict[str, list[float | None]] = defaultdict(list)
    for result in results:
        for name in dict.fromkeys((result.case.suite, result.comparison.name)):
            ratios[name].append(result.ratio)
    return [Score(name, [r for r in each if r], len(each)) for name, each in ratios.items()]


def progress_line(result: Result) -> str:
    times = "  ".join(f"{name} {_time(each)}" for name, each in result.outcomes.items())
    line = f"{result.comparison.name:16} {result.case.name:28} {_ratio(result.ratio):>5}  {times}"
    failures = [f"    {name}: {o.failure}" for name, o in result.outcomes.items() if o.failure]
    return "\n".join([line, *failures])


def score_table(results: Sequence[Result]) -> str:
    header = ["Suite", "Fastest peer / ours", "Worst case", "Cases compared"]
    return _table(header, [score.cells() for score in scores(results)])


def case_table(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(name for result in results for name in result.outcomes))
    rows = [
        [
            result.comparison.name,
            result.case.name,
            *(_time(result.outcomes[name]) if name in result.outcomes else "" for name in names),
            _ratio(result.ratio),
        ]
        for result in results
    ]
    return _table(["Suite", "Case", *(f"{name} µs" for name in names), "Ratio"], rows)


def write_markdown(path: Path, results: Sequence[Result], machine: str) -> None:
    text = f"{machine}\n\n{score_table(results)}\n\n{case_table(results)}\n"
    path.write_text(text, encoding="utf-8")


def write_csv(path: Path, results: Sequence[Result]) -> None:
    columns = ["suite", "case", "contender", "us", "tflops", "gb_per_s", "error", "failure"]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        for result in results:
            writer.writerows(_csv_row(result, name) for name in result.outcomes)


def _csv_row(result: Result, contender: str) -> dict[str, str]:
    case, outcome = result.case, result.outcomes[contender]
    row = {"suite": result.comparison.name, "case": case.name, "contender": contender}
    row["failure"] = outcome.failure
    if outcome.error is not None:
        row["error"] = f"{outcome.error:.2e}"
    if outcome.us:
        row["us"] = f"{outcome.us:.2f}"
        row["tflops"] = f"{case.operations / outcome.us / 1e6:.0f}"
        row["gb_per_s"] = f"{result.comparison.work.bytes_moved(case) / outcome.us / 1e3:.0f}"
    return row


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _time(outcome: Outcome) -> str:
    return f"{outcome.us:.2f}" if outcome.us else "failed"


def _ratio(ratio: float | None) -> str:
    return f"{ratio:.3f}" if ratio else "-"
