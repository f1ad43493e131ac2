"""Priors: first guesses at the missing cells, which the estimate then moves to meet the totals."""

from __future__ import annotations

import numpy as np

from ...errors import InputError, suggestion
from ...language.cube import Cube
from ...linear.arrays import Floats
from .evidence import Evidence, Prior
from .simple import known_mean, main_effects

__all__ = ["PRIORS", "Evidence", "Prior", "fit_prior"]

PRIORS = ("auto", "loglinear", "mean")


def fit_prior(cube: Cube, name: str, evidence: Evidence) -> Prior:
    """Fit the named prior to a cube's known cells."""
    if name not in PRIORS:
        raise InputError(f"There is no prior {name!r}. {suggestion(name, PRIORS)}")
    if name == "mean":
        mean = known_mean(cube)
        return Prior(_signed(np.full(cube.cell_count, mean or 1.0), evidence), "mean")
    sign = -1.0 if known_mean(cube) < 0 else 1.0
    return Prior(_signed(sign * main_effects(cube), evidence), "loglinear")


def _signed(values: Floats, evidence: Evidence) -> Floats:
    """The values, with the other sign wherever a cell's own limits rule theirs out."""
    lower, upper = evidence.system.lower[: len(values)], evidence.system.upper[: len(values)]
    negative = (lower < 0) & ((values < 0) | (upper <= 0))
    return np.where(negative, -1.0, 1.0) * np.clip(np.abs(values), 1e-150, 1e150)
