"""From a problem to an estimate: settle the totals, find a prior, pick a point, round it."""

from dataclasses import dataclass

import numpy as np

from ..conflicts.conflict import raising_conflicts
from ..conflicts.elastic import violated_figures
from ..conflicts.hitting_set import Dropped
from ..conflicts.reconcile import after_search, read_norm, reconcile_totals
from ..errors import InputError
from ..linear.arrays import Floats
from ..linear.propagation import Infeasible
from ..linear.system import System
from ..modeling.problem import Problem
from ..priors import PRIORS, Evidence, Prior, fit_prior
from ..solving.engine import Engine
from ..solving.program import Kind
from .controlled_rounding import round_cells
from .normalised import normalise
from .objectives import EstimationProblem, ObjectiveBuilder
from .options import SolveOptions
from .polish import polish


@dataclass(frozen=True, eq=False)
class Estimate:
    """The value of every finest cell, and how it was reached.

    ``problem`` is the one that was solved, with any labels and extremes' cells chosen, and
    ``confidence`` has one value for each record that was unlabeled.
    """

    problem: Problem
    values: Floats
    method: str
    prior: Prior
    choice: EstimationProblem
    settled: System
    searches: tuple[Dropped, ...]
    confidence: Floats | None = None

    @property
    def cells(self) -> Floats:
        """The value of every finest cell."""
        return self.values[: self.problem.system.cells]


def estimate(problem: Problem, options: SolveOptions, engine: Engine | None = None) -> Estimate:
    """Fill the problem's missing cells. Constraints that cannot hold raise ``ConflictError``."""
    engine = engine or Engine()
    check_backend(problem, options, engine)
    problem, supplied = with_prior(problem, options)
    with raising_conflicts(problem, engine, bending=bool(options.reconcile)):
        return estimate_from(problem, options, supplied, engine)


def check_backend(problem: Problem, options: SolveOptions, engine: Engine) -> None:
    """Refuse a backend that cannot solve the method, unless the data may yet change the method."""
    if options.method != "auto" or problem.system.lower[: problem.system.cells].min(initial=0) >= 0:
        engine.choose(options.kind)


def with_prior(problem: Problem, options: SolveOptions) -> tuple[Problem, Floats | None]:
    """The user's own prior, if any, and the problem with the zeros that it holds."""
    supplied = _supplied_prior(problem, options)
    if supplied is None or not options.relative:
        return problem, supplied
    zeros, system = (supplied == 0) & problem.cube.missing, problem.system
    if problem.pooled:  # a cell that is missing only for the records' sake may have a value
        zeros &= ((system.lower <= 0) & (system.upper >= 0))[: system.cells]
    return problem.with_zeros(np.flatnonzero(zeros)), supplied


def estimate_from(
    problem: Problem, options: SolveOptions, supplied: Floats | None, engine: Engine
) -> Estimate:
    """Estimate from the result of ``with_prior``. Raises ``Infeasible``."""
    cube, system = problem.cube, problem.system
    norm = read_norm(options.reconcile)
    settled, engine = reconcile_totals(system, norm, engine), after_search(engine, norm)
    chooser = ObjectiveBuilder(settled.compromise, engine)
    first = _prior(problem, options, supplied, chooser, engine)
    prior = first.values

    method = options.method
    if method == "least_squares":
        choice = chooser.squares(prior, relative=options.relative)
        cells = choice.solve(engine)
    else:
        try:
            method = "cross_entropy" if method == "auto" else method
            choice = chooser.entropy(prior)
            if options.normalised:
                choice, cells = normalise(choice, prior, cube.missing, engine)
            else:
                cells = choice.solve(engine)
        except Infeasible:
            columns = chooser.view.columns
            if (prior[columns] > 0).all() and (chooser.view.polytope.lower >= 0).all():
                raise
            # The signs may be all that is in the way; if not, this raises too.
            method, choice = "least_squares", chooser.squares(prior, relative=False)
            cells = choice.solve(engine.for_side(Kind.SQUARES))
            if options.method != "auto":
                raise InputError(
                    f"{options.method} keeps the sign of each cell's prior, and these totals "
                    "need other signs. Use least_squares, or a prior with the right signs."
                ) from None
    if cube.integer:
        bent = violated_figures(system, chooser.system, system.values(cells))
        cells = round_cells(system, chooser.system, cells, cube.figures.sums.keys, bent, engine)
    values = system.values(cells) if cube.integer else polish(system, chooser.system, cells)
    return Estimate(problem, values, method, first, choice, chooser.system, settled.searches)


def _supplied_prior(problem: Problem, options: SolveOptions) -> Floats | None:
    prior, cube = options.prior, problem.cube
    if prior is None or (isinstance(prior, str) and prior in PRIORS):
        return None
    if isinstance(prior, str) and prior not in cube.frame.columns:
        raise InputError(
            f"prior={prior!r} is neither a column of the table nor one of {', '.join(PRIORS)}."
        )
    values = cube.per_cell(prior, "The prior", needed=None if problem.pooled else cube.missing)
    if options.method != "least_squares" and (values < 0).any():
        barred = (values < 0) & cube.missing & (problem.system.lower[: len(values)] >= 0)
        if barred.any():
            raise InputError(
                f"The prior is negative for {cube.name(int(np.argmax(barred)))}, which cannot "
                "be. Correct it, or pass lower=None to the cube if cells can be negative."
            )
    return values


def _prior(
    problem: Problem,
    options: SolveOptions,
    supplied: Floats | None,
    chooser: ObjectiveBuilder,
    engine: Engine,
) -> Prior:
    cube, system = problem.cube, chooser.system
    if supplied is not None:
        return Prior(supplied, "supplied")
    if options.method == "max_entropy":
        return Prior(np.ones(cube.cell_count))
    if options.prior is None and not options.relative:
        return Prior(np.zeros(cube.cell_count))
    if not chooser.pinned.polytope.shape[1]:  # nothing is left to choose
        return Prior(np.where(chooser.system.upper[: system.cells] < 0, -1.0, 1.0))

    return fit_prior(cube, options.prior or "auto", Evidence(system, engine))
