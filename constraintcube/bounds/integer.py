"""Witnesses on a grid. An LP's range may be wider than any table of whole numbers can reach."""

from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats, Ints, sums_by, with_data
from ..linear.blocks import batch_blocks, find_blocks
from ..linear.decimals import in_last_places
from ..linear.system import System
from ..solving.engine import Engine
from ..solving.program import Program
from .batches import BATCH_COLUMNS
from .precision import Precision

TIME_LIMIT = 10.0  # seconds of integer programs, unless the user gives another limit


def seen_on_grid(
    system: System, units: Floats, figures: Ints, needed: Floats, engine: Engine
) -> Floats:
    """The least and the most that some figures are in tables found on the grid of ``units``.

    Integer programs run until each figure has two values and has reached both ends of ``needed``,
    or no table can do more, or time is up. With no table the least is inf, and the most -inf.
    """
    polytope, scale = in_last_places(system)
    polytope = polytope.substitute(polytope.lower == polytope.upper, polytope.lower).with_roundoff()
    step = np.append(units, np.zeros(system.count - len(units))) * scale
    size, matrix = np.where(step > 0, step, 1.0), polytope.matrix
    polytope = replace(polytope, matrix=with_data(matrix, matrix.data * size[matrix.indices]))
    polytope = polytope.with_bounds(polytope.lower / size, polytope.upper / size)
    _, row_block, block = find_blocks(matrix)
    block[~np.isin(block, block[figures])] = -1
    each, engine = (size / scale)[figures], engine.default().within(TIME_LIMIT)
    needed, seen = needed / each, np.full(needed.shape, [[np.inf], [-np.inf]])
    for batch in batch_blocks(polytope, row_block, block, BATCH_COLUMNS)[::-1]:
        place = np.full(system.count, -1)
        place[batch.columns] = np.arange(len(batch.columns))
        mine = place[figures] >= 0
        program = Program(batch.polytope, integer=step[batch.columns] > 0)
        seen[:, mine] = _search(program, place[figures[mine]], needed[:, mine], engine)
    seen *= each
    return seen


def _search(program: Program, columns: Ints, needed: Floats, engine: Engine) -> Floats:
    """All open columns are pushed at once while that settles any, and then one by one."""
    seen, polytope = np.full(needed.shape, [[np.inf], [-np.inf]]), program.polytope
    # Each column need go no further than this, which also keeps every program bounded.
    reach = 2 * np.abs(needed).max() + 2 * polytope.magnitude() + 2
    polytope = polytope.with_bounds(polytope.lower.clip(-reach), polytope.upper.clip(max=reach))
    session, precision = engine.open(replace(program, polytope=polytope)), Precision(polytope)
    for side, sign in enumerate((1.0, -1.0)):
        waiting, together = np.arange(len(columns)), True
        while len(waiting) and engine.time_left > 0:
            chosen = waiting if together else waiting[:1]
            cost = sums_by(columns[chosen], np.full(len(chosen), sign), polytope.shape[1])
            point = session.attempt(cost, engine.time_left).point
            if point is not None and not precision.violated(point).any():
                seen = np.stack(
                    [np.fmin(seen[0], point[columns]), np.fmax(seen[1], point[columns])]
                )
            done = ((sign * seen[side] <= sign * needed[side]) & (seen[0] < seen[1]))[waiting]
            done[0] |= not together
            waiting, together = waiting[~done], together and bool(done.any())
    return seen
