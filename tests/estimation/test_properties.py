"""Estimates on random hierarchical tables."""

import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import constraintcube as cc
from tests.random_tables import random_table, rounded, seeds
from tests.tables_by_hand import close, filled


def assert_adds_up(table, values, tolerance=1e-8):
    sums = table.members @ values[: len(table.truth)]
    np.testing.assert_allclose(sums, values, rtol=tolerance, atol=1e-6 + 1e-15 * np.abs(sums).max())


@pytest.mark.parametrize("values", ["counts", "reals", "wages", "wild"])
@pytest.mark.parametrize("method", ["least_squares", "cross_entropy"])
@given(seed=seeds)
def test_estimates_add_up_and_lie_in_their_ranges(method, values, seed):
    table = random_table(seed, values=values)
    prior = "loglinear" if method == "cross_entropy" else None
    result = cc.Model(table.cube()).solve(method, prior=prior).with_bounds()
    assert_adds_up(table, result["v"].to_numpy())
    assert result["v"][~table.hidden].equals(table.frame["v"].dropna())
    hidden = result[table.hidden]
    noise = 1e-6 + 1e-13 * table.truth.sum() + 1e-9 * hidden["v"]
    assert (
        (hidden["lower"] - noise <= hidden["v"]) & (hidden["v"] <= hidden["upper"] + noise)
    ).all()


def reference(table, objective):
    x = cp.Variable(len(table.truth), nonneg=True)
    rows = table.members[~table.hidden] @ x == table.frame["v"].dropna().to_numpy()
    problem = cp.Problem(cp.Minimize(objective(x[table.hidden[: x.size]])), [rows])
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    return x.value


@given(seed=seeds)
def test_estimates_equal_hand_written_cvxpy(seed):
    table = random_table(seed, values="reals")
    count = len(table.truth)
    if not table.hidden[:count].any() or table.hidden.all():
        return
    prior = table.values * np.random.default_rng(seed).lognormal(0, 0.5, len(table.frame))
    model, centre = (
        cc.Model(table.cube(table.frame.assign(q=prior))),
        prior[:count][table.hidden[:count]],
    )
    for method, objective in (
        ("least_squares", lambda x: cp.sum_squares(x - centre)),
        ("cross_entropy", lambda x: cp.sum(cp.kl_div(x, centre))),
    ):
        close(filled(model.solve(method, prior="q"))[:count], reference(table, objective), 1e-3)


@given(seed=seeds)
def test_rounded_figures_move_within_their_intervals(seed):
    table = rounded(random_table(seed), 5)
    solution = cc.Model(table.cube(rounding=5)).solve("cross_entropy", prior="loglinear")
    adjusted = solution.adjusted["v"]
    assert_adds_up(table, adjusted.to_numpy())
    assert ((adjusted - table.frame["v"]).abs().dropna() <= 2.5 + 1e-6).all()
    assert solution.table["v"][~table.hidden].equals(table.frame["v"].dropna())
    assert solution.violations.empty
    # The truth is one way of moving them, and so cannot move them less.
    moved, true = (((pd.Series(v) - table.frame["v"]) ** 2).sum() for v in (adjusted, table.values))
    assert moved <= true + 1e-6


@pytest.mark.parametrize("unit", [None, 5])
@pytest.mark.parametrize("values", ["counts", "wages"])
@given(seed=seeds)
def test_whole_numbers_add_up_exactly(values, unit, seed):
    table = random_table(seed, values=values)
    table = rounded(table, unit) if unit else table
    solution = cc.Model(table.cube(integer=True, rounding=unit)).solve(prior="loglinear")
    whole = solution.adjusted["v"]
    assert whole.dtype == np.int64
    assert (table.members @ whole[: len(table.truth)] == whole).all()
    assert ((whole - table.frame["v"]).abs().dropna() <= (unit or 0) / 2).all()
    assert (whole >= 0).all()


@given(seed=seeds)
def test_negative_cells_need_no_option(seed):
    table = random_table(seed, negative=True)
    assert_adds_up(table, filled(cc.Model(table.cube(lower=None)).solve(prior="loglinear")))
