"""CVXPY, with whichever of its solvers are installed."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from constraintcube.linear.arrays import Floats
from constraintcube.solving.program import Entropy, Kind, Program, Result, Solver, Squares, Status
from constraintcube.solving.scaling import LINEAR_MAGNITUDE

from .highs import options_for

PREFERRED = ("CLARABEL", "HIGHS", "SCS", "OSQP")
# The solvers' own defaults stop far short of five correct digits in the small cells.
OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-12, "max_iter": 500},
    "SCS": {"eps_abs": 1e-11, "eps_rel": 1e-11, "max_iters": 200_000},
    "OSQP": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 200_000, "polishing": True},
}
TIME_OPTION = {
    "CLARABEL": "time_limit",
    "HIGHS": "time_limit",
    "OSQP": "time_limit",
    "SCS": "time_limit_secs",
    "GUROBI": "TimeLimit",
}
_STATUS = {
    "optimal": Status.OPTIMAL,
    "optimal_inaccurate": Status.OPTIMAL,  # the core checks every answer for itself
    "infeasible": Status.INFEASIBLE,
    "infeasible_inaccurate": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
    "unbounded_inaccurate": Status.UNBOUNDED,
}


class CvxpyBackend:
    """Every solver that CVXPY finds, with the kinds of problem that CVXPY says it takes."""

    def solvers(self) -> Sequence[Solver]:
        import cvxpy as cp
        from cvxpy.reductions.solvers import defines

        found = []
        installed = cp.installed_solvers()  # type: ignore[no-untyped-call]
        for name in dict.fromkeys([*(n for n in PREFERRED if n in installed), *installed]):
            conic, quadratic = defines.SOLVER_MAP_CONIC.get(name), name in defines.SOLVER_MAP_QP
            if conic is None and not quadratic:
                continue
            cones: list[Any] = conic.SUPPORTED_CONSTRAINTS if conic else []
            able = {
                Kind.LINEAR: True,
                Kind.SQUARES: quadratic or cp.SOC in cones,
                Kind.ENTROPY: cp.ExpCone in cones,
                Kind.INTEGER: name in defines.INSTALLED_MI_SOLVERS,
            }
            kinds = frozenset(kind for kind, can in able.items() if can)
            simplex = name in ("HIGHS", "SCIPY")
            found.append(Solver(name.lower(), kinds, LINEAR_MAGNITUDE if simplex else 2.0**4))
        return found

    def open(self, program: Program, solver: str, /, **options: Any) -> CvxpyHandle:
        return CvxpyHandle(program, solver.upper(), options)


class CvxpyHandle:
    """A program as a CVXPY ``problem`` in the ``variable`` x."""

    def __init__(self, program: Program, solver: str, options: dict[str, Any]) -> None:
        import cvxpy

        cp: Any = cvxpy
        self._program, self._solver, polytope = program, solver, program.polytope
        self._options = options
        distance, width = program.distance, polytope.shape[1]
        whole = np.flatnonzero(program.integer) if program.integer is not None else ()
        # HiGHS takes limits as they are; as rows they would leave it free variables, and it fails.
        own_limits = self._solver == "HIGHS"
        x = cp.Variable(
            width,
            name="x",
            integer=(whole,) if len(whole) else False,
            bounds=[polytope.lower, polytope.upper] if own_limits else None,
        )
        self.variable, self._cost = x, None
        if isinstance(distance, Entropy):
            objective = -cp.sum(cp.entr(x)) - (1 + np.log(distance.centre)) @ x
        elif isinstance(distance, Squares) and self._solver == "HIGHS":
            # Multiplied out, or CVXPY would add free variables for x - centre.
            objective = distance.weight / 2 @ cp.square(x) - distance.weight * distance.centre @ x
        elif isinstance(distance, Squares):
            at = np.flatnonzero(distance.weight)
            roots = np.sqrt(distance.weight[at] / 2)
            objective = cp.sum_squares(cp.multiply(roots, x[at] - distance.centre[at]))
        else:  # a parameter, so that a new cost does not compile the problem again
            start = np.zeros(width) if program.cost is None else program.cost
            self._cost = cp.Parameter(width, value=start)
            objective = self._cost @ x

        matrix, row_lower, row_upper = polytope.matrix, polytope.row_lower, polytope.row_upper
        equal = row_lower == row_upper
        below, above = ~equal & np.isfinite(row_lower), ~equal & np.isfinite(row_upper)
        self._rows = []  # each with the sign that turns CVXPY's dual into ours
        if equal.any():
            self._rows.append((equal, matrix[equal] @ x == row_lower[equal], -1))
        if below.any():
            self._rows.append((below, matrix[below] @ x >= row_lower[below], 1))
        if above.any():
            self._rows.append((above, matrix[above] @ x <= row_upper[above], -1))
        constraints = [constraint for _, constraint, _ in self._rows]
        implied = 0 if isinstance(distance, Entropy) else -np.inf  # entropy keeps x >= 0 itself
        if not own_limits and len(at := np.flatnonzero(polytope.lower > implied)):
            constraints.append(x[at] >= polytope.lower[at])
        if not own_limits and len(at := np.flatnonzero(np.isfinite(polytope.upper))):
            constraints.append(x[at] <= polytope.upper[at])
        self.problem = cp.Problem(cp.Minimize(objective), constraints)

    def solve(self, *, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        import cvxpy as cp

        if cost is not None and self._cost is not None:
            self._cost.value = cost
        options = OPTIONS.get(self._solver, {}) | self._options
        if name := TIME_OPTION.get(self._solver):  # always set: a cached solver keeps the last one
            options[name] = min(max(time_limit, 1e-3), options.get(name) or 1e9)
        if self._solver == "HIGHS":
            options = {"highs_options": options_for(self._program) | options}
        deadline = time.monotonic() + time_limit
        try:
            with warnings.catch_warnings(action="ignore"):
                self.problem.solve(solver=self._solver, **options)
        except (cp.SolverError, ValueError) as error:
            # A bad option is a ValueError, which CVXPY may have wrapped. It raises one of its own
            # when it cannot unpack the answer of a solver in no known state.
            cause = error.__context__ or error
            if (
                self._options
                and not isinstance(cause, cp.SolverError)
                and "unpack" not in str(cause)
            ):
                raise
            return Result(Status.FAILED)
        # CVXPY has one status for limits on time and on iterations, so the clock tells which.
        late = time.monotonic() >= deadline
        status = _STATUS.get(self.problem.status, Status.TIME_LIMIT if late else Status.FAILED)
        if self.variable.value is None:
            return Result(status)
        point = np.asarray(self.variable.value, dtype=float)
        if any(constraint.dual_value is None for _, constraint, _ in self._rows):
            return Result(status, point)
        duals = np.zeros(self._program.polytope.shape[0])
        for chosen, constraint, sign in self._rows:
            duals[chosen] += sign * constraint.dual_value
        return Result(status, point, duals)

    def linear(self, matrix: Any, constant: Floats) -> Any:
        """``matrix @ x + constant`` as a CVXPY expression."""
        return matrix @ self.variable + constant

    def values(self) -> Floats | None:
        """The variable's value after the user's own solve."""
        return self.variable.value  # type: ignore[no-any-return]
