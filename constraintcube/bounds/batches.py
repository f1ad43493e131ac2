"""Hand objectives to the batches of blocks that they lie in, on threads or the user's workers."""

import operator
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ..linear.arrays import Floats, Ints, Mask, Matrix, entries_of
from ..linear.blocks import BlockBatch, batch_blocks
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.program import Kind
from ..solving.progress import Progress
from ..solving.workers import core_count, run_tasks
from .network import Network
from .obbt import LpTightener
from .objectives import BoundResult, Objectives
from .precision import Precision

if TYPE_CHECKING:
    from .projection import Projection
    from .simplex import Simplex

BATCH_COLUMNS = 500  # an LP's overhead is worth about this many
LEAST_SLICE = 200  # objectives that make it worth opening a batch a second time
# Work is objectives times the columns of their batch.
START_WORTH = 50  # a first feasible point takes the work of this many objectives
CROSSED_WORTH = 10  # a column in three rows or more, as in a cube, makes the work of this many
COMPILED_FROM = 1_000_000  # with less work, LPs are done in a fraction of the time to load Numba
THREADS_FROM = 3_000_000  # with less, threads only queue for the GIL
PROJECTED_FROM = 100  # objectives that pay for a dense inverse
PROJECTED_ROWS = 10_000  # the most for which that inverse is kept: 800 MB

type Strategy = Callable[[Objectives, Engine, Progress], BoundResult]


class BatchSolver:
    """Tries the strategies that suit one batch, the cheapest first, and keeps them warm."""

    def __init__(self, batch: BlockBatch) -> None:
        self.batch = batch

    def minimise(
        self, objectives: Objectives, engine: Engine, progress: Progress, compiled: bool
    ) -> BoundResult:
        """Each objective's bound, tightened as far as time allows. Raises ``Infeasible``."""
        bound, tight = objectives.bound.copy(), np.zeros(len(objectives), dtype=bool)
        left, feasible = np.arange(len(bound)), False
        strategies = self._strategies(objectives, compiled)
        while (
            engine.time_left > 0 and not progress.stopped and (strategy := next(strategies, None))
        ):
            rest = Objectives(objectives.matrix[left], objectives.block[left], bound[left])
            bound[left], tight[left], found = strategy(rest, engine, progress)
            left, feasible = left[~tight[left]], feasible or found
            if feasible and not len(left):
                break
        return BoundResult(bound, tight, feasible)

    def _strategies(self, objectives: Objectives, compiled: bool) -> Iterator[Strategy]:
        single = objectives.matrix.nnz == len(objectives)
        if compiled:
            if single and self._network:
                yield self._network.minimise
            yield self._simplex.minimise
            many = single and len(objectives) >= PROJECTED_FROM
            if many and self._simplex.dense and self._projection:
                yield self._projection.minimise
        yield self._lp.minimise
        # Beside a huge figure, small ones are lost in a general solver's tolerances.
        yield partial(self._simplex.minimise, persist=True)

    @cached_property
    def _precision(self) -> Precision:
        return Precision(self.batch.polytope)

    @cached_property
    def _network(self) -> Network | None:
        return Network.of(self.batch, self._precision)

    @cached_property
    def _simplex(self) -> Simplex:
        from .simplex import Simplex

        return Simplex(self._precision)

    @cached_property
    def _projection(self) -> Projection | None:
        from .projection import Projection

        polytope = self.batch.polytope
        widths, exact = polytope.upper - polytope.lower, polytope.row_lower == polytope.row_upper
        boxed = np.isfinite(widths).all() and widths.all() and exact.all()
        return Projection(self._precision) if boxed and len(exact) <= PROJECTED_ROWS else None

    @cached_property
    def _lp(self) -> LpTightener:
        return LpTightener(self.batch, self._precision)


