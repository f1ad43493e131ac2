"""The discrete choices of a problem, as auxiliary columns beside its figures.

Records: n[k, c] of lot k go to cell c, and bring y[k, c], which is v n for a known measure v.

    sum over c of n[k, c] = count[k]        cell[c] = own[c] + sum over k of y[k, c]
    lower[k] n <= y <= upper[k] n           own[c] is what absent= says if no record comes

Alternatives: all but one of a group are excused, and only those may fall short of their limit.

    sum of excused[j] = size - 1            figure[j] + short[j] >= limit[j]
    0 <= short[j] <= M[j] excused[j]        M[j] = limit[j] - the least that figure[j] can be
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..bounds.ranges import RangeOptions, Ranges, ranges_of
from ..errors import InputError
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    finite_size,
    mask_of,
    scaled_rows,
    selection_matrix,
    sums_by,
)
from ..linear.exactness import add_down, fractional
from ..linear.polytope import Polytope
from ..linear.system import System
from ..modeling.disjunctions import Disjunctions
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .mixed_integer import Builder, MixedIntegerSet, Part
from .records import RecordClasses

LARGEST_M = 1e3  # times the largest figure


class IntegerInfeasible(Exception):
    """No choice meets the constraints, though the relaxation may."""


@dataclass(frozen=True, eq=False)
class DiscreteProblem:
    """What is to hold: a system made from the problem's, some alternatives, and the records."""

    problem: Problem
    system: System
    alternatives: Disjunctions
    classes: RecordClasses | None

    @property
    def size(self) -> float:
        """The largest figure that was printed or stated, leaving out the limits of cells."""
        system, problem = self.system, self.problem
        totals = slice(system.cells, problem.starts[len(problem.given)])
        printed = (cube.printed for cube in problem.variables.cubes)
        stated = system.lower[totals], system.upper[totals], self.alternatives.limit
        return float(finite_size(np.concatenate([*printed, *stated])).max() or np.inf)

    def freed(self, figures: Ints) -> DiscreteProblem:
        """The question without some totals, and without the groups of some alternatives."""
        disjunctions = self.alternatives
        dropped = mask_of(
            disjunctions.group[np.isin(disjunctions.figures, figures)], disjunctions.groups
        )
        kept = disjunctions[~dropped[disjunctions.group]]
        return DiscreteProblem(self.problem, self.system.freed(figures), kept, self.classes)


@dataclass(frozen=True, eq=False)
class Formulation:
    """The space of a question, and which of its columns stand for what."""

    space: MixedIntegerSet
    plain: int  # how many rows come before those of the choices
    count_columns: Ints  # n, for each option
    amount_columns: Ints  # y, for each option; -1 where the measure is known
    own: Ints  # for each cell; -1 where no record can come
    cell_rows: Ints  # the row that adds up each cell; -1 likewise
    waived: Ints  # for each alternative
    unlimited: Ints  # the figures of the alternatives that have no M
    elastic: list[Floats]  # for each level that bends, the cost of its residuals

    def blocks(self, size: int = 1) -> list[Part]:
        """The independent parts that the choices reach, without the columns that are fixed."""
        space, columns = self.space.unfixed()
        if space.polytope.breaks_empty_row():
            raise IntegerInfeasible
        rows = np.arange(space.polytope.shape[0]) >= self.plain
        return [part._replace(columns=columns[part.columns]) for part in space.blocks(rows, size)]


def formulate(
    discrete: DiscreteProblem,
    engine: Engine,
    *,
    ranges: Ranges | None = None,
    elastic: Sequence[int] = (),
    cap: float = np.inf,
) -> Formulation:
    """State a question as a polytope with switches. Raises ``Infeasible`` if its relaxation is.

    Args:
        question: What is to hold.
        engine: Who finds the ranges from which each M comes.
        ranges: The system's ranges, if they are at hand. Their polytope is the one extended.
        bending: The levels whose totals may be missed.
        cap: An M for amounts that have none. It loses points, so it is for estimates only.
    """
    system = discrete.system
    soft = np.isin(system.level[system.cells :], elastic)
    if ranges is None:
        base = system.sparse_form(repeats=False).polytope
        ranges = ranges_of(system.freed(system.totals_where(soft)))
    else:
        base = ranges.whole.rows(ranges.essential)
    # A conflict that is linear has a proof, so it is looked for first.
    ranges.of_columns(np.empty(0, dtype=int), RangeOptions(engine, refine=False))
    milp = MilpBuilder(discrete, base, ranges, engine, cap)
    milp.add_elastic_columns(base, soft)
    count_columns, amount_columns, own, cell_rows = milp.add_records()
    waived, unlimited = milp.add_alternatives(soft)
    variables = discrete.problem.variables
    for cube in variables.cubes:
        if cube.integer and not fractional(cube.printed[~np.isnan(cube.printed)]).any():
            cells = np.arange(system.cells)[variables.cells_of(cube)]
            amounts = np.concatenate([cells, amount_columns, own])
            milp.builder.make_integer(amounts[amounts >= 0])
    space = milp.builder.finish()
    residuals, totals = (np.concatenate(part) for part in zip(*milp.residuals, strict=True))
    totals = totals + system.cells
    costs = [
        sums_by(residuals, system.weight[totals] * (system.level[totals] == at), len(space.integer))
        for at in elastic
    ]
    return Formulation(
        space,
        base.shape[0],
        count_columns,
        amount_columns,
        own,
        cell_rows,
        waived,
        unlimited,
        costs,
    )


