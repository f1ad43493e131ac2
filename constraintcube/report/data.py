"""What plots and reports show, as plain data: a crosstab, and one entry for each row."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.dimension import Axis
from ..cube.filling import listed_rows, row_ranges
from ..cube.labels import factorize, is_dated, show
from ..errors import InputError
from ..linear.arrays import Floats, Ints, Mask
from ..modeling.aggregates import sum_of
from ..modeling.expression import Linear
from ..modeling.variables import Variables
from .wording import abridged, is_pinned, selected, shortened

MOST_DATES = 2_000  # along one side of a heat map: more than it has pixels
LIKELY = 0.9  # the share of the draws that a likely range holds
WIDTHS = (0.1, 0.5, 1.0, 2.0)  # of a range, against its estimate
_TITLE = re.compile(r"(?i)title|name|label|descr")
SAMPLE = 500  # rows that rule most columns out cheaply
DISTINCT = 0.6  # a subtotal with one child shares its name, so names are fewer than codes


@dataclass(frozen=True)
class Side:
    """The rows or the columns: those of ``count`` labels that are shown."""

    name: str
    labels: list[str]
    count: int
    rule: str = "largest"


@dataclass(frozen=True)
class Crosstab:
    """Sums by two keys. A sum is NaN where no cell has a figure, as when all are absent zeros."""

    title: str
    rows: Side
    columns: Side
    values: Floats
    filled: Mask  # sums of estimates and nothing else but zeros
    partly: Mask  # sums of estimates and published figures


def crosstab(
    cube: CubeData,
    cells: Floats,
    rows: Any,
    columns: Any,
    where: Mapping[Any, Any] | None,
    most: int | None,
) -> Crosstab:
    """Sum the selected cells. A key left out is the free dimension with the most labels."""
    missing, printed = cube.missing, cube.figures.intervals.printed[: cube.cell_count]
    cells = np.where(missing, cells, printed)  # a rounded figure may have moved; show it as printed
    keys = _keys(cube, rows, columns, where)
    # Each side is cut to its largest labels first, since the full cross may be far too large.
    sides = [_side(cube, sum_of(cube, where, [key]), cells, most) for key in keys]
    total = sum_of(cube, where, [shown for _, _, shown in sides])
    sums, groups = total.evaluate(cells), total.groups
    pairs = [
        (side, np.searchsorted(kept, codes))
        for (side, kept, _), codes in zip(sides, groups.codes, strict=True)
    ]
    if len(pairs) == 1:
        pairs.append((Side("", [""], 1), np.zeros(groups.size, dtype=int)))
    (down, row), (across, column) = pairs

    def spread(values: Any, blank: Any) -> Any:
        grid = np.full((len(down.labels), len(across.labels)), blank)
        grid[row, column] = values
        return grid

    estimated = total.matrix @ missing.astype(float) > 0
    published = total.matrix @ (~missing & (cells != 0)).astype(float) > 0
    names = " and ".join(map(str, groups.names))
    return Crosstab(
        f"{selected(cube.measure, where)} by {names}",
        down,
        across,
        spread(np.where(np.diff(total.matrix.indptr) > 0, sums, np.nan), np.nan),
        spread(estimated & ~published, False),
        spread(estimated & published, False),
    )


def _keys(cube: CubeData, rows: Any, columns: Any, where: Mapping[Any, Any] | None) -> list[Any]:
    given = [key for key in (rows, columns) if key is not None]
    names = [name for key in given for name in (key if isinstance(key, Mapping) else [key])]
    if len(names) != len(given) or any(isinstance(name, list) for name in names):
        raise InputError("rows and columns are each one dimension or level.")
    taken = {cube.axis(name).dimension for name in names}
    free = [dimension for dimension in cube.dimensions if dimension.name not in taken]
    free.sort(key=lambda dimension: (dimension.name in (where or {}), -dimension.size))
    spare = (dimension.name for dimension in free)
    keys = [next(spare, None) if key is None else key for key in (rows, columns)]
    return [key for key in keys if key is not None]


def _side(
    cube: CubeData, margin: Linear, cells: Floats, most: int | None
) -> tuple[Side, Ints, dict[str, Any]]:
    """The labels shown on one side: as text, as ascending codes, and as a key for ``by=``."""
    (axis,), (codes,) = margin.groups.axes, margin.groups.codes
    if dated := is_dated(axis.labels):  # time with gaps in it would mislead
        kept = np.sort(codes)[-max(most, MOST_DATES) if most else 0 :]
    else:
        kept = np.sort(codes[np.argsort(-margin.evaluate(np.abs(cells)), kind="stable")[:most]])
    labels = list(axis.take(kept))
    rule = "latest" if dated else "largest"
    side = Side(str(axis.name), tick_labels(cube, axis, kept), len(codes), rule)
    return side, kept, {axis.name: labels}


class Ranges(NamedTuple):
    """The range of each row; NaN where the figure was published."""

    lower: Floats
    upper: Floats
    tight: Mask


class Key(NamedTuple):
    """A dimension: the label and caption of each node, and each row's node."""

    name: str
    labels: list[str]
    captions: list[str]
    nodes: Ints


