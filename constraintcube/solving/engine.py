"""Find the backends, choose a solver for each problem, and run it scaled and checked."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, SolverError, is_real, suggestion
from ..linear.arrays import Floats
from ..linear.exactness import power_of_two
from .program import Backend, Kind, Program, Result, Solver, Status, sample_program
from .scaling import scale
from .verify import find_fault, refine

GROUP = "constraintcube.backends"
PREFERRED = ("native", "highs", "cvxpy", "pyomo")
REFINEMENTS = 5


@cache
def _installed() -> dict[str, EntryPoint]:
    found = {point.name: point for point in entry_points(group=GROUP)}
    return {name: found[name] for name in (*PREFERRED, *sorted(found)) if name in found}


@cache
def load_backend(name: str) -> Backend:
    """The backend registered under a name."""
    if name not in _installed():
        raise InputError(f"There is no backend {name!r}. {suggestion(name, _installed())}")
    backend: Backend = _installed()[name].load()()
    return backend


@cache
def _solvers(backend: str) -> tuple[Solver, ...]:
    return tuple(load_backend(backend).solvers())


def solvers() -> pd.DataFrame:
    """Every installed backend and solver, with the kinds of problem that it solves.

    Returns:
        A frame with the columns ``backend`` and ``solver``, and a flag for each of ``linear``,
        ``squares``, ``entropy`` and ``integer``. The preferred solver comes first.

    Example:
        >>> import constraintcube as cc
        >>> cc.solvers().query("entropy")["backend"].iloc[0]
        'native'
    """
    return pd.DataFrame(
        {
            "backend": name,
            "solver": solver.name,
            **{k.name.lower(): k in solver.kinds for k in Kind},
        }
        for name in _installed()
        for solver in _solvers(name)
    )


@dataclass(frozen=True)
class Engine:
    """The user's choice of backend, solver and workers, and the time at which to stop.

    ``used`` collects who solved what, and ``options`` holds the user's for a backend and solver.
    """

    backend: str = "auto"
    solver: str | None = None
    executor: Any = None
    deadline: float = np.inf  # by the wall clock, which workers on other machines share
    used: dict[tuple[Kind, str, str], None] = field(default_factory=dict, compare=False)
    options: Mapping[tuple[str, str], Mapping[str, Any]] = field(
        default_factory=dict, compare=False
    )

    @classmethod
    def of(
        cls, backend: str, solver: str | None, executor: Any, time_limit: float | None
    ) -> Engine:
        """The engine for the arguments of a public call, whose clock starts now."""
        if time_limit is not None and not (is_real(time_limit) and time_limit >= 0):
            raise InputError(f"time_limit must be a number of seconds, not {time_limit!r}.")
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client.")
        if (backend := str(backend).lower()) != "auto":
            load_backend(backend)
        deadline = np.inf if time_limit is None else time.time() + time_limit
        return cls(backend, solver, executor, deadline)

    def with_options(self, options: Mapping[str, Any] | None, kind: Kind = Kind.LINEAR) -> Engine:
        """This engine, with the user's ``solver_options`` for the solver of a kind of problem.

        They are tried on a program of two columns, so that a bad one is refused before any work.
        """
        if options is None:
            return self
        if not isinstance(options, Mapping) or not all(isinstance(name, str) for name in options):
            raise InputError(f"solver_options must be a dict by option name, not {options!r}.")
        backend, solver = self.choose(kind)
        try:
            Session(sample_program(kind), backend, solver, options).attempt()
        except Exception as error:  # each library has its own
            raise InputError(
                f"{backend}/{solver.name} refuses solver_options={dict(options)!r}: "
                f"{str(error).strip().rstrip('.')}. Options go to the solver that backend= and "
                "solver= choose, under that solver's own names."
            ) from None
        return replace(self, options={(backend, solver.name): dict(options)})

    @property
    def time_left(self) -> float:
        """The seconds until the deadline."""
        return self.deadline - time.time()

    def within(self, seconds: float) -> Engine:
        """This engine, with a limit on a search that the user left without one."""
        return self if self.deadline < np.inf else replace(self, deadline=time.time() + seconds)

    def share(self, fraction: float) -> Engine:
        """This engine with a fraction of the time that is left."""
        return replace(self, deadline=time.time() + fraction * self.time_left)

    def unhurried(self) -> Engine:
        """This engine with no time limit."""
        return replace(self, deadline=np.inf)

    def for_worker(self, kind: Kind) -> Engine:
        """A copy that can be sent to a worker, to solve problems of one kind."""
        self._use(kind)
        return replace(self, executor=None)

    def choose(self, kind: Kind) -> tuple[str, Solver]:
        """The backend and solver for a kind of problem. An impossible pairing raises."""
        if found := self._first(kind):
            return found
        if self.solver is not None and not self._first(None):
            known = [solver.name for name in self._backends() for solver in _solvers(name)]
            owner = "" if self.backend == "auto" else f" in the {self.backend} backend"
            raise InputError(
                f"No solver {self.solver!r} is installed{owner}. {suggestion(self.solver, known)}"
            )
        able = [f"{b}/{s.name}" for b in _installed() for s in _solvers(b) if kind in s.kinds]
        asked = "/".join(name for name in (self.backend, self.solver) if name and name != "auto")
        raise InputError(f"{asked} cannot solve {kind.value}. These can: {', '.join(able)}.")

    def for_side(self, kind: Kind) -> Engine:
        """This choice if it can solve a side problem of that kind, and the default if not."""
        return self if self._first(kind) else self.default()

    def default(self) -> Engine:
        """The default choice, keeping the same record of use."""
        return replace(self, backend="auto", solver=None, options={})

    def open(self, program: Program) -> Session:
        """Hand a program to the chosen solver."""
        backend, solver = self._use(program.kind)
        return Session(program, backend, solver, self.options.get((backend, solver.name), {}))

    def _use(self, kind: Kind) -> tuple[str, Solver]:
        backend, solver = self.choose(kind)
        self.used[kind, backend, solver.name] = None
        return backend, solver

    def _backends(self) -> list[str]:
        return list(_installed()) if self.backend == "auto" else [self.backend]

    def _first(self, kind: Kind | None) -> tuple[str, Solver] | None:
        for name in self._backends():
            for solver in _solvers(name):
                named = self.solver is None or solver.name.lower() == self.solver.lower()
                if named and (kind is None or kind in solver.kinds):
                    return name, solver
        return None


class Session:
    """A program open in a solver, in the caller's own units."""

    def __init__(
        self, program: Program, backend: str, solver: Solver, options: Mapping[str, Any]
    ) -> None:
        self.program, self.name = program, f"{backend}/{solver.name}"
        self._solver = backend, solver, options
        self._scaled = scale(program, solver.magnitude)
        self._handle = load_backend(backend).open(self._scaled.program, solver.name, **options)

    @property
    def unit(self) -> float:
        """What 1 stands for in the solver, and so what its tolerances are fractions of."""
        return self._scaled.unit

    def attempt(self, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        """The solver's answer, moved inside the columns' limits but otherwise unchecked."""
        scaled, polytope = self._scaled, self.program.polytope
        cost = self.program.cost if cost is None else cost
        cost_unit = 1.0 if cost is None else float(power_of_two(np.abs(cost).max(initial=0) or 1.0))
        if cost is not None and cost_unit != 1:
            cost = cost / cost_unit
        result = self._handle.solve(cost=cost, time_limit=time_limit)
        point, duals = result.point, result.duals
        if point is not None:
            if (whole := self.program.integer) is not None:
                point = np.where(whole, np.rint(point), point)
            point = point * scaled.unit
            point.clip(polytope.lower, polytope.upper, out=point)
        if duals is not None:
            duals = duals * (scaled.dual_factor * cost_unit)
        return Result(result.status, point, duals)

    def solve(self, time_limit: float = np.inf) -> Result:
        """A verified answer; at the time limit, a feasible integer point serves."""
        program, result = self.program, self.attempt(time_limit=time_limit)
        if result.point is None or result.status in (Status.INFEASIBLE, Status.UNBOUNDED):
            raise Unsolved(self.name, program.kind, f"it reports {result.status.value}", result)

        def again(step: Program) -> Result:
            return Session(step, *self._solver).attempt(time_limit=time_limit)

        able = result.status is not Status.TIME_LIMIT and Kind.SQUARES in self._solver[1].kinds
        left = REFINEMENTS * able
        while fault := find_fault(program, result):
            if not left or (refined := refine(program, result, again)) is None:
                raise Unsolved(self.name, program.kind, fault, result)
            result, left = refined, left - 1
        return result


class Unsolved(SolverError):
    """One program went unsolved. The caller may yet find that the data are to blame."""

    def __init__(self, solver: str, kind: Kind, fault: str, result: Result) -> None:
        super().__init__(solver, kind, fault, result)
        self.result, self.status = result, result.status

    def __str__(self) -> str:
        solver, kind, fault, _ = self.args
        advice = (
            "General solvers lose accuracy on values of very different sizes; use backend='auto'"
        )
        if self.status is Status.TIME_LIMIT:
            advice = "Allow a longer time_limit"
        elif solver == "native/newton" or (solver == "highs/highs" and kind is not Kind.SQUARES):
            advice = "Check for weights or coefficients of extreme size"
        return f"{solver} failed on {kind.value}: {fault}. {advice}."
