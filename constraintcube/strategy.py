"""How a compiled problem with only linear constraints is estimated, bounded and diagnosed."""

from functools import cached_property

import numpy as np

from .bounds.explain import Explanation, explain
from .bounds.queries import RangeSolver
from .bounds.ranges import Intervals, RangeOptions
from .conflicts.diagnosis import Diagnosis, diagnose
from .cube.data import CubeData
from .cube.filling import listed_rows, row_ranges
from .estimation import Estimate, SolveOptions, estimate
from .linear.arrays import Floats, Mask
from .modeling.expression import Expression
from .modeling.problem import Problem
from .modeling.variables import Variables
from .solving.engine import Engine


class Strategy:
    """The algorithms for one problem. ``DiscreteStrategy`` overrides them for integer choices."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @cached_property
    def ranges(self) -> RangeSolver:
        """The range solver for the exact constraints. It keeps what earlier queries found."""
        return RangeSolver(self.problem, self.problem.system.hard())

    def estimate(self, options: SolveOptions, engine: Engine) -> Estimate:
        """Fill the missing cells."""
        return estimate(self.problem, options, engine)

    def diagnose(self, options: RangeOptions) -> Diagnosis:
        """Report the conflicts, if there are any."""
        return diagnose(self.ranges, options)

    def explain(self, query: Expression, engine: Engine) -> Explanation:
        """Prove each side of a query's range."""
        return explain(self.ranges, query, engine)

    def reported_problem(self, estimate: Estimate) -> Problem:
        """The problem whose table and figures a result shows. A prior's zeros are not in it."""
        return self.problem

    def conditional_ranges(self, cells: Floats, violated: Mask) -> RangeSolver:
        """The range solver for all constraints, with the violated figures fixed at the cells."""
        values = self.problem.system.values(cells)
        system = self.problem.system.limited(violated, values[violated], values[violated])
        return RangeSolver(self.problem, system.admitting(values) if violated.any() else system)

    def row_ranges(
        self, ranges: RangeSolver, shown: Variables, cube: CubeData, options: RangeOptions
    ) -> Intervals:
        """The range of each blank row of one of the cubes that a result shows."""
        figures, printed = listed_rows(cube)
        blank, ends = np.isnan(printed), np.full((2, len(printed)), np.nan)
        found = ranges.of_figures(shown.numbers(cube, figures[blank]), options)
        ends[:, blank] = found.lower, found.upper
        lower, upper = row_ranges(cube, *ends)
        return Intervals(lower[blank], upper[blank], found.lower_tight, found.upper_tight)
