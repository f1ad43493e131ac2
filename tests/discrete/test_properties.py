"""Estimates and ranges against the listing of every choice."""

import os

import numpy as np
import pytest

import constraintcube as cc
from tests.discrete.brute_force import CELLS, members, random_case, span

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


@cases(4)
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


@cases(6)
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


@cases(5)
def test_a_conflict_is_reported_exactly_when_no_choice_is_possible(kind, seed):
    case = random_case(2000 + seed, spoil=True, **KINDS[kind])
    model = case.model()
    if case.worlds():
        assert_meets(case, model.solve())
        assert model.diagnose().scenario != "over"
        assert case.model(priority="weak").solve().violations.empty
        return
    for method in (model.solve, model.bounds):
        with pytest.raises(cc.ConflictError) as caught:
            method()
        assert caught.value.conflicts
    assert model.diagnose().scenario == "over"
    assert len(case.model(priority="weak").solve().violations)
    reconciled = model.solve(reconcile=True)
    assert len(reconciled.violations)
    filled = reconciled.with_bounds().query("imputed")
    assert (filled["units"] >= filled["conditional_lower"] - 1e-5).all()
    assert (filled["units"] <= filled["conditional_upper"] + 1e-5).all()


@pytest.mark.parametrize("unit", [0.1, 1e-5, 1_234_567.0, 1e10 + 1, 98_765.4321])
@pytest.mark.parametrize("seed", range(2 * MORE))
def test_the_unit_changes_nothing(unit, seed):
    case = random_case(3000 + seed, **list(KINDS.values())[seed % 3])
    plain, model = case.model(), case.scaled(unit).model()
    expected, found = (each.bounds(each.cube.cells()) for each in (plain, model))
    for side, outward in (("lower", -1), ("upper", 1)):
        assert (found[side] / unit).to_numpy() == pytest.approx(expected[side], abs=1e-3)
        assert (
            outward * found[side] >= outward * expected[side].round(3) * unit - 1e-12 * unit
        ).all()
        gaps = (found[side] / unit - expected[side].round(3))[found["tight"]].fillna(0).abs()
        assert (gaps <= min(1e-8, 2e-3 / unit)).all()
    assert found["tight"].all() or unit not in (0.1, 1_234_567.0)
    cells = cells_of(model.solve().table) / unit
    for selection, low, high in case.totals:
        assert low - 1e-6 <= cells[members(selection)].sum() <= high + 1e-6


@cases(2)
def test_whole_numbers(kind, seed):
    case = random_case(4000 + seed, **KINDS[kind])
    solution = case.model(integer=True).solve()
    assert_meets(case, solution)
    table = solution.with_bounds()
    assert table["units"].dtype == np.int64
    filled = table[table["imputed"]]
    assert filled["units"].between(filled["lower"], filled["upper"]).all()


@pytest.mark.parametrize("seed", range(4 * MORE))
def test_extremes_and_ratios_as_queries(seed):
    case = random_case(5000 + seed, records=3)
    case.frame["units"] = case.frame["units"].abs().fillna(2) + 1
    case.absent, case.totals = "zero", [({"shop": "a"}, 0, 12)]
    model, worlds = case.model(), case.worlds()
    if not worlds:
        case.totals = []
        model, worlds = case.model(), case.worlds()
    cube, cells = model.cube, np.array([world.adding @ world.box[:, 0] for world in worlds])
    x, b = (cells[:, members(selection)] for selection in ({"item": "x"}, {"shop": "b"}))
    for query, values in [
        (cube.max(item="x"), x.max(axis=1)),
        (cube.min(shop="b"), b.min(axis=1)),
        (cube.avg(item="x"), x.mean(axis=1)),
        (cube.sum(item="x") / (cube.sum(shop="b") + 1), x.sum(axis=1) / (b.sum(axis=1) + 1)),
    ]:
        lower, upper = found = model.bounds(query)
        assert lower <= values.min() + 1e-12
        assert upper >= values.max() - 1e-12
        assert (lower, upper) == pytest.approx((values.min(), values.max()), rel=1e-4, abs=1e-4)
        exact = (lower, upper) == pytest.approx((values.min(), values.max()), rel=1e-8)
        assert exact or not found.tight
        assert found.tight or "/" in query.text


@cases(2)
def test_a_limit_far_above_the_values_lets_nothing_leak(kind, seed):
    case = random_case(6000 + seed, **KINDS[kind])
    case.upper = 1e9
    model, worlds = case.model(), case.worlds()
    assert_meets(case, model.solve())
    found = model.bounds(model.cube.cells())
    for at, (lower, upper, tight) in enumerate(found[["lower", "upper", "tight"]].to_numpy()):
        expected = span(worlds, lambda world, at=at: world.adding[at])
        assert lower <= expected[0] + 1e-6
        assert upper >= expected[1] - 1e-6
        assert not tight or (lower, upper) == pytest.approx(expected, rel=0, abs=1e-3)
