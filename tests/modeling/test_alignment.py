"""Figures meet groups by label, never by position."""

import operator
from math import inf, nan

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import constraintcube as cc
from tests.modeling.asking import by, cube_in, keyed, ranges, refused, value

TOTALS = {("North", "rum"): 1, ("North", "tea"): 2, ("West", "rum"): 3, ("West", "tea"): 4}


def stated(constraint, query):
    return ranges(cc.Model(cube_in(query)).add(constraint), query)


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda totals: totals, id="series"),
        pytest.param(lambda totals: totals.swaplevel().iloc[[2, 0, 3, 1]], id="reordered"),
        pytest.param(lambda totals: totals.swaplevel().rename_axis([None, None]), id="unnamed"),
        pytest.param(lambda totals: totals.to_dict(), id="dict"),
        pytest.param(lambda totals: totals.reset_index().iloc[::-1, ::-1], id="long"),
        pytest.param(lambda totals: totals.unstack(0).iloc[::-1], id="wide"),
        pytest.param(lambda totals: pl.from_pandas(totals.reset_index()), id="polars"),
        pytest.param(lambda totals: totals.to_xarray().T, id="xarray"),
    ],
)
def test_the_order_and_form_of_totals_change_nothing(blank, form):
    totals = form(pd.Series(TOTALS, name="n").rename_axis(["region", "product"]))
    sums = blank.sum(by=["region", "product"])
    assert stated(sums == totals, sums) == {key: (n, n) for key, n in TOTALS.items()}


def test_a_series_may_stand_on_the_left(blank):
    sums = blank.sum(by="region")
    assert stated(by("region", West=2, North=1) >= sums, sums) == {"North": (0, 1), "West": (0, 2)}


@pytest.mark.parametrize(
    "months", [["2026-02", "2026-01"], pd.period_range("2026-01", "2026-02", freq="M")[::-1]]
)
def test_text_and_periods_match_dates(blank, months):
    sums = blank.sum(by="month")
    assert list(stated(sums == pd.Series([2, 1], months), sums).values()) == [(1, 1), (2, 2)]


@pytest.mark.parametrize("totals", [by("region", West=2), by("region", West=2, North=nan)])
def test_a_group_with_no_figure_is_unconstrained(blank, totals):
    sums = blank.sum(by="region")
    assert stated(sums == totals, sums) == {"North": (0, inf), "West": (2, 2)}
    assert repr(cc.Model(blank).add(sums == totals)).endswith("; 1 group has no figure")


def test_a_key_that_one_side_lacks_is_broadcast(cube):
    priced = cube.sum(by=["region", "product"]) * by("product", tea=10, rum=1)
    assert list(value(priced).values()) == [14, 220, 19, 230]
    assert value(cube.sum(by="region") - cube.sum()) == {"North": -42, "West": -36}


def test_a_store_meets_only_its_own_region(cube):
    rest = cube.sum(by="region") - cube.sum(by="store")
    assert value(rest) == {("North", "s1"): 26, ("North", "s2"): 10, ("West", "s10"): 0}


def test_expressions_align_whatever_the_order_of_their_keys(cube):
    difference = cube.sum(by=["region", "product"]) - cube.sum(by=["product", "region"])
    assert value(difference) == dict.fromkeys(TOTALS, 0)


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ([1, 2], "The figure must be a number, or a Series or DataFrame with labels, not list"),
        (pd.Series([1, 2]), "The figure has an index with no name (0, 1). Name it after"),
        (by("region", North=1, Wst=2), "region has no label 'Wst'. Did you mean 'West'?"),
        (
            by("regoin", North=1),
            "The figure is indexed by 'regoin', which is no dimension or level of the cube. "
            "Did you mean 'region'?",
        ),
        (
            by("product", rum=1),
            "The figures are given by product, but sum(by=region) is not. Add 'product' to by=.",
        ),
        (pd.Series([1, 2], ["West"] * 2), "The figure has more than one value for (region=West)."),
        (pd.Series([1, 2], ["West", None]), "The figure has a blank label in its index."),
        (by("region", West="(D)"), "The figure holds text, '(D)', in row West."),
        (by("region", West=inf), "A figure used with sum(by=region) is infinite."),
        (by("region", West=nan), "The figure has no values."),
        (nan, "The figure is NaN."),
        (
            pd.DataFrame({"region": ["West"], "a": [1], "b": [2]}),
            "The figure needs one column of values beside region, and has a, b.",
        ),
    ],
)
def test_misaligned_figures(cube, figures, message):
    with refused(message):
        _ = cube.sum(by="region") == figures


