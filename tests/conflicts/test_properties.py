"""Conflicts and compromises on random models, against plain references."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linprog

import constraintcube as cc
from tests.random_tables import random_table, seeds
from tests.tables_by_hand import by_k, close, filled, line


def mistyped(seed, values="counts"):
    table, random = random_table(seed, values=values), np.random.default_rng(seed)
    totals = np.flatnonzero(~table.hidden)
    totals = random.permutation(totals[totals >= len(table.truth)])[:3]
    table.frame.loc[totals, "v"] = table.frame.loc[totals, "v"] * random.choice([0, 1, 10]) + 1
    return table


def feasible(table, rows, floors):
    """Whether the known cells and these subtotals can hold, with only `floors` at least zero."""
    count = len(table.truth)
    rows = [*np.flatnonzero(~table.hidden[:count]), *rows]
    limits = [(0 if cell in floors else None, None) for cell in range(count)]
    printed = table.frame["v"].to_numpy()[rows]
    return linprog(np.zeros(count), A_eq=table.members[rows], b_eq=printed, bounds=limits).success


@given(seed=seeds)
def test_each_conflict_is_irreducible(seed):
    table = mistyped(seed)
    model, count = cc.Model(table.cube()), len(table.truth)
    diagnosis = model.diagnose()
    printed = [row for row in np.flatnonzero(~table.hidden) if row >= count]
    assert (diagnosis.scenario == "over") != feasible(table, printed, range(count))
    labels = [
        ", ".join(f"{d}={row[d]}" for d in table.dims) for row in table.frame.to_dict("records")
    ]
    for conflict in diagnosis.conflicts[:3]:
        rows = {labels.index(term.labels) for term in conflict.constraints}
        floors = {labels.index(term.labels) for term in conflict.limits}
        assert conflict.gap > 0
        assert not feasible(table, rows, floors)
        assert all(feasible(table, rows - {one}, floors - {one}) for one in rows | floors)
    if diagnosis.conflicts:
        for call in (model.solve, model.bounds, lambda: model.solve("least_squares")):
            with pytest.raises(cc.ConflictError):
                call()


@pytest.mark.parametrize("values", ["counts", "wages"])
@pytest.mark.parametrize("norm", ["least_squares", "least_absolute", "fewest"])
@given(seed=seeds)
def test_reconciled_tables_add_up(norm, values, seed):
    table = mistyped(seed, values)
    solution = cc.Model(table.cube()).solve(prior="loglinear", reconcile=norm)
    adjusted, count = solution.adjusted["v"].to_numpy(), len(table.truth)
    np.testing.assert_allclose(table.members @ adjusted[:count], adjusted, rtol=1e-8, atol=1e-5)
    changed = ~table.hidden & (adjusted != table.frame["v"])
    assert not changed[:count].any()
    assert changed.sum() == len(solution.violations)
    ranges = solution.conditional_bounds()
    noise = 1e-5 + 1e-12 * adjusted.max()
    assert (ranges["lower"] - noise <= adjusted[table.hidden]).all()
    assert (adjusted[table.hidden] <= ranges["upper"] + noise).all()


def random_levels(seed):
    """Weighted sums with targets, as equalities, inequalities and tolerances on three levels."""
    random = np.random.default_rng(seed)
    cube = line([np.nan] * random.integers(2, 6))
    model, rows = cc.Model(cube), []
    for _ in range(random.integers(3, 9)):
        factors = random.choice([0, 1, 1, 2, -1], cube._data.cell_count).astype(float)
        target, level = float(random.integers(0, 30)), int(random.integers(1, 4))
        weight, tolerance = float(random.choice([1, 1, 3, 100])), float(random.choice([0, 0, 2]))
        total, sense = cube.sum(weights=by_k(*factors)), random.choice(["==", "==", "<=", ">="])
        constraint = {"==": total == target, "<=": total <= target, ">=": total >= target}[sense]
        model.add(constraint, priority=level, weight=weight, tolerance=tolerance)
        low = -1e4 if sense == "<=" else target - tolerance
        high = 1e4 if sense == ">=" else target + tolerance
        rows.append((factors, low, high, weight, level))
    return model, *map(np.array, zip(*rows, strict=True))


@pytest.mark.parametrize("power", [1, 2])
@given(seed=seeds)
def test_each_level_matches_a_sequential_reference(power, seed):
    model, matrix, low, high, weight, level = random_levels(seed)
    norm = "least_absolute" if power == 1 else "least_squares"
    values = matrix @ filled(model.solve("least_squares", reconcile=norm))
    ours = np.abs(values - values.clip(low, high))
    x, residual = cp.Variable(matrix.shape[1], nonneg=True), cp.Variable(len(low), nonneg=True)
    held = [matrix @ x + residual >= low, matrix @ x - residual <= high]
    for each in np.unique(level):
        mine = level == each
        # A convex cost is least where its tangent is, so one LP checks either norm.
        slope = weight[mine] * ours[mine] ** (power - 1)
        best = cp.Problem(cp.Minimize(slope @ residual[mine]), held).solve(solver="HIGHS")
        close(slope @ ours[mine], best, 1e-3)
        held.append(
            slope @ residual[mine] <= best + 1e-6
            if power == 1
            else residual[mine] <= ours[mine] + 1e-8
        )


@given(seed=seeds)
def test_fewest_matches_enumeration(seed):
    random = np.random.default_rng(seed)
    cube = line([np.nan] * 3)
    matrix, targets = (
        random.integers(0, 2, (6, 3)),
        random.integers(0, 6, 6) * 10.0 ** random.integers(0, 9),
    )
    model = cc.Model(cube)
    for row, target in zip(matrix, targets, strict=True):
        model.add(cube.sum(weights=by_k(*row)) == target)
    for size in range(6, -1, -1):
        kept = [
            rows
            for rows in map(list, itertools.combinations(range(6), size))
            if not rows or linprog(np.zeros(3), A_eq=matrix[rows], b_eq=targets[rows]).success
        ]
        if kept:
            break
    solution = model.solve("least_squares", reconcile="fewest")
    assert len(solution.violations) == 6 - size
    assert (solution.info.proven, solution.info.tied) == (True, len(kept) > 1)
