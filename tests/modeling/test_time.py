"""Shifts, differences, running sums and renamed keys."""

import datetime
from math import nan

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import keyed, ranges, refused, value

IN_ORDER = {
    "years": [2019, 2020, 2021],
    "censuses": [2000, 2010, 2020],
    "fractions": [0.1, 0.2, 0.3],
    "month keys": [201912, 202001, 202002],
    "date keys": [20200228, 20200229, 20200301],
    "month ends": pd.date_range("2020-01-31", periods=3, freq="ME"),
    "quarter starts": pd.date_range("2020-10-01", periods=3, freq="QS"),
    "weeks": pd.date_range("2020-12-21", periods=3, freq="7D"),
    "weekdays": pd.bdate_range("2026-01-01", periods=7),
    "days over a clock change": pd.date_range("2026-03-28", periods=3, tz="Europe/Berlin"),
    "hours over a clock change": pd.date_range("2026-10-25", periods=5, freq="h", tz="CET"),
    "dates": [datetime.date(2026, 2, 28), datetime.date(2026, 3, 1), datetime.date(2026, 3, 2)],
    "periods": pd.period_range("2020Q4", periods=3, freq="Q"),
    "month texts": ["2020-12", "2021-01", "2021-02"],
    "months first": ["12/2020", "01/2021", "02/2021"],
    "SDMX months": ["2020M12", "2021M01", "2021M02"],
    "quarter texts": ["2020-Q4", "2021-Q1", "2021-Q2"],
    "ISO weeks": ["2020-W52", "2020-W53", "2021-W01"],
    "numbered": ["t9", "t10", "t11"],
    "declared": pd.Categorical(
        ["spring", "summer", "autumn"], ["spring", "summer", "autumn"], True
    ),
}


@pytest.mark.parametrize("labels", IN_ORDER.values(), ids=IN_ORDER)
def test_labels_in_time_order(labels):
    amounts = 2.0 ** np.arange(len(labels))
    cells = keyed(labels[::-1], amounts[::-1]).cells()
    assert value(cells.shift(k=1)) == dict(zip(labels[1:], amounts, strict=False))
    assert value(cells.shift(k=-2)) == dict(zip(labels, amounts[2:], strict=False))
    assert value(cells.diff("k")) == dict(zip(labels[1:], np.diff(amounts), strict=True))
    assert value(cells.cumsum("k")) == dict(zip(labels, np.cumsum(amounts), strict=True))


@pytest.mark.parametrize("labels", [["North", "South"], ["s1", "s2"], ["Q1", "M2"]])
def test_labels_with_no_order(labels):
    with refused("shift needs labels in order, and those of k have none"):
        keyed(labels, [1, 2]).cells().shift(k=1)
    with refused("cumsum needs labels in order"):
        keyed(labels, [1, 2]).cells().cumsum("k")


@pytest.mark.parametrize(
    "labels",
    [
        [2018, 2019, 2021],
        pd.to_datetime(["2026-01", "2026-02", "2026-04"]),
        ["2026-01-01", "2026-01-02", "2026-01-06"],
        pd.Categorical(["a", "b", "d"], list("abcd"), ordered=True),
    ],
)
def test_a_gap_is_not_stepped_over(labels):
    cube = keyed(labels, [1, 2, 4])
    with refused("diff would cross a gap in k, between "):
        cube.cells().diff("k")
    assert list(value(cube.cells(k=list(labels[:1])).shift(k=1)).values()) == [1]
    assert list(value(cube.cells().cumsum("k")).values()) == [1, 3, 7]


@pytest.mark.parametrize("seed", range(5))
def test_a_panel_against_pandas(seed):
    random = np.random.default_rng(seed)
    days = pd.date_range("2026-01-20", periods=60)
    frame = pd.MultiIndex.from_product([list("abc"), days], names=["k", "day"]).to_frame(False)
    frame = frame.assign(month=frame["day"].dt.to_period("M"), v=random.integers(9, size=180))
    shuffled = frame.sample(frac=1, random_state=seed)
    cube = cc.Cube(shuffled, ["day", "k"], "v", hierarchies={"day": "month"})
    for ours, how in [(cube.sum, "sum"), (cube.avg, "mean"), (cube.max, "max")]:
        series = frame.groupby(["k", "month"])["v"].agg(how).groupby("k")
        monthly = ours(by=["k", "month"])
        assert value(monthly.shift(month=1)) == pytest.approx(series.shift().dropna().to_dict())
        if how != "max":
            assert value(monthly.diff("month")) == pytest.approx(series.diff().dropna().to_dict())
            assert value(monthly.cumsum("month")) == pytest.approx(series.cumsum().to_dict())


def test_a_rising_series():
    series = keyed([1, 2, 3, 4], [10, nan, nan, 40])
    level = series.cells()
    assert ranges(cc.Model(series).add(level.diff("k") >= 5)) == {2: (15, 30), 3: (20, 35)}
    straight = level.shift(k=1) + level.shift(k=-1) == 2 * level
    found = ranges(cc.Model(series).add(straight))
    assert [*found[2], *found[3]] == pytest.approx([20, 20, 30, 30])
    assert ranges(cc.Model(series).add(abs(level.diff("k")) <= 12))[2] == (16, 22)


def test_accounts_balance_after_a_rename():
    labels = {"from": ["a", "b"], "to": ["b", "a"]}
    flows = cc.Cube.from_array([[nan, 90], [10, 7]], labels)
    balance = flows.sum(by="to") == flows.sum(by="from").rename({"from": "to"})
    assert ranges(cc.Model(flows).add(balance)) == {("a", "b"): (7, 7)}
    mirror = flows.cells().rename({"from": "to", "to": "from"})
    assert ranges(cc.Model(flows).add(flows.cells() == mirror)) == {("a", "b"): (7, 7)}


def test_bad_keys(cube):
    with refused("shift needs the key 'month', but the expression is by store. Add it to by=."):
        cube.sum(by="store").shift(month=1)
    with refused("shift takes a whole number of steps, not 0.5."):
        cube.sum(by="month").shift(month=0.5)
    with refused("shift goes past every label of month."):
        cube.sum(by="month").shift(month=2)
    with refused("rename would give two keys one name"):
        cube.sum(by=["store", "month"]).rename(store="month")
