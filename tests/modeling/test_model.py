"""Adding, replacing and removing constraints, and the rows that were filled."""

from math import inf, nan

import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed, ranges, refused


@pytest.fixture
def pair():
    return keyed(["a", "b"], [nan, nan])


def test_a_list_is_added_whole_or_not_at_all(pair):
    model = cc.Model(pair).add(pair.sum(k=k) <= n for k, n in [("a", 1), ("b", 2)])
    with refused("add takes a constraint, such as cube.sum() == 100, not bool."):
        model.add([pair.sum() == 1, True])
    assert ranges(model) == {"a": (0, 1), "b": (0, 2)}


def test_a_tolerance_as_a_share(pair):
    model = cc.Model(pair).add(pair.cells() == {"a": 100, "b": 50}, tolerance="2%")
    assert ranges(model) == {"a": (98, 102), "b": (49, 51)}
    with refused("tolerance='2%' is a share of the figure, and this constraint has none"):
        model.add(pair.sum(k="a") == 2 * pair.sum(k="b"), tolerance="2%")
    with refused("tolerance is a number or a share such as '2%', not 'two%'."):
        model.add(pair.sum() == 150, tolerance="two%")


@pytest.mark.parametrize(
    "priority", [by("k", a="weak", b="strong"), {"b": 1, "a": 2}, by("k", a=1, b=nan)]
)
def test_a_priority_for_each_group(pair, priority):
    model = cc.Model(pair).add(pair.sum() == 10)
    solution = model.add(pair.cells() == {"a": 8, "b": 6}, priority=priority).solve()
    assert solution.table["v"].tolist() == pytest.approx([4, 6])
    assert solution.violations["labels"].tolist() == ["k=a"]


def test_remove_replace_and_copy(pair):
    model = cc.Model(pair).add(pair.sum() == 10, name="total", tolerance=1)
    before, kept = model.solve(), model.copy()
    assert ranges(model.replace("total", pair.sum() == 20))["a"] == (0, 21)
    assert ranges(model.replace("total", pair.sum() == 30, tolerance=None))["a"] == (0, 30)
    with refused("add takes a constraint"):
        model.replace("total", 5)
    assert ranges(model)["a"] == (0, 30)
    assert ranges(model.remove("total"))["a"] == (0, inf)
    assert ranges(kept)["a"] == (0, 11)
    assert before.with_bounds()["upper"].tolist() == [11, 11]
    with refused("The model has no constraint named 'totl'. Did you mean 'total'?"):
        kept.remove("totl")


def test_filled_absent_rows_keep_narrow_types():
    frame = pd.DataFrame({"k": [1], "v": [5]}).astype("int8")
    cube = cc.Cube(frame, "k", "v", labels={"k": [1, 2]}, absent="missing", integer=True)
    filled = cc.Model(cube).add(cube.sum() == 8).solve().filled
    assert filled.to_numpy().tolist() == [[2, 3]]
    assert filled.dtypes.equals(frame.dtypes)
