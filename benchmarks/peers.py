"""What a capable user would write by hand, given the matrix of the same problem."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import constraintcube as cc


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def best_of(
    make: Callable[[], Any], call: Callable[[Any], Any], budget: float = 2.0
) -> tuple[float, Any]:
    """The least time of up to five calls, each on a fresh input, within a budget of seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget:
        answer = None  # so that no run pays for the memory of the one before
        seconds, answer = timed(partial(call, make()))
        times.append(seconds)
    return min(times), answer


class PlainLP:
    """A column for each figure that is not known exactly, and a row for each sum that has one.

    Known figures are moved to the right-hand side, as anyone would; nothing else is done.
    """

    def __init__(self, model: cc.Model) -> None:
        system = model.problem.system.hard()
        whole = system.sparse_form(repeats=False).polytope
        self.unknown, self.constants = whole.lower < whole.upper, whole.lower
        free = whole.fixing(~self.unknown, whole.lower)
        self.lp = free.rows(np.diff(free.matrix.indptr) > 0)
        self.column_of = np.cumsum(self.unknown) - 1

    def warm_loop(self, figures: np.ndarray) -> tuple[float, float, np.ndarray]:
        """Two warm primal-simplex solves per figure: set-up seconds, loop seconds, ranges."""
        start, lp, highs = time.perf_counter(), self.lp, highspy.Highs()
        highs.setOptionValue("output_flag", False)
        (height, width), matrix = lp.shape, lp.matrix.tocsc()
        highs.passModel(
            *(width, height, matrix.nnz, 1, 1, 0.0, np.zeros(width)),
            *(lp.lower, lp.upper, lp.row_lower, lp.row_upper),
            *(matrix.indptr, matrix.indices, matrix.data, np.zeros(width, dtype=np.int32)),
        )
        highs.run()
        highs.setOptionValue("simplex_strategy", 4)
        ranges, ready = np.repeat(self.constants[figures, None], 2, axis=1), time.perf_counter()
        for at, figure in enumerate(figures):
            if not self.unknown[figure]:
                continue
            for side, sign in enumerate((1.0, -1.0)):
                highs.changeColCost(int(self.column_of[figure]), sign)
                highs.run()
                solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
                ranges[at, side] = sign * (highs.getObjectiveValue() if solved else -np.inf)
            highs.changeColCost(int(self.column_of[figure]), 0.0)
        return ready - start, time.perf_counter() - ready, ranges

    def cold_range(self, row: sparse.csr_array) -> list[float]:
        """The range of a sum of cells by two calls of ``linprog``."""
        cost = np.zeros(len(self.unknown))
        cost[row.indices] = row.data
        known, lp = cost[~self.unknown] @ self.constants[~self.unknown], self.lp
        problem = {"A_eq": lp.matrix, "b_eq": lp.row_lower, "bounds": np.c_[lp.lower, lp.upper]}
        return [known + s * linprog(s * cost[self.unknown], **problem).fun for s in (1, -1)]
