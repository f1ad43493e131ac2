"""Minimise many linear goals over one pack of blocks, with far fewer LPs than goals.

Each goal starts with a *floor*, a valid lower bound. Any feasible point that reaches the floor
proves it tight, so many goals are first pushed at once. What stays open is solved singly, one
goal from each block in the same warm LP, and its floor is raised by a certificate.
"""

from dataclasses import replace

import numpy as np

from ..errors import SolverError
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    entry_rows,
    finite_size,
    largest_in_rows,
    matrix_of,
    sums_by,
)
from ..linear.blocks import BlockBatch
from ..linear.exactness import power_of_two
from ..linear.polytope import Polytope
from ..solving.engine import Engine, Session
from ..solving.feasibility import feasible_point, is_witness, quick_point
from ..solving.program import Program, Result, Status
from ..solving.progress import Progress
from ..solving.scaling import LINEAR_MAGNITUDE
from .certificate import certify
from .objectives import BoundResult, Objectives

REACHED = 1e-9  # how near a point must come to a floor, relative to its size
SOLVED = 1e-6  # how near a certificate must come to its LP's value


class LpTightener:
    """A pack in a solver that stays warm. Each block is scaled by its own power of two."""

    def __init__(self, pack: BlockBatch) -> None:
        self.pack = pack
        self._session: Session | None = None
        self._point: Floats | None = None
        polytope, size = pack.polytope, np.zeros(pack.blocks)
        np.maximum.at(size, pack.row_block, finite_size(polytope.row_lower, polytope.row_upper))
        np.maximum.at(size, pack.column_block, finite_size(polytope.lower, polytope.upper))
        size[size == 0] = 1
        self._unit = power_of_two(size / size.clip(1, LINEAR_MAGNITUDE))

    def minimise(self, goals: Objectives, engine: Engine, watch: Progress) -> BoundResult:
        """Each goal's floor, raised as far as time allows, and whether it is tight."""
        floor, done = goals.floor.copy(), np.zeros(len(goals.floor), dtype=bool)
        if not len(floor) and quick_point(self.pack.polytope) is not None:
            return BoundResult(floor, done, True)
        if self._point is None and not self._start(engine):
            return BoundResult(floor, done, False)
        if np.isinf(floor).any():
            done[self._endless(goals, engine, watch)] = True
        run = _Run(goals, self._noise(goals), done, watch)
        run.visit(self._point)
        self._push(run, engine)
        self._solve_singly(run, engine)
        return BoundResult(run.floor, run.tight, True)

    def _noise(self, goals: Objectives) -> Floats:
        """How far the solver's tolerance and the rows' errors may move each goal."""
        pack = self.pack
        doubt = np.bincount(pack.row_block, pack.polytope.error, pack.blocks)
        noise = (2e-8 * self._unit + np.minimum(4 * doubt, 1e-6 * self._unit))[goals.block]
        return noise * largest_in_rows(goals.matrix)  # type: ignore[no-any-return]

    def _start(self, engine: Engine) -> bool:
        """Find a first point. Raises ``Infeasible``, or returns False if time runs out."""
        polytope = self.pack.polytope
        # Errors that a solver cannot see would only turn its equations into narrow ranges.
        seen = polytope.error > 1e-9 * self._unit[self.pack.row_block]
        stated = replace(polytope, error=polytope.error * seen).with_roundoff()
        result = self._open(stated, engine)
        if result.status is Status.TIME_LIMIT:
            return False
        if result.status is not Status.OPTIMAL or not is_witness(polytope, result.point):
            point = feasible_point(polytope, engine)
            if result.status is not Status.OPTIMAL:
                result = Result(self._open(stated.through_point(point), engine).status, point)
        self._point = result.point
        return True

    def _open(self, polytope: Polytope, engine: Engine) -> Result:
        down, across = self._unit[self.pack.row_block], self._unit[self.pack.column_block]
        rows = polytope.row_lower / down, polytope.row_upper / down
        box = polytope.lower / across, polytope.upper / across
        scaled = Polytope(polytope.matrix, *rows, *box, polytope.error / down)
        self._session = engine.open(Program(scaled, np.zeros(len(across))))
        self._across = across if (across != 1).any() else None
        return self._attempt(np.zeros(len(across)), engine)

    def _attempt(self, cost: Floats, engine: Engine) -> Result:
        assert self._session is not None
        if (left := engine.time_left) <= 0:
            return Result(Status.TIME_LIMIT)
        result = self._session.attempt(cost, left)
        if result.point is None or self._across is None:
            return result
        return replace(result, point=result.point * self._across)

    def _endless(self, goals: Objectives, engine: Engine, watch: Progress) -> Ints:
        """The goals that fall for ever: those that fall along some direction of recession."""
        polytope, chosen = self.pack.polytope, np.flatnonzero(np.isinf(goals.floor))
        rows = (np.where(np.isinf(e), e, 0.0) for e in (polytope.row_lower, polytope.row_upper))
        box = (np.where(np.isinf(e), np.sign(e), 0.0) for e in (polytope.lower, polytope.upper))
        cone = Polytope(polytope.matrix, *rows, *box, np.zeros(polytope.shape[0]))  # type: ignore[call-arg]
        falling = goals[chosen]
        enough = -SOLVED * largest_in_rows(falling.matrix)
        # A point that reaches this floor ends the search, and a certificate raises it to zero.
        floor, tight, _ = LpTightener(replace(self.pack, polytope=cone)).minimise(
            replace(falling, floor=enough), engine, watch.muted()
        )
        undecided = ~tight & (floor == enough)
        if undecided.any() and engine.time_left > 0 and not watch.stopped:
            raise SolverError("The solver could not tell whether a range has a limit.")
        return chosen[np.flatnonzero(tight & (floor == enough))]

    def _push(self, run: _Run, engine: Engine) -> None:
        """Push all open goals of one sign at once, while that closes more than singles would."""
        goals, random = run.goals, np.random.default_rng(0)
        first = goals.matrix.data[goals.matrix.indptr[:-1]]
        groups = [np.isfinite(run.floor) & (np.sign(first) == sign) for sign in (1, -1)]
        for group in groups:
            while not run.watch.stopped:
                chosen = np.flatnonzero(group & run.open)
                blocks = np.count_nonzero(np.bincount(goals.block[chosen]))
                if len(chosen) <= 3 * blocks:
                    break
                weights = np.zeros(len(group))
                weights[chosen] = random.uniform(0.5, 1, len(chosen))
                result = self._attempt(run.cost(weights), engine)
                if result.status is not Status.OPTIMAL or run.visit(result.point) < 3 * blocks:
                    break

    def _solve_singly(self, run: _Run, engine: Engine) -> None:
        pack, goals = self.pack, run.goals
        order = np.argsort(goals.block, kind="stable")
        owners, rows, values, solved = [], [], [], np.zeros(len(order), dtype=bool)
        while len(order := order[run.open[order]]) and not run.watch.stopped:
            chosen = order[np.diff(goals.block[order], prepend=-1) > 0]
            weights = np.zeros(len(solved))
            weights[chosen] = 1
            result = self._attempt(run.cost(weights), engine)
            if result.status is Status.TIME_LIMIT or engine.time_left <= 0:
                break
            if result.status is Status.OPTIMAL:
                run.visit(result.point)
            chosen = chosen[run.open[chosen]]
            run.close(chosen)
            if len(chosen) and result.status is Status.OPTIMAL and result.duals is not None:
                owner = np.full(pack.blocks, -1)
                owner[goals.block[chosen]] = chosen
                live = np.flatnonzero(np.abs(result.duals) > 1e-13)
                live = live[owner[pack.row_block[live]] >= 0]
                owners.append(owner[pack.row_block[live]])
                rows.append(live)
                values.append(result.duals[live])
                solved[chosen] = True
        if solved.any():
            shape = (len(solved), pack.polytope.shape[0])
            owner, row, value = (np.concatenate(parts) for parts in (owners, rows, values))
            duals = matrix_of(owner, row, value, shape)
            run.raise_floors(solved, certify(pack.polytope, goals.matrix, duals)[solved])


