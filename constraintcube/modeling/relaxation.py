"""Totals that hold whichever cells the unlabeled records belong to.

With them the linear system is a relaxation in which a record may be spread over its cells. So
all that the system proves, a range or a conflict, is true of every assignment.
"""

import numpy as np

from ..cube.groups import Groups
from ..cube.unlabeled import Unlabeled
from ..linear.arrays import Floats, Matrix, entry_rows, matrix_of
from ..linear.blocks import find_blocks
from ..linear.system import REQUIRED
from .added import AddedConstraint
from .constraint import Rows
from .expression import Linear
from .variables import Variables


def pooled_totals(variables: Variables) -> list[AddedConstraint]:
    """The limits of the sum of each pattern's cells, and of each set of patterns that overlap."""
    cube = variables.cubes[0]  # unlabeled records go only with a cube on its own
    if (unlabeled := cube.unlabeled) is None:
        return []
    reach, statements = unlabeled.reach, []
    kinds, kind = np.unique(unlabeled.blank, axis=0, return_inverse=True)
    for at, blank in enumerate(kinds):
        members = reach[kind == at]
        known, example = np.flatnonzero(~blank), members.indices[members.indptr[:-1]]
        axes = tuple(cube.dimensions[each] for each in known)
        groups = Groups(axes, tuple(cube.codes[each][example] for each in known), len(example))
        lacking = " and ".join(cube.dims[each] for each in np.flatnonzero(blank))
        name = f"cells open to the records with no {lacking}"
        statements.append(_statement(variables, unlabeled, name, groups, members))
    count, pattern_block, cell_block = find_blocks(reach)
    if len(shared := np.flatnonzero(np.bincount(pattern_block, minlength=count) > 1)):
        cells = unlabeled.cells
        members = matrix_of(cell_block[cells], cells, 1.0, (count, cube.cell_count))[shared]
        name, groups = "cells that unlabeled records share", Groups(size=len(shared))
        statements.append(_statement(variables, unlabeled, name, groups, members))
    return statements


def _statement(
    variables: Variables, unlabeled: Unlabeled, name: str, groups: Groups, members: Matrix
) -> AddedConstraint:
    """A set of cells holds every record that can go nowhere else, and may hold any in reach."""
    common = (members @ unlabeled.reach.T).tocsr()
    contained = common.data == np.diff(unlabeled.reach.indptr)[common.indices]
    rows = entry_rows(common)

    def most(base: Floats, each: Floats) -> Floats:
        inside, perhaps = unlabeled.by_pattern(each), unlabeled.by_pattern(each.clip(0))
        gains = np.where(contained, inside[common.indices], perhaps[common.indices])
        return members @ base + np.bincount(rows, gains, groups.size)  # type: ignore[no-any-return]

    lower = 0.0 - most(-unlabeled.base[0], -unlabeled.amounts.lower)
    upper = most(unlabeled.base[1], unlabeled.amounts.upper)
    ones, zeros = np.ones(groups.size), np.zeros(groups.size)
    total = Linear(variables, groups, name, members, ones, zeros)
    return AddedConstraint(
        name, Rows(total, lower, upper), zeros, np.full(groups.size, REQUIRED), ones
    )
