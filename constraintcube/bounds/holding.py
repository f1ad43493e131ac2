"""Ranges by maximum flow in a table that is a network but for a few columns.

A second hierarchy over part of a table is the usual cause. With those columns held still, the rest
is a network whose points are points of the table, and whose cuts are duals like any others. That
settles most ranges, and leaves the rest to linear programs.
"""

from dataclasses import replace

import numpy as np

from ..linear.blocks import BlockBatch
from ..solving.engine import Engine
from ..solving.feasibility import is_witness
from ..solving.program import Program, Status
from ..solving.progress import Progress
from .network import Network, crossing
from .objectives import BoundResult, Objectives

FEWEST_GOALS = 500  # below which the linear programs are quick enough
MOST_HELD = 1 / 3  # of the columns


def suits(pack: BlockBatch, goals: int) -> bool:
    """Whether there are enough goals, and few enough columns in the way."""
    return goals >= FEWEST_GOALS and bool(crossing(pack).mean() <= MOST_HELD)


def flow_around(
    pack: BlockBatch, goals: Objectives, engine: Engine, watch: Progress
) -> BoundResult:
    """Goals that are single columns or their negatives, with the columns' limits as floors."""
    whole, held = pack.polytope, crossing(pack)
    floor, tight = goals.floor.copy(), np.zeros(len(goals.floor), dtype=bool)
    start = engine.open(Program(whole, np.zeros(len(held)))).attempt(time_limit=engine.time_left)
    if start.status is not Status.OPTIMAL or not is_witness(whole, start.point):
        return BoundResult(floor, tight, False)
    rest = whole.substitute(held, start.point).with_bounds(
        np.where(held, 0.0, whole.lower), np.where(held, 0.0, whole.upper)
    )
    if network := Network.of(replace(pack, polytope=rest)):
        free = np.flatnonzero(~held[goals.matrix.indices])
        floor[free], tight[free], _ = network.minimise(goals[free], engine, watch, within=whole)
    return BoundResult(floor, tight, True)
