"""The native solver for entropy and least squares, on NumPy, SciPy and qdldl."""

import time
from collections.abc import Sequence

import numpy as np

from constraintcube.linear.arrays import Floats
from constraintcube.linear.margins import unequal_margins
from constraintcube.solving.program import Entropy, Kind, Program, Result, Solver, Squares, Status

from .interior import interior_point
from .newton import TINY, dual_newton
from .normal_equations import DENSE_ROWS, NormalEquations
from .proximal import proximal
from .raking import rake

KINKS_MATTER = 150  # rows
LARGE = 100_000  # entries from which a conflict is sought before Newton stalls on it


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

    def solve(self, *, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        polytope, distance = self._polytope, self._distance
        deadline = time.monotonic() + time_limit
        duals = np.zeros(polytope.shape[0])
        if isinstance(distance, Entropy) and (raked := rake(polytope, distance.centre)):
            if raked.status is Status.OPTIMAL and polytope.matrix.nnz > TINY:
                return raked
            duals = raked.duals
        large = polytope.matrix.nnz > LARGE
        if large and unequal_margins(polytope).shape[0]:
            return Result(Status.INFEASIBLE)
        system = NormalEquations(polytope.matrix)
        flat = isinstance(distance, Squares) and not distance.weight.all()

        def newton(start: Result | None) -> Result:
            if isinstance(distance, Squares) and flat:
                return proximal(system, polytope, distance, start, deadline)
            return dual_newton(
                system, polytope, distance, start.duals if start else duals, deadline
            )

        def interior() -> Result:
            starts = interior_point(system, polytope, distance, deadline)
            # Weightless columns converge slowly from a rough start, so they wait for the last.
            for inside in list(starts)[-1:] if flat else starts:
                if inside.status is Status.TIME_LIMIT:
                    break
                if (polished := newton(inside)).status is Status.OPTIMAL:
                    return polished
            return inside

        methods = [lambda: newton(None), interior]
        # Newton takes a step for every few kinks, which ranges and weightless columns multiply.
        if isinstance(distance, Squares) and system.direct and len(duals) > KINKS_MATTER:
            kinked = flat or (polytope.row_lower < polytope.row_upper).any()
            methods = methods[::-1] if kinked else methods
        if (result := methods[0]()).status is not Status.FAILED:
            return result
        if not large and unequal_margins(polytope).shape[0]:
            return Result(Status.INFEASIBLE)
        if not system.direct and len(duals) > DENSE_ROWS:
            return result
        return other if (other := methods[1]()).status is not Status.FAILED else result
