"""Pyomo: HiGHS for linear, integer and least-squares programs; Ipopt or POUNCE for entropy."""

import logging
import re
import shutil
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from constraintcube.errors import InputError
from constraintcube.linear.arrays import Floats, Matrix
from constraintcube.solving.program import Entropy, Kind, Program, Result, Solver, Squares, Status
from constraintcube.solving.scaling import LINEAR_MAGNITUDE

from .highs import PRIMAL_SIMPLEX, configured, options_for

INTERIOR = ("ipopt", "pounce")
# With relaxed bounds, Ipopt takes the logarithm of a cell that has gone below zero.
INTERIOR_OPTIONS = {"bound_relax_factor": 0, "tol": 1e-12, "acceptable_tol": 1e-9}
_STATUS = {
    "convergenceCriteriaSatisfied": Status.OPTIMAL,
    "provenInfeasible": Status.INFEASIBLE,
    "locallyInfeasible": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
    "maxTimeLimit": Status.TIME_LIMIT,
}
_BAD_OPTION = re.compile(r"(?im)^(?=.*option).*(invalid|unknown|not a valid).*$")  # in the log
_ONE_AT_A_TIME = threading.Lock()  # two threads deadlock in Pyomo's capture of solver output


def _executable(solver: str) -> str | None:
    if solver == "ipopt":
        return shutil.which("ipopt")
    package = find_spec("pounce")
    home = Path(package.origin).parent / "bin" if package and package.origin else None
    return shutil.which("pounce", path=home)


class PyomoBackend:
    """The solvers of ``pyomo.contrib.solver`` that are installed."""

    def solvers(self) -> Sequence[Solver]:
        smooth = frozenset({Kind.ENTROPY, Kind.SQUARES})
        return [
            Solver("highs", frozenset({Kind.LINEAR, Kind.INTEGER, Kind.SQUARES}), LINEAR_MAGNITUDE),
            *(Solver(name, smooth, 2.0**10) for name in INTERIOR if _executable(name)),
        ]

    def open(self, program: Program, solver: str, /, **options: Any) -> PyomoHandle:
        if solver == "highs":
            configured(options_for(program) | options)  # Pyomo would pass over a bad option
        return PyomoHandle(program, solver, options)


