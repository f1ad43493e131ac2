"""A lazy table gives the answers of the same table in memory."""

import datetime
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import constraintcube as cc
from constraintcube.modeling.cube import data_of
from constraintcube.sources import neighbourhood

DIMS = ["day", "store", "product"]
DAYS = [datetime.date(2026, 1, 24) + datetime.timedelta(at) for at in range(16)]
STORES = pd.DataFrame({"store": [f"s'{at}" for at in range(6)], "region": [*"NNSSWW"]})
CATEGORIES = {1: "food", 2: "food", 3: "drink", 4: "drink"}

pytestmark = pytest.mark.usefixtures("tiny")
in_duckdb = pytest.mark.parametrize("stored", ["duckdb"], indirect=True)


def case(shape, kind, seed):
    """The whole table, the table with holes, and the options of its cube."""
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame(itertools.product(DAYS, STORES["store"], CATEGORIES), columns=DIMS)
    truth["month"] = [f"{day:%Y-%m}" for day in truth["day"]]
    truth["guess"] = rng.uniform(1, 5, len(truth))
    options = {
        "hierarchies": {"day": ["month"], "store": ["region"], "product": CATEGORIES},
        "labels": {"store": STORES, "day": truth[["day", "month"]].drop_duplicates()},
    }
    lost = truth["day"].isin(DAYS[7:9]) & (truth["store"] < "s'3")
    if shape == "scattered":
        lost = pd.Series(rng.random(len(truth)) < 0.02)
    prior = truth.set_index(DIMS)["guess"]
    if shape == "sparse":
        truth, options["absent"] = truth[rng.random(len(truth)) < 0.7], "zero"
    if shape == "receipts":
        truth, options["duplicates"] = truth.loc[truth.index.repeat(rng.integers(1, 4, 384))], "sum"
    lost = lost[truth.index].to_numpy() & ((rng.random(len(truth)) < 0.6) | (shape != "receipts"))
    amounts = rng.gamma(2, 20, len(truth)) - 25 * (kind == "signed")
    digits = {"whole": 0, "decimals": 2}.get(kind, 14)
    truth = truth.assign(units=amounts.round(digits)).reset_index(drop=True)
    options |= {
        "whole": {"integer": True},
        "signed": {"lower": -25, "upper": 900},
        "decimals": {"unit": 0.01},
    }.get(kind, {})
    holed = truth.assign(units=truth["units"].mask(lost))
    if shape == "lost rows":
        holed, options["absent"] = holed[~lost], "missing"
    table = pa.table(holed.sample(frac=1, random_state=seed).reset_index(drop=True))
    if kind in ("whole", "decimals"):
        exact = pa.int16() if kind == "whole" else pa.decimal128(9, 2)
        table = table.set_column(5, "units", table["units"].cast(exact))
    return truth, table, options, prior


def model_of(table, truth, options):
    cube = cc.Cube(table, DIMS, "units", **options)
    truth = truth.merge(STORES)
    model = cc.Model(cube)
    for by in (["month", "store"], ["day", "region"], ["product"]):
        model.add(cube.sum(by=by) == truth.groupby(by)["units"].sum(), name=" x ".join(by))
    return cube, model


def queries(cube):
    daily = cube.sum(by="day", product=[1, 3])
    return [
        cube.sum(by=["month", "region", {"product": ["food", "drink"]}]),
        cube.avg(by={"store": {"s'0": "A", "s'2": "A", "s'5": "B"}}, day=slice(DAYS[2], DAYS[7])),
        daily.diff("day") - 0.5 * daily.cumsum("day"),
        cube.max(by="region") - 3,
        cube.min(by=["month", "product"]),
        cube.sum(by="month", product=1) / cube.sum(by="month", store=["s'0", "s'4", "s'5"]),
        cube.cells(store="s'1", product=2),
    ]


