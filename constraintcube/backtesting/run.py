"""Run a backtest: hide cells, fill them by each candidate, and score the results."""

import copy
from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.inputs import free_name
from ..errors import ConstraintCubeError, InputError, suggestion
from ..estimation import Estimate, SolveOptions, estimate
from ..linear.arrays import Floats, Ints, Mask
from ..linear.exactness import fractional
from ..model import Model
from ..priors.design import Layout
from ..priors.loglinear import exposure_of, known_mean, main_effects
from ..solution import Solution
from ..solving.engine import Engine
from .intervals import Calibration, Estimated, std_errors_of
from .trials import Hider, Trial

DEFAULT = "auto"
CANDIDATES: Mapping[str, Mapping[str, Any]] = {
    "cross_entropy, loglinear": {"method": "cross_entropy", "prior": "loglinear"},
    "cross_entropy, loglinear, normalized": {
        "method": "cross_entropy",
        "prior": "loglinear",
        "normalize": True,
    },
    "cross_entropy, mean": {"method": "cross_entropy", "prior": "mean"},
    "max_entropy": {"method": "max_entropy"},
    "least_squares, loglinear": {"method": "least_squares", "prior": "loglinear"},
    "least_squares": {"method": "least_squares"},
}
BASELINES = ("loglinear alone", "mean substitution")
ENOUGH = 1000  # cells that the totals do not pin, after which no further round is run
MOST_REPEATS = 12
MOST_CELLS = 300_000  # of the table, summed over the rounds


