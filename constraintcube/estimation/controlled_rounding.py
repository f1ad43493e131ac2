"""Whole numbers that meet the constraints, near a real-valued estimate."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..errors import ConflictError
from ..linear.arrays import Floats, Ints, Mask
from ..linear.exactness import fractional_rows
from ..linear.polytope import Polytope
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, System
from ..solving.engine import Engine, Unsolved
from ..solving.minimise import minimise
from ..solving.program import Kind, Program, Status

TIME_LIMIT = 60.0  # seconds, unless the user gives another


def round_cells(
    original: System, settled: System, cells: Floats, keys: Ints, bent: Mask, engine: Engine
) -> Floats:
    """Each cell goes to the whole number below or above it if that can be, and else further.

    A figure that is soft, or that settling moved, may go to a whole number beside its value. Only
    if that fails does it get its interval back, and ``bent``, then soft, totals are given up.
    """
    engine = engine.for_side(Kind.INTEGER).within(TIME_LIMIT)
    soft = original.level > EXACT
    near = _loosened(original, settled, bent | soft)
    attempts = [(near, False), (near, True)]
    if near is not original:
        attempts += [
            (original.freed(np.flatnonzero(bent)), True),
            (original.freed(np.flatnonzero(bent | soft)), True),
        ]
    for system, far in attempts:
        try:
            return _nearest(system, cells, keys, engine, far=far)
        except Infeasible:
            continue
        except Unsolved as failure:
            if failure.status is not Status.INFEASIBLE:
                raise
    raise ConflictError(
        "Real numbers can meet these constraints, but no whole numbers can. Check the totals, "
        "give them a tolerance, or leave out integer=True."
    )


def _loosened(original: System, settled: System, bent: Mask) -> System:
    moved = (settled.lower != original.lower) | (settled.upper != original.upper) | bent
    if not moved.any():
        return original
    divisor = np.append(np.ones(original.cells), original.divisor)
    low, high = settled.lower * divisor, settled.upper * divisor
    step = np.zeros(original.count)  # a total with other than whole terms needs more room
    odd = fractional_rows(original.parts)
    step[original.cells :][odd] = abs(original.parts[odd]).max(axis=1).toarray()
    low = np.where(step > 0, low - step, np.floor(low + 1e-6)) / divisor
    high = np.where(step > 0, high + step, np.ceil(high - 1e-6)) / divisor
    low = np.where(bent, low, low.clip(original.lower, original.upper))
    high = np.where(bent, high, high.clip(original.lower, original.upper))
    return original.limited(moved, low[moved], high[moved])


def _nearest(system: System, cells: Floats, keys: Ints, engine: Engine, *, far: bool) -> Floats:
    """Minimise sum(|x - estimate|) with x = floor + step + above - below and step in {0, 1}."""
    view = system.cell_form()
    order = np.argsort(keys[view.columns])  # by label, so that row order changes nothing
    columns, polytope = view.columns[order], _whole_limits(view.polytope.columns(order))
    estimate = cells[columns].clip(polytope.lower, polytope.upper)
    floor = np.floor(estimate + 1e-7)
    shifted, width = polytope.shifted(floor), len(columns)
    tie_break = 1e-5 * (np.arange(width) * 0.6180339887498949 % 1)
    cost = 1 - 2 * (estimate - floor) + tie_break
    step = shifted.with_bounds(np.zeros(width), shifted.upper.clip(max=1))
    if far:
        both = sparse.hstack([shifted.matrix, -shifted.matrix], format="csr")
        room = np.append(shifted.upper - step.upper, -shifted.lower)
        step = step.with_columns(both, np.zeros(2 * width), room)
        cost = np.concatenate([cost, 1 + 2 * tie_break, 1 + 2 * tie_break])
    program = Program(step, cost, integer=np.ones(len(cost), dtype=bool))
    point = minimise(program, engine).point
    if (point != np.rint(point)).any():  # presolve pinned a cell to a fraction
        raise Infeasible
    whole = system.lower[: system.cells].copy()
    whole[columns] = floor + point[:width]
    if far:
        whole[columns] += point[width : 2 * width] - point[2 * width :]
    return whole + 0.0


def _whole_limits(polytope: Polytope) -> Polytope:
    """Limits rounded inward: those of the columns, and of rows with whole coefficients."""
    wide, odd = polytope.with_roundoff(), fractional_rows(polytope.matrix)
    rounded = replace(
        wide,
        row_lower=np.where(odd, wide.row_lower, np.ceil(wide.row_lower)),
        row_upper=np.where(odd, wide.row_upper, np.floor(wide.row_upper)),
        lower=np.ceil(wide.lower),
        upper=np.floor(wide.upper),
    )
    if (rounded.row_lower > rounded.row_upper).any() or (rounded.lower > rounded.upper).any():
        raise Infeasible
    return rounded