class _Run:
    """What is known of some goals so far."""

    def __init__(self, goals: Objectives, noise: Floats, done: Mask, watch: Progress) -> None:
        self.goals, self.watch, self._noise = goals, watch, noise
        self.floor, self.tight, self.open = goals.floor.copy(), done, ~done
        self._owner = entry_rows(goals.matrix)
        self._best = np.full(len(noise), np.inf)
        self._enough = self.floor + noise + REACHED * finite_size(self.floor)
        watch.advance(np.count_nonzero(done))

    def cost(self, weights: Floats) -> Floats:
        """The weighted sum of the goals."""
        matrix = self.goals.matrix
        return sums_by(matrix.indices, matrix.data * weights[self._owner], matrix.shape[1])

    def visit(self, point: Floats | None) -> int:
        """Note a feasible point, and count the goals that it shows to be tight."""
        np.minimum(self._best, self.goals.matrix @ point, out=self._best)
        reached = np.flatnonzero(self.open & (self._best <= self._enough))
        self.tight[reached] = True
        self.close(reached)
        return len(reached)

    def close(self, goals: Ints) -> None:
        self.open[goals] = False
        self.watch.advance(len(goals))

    def raise_floors(self, chosen: Mask, certified: Floats) -> None:
        self.floor[chosen] = floor = np.maximum(self.floor[chosen], certified)
        best = self._best[chosen]
        self.tight[chosen] = best - floor <= 100 * self._noise[chosen] + SOLVED * np.abs(best)
