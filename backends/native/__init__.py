"""The native solver for entropy and least squares, on NumPy, SciPy and qdldl."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from constraintcube.linear.arrays import Floats
from constraintcube.solving.program import Entropy, Kind, Program, Result, Solver, Squares, Status

from .interior import interior_point
from .newton import dual_newton
from .normal import NormalEquations
from .proximal import proximal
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
        duals = np.zeros(polytope.shape[0])
        if isinstance(distance, Entropy) and (raked := rake(polytope, distance.centre)):
            if raked.status is Status.OPTIMAL:
                return raked
            duals = raked.duals
        system = NormalEquations(polytope.matrix)

        def newton(start: Result | None) -> Result:
            if isinstance(distance, Squares) and not distance.weight.all():
                return proximal(system, polytope, distance, start, deadline)
            return dual_newton(
                system, polytope, distance, start.duals if start else duals, deadline
            )

        if (result := newton(None)).status is not Status.FAILED:
            return result
        if (inside := interior_point(polytope, distance, deadline)).status is Status.TIME_LIMIT:
            return inside
        polished = newton(inside)
        return polished if polished.status is Status.OPTIMAL else inside
