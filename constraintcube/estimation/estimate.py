"""From a problem to an estimate: reconcile the totals, find a prior, pick a point, round it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..conflicts.conflict import raising_conflicts
from ..conflicts.elastic import Relaxation
from ..conflicts.hitting_set import Dropped
from ..conflicts.reconcile import after_search, read_norm, reconcile_totals
from ..errors import InputError
from ..linear.arrays import Floats, Mask
from ..linear.propagation import Infeasible
from ..linear.system import System
from ..modeling.problem import Problem
from ..priors import Prior
from ..solving.engine import Engine
from ..solving.feasibility import feasible_point
from ..solving.program import Kind
from .auxiliary import Solved, without_auxiliary
from .controlled_rounding import finish
from .denton import denton
from .normalised import normalise
from .objectives import EstimationProblem, ObjectiveBuilder
from .options import SolveOptions
from .prior import Supplied, find_priors, with_prior


@dataclass(frozen=True, eq=False)
class Estimate:
    """The value of every finest cell, and how it was reached.

    ``problem`` is the one that was solved, with any labels and extremes' cells chosen, and
    ``confidence`` has one value for each record that was unlabeled. Each measure has a prior.
    """

    problem: Problem
    values: Floats
    method: str
    priors: tuple[Prior, ...]
    choice: EstimationProblem
    reconciled: System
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
    with raising_conflicts(problem, engine, relaxing=bool(options.reconcile)):
        return estimate_from(problem, options, supplied, engine)


def check_backend(problem: Problem, options: SolveOptions, engine: Engine) -> None:
    """Refuse a backend that cannot solve the method, unless the data may yet change the method."""
    if options.method != "auto" or problem.system.lower[: problem.system.cells].min(initial=0) >= 0:
        engine.choose(options.kind)


def estimate_from(
    problem: Problem, options: SolveOptions, supplied: Supplied | None, engine: Engine
) -> Estimate:
    """Estimate from the result of ``with_prior``. Raises ``Infeasible``."""
    variables, system = problem.variables, problem.system
    norm = read_norm(options.reconcile)
    reconciled, engine = reconcile_totals(system, norm, engine), after_search(engine, norm)
    builder = ObjectiveBuilder(reconciled.compromise, engine)
    priors, empty = find_priors(problem, options, supplied, builder, engine)
    prior = np.concatenate([each.values for each in priors])
    if len(empty):  # a cell whose size is zero is zero too, if the totals allow it
        with suppress(Infeasible):
            emptied = ObjectiveBuilder(Relaxation(builder.system.limited(empty, 0, 0)), engine)
            feasible_point(emptied.pinned.polytope, engine)
            builder = emptied

    solve = partial(_nearest, builder, options=options, missing=variables.missing, engine=engine)
    if (method := options.method) == "denton":
        choice, cells = denton(variables, builder, priors, options, engine)
    else:
        method, choice, cells = without_auxiliary(solve, prior, system.cells - len(prior))
    values = finish(system, builder.system, cells, variables.units, engine)
    return Estimate(problem, values, method, priors, choice, builder.system, reconciled.searches)


def _nearest(
    builder: ObjectiveBuilder, prior: Floats, options: SolveOptions, missing: Mask, engine: Engine
) -> Solved:
    """The cells that are nearest to the prior by the method's distance."""
    method = options.method
    if method == "least_squares":
        choice = builder.squares(prior, relative=options.relative)
        cells = choice.solve(engine)
    else:
        try:
            method = "cross_entropy" if method == "auto" else method
            choice = builder.entropy(prior)
            if options.normalised:
                choice, cells = normalise(choice, prior, missing, engine)
            else:
                cells = choice.solve(engine)
        except Infeasible:
            columns = builder.view.columns
            if (prior[columns] > 0).all() and (builder.view.polytope.lower >= 0).all():
                raise
            # The signs may be all that is in the way; if not, this raises too.
            method, choice = "least_squares", builder.squares(prior, relative=False)
            cells = choice.solve(engine.for_side(Kind.SQUARES))
            if options.method != "auto":
                raise InputError(
                    f"{options.method} keeps the sign of each cell's prior, and these totals "
                    "need other signs. Use least_squares, or a prior with the right signs."
                ) from None
    return method, choice, cells
