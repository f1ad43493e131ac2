"""Grouping and selecting by other columns, masks and crosswalks; weighted means and extremes."""

from math import nan

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed, ranges, refused, value


def orders(seed):
    random = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([range(6), list("wxyz")], names=["shop", "item"])
    frame = frame.to_frame(index=False).sample(20, random_state=seed)
    frame["v"], frame["w"] = random.integers(1, 9, (2, 20))
    return frame.assign(promo=random.random(20) < 0.5, chain=frame["shop"] % 2)


@pytest.mark.parametrize("seed", range(6))
def test_columns_against_pandas(seed):
    frame = orders(seed)
    cube = cc.Cube(frame, ["shop", "item"], "v", absent="zero")
    for keys in ["promo", "chain", ["item", "promo"], ["promo", "chain", "w"]]:
        sums = {key: total for key, total in value(cube.sum(by=keys)).items() if total}
        assert sums == frame.groupby(keys)["v"].sum().to_dict()
    chosen = frame[frame["promo"]].groupby("item")["v"]
    mask = frame["promo"].sort_index()
    for where in ({"promo": True}, {"where": mask}, {"where": frame["promo"].to_numpy()}):
        assert value(cube.min(by="item", **where)) == chosen.min().to_dict()
        assert value(cube.avg(by="item", **where)) == pytest.approx(chosen.mean().to_dict())
    assert value(cube.sum(mask, chain=1)) == frame.query("promo and chain == 1")["v"].sum()
    shares = value(cube.cells(promo=[True, False]) / cube.sum(by="promo"))
    expected = frame["v"] / frame.groupby("promo")["v"].transform("sum")
    assert list(shares.values()) == pytest.approx(expected.sort_index().tolist())
    means = frame.groupby("item").apply(lambda rows: np.average(rows["v"], weights=rows["w"]))
    assert value(cube.avg(by="item", weights="w")) == pytest.approx(means.to_dict())


def test_absent_zeros_have_their_weight_in_a_mean():
    frame = pd.DataFrame({"shop": list("aab"), "item": list("xyx"), "v": [2, 4, 8]})
    cube = cc.Cube(frame, ["shop", "item"], "v", absent="zero")
    assert value(cube.avg(by="shop", weights=by("item", x=1, y=3))) == {"a": 3.5, "b": 2}
    with refused("The weights in weighted avg() must be known and not negative"):
        cube.avg(weights=by("item", x=1, y=-3))


def test_a_total_for_a_group_with_no_cell_conflicts():
    frame = pd.DataFrame({"shop": list("aabb"), "item": list("xyxy"), "v": nan})
    cube = cc.Cube(frame.assign(promo=[True, False, False, False]), ["shop", "item"], "v")
    model = cc.Model(cube).add(cube.sum(by="shop", promo=True) == {"a": 1, "b": 2})
    assert model.diagnose().scenario == "over"


def test_what_is_not_known_of_every_cell():
    with refused("The column 'sex' says nothing of v[k=b]. Fill it in"):
        keyed(list("ab"), [1, 2], {"sex": ["f", None]}).sum(by="sex")
    with refused("The column 'sex' differs between the rows of v[k=a]."):
        keyed(list("aa"), [1, 2], {"sex": list("fm")}, duplicates="sum").sum(sex="f")
    rowless = keyed(["a"], [1], labels={"k": list("ab")}, absent="missing")
    with refused("The mask says nothing of v[k=b]."):
        rowless.sum(where=pd.Series([True]))
    for mask in (pd.Series([1]), np.array([True, False])):
        with refused("where= takes true or false for each row of the cube's table."):
            rowless.sum(where=mask)


ZONES = {"10001": "A", "10003": "A", "10005": "B", "24001": "C"}


@pytest.mark.parametrize(
    "zones",
    [
        ZONES,
        ZONES.get,
        pd.Series(ZONES),
        pd.Series(ZONES, name="zone").rename(int),
        pd.DataFrame({"zone": ZONES.values(), "k": ZONES.keys()}),
    ],
)
def test_a_crosswalk(zones):
    cube = keyed(["10001", "10003", "10005", "10999"], [1, nan, nan, 5])
    sums = cube.sum(by={"k": zones})
    for totals in ({"A": 4, "B": 2}, by("zone", B=2, A=4)):
        model = cc.Model(cube).add(sums == totals)
        assert ranges(model) == {"10003": (3, 3), "10005": (2, 2)}
    assert model.solve().value(cube.cells() / sums).tolist() == [0.25, 0.75, 1]


