"""Estimates drawn inside their ranges."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from ..cube.data import CubeData
from ..errors import counted
from ..linear.arrays import Floats, Ints, Mask
from .canvas import FAINT, INK, LITERAL, MUTED, ORANGE, dress
from .wording import compact, selected, shortened, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BAR = "#f8c795"


def largest(values: Floats, among: Mask, most: int | None) -> Ints:
    """The places of the values that are largest in size, the largest first."""
    places = np.flatnonzero(among)
    return places[np.argsort(-np.abs(values[places]), kind="stable")[:most]]


@dataclass(frozen=True)
class RangeChart:
    """Some of ``count`` filled cells: each a dot on a bar, with an arrow at an open end."""

    cube: CubeData
    figures: Ints
    estimates: Floats
    lower: Floats
    upper: Floats
    count: int
    conditional: bool
    where: Mapping[Any, Any] | None = None

    @property
    def inches(self) -> tuple[float, float]:
        longest = max(map(len, self._labels), default=0)
        return 6 + 0.075 * longest, min(1.3 + 0.27 * len(self.figures), 60)

    def draw(self, ax: Axes) -> None:
        from matplotlib.ticker import FuncFormatter

        kind = "conditional" if self.conditional else "guaranteed"
        shown = counted(self.count, "filled cell")
        if len(self.figures) < self.count:
            shown = f"The {len(self.figures):,} largest of {shown}"
        title = f"{selected(self.cube.measure, self.where)}: estimates in their {kind} ranges"
        dress(ax, title, shown)

        ends = np.concatenate([self.lower, self.upper, self.estimates])
        ends = ends[np.isfinite(ends)]
        least, most = ends.min(initial=0), ends.max(initial=0)
        margin = 0.06 * (most - least) or 1.0
        left, right = least - margin, most + margin
        rows = np.arange(len(self.figures))
        lower, upper = self.lower.clip(left), self.upper.clip(max=right)
        ax.hlines(rows, lower, upper, color=BAR, linewidth=8, label="range")
        for is_open, edge, arrow in ((self.lower, left, "<"), (self.upper, right, ">")):
            at = rows[np.isinf(is_open)]
            ax.scatter(np.full(len(at), edge), at, s=130, marker=arrow, color=BAR, linewidth=0)
        ax.scatter(self.estimates, rows, s=38, color=ORANGE, ec="white", zorder=3, label="estimate")

        ax.set(xlim=(left - margin / 2, right + margin / 2), ylim=(max(len(rows), 1) - 0.4, -0.6))
        ax.set_yticks(rows, self._labels, **LITERAL)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: compact(value)))
        ax.tick_params(axis="x", labelcolor=MUTED)
        ax.grid(axis="x", color=FAINT)
        ax.set_axisbelow(True)
        for row, low, high in zip(rows.tolist(), self.lower, self.upper, strict=True):
            place = ax.get_yaxis_transform()
            words = span(float(low), float(high))
            ax.text(1.01, row, words, transform=place, va="center", color=INK, fontsize=8.5)

    @property
    def _labels(self) -> list[str]:
        varied = [dimension.size > 1 for dimension in self.cube.dimensions]
        rows = self.cube.label_rows(self.figures)
        return [" · ".join(map(shortened, list(compress(row, varied)) or row)) for row in rows]
