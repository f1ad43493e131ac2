"""Bound tightening by a compiled simplex method that is made for many short solves.

A general solver spends time in proportion to the whole table on every objective, though moving one
figure to its limit touches few others. Here the work is that of the figures that move. No limit is
ever relaxed, so small sums keep their own precision beside huge ones.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    inverse,
    largest_in_rows,
    scaled_rows,
    selection_matrix,
)
from ..linear.exactness import power_of_two
from ..solving.engine import Engine
from ..solving.progress import Progress
from .basis import Sparse, compressed, new_etas, new_vector
from .certificate import certify
from .objectives import BoundResult, Objectives
from .pivoting import (
    FULL,
    OPTIMAL,
    REACHED,
    STEPS,
    TOUCHED,
    UNBOUNDED,
    UPDATES_LEFT,
    State,
    minimise_each,
)
from .precision import Precision

WORK = 1_000_000  # variables touched between looks at the clock and at the point's accuracy
UPDATES = 100  # the fewest pivots between inversions of the basis; a large one is kept longer
# Where a step touches this share of the rows, and this many, a general solver's pivots are better.
DENSE_SHARE, DENSE_COUNT = 0.06, 60


class Simplex:
    """One polytope, with the point and the basis at which the last objective left it."""

    def __init__(self, precision: Precision) -> None:
        self.precision, polytope = precision, precision.polytope.with_roundoff()
        height, width = polytope.shape
        matrix = sparse.hstack([polytope.matrix, sparse.eye_array(height)], format="csr")
        self._lower = np.append(polytope.lower, -polytope.row_upper)
        self._upper = np.append(polytope.upper, -polytope.row_lower)
        point = np.zeros(width + height).clip(self._lower, self._upper)
        most = height + max(UPDATES, height // 30)
        self._state = State(
            columns=compressed(matrix.tocsc()),
            rows=compressed(matrix),
            lower=self._lower.copy(),
            upper=self._upper.copy(),
            point=point,
            least=point.copy(),
            most=point.copy(),
            slack_limits=np.stack([self._lower[width:], self._upper[width:]]),
            basic=np.arange(width, width + height, dtype=np.int32),
            row_of=np.arange(-width, height, dtype=np.int32).clip(-1),
            etas=new_etas(height, most, 4 * matrix.nnz),
            sums=np.zeros(most),
            costs=new_vector(width + height),
            move=new_vector(height),
            duals=new_vector(height),
            counts=np.zeros(3, dtype=np.int64),
            whole=precision.exact,
        )
        self._feasible = False

    @property
    def dense(self) -> bool:
        """Whether steps have touched much of the table, as in a cube with all its margins."""
        steps, touched = self._state.counts[[STEPS, TOUCHED]]
        return bool(touched > steps * max(DENSE_COUNT, DENSE_SHARE * len(self._state.basic)))

    def minimise(
        self, objectives: Objectives, engine: Engine, progress: Progress, *, persist: bool = False
    ) -> BoundResult:
        """Tighten each objective's bound while time allows; if ``dense``, only with ``persist``."""

        def going() -> bool:
            return engine.time_left > 0 and not progress.stopped and (persist or not self.dense)

        # Maxima come first, as each of their points puts other figures at their minima.
        matrix, count = objectives.matrix, len(objectives)
        order = np.argsort(matrix.data[matrix.indptr[:-1]] > 0, kind="stable")
        factor = 1 / power_of_two(largest_in_rows(matrix))[order].clip(max=1)
        matrix, bound = scaled_rows(matrix[order], factor), objectives.bound[order] * factor
        tolerance, tight = self.precision.of_objectives(matrix), np.zeros(count, dtype=bool)
        run, done, most = _Run(matrix, bound + tolerance), 0, count
        while self._restore(going) and done < count and going():
            end, duals = self._advance(run, done, min(done + most, count))
            at = np.arange(done, end)
            solved = at[(run.status[at] == OPTIMAL) & np.isinf(run.bounds[at])]
            if len(solved):
                run.bounds[solved], more = certify(
                    self.precision, matrix[solved], duals[solved - done]
                )
                run.values[solved] -= more
            bound[at] = np.maximum(bound[at], run.bounds[at])
            self._feasible = not self._violated().any()
            if not self._feasible and len(at) > 1:  # roundoff has built up: go in shorter runs
                most = len(at) // 4 + 1
                continue
            reached = run.values[at] <= bound[at] + tolerance[at]
            credible = (run.status[at] != UNBOUNDED) | np.isinf(bound[at])
            tight[at] = reached & credible & self._feasible
            progress.advance(np.count_nonzero(tight[at]))
            done, most = end, min(2 * most, count)
        back = inverse(order)
        return BoundResult((bound / factor)[back], tight[back], self._feasible)

    def _violated(self) -> Mask:
        return self.precision.violated(self._state.point[: self.precision.polytope.shape[1]])

    def _restore(self, going: Callable[[], bool]) -> bool:
        """Phase one. A row that is not met has its limits stretched to the point, and is then
        moved back as an objective of its own. If it cannot be, there is no feasible point."""
        if self._feasible:
            return True
        state, polytope = self._state, self.precision.polytope
        width = polytope.shape[1]
        state.point[width:] = -(polytope.matrix @ state.point[:width])
        np.minimum(self._lower, state.point, out=state.lower)
        np.maximum(self._upper, state.point, out=state.upper)
        target = state.point.clip(self._lower, self._upper)
        slacks = np.flatnonzero(target != state.point)
        # Small sums go first, so that any roundoff is left with the large ones.
        slacks = slacks[np.argsort(self.precision.rows[slacks - width], kind="stable")]
        signs = np.sign(state.point - target)[slacks]
        run, done = _Run(selection_matrix(slacks, len(target), signs), signs * target[slacks]), 0
        while done < len(slacks) and going():
            done, _ = self._advance(run, done, len(slacks))
        state.least[:] = state.most[:] = state.point
        self._feasible = not self._violated().any()
        return self._feasible

    def _advance(self, run: _Run, first: int, last: int) -> tuple[int, Matrix]:
        """How far some objectives got, and the duals of those that need a certificate."""
        state, height = self._state, len(self._state.basic)
        work = min(WORK, 5_000 + state.counts[TOUCHED] // 2)  # a dense table shows early
        starts, places = np.zeros(last - first + 1, np.int32), np.empty(height + WORK, np.int32)
        duals, found = Sparse(starts, places, np.empty(len(places))), run.found
        end = minimise_each(state, run.objectives, run.enough, first, last, work, *found, duals)
        if end < last and run.status[end] == FULL:
            etas = new_etas(height, len(state.sums), 2 * len(state.etas.owner))
            self._state = state._replace(etas=etas)
            state.counts[UPDATES_LEFT], run.status[end] = 0, REACHED
        starts = starts[: end - first + 1]
        entries = duals.values[: starts[-1]], places[: starts[-1]], starts
        return end, sparse.csr_array(entries, shape=(end - first, height))


class _Run:
    """Objectives, the value at which each may stop, and what the compiled loop found."""

    def __init__(self, matrix: Matrix, enough: Floats) -> None:
        self.objectives, self.enough = compressed(matrix), enough
        self.status: Ints = np.full(len(enough), REACHED, dtype=np.int32)
        self.values, self.bounds = np.full(len(enough), np.inf), np.full(len(enough), -np.inf)
        self.found = self.status, self.values, self.bounds
