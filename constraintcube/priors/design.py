"""Where the finest cells lie: their labels as codes, and the groups that they form."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..linear.arrays import Floats, Ints, Mask, sums_by
from ..linear.keys import group_ids
from .config import CONFIG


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
class Layout:
    """The dimensions that have more than one label. Labels are numbered in their order."""

    cells: int
    codes: list[Ints]
    dimensions: list[Dimension]

    @classmethod
    def of(cls, cube: CubeData) -> Layout:
        """The layout of a cube's finest cells."""
        kept = [at for at, dimension in enumerate(cube.dimensions) if dimension.size > 1]
        codes = [cube.codes[at][: cube.cell_count] for at in kept]
        return cls(cube.cell_count, codes, [cube.dimensions[at] for at in kept])

    @property
    def shape(self) -> tuple[int, ...]:
        """How many labels each dimension has."""
        return tuple(dimension.size for dimension in self.dimensions)

    def grouping(self, dims: tuple[int, ...]) -> Grouping:
        """The groups of cells that share their labels in some dimensions."""
        return Grouping.by([self.codes[at] for at in dims], self.cells)

    @cached_property
    def fibres(self) -> list[Grouping]:
        """For each dimension, the groups of cells that differ in it alone."""
        every = range(len(self.shape))
        return [self.grouping(tuple(d for d in every if d != at)) for at in every]

    @cached_property
    def fibre_order(self) -> list[Ints]:
        """For each dimension, the cells fibre by fibre, in the order of its labels."""
        return [
            np.argsort(fibres.of_cell * size + codes, kind="stable")
            for fibres, codes, size in zip(self.fibres, self.codes, self.shape, strict=True)
        ]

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
                wide += [[fibres.of_cell]] * (len(self.shape) > 3)
                wide += [[fibres.of_cell, level] for level in columns[-3:-1]]
        chosen = choices[: max(CONFIG.most_terms - len(wide), 0)] + wide
        return [Grouping.by(columns, self.cells) for columns in chosen]

    @cached_property
    def reverse_flow(self) -> Ints | None:
        """For flows between the same places: the cell of the flow the other way, or -1."""
        if (flow := _flow_dims(self.dimensions)) is None:
            return None
        first, second, match = flow
        back = np.full(self.shape[second] + 1, -1)
        back[match] = np.arange(len(match))
        swapped = list(self.codes)
        swapped[first], swapped[second] = back[self.codes[second]], match[self.codes[first]]
        keys = pd.Index(np.ravel_multi_index(self.codes, self.shape))
        found = keys.get_indexer(pd.Index(np.ravel_multi_index(swapped, self.shape, mode="clip")))
        return np.where((swapped[first] < 0) | (swapped[second] < 0), -1, found)

    @cached_property
    def columns(self) -> list[list[Ints]]:
        """For each dimension, coarse to fine: every cell's group in each level, then its label."""
        pairs = zip(self.codes, map(_levels, self.dimensions), strict=True)
        return [[*(level[codes] for level in levels), codes] for codes, levels in pairs]


def _levels(dimension: Dimension) -> list[Ints]:
    """The dimension's level columns and the levels of its tree, as groups of its labels."""
    found = [level.of_leaf for level in dimension.levels]
    for depth in range(12 if dimension.parents else 0):
        members = dimension.members[dimension.at_depth(depth)].tocoo()
        if members.shape[0] == dimension.size:
            break
        found.append(np.full(dimension.size, -1))
        found[-1][members.col] = members.row
    distinct = {codes.tobytes(): codes for codes in (pd.factorize(of)[0] for of in found)}
    return sorted((of for of in distinct.values() if 0 < of.max() < len(of) - 1), key=np.max)


def _flow_dims(dimensions: list[Dimension]) -> tuple[int, int, Ints] | None:
    """Two dimensions with the same labels, and the place of the first's in the second."""
    for (first, one), (second, other) in combinations(enumerate(dimensions), 2):
        match = other.labels.astype(object).get_indexer(one.labels.astype(object))
        if np.count_nonzero(match >= 0) > 0.8 * max(one.size, other.size):
            return first, second, match
    return None
