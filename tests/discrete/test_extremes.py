"""Extremes that need a choice of cell."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc

SHOPS = pd.DataFrame({"shop": list("abc"), "units": np.nan, "guess": [2.0, 9.0, 4.0]})


def model_of(frame=SHOPS, **options):
    cube = cc.Cube(frame, "shop", "units", **options)
    return cube, cc.Model(cube)


def units(solution):
    return solution.table["units"].to_numpy()


def test_the_cells_nearest_in_the_relaxed_estimate_take_the_extremes():
    cube, model = model_of()
    model.add(cube.sum() == 15).add(cube.max() == 10).add(cube.min() <= 1)
    assert units(model.solve(prior="guess")) == pytest.approx([1, 10, 4])
    assert model.bounds(cube.sum(shop=["a", "b"])) == (5, 15)
    assert model.bounds(cube.min()) == (0, 1)


def test_ties_go_by_label_whatever_the_order_of_the_rows():
    for frame in (SHOPS, SHOPS[::-1]):
        cube, model = model_of(frame)
        solution = model.add(cube.sum() == 12).add(cube.max() >= 6).solve("least_squares")
        assert solution.value(cube.cells()).to_numpy() == pytest.approx([6, 3, 3])


def test_the_nearest_cell_gives_way_when_it_cannot_reach():
    cube, model = model_of()
    model.add(cube.sum() == 15).add(cube.cells(shop="b") <= cube.sum(shop=["a", "c"]))
    assert units(model.add(cube.max() >= 8).solve(prior="guess"))[2] == pytest.approx(8)


def test_extremes_by_group_with_an_absent_zero_and_a_known_cell():
    frame = pd.DataFrame(
        [
            ("a", "x", np.nan),
            ("a", "y", np.nan),
            ("b", "x", np.nan),
            ("c", "x", 5),
            ("c", "y", None),
        ],
        columns=["shop", "item", "units"],
    )
    cube = cc.Cube(frame, ["shop", "item"], "units", absent="zero")
    model = cc.Model(cube).add(cube.max(by="shop") == pd.Series({"a": 4, "b": 3, "c": 5}))
    model.add(cube.min(by="shop") <= 1).add(cube.cells(shop="a", item="x") >= 2)
    ranges = model.bounds()
    assert ranges[["lower", "upper"]].to_numpy().tolist() == [[4, 4], [0, 1], [3, 3], [0, 1]]
    assert ranges["tight"].all()


def test_a_choice_with_no_limit_asks_for_one_unless_the_totals_give_it():
    cube, model = model_of()
    model.add(cube.min() == 2)
    for method in (model.solve, model.bounds, model.diagnose):
        with pytest.raises(cc.InputError) as caught:
            method()
        assert str(caught.value) == (
            "min() == 2 needs a choice of cell, but nothing gives units[shop=a] an upper limit. "
            "Pass upper= to the cube, or add an exact constraint that limits the cell."
        )
    assert units(model.add(cube.sum() == 12).solve("max_entropy")) == pytest.approx([2, 5, 5])
    cube, model = model_of(lower=None)
    with pytest.raises(cc.InputError, match=r"a lower limit\. Pass lower="):
        model.add(cube.max() >= 2).bounds()


def test_an_extreme_may_be_all_that_gives_shares_a_scale():
    cube, model = model_of()
    assert units(model.add(cube.max() == 5).solve("max_entropy")) == pytest.approx([5, 5, 5])


def test_an_impossible_choice_is_a_conflict_and_can_be_reconciled():
    cube, model = model_of()
    model.add(cube.sum() == 9, name="all", priority="required").add(cube.max() >= 11, name="peak")
    with pytest.raises(cc.ConflictError, match=r"no choice of cell meets\n  \(all\) = 9\n  peak"):
        model.solve()
    assert model.diagnose().scenario == "over"
    violated = model.solve(reconcile=True).violations
    assert violated["constraint"].tolist() == ["peak"]
    assert violated["residual"].tolist() == pytest.approx([2])


def test_a_soft_extreme_moves_the_estimate_but_not_the_ranges():
    cube, model = model_of()
    model.add(cube.sum() == 12).add(cube.max() == 7, priority="weak", tolerance=0.5)
    assert units(model.solve("least_squares")) == pytest.approx([7, 2.5, 2.5])
    assert model.bounds(cube.max()) == (4, 12)


def test_whole_numbers_steer_the_choice():
    cube, model = model_of(integer=True)
    model.add(cube.sum() == 9).add(cube.max() == 5)
    model.add(cube.sum(shop="b") == 2 * cube.sum(shop="a") + 2).add(cube.min() >= 1.2)
    with pytest.raises(cc.ConflictError):
        model.solve()
    cube, model = model_of(integer=True)
    model.add(cube.sum() == 11).add(cube.max() >= 5).add(cube.max() <= 5.9)
    model.add(cube.sum(shop="b") == 2 * cube.sum(shop="a"))
    assert units(model.solve(prior="guess")).tolist() == [2, 4, 5]


def test_export_keeps_the_chosen_cell():
    cube, model = model_of()
    export = model.add(cube.sum() == 15).add(cube.max() == 10).to_cvxpy(prior="guess")
    export.problem.solve()
    assert units(export.solution()) == pytest.approx([5 / 3, 10, 10 / 3], abs=1e-3)


def test_the_repr_shows_the_alternatives():
    cube, _ = model_of()
    assert repr(cube.min() <= 2) == (
        "<Constraint min() <= 2, 1 figure>\n"
        "  either units[a] <= 2\n  or units[b] <= 2\n  or units[c] <= 2"
    )
