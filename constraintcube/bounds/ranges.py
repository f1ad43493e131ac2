"""Guaranteed ranges of the columns of a polytope, and of linear functions of them."""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from ..errors import check_flags
from ..linear.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    entry_rows,
    finite_size,
    mask_of,
    pad_columns,
    selection_matrix,
    stacked,
    with_data,
)
from ..linear.blocks import find_blocks
from ..linear.exactness import (
    add_down,
    divide_down,
    fractional,
    fractional_rows,
    least,
    off_grid,
    product_down,
)
from ..linear.polytope import Polytope
from ..linear.system import System
from ..solving.engine import Engine
from ..solving.progress import Progress
from .batches import BatchScheduler
from .frechet import frechet_blocks
from .objectives import SplitObjectives
from .reduction import reduce


@dataclass(frozen=True)
class Intervals:
    """Intervals, and for each side whether a feasible point reaches it."""

    lower: Floats
    upper: Floats
    lower_tight: Mask
    upper_tight: Mask

    @property
    def tight(self) -> Mask:
        """Whether both sides are tight."""
        return self.lower_tight & self.upper_tight

    def negated(self, where: Mask | bool = True) -> Intervals:
        """The intervals of the negatives: all of them, or some."""
        ends = np.stack([self.lower, self.upper])
        tight = np.stack([self.lower_tight, self.upper_tight])
        return Intervals(
            *np.where(where, 0.0 - ends[::-1], ends), *np.where(where, tight[::-1], tight)
        )


@dataclass(frozen=True)
class RangeOptions:
    """How hard to try, and whether to show it."""

    engine: Engine
    refine: bool = True
    progress: bool | None = False

    def __post_init__(self) -> None:
        check_flags(refine=self.refine, progress=False if self.progress is None else self.progress)


class Ranges(ABC):
    """The ranges over a polytope. Rows that are not ``essential`` follow from the others."""

    def __init__(self, polytope: Polytope, essential: Mask) -> None:
        self.polytope, self.essential = polytope, essential

    @abstractmethod
    def lower_bounds(self, matrix: Matrix, options: RangeOptions) -> tuple[Floats, Mask]:
        """A lower bound for each row of a matrix over the columns, and its tightness."""

    def of_columns(self, columns: Ints, options: RangeOptions) -> Intervals:
        """The range of some of the columns."""
        return self.of_rows(selection_matrix(columns, self.polytope.shape[1]), options)

    def integral(self, columns: Ints, units: Floats) -> Mask:
        """Which columns are known to reach their ends at points on the grid of their ``units``."""
        return np.zeros(len(columns), dtype=bool)

    def of_rows(self, matrix: Matrix, options: RangeOptions) -> Intervals:
        """The range of each row of a matrix over the columns."""
        bound, tight = self.lower_bounds(
            stacked([matrix, -matrix], self.polytope.shape[1]), options
        )
        (lower, negated), both = np.split(bound, 2), np.split(tight, 2)
        return Intervals(lower + 0.0, 0.0 - negated, *both)


