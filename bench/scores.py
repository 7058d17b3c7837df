"""Sums up the cases of each suite."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.results import Result
from bench.suites import SUITE_DESCRIPTIONS, peer_title


@dataclass
class Score:
    """Of a suite, or else a detail of one: one of its comparisons, or its baseline."""

    name: str
    description: str
    is_detail: bool = False
    baseline: str | None = None
    results: list[Result] = field(default_factory=list)

    @property
    def ratios(self) -> list[float]:
        """Of the cases in which both sides ran."""
        ratios = (each.ratio_against(self.baseline or each.fastest_peer) for each in self.results)
        return [ratio for ratio in ratios if ratio]

    @property
    def mean(self) -> float | None:
        return statistics.geometric_mean(self.ratios) if self.ratios else None


def scores(results: Sequence[Result]) -> list[Score]:
    known: dict[tuple[str, str | None], Score] = {}
    for result in results:
        for score in _scores_of(result):
            known.setdefault((score.name, score.baseline), score).results.append(result)
    return list(known.values())


def _scores_of(result: Result) -> list[Score]:
    comparison, suite = result.comparison, result.case.suite
    name, baseline = comparison.name, comparison.baseline
    is_part = name != suite and not comparison.stands_alone
    found = [Score(name, comparison.description, is_detail=is_part)]
    if is_part:
        found.insert(0, Score(suite, SUITE_DESCRIPTIONS[suite]))
    if baseline is not None and baseline in result.outcomes:
        description = f"The same, against {peer_title(baseline)}"
        found.append(Score(name, description, is_detail=True, baseline=baseline))
    return found