def refuse_unlimited(problem: Problem, formulation: Formulation) -> None:
    """Ask for the limit that a choice of cell lacks."""
    if not len(formulation.unlimited):
        return
    figure = formulation.unlimited[:1]
    (name,), (labels,) = problem.names(figure)
    cells = problem.system.cells_under(figure)
    sign = problem.alternatives.sign[problem.alternatives.figures == figure[0]][0]
    sides = np.where(sign * cells.data > 0, 0, 1)
    limits = np.stack([problem.system.lower, problem.system.upper])[sides, cells.indices]
    at = int(np.argmax(np.isinf(limits)))
    side = ("lower", "upper")[sides[at]]
    raise InputError(
        f"{name}{f' [{labels}]' if labels else ''} needs a choice of cell, but nothing gives "
        f"{problem.variables.name(cells.indices[at])} {'an' if sides[at] else 'a'} {side} limit. "
        f"Pass {side}= to the cube, or add an exact constraint that limits the cell."
    )


class MilpBuilder:
    def __init__(
        self, discrete: DiscreteProblem, base: Polytope, ranges: Ranges, engine: Engine, cap: float
    ) -> None:
        self.discrete, self.cap = discrete, cap
        self.builder = Builder(base, LARGEST_M * discrete.size)
        self.ranges, self.engine = ranges, engine
        self.residuals = [(np.empty(0, int), np.empty(0, int))]  # columns, and their totals

    def add_elastic_columns(self, base: Polytope, soft: Mask) -> None:
        """A total that may bend is a part within its interval, plus one residual less another."""
        system = self.discrete.system
        figures = system.totals_where(soft)
        figures = figures[system.has_limits(figures)]
        for sign in (1, -1) if len(figures) else ():
            columns = self.builder.columns(len(figures), 0.0, np.inf)
            rows = np.arange(base.shape[0])
            self.builder.put_matrix(rows, sign * base.matrix[:, figures], columns)
            self.residuals.append((columns, figures - system.cells))

    def add_records(self) -> tuple[Ints, Ints, Ints, Ints]:
        builder, classes, cube = (
            self.builder,
            self.discrete.classes,
            self.discrete.problem.variables.cubes[0],
        )
        own, unlabeled = np.full(self.discrete.system.cells, -1), cube.unlabeled
        if classes is None or unlabeled is None:
            return own[:0], own[:0], own, own
        cells, count = unlabeled.cells, classes.count[classes.owner]
        lower, upper = classes.lower[classes.owner], classes.upper[classes.owner]
        count_columns = builder.indicators(len(count), 0.0, 1.0 if unlabeled.alone else count)
        builder.put(
            builder.rows(len(classes.count), classes.count, classes.count)[classes.owner],
            count_columns,
        )

        own[cells] = builder.columns(len(cells), *(end[cells] for end in unlabeled.base))
        cell_rows = self._rows_for(cells, 0.0, 0.0)
        builder.put(cell_rows[cells], cells, -1.0)
        builder.put(cell_rows[cells], own[cells])
        known, amount_columns = lower == upper, np.full(len(count), -1)
        builder.put(cell_rows[classes.cell[known]], count_columns[known], lower[known])
        low, high = self._within_cells(classes.cell[~known], lower[~known], upper[~known])
        ends = low.clip(max=0) * count[~known], high.clip(0) * count[~known]
        amount_columns[~known] = builder.columns(len(low), *ends)
        builder.put(cell_rows[classes.cell[~known]], amount_columns[~known])
        builder.link(count_columns[~known], amount_columns[~known], low, high)

        if unlabeled.alone:
            builder.put(self._rows_for(cells, -np.inf, 1.0)[classes.cell], count_columns)
        vacant = np.flatnonzero(unlabeled.vacant & (unlabeled.base[0] < unlabeled.base[1]))
        empty = builder.indicators(len(vacant), 0.0, 1.0)
        room = sums_by(classes.cell, count, len(own))[vacant].clip(
            max=1 if unlabeled.alone else np.inf
        )
        for limits, factor in (((1.0, np.inf), 1.0), ((-np.inf, room), room)):
            rows = self._rows_for(vacant, *limits)
            builder.put(rows[vacant], empty, factor)
            here = rows[classes.cell] >= 0
            builder.put(rows[classes.cell[here]], count_columns[here])
        stated = unlabeled.own[vacant]
        builder.link(empty, own[vacant], *self._within_cells(vacant, stated.lower, stated.upper))
        return count_columns, amount_columns, own, cell_rows

    def add_alternatives(self, soft: Mask) -> tuple[Ints, Ints]:
        builder, disjunctions, system = (
            self.builder,
            self.discrete.alternatives,
            self.discrete.system,
        )
        totals, group, count = (
            disjunctions.figures - system.cells,
            disjunctions.group,
            disjunctions.groups,
        )
        if not disjunctions:
            return totals, totals
        terms = scaled_rows(system.parts[totals], disjunctions.sign / system.divisor[totals])
        least, sure = self._lower_bounds(terms)
        most = -self.ranges.floors(-terms, RangeOptions(self.engine, refine=False))[0]
        # An alternative is out if it cannot hold, or if an earlier or other one always does.
        live = soft[totals] | (most >= disjunctions.limit - system.error[totals])
        always = np.flatnonzero(least >= disjunctions.stated)
        live &= ~mask_of(group[always], count)[group]
        live[always[np.unique(group[always], return_index=True)[1]]] = True
        rivals = np.bincount(group[live], minlength=count)[group] > 1
        waived = builder.indicators(len(disjunctions), ~live, ~live | rivals)
        sizes = np.bincount(group) - 1
        builder.put(builder.rows(count, sizes, sizes)[group], waived)

        rows = builder.rows(
            int(live.sum()), disjunctions.limit[live], np.inf, system.error[totals[live]]
        )
        builder.put_matrix(rows, terms[live])
        reach = (disjunctions.limit - least)[live].clip(0)
        reach = np.where(np.isinf(reach), self.cap, reach)
        short = builder.columns(len(rows), 0.0, reach)
        builder.put(rows, short)
        builder.link(waived[live], short, np.zeros(len(short)), reach)
        bent = soft[totals[live]]
        residuals = builder.columns(int(bent.sum()), 0.0, np.inf)
        builder.put(rows[bent], residuals)
        self.residuals.append((residuals, totals[live][bent]))
        return waived, disjunctions.figures[live & rivals & np.isinf(least) & sure]

    def _rows_for(self, cells: Ints, lower: float, upper: float | Floats) -> Ints:
        """A new row for each of some cells, by cell; -1 for the others."""
        rows = np.full(self.discrete.system.cells, -1)
        rows[cells] = self.builder.rows(len(cells), lower, upper)
        return rows

    def _within_cells(self, cells: Ints, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The limits of parts of cells, narrowed to the room that the cells' ranges leave."""
        if not len(cells):
            return lower, upper
        opened, ends = self.discrete.problem.variables.limits, []
        distinct, which = np.unique(cells, return_inverse=True)
        for sign, limit, rest in ((1, lower, opened.upper), (-1, upper, opened.lower)):
            matrix = selection_matrix(distinct, self.discrete.system.count, sign)
            wanted = mask_of(which[np.isinf(limit)], len(distinct))
            room = add_down(self._lower_bounds(matrix, wanted)[0][which], -sign * rest[cells])
            end = np.maximum(sign * limit, room.clip(max=0))
            ends.append(sign * np.where(np.isinf(end), -self.cap, end))
        return ends[0], ends[1]

    def _lower_bounds(self, matrix: Matrix, wanted: Mask | bool = True) -> tuple[Floats, Mask]:
        """A quick lower bound for each row, and an LP's where that is endless and ``wanted``."""
        bound, sure = self.ranges.floors(matrix, RangeOptions(self.engine, refine=False))
        if (again := np.isinf(bound) & wanted).any():
            bound[again], sure[again] = self.ranges.floors(matrix[again], RangeOptions(self.engine))
        return bound, sure
