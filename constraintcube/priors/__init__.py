"""Priors: first guesses at the missing cells, which the estimate then moves to meet the totals."""

from dataclasses import replace

import numpy as np

from ..cube.data import CubeData
from ..errors import InputError, suggestion
from .evidence import Evidence, Prior
from .learned import learn
from .signs import signed
from .simple import exposure_of, known_mean, main_effects

__all__ = ["PRIORS", "Evidence", "Prior", "fit_prior"]

PRIORS = ("auto", "loglinear", "mean")


def fit_prior(cube: CubeData, name: str, evidence: Evidence) -> Prior:
    """Fit the named prior to a cube's known cells. The same cube gives the same prior."""
    if name not in PRIORS:
        raise InputError(f"There is no prior {name!r}. {suggestion(name, PRIORS)}")
    if name == "mean":
        mean = known_mean(cube)
        return Prior(signed(np.full(cube.cell_count, mean or 1.0), evidence), "mean")
    exposure = exposure_of(cube)
    if name == "auto" and (learned := learn(cube, exposure, evidence)):
        return replace(learned, values=signed(learned.values, evidence))
    values = cube.figures.intervals.printed[: cube.cell_count]
    return Prior(signed(main_effects(cube, values, exposure), evidence), "loglinear")