class LinearRanges(Ranges):
    """Keeps what earlier questions found, and their warm solvers. Raises ``Infeasible``."""

    def __init__(self, polytope: Polytope, essential: Mask) -> None:
        super().__init__(polytope, essential)
        reduced = reduce(polytope, essential)
        self._back = reduced.back
        self._small = small = reduced.polytope.rows(reduced.essential)
        self._linear_part = reduced.back.matrix(small.shape[1])
        count, row_block, self._block = find_blocks(small.matrix)
        # Propagation is exact on a block whose rows and columns form a tree.
        entries = np.bincount(row_block, np.diff(small.matrix.indptr), count)
        nodes = np.bincount(np.append(row_block, self._block), minlength=count)
        tree = (entries == nodes - 1) & ~mask_of(self._block[reduced.moving], count)
        self._tree: Mask = tree | (entries == 0)
        self._bound = np.append(small.lower, -small.upper)  # of each column, then its negative
        self._tight = np.tile(self._tree[self._block], 2)
        complete, reached = frechet_blocks(small, row_block, self._block, count)
        self._tight |= reached
        self._batches = BatchScheduler(small, row_block, self._block, ~self._tree & ~complete)
        self._lock = threading.Lock()

    def of_columns(self, columns: Ints, options: RangeOptions) -> Intervals:
        back, width = self._back[columns], len(self._block)
        live = back.sign != 0
        with self._lock:
            self._refine_sides(np.append(back.column[live], back.column[live] + width), options)
        lower, upper = back.intervals(self._bound[:width], -self._bound[width:])
        tight = np.ones((2, len(columns)), dtype=bool)
        rising = back.sign[live] > 0
        tight[:, live] = self._tight[back.column[live] + width * np.stack([~rising, rising])]
        return Intervals(lower, upper, *tight)

    def lower_bounds(self, matrix: Matrix, options: RangeOptions) -> tuple[Floats, Mask]:
        matrix, width = pad_columns(matrix, self.polytope.shape[1]), len(self._block)
        split = SplitObjectives.of(matrix @ self._linear_part, self._block)
        pieces = split.matrix
        single, first = np.diff(pieces.indptr) == 1, pieces.indptr[:-1]
        side = pieces.indices[first] + width * (pieces.data[first] < 0)
        with self._lock:
            self._refine_sides(side[single], options)
            bound = least(pieces, self._bound[:width], -self._bound[width:])
            tight = single & self._tight[side]
            if options.refine and not single.all():
                bound[~single], tight[~single] = self._minimise(
                    pieces[~single], bound[~single], options
                )
        total, tight = split.joined(bound, tight)
        total = add_down(total, product_down(matrix, self._back.offset))
        if (odd := fractional_rows(matrix)).any():  # coefficients of merged columns were added up
            sizes = finite_size(self._bound[:width], self._bound[width:])
            total -= odd * 4 * EPS * (absolute(matrix) @ (absolute(self._linear_part) @ sizes))
        return total, tight

    def integral(self, columns: Ints, units: Floats) -> Mask:
        # Trees and networks are totally unimodular, so whole limits give whole vertices.
        small, block = self._small, self._block
        rows = fractional(small.row_lower) | fractional(small.row_upper) | (small.error > 0)
        odd = fractional(small.lower) | fractional(small.upper) | (small.sizes.T @ rows > 0)
        odd[small.matrix.indices[np.abs(small.matrix.data) != 1]] = True
        odd |= ~(self._tree[block] | self._batches.in_networks())
        odd[self._back.column[(self._back.sign != 0) & fractional(self._back.offset)]] = True
        whole = np.append(~np.isin(block, block[odd]), True)
        return whole[self._back.column[columns]] & (units == 1)  # type: ignore[no-any-return]

    def _refine_sides(self, sides: Ints, options: RangeOptions) -> None:
        width = len(self._block)
        sides = np.flatnonzero(mask_of(sides, 2 * width) & ~self._tight & options.refine)
        if len(sides) or self._batches.unchecked:
            rows = selection_matrix(sides % width, width, np.where(sides < width, 1.0, -1.0))
            self._bound[sides], self._tight[sides] = self._minimise(
                rows, self._bound[sides], options
            )

    def _minimise(self, rows: Matrix, bound: Floats, options: RangeOptions) -> tuple[Floats, Mask]:
        with Progress(len(bound), options.progress) as progress:
            return self._batches.minimise(rows, bound, options.engine, progress)


class DecimalRanges(Ranges):
    """The ranges over a polytope, found from those of ``x * scale``, which are exact."""

    def __init__(self, polytope: Polytope, scaled: Ranges, scale: Floats) -> None:
        super().__init__(polytope, scaled.essential)
        self._scaled, self._scale = scaled, scale

    def of_columns(self, columns: Ints, options: RangeOptions) -> Intervals:
        found, scale = self._scaled.of_columns(columns, options), self._scale[columns]
        upper = 0.0 - _unscaled(-found.upper, scale)
        return replace(found, lower=_unscaled(found.lower, scale), upper=upper)

    def lower_bounds(self, matrix: Matrix, options: RangeOptions) -> tuple[Floats, Mask]:
        row, scale = entry_rows(matrix), self._scale[matrix.indices]
        finest = np.ones(matrix.shape[0])
        np.maximum.at(finest, row, scale)
        scaled = with_data(matrix, matrix.data * (finest[row] / scale))
        bound, tight = self._scaled.lower_bounds(scaled, options)
        return _unscaled(bound, finest), tight

    def integral(self, columns: Ints, units: Floats) -> Mask:
        return self._scaled.integral(columns, units * self._scale[columns])


def _unscaled(bound: Floats, scale: Floats) -> Floats:
    """An exact decimal becomes the number that is written so; any other bound is rounded down."""
    return np.where(off_grid(bound), divide_down(bound, scale), bound / scale)


def ranges_of(system: System) -> LinearRanges:
    """The ranges of a system's figures. Raises ``Infeasible``."""
    polytope = system.sparse_form(repeats=False).polytope
    return LinearRanges(polytope, np.ones(polytope.shape[0], dtype=bool))
