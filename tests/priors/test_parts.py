"""The learned prior's numerical parts, against dense algebra and SciPy."""

import numpy as np
import pytest
from scipy import sparse, stats

import constraintcube as cc
from constraintcube.linear.polytope import Polytope
from constraintcube.priors.base_models import AsinhTransform
from constraintcube.priors.design import Layout
from constraintcube.priors.features import BaseModels
from constraintcube.priors.gaussian import PredictiveDistribution, condition, truncate
from constraintcube.priors.holdout import draw_cells, find_shapes, odds_of_hiding
from constraintcube.priors.observed import Observed
from tests.priors.tables import holes, interacting, model_of

MARGINS = np.vstack([np.kron(np.eye(3), np.ones(4)), np.kron(np.ones(3), np.eye(4))])


def meeting(totals):
    limits = np.zeros(12), np.full(12, np.inf)
    return Polytope(sparse.csr_array(MARGINS), totals, totals, *limits, np.zeros(7))


def test_conditioning_gives_the_gaussian_conditional_mean():
    rng = np.random.default_rng(0)
    scale, guess = AsinhTransform(np.ones(12)), rng.uniform(50, 100, 12)
    own, shared = rng.uniform(0.01, 0.1, 12), 0.05 * MARGINS[:3].T
    predicted = PredictiveDistribution(
        scale, scale.forward(guess), own, own, sparse.csr_array(shared)
    )
    totals = MARGINS @ (guess + rng.normal(size=12))
    slope = np.hypot(1, guess)
    covariance = np.outer(slope, slope) * (np.diag(own**2) + shared @ shared.T)
    gain = covariance @ MARGINS.T @ np.linalg.pinv(MARGINS @ covariance @ MARGINS.T)
    found = condition(predicted, meeting(totals), rarely_negative=True)
    assert found - guess == pytest.approx(gain @ (totals - MARGINS @ guess), abs=1e-3)


def test_truncation_follows_students_distribution():
    lower, upper = np.array([-np.inf, 0, 9, -np.inf]), np.array([np.inf, 2, 30, -4])
    curve = stats.t(2, loc=1, scale=3 / np.sqrt(2))
    first, median, third = curve.ppf(np.linspace(curve.cdf(lower), curve.cdf(upper), 5)[1:4])
    centre, kept = truncate(np.ones(4), np.full(4, 3.0), lower, upper)
    assert centre == pytest.approx(median, abs=1e-6)
    assert kept == pytest.approx((third - first) / (third - first)[0], rel=1e-5)


def test_base_models_beat_main_effects_on_cells_that_they_did_not_see():
    truth = interacting()
    hidden = holes(truth.shape).ravel()
    model = model_of(truth, hidden, 0)
    table = Observed.of(model.cube._data, model._problem.system)
    scale, wanted = AsinhTransform.fit(table.layout, table.values, None), np.flatnonzero(hidden)
    features = BaseModels(table, scale, None, wanted).features(wanted)
    best, _, main = np.abs(features.predictions.T - scale.forward(truth.ravel())[hidden]).mean(
        axis=1
    )[:3]
    assert best < 0.2 * main


def test_odds_recover_a_known_rule():
    rng = np.random.default_rng(0)
    sizes = rng.random(40_000)
    hidden = rng.random(len(sizes)) < 1 / (1 + np.exp(3 * sizes))
    odds = odds_of_hiding(sizes[~hidden], sizes[hidden], np.array([0.1, 0.5, 0.9]))
    assert np.diff(np.log(odds)) == pytest.approx([-1.2, -1.2], abs=0.1)


@pytest.mark.parametrize(("lost", "run"), [((20, 15, 1), 6), ((20, 1, 1), 90), ((20, 15, 6), 1)])
def test_drawn_cells_come_in_the_shapes_of_the_missing_ones(lost, run):
    missing = np.broadcast_to(holes(lost, 0.25), (20, 15, 6))
    cube = cc.Cube.from_array(np.where(missing, np.nan, 1.0), dims=list("abc"))
    shapes = find_shapes(Layout.of(cube._data), cube._data.missing)
    cells = draw_cells(shapes, 1.0 * ~cube._data.missing, 180, np.random.default_rng(0))
    assert len(cells) == 180
    assert not cube._data.missing[cells].any()
    assert len(np.unique(cells // run)) == 180 // run
    assert len(np.unique(cells // (6 * run))) > 30 // run
