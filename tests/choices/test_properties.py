"""Estimates and ranges against the listing of every choice."""

import os

import numpy as np
import pytest

import constraintcube as cc
from tests.choices.brute_force import CELLS, members, random_case, span

MORE = int(os.environ.get("CONSTRAINTCUBE_SEEDS", "1"))  # multiplies the number of cases
KINDS = {
    "records": {"records": 2},
    "extremes": {"records": 0, "extremes": 2},
    "both": {"records": 1, "extremes": 1},
}


def cases(count):
    return pytest.mark.parametrize(
        ("kind", "seed"), [(kind, seed) for kind in KINDS for seed in range(count * MORE)]
    )


def assert_exact(found, expected):
    lower, upper, tight = found
    assert lower <= expected[0] + 1e-9
    assert upper >= expected[1] - 1e-9
    assert (lower, upper) == pytest.approx(expected, abs=1e-4)
    assert tight


def cells_of(table):
    return table.groupby(["shop", "item"])["units"].sum().reindex(CELLS, fill_value=0).to_numpy()


def assert_meets(case, solution):
    table = solution.table
    cells = cells_of(table)
    assert table[["shop", "item", "units"]].notna().all(axis=None)
    given = case.frame.notna()
    assert (table.iloc[: len(given)][given.columns] == case.frame)[given].all(axis=None)
    assert case.summed or not table.duplicated(["shop", "item"]).any()
    assert solution.value(solution.cube.cells()).to_numpy() == pytest.approx(cells, abs=1e-6)
    for selection, low, high in case.totals:
        assert low - 1e-6 <= cells[members(selection)].sum() <= high + 1e-6
    for kind, selection, sense, figure in case.extremes:
        gap = getattr(np, kind)(cells[members(selection)]) - figure
        assert sense == "<=" or gap >= -1e-6
        assert sense == ">=" or gap <= 1e-6


@cases(7)
def test_ranges_are_those_of_all_choices(kind, seed):
    case = random_case(seed, **KINDS[kind])
    model, worlds = case.model(), case.worlds()
    cube = model.cube
    found = model.bounds(cube.cells())[["lower", "upper", "tight"]].to_numpy()
    quick = case.model()
    quick = quick.bounds(quick.cube.cells(), time_limit=0)
    for at in range(len(CELLS)):
        expected = span(worlds, lambda world, at=at: world.adding[at])
        assert_exact(found[at], expected)
        assert quick["lower"][at] <= expected[0] + 1e-9
        assert quick["upper"][at] >= expected[1] - 1e-9
        if quick["tight"][at]:
            assert_exact(quick.loc[at, ["lower", "upper", "tight"]], expected)
    mixed = model.bounds(cube.sum(shop="a") - 2 * cube.sum(item="y"))
    factors = 1.0 * members({"shop": "a"}) - 2 * members({"item": "y"})
    assert_exact((*mixed, mixed.tight), span(worlds, lambda world: factors @ world.adding))


@cases(10)
def test_the_estimate_is_a_possible_choice_inside_exact_row_ranges(kind, seed):
    case = random_case(1000 + seed, **KINDS[kind])
    solution, worlds = case.model().solve(), case.worlds()
    assert_meets(case, solution)
    table = solution.with_bounds()
    chosen = tuple(map(CELLS.index, zip(table["shop"], table["item"], strict=True)))
    assert chosen[: len(case.frame)] in {world.cells for world in worlds}
    for row in np.flatnonzero(case.frame["units"].isna()):
        expected = span(worlds, lambda world, row=row: np.eye(world.width)[row])
        assert_exact(table.loc[row, ["lower", "upper", "tight"]], expected)
    filled = table[table["imputed"]]
    assert filled["units"].between(filled["lower"] - 1e-6, filled["upper"] + 1e-6).all()


@cases(8)
def test_a_conflict_is_reported_exactly_when_no_choice_is_possible(kind, seed):
    case = random_case(2000 + seed, spoil=True, **KINDS[kind])
    model = case.model()
    if case.worlds():
        assert_meets(case, model.solve())
        assert model.diagnose().scenario != "over"
        assert case.model(priority="weak").solve().violations.empty
        return
    for question in (model.solve, model.bounds):
        with pytest.raises(cc.ConflictError) as caught:
            question()
        assert caught.value.conflicts
    assert model.diagnose().scenario == "over"
    assert len(case.model(priority="weak").solve().violations)
    reconciled = model.solve(reconcile=True)
    assert len(reconciled.violations)
    filled = reconciled.with_bounds().query("imputed")
    assert (filled["units"] >= filled["conditional_lower"] - 1e-5).all()
    assert (filled["units"] <= filled["conditional_upper"] + 1e-5).all()
