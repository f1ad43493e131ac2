"""Iterative refinement: ask a solver for the correction to its own answer.

General solvers stop at a tolerance relative to the whole objective, which leaves small cells
inexact. The correction is a Newton step, posed as least squares in which every number is small.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, with_data
from .check import FEASIBLE, relative_excess
from .program import Entropy, Program, Result, Squares, Status

ROOM = 30  # how far the correction may go, in multiples of the error that shows


@dataclass(frozen=True)
class Correction:
    """The ``program`` gives a step in multiples of ``unit``, and duals to add to ``duals``."""

    program: Program
    unit: Floats
    duals: Floats

    def applied(self, original: Program, rough: Result, step: Result) -> Result:
        """The rough answer after the step."""
        point = rough.point + step.point * self.unit
        inside = point.clip(original.polytope.lower, original.polytope.upper)
        return Result(Status.OPTIMAL, inside, self.duals + step.duals)


def correction(program: Program, rough: Result) -> Correction | None:
    """The step from a rough answer, if the objective is curved in every column."""
    distance, polytope = program.distance, program.polytope
    if distance is None or (isinstance(distance, Squares) and not distance.weight.all()):
        return None
    if rough.point is None or rough.duals is None:
        return None
    step = polytope.shifted(rough.point)
    # The rows that push are held where they are, and their pushes move into the centre.
    limit = np.where(rough.duals > 0, step.row_lower, step.row_upper)
    sizes = polytope.sizes @ np.abs(rough.point)
    pushing = (np.abs(rough.duals) > 1e-6) & (np.abs(limit) <= 1e-4 * sizes)
    held = (step.row_lower == step.row_upper) | pushing
    # What is left of an equation that holds is rounding, on which repeated totals disagree.
    if relative_excess(polytope, rough.point) <= FEASIBLE:
        limit[np.abs(limit) <= FEASIBLE * sizes.clip(1)] = 0
    low, high = np.where(held, limit, step.row_lower), np.where(held, limit, step.row_upper)
    duals = np.where(held, rough.duals, 0.0)
    push = polytope.matrix.T @ duals
    if isinstance(distance, Entropy):
        wanted = distance.centre * np.exp(push.clip(-300, 300))
        unit = np.sqrt(np.maximum(wanted.clip(max=polytope.upper), rough.point).clip(1e-8))
    else:
        wanted, unit = distance.centre + push / distance.weight, distance.weight**-0.5

    centre, lower, upper = (wanted - rough.point) / unit, step.lower / unit, step.upper / unit
    matrix = with_data(step.matrix, step.matrix.data * unit[step.matrix.indices])
    spans = (step.sizes @ unit).clip(1e-300)
    reach = ROOM * np.abs(np.append(centre.clip(lower, upper), np.clip(0, low, high) / spans)).max()
    if not 0 < reach < 1e100:  # a solver that diverged leaves nothing to correct
        return None
    small = replace(
        step,
        matrix=matrix,
        row_lower=np.where(low < -reach * spans, -np.inf, low),
        row_upper=np.where(high > reach * spans, np.inf, high),
        lower=lower.clip(-ROOM * reach),
        upper=upper.clip(max=ROOM * reach),
    )
    squares = Squares(centre.clip(-reach, reach), np.ones(len(unit)))
    return Correction(Program(small, distance=squares), unit, duals)
