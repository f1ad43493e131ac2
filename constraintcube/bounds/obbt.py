"""Optimisation-based bound tightening (OBBT) with an LP solver, in far fewer LPs than objectives.

Each objective starts with a valid lower bound. Any feasible point that reaches the bound proves
it tight, so many objectives are first minimised as one sum. What stays open is solved singly, one
objective from each block in the same warm LP, and its bound is tightened by a dual certificate.
"""

from dataclasses import replace

import numpy as np

from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    entry_rows,
    finite_size,
    largest_in_rows,
    mask_of,
    matrix_of,
    sums_by,
)
from ..linear.blocks import BlockBatch
from ..linear.exactness import power_of_two
from ..linear.polytope import Polytope
from ..linear.tolerances import LP_DUAL_ZERO, LP_UNSEEN, RECESSION_SLOPE
from ..solving.engine import Engine, Session
from ..solving.feasibility import feasible_point, is_witness, quick_point
from ..solving.program import Program, Result, Status
from ..solving.progress import Progress
from ..solving.scaling import LINEAR_MAGNITUDE
from .certificate import certify
from .objectives import BoundResult, Objectives
from .precision import Precision


class LpTightener:
    """A batch in a solver that stays warm. Each block is scaled by its own power of two."""

    def __init__(self, batch: BlockBatch, precision: Precision) -> None:
        self.batch, self.precision = batch, precision
        self._session: Session | None = None
        self._point: Floats | None = None
        polytope, size = batch.polytope, np.zeros(batch.blocks)
        np.maximum.at(size, batch.row_block, finite_size(polytope.row_lower, polytope.row_upper))
        np.maximum.at(size, batch.column_block, precision.column_size)
        size[size == 0] = 1
        unit = power_of_two(size / size.clip(1, LINEAR_MAGNITUDE))
        self._row_unit, self._unit = unit[batch.row_block], unit[batch.column_block]

    def minimise(self, objectives: Objectives, engine: Engine, progress: Progress) -> BoundResult:
        """Each objective's bound, tightened as far as time allows. Raises ``Infeasible``."""
        run = _Run(objectives, self, progress)
        if not len(objectives) and quick_point(self.batch.polytope) is not None:
            return BoundResult(run.bound, run.tight, True)
        if self._point is None and not self._start(engine):
            return BoundResult(run.bound, run.tight, False)
        if np.isinf(run.bound).any():
            run.close(self._unbounded(objectives, engine, progress), tight=True)
        run.visit(self._point)
        self._solve_together(run, engine)
        self._solve_singly(run, engine)
        return BoundResult(run.bound, run.tight, True)

    def _start(self, engine: Engine) -> bool:
        """Find a first point. Raises ``Infeasible``, or returns False if time runs out."""
        polytope = self.batch.polytope
        # Errors that a solver cannot see would only turn its equations into narrow ranges.
        seen = polytope.error > LP_UNSEEN * self._row_unit
        stated = replace(polytope, error=polytope.error * seen).with_roundoff()
        result = self._open(stated, engine)
        if result.status is Status.TIME_LIMIT and engine.time_left <= 0:
            return False
        self._point = result.point
        if result.status is not Status.OPTIMAL or not is_witness(polytope, result.point):
            self._point = feasible_point(polytope, engine)
            if result.status is not Status.OPTIMAL:
                self._open(stated.through_point(self._point), engine)
        return True

    def _open(self, polytope: Polytope, engine: Engine) -> Result:
        rows = polytope.row_lower / self._row_unit, polytope.row_upper / self._row_unit
        box = polytope.lower / self._unit, polytope.upper / self._unit
        zeros = np.zeros(len(self._unit))
        scaled = Polytope(polytope.matrix, *rows, *box, polytope.error / self._row_unit)
        self._session = engine.open(Program(scaled, zeros))
        return self._attempt(zeros, engine)

    def _attempt(self, cost: Floats, engine: Engine) -> Result:
        assert self._session is not None
        if (left := engine.time_left) <= 0:
            return Result(Status.TIME_LIMIT)
        result = self._session.attempt(cost, left)
        return result if result.point is None else replace(result, point=result.point * self._unit)

    def _unbounded(self, objectives: Objectives, engine: Engine, progress: Progress) -> Ints:
        """The objectives that fall along some direction of recession."""
        polytope, chosen = self.batch.polytope, np.flatnonzero(np.isinf(objectives.bound))
        rows = (np.where(np.isinf(e), e, 0.0) for e in (polytope.row_lower, polytope.row_upper))
        box = (np.where(np.isinf(e), np.sign(e), 0.0) for e in (polytope.lower, polytope.upper))
        cone = Polytope(polytope.matrix, *rows, *box, np.zeros(polytope.shape[0]))  # type: ignore[call-arg]
        falling = objectives[chosen]
        enough = -RECESSION_SLOPE * largest_in_rows(falling.matrix)
        # A point that reaches this bound ends the search, and a certificate raises it to zero.
        solver = LpTightener(replace(self.batch, polytope=cone), Precision(cone))
        bound, tight, _ = solver.minimise(replace(falling, bound=enough), engine, progress.muted())
        return chosen[np.flatnonzero(tight & (bound == enough))]

    def _solve_together(self, run: _Run, engine: Engine) -> None:
        """Minimise all open objectives of one sign at once, while that beats single LPs."""
        matrix, random = run.objectives.matrix, np.random.default_rng(0)
        for sign in (1, -1):
            group = np.isfinite(run.bound) & (np.sign(matrix.data[matrix.indptr[:-1]]) == sign)
            while not run.progress.stopped:
                chosen = np.flatnonzero(group & run.open)
                blocks = np.count_nonzero(np.bincount(run.objectives.block[chosen]))
                if len(chosen) <= 3 * blocks:
                    break
                result = self._attempt(
                    run.cost(chosen, random.uniform(0.5, 1, len(chosen))), engine
                )
                if result.status is not Status.OPTIMAL or run.visit(result.point) < 3 * blocks:
                    break

    def _solve_singly(self, run: _Run, engine: Engine) -> None:
        batch, objectives = self.batch, run.objectives
        order, entries = np.argsort(objectives.block, kind="stable"), []
        solved = np.zeros(len(order), dtype=bool)
        while len(order := order[run.open[order]]) and not run.progress.stopped:
            chosen = order[np.diff(objectives.block[order], prepend=-1) > 0]
            result = self._attempt(run.cost(chosen, 1.0), engine)
            if engine.time_left <= 0:
                break
            if result.status is Status.OPTIMAL:
                run.visit(result.point)
            run.close(chosen := chosen[run.open[chosen]], tight=False)
            if len(chosen) and result.status is Status.OPTIMAL and result.duals is not None:
                owner = np.full(batch.blocks, -1)
                owner[objectives.block[chosen]], solved[chosen] = chosen, True
                owner = owner[batch.row_block]
                rows = np.flatnonzero((np.abs(result.duals) > LP_DUAL_ZERO) & (owner >= 0))
                entries.append((owner[rows], rows, result.duals[rows]))
        if entries:
            owner, rows, values = map(np.concatenate, zip(*entries, strict=True))
            duals = matrix_of(owner, rows, values, (len(solved), len(batch.rows)))[solved]
            bound, tolerance = certify(self.precision, objectives.matrix[solved], duals)
            run.bound[solved] = np.maximum(run.bound[solved], bound)
            run.tight[solved] = (run.best - run.bound - run.tolerance)[solved] <= tolerance


