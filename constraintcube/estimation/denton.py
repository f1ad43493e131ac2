"""Denton-Cholette benchmarking: keep the movement of an indicator q from period to period.

The objective is the sum of squared first differences of x / q (proportional) or of x - q
(additive), with no starting condition. Without an indicator it is that of x itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..conflicts.elastic import Relaxation
from ..cube.data import CubeData
from ..cube.periods import steps
from ..errors import InputError, listing, suggestion
from ..linear.arrays import EPS, Floats, Ints, mask_of, selection_matrix, sums_by
from ..linear.polytope import Polytope
from ..linear.system import System
from ..linear.tolerances import NEWTON_RELATIVE
from ..modeling.variables import Variables
from ..priors import Prior
from ..solving.engine import Engine
from ..solving.minimise import minimise
from ..solving.program import Program, Squares
from .objectives import EstimationProblem, ObjectiveBuilder, Term
from .options import SolveOptions


@dataclass(frozen=True, eq=False)
class _Panel:
    """Cells sorted by series, then by period. The path (x - indicator) / scale is to be level."""

    cells: Ints
    series: Ints
    period: Ints
    indicator: Floats
    scale: Floats

    def term(self, width: int) -> Term:
        """The first differences of the path, each multiplied up to the units of its two cells.

        A difference over k periods has the weight 1 / k, as if it were k equal ones.
        """
        before = np.flatnonzero(self.series[1:] == self.series[:-1])
        after, first, second = before + 1, self.scale[before], self.scale[before + 1]
        ratio = np.sqrt(second / first)
        entries = np.column_stack([-ratio, 1 / ratio]).ravel()
        columns = np.column_stack([self.cells[before], self.cells[after]]).ravel()
        places = columns.astype(np.int32), np.arange(0, len(columns) + 1, 2, dtype=np.int32)
        centre = self.indicator[after] / second - self.indicator[before] / first
        weight = 1 / (first * second * (self.period[after] - self.period[before]))
        matrix = sparse.csr_array((entries, *places), shape=(len(before), width))
        return Term(matrix, Squares(centre * first * ratio, weight))


def denton(
    variables: Variables,
    builder: ObjectiveBuilder,
    priors: Sequence[Prior],
    options: SolveOptions,
    engine: Engine,
) -> tuple[EstimationProblem, Floats]:
    """The benchmarking problem, and every finest cell at its optimum.

    Measures with no indicator take the smoothest path that the others leave them. In one sum, their
    differences, which are amounts, would swamp those of ratios.
    """
    system = builder.system
    unknown = (system.lower < system.upper)[: system.cells]
    _check_along(variables, options.periods)
    guided: list[_Panel] = []
    others: list[_Panel] = []
    for cube, prior in zip(variables.cubes, priors, strict=True):
        if unknown[variables.cells_of(cube)].any():
            panel = _panel(variables, cube, system, prior, options)
            (guided if prior.name else others).append(panel)
    problem, cells = _solve(builder, guided or others, engine)
    if guided and others:
        done = np.concatenate([panel.cells for panel in guided])
        values = system.values(cells)
        rest = Relaxation(system.limited(done, cells[done], cells[done]).admitting(values), values)
        _, cells = _solve(ObjectiveBuilder(rest, engine), others, engine)
    return problem, cells


def _solve(
    builder: ObjectiveBuilder, panels: Sequence[_Panel], engine: Engine
) -> tuple[EstimationProblem, Floats]:
    problem = builder.sum_of([panel.term(builder.system.cells) for panel in panels])
    cells = problem.solve(engine)
    return problem, _levelled(builder, panels, cells, engine) if panels else cells


def _levelled(
    builder: ObjectiveBuilder, panels: Sequence[_Panel], cells: Floats, engine: Engine
) -> Floats:
    """Of all the optima, the one whose paths are nearest to zero: that is, to the indicators.

    Adding a constant to a series' path changes no difference, so a series with no benchmark has
    many optima. This solves for one shift of each series, most of which presolve fixes at zero.
    """
    system, polytope, columns = builder.system, builder.view.polytope, builder.view.columns
    # A cell that is in no series, such as one of another measure, shifts alone and at no cost.
    owner, count = np.full(system.cells, -1), 0
    scale, path = np.ones(system.cells), np.zeros(system.cells)
    for panel in panels:
        owner[panel.cells], scale[panel.cells] = count + panel.series, panel.scale
        path[panel.cells] = (cells[panel.cells] - panel.indicator) / panel.scale
        count += int(panel.series[-1]) + 1
    with_known = owner[(system.lower == system.upper)[: system.cells] & (owner >= 0)]
    owner, scale, path, point = owner[columns], scale[columns], path[columns], cells[columns]
    width = count + int(np.count_nonzero(alone := owner < 0))
    owner[alone] = np.arange(count, width)
    # A shift is measured in the units of its series' cells, as the solvers' tolerances assume.
    periods = np.bincount(owner, minlength=width).clip(1)
    unit = sums_by(owner, scale, width) / periods
    shifts = selection_matrix(owner, width, scale / unit[owner])

    matrix = polytope.matrix @ shifts
    if polytope.sizes is not polytope.matrix:  # what cancels but for roundoff holds no level
        matrix = matrix.multiply(abs(matrix) > 64 * EPS * (polytope.sizes @ shifts)).tocsr()
    equal = polytope.row_lower == polytope.row_upper
    benchmarked = matrix[equal & (np.diff(matrix.indptr) == 1)].indices
    if (held := mask_of(np.append(with_known, benchmarked), width))[:count].all():
        return cells
    lower, upper = np.where(held, 0.0, -np.inf), np.where(held, 0.0, np.inf)
    np.maximum.at(lower, owner, (polytope.lower - point) / shifts.data)
    np.minimum.at(upper, owner, (polytope.upper - point) / shifts.data)
    activity = polytope.matrix @ point
    low = np.where(equal, 0.0, (polytope.row_lower - activity).clip(max=0))
    high = np.where(equal, 0.0, (polytope.row_upper - activity).clip(0))
    error = polytope.error + NEWTON_RELATIVE * (polytope.sizes @ np.abs(point))
    weight = np.divide(
        periods, unit**2, out=np.zeros(width), where=~held & (np.arange(width) < count)
    )
    distance = Squares(-sums_by(owner, path, width) / periods * unit, weight)
    program = Program(Polytope(matrix, low, high, lower, upper, error), distance=distance)
    cells, moved = cells.copy(), point + shifts @ minimise(program, engine, np.zeros(width)).point
    cells[columns] = moved.clip(polytope.lower, polytope.upper)
    return cells


def _panel(
    variables: Variables, cube: CubeData, system: System, prior: Prior, options: SolveOptions
) -> _Panel:
    """One measure's series. A known cell with no usable indicator is left out of its series."""
    own, indicator = variables.cells_of(cube), prior.values
    proportional = prior.name is not None and options.criterion != "additive"
    usable = np.isfinite(indicator) & ((indicator > 0) | (not proportional))
    if len(bad := np.flatnonzero(~usable & (system.lower[own] < system.upper[own]))):
        names = listing(map(cube.name, bad[:5]), len(bad))
        if not np.isfinite(indicator[bad]).all():
            raise InputError(f"The indicator is missing or infinite for {names}.")
        raise InputError(
            f"The proportional criterion divides by the indicator, which is zero or negative for "
            f"{names}. Pass criterion='additive', or enter the value of such a cell in the table."
        )
    if cube.stored:
        raise cube.stored.refusal("Denton's method", "Load the series with holes into a frame.")
    along = _along(cube, options.periods)
    series, period = np.zeros((2, cube.cell_count), dtype=np.int64)
    for dimension, codes in zip(cube.dimensions, cube.codes, strict=True):
        if dimension.name not in along:
            series = series * dimension.size + codes[: cube.cell_count]
    for name in along:
        at = cube.dims.index(name)
        positions = steps(cube.dimensions[at], "denton")
        period = period * (positions.max() + 1) + positions[cube.codes[at][: cube.cell_count]]
    if len(along) > 1:  # days run on from month to month, however many each month has
        period = np.unique(period, return_inverse=True)[1]
    order = np.argsort(series * (period.max() + 1) + period, kind="stable")
    order = order[usable[order]]
    series = np.cumsum(np.diff(series[order], prepend=-1) > 0) - 1
    scale = indicator[order] if proportional else np.ones(len(order))
    return _Panel(own.start + order, series, period[order], indicator[order], scale)


