"""Run a backtest: hide cells, fill them by each candidate, and score the results."""

import copy
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..cube.inputs import free_name
from ..errors import ConstraintCubeError, InputError, suggestion
from ..estimation import Estimate, SolveOptions, estimate
from ..linear.arrays import Floats, Mask
from ..linear.exactness import fractional
from ..model import Model
from ..modeling.expression import Expression
from ..priors.design import Layout
from ..priors.loglinear import exposure_of, known_mean, main_effects
from ..sampling.draws import Draws, draws_needed
from ..sampling.trials import Trial, check_trials, run_trials
from ..solution import Solution
from ..solving.engine import Engine

DEFAULT = "auto"
CANDIDATES: Mapping[str, Mapping[str, Any]] = {
    "cross_entropy, loglinear": {"method": "cross_entropy", "prior": "loglinear"},
    "cross_entropy, loglinear, normalized": {
        "method": "cross_entropy",
        "prior": "loglinear",
        "normalize": True,
    },
    "cross_entropy, mean": {"method": "cross_entropy", "prior": "mean"},
    "cross_entropy, own_mean": {"method": "cross_entropy", "prior": "own_mean"},
    "cross_entropy, interpolation": {"method": "cross_entropy", "prior": "interpolation"},
    "max_entropy": {"method": "max_entropy"},
    "least_squares, loglinear": {"method": "least_squares", "prior": "loglinear"},
    "least_squares": {"method": "least_squares"},
}
BASELINES = ("loglinear alone", "mean substitution")
DRAWS = 199  # for likely ranges


