"""One model of all the cells, fitted to every published figure at once, subtotals included.

    log(cell) = log(size) + slopes on log(size) + one random effect for each group that it is in

Where most cells are withheld, most of what a table says is in its subtotals. Through the effects,
a subtotal printed in one quarter or one area informs the same figure in the others, even if no
cell beneath it is printed anywhere. Each round is a Gauss-Newton step towards the likeliest
effects, and the first rounds also learn their variances.

Near a point, the logarithm of a sum is linear in those of its cells, with their shares J as slopes.
If the cells have covariance K, their likeliest change is K J' y, where the duals y solve
(J K J' + noise) y = residuals. K is never formed, so a step costs as much as the table is large.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints, Matrix, entry_rows, scaled_rows, squared, stacked, sums_by
from ..linear.system import System
from .config import CONFIG
from .design import Layout
from .gaussian import solve_roughly, truncate
from .loglinear import main_effects
from .nesting import Nesting
from .observed import Observed


def suits_mixed_model(cube: CubeData, system: System) -> bool:
    """Whether the table withholds subtotals, is large enough, and has no negative cell."""
    rows, printed = cube.figures.of_row, cube.figures.intervals.printed
    return bool(
        np.isnan(printed[rows[rows >= cube.cell_count]]).any()
        and np.count_nonzero(printed > 0) >= CONFIG.fewest_figures
        and sum(dimension.size > 1 for dimension in cube.dimensions) <= CONFIG.most_dimensions
        and system.lower[: system.cells].min() >= 0
    )


def fit_mixed_model(table: Observed, start: Floats | None = None) -> tuple[Ints, Floats, Floats]:
    """The unknown cells, their expected values, and their typical errors.

    Known zeros are left out: the model is of how large a cell is, given that it is not zero.
    From a ``start`` near the answer, with a value for each cell, a few rounds are enough.
    """
    layout, values, exposure, system = table.layout, table.values, table.exposure, table.system
    cells = np.flatnonzero(values != 0)
    nesting = Nesting(layout, cells)
    unknown, measurements = np.isnan(values[cells]), Measurements.of(system, values, cells)
    sizes = np.ones(len(cells)) if exposure is None else exposure[cells]
    covariates = _covariates(layout, cells, np.log(sizes))
    guess = (main_effects(layout, values, exposure) if start is None else start)[cells]
    rounds = CONFIG.minres_steps if start is None else CONFIG.warm_steps
    point = measurements.approached(np.where(unknown, guess, values[cells]))
    base = np.log(sizes) + np.log(point / sizes).mean()

    variances, stretch = Variances.first(nesting, sizes), np.ones(len(nesting.counts))
    duals = sample_duals = np.zeros(len(measurements.lower))
    for turn, steps in enumerate(rounds):
        usual = variances.of_groups()
        effects = Effects(nesting, covariates, np.minimum(usual * stretch, CONFIG.widest_effect))
        linear = Linearisation(effects, measurements, point)
        # Sums add up means, and a logarithm with variance v has its mean v / 2 above its median.
        unseen = nesting.over_groups(effects.variances * (1 - linear.measured))
        ahead = np.log(point) - (base + unseen / 2)
        duals, gradient = linear.solve(linear.residuals + linear.shares @ ahead, duals, steps)
        step = (effects.moved_by(gradient) - ahead).clip(-1, 1)
        point = point * np.exp(step * CONFIG.step_length)

        seen = nesting.over_cells(gradient) ** 2
        if turn < min(CONFIG.learning_rounds, len(rounds) - 1):
            # A table drawn from the model shows how large the gradients are when it is right.
            sample = linear.shares @ effects.sample()
            sample_duals, gradient = linear.solve(sample, sample_duals, steps)
            expected = nesting.over_cells(gradient) ** 2
            variances = variances.updated(seen * stretch, expected * stretch)
        if turn >= CONFIG.tails_from:
            # Student's distribution is a normal one whose variance grows with the effect found.
            found = seen * effects.variances**2 / usual
            stretch = (CONFIG.tail_freedom + found) / (CONFIG.tail_freedom + linear.measured / 2)
    errors = point * np.sqrt(2 / np.pi * effects.own_variances())
    return cells[unknown], point[unknown], errors[unknown]


def _covariates(layout: Layout, places: Ints, log_size: Floats) -> Floats:
    """Size against all cells, and against each fibre: a unit that joins a series may be small."""
    rows = [log_size - log_size.mean()]
    for fibres in layout.fibres:
        fibre = fibres.groups.of_cell[places]
        rows.append(log_size - np.bincount(fibre, log_size)[fibre] / np.bincount(fibre)[fibre])
    return np.array(rows)


@dataclass(frozen=True)
class Effects:
    """A cell's logarithm is the sum of its groups' effects, and of slopes times its covariates."""

    nesting: Nesting
    covariates: Floats  # one row for each slope
    variances: Floats  # one for each group

    def moved_by(self, gradient: Floats) -> Floats:
        """K times a gradient on each cell."""
        effects = self.variances * self.nesting.over_cells(gradient)
        return self._logarithms(effects, CONFIG.slope_variance * (self.covariates @ gradient))

    def sample(self) -> Floats:
        """Logarithms with covariance K, from the same random signs every time."""
        variances = np.append(self.variances, np.full(len(self.covariates), CONFIG.slope_variance))
        bits = np.random.default_rng(0).integers(0, 2, len(variances))
        drawn = np.sqrt(variances) * (2.0 * bits - 1)
        return self._logarithms(drawn[: len(self.variances)], drawn[len(self.variances) :])

    def own_variances(self) -> Floats:
        """Each cell's variance, if those of its groups were shared out among their cells."""
        return self.nesting.over_groups(self.variances / self.nesting.counts)

    def _logarithms(self, effects: Floats, slopes: Floats) -> Floats:
        logarithms: Floats = self.nesting.over_groups(effects) + slopes @ self.covariates
        return logarithms


