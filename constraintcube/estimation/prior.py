"""The prior of each measure: the user's own, or one fitted to the measure's known cells."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ..conflicts.elastic import Relaxation
from ..cube.data import CubeData
from ..errors import ConflictError, InputError, suggestion
from ..linear.arrays import Floats, Ints, Mask
from ..linear.propagation import Infeasible
from ..linear.system import System
from ..modeling.cube import Cube, variables_of
from ..modeling.problem import Problem
from ..modeling.variables import Variables
from ..priors import PRIORS, Evidence, Prior, fit_prior
from ..priors.ratios import Projection, fit_jointly, fit_ratio, suits_ratio
from ..solving.engine import Engine
from ..solving.program import Kind
from .controlled_rounding import finish
from .objectives import ObjectiveBuilder
from .options import SolveOptions

NEXT_TO_NOTHING = 1e-9  # of a prior's mean: entropy cannot move a cell whose prior is zero

# For each measure in turn: the user's values by cell, the name of a prior to fit, or nothing.
type Supplied = list[Floats | str | None]


def with_prior(problem: Problem, options: SolveOptions) -> tuple[Problem, Supplied]:
    """What the user gave as priors, and the problem with the zeros that those hold."""
    variables, system = problem.variables, problem.system
    supplied: Supplied = []
    zeros = np.zeros(system.cells, dtype=bool)
    for cube, given in zip(variables.cubes, _by_measure(variables, options.prior), strict=True):
        if given is not None and not (isinstance(given, str) and given in PRIORS):
            given = _read(problem, cube, given, options)
            zeros[variables.cells_of(cube)] = (given == 0) & cube.missing & options.relative
        supplied.append(given)
    if problem.pooled:  # a cell that is missing only for the records' sake may have a value
        zeros &= _may_be_zero(system)
    return problem.with_zeros(np.flatnonzero(zeros)), supplied


def find_priors(
    problem: Problem,
    options: SolveOptions,
    supplied: Supplied | None,
    builder: ObjectiveBuilder,
    engine: Engine,
) -> tuple[tuple[Prior, ...], Ints]:
    """Each measure's prior, and the cells that should be zero because their size is.

    A measure that is another's size is estimated first, from its own totals. That estimate is
    the other's size, and its own prior when all the measures are solved together.
    """
    variables, system = problem.variables, builder.system
    given = dict(zip(variables.cubes, supplied or [None] * len(variables.cubes), strict=True))
    priors: dict[CubeData, Prior] = {}
    joint: set[CubeData] = set()
    estimates: dict[CubeData, Floats] = {}
    empty = np.zeros(system.cells, dtype=bool)

    def prior_of(cube: CubeData) -> Prior:
        name, own = given[cube], variables.cells_of(cube)
        if isinstance(name, np.ndarray):
            return Prior(name, "supplied")
        if options.method == "max_entropy":
            return Prior(np.ones(cube.cell_count))
        if name is None and not options.relative:
            return Prior(np.zeros(cube.cell_count))
        free = builder.view.columns[builder.pinned.columns]
        if not ((own.start <= free) & (free < own.stop)).any():  # nothing is left to choose
            return Prior(np.where(_pinned(builder).upper[own] < 0, -1.0, 1.0))
        evidence = Evidence(own_system(cube), engine)
        if not (isinstance(base := cube.size, CubeData) and base in given):
            return fit_prior(cube, name or "auto", evidence)
        prior = by_ratio(cube, base, evidence.system) if name in (None, "auto") else None
        size = cube.matched(base, estimate_of(base))
        empty[own] = (size == 0) & cube.missing
        prior = prior or fit_prior(cube.replaced(size=size), name or "auto", evidence)
        return _shrunk(prior, empty[own])

    def by_ratio(cube: CubeData, base: CubeData, own: System) -> Prior | None:
        """The size's estimate times a smooth ratio. A learned size is first improved, once."""
        size = estimate_of(base)
        if not suits_ratio(cube, base, own) or (fitted := fit_ratio(cube, base, size)) is None:
            return None
        ratios, error = fitted
        if priors[base].name == "learned" and base not in joint and np.isinf(engine.time_left):
            joint.add(base)
            with suppress(Infeasible, ConflictError):
                meet = _projection(own, engine), _projection(own_system(base), engine)
                better = fit_jointly(cube, base, size, ratios, own, meet)
                priors[base] = replace(
                    priors[base], values=np.where(better > 0, better, priors[base].values)
                )
                del estimates[base]
        size = estimate_of(base)
        values = np.where(size > 0, size, priors[base].values) * ratios
        return Prior(values, "ratio", error * values)  # draws add the size's own error

    @cache
    def own_system(cube: CubeData) -> System:
        return system if len(variables.blocks) == 1 else variables.restrict(_pinned(builder), cube)

    def estimate_of(cube: CubeData) -> Floats:
        if cube not in estimates:
            prior = priors.get(cube) or prior_of(cube)
            values = estimates[cube] = _alone(cube, own_system(cube), prior.values, engine)
            empty[variables.cells_of(cube)] = none = (values == 0) & cube.missing
            small = np.where(values == 0, prior.values, values)
            priors[cube] = _shrunk(replace(prior, values=small), none)
        return estimates[cube]

    for cube in variables.cubes:
        if cube not in priors:
            priors[cube] = prior_of(cube)
    empty &= _may_be_zero(system)
    return tuple(priors[cube] for cube in variables.cubes), np.flatnonzero(empty)


