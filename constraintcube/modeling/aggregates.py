"""Sums and extremes of a selection of cells, as expressions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, matrix_of
from .constraint import Constraint
from .expression import Extreme, Linear
from .selection import describe_selection, joined, select
from .variables import Variables


def aggregate(
    cube: CubeData, kind: str, where: Mapping[Any, Any], by: Any, disjoint: bool = True
) -> tuple[Linear, Floats]:
    """The sum of each group, and how many cells it has, absent zeros included."""
    chosen = select(cube, where, by, disjoint)
    count, text = chosen.groups.size, kind + describe_selection(where, by)
    terms = chosen.members, np.ones(count), np.zeros(count)
    return Linear(Variables((cube,)), chosen.groups, text, *terms), chosen.sizes


def sum_of(cube: CubeData, where: Mapping[Any, Any] | None = None, by: Any = None) -> Linear:
    """The sum of each group."""
    return aggregate(cube, "sum", joined(where, {}), by, disjoint=False)[0]


def extreme(cube: CubeData, kind: str, where: Mapping[Any, Any], by: Any) -> Extreme:
    """The ``"min"`` or ``"max"`` of each group. Its absent zeros are one further candidate."""
    total, sizes = aggregate(cube, kind, where, by)
    present = np.diff(total.matrix.indptr)
    starts = np.append(0, np.cumsum(present + (sizes > present)))
    count = int(starts[-1])
    places = np.arange(total.matrix.nnz) + np.repeat(
        starts[:-1] - total.matrix.indptr[:-1], present
    )
    matrix = matrix_of(places, total.matrix.indices, 1.0, (count, cube.cell_count))
    groups = total.groups[np.repeat(np.arange(len(sizes)), np.diff(starts))]
    candidates = Linear(
        total.variables, groups, total.text, matrix, np.ones(count), np.zeros(count)
    )
    return Extreme(total.groups, total.text, kind == "max", candidates, starts)


def implied_constraints(cube: CubeData) -> list[tuple[Constraint, str]]:
    """The constraints that ``distinct_totals`` stands for, each with its priority."""
    constraints = []
    for dimension in (each for each in cube.dimensions if each.distinct_total >= 0):
        name, others = dimension.name, [dim for dim in cube.dims if dim != dimension.name]
        total = sum_of(cube, {name: [dimension.labels[dimension.distinct_total]]}, others)
        constraints += [extreme(cube, "max", {}, others) <= total, total <= sum_of(cube, by=others)]
    return [(constraint, "exact") for constraint in constraints]
