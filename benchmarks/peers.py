"""What a capable user would write by hand, given the matrix of the same problem."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import highspy
import numpy as np
import pandas as pd
from numpy.random import default_rng
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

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


PRIMAL, DUAL = 4, 1  # HiGHS's simplex strategies
# A sample is a few long stretches of consecutive figures, so warm starts help as in a full run.
SAMPLES, STRETCH = 8, 20


class PlainLP:
    """Known figures moved out, connected blocks, and a warm highspy model for each block."""

    def __init__(self, model: cc.Model) -> None:
        whole = model._problem.system.hard().sparse_form(repeats=False).polytope
        self.unknown, self.constants = whole.lower < whole.upper, whole.lower
        free = whole.fixing(~self.unknown, whole.lower)
        self.lp = free.rows(np.diff(free.matrix.indptr) > 0)
        self.column_of = np.cumsum(self.unknown) - 1
        graph = sparse.block_array([[None, self.lp.matrix], [self.lp.matrix.T, None]])
        row_block, self.block = np.split(connected_components(graph)[1], self.lp.shape[:1])
        self._rows, self._columns = (
            pd.Series(b).groupby(b).indices for b in (row_block, self.block)
        )
        self._models: dict[int, tuple[Any, np.ndarray]] = {}
        self.setup: dict[int, float] = {}  # the seconds of each block's first solve

    def _model(self, block: int) -> tuple[Any, np.ndarray]:
        if block not in self._models:
            columns = self._columns[block]
            lp = self.lp.rows(self._rows.get(block, columns[:0]))
            places = np.searchsorted(columns, lp.matrix.indices), lp.matrix.indptr
            matrix = sparse.csr_array((lp.matrix.data, *places), (lp.shape[0], len(columns)))
            lp = replace(lp, matrix=matrix, lower=lp.lower[columns], upper=lp.upper[columns])
            (height, width), matrix = lp.shape, lp.matrix.tocsc()
            start, highs = time.process_time(), highspy.Highs()
            highs.setOptionValue("output_flag", False)
            highs.passModel(
                *(width, height, matrix.nnz, 1, 1, 0.0, np.zeros(width)),
                *(lp.lower, lp.upper, lp.row_lower, lp.row_upper),
                *(matrix.indptr, matrix.indices, matrix.data, np.zeros(width, dtype=np.int32)),
            )
            if matrix.nnz > 2.5 * width > 10_000:  # from cold, simplex crawls on a large cube
                highs.setOptionValue("solver", "ipx")
            highs.run()
            highs.setOptionValue("solver", "simplex")
            self._models[block], self.setup[block] = (highs, columns), time.process_time() - start
        return self._models[block]

    def warm_loop(
        self, figures: np.ndarray, strategy: int = PRIMAL, budget: float = np.inf
    ) -> tuple[float, float, np.ndarray]:
        """Two warm solves for each figure, while the budget lasts: the CPU seconds of all first
        solves so far, those of the loop, and the ranges that it found."""
        ranges, spent = np.repeat(self.constants[figures, None], 2, axis=1), 0.0
        for at, figure in enumerate(figures):
            if spent > budget and at >= (5 if strategy == PRIMAL else 1):
                return sum(self.setup.values()), spent, ranges[:at]
            if not self.unknown[figure]:
                continue
            highs, columns = self._model(self.block[self.column_of[figure]])
            column = int(np.searchsorted(columns, self.column_of[figure]))
            highs.setOptionValue("simplex_strategy", strategy)
            # On a large cube one dual solve can take minutes. It is cut off, and leaves no trace.
            patience = 2 * budget if strategy == DUAL else np.inf
            highs.setOptionValue("time_limit", highs.getRunTime() + patience)
            basis, start = highs.getBasis() if patience < np.inf else None, time.process_time()
            for side, sign in enumerate((1.0, -1.0)):
                highs.changeColCost(column, sign)
                highs.run()
                status = highs.getModelStatus()
                solved = status == highspy.HighsModelStatus.kOptimal
                ranges[at, side] = sign * (highs.getObjectiveValue() if solved else -np.inf)
            highs.changeColCost(column, 0.0)
            spent += time.process_time() - start
            if status == highspy.HighsModelStatus.kTimeLimit:
                highs.setBasis(basis)
                return sum(self.setup.values()), spent, ranges[:at]
        return sum(self.setup.values()), spent, ranges

    def estimate(self, figures: np.ndarray, budget: float) -> tuple[float, np.ndarray, np.ndarray]:
        """The seconds for all the figures by the better strategy, which were solved, and their
        ranges. If all would take longer than the budget, random stretches stand for them."""
        block = self.block[self.column_of[figures]]
        order = np.argsort(block, kind="stable")

        def stretches(length: int) -> np.ndarray:
            parts = np.array_split(order, max(1, len(order) // length))
            return np.concatenate([parts[at] for at in default_rng(0).permutation(len(parts))])

        pace, probe = {}, figures[stretches(STRETCH)]
        for strategy in (PRIMAL, DUAL):
            _, spent, ranges = self.warm_loop(probe, strategy, budget / 5)
            pace[strategy] = spent / len(ranges) if len(ranges) else np.inf
        best = min(pace, key=pace.__getitem__)
        sample = stretches(max(STRETCH, int(budget / pace[best] / SAMPLES)))
        if pace[best] * len(order) < budget:
            sample, budget = order, np.inf
        _, spent, ranges = self.warm_loop(figures[sample], best, budget)
        sample = sample[: len(ranges)]
        # Each figure bears its share of its block's first solve.
        counts = np.bincount(block)
        spent += sum(self.setup.get(each, 0) / counts[each] for each in block[sample])
        return spent * len(order) / len(sample), sample, ranges

    def cold_range(self, row: sparse.csr_array) -> list[float]:
        """The range of a sum of cells by two calls of ``linprog``."""
        cost = np.zeros(len(self.unknown))
        cost[row.indices] = row.data
        known, lp = cost[~self.unknown] @ self.constants[~self.unknown], self.lp
        problem = {"A_eq": lp.matrix, "b_eq": lp.row_lower, "bounds": np.c_[lp.lower, lp.upper]}
        return [known + s * linprog(s * cost[self.unknown], **problem).fun for s in (1, -1)]
