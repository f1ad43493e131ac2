"""Give each unlabeled record the likeliest cell that the totals allow, and fill in its labels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.labels import factorize
from ..cube.limits import CellLimits, merge_repeats
from ..cube.unlabeled import Unlabeled
from ..linear.arrays import Floats, Ints, inverse, mask_of
from ..modeling.problem import Problem, compile_problem
from ..modeling.variables import Variables
from ..solving.engine import Engine
from .assignment import assign
from .formulation import DiscreteProblem, Formulation
from .milp import solve_milp
from .predictions import predict_classes
from .probabilities import CountConstraints, exact_probabilities, tilt_probabilities
from .search import choose

CHECKED = 5_000  # columns, up to which a solver helps to work out the confidence
CHECK_TIME = 10.0  # seconds, of which it takes a part


def choose_labels(problem: Problem, engine: Engine, *, reconcile: bool) -> tuple[Problem, Floats]:
    """Maximise the product of the records' prior probabilities, subject to the constraints.

    Returns the problem with those labels, and the probability that each record's are right.
    """
    cube, unlabeled = problem.cube, problem.cube.unlabeled
    assert unlabeled is not None
    classes, prior = predict_classes(cube, unlabeled)
    discrete = DiscreteProblem(problem, problem.system, problem.alternatives, classes)
    constraints = CountConstraints.of(discrete, classes)
    tilted = tilt_probabilities(prior, constraints)
    solve = partial(assign, constraints, prior, tilted)
    milp, point = choose(discrete, solve, engine, "labelling", reconcile=reconcile)
    counts = np.rint(point[milp.counts])
    if (met := constraints.admitting(counts)) is not constraints:
        tilted = tilt_probabilities(prior, met)
    # A class's records take its candidates in an order set by their contents, not by their rows.
    contents = cube.frame.iloc[unlabeled.rows].drop(columns=cube.measure)
    hashes = pd.util.hash_pandas_object(contents, index=False, categorize=False)
    rank = inverse(np.lexsort((hashes, classes.of_record)))
    chosen = np.repeat(np.arange(len(counts)), counts.astype(int))[rank]
    labelled = _assigned(cube, unlabeled, classes.cell[chosen])
    result = compile_problem(Variables((labelled,)), problem.given)
    # The labels were chosen within these errors, so the totals must be judged within them.
    error = np.maximum(result.system.error, problem.system.error[: len(result.system.error)])
    result = replace(result, system=replace(result.system, error=error))

    # Unknown amounts and disjunctions tie totals together in ways that only a solver can check.
    known = all((each.lower == each.upper).all() for each in (unlabeled.amounts, unlabeled.own))
    skip = (known and not problem.alternatives) or milp.penalties or milp.space.width > CHECKED
    check = None if skip else partial(_feasible, milp, counts, engine.within(CHECK_TIME).share(0.3))
    return result, exact_probabilities(prior, tilted, met, check)[chosen].clip(0, 1)


def _feasible(milp: Formulation, counts: Floats, engine: Engine, some: Ints, new: Floats) -> bool:
    """Whether an assignment may still be feasible once some candidates have new counts."""
    counts = counts.copy()
    counts[some] = new
    return not solve_milp(milp.space.fixed(milp.counts, counts), None, engine).infeasible


def _assigned(cube: CubeData, unlabeled: Unlabeled, cells: Ints) -> CubeData:
    """The ordinary cube with each record in the given cell. Figures keep their numbers."""
    figures, own, of_row = cube.figures, unlabeled.own, cube.figures.of_row.copy()
    of_row[unlabeled.rows] = cells
    merged, _ = merge_repeats(unlabeled.table, of_row, figures.count, "sum")
    has_row = mask_of(of_row, figures.count)
    intervals = CellLimits(
        np.where(has_row, merged.printed, own.printed),
        np.where(has_row, merged.lower, own.lower),
        np.where(has_row, merged.upper, own.upper),
    )
    added = figures.added[~has_row[figures.added]]
    figures = replace(figures, intervals=intervals, of_row=of_row, added=added)
    return cube.relabelled(_labelled_frame(cube, unlabeled.rows, cells), figures)


def _labelled_frame(cube: CubeData, rows: Ints, cells: Ints) -> pd.DataFrame:
    """The table with the records' blank labels filled in, and the levels above them."""
    frame = cube.frame
    for dimension, codes in zip(cube.dimensions, cube.codes, strict=True):
        for axis in (dimension, *dimension.levels):
            if axis.name not in frame:
                continue
            chosen = axis.of_leaf[codes[cells]]
            wanted = (factorize(frame[axis.name].iloc[rows])[0] < 0) & (chosen >= 0)
            if wanted.any():
                labels = axis.labels[chosen[wanted]]
                frame[axis.name] = _with_labels(frame[axis.name], rows[wanted], labels)
    return frame


def _with_labels(column: pd.Series[Any], rows: Ints, labels: pd.Index[Any]) -> Any:
    """The column's values with some replaced, in its own dtype wherever that can hold them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        fresh = labels.unique().difference(column.dtype.categories, sort=False)
        column = column.cat.add_categories(fresh)
    filled = column.copy()
    try:
        filled.iloc[rows] = labels.to_numpy()
    except TypeError, ValueError:  # an empty column's dtype is an accident of reading it
        filled = column.astype(object)
        filled.iloc[rows] = labels.astype(object).to_numpy()
        filled = filled.infer_objects()
    return filled.array
