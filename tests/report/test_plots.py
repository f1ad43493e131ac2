import io
from math import inf

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import constraintcube as cc
from constraintcube.report.wording import compact, span
from tests.tables_by_hand import line, paper


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def sales():
    """Three stores, two products and two months, with one hole that a total pins at 7."""
    values = np.arange(1.0, 13).reshape(3, 2, 2)
    values[1, 1, 0] = np.nan
    labels = {"store": ["s1", "s2", "s3"], "product": ["rum", "tea"], "month": [1, 2]}
    regions = {"s1": "East", "s2": "East", "s3": "West"}
    cube = cc.Cube.from_array(values, labels, measure="units", hierarchies={"store": regions})
    return cc.Model(cube).add(cube.sum() == 78).solve()


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def numbers(ax):
    """The figures written in the cells, row by row. The first text is the subtitle."""
    return [text.get_text() for text in ax.texts[1:]]


def orange(ax):
    red, _, blue, _ = np.moveaxis(np.asarray(ax.images[0].get_array()), -1, 0)
    return np.argwhere(red > blue).tolist()


def test_filled_cells_are_orange(flights):
    solution = flights.solve()
    ax = solution.plot()
    assert ticks(ax.yaxis) == ["Delta", "JetBlue", "United", "US Airways"]
    assert ticks(ax.xaxis) == ["EWR", "JFK", "LGA"]
    assert orange(ax) == [[0, 0], [0, 1], [1, 0], [1, 2], [2, 1], [3, 0], [3, 1]]
    assert numbers(ax) == [f"{value:.0f}" for value in solution.value(flights.cube.cells())]


def test_other_dimensions_are_summed_and_mixed_sums_get_a_corner(sales):
    ax = sales.plot("product", {"store": ["East", "West"]})
    assert numbers(ax) == ["14", "19", "22", "23"]
    assert orange(ax) == []
    (corner,) = ax.collections[0].get_paths()
    assert corner.vertices.mean(axis=0).round().tolist() == [0, 1]
    assert ax.get_legend().get_texts()[-1].get_text() == "partly filled"


def test_a_selection_is_not_chosen_as_a_side(sales):
    ax = sales.plot(where={"store": "s2"})
    assert ax.get_title("left") == "units (store=s2) by product and month"
    assert (numbers(ax), orange(ax)) == (["5", "6", "7", "8"], [[1, 0]])


def test_most_keeps_the_largest_labels_in_their_order_and_says_so():
    ax = cc.Model(line([5, 1, 9, 2])).solve().plot(most=2)
    assert ticks(ax.yaxis) == ["a", "c"]
    assert ax.texts[0].get_text() == "Showing the 2 largest of 4 by k"


def test_rounded_figures_are_drawn_as_printed():
    cube = line([10, 20], rounding=10)
    assert numbers(cc.Model(cube).add(cube.sum() == 34).solve().plot()) == ["10", "20"]


def test_records_are_drawn_under_the_labels_chosen_for_them():
    frame = pd.DataFrame({"k": ["a", "b", None], "v": [1, 2, 5]})
    cube = cc.Cube(frame, "k", "v", duplicates="sum", unlabeled="assign")
    assert numbers(cc.Model(cube).add(cube.sum(k="b") == 7).solve().plot()) == ["1", "7"]


def test_dates_are_never_left_out():
    labels = {"day": pd.date_range("2026-01-01", periods=90), "shop": ["a", "b"]}
    ax = cc.Model(cc.Cube.from_array(np.ones((90, 2)), labels)).solve().plot()
    assert ax.images[0].get_array().shape[:2] == (90, 2)
    assert ticks(ax.yaxis)[:2] == ["2026-01-01", "2026-01-04"]


def test_estimates_lie_inside_their_ranges():
    ax = paper().solve("least_squares").plot(kind="ranges")
    assert ax.get_title("left") == "v: estimates in their guaranteed ranges"
    assert ticks(ax.yaxis) == ["a", "b", "c"]
    bars, *_, dots = ax.collections
    np.testing.assert_allclose([bar[:, 0] for bar in bars.get_segments()], [[0, 3], [2, 5], [0, 3]])
    np.testing.assert_allclose(dots.get_offsets()[:, 0], [8 / 3, 7 / 3, 1 / 3], rtol=1e-6)
    assert numbers(ax) == ["0 to 3", "2 to 5", "0 to 3"]


