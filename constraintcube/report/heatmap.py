"""A heat map in two hues: blue for published figures, orange for filled ones."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .canvas import BLUE, INK, LITERAL, MUTED, ORANGE, dress
from .crosstab import Crosstab, Side
from .wording import compact, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap, Normalize

TICKS = 40  # labels along one side
NUMBERED = (40, 14)  # the most rows and columns that leave room for numbers
RULED = 80  # the most rows or columns with a line between them
SLANT: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
CORNER = np.array([[0.5, -0.5], [0.5, -0.05], [0.2, -0.5]])  # from a cell's centre


@dataclass(frozen=True)
class HeatMap:
    """A crosstab as a picture. Darker is larger, on one scale for both hues."""

    table: Crosstab

    @property
    def inches(self) -> tuple[float, float]:
        rows, columns = self.table.values.shape
        down, across = (max(map(len, side.labels)) for side in self._sides)
        width = min(columns * (0.7 if self._numbered else 0.26), 9) + 0.08 * down + 1.2
        height = min(rows * (0.42 if rows <= 10 else 0.24), 9) + 1.5
        return max(width, 6), height + 0.05 * across * self._slanted

    def draw(self, ax: Axes) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        table, scale = self.table, _scale(self.table.values)
        blues = LinearSegmentedColormap.from_list("published", ["#e9f0f7", "#8db4d6", BLUE])
        oranges = LinearSegmentedColormap.from_list("filled", ["#fde3c8", "#f5a65b", ORANGE])
        shade = np.ma.filled(scale(np.nan_to_num(table.values)), 0.0)
        colours = np.where(table.filled[..., None], oranges(shade), blues(shade))
        colours[np.isnan(table.values)] = (0.97, 0.97, 0.97, 1)
        ax.imshow(colours, aspect="auto", interpolation="none")
        cut = [
            f"the {len(side.labels):,} largest of {side.count:,} by {side.name}"
            for side in self._sides
            if len(side.labels) < side.count
        ]
        dress(ax, table.title, "Showing " + ", ".join(cut) if cut else "Darker is larger")
        self._label(ax)
        self._mark(ax)
        if self._numbered:
            for row, column in np.argwhere(~np.isnan(table.values)).tolist():
                filled = table.filled[row, column]
                ax.text(
                    column,
                    row,
                    compact(table.values[row, column]),
                    ha="center",
                    va="center",
                    fontsize=9,
                    color="white" if shade[row, column] > 0.72 and not filled else INK,
                    weight="bold" if filled else "normal",
                    **LITERAL,
                )
        else:
            _colour_bars(ax, scale, blues, oranges)
        self._legend(ax, blues(0.5), oranges(0.4))

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self.table.rows, self.table.columns

    @property
    def _numbered(self) -> bool:
        return bool(np.all(np.less_equal(self.table.values.shape, NUMBERED)))

    @property
    def _slanted(self) -> bool:
        return max(map(len, self.table.columns.labels)) > (8 if self._numbered else 2)

    def _label(self, ax: Axes) -> None:
        slant = SLANT if self._slanted else {}
        for axis, side, style in zip((ax.yaxis, ax.xaxis), self._sides, ({}, slant), strict=True):
            count = len(side.labels)
            step = math.ceil(count / TICKS)
            axis.set_ticks(range(0, count, step), side.labels[::step], **style, **LITERAL)
            axis.set_label_text(printable(side.name), color=MUTED, fontsize=9, **LITERAL)
            if count <= RULED:
                rule = ax.axhline if axis is ax.yaxis else ax.axvline
                for edge in range(1, count):
                    rule(edge - 0.5, color="white", linewidth=2 if self._numbered else 0.8)
        ax.grid(False)

    def _mark(self, ax: Axes) -> None:
        from matplotlib.collections import PolyCollection

        centres = np.argwhere(self.table.partly)[:, None, ::-1]
        corners: Any = centres + CORNER
        ax.add_collection(PolyCollection(corners, facecolor=ORANGE, linewidth=0), autolim=False)

    def _legend(self, ax: Axes, published: Any, filled: Any) -> None:
        from matplotlib.lines import Line2D

        keys: list[Any] = [("published", "s", published), ("filled", "s", filled)]
        if self.table.partly.any():
            keys.append(("partly filled", [(1, 1), (1, -1), (-1, 1), (1, 1)], ORANGE))
        handles = [
            Line2D([], [], label=label, marker=shape, color=colour, linestyle="", markersize=8)
            for label, shape, colour in keys
        ]
        # The padding clears the columns' labels, which reach further down when they slant.
        ax.legend(
            handles=handles,
            loc="upper center",
            ncols=3,
            frameon=False,
            fontsize=8.5,
            handletextpad=0.1,
            labelcolor=MUTED,
            borderaxespad=3.6 + 0.48 * max(map(len, self.table.columns.labels)) * self._slanted,
            bbox_to_anchor=(0.5, 0),
        )


def _scale(values: Any) -> Normalize:
    """Linear, unless a few large figures would leave all the others the palest shade."""
    from matplotlib.colors import Normalize, SymLogNorm

    known = values[~np.isnan(values)]
    low, high = float(known.min(initial=0)), float(known.max(initial=0))
    sizes = np.abs(known[known != 0])
    if len(sizes) and sizes.max() > 20 * np.median(sizes):
        return SymLogNorm(10 ** np.ceil(np.log10(np.quantile(sizes, 0.1))), vmin=low, vmax=high)
    return Normalize(low, high if high > low else low + 1)


def _colour_bars(ax: Axes, scale: Normalize, *hues: Colormap) -> None:
    """Two strips side by side, with the numbers beside the second."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.ticker import FuncFormatter

    for at, hue in enumerate(hues):
        strip = ax.inset_axes((1.02 + 0.016 * at, 0.2, 0.016, 0.6))
        numbers = FuncFormatter(lambda value, _: compact(value))
        bar = ax.figure.colorbar(ScalarMappable(scale, hue), cax=strip, format=numbers)
        bar.outline.set_visible(False)
        strip.tick_params(which="both", length=0, labelsize=8, labelcolor=MUTED, labelright=at > 0)
