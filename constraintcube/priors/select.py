"""Fit a prior by name. For ``"auto"``, choose the model that suits the table."""

import time
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..cube.data import CubeData
from ..errors import InputError, suggestion
from ..linear.arrays import Floats, Ints, sums_by
from ..linear.system import System
from ..solving.engine import Engine
from .candidates import Candidate, CandidateMixer
from .config import CONFIG, DEADLINE, check_time
from .cross_validation import CrossValidation
from .design import Layout
from .loglinear import exposure_of, known_mean, main_effects, signed
from .mixed_model import fit_mixed_model, suits_mixed_model
from .observed import Observed, with_absent_zeros
from .series import Neighbours

PRIORS = ("auto", "loglinear", "mean", "own_mean", "interpolation")
TIME_SHARE = 0.6  # of the time left, for learning; the rest is for meeting the totals


@dataclass(frozen=True)
class Evidence:
    """The reconciled totals and limits in the cube's own numbering, and the time limit."""

    system: System
    engine: Engine


@dataclass(frozen=True)
class Prior:
    """One value for each finest cell: finite and never zero. Only the missing cells' are used."""

    values: Floats
    name: str | None = None  # what was used, which for "auto" depends on the data
    std_errors: Floats | None = None  # of a learned prior, up to a common factor
    out_of_time: bool = False  # the time limit stopped the learning


def fit_prior(cube: CubeData, name: str, evidence: Evidence) -> Prior:
    """Fit the named prior to a cube's known cells. The order of its rows makes no difference."""
    if name not in PRIORS:
        raise InputError(f"There is no prior {name!r}. {suggestion(name, PRIORS)}")
    cube = cube.stored.near(cube) if cube.stored else cube
    system, values = evidence.system, cube.figures.intervals.printed[: cube.cell_count]
    if name == "mean":
        return Prior(signed(np.full(len(values), known_mean(cube) or 1.0), system), name)
    if name in PRIORS[-2:]:
        return Prior(signed(_from_series(cube)[PRIORS[-2:].index(name)], system), name)
    prior = Prior(values, "loglinear")
    needed = max(CONFIG.fewest_known, CONFIG.least_known_share * len(values))
    if name == "auto" and np.count_nonzero(np.abs(values) > 0) >= needed:
        deadline = time.time() + TIME_SHARE * evidence.engine.time_left
        try:
            # The matrices are small, and idle threads spin when the cores are busy.
            with DEADLINE.set(deadline), threadpool_limits(1):
                prior = _learn(cube, system) or prior
        except TimeoutError:
            prior = replace(prior, out_of_time=True)
    if prior.name == "loglinear":
        prior = replace(prior, values=main_effects(Layout.of(cube), values, exposure_of(cube)))
    return replace(prior, values=signed(prior.values, system))


def _from_series(cube: CubeData) -> Floats:
    """Two rows: each series' own mean, and its interpolation. Main effects stand in for none."""
    layout, values = Layout.of(cube), cube.figures.intervals.printed[: cube.cell_count]
    priors, missing = np.tile(main_effects(layout, values, exposure_of(cube)), (2, 1)), cube.missing
    if layout.time is not None and not missing.all():
        layout = with_absent_zeros(layout, missing)
        padded = np.append(values, np.zeros(layout.cells - len(values)))
        series = Neighbours(layout.fibres[layout.time or 0], ~np.isnan(padded))
        found = series.simple_priors(np.nan_to_num(padded), np.flatnonzero(missing))
        least = CONFIG.near_zero**2 * np.abs(priors).mean()
        priors[:, missing] = np.where(
            np.isnan(found), priors[:, missing], np.where(found, found, least)
        )
    return priors


def _learn(cube: CubeData, system: System) -> Prior | None:
    """The learned prior, or None where the totals leave no choice.

    Where main effects do as well it is named ``"loglinear"``, and only its errors are of use.
    """
    check_time()
    table = Observed.of(cube, system)
    if np.isnan(table.values).sum() <= CONFIG.least_open_share * table.hidden.sum():
        return None
    validation = CrossValidation(table)
    # The mixed model learns from subtotals too, but knows no order of labels nor similar slices.
    if suits_mixed_model(cube, system) and validation.favours_effects():
        return _prior(system, table, *fit_mixed_model(table))
    result = validation.run()
    mixer = CandidateMixer(table, result.forecast)
    weights = mixer.fit(result.trials, result.sample_weight)
    estimate, predicted = mixer.predict(weights), result.forecast.learned
    slopes = predicted.scale.slope(predicted.scale.forward(estimate))
    prior = _prior(system, table, result.forecast.cells, estimate, slopes * predicted.spread)
    simple = weights[Candidate.LOGLINEAR] >= CONFIG.loglinear_weight
    return replace(prior, name="loglinear") if simple else prior


def _prior(system: System, table: Observed, cells: Ints, estimate: Floats, errors: Floats) -> Prior:
    """The known values and the estimate of the other cells, none of them quite zero."""
    least = CONFIG.near_zero * errors
    own, listed = table.values[: len(table.cells)], table.cells[cells]
    values = np.full(system.cells, np.median(least))
    values[table.cells[own != 0]] = own[own != 0]
    values[listed] = np.where(np.abs(estimate) < least, least, estimate)
    std_errors = sums_by(listed, errors, len(values))
    return Prior(values, "learned", std_errors)
