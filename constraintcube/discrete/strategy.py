"""Estimate, bound and diagnose a problem that has unlabeled records or disjunctions."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..bounds.explain import Explanation
from ..bounds.precision import resolution
from ..bounds.queries import RangeSolver
from ..bounds.ranges import Intervals, RangeOptions
from ..conflicts.conflict import raising_conflicts
from ..conflicts.diagnosis import Diagnosis, diagnose, known_count
from ..cube.data import CubeData
from ..errors import ConflictError, InputError, SolverError
from ..estimation.estimate import Estimate, check_backend, estimate_from
from ..estimation.options import SolveOptions
from ..estimation.prior import with_prior
from ..linear.arrays import Floats, Mask, mask_of
from ..linear.propagation import Infeasible
from ..linear.system import EXACT
from ..modeling.disjunctions import NO_DISJUNCTIONS
from ..modeling.expression import Expression
from ..modeling.problem import Problem
from ..modeling.variables import Variables
from ..solving.engine import Engine
from ..solving.program import Kind
from ..strategy import Strategy
from .labels import choose_labels
from .min_max import choose_extremes, require_limits
from .queries import MilpRangeSolver


class DiscreteStrategy(Strategy):
    """The problem's system is an LP relaxation; mixed-integer programs (MILPs) add the choices."""

    @cached_property
    def ranges(self) -> RangeSolver:
        system, either = self.problem.system.hard(), self.problem.alternatives
        exact = either[system.level[either.figures] <= EXACT]
        if self.problem.pooled or exact:
            return MilpRangeSolver(self.problem, system, exact)
        return RangeSolver(self.problem, system)

    def estimate(self, options: SolveOptions, engine: Engine) -> Estimate:
        """Choose the labels, then each extreme's cell. What is left is a continuous problem."""
        problem, reconcile, confidence = self.problem, bool(options.reconcile), None
        check_backend(problem, options, engine)
        if problem.alternatives:
            require_limits(problem, engine)
        if problem.pooled:
            problem, _ = with_prior(problem, options)
            with raising_conflicts(problem, engine, relaxing=reconcile):
                problem, confidence = choose_labels(problem, engine, reconcile=reconcile)
        problem, supplied = with_prior(problem, options)
        if problem.alternatives:
            with raising_conflicts(problem, engine, relaxing=reconcile):
                relaxed = replace(problem, alternatives=NO_DISJUNCTIONS)
                try:
                    found = estimate_from(relaxed, options, supplied, engine)
                except InputError:  # shares may have no scale until an extreme gives them one
                    squares = SolveOptions("least_squares", reconcile=options.reconcile)
                    found = estimate_from(relaxed, squares, None, engine.for_side(Kind.SQUARES))
                problem = choose_extremes(problem, found.cells, engine, reconcile=reconcile)
        try:
            found = estimate_from(problem, options, supplied, engine)
        except Infeasible:
            raise SolverError(
                "The labels or cells that were chosen meet the totals only within the solver's "
                "tolerance, or clash with zeros in the prior. Give the totals a tolerance."
            ) from None
        # Another choice might have let fewer figures be violated.
        searches = tuple(
            replace(each, proven=False, tied=None) if len(each.figures) else each
            for each in found.searches
        )
        return replace(found, searches=searches, confidence=confidence)

    def diagnose(self, options: RangeOptions) -> Diagnosis:
        """The relaxation's diagnosis, corrected by what the choices rule out."""
        problem, solver = self.problem, self.ranges
        relaxed = diagnose(RangeSolver(problem, solver.system), options)
        if not isinstance(solver, MilpRangeSolver):
            return relaxed
        implied = solver.system.has_limits(slice(problem.starts[len(problem.given)], None)).sum()
        count = relaxed.constraints - int(implied) + solver.discrete.alternatives.groups
        relaxed = replace(relaxed, constraints=count)
        if relaxed.conflicts:
            return relaxed
        missing = np.flatnonzero(problem.variables.missing)
        try:
            found = solver.of_figures(missing, options)
        except ConflictError as error:
            if not error.conflicts:
                raise
            return replace(relaxed, consistent=False, conflicts=error.conflicts)
        pinned = solver.pinned(missing, found)
        decided = solver.ranges.feasible and (
            pinned.all()
            or (found.tight & ~pinned).any()
            or solver.ranges.varies(missing, resolution(solver.system, missing).proven)
        )
        if not decided:
            raise InputError(
                "This model has too many choices to tell whether they leave one answer, many or "
                "none. The totals do not conflict as linear constraints. Use solve to look for an "
                "answer, and bounds with a time_limit for ranges."
            )
        counted = partial(known_count, int(pinned.sum()), not pinned.all())
        return replace(relaxed, consistent=True, _count=counted)

    def explain(self, query: Expression, engine: Engine) -> Explanation:
        """Refuse to explain a range that is narrower than any sum of figures can show."""
        explanation, solver = super().explain(query, engine), self.ranges
        wide = RangeSolver(self.problem, solver.system).of_query(query, RangeOptions(engine))
        found = solver.of_query(query, RangeOptions(engine))
        noise = resolution(solver.system, self.problem.hidden).proven.max(initial=0)
        if ((found.lower > wide.lower + noise) | (found.upper < wide.upper - noise)).any():
            raise InputError(
                f"The range of {query.text} rests on ruling out choices of label or cell one by "
                "one, so no sum of figures proves it. bounds gives the range itself."
            )
        return explanation

    def reported_problem(self, estimate: Estimate) -> Problem:
        """The problem with the chosen labels and the chosen cell of each extreme."""
        return estimate.problem

    def conditional_ranges(self, cells: Floats, violated: Mask) -> RangeSolver:
        """A disjunction that the cells violate has its limit lowered to what they reach."""
        either, values = self.problem.alternatives, self.problem.system.values(cells)
        fixed = mask_of(np.setdiff1d(np.flatnonzero(violated), either.figures), len(values))
        system = super().conditional_ranges(cells, fixed).system
        missed = np.full(either.groups, np.inf)
        np.minimum.at(missed, either.group, either.limit - either.sign * values[either.figures])
        limit = either.limit - missed.clip(0)[either.group] * (1 + 1e-9)
        return MilpRangeSolver(self.problem, system, replace(either, limit=limit))

    def row_ranges(
        self, ranges: RangeSolver, shown: Variables, cube: CubeData, options: RangeOptions
    ) -> Intervals:
        """With unlabeled records a row is only part of its cell, under any labelling."""
        if self.problem.pooled and isinstance(ranges, MilpRangeSolver):
            return ranges.of_blanks(cube.figures.added, options)
        return super().row_ranges(ranges, shown, cube, options)