class BatchScheduler:
    """Spreads objectives over the batches of a polytope.

    The ``unchecked`` blocks may have no point; every call tests those that are still in question.
    """

    def __init__(self, polytope: Polytope, row_block: Ints, block: Ints, unchecked: Mask) -> None:
        self._polytope, self._row_block, self._block = polytope, row_block, block
        self._batches: list[BlockBatch] = []
        self._batch_of, self._place = np.full((2, len(block)), -1)
        self._solvers: dict[tuple[int, int, str, str | None], BatchSolver] = {}
        self._add(unchecked[block])
        self.unchecked = set(range(len(self._batches)))

    def minimise(
        self, matrix: Matrix, bound: Floats, engine: Engine, progress: Progress
    ) -> tuple[Floats, Mask]:
        """Tighten the lower bound of each row, which lies in one block, and say which are tight.

        A batch with more than a worker's share of the work gets its objectives in slices.
        """
        if (self._batch_of[matrix.indices] < 0).any():
            self._add((self._batch_of < 0) & (self._polytope.sizes.sum(axis=0) > 0))
        lead = matrix.indices[matrix.indptr[:-1]]
        order = np.lexsort((lead, self._batch_of[lead]))
        cuts = np.searchsorted(self._batch_of[lead[order]], np.arange(len(self._batches) + 1))
        busy = sorted({*np.flatnonzero(np.diff(cuts)).tolist(), *self.unchecked})
        work = {at: _work(self._batches[at], cuts[at + 1] - cuts[at]) for at in busy}
        remote, total = engine.executor is not None, sum(work.values())
        threads, worker = total > THREADS_FROM, engine.for_worker(Kind.LINEAR)
        workers = core_count() * 4 if remote else core_count() if threads else 1
        # A solver that the user named does the work itself.
        compiled = engine.backend == "auto" and engine.solver is None and total >= COMPILED_FROM

        tasks, shares = [], []
        # The longest go first, so that workers finish together; under a limit, the shortest.
        for at in sorted(busy, key=work.__getitem__, reverse=engine.time_left == np.inf):
            batch, mine = self._batches[at], order[cuts[at] : cuts[at + 1]]
            slices = max(1, min(round(workers * work[at] / total), len(mine) // LEAST_SLICE))
            for part, share in enumerate(np.array_split(mine, slices)):
                solver = BatchSolver(batch)
                if not remote:
                    key = (at, part, engine.backend, engine.solver)
                    solver = self._solvers.setdefault(key, solver)
                objectives = self._within(batch, matrix, share, bound[share])
                seen = progress.muted() if remote else progress
                tasks.append((solver.minimise, objectives, worker, seen, compiled))
                shares.append((at, share))

        bound, tight = bound.copy(), np.zeros(len(bound), dtype=bool)
        for task, result in run_tasks(operator.call, tasks, engine.executor, threads=threads):
            at, share = shares[task]
            bound[share], tight[share] = result.bound, result.tight
            progress.advance(np.count_nonzero(result.tight) * remote)
            if result.feasible:
                self.unchecked.discard(at)
        return bound, tight

    def in_networks(self) -> Mask:
        """Which columns lie in a batch that is a network."""
        found = [
            Network.of(batch, Precision(batch.polytope)) is not None for batch in self._batches
        ]
        networks: Mask = np.array([*found, False])[self._batch_of]
        return networks

    def _within(self, batch: BlockBatch, matrix: Matrix, rows: Ints, bound: Floats) -> Objectives:
        """Some rows of a matrix, over the columns of the batch that they lie in."""
        stored, counts = entries_of(matrix, rows)
        columns, starts = self._place[matrix.indices[stored]], np.append(0, np.cumsum(counts))
        shape = len(rows), len(batch.columns)
        local = sparse.csr_array((matrix.data[stored], columns, starts), shape=shape)
        return Objectives(local, batch.column_block[columns[starts[:-1]]], bound)

    def _add(self, columns: Mask) -> None:
        if columns.any():
            block = np.where(columns, self._block, -1)
            for batch in batch_blocks(self._polytope, self._row_block, block, BATCH_COLUMNS):
                self._batch_of[batch.columns] = len(self._batches)
                self._place[batch.columns] = np.arange(len(batch.columns))
                self._batches.append(batch)


def _work(batch: BlockBatch, objectives: int) -> int:
    """A rough measure of the time that an LP solver would need."""
    crossed = np.count_nonzero(np.bincount(batch.polytope.matrix.indices) > 2)
    width = len(batch.columns)
    return int(START_WORTH * width + objectives * (width + CROSSED_WORTH * crossed))
