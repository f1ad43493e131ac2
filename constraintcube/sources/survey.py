"""What the engine is asked once about a table: its labels, its holes, and whether it is sound."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ..cube.grid import Grid, refuse_excess
from ..cube.hierarchy import groupings_of, label_frame
from ..cube.index import CubeIndex
from ..cube.inputs import as_frame
from ..cube.labels import factorize, is_dated, number, show
from ..errors import InputError
from ..linear.arrays import Ints
from .lazy import (
    Box,
    Lazy,
    StoredLabels,
    StoredTable,
    as_floats,
    changed_error,
    check_columns,
    collected,
    fetch,
    plain,
    spare_name,
)

SLICE = 1_000_000  # rows among which repeated keys are sought at once; a small hash table is quick
MOST_SLICES = 100  # each is a scan, where the table is not stored in that order


@dataclass(frozen=True)
class Profile:
    """One measure over the whole table.

    Attributes:
        blanks: How many rows lack it.
        least: Its smallest value.
        whole: Whether all its values are whole numbers.
    """

    blanks: int
    least: float
    whole: bool


def survey_labels(
    query: Lazy, dims: Sequence[str], options: Mapping[str, Any]
) -> tuple[StoredTable, CubeIndex]:
    """The table with its labels, and an index whose few rows hold every label once or more."""
    columns = query.collect_schema().names()
    count, trees = spare_name("rows", columns), options["hierarchies"]
    found, rows = {}, {}
    for name in dims:
        groupings = groupings_of(name, trees.get(name) if isinstance(trees, Mapping) else None)
        levels = [level for each in groupings if isinstance(each, list) for level in each]
        keys = dict.fromkeys([name, *(level for level in levels if level in columns)])
        check_columns(query, list(keys), "hierarchies")
        counted = fetch(query.group_by(*keys).agg(nw.len().alias(count)))
        found[name], rows[name] = counted.drop_columns(count), counted[count].to_numpy()
        if not len(counted):
            raise InputError("The table has no rows.")
    length = max(map(len, found.values()))
    frames = [as_frame(each.take(np.arange(length) % len(each))) for each in found.values()]
    for name, frame in zip(dims, frames, strict=True):
        if (blank := factorize(frame[name])[0][: len(rows[name])] < 0).any():
            raise InputError(
                f"{name} is blank in {rows[name][blank].sum():,} of the table's rows. Give them a "
                "label, or filter them out."
            )
    frame = pd.concat(frames, axis=1).set_axis(pd.Index(["of the table"] * length))
    if isinstance(given := options["labels"], Mapping):
        typed = {n: _typed(n, given[n], found[n]) for n in dims if given.get(n) is not None}
        options = {**options, "labels": {**given, **typed}}
    index = CubeIndex(frame.loc[:, ~frame.columns.duplicated()], dims, **options)
    labels = {}
    for dimension, nodes in zip(index.grid.dimensions, index.codes, strict=True):
        name = dimension.name
        if nodes.max() >= dimension.size:
            raise InputError(
                f"{name} {show(dimension.take(nodes[[nodes.argmax()]])[0])!r} is a subtotal, and a "
                "table that stays in its database holds finest cells only. Filter its rows out "
                "and add them as a constraint, or load the table into a frame."
            )
        labels[name] = StoredLabels(name, found[name], nodes[: len(found[name])], rows[name])
    return StoredTable(query, labels, options["duplicates"] == "sum"), index


def survey_measure(table: StoredTable, measure: str, unit: float, lower: Any) -> Profile:
    """Profile a measure, and refuse what ``Cube`` would refuse or doubt in any row."""
    dtype, amount = table.dtype(measure), table.amount(measure)
    exact = dtype.is_integer() or (isinstance(dtype, nw.Decimal) and not dtype.scale)
    step = 1.0 if exact else 10.0**-dtype.scale if isinstance(dtype, nw.Decimal) else 0.0
    figures = {"known": amount.count(), "least": amount.min(), "most": amount.max()}
    value = amount.cast(nw.Float64)
    if dtype.is_float():
        figures["fraction"] = (value - _floor(value)).max()
    if unit and not (step and abs(step / unit - round(step / unit)) < 1e-9 and step >= unit):
        steps = value / unit
        noise = steps.abs() * (0.0 if unit == 1 else 1e-15)
        figures["off"] = ((steps - _floor(steps + 0.5)).abs() - noise).max()
    if isinstance(lower, str):
        barred = nw.col(lower).is_null() | ~(nw.col(lower) < 0)
        figures["barred"] = nw.when(barred).then(value).min()
    result = fetch(table.query.select(**figures))
    found = {name: float(as_floats(result[name])[0]) for name in figures}
    if np.isinf([found["least"], found["most"]]).any():
        raise InputError(f"The measure {measure!r} is infinite in some rows of the table.")
    floor = 0.0 if isinstance(lower, str) else lower
    if floor is not None and floor >= 0 > (least := found.get("barred", found["least"])):
        raise InputError(
            f"The measure is negative ({number(least)}) in some rows of the table, but missing "
            f"cells are taken to be at least {number(floor)}. Pass lower=None if values can be "
            "negative.",
            {"lower": None},
        )
    if found.get("off", 0) > 0:
        raise InputError(
            f"Some known values of {measure!r} are no multiple of {number(unit)}. Leave out "
            "integer= and unit=, or give a finer unit."
        )
    whole = exact or not found.get("fraction", 1) > 0
    return Profile(table.rows - int(found["known"]), found["least"], whole)


def count_cells(table: StoredTable, grid: Grid) -> dict[str, Ints]:
    """For each dimension, how many cells of each leaf have a row. Refuses repeated keys."""
    sizes = {dimension.name: dimension.size for dimension in grid.dimensions}
    if not table.summed:
        for part in _slices(table, grid):
            _refuse_repeats(table, grid, part)
        return {
            name: np.bincount(labels.leaves, labels.rows, sizes[name]).astype(np.int64)
            for name, labels in table.labels.items()
        }
    counts = {name: np.zeros(size, dtype=np.int64) for name, size in sizes.items()}
    count = spare_name("cells", table.labels)
    for part in _slices(table, grid):
        for name, labels in table.labels.items():
            cells = _distinct(table, part).group_by(name).agg(nw.len().alias(count))
            result = fetch(cells)
            counts[name][labels.leaves_of(result)] += result[count].to_numpy()
    return counts


def absent_keys(table: StoredTable, grid: Grid, counts: Mapping[str, Ints]) -> Ints:
    """The finest combinations with no row. Each has only labels that are short of cells."""
    lacking = grid.finest - int(next(iter(counts.values())).sum())
    box = {d.name: counts[d.name] < grid.finest // d.size for d in grid.dimensions}
    refuse_excess(lacking, "Listing the combinations that have no row")
    absent: list[Ints] = [np.empty(0, dtype=np.int64)]
    for part in table.slices(box, _sliced(table, grid), SLICE):
        leaves = np.meshgrid(*map(np.flatnonzero, part.values()), indexing="ij", copy=False)
        present = grid.keys(table.codes(fetch(_distinct(table, part))))
        absent.append(np.setdiff1d(grid.keys(leaves).ravel(), present, assume_unique=True))
    return np.sort(np.concatenate(absent))


def _typed(name: str, labels: Any, found: pa.Table) -> pd.DataFrame:
    """Listed labels in the types of the table's columns, as a day may be text or a timestamp."""
    frame = label_frame(name, collected(labels))
    for column in frame.columns.intersection(found.column_names):
        with suppress(pa.ArrowException):
            ours, theirs = plain(found[column]).type, pa.array(frame[column])
            cast = theirs.cast(ours)
            if theirs.type != ours and cast.cast(theirs.type).equals(theirs):
                frame[column] = as_frame(pa.table({column: cast}))[column].array
    return frame


