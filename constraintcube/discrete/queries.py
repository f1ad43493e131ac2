"""Guaranteed ranges of queries and of rows, for a problem with discrete choices."""

from copy import copy
from dataclasses import replace

import numpy as np

from ..bounds.queries import RangeSolver
from ..bounds.ranges import Intervals, RangeOptions
from ..bounds.ratio import CLOSE
from ..cube.filling import part_ranges
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    finite_size,
    grouping,
    selection_matrix,
    stacked,
)
from ..linear.exactness import add_down
from ..linear.polytope import Polytope
from ..linear.system import System
from ..linear.tolerances import MILP_RATIO_MARGIN
from ..modeling.disjunctions import Disjunctions
from ..modeling.expression import Expression, Ratio
from ..modeling.problem import Problem
from .formulation import DiscreteProblem
from .ranges import TIME_LIMIT, MilpRanges
from .records import RecordClasses


class MilpRangeSolver(RangeSolver):
    """Its ranges hold for every choice. They are ``tight`` where choices attain both ends."""

    ranges: MilpRanges

    def __init__(self, problem: Problem, system: System, alternatives: Disjunctions) -> None:
        super().__init__(problem, system)
        classes = None
        if (unlabeled := problem.variables.cubes[0].unlabeled) is not None:
            # Like records with a blank measure share one range: the first gets a class to itself.
            blank = np.isnan(unlabeled.amounts.printed)
            alike = RecordClasses(unlabeled, blank)
            first = alike.first[alike.of_record]
            classes = RecordClasses(unlabeled, blank & (first == np.arange(len(first))))
            self._representatives = classes.of_record[first[blank]]
        self.discrete = DiscreteProblem(problem, system, alternatives, classes)

    def of_figures(self, figures: Ints, options: RangeOptions) -> Intervals:
        return _closed(super().of_figures(figures, options))

    def of_query(self, query: Expression, options: RangeOptions) -> Intervals:
        if not isinstance(query, Ratio):
            return _closed(super().of_query(query, options))
        # A ratio's end is the root of a lower bound, which must be able to be zero. So the bounds
        # get no margin, and the root does; the relaxation's own range keeps its ends exact.
        relaxed, bare = RangeSolver(self.problem, self.system), copy(self)
        relaxed.ranges = self.ranges.relaxed
        wide = relaxed.of_query(query, options)
        bare.ranges = self.ranges.without_margin(options.engine)
        limited = replace(options, engine=options.engine.within(TIME_LIMIT))
        found = RangeSolver.of_query(bare, query, limited)
        lower = found.lower - MILP_RATIO_MARGIN * finite_size(found.lower).clip(1e-3)
        upper = found.upper + MILP_RATIO_MARGIN * finite_size(found.upper).clip(1e-3)
        lower, upper = lower.clip(wide.lower), upper.clip(max=wide.upper)
        # An end that keeps its margin is further from its witness than the data's precision.
        exact = np.isclose([lower, upper], [found.lower, found.upper], rtol=4 * CLOSE, atol=0)
        return Intervals(lower, upper, found.lower_tight & exact[0], found.upper_tight & exact[1])

    def of_blanks(self, added: Ints, options: RangeOptions) -> Intervals:
        """The range of the measure in each row that lacks one, then of some absent cells."""
        cube, classes = self.problem.cube, self.discrete.classes
        assert classes is not None
        table, of_row, blank = classes.unlabeled.table, cube.figures.of_row, np.isnan(cube.printed)
        ends, tight = np.stack([table.lower, table.upper]), np.ones((2, len(blank)), dtype=bool)
        labelled = of_row >= 0
        rows = blank & labelled
        ends[:, rows], tight[:, rows] = self._own_parts(classes, of_row[rows], options)
        if cube.summed is not None:
            ends[:, labelled] = part_ranges(table[labelled], of_row[labelled], *ends[:, labelled])
        ends[:, blank & ~labelled], tight[:, blank & ~labelled] = self._amounts(classes, options)
        if self.units.all():
            ends = np.stack([np.ceil(ends[0]), np.floor(ends[1])])
        cells = self.of_figures(added, options if len(added) else replace(options, refine=False))
        ends = np.append(ends[:, blank], [cells.lower, cells.upper], axis=1) + 0.0
        tight = np.append(tight[:, blank], [cells.lower_tight, cells.upper_tight], axis=1)
        return _closed(Intervals(*ends, *tight))

    def _over(self, polytope: Polytope, essential: Mask) -> MilpRanges:
        return MilpRanges(polytope, essential, self.discrete)

    _of_system = _over  # the choices are stated in the figures' own units

    def _own_parts(
        self, classes: RecordClasses, figures: Ints, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        """Both ends of the sum of each figure's labelled rows."""
        milp, unlabeled = self.ranges.formulation(options.engine), classes.unlabeled
        totals = np.zeros(self.system.count - self.system.cells, dtype=int)
        own = np.append(milp.own, totals - 1)[figures]
        gains, losses = (
            np.append(unlabeled.most_in_reach(each), totals)[figures]
            for each in (unlabeled.amounts.upper, -unlabeled.amounts.lower)
        )
        found = self.ranges.relaxed.of_columns(figures, options)
        objectives = selection_matrix(np.where(own < 0, figures, own), milp.space.width)
        lower, upper = add_down(found.lower, -gains), -add_down(-found.upper, -losses)
        return self._tightened(objectives, lower, upper, options)

    def _amounts(self, classes: RecordClasses, options: RangeOptions) -> tuple[Floats, Mask]:
        """Both ends of each record's blank measure."""
        milp = self.ranges.formulation(options.engine)
        chosen, which = np.unique(self._representatives, return_inverse=True)
        mine = np.flatnonzero(np.isin(classes.owner, chosen) & (milp.amounts >= 0))
        row, columns = np.searchsorted(chosen, classes.owner[mine]), milp.amounts[mine]
        objectives = grouping(row, len(chosen)) @ selection_matrix(columns, milp.space.width)
        least, most = np.zeros((2, len(chosen)))
        np.minimum.at(least, row, milp.space.polytope.lower[columns])
        np.maximum.at(most, row, milp.space.polytope.upper[columns])
        ends = np.stack([classes.lower, classes.upper])[:, classes.starts[chosen]]
        free, tight = ends[0] < ends[1], np.ones(ends.shape, dtype=bool)
        limits = ends[0].clip(least)[free], ends[1].clip(max=most)[free]
        ends[:, free], tight[:, free] = self._tightened(objectives[free], *limits, options)
        return ends[:, which], tight[:, which]

    def _tightened(
        self, objectives: Matrix, lower: Floats, upper: Floats, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        if not len(lower):
            return np.empty((2, 0)), np.empty((2, 0), dtype=bool)
        both = stacked([objectives, -objectives], objectives.shape[1])
        bound, tight = self.ranges.tighten(both, np.append(lower, -upper), options)
        return bound.reshape(2, -1) * [[1], [-1]], tight.reshape(2, -1)


def _closed(found: Intervals) -> Intervals:
    """A range of one value cannot be narrowed, whatever is known of the choices."""
    one = found.lower == found.upper
    return replace(found, lower_tight=found.lower_tight | one, upper_tight=found.upper_tight | one)
