"""Several measures in one cube, and several cubes in one model."""

import pickle
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed, ranges, refused

MEASURES = ["revenue", "cost", "margin"]
ENDS = ["lower", "upper"]


def books(seed, share=0.4):
    """Shops by months with their margins, each measure with holes of its own, and the truth."""
    random = np.random.default_rng(seed)
    cells = pd.MultiIndex.from_product([list("abc"), [1, 2, 3]], names=["shop", "month"])
    truth = pd.DataFrame(random.integers(0, 5000, (9, 2)) / 100, cells, ["revenue", "cost"])
    truth["margin"] = (truth["revenue"] - truth["cost"]).round(2)
    truth = truth.reset_index()
    shops = truth.groupby("month", as_index=False)[MEASURES].sum().round(2).assign(shop="Total")
    truth = pd.concat([truth, shops], ignore_index=True)
    frame = truth.copy()
    frame[MEASURES] = truth[MEASURES].mask(random.random((12, 3)) < share)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True), truth


def with_identity(frame, truth, **options):
    options = {"lower": {"margin": None}, "total_labels": {"shop": "Total"}} | options
    cube = cc.Cube(frame, ["shop", "month"], MEASURES, **options)
    revenue, cost, margin = (cube[name] for name in MEASURES)
    model = cc.Model(cube).add(revenue.cells() - cost.cells() == margin.cells(), name="identity")
    by_shop = truth[truth["shop"] != "Total"].groupby("shop")["revenue"].sum().round(2)
    return model.add(revenue.sum(by="shop") == by_shop, name="finance"), by_shop


def stacked(frame, by_shop):
    """The same problem, with the measure as a dimension."""
    long = frame.melt(["shop", "month"], var_name="measure")
    long["least"] = np.where((long["measure"] == "margin") | (long["shop"] == "Total"), -inf, 0)
    dims = ["shop", "month", "measure"]
    cube = cc.Cube(long, dims, "value", lower="least", total_labels={"shop": "Total"})
    revenue, cost, margin = (cube.sum(measure=name, by=dims[:2]) for name in MEASURES)
    model = cc.Model(cube).add(revenue - cost == margin)
    return model.add(cube.sum(measure="revenue", by="shop") == by_shop)


@pytest.mark.parametrize("seed", range(12))
def test_several_measures_equal_one_stacked_cube(seed):
    frame, truth = books(seed)
    model, by_shop = with_identity(frame, truth)
    other = stacked(frame, by_shop)
    ours, theirs = model.bounds(), other.bounds()
    assert list(ours.columns) == ["shop", "month", "measure", "lower", "upper", "tight"]
    assert ours.iloc[:, :3].to_numpy().tolist() == theirs.iloc[:, :3].to_numpy().tolist()
    assert ours[ENDS].to_numpy() == pytest.approx(theirs[ENDS].to_numpy(), abs=1e-7)
    estimates = model.solve("least_squares").table[MEASURES].to_numpy().T.ravel()
    assert estimates == pytest.approx(other.solve("least_squares").table["value"], abs=1e-6)


def linked_tables(seed):
    random = np.random.default_rng(seed)
    people = random.integers(1, 60, (2, 3, 4)).astype(float)
    tables = []
    for axis, name, labels in ((2, "age", list("xyz")), (1, "region", list("nesw"))):
        index = pd.MultiIndex.from_product([[2020, 2021], labels], names=["year", name])
        table = pd.Series(people.sum(axis).ravel(), index, name="people").reset_index()
        table.loc[random.random(len(table)) < 0.3, "people"] = nan
        tables.append(table)
    tables[1]["year"] = tables[1]["year"].astype(str)  # labels match as they are written
    return tables[0], tables[1].iloc[::-1], people.sum()


