"""Ranges over every discrete choice: those of the LP relaxation, tightened by MILPs."""

from contextlib import suppress
from copy import copy

import numpy as np
from scipy import sparse

from ..bounds.objectives import SplitObjectives
from ..bounds.precision import Precision
from ..bounds.ranges import LinearRanges, RangeOptions, Ranges
from ..linear.arrays import Floats, Ints, Mask, Matrix, entry_rows, mask_of, pad_columns, sums_by
from ..linear.exactness import GRAIN, add_down, fractional, least
from ..linear.polytope import Polytope
from ..linear.propagation import Infeasible
from ..linear.tolerances import DECIMAL_BY_CHANCE, MILP_GAP, SUM_ROUNDOFF, TIGHT_ABSOLUTE
from ..solving.engine import Engine
from .conflicts import integer_conflict_error
from .formulation import DiscreteProblem, Formulation
from .milp import branch_on_point, solve_milp, unit_of
from .mixed_integer import IntegerInfeasible, Part

TIME_LIMIT = 10.0  # seconds of MILPs for one query, unless the user gives another
MOST_BRANCHES = 200  # indicators, up to which a choice is checked for being the only one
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
                parts, step = milp.space.blocks(milp.first_row), self._discrete.step
            except IntegerInfeasible:
                raise integer_conflict_error(self._discrete, engine) from None
            self._blocks = [_Block(part, step) for part in parts]
            self._block_of = np.full(milp.space.width, len(self._blocks))  # the last is the rest
            for at, block in enumerate(self._blocks):
                self._block_of[block.columns] = at
            self._milp = milp
        return self._milp

    @property
    def feasible(self) -> bool:
        """Whether some choice is known to meet the constraints."""
        return self._milp is not None and all(block.witnesses for block in self._blocks)

    def varies(self, columns: Ints, widths: Floats) -> bool:
        """Whether two witnesses differ in one of the columns by more than its width."""
        spread = np.zeros(len(self._block_of))
        for block in self._blocks:
            spread[block.columns] = np.ptp(block.witnesses, axis=0)
        return bool((spread[columns] > widths).any())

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

    def __init__(self, part: Part, step: float) -> None:
        self.space, self.columns, polytope = part.space, part.columns, part.space.polytope
        self.witnesses: list[Floats] = []
        self.time_spent = 0.0  # the seconds allowed for the last search for a first witness
        self._found: dict[tuple[bytes, bytes, bool], tuple[float, bool]] = {}
        self._only_choice: list[LinearRanges | None] = []  # empty until it is looked for
        self._roundoff = float(polytope.error.sum())
        self._error = MILP_GAP * unit_of(self.space) + self._roundoff  # of an optimal value
        self._precision = Precision(polytope)
        self._steps = GRAIN if self._precision.exact else GRAIN * round(1 / step) if step else 0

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
        near = float((np.abs(factors) * self._precision.columns[columns]).max())
        near = min(near + 2 * self._roundoff * largest, TIGHT_ABSOLUTE * largest)
        best = min(float(point[columns] @ factors) for point in self.witnesses)
        if best > bound + near:
            cost = sums_by(columns, factors, self.space.width)
            result = solve_milp(self.space, cost, engine)
            best, finished = min(best, result.value), result.finished
            if result.point is not None:
                self.witnesses = [result.point, *self.witnesses[: KEPT - 1]]
            if finished and result.point is not None and best > -np.inf:
                error = self._error * largest + SUM_ROUNDOFF * abs(best)
                if margin:
                    bound = max(bound, self._proved(cost, best, error, engine))
                else:  # a ratio's root needs an exact zero
                    bound = max(bound, best * (abs(best) > error or error > 1 / (4 * GRAIN)))
            # Only a point attains a bound: the solver's optimal value may be off by its tolerance.
            if best > -np.inf:
                best = min(float(point[columns] @ factors) for point in self.witnesses)
        tight = bool(best <= bound + near)
        if finished:
            self._found[key] = bound, tight
        return bound, tight

    def _proved(self, cost: Floats, value: float, error: float, engine: Engine) -> float:
        """A lower bound from a MILP's optimal value, which has an error and no certificate.

        Decimal data put vertices on a grid of eighths of their step. If that is much coarser than
        the error, a value on it is exact. Otherwise an LP certifies the bound if only one choice is
        feasible, and failing that the error is a margin.
        """
        if self._steps and error * self._steps < 1 / 4 and not fractional(cost).any():
            nearest = round(value * self._steps) / self._steps
            if abs(value - nearest) <= min(error, DECIMAL_BY_CHANCE / self._steps):
                return nearest
        self._only_choice = self._only_choice or [self._ranges_of_only_choice(engine)]
        bound = add_down(np.array([value]), np.array([-error]))
        if ranges := self._only_choice[0]:
            objective = sparse.csr_array(cost[None, :])
            bound = bound.clip(ranges.lower_bounds(objective, RangeOptions(engine))[0])
        return float(bound[0])

    def _ranges_of_only_choice(self, engine: Engine) -> LinearRanges | None:
        """The ranges under the witnesses' choice, if no other choice is feasible."""
        choices = np.array(self.witnesses)[:, self.space.indicator]
        if np.ptp(choices, axis=0).any() or np.count_nonzero(choices[0]) > MOST_BRANCHES:
            return None
        nodes = branch_on_point(self.space, self.witnesses[0])
        polytope = next(nodes).polytope
        with suppress(Infeasible):  # a witness is feasible only to a tolerance
            if all(solve_milp(node, None, engine).infeasible for node in nodes):
                ranges = LinearRanges(polytope, np.ones(polytope.shape[0], dtype=bool))
                ranges.of_columns(np.empty(0, dtype=int), RangeOptions(engine))
                return ranges
        return None
