"""A model in CVXPY's or Pyomo's own terms, for users to extend, solve and read back."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from .errors import InputError, SolverError
from .estimation import SolveOptions
from .linear.arrays import scaled_rows, stacked
from .modeling.expression import Expression, Linear, expressed_in
from .solution import Solution
from .solving.engine import Engine, load_backend
from .solving.program import Program
from .solving.scaling import scale
from .solving.verify import relative_excess
from .strategy import Strategy

MAGNITUDE = 2.0**4  # of the exported variable, which general solvers need to be near 1
MET = 1e-4  # how closely a solver at its default tolerances meets the totals


class Export:
    """The last stage of ``solve``: the method's objective over the totals once they are reconciled.

    Attributes:
        problem: A ``cvxpy.Problem`` or a Pyomo ``ConcreteModel``.
        variable: Its variable: the cells that are not pinned, in a unit that suits solvers.
            Use ``expression`` for anything in the table's own labels and units.

    Example:
        >>> import constraintcube as cc
        >>> import cvxpy
        >>> cube = cc.Cube.from_array([np.nan, np.nan], {"store": ["a", "b"]})
        >>> export = cc.Model(cube).add(cube.sum() == 10).to_cvxpy("least_squares")
        >>> more = [export.expression(cube.sum(store="a")) >= 7]
        >>> _ = cvxpy.Problem(export.problem.objective, export.problem.constraints + more).solve()
        >>> export.solution().table["value"].round(3).tolist()
        [7.0, 3.0]
    """

    def __init__(self, strategy: Strategy, options: SolveOptions, backend: str) -> None:
        self._strategy, self._backend = strategy, backend
        self._estimate = strategy.estimate(options, Engine())
        choice = self._estimate.choice
        program = choice.presolved()
        if not program.polytope.shape[1]:  # neither library takes a model with no variable
            spare = program.polytope.with_columns(stacked([], 1), np.zeros(1), np.ones(1))
            program = Program(spare, np.ones(1))
        scaled = scale(program, MAGNITUDE)
        self._unit, self._program = scaled.unit, scaled.program
        self._handle = cast(Any, load_backend(backend).open(scaled.program, ""))
        self.problem, self.variable = self._handle.problem, self._handle.variable

    def expression(self, expression: Expression) -> Any:
        """A linear expression in the library's terms: a scalar, or one entry for each group.

        Raises:
            InputError: The expression is not linear, or is of another cube.
        """
        expression = expressed_in(self._strategy.problem.variables, expression, "expression takes")
        if not isinstance(expression, Linear):
            raise InputError("expression takes a sum, average or cells of the exported cube.")
        choice = self._estimate.choice
        matrix = scaled_rows(
            choice.in_presolved(expression.matrix), self._unit / expression.divisor
        )
        matrix.resize((matrix.shape[0], self._program.polytope.shape[1]))
        constant = expression.evaluate(self._cells(np.zeros(len(choice.pinned.columns))))
        entries = self._handle.linear(matrix, constant)
        return entries if expression.groups.axes else entries[0]

    def solution(self) -> Solution:
        """The variable's values after the user's own solve, by label.

        Raises:
            InputError: The variable has no values: it was not solved, or found infeasible.
            SolverError: Its values do not meet the totals.
        """
        values, polytope = self._handle.values(), self._program.polytope
        if values is None:
            status = getattr(self.problem, "status", None)
            raise InputError(
                f"The exported problem has no solution{f' (it is {status})' if status else ''}. If "
                "it has been solved, the constraints that were added to it are infeasible with the "
                "model's: give them to Model.add to see the conflict. If not, solve it."
            )
        values = np.asarray(values, dtype=float).clip(polytope.lower, polytope.upper)
        if not relative_excess(polytope, values) <= MET:
            raise SolverError(
                "The variable's values do not meet the totals. Solve the exported problem "
                "first, and check that the solver reports an optimum."
            )
        cells = self._cells(values[: len(self._estimate.choice.pinned.columns)] * self._unit)
        found = replace(self._estimate, values=self._estimate.problem.system.values(cells))
        return Solution(self._strategy, found, Engine(self._backend))

    def _cells(self, point: Any) -> Any:
        choice = self._estimate.choice
        return choice.cells(choice.pinned.restore(point))