@dataclass(frozen=True)
class Tally:
    """``count`` hidden figures out of ``total``."""

    label: str
    count: int
    total: int
    caption: str = ""


@dataclass(frozen=True)
class Findings:
    """One measure of a filled table.

    Attributes:
        name: What tells it from the other measures of the report.
        cube: Its figures.
        cells: The estimate of each finest cell.
        values: The value in each row of ``Solution.table``.
        ranges: The guaranteed range in each row, if they were computed.
        likely: The lower ends of the likely ranges above the upper ends, if there are draws.
    """

    name: str
    cube: CubeData
    cells: Floats
    values: Floats
    ranges: Ranges | None = None
    likely: Floats | None = None

    @property
    def loose(self) -> int:
        """How many ranges may not be the narrowest."""
        return 0 if self.ranges is None else int((~self.ranges.tight).sum())

    @cached_property
    def figures(self) -> Ints:
        """The figure of each row."""
        return listed_rows(self.cube)[0]

    @cached_property
    def hidden(self) -> Mask:
        """The rows that were filled."""
        return np.isnan(listed_rows(self.cube)[1])

    @cached_property
    def finest(self) -> Mask:
        """The rows that are no subtotals."""
        return self.figures < self.cube.cell_count

    @cached_property
    def keys(self) -> list[Key]:
        """The dimensions."""
        return [
            Key(
                str(dimension.name),
                [show(label) for label in dimension.take(np.arange(dimension.count))],
                captions(self.cube, at),
                self.cube.codes[at][self.figures],
            )
            for at, dimension in enumerate(self.cube.dimensions)
        ]

    def main_keys(self, most: int) -> list[Key]:
        """The dimensions with the most labels. One with a single label tells nothing apart."""
        varied = (key for key in self.keys if len(key.labels) > 1)
        return sorted(varied, key=lambda key: -len(key.labels))[:most]

    def most_hidden(self, key: Key, most: int) -> list[Tally]:
        """The labels of a dimension that have the most hidden figures."""
        rows = np.bincount(key.nodes)
        hidden = np.bincount(key.nodes[self.hidden], minlength=len(rows))
        return [
            Tally(key.labels[at], int(hidden[at]), int(rows[at]), key.captions[at])
            for at in np.argsort(-hidden, kind="stable")[:most]
            if hidden[at]
        ]

    @cached_property
    def widths(self) -> list[Tally]:
        """The hidden figures by how wide their range is: pinned first, unbounded last."""
        if self.ranges is None:
            return []
        lower, upper = self.ranges.lower[self.hidden], self.ranges.upper[self.hidden]
        width, size = upper - lower, np.abs(self.values[self.hidden])
        grade = 1 + np.sum([width > share * size for share in WIDTHS], axis=0)
        grade[is_pinned(lower, upper)], grade[np.isinf(width)] = 0, len(WIDTHS) + 2
        names = [
            "One possible value",
            *(f"{low:.0%} to {high:.0%}" for low, high in pairwise((0, *WIDTHS))),
            f"Over {WIDTHS[-1]:.0%}",
            "Unbounded",
        ]
        counts = np.bincount(grade, minlength=len(names)).tolist()
        return [Tally(*pair, len(width)) for pair in zip(names, counts, strict=True)]


def findings_of(
    variables: Variables,
    cubes: Sequence[CubeData],
    cells: Floats,
    table: pd.DataFrame,
    likely: Floats | None,
    *,
    bounded: bool,
) -> Iterator[Findings]:
    """The measures of one table, from ``Solution.table`` or, if ``bounded``, ``with_bounds``."""
    linked = any(cube.grid is not cubes[0].grid for cube in variables.cubes)
    found = range_columns(table, len(cubes)) if bounded else [None] * len(cubes)
    for cube, ranges in zip(cubes, found, strict=True):
        name = heading_of([cube]) if linked else str(cube.measure)
        values = table[cube.measure].to_numpy(dtype=float)
        by_row = None
        if likely is not None:
            by_row = np.array(
                row_ranges(cube, *likely[:, variables.numbers(cube, listed_rows(cube)[0])])
            )
        yield Findings(name, cube, cells[variables.cells_of(cube)], values, ranges, by_row)


