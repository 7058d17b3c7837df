"""The sweep's CSV file, which grows a row at a time and lets a later sweep resume."""

import csv
from dataclasses import dataclass
from pathlib import Path

from bench.cases import Case
from bench.race import Outcome
from bench.suites import Comparison

_TRIAL_COLUMNS = ["suite", "case", "m", "n", "k", "schedule", "rank", "estimated_us"]
_OUTCOME_COLUMNS = ["us", "error", "failure", "warning"]
_FATAL = "fatal: "


@dataclass(frozen=True)
class Trial:
    """One schedule on one case. Only the selector's candidates have a rank and an estimate."""

    case: Case
    comparison: Comparison
    schedule: str
    rank: int | None = None
    estimated_us: float | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.comparison.name, self.case.name, self.schedule


class SweepLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists() or path.stat().st_size == 0:
            self._append(_TRIAL_COLUMNS + _OUTCOME_COLUMNS)
        with path.open(newline="", encoding="utf-8") as file:
            self._failures = {
                (row["suite"], row["case"], row["schedule"]): row["failure"]
                for row in csv.DictReader(file)
            }

    def __contains__(self, trial: Trial) -> bool:
        return trial.key in self._failures

    def lost_the_gpu(self, trial: Trial) -> bool:
        return (self._failures.get(trial.key) or "").startswith(_FATAL)

    def record_loss_of_gpu(self, trial: Trial, failure: str) -> None:
        self.record(trial, Outcome(failure=_FATAL + failure))

    def record(self, trial: Trial, outcome: Outcome, warning: str = "") -> None:
        case = trial.case
        self._append(
            [
                *(trial.comparison.name, case.name, str(case.m), str(case.n), str(case.k)),
                trial.schedule,
                _optional(trial.rank, "d"),
                _optional(trial.estimated_us, ".2f"),
                _optional(outcome.us, ".2f"),
                _optional(outcome.error, ".2e"),
                outcome.failure,
                warning,
            ]
        )

    def _append(self, cells: list[str]) -> None:
        with self._path.open("a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow(cells)


def _optional(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)
