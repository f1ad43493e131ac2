"""The MILP of a problem: its discrete choices as auxiliary columns beside its figures.

Records: n[k, c] of class k go to cell c, and bring y[k, c], which is v n for a known measure v.

    sum over c of n[k, c] = count[k]        cell[c] = own[c] + sum over k of y[k, c]
    lower[k] n <= y <= upper[k] n           own[c] is what absent= says if no record comes

Disjunctions, by big-M: all but one alternative of each are waived, and only those may fall short.

    sum of waived[j] = size - 1             figure[j] + short[j] >= limit[j]
    0 <= short[j] <= M[j] waived[j]         M[j] = limit[j] - the least that figure[j] can be
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..bounds.ranges import RangeOptions, Ranges, ranges_of
from ..errors import InputError
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    entry_rows,
    finite_size,
    mask_of,
    scaled_rows,
    selection_matrix,
    sums_by,
)
from ..linear.decimals import common_step
from ..linear.exactness import add_down, fractional
from ..linear.polytope import Polytope
from ..linear.system import System
from ..modeling.disjunctions import Disjunctions
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .mixed_integer import MilpBuilder
from .records import RecordClasses

LARGEST_M = 1e3  # times the largest figure


@dataclass(frozen=True, eq=False)
class DiscreteProblem:
    """What must hold: a system derived from the problem's, some disjunctions, and the records."""

    problem: Problem
    system: System
    alternatives: Disjunctions
    classes: RecordClasses | None = None

    @property
    def totals(self) -> Ints:
        """The subtotals and added totals that have limits, without the relaxation's own."""
        totals = np.arange(self.system.cells, self.problem.starts[len(self.problem.given)])
        return totals[self.system.has_limits(totals)]

    @property
    def stated(self) -> Floats:
        """Every figure that was printed or stated, leaving out the limits of cells."""
        printed = (cube.printed for cube in self.problem.variables.cubes)
        limits = self.system.lower[self.totals], self.system.upper[self.totals]
        return np.concatenate([*printed, *limits, self.alternatives.limit])

    @property
    def step(self) -> float:
        """The data's decimal step, at most 1; 0 if there is none, or a weight is fractional."""
        limits = np.stack([self.system.lower, self.system.upper])[:, : self.system.cells]
        if self.classes:  # the system's limits of the cells in reach are derived ones
            own, table = self.classes.unlabeled.own, self.classes.unlabeled.table
            limits = np.concatenate([own.lower, own.upper, table.lower, table.upper])
        if fractional(self.system.parts.data).any():
            return 0.0
        return common_step(np.append(finite_size(np.append(limits, self.stated)), 1.0))

    def freed(self, figures: Ints) -> DiscreteProblem:
        """The problem without some totals, and without the disjunctions of some alternatives."""
        either = self.alternatives
        dropped = np.isin(either.group, either.group[np.isin(either.figures, figures)])
        return replace(self, system=self.system.freed(figures), alternatives=either[~dropped])


