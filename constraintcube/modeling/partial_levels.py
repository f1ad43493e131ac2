"""Catch a level that is blank by accident, where the totals on it would give those cells nothing.

A later grouping may cover only some labels, as metropolitan areas cover only some counties. But
if its totals come to the same amount as totals that do cover the rest, they are of the whole table.
"""

from collections.abc import Sequence

import numpy as np

from ..cube.labels import number, show
from ..errors import InputError, listing
from ..linear.arrays import Mask, all_ones, mask_of
from .added import AddedConstraint
from .variables import Variables

SAME = 1e-4  # relative difference up to which two sets of totals are of the same whole


def refuse_blank_levels(variables: Variables, statements: Sequence[AddedConstraint]) -> None:
    """Name the labels whose missing cells would be held at zero for lack of a level's label."""
    partial = [
        (statement, axis)
        for statement in statements
        for axis in statement.rows.expression.groups.axes
        if (axis.of_leaf < 0).any()
    ]
    margins = {each: found for each in statements if partial and (found := _margin(each))}
    for statement, level in (pair for pair in partial if pair[0] in margins):
        covered, total = margins[statement]
        for other, (theirs, amount) in margins.items():
            if abs(amount - total) > SAME * abs(total):
                continue
            for cube, _, cells in variables.split(np.flatnonzero(theirs & ~covered)):
                if not any(each.family is level.family for each in cube.dimensions):
                    continue
                leaves = cube.codes[cube.dims.index(level.dimension)][cells[cube.missing[cells]]]
                if len(blank := np.unique(leaves[level.of_leaf[leaves] < 0])):
                    labels = map(show, cube.axes[level.dimension].take(blank[:5]))
                    raise InputError(
                        f"{level.name} is blank for {level.dimension} "
                        f"{listing(labels, len(blank))}. The totals of {statement.name!r} come "
                        f"to {number(total)}, as those of {other.name!r} do, and so leave nothing "
                        f"for them. Fill in their {level.name}, with a label of its own if they "
                        "are in none of these groups, or drop them."
                    )


def _margin(statement: AddedConstraint) -> tuple[Mask, float] | None:
    """The cells that some plain totals cover, and what they come to."""
    rows, expression = statement.rows, statement.rows.expression
    if expression.variables.auxiliary or not (
        all_ones(expression.matrix) and np.array_equal(rows.lower, rows.upper)
    ):
        return None
    total = (rows.lower - expression.constant + statement.known) @ expression.divisor
    return mask_of(expression.matrix.indices, expression.matrix.shape[1]), float(total)
