"""Iterative refinement for least squares: ask a solver for the correction to its own answer.

General solvers stop at a tolerance relative to the whole objective, which leaves small cells
inexact. The correction is a problem of the same kind in which every number is small.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats
from .program import Program, Result, Squares

ROOM = 100  # how far the correction may go, in multiples of the error that shows


def correction(program: Program, rough: Result) -> tuple[Program, Floats] | None:
    """The program for the step from a rough answer, and the duals that its own are added to."""
    distance, polytope = program.distance, program.polytope
    if not isinstance(distance, Squares) or not distance.weight.all():
        return None
    if rough.point is None or rough.duals is None:
        return None
    step = polytope.shifted(rough.point)
    # The rows that push are held where they are, and their pushes move into the centre.
    limit = np.where(rough.duals > 0, step.row_lower, step.row_upper)
    strong = np.abs(rough.duals) > 1e-6 * np.abs(rough.duals).max(initial=0)
    held = (step.row_lower == step.row_upper) | (strong & np.isfinite(limit))
    # What is left of an equation that holds is rounding, on which repeated totals disagree.
    limit[np.abs(limit) <= 1e-10 * (polytope.sizes @ np.abs(rough.point))] = 0
    duals = np.where(held, rough.duals, 0.0)
    centre = distance.centre - rough.point + polytope.matrix.T @ duals / distance.weight
    low, high = np.where(held, limit, step.row_lower), np.where(held, limit, step.row_upper)
    wrong = np.append(centre.clip(step.lower, step.upper), np.clip(0, low, high))
    reach = ROOM * np.abs(wrong).max()
    if not np.isfinite(reach):
        return None
    small = replace(
        step,
        row_lower=np.where(low < -reach, -np.inf, low),
        row_upper=np.where(high > reach, np.inf, high),
        lower=np.where(step.lower < -reach, -np.inf, step.lower),
        upper=np.where(step.upper > reach, np.inf, step.upper),
    )
    return Program(small, distance=Squares(centre.clip(-reach, reach), distance.weight)), duals
