"""Similar slices: a Gaussian model with one learned covariance for each dimension.

The covariance of the whole table is their Kronecker product, and so is its inverse. Multiplying
by that inverse takes one small matrix product for each dimension, which makes the conditional
mean of the unknown cells cheap to find by conjugate gradients.
"""

import math

import numpy as np

from ..linear.arrays import Floats, Mask
from .layout import Layout

LONGEST = 600  # a dimension with more labels gets no covariance matrix
SPARSEST = 12  # the most places that the grid may have for each known cell
ROUNDS = 4
STEPS = 8
CAUTION = 2.5  # how many samples for each label it takes to half trust their covariance
EVEN = 4  # how many samples it takes to half trust a label's own variance

type Precisions = dict[int, Floats]


def suits(layout: Layout, known: int) -> bool:
    """Whether the model applies: enough of the grid is known, and it has a dimension to learn."""
    dense = math.prod(layout.shape) <= SPARSEST * known
    return dense and len(layout.shape) > 1 and min(layout.shape) <= LONGEST


def fill_separable(layout: Layout, residuals: Floats, known: Mask) -> tuple[Floats, Floats, Floats]:
    """Predict zero-mean residuals from the known ones, by expectation-maximisation.

    Returns the predictions; each cell's variance given all the others; and for the known cells,
    how far each lies from what all the others predict.
    """
    places = np.ravel_multi_index(layout.codes, layout.shape)
    table, unknown = np.zeros(layout.shape), np.ones(layout.shape)
    unit = np.sqrt(np.mean(residuals[known] ** 2)) + 1e-12
    table.flat[places[known]], unknown.flat[places[known]] = residuals[known] / unit, 0.0
    learned = [int(at) for at in np.argsort(layout.shape) if layout.shape[at] <= LONGEST]
    shares = {at: _unfolded(unknown, at).mean(axis=1) for at in learned}
    precisions: Precisions = {}
    for _ in range(ROUNDS):
        for at in learned:
            precisions[at] = _precision(table, precisions, at, shares[at])
        diagonal = np.ones(())
        for at, size in enumerate(layout.shape):
            own = np.diag(precisions[at]) if at in precisions else np.ones(size)
            diagonal = np.multiply.outer(diagonal, own)
        _settle(table, precisions, unknown / diagonal)
    surprise = _times(precisions, table) / diagonal
    filled, variance = table.ravel()[places], 1 / diagonal.ravel()[places]
    return unit * filled, unit**2 * variance, unit * surprise.ravel()[places]


def _precision(table: Floats, precisions: Precisions, at: int, unknown: Floats) -> Floats:
    """The inverse covariance between one dimension's labels, with the others' taken out."""
    size = table.shape[at]
    samples = table.size / size
    others = {other: matrix for other, matrix in precisions.items() if other != at}
    covariance = _unfolded(table, at) @ _unfolded(_times(others, table), at).T / samples
    # Filled cells vary less than real ones, by their conditional variance.
    typical = np.trace(covariance) / size + 1e-12
    lost = 1 / np.diag(precisions[at]) if at in precisions else typical
    covariance += np.diag(unknown * lost + 1e-6 * typical)
    spread = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread)
    # Shrink towards correlations that depend on distance alone. Along time these hold the
    # persistence and the seasons; for labels in no order they are all about the same.
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    by_distance = np.bincount(distance.ravel(), correlation.ravel()) / size
    by_distance[1:] /= 2
    doubt = CAUTION * size / (CAUTION * size + samples * (1 - unknown.mean()))
    correlation += doubt * (by_distance[distance] + 1e-3 * np.eye(size) - correlation)
    spread *= (np.exp(np.log(spread).mean()) / spread) ** (EVEN / (EVEN + samples * (1 - unknown)))
    precision: Floats = np.linalg.inv(correlation) / np.outer(spread, spread)
    return (precision + precision.T) / 2


def _settle(table: Floats, precisions: Precisions, preconditioner: Floats) -> None:
    """Move the unknown cells, where the preconditioner is not 0, towards their conditional mean."""
    gradient = -_times(precisions, table)
    direction = gradient * preconditioner
    progress = np.vdot(gradient, direction)
    for _ in range(STEPS):
        response = _times(precisions, direction)
        if (curvature := np.vdot(direction, response)) <= 1e-30:
            return
        table += progress / curvature * direction
        gradient -= progress / curvature * response
        scaled = gradient * preconditioner
        before, progress = progress, np.vdot(gradient, scaled)
        direction = scaled + progress / before * direction


def _times(precisions: Precisions, table: Floats) -> Floats:
    shape = table.shape
    for at, matrix in precisions.items():
        if at == len(shape) - 1:
            table = table.reshape(-1, shape[at]) @ matrix
        else:
            table = matrix @ table.reshape(math.prod(shape[:at]), shape[at], -1)
    return table.reshape(shape)


def _unfolded(table: Floats, at: int) -> Floats:
    return np.moveaxis(table, at, 0).reshape(table.shape[at], -1)