def _by_measure(variables: Variables, prior: Any) -> list[Any]:
    """The ``prior`` argument for each measure. A dict may have measures or cubes as its keys."""
    measures = [cube.measure for cube in variables.cubes]
    keyed = isinstance(prior, Mapping) and any(
        isinstance(key, Cube) or key in measures for key in prior
    )
    if not keyed:
        if len(measures) > 1 and not (
            prior is None or (isinstance(prior, str) and prior in PRIORS)
        ):
            raise InputError(
                "The model has several measures, so say whose prior this is: "
                f"prior={{{measures[0]!r}: ...}}, or with a cube as the key."
            )
        return [prior] * len(measures)
    chosen: dict[CubeData, Any] = {}
    for key, given in prior.items():
        own = variables_of(key).cubes if isinstance(key, Cube) else ()
        if not (cubes := [c for c in variables.cubes if c in own or c.measure == key]):
            name = key.measure if isinstance(key, Cube) else key
            raise InputError(
                f"prior has a value for {name!r}, which is no measure of the model. "
                + suggestion(name, measures)
            )
        chosen |= dict.fromkeys(cubes, given)
    return [chosen.get(cube) for cube in variables.cubes]


def _read(problem: Problem, cube: CubeData, prior: Any, options: SolveOptions) -> Floats:
    if isinstance(prior, str) and prior not in cube.frame.columns:
        raise InputError(
            f"prior={prior!r} is neither a column of the table nor one of {', '.join(PRIORS)}."
        )
    values = cube.per_cell(prior, "The prior", needed=None if problem.pooled else cube.missing)
    if options.kind is Kind.ENTROPY and (values < 0).any():
        lower = problem.system.lower[problem.variables.cells_of(cube)]
        if (barred := (values < 0) & cube.missing & (lower >= 0)).any():
            raise InputError(
                f"The prior is negative for {cube.name(int(np.argmax(barred)))}, which cannot "
                "be. Correct it, or pass lower=None to the cube if cells can be negative."
            )
    return values


def _may_be_zero(system: System) -> Mask:
    return (system.lower[: system.cells] <= 0) & (system.upper[: system.cells] >= 0)


def _pinned(builder: ObjectiveBuilder) -> System:
    """The system with the limits that presolve found, from the totals of all the measures."""
    columns, pinned = builder.view.columns, builder.pinned
    lower, upper = map(pinned.restore, (pinned.polytope.lower, pinned.polytope.upper))
    return builder.system.limited(columns, lower, upper)


def _shrunk(prior: Prior, cells: Mask) -> Prior:
    """The prior with next to nothing in some cells, which only the totals can then raise."""
    values = prior.values.copy()
    values[cells] = np.copysign(NEXT_TO_NOTHING * np.nanmean(np.abs(values)), values[cells])
    return replace(prior, values=values)


def _projection(system: System, engine: Engine) -> Projection:
    """The function that moves a prior onto one measure's totals, by cross entropy."""
    builder = ObjectiveBuilder(Relaxation(system), engine)
    return lambda prior: builder.entropy(prior).solve(engine.for_side(Kind.ENTROPY))


def _alone(cube: CubeData, system: System, prior: Floats, engine: Engine) -> Floats:
    """One measure's estimate from its own totals. Failing one, its prior serves as a size."""
    fixed = (system.lower == system.upper)[: system.cells]
    cells = np.where(fixed, system.lower[: system.cells], prior)
    with suppress(Infeasible, ConflictError):
        if not fixed.all() and prior[~fixed].all():
            cells = _projection(system, engine)(prior)
        if cube.unit:
            units = np.full(cube.figures.count, cube.unit)
            cells = finish(system, system, cells, units, engine)[: system.cells]
    return cells
