"""Shares, grouped queries and location quotients."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks import published
from benchmarks.ranges import county_shares
from constraintcube.bounds.batches import BatchSolver
from tests.tables_by_hand import close, two_way

NAN = np.nan
ENDS = ["lower", "upper"]


def test_a_published_divisor_is_as_good_as_its_figures(data):
    model = cc.Model(published.qcew())
    top, bottom = county_shares(model.cube)
    shares = model.bounds(top / bottom)
    figures = model.bounds(bottom).set_index("area_fips")["lower"]
    assert shares["tight"].all()
    close(shares[ENDS], model.bounds(top / figures)[ENDS], 1e-15)


def test_a_query_that_is_a_total_takes_no_lp(monkeypatch):
    model = two_way(np.full((3, 3), NAN), [3, 4, 5], [2, 5, 5])
    model.bounds()
    monkeypatch.delattr(BatchSolver, "minimise")
    found = model.bounds(-2 * model.cube.sum(by="row"))
    assert found[[*ENDS, "tight"]].to_numpy().tolist() == [[v, v, True] for v in (-6, -8, -10)]


def location_quotients(cube):
    return (cube.cells() / cube.sum(by="row")) / (cube.sum(by="column") / cube.sum())


def test_a_location_quotient_with_published_margins_is_tight():
    model = two_way(np.full((2, 2), NAN), [3, 4], [2, 5])
    found = model.bounds(100 * location_quotients(model.cube))
    cells = np.array([[0, 2], [1, 3], [0, 2], [2, 4]])
    close(found[ENDS], 700 * cells / np.outer([3, 4], [2, 5]).reshape(4, 1), 1e-12)
    assert found["tight"].all()


@pytest.mark.parametrize("seed", range(3))
def test_a_location_quotient_with_hidden_margins_holds_every_table(seed):
    random = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([range(3)] * 2, names=["row", "column"]).to_frame(False)
    low = random.integers(0, 9, 9)
    frame = frame.assign(v=NAN, low=low, high=low + random.integers(1, 9, 9))
    cube = cc.Cube(frame, ["row", "column"], "v", lower="low", upper="high")
    found = cc.Model(cube).bounds(location_quotients(cube))
    ends = frame[["low", "high"]].to_numpy().T.clip(1e-9)
    tables = np.where(random.random((2000, 9)) < 0.5, *ends).reshape(-1, 3, 3)
    rows, columns, total = (tables.sum(axis, keepdims=True) for axis in (2, 1, (1, 2)))
    values = (tables / rows / (columns / total)).reshape(-1, 9)
    assert ((found["lower"] <= values.min(axis=0)) & (values.max(axis=0) <= found["upper"])).all()
    assert not found["tight"].any()
    assert (found["upper"] < 4 * values.max(axis=0)).sum() >= 6


def test_a_ratio_of_ratios_is_no_constraint():
    cube = two_way(np.full((2, 2), NAN), [3, 4], [2, 5]).cube
    with pytest.raises(cc.InputError, match="Put a number in place of one of its ratios"):
        _ = location_quotients(cube) <= 1