def _floor(value: nw.Expr) -> nw.Expr:
    """Floats past 2**52 are whole already, and would overflow an engine's integers."""
    return nw.when(value.abs() < 2.0**52).then(value.floor().cast(nw.Float64)).otherwise(value)


def _refuse_repeats(table: StoredTable, grid: Grid, part: Box) -> None:
    """Counting the distinct keys of a slice is quicker than counting the rows of each."""
    rows = table.within(part)
    expected = min(each.rows[part[name][each.leaves]].sum() for name, each in table.labels.items())
    if fetch(rows.group_by(*table.labels).agg().select(nw.len()))[0][0].as_py() == expected:
        return
    count = spare_name("rows", table.labels)
    cells = rows.group_by(*table.labels).agg(nw.len().alias(count))
    repeated: pa.Table = fetch(cells.filter(nw.col(count) > 1).head(1))
    if len(repeated):
        raise InputError(
            f"A key is repeated: ({grid.describe(grid.keys(table.codes(repeated))[0])}) is in "
            f"{repeated[count][0]} rows. Add the dimension that tells them apart, or pass "
            "duplicates='sum' to add them up.",
            {"duplicates": "sum"},
        )
    raise changed_error()


def _distinct(table: StoredTable, box: Box) -> Lazy:
    keys = table.within(box).select(*table.labels)
    return keys.unique() if table.summed else keys


def _slices(table: StoredTable, grid: Grid) -> list[Box]:
    everything = {d.name: np.ones(d.size, dtype=bool) for d in grid.dimensions}
    if table.query.implementation.is_ibis():  # a server bounds its own memory, and scans slowly
        return [everything]
    rows = max(SLICE, table.rows // MOST_SLICES + 1)
    return list(table.slices(everything, _sliced(table, grid), rows))


def _sliced(table: StoredTable, grid: Grid) -> str:
    """The dimension to cut along: time, by which tables are mostly stored, or else the longest."""
    ranks = {
        d.name: (table.labels[d.name].comparable, is_dated(d.labels) and d.size > 50, d.size)
        for d in grid.dimensions
    }
    return max(ranks, key=ranks.__getitem__)