def likely_ranges(variables: Variables, draws: Any) -> Floats | None:
    """The two ends of each hidden figure's likely range, with NaN for the other figures."""
    if draws is None:
        return None
    if not hasattr(draws, "interval") or draws.solution._problem.variables.cubes != variables.cubes:
        raise InputError("draws takes the result of sample() on the model that was solved.")
    ends = np.full((2, variables.count), np.nan)
    ends[:, variables.hidden] = draws.interval(level=LIKELY).iloc[:, -2:].to_numpy().T
    return ends


def range_columns(table: pd.DataFrame, measures: int) -> list[Ranges]:
    """The ranges of each measure, which ``with_bounds`` puts in the last three columns for each."""
    columns = [column for _, column in table.iloc[:, -3 * measures :].items()]
    return [
        Ranges(lower.to_numpy(float), upper.to_numpy(float), tight.to_numpy(bool, na_value=True))
        for lower, upper, tight in batched(columns, 3, strict=True)
    ]


def heading_of(cubes: Sequence[CubeData]) -> str:
    """``jobs, wages by county, industry``."""
    measures = ", ".join(str(cube.measure) for cube in cubes)
    return f"{measures} by {', '.join(map(str, cubes[0].dims))}"


def captions(cube: CubeData, at: int) -> list[str]:
    """For each node of a dimension: its title, if a column holds one, and its levels."""
    dimension = cube.dimensions[at]
    parts: list[list[str]] = [[] for _ in range(dimension.count)]
    for node, title in _titles(cube, at).items():
        parts[node].append(title)
    for level in dimension.levels:
        labels = [show(label) for label in level.labels]
        for leaf in np.flatnonzero(level.of_leaf >= 0).tolist():
            parts[leaf].append(labels[level.of_leaf[leaf]])
    return [", ".join(words) for words in parts]


def tick_labels(cube: CubeData, axis: Axis, codes: Ints) -> list[str]:
    """Short names for some codes: titles where the table has them, with the code if two agree."""
    titles = _titles(cube, cube.dims.index(axis.name)) if axis.name in cube.dims else {}
    labels = dict(zip(codes.tolist(), map(shortened, axis.take(codes)), strict=True))
    names = {code: titles[code] for code in labels if code in titles}
    if len({title.partition(", ")[2] for title in names.values()}) == 1 < len(names):
        names = {code: title.partition(", ")[0] for code, title in names.items()}  # ", Delaware"
    names = {code: abridged(title) for code, title in names.items()}
    uses = Counter(names.values())
    names = {code: name + f" ({labels[code]})" * (uses[name] > 1) for code, name in names.items()}
    return [names.get(code, labels[code]) for code in codes.tolist()]


def _titles(cube: CubeData, at: int) -> dict[int, str]:
    """From the first column of words that has one value for each node, and tells most apart."""
    if (cube.figures.of_row < 0).any():  # an unlabeled record has no node
        return {}
    nodes = cube.codes[at][cube.figures.of_row]
    distinct = np.count_nonzero(np.bincount(nodes))
    for name, column in cube.frame.items():
        is_text = column.dtype == "category" or pd.api.types.is_string_dtype(column.dtype)
        if name in cube.axes or name == cube.measure or not is_text:
            continue
        # If no node has two rows, every column follows from it, and only a heading can tell.
        if distinct == len(nodes) and not _TITLE.search(str(name)):
            continue
        sample = column.iloc[:SAMPLE].astype("str")
        if not (sample.str.contains(r"[A-Za-z]{2}|[^\x00-\x7f]").any() and _follows(sample, nodes)):
            continue
        column = column.astype("str")
        if _follows(column, nodes) and column.nunique() >= max(2, DISTINCT * distinct):
            named = pd.Series(column.array, index=nodes).dropna()
            named = named[~named.index.duplicated()]
            labels = map(show, cube.dimensions[at].take(named.index.to_numpy()))
            titles = map(_without_code, named, labels, strict=True)
            return dict(zip(named.index, titles, strict=True))
    return {}


def _without_code(title: str, code: str) -> str:
    """``NAICS 311615 Poultry processing`` without the code, and the word that introduces it."""
    words = title.split()
    begins = code in words[:1] or (code in words[1:2] and words[0].isupper())
    return (" ".join(words[words.index(code) + 1 :]) if begins else "") or title


def _follows(column: pd.Series[str], nodes: Ints) -> bool:
    codes, nodes = factorize(column)[0], nodes[: len(column)]
    of_node = np.empty(nodes.max() + 1, dtype=codes.dtype)
    of_node[nodes] = codes
    return bool((of_node[nodes] == codes).all())
