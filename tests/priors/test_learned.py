"""The learned prior finds each kind of structure, and does no harm where there is none."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks import cubes
from constraintcube.priors import cross_validation, select
from tests.priors.tables import error_ratio, filled, holes, interacting, long, model_of, trends


def test_it_learns_interactions():
    truth = interacting()
    assert error_ratio(model_of(truth, holes(truth.shape)), truth) < 0.2


def test_it_follows_time():
    truth = trends()
    assert error_ratio(model_of(truth, holes(truth.shape)), truth) < 0.15


def test_it_extends_trends_into_a_period_that_is_wholly_missing():
    truth = trends()
    hidden = np.broadcast_to(np.arange(20) >= 18, truth.shape)
    assert error_ratio(model_of(truth, hidden), truth) < 0.5


def test_it_fills_a_single_series_from_neighbours():
    truth = 100 + 80 * np.sin(np.arange(200) / 9)
    assert error_ratio(model_of(truth, holes(truth.shape, 0.2), 0), truth) < 0.1


def test_it_finds_similar_slices_in_no_order():
    rng = np.random.default_rng(0)
    truth = np.exp(4 + rng.normal(size=(60, 2)) @ rng.normal(0, 0.6, (2, 12)))
    assert error_ratio(model_of(truth, holes(truth.shape, 0.2)), truth) < 0.3


def test_it_uses_hierarchy_levels():
    rng = np.random.default_rng(0)
    regions = [rng.integers(0, 4, 30), rng.integers(0, 4, 24)]
    logs = rng.normal(size=(4, 4))[np.ix_(*regions)] + rng.normal(4, 0.05, (30, 24))
    truth, hidden = np.exp(logs), holes(logs.shape, 0.7)
    levels = {"r": regions[0][:, None], "s": regions[1]}
    told = model_of(truth, hidden, 1, levels, hierarchies={"a": ["r"], "b": ["s"]})
    assert error_ratio(told, truth) < 0.5 * error_ratio(model_of(truth, hidden), truth)


def test_it_uses_the_flow_the_other_way():
    rng = np.random.default_rng(0)
    logs = rng.normal(2, 0.7, (30, 30))
    truth, hidden = np.exp(logs + logs.T), holes(logs.shape, 0.15)
    cube = cc.Cube.from_array(np.where(hidden, np.nan, truth), dims=["from", "to"], measure="y")
    assert error_ratio(cc.Model(cube), truth) < 0.5


def test_it_uses_size_beside_interactions():
    size = np.random.default_rng(1).integers(1, 200, (12, 10, 8))
    truth, hidden = size * interacting(), holes(size.shape)
    assert error_ratio(model_of(truth, hidden, 1, {"n": size}, size="n"), truth) < 0.2


def test_trees_tell_true_zeros_from_small_values():
    rng = np.random.default_rng(0)
    truth = np.rint(interacting((20, 20, 10))) * (rng.random((20, 20, 1)) < 0.4)
    hidden = holes(truth.shape)
    found = filled(model_of(truth, hidden), truth)
    assert np.mean(found[hidden & (truth == 0)] < 0.5) > 0.97
    assert np.abs(found - truth).sum() < 0.15 * truth[hidden].sum()


def test_a_very_large_table_is_learned_from_a_sample(monkeypatch):
    config = replace(cross_validation.CONFIG, one_fit_from=3000, most_examples=300)
    monkeypatch.setattr(cross_validation, "CONFIG", config)
    truth = interacting((25, 20, 10))
    assert error_ratio(model_of(truth, holes(truth.shape)), truth) < 0.2


def test_it_predicts_signs():
    signs = np.where(np.random.default_rng(1).random((12, 10, 1)) < 0.3, -1, 1)
    truth, hidden = interacting() * signs, holes((12, 10, 8), 0.2)
    model = model_of(truth, hidden, lower=None)
    assert model.solve().info.method == "cross_entropy"
    assert np.mean(np.sign(filled(model, truth))[hidden] == np.sign(truth[hidden])) > 0.97


def test_a_range_that_excludes_the_forecast_gives_a_value_inside_it_not_at_its_end():
    truth, hidden = np.random.default_rng(0).poisson(interacting()) + 10.0, holes((12, 10, 8), 0.1)
    found = filled(model_of(truth, hidden, 0, lower=1, upper=5), truth)[hidden]
    assert ((found > 1.5) & (found < 4.9)).all()


def test_it_allows_for_hidden_cells_being_small():
    rng = np.random.default_rng(0)
    truth = np.exp(rng.normal(4, 1, (40, 1)) + rng.normal(0, 0.6, (40, 30)))
    ranks = pd.Series(truth.ravel()).rank(pct=True).to_numpy().reshape(truth.shape)
    model = model_of(truth, rng.random(truth.shape) < 0.9 * (1 - ranks) ** 2, 0)
    excess = [(filled(model, truth, prior=p) - truth).sum() for p in ("auto", "loglinear")]
    assert abs(excess[0]) < 0.6 * excess[1]


def test_it_does_no_harm_where_main_effects_are_the_truth():
    ratios = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        truth = rng.poisson(np.outer(rng.gamma(2, 4, 30), rng.gamma(2, 2, 20))).astype(float)
        ratios.append(error_ratio(model_of(truth, holes(truth.shape, seed=seed)), truth))
    assert max(ratios) < 1.05


def test_it_falls_back_where_main_effects_are_exact_or_data_is_scarce():
    exact = np.outer(np.arange(1.0, 13) ** 2, np.random.default_rng(0).gamma(2, 4, 10))
    for truth in (exact, trends(4, 4)):
        assert model_of(truth, holes(truth.shape, 0.4)).solve().info.prior == "loglinear"
    assert model_of(trends(), holes((40, 20))).solve().info.prior == "learned"


def test_it_depends_on_neither_chance_nor_the_unit():
    truth = trends()
    hidden = holes(truth.shape)
    first, again, scaled = (filled(model_of(truth * k, hidden), truth) / k for k in (1, 1, 2**20))
    assert (first == again).all()
    assert scaled == pytest.approx(first, rel=1e-4)


@pytest.mark.parametrize("spread", [1, 4])
def test_the_order_of_the_rows_does_not_matter(spread):
    truth = interacting() ** spread * np.random.default_rng(0).lognormal(0, spread / 3, (12, 10, 8))
    frame, dims = long(truth, lost=holes(truth.shape))
    tables = []
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        model = cc.Model(cube := cc.Cube(rows, dims, "y", hide="lost"))
        for dim in dims:
            model.add(cube.sum(by=dim) == frame.groupby(dim).y.sum())
        tables.append(model.solve().table.sort_index())
    assert tables[0].equals(tables[1])


def test_without_time_to_learn_it_gives_the_simpler_prior_and_says_so(monkeypatch):
    monkeypatch.setattr(select, "TIME_SHARE", 1e-9)
    model = model_of(trends(), holes((40, 20)))
    hurried = model.solve(time_limit=60)
    assert (hurried.info.prior, hurried.info.out_of_time) == ("loglinear", True)
    assert "from the loglinear prior (no time to learn one)" in repr(hurried)
    assert hurried.table.equals(model.solve(prior="loglinear").table)
    assert not model.solve().info.out_of_time


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_still_meet_their_totals(seed):
    rng = np.random.default_rng(seed)
    shape = [(60,), (2, 40), (9, 1, 9), (3, 3, 3, 3), (2, 2, 2, 2, 5), (25, 4)][seed % 6]
    truth = [
        np.full(shape, 7.0),
        rng.poisson(0.8, shape).astype(float),
        np.exp(rng.normal(0, 4, shape)),
        rng.normal(0, 1e-3, shape),
    ][seed // 6]
    hidden = holes(shape, rng.uniform(0.05, 0.6), seed)
    hidden[0] |= seed % 2 == 0
    found = filled(model_of(truth, hidden, lower=None if truth.min() < 0 else 0), truth)
    others = tuple(range(1, truth.ndim))
    assert found.sum(others) == pytest.approx(truth.sum(others), rel=1e-6, abs=1e-8)


def test_a_small_table_does_not_import_scikit_learn():
    script = (
        "import sys; from tests.priors.tables import *;"
        "print(model_of(trends(), holes((40, 20))).solve().info.prior, 'sklearn' in sys.modules)"
    )
    root = cubes.__file__.removesuffix("cubes.py") + ".."
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert run.stdout == "learned False\n"


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("pattern", cubes.PATTERNS)
@pytest.mark.parametrize("name", ["us_state_pop_1990_2013", "korea_migration_od"])
def test_real_tables_with_one_way_totals(name, pattern):
    table = cubes.read(name)
    model = table.model(table.hidden(pattern, seed=2), 1)
    errors = [
        np.abs(cubes.filled(model.solve(prior=p)) - table.truth).sum()
        for p in ("auto", "loglinear")
    ]
    assert errors[0] < 0.15 * errors[1]
