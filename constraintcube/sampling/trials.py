"""Copies of a problem in which further cells are hidden, the way that the real ones are."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ..cube.data import CubeData
from ..errors import InputError
from ..estimation import Estimate, SolveOptions, estimate
from ..linear.arrays import Floats, Ints, Mask, sums_by
from ..linear.keys import group_ids
from ..modeling.problem import Problem, compile_problem
from ..modeling.variables import Variables
from ..priors.design import Layout
from ..priors.holdout import (
    disclosing_subtotals,
    draw_cells,
    find_edge,
    find_shapes,
    odds_of_hiding,
)
from ..solving.engine import Engine

RANGES_TRIED = 30  # missing cells whose limits a newly hidden cell may borrow
ENOUGH = 1000  # cells, neither pinned nor zero, after which no further trial is run
MOST_TRIALS = 12
MOST_CELLS = 70_000  # of the table, summed over the trials


@dataclass(frozen=True)
class Trial:
    """The estimate of a problem in which some known ``cells`` were hidden too."""

    estimate: Estimate
    cells: Ints
    truth: Floats

    @property
    def open(self) -> Mask:
        """Which cells the totals left open. A prior is never exactly right, not even at zero."""
        errors = np.abs(self.estimate.cells[self.cells] - self.truth)
        return errors > 1e-9 * np.abs(self.truth) + 1e-12 * np.abs(self.truth).mean()


def check_trials(problem: Problem, seed: int, what: str) -> None:
    """Refuse a model on which no trial can be run. ``what`` names the caller in the message."""
    if not isinstance(seed, Integral) or isinstance(seed, bool) or seed < 0:
        raise InputError(f"seed is a whole number from 0 up, not {seed!r}.")
    if problem.discrete:
        raise InputError(
            f"{what} cannot take a model with unlabeled records, or with an extreme that needs a "
            "choice of cell. Make a cube of the solution's labels, or leave the extreme out."
        )
    for family in families(problem.variables):
        if (known := np.count_nonzero(~_any_missing(family))) < 2:
            raise InputError(
                f"{what} hides known cells, and {family[0].measure} has {known or 'none'}. "
                "Use model.bounds() for what the totals alone guarantee."
            )


def run_trials(
    real: Estimate,
    options: SolveOptions,
    engine: Engine,
    *,
    share: float,
    repeats: int | None,
    seed: int,
    most: int = MOST_TRIALS,
) -> Iterator[Trial]:
    """Hide a share of the known cells and estimate them: so many times, or often enough."""
    hider = Hider(real.problem, real.cells, seed)
    repeats = 1 if hider.fixed else repeats
    most, seen = min(max(MOST_CELLS // len(real.cells), 1), most), 0
    for _ in range(repeats or most):
        problem, figures = hider.draw(share)
        cells = figures[figures < len(real.cells)]
        truth = real.problem.variables.limits.printed[cells]
        yield (trial := Trial(estimate(problem, options, engine), cells, truth))
        seen += int(np.sum(trial.open & (trial.truth != 0)))
        if seen >= ENOUGH and not repeats:
            return


def families(variables: Variables) -> list[list[CubeData]]:
    """The measures that have holes, in sets that have the same figures and go missing together."""
    found: list[list[CubeData]] = []
    for cube in [cube for cube in variables.cubes if cube.missing.any()] or variables.cubes:
        family = next((each for each in found if _lost_together(each[0], cube)), None)
        if family is None:
            found.append([cube])
        else:
            family.append(cube)
    return found


def _lost_together(one: CubeData, other: CubeData) -> bool:
    keys = one.figures.sums.keys, other.figures.sums.keys
    if one.dims != other.dims or one.cell_count != other.cell_count or not np.array_equal(*keys):
        return False
    return bool(2 * np.sum(one.missing & other.missing) >= np.sum(one.missing | other.missing))


def _any_missing(family: list[CubeData]) -> Mask:
    return np.asarray(np.any([cube.missing for cube in family], axis=0))


class Hider:
    """Hides further figures of a problem, given an estimate of its missing cells."""

    def __init__(self, problem: Problem, estimate: Floats, seed: int) -> None:
        self._problem, self._rng = problem, np.random.default_rng(seed)
        variables = problem.variables
        self._patterns = [
            (family, _Pattern(family, estimate[variables.cells_of(family[0])]))
            for family in families(variables)
        ]

    @property
    def fixed(self) -> bool:
        """Whether every draw hides the same cells: those next to the first or last periods."""
        return all(pattern.edge for _, pattern in self._patterns)

    def draw(self, share: float) -> tuple[Problem, Ints]:
        """The problem with about a share of the known cells hidden, and the figures that were."""
        variables, rng = self._problem.variables, self._rng
        copies, hidden = {cube: cube.replaced(unit=0.0) for cube in variables.cubes}, []
        for family, pattern in self._patterns:
            cells, subtotals = pattern.draw(share, rng)
            unbounded = np.full((2, len(subtotals)), [[-np.inf], [np.inf]])
            figures = np.append(cells, subtotals)
            for cube in family:
                limits = np.hstack([_borrowed_limits(cube, cells, rng), unbounded])
                copies[cube] = cube.with_hidden(figures, *limits)
                hidden.append(variables.numbers(cube, figures))
        return compile_problem(_relinked(copies), self._problem.given), np.concatenate(hidden)


def _relinked(copies: dict[CubeData, CubeData]) -> Variables:
    """The copies, each of whose size is the copy of the measure that was its size."""
    linked: dict[CubeData, CubeData] = {}

    def link(cube: CubeData) -> CubeData:
        if cube not in linked:
            linked[cube] = copies[cube]
            if isinstance(cube.size, CubeData) and cube.size in copies:
                linked[cube] = copies[cube].replaced(size=link(cube.size))
        return linked[cube]

    return Variables(tuple(map(link, copies)))


class _Pattern:
    """How the figures of some measures go missing: in which shapes, and of which sizes."""

    def __init__(self, family: list[CubeData], estimate: Floats) -> None:
        self._cube, self._missing = cube, missing = family[0], _any_missing(family)
        self._layout = layout = Layout.of(cube)
        self._shapes, self.edge = find_shapes(layout, missing), find_edge(layout, missing)
        self._system = compile_problem(Variables((cube,)), ()).system
        sizes, known = np.abs(estimate), ~missing
        # An estimate is never quite zero, but would rank above every true zero.
        sizes[sizes < sizes[known & (sizes > 0)].min(initial=np.inf) / 2] = 0.0
        self._odds = known.astype(float)
        if missing.any():
            # Estimates vary less than true values. A curve would take that for a lean to middling
            # cells, which are the easiest.
            known_sizes = sizes[known]
            self._odds[known] = odds_of_hiding(
                known_sizes, sizes[missing], known_sizes, curved=False
            )

    def draw(self, share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Known cells, and published subtotals."""
        known = ~self._missing
        if self.edge:
            cells = np.flatnonzero(self.edge.window(0)[0] & known)
        else:
            cells = draw_cells(self._shapes, self._odds, max(round(share * known.sum()), 1), rng)
        subtotals = disclosing_subtotals(self._system, self._missing, cells)
        more = self._subtotals(0.0 if self.edge else len(cells) / known.sum(), rng)
        return cells, np.union1d(subtotals, more)

    def _subtotals(self, share: float, rng: np.random.Generator) -> Ints:
        """A share of the published subtotals, if any is really hidden: for all periods, if so."""
        cube, time = self._cube, self._layout.time
        listed = np.unique(cube.figures.of_row[cube.figures.of_row >= cube.cell_count])
        printed = cube.figures.intervals.printed[listed]
        if not (hidden := np.isnan(printed)).any():
            return listed[:0]
        along = None if time is None else self._layout.dimensions[time]
        labels = (
            c[listed] for c, d in zip(cube.codes, cube.dimensions, strict=True) if d is not along
        )
        series, count = group_ids(labels, len(listed))
        if np.mean(sums_by(series, ~hidden, count)[series[hidden]] == 0) < 0.5:
            series, count = np.arange(len(listed)), len(listed)
        shown = np.abs(printed) > 0
        chosen = rng.random(count) < min(share, hidden.sum() / max(shown.sum(), 1))
        return listed[shown & chosen[series]]


def _borrowed_limits(cube: CubeData, cells: Ints, rng: np.random.Generator) -> Floats:
    """The limits of a missing cell, such as a size class, that would hold each of some cells."""
    table, missing = cube.figures.intervals, np.flatnonzero(cube.missing)
    own = table[cells]
    lower, upper = np.minimum(cube.limits[0], own.lower), np.maximum(cube.limits[1], own.upper)
    for _ in range(RANGES_TRIED if len(missing) else 0):
        other = table[rng.choice(missing, len(cells))]
        fits = (other.lower <= own.lower) & (own.upper <= other.upper)
        lower[fits], upper[fits] = other.lower[fits], other.upper[fits]
    return np.array([lower, upper])
