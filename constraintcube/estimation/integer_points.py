"""Find a whole-number point of a polytope near a real one.

A local search finds one on tables of any size. An integer program (MILP) takes small tables, for
which it finds the nearest, and whatever the search leaves, for only it can prove that there is
none. Equations with large weights defeat both, and are solved on a reduced lattice.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from ..linear.arrays import (
    Floats,
    Mask,
    entry_rows,
    largest_in_rows,
    with_data,
)
from ..linear.blocks import find_blocks
from ..linear.decimals import last_place
from ..linear.exactness import fractional, fractional_rows
from ..linear.lattice import solve_in_integers
from ..linear.polytope import Polytope
from ..linear.presolve import pin
from ..linear.propagation import Infeasible
from ..linear.tolerances import WHOLE
from ..solving.engine import Engine, Unsolved
from ..solving.minimise import minimise
from ..solving.program import Program, Squares, Status

SMALL = 200  # columns up to which the integer program is quicker than loading the search
PATIENCE = 300_000  # steps of the search without progress: some tenths of a second
CYCLES = 20  # for each weighted total: sums of some of them reach a million values
RESTARTS = 8  # of the search, once cells may go further than the nearest whole numbers


def integer_point(polytope: Polytope, estimate: Floats, units: Floats, engine: Engine) -> Floats:
    """A point near the estimate that is whole where the unit is not 0. Raises ``Infeasible``."""
    whole, floor = units > 0, np.floor(estimate + WHOLE / 10)
    polytope = _whole_limits(polytope.shifted(floor), whole)
    estimate, point = estimate - floor, np.zeros(len(floor))
    if polytope.breaks_empty_row():
        raise Infeasible
    _, row_block, block = find_blocks(polytope.matrix)
    unsolved = np.ones(len(floor), dtype=bool)
    if len(floor) > SMALL:
        point = _by_search(polytope, estimate, units, engine)
        room = WHOLE * (polytope.sizes @ ~whole > 0)
        unsolved = np.isin(block, row_block[polytope.excess(polytope.matrix @ point) > room])

    def part(columns: Mask) -> Polytope:
        rows = polytope.sizes @ columns > 0
        return polytope.rows(rows).columns(np.flatnonzero(columns))

    for each in np.intersect1d(block[unsolved], row_block[_knapsacks(polytope)]):
        if (units[own := block == each] != units[own].max()).any() or not whole[own].all():
            continue
        rows, found = part(own), None
        if own.sum() > 2 * CYCLES:
            found = _by_cycles(rows, estimate[own], engine)
        if found is None and own.sum() <= SMALL:
            found = _by_lattice(rows, np.rint(estimate[own]).clip(rows.lower, rows.upper), engine)
        if found is not None:
            point[own], unsolved[own] = found, False
    if unsolved.any():
        point[unsolved] = _by_milp(part(unsolved), estimate[unsolved], whole[unsolved], engine)
    return floor + point


def _whole_limits(polytope: Polytope, whole: Mask) -> Polytope:
    """Round limits inward: those of whole columns, and of the rows whose terms are all whole.

    A row of decimal weights is first scaled to whole ones with no common divisor, so that a total
    that no combination of them reaches is refused at once.
    """
    matrix, row = polytope.matrix, entry_rows(polytope.matrix)
    factor, divisor = np.ones(polytope.shape[0]), np.ones(polytope.shape[0])
    exact = polytope.sizes @ ~whole == 0
    if (polytope.sizes.data != 1).any():
        np.maximum.at(factor, row, last_place(matrix.data))
        exact &= factor * largest_in_rows(matrix) < 2.0**31
        factor[~exact] = 1
        data, common = np.rint(matrix.data * factor[row]), np.zeros(len(factor), dtype=np.int64)
        np.gcd.at(common, row, np.where(exact[row], data, 1).astype(np.int64))
        divisor = common.clip(1).astype(float)
        matrix = with_data(matrix, np.where(exact[row], data, matrix.data) / divisor[row])
    ratio = factor / divisor
    error, ends = polytope.error, []
    for sign, end in ((1, polytope.row_lower), (-1, polytope.row_upper)):
        # A whole limit is taken at its word, whatever the roundoff that it might have had.
        inward = np.ceil(sign * end * ratio - error * ratio * (fractional(end) | (ratio != 1)))
        ends.append(np.where(exact, sign * inward, end))
    low, high = ends
    lower = np.where(whole, np.ceil(polytope.lower), polytope.lower)
    upper = np.where(whole, np.floor(polytope.upper), polytope.upper)
    if (low > high).any() or (lower > upper).any():
        raise Infeasible
    return Polytope(matrix, low, high, lower, upper, error * ~exact)


def _by_search(polytope: Polytope, estimate: Floats, units: Floats, engine: Engine) -> Floats:
    """Round the cells of each unit in turn, the coarsest first. Some rows may be left violated.

    Rows that hold cells of a finer unit wait, and those cells take up the change by least squares.
    """
    point = estimate.copy()
    for unit in np.unique(units[units > 0])[::-1]:
        own, finer = units == unit, units < unit
        rest = polytope.rows(polytope.sizes @ finer == 0).fixing(~own, point)
        point[own] = _search(rest.with_roundoff(), point[own], engine)
        if finer.any():
            nearest = Squares(estimate[finer], np.ones(np.count_nonzero(finer)))
            rest = polytope.rows(polytope.sizes @ finer > 0).fixing(~finer, point)
            with suppress(Infeasible, Unsolved):
                point[finer] = minimise(Program(rest, distance=nearest), engine.default()).point
    return point


def _search(polytope: Polytope, estimate: Floats, engine: Engine) -> Floats:
    """Whole numbers beside the estimate if the search finds such, and else further away."""
    from .rounding_search import NOISE, repair_rows

    point = np.rint(estimate).clip(polytope.lower, polytope.upper)
    try:
        pinned = pin(polytope)
    except Infeasible:
        return point
    if fractional(pinned.values).any():
        return point
    small, estimate = pinned.polytope, estimate[pinned.columns]
    lower, upper = np.ceil(small.lower - WHOLE), np.floor(small.upper + WHOLE)
    point = np.rint(estimate).clip(lower, upper)
    beside = (e.clip(lower, upper) for e in (np.floor(estimate + WHOLE), np.ceil(estimate - WHOLE)))
    matrices = [
        (m.indptr.astype(np.int32), m.indices.astype(np.int32), m.data)
        for m in (small.matrix, small.matrix.tocsc())
    ]
    weight = 1 / largest_in_rows(small.matrix)
    restarts = 0 if _knapsacks(small).any() else RESTARTS
    for seed, box in enumerate([tuple(beside), *[(lower, upper)] * restarts]):
        rows = np.stack([small.row_lower, small.row_upper, weight, small.matrix @ point])
        columns, patience = np.stack([*box, estimate]), min(PATIENCE, 2_000 * len(point))
        left = repair_rows(matrices[0], matrices[1], rows, columns, point, NOISE, patience, seed)
        if not left or engine.time_left <= 0:
            break
    return pinned.restore(point)


def _narrow(polytope: Polytope) -> Mask:
    """The rows of whole coefficients whose limits are closer together than one step can move."""
    width = polytope.row_upper - polytope.row_lower
    return (width < largest_in_rows(polytope.matrix)) & ~fractional_rows(polytope.matrix)


def _knapsacks(polytope: Polytope) -> Mask:
    """The narrow rows with large coefficients, which single steps meet only by luck."""
    return _narrow(polytope) & (largest_in_rows(polytope.matrix) > 2)


def _by_cycles(polytope: Polytope, estimate: Floats, engine: Engine) -> Floats | None:
    """Meet the plain rows by search, and then the knapsack rows by a sum of cycles.

    A cycle is a small change that keeps the plain rows: the search finds one when a single cell is
    forced to move. A few of them span a lattice that is small, however large the table.
    """
    knapsacks = _knapsacks(polytope)
    plain, count = polytope.rows(~knapsacks).with_roundoff(), CYCLES * np.count_nonzero(knapsacks)
    start = _search(plain, estimate, engine)
    if count > SMALL or plain.excess(plain.matrix @ start).any():
        return None
    roomy = (start > plain.lower) & (start < plain.upper) & (polytope.sizes.T @ knapsacks > 0)
    cycles = []
    for column in np.random.default_rng(0).permutation(np.flatnonzero(roomy))[:count]:
        lower, upper = np.maximum(plain.lower, start - 1), np.minimum(plain.upper, start + 1)
        lower[column] = upper[column]
        moved = _search(plain.with_bounds(lower, upper), start, engine)
        if not plain.excess(plain.matrix @ moved).any():
            cycles.append(moved - start)
    if not cycles:
        return None
    basis, near = sparse.csr_array(np.array(cycles).T), polytope.shifted(start)
    free = np.full(len(cycles), np.inf)
    rows = Polytope(near.matrix @ basis, near.row_lower, near.row_upper, -free, free, near.error)
    rows = rows.with_rows(basis, near.lower, near.upper)
    with suppress(Infeasible):
        used = np.diff(rows.matrix.indptr) > 0
        if not rows.breaks_empty_row():
            return start + basis @ _by_lattice(rows.rows(used), np.zeros(len(cycles)), engine)  # type: ignore[no-any-return]
    return None


def _by_lattice(polytope: Polytope, origin: Floats, engine: Engine) -> Floats:
    """Solve the equations in whole numbers, then seek a solution that meets the other limits.

    The search is over ever larger boxes around a whole-number origin, so it ends near it.
    """
    narrow, width = _narrow(polytope), len(origin)
    polytope = polytope.shifted(origin)
    # Each narrow row becomes an equation, with a slack for whatever room it has.
    rows, others = polytope.rows(narrow), polytope.rows(~narrow).with_roundoff()
    room = rows.row_upper - rows.row_lower
    equations = np.hstack([rows.matrix.toarray(), -np.eye(len(room))[:, room > 0]])
    lower, upper = (
        np.append(others.lower, 0 * room[room > 0]),
        np.append(others.upper, room[room > 0]),
    )
    fixed = np.eye(len(lower))[lower == upper]
    start, basis = solve_in_integers(
        np.vstack([equations, fixed]), np.append(rows.row_lower, lower[lower == upper])
    )
    images = sparse.csr_array(np.vstack([others.matrix @ basis.T[:width], basis.T]))
    at_start = np.append(others.matrix @ start[:width], start)
    reach, free = max(np.abs(start).max(), 1.0), np.full(len(basis), np.inf)
    while True:
        radius = np.append(np.full(width, reach if reach < 2.0**20 else np.inf), room[room > 0])
        low = np.append(others.row_lower, lower.clip(-radius)) - at_start
        high = np.append(others.row_upper, upper.clip(max=radius)) - at_start
        if (low <= 0).all() and (high >= 0).all():
            return origin + start[:width]
        box = Polytope(images, low, high, -free, free, np.zeros(len(low)))
        program = Program(box, np.zeros(len(basis)), integer=free > 0)
        if len(basis) and (found := _optimum(program, engine)) is not None:
            return origin + (start + found @ basis)[:width]
        if np.isinf(radius[0]):
            raise Infeasible
        reach *= 8


def _by_milp(polytope: Polytope, estimate: Floats, whole: Mask, engine: Engine) -> Floats:
    """Minimise sum(|x - estimate|) over x = step + above - below, for estimates in [0, 1).

    The step is 0 or 1, and the other two are allowed only if steps alone cannot meet the rows.
    """
    polytope, width = polytope.with_roundoff(), len(estimate)
    tie_break = 1e-5 * (np.arange(width) * 0.6180339887498949 % 1)
    cost = np.where(whole, 1 - 2 * estimate, 0.0) + tie_break
    start = np.clip(0, polytope.lower, polytope.upper)
    near = polytope.with_bounds(start, np.clip(1, polytope.lower, polytope.upper))
    both = sparse.hstack([polytope.matrix, -polytope.matrix], format="csr")
    room = np.append(polytope.upper - near.upper, start - polytope.lower)
    far = near.with_columns(both, np.zeros(2 * width), room)
    far_cost = np.concatenate([cost, 1 + 2 * tie_break, 1 + 2 * tie_break])
    for rows, costs, signs in ((near, cost, [1]), (far, far_cost, [1, 1, -1])):
        if (
            point := _optimum(Program(rows, costs, integer=np.tile(whole, len(signs))), engine)
        ) is not None:
            return np.array(signs) @ point.reshape(len(signs), width)  # type: ignore[no-any-return]
    raise Infeasible


def _optimum(program: Program, engine: Engine) -> Floats | None:
    """The best point of an integer program that time allows, or None if there is proved none."""
    try:
        point = minimise(program, engine).point
    except Infeasible:
        return None
    except Unsolved as failure:
        if failure.status is not Status.INFEASIBLE:
            raise
        return None
    return np.where(program.integer, np.rint(point), point)  # type: ignore[arg-type]
