"""The distribution of an estimate's errors, and its calibration on trials.

A draw adds errors to the estimate, then moves to the nearest table that meets the constraints, by
least squares weighted by the errors' variances. An error is its cell's standard error times a
standardised one. Those follow a Gaussian copula, whose margins are the trials' own errors. Their
scale and correlation are then adjusted until draws for the trials behave as the trials' truths did.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri

from ..conflicts.elastic import Relaxation
from ..estimation import Estimate
from ..estimation.objectives import ObjectiveBuilder
from ..linear.arrays import Floats, Ints, Mask
from ..linear.presolve import Pinned
from ..priors.design import Grouping, Layout
from ..solving.engine import Engine
from ..solving.minimise import minimise
from ..solving.program import Kind, Program, Squares
from .correlation import VarianceComponents, error_terms
from .std_errors import posterior_std_errors, prior_std_errors
from .trials import Trial, families

PER_BAND = 200  # held-out cells that it takes to calibrate a band on its own
MOST_BANDS = 6
MOST_PAIRED = 15_000  # held-out cells from which correlations are estimated
DRAWS = 19  # the least and the most of 19 draws hold a further one nine times in ten
ROUNDS = 3
CAUTION = 0.5  # standard deviations
PROBABILITIES = np.linspace(0, 1, 1001)
FARTHEST = 5  # times the ninth decile, past which an error is put down to a poor standard error
HELD_AT_ZERO = 30  # standard errors below zero at which a cell is aimed, so that it stays there


@dataclass(frozen=True)
class ErrorModel:
    """The standardised errors of one family of measures.

    Attributes:
        signal_cuts: Split cells into bands by their estimate over its standard error, on which
            the skewness depends.
        margins: For each such band, the quantiles of the error of a cell that is not zero.
        zeros: Two rows: relative sizes of estimates, and the probability of a zero at each.
        size_cuts: Split cells into bands by their relative size, each with one of ``scales``.
        variances: The share of the copula's variance that each of ``error_terms`` has.
    """

    signal_cuts: Floats
    margins: Floats
    zeros: Floats
    size_cuts: Floats
    scales: Floats
    variances: Floats


@dataclass(frozen=True)
class _Family:
    """The open cells of one family of measures, as columns of a sampler."""

    columns: Ints
    terms: list[list[Ints]]
    groups: list[Grouping]


class Sampler:
    """Draws the ``cells`` that the constraints of an estimate leave open."""

    def __init__(self, estimate: Estimate, like: Estimate, engine: Engine) -> None:
        """``like`` is the estimate of the real holes, for which a trial's stands in."""
        variables, self._engine = like.problem.variables, engine.for_side(Kind.SQUARES)
        # Rounded or reconciled figures stay where the estimate has them.
        known = np.flatnonzero(~estimate.problem.variables.missing)
        system = estimate.settled.limited(known, estimate.cells[known], estimate.cells[known])
        builder = ObjectiveBuilder(Relaxation(system, estimate.values), engine)
        self.cells = builder.view.columns[builder.pinned.columns]
        self.centre, self._polytope = estimate.cells[self.cells], builder.pinned.polytope
        self._before = prior_std_errors(estimate)[self.cells]
        self.std_errors = posterior_std_errors(self._before, self._polytope)
        self.signal, self.size = self.centre / self._before, np.zeros(len(self.cells))
        self.may_be_zero, self.families = self._polytope.lower == 0, []
        for family in families(variables):
            spans = [variables.cells_of(cube) for cube in family]
            owner = np.full(len(self.cells), -1)
            for at, span in enumerate(spans):
                own = (span.start <= self.cells) & (self.cells < span.stop)
                owner[own] = at
                self.size[own] = np.abs(self.centre[own]) / (np.abs(like.cells[span]).mean() or 1.0)
            columns = np.flatnonzero(owner >= 0)
            cells = self.cells[columns] - np.take([span.start for span in spans], owner[columns])
            terms = error_terms(Layout.of(family[0]), cells, owner[columns])
            groups = [Grouping.by(term, len(cells)) for term in terms]
            self.families.append(_Family(columns, terms, groups))

    def draw(self, models: list[ErrorModel], rng: np.random.Generator) -> Floats:
        """Values of the open cells that meet the constraints."""
        if not len(self.cells):
            return self.centre
        errors, zero = np.zeros(len(self.cells)), np.zeros(len(self.cells), dtype=bool)
        for family, model in zip(self.families, models, strict=True):
            at, signal = family.columns, self.signal[family.columns]
            normal = rng.normal(0, np.sqrt(1 - model.variances.sum()), len(at))
            for term in np.flatnonzero(model.variances):
                groups, spread = family.groups[term], np.sqrt(model.variances[term])
                normal += rng.normal(0, spread, groups.count)[groups.of_cell]
            # The lowest ranks are zeros, and the others are spread over the margin.
            ranks, zeros = (
                ndtr(normal),
                np.interp(self.size[at], *model.zeros) * self.may_be_zero[at],
            )
            zero[at], ranks = ranks < zeros, (ranks - zeros).clip(0) / (1 - zeros)
            places = np.rint(ranks * (len(PROBABILITIES) - 1)).astype(int)
            errors[at] = model.margins[np.searchsorted(model.signal_cuts, signal), places]
            errors[at] *= model.scales[np.searchsorted(model.size_cuts, self.size[at])]
        polytope = self._polytope
        wanted = (self.centre + self._before * errors).clip(polytope.lower, polytope.upper)
        wanted[zero] = -HELD_AT_ZERO * self._before[zero]
        program = Program(polytope, distance=Squares(wanted, self._before**-2))
        whole = Pinned(polytope, np.arange(polytope.shape[0]), np.arange(len(wanted)), wanted)
        return minimise(program, self._engine, self.centre, whole).point


