from math import inf, nan

import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed, ranges, value

# 2 > 21 > 211 is a chain of single children, and 3 is a leaf right under the top.
TREE = {"1": "all", "2": "all", "3": "all", "11": "1", "12": "1", "21": "2", "211": "21"}
CODES = ["all", "1", "11", "12", "2", "21", "211", "3"]
KNOWN = [15, 3, 1, 2, 4, 4, 4, 8]


def parent_of(code):
    return None if code == "all" else code[:-1] or "all"


@pytest.mark.parametrize("tree", [TREE, pd.Series(TREE), parent_of])
def test_a_chain_of_single_children_is_counted_once(tree):
    cube = keyed(CODES, KNOWN, hierarchies={"k": tree})
    assert value(cube.sum()) == 15
    assert value(cube.sum(k=["2", "21", "211", "12"])) == 6
    assert value(cube.cells()) == {"3": 8, "11": 1, "12": 2, "211": 4}


def test_hidden_figures_at_every_depth_are_bounded():
    cube = keyed(CODES, [15, nan, 1, nan, nan, nan, nan, 8], hierarchies={"k": TREE})
    chain = dict.fromkeys(["2", "21", "211"], (0, 6))
    assert ranges(cube) == {"1": (1, 7), "12": (0, 6), **chain}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (0, {"all": 15}),
        (1, {"1": 3, "2": 4, "3": 8}),
        (2, {"11": 1, "12": 2, "21": 4, "3": 8}),
        (["1", "12", "all"], {"1": 3, "12": 2, "all": 15}),
    ],
)
def test_grouping_by_depth_or_by_nodes(nodes, expected):
    assert value(keyed(CODES, KNOWN, hierarchies={"k": TREE}).sum(by={"k": nodes})) == expected


def test_a_subtotal_with_no_rows_beneath_stands_for_unknown_detail():
    cube = keyed(["1", "2", "3"], [5, 0, 8], hierarchies={"k": TREE}, absent="zero")
    assert ranges(cube, cube.cells()) == {"3": (8, 8), "11": (0, 5), "12": (0, 5), "211": (0, 0)}


def test_an_absent_subtotal_says_nothing():
    cube = keyed(["11", "12", "211", "3"], [nan, 2, 4, 8], hierarchies={"k": TREE}, absent="zero")
    assert ranges(cube) == {"11": (0, inf)}


@pytest.mark.parametrize(("label", "region"), [("Total", "North"), ("North", None)])
def test_a_row_may_total_one_label_of_a_level(label, region):
    cube = keyed(
        ["a", "b", "c", label, "Total"],
        [1, nan, nan, 4, 10],
        {"region": ["North", "North", "West", region, None]},
        hierarchies={"k": ["region"]},
        total_labels={"k": "Total"},
    )
    assert ranges(cube) == {"b": (3, 3), "c": (6, 6)}


def test_a_leaf_may_share_its_name_with_a_level_label():
    states = {"state": ["New York", "New York"]}
    cube = keyed(["New York", "Albany"], [5, 1], states, hierarchies={"k": ["state"]})
    assert (value(cube.sum(k="New York")), value(cube.sum(state="New York"))) == (5, 6)


def test_a_day_lost_everywhere_is_filled_from_weeks_and_months_that_cross():
    days = pd.DataFrame({"day": pd.date_range("2026-01-26", "2026-02-08")})
    days = days.assign(week=["w5"] * 7 + ["w6"] * 7, month=days["day"].dt.strftime("%b"))
    visits = days.assign(visits=[nan] + [1.0] * 13).drop(index=6)  # 1 February
    cube = cc.Cube(
        visits,
        "day",
        "visits",
        hierarchies={"day": [["week"], ["month"]]},
        labels={"day": days},
        absent="missing",
    )
    model = cc.Model(cube).add(cube.sum(by="week") == by("week", w5=12, w6=7))
    table = model.add(cube.sum(by="month") == by("month", Jan=8, Feb=11)).solve().table
    assert table[table["imputed"]].drop(columns="imputed").to_numpy().tolist() == [
        [pd.Timestamp("2026-01-26"), "w5", "Jan", pytest.approx(3)],
        [pd.Timestamp("2026-02-01"), "w5", "Feb", pytest.approx(4)],
    ]


def test_a_later_grouping_may_be_partial():
    trees = [TREE, {"12": "green", "3": "green"}]
    values = [15, nan, nan, nan, 4, 4, 4, 8, 10]
    cube = keyed([*CODES, "green"], values, hierarchies={"k": trees})
    assert ranges(cube) == {"1": (3, 3), "11": (1, 1), "12": (2, 2)}
