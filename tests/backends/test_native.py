"""The native solver's own methods, on programs large enough to reach each of them."""

import numpy as np
import pandas as pd
import pytest
from constraintcube_backends.native import newton
from constraintcube_backends.native.interior import interior_point
from constraintcube_backends.native.normal_equations import ConjugateGradients, NormalEquations
from constraintcube_backends.native.proximal import proximal
from constraintcube_backends.native.raking import rake
from scipy import sparse

import constraintcube as cc
from benchmarks import published
from benchmarks.accuracy import further_hidden
from benchmarks.random_cubes import random_model
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Entropy, Squares, Status

INF = np.inf


def polytope(rows, low, high, lower, upper):
    matrix = sparse.csr_array(rows, dtype=float)
    height, width = matrix.shape
    ends = (np.full(size, end, dtype=float) for end, size in [(low, height), (high, height)])
    box = (np.full(width, end, dtype=float) for end in (lower, upper))
    return Polytope(matrix, *ends, *box, np.zeros(height))


@pytest.mark.parametrize("shape", [(30, 20), (9, 8, 7), (4, 5, 4, 3)])
def test_conjugate_gradients_agree_with_a_dense_solve(shape):
    random = np.random.default_rng(0)
    matrix = random_model(shape, 0.5)._problem.system.cell_form().polytope.matrix.copy()
    matrix.data = random.choice([1, 2, -0.5], matrix.nnz)
    matrix = matrix[random.random(matrix.shape[0]) < 0.9]  # some columns are then in no margin
    (height, width), dense = matrix.shape, matrix.toarray()
    curvature, damping = random.lognormal(0, 1, width), random.uniform(0.1, 1, height)
    normal, residual = dense * curvature @ dense.T + np.diag(damping), random.normal(size=height)

    solver = ConjugateGradients(matrix, matrix.T.tocsr())
    step, reached = solver.solve(
        curvature, damping, np.diag(normal), residual, np.ones(height), 1e-10
    )
    assert reached <= 1e-10
    np.testing.assert_allclose(step, np.linalg.solve(normal, residual), atol=1e-7)


def test_blocks_of_very_different_sizes_all_reach_their_optimum():
    # With x + y in [3, 4] units and both at most 2.5, the nearest to (5, -1) is (2.5, 0.5).
    units = 10.0 ** np.arange(9)
    each = np.repeat(units, 2)
    blocks = polytope(np.kron(np.eye(9), [1, 1]), 3 * units, 4 * units, 0, 2.5 * each)
    distance = Squares(np.tile([5, -1], 9) * each, np.ones(18))
    *_, result = interior_point(NormalEquations(blocks.matrix), blocks, distance, INF)
    assert result.status is Status.OPTIMAL
    np.testing.assert_allclose(result.point / each, np.tile([2.5, 0.5], 9), atol=1e-6)


def test_limits_hold_against_a_far_larger_residual():
    # Cells of at most 1 cannot come near a total of 1e10, so its residual takes nearly all of it.
    row = polytope([[1, 1, 1]], 1e10, 1e10, [0, 0, -INF], [1, 1, INF])
    distance = Squares(np.zeros(3), np.array([0.0, 0.0, 1.0]))
    *_, result = interior_point(NormalEquations(row.matrix), row, distance, INF)
    assert result.status is Status.OPTIMAL
    np.testing.assert_allclose(result.point, [1, 1, 1e10 - 2], rtol=1e-8)


def test_columns_that_have_not_settled_are_no_optimum(monkeypatch):
    rows = polytope([[1, 1, 0], [1, 0, 1]], [10, 20], [10, 20], -INF, INF)
    distance = Squares(np.zeros(3), np.array([0.0, 1.0, 1.0]))
    arguments = NormalEquations(rows.matrix), rows, distance, None, INF
    np.testing.assert_allclose(proximal(*arguments).point, [15, -5, 5])
    monkeypatch.setitem(proximal.__globals__, "ROUNDS", 1)
    assert proximal(*arguments).status is Status.FAILED


def test_a_cell_that_two_totals_force_to_zero_gets_there_in_few_steps():
    steps = 20  # a factor of e in each would leave 2e-9
    rows = polytope([[1, 1, 1], [1, 1, 0]], 2, 2, 0, INF)
    start = NormalEquations(rows.matrix), rows, Entropy(np.ones(3)), np.zeros(2)
    np.testing.assert_allclose(newton.dual_newton(*start, INF, steps).point, [1, 1, 0], atol=3e-10)


@pytest.mark.parametrize("table", [published.statcan, published.bea])
def test_a_rounded_table_with_most_figures_hidden_is_made_to_add_up(data, table):
    # Figures of up to 1e8 that may move by half a unit, among cells that may move by any amount.
    cube = further_hidden(table(), 0.6, 100)[0]
    assert cc.Model(cube).solve(prior="loglinear").info.residual < 1e-8


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("shape", "ways"), [((9, 7), 1), ((6, 5, 4), 2), ((6, 1, 4), 2), ((6, 5, 4), 1)]
)
def test_raking_equals_plain_proportional_fitting(shape, ways, shuffled):
    rows = random_model(shape, 1, ways=ways)._problem.system.cell_form().polytope
    random = np.random.default_rng(0)
    rows = rows.columns(random.permutation(rows.shape[1])) if shuffled else rows
    prior = random.lognormal(3, 0.2, rows.shape[1])
    expected, members = prior.copy(), rows.matrix.toarray() > 0
    for _ in range(100):
        for cells, total in zip(members, rows.row_lower, strict=True):
            expected[cells] *= total / expected[cells].sum()
    result = rake(rows, prior)
    np.testing.assert_allclose(prior * np.exp(rows.matrix.T @ result.duals), result.point)
    if result.status is Status.OPTIMAL:
        np.testing.assert_allclose(result.point, expected, rtol=1e-8)
    np.testing.assert_allclose(result.point[members[-1]].sum(), rows.row_lower[-1])


def test_a_dense_column_borders_the_factor():
    random, height = np.random.default_rng(0), 400
    dense = np.hstack([np.eye(height), random.normal(size=(height, 2))])
    curvature = np.append(random.lognormal(0, 1, height + 1), 0)
    damping, residual = random.uniform(0.1, 1, height), random.normal(size=height)
    system = NormalEquations(sparse.csr_array(dense))
    for factor in (1, 3):
        system.prepare(factor * curvature, damping)
        expected = np.linalg.solve(
            dense * factor * curvature @ dense.T + np.diag(damping), residual
        )
        np.testing.assert_allclose(system.solve(residual, np.ones(height), 0), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["cross_entropy", "least_squares"])
def test_thousands_of_survey_weights_are_raked_and_trimmed(method):
    random, count = np.random.default_rng(0), 4_000
    frame = pd.DataFrame({"id": range(count), "w": np.nan, "base": random.lognormal(2, 0.7, count)})
    cube, total = cc.Cube(frame.assign(age=random.integers(6, size=count)), "id", "w"), 9.0 * count
    model = cc.Model(cube).add(cube.sum(by="age") == dict.fromkeys(range(6), total / 6))
    weights = model.add(cube.max() <= 4 * cube.min()).solve(method, prior="base").table["w"]
    np.testing.assert_allclose([weights.sum(), weights.max() / weights.min()], [total, 4])
