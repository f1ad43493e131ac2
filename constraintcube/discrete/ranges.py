"""Ranges over every discrete choice: those of the LP relaxation, tightened by MILPs."""

from copy import copy

import numpy as np

from ..bounds.objectives import SplitObjectives
from ..bounds.ranges import LinearRanges, RangeOptions, Ranges
from ..linear.arrays import Floats, Ints, Mask, Matrix, entry_rows, mask_of, pad_columns, sums_by
from ..linear.exactness import GRAIN, add_down, fractional, least, off_grid
from ..linear.polytope import Polytope
from ..linear.tolerances import MILP_GAP, SUM_ROUNDOFF
from ..solving.engine import Engine
from .conflicts import integer_conflict_error
from .formulation import DiscreteProblem, Formulation
from .milp import solve_milp, unit_of
from .mixed_integer import IntegerInfeasible, Part

TIME_LIMIT = 10.0  # seconds of MILPs for one query, unless the user gives another
REACHED = 1e-6  # how near a point must come to a bound, relative to its size
KEPT = 50  # witnesses remembered for each block
SHARES = 4  # a search gets at least a quarter of the time left, and no more if others wait


class MilpRanges(Ranges):
    """``Ranges`` whose ``tight`` means that some choice attains the bound.

    An objective's lower bound is the sum of its bounds over the independent blocks. In a block
    with a choice the LP's bound stands until a MILP has proved a higher one.
    """

    def __init__(self, polytope: Polytope, essential: Mask, discrete: DiscreteProblem) -> None:
        super().__init__(polytope, essential)
        self.relaxed, self._discrete = LinearRanges(polytope, essential), discrete
        self._milp: Formulation | None = None
        self._margin = True  # whether to allow for the solver's tolerance

    def formulation(self, engine: Engine) -> Formulation:
        """The MILP, built once."""
        if self._milp is None:
            milp = Formulation(self._discrete, engine, ranges=self.relaxed)
            milp.require_big_m()
            try:
                self._blocks = [_Block(part) for part in milp.space.blocks(milp.first_row)]
            except IntegerInfeasible:
                raise integer_conflict_error(self._discrete, engine) from None
            self._block_of = np.full(milp.space.width, len(self._blocks))  # the last is the rest
            for at, block in enumerate(self._blocks):
                self._block_of[block.columns] = at
            self._milp = milp
        return self._milp

    @property
    def feasible(self) -> bool:
        """Whether some choice is known to meet the constraints."""
        return self._milp is not None and all(block.witnesses for block in self._blocks)

    def without_margin(self, engine: Engine) -> MilpRanges:
        """These ranges, but with the MILPs' optimal values as they come."""
        self.formulation(engine)
        bare = copy(self)
        bare._margin = False
        return bare

    def lower_bounds(self, matrix: Matrix, options: RangeOptions) -> tuple[Floats, Mask]:
        return self.tighten(matrix, np.full(matrix.shape[0], -np.inf), options)

    def tighten(self, matrix: Matrix, known: Floats, options: RangeOptions) -> tuple[Floats, Mask]:
        """Tighten ``known`` lower bounds of objectives, which may use auxiliary columns."""
        box, width = self.formulation(options.engine).space.polytope, self.polytope.shape[1]
        split = SplitObjectives.of(matrix, self._block_of)
        pieces, owner, continuous = split.matrix, split.owner, split.block == len(self._blocks)
        pieces.sum_duplicates()
        bound, tight = least(pieces, box.lower, box.upper), continuous.copy()
        plain = ~mask_of(entry_rows(pieces)[pieces.indices >= width], len(owner))
        bound[plain], tight[plain] = self.relaxed.lower_bounds(
            pad_columns(pieces[plain], width), options
        )
        only = np.bincount(owner, minlength=len(known))[owner] == 1
        bound[only] = np.maximum(bound[only], known[owner[only]])
        tight &= continuous
        if options.refine:
            # Other solvers stop short of the optimum by default, which would void the guarantee.
            engine = options.engine.default().within(TIME_LIMIT)
            self._find_witnesses(engine)
            waiting = np.flatnonzero(~continuous)
            for done, at in enumerate(waiting):
                block, span = self._blocks[split.block[at]], slice(*pieces.indptr[at : at + 2])
                terms = np.searchsorted(block.columns, pieces.indices[span]), pieces.data[span]
                brief = engine.share(1 / min(len(waiting) - done, SHARES))
                bound[at], tight[at] = block.tighten(*terms, bound[at], brief, margin=self._margin)
        total, tight = split.joined(bound, tight)
        return np.maximum(total, known), tight

    def _find_witnesses(self, engine: Engine) -> None:
        """Find a point in each block: without one, no range of any block means anything."""
        unchecked = [block for block in self._blocks if not block.witnesses]
        for done, block in enumerate(unchecked):
            brief = engine.share(1 / min(len(unchecked) - done + 1, SHARES))
            if (allowed := brief.time_left) < 1.5 * block.time_spent:
                continue
            if (result := solve_milp(block.space, None, brief)).infeasible:
                raise integer_conflict_error(self._discrete, engine)
            block.time_spent = allowed
            if result.point is not None:
                block.witnesses.append(result.point)


