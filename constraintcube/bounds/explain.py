"""Why a range ends where it does: a short sum of published figures, checked exactly."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from ..cube.labels import number
from ..errors import InputError, SolverError
from ..linear.arrays import Floats, Mask, finite_size
from ..linear.polytope import Polytope
from ..modeling.expression import Expression, Linear, expressed_in
from ..modeling.known import known_part
from ..solving.engine import Engine
from ..solving.feasibility import feasible_point
from ..solving.program import Program, Result, Status
from .exact import Term, combine, exact, exact_multipliers, least_terms, offset_terms, sum_lines
from .queries import RangeSolver
from .ranges import RangeOptions

NEARBY = 10_000  # entries of the rows among which a shorter proof is sought


@dataclass(frozen=True)
class Proof:
    """One side of a range. The expression is identically the sum of factor times figure over the
    ``terms``, and ``bound`` is that sum with each figure at the limit that matters.

    An unbounded side has no terms. Where the data are not whole numbers, ``allowance`` is how much
    wider the guaranteed range is for their floating-point error.
    """

    bound: float
    terms: tuple[Term, ...] = ()
    allowance: float = 0.0


@dataclass(frozen=True)
class Explanation:
    """The proofs of both sides of an expression's range. Printed, they are sums to check by hand.

    Attributes:
        text: The expression.
        lower: Its least value, as ``bound``, and the ``terms`` that add up to that.
        upper: The same for its greatest value.

    Example:
        >>> import pandas as pd, constraintcube as cc
        >>> pay = pd.DataFrame({"firm": ["a", "b", "all"], "pay": [4, None, 7]})
        >>> cube = cc.Cube(pay, ["firm"], "pay", total_labels={"firm": "all"})
        >>> proof = cc.Model(cube).explain(cube.cells(firm="b")).upper
        >>> proof.bound, [(str(term.factor), term.title) for term in proof.terms]
        (3.0, [('1', 'pay[firm=all]'), ('-1', 'pay[firm=a]')])
    """

    text: str
    lower: Proof
    upper: Proof

    def __str__(self) -> str:
        lines = []
        for proof, sense, side in ((self.lower, ">=", "lower"), (self.upper, "<=", "upper")):
            if np.isinf(proof.bound):
                lines.append(f"{self.text} has no {side} limit")
                continue
            lines.append(f"{self.text} {sense} {number(proof.bound)}, because it equals")
            lines += [f"  {line}" for line in sum_lines(proof.terms, signed=True) or ["0"]]
        return "\n".join(lines)

    __repr__ = __str__


def explain(solver: RangeSolver, query: Expression, engine: Engine) -> Explanation:
    """Prove both sides of a single linear expression. Raises ``Infeasible``."""
    measure = query.variables.cubes[0].measure if isinstance(query, Linear) else ""
    stored, error = known_part(query) if isinstance(query, Linear) else np.zeros((2, 1))
    query = expressed_in(solver.problem.variables, query, "explain takes")
    if not isinstance(query, Linear) or query.groups.size != 1:
        raise InputError("explain takes one sum, average or cell, or a linear combination of them.")
    problem, known = solver.problem, solver.of_query(query, RangeOptions(engine))
    polytope = problem.system.hard().sparse_form().polytope
    terms = combine(query.matrix, {0: 1 / exact(float(query.divisor[0]))})
    proofs = []
    for sign, end in ((1, known.lower[0]), (-1, known.upper[0])):
        objective = {at: sign * term for at, term in terms.items()}
        factors = _least_sum(polytope, objective, sign * (end - query.constant[0]), engine)
        if factors is None:
            proofs.append(Proof(-sign * np.inf))
            continue
        used = [replace(term, factor=sign * term.factor) for term in least_terms(problem, factors)]
        used += offset_terms("the query", Fraction(1), query.constant[0], stored[0])
        roundoff = problem.system.roundoff
        allowance = sum(abs(float(factor)) * roundoff[at] for at, factor in factors.items())
        allowance += error[0]
        proofs.append(Proof(float(sum(t.amount for t in used)), tuple(used), float(allowance)))
    labels = f"[{query.groups.describe(0)}]" if query.groups.axes else ""
    text = (
        measure + labels
        if query.text.removeprefix(f"{measure}.").startswith("cells")
        else query.text + labels
    )
    return Explanation(text, *proofs)


def _least_sum(
    polytope: Polytope, objective: dict[int, Fraction], bound: float, engine: Engine
) -> dict[int, Fraction] | None:
    """The objective as a sum of figures whose limits give its least value; None if it has none."""
    cost = np.zeros(polytope.shape[1])
    cost[list(objective)] = [float(factor) for factor in objective.values()]
    fixed = polytope.lower == polytope.upper
    free, unknown = polytope.fixing(fixed, polytope.lower), np.flatnonzero(~fixed)
    point, duals = np.where(fixed, polytope.lower, 0.0), np.zeros(polytope.shape[0])
    # Most proofs lie next to the objective, so rows are taken in ring by ring until they suffice.
    rows, columns = np.zeros(len(duals), dtype=bool), cost[unknown] != 0
    status = Status.UNBOUNDED if columns.any() else Status.OPTIMAL
    while columns.any():
        before, rows = rows, free.sizes @ columns > 0
        columns = columns | (free.sizes.T @ rows > 0)
        if before.any() and (rows == before).all():
            break
        figures = unknown[columns]
        result = _solve(free.rows(rows).columns(np.flatnonzero(columns)), cost[figures], engine)
        if (status := result.status) is Status.OPTIMAL:
            point[figures], duals[rows] = result.point, result.duals
        if not rows.any() or (
            status is Status.OPTIMAL and cost @ point >= bound - 1e-12 * abs(bound)
        ):
            break
    if status is Status.UNBOUNDED:
        return None
    if duals.any():
        duals = _shortened(polytope, cost, point, duals, rows, engine)

    reduced = cost - polytope.matrix.T @ duals
    cancelled = np.abs(reduced) <= 1e-9 * (np.abs(cost) + polytope.sizes.T @ np.abs(duals))
    rest = combine(polytope.matrix, exact_multipliers(polytope.matrix, duals, objective, cancelled))
    factors = {at: objective.get(at, Fraction()) - rest.get(at, 0) for at in {*objective, *rest}}
    factors = {at: factor for at, factor in factors.items() if factor}
    if any(
        np.isinf((polytope.lower if f > 0 else polytope.upper)[at]) for at, f in factors.items()
    ):
        raise SolverError("The solver's duals could not be turned into an exact proof.")
    return factors


def _solve(polytope: Polytope, cost: Floats, engine: Engine) -> Result:
    """An optimal or unbounded result, on rows that are known to hold but for rounding."""
    result = engine.open(Program(polytope, cost)).attempt()
    if result.status not in (Status.OPTIMAL, Status.UNBOUNDED):
        anchored = polytope.through_point(feasible_point(polytope, engine))
        result = engine.open(Program(anchored, cost)).attempt()
    if result.status not in (Status.OPTIMAL, Status.UNBOUNDED):
        raise SolverError(f"The solver reports {result.status.value} while seeking a proof.")
    return result


def _shortened(
    polytope: Polytope, cost: Floats, point: Floats, duals: Floats, usable: Mask, engine: Engine
) -> Floats:
    """Among the duals that prove the same bound, those whose sum has least weight.

    The factors r = cost - A'y may be positive only where the optimal point is at a lower limit,
    and negative only at an upper one. Minimising sum(|r|) favours few of them.
    """
    rows = np.abs(duals) > 1e-9
    for _ in range(3):
        touched = (polytope.sizes.T @ rows + np.abs(cost) > 0) & (polytope.lower < polytope.upper)
        wider = (polytope.sizes @ touched > 0) & usable
        if np.diff(polytope.matrix.indptr)[wider].sum() > NEARBY:
            break
        rows = wider
    by_figure = polytope.matrix[rows].T.tocsr()
    figures = np.flatnonzero((np.diff(by_figure.indptr) > 0) | (cost != 0))
    near = 1e-9 * finite_size(point[figures]).clip(1) + 1e-13 * np.abs(point).max()
    at_lower = point[figures] - polytope.lower[figures] <= near
    at_upper = polytope.upper[figures] - point[figures] <= near
    identity, count = sparse.eye_array(len(figures)), np.count_nonzero(rows)
    matrix = sparse.hstack([by_figure[figures], identity, -identity], format="csr")
    lower = np.append(np.full(count, -np.inf), np.zeros(2 * len(figures)))
    upper = np.where(np.concatenate([np.ones(count, dtype=bool), at_lower, at_upper]), np.inf, 0)
    polytope = Polytope(matrix, cost[figures], cost[figures], lower, upper, np.zeros(len(figures)))
    weights = np.append(np.zeros(count), np.ones(2 * len(figures)))
    result = engine.open(Program(polytope, weights)).attempt()
    if result.status is not Status.OPTIMAL:
        return duals
    shorter = np.zeros(len(duals))
    shorter[rows] = result.point[:count]
    return shorter
