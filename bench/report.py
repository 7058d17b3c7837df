"""Ratios and scores, as text, CSV and Markdown."""

import csv
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.cases import Case
from bench.contenders import OURS
from bench.race import Outcome
from bench.suites import Comparison

_CSV_COLUMNS = [
    *("suite", "case", "contender", "us", "tflops", "gb_per_s"),
    *("extra_bytes", "error", "failure"),
]


@dataclass(frozen=True)
class Result:
    case: Case
    comparison: Comparison
    outcomes: dict[str, Outcome]

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours, if both ran."""
        return self._ratio_against([name for name in self.outcomes if name != OURS])

    @property
    def baseline_ratio(self) -> float | None:
        return self._ratio_against([n for n in self.outcomes if n == self.comparison.baseline])

    def _ratio_against(self, peers: Sequence[str]) -> float | None:
        times = [us for name in peers if (us := self.outcomes[name].us)]
        ours = self.outcomes[OURS].us
        return min(times) / ours if times and ours else None


@dataclass
class Score:
    ratios: list[float | None] = field(default_factory=list)
    extra_bytes: list[int | None] = field(default_factory=list)

    def cells(self) -> list[str]:
        ratios = [ratio for ratio in self.ratios if ratio]
        mean = statistics.geometric_mean(ratios) if ratios else None
        memory = max((size for size in self.extra_bytes if size is not None), default=None)
        compared = f"{len(ratios)} of {len(self.ratios)}"
        return [_ratio(mean), _ratio(min(ratios, default=None)), compared, _megabytes(memory)]


def scores(results: Sequence[Result]) -> dict[str, Score]:
    """One for each suite, for each comparison of a suite that has several, and for a baseline."""
    by_name: dict[str, Score] = defaultdict(Score)
    for result in results:
        comparison = result.comparison
        ratios: dict[str, float | None]
        ratios = dict.fromkeys((result.case.suite, comparison.name), result.ratio)
        if comparison.baseline in result.outcomes:
            ratios[f"{comparison.name}, against {comparison.baseline}"] = result.baseline_ratio
        for name, ratio in ratios.items():
            by_name[name].ratios.append(ratio)
            by_name[name].extra_bytes.append(result.outcomes[OURS].extra_bytes)
    return by_name


def progress_line(result: Result) -> str:
    times = "  ".join(f"{name} {_time(each)}" for name, each in result.outcomes.items())
    line = f"{result.comparison.name:16} {result.case.name:28} {_ratio(result.ratio):>5}  {times}"
    failures = [f"    {name}: {o.failure}" for name, o in result.outcomes.items() if o.failure]
    return "\n".join([line, *failures])


def score_table(results: Sequence[Result]) -> str:
    header = ["Suite", "Fastest peer / ours", "Worst case", "Cases compared", "Our extra MB"]
    return _table(header, [[name, *score.cells()] for name, score in scores(results).items()])


def case_table(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(name for result in results for name in result.outcomes))
    rows = [
        [
            result.comparison.name,
            result.case.name,
            *(_time(result.outcomes[name]) if name in result.outcomes else "" for name in names),
            _ratio(result.ratio),
            _ratio(result.baseline_ratio),
        ]
        for result in results
    ]
    times = [f"{name} µs" for name in names]
    return _table(["Suite", "Case", *times, "Ratio", "Ratio to the baseline"], rows)


def write_markdown(path: Path, results: Sequence[Result], machine: str) -> None:
    text = f"{machine}\n\n{score_table(results)}\n\n{case_table(results)}\n"
    path.write_text(text, encoding="utf-8")


def write_csv(path: Path, results: Sequence[Result]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, _CSV_COLUMNS)
        writer.writeheader()
        for result in results:
            writer.writerows(_csv_row(result, name) for name in result.outcomes)


def _csv_row(result: Result, contender: str) -> dict[str, str]:
    case, work, outcome = result.case, result.comparison.work, result.outcomes[contender]
    row = {"suite": result.comparison.name, "case": case.name, "contender": contender}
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


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _time(outcome: Outcome) -> str:
    return f"{outcome.us:.2f}" if outcome.us else "failed"


def _megabytes(size: int | None) -> str:
    return "-" if size is None else f"{size / 1e6:.2f}"


def _ratio(ratio: float | None) -> str:
    return f"{ratio:.3f}" if ratio else "-"
