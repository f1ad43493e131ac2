"""A constraint as it was added to a model: with its name, tolerance, priority and weight."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, suggestion
from ..linear.arrays import Floats
from ..linear.system import EXACT, REQUIRED
from .constraint import Constraint, Rows
from .labelled import read_labelled

if TYPE_CHECKING:
    from .cube import Cube

PRIORITIES = {"required": REQUIRED, "strong": 1, "medium": 2, "weak": 3}


@dataclass(frozen=True, eq=False)
class Statement:
    """Some rows of a constraint. ``tolerance`` and ``weight`` have one value for each."""

    name: str
    rows: Rows
    tolerance: Floats
    level: int
    weight: Floats


def read_statements(
    cube: Cube,
    constraint: Constraint,
    name: str | None = None,
    tolerance: Any = None,
    priority: int | str | None = None,
    weight: Any = None,
) -> list[Statement]:
    """Check the arguments of ``Model.add``."""
    if not isinstance(constraint, Constraint):
        raise InputError(
            f"add takes a constraint, such as cube.sum() == 100, not {type(constraint).__name__}."
        )
    if constraint.cube is not cube:
        raise InputError("This constraint is about another cube than the model's.")
    level = _level(priority, weighted=weight is not None)
    statements = []
    for rows in constraint.rows:
        slack = _per_row(cube, rows, tolerance, "The tolerance", 0.0)
        worth = _per_row(cube, rows, weight, "The weight", 1.0)
        if (slack < 0).any() or (worth <= 0).any():
            raise InputError("A tolerance cannot be negative, and a weight must be above zero.")
        statements.append(Statement(name or constraint.text, rows, slack, level, worth))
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


def _per_row(cube: Cube, rows: Rows, given: Any, what: str, default: float) -> Floats:
    groups = rows.expression.groups
    if given is None:
        return np.full(groups.size, default)
    values = read_labelled(given, cube.axes, groups, what).on(groups, what)
    if len(lost := np.flatnonzero(~np.isfinite(values))):
        where = f" for ({groups.describe(int(lost[0]))})" if groups.axes else ""
        raise InputError(f"{what} is missing or infinite{where}.")
    return values
