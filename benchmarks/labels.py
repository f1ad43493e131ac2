"""Missing labels on the flights records: accuracy with and without totals, and speed.

Run with ``python -m benchmarks.labels``.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

import constraintcube as cc
from benchmarks.data import DATA

DIMS = ["carrier", "origin", "month"]
MARGINS = [list(by) for size in (1, 2) for by in combinations(DIMS, size)]
PREDICTORS = {
    "all": ["day", "sched_dep_time", "flight", "tailnum", "dest", "distance"],
    "no flight, tailnum": ["day", "sched_dep_time", "dest", "distance"],
    "dest": ["dest"],
}


@dataclass(frozen=True)
class Trial:
    """Flights with a tenth of one column blanked."""

    truth: pd.DataFrame
    holes: pd.DataFrame
    blank: np.ndarray
    column: str
    measure: str

    def model(self) -> cc.Model:
        """The records with their one-way and two-way totals."""
        cube = cc.Cube(
            self.holes, DIMS, self.measure, duplicates="sum", absent="zero", unlabeled="assign"
        )
        model = cc.Model(cube)
        for by in MARGINS:
            known = self.truth.groupby(by)[self.measure].sum().rename_axis(by)
            every = cube.sum(by=by)
            model.add(every == known.reindex(every.groups.index(), fill_value=0))
        return model

    def error(self, filled: pd.DataFrame, by: list[str]) -> float:
        """The sum of the absolute errors of the totals by some dimensions."""
        ours, true = (table.groupby(by)[self.measure].sum() for table in (filled, self.truth))
        return float(ours.sub(true, fill_value=0).abs().sum())

    def right(self, filled: pd.DataFrame) -> np.ndarray:
        """Which of the blanked labels were recovered."""
        return (filled[self.column] == self.truth[self.column]).to_numpy()[self.blank]


def read_flights() -> pd.DataFrame:
    """The flights, each with a count of one."""
    path = next((DATA / "categorical").glob("nycflights_flights*"))
    return pd.read_csv(path, keep_default_na=False, na_values=[""]).assign(flights=1)


def make_trial(
    flights: pd.DataFrame, rows: int, column: str, measure: str, predictors: str, seed: int = 0
) -> Trial:
    """Sample some flights, and blank exactly a tenth of one column."""
    columns = list(dict.fromkeys([*DIMS, measure, *PREDICTORS[predictors]]))
    truth = flights.sample(rows, random_state=seed)[columns].reset_index(drop=True)
    blank = np.random.default_rng(seed).permutation(rows) < rows // 10
    holes = truth.assign(**{column: truth[column].mask(blank)})
    return Trial(truth, holes, blank, column, measure)


def best_of_two(fill: Callable[[], pd.DataFrame]) -> tuple[pd.DataFrame, float]:
    """A filled table, and the shorter of two times."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        filled = fill()
        times.append(time.perf_counter() - start)
    return filled, min(times)


def measure_trial(trial: Trial) -> dict[str, object]:
    """Fill the labels with the imputer alone, then with the totals."""
    alone, alone_seconds = best_of_two(
        lambda: cc.FDImputer(trial.column).fit_transform(trial.holes)
    )
    row: dict[str, object] = {"alone": f"{trial.right(alone).mean():.4f}"}
    try:
        filled, seconds = best_of_two(lambda: trial.model().solve().table)
    except cc.SolverError:
        return {**row, "totals": "out of time"}
    return {
        **row,
        "totals": f"{trial.right(filled).mean():.4f}",
        "confidence": f"{filled['confidence'].mean():.4f}",
        "cell error alone": f"{trial.error(alone, DIMS):,.0f}",
        "with totals": f"{trial.error(filled, DIMS):,.0f}",
        "totals missed by": f"{sum(trial.error(filled, by) for by in MARGINS):,.0f}",
        "imputer s": f"{alone_seconds:.2f}",
        "solve s": f"{seconds:.2f}",
        "ratio": f"{seconds / alone_seconds:.1f}",
    }


def measure_ranges(trial: Trial) -> dict[str, object]:
    """The range of every cell, with the default time limit."""
    model, start = trial.model(), time.perf_counter()
    ranges = model.bounds().set_index(DIMS)
    seconds = time.perf_counter() - start
    true = trial.truth.groupby(DIMS)[trial.measure].sum().reindex(ranges.index, fill_value=0)
    return {
        "measure": trial.measure,
        "cells": len(ranges),
        "hold the truth": true.between(ranges["lower"], ranges["upper"]).sum(),
        "tight": ranges["tight"].sum(),
        "seconds": f"{seconds:.1f}",
    }


def main() -> None:
    """Print one line for each case."""
    flights = read_flights()
    cases = [(len(flights), "all")] + [(100_000, name) for name in PREDICTORS]
    cases += [(20_000, "no flight, tailnum")]  # few records for each sum, and many uncertain
    lines = []
    for rows, predictors in cases:
        for measure in ("flights", "distance"):
            for column in ("origin", "carrier"):
                case = {"rows": rows, "columns": predictors, "measure": measure, "blank": column}
                trial = make_trial(flights, rows, column, measure, predictors)
                lines.append(case | measure_trial(trial))
                print(*lines[-1].values(), sep=" | ", file=sys.stderr)
    print(pd.DataFrame(lines).fillna("").to_string(index=False))
    trials = (make_trial(flights, 100_000, "carrier", by, "all") for by in ("flights", "distance"))
    print(pd.DataFrame(map(measure_ranges, trials)).to_string(index=False))


if __name__ == "__main__":
    main()
