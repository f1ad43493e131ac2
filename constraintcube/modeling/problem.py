"""Compile a cube and its statements to the linear system, and name its figures again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..cube.data import CubeData
from ..errors import InputError
from ..linear.arrays import Floats, Ints, Mask, mask_of, stacked, sums_by, with_data
from ..linear.exactness import fractional, fractional_rows, off_grid
from ..linear.system import EXACT, REQUIRED, System
from .constraint import AddedConstraint
from .disjunctions import NO_DISJUNCTIONS, Disjunctions, set_aside
from .relaxation import pooled_totals


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that a model knows, as numbers, with the way back to labels.

    ``zeroed`` lists the cells that a prior holds at zero. Where the problem is ``discrete`` the
    system is a relaxation: it lacks the ``alternatives``, and its last ``pooled`` statements are
    all that it knows of the unlabeled records.
    """

    cube: CubeData
    system: System
    statements: tuple[AddedConstraint, ...]
    zeroed: Sequence[int] | Ints = ()
    alternatives: Disjunctions = NO_DISJUNCTIONS
    pooled: int = 0

    @property
    def discrete(self) -> bool:
        """Whether a label or the cell of an extreme is yet to be chosen."""
        return bool(self.pooled or self.alternatives)

    @property
    def given(self) -> tuple[AddedConstraint, ...]:
        """The statements that were added to the model."""
        return self.statements[: len(self.statements) - self.pooled]

    @cached_property
    def starts(self) -> Ints:
        """The first figure of each statement, and the end of the last."""
        sizes = [len(statement.weight) for statement in self.statements]
        return np.cumsum([self.cube.figures.count, *sizes])

    @cached_property
    def offsets(self) -> Floats:
        """What to add to each figure to have it as the user wrote it."""
        constants = (statement.rows.expression.constant for statement in self.statements)
        return np.concatenate([np.zeros(self.cube.figures.count), *constants])

    @cached_property
    def hidden(self) -> Ints:
        """The missing cells and hidden subtotals that results list, in the table's order."""
        figures = self.cube.figures
        of_blank = figures.of_row[np.isnan(self.cube.printed)]
        if (unlabeled := self.cube.unlabeled) is not None:
            listed = np.concatenate([figures.of_row, unlabeled.cells, figures.added])
            unknown = np.isnan(figures.intervals.printed)[listed] & (listed >= 0)
            return _each_once(listed[unknown])
        if self.cube.duplicates:
            of_blank = _each_once(of_blank)
        return np.append(of_blank, figures.added)

    @cached_property
    def printed(self) -> Mask:
        """Which figures the table prints."""
        shown = np.flatnonzero(~np.isnan(self.cube.figures.intervals.printed))
        return mask_of(shown, self.system.count)

    def names(self, figures: Ints) -> tuple[list[str], list[str]]:
        """For each figure, the constraint or the measure that it belongs to, and its labels."""
        source = np.searchsorted(self.starts, figures, side="right") - 1
        owners, labels = np.empty((2, len(figures)), dtype=object)
        for at in np.unique(source):
            chosen = source == at
            if at < 0:
                owners[chosen], groups = self.cube.measure, self.cube.groups_of(figures[chosen])
            else:
                statement = self.statements[at]
                owners[chosen] = statement.name
                groups = statement.rows.expression.groups[figures[chosen] - self.starts[at]]
            labels[chosen] = groups.descriptions()
        return owners.tolist(), labels.tolist()

    def with_zeros(self, cells: Ints) -> Problem:
        """The problem in which a prior holds some missing cells at zero."""
        if not len(cells):
            return self
        barred = cells[(self.system.lower[cells] > 0) | (self.system.upper[cells] < 0)]
        if len(barred):
            raise InputError(
                f"The prior is zero for {self.cube.name(barred[0])}, which holds that cell at "
                "zero, but its limits exclude zero. Give it a prior within its limits."
            )
        return replace(self, system=self.system.limited(cells, 0.0, 0.0), zeroed=cells)


def _each_once(figures: Ints) -> Ints:
    return figures[np.sort(np.unique(figures, return_index=True)[1])]


