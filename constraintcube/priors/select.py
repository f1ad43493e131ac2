"""Fit a prior by name. For ``"auto"``, choose the model that suits the table."""

import time
from dataclasses import dataclass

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
from .observed import Observed

PRIORS = ("auto", "loglinear", "mean")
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
    system, values = evidence.system, cube.figures.intervals.printed[: cube.cell_count]
    if name == "mean":
        return Prior(signed(np.full(len(values), known_mean(cube) or 1.0), system), name)
    out_of_time = False
    needed = max(CONFIG.fewest_known, CONFIG.least_known_share * len(values))
    if name == "auto" and np.count_nonzero(np.abs(values) > 0) >= needed:
        deadline = time.time() + TIME_SHARE * evidence.engine.time_left
        try:
            # The matrices are small, and idle threads spin when the cores are busy.
            with DEADLINE.set(deadline), threadpool_limits(1):
                if learned := _learn(cube, system):
                    return learned
        except TimeoutError:
            out_of_time = True
    fitted = main_effects(Layout.of(cube), values, exposure_of(cube))
    return Prior(signed(fitted, system), "loglinear", out_of_time=out_of_time)


def _learn(cube: CubeData, system: System) -> Prior | None:
    """The learned prior, or None where the totals leave no choice or main effects do as well."""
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
    if weights[Candidate.LOGLINEAR] >= CONFIG.loglinear_weight:
        return None
    estimate, predicted = mixer.predict(weights), result.forecast.learned
    slopes = predicted.scale.slope(predicted.scale.forward(estimate))
    return _prior(system, table, result.forecast.cells, estimate, slopes * predicted.spread)


def _prior(system: System, table: Observed, cells: Ints, estimate: Floats, errors: Floats) -> Prior:
    """The known values and the estimate of the other cells, none of them quite zero."""
    least = CONFIG.near_zero * errors
    own, listed = table.values[: len(table.cells)], table.cells[cells]
    values = np.full(system.cells, np.median(least))
    values[table.cells[own != 0]] = own[own != 0]
    values[listed] = np.where(np.abs(estimate) < least, least, estimate)
    std_errors = sums_by(listed, errors, len(values))
    return Prior(signed(values, system), "learned", std_errors)