def test_a_crosswalk_of_a_level_or_of_subtotals(cube):
    assert value(cube.sum(by={"region": {"North": "all", "West": "all"}})) == {"all": 78}
    tree = keyed(["11", "12", "2"], [1, 2, 4], hierarchies={"k": {"11": "1", "12": "1"}})
    assert value(tree.sum(by={"k": {"1": "goods", "2": "services"}})) == {"goods": 3, "services": 4}


def test_bad_crosswalks():
    cube = keyed(["01001", "10001"], [1, 2])
    with refused("The crosswalk of k has 1001 where the table has '01001'."):
        cube.sum(by={"k": {1001: "A", 10001: "B"}})
    with refused("The crosswalk of k names none of its labels"):
        cube.sum(by={"k": {"A": "01001"}})
    with refused("The crosswalk of k puts '01001' in both 'A' and 'B'."):
        cube.sum(by={"k": pd.Series(["A", "B"], ["01001", "01001"])})
    with refused("A crosswalk maps each k to its group, not the reverse."):
        cube.sum(by={"k": {"A": ["01001"]}})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["cross_entropy", "least_squares", "max_entropy"])
def test_trimmed_weights_against_cvxpy(seed, method):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": range(24), "w": nan, "base": random.lognormal(2, 1, 24)})
    frame["sex"], frame["wave"] = np.tile(["f", "m", "m"], 8), np.repeat([1, 2], 12)
    cube = cc.Cube(frame, "id", "w")
    model = cc.Model(cube).add(cube.sum(by="sex") == {"f": 150, "m": 90})
    model.add(cube.max(by="wave") <= 3.5 * cube.min(by="wave"))
    ours = model.solve(method, prior=None if method == "max_entropy" else "base").table["w"]

    w, base, women = cp.Variable(24), frame["base"].to_numpy(), (frame["sex"] == "f").to_numpy()
    distances = {"cross_entropy": cp.kl_div(w, base), "max_entropy": -cp.entr(w)}
    rules = [cp.sum(w[women]) == 150, cp.sum(w[~women]) == 90]
    rules += [cp.max(part) <= 3.5 * cp.min(part) for part in (w[:12], w[12:])]
    problem = cp.Problem(cp.Minimize(cp.sum(distances.get(method, (w - base) ** 2))), rules)
    problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert ours.to_numpy() == pytest.approx(w.value, rel=1e-4)
    cp.Problem(cp.Maximize(w[0]), rules).solve("CLARABEL")
    assert model.bounds(cube.sum(id=0)).upper == pytest.approx(w.value[0], rel=1e-6)


def test_a_maximum_below_a_minimum():
    cube = keyed(list("abc"), [4, nan, nan], integer=True)
    model = cc.Model(cube).add(2 * cube.min() >= cube.max(), name="spread")
    assert ranges(model) == {"b": (2, 8), "c": (2, 8)}
    assert model.copy().add(cube.sum() == 20).solve().table["v"].tolist() == [4, 8, 8]
    (conflict,) = model.add(cube.sum() == 21, name="total").diagnose().conflicts
    assert {term.name for term in conflict.terms} == {"spread", "total", "v"}
    with refused("2 * min() and max() cannot be compared this way."):
        _ = cube.max() >= 2 * cube.min()


BY_INDUSTRY = {"farm": "all", "other": "all", "mills": "other", "shops": "other"}
BY_TYPE = {"staff": "all", "owners": "all", "farmers": "owners", "traders": "owners"}


@pytest.mark.parametrize("top", [nan, 100])
@pytest.mark.parametrize("totals", [None, {"k": "all"}])
def test_two_breakdowns_with_no_cell_in_common(top, totals):
    jobs = {"all": top, "farm": 10, "other": nan, "mills": 30, "shops": nan}
    jobs |= {"staff": 80, "owners": 20, "farmers": 5, "traders": nan}
    trees = {"k": [BY_INDUSTRY, BY_TYPE]}
    cube = keyed(list(jobs), list(jobs.values()), hierarchies=trees, total_labels=totals)
    model = cc.Model(cube)
    found = ranges(model)
    assert [found[line] for line in ("other", "shops", "traders")] == [(90, 90), (60, 60), (15, 15)]
    assert model.bounds(cube.sum()) == model.bounds(cube.sum(k="all")) == (100, 100)
    assert model.solve().value(cube.sum(by={"k": 1})).to_dict() == {"farm": 10, "other": 90}
    conflicts = model.add(cube.sum(k="shops") <= 50).diagnose().conflicts
    assert {conflict.gap for conflict in conflicts} == {10}
