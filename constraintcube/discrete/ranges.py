"""Ranges over every discrete choice: those of the relaxation, narrowed by integer programs."""

import time
from copy import copy
from dataclasses import replace

import numpy as np

from ..bounds.objectives import SplitObjectives
from ..bounds.ranges import LinearRanges, RangeOptions, Ranges
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    entry_rows,
    mask_of,
    pad_columns,
)
from ..linear.exactness import GRAIN, add_down, fractional, least, off_grid
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from .conflicts import integer_conflict_error
from .formulation import (
    DiscreteProblem,
    Formulation,
    IntegerInfeasible,
    formulate,
    refuse_unlimited,
)
from .milp import TOLERANCE, solve_milp, unit_of
from .mixed_integer import MixedIntegerSet

TIME_LIMIT = 10.0  # seconds of integer programs for one question, unless the user gives another
REACHED = 1e-6  # how near a point must come to a floor, relative to its size
KEPT = 50  # points remembered for each block


class MilpRanges(Ranges):
    """``Ranges`` whose ``tight`` means that some choice reaches the bound.

    The floor of a goal is the sum of its floors over the independent blocks. In a block with a
    choice the LP's floor stands until an integer program has proved a higher one.
    """

    def __init__(self, polytope: Polytope, essential: Mask, discrete: DiscreteProblem) -> None:
        super().__init__(polytope, essential)
        self.relaxed, self._question = LinearRanges(polytope, essential), discrete
        self._formulation: Formulation | None = None
        self._margin = True  # whether to allow for the solver's tolerance

    def formulation(self, engine: Engine) -> Formulation:
        """The choices, stated once."""
        if self._formulation is None:
            found = formulate(self._question, engine, ranges=self.relaxed)
            refuse_unlimited(self._question.problem, found)
            try:
                parts = found.blocks()
            except IntegerInfeasible:
                raise integer_conflict_error(self._question, engine) from None
            self._blocks = [_Block(part.space, part.columns) for part in parts]
            self._block_of = np.full(len(found.space.integer), len(parts))  # the last is the rest
            for at, part in enumerate(parts):
                self._block_of[part.columns] = at
            self._formulation = found
        return self._formulation

    @property
    def possible(self) -> bool:
        """Whether some choice is known to meet the constraints."""
        return self._formulation is not None and all(block.points for block in self._blocks)

    def without_margin(self, engine: Engine) -> MilpRanges:
        """These ranges, but with the integer programs' values as they come."""
        self.formulation(engine)
        bare = copy(self)
        bare._margin = False
        return bare

    def floors(self, matrix: Matrix, options: RangeOptions) -> tuple[Floats, Mask]:
        return self.tightened(matrix, np.full(matrix.shape[0], -np.inf), options)

    def tightened(
        self, matrix: Matrix, known: Floats, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        """Floors, given some that are ``known``, of goals that may use auxiliary columns."""
        space, count = self.formulation(options.engine).space.polytope, matrix.shape[0]
        rest, width = len(self._blocks), self.whole.shape[1]
        split = SplitObjectives.of(matrix, self._block_of)
        pieces, owner, block = split.matrix, split.owner, split.block
        pieces.sum_duplicates()
        bound, tight = least(pieces, space.lower, space.upper), block == rest
        plain = ~mask_of(entry_rows(pieces)[pieces.indices >= width], len(owner))
        bound[plain], tight[plain] = self.relaxed.floors(pad_columns(pieces[plain], width), options)
        only = np.bincount(owner, minlength=count)[owner] == 1
        bound[only] = np.maximum(bound[only], known[owner[only]])
        tight &= block == rest

        # Other solvers stop short of the optimum by default, which would void the guarantee.
        engine = options.engine.default().within(TIME_LIMIT)
        waiting = [at for at in np.flatnonzero(block < rest).tolist() if options.refine]
        if options.refine:
            self._check(engine)
        for done, at in enumerate(waiting):
            share = _share(engine, len(waiting) - done)
            bound[at], tight[at] = self._blocks[block[at]].bound(
                pieces, at, bound[at], share, margin=self._margin
            )
        total, tight = split.joined(bound, tight)
        return np.maximum(total, known), tight

    def _check(self, engine: Engine) -> None:
        """Find a point in each block: without one, no range of any block means anything."""
        unchecked = [block for block in self._blocks if not block.points]
        for done, block in enumerate(unchecked):
            share = _share(engine, len(unchecked) - done + 1)
            if (allowed := share.time_left) < 1.5 * block.failed_in:
                continue
            result = solve_milp(block.space, np.zeros(len(block.columns)), share)
            if result.impossible:
                raise integer_conflict_error(self._question, engine)
            if result.point is not None:
                block.points.append(result.point)
            else:
                block.failed_in = allowed


def _share(engine: Engine, left: int) -> Engine:
    """An engine for one of several searches, so that a hard one does not starve the others."""
    return replace(engine, deadline=time.time() + engine.time_left / min(left, 4))


class _Block:
    """An independent part of the choices, with the points and the floors found in it."""

    def __init__(self, space: MixedIntegerSet, columns: Ints) -> None:
        self.space, self.columns = space, columns
        self.points: list[Floats] = []
        self.failed_in = 0.0  # the seconds in which no point was found
        self._found: dict[tuple[bytes, bytes, bool], tuple[float, bool]] = {}
        polytope = space.polytope
        unit, error = unit_of(space), float(polytope.error.sum())
        self._error = TOLERANCE * unit + error  # how far an optimum may be off
        self._near = 2 * (TOLERANCE * min(unit, 1.0) + error)  # and still be called tight
        limits = np.append(polytope.row_lower, polytope.row_upper)
        self._on_grid = not (polytope.error.any() or off_grid(limits).any())

    def bound(
        self, objectives: Matrix, at: int, bound: float, engine: Engine, *, margin: bool
    ) -> tuple[float, bool]:
        """The floor of one of the goals, raised if time allows, and whether a point reaches it."""
        span = slice(*objectives.indptr[at : at + 2])
        places, factors = (
            np.searchsorted(self.columns, objectives.indices[span]),
            objectives.data[span],
        )
        key = places.tobytes(), factors.tobytes(), margin
        if key in self._found:
            return max(bound, self._found[key][0]), self._found[key][1]
        if not self.points:
            return bound, False
        largest, finished = float(np.abs(factors).max()), True

        def reaches(value: float) -> bool:
            return value <= bound or value - bound <= REACHED * abs(value) + self._near * largest

        best = min(float(point[places] @ factors) for point in self.points)
        if not reaches(best):
            cost = np.zeros(len(self.columns))
            cost[places] = factors
            result = solve_milp(self.space, cost, engine)
            best, finished = min(best, result.value), result.finished
            if result.point is not None:
                self.points = [result.point, *self.points[: KEPT - 1]]
            if finished and result.point is not None:
                exact = self._on_grid and not fractional(factors).any()
                error = self._error * largest + 1e-13 * abs(best)
                bound = max(bound, _safe(best, error, exact=exact, margin=margin))
        if finished:
            self._found[key] = bound, reaches(best)
        return bound, reaches(best)


def _safe(value: float, error: float, *, exact: bool, margin: bool) -> float:
    """A floor from an integer program's optimum, which has no certificate and a tolerance.

    Where the data lie on the grid of eighths, a value that is all but on it is taken to be so.
    """
    if np.isinf(value):
        return value
    nearest = round(value * GRAIN) / GRAIN
    if abs(value - nearest) <= error < 1 / (4 * GRAIN) and (exact or not (margin or nearest)):
        return nearest
    return float(add_down(np.array(value), np.array(-error))) if margin else value