@pytest.mark.parametrize("seed", range(12))
def test_linked_cubes_equal_one_stacked_cube(seed):
    ages, regions, total = linked_tables(seed)
    by_age = cc.Cube(ages, ["year", "age"], "people")
    by_region = cc.Cube(regions, ["year", "region"], "people")
    model = cc.Model(by_age, by_region)
    model.add([by_age.sum(by="year") == by_region.sum(by="year"), by_region.sum() == total])

    parts = [t.set_axis(["year", "part", "people"], axis=1) for t in (ages, regions)]
    one = cc.Cube(pd.concat(parts).astype({"year": int}), ["year", "part"], "people")
    first, second = (one.sum(part=list(labels), by="year") for labels in ("xyz", "nesw"))
    other = cc.Model(one).add(first == second).add(one.sum(part=list("nesw")) == total)

    each = pd.concat([model.bounds(by_age), model.bounds(by_region)])
    assert each[ENDS].to_numpy() == pytest.approx(other.bounds()[ENDS].to_numpy())
    assert model.bounds()[ENDS].to_numpy().tolist() == each[ENDS].to_numpy().tolist()
    solution = model.solve("least_squares")
    estimates = np.concatenate([solution[c].table["people"] for c in (by_age, by_region)])
    assert estimates == pytest.approx(other.solve("least_squares").table["people"], abs=1e-6)


def test_the_columns_of_results():
    frame = pd.DataFrame({"k": list("ab"), "x": [1, nan], "y": [nan, 2]})
    cube = cc.Cube(frame, "k", ["x", "y"])
    solution = cc.Model(cube).add(cube["x"].sum() == 3).add(cube["y"].sum() == 7).solve()
    ends = [f"{m}_{role}" for m in "xy" for role in ("lower", "upper", "tight")]
    assert list(solution.with_bounds().columns) == [*"kxy", "x_imputed", "y_imputed", *ends]
    assert solution.table[["x", "y"]].to_numpy().tolist() == [[1, 5], [2, 2]]
    assert list(solution["y"].with_bounds().columns) == [*"kxy", "imputed", *ENDS, "tight"]
    assert solution[cube["x"]].table["y"].isna().tolist() == [True, False]
    assert solution.to_xarray()["y"].to_numpy().tolist() == [5, 2]
    assert solution.value(cube["y"].cells() / cube["x"].cells()).tolist() == [5, 1]
    assert pickle.loads(pickle.dumps(solution)).table.equals(solution.table)
    alone = cc.Model(cc.Cube(frame, "k", ["x"]))
    assert list(alone.solve().table.columns) == [*"kxy", "x_imputed"]
    assert alone.bounds()["measure"].tolist() == ["x"]


def test_an_absent_cell_may_be_zero_in_one_measure_only():
    frame = pd.DataFrame({"k": ["a"], "x": [1], "y": [2]})
    options = {"labels": {"k": ["a", "b"]}, "absent": {"x": "zero", "y": (3, 3)}}
    table = cc.Model(cc.Cube(frame, "k", ["x", "y"], **options)).solve().table
    assert table[[*"kxy"]].to_numpy().tolist() == [["a", 1, 2], ["b", 0, 3]]


def test_conflicts_and_proofs_name_each_measure():
    frame = pd.DataFrame({"k": list("ab"), "paid": [4, nan], "due": [5, 6]})
    cube = cc.Cube(frame, "k", ["paid", "due"])
    model = cc.Model(cube).add(cube["paid"].cells() <= cube["due"].cells(), name="cap")
    proof = model.explain(cube["paid"].cells(k="b"))
    assert str(proof).splitlines()[0] == "paid[k=b] >= 0, because it equals"
    assert [term.title for term in proof.upper.terms] == ["cap[k=b]", "due[k=b]"]
    (conflict,) = model.add(cube["paid"].sum() == 12, name="bank").diagnose().conflicts
    assert {t.title for t in conflict.terms} == {"bank", "cap[k=b]", "paid[k=a]", "due[k=b]"}
    model.replace("bank", cube["paid"].sum() == 12, priority="weak")
    assert model.solve().violations[["constraint", "residual"]].to_numpy().tolist() == [["bank", 2]]


def test_an_export_takes_any_measure():
    frame, truth = books(1)
    model, _ = with_identity(frame, truth)
    export = model.to_cvxpy("least_squares")
    export.problem.solve()
    expected = model.solve("least_squares")
    assert export.solution().table[MEASURES].to_numpy() == pytest.approx(
        expected.table[MEASURES].to_numpy(), abs=1e-3
    )
    cost = model.cube["cost"].sum()
    assert export.expression(cost).value == pytest.approx(expected.value(cost), abs=1e-3)


