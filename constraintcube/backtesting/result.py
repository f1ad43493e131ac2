"""What a backtest found."""

from numbers import Real
from typing import Any

import pandas as pd

from ..cube.inputs import free_name
from ..errors import InputError
from ..model import Model
from ..solution import Solution
from .calibration import Calibration, Estimated


class Backtest:
    """Methods ranked on known cells that were hidden from them.

    Attributes:
        table: One row for each candidate, best first: ``weighted_error`` (absolute errors over
            true values, both summed), ``rerr`` (mean relative error where the truth is not zero),
            ``sse`` (mean squared error), and a ``note`` where a candidate could not be solved.
        solution: The default estimate of the real missing cells, which likely ranges surround.
        cells: How many cells were scored, over all the ``repeats``.
        pinned: How many of those the totals gave away, so that every method got them right.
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