class PyomoHandle:
    """A program as a Pyomo ``ConcreteModel``, named ``problem``, with the ``variable`` x."""

    def __init__(self, program: Program, solver: str, options: dict[str, Any]) -> None:
        import pyomo.environ as pyo
        from pyomo.common.gc_manager import PauseGC

        self._program, self._name, self._options = program, solver, options
        self._solver: Any = None
        self._spent = 0.0  # on HiGHS's clock, which for an LP runs on from solve to solve
        polytope, distance = program.polytope, program.distance
        width = polytope.shape[1]
        with _ONE_AT_A_TIME, PauseGC():
            self.problem = model = pyo.ConcreteModel()
            self.variable = model.x = pyo.Var(range(width))
            self._x = x = list(model.x.values())
            self._start = np.zeros(width) if distance is None else distance.centre
            self._start = self._start.clip(polytope.lower, polytope.upper)
            limits = polytope.lower.tolist(), polytope.upper.tolist(), self._start.tolist()
            for cell, least, most, start in zip(x, *limits, strict=True):
                cell.bounds = _limit(least), _limit(most)
                cell.set_value(start, skip_validation=True)
            for at in np.flatnonzero(program.integer) if program.integer is not None else ():
                x[at].domain = pyo.Integers

            bodies = self.linear(polytope.matrix, np.zeros(polytope.shape[0]))
            low, high = polytope.row_lower.tolist(), polytope.row_upper.tolist()
            limited = np.isfinite(polytope.row_lower) | np.isfinite(polytope.row_upper)

            def row(_: Any, at: int) -> Any:
                ranged = _limit(low[at]), bodies[at], _limit(high[at])
                return bodies[at] == low[at] if low[at] == high[at] else ranged

            live = np.flatnonzero(limited & (np.diff(polytope.matrix.indptr) > 0))
            model.totals = pyo.Constraint(live.tolist(), rule=row)
            self._cost = np.zeros(width) if program.cost is None else program.cost
            if isinstance(distance, Entropy):
                pairs = zip(x, distance.centre.tolist(), strict=True)
                terms = [cell * pyo.log(cell / centre) - cell for cell, centre in pairs]
            elif isinstance(distance, Squares):
                triples = zip(x, distance.centre.tolist(), distance.weight.tolist(), strict=True)
                terms = [w / 2 * (cell - centre) ** 2 for cell, centre, w in triples if w]
            else:  # mutable, so that a new cost keeps the solver's basis
                start = dict(enumerate(self._cost.tolist()))
                model.cost = pyo.Param(range(width), mutable=True, initialize=start)
                terms = [model.cost[at] * cell for at, cell in enumerate(x)]
            # Totals repeat each other, and Ipopt refuses more equations than variables.
            lacking = np.count_nonzero(polytope.row_lower == polytope.row_upper) + 1 - width
            if solver in INTERIOR and lacking > 0:
                model.spare = pyo.Var(range(lacking), initialize=0.0)
                terms += [spare**2 for spare in model.spare.values()]
            model.objective = pyo.Objective(expr=pyo.quicksum(terms))

    def solve(self, *, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        from pyomo.common.log import LoggingIntercept

        if cost is not None:
            for at in np.flatnonzero(cost != self._cost).tolist():
                self.problem.cost[at] = float(cost[at])
            self._cost = cost
        # Pyomo logs a warning because it cannot parse POUNCE's version.
        with _ONE_AT_A_TIME, LoggingIntercept(module="pyomo", level=logging.WARNING):
            outcome = self._run(time_limit)
            if self._options and (refusal := _BAD_OPTION.search(outcome.solver_log or "")):
                raise InputError(refusal[0])
            status = _STATUS.get(outcome.termination_condition.name, Status.FAILED)
            if outcome.solution_status.name not in ("optimal", "feasible"):
                return Result(status)
            found = outcome.solution_loader.get_vars()
            point = np.array([found.get(x, s) for x, s in zip(self._x, self._start, strict=True)])
            if self._program.kind is Kind.INTEGER or status is not Status.OPTIMAL:
                return Result(status, point)
            duals = np.zeros(self._program.polytope.shape[0])
            if len(self.problem.totals):
                for row, dual in outcome.solution_loader.get_duals().items():
                    duals[row.index()] = dual
        return Result(status, point, duals)

    def _run(self, time_limit: float) -> Any:
        from pyomo.contrib.solver.common.factory import SolverFactory

        settings: dict[str, Any] = {
            "load_solutions": False,
            "raise_exception_on_nonoptimal_result": False,
            "time_limit": self._spent + min(max(time_limit, 1e-3), 1e9),
        }
        if self._name != "highs":
            return SolverFactory("ipopt").solve(
                self.problem,
                executable=_executable(self._name),
                solver_options=INTERIOR_OPTIONS | self._options,
                writer_config={"linear_presolve": False},  # it loses the duals
                **settings,
            )
        options = options_for(self._program)
        if self._solver is None:
            self._solver = SolverFactory("highs")
            updates = self._solver.config.auto_updates
            for name in updates:
                updates[name] = name == "update_parameters"
        elif self._program.kind is Kind.LINEAR:
            options["simplex_strategy"] = PRIMAL_SIMPLEX
        options |= self._options
        if "time_limit" in options:
            options["time_limit"] = min(self._spent + options["time_limit"], settings["time_limit"])
        outcome = self._solver.solve(self.problem, solver_options=options, **settings)
        self._spent = outcome.timing_info.highs_time * (self._program.kind is not Kind.INTEGER)
        return outcome

    def linear(self, matrix: Matrix, constant: Floats) -> list[Any]:
        """``matrix @ x + constant`` as one Pyomo expression for each row."""
        from pyomo.core.expr import LinearExpression

        factors, cells = matrix.data.tolist(), [self._x[at] for at in matrix.indices.tolist()]
        return [
            LinearExpression(constant=c, linear_coefs=factors[a:b], linear_vars=cells[a:b])
            for (a, b), c in zip(pairwise(matrix.indptr.tolist()), constant.tolist(), strict=True)
        ]

    def values(self) -> Floats | None:
        """The variable's value after the user's own solve."""
        return np.array([cell.value for cell in self._x], dtype=float)


def _limit(value: float) -> float | None:
    return value if abs(value) < np.inf else None
