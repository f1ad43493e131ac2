"""What a lazy cube cannot answer right, it refuses."""

import datetime
import itertools
import pickle

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import constraintcube as cc

DIMS = ["week", "store"]

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def sales():
    """One hole in the first week. The last rows are far from it, and stay in the engine."""
    frame = pd.DataFrame(itertools.product(range(40), "abc"), columns=DIMS)
    return frame.assign(units=np.r_[np.nan, np.arange(1.0, 120)], promo=np.arange(120) % 2 == 0)


def with_last(frame, **values):
    return pd.concat([frame[:-1], frame[-1:].assign(**values)])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"store": "b"}, {"absent": "zero"}, r"repeated: \(week=39, store=b\) is in 2 rows"),
        ({"store": "b"}, {"duplicates": "sum"}, "1 of the 120 finest combinations have no row"),
        ({"store": "Total"}, {"absent": "zero"}, "looks like a total"),
        ({"store": "All"}, {"total_labels": {"store": "All"}}, "'All' is a subtotal"),
        ({"store": None}, {}, "store is blank in 1 of"),
        ({"units": -4.0}, {}, r"negative \(-4\)"),
        ({"units": np.inf}, {}, "infinite"),
        ({"units": 2.5}, {"integer": True}, "no multiple of 1"),
        ({"units": 2.505}, {"unit": 0.01}, "no multiple of 0.01"),
    ],
)
def test_a_fault_far_from_the_holes_is_found(stored, sales, change, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.Cube(stored(with_last(sales, **change)), DIMS, "units", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounding": 5}, "rounding= does not go"),
        ({"duplicates": "same"}, "duplicates='same' does not go"),
        ({"marks": "(D)"}, "marks= does not go"),
        ({"measure": "unit"}, "Did you mean 'units'"),
        ({"measure": "promo"}, "must hold numbers"),
        ({"absent": "none"}, "absent must be"),
        ({"where": {"store": "z"}}, "no row has"),
    ],
)
def test_options_that_cannot_be_met(sales, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read_cube(duckdb.from_df(sales), DIMS, **{"measure": "units", **options})


def test_what_needs_every_row_says_how_many_there_are(sales, tmp_path):
    cube = cc.Cube(duckdb.from_df(sales), DIMS, "units")
    solution = cc.Model(cube).add(cube.sum() == 7150).solve()
    assert solution.with_bounds()[["units", "lower", "upper"]].to_numpy().tolist() == [[10] * 3]
    for ask in (
        lambda: cube.frame,
        lambda: cube.sum(by="promo"),
        lambda: cube.sum(sales["promo"]),
        lambda: cube.sum(weights="week"),
        lambda: cube.avg(weights="week"),
        lambda: solution.table,
        lambda: solution.adjusted,
        lambda: cc.Model(cube).solve("denton", along="week", criterion="additive"),
        solution.to_xarray,
        solution.plot,
        lambda: solution.report(tmp_path / "page.html"),
    ):
        with pytest.raises(cc.InputError, match="its 120 rows stay in their database"):
            ask()


@pytest.mark.parametrize("duplicates", [None, "sum"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SELECT 1", "UPDATE sales SET units = 10 WHERE units IS NULL"),
        ("DELETE FROM sales WHERE units IS NULL", "INSERT INTO sales VALUES (0, 'a', 10, true)"),
    ],
)
def test_a_hole_that_is_filled_meanwhile_is_not_counted_twice(sales, before, after, duplicates):
    connection = duckdb.connect()
    connection.from_df(sales).create("sales")
    connection.execute(before).fetchall()
    table = connection.table("sales")
    cube = cc.Cube(table, DIMS, "units", absent="missing", duplicates=duplicates)
    connection.execute(after).fetchall()
    with pytest.raises(cc.InputError, match="has changed"):
        cube.sum(store="a")


def test_a_closed_connection_and_a_pickled_cube(sales):
    connection = duckdb.connect()
    cube = cc.Cube(connection.from_df(sales), DIMS, "units")
    model = pickle.loads(pickle.dumps(cc.Model(cube).add(cube.sum() == 7150)))
    assert model.bounds()["upper"].tolist() == [10]
    with pytest.raises(cc.InputError, match="no connection"):
        model.cube.sum()
    connection.close()
    with pytest.raises(cc.InputError, match="could not read the table"):
        cube.sum()


def test_where_filters_in_the_engine(stored, sales):
    cube = cc.read_cube(stored(sales), DIMS, "units", where={"week": ["0", "9"], "store!": "c"})
    assert cc.Model(cube).add(cube.sum() == 60).bounds(cube.sum(week=0)) == (5, 5)


def test_a_name_that_the_engine_would_misread(sales):
    with pytest.raises(cc.InputError, match="Rename it"):
        cc.Cube(duckdb.from_df(sales.rename(columns={"week": "a.b"})), ["a.b", "store"], "units")


@pytest.mark.parametrize("lost", [["2026-01-03"], pd.date_range("2026-01-01", periods=3)])
def test_listed_labels_take_the_type_of_the_column(lost):
    table = duckdb.sql("""SELECT DATE '2026-01-01' + i::INT AS day, md5('a')::UUID AS "Rows",
        4 AS units FROM range(2) t(i) UNION ALL SELECT DATE '2026-01-01', md5('b')::UUID, 1""")
    cube = cc.Cube(table, ["day", "Rows"], "units", labels={"day": lost}, absent="missing")
    filled = cc.Model(cube).add(cube.sum() == 12).solve("max_entropy").filled
    assert filled["day"].tolist() == [datetime.date(2026, 1, day) for day in (2, 3, 3)]
    assert cc.Model(cube).bounds(cube.sum(Rows=filled["Rows"].min())).lower == 8


@pytest.mark.parametrize(
    "weeks",
    [
        pa.array(pd.date_range("2026-03-20", periods=40, tz="Europe/Paris", unit="us")),
        pa.array(np.arange(40) / 10).cast(pa.float32()),
        pa.array([f'"; DROP TABLE t; -- {at} %s \\' for at in range(40)]),
    ],
    ids=["times", "floats", "text"],
)
def test_labels_and_names_of_any_kind_stay_data(stored, sales, weeks):
    week, units = "the week's; key", "rows"
    columns = {week: weeks.take(sales["week"].tolist()), "x": sales["store"], units: sales["units"]}
    cube = cc.Cube(stored(pa.table(columns)), [week, "x"], units)
    labels = cc.Model(cube).bounds(cube.sum(by=week))[week]
    model = cc.Model(cube).add(cube.sum({week: list(labels[[0, 7, 39]])}) == 430)
    assert model.bounds(cube.sum(x="a")) == (2347, 2347)
