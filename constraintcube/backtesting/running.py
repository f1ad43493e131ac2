"""Run a backtest: hide cells, fill them by each candidate, and score the results."""

import copy
from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..errors import ConstraintCubeError, InputError, suggestion
from ..estimation import Estimate, SolveOptions, estimate
from ..linear.arrays import Floats, Ints, Mask
from ..linear.exactness import fractional
from ..model import Model
from ..priors.loglinear import exposure_of, known_mean, main_effects
from ..solution import Solution
from ..solving.engine import Engine
from .calibration import Calibration, Estimated
from .doubt import doubts_of
from .result import Backtest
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
    """
    _check(model, share, repeats, seed)
    default = SolveOptions(reconcile=reconcile)
    rivals = _options(CANDIDATES if candidates is None else candidates, reconcile)
    model, engine = copy.copy(model), Engine.of(backend, solver, None, None)
    cube, real = model._data, estimate(model.problem, default, engine)
    hider = Hider(model, real.cells, seed)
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
        cells, found = trial.figures[finest], estimate(trial.model.problem, default, engine)
        truths.append(trial.truth[finest])
        # Doubts are calibrated against doubts of their own kind.
        misses.append(
            _misses(trial, found if real.doubts is not None else replace(found, doubts=None))
        )
        open_cells += int(np.count_nonzero(misses[-1][2] == 0))
        filled[DEFAULT].append(found.cells[cells])
        for name, values in zip(BASELINES, _baselines(trial.model._data, cells), strict=True):
            filled[name].append(values)
        for name in rivals.keys() - notes.keys():
            try:
                filled[name].append(
                    estimate(trial.model.problem, rivals[name], engine).cells[cells]
                )
            except ConstraintCubeError as refusal:  # one method's refusal is a finding, too
                notes[name] = str(refusal)

    truth, (values, doubts, subtotal, errors) = np.concatenate(truths), np.hstack(misses)
    printed, hidden = cube.figures.intervals.printed, model.problem.hidden
    whole = not fractional(printed[~np.isnan(printed)]).any()
    return Backtest(
        _ranking(filled, truth, notes),
        model,
        Solution(model.strategy, real, engine),
        Estimated(
            model.problem.system.values(real.cells)[hidden],
            doubts_of(cube, real)[1][hidden],
            hidden >= cube.cell_count,
        ),
        Calibration(Estimated(values, doubts, subtotal > 0), errors, whole),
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
    loglinear = main_effects(cube, printed, exposure_of(cube))
    return loglinear[cells], np.full(len(cells), known_mean(cube))


def _misses(trial: Trial, found: Estimate) -> Floats:
    """For the figures that are not pinned: rows of estimates, doubts, is-subtotal and errors."""
    cube, figures = trial.model._data, trial.figures
    values = found.settled.values(found.cells)[figures]
    before, after = (doubts[figures] for doubts in doubts_of(cube, found))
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
