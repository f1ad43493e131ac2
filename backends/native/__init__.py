"""The native solver for entropy and least squares, on NumPy, SciPy and qdldl."""

import time
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from constraintcube.errors import InputError, suggestion
from constraintcube.linear.arrays import Floats
from constraintcube.linear.margins import unequal_margins
from constraintcube.solving.program import Entropy, Kind, Program, Result, Solver, Squares, Status

from .active_set import solve_differences
from .interior import interior_point
from .newton import STEPS, TINY, dual_newton
from .normal_equations import DENSE_ROWS
from .proximal import proximal
from .raking import rake
from .two_way import equations_for

METHODS = ("auto", "newton", "interior")
OPTIONS: dict[str, Any] = {"method": "auto", "max_iterations": STEPS}
KINKS_MATTER = 150  # rows
LARGE = 100_000  # entries from which a conflict is sought before Newton stalls on it


class NativeBackend:
    """The default for entropy and least squares. Its methods do not depend on scale."""

    def solvers(self) -> Sequence[Solver]:
        return [Solver("newton", frozenset({Kind.ENTROPY, Kind.SQUARES}), magnitude=None)]

    def open(self, program: Program, solver: str, /, **options: Any) -> NativeHandle:
        for name in options.keys() - OPTIONS:
            raise InputError(f"it has no option {name!r}. {suggestion(name, OPTIONS)}")
        method, steps = (OPTIONS | options).values()
        if method not in METHODS:
            raise InputError(f"there is no method {method!r}. {suggestion(method, METHODS)}")
        if isinstance(steps, bool) or not isinstance(steps, Integral) or steps < 1:
            raise InputError("max_iterations is a whole number above zero")
        return NativeHandle(program, method, int(steps))


class NativeHandle:
    """Tries the methods from the cheapest to the surest; each starts from the one before."""

    def __init__(self, program: Program, method: str, steps: int) -> None:
        assert program.distance is not None
        self._polytope, self._distance = program.polytope, program.distance
        self._method, self._steps = method, steps

    def solve(self, *, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        polytope, distance = self._polytope, self._distance
        deadline = time.monotonic() + time_limit
        duals = np.zeros(polytope.shape[0])
        auto, steps = self._method == "auto", self._steps
        if auto and isinstance(distance, Entropy) and (raked := rake(polytope, distance.centre)):
            if raked.status is Status.OPTIMAL and polytope.matrix.nnz > TINY:
                return raked
            duals = raked.duals
        if isinstance(distance, Squares) and (
            found := solve_differences(polytope, distance, deadline)
        ):
            return found
        large = polytope.matrix.nnz > LARGE
        if large and unequal_margins(polytope).shape[0]:
            return Result(Status.INFEASIBLE)
        system = equations_for(polytope.matrix)
        flat = isinstance(distance, Squares) and not distance.weight.all()

        def newton(start: Result | None) -> Result:
            if isinstance(distance, Squares) and flat:
                return proximal(system, polytope, distance, start, deadline, steps)
            return dual_newton(
                system, polytope, distance, start.duals if start else duals, deadline, steps
            )

        def interior() -> Result:
            starts = interior_point(system, polytope, distance, deadline, steps)
            # Weightless columns converge slowly from a rough start, so they wait for the last.
            for inside in list(starts)[-1:] if flat else starts:
                if inside.status is Status.TIME_LIMIT:
                    break
                if (polished := newton(inside)).status is Status.OPTIMAL:
                    return polished
            return inside

        if not auto:
            return newton(None) if self._method == "newton" else interior()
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