class Formulation:
    """A discrete problem as a mixed-integer set. Raises ``Infeasible`` if its relaxation is.

    Args:
        discrete: What must hold.
        engine: The solver for the ranges from which each big-M comes.
        ranges: The system's ranges, if they are at hand. Their polytope is the one extended.
        elastic: The priority levels whose totals may be violated.
        cap: The big-M of amounts that have none, as a multiple of the largest figure. It cuts
            off feasible points, so it is for estimates only.

    Attributes:
        space: The mixed-integer set.
        first_row: The first of the rows that state the choices.
        counts, amounts: Each candidate's columns n and y; y is -1 where the measure is known.
        own, cell_rows: Each cell's column ``own`` and the row that adds the cell up; -1 where no
            record can come.
        waived: Each alternative's indicator.
        penalties: For each elastic level, the cost of its residuals.
    """

    def __init__(
        self,
        discrete: DiscreteProblem,
        engine: Engine,
        *,
        ranges: Ranges | None = None,
        elastic: Sequence[int] = (),
        cap: float = np.inf,
    ) -> None:
        self.problem, self.system = problem, system = discrete.problem, discrete.system
        soft = np.isin(system.level, elastic)
        totals = system.totals_where(soft[system.cells :])
        if ranges is None:
            base = system.sparse_form(repeats=False).polytope
            ranges = ranges_of(system.freed(totals))
        else:
            base = ranges.polytope.rows(ranges.essential)
        self._ranges, self._quick = ranges, RangeOptions(engine, refine=False)
        # A linear conflict has a certificate, so it is looked for first.
        ranges.of_columns(np.empty(0, dtype=int), self._quick)
        size = finite_size(discrete.stated).max() or np.inf
        self._cap, self._milp = cap * size, MilpBuilder(base, LARGEST_M * size)
        self.first_row = base.shape[0]
        self.counts = self.amounts = self.waived = self._no_big_m = np.empty(0, dtype=int)
        self.own = np.full(system.cells, -1)

        residuals = self._add_residuals(base, totals[system.has_limits(totals)])
        if discrete.classes:
            self._add_records(discrete.classes)
        if discrete.alternatives:
            residuals.append(self._add_disjunctions(discrete.alternatives, soft))
        integers = np.empty(0, dtype=int)
        for cube in problem.variables.cubes:
            if cube.integer and not fractional(cube.printed[~np.isnan(cube.printed)]).any():
                cells = np.arange(system.cells)[problem.variables.cells_of(cube)]
                integers = np.concatenate([integers, cells, self.amounts, self.own])
        self.space = self._milp.finish(integers[integers >= 0])
        columns, figures = np.hstack(residuals)
        weight, level = system.weight[figures], system.level[figures]
        width = self.space.width
        self.penalties = [sums_by(columns, weight * (level == at), width) for at in elastic]

    def require_big_m(self) -> None:
        """Raise an error that asks for the limit, if an alternative has no big-M."""
        problem, figure = self.problem, self._no_big_m[:1]
        if not len(figure):
            return
        (name,), (labels,) = problem.names(figure)
        cells = problem.system.cells_under(figure)
        sign = problem.alternatives.sign[problem.alternatives.figures == figure[0]][0]
        sides = np.where(sign * cells.data > 0, 0, 1)
        limits = np.stack([problem.system.lower, problem.system.upper])[sides, cells.indices]
        at = int(np.argmax(np.isinf(limits)))
        side, cell = ("lower", "upper")[sides[at]], problem.variables.name(cells.indices[at])
        raise InputError(
            f"{name}{f' [{labels}]' if labels else ''} needs a choice of cell, but nothing gives "
            f"{cell} {'an' if sides[at] else 'a'} {side} limit. "
            f"Pass {side}= to the cube, or add an exact constraint that limits the cell."
        )

    def _add_residuals(self, base: Polytope, figures: Ints) -> list[Ints]:
        """An elastic total is a part within its interval, plus one residual, less another.

        Returns the residuals' columns, stacked on their figures.
        """
        terms, residuals = base.matrix[:, figures], []
        for sign in (1, -1):
            columns = self._milp.columns(len(figures), 0.0, np.inf)
            self._milp.put(entry_rows(terms), columns[terms.indices], sign * terms.data)
            residuals.append(np.stack([columns, figures]))
        return residuals

    def _add_records(self, classes: RecordClasses) -> None:
        milp, unlabeled, cell, own = self._milp, classes.unlabeled, classes.cell, self.own
        cells, copies, lower, upper = unlabeled.cells, classes.copies, classes.lower, classes.upper
        capacity = 1.0 if unlabeled.alone else np.inf
        self.counts = counts = milp.columns(len(cell), 0, copies.clip(max=capacity), indicator=True)
        milp.put(milp.rows(len(classes.count), classes.count, classes.count)[classes.owner], counts)

        own[cells] = milp.columns(len(cells), *(end[cells] for end in unlabeled.base))
        self.cell_rows = sums = self._rows_for(cells, 0.0, 0.0)
        milp.put(sums[cells], cells, -1.0)
        milp.put(sums[cells], own[cells])
        known, self.amounts = lower == upper, np.full(len(cell), -1)
        milp.put(sums[cell[known]], counts[known], lower[known])
        low, high = self._within_cells(cell[~known], lower[~known], upper[~known])
        ends = low.clip(max=0) * copies[~known], high.clip(0) * copies[~known]
        self.amounts[~known] = amounts = milp.columns(len(low), *ends)
        milp.put(sums[cell[~known]], amounts)
        milp.link(counts[~known], amounts, low, high)

        if unlabeled.alone:
            milp.put(self._rows_for(cells, -np.inf, 1.0)[cell], counts)
        # A vacant cell keeps what absent= says of it exactly when it is empty of records.
        vacant = np.flatnonzero(unlabeled.emptiable)
        empty, here = milp.columns(len(vacant), 0.0, 1.0, indicator=True), np.isin(cell, vacant)
        most = sums_by(cell, copies, len(own))[vacant].clip(max=capacity)
        for limits, factor in (((1.0, np.inf), 1.0), ((-np.inf, most), most)):
            rows = self._rows_for(vacant, *limits)
            milp.put(rows[vacant], empty, factor)
            milp.put(rows[cell[here]], counts[here])
        stated = unlabeled.own[vacant]
        milp.link(empty, own[vacant], *self._within_cells(vacant, stated.lower, stated.upper))

    def _add_disjunctions(self, either: Disjunctions, soft: Mask) -> Ints:
        """Returns the columns of the residuals, stacked on their figures."""
        milp, system, group, count = self._milp, self.system, either.group, either.groups
        totals, soft = either.figures - system.cells, soft[either.figures]
        terms = scaled_rows(system.parts[totals], either.sign / system.divisor[totals])
        least, tight = self._lower_bounds(terms)
        most = -self._ranges.lower_bounds(-terms, self._quick)[0]
        # An alternative is dropped if it cannot hold, or if another always does.
        live = soft | (most >= either.limit - system.error[totals])
        always = np.flatnonzero(least >= either.stated)
        live &= ~mask_of(group[always], count)[group]
        live[always[np.unique(group[always], return_index=True)[1]]] = True
        several = np.bincount(group[live], minlength=count)[group] > 1
        self.waived = milp.columns(len(either), ~live, ~live | several, indicator=True)
        self._no_big_m = either.figures[live & several & np.isinf(least) & tight]
        sizes = np.bincount(group) - 1
        milp.put(milp.rows(count, sizes, sizes)[group], self.waived)

        rows = milp.rows(int(live.sum()), either.limit[live], np.inf, system.error[totals[live]])
        terms = terms[live]
        milp.put(rows[entry_rows(terms)], terms.indices, terms.data)
        big_m = (either.limit - least)[live].clip(0)
        big_m[np.isinf(big_m)] = self._cap
        milp.put(rows, short := milp.columns(len(rows), 0.0, big_m))
        milp.link(self.waived[live], short, np.zeros(len(short)), big_m)
        milp.put(rows[soft[live]], residuals := milp.columns(int(soft[live].sum()), 0.0, np.inf))
        return np.stack([residuals, either.figures[live & soft]])

    def _rows_for(self, cells: Ints, lower: float, upper: float | Floats) -> Ints:
        """Add a row for each of some cells. Returns them by cell, with -1 for the others."""
        rows = np.full(self.system.cells, -1)
        rows[cells] = self._milp.rows(len(cells), lower, upper)
        return rows

    def _within_cells(self, cells: Ints, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The limits of parts of cells, tightened by the cells' ranges."""
        if not len(cells):
            return lower, upper
        limits, ends = self.problem.variables.limits, []
        distinct, which = np.unique(cells, return_inverse=True)
        for sign, limit, rest in ((1, lower, limits.upper), (-1, upper, limits.lower)):
            matrix = selection_matrix(distinct, self.system.count, sign)
            wanted = mask_of(which[np.isinf(limit)], len(distinct))
            implied = add_down(self._lower_bounds(matrix, wanted)[0][which], -sign * rest[cells])
            end = np.maximum(sign * limit, implied.clip(max=0))
            ends.append(sign * np.where(np.isinf(end), -self._cap, end))
        return ends[0], ends[1]

    def _lower_bounds(self, matrix: Matrix, wanted: Mask | bool = True) -> tuple[Floats, Mask]:
        """A quick lower bound for each row, and an LP's where that is infinite and ``wanted``."""
        bound, tight = self._ranges.lower_bounds(matrix, self._quick)
        if (again := np.isinf(bound) & wanted).any():
            thorough = RangeOptions(self._quick.engine)
            bound[again], tight[again] = self._ranges.lower_bounds(matrix[again], thorough)
        return bound, tight
