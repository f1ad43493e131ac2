"""Draws of the whole table, and what any expression comes to over them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..cube.inputs import free_name
from ..errors import InputError, counted
from ..estimation import Estimate, SolveOptions
from ..estimation.controlled_rounding import finish
from ..linear.arrays import Floats
from ..modeling.expression import Expression, expressed_in
from ..solution import Solution
from ..solving.engine import Engine
from ..strategy import Strategy
from .distribution import Sampler, calibrate
from .trials import Trial, check_trials, run_trials

SHARES = 0.1, 0.2  # of the known cells that a trial hides: as a rule, and at most
HIDDEN = 300, 30_000  # cells in a trial: at least, and at most unless the table lacks more
TRIALS = 6
FEWEST_ERRORS = 9  # held-out cells that the totals leave open
MOST_VALUES = 250_000_000  # in memory at once


class Interval(NamedTuple):
    """The ends of a likely range."""

    lower: float
    upper: float


class Draws:
    """Completed tables that all meet the exact constraints, and spread as the truth might.

    It is a sequence of ``Solution`` objects, each made when it is asked for.

    Attributes:
        solution: The estimate around which the draws spread.

    Example:
        >>> import numpy as np
        >>> import constraintcube as cc
        >>> sales = np.random.default_rng(0).poisson(100, (10, 10)).astype(float)
        >>> total = sales.sum()
        >>> sales[:2, :2] = np.nan
        >>> cube = cc.Cube.from_array(sales, dims=["store", "month"])
        >>> draws = cc.Model(cube).add(cube.sum() == total).sample(20)
        >>> draws.value(cube.sum(by="store")).shape
        (20, 10)
        >>> bool(np.allclose(draws.value(cube.sum()), total))
        True
    """

    def __init__(
        self,
        strategy: Strategy,
        real: Estimate,
        trials: list[Trial],
        engine: Engine,
        count: int,
        seed: int,
    ) -> None:
        self.solution = Solution(strategy, real, engine)
        self._strategy, self._real, self._engine = strategy, real, engine
        self._count, self._seed = count, seed
        self._sampler = Sampler(real, real, engine)
        self._models = []
        if len(self._sampler.cells):
            if (errors := sum(np.count_nonzero(trial.open) for trial in trials)) < FEWEST_ERRORS:
                raise InputError(
                    "Draws are calibrated by hiding known cells, and the totals left only "
                    f"{errors} of those open, where {FEWEST_ERRORS} are needed. Use model.bounds() "
                    "for what the totals alone guarantee."
                )
            with threadpool_limits(1):
                self._models = calibrate(real, trials, engine)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Solution:
        real, cells = self._real, self._cells(range(len(self))[number])
        system, units = real.problem.system, real.problem.variables.units
        values = finish(system, real.reconciled, cells, units, self._engine)
        return Solution(self._strategy, replace(real, values=values), self._engine)

    def __iter__(self) -> Iterator[Solution]:
        return (self[number] for number in range(len(self)))

    def value(self, expression: Expression) -> pd.DataFrame | pd.Series[float]:
        """An expression in every draw.

        Args:
            expression: Any expression of the model's cubes.

        Returns:
            A row for each draw and a column for each group; a Series if there are no groups.

        Raises:
            InputError: If the expression is not of the model's cubes.
        """
        values, draws = (
            self._values(expression, "value takes"),
            pd.RangeIndex(len(self), name="draw"),
        )
        if not expression.groups.axes:
            return pd.Series(values[:, 0], draws)
        return pd.DataFrame(values, draws, expression.groups.index())

    def interval(
        self, query: Expression | None = None, level: float = 0.9
    ) -> pd.DataFrame | Interval:
        """Ranges that hold the truth about ``level`` of the time. They are not guaranteed.

        Args:
            query: Any expression; by default, every hidden figure.
            level: The share of the distribution that a range holds, with equal tails outside it.

        Returns:
            The rows of ``Model.bounds``, with ``lower`` and ``upper``; for a query that has no
            groups, an ``Interval``.

        Raises:
            InputError: If there are too few draws for the level: 90% takes 19.
        """
        if len(self) < (needed := draws_needed(level)):
            raise InputError(
                f"Ranges at level {level:g} need {needed:,} draws, and there are {len(self):,}. "
                "Sample more, or ask for a lower level."
            )
        # These positions hold a further draw with a probability of exactly the level.
        tails = (1 - level) / 2, (1 + level) / 2
        ends = np.quantile(self._values(query, "A query is"), tails, axis=0, method="weibull")
        if query is not None and not query.groups.axes:
            return Interval(*ends[:, 0].tolist())
        problem = self._real.problem
        frame = problem.variables.frame(problem.hidden) if query is None else query.groups.frame()
        for name, end in zip(Interval._fields, ends, strict=True):
            frame[free_name(name, frame.columns)] = end
        return frame

    def __repr__(self) -> str:
        missing = np.count_nonzero(self._real.problem.variables.missing)
        return f"<Draws: {counted(len(self), 'draw')} of {counted(missing, 'missing cell')}>"

    def _cells(self, number: int) -> Floats:
        """Every finest cell in one draw, before any rounding."""
        cells, rng = self._real.cells.copy(), np.random.default_rng([self._seed, number])
        cells[self._sampler.cells] = self._sampler.draw(self._models, rng)[0]
        return cells

    def _values(self, query: Expression | None, what: str) -> Floats:
        """A row for each draw: an expression's groups, or the hidden figures."""
        problem = self._real.problem
        if query is not None:
            query = expressed_in(problem.variables, query, what)
        hidden, missing = problem.hidden, np.flatnonzero(problem.variables.missing)
        self._refuse_excess(len(hidden) if query is None else query.groups.size)
        rows, cells = [], self._real.cells.copy()
        for drawn in self._missing_cells:
            cells[missing] = drawn
            rows.append(
                problem.system.values(cells)[hidden] if query is None else query.evaluate(cells)
            )
        return np.array(rows)

    @cached_property
    def _missing_cells(self) -> Floats:
        """A row for each draw."""
        variables = self._real.problem.variables
        missing, on_grid = np.flatnonzero(variables.missing), variables.units.any()
        self._refuse_excess(len(missing))
        with threadpool_limits(1):
            return np.array(
                [
                    (self[at]._cells if on_grid else self._cells(at))[missing]
                    for at in range(len(self))
                ]
            )

    def _refuse_excess(self, figures: int) -> None:
        if len(self) * figures > MOST_VALUES:
            raise InputError(
                f"{len(self):,} draws of {figures:,} figures are past the limit of {MOST_VALUES:,} "
                "values in memory. Take fewer draws, or loop over them one at a time."
            )


def draws_needed(level: Any) -> int:
    """How many draws it takes for the least and the most of them to hold that share."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is a share between 0 and 1, such as 0.9, not {level!r}.")
    return math.ceil(round(2 / (1 - float(level)) - 1, 6))


def sample(
    strategy: Strategy, count: int, seed: int, options: SolveOptions, engine: Engine
) -> Draws:
    """Estimate the problem, run trials like it, and return draws that are calibrated on those."""
    if not isinstance(count, Integral) or isinstance(count, bool) or count < 1:
        raise InputError(f"The number of draws is a whole number from 1 up, not {count!r}.")
    check_trials(strategy.problem, seed, "sample")
    real, missing = strategy.estimate(options, engine), strategy.problem.variables.missing
    wanted = np.clip(
        SHARES[0] * (known := (~missing).sum()), HIDDEN[0], max(missing.sum(), HIDDEN[1])
    )
    share = min(float(wanted / known), SHARES[1])
    # The trials do not depend on the seed, so that every seed draws from one distribution.
    trials = run_trials(real, options, engine, share=share, repeats=None, seed=0, most=TRIALS)
    return Draws(strategy, real, list(trials) if missing.any() else [], engine, int(count), seed)
