"""Records with blank labels, each of which belongs to exactly one of the cells that it could.

An assignment stands for the ordinary table with those labels filled in. So a record adds to its
cell under ``duplicates="sum"``, and otherwise takes a combination that has no row, alone. What
``absent=`` says of a combination holds only while no record takes it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    entries_of,
    mask_of,
    matrix_of,
    selection_matrix,
    stacked,
    sums_by,
)
from ..linear.exactness import add_down, off_grid, sum_error
from .dimension import Dimension
from .figures import Figures, gather_figures
from .grid import Grid, KeyIndex, refuse_excess
from .inputs import name_rows
from .labels import factorize, show
from .limits import CellLimits


@dataclass(frozen=True, eq=False)
class Unlabeled:
    """The records that have a blank label, and the cells without them.

    Records that could belong to the same cells share a *pattern*.
    """

    rows: Ints  # the place of each record in the table
    pattern: Ints  # of each record
    reach: Matrix  # patterns by cells: 1 where the pattern's records could belong
    blank: Mask  # patterns by dimensions
    table: CellLimits  # of every row of the table
    own: CellLimits  # of every figure, if no record belongs to it
    vacant: Mask  # the cells that a record could belong to and that have no labelled row
    alone: bool  # whether a cell takes one record at most

    @cached_property
    def amounts(self) -> CellLimits:
        """The measure of each record."""
        return self.table[self.rows]

    @cached_property
    def cells(self) -> Ints:
        """The cells that some record could belong to."""
        return np.unique(self.reach.indices)

    @cached_property
    def base(self) -> tuple[Floats, Floats]:
        """The limits of what each cell holds besides records, whatever the assignment."""
        count = len(self.vacant)
        lower, upper = self.own.lower[:count], self.own.upper[:count]
        return (
            np.where(self.vacant, lower.clip(max=0), lower),
            np.where(self.vacant, upper.clip(min=0), upper),
        )

    @property
    def emptiable(self) -> Mask:
        """The vacant cells that hold what ``absent=`` says, not zero, while they have no record."""
        return self.vacant & (self.base[0] < self.base[1])

    def by_pattern(self, values: Any) -> Floats:
        """The sum of a value of each record, for each pattern."""
        return sums_by(self.pattern, values, self.reach.shape[0])

    def within_reach(self, values: Any) -> Floats:
        """For each cell, the sum of a value over the records that could belong to it."""
        return self.reach.T @ self.by_pattern(values)  # type: ignore[no-any-return]

    def most_in_reach(self, values: Floats) -> Floats:
        """For each cell, the most that records with these values could bring, rounded up."""
        most, terms = self.within_reach(values.clip(0)), self.within_reach(np.ones(len(values)))
        return most + sum_error(terms, most, off_grid(values).any())


def check_option(unlabeled: Any, duplicates: str | None) -> None:
    """Refuse an ``unlabeled=`` that means nothing."""
    if unlabeled not in (None, "assign"):
        raise InputError(f"unlabeled is 'assign' or None, not {unlabeled!r}.")
    if unlabeled and duplicates == "same":
        raise InputError(
            "unlabeled='assign' cannot tell a repeat of a row from a row of its own, so it does "
            "not go with duplicates='same'. Drop the repeats first."
        )


def gather_unlabeled(
    frame: pd.DataFrame,
    grid: Grid,
    codes: list[Ints],
    finest: Mask,
    rows: CellLimits,
    *,
    absent: Any,
    duplicates: str | None,
    limits: tuple[float, float],
) -> tuple[Figures, Unlabeled]:
    """The figures, in which a cell that a record could belong to is missing, and the records.

    A record's own figure is -1.
    """
    blank = np.stack(codes, axis=1) < 0
    lost: Mask = blank.sum(axis=1) > 0
    pattern, owner, open_keys = _candidates(frame[lost], grid, [nodes[lost] for nodes in codes])
    keys, alone = grid.keys([nodes[~lost] for nodes in codes]), duplicates is None
    usable = ~(np.isin(open_keys, keys) & alone)
    patterns = int(pattern.max()) + 1
    if (unplaceable := ~mask_of(owner[usable], patterns)[pattern]).any():
        named = name_rows(frame[lost], unplaceable)
        raise InputError(
            f"Every cell that {named} could belong to has a row already. Pass duplicates='sum' "
            "if a record may add to a cell, or labels= if a label has no row at all."
        )
    if absent is None and alone and np.count_nonzero(finest) >= grid.finest:
        absent = "zero"  # the records take every combination that is left, so none is absent
    figures = gather_figures(
        frame[~lost],
        grid,
        keys,
        finest[~lost],
        rows[~lost],
        absent=absent,
        duplicates=duplicates,
        limits=limits,
        spare=np.unique(open_keys[usable]),
    )
    cells = KeyIndex(figures.sums.keys[: figures.cells], grid.size)(open_keys[usable])
    reach = matrix_of(owner[usable], cells, 1.0, (patterns, figures.cells))
    vacant = mask_of(np.setdiff1d(cells, figures.of_row), figures.cells)
    example = np.unique(pattern, return_index=True)[1]
    places, own = np.flatnonzero(lost), figures.intervals
    unlabeled = Unlabeled(places, pattern, reach, blank[places[example]], rows, own, vacant, alone)
    of_row = np.full(len(frame), -1)
    of_row[~lost] = figures.of_row
    return replace(figures, intervals=_opened(unlabeled), of_row=of_row), unlabeled


def _opened(unlabeled: Unlabeled) -> CellLimits:
    """The figures, with each cell's limits wide enough for any records that it could take."""
    own, cells, amounts = unlabeled.own, unlabeled.cells, unlabeled.amounts
    ends = []
    for sign, base, each in zip(
        (-1, 1), unlabeled.base, (amounts.lower, amounts.upper), strict=True
    ):
        start = sign * base[cells]
        end = -add_down(-start, -unlabeled.most_in_reach(sign * each)[cells])
        if unlabeled.alone:
            end = np.minimum(end, np.maximum(start, (sign * each).max()))
        ends.append(sign * end + 0.0)
    printed, lower, upper = own.printed.copy(), own.lower.copy(), own.upper.copy()
    printed[cells], lower[cells], upper[cells] = np.nan, *ends
    return CellLimits(printed, lower, upper)


