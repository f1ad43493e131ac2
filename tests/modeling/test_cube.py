"""Each argument of Cube but the hierarchies."""

import pickle
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import constraintcube as cc
from tests.modeling.asking import keyed, ranges, value
from tests.tables_by_hand import filled, line

TOTAL = {"total_labels": {"k": "Total"}}


def test_the_cube_and_the_callers_frame_never_change_each_other(make, sales):
    sales.loc[0, "units"] = nan
    before, cube = sales.copy(), make(sales)
    model = cc.Model(cube).add(cube.sum() == 78)
    table = model.solve("least_squares").table
    table.loc[1, "units"] = 99
    pd.testing.assert_frame_equal(sales, before)
    frame = cube.frame
    sales.loc[2, "units"] = frame.loc[3, "units"] = 99
    assert filled(model.solve("least_squares")).tolist() == list(range(1, 13))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_tables(make, sales, convert):
    assert value(make(convert(sales)).sum(by="region")) == {"North": 36, "West": 42}


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "float64[pyarrow]", "object", "str"])
def test_blanks_of_any_dtype_are_missing(dtype):
    values = pd.Series([2, None, 7], dtype=dtype)
    found = ranges(keyed(["a", "b", "Total"], values, **TOTAL))
    assert found == {"b": pytest.approx((5, 5), abs=1e-5)}


def test_results_keep_the_rows_the_index_and_the_other_columns(make, sales):
    frame = sales.assign(imputed="mine").iloc[::-1].set_axis(list("abcdefghijkl"))
    frame.loc["c", "units"] = nan
    cube = make(frame)
    table = cc.Model(cube).add(cube.sum() == 78).solve("least_squares").table
    pd.testing.assert_frame_equal(table.iloc[:, :-1], frame.fillna({"units": 10}))
    assert table.index[table["imputed_"]].tolist() == ["c"]


def test_a_cube_with_no_missing_cell_simply_works(cube, sales):
    model = cc.Model(cube).add(cube.sum() == 78)
    pd.testing.assert_frame_equal(model.solve().table, sales.assign(imputed=False))
    assert model.bounds().empty
    assert model.diagnose().scenario == "ideal"


def test_a_cube_with_no_constraint_simply_works():
    model = cc.Model(line([4, nan]))
    assert model.solve().info.untouched == 1
    assert filled(model.solve(prior="mean")).tolist() == [4, 4]
    assert ranges(model) == {"b": (0, inf)}


def test_a_model_survives_pickling():
    cube = line([4, nan])
    assert ranges(pickle.loads(pickle.dumps(cc.Model(cube).add(cube.sum() == 9)))) == {"b": (5, 5)}


def test_a_published_total_constrains_and_a_hidden_one_is_derived():
    assert ranges(keyed(["Total", "a", "b"], [9, 4, nan], **TOTAL)) == {"b": (5, 5)}
    assert ranges(keyed(["Total", "a", "b"], [nan, 4, 5], **TOTAL)) == {"Total": (9, 9)}
    assert value(keyed(["Total", "a", "b"], [9, 4, 5], **TOTAL).sum()) == 9
    assert value(keyed(["a", "b"], [4, 5], **TOTAL).sum(k="Total")) == 9


def test_a_distinct_total_lies_between_its_largest_part_and_their_sum():
    once = {"distinct_totals": {"k": "Any"}}
    assert ranges(keyed(["a", "b", "Any"], [4, 5, nan], **once)) == {"Any": (5, 9)}
    assert ranges(keyed(["a", "b", "Any"], [4, nan, 6], **once)) == {"b": (2, 6)}


@pytest.mark.parametrize(
    ("absent", "expected"),
    [
        ("zero", (0, 0)),
        ("missing", (0, inf)),
        ((1, 3), (2, 6)),
        (lambda month: "zero" if month.month == 1 else (0, 4), (0, 4)),
        (lambda labels: (1, 1) if labels["product"] == "rum" else "zero", (2, 2)),
        (lambda **labels: (0, len(labels)), (0, 6)),
    ],
)
def test_absent(make, sales, absent, expected):
    cube = make(sales.iloc[2:], absent=absent)
    assert cc.Model(cube).bounds(cube.sum(store="s1", product="rum")) == expected


def test_filled_absent_cells_follow_the_rows_with_their_levels(make, sales):
    cube = make(sales.iloc[1:], absent="missing")
    table = cc.Model(cube).add(cube.sum() == 78).solve("least_squares").table
    last = table.iloc[-1][["store", "region", "product", "units", "imputed"]]
    assert (len(table), last.tolist()) == (12, ["s1", "North", "rum", 1, True])


