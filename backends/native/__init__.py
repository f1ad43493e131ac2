"""The native solver for entropy and least squares, on NumPy, SciPy and qdldl."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from constraintcube.linear.arrays import Floats
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Entropy, Kind, Program, Result, Solver, Squares, Status

from .interior import interior_point
from .newton import dual_newton
from .raking import rake


class NativeBackend:
    """The default for entropy and least squares. Its methods do not depend on scale."""

    def solvers(self) -> Sequence[Solver]:
        return [Solver("newton", frozenset({Kind.ENTROPY, Kind.SQUARES}), magnitude=None)]

    def open(self, program: Program, solver: str) -> NativeHandle:
        return NativeHandle(program)


class NativeHandle:
    """Tries the methods from the cheapest to the surest; each starts from the one before."""

    def __init__(self, program: Program) -> None:
        assert program.distance is not None
        self._polytope, self._distance = program.polytope, program.distance

    def solve(
        self,
        *,
        cost: Floats | None = None,
        rows: tuple[Floats, Floats] | None = None,
        time_limit: float = np.inf,
    ) -> Result:
        if rows is not None:
            self._polytope = replace(self._polytope, row_lower=rows[0], row_upper=rows[1])
        polytope, distance = self._polytope, self._distance
        deadline = time.monotonic() + time_limit
        result = Result(Status.FAILED, duals=np.zeros(polytope.shape[0]))
        if isinstance(distance, Entropy):
            result = rake(polytope, distance.centre) or result
        curved = isinstance(distance, Entropy) or distance.weight.all()
        if curved and result.status is Status.FAILED:
            result = dual_newton(polytope, distance, result.duals, deadline)
        if result.status is Status.FAILED:
            result = interior_point(polytope, distance, deadline)
            if result.status is not Status.TIME_LIMIT:
                polished = _polish(polytope, distance, result, deadline)
                result = polished if polished.status is Status.OPTIMAL else result
        return result


def _polish(
    polytope: Polytope, distance: Entropy | Squares, near: Result, deadline: float
) -> Result:
    """Land exactly on the limits that an interior point only approaches.

    Columns with no weight get a slight pull towards where they last were, which fades as they
    settle: the proximal point method.
    """
    if isinstance(distance, Entropy) or distance.weight.all():
        return dual_newton(polytope, distance, near.duals, deadline)
    flat = distance.weight == 0
    pull = 1e-4 * distance.weight[~flat].min()
    for _ in range(6):
        centre = np.where(flat, near.point, distance.centre)
        anchored = Squares(centre, np.where(flat, pull, distance.weight))
        near = dual_newton(polytope, anchored, near.duals, deadline)
        moved = np.abs(near.point - centre)[flat].max()
        if near.status is not Status.OPTIMAL or moved <= 1e-10 * np.abs(near.point).max():
            break
    return near