class Backtest:
    """Methods ranked on known cells that were hidden from them.

    Attributes:
        table: One row for each candidate, best first: ``weighted_error`` (absolute errors over
            true values, both summed), ``rerr`` (mean relative error where the truth is not zero),
            ``sse`` (mean squared error), and a ``note`` where a candidate could not be solved.
            Several measures are ranked one after another, and named in a column ``measure``.
        solution: The default estimate of the real missing cells, which likely ranges surround.
        cells: How many cells were scored, over all the ``repeats``.
        pinned: How many of those the totals gave away, so that every method got them right.

    Example:
        >>> import numpy as np
        >>> import constraintcube as cc
        >>> sales = np.random.default_rng(0).poisson(100, (10, 10)).astype(float)
        >>> sales[0, :2] = np.nan
        >>> found = cc.backtest(cc.Model(cc.Cube.from_array(sales, dims=["store", "month"])))
        >>> list(found.likely_ranges(0.9).columns)
        ['store', 'month', 'estimate', 'lower', 'upper']
    """

    def __init__(
        self,
        table: pd.DataFrame,
        model: Model,
        real: Estimate,
        trials: list[Trial],
        engine: Engine,
        seed: int,
    ) -> None:
        self.table, self.solution = table, Solution(model._strategy, real, engine)
        self.repeats, self.cells = len(trials), sum(len(trial.cells) for trial in trials)
        self.pinned = self.cells - sum(int(trial.open.sum()) for trial in trials)
        self._model, self._real = model, real
        self._sample = cache(
            lambda count: Draws(model._strategy, real, trials, engine, count, seed)
        )

    def likely_ranges(
        self, level: float = 0.9, query: Expression | None = None, **options: Any
    ) -> pd.DataFrame:
        """Each hidden figure's ``estimate``, and a range that should hold its truth.

        The ranges are those of ``Draws.interval``, calibrated on the cells that this backtest hid.
        They lie inside the guaranteed ranges, and come in the same rows.

        Args:
            level: The share of the ranges that hold the truth, if the missing cells are like those
                that the backtest hid.
            query: An expression, whose groups take the place of the hidden figures.
            options: Those of ``Model.bounds``. ``refine=False`` saves time on a large table.

        Returns:
            The labels of each figure or group, with ``estimate``, ``lower`` and ``upper``.

        Raises:
            InputError: If the backtest hid too few cells for the level.
        """
        count, problem = max(DRAWS, 4 * draws_needed(level)), self._real.problem
        bounds = (
            self.solution.conditional_bounds if self.solution.conditional else self._model.bounds
        )
        sure = bounds(query, **options)
        if isinstance(sure, pd.DataFrame):
            frame, (least, most) = sure.iloc[:, :-3].copy(), sure.iloc[:, -3:-1].to_numpy(float).T
        else:
            frame, (least, most) = pd.DataFrame(index=[0]), np.array([[sure.lower], [sure.upper]])
        estimate = self._real.values[problem.hidden]
        if query is not None:
            estimate = np.atleast_1d(self.solution.value(query))
        lower, upper = least, most
        if (most - least > 1e-9 * abs(estimate)).any():
            if (tried := self.cells - self.pinned) < (needed := draws_needed(level) // 2):
                raise InputError(
                    f"Ranges at level {level:g} need {needed:,} hidden cells that the totals do "
                    f"not pin, and the backtest had {tried:,}. Raise its share or repeats, ask "
                    "for a lower level, or use the guaranteed ranges of model.bounds()."
                )
            likely = self._sample(count).interval(query, level)
            ends = likely.iloc[:, -2:] if isinstance(likely, pd.DataFrame) else [likely]
            lower, upper = np.asarray(ends, dtype=float).T
            printed = problem.variables.limits.printed
            if query is None and not fractional(printed[~np.isnan(printed)]).any():
                # Whole ends hold the same whole numbers.
                lower = np.minimum(np.ceil(lower - 1e-6), np.rint(estimate))
                upper = np.maximum(np.floor(upper + 1e-6), np.rint(estimate))
            lower, upper = lower.clip(max=estimate), upper.clip(min=estimate)
        for name, values in (("estimate", estimate), ("lower", lower), ("upper", upper)):
            frame[free_name(name, frame.columns)] = values.clip(least, most)
        return frame

    def __repr__(self) -> str:
        shown = self.table if self.table["note"].any() else self.table.drop(columns="note")
        return (
            f"<Backtest: {self.cells:,} known cells hidden in {self.repeats} "
            f"round{'s' * (self.repeats != 1)}; the totals pinned {self.pinned:,}>\n"
            + shown.to_string(index=False, float_format="{:.4g}".format, max_colwidth=60)
        )


def backtest(
    model: Model,
    *,
    candidates: Mapping[str, Mapping[str, Any]] | None = None,
    share: float = 0.1,
    repeats: int | None = None,
    seed: int = 0,
    reconcile: bool | str = False,
    backend: str = "auto",
    solver: str | None = None,
) -> Backtest:
    """Hide known cells in a pattern like the real one, and rank methods by how well they fill them.

    Args:
        model: It is left as it is.
        candidates: Names, each with arguments for ``solve``, to try in place of the usual methods
            and priors. The default method and the two baselines are always tried.
        share: The share of the known cells to hide in each round, on top of the missing ones.
        repeats: How many rounds; by default until 1,000 cells are scored that the totals do not
            pin, but at most 12, and fewer on a large table.
        seed: Decides which cells are hidden.
        reconcile, backend, solver: As for ``solve``, for every candidate.

    Returns:
        The ranking, the default estimate of the real missing cells, and their likely ranges.

    Raises:
        InputError: If an option is not valid, fewer than two cells are known, or the model has
            unlabeled records or an extreme that needs a choice of cell.
        ConflictError: If the exact constraints cannot hold, unless ``reconcile`` lets them.

    Example:
        >>> import numpy as np
        >>> import constraintcube as cc
        >>> sales = np.outer([1.0, 2, 3, 4], [10, 20, 30, 40])
        >>> sales[0, 0] = np.nan
        >>> model = cc.Model(cc.Cube.from_array(sales, dims=["store", "month"]))
        >>> errors = cc.backtest(model).table.set_index("candidate").weighted_error
        >>> bool(errors["auto"] < 0.01 < errors["mean substitution"])
        True
    """
    _check(model, share, repeats, seed)
    default = SolveOptions(reconcile=reconcile)
    rivals = _options(CANDIDATES if candidates is None else candidates, reconcile)
    model, engine = copy.copy(model), Engine.of(backend, solver, None, None)
    real = estimate(model._problem, default, engine)
    trials = list(run_trials(real, default, engine, share=share, repeats=repeats, seed=seed))
    filled = {DEFAULT: np.concatenate([trial.estimate.cells[trial.cells] for trial in trials])}
    notes = {}
    for name, options in rivals.items():
        try:
            found = [
                estimate(each.estimate.problem, options, engine).cells[each.cells]
                for each in trials
            ]
            filled[name] = np.concatenate(found)
        except ConstraintCubeError as refusal:  # one method's refusal is a finding, too
            notes[name] = str(refusal)
    filled |= zip(BASELINES, np.hstack([_baselines(trial) for trial in trials]), strict=True)
    return Backtest(_ranking(model, trials, filled, notes), model, real, trials, engine, seed)


def scores(estimates: Floats, truth: Floats) -> dict[str, float]:
    """The weighted absolute error, and the paper's RErr and SSE. NaN if all truths are zero."""
    errors, sizes = np.abs(estimates - truth), np.abs(truth)
    some: Mask = sizes > 0
    return {
        "weighted_error": errors.sum() / sizes.sum() if some.any() else np.nan,
        "rerr": np.mean(errors[some] / sizes[some]) if some.any() else np.nan,
        "sse": np.mean(errors**2),
    }


def _ranking(
    model: Model, trials: list[Trial], filled: Mapping[str, Floats], notes: Mapping[str, str]
) -> pd.DataFrame:
    """The candidates in order of their errors, measure by measure."""
    variables, tables = model._problem.variables, []
    truth = np.concatenate([trial.truth for trial in trials])
    for cube, own, _ in variables.split(np.concatenate([trial.cells for trial in trials])):
        rows = [
            {"candidate": name, **scores(values[own], truth[own]), "note": ""}
            for name, values in filled.items()
        ]
        table = pd.DataFrame(
            rows + [{"candidate": name, "note": note} for name, note in notes.items()]
        )
        if len(variables.cubes) > 1:
            table.insert(0, "measure", cube.measure)
        tables.append(table.sort_values(["weighted_error", "sse"], kind="stable"))
    return pd.concat(tables, ignore_index=True)


def _baselines(trial: Trial) -> Floats:
    """The two estimates that ignore the totals, as rows."""
    found = np.empty((len(BASELINES), len(trial.cells)))
    for cube, own, cells in trial.estimate.problem.variables.split(trial.cells):
        cube = cube.stored.near(cube) if cube.stored else cube
        printed = cube.figures.intervals.printed[: cube.cell_count]
        found[0, own] = main_effects(Layout.of(cube), printed, exposure_of(cube))[cells]
        found[1, own] = known_mean(cube)
    return found


def _options(
    candidates: Mapping[str, Mapping[str, Any]], reconcile: Any
) -> dict[str, SolveOptions]:
    if not isinstance(candidates, Mapping) or not all(
        isinstance(arguments, Mapping) for arguments in candidates.values()
    ):
        raise InputError(
            "candidates is a dict from names to arguments for solve, such as "
            "{'last year': {'prior': 'previous'}}."
        )
    allowed = [field.name for field in fields(SolveOptions)]
    for name, arguments in candidates.items():
        if name in (DEFAULT, *BASELINES):
            raise InputError(f"{name!r} is always tried. Give the candidate another name.")
        for key in arguments.keys() - set(allowed):
            raise InputError(
                f"The candidate {name!r} cannot set {key!r}. {suggestion(key, allowed)}"
            )
    return {
        name: SolveOptions(**{"reconcile": reconcile, **given})
        for name, given in candidates.items()
    }


def _check(model: Model, share: float, repeats: int | None, seed: int) -> None:
    if not isinstance(model, Model):
        raise InputError(f"backtest takes a Model, not {type(model).__name__}.")
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"share is between 0 and 1, such as 0.1, not {share!r}.")
    if repeats is not None and (not isinstance(repeats, Integral) or repeats < 1):
        raise InputError(f"repeats is a whole number from 1 up, not {repeats!r}.")
    check_trials(model._problem, seed, "A backtest")
