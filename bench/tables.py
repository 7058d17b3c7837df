"""Results as lines of text and as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from bench.contenders import OURS
from bench.race import Outcome
from bench.results import Result
from bench.scores import Score, scores
from bench.suites import peer_title


def progress_line(result: Result) -> str:
    times = "  ".join(f"{name} {_time(each)}" for name, each in result.outcomes.items())
    line = f"{result.comparison.name:16} {result.case.name:28} {_ratio(result.ratio):>5}  {times}"
    failures = [f"    {name}: {o.failure}" for name, o in result.outcomes.items() if o.failure]
    return "\n".join([f"{line}  floor {result.floor_us:.2f}", *failures])


def score_table(results: Sequence[Result]) -> str:
    header = ["Suite", "Work", "Cases", "Ratio", "Worst case", "Extra MB"]
    return _table(header, map(_score_cells, scores(results)))


def case_tables(results: Sequence[Result]) -> str:
    """One for each set of peers."""
    by_peers: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in results:
        by_peers[tuple(result.comparison.peers)].append(result)
    return "\n\n".join(map(_case_table, by_peers.values()))


def loss_table(results: Sequence[Result]) -> str:
    """The cases in which another library is faster, worst first."""
    compared = [each for each in results if each.ratio and not each.comparison.is_against_us]
    rows = [
        [each.comparison.name, each.case.name, peer_title(each.fastest_peer or ""), _ratio(ratio)]
        for each in sorted(compared, key=lambda each: each.ratio or 1)
        if (ratio := each.ratio or 1) < 1
    ]
    summary = (
        f"Another library is faster in {len(rows)} of the {len(compared)} cases "
        "that have one as a peer."
    )
    table = _table(["Suite", "Case", "Slower than", "Ratio"], rows)
    return f"{summary}\n\n{table}" if rows else summary


def error_table(results: Sequence[Result]) -> str:
    """The largest error for each precision."""
    ours: dict[tuple[str, float], list[float]] = defaultdict(list)
    others: dict[tuple[str, float], list[float]] = defaultdict(list)
    for result in results:
        work = result.comparison.work
        for name, outcome in result.outcomes.items():
            is_ours = name == OURS or result.comparison.is_against_us
            # One that was timed under a wider bound of its own rounds more than the work asks.
            if outcome.us and (outcome.error or 0) > work.tolerance:
                continue
            # A peer outside the bound may have been called wrongly. We have no such excuse.
            if outcome.error is not None and (is_ours or outcome.us):
                (ours if is_ours else others)[work.precision, work.tolerance].append(outcome.error)
    rows = [
        [key[0], _error(max(errors)), _error(max(others[key], default=None)), _error(key[1], 0)]
        for key, errors in sorted(ours.items())
    ]
    return _table(["Result", "Ours", "Other libraries", "Bound"], rows)


def _score_cells(score: Score) -> list[str]:
    ratios, planned = score.ratios, len(score.results)
    memory = max(each.outcomes[OURS].extra_bytes or 0 for each in score.results)
    return [
        score.name,
        score.description,
        str(planned) if len(ratios) == planned else f"{len(ratios)} of {planned}",
        _ratio(score.mean),
        _ratio(min(ratios, default=None)),
        f"{memory / 1e6:.2f}" if memory else "0",
    ]


def _case_table(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(name for result in results for name in result.outcomes))
    rows = [
        [
            result.comparison.name,
            result.case.name,
            f"{result.floor_us:.2f}",
            *(_time(result.outcomes[name]) if name in result.outcomes else "" for name in names),
            _ratio(result.ratio),
        ]
        for result in results
    ]
    titles = ["Ours" if name == OURS else peer_title(name) for name in names]
    return _table(["Suite", "Case", "Floor, µs", *titles, "Ratio"], rows)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def _time(outcome: Outcome) -> str:
    return f"{outcome.us:.2f}" if outcome.us else "failed"


def _ratio(ratio: float | None) -> str:
    return f"{ratio:.3f}" if ratio else "-"


def _error(error: float | None, decimals: int = 2) -> str:
    if error is None:
        return "-"
    return f"{error:.{decimals}e}".replace("e-0", "e-") if error else "0"