class _HeldOut:
    """The held-out cells of one family that the totals left open, over all the trials."""

    def __init__(self, at: int, trials: list[Trial], samplers: list[Sampler]) -> None:
        self.columns, truths, terms = [], [], []
        for number, (trial, sampler) in enumerate(zip(trials, samplers, strict=True)):
            family = sampler.families[at]
            kept = trial.open | (trial.truth == 0)
            cells = sampler.cells[family.columns]
            _, held, places = np.intersect1d(trial.cells[kept], cells, return_indices=True)
            self.columns.append(family.columns[places])
            truths.append(trial.truth[kept][held])
            terms.append(
                [
                    [np.full(len(places), number), *(c[places] for c in term)]
                    for term in family.terms
                ]
            )
        centre, may_be_zero, self._std_errors, self._signal, self._size = (
            self.gather([getattr(sampler, name) for sampler in samplers])
            for name in ("centre", "may_be_zero", "std_errors", "signal", "size")
        )
        truth = np.concatenate(truths)
        self.errors, self._zero = truth - centre, (truth == 0) & (may_be_zero > 0)
        self._zeros = _zero_probabilities(self._size, self._zero)
        self._scaled = ~self._zero & (np.interp(self._size, *self._zeros) < 0.5)
        self._paired = np.sort(np.argsort(-self._std_errors, kind="stable")[:MOST_PAIRED])
        self._terms = [
            [np.concatenate(c)[self._paired] for c in zip(*term, strict=True)]
            for term in zip(*terms, strict=True)
        ]

    def gather(self, arrays: list[Floats]) -> Floats:
        """These cells' values, from one array over the columns of each trial's sampler."""
        return np.hstack([a[..., c] for a, c in zip(arrays, self.columns, strict=True)])

    def first_model(self) -> ErrorModel:
        """Independent errors like those of these cells; normal ones if there is no such cell."""
        standardised, signal = (
            (self.errors / self._std_errors)[~self._zero],
            self._signal[~self._zero],
        )
        if not len(signal):
            standardised, signal = ndtri(PROBABILITIES[1:-1]), np.zeros(len(PROBABILITIES) - 2)
        farthest = FARTHEST * np.quantile(np.abs(standardised), 0.9)
        standardised = standardised.clip(-farthest, farthest)
        signal_cuts, size_cuts = _cuts(signal), _cuts(self._size[self._scaled])
        bands = np.searchsorted(signal_cuts, signal)
        margins = [
            np.quantile(standardised[bands == band], PROBABILITIES, method="weibull")
            for band in range(len(signal_cuts) + 1)
        ]
        scales, variances = np.ones(len(size_cuts) + 1), np.zeros(len(self._terms))
        return ErrorModel(signal_cuts, np.array(margins), self._zeros, size_cuts, scales, variances)

    def improved(self, model: ErrorModel, drawn: Floats) -> ErrorModel:
        """A model whose draws are more like the truth, given rows of errors drawn from this one."""
        if not len(self.errors):
            return model
        reach = np.where(self.errors > 0, drawn.max(axis=0), -drawn.min(axis=0))
        needed = np.abs(self.errors) / np.maximum(reach, 1e-3 * np.abs(self.errors) + 1e-300)
        bands = np.where(self._scaled, np.searchsorted(model.size_cuts, self._size), -1)
        factors, level = np.ones(len(model.scales)), (DRAWS - 1) / (DRAWS + 1)
        for band in np.unique(bands[self._scaled]):
            factors[band] = np.quantile(needed[bands == band], level, method="weibull")
        truth, *draws = (
            np.vstack([self.errors, drawn])[:, self._paired] / self._std_errors[self._paired]
        )
        components = self._components
        moments = np.array([components.moments(each) for each in draws])
        # A term with few groups is poorly known, and gets the benefit of its sampling error.
        shortfall = components.moments(truth) - moments.mean(axis=0) + CAUTION * moments.std(axis=0)
        variances = components.updated(model.variances, shortfall)
        return replace(model, scales=model.scales * np.clip(factors, 0.5, 2), variances=variances)

    @cached_property
    def _components(self) -> VarianceComponents:
        # Sums are mostly made of large cells, but a few of those would be too small a sample.
        return VarianceComponents(self._terms, np.sqrt(self._std_errors[self._paired]))


