"""Mix the candidate priors in the proportions that did best on held-out cells.

They are compared after meeting the totals. A forecast can be far better than main effects and
still lose there, if the totals carry all that it learned and it adds noise to what they leave open.
"""

from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import SolverError
from ..linear.arrays import Floats, Ints, Mask, mask_of, with_data
from ..linear.blocks import find_blocks
from ..linear.polytope import Polytope
from ..linear.propagation import Infeasible, propagate
from ..solving.engine import Engine
from ..solving.minimise import minimise
from ..solving.program import Entropy, Program
from .config import CONFIG, DEADLINE, check_time
from .cross_validation import Forecast
from .gaussian import condition
from .holdout import disclosing_subtotals
from .loglinear import SIZES
from .observed import Observed, pinned_within


class Candidate(IntEnum):
    """The first three are ``Forecast.simple``. All are raked to the totals but the last."""

    LOGLINEAR = 0
    OWN_MEAN = 1
    INTERPOLATION = 2
    FORECAST = 3
    CONDITIONED = 4


class CandidateMixer:
    """Weighs the candidates on trial forecasts, and mixes them for the unknown cells."""

    def __init__(self, table: Observed, forecast: Forecast) -> None:
        self._system, self._values, self._limits = table.system, table.values, table.limits
        self._known, self._forecast = ~np.isnan(table.values), forecast
        self._rarely_negative = bool(np.mean(table.values[self._known] < 0) < CONFIG.rare_negatives)

    def fit(self, trials: list[Forecast], sample_weight: Floats) -> Floats:
        """The weight of each candidate, from forecasts of known cells that were held out."""
        loglinear = np.eye(len(Candidate), dtype=float)[Candidate.LOGLINEAR, :]
        if not trials:
            return loglinear
        linked = sorted(map(self._beside_holes, trials), key=lambda each: len(each[0].cells))
        count = np.searchsorted(
            np.cumsum([len(part.cells) for part, _ in linked]), CONFIG.most_tried
        )
        parts, polytopes = zip(*linked[: int(count) or 1], strict=True)
        trial, polytope = Forecast.joined(list(parts)), side_by_side(list(polytopes))
        truth, judged = self._values[trial.cells], self._known[trial.cells]
        free = np.ones(len(truth), dtype=bool)
        with suppress(Infeasible):
            lower, upper, _ = propagate(polytope)
            free = ~pinned_within(lower, upper)
            rest = _without(polytope.with_bounds(lower, upper), ~free)
            polytope = rest.with_bounds(polytope.lower[free], polytope.upper[free])
        if np.count_nonzero(judged & free) >= CONFIG.fewest_open:
            part, scored = trial[free], judged[free]
            estimates = [self._estimate(each, part, polytope)[scored] for each in Candidate]
            judged &= free
        else:
            learned = trial.learned.scale.inverse(trial.learned.centre)[judged]
            estimates = [*trial.simple[:, judged], learned, learned]
        cells, errors = trial.cells[judged], np.array(estimates) - truth[judged]
        if np.abs(errors[Candidate.LOGLINEAR]).sum() <= CONFIG.exact * np.abs(truth[judged]).sum():
            return loglinear
        return _best_mix(errors, sample_weight[cells], cells)

    def predict(self, weights: Floats) -> Floats:
        """The candidates' mix for the unknown cells. Each meets the totals, so the mix does too."""
        used = [each for each in Candidate if weights[each] > 0.03]
        polytope = self._totals_over(self._forecast.cells)
        estimates = [self._estimate(each, self._forecast, polytope) for each in used]
        return np.average(estimates, axis=0, weights=weights[used])

    def _estimate(self, candidate: Candidate, forecast: Forecast, polytope: Polytope) -> Floats:
        predicted = forecast.learned.within(polytope.lower, polytope.upper)
        if candidate is Candidate.CONDITIONED:
            return condition(predicted, polytope, rarely_negative=self._rarely_negative)
        least = 0.1 * predicted.scale.unit * predicted.spread
        if candidate is Candidate.FORECAST:
            prior = predicted.scale.inverse(predicted.centre)
        elif candidate is Candidate.LOGLINEAR:
            prior = forecast.simple[candidate]
            return _raked(np.where(polytope.lower >= 0, np.abs(prior), prior), polytope)
        else:
            prior, least = forecast.simple[candidate], least / 100
        negative = (prior < -least) & (polytope.lower < 0)
        return _raked(np.where(negative, prior, np.maximum(prior, least)), polytope)

    def _beside_holes(self, held: Forecast) -> tuple[Forecast, Polytope]:
        """Held-out cells with the unknown ones that totals link to them, and those totals."""
        both = Forecast.joined([self._forecast, held])
        polytope = self._totals_over(both.cells)
        _, row_block, block = find_blocks(polytope.matrix)
        linked = block[len(self._forecast.cells) :]
        kept = np.flatnonzero(np.isin(block, linked))
        return both[kept], polytope.rows(np.isin(row_block, linked)).columns(kept)

    def _totals_over(self, cells: Ints) -> Polytope:
        """What the totals would say of some cells, if the known ones among them were hidden too."""
        system, values, held = self._system, self._values, cells[self._known[cells]]
        system = system.freed(disclosing_subtotals(system, ~self._known, held))
        low, high = self._limits
        system = system.limited(held, values[held].clip(max=low), values[held].clip(high))
        constant = (system.lower == system.upper) & ~mask_of(cells, system.count)
        view = system.cell_form(constant=constant)
        others = ~mask_of(cells, len(values))[view.columns]
        polytope = _without(view.polytope, others)
        return polytope.columns(np.searchsorted(view.columns[~others], cells))


