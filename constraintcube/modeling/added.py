"""A constraint as it was added to a model: with its name, tolerance, priority and weight."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..cube.labelled import read_labelled
from ..errors import InputError, suggestion
from ..linear.arrays import Floats, Ints, finite_size
from ..linear.system import EXACT, MEASURED, REQUIRED
from .constraint import Constraint, Rows
from .known import known_part
from .variables import Variables

PRIORITIES = {"required": REQUIRED, "exact": EXACT, "strong": 1, "medium": 2, "weak": 3}


@dataclass(frozen=True, eq=False)
class AddedConstraint:
    """Some rows of a constraint. The arrays have one value for each.

    A row that is a measurement has an infinite tolerance, and one over its variance as weight.
    """

    name: str
    rows: Rows
    tolerance: Floats
    level: Ints
    weight: Floats
    options: dict[str, Any] = field(default_factory=dict)  # as they were given to `add`
    # The part of each row's constant that is known cells in a database, and its error.
    known: Floats | float = 0.0
    error: Floats | float = 0.0


def added_constraints(
    variables: Variables,
    constraint: Any,
    name: str | None = None,
    tolerance: Any = None,
    priority: Any = None,
    weight: Any = None,
    variance: Any = None,
) -> list[AddedConstraint]:
    """Check the arguments of ``Model.add``."""
    if not isinstance(name, str | None):
        raise InputError(f"name is a text, not {name!r}.")
    if variance is not None and not (tolerance is priority is weight is None):
        raise InputError("variance= goes without tolerance, priority and weight.")
    options = {"tolerance": tolerance, "priority": priority, "weight": weight, "variance": variance}
    added = []
    for each in _flattened(constraint):
        for rows in each.rows:
            if variables | rows.expression.variables != variables:
                raise InputError(
                    "This constraint is about another cube than the model's. To link cubes, give "
                    "them all to the model: Model(first, second)."
                )
            slack, cost = _tolerances(rows, tolerance), _per_row(rows, weight, "The weight", 1.0)
            if (slack < 0).any() or (cost <= 0).any():
                raise InputError("A tolerance cannot be negative, and a weight must be above zero.")
            levels = _levels(rows, priority, EXACT if weight is None else 1)
            if variance is not None:
                variances = _variances(rows, variance)
                moves = variances > 0
                slack[moves], levels[moves], cost[moves] = np.inf, MEASURED, 1 / variances[moves]
            known, error = known_part(rows.expression)
            auxiliary = rows.expression.variables.without_known().auxiliary
            if auxiliary and variables.cubes[0].unlabeled:
                raise InputError(
                    f"{each.text} does not go with unlabeled records. Assign them first."
                )
            expression = rows.expression._over(replace(variables, auxiliary=auxiliary))
            rows = replace(rows, expression=expression)
            facts = slack, levels, cost, options, known, error
            added.append(AddedConstraint(name or each.text, rows, *facts))
    return added


def priority_name(level: int) -> str:
    """A level as results print it."""
    names = {MEASURED: "measured"} | {number: name for name, number in PRIORITIES.items()}
    return names.get(level, str(level))


def _flattened(given: Any) -> list[Constraint]:
    if isinstance(given, Constraint):
        return [given]
    if isinstance(given, list | tuple) or hasattr(given, "__next__"):
        return [constraint for each in given for constraint in _flattened(each)]
    raise InputError(
        f"add takes a constraint, such as cube.sum() == 100, not {type(given).__name__}."
    )


def _tolerances(rows: Rows, tolerance: Any) -> Floats:
    """A text such as ``"2%"`` is a share of each figure."""
    if not isinstance(tolerance, str):
        return _per_row(rows, tolerance, "The tolerance", 0.0)
    share = pd.to_numeric(tolerance.removesuffix("%"), errors="coerce") / 100
    if not (tolerance.endswith("%") and np.isfinite(share)):
        raise InputError(f"tolerance is a number or a share such as '2%', not {tolerance!r}.")
    if not (figures := finite_size(rows.lower, rows.upper)).any():
        raise InputError(
            f"tolerance={tolerance!r} is a share of the figure, and this constraint has none, or "
            "only zeros. Give an amount or, to hold one expression near another, write "
            f"a.between({1 - share:g} * b, {1 + share:g} * b)."
        )
    return float(share) * figures


def _variances(rows: Rows, variance: Any) -> Floats:
    variances = _per_row(rows, variance, "The variance", 0.0)
    if rows.starts is not None or (rows.lower != rows.upper).any():
        raise InputError("variance= is for a measured total: a sum or average == its figure.")
    if (variances < 0).any():
        raise InputError("A variance cannot be negative. Give 0 for a figure that is a fact.")
    return variances


def _levels(rows: Rows, priority: Any, default: int) -> Ints:
    if isinstance(priority, Mapping):
        priority = {label: _level(each, default) for label, each in priority.items()}
    elif isinstance(priority, pd.Series):
        codes, names = pd.factorize(priority)
        levels = np.array([*(_level(each, default) for each in names.tolist()), default])
        priority = pd.Series(levels[codes], priority.index)
    else:
        priority = _level(priority, default)
    return _per_row(rows, priority, "The priority", default).astype(np.int32)


def _level(priority: Any, default: int) -> int:
    if priority is None:
        return default
    if isinstance(priority, str) and priority.lower() in PRIORITIES:
        return PRIORITIES[priority.lower()]
    whole = isinstance(priority, Integral) or (isinstance(priority, float) and priority % 1 == 0)
    if whole and not isinstance(priority, bool) and 1 <= priority < 2**31:
        return int(priority)
    raise InputError(
        f"priority is a name or a whole number from 1 up, not {priority!r}. "
        + suggestion(priority, PRIORITIES)
    )


def _per_row(rows: Rows, given: Any, what: str, default: float) -> Floats:
    groups = rows.expression.groups
    if given is None:
        return np.full(groups.size, default, dtype=float)
    values = read_labelled(given, rows.expression.variables.axes, groups, what).on(groups, what)
    if len(lost := np.flatnonzero(~np.isfinite(values))):
        where = f" for ({groups.describe(int(lost[0]))})" if groups.axes else ""
        raise InputError(f"{what} is missing or infinite{where}.")
    return values