def test_a_figure_for_a_subtotal_is_not_dropped_in_silence(make):
    cube = make(total_labels={"product": "All"})
    with refused("sum(by=product) has no group for product All. Drop those figures, or group"):
        _ = cube.sum(by="product") == by("product", rum=33, All=78)


def test_sides_that_share_no_group(cube):
    with refused("The two sides share no group: one starts with (store=s1) and the other with"):
        _ = cube.sum(store="s1", by="store") <= cube.sum(store="s2", by="store")


@pytest.fixture
def flows():
    return cc.Cube.from_array([[nan, nan], [nan, nan]], {"from": ["a", "b"], "to": ["a", "b"]})


@pytest.mark.parametrize("meet", [operator.eq, operator.le, operator.sub, operator.truediv])
def test_each_side_has_a_key_that_the_other_lacks(flows, meet):
    with refused("One side is by to and the other by from, so every to would meet every from."):
        meet(flows.sum(by="to"), flows.sum(by="from"))


@pytest.mark.parametrize("meet", [operator.le, operator.sub])
def test_figures_by_another_key_only(flows, meet):
    with refused("One side is by to and the other by from"):
        meet(flows.max(by="to"), by("from", a=1, b=2))


def test_keys_of_one_hierarchy_do_not_cross(cube):
    rest = cube.sum(by=["region", "product"]) - cube.sum(by="store")
    assert value(rest)["North", "rum", "s1"] == 14 - 10


@pytest.mark.parametrize("meet", [operator.ge, operator.sub, operator.truediv])
def test_slices_that_are_offset(meet):
    series = keyed([1, 2, 3, 4], [10, nan, nan, 40])
    with refused("The two sides have different labels of k: only one has '4', and only the other"):
        meet(series.cells(k=slice(2, 4)), series.cells(k=slice(1, 3)))
    assert meet(series.cells(k=slice(2, 4)), series.cells()) is not None


@pytest.mark.parametrize("years", [[2018, 2019], [0, 1], [2020, 2010]])
def test_evenly_spaced_keys_of_a_dict_are_labels(years):
    cube, totals = keyed(years, [nan, nan]), dict(zip(years, [5, 7], strict=True))
    assert stated(cube.cells() == totals, cube.cells()) == {k: (n, n) for k, n in totals.items()}


def test_a_total_of_zero_for_a_label_that_the_cube_lacks(blank):
    sums = blank.sum(by="region")
    assert stated(sums == {"North": 1, "South": 0, "West": 2}, sums)["West"] == (2, 2)
    with refused("region has no label 'South'."):
        _ = sums == {"North": 1, "South": 3}


@pytest.fixture
def survey():
    people = pd.DataFrame(
        {"id": [1, 2, 3, 4], "sex": list("ffmm"), "age": ["old", "young", "old", None], "w": nan}
    )
    cube = cc.Cube(people, "id", "w", hierarchies={"id": [["sex"], ["age"]]})
    return cc.Model(cube).add(cube.sum(by="sex") == {"f": 50, "m": 50})


def test_a_blank_level_is_not_given_zero(survey):
    survey.add(survey.cube.sum(by="age") == {"old": 70, "young": 30})
    with refused("age is blank for id 4. The totals of 'sum(by=age) == figures' come to 100,"):
        survey.solve()


def test_a_total_for_levels_that_no_record_has_together(survey):
    sums, totals = survey.cube.sum(by=["sex", "age"]), {("f", "old"): 1, ("m", "young"): 0}
    assert (sums == totals).size == 1
    with refused("sum(by=[sex, age]) has no cell for (sex=m, age=young), so the figure for it"):
        _ = sums == totals | {("m", "young"): 5}


def test_totals_of_a_partial_grouping_leave_the_rest(survey):
    survey.add(survey.cube.sum(by="age") == {"old": 60, "young": 30})
    assert ranges(survey)[4] == (10, 10)


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_labels_from_polars_or_arrow(table):
    listed = table({"k": ["a", "b"], "zone": ["x", "y"]})
    options = {"absent": "missing", "hierarchies": {"k": ["zone"]}, "labels": {"k": listed}}
    cube = keyed(["a"], [1], **options)
    assert stated(cube.sum() == 3, cube.sum(by="zone")) == {"x": (1, 1), "y": (2, 2)}
    assert ranges(keyed(["a"], [1], absent="missing", labels={"k": listed["k"]})) == {"b": (0, inf)}


@pytest.mark.parametrize("given", [0.01, "no", None, 2])
def test_a_flag_is_true_or_false(given):
    with refused("integer is True or False"):
        keyed(["a"], [1], integer=given)
    with refused("normalize is True or False"):
        cc.Model(keyed(["a"], [1])).solve(normalize=given)
