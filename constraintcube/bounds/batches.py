"""Hand goals to the packs of blocks that they lie in, on threads or on the user's workers."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, Matrix, entries_of
from ..linear.blocks import BlockBatch, batch_blocks
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.program import Kind
from ..solving.progress import Progress
from ..solving.workers import core_count, run_tasks
from . import holding, network, projection
from .obbt import LpTightener
from .objectives import BoundResult, Objectives

PACK = 500  # columns; an LP's overhead is worth about this many
SLICE = 200  # goals that make it worth opening a pack a second time
THREADS_FROM = 3_000_000  # goals times columns; below it, threads only queue for the GIL

type Way = Callable[[Objectives, Engine, Progress], BoundResult]
# Given a pack's number, how many goals it has and whether a warm solver can be kept for it.
type Plan = Callable[[int, int, bool], Way | None]


class BatchScheduler:
    """Each method takes rows to minimise, each within one block, and a valid floor for each. It
    returns the floors as far as it could raise them, and which are tight.

    The ``doubtful`` blocks may have no point; ``by_lp`` settles that for those that remain.
    """

    def __init__(self, polytope: Polytope, row_block: Ints, block: Ints, doubtful: Mask) -> None:
        self._polytope, self._row_block, self._block = polytope, row_block, block
        self._packs: list[BlockBatch] = []
        self._pack_of, self._place = np.full((2, len(block)), -1)
        self._sweepers: dict[tuple[int, str, str | None], LpTightener] = {}
        self._add(doubtful[block])
        self._unchecked = set(range(len(self._packs)))

    @property
    def checked(self) -> bool:
        """Whether every block is known to have a point."""
        return not self._unchecked

    def by_flows(
        self, matrix: Matrix, floor: Floats, engine: Engine, watch: Progress
    ) -> tuple[Floats, Mask]:
        """For single columns in networks, or nearly so. A named solver does the work itself."""
        wanted = engine.backend == "auto" and engine.solver is None
        unchecked = sum(len(self._packs[at].columns) for at in self._unchecked)
        wanted &= network.is_loaded() or len(floor) + unchecked // 5 >= network.WORTH_LOADING
        if not wanted:
            return floor, np.zeros(len(floor), dtype=bool)
        found: dict[int, network.Network | None] = {}

        def plan(at: int, count: int, _: bool) -> Way | None:
            if at not in found:
                found[at] = network.Network.of(self._packs[at])
            if graph := found[at]:
                return graph.minimise
            pack = self._packs[at]
            return partial(holding.flow_around, pack) if holding.suits(pack, count) else None

        return self._spread(plan, matrix, floor, engine, watch, least_slice=20 * SLICE)

    def by_projection(
        self, matrix: Matrix, floor: Floats, engine: Engine, watch: Progress
    ) -> tuple[Floats, Mask]:
        """For single columns that reach their floors."""

        def plan(at: int, count: int, _: bool) -> Way | None:
            pack = self._packs[at]
            return partial(projection.reach_limits, pack) if projection.suits(pack, count) else None

        return self._spread(plan, matrix, floor, engine, watch, least_slice=len(floor) + 1)

    def by_lp(
        self, matrix: Matrix, floor: Floats, engine: Engine, watch: Progress
    ) -> tuple[Floats, Mask]:
        """For any rows."""

        def plan(at: int, count: int, keep: bool) -> Way:
            key = (at, engine.backend, engine.solver)
            if not keep:
                return LpTightener(self._packs[at]).minimise
            if key not in self._sweepers:
                self._sweepers[key] = LpTightener(self._packs[at])
            return self._sweepers[key].minimise

        if (self._pack_of[matrix.indices] < 0).any():
            self._add((self._pack_of < 0) & (self._polytope.sizes.sum(axis=0) > 0))
        return self._spread(plan, matrix, floor, engine, watch, least_slice=SLICE)

    def _add(self, columns: Mask) -> None:
        if columns.any():
            block = np.where(columns, self._block, -1)
            for pack in batch_blocks(self._polytope, self._row_block, block, PACK):
                self._pack_of[pack.columns] = len(self._packs)
                self._place[pack.columns] = np.arange(len(pack.columns))
                self._packs.append(pack)

    def _spread(
        self,
        plan: Plan,
        matrix: Matrix,
        floor: Floats,
        engine: Engine,
        watch: Progress,
        least_slice: int,
    ) -> tuple[Floats, Mask]:
        """Give each pack its goals; one with more than a worker's share gets them in slices."""
        lead = matrix.indices[matrix.indptr[:-1]]
        order = np.lexsort((lead, self._pack_of[lead]))
        cuts = np.searchsorted(self._pack_of[lead[order]], np.arange(len(self._packs) + 1))
        busy = sorted({*np.flatnonzero(np.diff(cuts)).tolist(), *self._unchecked})
        work = {at: (1 + cuts[at + 1] - cuts[at]) * len(self._packs[at].columns) for at in busy}
        remote, total = engine.executor is not None, sum(work.values())
        workers, worker = core_count() * (4 if remote else 1), engine.for_worker(Kind.LINEAR)

        tasks, shares = [], []
        for at in busy:
            pack, mine = self._packs[at], order[cuts[at] : cuts[at + 1]]
            slices = max(1, min(round(workers * work[at] / total), len(mine) // least_slice))
            for part, share in enumerate(np.array_split(mine, slices)):
                if way := plan(at, len(share), not (part or remote)):
                    stored, counts = entries_of(matrix, share)
                    places = self._place[matrix.indices[stored]], np.append(0, np.cumsum(counts))
                    local = type(matrix)(
                        (matrix.data[stored], *places), shape=(len(share), len(pack.columns))
                    )
                    goals = Objectives(
                        local, pack.column_block[self._place[lead[share]]], floor[share]
                    )
                    tasks.append((way, goals, worker, watch.muted() if remote else watch))
                    shares.append((at, share))

        floor, tight = floor.copy(), np.zeros(len(floor), dtype=bool)
        for task, outcome in run_tasks(
            operator.call, tasks, engine.executor, threads=total > THREADS_FROM
        ):
            at, share = shares[task]
            floor[share], tight[share] = outcome.floor, outcome.tight
            watch.advance(np.count_nonzero(outcome.tight) * remote)
            if outcome.feasible:
                self._unchecked.discard(at)
        return floor, tight
