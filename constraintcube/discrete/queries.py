"""Guaranteed ranges of a problem with unlabeled records, or extremes that need a choice."""

from copy import copy
from dataclasses import replace

import numpy as np

from ..bounds.queries import RangeSolver
from ..bounds.ranges import Intervals, RangeOptions
from ..cube.filling import part_ranges
from ..cube.unlabeled import Unlabeled
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    finite_size,
    matrix_of,
    selection_matrix,
    stacked,
)
from ..linear.exactness import add_down
from ..linear.polytope import Polytope
from ..linear.system import System
from ..modeling.disjunctions import Disjunctions
from ..modeling.expression import Expression, Ratio
from ..modeling.problem import Problem
from .formulation import DiscreteProblem
from .ranges import TIME_LIMIT, MilpRanges
from .records import RecordClasses, find_record_classes

RATIO_MARGIN = 1e-5  # a ratio's allowance for the integer programs' tolerance


class MilpRangeSolver(RangeSolver):
    """Its ranges hold for every choice. They are ``tight`` where some choice reaches both ends."""

    ranges: MilpRanges

    def __init__(self, problem: Problem, system: System, alternatives: Disjunctions) -> None:
        super().__init__(problem, system)
        unlabeled = problem.variables.cubes[0].unlabeled
        classes = None if unlabeled is None else _record_classes(unlabeled)
        self.discrete = DiscreteProblem(problem, system, alternatives, classes)

    def of_figures(self, figures: Ints, options: RangeOptions) -> Intervals:
        return _closed(super().of_figures(figures, options))

    def of_query(self, query: Expression, options: RangeOptions) -> Intervals:
        if not isinstance(query, Ratio):
            return _closed(super().of_query(query, options))
        # A ratio is the root of a floor, which must be able to be zero. So the floors get no
        # margin, and the root does; the relaxation's own range keeps its ends exact.
        relaxed, bare = RangeSolver(self.problem, self.system), copy(self)
        relaxed.ranges = self.ranges.relaxed
        wide = relaxed.of_query(query, options)
        bare.ranges = self.ranges.without_margin(options.engine)
        limited = replace(options, engine=options.engine.within(TIME_LIMIT))
        found = RangeSolver.of_query(bare, query, limited)
        lower = found.lower - RATIO_MARGIN * finite_size(found.lower).clip(1e-3)
        upper = found.upper + RATIO_MARGIN * finite_size(found.upper).clip(1e-3)
        return replace(found, lower=lower.clip(wide.lower), upper=upper.clip(max=wide.upper))

    def of_blanks(self, added: Ints, options: RangeOptions) -> Intervals:
        """The range of the measure in each row that lacks one, then of some absent cells."""
        cube, classes = self.problem.cube, self.discrete.classes
        unlabeled, of_row = cube.unlabeled, cube.figures.of_row
        assert unlabeled is not None
        assert classes is not None
        table, blank = unlabeled.table, np.isnan(cube.printed)
        labelled = of_row >= 0
        figures, which = np.unique(of_row[blank & labelled], return_inverse=True)
        ends = np.stack([table.lower, table.upper])
        tight = np.ones((2, len(of_row)), dtype=bool)
        ends[:, blank & labelled], tight[:, blank & labelled] = (
            part[:, which] for part in self._own_parts(unlabeled, figures, options)
        )
        if cube.summed is not None:
            ends[:, labelled] = part_ranges(table[labelled], of_row[labelled], *ends[:, labelled])
        ends[:, blank & ~labelled], tight[:, blank & ~labelled] = self._amounts(
            unlabeled, classes, options
        )
        if self._whole:
            ends = np.stack([np.ceil(ends[0]), np.floor(ends[1])])
        cells = self.of_figures(added, options if len(added) else replace(options, refine=False))
        ends = np.append(ends[:, blank], [cells.lower, cells.upper], axis=1) + 0.0
        tight = np.append(tight[:, blank], [cells.lower_tight, cells.upper_tight], axis=1)
        return _closed(Intervals(ends[0], ends[1], tight[0], tight[1]))

    def _over(self, polytope: Polytope, essential: Mask) -> MilpRanges:
        return MilpRanges(polytope, essential, self.discrete)

    _of_system = _over  # the choices are stated in the figures' own units

    def _own_parts(
        self, unlabeled: Unlabeled, figures: Ints, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        """Both ends of what some figures' labelled rows come to."""
        formulation = self.ranges.formulation(options.engine)
        spare = np.zeros(self.system.count - self.system.cells)
        own = np.append(formulation.own, spare.astype(int) - 1)[figures]
        gains, losses = (
            np.append(unlabeled.most_in_reach(each), spare)[figures]
            for each in (unlabeled.amounts.upper, -unlabeled.amounts.lower)
        )
        found = self.ranges.relaxed.of_columns(figures, options)
        objectives = selection_matrix(
            np.where(own < 0, figures, own), len(formulation.space.integer)
        )
        lower, upper = add_down(found.lower, -gains), -add_down(-found.upper, -losses)
        return self._narrowed(objectives, lower, upper, options)

    def _amounts(
        self, unlabeled: Unlabeled, classes: RecordClasses, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        """Both ends of each record's missing measure. The first of its kind stands for it."""
        formulation = self.ranges.formulation(options.engine)
        space, amount_columns = formulation.space.polytope, formulation.amount_columns
        representative = _representatives(unlabeled)[np.isnan(unlabeled.amounts.printed)]
        chosen, which = np.unique(classes.of_record[representative], return_inverse=True)
        candidates = np.flatnonzero(np.isin(classes.owner, chosen) & (amount_columns >= 0))
        objective, columns = (
            np.searchsorted(chosen, classes.owner[candidates]),
            amount_columns[candidates],
        )
        objectives = matrix_of(objective, columns, 1.0, (len(chosen), space.shape[1]))
        least, most = np.zeros((2, len(chosen)))
        np.minimum.at(least, objective, space.lower[columns])
        np.maximum.at(most, objective, space.upper[columns])
        lower, upper = classes.lower[chosen], classes.upper[chosen]
        ends, tight = np.stack([lower, upper]), np.ones((2, len(chosen)), dtype=bool)
        free = lower < upper
        ends[:, free], tight[:, free] = self._narrowed(
            objectives[free], lower.clip(least)[free], upper.clip(max=most)[free], options
        )
        return ends[:, which], tight[:, which]

    def _narrowed(
        self, objectives: Matrix, lower: Floats, upper: Floats, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        if not len(lower):
            return np.empty((2, 0)), np.empty((2, 0), dtype=bool)
        both = stacked([objectives, -objectives], objectives.shape[1])
        bound, tight = self.ranges.tightened(both, np.append(lower, -upper), options)
        return bound.reshape(2, -1) * [[1], [-1]], tight.reshape(2, -1)


def _representatives(unlabeled: Unlabeled) -> Ints:
    """For each record, the first that has the same cells and limits."""
    kinds = find_record_classes(unlabeled, np.isnan(unlabeled.amounts.printed))
    return kinds.first[kinds.of_record]


def _record_classes(unlabeled: Unlabeled) -> RecordClasses:
    """Lots in which one record of each kind with a missing measure has columns of its own."""
    represents = _representatives(unlabeled) == np.arange(len(unlabeled.rows))
    return find_record_classes(unlabeled, represents & np.isnan(unlabeled.amounts.printed))


def _closed(found: Intervals) -> Intervals:
    """A range of one value cannot be narrowed, whatever is known of the choices."""
    single = found.lower == found.upper
    return Intervals(
        found.lower, found.upper, found.lower_tight | single, found.upper_tight | single
    )