class Linearisation:
    """The measurements near a point, as linear equations in the effects.

    Duals come and go divided by their sums. In that form they still fit when the point has moved,
    so that one round's duals can start the next one's search.

    Attributes:
        measured: For each group, how far its effect is seen: its largest share of a sum, less the
            part of that measurement which is noise.
        residuals: By what share each sum is measured to be higher than at the point.
    """

    def __init__(self, effects: Effects, measurements: Measurements, point: Floats) -> None:
        self._effects = effects
        self._sums, self.shares = measurements.shares(point)
        self._across = self.shares.T.tocsr()
        variances = CONFIG.sum_inflation * (squared(self.shares) @ effects.own_variances())
        self.residuals, self._noise = measurements.residuals(self._sums, variances)
        by_group = self.shares @ effects.nesting.members
        self._diagonal = squared(by_group) @ effects.variances + self._noise
        self.measured = np.zeros(len(effects.variances))
        signal = (1 - self._noise / self._diagonal)[entry_rows(by_group)]
        np.maximum.at(self.measured, by_group.indices, by_group.data.clip(0, 1) * signal)

    def solve(self, residuals: Floats, start: Floats, steps: int) -> tuple[Floats, Floats]:
        """The duals y that explain some residuals, and their gradient J' y on each cell."""
        duals = solve_roughly(self._times, self._diagonal, residuals, start * self._sums, steps)
        return duals / self._sums, self._across @ duals

    def _times(self, duals: Floats) -> Floats:
        moved: Floats = self.shares @ self._effects.moved_by(self._across @ duals)
        return moved + self._noise * duals


