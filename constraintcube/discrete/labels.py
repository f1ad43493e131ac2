"""Give each unlabeled record the cell that is likeliest among those the totals allow."""

from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats, Ints, entries_of, mask_of
from ..modeling.problem import Problem, compile_problem
from ..modeling.variables import Variables
from ..solving.engine import Engine
from .assignment import Preferences, assign
from .formulation import DiscreteProblem, Formulation
from .milp import solve_milp
from .mixed_integer import Part
from .probabilities import Check, find_demands, likelihoods, listed_chances, rake
from .records import RecordClasses, assigned, find_record_classes
from .search import OutOfTime, by_blocks, decide, share, timeout_error

CHECKED = 5_000  # columns, up to which a solver helps to work out the confidence
CHECK_TIME = 10.0  # seconds, of which it takes a part


def choose_labels(problem: Problem, engine: Engine, *, reconcile: bool) -> tuple[Problem, Floats]:
    """Maximise the product of the records' chances, subject to the constraints.

    Gives the problem with those labels, and the chance that each record's are right.
    """
    system = problem.system
    lots, chances = _lots_with_chances(problem)
    demands = find_demands(problem, lots)
    raked = rake(chances, lots, demands)
    covered = mask_of(demands.matrix.indices, len(chances))
    unlabeled = problem.cube.unlabeled
    assert unlabeled is not None
    choosy = unlabeled.alone | unlabeled.vacant & (unlabeled.base[0] < unlabeled.base[1])
    swappable = (lots.lower == lots.upper)[lots.lot] & (
        lots.total(choosy[lots.cell].astype(float)) == 0
    )

    def strategy(formulation: Formulation, engine: Engine) -> Floats:
        option = np.full(len(formulation.space.whole), -1)
        option[formulation.taken] = np.arange(len(chances))

        def solve(part: Part, engine: Engine) -> Floats:
            taken = np.flatnonzero(option[part.columns] >= 0)
            options = option[part.columns[taken]]
            rows = np.searchsorted(part.rows, formulation.adding[lots.cell[options]])
            rows[~swappable[options]] = -1
            totals = np.arange(*np.searchsorted(part.columns, [system.cells, system.count]))
            wanted = Preferences(
                taken, options, rows, totals, demands.room, lots, chances, raked, covered
            )
            levels = [each[part.columns] for each in formulation.bending]
            return assign(part.space, wanted, levels, engine)

        return by_blocks(formulation, solve, engine)

    try:
        question = DiscreteProblem(problem, system, problem.alternatives, lots)
        formulation, point = decide(question, strategy, engine, reconcile=reconcile)
    except OutOfTime:
        raise timeout_error("labelling") from None
    counts = np.rint(point[formulation.taken])
    if (met := demands.admitting(counts)) is not demands:
        raked = rake(chances, lots, met)
    options = lots.options_of(counts)
    labelled = compile_problem(
        Variables((assigned(problem.cube, lots.cell[options]),)), problem.given
    )
    # The labels were chosen within these errors, so the totals must be judged within them.
    error = np.maximum(labelled.system.error, system.error[: len(labelled.system.error)])
    labelled = replace(labelled, system=replace(labelled.system, error=error))
    check = _checker(problem, formulation, counts, engine)
    return labelled, listed_chances(chances, raked, lots, met, check)[options].clip(0, 1)


def _checker(
    problem: Problem, formulation: Formulation, counts: Floats, engine: Engine
) -> Check | None:
    """A test of other labels for some records, if unknown amounts call for one and it is quick."""
    space, unlabeled = formulation.space, problem.cube.unlabeled
    assert unlabeled is not None
    known = all((each.lower == each.upper).all() for each in (unlabeled.amounts, unlabeled.own))
    if (known and not problem.alternatives) or formulation.bending or len(space.whole) > CHECKED:
        return None
    hurried = share(engine.within(CHECK_TIME), 0.3)

    def check(options: Ints, others: Floats) -> bool:
        changed = counts.copy()
        changed[options] = others
        trial = space.limited(formulation.taken, changed, changed)
        return not solve_milp(trial, np.zeros(len(space.whole)), hurried).impossible

    return check


def _lots_with_chances(problem: Problem) -> tuple[RecordClasses, Floats]:
    """Lots of records that also have the same chances, and the chance of each option."""
    unlabeled = problem.cube.unlabeled
    assert unlabeled is not None
    chances, starts = likelihoods(problem.cube, unlabeled)
    place = entries_of(unlabeled.reach, unlabeled.pattern)[0]
    probe = np.random.default_rng(0).random(unlabeled.reach.nnz)[place]
    lots = find_record_classes(unlabeled, np.add.reduceat(np.log(chances) * probe, starts))
    return lots, chances[(starts[lots.first] - lots.starts)[lots.lot] + np.arange(len(lots.lot))]