def compile_problem(cube: CubeData, statements: Sequence[AddedConstraint]) -> Problem:
    """Number the statements' rows after the table's figures, and give each its interval."""
    pooled = pooled_totals(cube)
    statements = [*statements, *pooled]
    figures, table = cube.figures, cube.figures.intervals
    cells, subtotals = figures.cells, figures.count - figures.cells
    expressions = [statement.rows.expression for statement in statements]
    sizes = [len(statement.weight) for statement in statements]

    def joined(first: Any, arrays: Any) -> Any:
        return np.concatenate([first, *arrays])

    constant = joined([], (expression.constant for expression in expressions))
    low = joined([], (statement.rows.lower for statement in statements)) - constant
    high = joined([], (statement.rows.upper for statement in statements)) - constant
    tolerance = joined([], (statement.tolerance for statement in statements))
    lower, upper = np.append(table.lower, low - tolerance), np.append(table.upper, high + tolerance)
    stated_lower, stated_upper = lower, upper
    hidden = np.isnan(table.printed)
    if tolerance.any() or (~hidden & (table.lower < table.upper)).any():
        stated_lower = np.append(np.where(hidden, table.lower, table.printed), low)
        stated_upper = np.append(np.where(hidden, table.upper, table.printed), high)
    levels = np.repeat(np.array([statement.level for statement in statements], dtype=int), sizes)
    system = System(
        cells=cells,
        subtotals=subtotals,
        parts=stacked([figures.sums.parts, *(e.matrix for e in expressions)], len(lower)),
        divisor=joined(np.ones(subtotals), (expression.divisor for expression in expressions)),
        repeats=figures.sums.repeats,
        repeat_of=figures.sums.repeat_of,
        lower=lower,
        upper=upper,
        stated_lower=stated_lower,
        stated_upper=stated_upper,
        error=np.zeros(len(lower) - cells),
        level=np.append(np.where(hidden[cells:], REQUIRED, EXACT), levels),
        weight=joined(np.ones(subtotals), (statement.weight for statement in statements)),
    )
    precision = np.append(np.zeros(subtotals), np.repeat([e.precision for e in expressions], sizes))
    offsets = np.append(np.zeros(subtotals), constant)
    system = replace(system, error=_errors(system, cube, precision, offsets))
    firsts = figures.count + np.cumsum([0, *sizes])
    runs = zip(firsts.tolist(), (statement.rows.starts for statement in statements), strict=False)
    system, alternatives = set_aside(system, [(at, run) for at, run in runs if run is not None])
    return Problem(cube, system, tuple(statements), (), alternatives, len(pooled))


def _errors(system: System, cube: CubeData, of_totals: Floats, offsets: Floats) -> Floats:
    """How far each total may be off because it and its terms are floating-point numbers.

    Where the data are whole numbers that their types hold exactly, sums are exact. Otherwise a
    sum of n terms may be off by n + 1 units of precision, relative to the sizes of the terms.
    """
    printed, of_table = cube.figures.intervals.printed, cube.precision
    cells, known = system.cells, np.abs(printed.compress(~np.isnan(printed)))
    if by_row := cube.summed is not None or cube.unlabeled is not None:
        known = np.append(known, np.abs(cube.printed[~np.isnan(cube.printed)]))
    low, high = system.lower[cells:], system.upper[cells:]
    said = system.stated_lower[cells:] == system.stated_upper[cells:]
    sizes = np.abs(offsets) + np.fmax(*(np.where(np.isinf(e), 0, np.abs(e)) for e in (low, high)))
    precision = np.maximum(of_totals, of_table)
    odd = fractional_rows(system.parts) | off_grid(system.divisor)
    sums = said & ~odd & (system.divisor == 1) & (system.level <= EXACT)
    whole = not (
        known.max(initial=0) * of_table >= 2
        or fractional(known).any()
        or fractional(system.stated_lower[cells:][sums]).any()
    )
    inexact = odd | off_grid(low) | off_grid(high) | off_grid(offsets) | (sizes * of_totals >= 2)
    inexact = (inexact | (not whole)) & (np.isfinite(low) | np.isfinite(high))
    if not inexact.any():
        return system.error
    terms = np.diff(system.parts.indptr).astype(float)
    if system.subtotals:
        terms[: system.subtotals] = system.sizes(np.ones(cells))[: system.subtotals]
    if by_row:  # each row of a cell is a term of its own
        counts, amounts = _rows_in_cells(cube)
        terms += replace(system, parts=with_data(system.parts, np.ones(system.parts.nnz))).sizes(
            (counts - 1).clip(0)
        )
        sizes = np.maximum(sizes, system.sizes(amounts))
    elif len(known):
        sizes = np.maximum(sizes, system.sizes(np.fmax(np.abs(printed[:cells]), 0.0)))
    return np.where(inexact, (terms + 1) * precision * sizes, 0.0)


def _rows_in_cells(cube: CubeData) -> tuple[Floats, Floats]:
    """How many rows each cell has or could have, and the sum of their sizes."""
    of_row, count, unlabeled = cube.figures.of_row, cube.cell_count, cube.unlabeled
    finest, sums = (of_row >= 0) & (of_row < count), []
    for values in (np.ones(len(of_row)), np.nan_to_num(np.abs(cube.printed))):
        more = 0.0 if unlabeled is None else unlabeled.within_reach(values[unlabeled.rows])
        sums.append(sums_by(of_row[finest], values[finest], count) + more)
    return sums[0], sums[1]
