"""Controlled rounding: whole numbers and other units, on tables small and large."""

import itertools

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.linear.lattice import solve_in_integers
from constraintcube.linear.propagation import Infeasible
from tests.tables_by_hand import by_k, filled, line

NAN = np.nan


def with_margins(truth, hidden, **options):
    """A model of an array with every total over all but one axis, and the hidden cells."""
    dims, blank = list("ijk"[: truth.ndim]), np.random.default_rng(1).random(truth.shape) < hidden
    cube = cc.Cube.from_array(np.where(blank, NAN, truth), dims=dims, **options)
    frame, model = cube.frame.assign(value=truth.ravel()), cc.Model(cube)
    for by in itertools.combinations(dims, len(dims) - 1):
        model.add(cube.sum(by=list(by)) == frame.groupby(list(by))["value"].sum())
    return model, blank


@pytest.mark.parametrize("shape", [(5, 4, 3), (15, 12, 10), (60, 40)])
@pytest.mark.parametrize(("unit", "size"), [(1, 3), (0.01, 3), (0.01, 25), (5, 1)])
def test_cells_lie_on_the_grid_near_the_estimate_and_meet_every_margin(shape, unit, size):
    counts = np.floor(np.random.default_rng(0).lognormal(size, 1, shape))
    model, blank = with_margins(counts * unit, 0.4, unit=unit)
    table = filled(model.solve(prior="loglinear")).reshape(shape)
    found = np.rint(table / unit)
    assert (table == np.round(found * unit, 2))[blank].all()
    assert found.min() >= 0
    for axis in range(len(shape)):
        assert (found.sum(axis=axis) == counts.sum(axis=axis)).all()
    real = filled(with_margins(counts * unit, 0.4)[0].solve(prior="loglinear")).reshape(shape)
    assert np.abs(found - real / unit)[blank].mean() < 0.45


@pytest.mark.parametrize("shape", [(3, 3), (20, 15)])
@pytest.mark.parametrize(
    "unit",
    [
        {"revenue": 0.01, "cost": 0.01, "margin": 0.01},
        {"revenue": 1, "cost": 0.01, "margin": 0.01},
        {"revenue": 1, "cost": 0.05},
    ],
)
def test_measures_with_their_own_units_keep_an_identity(shape, unit):
    random, names = np.random.default_rng(0), ["revenue", "cost", "margin"]
    truth = pd.DataFrame(np.indices(shape).reshape(2, -1).T, columns=["shop", "day"])
    truth["revenue"] = random.integers(100, 900, len(truth)).astype(float)
    truth["cost"] = random.integers(200, 1900, len(truth)) / 20
    truth["margin"] = (truth["revenue"] - truth["cost"]).round(2)
    frame = truth.copy()
    frame.loc[random.random(len(frame)) < 0.8, names] = NAN
    cube = cc.Cube(frame, ["shop", "day"], names, unit=unit, lower={"margin": None})
    model = cc.Model(cube)
    model.add(cube["revenue"].cells() - cube["cost"].cells() == cube["margin"].cells())
    totals = {key: truth.groupby(key)[names].sum().round(2) for key in ("shop", "day")}
    for (key, sums), name in itertools.product(totals.items(), names):
        model.add(cube[name].sum(by=key) == sums[name])
    table = model.solve(prior="mean").table
    for name, step in unit.items():
        assert (table[name] == (np.rint(table[name] / step) * step).round(2)).all()
    np.testing.assert_allclose(table["revenue"] - table["cost"], table["margin"], atol=1e-10)
    for key, sums in totals.items():
        np.testing.assert_allclose(table.groupby(key)[names].sum(), sums, rtol=1e-13)


@pytest.mark.parametrize("shape", [(4, 4), (9, 8), (30, 20), (12, 10, 8)])
def test_counts_meet_a_total_at_prices_in_cents(shape):
    random = np.random.default_rng(0)
    counts, cents = random.integers(10, 10**4, shape), random.integers(1, 10**5, shape).ravel()
    model, _ = with_margins(counts, 0.9, integer=True)
    prices = pd.Series(cents / 100, index=model.cube.frame.index)
    model.add(model.cube.sum(weights=prices) == cents @ counts.ravel() / 100)
    found = filled(model.solve(prior="mean", time_limit=20)).astype(int)
    assert cents @ found == cents @ counts.ravel()
    for axis in range(len(shape)):
        assert (found.reshape(shape).sum(axis=axis) == counts.sum(axis=axis)).all()


def test_weights_that_no_whole_numbers_suit_are_refused():
    # With a + b + c fixed, the weighted total can only change by multiples of 0.3.
    cube = line([NAN] * 3, integer=True)
    model = cc.Model(cube).add(cube.sum() == 10**9)
    model.add(cube.sum(weights=by_k(1.1, 1.4, 2.3)) == 1.1 * 10**9 + 300_000_000.1)
    with pytest.raises(cc.ConflictError, match="no whole numbers can"):
        model.solve()


def test_a_total_off_the_grid_is_refused():
    cube = line([NAN] * 2, unit=0.05)
    with pytest.raises(cc.ConflictError, match="no whole multiples of the unit can"):
        cc.Model(cube).add(cube.sum() == 1.02).solve()


def test_a_weighted_limit_on_one_cell_is_rounded_inward():
    cube = line([NAN] * 2, integer=True)
    model = cc.Model(cube).add(cube.sum() == 9).add(3 * cube.sum(k="a") >= 20)
    assert filled(model.solve()).tolist() == [7, 2]


@pytest.mark.parametrize("seed", range(20))
def test_the_lattice_holds_every_whole_solution_and_no_other(seed):
    random = np.random.default_rng(seed)
    matrix, totals = random.integers(-6, 7, (2, 4)), random.integers(-5, 6, 2)
    box = np.indices([17] * 4).reshape(4, -1).T - 8
    solutions = box[(box @ matrix.T == totals).all(axis=1)]
    try:
        start, basis = solve_in_integers(matrix, totals)
    except Infeasible:
        assert not len(solutions)
        return
    assert (matrix @ start == totals).all()
    assert not (basis @ matrix.T).any()
    steps = np.linalg.lstsq(basis.T, (solutions - start).T)[0]
    assert (np.rint(steps).T @ basis + start == solutions).all()