def test_ranges_of_a_selection(flights):
    ax = flights.solve().plot(kind="ranges", where={"airline": "JetBlue"}, most=1)
    assert (ticks(ax.yaxis), numbers(ax)) == (["JetBlue · LGA"], ["exactly 77"])
    assert ax.texts[0].get_text() == "The 1 largest of 2 filled cells"


def test_ranges_after_reconciling_are_called_conditional():
    ax = paper("over").solve(reconcile=True).plot(kind="ranges")
    assert ax.get_title("left") == "v: estimates in their conditional ranges"


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["heatmap", "ranges"])
def test_dollar_signs_are_not_formulas(awkward, kind):
    ax = awkward.solve(reconcile=True).plot(kind=kind)
    ax.figure.savefig(io.BytesIO())  # an unknown TeX command would raise here
    assert any(label.startswith(r"$\nosuch$ to $10") for label in ticks(ax.yaxis))


def test_it_draws_on_given_axes(sales):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert sales.plot(ax=left) is left
    assert sales.plot(kind="ranges", ax=right) is right
    assert pyplot.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "range"}, "Did you mean 'ranges'"),
        ({"rows": "stor"}, "no dimension or level 'stor'. Did you mean 'store'"),
        ({"rows": "store", "columns": "store"}, "twice"),
        ({"rows": ["store", "month"]}, "each one dimension or level"),
        ({"rows": {"store": 0, "month": 0}}, "each one dimension or level"),
        ({"rows": "store", "kind": "ranges"}, "are for the heat map"),
        ({"where": {"store": "s9"}}, "store has no label 's9'"),
        ({"most": 0}, "most is a whole number from 1 up"),
    ],
)
def test_bad_options_leave_no_empty_figure(sales, options, message):
    with pytest.raises(cc.InputError, match=message):
        sales.plot(**options)
    assert not pyplot.get_fignums()


def test_short_numbers():
    values = [0, 0.01234, 66.44, 1234.6, -12345, 999_999, 4.5e9, 2e-7]
    expected = ["0", "0.0123", "66.4", "1,235", "-12.3k", "1M", "4.5B", "2e-07"]
    assert [compact(value) for value in values] == expected


def test_ranges_in_words_are_rounded_outward():
    ranges = [(1.239, 7.001), (-1.231, 1000.2), (2.0, inf), (-inf, 3.0), (-inf, inf), (4.0, 4.0)]
    assert [span(*ends) for ends in ranges] == [
        "1.23 to 7.01",
        "-1.24 to 1,001",
        "at least 2",
        "at most 3",
        "unbounded",
        "exactly 4",
    ]


def test_axes_are_labelled_by_title_where_the_table_has_them():
    frame = pd.DataFrame(
        {
            "area": ["001"] * 3 + ["003"] * 3,
            "area_title": ["Kent County, Delaware"] * 3 + ["Sussex County, Delaware"] * 3,
            "naics": ["311", "312", "313"] * 2,
            "industry": ["NAICS 311 Food", "NAICS 312 Other", "NAICS 313 Other"] * 2,
            "jobs": [np.nan, 2, 3, 4, np.nan, 6],
        }
    )
    cube = cc.Cube(frame, ["area", "naics"], "jobs")
    solution = cc.Model(cube).add(cube.sum(by="area") == {"001": 15, "003": 11}).solve()
    texts = lambda labels: [label.get_text() for label in labels]  # noqa: E731
    ax = solution.plot("naics", "area")
    assert texts(ax.get_yticklabels()) == ["Food", "Other (312)", "Other (313)"]
    assert texts(ax.get_xticklabels()) == ["Kent County", "Sussex County"]
    ax = solution.plot(kind="ranges")
    assert texts(ax.get_yticklabels()) == ["Kent County · Food", "Sussex County · Other"]
