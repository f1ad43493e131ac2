"""Made-up tables whose structure is known, with holes and their true totals."""

from itertools import combinations

import numpy as np
import pandas as pd

import constraintcube as cc


def long(array, **columns):
    """A row for each cell, with dimensions a, b, c, ... Labels differ between dimensions."""
    dims = list("abcde"[: array.ndim])
    labels = [
        [f"{dim}{at}" for at in range(size)] for dim, size in zip(dims, array.shape, strict=True)
    ]
    frame = pd.MultiIndex.from_product(labels, names=dims).to_frame(index=False)
    more = {name: np.broadcast_to(values, array.shape).ravel() for name, values in columns.items()}
    return frame.assign(y=array.ravel(), **more), dims


def model_of(truth, hidden, ways=1, columns=None, **options):
    """The table without the hidden cells, and all its totals by ``ways`` dimensions, if any."""
    frame, dims = long(truth, **(columns or {}))
    cube = cc.Cube(frame.assign(y=frame.y.mask(hidden.ravel())), dims, "y", **options)
    model = cc.Model(cube)
    for by in map(list, combinations(dims, ways) if ways else []):
        model.add(cube.sum(by=by) == frame.groupby(by).y.sum())
    return model


def filled(model, truth, **options):
    return model.solve(**options).table.y.to_numpy().reshape(truth.shape)


def error_ratio(model, truth):
    """The absolute error of the default over that of cross entropy from main effects."""
    errors = [np.abs(filled(model, truth, prior=p) - truth).sum() for p in ("auto", "loglinear")]
    return errors[0] / errors[1]


def holes(shape, share=0.3, seed=0):
    return np.random.default_rng(seed).random(shape) < share


def trends(series=40, steps=20, seed=0):
    """Series of different sizes, each drifting its own smooth way."""
    rng = np.random.default_rng(seed)
    growth = rng.normal(0, 0.03, (series, 1)) + rng.normal(0, 0.003, (series, steps)).cumsum(axis=1)
    return np.exp(rng.normal(6, 1, (series, 1)) + growth.cumsum(axis=1))


def interacting(shape=(12, 10, 8), seed=0):
    """The first two dimensions interact strongly; the third only scales."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(4, 1, (*shape[:2], 1)) + rng.normal(0, 0.3, shape[2])
    return np.exp(logs + rng.normal(0, 0.05, shape))