def calibrate(real: Estimate, trials: list[Trial], engine: Engine) -> list[ErrorModel]:
    """The model of each family's errors, by the method of simulated moments."""
    samplers = [Sampler(trial.estimate, real, engine) for trial in trials]
    held = [_HeldOut(at, trials, samplers) for at in range(len(samplers[0].families))]
    models, rng = [each.first_model() for each in held], np.random.default_rng(0)
    for _ in range(ROUNDS):
        drawn = [np.array([s.draw(models, rng) - s.centre for _ in range(DRAWS)]) for s in samplers]
        models = [
            each.improved(m, each.gather(drawn)) for each, m in zip(held, models, strict=True)
        ]
    return models


def _zero_probabilities(size: Floats, zero: Mask) -> Floats:
    """Isotonic regression of being zero on the size, as two rows of points to interpolate."""
    if not zero.any():
        return np.zeros((2, 1))
    order = np.argsort(size, kind="stable")
    fit = isotonic_regression(zero[order].astype(float), increasing=False)
    starts, counts = fit.blocks[:-1], np.diff(fit.blocks)
    # No run of zeros, however long, proves that the next cell is one.
    probabilities = fit.x[starts] * counts / (counts + 1)
    ends = np.column_stack([starts, fit.blocks[1:] - 1]).ravel()
    return np.array([size[order][ends], probabilities.repeat(2)])


def _cuts(values: Floats) -> Floats:
    """Values that split the others into equal bands, none of them empty."""
    if (bands := min(len(values) // PER_BAND, MOST_BANDS)) < 2:
        return np.empty(0)
    cuts: Floats = np.unique(np.quantile(values, np.arange(1, bands) / bands, method="lower"))
    return cuts[cuts < values.max()]
