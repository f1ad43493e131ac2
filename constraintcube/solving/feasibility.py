"""Decide whether a polytope has a point, finely enough to tell 1e12 from 1e12 + 1."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..linear.arrays import EPS, Floats, mask_of, matrix_of
from ..linear.blocks import batch_blocks, find_blocks
from ..linear.margins import unequal_margins
from ..linear.polytope import Polytope
from ..linear.propagation import Infeasible
from ..linear.tolerances import LP_VIOLATION, WITNESS_ABSOLUTE, WITNESS_RELATIVE
from .engine import Engine, Unsolved
from .program import Kind, Program, Squares, Status
from .verify import row_scales
from .workers import run_tasks

REACH = 2.0**20  # how far a second solve may move from the first
BATCH = 3_000  # columns in one LP


@dataclass(frozen=True)
class LeastViolation:
    """The optimum of an elastic LP. If some row is violated, the duals are a Farkas ray."""

    point: Floats
    duals: Floats
    violation: Floats  # of each row, with what is negligible set to zero

    @property
    def feasible(self) -> bool:
        """Whether no row is broken."""
        return not self.violation.any()


def feasible_point(polytope: Polytope, engine: Engine) -> Floats:
    """A point of the polytope. If there is none, this raises ``Infeasible``."""
    if unequal_margins(polytope).shape[0]:
        raise Infeasible
    nearest = least_violation(polytope, engine)
    if not nearest.feasible:
        raise Infeasible
    return nearest.point


def is_witness(polytope: Polytope, point: Floats) -> bool:
    """Whether the point meets the rows so closely that it cannot be hiding a conflict."""
    activity = polytope.matrix @ point
    excess, scales = polytope.excess(activity), row_scales(polytope, point, activity)
    allowed = np.maximum(
        np.minimum(WITNESS_RELATIVE * scales, WITNESS_ABSOLUTE), 128 * EPS * scales
    )
    # Whole numbers that conflict do so by 1 or more, however thinly that is spread.
    return bool((excess <= allowed).all() and excess[polytope.error == 0].sum() < 0.25)


def least_violation(
    polytope: Polytope, engine: Engine, timed: bool = False, *, evenly: bool = False
) -> LeastViolation:
    """Minimise the sum of the rows' violations or, ``evenly``, the largest.

    The duals of the largest violation are an extreme ray, so their rows are an IIS.
    Large values are scaled down for the solver, which can hide a small gap; so if none shows,
    a second LP looks again at full size around the first one's answer.
    Only if it is ``timed`` does the engine's deadline hold, and raise ``Unsolved``.
    """
    height, width = polytope.shape
    if not height:
        return LeastViolation(
            np.zeros(width).clip(polytope.lower, polytope.upper), *np.zeros((2, 0))
        )
    if not evenly and (point := quick_point(polytope)) is not None:
        return LeastViolation(point, *np.zeros((2, height)))
    engine = engine if timed else engine.unhurried()
    nearest, unit = _relax(polytope.with_roundoff(), engine, evenly)
    if unit <= 1 or nearest.violation.max() > 1e3 * LP_VIOLATION * unit:
        return nearest
    origin = np.rint(nearest.point)
    nearest, _ = _relax(around(polytope, origin).with_roundoff(), engine, evenly)
    return replace(nearest, point=(origin + nearest.point).clip(polytope.lower, polytope.upper))


def around(polytope: Polytope, origin: Floats) -> Polytope:
    """The part of the set near a whole-number origin, in terms of ``x - origin``."""
    near = polytope.shifted(origin)
    low = np.where(near.row_lower < -REACH, -np.inf, near.row_lower)
    high = np.where(near.row_upper > REACH, np.inf, near.row_upper)
    box = near.lower.clip(-REACH), near.upper.clip(max=REACH)
    return Polytope(near.matrix, low, high, *box, near.error)


def quick_point(polytope: Polytope) -> Floats | None:
    """A feasible point by least squares, which beats simplex on the margins of a large cube."""
    width = polytope.shape[1]
    return None if width < BATCH or polytope.matrix.nnz < 2.5 * width else shortest_point(polytope)


def shortest_point(polytope: Polytope, time_limit: float = np.inf, **options: Any) -> Floats | None:
    """The point of least norm, if the native solver finds it with these options."""
    width = polytope.shape[1]
    shortest = Program(polytope, distance=Squares(np.zeros(width), np.ones(width)))
    session = Engine(options={("native", "newton"): options}).open(shortest)
    result = session.attempt(time_limit=time_limit)
    found = result.status is Status.OPTIMAL and is_witness(polytope, result.point)
    return result.point if found else None


def _relax(polytope: Polytope, engine: Engine, evenly: bool) -> tuple[LeastViolation, float]:
    height, width = polytope.shape
    below, above = (
        np.flatnonzero(np.isfinite(e)) for e in (polytope.row_lower, polytope.row_upper)
    )
    rows, signs = np.append(below, above), np.repeat([1.0, -1.0], [len(below), len(above)])
    if evenly:  # each limit is a row of its own, and all share one slack
        elastic = replace(
            polytope.rows(rows),
            row_lower=np.where(signs > 0, polytope.row_lower[rows], -np.inf),
            row_upper=np.where(signs < 0, polytope.row_upper[rows], np.inf),
        )
        slacks = matrix_of(np.arange(len(rows)), np.zeros(len(rows)), signs, (len(rows), 1))
    else:
        elastic = polytope
        slacks = matrix_of(rows, np.arange(len(rows)), signs, (height, len(rows)))
    count = slacks.shape[1]
    elastic = elastic.with_columns(slacks, np.zeros(count), np.full(count, np.inf))
    session = engine.default().open(Program(elastic, np.append(np.zeros(width), np.ones(count))))
    result = session.attempt(time_limit=engine.time_left)
    if result.status is not Status.OPTIMAL:
        fault = f"it reports {result.status.value} on a feasibility check"
        raise Unsolved(session.name, Kind.LINEAR, fault, result)
    point = result.point[:width]
    duals = np.bincount(rows, result.duals, height) if evenly else result.duals
    violation = polytope.excess(polytope.matrix @ point)
    needed = result.point[width:] > LP_VIOLATION * session.unit
    violation[~(needed.any() & (violation > LP_VIOLATION * session.unit))] = 0
    return LeastViolation(point, duals.astype(float), violation), session.unit


def violations_by_block(polytope: Polytope, engine: Engine) -> tuple[Floats, Floats]:
    """Each row's least violation and dual; both are zero in the blocks that can be met."""
    violation = polytope.empty_excess()
    duals = np.where(polytope.row_lower > 0, 1.0, -1.0)
    count, row_block, column_block = find_blocks(polytope.matrix)
    touched = mask_of(polytope.matrix.indices, polytope.shape[1])
    batches = batch_blocks(polytope, row_block, np.where(touched, column_block, -1), BATCH)
    worker = engine.default().for_worker(Kind.LINEAR)
    for at, nearest in run_tasks(
        least_violation, [(p.polytope, worker, True) for p in batches], None
    ):
        violation[batches[at].rows], duals[batches[at].rows] = nearest.violation, nearest.duals
    return violation, duals * mask_of(row_block[violation > 0], count)[row_block]
