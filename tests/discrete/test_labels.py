"""Unlabeled records: what they mean, and what every method makes of them."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc

SALES = pd.DataFrame(
    {
        "shop": ["a", "b", "c", None, None],
        "city": ["North", "North", "South", None, "North"],
        "units": [4, 6, 1, 3, 5],
    }
)


def model_of(frame=SALES, dims="shop", **options):
    options = {"duplicates": "sum", "unlabeled": "assign", **options}
    cube = cc.Cube(frame, dims, "units", **options)
    return cube, cc.Model(cube)


def ends(frame):
    return frame[["lower", "upper"]].to_numpy().tolist()


def test_a_total_and_a_level_settle_the_labels():
    cube, model = model_of(hierarchies={"shop": ["city"]})
    solution = model.add(cube.sum(shop="a") == 7).solve()
    assert solution.labels.to_dict("index") == {
        3: {"shop": "a", "confidence": 1.0},
        4: {"shop": "b", "confidence": 1.0},
    }
    table = solution.table
    assert table["city"].tolist() == ["North", "North", "South", "North", "North"]
    assert table["confidence"].isna().tolist() == [True, True, True, False, False]
    assert not table["imputed"].any()
    assert solution.value(cube.sum(by="city")).to_dict() == {"North": 18, "South": 1}
    assert ends(model.bounds()) == [[7, 7], [11, 11], [1, 1]]
    assert model.diagnose().scenario == "ideal"
    assert repr(cube).startswith("<Cube of units: 3 cells, 3 missing; 2 unlabeled>")
    assert repr(solution).startswith("<Solution: 2 records labelled, 0 cells filled")
    assert SALES["shop"].isna().sum() == 2


def test_the_other_columns_decide_until_a_total_says_otherwise():
    frame = pd.DataFrame({"shop": ["a", "b"] * 30, "clerk": ["Al", "Bo"] * 30, "units": 1})
    frame.loc[:3, "shop"] = None
    cube, model = model_of(frame)
    labels = model.solve().labels
    assert labels["shop"].tolist() == ["a", "b", "a", "b"]
    assert (labels["confidence"] > 0.95).all()
    labels = model.add(cube.sum(shop="a") == 31).solve().labels
    assert labels["shop"].tolist() == ["a", "a", "a", "b"]
    assert labels["confidence"].to_numpy() == pytest.approx([1, 0.5, 1, 0.5], abs=0.01)


def test_with_nothing_to_learn_from_confidence_counts_the_possible_assignments():
    units = np.array([1, 2, 3, 3, 4, 5])
    frame = pd.DataFrame({"shop": np.nan, "units": units})
    cube, model = model_of(frame, labels={"shop": ["a", "b", "c"]}, absent="zero")
    labels = model.add(cube.sum(shop="a") == 6).solve().labels
    every = np.array(list(product("abc", repeat=len(units))))
    possible = every[(every == "a") @ units == 6]
    expected = (possible == labels["shop"].to_numpy()).mean(axis=0)
    assert labels["confidence"].to_numpy() == pytest.approx(expected)


def test_labels_that_only_the_totals_together_force_are_certain():
    frame = pd.DataFrame({"shop": [*"abc", None, None, None], "units": [4, 6, 1, 3, 5, np.nan]})
    cube, model = model_of(frame)
    model.add(cube.sum(shop="a") == 9).add(cube.sum(shop="c") <= 2).add(cube.sum() == 25)
    assert model.solve().labels.to_numpy().tolist() == [["b", 1], ["a", 1], ["b", 1]]


def test_labels_that_are_blank_together_make_a_likely_pair():
    pairs = [("a", "x")] * 8 + [("b", "y")] * 5 + [("c", "y")] * 5 + [(None, None)]
    frame = pd.DataFrame(pairs, columns=["shop", "item"]).assign(units=1)
    labels = model_of(frame, ["shop", "item"], absent="zero")[1].solve().labels
    assert labels[["shop", "item"]].to_numpy().tolist() == [["a", "x"]]


def test_without_duplicates_a_record_takes_a_combination_that_has_no_row():
    frame = pd.DataFrame(
        {"shop": ["a", "a", None, "b"], "item": ["x", "y", None, None], "units": [1, 2, np.nan, 4]}
    )
    cube, model = model_of(frame, ["shop", "item"], duplicates=None)
    model.add(cube.sum(item="x") == 5).add(cube.sum() <= 10)
    assert ends(model.bounds()) == [[4, 4], [0, 3]]
    table = model.solve().with_bounds()
    assert table[["shop", "item"]].to_numpy().tolist()[2:] == [["b", "y"], ["b", "x"]]
    assert ends(table.iloc[[2]]) == [[0, 3]]


def test_an_absent_cell_that_a_record_takes_is_not_listed_again():
    frame = pd.DataFrame({"shop": ["a", None], "units": [1, 5]})
    cube, model = model_of(frame, labels={"shop": list("abc")}, absent="missing", duplicates=None)
    table = model.add(cube.sum(shop="c") == 2).solve().with_bounds()
    assert table[["shop", "units", "imputed"]].to_numpy().tolist() == [
        ["a", 1, False],
        ["b", 5, False],
        ["c", 2, True],
    ]
    assert ends(table.iloc[[2]]) == [[2, 2]]


def test_the_tables_own_subtotals_count():
    frame = pd.DataFrame(
        [("a", "x", 4), ("b", "x", 6), (None, "y", 3), ("a", "All", 7), ("b", "All", np.nan)],
        columns=["shop", "item", "units"],
    )
    _, model = model_of(frame, ["shop", "item"], total_labels={"item": "All"}, absent="zero")
    table = model.solve().with_bounds()
    assert table.loc[2, "shop"] == "a"
    assert table.loc[4, ["units", "lower", "upper"]].tolist() == [6, 6, 6]


@pytest.mark.parametrize(
    "shop",
    [
        pd.Categorical(["a", "b", "c", None, None]),
        pd.array([1, 2, 3, None, None], dtype="Int64"),
        pd.to_datetime(["2026-01-01", "2026-01-02", "2026-01-03", None, None]),
        ["a", "b", "c", "", " "],
    ],
)
def test_labels_keep_their_dtype(shop):
    frame = SALES.assign(shop=shop, confidence="ours")
    cube, model = model_of(frame)
    table = model.add(cube.sum(shop=shop[2]) == 9).solve().table
    assert table["shop"].dtype == frame["shop"].dtype
    assert table["shop"].tolist()[3:] == [shop[2]] * 2
    assert list(table.columns[-3:]) == ["confidence", "imputed", "confidence_"]


def test_large_whole_numbers_are_told_apart():
    big = 10**12
    frame = pd.DataFrame({"shop": ["a", "b", None, None, None], "units": big + np.arange(5)})
    for extra, expected in [(2, "abb"), (3, "bab"), (4, "bba")]:
        cube, model = model_of(frame)
        labels = model.add(cube.sum(shop="a") == 2 * big + extra).solve().labels
        assert "".join(labels["shop"]) == expected


def test_an_impossible_total_is_named_with_the_rows():
    cube, model = model_of()
    model.add(cube.sum(shop="a") == 8, name="shop a").add(cube.sum() == 19)
    with pytest.raises(cc.ConflictError) as caught:
        model.solve()
    assert str(caught.value) == (
        "The constraints cannot all hold: no labelling of rows 3, 4 meets\n"
        "  (shop a) = 8\n"
        "Correct the figures, give them a tolerance, or relax them with reconcile=True."
    )
    assert model.diagnose().to_frame()["name"].tolist() == ["shop a"]
    solution = model.solve(reconcile="fewest")
    assert solution.violations[["constraint", "target"]].to_numpy().tolist() == [["shop a", 8]]
    assert solution.info.proven is False


def test_a_conflict_that_needs_no_search_has_its_gap():
    cube, model = model_of()
    with pytest.raises(cc.ConflictError, match="records with no shop") as caught:
        model.add(cube.sum() == 21).solve()
    assert caught.value.conflicts[0].gap == 2


def test_priorities_are_lexicographic_over_the_labels():
    cube, model = model_of()
    model.add(cube.sum(shop="b") == 11, priority="weak", weight=1000)
    model.add(cube.sum(shop="a") == 9, priority="strong")
    solution = model.solve()
    assert solution.labels["shop"].tolist() == ["b", "a"]
    assert solution.violations["residual"].tolist() == [2]
    assert ends(model.bounds()) == [[4, 12], [6, 14], [1, 9]]
    assert np.ravel(ends(solution.conditional_bounds())) == pytest.approx([9, 9, 9, 9, 1, 1])


def test_a_zero_prior_keeps_records_out():
    frame = pd.DataFrame({"shop": ["a", "b", None], "units": [np.nan, 6, 3]})
    prior = pd.Series({"a": 0.0, "b": 1.0}).rename_axis("shop")
    assert model_of(frame)[1].solve(prior=prior).table["units"].tolist() == [0, 6, 3]


def test_a_time_limit_leaves_valid_ranges_that_are_not_called_tight():
    cube, model = model_of()
    model.add(cube.sum(shop="a") == 7)
    for quick in (model.bounds(time_limit=0), model.bounds(refine=False)):
        assert ends(quick)[1][0] <= 6 < 11 <= ends(quick)[1][1]
        assert quick["tight"].tolist() == [True, False, False]
    assert ends(model.bounds()) == [[7, 7], [6, 11], [1, 6]]
    with pytest.raises(cc.SolverError, match=r"No labelling .* in time"):
        model.solve(time_limit=0)


def test_explain_proves_what_it_can_and_refuses_the_rest():
    cube, model = model_of()
    assert model.explain(cube.sum()).upper.bound == 19
    model.add(cube.sum(shop="a") >= 8)
    with pytest.raises(cc.InputError, match="no sum of figures proves it"):
        model.explain(cube.sum(shop="a"))


def test_audit_export_and_pickle():
    cube, model = model_of(SALES.assign(secret=[True] + [False] * 4), hide="secret")
    model.add(cube.sum(shop="c") == 4).add(cube.sum() == 19)
    assert cc.audit(model).table["status"].tolist() == ["safe", "safe", "exact"]
    solution = pickle.loads(pickle.dumps(model.solve()))
    export = model.to_cvxpy()
    export.problem.solve()
    pd.testing.assert_frame_equal(export.solution().table, solution.table, atol=1e-4)
    with pytest.raises(cc.InputError, match="unlabeled records"):
        cc.backtest(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unlabeled": None}, "shop is blank in rows 3, 4.*unlabeled='assign'"),
        ({"unlabeled": "drop"}, "unlabeled is 'assign' or None, not 'drop'"),
        ({"duplicates": "same"}, "does not go with duplicates='same'"),
        ({"duplicates": None}, "Every cell that rows 3, 4 could belong to has a row already"),
        ({"labels": {"shop": list("abcd")}}, r"have no row: \(shop=d\)"),
        ({"dims": ["shop", "city"], "total_labels": {"city": "North"}}, "row 4.*subtotal 'North'"),
        (
            {"frame": SALES.fillna({"city": "West"}), "hierarchies": {"shop": ["city"]}},
            "city has no label 'West'",
        ),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(cc.InputError, match=message):
        model_of(**options)


def test_a_table_with_no_blank_label_is_an_ordinary_one():
    solution = model_of(SALES[:3])[1].solve()
    assert solution.labels.empty
    assert "confidence" not in solution.table
