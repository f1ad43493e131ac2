"""The model: it collects constraints, and passes each request to the algorithms."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import pandas as pd

from .bounds.explain import Explanation
from .bounds.queries import Range
from .bounds.ranges import RangeOptions
from .conflicts.conflict import raising_conflicts
from .conflicts.diagnosis import Diagnosis
from .discrete.strategy import DiscreteStrategy
from .display.models import model_html, model_text
from .errors import InputError, suggestion
from .estimation import SolveOptions
from .export import Export
from .modeling.added import AddedConstraint, added_constraints
from .modeling.aggregates import implied_constraints
from .modeling.constraint import Constraint
from .modeling.cube import Cube, variables_of
from .modeling.expression import Expression
from .modeling.problem import Problem, compile_problem
from .sampling import Draws, sample
from .solution import Solution
from .solving.engine import Engine
from .strategy import Strategy


class Model:
    """One or more cubes, and what is known of them.

    The tables' own subtotals are constraints from the start. Cubes align on the dimensions and
    levels of the same name, by label.

    Args:
        cube: The cube whose holes are to be filled.
        linked: Further cubes, which constraints may tie to it and to each other.

    Attributes:
        cubes: The cubes, in the order given.

    Raises:
        InputError: An argument is no ``Cube``.

    Example:
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"store": ["s1", "s2", "s3"], "units": [4, None, None]})
        >>> cube = Cube(frame, "store", "units")
        >>> model = Model(cube).add(cube.sum() == 10, name="total")
        >>> model.solve("least_squares").table["units"].tolist()
        [4.0, 3.0, 3.0]
        >>> model.bounds(cube.sum(store="s2"))
        Range(lower=0.0, upper=6.0)
    """

    def __init__(self, cube: Cube, *linked: Cube) -> None:
        self.cubes = (cube, *linked)
        for each in self.cubes:
            if not isinstance(each, Cube):
                raise InputError(f"A model is made from a Cube, not {type(each).__name__}.")
        self._variables = variables = variables_of(*self.cubes)
        if len(variables.cubes) > 1 and any(each.unlabeled for each in variables.cubes):
            raise InputError(
                "A cube with unlabeled records cannot be linked to another. Assign its labels in "
                "a model of its own, then make a cube from the solution's table."
            )
        self._statements: list[AddedConstraint] = []
        for data in variables.cubes:
            self.add(implied_constraints(data))

    @property
    def cube(self) -> Cube:
        """The model's cube; of linked cubes, the first."""
        return self.cubes[0]

    def add(
        self,
        constraint: Constraint | Iterable[Constraint],
        *,
        name: str | None = None,
        tolerance: Any = None,
        priority: Any = None,
        weight: Any = None,
        variance: Any = None,
    ) -> Self:
        """State a constraint. It holds exactly unless it has a priority, weight or variance.

        Args:
            constraint: A comparison of expressions, such as ``cube.sum(by="month") == totals``,
                or a list of them.
            name: What conflicts and violations call it. By default, its own text.
            tolerance: How far each figure may be off either way: a number, a Series, or a share
                of the figure such as ``"2%"``.
            priority: ``"strong"``, ``"medium"``, ``"weak"`` (1, 2, 3) or any further level; a
                level never gives way to a later one. ``"required"`` holds even under
                ``reconcile``. A Series gives each group its own, and may say ``"exact"``.
            weight: What a residual costs within its level: a number or a Series.
            variance: Makes each figure a measurement, which ``solve`` may move (Stone's method)
                and ranges ignore: a number or a Series.

        Returns:
            This model, so that calls can be chained.

        Raises:
            InputError: The constraint is about another cube, or an option cannot be used.
        """
        options = name, tolerance, priority, weight, variance
        self._statements += added_constraints(self._variables, constraint, *options)
        return self._holding(self._statements)

    def remove(self, name: str) -> Self:
        """Take out every constraint of that name.

        Returns:
            This model.

        Raises:
            InputError: No constraint has that name.
        """
        self._named(name)
        return self._holding([each for each in self._statements if each.name != name])

    def replace(
        self, name: str, constraint: Constraint | Iterable[Constraint], **options: Any
    ) -> Self:
        """Put a constraint in the place of those of that name, as when a total is revised.

        Args:
            name: The name, which the new constraint takes over.
            constraint: As for ``add``.
            options: Those of ``add``. Any that are left out stay as they were.

        Returns:
            This model. If anything is refused, it is unchanged.

        Raises:
            InputError: No constraint has that name, or ``add`` would refuse the new one.
        """
        old = self._named(name)
        added = added_constraints(self._variables, constraint, name, **old.options | options)
        at = self._statements.index(old)
        later = (each for each in self._statements[at:] if each.name != name)
        return self._holding([*self._statements[:at], *added, *later])

    def copy(self) -> Model:
        """A model of the same cubes and constraints, to be changed without changing this one."""
        return copy(self)

    def solve(
        self,
        method: str = "auto",
        *,
        prior: Any = None,
        normalize: bool = False,
        scale: str | None = None,
        along: str | Sequence[str] | None = None,
        criterion: str | None = None,
        reconcile: bool | str = False,
        backend: str = "auto",
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        executor: Any = None,
        time_limit: float | None = None,
    ) -> Solution:
        """Estimate the missing cells.

        Args:
            method: ``"cross_entropy"``, ``"max_entropy"``, ``"least_squares"``, ``"denton"`` or
                ``"auto"``, which is cross entropy unless the totals need other signs.
            prior: ``"auto"``, ``"loglinear"``, ``"mean"``, a column name or a Series; or a dict
                of these by measure or cube.
            normalize: Compare shares rather than amounts, under cross entropy.
            scale: ``"prior"`` makes least squares the chi-square distance.
            along: For ``"denton"``, the dimension of time, or several: ``["year", "quarter"]``.
            criterion: For ``"denton"``, whether the ratio to the prior (``"proportional"``, the
                default) or the difference from it (``"additive"``) is kept smooth.
            reconcile: Relax exact constraints that conflict, by ``"least_squares"`` (or ``True``),
                ``"least_absolute"`` or ``"fewest"``. It is also the norm of the soft levels.
            backend, solver: Who solves it; see ``constraintcube.solvers()``.
            solver_options: Settings for that solver, under its own names.
            executor: A ``concurrent.futures.Executor`` or Dask client for independent blocks.
            time_limit: Seconds. A search then returns its best so far; a solver raises.

        Returns:
            The filled table, with how it was reached and which soft totals it misses.

        Raises:
            ConflictError: The exact constraints cannot all hold, and ``reconcile`` is off.
            InputError: An option or the prior cannot be used.
            SolverError: No solver's answer passed the independent check.
        """
        options = SolveOptions(method, prior, normalize, scale, reconcile, along, criterion)
        engine = Engine.of(backend, solver, executor, time_limit)
        engine = engine.with_options(solver_options, options.kind)
        return Solution(self._strategy, self._strategy.estimate(options, engine), engine)

    def sample(
        self,
        draws: int = 20,
        *,
        seed: int = 0,
        prior: Any = None,
        reconcile: bool | str = False,
        backend: str = "auto",
        solver: str | None = None,
    ) -> Draws:
        """Fill the missing cells many times over, as differently as the truth might be.

        This is multiple imputation. The spread is calibrated by hiding known cells.

        Args:
            draws: How many completed tables. Each is made when it is first needed.
            seed: Decides the draws.
            prior, reconcile, backend, solver: As for ``solve``.

        Returns:
            A sequence of solutions, with ``value`` and ``interval`` for any expression.

        Raises:
            InputError: If too few cells are known, or a label or the cell of an extreme is open.
            ConflictError: If the exact constraints cannot hold, unless ``reconcile`` lets them.

        Example:
            >>> import numpy as np
            >>> import constraintcube as cc
            >>> sales = np.random.default_rng(0).poisson(100, (10, 10)).astype(float)
            >>> sales[0, :2] = np.nan
            >>> cube = cc.Cube.from_array(sales, dims=["store", "month"])
            >>> lower, upper = cc.Model(cube).sample(39).interval(cube.sum(store=0))
            >>> 900 < lower < upper < 1100
            True
        """
        options = SolveOptions(prior=prior, reconcile=reconcile)
        return sample(self._strategy, draws, seed, options, Engine.of(backend, solver, None, None))

    def bounds(
        self,
        query: Expression | Cube | None = None,
        *,
        backend: str = "auto",
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        refine: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame | Range:
        """The guaranteed range of every hidden figure, or of a query.

        If the exact constraints and the limits are true, the truth is in the range.

        Args:
            query: An expression; or one of the cubes, for its hidden figures alone.
            backend, solver: Who solves the LPs.
            solver_options: Settings for that solver, under its own names.
            refine: If false, answer at once from the cells' ranges as far as they are known.
            time_limit: Seconds, after which the ranges are still valid but not all ``tight``.
            executor: A ``concurrent.futures.Executor`` or Dask client.
            progress: Whether to show a bar; by default, on a terminal once a run is long.

        Returns:
            A ``Range`` for an expression with no groups. Otherwise a frame of the labels, with
            ``lower``, ``upper`` and ``tight``, and ``measure`` if there are several.

        Raises:
            ConflictError: The exact constraints cannot all hold.
            InputError: The query is of a cube that is not in the model.
        """
        engine = Engine.of(backend, solver, executor, time_limit).with_options(solver_options)
        options = RangeOptions(engine, refine, progress)
        with raising_conflicts(self._problem, options.engine):
            return self._strategy.ranges.answer(query, options)

    def explain(self, query: Expression) -> Explanation:
        """The figures that prove each side of a query's range, as sums to check by hand.

        Args:
            query: One sum, average or cell, or a linear combination of them.

        Returns:
            A proof of each side, in exact arithmetic. Print it to read it.

        Raises:
            ConflictError: The exact constraints cannot all hold.
            InputError: The query has several groups, or is not linear.
        """
        with raising_conflicts(self._problem, Engine()):
            return self._strategy.explain(query, Engine())

    def diagnose(
        self,
        *,
        backend: str = "auto",
        solver: str | None = None,
        time_limit: float | None = None,
        progress: bool | None = None,
    ) -> Diagnosis:
        """Whether the exact constraints pin the missing cells, leave room, or conflict.

        This costs one feasibility check. Ranges wait until ``scenario`` or ``pinned`` is read.

        Args:
            backend, solver: Who solves the LPs of those ranges.
            time_limit: Seconds, after which it has the conflicts found so far, or is undecided.
            progress: Whether to show a bar; by default, on a terminal once a run is long.
        """
        engine = Engine.of(backend, solver, None, time_limit)
        with raising_conflicts(self._problem, engine):
            return self._strategy.diagnose(RangeOptions(engine, progress=progress))

    def to_cvxpy(self, method: str = "auto", **options: Any) -> Export:
        """The problem that ``solve`` would solve, as a ``cvxpy.Problem`` to extend.

        The arguments and errors are those of ``solve``, without the choice of solver.
        """
        return Export(self._strategy, SolveOptions(method, **options), "cvxpy")

    def to_pyomo(self, method: str = "auto", **options: Any) -> Export:
        """The problem that ``solve`` would solve, as a Pyomo ``ConcreteModel`` to extend."""
        return Export(self._strategy, SolveOptions(method, **options), "pyomo")

    @cached_property
    def _problem(self) -> Problem:
        """The cubes and the constraints, compiled."""
        return compile_problem(self._variables, self._statements)

    @cached_property
    def _strategy(self) -> Strategy:
        """The algorithms for the problem, and their caches, kept until a constraint is added."""
        return (DiscreteStrategy if self._problem.discrete else Strategy)(self._problem)

    def _named(self, name: str) -> AddedConstraint:
        for each in self._statements:
            if each.name == name:
                return each
        names = [each.name for each in self._statements]
        advice = suggestion(name, names) if names else "It has none yet."
        raise InputError(f"The model has no constraint named {name!r}. {advice}")

    def _holding(self, statements: list[AddedConstraint]) -> Self:
        self._statements = statements
        for stale in ("_problem", "_strategy"):
            vars(self).pop(stale, None)
        return self

    def __getstate__(self) -> dict[str, Any]:
        statements = list(self._statements)  # `add` extends the list in place
        return {"cubes": self.cubes, "_variables": self._variables, "_statements": statements}

    def __repr__(self) -> str:
        return model_text(self._variables, self._statements)

    def _repr_html_(self) -> str:
        return model_html(self._variables, self._statements)
