"""A solved cube, summed onto two of its dimensions or levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cube.data import CubeData
from ..cube.dimension import Axis
from ..cube.labels import is_dated
from ..errors import InputError
from ..linear.arrays import Floats, Ints, Mask
from ..modeling.aggregates import sum_of
from .wording import selected, shortened


@dataclass(frozen=True)
class Side:
    """The rows or the columns: those of ``count`` labels that are shown."""

    name: str
    labels: list[str]
    count: int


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
    total = sum_of(cube, where, keys)
    sums, groups = total.evaluate(cells), total.groups
    pairs = [_side(*key, sums, most) for key in zip(groups.axes, groups.codes, strict=True)]
    if len(pairs) == 1:
        pairs.append((Side("", [""], 1), np.zeros(groups.size, dtype=int)))
    (down, row), (across, column) = pairs
    shown = (row >= 0) & (column >= 0)

    def spread(values: Any, blank: Any) -> Any:
        grid = np.full((len(down.labels), len(across.labels)), blank)
        grid[row[shown], column[shown]] = values[shown]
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


def _side(axis: Axis, codes: Ints, sums: Floats, most: int | None) -> tuple[Side, Ints]:
    """The largest labels in their own order, and each group's place among them, or -1."""
    distinct, of_group = np.unique(codes, return_inverse=True)
    kept = np.arange(len(distinct))
    if not is_dated(axis.labels):  # time with gaps in it would mislead
        kept = np.sort(np.argsort(-np.bincount(of_group, np.abs(sums)), kind="stable")[:most])
    place = np.full(len(distinct), -1)
    place[kept] = np.arange(len(kept))
    labels = [shortened(label) for label in axis.take(distinct[kept])]
    return Side(str(axis.name), labels, len(distinct)), place[of_group]
