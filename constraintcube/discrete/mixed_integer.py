"""The feasible set of a mixed-integer program (MILP) with indicator constraints."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, entry_rows, mask_of, matrix_of, stacked
from ..linear.blocks import batch_blocks, find_blocks
from ..linear.polytope import Polytope


class IntegerInfeasible(Exception):
    """No integer point meets the constraints, though the LP relaxation may."""


@dataclass(frozen=True)
class MixedIntegerSet:
    """The points of a polytope that are integer where required and that respect the links.

    A *link* is an indicator constraint: an amount is zero if its indicator is. Where the amount
    has a big-M, rows say so too; where it has none, only branching can. Indicators are
    non-negative integers, and no feasible choice of them dominates another.
    """

    polytope: Polytope
    integer: Mask
    indicator: Mask
    links: Ints  # one row for each: the indicator, then the amount

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.integer)

    def relaxed(self) -> MixedIntegerSet:
        """The LP relaxation."""
        return replace(self, integer=np.zeros(self.width, dtype=bool))

    def limited(self, columns: Any, lower: Any = None, upper: Any = None) -> MixedIntegerSet:
        """Set the bounds of some columns. Amounts whose indicator is then zero become zero."""
        ends = np.stack([self.polytope.lower, self.polytope.upper])
        for end, value in zip(ends, (lower, upper), strict=True):
            if value is not None:
                end[columns] = value
        ends[:, self.links[ends[1, self.links[:, 0]] == 0, 1]] = 0
        return replace(self, polytope=self.polytope.with_bounds(*ends))

    def fixed(self, columns: Ints, values: Floats) -> MixedIntegerSet:
        """Fix some columns."""
        return self.limited(columns, values, values)

    def open_links(self) -> Ints:
        """The links that the bounds do not already decide."""
        lower, upper = self.polytope.lower, self.polytope.upper
        indicator, amount = self.links.T
        return self.links.compress((lower[indicator] == 0) & (lower[amount] < upper[amount]), 0)

    def unfixed(self) -> tuple[MixedIntegerSet, Ints]:
        """The set over the columns that are not fixed, and those columns."""
        fixed = self.polytope.lower == self.polytope.upper
        columns = np.flatnonzero(~fixed)
        return self._on(self.polytope.fixing(fixed, self.polytope.lower), columns), columns

    def blocks(self, first_row: int, size: int = 1) -> list[Part]:
        """The independent blocks that have a row from ``first_row`` on, without fixed columns.

        Blocks of fewer than ``size`` columns are batched, to less than twice that.
        """
        free, columns = self.unfixed()
        polytope, (height, width) = free.polytope, free.polytope.shape
        if polytope.breaks_empty_row():
            raise IntegerInfeasible
        ends = free.links.ravel()
        ties = matrix_of(np.arange(len(ends)) // 2, ends, 1.0, (len(free.links), width))
        count, rows, block = find_blocks(stacked([polytope.matrix, ties], width))
        block = np.where(mask_of(rows[first_row:height], count)[block], block, -1)
        return [
            Part(free._on(batch.polytope, batch.columns), batch.rows, columns[batch.columns])
            for batch in batch_blocks(polytope, rows[:height], block, size)
        ]

    def _on(self, polytope: Polytope, columns: Ints) -> MixedIntegerSet:
        place = np.full(self.width, -1)
        place[columns] = np.arange(len(columns))
        links = place[self.open_links()]
        links = links[(links >= 0).all(axis=1)]
        return MixedIntegerSet(polytope, self.integer[columns], self.indicator[columns], links)


class Part(NamedTuple):
    """An independent part of a set, and the rows and columns that it has in the full set."""

    space: MixedIntegerSet
    rows: Ints
    columns: Ints


class MilpBuilder:
    """Adds auxiliary columns and rows to a polytope. Scalars are broadcast.

    A link whose big-M is past ``largest_m`` is left to branching: as a row it would make the
    program ill-conditioned.
    """

    def __init__(self, base: Polytope, largest_m: float) -> None:
        self.largest_m = largest_m
        self.height, self.width = base.shape
        self._entries = [(entry_rows(base.matrix), base.matrix.indices, base.matrix.data)]
        self._rows = [(base.row_lower, base.row_upper, base.error)]
        self._columns = [(base.lower, base.upper, np.zeros(self.width, dtype=bool))]
        self._links = [np.empty((0, 2), int)]

    def columns(self, count: int, lower: Any, upper: Any, *, indicator: bool = False) -> Ints:
        """Add continuous columns, or indicators."""
        ends = np.full(count, lower, float), np.full(count, upper, float)
        self._columns.append((*ends, np.full(count, indicator)))
        self.width += count
        return np.arange(self.width - count, self.width)

    def rows(self, count: int, lower: Any, upper: Any, error: Any = 0.0) -> Ints:
        """Add empty rows."""
        low, high, errors = (np.full(count, each, float) for each in (lower, upper, error))
        self._rows.append((low, high, errors))
        self.height += count
        return np.arange(self.height - count, self.height)

    def put(self, rows: Ints, columns: Ints, values: Any = 1.0) -> None:
        """Add entries."""
        self._entries.append((rows, columns, np.full(len(rows), values, float)))

    def link(self, indicators: Ints, amounts: Ints, lower: Floats, upper: Floats) -> None:
        """Require ``lower * indicator <= amount <= upper * indicator``, with inf * 0 = 0."""
        self._links.append(np.stack([indicators, amounts], axis=1))
        binary = np.concatenate([most for _, most, _ in self._columns])[indicators] <= 1
        for factor, sign, limits in ((lower, -1, (0.0, np.inf)), (upper, 1, (-np.inf, 0.0))):
            # A zero is the column's own bound, and so is M once a binary indicator is 1.
            needed = np.isfinite(factor) & (factor != 0)
            needed &= ~(binary & (sign * factor > self.largest_m))
            rows = self.rows(int(needed.sum()), *limits)
            self.put(rows, amounts[needed])
            self.put(rows, indicators[needed], -factor[needed])

    def finish(self, integers: Ints) -> MixedIntegerSet:
        """The set, in which the indicators and the given columns are integer."""
        (rows, columns, values), (low, high, error), (lower, upper, indicator) = (
            [np.concatenate(part) for part in zip(*parts, strict=True)]
            for parts in (self._entries, self._rows, self._columns)
        )
        matrix = matrix_of(rows, columns, values, (self.height, self.width))
        matrix.eliminate_zeros()
        polytope = Polytope(matrix, low, high, lower, upper, error)
        integer, links = indicator | mask_of(integers, self.width), np.concatenate(self._links)
        return MixedIntegerSet(polytope, integer, indicator, links).limited([])
