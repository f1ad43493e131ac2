"""Find irreducible sets of figures that cannot all hold.

A conflict is a weighted sum of figures that is zero by the way totals add up, yet whose terms'
limits keep it from zero (Farkas's lemma). Comparing margins, propagating, and last an LP
show where the trouble spots are; a small LP for each then picks out an irreducible set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..bounds.ranges import RangeOptions, ranges_of
from ..linear.arrays import Floats, Ints, Matrix, entries_of, mask_of, matrix_of, sums_by
from ..linear.blocks import find_blocks
from ..linear.margins import unequal_margins
from ..linear.polytope import Polytope
from ..linear.propagation import Crossed, Infeasible, propagate
from ..linear.system import System, View
from ..solving.engine import Engine
from ..solving.feasibility import least_violation, violations_by_block

DUST = 1e-9  # multipliers this far below the largest are rounding


@dataclass(frozen=True)
class FarkasRay:
    """Totals that conflict, with the limits of their cells. A positive factor marks a total
    whose lower limit is too high for the rest, and a negative one an upper limit too low."""

    totals: Ints
    factors: Floats


def find_iis(system: System, engine: Engine, most: int) -> list[FarkasRay]:
    """Up to ``most`` clashes, with at least one for each trouble spot."""
    found: dict[bytes, FarkasRay] = {}
    known = (system.lower == system.upper) & (np.arange(system.count) < system.cells)
    added = np.arange(system.cells + system.subtotals, system.count)
    if len(added := added[system.has_limits(added)]):
        sums = unequal_margins(system.cell_form(added, known).polytope)[:most]
        for start, end in pairwise(sums.indptr):
            clash = FarkasRay(added[sums.indices[start:end]], sums.data[start:end])
            found[clash.totals.tobytes()] = clash
        system = system.freed(added[sums.indices])
    for spots_of in (_traced_spots, _elastic_spots):
        while len(found) < most and (spots := spots_of(system, engine, most - len(found))):
            before, candidates = len(found), np.unique(np.concatenate(spots))
            view = system.cell_form(candidates, known)
            for spot in spots:
                for clash in _irreducible(view, np.searchsorted(candidates, spot), engine):
                    found.setdefault(clash.totals.tobytes(), clash)
                    if len(found) >= most:
                        break
            if len(found) == before:
                break
            system = system.freed(np.concatenate([clash.totals for clash in found.values()]))
    return list(found.values())[:most]


def is_feasible(system: System, engine: Engine) -> bool:
    """Whether the figures can all hold."""
    try:
        ranges_of(system).of_columns(
            np.empty(0, dtype=int), RangeOptions(engine.default().unhurried())
        )
    except Infeasible:
        return False
    return True


def _traced_spots(system: System, engine: Engine, most: int) -> list[Ints]:
    """Sets of totals that propagation finds at odds. It is quick, and finds most."""
    whole = system.sparse_form().polytope
    spots = traced_rows(whole.fixing(whole.lower == whole.upper, whole.lower), most)
    if not spots:
        return []
    owner = np.repeat(np.arange(len(spots)), [len(rows) for rows in spots])
    chosen = matrix_of(owner, np.concatenate(spots), 1.0, (len(spots), whole.shape[0]))
    return _totals_in(chosen @ whole.sizes, system)


def _elastic_spots(system: System, engine: Engine, most: int) -> list[Ints]:
    """Sets of totals that each hold a conflict, by an LP that lets every sum give."""
    if is_feasible(system, engine):
        return []
    whole = system.sparse_form(repeats=False).polytope
    polytope = whole.fixing(whole.lower == whole.upper, whole.lower)
    violation, duals = violations_by_block(polytope, engine.unhurried())
    if not violation.any():
        return []
    # Rows with a dual that share no unknown prove their conflicts apart.
    rows = np.flatnonzero(np.abs(duals) > DUST)
    count, spot, _ = find_blocks(polytope.matrix[rows])
    gaps = sums_by(spot, violation[rows], count)
    order = np.argsort(-gaps, kind="stable")[: min(most, np.count_nonzero(gaps))]
    multipliers = matrix_of(spot, rows, duals[rows], (count, len(duals)))[order]
    return _totals_in(multipliers @ whole.matrix, system)


def _totals_in(sums: Matrix, system: System) -> list[Ints]:
    """The totals with limits that each row of a matrix over the figures involves."""
    limited = system.has_limits()
    sums.data *= (np.abs(sums.data) > DUST) & (sums.indices >= system.cells) & limited[sums.indices]
    sums.eliminate_zeros()
    sums.sort_indices()
    return np.split(sums.indices, sums.indptr[1:-1])


def _irreducible(view: View, rows: Ints, engine: Engine) -> Iterator[FarkasRay]:
    """Clashes among some rows that have no total in common."""
    polytope = view.polytope
    empty = np.diff(polytope.matrix.indptr)[rows] == 0
    low, high = polytope.row_lower[rows], polytope.row_upper[rows]
    for row in rows[empty & (np.maximum(low, -high) > polytope.error[rows])]:
        yield FarkasRay(view.rows[[row]], np.array([1.0 if polytope.row_lower[row] > 0 else -1.0]))
    rows = rows[~empty]
    while len(rows):
        nearest = least_violation(_part(polytope, rows), engine, evenly=True)
        if nearest.feasible:
            return
        member = np.abs(nearest.duals) > DUST * np.abs(nearest.duals).max()
        yield FarkasRay(view.rows[rows[member]], nearest.duals[member])
        rows = rows[~member]


def _part(polytope: Polytope, rows: Ints) -> Polytope:
    columns = polytope.matrix.indices[entries_of(polytope.matrix, rows)[0]]
    return polytope.rows(rows).columns(np.flatnonzero(mask_of(columns, polytope.shape[1])))


# Find trouble spots by propagation, and trace each back to the rows that caused it.


def traced_rows(polytope: Polytope, most: int) -> list[Ints]:
    """Sets of rows that each drove a column's limits past each other, or fail with no column."""
    excess = polytope.empty_excess()
    broken = np.argsort(-excess, kind="stable")[: min(most, np.count_nonzero(excess))]
    spots = list(broken[:, None])
    rows = np.flatnonzero(np.diff(polytope.matrix.indptr))
    reasons = np.full((2, polytope.shape[1]), -1)
    try:
        propagate(live := polytope.rows(rows), reasons)
    except Crossed as crossed:
        taken = np.zeros(len(rows) + 1, dtype=bool)
        for column in crossed.columns.tolist():
            if len(spots) < most and not taken[reasons[:, column]].any():
                taken[found := _trace(live, reasons, column)] = True
                spots.append(rows[found])
    return spots


def _trace(polytope: Polytope, reasons: Ints, column: int) -> Ints:
    """The rows behind both limits of a column, those behind the limits that they used, and on."""
    matrix, rows = polytope.matrix, set()
    waiting = [(side, column) for side in (0, 1) if reasons[side, column] >= 0]
    seen = set(waiting)
    while waiting:
        side, column = waiting.pop()
        rows.add(row := int(reasons[side, column]))
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        others, rising = matrix.indices[span], matrix.data[span] > 0
        # An upper limit rests on the lower limits of terms of the same sign, and so on.
        sides = np.where(rising == rising[others == column], 1 - side, side)
        derived = (reasons[sides, others] >= 0) & (others != column)
        fresh = set(zip(sides[derived].tolist(), others[derived].tolist(), strict=True)) - seen
        seen |= fresh
        waiting += fresh
    return np.array(sorted(rows), dtype=int)
