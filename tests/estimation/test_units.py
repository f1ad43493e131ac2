"""Estimates on a grid."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import constraintcube as cc
from tests.modeling.test_measures import MEASURES, books, with_identity


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("backend", ["auto", "cvxpy"])
def test_money_adds_up_to_the_cent(seed, backend):
    frame, truth = books(seed)
    model, by_shop = with_identity(frame, truth, unit=0.01)
    table = model.solve(backend=backend).with_bounds()
    cents = (table[MEASURES] * 100).round()
    assert (cents / 100 == table[MEASURES]).all(axis=None)
    assert (cents["revenue"] - cents["cost"] == cents["margin"]).all()
    totals = cents["revenue"].groupby(table["shop"]).sum().drop("Total")
    assert totals.tolist() == (by_shop * 100).round().tolist()
    true = table[["shop", "month"]].merge(truth)
    for name in MEASURES:
        assert table[f"{name}_imputed"].equals(frame[name].isna())
        for values in (true[name], table[name]):
            assert not ((values < table[f"{name}_lower"]) | (values > table[f"{name}_upper"])).any()


def test_filled_rows_have_the_types_of_the_source():
    days = [datetime.date(2026, 1, day) for day in (1, 2, 3)]
    money = pa.array([Decimal("0.10"), None, None], pa.decimal128(9, 2))
    source = pa.table({"day": days, "units": pa.array([1, 2, None], pa.int16()), "paid": money})
    cube = cc.Cube(source, "day", ["units", "paid"], unit={"units": 1, "paid": 0.01})
    model = cc.Model(cube).add([cube["units"].sum() == 7, cube["paid"].sum() == 0.7])
    filled = model.solve().filled
    assert filled.dtypes.equals(cube.frame.dtypes)
    assert filled[["units", "paid"]].to_numpy().tolist() == [[n, Decimal("0.30")] for n in (2, 4)]