def _raked(prior: Floats, polytope: Polytope) -> Floats:
    """What cross entropy makes of a prior; the prior itself where the totals need other signs."""
    signs = np.where(prior < 0, -1.0, 1.0)
    lower, upper = np.sort([signs * polytope.lower, signs * polytope.upper], axis=0).clip(0)
    matrix = with_data(polytope.matrix, polytope.matrix.data * signs[polytope.matrix.indices])
    flipped = replace(polytope, matrix=matrix, lower=lower, upper=upper)
    program = Program(flipped, distance=Entropy(np.abs(prior).clip(*SIZES)))
    with suppress(Infeasible, SolverError):
        return signs * minimise(program, Engine(deadline=DEADLINE.get())).point
    check_time()
    return prior.clip(polytope.lower, polytope.upper)


def _without(polytope: Polytope, columns: Mask) -> Polytope:
    """The set of the other columns, with each row widened by what these could add to it."""
    lower, upper = (np.where(columns, end, 0.0) for end in (polytope.lower, polytope.upper))
    rest = polytope.fixing(columns, (lower + upper) / 2)
    slack = polytope.sizes @ (upper - lower) / 2
    return replace(rest, row_lower=rest.row_lower - slack, row_upper=rest.row_upper + slack)


def _best_mix(errors: Floats, sample_weight: Floats, cells: Ints) -> Floats:
    """The weights that make a mix of the rows of errors smallest, averaged over resamplings.

    The average hedges: the less clearly one candidate wins, the more the others keep.
    """
    eighths = np.array(list(combinations_with_replacement(range(len(errors)), 8)))
    grid = np.eye(len(errors))[eighths].mean(axis=1)
    rng, size = np.random.default_rng(0), np.abs(errors).mean(axis=0)
    # Between absolute and relative error, so that a few large cells do not decide.
    weight = sample_weight / np.sqrt(size + size.mean() + 1e-300)
    # Poisson sampling in proportion to the loss keeps the cost bounded.
    share = weight * size / (weight @ size + 1e-300)
    probability = np.minimum(CONFIG.fewest_sampled * share, 1)
    kept = np.flatnonzero(rng.random(len(size)) < probability)
    losses = np.abs(grid @ errors[:, kept]) * (weight[kept] / probability[kept])
    which, distinct = pd.factorize(cells[kept])  # a cell tried twice is drawn as one
    draws = rng.exponential(size=(len(distinct), CONFIG.resamples))[which]
    weights: Floats = grid[np.argmin(losses @ draws, axis=0)].mean(axis=0)
    return weights


def side_by_side(polytopes: list[Polytope]) -> Polytope:
    """Independent problems as one, which is quicker to solve than each in turn."""
    limits = [(p.row_lower, p.row_upper, p.lower, p.upper, p.error) for p in polytopes]
    matrix = sparse.block_diag([polytope.matrix for polytope in polytopes], format="csr")
    return Polytope(matrix, *(np.concatenate(part) for part in zip(*limits, strict=True)))
