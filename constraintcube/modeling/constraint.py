"""Constraints: what comparing two expressions gives."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..cube.labelled import read_labelled
from ..display.algebra import algebra, listed, with_limits
from ..errors import InputError, suggestion
from ..linear.arrays import Floats, Ints
from ..linear.system import EXACT, REQUIRED
from .variables import Variables

if TYPE_CHECKING:
    from .expression import Linear


@dataclass(frozen=True, eq=False)
class Rows:
    """``lower <= expression <= upper``, one figure for each group of the expression.

    With ``starts``, the rows fall into runs that begin there, and one row of each run must hold.
    """

    expression: Linear
    lower: Floats
    upper: Floats
    starts: Ints | None = None

    @property
    def size(self) -> int:
        """How many single figures the rows state."""
        return len(self.lower) if self.starts is None else len(self.starts) - 1

    def line(self, row: int) -> str:
        """One row as labelled algebra."""
        text = with_limits(algebra(self.expression, row), self.lower[row], self.upper[row])
        if self.starts is None:
            return text
        first, last = row in self.starts, row + 1 in self.starts
        return text if first and last else f"{'either' if first else 'or'} {text}"


@dataclass(frozen=True, eq=False)
class Constraint:
    """A statement about a cube, to be given to ``Model.add``. Join two with ``&``."""

    text: str
    rows: tuple[Rows, ...]

    @property
    def size(self) -> int:
        """How many single figures the constraint states."""
        return sum(rows.size for rows in self.rows)

    @property
    def unmatched(self) -> int:
        """How many groups had no figure, and so are unconstrained."""
        return int(np.max([rows.expression.groups.unmatched for rows in self.rows], initial=0))

    def __and__(self, other: Constraint) -> Constraint:
        if not isinstance(other, Constraint):
            raise InputError("& joins two constraints, each in parentheses.")
        return Constraint(f"{self.text} and {other.text}", self.rows + other.rows)

    def __bool__(self) -> bool:
        raise InputError(
            "A constraint is neither true nor false: pass it to Model.add. In place of "
            "`low <= expression <= high`, which would lose one half, write "
            "`expression.between(low, high)`."
        )

    def __repr__(self) -> str:
        heading = f"<Constraint {self.text}, {self.size:,} figure{'s' * (self.size != 1)}>"
        parts = (listed("", rows.expression.groups, rows.line) for rows in self.rows)
        return heading + "".join(parts)


PRIORITIES = {"required": REQUIRED, "strong": 1, "medium": 2, "weak": 3}


@dataclass(frozen=True, eq=False)
class AddedConstraint:
    """Some rows of a constraint. The arrays have one value for each."""

    name: str
    rows: Rows
    tolerance: Floats
    level: Ints
    weight: Floats


def added_constraints(
    variables: Variables,
    constraint: Constraint,
    name: str | None = None,
    tolerance: Any = None,
    priority: int | str | None = None,
    weight: Any = None,
) -> list[AddedConstraint]:
    """Check the arguments of ``Model.add``."""
    if not isinstance(constraint, Constraint):
        raise InputError(
            f"add takes a constraint, such as cube.sum() == 100, not {type(constraint).__name__}."
        )
    if not isinstance(name, str | None):
        raise InputError(f"name is a text, not {name!r}.")
    level = _level(priority, weighted=weight is not None)
    statements = []
    for rows in constraint.rows:
        if variables | rows.expression.variables != variables:
            raise InputError(
                "This constraint is about another cube than the model's. To link cubes, give "
                "them all to the model: Model(first, second)."
            )
        slack = _per_row(rows, tolerance, "The tolerance", 0.0)
        worth = _per_row(rows, weight, "The weight", 1.0)
        if (slack < 0).any() or (worth <= 0).any():
            raise InputError("A tolerance cannot be negative, and a weight must be above zero.")
        rows = replace(rows, expression=rows.expression._over(variables))
        levels = np.full(len(slack), level, dtype=np.int32)
        statements.append(AddedConstraint(name or constraint.text, rows, slack, levels, worth))
    return statements


def priority_name(level: int) -> str:
    """A level as results print it."""
    names = {EXACT: "exact"} | {number: name for name, number in PRIORITIES.items()}
    return names.get(level, str(level))


def _level(priority: int | str | None, *, weighted: bool) -> int:
    if priority is None:
        return 1 if weighted else EXACT
    if isinstance(priority, str) and priority.lower() in PRIORITIES:
        return PRIORITIES[priority.lower()]
    if isinstance(priority, Integral) and not isinstance(priority, bool) and int(priority) >= 1:
        return int(priority)
    raise InputError(
        f"priority is a name or a whole number from 1 up, not {priority!r}. "
        + suggestion(priority, PRIORITIES)
    )


def _per_row(rows: Rows, given: Any, what: str, default: float) -> Floats:
    groups = rows.expression.groups
    if given is None:
        return np.full(groups.size, default)
    values = read_labelled(given, rows.expression.variables.axes, groups, what).on(groups, what)
    if len(lost := np.flatnonzero(~np.isfinite(values))):
        where = f" for ({groups.describe(int(lost[0]))})" if groups.axes else ""
        raise InputError(f"{what} is missing or infinite{where}.")
    return values
