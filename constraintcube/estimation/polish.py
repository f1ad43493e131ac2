"""Make an estimate meet its constraints as exactly as floating point allows.

A solver meets each total to a relative tolerance, which can be larger than a small cell that two
large totals pin. Iterative refinement removes what is left. Each figure is held as a whole number
of last decimal places plus a small offset, so that residuals are exact, and each round projects
onto the constraints at the scale of the largest residual. Rounding a point that is feasible in
exact arithmetic leaves every figure within its range.
"""

from dataclasses import replace

import numpy as np

from ..conflicts.elastic import violated_figures
from ..linear.arrays import EPS, Floats, selection_matrix
from ..linear.blocks import batch_blocks, find_blocks
from ..linear.decimals import in_last_places, last_place
from ..linear.polytope import Polytope
from ..linear.system import System
from ..linear.tolerances import NEWTON_ABSOLUTE, POLISH_ACCURACY, SNAP_FACTOR, SNAP_LIMIT
from ..solving.engine import Engine
from ..solving.program import Program, Squares
from ..solving.workers import run_tasks

LARGE = 2_000  # unknown figures, from which a projection costs enough to be worth avoiding
SAMPLE = 50_000  # cells
ROUNDS = 8  # each gains about six digits
FEW_STEPS = {"method": "newton", "max_iterations": 12}
SPREAD = 1e4  # the most by which large figures take more of a correction than small ones
REACH = 1e9  # limits further away than this many residuals cannot matter


def polish(system: System, reconciled: System, cells: Floats) -> Floats:
    """The value of every figure: near these cells, and meeting all that was not violated."""
    sums = system.values(cells)
    violated = violated_figures(system, reconciled, sums)
    hard = system.hard().freed(np.flatnonzero(violated))
    values = sums.clip(reconciled.lower, reconciled.upper)
    values.clip(hard.lower, hard.upper, out=values)
    values[violated] = sums[violated]
    free = hard.lower < hard.upper
    if np.count_nonzero(free) > LARGE and (snapped := _snap(hard, sums, values)) is not None:
        return snapped

    full, scales = in_last_places(hard)
    origin = np.where(free, np.rint(scaled := values * scales), full.lower)
    polytope = full.shifted(origin).columns(np.flatnonzero(free))
    polytope = polytope.rows(np.diff(polytope.matrix.indptr) > 0)
    offset = (scaled - origin)[free].clip(polytope.lower, polytope.upper)
    # Soft and rounded figures keep their reconciled values, unless nothing else can give.
    sizes = np.where(reconciled.lower == reconciled.upper, -1.0, np.abs(scaled))[free]
    unit = np.abs(full.lower[~free & (full.lower != 0)]).min(initial=1.0)

    count, row_block, block = find_blocks(polytope.matrix)
    residual = np.zeros(count)
    np.maximum.at(residual, row_block, np.abs(polytope.row_lower - polytope.matrix @ offset))
    near = np.abs(offset) <= np.minimum(SNAP_FACTOR * residual, SNAP_LIMIT * unit)[block]
    point = np.where(near, 0.0, offset).clip(polytope.lower, polytope.upper)
    np.maximum.at(residual, row_block, np.abs(polytope.row_lower - polytope.matrix @ point))
    rough = residual > (2 * NEWTON_ABSOLUTE * unit if len(offset) > LARGE else 0)
    batches = batch_blocks(polytope, row_block, np.where(rough[block], block, -1), LARGE)
    tasks = [(b.polytope, *(a[b.columns] for a in (offset, point, sizes)), unit) for b in batches]
    for at, found in run_tasks(_polished, tasks, None):
        point[batches[at].columns] = found
    values[free] = (origin[free] + point) / scales[free]
    return values.clip(hard.lower, hard.upper) + 0.0  # type: ignore[no-any-return]


def _polished(
    polytope: Polytope, offset: Floats, point: Floats, sizes: Floats, unit: float
) -> Floats:
    """A point of the polytope near ``offset``, of which ``point`` is the snapped copy.

    Figures at a limit, or all but whole, are pinned as a rule. Holding them makes a projection one
    linear solve, and only if that fails are they released.
    """
    held = (point == 0) | (point == polytope.lower) | (point == polytope.upper)
    rest, quick = polytope.fixing(held, point), len(point) > LARGE
    point[~held], left = _refine(rest, point[~held], sizes[~held], unit, quick=True)
    if not left:
        return point
    released, still = _refine(polytope, offset, sizes, unit, quick=quick)
    return released if still < left else point


