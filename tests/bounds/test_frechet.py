"""Ends that Fréchet's bounds prove are those that an LP finds."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import constraintcube as cc
from constraintcube.bounds import frechet

DIMS = ["day", "store", "product"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["whole", "floats", "one large", "one known", "capped"])
def test_an_end_is_called_tight_only_where_an_lp_reaches_it(shape, seed, monkeypatch):
    monkeypatch.setattr(frechet, "FEWEST_CELLS", 1)
    rng = np.random.default_rng(seed)
    truth = rng.gamma(1, 20, (3, 3, 4))
    truth = truth if shape == "floats" else truth.round()
    truth[0, 0, 0] += 5_000 * (shape == "one large")
    shown, cap = np.full(truth.shape, np.nan), truth.max() if shape == "capped" else None
    if shape == "one known":
        shown[1, 1, 1] = truth[1, 1, 1]
    cube = cc.Cube.from_array(shown, dims=DIMS, upper=cap)
    frame, model = cube.frame.assign(value=truth.ravel()), cc.Model(cube)
    for name in DIMS:
        model.add(cube.sum(by=name) == frame.groupby(name)["value"].sum())
    found = model.bounds(refine=False)

    matrix = np.vstack([pd.get_dummies(frame[name]).T for name in DIMS]).astype(float)
    limits = [(0, cap) if np.isnan(value) else (value, value) for value in shown.ravel()]
    costs = np.eye(truth.size)[np.isnan(shown.ravel())]
    for cost, row in list(zip(costs, found.itertuples(), strict=True))[::3]:
        sums = {"A_eq": matrix, "b_eq": matrix @ truth.ravel(), "bounds": limits}
        if row.tight:
            ends = linprog(cost, **sums).fun, -linprog(-cost, **sums).fun
            assert (row.lower, row.upper) == pytest.approx(ends, abs=1e-6)
    if shape in ("whole", "floats"):
        assert found["tight"].all()
    if shape == "one large":
        assert found["tight"][1:].all()