def sales(total):
    frame = pd.DataFrame(
        {"k": list("abcde"), "units": [10, 0, 30, nan, nan], "revenue": [50, nan, nan, nan, 100]}
    )
    cube = cc.Cube(frame, "k", ["revenue", "units"], size="units", integer={"units": True})
    model = cc.Model(cube).add(cube["units"].sum(by={"k": ["d", "e"]}) == {"d": 10, "e": 20})
    return model.add(cube["revenue"].sum() == total)


def test_a_measure_follows_the_one_that_is_its_size():
    assert sales(350).solve().table["revenue"].tolist() == pytest.approx([50, 0, 150, 50, 100])
    assert sales(350).solve().table["revenue"][1] == 0


def test_a_size_is_estimated_on_a_backend_with_no_entropy():
    model = sales(350).remove("units.sum(by={k: [d, e]}) == figures")
    model.add(model.cube["units"].sum() == 70)
    table = model.solve("least_squares", prior="mean", backend="highs").table
    assert table[["units", "revenue"]].sum().tolist() == pytest.approx([70, 350])


def test_totals_may_give_something_to_a_cell_with_no_size():
    model = sales(350)
    model.add(model.cube["revenue"].sum(k=["b", "e"]) >= 140)
    assert model.solve().table["revenue"].tolist() == pytest.approx([50, 40, 120, 40, 100])


def test_a_prior_for_each_measure():
    frame = pd.DataFrame({"k": list("ab"), "x": nan, "y": nan, "q": [1, 3]})
    cube = cc.Cube(frame, "k", ["x", "y"])
    model = cc.Model(cube).add([cube["x"].sum() == 8, cube["y"].sum() == 8])
    table = model.solve(prior={"x": "q", cube["y"]: by("k", a=3, b=1)}).table
    assert table[["x", "y"]].to_numpy() == pytest.approx(np.array([[2, 6], [6, 2]]))
    with refused("The model has several measures, so say whose prior this is: prior={'x': ...}"):
        model.solve(prior="q")
    with refused("prior has a value for 'z', which is no measure of the model."):
        model.solve(prior={"x": "q", "z": "q"})


def test_a_level_of_one_cube_meets_a_dimension_of_another():
    counties = keyed(list("abc"), [1, nan, nan], {"state": list("NNS")}, hierarchies={"k": "state"})
    states = cc.Cube(pd.DataFrame({"state": list("SN"), "n": [7, 4]}), "state", "n")
    model = cc.Model(counties, states).add(states.cells() == counties.sum(by="state"))
    assert ranges(model, counties) == {"b": (3, 3), "c": (7, 7)}
    shares = model.solve().value(counties.cells() / states.cells())
    assert shares.tolist() == [0.25, 0.75, 1]


def test_bad_input():
    frame = pd.DataFrame({"k": list("ab"), "x": [1, nan], "y": [nan, 2]})
    cube = cc.Cube(frame, "k", ["x", "y"])
    with refused("The cube has no measure 'xx'. Did you mean 'x'?"):
        cube["xx"]
    with refused("The cube has several measures (x, y). Pick one first, as in cube['x']."):
        cube.sum()
    with refused("lower has a value for 'z', which is no measure."):
        cc.Cube(frame, "k", ["x", "y"], lower={"z": None})
    with refused("size= goes in a circle: x, y, x."):
        cc.Cube(frame, "k", ["x", "y"], size={"x": "y", "y": "x"})
    with refused("The weight is missing or infinite for x[k=a]."):
        cube["x"].sum(weights="y")
    for unit in (0, -1, "0.01", True, inf):
        with refused("unit is a number above zero"):
            cc.Cube(frame, "k", "x", unit=unit)
    with refused("The variance is -1 in rows 0, 1, and must be finite and not negative."):
        cc.Cube(frame, "k", "x", variance=-1)
    other = keyed(["a", "B"], [1, 2])
    with refused("The two sides have different labels of k: only one has 'b', and only the other"):
        _ = cube["x"].cells() == other.cells()
    with refused("This constraint is about another cube than the model's. To link cubes, give"):
        cc.Model(cube).add(cube["x"].sum() == other.sum())
    with refused("This cube of v is not one of the model's."):
        cc.Model(cube).bounds(other)
    with refused("The model links several cubes. Select one first: solution[cube]."):
        _ = cc.Model(cube, other).solve().table