@pytest.mark.parametrize("labels", [["a", "gin"], "gin", pd.Index(["gin"])])
def test_labels_add_those_with_no_row(labels):
    assert ranges(keyed(["a"], [1], labels={"k": labels}, absent=(0, 2))) == {"gin": (0, 2)}


def test_a_frame_of_labels_gives_their_levels(make):
    new = pd.DataFrame({"store": ["s3"], "city": ["Bath"], "region": ["West"]})
    cube = make(labels={"store": new}, absent=(1, 1))
    assert value(cube.sum(by="region")) == {"North": 36, "West": 46}


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, (0, inf)),
        ({"lower": None}, (-inf, inf)),
        ({"lower": 2, "upper": 5}, (2, 5)),
        ({"lower": -1, "upper": None}, (-1, inf)),
    ],
)
def test_limits_are_for_missing_cells_only(limits, expected):
    assert ranges(line([9, nan], **limits)) == {"b": expected}


def test_limits_by_row_cover_hidden_subtotals():
    columns = {"least": [1, nan, nan], "most": [nan, 3, 10]}
    cube = keyed(["a", "b", "Total"], [nan] * 3, columns, lower="least", upper="most", **TOTAL)
    assert ranges(cube) == {"a": (1, 10), "b": (0, 3), "Total": (1, 10)}


def test_integer_estimates_add_up_and_ranges_round_inward():
    cube = line([nan] * 3, integer=True)
    model = cc.Model(cube).add(cube.sum() == 20).add(cube.sum(k="a") <= 7.5)
    assert sorted(model.solve("least_squares").table["v"]) == [6, 7, 7]
    assert ranges(model)["a"] == (0, 7)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rounding": 10}, (35, 60)),  # the printed 0 stands for 0 to 5
        ({"rounding": 10, "rounding_mode": "random"}, (20, 70)),
        ({"rounding": "unit"}, (44, 56)),
    ],
)
def test_rounding(options, expected):
    units = {"unit": [2, nan, nan, 10]}
    cube = keyed(["a", "b", "c", "Total"], [20, 0, nan, 70], units, **options, **TOTAL)
    assert ranges(cube) == {"c": expected}


def test_size_guides_the_estimate():
    cube = keyed(list("abcd"), [10, 20, nan, nan], {"n": [1, 2, 1, 3]}, size="n")
    solution = cc.Model(cube).add(cube.sum() == 70).solve(prior="loglinear")
    assert filled(solution) == pytest.approx([10, 20, 10, 30], rel=0.1)


def test_hide_treats_known_values_as_missing():
    cube = keyed(["a", "b", "Total"], [1, 9, 10], {"x": [True, True, None]}, hide="x", **TOTAL)
    assert ranges(cube) == {"a": (0, 10), "b": (0, 10)}
    assert filled(cc.Model(cube).solve("least_squares")) == pytest.approx([5, 5, 10])


def test_summed_duplicates_with_a_blank_are_a_missing_cell_of_at_least_the_rest():
    cube = keyed(["a", "a", "b", "b"], [20, nan, 1, 2], duplicates="sum")
    assert ranges(cube) == {"a": (20, inf)}
    solution = cc.Model(cube).add(cube.sum() == 30).solve("least_squares")
    assert filled(solution).tolist() == [20, 7, 1, 2]


def test_equal_duplicates_merge_and_fill_each_other():
    cube = keyed(["a", "a", "a", "b"], [20, 20, nan, 1], duplicates="same")
    assert value(cube.sum()) == 21
    assert filled(cc.Model(cube).solve("least_squares")).tolist() == [20, 20, 20, 1]


def test_unlabeled_rows_are_assigned():
    cube = keyed(["a", "b", None], [1, 2, 5], duplicates="sum", unlabeled="assign")
    assert cc.Model(cube).add(cube.sum(k="b") == 7).solve().table["k"].tolist() == list("abb")


def test_from_a_numpy_array():
    labels = {"column": ["x", "y"], "row": ["b", "a"]}
    cube = cc.Cube.from_array(np.array([[1, 2], [3, 4]]), labels, dims=["row", "column"])
    assert value(cube.sum(by="row")) == {"a": 7, "b": 3}
    masked = cc.Cube.from_array(np.ma.array([1, 2], mask=[0, 1]), dims="row", upper=5)
    assert ranges(masked) == {1: (0, 5)}


def test_from_and_to_xarray():
    coords = {"shop": ["a", "b"], "year": [2025, 2026], "town": ("shop", ["X", "X"])}
    array = xr.DataArray([[1, nan], [3, 4]], coords, ["shop", "year"], name="units")
    cube = cc.Cube.from_array(array, hierarchies={"shop": ["town"]})
    solution = cc.Model(cube).add(cube.sum(town="X") == 10).solve("least_squares")
    xr.testing.assert_identical(solution.to_xarray(), array.fillna(2).drop_vars("town"))