class _Run:
    """What is known of some objectives so far. ``best`` is their least value at any witness."""

    def __init__(self, objectives: Objectives, solver: LpTightener, progress: Progress) -> None:
        self.objectives, self.progress, self._solver = objectives, progress, solver
        self.bound, self.best = objectives.bound.copy(), np.full(len(objectives), np.inf)
        self.tight: Mask = np.zeros(len(objectives), dtype=bool)
        self.open, self._owner = ~self.tight, entry_rows(objectives.matrix)
        self.tolerance = solver.precision.of_objectives(objectives.matrix)

    def cost(self, chosen: Ints, weights: Floats | float) -> Floats:
        """The weighted sum of some objectives."""
        matrix, factors = self.objectives.matrix, np.zeros(len(self.bound))
        factors[chosen] = weights
        return sums_by(matrix.indices, matrix.data * factors[self._owner], matrix.shape[1])

    def visit(self, point: Floats | None) -> int:
        """Count the bounds that a point reaches, in the blocks where it is feasible."""
        assert point is not None
        batch = self._solver.batch
        missed = mask_of(batch.row_block[self._solver.precision.violated(point)], batch.blocks)
        values = self.objectives.matrix @ point
        np.minimum(self.best, values, out=self.best, where=~missed[self.objectives.block])
        reached = np.flatnonzero(self.open & (self.best <= self.bound + self.tolerance))
        self.close(reached, tight=True)
        return len(reached)

    def close(self, chosen: Ints, *, tight: bool) -> None:
        """Give no more work to some objectives."""
        self.open[chosen], self.tight[chosen] = False, tight
        self.progress.advance(len(chosen) * tight)