class _Block:
    """An independent block of the MILP, with the witnesses and the bounds found in it."""

    def __init__(self, part: Part) -> None:
        self.space, self.columns, polytope = part.space, part.columns, part.space.polytope
        self.witnesses: list[Floats] = []
        self.time_spent = 0.0  # the seconds allowed for the last search for a first witness
        self._found: dict[tuple[bytes, bytes, bool], tuple[float, bool]] = {}
        unit, error = unit_of(self.space), float(polytope.error.sum())
        self._error = MILP_GAP * unit + error  # how far an optimum may be off
        self._near = 2 * (MILP_GAP * min(unit, 1.0) + error)  # and still be called tight
        limits = np.append(polytope.row_lower, polytope.row_upper)
        self._on_grid = not (polytope.error.any() or off_grid(limits).any())

    def tighten(
        self, columns: Ints, factors: Floats, bound: float, engine: Engine, *, margin: bool
    ) -> tuple[float, bool]:
        """An objective's lower bound, tightened if time allows, and whether a point attains it."""
        key = columns.tobytes(), factors.tobytes(), margin
        if key in self._found:
            return max(bound, self._found[key][0]), self._found[key][1]
        if not self.witnesses:
            return bound, False
        largest, finished = float(np.abs(factors).max()), True

        def attains(value: float) -> bool:
            return value <= bound or value - bound <= REACHED * abs(value) + self._near * largest

        best = min(float(point[columns] @ factors) for point in self.witnesses)
        if not attains(best):
            result = solve_milp(self.space, sums_by(columns, factors, self.space.width), engine)
            best, finished = min(best, result.value), result.finished
            if result.point is not None:
                self.witnesses = [result.point, *self.witnesses[: KEPT - 1]]
            if finished and result.point is not None:
                exact = self._on_grid and not fractional(factors).any()
                error = self._error * largest + SUM_ROUNDOFF * abs(best)
                bound = max(bound, _safe(best, error, exact=exact, margin=margin))
        if finished:
            self._found[key] = bound, attains(best)
        return bound, attains(best)


def _safe(value: float, error: float, *, exact: bool, margin: bool) -> float:
    """A lower bound from a MILP's optimum, which has a tolerance and no certificate.

    Where the data lie on the grid of eighths, a value that is all but on it is taken to be so.
    """
    if np.isinf(value):
        return value
    nearest = round(value * GRAIN) / GRAIN
    if abs(value - nearest) <= error < 1 / (4 * GRAIN) and (exact or not (margin or nearest)):
        return nearest
    return float(add_down(np.array(value), np.array(-error))) if margin else value