def _candidates(frame: pd.DataFrame, grid: Grid, codes: list[Ints]) -> tuple[Ints, Ints, Ints]:
    """Each record's pattern, and the pairs of a pattern and the key of a combination open to it.

    ``frame`` holds only the records, and ``codes`` their nodes: -1 where a label is blank.
    """
    sets = [_leaf_sets(frame, *pair) for pair in zip(grid.dimensions, codes, strict=True)]
    chosen = np.stack([of_record for of_record, _ in sets], axis=1)
    distinct, pattern = np.unique(chosen, axis=0, return_inverse=True)
    sizes = [np.diff(leaves.indptr)[distinct[:, at]] for at, (_, leaves) in enumerate(sets)]
    pairs = np.prod(sizes, axis=0, dtype=float)[pattern].sum()
    refuse_excess(pairs, "Listing the cells that each unlabeled record could belong to")
    owner, keys = np.arange(len(distinct)), np.zeros(len(distinct), dtype=np.int64)
    for at, (_, leaves) in enumerate(sets):
        entries, counts = entries_of(leaves, distinct[owner, at])
        steps = leaves.indices[entries].astype(np.int64) * grid.strides[at]
        owner, keys = np.repeat(owner, counts), np.repeat(keys, counts) + steps
    return pattern, owner, keys


def _leaf_sets(frame: pd.DataFrame, dimension: Dimension, nodes: Ints) -> tuple[Ints, Matrix]:
    """Each record's set of possible leaves, and a matrix of the sets by the leaves.

    A blank label may be any leaf under the levels that the record does give.
    """
    if (total := nodes >= dimension.size).any():
        raise InputError(
            f"A label is blank in {name_rows(frame, total)}, whose {dimension.name} is the "
            f"subtotal {show(dimension.take(nodes[total])[0])!r}. Only finest records can be "
            "assigned: label the row or drop it."
        )
    blank, leaves = nodes < 0, np.arange(dimension.size)
    levels = [level for level in dimension.levels if level.name in frame]
    given = np.full((np.count_nonzero(blank), len(levels) + 1), -1)
    for at, level in enumerate(levels):
        codes, labels = factorize(frame[level.name][blank])
        given[:, at] = np.append(level.codes(labels), -1)[codes]
    distinct, which = np.unique(given, axis=0, return_inverse=True)
    of_record = nodes.astype(np.int64)
    of_record[blank] = dimension.size + which
    sets = [selection_matrix(leaves, dimension.size)]
    for at, wanted in enumerate(distinct):
        allowed: Mask = leaves != dimension.distinct_total
        for level, code in zip(levels, wanted, strict=False):
            allowed &= (code < 0) | (level.of_leaf == code)
        if not allowed.any():
            rows = mask_of(np.flatnonzero(blank)[which == at], len(frame))
            raise InputError(f"No {dimension.name} fits the levels in {name_rows(frame, rows)}.")
        sets.append(type(sets[0])(allowed[None, :].astype(float)))
    return of_record, stacked(sets, dimension.size)
