"""Draws each suite's ratio, with its cases as points, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from bench.results import Result
from bench.scores import Score, scores

_WIDTH, _TOP, _ROW, _BOTTOM = 860, 78, 26, 40
_NAMES, _DESCRIPTIONS, _LEFT, _RIGHT = 18, 158, 400, 795
_TICKS = (0.125, 0.25, 0.5, 0.8, 1, 1.25, 1.5, 2, 3, 4, 8, 16)
# The chart has a background of its own, since a page's theme need not be the system's.
_STYLE = """
svg { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif }
.page { fill: #ffffff; stroke: #d0d7de }
text { fill: #1f2328 }
.quiet { fill: #59636e; font-size: 12px }
.strong { font-weight: 600 }
.grid { stroke: #e4e8ec }
.level { stroke: #59636e }
.bar { fill: #b6dcff }
.mean { stroke: #1f2328; stroke-width: 2 }
.win { fill: #0969da; fill-opacity: 0.75 }
.loss { fill: #d1570a; fill-opacity: 0.85 }
@media (prefers-color-scheme: dark) {
  .page { fill: #0d1117; stroke: #3d444d }
  text { fill: #e6edf3 }
  .quiet { fill: #9198a1 }
  .grid { stroke: #262c36 }
  .level { stroke: #9198a1 }
  .bar { fill: #173a66 }
  .mean { stroke: #e6edf3 }
  .win { fill: #58a6ff }
  .loss { fill: #f0883e }
}
"""


class _Axis:
    """Logarithmic, so that a geometric mean lies amid its points."""

    def __init__(self, ratios: Sequence[float]) -> None:
        self.low, self.high = min([0.8, *ratios]) / 1.04, max([1.5, *ratios]) * 1.04

    def x(self, ratio: float) -> float:
        share = math.log(ratio / self.low) / math.log(self.high / self.low)
        return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def draw(results: Sequence[Result]) -> str:
    results = [result for result in results if not result.comparison.is_against_us]
    rows = [score for score in scores(results) if score.ratios and not score.is_detail]
    axis = _Axis([ratio for score in rows for ratio in score.ratios])
    bottom = _TOP + _ROW * len(rows)
    height = bottom + _BOTTOM
    title = "The fastest peer's time over fp8gemm's"
    legend = "A point is a case, and a bar ends at the geometric mean. More than 1 is a win."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" role="img">',
        f"<title>{title}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="page" x="0.5" y="0.5" width="{_WIDTH - 1}" height="{height - 1}" rx="6"/>',
        f'<text class="strong" x="{_NAMES}" y="32" font-size="16">{title}</text>',
        _text("quiet", _NAMES, 54, legend),
    ]
    for tick in (tick for tick in _TICKS if axis.low <= tick <= axis.high):
        parts.append(_upright("level" if tick == 1 else "grid", axis.x(tick), _TOP - 4, bottom + 4))
        parts.append(_text("quiet", axis.x(tick), bottom + 22, f"{tick:g}", "middle"))
    for i, score in enumerate(rows):
        parts += _draw_row(score, axis, _TOP + _ROW * i + _ROW // 2)
    return "\n".join([*parts, "</svg>", ""])


def _draw_row(score: Score, axis: _Axis, y: int) -> list[str]:
    mean, ratios = score.mean or 1, score.ratios
    start, end = sorted((axis.x(1), axis.x(mean)))
    parts = [
        _text("strong", _NAMES, y + 4, score.name),
        _text("quiet", _DESCRIPTIONS, y + 4, score.description),
        f'<rect class="bar" x="{start}" y="{y - 9}" width="{end - start:.1f}" height="18"/>',
    ]
    # Neighbours take turns among three heights, so that none hides another.
    for i, ratio in enumerate(sorted(ratios)):
        kind, lift = "win" if ratio >= 1 else "loss", (0, -5, 5)[i % 3]
        parts.append(f'<circle class="{kind}" cx="{axis.x(ratio)}" cy="{y + lift}" r="3"/>')
    parts.append(_upright("mean", axis.x(mean), y - 10, y + 10))
    return [*parts, _text("strong", _WIDTH - _NAMES, y + 4, f"{mean:.2f}", "end")]


def _text(kind: str, x: float, y: int, words: str, anchor: str = "start") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def _upright(kind: str, x: float, top: int, bottom: int) -> str:
    return f'<line class="{kind}" x1="{x}" y1="{top}" x2="{x}" y2="{bottom}"/>'