@dataclass(frozen=True)
class Measurements:
    """Positive sums of positive cells, each within limits. A known cell is a sum of one."""

    matrix: Matrix
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, system: System, values: Floats, cells: Ints) -> Measurements:
        """What is said of ``cells``: all those whose ``values`` are positive or NaN."""
        view, known = system.cell_form(), ~np.isnan(values)
        totals = view.polytope.fixing(known[view.columns], values[view.columns])
        itself = sparse.eye_array(len(cells), format="csr")
        free = np.searchsorted(cells, view.columns[~known[view.columns]])
        over_cells = totals.matrix @ itself[free]
        matrix = stacked([over_cells, itself], len(cells))
        low, high = np.where(
            known[cells], values[cells], [system.lower[cells], system.upper[cells]]
        )
        lower, upper = np.append(totals.row_lower, low).clip(0), np.append(totals.row_upper, high)
        # A difference of cells has no logarithm. Such rows are left to the solver.
        signs = matrix.sign().sum(axis=1)
        sums = (signs > 0) & (signs == np.diff(matrix.indptr))
        kept = sums & (upper > 0) & ((lower > 0) | np.isfinite(upper))
        return cls(matrix[kept], lower[kept], upper[kept])

    def approached(self, point: Floats, sweeps: int = 20) -> Floats:
        """A point nearer the limits: each cell takes the mean factor that its sums need."""
        across = self.matrix.T.tocsr()
        mean = scaled_rows(across, 1 / across.sum(axis=1).clip(1e-300))
        for _ in range(sweeps):
            sums = self.matrix @ point
            point = point * np.exp(mean @ np.log(sums.clip(self.lower, self.upper) / sums))
        return point

    def shares(self, point: Floats) -> tuple[Floats, Matrix]:
        """Each sum, and its cells' shares of it: the slopes of its logarithm in theirs."""
        matrix, sums = self.matrix, self.matrix @ point
        return sums, scaled_rows(matrix @ sparse.diags_array(point), 1 / sums)

    def residuals(self, sums: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """By what share each sum is measured to be higher, and the variance of that measurement.

        A range is the measurement that would narrow a logarithm with ``variances`` as it does.
        """
        ranged = self.upper - self.lower > CONFIG.narrow_range * self.lower
        residuals, noise = self.lower / sums - 1, np.full(len(sums), CONFIG.figure_noise)
        with np.errstate(divide="ignore"):
            low, high = (np.log(end[ranged] / sums[ranged]) for end in (self.lower, self.upper))
        median, kept = truncate(np.zeros(len(low)), np.sqrt(variances[ranged]), low, high)
        left = kept.clip(0, 0.99) ** 2
        residuals[ranged] = median / (1 - left)
        noise[ranged] += variances[ranged] * left / (1 - left)
        return residuals, noise


@dataclass(frozen=True)
class Variances:
    """In each term, an effect's variance is a constant times a power of its group's size.

    A large group averages over many units, so the power lies between -1 and 0. Terms share it if
    they differ only in how deep they go. There is an entry for each group of each term.
    """

    group: Ints
    term: Ints
    log_size: Floats
    family: Ints  # for each term: which slope it takes
    levels: Floats
    slopes: Floats

    @classmethod
    def first(cls, nesting: Nesting, sizes: Floats) -> Variances:
        """Variances that are the same in every term, given the size of each cell."""
        group, terms = np.concatenate(nesting.groups), len(nesting.groups)
        term = np.repeat(np.arange(terms), [len(groups) for groups in nesting.groups])
        log_size = np.log(nesting.over_cells(sizes))[group]
        log_size -= (np.bincount(term, log_size) / np.bincount(term))[term]
        depths = np.array(nesting.depths)
        split = np.delete(depths, depths[0].argmax(), axis=1) > 0
        family = pd.factorize(split @ 2 ** np.arange(split.shape[1]))[0]
        levels = np.full(terms, np.log(CONFIG.first_variance / terms))
        return cls(group, term, log_size, family, levels, np.full(terms, CONFIG.first_slope))

    def of_groups(self) -> Floats:
        """The variance of each group's effect, over all the terms that it belongs to."""
        return sums_by(self.group, self._entries(), 0)

    def updated(self, seen: Floats, expected: Floats) -> Variances:
        """One step towards the variances of greatest marginal likelihood.

        The likelihood's slope in a group's variance is half of ``seen - expected``: the squared
        gradient of the figures on its effect, less what that would be if the variances were right.
        """
        entries, term = self._entries(), self.term
        seen, expected = seen[self.group] * entries, expected[self.group] * entries

        def by_term(values: Floats) -> Floats:
            return sums_by(term, values, len(self.levels))

        def by_family(values: Floats) -> Floats:
            return sums_by(self.family, by_term(values), 0)[self.family]

        ratios = (by_term(seen) + CONFIG.level_damping) / (by_term(expected) + CONFIG.level_damping)
        # A slope turns about the size at which most is measured, so that it leaves levels alone.
        pivots = by_term(expected * self.log_size) / by_term(expected).clip(1e-9)
        arms = self.log_size - pivots[term]
        turns = by_family((seen / ratios[term] - expected) * arms)
        turns /= by_family(expected * arms**2) + CONFIG.slope_damping
        slopes = (self.slopes + turns).clip(-1, 0)
        levels = self.levels + np.log(ratios).clip(-2, 2) - (slopes - self.slopes) * pivots
        return replace(self, levels=levels, slopes=slopes)

    def _entries(self) -> Floats:
        logs = self.levels[self.term] + self.slopes[self.term] * self.log_size
        entries: Floats = np.exp(logs.clip(*CONFIG.log_variance_limits))
        return entries