def _snap(system: System, sums: Floats, values: Floats) -> Floats | None:
    """The values with those near a last place moved to it, if that is all the polish they need.

    So it is as a rule: the solver's residuals are at roundoff, and far below the last place.
    """
    largest, fixed = max(sums.max(), -sums.min()), system.lower == system.upper
    steps = values - sums  # worked on in place: there may be ten million figures
    residual = max(steps.max(), -steps.min(), EPS * largest)
    # The totals and a sample of the cells show the last place, however many cells are known.
    some = np.r_[0 : system.cells : 1 + system.cells // SAMPLE, system.cells : system.count]
    scale = float(last_place(system.lower[some[fixed[some]]]).max(initial=1))
    scale = scale if SNAP_FACTOR * residual * scale < 1 else 1.0
    if SNAP_FACTOR * residual * scale > SNAP_LIMIT * min(1.0, largest):
        return None
    np.rint(np.multiply(values, scale, out=steps), out=steps)
    steps /= scale
    distance = np.abs(np.subtract(steps, values, out=steps), out=steps)
    # Among many cells some are that near by chance, which shows in their sums.
    for factor in (SNAP_FACTOR, 8, 1):
        near = np.flatnonzero(distance <= factor * residual)
        near = near[(distance[near] > 0) & ~fixed[near]]
        snapped = values.copy() if len(near) else values
        snapped[near] = (np.rint(values[near] * scale) / scale).clip(
            system.lower[near], system.upper[near]
        )
        if (
            not len(near)
            or np.abs(system.values(snapped[: system.cells]) - snapped).max() <= 8 * residual
        ):
            break
        # More of them than chance explains are pinned, and their neighbours must make room.
        expected = 2 * factor * residual * scale * np.count_nonzero(~fixed)
        moved = np.count_nonzero(distance[near] > 4 * residual)
        if moved > 4 * expected + 2 * (expected > 1e-3):
            return None
    return np.add(snapped, 0.0, out=snapped)


def _refine(
    polytope: Polytope, point: Floats, sizes: Floats, unit: float, *, quick: bool
) -> tuple[Floats, float]:
    """Move a point onto a set of equations; also return the largest residual that is left.

    Columns of large ``sizes`` move most. A ``quick`` attempt ends as soon as it stalls.
    """
    terms, error, best = polytope.sizes @ np.ones(len(point)), polytope.error, np.inf
    # Exact rows end in a snap to the last place. Others must be met as closely as sums can show.
    margin = 0.5 if error.any() and len(point) <= LARGE else 8
    for turn in range(ROUNDS + 1):
        noise = margin * EPS * (terms * unit / 8 + polytope.sizes @ np.abs(point)) * np.sqrt(terms)
        residual = polytope.row_lower - polytope.matrix @ point
        # A projection lands well inside the allowance, so one is made even from near its edge.
        allowed = (0.75 * error + 2 * noise) / np.where((turn == 0) & (terms > 0), 16, 1)
        failing = np.abs(residual) > allowed
        worst, before = np.abs(residual[failing]).max(initial=0), best
        if worst < best:
            best, kept = worst, point
        stalled = worst > before / 2 if quick else worst >= before and turn > 2
        if not worst or stalled or turn == ROUNDS or (failing & (terms == 0)).any():
            break
        # Rows of far larger sums stay as they are, for their roundoff would swamp this residual.
        wanted = np.where(failing | (error <= 4 * worst), residual / worst, 0.0)
        box = (end - point for end in (polytope.lower, polytope.upper))
        box = (np.where(np.abs(e) > REACH * worst, np.copysign(np.inf, e), e / worst) for e in box)
        rows = (error <= 1e3 * worst) & (terms > 0)
        step = Polytope(polytope.matrix, wanted, wanted, *box, error / worst).rows(rows)  # type: ignore[call-arg]
        variances = np.where(sizes < 0, 1 / SPREAD, (sizes / worst).clip(1, SPREAD))
        move = _project(step, variances, 2 * noise[rows] / worst, quick)
        point = (point + worst * move).clip(polytope.lower, polytope.upper)
    whole = np.rint(kept)
    near = np.abs(kept - whole) <= SNAP_FACTOR * EPS * unit * terms.max(initial=0)
    return np.where(near, whole, kept), best


def _project(step: Polytope, variances: Floats, noise: Floats, quick: bool) -> Floats:
    """The least sum(x^2 / variance) in the set. Totals that repeat each other disagree by their
    roundoff, so each inexact row has a slack, whose variance goes with its error squared."""
    inexact = np.flatnonzero(step.error > POLISH_ACCURACY)
    slacks, far = selection_matrix(inexact, step.shape[0]).T.tocsr(), np.full(len(inexact), np.inf)
    rows = replace(step.with_columns(slacks, -far, far), error=step.error + noise + POLISH_ACCURACY)
    weight = 1 / np.append(variances, (step.error[inexact] / 10) ** 2)
    engine = Engine(options={("native", "newton"): FEW_STEPS} if quick else {})
    point = engine.open(Program(rows, distance=Squares(0 * weight, weight))).attempt().point
    return point[: len(variances)] if point is not None else 0 * variances
