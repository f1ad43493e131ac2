"""The distribution of an estimate's errors, and its calibration on trials.

A draw adds errors to the estimate, then moves to the nearest table that meets the constraints, by
least squares weighted by the errors' variances. An error is its cell's standard error times a
standardised one. Those follow a Gaussian copula, whose margins are the trials' own errors. Their
scale and correlation are then adjusted until draws for the trials behave as the trials' truths did.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..conflicts.elastic import Relaxation
from ..cube.data import CubeData
from ..estimation import Estimate
from ..estimation.objectives import ObjectiveBuilder
from ..linear.arrays import Floats, Ints
from ..linear.presolve import Pinned
from ..modeling.variables import Variables
from ..priors.candidates import side_by_side
from ..priors.design import Grouping, Layout
from ..solving.engine import Engine
from ..solving.minimise import minimise
from ..solving.program import Kind, Program, Squares
from .correlation import VarianceComponents, error_terms
from .margins import Cells, Margin
from .std_errors import posterior_std_errors, prior_std_errors
from .trials import Trial, families

MOST_PAIRED = 15_000  # held-out cells from which correlations are estimated
DRAWS = 19  # for each trial in each round, so that 90% ranges are what is calibrated
ROUNDS = 3
MOST_TOGETHER = 20_000  # cells
CAUTION = 0.5  # standard deviations
HELD_AT_ZERO = 30  # standard errors below zero at which a cell is aimed, so that it stays there
LEAST_FACTOR = 1e-3  # of a size's estimate, under which no ratio to it is taken


@dataclass(frozen=True)
class ErrorModel:
    """One family's errors: each measure's margin, and each term's share of the copula."""

    margins: list[Margin]
    variances: Floats


@dataclass(frozen=True)
class _Family:
    """The open cells of one family of measures, as columns of a sampler."""

    columns: Ints
    measures: Ints
    count: int  # of measures
    terms: list[list[Ints]]
    groups: list[Grouping]


