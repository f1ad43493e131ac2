"""A polytope with discrete choices in it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    entry_rows,
    mask_of,
    matrix_of,
    selection_matrix,
    stacked,
)
from ..linear.blocks import find_blocks
from ..linear.polytope import Polytope


@dataclass(frozen=True)
class MixedIntegerSet:
    """The points of a polytope that are whole where they must be, and that respect the *links*.

    A link is a switch and an amount, and says that the amount is zero if the switch is. Where
    the amount has a limit M, rows say so too; where it has none, only branching can. Switches
    are whole and never negative, and no choice of them is above another in every switch.
    """

    polytope: Polytope
    integer: Mask
    indicator: Mask
    links: Ints  # one row for each: the switch, then the amount

    def with_bounds(self, lower: Floats, upper: Floats) -> MixedIntegerSet:
        """The same with other limits, and with the amounts of closed switches at zero."""
        off = self.links[upper[self.links[:, 0]] == 0, 1]
        if len(off):
            lower, upper = lower.copy(), upper.copy()
            lower[off] = upper[off] = 0
        return replace(self, polytope=self.polytope.with_bounds(lower, upper))

    def limited(self, columns: Any, lower: Any = None, upper: Any = None) -> MixedIntegerSet:
        """The same with other limits on some columns."""
        ends = [self.polytope.lower.copy(), self.polytope.upper.copy()]
        for end, value in zip(ends, (lower, upper), strict=True):
            if value is not None:
                end[columns] = value
        return self.with_bounds(*ends)

    def open_links(self) -> Ints:
        """The links that the limits do not already settle."""
        lower, upper = self.polytope.lower, self.polytope.upper
        indicator, amount = self.links.T
        return self.links[(lower[indicator] == 0) & (lower[amount] < upper[amount])]  # type: ignore[no-any-return]

    def unfixed(self) -> tuple[MixedIntegerSet, Ints]:
        """What is left without the fixed columns, and which columns those are."""
        polytope = self.polytope
        fixed = polytope.lower == polytope.upper
        columns = np.flatnonzero(~fixed)
        return self._on(polytope.fixing(fixed, polytope.lower), columns), columns

    def blocks(self, rows: Mask, size: int = 1) -> list[Part]:
        """The independent parts that hold any of the given rows.

        Those with fewer than ``size`` columns are packed together, to less than twice that.
        """
        polytope, (height, width) = self.polytope, self.polytope.shape
        ties = selection_matrix(self.links[:, 0], width) + selection_matrix(self.links[:, 1], width)
        count, row_block, block = find_blocks(stacked([polytope.matrix, ties], width))
        row_block = row_block[:height]
        widths = np.bincount(block, minlength=count) * mask_of(row_block[rows], count)
        small = widths * (widths < size)
        pack = np.where(small > 0, count + (np.cumsum(small) - small) // size, np.arange(count))
        pack[widths == 0] = -1
        packs = np.unique(pack[pack >= 0])
        parts = []
        for down, across in zip(
            _members(pack[row_block], packs), _members(pack[block], packs), strict=True
        ):
            parts.append(Part(self._on(polytope.rows(down).columns(across), across), down, across))
        return parts

    def _on(self, polytope: Polytope, columns: Ints) -> MixedIntegerSet:
        place = np.full(len(self.integer), -1)
        place[columns] = np.arange(len(columns))
        links = place[self.open_links()]
        links = links[(links >= 0).all(axis=1)]
        return MixedIntegerSet(polytope, self.integer[columns], self.indicator[columns], links)


class Part(NamedTuple):
    """An independent part of a space, and where its rows and columns come from."""

    space: MixedIntegerSet
    rows: Ints
    columns: Ints


def _members(owner: Ints, wanted: Ints) -> list[Ints]:
    order = np.argsort(owner, kind="stable")
    starts, ends = (np.searchsorted(owner[order], wanted, side) for side in ("left", "right"))
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]


class Builder:
    """Adds auxiliary columns and rows to a polytope. Scalars are broadcast.

    A link whose M is past ``largest_m`` is left to branching: as a row it would drown the rest.
    """

    def __init__(self, base: Polytope, largest_m: float = np.inf) -> None:
        self.largest_m = largest_m
        self.height, self.width = base.shape
        self._entries = [(entry_rows(base.matrix), base.matrix.indices, base.matrix.data)]
        self._rows = [(base.row_lower, base.row_upper, base.error)]
        self._columns = [(base.lower, base.upper)]
        self._whole, self._switches = [np.empty(0, int)], [np.empty(0, int)]
        self._links = [np.empty((0, 2), int)]

    def columns(self, count: int, lower: Any, upper: Any) -> Ints:
        """New continuous columns."""
        self._columns.append((np.full(count, lower, float), np.full(count, upper, float)))
        self.width += count
        return np.arange(self.width - count, self.width)

    def indicators(self, count: int, lower: Any, upper: Any) -> Ints:
        """New whole columns that make a choice."""
        self._switches.append(columns := self.columns(count, lower, upper))
        return columns

    def make_integer(self, columns: Ints) -> None:
        """Let some columns take whole values only."""
        self._whole.append(columns)

    def rows(self, count: int, lower: Any, upper: Any, error: Any = 0.0) -> Ints:
        """New rows, empty so far."""
        low, high, errors = (np.full(count, each, float) for each in (lower, upper, error))
        self._rows.append((low, high, errors))
        self.height += count
        return np.arange(self.height - count, self.height)

    def put(self, rows: Ints, columns: Ints, values: Any = 1.0) -> None:
        """Add entries."""
        self._entries.append((rows, columns, np.full(len(rows), values, float)))

    def put_matrix(self, rows: Ints, matrix: Matrix, columns: Ints | None = None) -> None:
        """Add a matrix's entries in the given rows, and columns if they are not the first."""
        across = matrix.indices if columns is None else columns[matrix.indices]
        self.put(rows[entry_rows(matrix)], across, matrix.data)

    def link(self, indicators: Ints, amounts: Ints, lower: Floats, upper: Floats) -> None:
        """Say that ``lower * switch <= amount <= upper * switch``, where infinity times 0 is 0."""
        self._links.append(np.stack([indicators, amounts], axis=1))
        binary = np.concatenate([most for _, most in self._columns])[indicators] <= 1
        for factor, sign, limits in ((lower, -1, (0.0, np.inf)), (upper, 1, (-np.inf, 0.0))):
            # A zero is the column's own limit, and so is M once a binary switch is on.
            needed = np.isfinite(factor) & (factor != 0)
            needed &= ~(binary & (sign * factor > self.largest_m))
            rows = self.rows(int(needed.sum()), *limits)
            self.put(rows, amounts[needed])
            self.put(rows, indicators[needed], -factor[needed])

    def finish(self) -> MixedIntegerSet:
        """All that was added."""

        def joined(parts: Any) -> list[Any]:
            return [np.concatenate(part) for part in zip(*parts, strict=True)]

        rows, columns, values = joined(self._entries)
        matrix = matrix_of(rows, columns, values, (self.height, self.width))
        matrix.eliminate_zeros()
        (low, high, error), (lower, upper) = joined(self._rows), joined(self._columns)
        indicator = mask_of(np.concatenate(self._switches), self.width)
        integer = indicator | mask_of(np.concatenate(self._whole), self.width)
        polytope = Polytope(matrix, low, high, lower, upper, error)
        return MixedIntegerSet(
            polytope, integer, indicator, np.concatenate(self._links)
        ).with_bounds(lower, upper)