def assert_same(lazy, eager, keys):
    lazy, eager = (f.sort_values(keys).reset_index(drop=True) for f in (lazy, eager))
    pd.testing.assert_frame_equal(lazy, eager, check_dtype=False, rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize(
    ("stored", "shape", "kind"),
    [
        ("duckdb", "nulls", "whole"),
        ("duckdb", "scattered", "floats"),
        ("duckdb", "receipts", "signed"),
        ("polars", "lost rows", "floats"),
        ("polars", "sparse", "signed"),
        ("polars", "receipts", "decimals"),
        ("postgres", "lost rows", "decimals"),
        ("postgres", "receipts", "floats"),
    ],
    indirect=["stored"],
)
def test_ranges_and_estimates_are_those_in_memory(stored, shape, kind):
    truth, table, options, prior = case(shape, kind, seed=len(shape + kind))
    cube, model = model_of(stored(table), truth, options)
    same, reference = model_of(table, truth, options)
    assert data_of(cube).cell_count < data_of(same).cell_count / 2
    assert_same(model.bounds(), reference.bounds(), DIMS)

    method = {"method": "least_squares", "prior": prior}
    solution, expected = model.solve(**method), reference.solve(**method)
    if kind in ("floats", "signed"):
        assert_same(*(each.filled[[*DIMS, "units"]] for each in (solution, expected)), DIMS)
    whole = cc.Cube(truth, DIMS, "units", **options | {"integer": False, "unit": None})
    known = cc.Model(whole).solve()
    for ours, theirs, true in zip(queries(cube), queries(same), queries(whole), strict=True):
        found, values = model.bounds(ours), known.value(true).to_numpy()
        assert_same(found, reference.bounds(theirs), list(found.columns[:-3]))
        assert (found["lower"] - 1e-12 <= values).all()
        assert (values <= found["upper"] + 1e-12).all()
        if kind in ("floats", "signed"):
            assert np.allclose(solution.value(ours), expected.value(theirs), atol=1e-5)
    totals = truth.groupby("product")["units"].sum()
    assert np.allclose(solution.value(cube.sum(by="product")), totals, rtol=1e-9)


def test_filled_rows_have_the_types_of_the_source(stored):
    truth, table, options, _ = case("lost rows", "decimals", seed=1)
    filled = model_of(stored(table), truth, options)[1].solve(prior="own_mean").filled
    assert list(filled.columns) == table.column_names
    assert {type(day) for day in filled["day"]} == {datetime.date}
    assert filled["product"].dtype == np.int64
    assert set(filled["month"]) == {"2026-01", "2026-02"}
    added = sum(filled["units"]) + sum(table["units"].to_pylist())
    assert added == Decimal(f"{truth['units'].sum():.2f}")


@in_duckdb
def test_a_proof_cites_the_known_cells_of_a_group_as_one_figure(stored):
    truth, table, options, _ = case("nulls", "whole", seed=2)
    cube, model = model_of(stored(table), truth, options)
    query = cube.sum(store="s'1", day=slice(None, DAYS[9]), product=[1, 2])
    proof = model.explain(query)
    assert (proof.lower.bound, proof.upper.bound) == model.bounds(query)
    assert "the other known cells of the query" in [term.name for term in proof.upper.terms]


@in_duckdb
def test_a_conflict_has_the_gap_that_it_has_in_memory(stored):
    truth, table, options, _ = case("nulls", "whole", seed=3)
    found = []
    for source in (stored(table), table):
        cube = cc.Cube(source, DIMS, "units", **options)
        known = truth.groupby("store")["units"].sum()
        wrong = known + pd.Series({"s'0": -2_000, "s'5": 7}).reindex(known.index, fill_value=0)
        found.append(cc.Model(cube).add(cube.sum(by="store") == wrong, name="ledger").diagnose())
    assert [c.gap for c in found[0].conflicts] == [c.gap for c in found[1].conflicts]
    assert found[0].conflicts[-1].gap == 7
    assert "the other known cells of ledger[store=s'5]" in str(found[0].conflicts[-1])


@in_duckdb
def test_several_measures_and_comparisons_of_expressions(stored):
    truth, table, options, _ = case("nulls", "whole", seed=4)
    costs = np.where(np.arange(len(table)) % 97, 3.0, np.nan)
    table = table.append_column("cost", pa.array(costs))
    found = []
    for source in (stored(table), table):
        cube = cc.Cube(source, DIMS, ["units", "cost"], **options)
        units, cost = cube["units"], cube["cost"]
        model = cc.Model(cube)
        model.add(units.sum(by="store") == truth.groupby("store")["units"].sum(), tolerance="1%")
        model.add(cost.sum(by="product") <= 0.1 * units.sum(by="product"))
        model.add(units.max(by="store") <= 300 + cost.min(by="store"))
        found.append(model.bounds())
        assert len(model.solve(prior="loglinear").filled) >= 24
    assert_same(*found, [*DIMS, "measure"])


@in_duckdb
def test_the_default_prior_learns_from_the_cells_near_the_holes(stored, monkeypatch):
    monkeypatch.setattr(neighbourhood, "FEWEST_LABELS", 28)
    days = pd.date_range("2026-01-01", periods=200)
    truth = pd.DataFrame(itertools.product(days, range(5), range(4)), columns=DIMS)
    rng = np.random.default_rng(0)
    before, since = np.tile(rng.uniform(10, 100, (2, 1, 20)), (1, 200, 1)).reshape(2, -1)
    truth["units"] = np.where(truth["day"] < days[100], before, since)
    lost = truth["day"] == days[170]
    cube = cc.Cube(stored(truth.assign(units=truth["units"].mask(lost))), DIMS, "units")
    filled = cc.Model(cube).add(cube.sum() == truth["units"].sum()).solve().filled
    assert np.allclose(filled["units"], truth["units"][lost], rtol=0.02)
