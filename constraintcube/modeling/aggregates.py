"""Sums and extremes of a selection of cells, as expressions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..cube.data import CubeData
from ..cube.groups import pair_up
from ..cube.inputs import as_names
from ..cube.labelled import read_labelled
from ..cube.labels import show
from ..errors import InputError
from ..linear.arrays import Floats, matrix_of, sums_by, with_data
from ..sources.sums import StoredMeasure
from .constraint import Constraint
from .expression import Extreme, Linear
from .selection import Selection, describe_selection, joined, select
from .variables import KnownCells, Variables


def aggregate(
    cube: CubeData, kind: str, where: Mapping[Any, Any], by: Any, disjoint: bool = True
) -> tuple[Linear, Floats]:
    """The sum of each group, and how many cells it has, absent zeros included."""
    chosen = select(cube, where, by, disjoint)
    count, text = chosen.groups.size, kind + describe_selection(where, by)
    terms = chosen.members, np.ones(count), np.zeros(count)
    total = Linear(Variables((cube,)), chosen.groups, text, *terms)
    sizes = chosen.sizes
    if cube.stored:
        total, sizes = _with_stored(cube.stored, kind, chosen, total)
    if kind == "sum" or sizes.all():  # only a sum of no cells has a value
        return total, sizes
    kept = np.flatnonzero(sizes)
    return total.take(kept, chosen.groups[kept]), sizes[kept]


def _with_stored(
    stored: StoredMeasure, kind: str, chosen: Selection, total: Linear
) -> tuple[Linear, Floats]:
    """One more term in each group for its known cells that stay in the database.

    Among the candidates of an extreme they count as one cell.
    """
    asked, sizes = kind if kind in ("min", "max") else "sum", chosen.sizes
    rest = stored.remainder(asked, chosen.masks, chosen.splits, chosen.members, sizes)
    known = KnownCells(f"other known {stored.measure}", chosen.groups, rest.value, rest.error)
    some = np.flatnonzero(rest.count > 0)
    terms = matrix_of(some, some, 1.0, (len(sizes), len(sizes)))
    variables = replace(total.variables, auxiliary=(known,))
    total = replace(total, variables=variables, matrix=sparse.hstack([total.matrix, terms], "csr"))
    return total, sizes if asked == "sum" else sizes - (rest.count - 1).clip(0)


def weighted(cube: CubeData, total: Linear, weights: Any) -> Linear:
    """Each cell of a sum times its weight: a column, a Series or another measure."""
    if cube.stored:
        remedy = "Multiply a grouped sum by a Series, or make the product a measure of its own."
        raise cube.stored.refusal("weights=", remedy)
    cells = total.matrix.indices
    matrix = with_data(total.matrix, cube.per_cell(weights, "The weight", cells)[cells]).copy()
    matrix.eliminate_zeros()
    return replace(total, matrix=matrix, text=f"weighted {total.text}")


def weighted_average(cube: CubeData, where: Mapping[Any, Any], by: Any, weights: Any) -> Linear:
    """The weighted sum over the sum of the weights, those of absent zeros included."""
    total, sizes = aggregate(cube, "avg", where, by)
    mean, groups = weighted(cube, total, weights), total.groups
    divisor = mean.matrix.sum(axis=1)
    if sizes.sum() > total.matrix.nnz and not cube.is_by_row(weights):
        given = read_labelled(weights, cube.axes, cube.groups_of(np.arange(0)), "The weight")
        more = [name for name in given.groups.names if name not in groups.names]
        parts, sizes = aggregate(cube, "avg", where, [*as_names(by), *more])
        amounts = sizes * given.on(parts.groups, "The weight")
        ours, theirs = pair_up(groups, parts.groups)
        divisor = sums_by(ours, amounts[theirs], groups.size)
    if (mean.matrix.data < 0).any() or not (divisor > 0).all():
        raise InputError(
            f"The weights in {mean.text} must be known and not negative, and above zero for "
            "some cell of each group."
        )
    return replace(mean, divisor=divisor)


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
    matrix = matrix_of(places, total.matrix.indices, 1.0, (count, total.matrix.shape[1]))
    groups = total.groups[np.repeat(np.arange(len(sizes)), np.diff(starts))]
    candidates = Linear(
        total.variables, groups, total.text, matrix, np.ones(count), np.zeros(count)
    )
    return Extreme(total.groups, total.text, kind == "max", candidates, starts)


def implied_constraints(cube: CubeData) -> list[Constraint]:
    """The constraints that ``distinct_totals`` and breakdowns with no cell in common stand for."""
    constraints = []
    for dimension in cube.dimensions:
        name, others = dimension.name, [dim for dim in cube.dims if dim != dimension.name]
        if dimension.distinct_total >= 0:
            total = sum_of(cube, {name: [dimension.labels[dimension.distinct_total]]}, others)
            largest = extreme(cube, "max", {}, others)
            constraints += [largest <= total, total <= sum_of(cube, by=others)]
        for node, parts in dimension.breakdowns:
            label, *labels = dimension.take(np.append(node, parts))
            same = sum_of(cube, {name: [label]}, others) == sum_of(cube, {name: labels}, others)
            text = f"{cube.measure}: {name} {show(label)} == {' + '.join(map(show, labels))}"
            constraints.append(replace(same, text=text))
    return constraints
