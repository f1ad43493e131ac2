"""Solve one program: presolve it, split it into blocks, and tell a conflict from a failure."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, mask_of
from ..linear.blocks import batch_blocks, find_blocks
from ..linear.polytope import Polytope
from ..linear.presolve import Pinned, pin
from ..linear.propagation import Infeasible
from ..linear.tolerances import WHOLE
from .engine import Engine, Unsolved
from .feasibility import REACH, around, feasible_point, is_witness
from .program import Entropy, Kind, Program, Result, Squares, Status
from .workers import run_tasks

BATCH = 8_000  # columns; smaller batches cost more in calls than they save
LARGE = 2.0**30  # values from which a solver's relative tolerance is a sizeable part of a unit


@dataclass(frozen=True)
class Optimum:
    """The best point, and the duals of the rows that presolve left."""

    point: Floats
    duals: Floats
    pinned: Pinned


def presolve(polytope: Polytope, engine: Engine, witness: Floats | None = None) -> Pinned:
    """Pin what is forced. A witness is a point that meets the rows but for roundoff."""
    try:
        pinned = pin(polytope)
    except Infeasible:
        if witness is None:
            if not polytope.error.any():
                raise
            # Presolve ignores roundoff when it fixes a column, so a near miss is left to an LP.
            pin(replace(polytope, error=polytope.error + 1e3 * polytope.error.max()))
            witness = feasible_point(polytope, engine)
        fixed = polytope.lower == polytope.upper
        rows, columns = np.arange(polytope.shape[0]), np.flatnonzero(~fixed)
        pinned = Pinned(polytope.fixing(fixed, polytope.lower), rows, columns, polytope.lower)
    if witness is None:
        return pinned
    return replace(pinned, polytope=pinned.polytope.through_point(witness[pinned.columns]))


def restricted(program: Program, polytope: Polytope, columns: Ints) -> Program:
    """The same objective on some of the columns, over their own polytope."""
    if len(columns) == program.polytope.shape[1] and (columns[1:] > columns[:-1]).all():
        return replace(program, polytope=polytope)
    distance = program.distance
    if isinstance(distance, Entropy):
        distance = Entropy(distance.centre[columns])
    elif isinstance(distance, Squares):
        distance = Squares(distance.centre[columns], distance.weight[columns])
    cost, integer = (a if a is None else a[columns] for a in (program.cost, program.integer))
    return Program(polytope, cost, distance, integer)  # type: ignore[arg-type]


def minimise(
    program: Program, engine: Engine, witness: Floats | None = None, pinned: Pinned | None = None
) -> Optimum:
    """The checked optimum. Raises ``Infeasible`` if there is no point, and only then.

    ``pinned`` is the program's presolve, if the caller has it already.
    """
    pinned = pinned or presolve(program.polytope, engine, witness)
    small = restricted(program, pinned.polytope, pinned.columns)
    if program.integer is not None:  # presolve knows nothing of whole numbers
        rest, whole = small.polytope, program.integer[pinned.columns]
        lower = np.where(whole, np.ceil(rest.lower - WHOLE), rest.lower)
        upper = np.where(whole, np.floor(rest.upper + WHOLE), rest.upper)
        values = pinned.restore(lower.clip(0, 0))[program.integer]
        if (lower > upper).any() or (np.abs(values - np.rint(values)) > WHOLE).any():
            raise Infeasible
        small = replace(small, polytope=rest.with_bounds(lower, upper))
    point, duals = _unconstrained(small), np.zeros(small.polytope.shape[0])
    parts = _split(small, engine)
    worker = engine.for_worker(small.kind)
    tasks = [(part, worker, witness is not None) for part, _, _ in parts]
    for at, result in run_tasks(_solve, tasks, engine.executor):
        _, rows, columns = parts[at]
        point[columns], duals[rows] = result.point, result.duals
    return Optimum(pinned.restore(point), duals, pinned)


def _unconstrained(program: Program) -> Floats:
    """The optimum of each column if it is in no row. No cost here is unbounded."""
    polytope = program.polytope
    if program.distance is not None:
        wanted = program.distance.centre
    else:
        assert program.cost is not None
        wanted = np.where(program.cost == 0, 0.0, np.copysign(np.inf, -program.cost))
    return wanted.clip(polytope.lower, polytope.upper)


def _split(program: Program, engine: Engine) -> list[tuple[Program, Ints | slice, Ints | slice]]:
    """Programs that share no row, each with its rows and columns."""
    polytope, everything = program.polytope, slice(None)
    (height, width), matrix = polytope.shape, polytope.matrix
    if not matrix.nnz:
        return []
    touched = mask_of(matrix.indices, width)
    # Long rows mean a well-connected table, in which looking for blocks is a waste.
    if engine.executor is not None or (width > 2 * BATCH and matrix.nnz < 20 * height):
        count, row_block, column_block = find_blocks(matrix)
        if count > 1:
            batches = batch_blocks(polytope, row_block, np.where(touched, column_block, -1), BATCH)
            return [
                (restricted(program, p.polytope, p.columns), p.rows, p.columns) for p in batches
            ]
    if touched.all():
        return [(program, everything, everything)]
    columns = np.flatnonzero(touched)
    return [(restricted(program, polytope.columns(columns), columns), everything, columns)]


def _solve(program: Program, engine: Engine, feasible: bool) -> Result:
    """Solve; then, if the values are so large that units are lost, again around the answer."""
    try:
        result, failure = _solve_once(program, engine, feasible), None
    except Unsolved as error:
        result, failure = error.result, error
    distance = program.distance
    shiftable = program.kind in (Kind.LINEAR, Kind.SQUARES) and result.point is not None
    if shiftable and (failure or np.abs(result.point).max() > LARGE):
        origin = np.rint(result.point)
        if isinstance(distance, Squares):
            distance = replace(distance, centre=(distance.centre - origin) * (distance.weight > 0))
        # Far from its centre, the objective itself is too coarse to tell units apart.
        if distance is None or np.abs(distance.centre).max() < REACH:
            near = Program(around(program.polytope, origin), program.cost, distance)
            with suppress(Unsolved, Infeasible):
                step = _solve_once(near, engine, feasible)
                if np.abs(step.point).max() < REACH / 2:
                    return replace(step, point=origin + step.point)
    if failure:
        raise failure
    return result


def _solve_once(program: Program, engine: Engine, feasible: bool) -> Result:
    polytope = program.polytope

    def over(rows: Polytope) -> Result:
        return engine.open(replace(program, polytope=rows)).solve(engine.time_left)

    try:
        result = over(polytope)
    except Unsolved as failure:
        if failure.status is Status.TIME_LIMIT:
            raise
        # Totals may disagree within their floating-point error, which no solver knows of. First
        # they are made to agree at one point; failing that, each gets its error as a range.
        if not feasible:
            with suppress(Unsolved):
                return over(polytope.through_point(feasible_point(polytope, engine)))
        if not polytope.error.any():
            raise
        return over(polytope.with_roundoff())
    if not feasible and not is_witness(polytope, result.point):
        feasible_point(polytope, engine)
    return result
