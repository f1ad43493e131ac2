"""Compile variables and constraints to the linear system, and name its figures again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..cube.data import CubeData
from ..errors import InputError
from ..linear.arrays import Floats, Ints, Mask, mask_of, stacked
from ..linear.system import EXACT, MEASURED, REQUIRED, System
from .added import AddedConstraint
from .disjunctions import NO_DISJUNCTIONS, Disjunctions, set_aside
from .partial_levels import refuse_blank_levels
from .relaxation import pooled_totals
from .roundoff import roundoff_of
from .variables import Variables


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that a model knows, as numbers, with the way back to labels.

    ``zeroed`` lists the cells that a prior holds at zero. Where the problem is ``discrete`` the
    system is a relaxation: it lacks the ``alternatives``, and its last ``pooled`` statements are
    all that it knows of the unlabeled records.
    """

    variables: Variables
    system: System
    statements: tuple[AddedConstraint, ...]
    zeroed: Sequence[int] | Ints = ()
    alternatives: Disjunctions = NO_DISJUNCTIONS
    pooled: int = 0

    @property
    def cube(self) -> CubeData:
        """The cube of a problem that has only one, as one with unlabeled records has."""
        (cube,) = self.variables.cubes
        return cube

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
        return np.cumsum([self.variables.count, *(len(each.weight) for each in self.statements)])

    @cached_property
    def offsets(self) -> Floats:
        """What to add to each figure to have it as the user wrote it."""
        constants = (statement.rows.expression.constant for statement in self.statements)
        return np.concatenate([np.zeros(self.variables.count), *constants])

    @cached_property
    def stored(self) -> Floats:
        """The part of each figure's offset that is known cells in a database."""
        parts = (np.zeros(len(each.weight)) + each.known for each in self.statements)
        return np.concatenate([np.zeros(self.variables.count), *parts])

    @property
    def hidden(self) -> Ints:
        """The missing cells and hidden subtotals that results list, in the tables' order."""
        return self.variables.hidden

    @cached_property
    def printed(self) -> Mask:
        """Which figures the tables print."""
        return mask_of(np.flatnonzero(~np.isnan(self.variables.limits.printed)), self.system.count)

    def names(self, figures: Ints) -> tuple[list[str], list[str]]:
        """For each figure, the constraint or the measure that it belongs to, and its labels."""
        source = np.searchsorted(self.starts, figures, side="right") - 1
        owners, labels = np.full((2, len(figures)), [["level"], [""]], dtype=object)
        in_tables = np.flatnonzero(source < 0)
        for cube, chosen, own in self.variables.split(figures[in_tables]):
            owners[in_tables[chosen]] = cube.measure
            labels[in_tables[chosen]] = cube.groups_of(own).descriptions()
        for at in np.unique(source[source >= 0]):
            chosen, statement = source == at, self.statements[at]
            groups = statement.rows.expression.groups[figures[chosen] - self.starts[at]]
            owners[chosen], labels[chosen] = statement.name, groups.descriptions()
        return owners.tolist(), labels.tolist()

    def with_zeros(self, cells: Ints) -> Problem:
        """The problem in which a prior holds some missing cells at zero."""
        if not len(cells):
            return self
        barred = cells[(self.system.lower[cells] > 0) | (self.system.upper[cells] < 0)]
        if len(barred):
            raise InputError(
                f"The prior is zero for {self.variables.name(barred[0])}, which holds that cell "
                "at zero, but its limits exclude zero. Give it a prior within its limits."
            )
        return replace(self, system=self.system.limited(cells, 0.0, 0.0), zeroed=cells)


def compile_problem(variables: Variables, statements: Sequence[AddedConstraint]) -> Problem:
    """Number the statements' rows after the tables' figures, and give each its interval."""
    extras = [statement.rows.expression.variables.auxiliary for statement in statements]
    variables = replace(variables, auxiliary=tuple(dict.fromkeys(chain(*extras))))
    matrices = [
        variables.columns_from(replace(variables, auxiliary=some), each.rows.expression.matrix)
        for each, some in zip(statements, extras, strict=True)
    ]
    refuse_blank_levels(variables, statements)
    pooled = pooled_totals(variables)
    statements = [*statements, *pooled]
    matrices += [statement.rows.expression.matrix for statement in pooled]
    table, cells = variables.limits, variables.cell_count
    subtotals = variables.count - cells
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
    level = np.full(variables.count, REQUIRED, dtype=np.int32)
    level[cells:][~hidden[cells:]] = EXACT
    level = joined(level, (statement.level for statement in statements))
    weight = joined(np.ones(variables.count), (statement.weight for statement in statements))
    for cube in variables.cubes:
        if cube.variance is None:
            continue
        own = np.flatnonzero((cube.variance > 0) & ~np.isnan(cube.figures.intervals.printed))
        measured = variables.numbers(cube, own)
        level[measured], weight[measured] = MEASURED, 1 / cube.variance[own]
    parts, repeats, repeat_of = variables.subtotal_rows()
    system = System(
        cells=cells,
        subtotals=subtotals,
        parts=stacked([parts, *matrices], len(lower)),
        divisor=joined(np.ones(subtotals), (expression.divisor for expression in expressions)),
        repeats=repeats,
        repeat_of=repeat_of,
        lower=lower,
        upper=upper,
        stated_lower=stated_lower,
        stated_upper=stated_upper,
        level=level,
        weight=weight,
        error=np.zeros(len(lower) - cells),
    )
    precision = np.append(np.zeros(subtotals), np.repeat([e.precision for e in expressions], sizes))
    offsets = np.append(np.zeros(subtotals), constant)
    stored = joined(np.zeros(subtotals), (np.zeros(len(s.weight)) + s.error for s in statements))
    system = replace(system, error=roundoff_of(system, variables, precision, offsets) + stored)
    firsts = variables.count + np.cumsum([0, *sizes])
    runs = zip(firsts.tolist(), (statement.rows.starts for statement in statements), strict=False)
    system, alternatives = set_aside(system, [(at, run) for at, run in runs if run is not None])
    return Problem(variables, system, tuple(statements), (), alternatives, len(pooled))
