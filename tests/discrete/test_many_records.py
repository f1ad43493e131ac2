"""Thousands of records, where the search cannot be exhaustive."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks.labels import DIMS, MARGINS, make_trial, read_flights


def orders(units):
    """Orders whose clerk tells their shop two times in three, with a fifth of the shops blank."""
    random = np.random.default_rng(0)
    clerk = random.integers(4, size=3000)
    shop = np.where(random.random(3000) < 0.6, clerk, random.integers(4, size=3000))
    truth = pd.DataFrame({"shop": shop, "day": random.integers(4, size=3000), "clerk": clerk})
    truth["units"] = units(random)
    holes = truth.assign(shop=truth["shop"].astype("Int64").mask(random.random(3000) < 0.2))
    cube = cc.Cube(holes, ["shop", "day"], "units", duplicates="sum", unlabeled="assign")
    return truth, cube, truth.groupby(["shop", "day"])["units"].sum()


@pytest.mark.parametrize(
    ("units", "tolerance"),
    [
        (lambda random: 1, 0),
        (lambda random: random.integers(1, 500, 3000), 0),
        (lambda random: random.uniform(1, 50, 3000).round(2), 0),
        (lambda random: random.uniform(1, 50, 3000), 0.5),
    ],
    ids=["counts", "whole", "cents", "reals"],
)
def test_uncertain_labels_meet_the_totals_with_honest_confidence(units, tolerance):
    truth, cube, totals = orders(units)
    model = cc.Model(cube).add(cube.cells() == totals, tolerance=tolerance)
    solution = model.solve()
    filled = solution.table.groupby(["shop", "day"])["units"].sum()
    assert filled.to_numpy() == pytest.approx(totals.to_numpy(), abs=tolerance + 1e-6)
    labels = solution.labels
    accuracy = (labels["shop"] == truth["shop"][labels.index]).mean()
    assert accuracy > 0.55
    assert labels["confidence"].mean() == pytest.approx(accuracy, abs=0.06)


def test_totals_that_disagree_are_violated_no_more_than_they_must():
    _, cube, totals = orders(lambda random: 1)
    totals.iloc[0] += 7
    solution = cc.Model(cube).add(cube.cells() == totals).solve(reconcile="least_absolute")
    assert solution.violations["residual"].abs().sum() == pytest.approx(7)


@pytest.fixture(scope="module")
def flights(data):
    return read_flights()


@pytest.mark.parametrize("measure", ["flights", "distance"])
def test_flights(flights, measure):
    trial = make_trial(flights, 20_000, "carrier", measure, "all")
    alone = cc.FDImputer("carrier").fit_transform(trial.holes)
    model = trial.model()
    filled = model.solve().table
    assert all(trial.error(filled, by) == 0 for by in MARGINS)
    assert trial.right(filled).mean() >= trial.right(alone).mean()
    assert trial.error(filled, DIMS) <= trial.error(alone, DIMS) / 2
    ranges = model.bounds(time_limit=0.2).set_index(DIMS)
    true = trial.truth.groupby(DIMS)[measure].sum().reindex(ranges.index, fill_value=0)
    assert true.between(ranges["lower"], ranges["upper"]).all()
