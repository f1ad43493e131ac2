"""The heat map and the range chart, drawn with Matplotlib."""

import base64
import io
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..cube.data import CubeData
from ..errors import InputError, counted
from ..linear.arrays import Floats, Ints, Mask
from .data import LIKELY, Crosstab, Side, tick_labels
from .wording import compact, printable, selected, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap, Normalize


# Blue against orange stays distinct under every common colour blindness.
BLUE, ORANGE, INK, MUTED, FAINT = "#2a6496", "#d9620f", "#1d2733", "#667180", "#e6e9ee"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$5 to $10" is no formula
BAR, INNER_BAR = "#f8c795", "#ee9447"
TICKS = 40  # labels along one side
NUMBERED = (40, 14)  # the most rows and columns that leave room for numbers
RULED = 80  # the most rows or columns with a line between them
SLANT: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
CORNER = np.array([[0.5, -0.5], [0.5, -0.05], [0.2, -0.5]])  # from a cell's centre


class Picture(Protocol):
    """Plain data that can draw itself."""

    @property
    def inches(self) -> tuple[float, float]:
        """The width and height that suit it."""

    def draw(self, ax: Axes) -> None:
        """Draw on empty axes."""


def drawn(picture: Picture, ax: Axes | None) -> Axes:
    """Draw on the given axes, or on a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=picture.inches, layout="constrained").add_subplot()
    picture.draw(ax)
    return ax


def as_data_uri(picture: Picture) -> str:
    """The picture as SVG in a ``data:`` URI. pyplot and the user's style play no part."""
    from matplotlib import style
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "constraintcube"}
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=picture.inches, layout="constrained")  # the browser has the fonts
        picture.draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


def set_heading(ax: Axes, title: str, remark: str) -> None:
    """A title with a lighter line beneath it, and no frame."""
    ax.set_title(
        printable(title), loc="left", pad=22, color=INK, weight="bold", fontsize=11, **LITERAL
    )
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(printable(remark), (0, 1), (0, 7), color=MUTED, fontsize=8.5, **place, **LITERAL)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=9, labelcolor=INK)


def check_most(most: Any) -> None:
    """Refuse a limit on the labels or cells shown that is no count."""
    if most is not None and (not isinstance(most, Integral) or int(most) < 1):
        raise InputError(f"most is a whole number from 1 up, or None for all, not {most!r}.")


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
            f"the {len(side.labels):,} {side.rule} of {side.count:,} by {side.name}"
            for side in self._sides
            if len(side.labels) < side.count
        ]
        set_heading(ax, table.title, "Showing " + ", ".join(cut) if cut else "Darker is larger")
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
    likely: Floats | None = None  # the lower ends above the upper ends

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
        if self.likely is not None:
            shown += f". The darker bar holds {LIKELY:.0%} of the draws"
        set_heading(ax, title, shown)

        ends = np.concatenate([self.lower, self.upper, self.estimates])
        ends = ends[np.isfinite(ends)]
        least, most = ends.min(initial=0), ends.max(initial=0)
        margin = 0.06 * (most - least) or 1.0
        left, right = least - margin, most + margin
        rows = np.arange(len(self.figures))
        lower, upper = self.lower.clip(left), self.upper.clip(max=right)
        ax.hlines(rows, lower, upper, color=BAR, linewidth=8, label="range")
        if self.likely is not None:
            low, high = self.likely.clip(left, right)
            ax.hlines(rows, low, high, color=INNER_BAR, linewidth=8, label="likely range")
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

    @cached_property
    def _labels(self) -> list[str]:
        """Each cell by the labels that tell it from the others."""
        cube, figures = self.cube, self.figures
        keys = [
            (one, codes[figures]) for one, codes in zip(cube.dimensions, cube.codes, strict=True)
        ]
        keys = [(one, codes) for one, codes in keys if one.size > 1] or keys
        columns = [tick_labels(cube, dimension, codes) for dimension, codes in keys]
        return [" · ".join(row) for row in zip(*columns, strict=True)]
