"""Estimates on tables whose figures differ by many powers of ten."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import constraintcube as cc
from tests.random_tables import random_table, rounded, seeds
from tests.tables_by_hand import filled, line, two_way

NAN, EPS = np.nan, np.finfo(float).eps
METHODS = [{"prior": "loglinear"}, {"method": "least_squares"}]


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_large_amounts_in_cents_add_up_to_the_roundoff_of_their_sums(seed, options):
    random = np.random.default_rng(seed)
    cents = random.integers(10**12, 10**14, (4, 4))
    rows, columns = cents.sum(axis=1) / 100, cents.sum(axis=0) / 100
    model = two_way(np.where(random.random((4, 4)) < 0.7, NAN, cents / 100), rows, columns)
    table = filled(model.solve(**options)).reshape(4, 4)
    np.testing.assert_allclose(table.sum(axis=1), rows, rtol=6 * EPS)
    np.testing.assert_allclose(table.sum(axis=0), columns, rtol=6 * EPS)


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("small", [0, 0.03, 7])
def test_a_small_cell_that_large_totals_pin_is_its_value(small, options):
    # Two blocks of four unknown cells, joined by the one at the top right.
    cents = np.array([[3, 1, 0, 0], [2, 9, 0, 0], [0, 0, 5, 4], [0, 0, 7, 8]]) * 1_234_567_890_123
    cells = np.where(cents > 0, NAN, 0)
    cents[0, 3], cells[0, 3] = round(100 * small), NAN
    model = two_way(cells, cents.sum(axis=1) / 100, cents.sum(axis=0) / 100)
    assert filled(model.solve(**options))[3] == small


def test_a_pinned_subtotal_is_its_value():
    frame = pd.DataFrame({"k": list("abcGT"), "v": [NAN, NAN, 0.1, NAN, 0.8], "q": [1, 2, 1, 1, 1]})
    tree = {"a": "G", "b": "G", "G": "T", "c": "T"}
    solution = cc.Model(cc.Cube(frame, "k", "v", hierarchies={"k": tree})).solve(prior="q")
    assert filled(solution)[3] == 0.7


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("values", ["wages", "wild"])
@settings(max_examples=8)
@given(seed=seeds)
def test_estimates_add_up_and_lie_in_their_ranges_with_no_allowance(values, options, seed):
    table = random_table(seed, values=values)
    model = cc.Model(table.cube())
    estimates, ranges = filled(model.solve(**options)), model.bounds()
    sums = table.members @ estimates[: len(table.truth)]
    assert (np.abs(sums - estimates) <= 4 * (table.members.sum(axis=1) + 2) * EPS * sums).all()
    assert (ranges["lower"] <= estimates[table.hidden]).all()
    assert (estimates[table.hidden] <= ranges["upper"]).all()


@settings(max_examples=8)
@given(seed=seeds)
def test_the_order_of_the_rows_changes_no_digit(seed):
    table = rounded(random_table(seed, values="wages"), 5)
    first, second = (
        cc.Model(table.cube(frame, rounding=5)).solve(prior="loglinear").table.sort_index()
        for frame in (table.frame, table.frame.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@settings(max_examples=12)
@given(seed=seeds)
def test_a_wide_tolerance_beside_rounded_figures_is_solved(seed):
    table = rounded(random_table(seed, values="wages"), 1)
    cube, total = table.cube(rounding=1), table.truth.sum()
    model = cc.Model(cube).add(cube.sum() == 1.3 * total, tolerance=0.5 * total)
    solution = model.solve(prior="loglinear")
    assert 0.8 * total <= solution.value(cube.sum()) <= 1.8 * total
    assert ((solution.adjusted["v"] - table.frame["v"]).abs().dropna() <= 0.5).all()


def test_values_whose_squares_overflow_reach_a_general_solver():
    cube = line([NAN, NAN])
    model = cc.Model(cube).add(cube.sum() == 2e200)
    solution = model.solve("least_squares", backend="cvxpy", solver="clarabel")
    np.testing.assert_allclose(filled(solution), [1e200, 1e200])


@pytest.mark.parametrize("size", [10**4, 10**6, 10**10])
def test_a_large_table_in_cents_has_its_pinned_cells_exact(size):
    # A band of unknown cells in square blocks, each joined to the next by one cell.
    blocks, random = 40, np.random.default_rng(0)
    unknown = np.kron(np.eye(blocks), np.ones((8, 8))) > 0
    cents = random.integers(size, 10 * size, unknown.shape) * unknown
    joints = np.arange(blocks - 1) * 8, np.arange(1, blocks) * 8
    cents[joints], unknown[joints] = random.integers(0, 9, blocks - 1), True
    cube = cc.Cube.from_array(np.where(unknown, NAN, 0), dims=["i", "j"])
    model = cc.Model(cube)
    for axis, key in enumerate("ji"):
        model.add(cube.sum(by=key) == pd.Series(cents.sum(axis=axis) / 100).rename_axis(key))
    table = filled(model.solve(prior=size / 100)).reshape(unknown.shape)
    assert (table[joints] == cents[joints] / 100).all()
    np.testing.assert_allclose(table.sum(axis=1), cents.sum(axis=1) / 100, rtol=1e-11)
