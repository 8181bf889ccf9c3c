"""The ratios as bars, each beside its target."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from benchmarks.report import number
from benchmarks.results import Ratio

_PANELS = {
    "peers": "Against a peer, whose cost is 1",
    "frameworks": "In each framework, where the run without that work is 1",
    "growth": "As the work grows, where the smaller case is 1",
}
_HOLDS, _MISSES, _INK = "#4c8bc9", "#e08a3c", "#24292f"
# A fixed salt keeps the SVG's ids the same from run to run.
_STYLE = {"font.size": 9, "text.color": _INK, "svg.fonttype": "none", "svg.hashsalt": "any2a"}


def draw(ratios: Sequence[Ratio], path: Path) -> bool:
    """Says whether there was anything to draw."""
    panels = {
        title: rows
        for chart, title in _PANELS.items()
        if (rows := [row for row in ratios if row.chart == chart and math.isfinite(row.value)])
    }
    if not panels:
        return False
    heights = [len(rows) for rows in panels.values()]
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        size = (8, 0.25 * sum(heights) + 0.8 * len(panels) + 0.5)
        figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.2))
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for axes, (title, rows) in zip(grid[:, 0], panels.items(), strict=True):
            _panel(axes, title, rows)
        key = [
            Patch(color=_HOLDS, label="holds (shorter is better)"),
            Patch(color=_MISSES, label="misses"),
            Line2D([], [], color=_INK, linewidth=0.8, label="spread over rounds"),
            Line2D([], [], color=_INK, marker="|", ms=11, mew=2, linestyle="", label="target"),
        ]
        figure.legend(handles=key, loc="outside lower right", ncols=len(key), frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    return True


def _panel(axes: Axes, title: str, rows: Sequence[Ratio]) -> None:
    for place, row in enumerate(rows):
        axes.barh(place, row.value, height=0.62, color=_HOLDS if row.holds else _MISSES)
        if row.spread:
            axes.plot(row.spread, [place, place], color=_INK, linewidth=0.8)
        if row.target:
            axes.plot(row.target.bound, place, color=_INK, marker="|", ms=13, mew=2)
        beside = axes.get_yaxis_transform()
        axes.text(1.08, place, number(row.value), transform=beside, ha="right", va="center")
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set_yticks(range(len(rows)), [row.title for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlim(left=0)
    axes.tick_params(length=0)
    axes.grid(axis="x", color="#e4e7eb")
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