def _check_along(variables: Variables, names: tuple[str, ...]) -> None:
    """Refuse a name that is no dimension of any cube."""
    dims = list(dict.fromkeys(name for cube in variables.cubes for name in cube.dims))
    for name in names:
        if name in variables.axes and name not in dims:
            raise InputError(
                f"along names {name!r}, which is a level. Name the dimension of the finest "
                f"periods: along={variables.axes[name].dimension!r}."
            )
        if name not in dims:
            raise InputError(
                f"along names {name!r}, which is no dimension. {suggestion(name, dims)}"
            )


def _along(cube: CubeData, names: tuple[str, ...]) -> Sequence[str]:
    """The dimensions of time that one cube has, the coarsest first."""
    if not names and len(cube.dims) == 1:
        return cube.dims
    if not (along := [name for name in names if name in cube.dims]):
        raise InputError(
            f"denton needs the dimension of time of {cube.measure}: pass along= with one of "
            f"{listing(map(repr, cube.dims))}, or with a list such as ['year', 'quarter']."
        )
    for name in cube.dims:
        if name not in along[:1] and str(name).lower() == "year":
            joined = [name, *(other for other in along if other != name)]
            raise InputError(
                f"{cube.measure} has a dimension {name!r}, so that along={list(names)!r} would not "
                f"join one year to the next. Pass along={joined!r}."
            )
    return along
