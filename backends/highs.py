"""HiGHS through highspy: linear, integer and least-squares programs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from constraintcube.errors import InputError, SolverError, suggestion
from constraintcube.linear.arrays import Floats
from constraintcube.solving.program import Kind, Program, Result, Solver, Squares, Status
from constraintcube.solving.scaling import LINEAR_MAGNITUDE

OPTIONS: dict[str, Any] = {"output_flag": False, "small_matrix_value": 1e-12, "mip_rel_gap": 0.0}
# The active-set method takes minutes from a few thousand variables; the interior one does not.
ACTIVE_SET = {"qp_regularization_value": 0.0, "qp_iteration_limit": 100_000}  # it can cycle
INTERIOR = {"solver": "hipo", "ipm_optimality_tolerance": 1e-9}
PRIMAL_SIMPLEX = 4  # a new cost leaves the last basis feasible, so this restarts from it

_STATUS = {
    "kOptimal": Status.OPTIMAL,
    "kInfeasible": Status.INFEASIBLE,
    "kUnbounded": Status.UNBOUNDED,
    "kTimeLimit": Status.TIME_LIMIT,
}


def options_for(program: Program) -> dict[str, Any]:
    """The settings for a program, whichever library passes it to HiGHS."""
    small = program.polytope.shape[1] <= 500
    return OPTIONS | ({} if program.kind is not Kind.SQUARES else ACTIVE_SET if small else INTERIOR)


def configured(options: dict[str, Any]) -> Any:
    """A HiGHS object with these options. HiGHS itself only returns a status for a bad one."""
    import highspy

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in options.items():
        if highs.setOptionValue(name, value).name == "kError":
            known = [each for each in dir(highs.getOptions()) if not each.startswith("_")]
            if highs.getOptionType(name)[0].name == "kError":
                raise InputError(f"HiGHS has no option {name!r}. {suggestion(name, known)}")
            raise InputError(f"{value!r} is no value of {name}")
    return highs


class HighsBackend:
    """The default for linear and integer programs."""

    def solvers(self) -> Sequence[Solver]:
        kinds = frozenset({Kind.LINEAR, Kind.INTEGER, Kind.SQUARES})
        return [Solver("highs", kinds, LINEAR_MAGNITUDE)]

    def open(self, program: Program, solver: str, /, **options: Any) -> HighsHandle:
        return HighsHandle(program, options)


class HighsHandle:
    """One HiGHS object, which keeps its basis between solves."""

    def __init__(self, program: Program, options: dict[str, Any]) -> None:
        self._highs, self._options = configured(options_for(program) | options), options
        self._kind, self._solved = program.kind, False
        polytope, distance = program.polytope, program.distance
        height, width = polytope.shape
        self._cost = np.zeros(width)
        if isinstance(distance, Squares):
            self._cost = -distance.weight * distance.centre
        elif program.cost is not None:
            self._cost = program.cost
        matrix = polytope.matrix.tocsc()
        crossed = np.count_nonzero(np.diff(matrix.indptr) >= 3)
        if self._kind is Kind.LINEAR and height > 1_000 and crossed > max(2_500, 1.5 * height):
            # From cold, simplex is slow on the margins of a cube. Crossover leaves it a basis.
            self._prefer(solver="ipx")
        integer = np.zeros(width) if program.integer is None else program.integer
        column_wise, minimise = 1, 1
        _ok(
            self._highs.passModel(
                *(width, height, matrix.nnz, column_wise, minimise, 0.0, self._cost),
                *(polytope.lower, polytope.upper, polytope.row_lower, polytope.row_upper),
                *(matrix.indptr, matrix.indices, matrix.data, integer.astype(np.int32)),
            )
        )
        if isinstance(distance, Squares):
            curved = np.flatnonzero(distance.weight)
            starts = np.searchsorted(curved, np.arange(width + 1))
            triangular, diagonal = 1, distance.weight[curved]
            _ok(self._highs.passHessian(width, len(curved), triangular, starts, curved, diagonal))

    def solve(self, *, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        highs = self._highs
        if cost is not None:
            changed = np.flatnonzero(cost != self._cost).astype(np.int32)
            _ok(highs.changeColsCost(len(changed), changed, cost[changed]))
            self._cost = cost
        # An LP's clock runs on from solve to solve; an integer program's starts again.
        spent = 0.0 if self._kind is Kind.INTEGER else highs.getRunTime()
        highs.setOptionValue(
            "time_limit", spent + np.clip(time_limit, 0, self._options.get("time_limit"))
        )
        if self._kind is Kind.INTEGER:
            self._run_interruptibly()
        else:
            highs.run()
        if self._kind is Kind.LINEAR and not self._solved:
            self._prefer(solver="simplex", simplex_strategy=PRIMAL_SIMPLEX)
            self._solved = True
        status = _STATUS.get(highs.getModelStatus().name, Status.FAILED)
        solution = highs.getSolution()
        if not solution.value_valid or status is Status.INFEASIBLE:
            return Result(status)
        point = np.array(solution.col_value, dtype=float)
        if not solution.dual_valid:
            return Result(status, point)
        return Result(status, point, np.array(solution.row_dual, dtype=float))

    def _prefer(self, **settings: Any) -> None:
        """Set options, unless the user has."""
        for name, value in settings.items():
            self._highs.setOptionValue(name, self._options.get(name, value))

    def _run_interruptibly(self) -> None:
        """Python sees Ctrl-C only outside HiGHS, so a long search runs on another thread."""
        self._highs.HandleUserInterrupt = True
        with ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(self._highs.run).result()
            except KeyboardInterrupt:
                self._highs.cancelSolve()
                raise


def _ok(status: Any) -> None:
    if status.name == "kError":
        raise SolverError(
            "HiGHS refused the problem. Check for figures or weights of extreme size."
        )
