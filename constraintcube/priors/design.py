"""Where the finest cells lie: their labels as codes, and the groups that they form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..cube.grid import KeyIndex
from ..linear.arrays import Floats, Ints, Mask, sums_by
from ..linear.keys import group_ids
from .config import CONFIG
from .time_axis import TimeAxis, find_time


@dataclass(frozen=True)
class Grouping:
    """The cells that agree on some dimensions or levels form a group."""

    of_cell: Ints
    count: int

    @classmethod
    def by(cls, columns: list[Ints], cells: int) -> Grouping:
        """The groups of cells that have the same code in every column."""
        return cls(*group_ids(columns, cells))

    def sums(self, values: Floats | Mask | None = None) -> Floats:
        """For each group, the sum of the values; by default, the number of cells."""
        return sums_by(self.of_cell, values, self.count)


@dataclass(frozen=True)
class Fibres:
    """Groups of cells that differ in one dimension alone, in which they have ``codes``."""

    groups: Grouping
    codes: Ints

    @cached_property
    def order(self) -> Ints:
        """The cells fibre by fibre, in the order of their labels."""
        return np.argsort(self.groups.of_cell * (self.codes.max() + 1) + self.codes, kind="stable")


@dataclass(frozen=True)
class Layout:
    """Some cells of a cube, in the dimensions that have more than one label.

    Attributes:
        codes: For each dimension, the place of each cell's label among ``leaves``.
        leaves: For each dimension, the labels that are in use, in their order.
    """

    cube: CubeData
    cells: int
    dimensions: list[Dimension]
    codes: list[Ints]
    leaves: list[Ints]

    @classmethod
    def of(cls, cube: CubeData) -> Layout:
        """The layout of all a cube's finest cells."""
        kept = [at for at, dimension in enumerate(cube.dimensions) if dimension.size > 1]
        dimensions = [cube.dimensions[at] for at in kept]
        codes = [cube.codes[at][: cube.cell_count] for at in kept]
        return cls(
            cube, cube.cell_count, dimensions, codes, [np.arange(d.size) for d in dimensions]
        )

    def around(self, missing: Mask) -> tuple[Ints, Layout]:
        """The cells whose labels are those of missing cells or next to them, and their layout.

        Labels are dropped, those of time last, until the cells are in proportion to the holes.
        """
        cells, codes, leaves = np.arange(self.cells), self.codes, list(self.leaves)
        wanted = max(CONFIG.neighbourhood, CONFIG.cells_per_hole * int(missing.sum()))
        for at in sorted(range(len(codes)), key=lambda at: at == self.time):
            size, holed = self.shape[at], np.unique(self.codes[at][missing])
            count = max(size * wanted // len(cells), CONFIG.fewest_labels, 2 * len(holed))
            if count < size and len(holed):
                places = np.arange(size)
                after = np.searchsorted(holed, places)
                gaps = [np.abs(holed.take(after - side, mode="clip") - places) for side in (0, 1)]
                leaves[at] = np.sort(np.argsort(np.minimum(*gaps), kind="stable")[:count])
                renumbered = np.full(size, -1, dtype=np.int32)
                renumbered[leaves[at]] = np.arange(count)
                codes = [renumbered[c] if d == at else c for d, c in enumerate(codes)]
                kept = np.flatnonzero(codes[at] >= 0)
                cells, codes = cells[kept], [each[kept] for each in codes]
        return cells, replace(self, cells=len(cells), codes=codes, leaves=leaves)

    def of_cells(self, cells: Ints) -> Layout:
        """The layout of some of the cells, which may repeat."""
        return replace(self, cells=len(cells), codes=[codes[cells] for codes in self.codes])

    @property
    def shape(self) -> tuple[int, ...]:
        """How many labels each dimension has."""
        return tuple(map(len, self.leaves))

    @property
    def time(self) -> int | None:
        """The dimension along which cells form series."""
        return self.dimensions.index(self._time_axis.dimension) if self._time_axis else None

    @cached_property
    def seasons(self) -> Ints | None:
        """Each cell's weekday, month or the like."""
        if self.time is None or not self._time_axis or self._time_axis.seasons is None:
            return None
        return self._time_axis.seasons[self.leaves[self.time]][self.codes[self.time]]

    @cached_property
    def _time_axis(self) -> TimeAxis | None:
        return find_time(self.cube)

    def grouping(self, dims: tuple[int, ...]) -> Grouping:
        """The groups of cells that share their labels in some dimensions."""
        return Grouping.by([self.codes[at] for at in dims], self.cells)

    @cached_property
    def fibres(self) -> list[Fibres]:
        """For each dimension, the groups of cells that differ in it alone."""
        every = range(len(self.shape))
        return [
            Fibres(self.grouping(tuple(d for d in every if d != at)), self.codes[at])
            for at in every
        ]

    @cached_property
    def seasonal_fibres(self) -> Fibres | None:
        """The cells of one series and one season."""
        if self.time is None or self.seasons is None:
            return None
        series = self.fibres[self.time]
        return Fibres(Grouping.by([series.groups.of_cell, self.seasons], self.cells), series.codes)

    @cached_property
    def main_terms(self) -> list[Grouping]:
        """Each level and each dimension on its own, unless that leaves every cell alone."""
        columns = [column for each in self.columns for column in each[-CONFIG.most_levels - 1 :]]
        return [
            Grouping.by([c], self.cells) for c in columns[: -1 if len(self.shape) == 1 else None]
        ]

    @cached_property
    def interactions(self) -> list[Grouping]:
        """Pairs of dimensions or levels, then fibres and their parts under one level."""
        choices = [
            [one, other]
            for ones, others in combinations(self.columns, 2)
            for one in ones[-3:]
            for other in others[-3:]
            if len(self.shape) > 2 or one is not ones[-1] or other is not others[-1]
        ]
        wide = []
        if len(self.shape) > 2:
            for fibres, columns in zip(self.fibres, self.columns, strict=True):
                wide += [[fibres.groups.of_cell]] * (len(self.shape) > 3)
                wide += [[fibres.groups.of_cell, level] for level in columns[-3:-1]]
        chosen = choices[: max(CONFIG.most_terms - len(wide), 0)] + wide
        return [Grouping.by(columns, self.cells) for columns in chosen]

    def swapped(self) -> list[Ints]:
        """For each two dimensions with the same labels: the cell that has them exchanged, or -1."""
        labels = [d.labels[kept] for d, kept in zip(self.dimensions, self.leaves, strict=True)]
        found = []
        for first, second in combinations(range(len(labels)), 2):
            match = labels[second].astype(object).get_indexer(labels[first].astype(object))
            if np.count_nonzero(match >= 0) > 0.8 * max(self.shape[first], self.shape[second]):
                back = np.full(self.shape[second] + 1, -1)
                back[match] = np.arange(len(match))
                codes = list(self.codes)
                codes[first], codes[second] = back[self.codes[second]], match[self.codes[first]]
                keys = KeyIndex(np.ravel_multi_index(self.codes, self.shape), math.prod(self.shape))
                cells = keys(np.ravel_multi_index(codes, self.shape, mode="clip"))
                found.append(np.where((codes[first] < 0) | (codes[second] < 0), -1, cells))
        return found

    @cached_property
    def columns(self) -> list[list[Ints]]:
        """For each dimension, coarse to fine: every cell's group in each level, then its label."""
        return [
            [*(level[codes] for level in _levels(dimension, leaves)), codes]
            for dimension, leaves, codes in zip(
                self.dimensions, self.leaves, self.codes, strict=True
            )
        ]


def _levels(dimension: Dimension, leaves: Ints) -> list[Ints]:
    """The dimension's level columns and the levels of its tree, as groups of some labels."""
    found = [level.of_leaf for level in dimension.levels]
    for depth in range(12 if dimension.parents else 0):
        members = dimension.members[dimension.at_depth(depth)].tocoo()
        if members.shape[0] == dimension.size:
            break
        found.append(np.full(dimension.size, -1))
        found[-1][members.col] = members.row
    distinct = {codes.tobytes(): codes for codes in (pd.factorize(of[leaves])[0] for of in found)}
    return sorted((of for of in distinct.values() if 0 < of.max() < len(of) - 1), key=np.max)
