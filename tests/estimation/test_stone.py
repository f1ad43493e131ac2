"""Figures with a variance: Stone's method, against its closed form and a hand-written program."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import constraintcube as cc

NAN = np.nan
BACKENDS = ["native", "highs", "cvxpy", "pyomo"]


def by(name, values):
    return pd.Series(values).rename_axis(name)


def matrix(values, variances, **options):
    rows, columns = np.indices(np.shape(values)).reshape(2, -1)
    table = pd.DataFrame({"row": rows, "column": columns, "x": np.ravel(values).astype(float)})
    table["variance"] = np.broadcast_to(variances, np.shape(values)).ravel()
    return cc.Cube(table, ["row", "column"], "x", variance="variance", **options)


def with_margins(cube, truth, **options):
    model = cc.Model(cube)
    model.add(cube.sum(by="row") == by("row", truth.sum(axis=1)), **options)
    return model.add(cube.sum(by="column") == by("column", truth.sum(axis=0)), **options)


def preliminary(seed, shape=(4, 5)):
    random = np.random.default_rng(seed)
    truth = random.lognormal(3, 1, shape)
    return truth, truth * random.lognormal(0, 0.3, shape), random.uniform(1, 30, shape)


def test_retail_turnover_is_balanced_as_g_series_does(data):
    table = pd.read_csv(data / "expected" / "raking_retail.csv.gz")
    cube = cc.Cube(
        table, ["state", "industry", "month"], "preliminary", variance="preliminary", absent="zero"
    )
    model = cc.Model(cube)
    for keys in (["state", "month"], ["industry", "month"]):
        model.add(cube.sum(by=keys) == table.groupby(keys).turnover_maud.sum())
    assert model.solve().adjusted.preliminary.to_numpy() == pytest.approx(table.gseries, abs=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("of_totals", [0.0, 4.0])
def test_the_moves_are_those_of_generalised_least_squares(backend, of_totals):
    truth, printed, variance = preliminary(0)
    variance[0, :2] = 0
    model = with_margins(matrix(printed, variance, lower=None), truth, variance=of_totals)
    solution = model.solve("least_squares", backend=backend)

    sums = np.vstack([np.kron(np.eye(4), np.ones(5)), np.kron(np.ones(4), np.eye(5))])
    spread = sums * variance.ravel()
    gain = spread.T @ np.linalg.pinv(spread @ sums.T + of_totals * np.eye(9))
    expected = printed.ravel() + gain @ sums @ (truth - printed).ravel()
    assert solution.adjusted.x.to_numpy() == pytest.approx(expected, abs=1e-6)
    assert solution.adjusted.x[:2].tolist() == printed[0, :2].tolist()
    assert solution.table.x.tolist() == printed.ravel().tolist()
    assert solution.violations.empty
    assert not solution.conditional


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(3))
def test_limits_inequalities_and_holes_hold_at_the_optimum(backend, seed):
    truth, printed, variance = preliminary(seed, (5, 6))
    printed[0], printed[0, 0] = 2 * truth[0].sum(), 0.01
    printed[[1, 2, 4], [1, 3, 3]] = NAN
    cube = matrix(printed, variance)
    model = with_margins(cube, truth).add(cube.sum(row=3, column=[0, 1]) <= truth[3, :2].sum() / 2)
    found = model.solve("least_squares", backend=backend).adjusted.x.to_numpy()

    x, seen = cp.Variable(truth.shape, nonneg=True), ~np.isnan(printed)
    totals = [x.sum(axis=axis) == truth.sum(axis=axis) for axis in (0, 1)]
    moves = cp.sum_squares((x[seen] - printed[seen]) / np.sqrt(variance[seen]))
    limit = x[3, :2].sum() <= truth[3, :2].sum() / 2
    cp.Problem(cp.Minimize(moves), [*totals, limit]).solve("CLARABEL", tol_gap_rel=1e-12)
    assert found == pytest.approx(x.value.ravel(), abs=1e-4)
    assert found[0] == 0


def test_a_precise_figure_makes_its_tiny_move():
    cube = matrix([[100, 100]], [[1e-8, 1]])
    moved = cc.Model(cube).add(cube.sum() == 210).solve().value(cube.sum(column=0))
    assert moved - 100 == pytest.approx(1e-7, rel=1e-4)


def test_a_subtotal_row_moves_by_its_own_variance():
    table = pd.DataFrame({"item": ["a", "b", "Total"], "x": [40.0, 50, 100], "v": [1, 3, 6]})
    cube = cc.Cube(table, "item", "x", total_labels={"item": "Total"}, variance="v")
    assert cc.Model(cube).solve().adjusted.x.tolist() == pytest.approx([41, 53, 94])


def test_holes_are_filled_after_the_moves_and_take_up_what_they_can():
    cube = matrix([[10, NAN, NAN], [20, 30, 40]], 1.0)
    model = cc.Model(cube).add(cube.sum(by="row") == by("row", [16, 93]))
    adjusted = model.solve("max_entropy").adjusted
    assert adjusted.x.tolist() == pytest.approx([10, 3, 3, 21, 31, 41])


def test_rounded_figures_move_last_and_soft_totals_move_no_measurement():
    cube = matrix([[10, 20, NAN], [30, 40, 50]], 1.0)
    model = cc.Model(cube).add(cube.sum(row=1) == 126, tolerance=2)
    model.add(cube.sum(row=0) == 25, priority="strong", name="soft")
    solution = model.solve()
    assert solution.adjusted.x.tolist() == pytest.approx([10, 20, 0, 32, 42, 52])
    assert solution.violations.constraint.tolist() == ["soft"]


def test_whole_numbers_are_beside_the_real_ones_and_meet_the_totals():
    truth, printed, variance = map(np.ceil, preliminary(1))
    real = with_margins(matrix(printed, variance), truth).solve().adjusted.x
    whole = with_margins(matrix(printed, variance, integer=True), truth).solve().adjusted.x
    assert (whole == whole.round()).all()
    assert (whole - real).abs().max() < 1
    for axis in (0, 1):
        assert (whole.to_numpy().reshape(4, 5).sum(axis) == truth.sum(axis)).all()


def test_ranges_take_a_measurement_for_unknown():
    cube = matrix([[10, 20, NAN]], [[0, 5, 0]])
    model = cc.Model(cube).add(cube.sum() == 50)
    assert model.bounds(cube.sum(column=2))[:2] == (0, 40)
    assert model.bounds(cube.sum(column=1))[:2] == (0, 40)


def test_facts_that_contradict_each_other_are_a_conflict():
    cube = matrix([[10, 20]], [[0, 5]])
    with pytest.raises(cc.ConflictError):
        cc.Model(cube).add(cube.sum() == 8).solve()


@pytest.mark.parametrize("variance", [-1.0, np.inf])
def test_a_negative_or_infinite_variance_is_refused(variance):
    with pytest.raises(cc.InputError, match="variance"):
        matrix([[10, 20]], [[1, variance]])
    cube = matrix([[10, 20]], 1.0)
    with pytest.raises(cc.InputError, match="variance"):
        cc.Model(cube).add(cube.sum() == 8, variance=variance)