class Sampler:
    """Draws the ``cells`` that the constraints of an estimate leave open.

    Where a measure's size is another, its own error is that of the ratio, and it also follows the
    size's draw.
    """

    def __init__(self, estimate: Estimate, like: Estimate, engine: Engine) -> None:
        """``like`` is the estimate of the real holes, for which a trial's stands in."""
        variables, self._engine = like.problem.variables, engine.for_side(Kind.SQUARES)
        # Rounded or reconciled figures stay where the estimate has them.
        known = np.flatnonzero(
            ~np.isnan(estimate.problem.variables.limits.printed[: variables.cell_count])
        )
        system = estimate.reconciled.limited(known, estimate.cells[known], estimate.cells[known])
        builder = ObjectiveBuilder(Relaxation(system, estimate.values), engine)
        self.cells = builder.view.columns[builder.pinned.columns]
        self.centre, self._polytope = estimate.cells[self.cells], builder.pinned.polytope
        self._own = prior_std_errors(estimate)[self.cells]
        self._followers, size = self._sized(variables), np.zeros(len(self.cells))
        self._whole = self._own.copy()
        for columns, bases in self._followers:
            inherited = self._whole[bases] * self.centre[columns] / self.centre[bases]
            self._whole[columns] = np.hypot(self._own[columns], inherited)
        self.std_errors = (
            posterior_std_errors(self._whole, self._polytope) * self._own / self._whole
        )
        self.families = []
        for family in families(variables):
            spans = [variables.cells_of(cube) for cube in family]
            owner = np.full(len(self.cells), -1)
            for at, span in enumerate(spans):
                own = (span.start <= self.cells) & (self.cells < span.stop)
                owner[own] = at
                size[own] = np.abs(self.centre[own]) / (np.abs(like.cells[span]).mean() or 1.0)
            columns = np.flatnonzero(owner >= 0)
            cells = self.cells[columns] - np.take([span.start for span in spans], owner[columns])
            terms = error_terms(Layout.of(family[0]), cells, owner[columns], len(family))
            groups = [Grouping.by(term, len(cells)) for term in terms]
            self.families.append(_Family(columns, owner[columns], len(family), terms, groups))
        self.traits = Cells(self.centre / self._own, size, self._polytope.lower == 0)

    def draw(self, models: list[ErrorModel], rng: np.random.Generator, count: int = 1) -> Floats:
        """Rows of values of the open cells that meet the constraints."""
        if not len(self.cells):
            return np.empty((count, 0))
        # Small problems are solved side by side, as a call costs more than any one of them.
        together = count if count * len(self.cells) <= MOST_TOGETHER else 1
        polytope = side_by_side([self._polytope] * together) if together > 1 else self._polytope
        weights, witness = np.tile([self._whole**-2, self.centre], together)
        presolved = Pinned(polytope, np.arange(polytope.shape[0]), np.arange(len(witness)), witness)
        rows = []
        for _ in range(count // together):
            wanted = np.concatenate([self._perturbed(models, rng) for _ in range(together)])
            program = Program(polytope, distance=Squares(wanted, weights))
            rows.append(minimise(program, self._engine, witness, presolved).point)
        return np.reshape(rows, (count, -1))

    def _perturbed(self, models: list[ErrorModel], rng: np.random.Generator) -> Floats:
        """The estimate with errors drawn from the models, before the totals are consulted."""
        errors, zero = np.zeros(len(self.cells)), np.zeros(len(self.cells), dtype=bool)
        for family, model in zip(self.families, models, strict=True):
            normal = rng.normal(0, np.sqrt(1 - model.variances.sum()), len(family.columns))
            for term in np.flatnonzero(model.variances):
                groups, spread = family.groups[term], np.sqrt(model.variances[term])
                normal += rng.normal(0, spread, groups.count)[groups.of_cell]
            for measure, margin in enumerate(model.margins):
                at = family.columns[own := family.measures == measure]
                errors[at], zero[at] = margin.at(self.traits[at], ndtr(normal[own]))
        polytope = self._polytope
        wanted = np.where(zero, 0.0, self.centre + self._own * errors)
        wanted = wanted.clip(polytope.lower, polytope.upper)
        for columns, bases in self._followers:
            wanted[columns] *= wanted[bases] / self.centre[bases]
            zero[columns] |= zero[bases]
        wanted[zero] = -HELD_AT_ZERO * self._whole[zero]
        return wanted

    def own_errors(self, values: Floats) -> Floats:
        """The open cells' departures from the estimate, once their sizes are allowed for."""
        errors = values - self.centre
        for columns, bases in self._followers:
            factors = values[bases] / self.centre[bases]
            rescaled = values[columns] / factors.clip(LEAST_FACTOR)
            errors[columns] = np.where(factors > LEAST_FACTOR, rescaled - self.centre[columns], 0.0)
        return errors

    def _sized(self, variables: Variables) -> list[tuple[Ints, Ints]]:
        """The columns of each measure whose size is another, and that one's. Sizes come first."""

        def depth(cube: CubeData) -> int:
            return 1 + depth(cube.size) if isinstance(cube.size, CubeData) else 0

        place, pairs = np.full(variables.cell_count, -1), []
        place[self.cells] = np.arange(len(self.cells))
        for cube in sorted(variables.cubes, key=depth):
            if isinstance(base := cube.size, CubeData) and base in variables.cubes:
                columns, of_base = place[variables.cells_of(cube)], place[variables.cells_of(base)]
                bases = np.nan_to_num(cube.matched(base, of_base + 1.0)).astype(int) - 1
                usable = (columns >= 0) & (bases >= 0) & (self.centre[bases] > 0)
                pairs.append((columns[usable], bases[usable]))
        return pairs


class _HeldOut:
    """The held-out cells of one family that the totals left open, over all the trials."""

    def __init__(self, at: int, trials: list[Trial], samplers: list[Sampler]) -> None:
        self._columns, truths, measures, terms = [], [], [], []
        for number, (trial, sampler) in enumerate(zip(trials, samplers, strict=True)):
            family, values = sampler.families[at], trial.estimate.cells.copy()
            values[trial.cells] = trial.truth
            scored = trial.cells[trial.open | (trial.truth == 0)]
            places = np.flatnonzero(np.isin(sampler.cells[family.columns], scored))
            self._columns.append(family.columns[places])
            truths.append(values[sampler.cells])
            measures.append(family.measures[places])
            numbers = np.full(len(places), number)
            terms.append([[numbers, *(c[places] for c in term)] for term in family.terms])
        self._errors = self.gather([s.own_errors(t) for s, t in zip(samplers, truths, strict=True)])
        self._std_errors = self.gather([sampler.std_errors for sampler in samplers])
        traits = zip(*(vars(sampler.traits).values() for sampler in samplers), strict=True)
        self._traits = Cells(*map(self.gather, traits))
        self._zero = (self.gather(truths) == 0) & self._traits.may_be_zero
        self._of_measure = np.concatenate(measures) == np.arange(family.count)[:, None]
        # Sums are mostly made of large cells, but a few of those would be too small a sample.
        weights, self._units = np.sqrt(self._std_errors), self._std_errors.copy()
        for own in filter(np.any, self._of_measure):
            weights[own] /= weights[own].mean()
            self._units[own] *= np.quantile(np.abs(self._errors / self._std_errors)[own], 0.9) or 1
        self._paired = np.sort(np.argsort(-weights, kind="stable")[:MOST_PAIRED])
        self._components = VarianceComponents(
            [
                [np.concatenate(c)[self._paired] for c in zip(*term, strict=True)]
                for term in zip(*terms, strict=True)
            ],
            weights[self._paired],
        )

    def gather(self, arrays: Sequence[Any]) -> Any:
        """These cells' values, from one array over the columns of each trial's sampler."""
        return np.hstack([a[..., c] for a, c in zip(arrays, self._columns, strict=True)])

    def first_model(self) -> ErrorModel:
        """Independent errors like those of these cells."""
        errors = self._errors / self._std_errors
        margins = [Margin.fit(self._traits[m], errors[m], self._zero[m]) for m in self._of_measure]
        return ErrorModel(margins, np.zeros(self._components.count))

    def improved(self, model: ErrorModel, drawn: Floats) -> ErrorModel:
        """A model whose draws are more like the truth, given rows of errors drawn from this one."""
        if not len(self._errors):
            return model
        margins = [
            margin.rescaled(self._traits[m], self._errors[m], drawn[:, m])
            for margin, m in zip(model.margins, self._of_measure & ~self._zero, strict=True)
        ]
        rows = (np.vstack([self._errors, drawn]) / self._units)[:, self._paired]
        truth, *moments = map(self._components.moments, rows)
        # A term with few groups is poorly known, and gets the benefit of its sampling error.
        shortfall = truth - np.mean(moments, axis=0) + CAUTION * np.std(moments, axis=0)
        return ErrorModel(margins, self._components.updated(model.variances, shortfall))


def calibrate(real: Estimate, trials: list[Trial], engine: Engine) -> list[ErrorModel]:
    """The model of each family's errors, by the method of simulated moments."""
    samplers = [Sampler(trial.estimate, real, engine) for trial in trials]
    held = [_HeldOut(at, trials, samplers) for at in range(len(samplers[0].families))]
    models, rng = [each.first_model() for each in held], np.random.default_rng(0)
    for _ in range(ROUNDS):
        drawn = [np.array(list(map(s.own_errors, s.draw(models, rng, DRAWS)))) for s in samplers]
        models = [
            each.improved(m, each.gather(drawn)) for each, m in zip(held, models, strict=True)
        ]
    return models
