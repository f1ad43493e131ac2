"""Selections, groups, arithmetic and comparisons."""

import datetime
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed, ranges, value
from tests.tables_by_hand import line


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, 78),
        ({"store": "s2"}, 26),
        ({"store": ["s1", "s10", "s1"]}, 52),
        ({"store": {"s1", "s2"}}, 36),
        ({"store": np.array(["s10"])}, 42),
        ({"store": slice("s2", "s10")}, 68),
        ({"store": slice(None, "s2")}, 36),
        ({"store": lambda store: store.startswith("s1")}, 52),
        ({"region": "North", "product": "tea"}, 22),
        ({"region": "North", "city": ["York", "Bath"]}, 26),
        ({"month": "2026-02"}, 42),
        ({"month": "2026"}, 78),
        ({"month": datetime.date(2026, 1, 1)}, 36),
        ({"month": slice("2026-01-15", None)}, 42),
    ],
)
def test_selection(cube, selection, expected):
    assert value(cube.sum(**selection)) == value(cube.sum(selection)) == expected


def test_a_dict_selects_by_any_name():
    frame = pd.DataFrame({"by": ["a", "b"], "age group": [1, 1], "v": [1, 2]})
    assert value(cc.Cube(frame, ["by", "age group"], "v").sum({"by": "b", "age group": 1})) == 2


def test_slices_follow_an_ordered_categorical():
    sizes = pd.Categorical(["L", "S", "M"], categories=["S", "M", "L"], ordered=True)
    cube = keyed(sizes, [4, 1, 2])
    assert list(value(cube.cells(k=slice("S", "M"))).items()) == [("S", 1), ("M", 2)]


def test_numeric_labels_match_their_text_and_slices_need_not_end_on_one():
    cube = keyed([2000, 2010, 2020], [1, 2, 4])
    assert (value(cube.sum(k="2010")), value(cube.sum(k=slice(2005, 2030)))) == (2, 6)


def test_groups(cube):
    assert list(value(cube.sum(by="store"))) == ["s1", "s2", "s10"]
    assert value(cube.sum(by="region", product="tea")) == {"North": 22, "West": 23}
    expected = {("rum", "North"): 14, ("rum", "West"): 19, ("tea", "North"): 22}
    for keys in (["product", "region"], pd.Index(["product", "region"])):
        assert value(cube.sum(by=keys)) == expected | {("tea", "West"): 23}


def test_aggregates(cube):
    assert value(cube.avg(by="region")) == {"North": 4.5, "West": 10.5}
    assert value(cube.min(by="product")) == {"rum": 1, "tea": 3}
    assert value(cube.max(region="North")) == 8
    assert list(value(cube.cells(store="s2")).values()) == [5, 6, 7, 8]


def test_aggregates_count_absent_zeros(make, sales):
    cube = make(sales.iloc[1:], absent="zero")
    assert value(cube.avg(store="s1")) == 9 / 4
    assert value(cube.min(by="region")) == {"North": 0, "West": 9}
    assert list(value(cube.cells(store="s1")).values()) == [0, 2, 3, 4]


def test_weights(cube, sales):
    for weights in ("price", sales["price"], by("product", tea=1, rum=3)):
        assert value(cube.sum(weights=weights, by="region")) == {"North": 64, "West": 80}


def test_arithmetic_from_either_side(cube):
    s1, s2 = cube.sum(store="s1"), cube.sum(store="s2")
    assert [value(each) for each in (s1 + s2, s1 - s2, 1 + s1, 1 - s1)] == [36, -16, 11, -9]
    assert [value(each) for each in (-s1, +s1, np.int64(2) * s1, s1 / -4)] == [-10, 10, 20, -2.5]
    assert [value(each) for each in (s2 / s1, 5 / s1, 100 * (s2 / s1) - 60)] == [2.6, 0.5, 200]
    assert value(sum([s1, s2, cube.avg(store="s10")])) == 46.5
    assert value(10 - cube.max(by="region")) == {"North": 2, "West": -2}


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (lambda cube, a: a == 3, (3, 3)),
        (lambda cube, a: np.float64(3) <= a, (3, 10)),
        (lambda cube, a: 2 * a + 1 <= 7, (0, 3)),
        (lambda cube, a: a <= inf, (0, 10)),
        (lambda cube, a: a.between(2, 4), (2, 4)),
        (lambda cube, a: a.between(1, cube.sum(k="b")), (1, 5)),
        (lambda cube, a: (a >= 1) & (a <= 2), (1, 2)),
        (lambda cube, a: a <= 0.25 * cube.sum(), (0, 2.5)),
        (lambda cube, a: a / cube.sum() >= 0.5, (5, 10)),
        (lambda cube, a: cube.avg(k="b") == 4, (6, 6)),
        (lambda cube, a: cube.max() <= 6, (4, 6)),
        (lambda cube, a: cube.min() >= 1, (1, 9)),
    ],
)
def test_comparisons(state, expected):
    cube = line([nan, nan])
    model = cc.Model(cube).add(cube.sum() == 10).add(state(cube, cube.sum(k="a")))
    assert ranges(model)["a"] == pytest.approx(expected)


def test_tolerance_widens_a_figure_and_a_soft_constraint_leaves_ranges_alone():
    cube = line([nan, nan])
    model = cc.Model(cube).add(cube.cells() == by("k", a=5, b=9), tolerance=by("k", b=2, a=1))
    model.add(cube.sum(k="a") == 5.5, priority="weak")
    assert ranges(model) == {"a": (4, 6), "b": (7, 11)}


def test_weights_share_a_level_and_priorities_do_not():
    def settled(**second):
        cube = line([nan])
        model = cc.Model(cube).add(cube.sum() == 0, priority="strong")
        return model.add(cube.sum() == 8, **second).solve("least_squares").value(cube.sum())

    assert settled(weight=3) == pytest.approx(6)
    assert settled(weight=1e6, priority="medium") == pytest.approx(0, abs=1e-6)