class Backtest:
    """Methods ranked on known cells that were hidden from them.

    Attributes:
        table: One row for each candidate, best first: ``weighted_error`` (absolute errors over
            true values, both summed), ``rerr`` (mean relative error where the truth is not zero),
            ``sse`` (mean squared error), and a ``note`` where a candidate could not be solved.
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
        solution: Solution,
        real: Estimated,
        calibration: Calibration,
        *,
        repeats: int,
        cells: int,
        pinned: int,
    ) -> None:
        self.table, self.solution = table, solution
        self.repeats, self.cells, self.pinned = repeats, cells, pinned
        self._model, self._real, self._calibration = model, real, calibration

    def likely_ranges(self, level: float = 0.9, **options: Any) -> pd.DataFrame:
        """For each hidden figure, its ``estimate`` and a range that should hold the truth.

        About ``level`` of the ranges do, if the missing cells are like those that the backtest
        hid. They lie inside the guaranteed ranges, and come in the same rows. ``options`` are
        those of ``Model.bounds``: ``refine=False`` or a ``time_limit`` saves time on a large table.
        """
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise InputError(f"level is a share between 0 and 1, such as 0.9, not {level!r}.")
        bounds = (
            self.solution.conditional_bounds if self.solution.conditional else self._model.bounds
        )
        sure = bounds(None, **options)
        assert isinstance(sure, pd.DataFrame)
        dims = len(self._model.cube.dims)
        frame = sure.iloc[:, :dims].copy()
        least, most = (sure.iloc[:, at].to_numpy(float) for at in (dims, dims + 1))
        estimate, lower, upper = self._real.values, least, most
        if (most - least > 1e-9 * abs(estimate)).any():
            lower, upper = self._calibration.ranges(self._real, level)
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
    cube, real = model._data, estimate(model.problem, default, engine)
    hider = Hider(model.problem, real.cells, seed)
    repeats = 1 if hider.edge else repeats  # every round would hide the same cells
    most = np.clip(MOST_CELLS // cube.cell_count, 1, MOST_REPEATS)
    count = max(round(share * np.count_nonzero(~cube.missing)), 1)

    filled: dict[str, list[Floats]] = {name: [] for name in (DEFAULT, *rivals, *BASELINES)}
    notes: dict[str, str] = {}
    truths: list[Floats] = []
    misses, open_cells = [], 0
    while len(truths) < (repeats or most) and (repeats or open_cells < ENOUGH):
        trial = hider.draw(count)
        finest = trial.figures < cube.cell_count
        cells, found = trial.figures[finest], estimate(trial.problem, default, engine)
        truths.append(trial.truth[finest])
        if real.priors[0].std_errors is None:  # they are calibrated against their own kind
            found = replace(found, priors=(replace(found.priors[0], std_errors=None),))
        misses.append(_misses(trial, found))
        open_cells += int(np.count_nonzero(misses[-1][2] == 0))
        filled[DEFAULT].append(found.cells[cells])
        for name, values in zip(BASELINES, _baselines(trial.problem.cube, cells), strict=True):
            filled[name].append(values)
        for name in rivals.keys() - notes.keys():
            try:
                filled[name].append(estimate(trial.problem, rivals[name], engine).cells[cells])
            except ConstraintCubeError as refusal:  # one method's refusal is a finding, too
                notes[name] = str(refusal)

    truth, (values, std_errors, subtotal, errors) = np.concatenate(truths), np.hstack(misses)
    printed, hidden = cube.figures.intervals.printed, model.problem.hidden
    whole = not fractional(printed[~np.isnan(printed)]).any()
    return Backtest(
        _ranking(filled, truth, notes),
        model,
        Solution(model.strategy, real, engine),
        Estimated(
            model.problem.system.values(real.cells)[hidden],
            std_errors_of(cube, real)[1][hidden],
            hidden >= cube.cell_count,
        ),
        Calibration(Estimated(values, std_errors, subtotal > 0), errors, whole),
        repeats=len(truths),
        cells=len(truth),
        pinned=len(truth) - open_cells,
    )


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
    filled: Mapping[str, list[Floats]], truth: Floats, notes: Mapping[str, str]
) -> pd.DataFrame:
    rows = [
        {"candidate": name, **({} if name in notes else scores(np.concatenate(parts), truth))}
        for name, parts in filled.items()
    ]
    table = pd.DataFrame(rows).assign(note=[notes.get(name, "") for name in filled])
    return table.sort_values(["weighted_error", "sse"], kind="stable", ignore_index=True)


def _baselines(cube: CubeData, cells: Ints) -> tuple[Floats, Floats]:
    """The two estimates that ignore the totals."""
    printed = cube.figures.intervals.printed[: cube.cell_count]
    loglinear = main_effects(Layout.of(cube), printed, exposure_of(cube))
    return loglinear[cells], np.full(len(cells), known_mean(cube))


def _misses(trial: Trial, found: Estimate) -> Floats:
    """Of the figures not pinned: rows of estimates, standard errors, is-subtotal and errors."""
    cube, figures = trial.problem.cube, trial.figures
    values = found.settled.values(found.cells)[figures]
    before, after = (std_errors[figures] for std_errors in std_errors_of(cube, found))
    errors = np.abs(values - trial.truth)
    # A prior is never zero, so an estimate is exactly right only where it had no choice.
    loose = (errors > 1e-6 * before + 1e-9 * np.abs(values)) & (after > 1e-4 * before)
    return np.array([values, after, figures >= cube.cell_count, errors])[:, loose]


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
    if model.problem.discrete:
        raise InputError(
            "A backtest cannot yet score a model with unlabeled records, or with an extreme that "
            "needs a choice of cell. Backtest the solution's table, or leave the extreme out."
        )
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"share is between 0 and 1, such as 0.1, not {share!r}.")
    if repeats is not None and (not isinstance(repeats, Integral) or repeats < 1):
        raise InputError(f"repeats is a whole number from 1 up, not {repeats!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is a whole number from 0 up, not {seed!r}.")
    if (known := np.count_nonzero(~model._data.missing)) < 2:
        raise InputError(
            f"A backtest hides known cells, and {model._data.measure} has {known or 'none'}. "
            "Use model.bounds() for what the totals alone guarantee."
        )
