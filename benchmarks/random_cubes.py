"""Seeded random cubes with all their margins."""

import itertools

import numpy as np
import pandas as pd

import constraintcube as cc


def random_model(
    shape: tuple[int, ...],
    hidden: float,
    seed: int = 0,
    ways: int | None = None,
    unit: float | None = None,
    rounding: int | None = None,
) -> cc.Model:
    """Log-normal counts, some hidden, with every total over all but one dimension.

    The column ``prior`` holds the truth times noise. With ``rounding``, every published figure
    is rounded to that unit.
    """

    def shown(values: np.ndarray) -> np.ndarray:
        return np.rint(values / rounding) * rounding if rounding else values

    random = np.random.default_rng(seed)
    truth = np.ceil(random.lognormal(3, 1, shape))
    dims = list("ijklmn"[: len(shape)])
    frame = pd.DataFrame(
        dict(zip(dims, np.indices(shape, np.int32).reshape(len(shape), -1), strict=True))
    )
    frame["value"] = np.where(random.random(shape) < hidden, np.nan, shown(truth)).ravel()
    frame["prior"] = (truth * random.lognormal(0, 0.5, shape)).ravel()
    model = cc.Model(cube := cc.Cube(frame, dims, "value", unit=unit, rounding=rounding))
    for kept in itertools.combinations(range(len(shape)), ways or len(shape) - 1):
        names = [dims[at] for at in kept]
        index = pd.MultiIndex.from_product([range(shape[at]) for at in kept], names=names)
        totals = truth.sum(axis=tuple(set(range(len(shape))) - set(kept))).ravel()
        constraint = cube.sum(by=names) == pd.Series(shown(totals), index=index)
        model.add(constraint, name=" x ".join(names), tolerance=rounding and rounding / 2)
    return model
