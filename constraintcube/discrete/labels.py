"""Give each unlabeled record the cell that is likeliest among those the totals allow."""

from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats, Ints, entries_of, mask_of
from ..modeling.problem import Problem, compile_problem
from ..modeling.variables import Variables
from ..solving.engine import Engine
from .assignment import AssignmentCosts, assign
from .formulation import DiscreteProblem, Formulation
from .milp import solve_milp
from .mixed_integer import Part
from .probabilities import (
    Check,
    count_constraints,
    likelihoods,
    exact_probabilities,
    tilt_probabilities,
)
from .records import RecordClasses, assigned, find_record_classes
from .search import OutOfTime, by_blocks, choose, share, timeout_error

CHECKED = 5_000  # columns, up to which a solver helps to work out the confidence
CHECK_TIME = 10.0  # seconds, of which it takes a part


def choose_labels(problem: Problem, engine: Engine, *, reconcile: bool) -> tuple[Problem, Floats]:
    """Maximise the product of the records' chances, subject to the constraints.

    Gives the problem with those labels, and the chance that each record's are right.
    """
    system = problem.system
    classes, probabilities = _classes_with_probabilities(problem)
    constraints = count_constraints(problem, classes)
    tilted = tilt_probabilities(probabilities, classes, constraints)
    covered = mask_of(constraints.matrix.indices, len(probabilities))
    unlabeled = problem.cube.unlabeled
    assert unlabeled is not None
    counted = unlabeled.alone | unlabeled.vacant & (unlabeled.base[0] < unlabeled.base[1])
    swappable = (classes.lower == classes.upper)[classes.owner] & (
        classes.total(counted[classes.cell].astype(float)) == 0
    )

    def search(formulation: Formulation, engine: Engine) -> Floats:
        candidate = np.full(len(formulation.space.integer), -1)
        candidate[formulation.count_columns] = np.arange(len(probabilities))

        def solve(part: Part, engine: Engine) -> Floats:
            count_columns = np.flatnonzero(candidate[part.columns] >= 0)
            candidates = candidate[part.columns[count_columns]]
            rows = np.searchsorted(part.rows, formulation.cell_rows[classes.cell[candidates]])
            rows[~swappable[candidates]] = -1
            totals = np.arange(*np.searchsorted(part.columns, [system.cells, system.count]))
            costs = AssignmentCosts(
                count_columns,
                candidates,
                rows,
                totals,
                constraints.width,
                classes,
                probabilities,
                tilted,
                covered,
            )
            levels = [each[part.columns] for each in formulation.elastic]
            return assign(part.space, costs, levels, engine)

        return by_blocks(formulation, solve, engine)

    try:
        discrete = DiscreteProblem(problem, system, problem.alternatives, classes)
        formulation, point = choose(discrete, search, engine, reconcile=reconcile)
    except OutOfTime:
        raise timeout_error("labelling") from None
    counts = np.rint(point[formulation.count_columns])
    if (met := constraints.admitting(counts)) is not constraints:
        tilted = tilt_probabilities(probabilities, classes, met)
    candidates = classes.candidates_of(counts)
    labelled = compile_problem(
        Variables((assigned(problem.cube, classes.cell[candidates]),)), problem.given
    )
    # The labels were chosen within these errors, so the totals must be judged within them.
    error = np.maximum(labelled.system.error, system.error[: len(labelled.system.error)])
    labelled = replace(labelled, system=replace(labelled.system, error=error))
    check = _checker(problem, formulation, counts, engine)
    return labelled, exact_probabilities(probabilities, tilted, classes, met, check)[
        candidates
    ].clip(0, 1)


def _checker(
    problem: Problem, formulation: Formulation, counts: Floats, engine: Engine
) -> Check | None:
    """A test of other labels for some records, if unknown amounts call for one and it is quick."""
    space, unlabeled = formulation.space, problem.cube.unlabeled
    assert unlabeled is not None
    known = all((each.lower == each.upper).all() for each in (unlabeled.amounts, unlabeled.own))
    if (known and not problem.alternatives) or formulation.elastic or len(space.integer) > CHECKED:
        return None
    limited = share(engine.within(CHECK_TIME), 0.3)

    def check(candidates: Ints, others: Floats) -> bool:
        changed = counts.copy()
        changed[candidates] = others
        trial = space.limited(formulation.count_columns, changed, changed)
        return not solve_milp(trial, np.zeros(len(space.integer)), limited).impossible

    return check


def _classes_with_probabilities(problem: Problem) -> tuple[RecordClasses, Floats]:
    """Lots of records that also have the same chances, and the chance of each option."""
    unlabeled = problem.cube.unlabeled
    assert unlabeled is not None
    probabilities, starts = likelihoods(problem.cube, unlabeled)
    place = entries_of(unlabeled.reach, unlabeled.pattern)[0]
    probe = np.random.default_rng(0).random(unlabeled.reach.nnz)[place]
    classes = find_record_classes(unlabeled, np.add.reduceat(np.log(probabilities) * probe, starts))
    return classes, probabilities[
        (starts[classes.first] - classes.starts)[classes.owner] + np.arange(len(classes.owner))
    ]
