"""The model: it collects constraints, and hands each question on."""

from functools import cached_property
from typing import Any

from .bounds.explain import Explanation
from .bounds.queries import RangeSolver
from .bounds.ranges import RangeOptions
from .conflicts.conflict import raising_conflicts
from .conflicts.diagnosis import Diagnosis
from .discrete.strategy import DiscreteStrategy
from .display.models import model_html, model_text
from .errors import InputError
from .estimation import SolveOptions
from .export import Export
from .modeling.aggregates import implied_constraints
from .modeling.constraint import AddedConstraint, Constraint, added_constraints
from .modeling.cube import Cube, data_of
from .modeling.expression import Expression
from .modeling.problem import Problem, compile_problem
from .modeling.variables import Variables
from .solution import Solution
from .solving.engine import Engine
from .strategy import Strategy


class Model:
    """A cube and what is known of it. The table's own subtotals are constraints from the start."""

    def __init__(self, cube: Cube) -> None:
        if not isinstance(cube, Cube):
            raise InputError(f"A model is made from a Cube, not {type(cube).__name__}.")
        self.cube, self._data = cube, data_of(cube)
        self._statements: list[AddedConstraint] = []
        for constraint in implied_constraints(self._data):
            self.add(constraint)

    def add(
        self,
        constraint: Constraint,
        *,
        name: str | None = None,
        tolerance: Any = None,
        priority: int | str | None = None,
        weight: Any = None,
    ) -> Model:
        """State a constraint. It holds exactly unless it has a priority or a weight.

        Args:
            constraint: A comparison of expressions, such as ``cube.sum(by="month") == totals``.
            name: What conflicts and violations call it.
            tolerance: How far each figure may be off either way; a number or a Series.
            priority: ``"strong"``, ``"medium"``, ``"weak"`` (1, 2, 3) or any further level;
                a level never gives way to a later one. ``"required"`` never bends at all.
            weight: What a residual costs within its level; a number or a Series.
        """
        self._statements += added_constraints(
            Variables((self._data,)), constraint, name, tolerance, priority, weight
        )
        for stale in ("problem", "strategy"):
            vars(self).pop(stale, None)
        return self

    def solve(
        self,
        method: str = "auto",
        *,
        prior: Any = None,
        normalize: bool = False,
        scale: str | None = None,
        reconcile: bool | str = False,
        backend: str = "auto",
        solver: str | None = None,
        executor: Any = None,
        time_limit: float | None = None,
    ) -> Solution:
        """Estimate the missing cells.

        Args:
            method: ``"cross_entropy"``, ``"max_entropy"``, ``"least_squares"`` or ``"auto"``,
                which is cross entropy unless the totals need other signs than the prior's.
            prior: ``"auto"``, ``"loglinear"``, ``"mean"``, a column name or a Series.
            normalize: Compare shares rather than amounts, under cross entropy.
            scale: ``"prior"`` makes least squares the chi-square distance.
            reconcile: Let exact constraints bend, by ``"least_squares"`` (or ``True``),
                ``"least_absolute"`` or ``"fewest"``. It is also the norm of the soft levels.
            backend, solver: Who solves it; see ``constraintcube.solvers()``.
            executor: A ``concurrent.futures.Executor`` or Dask client for independent blocks.
            time_limit: Seconds. A search then returns its best so far; a solver raises.
        """
        options = SolveOptions(method, prior, normalize, scale, reconcile)
        engine = Engine.of(backend, solver, executor, time_limit)
        return Solution(self.strategy, self.strategy.estimate(options, engine), engine)

    def bounds(
        self,
        query: Expression | None = None,
        *,
        backend: str = "auto",
        solver: str | None = None,
        refine: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> Any:
        """The range of every hidden figure, or of a query. If the exact constraints and the
        limits are true, the truth is in the range.

        Args:
            query: Any expression. A scalar one gives a ``Range``, a grouped one a frame.
            backend, solver: Who solves the LPs.
            refine: If false, answer at once from the cells' ranges as far as they are known.
            time_limit: Seconds, after which the ranges are still valid but not all ``tight``.
            executor: A ``concurrent.futures.Executor`` or Dask client.
            progress: Whether to show a bar; by default, on a terminal once a run is long.
        """
        effort = RangeOptions(Engine.of(backend, solver, executor, time_limit), refine, progress)
        with raising_conflicts(self.problem, effort.engine):
            return self.bounder.answer(query, effort)

    def explain(self, query: Expression) -> Explanation:
        """The figures that prove each side of a query's range, as sums to check by hand."""
        with raising_conflicts(self.problem, Engine()):
            return self.strategy.explain(query, Engine())

    def diagnose(self, *, backend: str = "auto", solver: str | None = None) -> Diagnosis:
        """Whether the exact constraints pin the missing cells, leave room, or conflict."""
        engine = Engine.of(backend, solver, None, None)
        with raising_conflicts(self.problem, engine):
            return self.strategy.diagnose(engine)

    def to_cvxpy(self, method: str = "auto", **options: Any) -> Export:
        """The problem that ``solve`` would solve, as a ``cvxpy.Problem`` to extend."""
        return Export(self.strategy, SolveOptions(method, **options), "cvxpy")

    def to_pyomo(self, method: str = "auto", **options: Any) -> Export:
        """The problem that ``solve`` would solve, as a Pyomo ``ConcreteModel`` to extend."""
        return Export(self.strategy, SolveOptions(method, **options), "pyomo")

    @cached_property
    def problem(self) -> Problem:
        """The cube and the constraints, compiled."""
        return compile_problem(Variables((self._data,)), self._statements)

    @cached_property
    def strategy(self) -> Strategy:
        """The algorithms for the problem, and their caches, kept until a constraint is added."""
        return (DiscreteStrategy if self.problem.discrete else Strategy)(self.problem)

    @property
    def bounder(self) -> RangeSolver:
        """What is known of the ranges, kept until a constraint is added."""
        return self.strategy.ranges

    def __getstate__(self) -> dict[str, Any]:
        return {"cube": self.cube, "_data": self._data, "_statements": list(self._statements)}

    def __repr__(self) -> str:
        return model_text(self._data, self._statements)

    def _repr_html_(self) -> str:
        return model_html(self._data, self._statements)
