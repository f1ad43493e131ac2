"""The mean and main-effects priors. With no totals, an estimate is its prior."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

import constraintcube as cc
from tests.priors.tables import filled, holes, long, model_of


def poisson_regression(frame, dims, known, size=1.0):
    """Main effects by scikit-learn; a rate with a weight is a count with an offset."""
    design, size = pd.get_dummies(frame[dims], drop_first=True), np.broadcast_to(size, len(frame))
    fit = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    return fit.fit(design[known], (frame.y / size)[known], size[known]).predict(design) * size


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_loglinear_is_poisson_regression_on_the_known_cells(share):
    truth = np.random.default_rng(1).gamma(2, 10, (6, 5, 4))
    hidden = holes(truth.shape, share)
    expected = poisson_regression(*long(truth), ~hidden.ravel()).reshape(truth.shape)
    found = filled(model_of(truth, hidden, 0), truth, prior="loglinear")
    assert found[hidden] == pytest.approx(expected[hidden], rel=1e-4)


def test_loglinear_takes_size_as_an_offset():
    rng = np.random.default_rng(2)
    size = rng.integers(1, 50, (7, 6)).astype(float)
    truth, hidden = size * rng.gamma(9, 1, size.shape), holes(size.shape)
    expected = poisson_regression(*long(truth), ~hidden.ravel(), size.ravel())
    found = filled(model_of(truth, hidden, 0, {"n": size}, size="n"), truth, prior="loglinear")
    assert found[hidden] == pytest.approx(expected[hidden.ravel()], rel=1e-4)


@pytest.mark.parametrize("prior", ["loglinear", "mean"])
def test_absent_zeros_count_as_written_ones_do(prior):
    truth = np.random.default_rng(3).poisson(1.5, (8, 6)).astype(float)
    frame, dims = long(np.where(holes(truth.shape, 0.2), np.nan, truth))
    tables = [
        cc.Model(cc.Cube(rows, dims, "y", absent="zero")).solve(prior=prior).table.query("imputed")
        for rows in (frame, frame[frame.y != 0])
    ]
    assert tables[1].y.to_numpy() == pytest.approx(tables[0].y.to_numpy(), rel=1e-5)


def test_mean_is_the_mean_of_the_known_cells():
    truth = np.array([[1.0, 2, 9], [4, 5, 6]])
    assert filled(model_of(truth, truth == 9, 0), truth, prior="mean")[0, 2] == pytest.approx(3.6)


def test_a_label_with_no_known_cell_is_like_the_average_label():
    truth = np.outer([1.0, 3, 50], [10, 20, 40])
    found = filled(model_of(truth, truth >= 500, 0), truth, prior="loglinear")
    assert found[2] == pytest.approx([20, 40, 80], rel=1e-5)


@pytest.mark.parametrize("prior", ["auto", "loglinear", "mean"])
def test_known_zeros_do_not_hold_a_missing_cell_at_zero(prior):
    truth = np.array([[0.0, 0, 7, 3], [0, 0, 2, 8], [0, 0, 0, 0]])
    found = filled(model_of(truth, truth > 0), truth, prior=prior)
    assert found[:2, 2:] == pytest.approx(np.array([[4.5, 5.5], [4.5, 5.5]]))


def test_a_wholly_missing_table_gets_the_product_of_its_margins():
    truth = np.random.default_rng(4).gamma(2, 10, (4, 3))
    found = filled(model_of(truth, truth > 0), truth)
    assert found == pytest.approx(np.outer(truth.sum(1), truth.sum(0)) / truth.sum())


def test_a_negative_total_turns_the_signs_of_its_cells():
    truth = np.array([[-3.0, -2, 9], [5, 6, 9], [4, 7, 9]])
    model = model_of(truth, truth < 9, lower=None)
    found = filled(model, truth, method="cross_entropy", prior="loglinear")
    assert (np.sign(found) == np.sign(truth)).all()
    assert found.sum(axis=1) == pytest.approx(truth.sum(axis=1))


def test_a_table_of_losses_gets_negative_estimates():
    truth = -np.outer([1.0, 2, 3], [4, 5, 6])
    found = filled(model_of(truth, truth == -10, 0, lower=None), truth, prior="loglinear")
    assert found[1, 1] == pytest.approx(-10, rel=1e-5)
