"""The rows that come over from the engine: the holes, and the cells near them for the prior."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import narwhals as nw
import numpy as np
import pyarrow as pa

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..cube.grid import Grid
from ..cube.labels import is_dated
from ..linear.arrays import Ints, Mask, mask_of
from .lazy import Box, Lazy, StoredTable, fetch

FEWEST_CELLS = 200_000  # a table of this size comes over whole
CELLS_PER_HOLE = 7
FEWEST_LABELS = 36  # of the dimension along which cells form series
SCATTERED = 8  # a box with this many times the cells wanted is thinned
SLICE = 1_000_000  # rows that are fetched at once


def fetch_neighbourhood(
    table: StoredTable, grid: Grid, holes: Ints, measures: Sequence[str], kept: Sequence[str]
) -> tuple[list[pa.Table], Box]:
    """The rows of the cells near some keys, and the box of labels that they lie in.

    Each cell comes whole. Where holes are so scattered that the box is most of a large table, it
    passes by in slices, of which only the cells next to a hole in its series are kept. Of a table
    that is ``summed``, a cell's known rows come as one, with only the ``kept`` columns besides.
    """
    dimensions = grid.dimensions
    holed = [np.unique(grid.nodes(holes, at)) for at in range(len(dimensions))]
    along = min(
        range(len(dimensions)),
        key=lambda at: (not is_dated(dimensions[at].labels), len(holed[at]) / dimensions[at].size),
    )
    wanted = max(FEWEST_CELLS, CELLS_PER_HOLE * len(holes))
    places = wanted * max(grid.finest / table.rows, 1)  # of the grid, to hold so many rows
    counts = _label_counts(dimensions, [len(each) for each in holed], along, places)
    box = {
        dimension.name: _nearest(leaves, dimension.size, count)
        for dimension, leaves, count in zip(dimensions, holed, counts, strict=True)
    }
    near = None
    if math.prod(counts) > SCATTERED * places:
        near = _in_series(grid, holes, along, max(wanted // len(holes) // 2, 1))

    parts = []
    for part in table.slices(box, dimensions[along].name, SLICE):
        query = table.within(part)
        for each in _known_then_blank(table, query, measures, kept) if table.summed else [query]:
            rows = fetch(each)
            codes = table.codes(rows)
            inside = np.all([part[n][c] for n, c in zip(table.labels, codes, strict=True)], axis=0)
            if near is not None:
                keys = grid.keys(codes)
                inside &= near.take(np.searchsorted(near, keys), mode="clip") == keys
            parts.append(rows.filter(inside))
    return parts, box


def any_blank(table: StoredTable, measures: Sequence[str]) -> nw.Expr:
    """The condition that a row lacks one of the measures."""
    return nw.any_horizontal(*(table.amount(m).is_null() for m in measures), ignore_nulls=False)


def cut_to(cube: CubeData, box: Box) -> CubeData:
    """The same cells over only the labels in a box, so that no other counts as an absent zero."""
    grid = Grid([_cut(dimension, box[dimension.name]) for dimension in cube.dimensions])
    codes = [
        (np.cumsum(box[name], dtype=np.int32) - 1)[leaves]
        for name, leaves in zip(cube.dims, cube.codes, strict=True)
    ]
    figures = replace(cube.figures, sums=replace(cube.figures.sums, keys=grid.keys(codes)))
    axes = {name: axis for each in grid.dimensions for name, axis in each.family.items()}
    bare = copy(cube)
    vars(bare).pop("_indexes", None)
    return bare.replaced(
        grid=grid, dimensions=grid.dimensions, axes=axes, figures=figures, codes=codes, stored=None
    )


def _cut(dimension: Dimension, mask: Mask) -> Dimension:
    nodes = np.append(mask, np.ones(len(dimension.inner), dtype=bool))
    renumbered = np.append(np.cumsum(nodes) - 1, -1)
    return replace(
        dimension,
        labels=dimension.labels[mask],
        of_leaf=np.arange(np.count_nonzero(mask)),
        breakdowns=tuple((renumbered[n], renumbered[p[nodes[p]]]) for n, p in dimension.breakdowns),
        parents=tuple(renumbered[parent[nodes]] for parent in dimension.parents),
        levels=tuple(replace(level, of_leaf=level.of_leaf[mask]) for level in dimension.levels),
    ).linked()


def _label_counts(
    dimensions: Sequence[Dimension], holed: list[int], along: int, places: float
) -> list[int]:
    """How many labels of each dimension to take: first a few of each, then as many as fit."""
    counts = list(holed)
    few = [max(FEWEST_LABELS, 2 * count) for count in holed]
    counts[along] = min(few[along], dimensions[along].size)
    for limits in (few, [dimension.size for dimension in dimensions]):
        for at in sorted(range(len(counts)), key=lambda at: at != along):
            fit = int(places * counts[at] / math.prod(counts))
            counts[at] = max(counts[at], min(fit, limits[at], dimensions[at].size))
    return counts


def _nearest(leaves: Ints, size: int, count: int) -> Mask:
    """So many of a dimension's leaves: the given ones, and those next to them."""
    places = np.arange(size)
    after = np.searchsorted(leaves, places)
    gaps = [np.abs(leaves.take(after - side, mode="clip") - places) for side in (0, 1)]
    return mask_of(np.argsort(np.minimum(*gaps), kind="stable")[:count], size)


def _in_series(grid: Grid, holes: Ints, along: int, reach: int) -> Ints:
    """The keys within so many labels of a hole, along one dimension."""
    leaves = grid.nodes(holes, along)[:, None]
    others = (leaves + np.arange(-reach, reach + 1)).clip(0, grid.dimensions[along].size - 1)
    return np.unique(holes[:, None] + (others - leaves) * grid.strides[along])


def _known_then_blank(
    table: StoredTable, rows: Lazy, measures: Sequence[str], kept: Sequence[str]
) -> list[Lazy]:
    blank = any_blank(table, measures)
    known = rows.filter(~blank).with_columns(**{name: table.addend(name) for name in measures})
    sums = [nw.col(name).sum() for name in measures] + [nw.col(name).max() for name in kept]
    return [known.group_by(*table.labels).agg(*sums), rows.filter(blank)]
