"""Find irreducible infeasible sets (IISs) of figures.

By Farkas's lemma, a conflict is a weighted sum of figures that is zero by the way totals add up,
yet whose terms' limits keep it from zero. Comparing margins, bound propagation and last an elastic
LP give candidate sets of totals; a small LP on each then picks out an IIS.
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
from ..linear.presolve import pin
from ..linear.propagation import Crossed, Infeasible, propagate
from ..linear.system import System, View
from ..linear.tolerances import MULTIPLIER_ZERO
from ..solving.engine import Engine, Unsolved
from ..solving.feasibility import least_violation, shortest_point, violations_by_block
from ..solving.program import Status
from ..solving.progress import Progress

STAGES = 3
NEWTON_FROM = 500  # unknown cells; with fewer, an LP takes no time and is exact


@dataclass(frozen=True)
class FarkasRay:
    """Totals that conflict, with the limits of their cells. A positive factor marks a total
    whose lower limit is too high for the rest, and a negative one an upper limit too low."""

    totals: Ints
    factors: Floats


def find_iis(
    system: System, engine: Engine, most: int, progress: Progress | None = None
) -> list[FarkasRay] | None:
    """Up to ``most`` IISs, with at least one for each independent conflict.

    At the engine's deadline it returns those found so far, or None if it has neither one of them
    nor a feasible point. ``progress`` advances by ``STAGES`` at most.
    """
    found: dict[bytes, FarkasRay] = {}
    progress = progress or Progress()
    known = (system.lower == system.upper) & (np.arange(system.count) < system.cells)
    added = np.arange(system.cells + system.subtotals, system.count)
    if len(added := added[system.has_limits(added)]):
        sums = unequal_margins(system.cell_form(added, known).polytope)[:most]
        for start, end in pairwise(sums.indptr):
            ray = FarkasRay(added[sums.indices[start:end]], sums.data[start:end])
            found[ray.totals.tobytes()] = ray
        system = system.freed(added[sums.indices])
    progress.advance(1)
    if not found and _has_shortest_point(system, engine):
        return []
    for search in (_by_propagation, _by_elastic_lp):
        progress.advance(1)
        while len(found) < most:
            if engine.time_left <= 0 or (sets := search(system, engine, most - len(found))) is None:
                return list(found.values()) or None
            if not sets:
                break
            before, totals = len(found), np.unique(np.concatenate(sets))
            view = system.cell_form(totals, known)
            for candidate in sets:
                for ray in _irreducible(view, np.searchsorted(totals, candidate), engine):
                    found.setdefault(ray.totals.tobytes(), ray)
                    if len(found) >= most or engine.time_left <= 0:
                        return list(found.values())
            if len(found) == before:
                break
            system = system.freed(np.concatenate([ray.totals for ray in found.values()]))
    return list(found.values())


def is_feasible(system: System, engine: Engine) -> bool:
    """Whether the figures can all hold. Past the engine's deadline, True proves nothing."""
    try:
        if not _has_shortest_point(system, engine):
            ranges_of(system).of_columns(np.empty(0, dtype=int), RangeOptions(engine.default()))
    except Infeasible:
        return False
    return True


def _has_shortest_point(system: System, engine: Engine) -> bool:
    """Whether a few steps of least squares find a table: on exact totals, the quickest check."""
    try:
        polytope = pin(system.cell_form().polytope).polytope
        ranged = polytope.row_lower < polytope.row_upper
        if polytope.shape[1] < NEWTON_FROM or ranged.sum() >= 0.1 * len(ranged):
            return False
        propagate(polytope)  # it finds most conflicts long before Newton would give up
    except Infeasible:
        return False
    return (
        shortest_point(polytope, engine.time_left, method="newton", max_iterations=40) is not None
    )


def _by_propagation(system: System, engine: Engine, most: int) -> list[Ints]:
    """Sets of totals that propagation finds infeasible. It is quick, and finds most."""
    full = system.sparse_form().polytope
    candidates = _crossing_rows(full.fixing(full.lower == full.upper, full.lower), most)
    if not candidates:
        return []
    owner = np.repeat(np.arange(len(candidates)), [len(rows) for rows in candidates])
    chosen = matrix_of(owner, np.concatenate(candidates), 1.0, (len(candidates), full.shape[0]))
    return _totals_in(chosen @ full.sizes, system)


def _by_elastic_lp(system: System, engine: Engine, most: int) -> list[Ints] | None:
    """Sets of totals that each hold a conflict, by an elastic LP; None if time runs out."""
    if is_feasible(system, engine):
        return [] if engine.time_left > 0 else None
    full = system.sparse_form(repeats=False).polytope
    polytope = full.fixing(full.lower == full.upper, full.lower)
    try:
        violation, duals = violations_by_block(polytope, engine)
    except Unsolved as failure:
        if failure.status is Status.TIME_LIMIT:
            return None
        raise
    if not violation.any():
        return []
    # Rows with a dual that share no unknown prove their conflicts apart.
    rows = np.flatnonzero(np.abs(duals) > MULTIPLIER_ZERO)
    count, candidate, _ = find_blocks(polytope.matrix[rows])
    gaps = sums_by(candidate, violation[rows], count)
    order = np.argsort(-gaps, kind="stable")[: min(most, np.count_nonzero(gaps))]
    multipliers = matrix_of(candidate, rows, duals[rows], (count, len(duals)))[order]
    return _totals_in(multipliers @ full.matrix, system)


def _totals_in(sums: Matrix, system: System) -> list[Ints]:
    """The totals with limits that each row of a matrix over the figures involves."""
    limited = system.has_limits()
    sums.data *= (
        (np.abs(sums.data) > MULTIPLIER_ZERO)
        & (sums.indices >= system.cells)
        & limited[sums.indices]
    )
    sums.eliminate_zeros()
    sums.sort_indices()
    return np.split(sums.indices, sums.indptr[1:-1])


def _irreducible(view: View, rows: Ints, engine: Engine) -> Iterator[FarkasRay]:
    """IISs among some rows that have no total in common."""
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
        member = np.abs(nearest.duals) > MULTIPLIER_ZERO * np.abs(nearest.duals).max()
        yield FarkasRay(view.rows[rows[member]], nearest.duals[member])
        rows = rows[~member]


def _part(polytope: Polytope, rows: Ints) -> Polytope:
    columns = polytope.matrix.indices[entries_of(polytope.matrix, rows)[0]]
    return polytope.rows(rows).columns(np.flatnonzero(mask_of(columns, polytope.shape[1])))


def _crossing_rows(polytope: Polytope, most: int) -> list[Ints]:
    """Sets of rows that each drove a column's limits past each other, or fail with no column."""
    excess = polytope.empty_excess()
    broken = np.argsort(-excess, kind="stable")[: min(most, np.count_nonzero(excess))]
    candidates = list(broken[:, None])
    rows = np.flatnonzero(np.diff(polytope.matrix.indptr))
    reasons = np.full((2, polytope.shape[1]), -1)
    try:
        propagate(live := polytope.rows(rows), reasons)
    except Crossed as crossed:
        taken = np.zeros(len(rows) + 1, dtype=bool)
        for column in crossed.columns.tolist():
            if len(candidates) < most and not taken[reasons[:, column]].any():
                taken[found := _trace(live, reasons, column)] = True
                candidates.append(rows[found])
    return candidates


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
