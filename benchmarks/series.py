"""Time Stone's method and Denton benchmarking beside CVXPY + Clarabel and statsmodels.

Run `python -m benchmarks.series [stone] [denton] [separate] [growth]`; statsmodels comes with
`uv sync --group bench`. Every time runs from a long frame and its totals to a column of results.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

import constraintcube as cc
from benchmarks.data import DATA

SEED = 2027


@dataclass(frozen=True)
class Job:
    """A table sorted by series and period, whose ``truth`` is known only by its totals."""

    table: pd.DataFrame
    dims: list[str]
    margins: list[list[str]]
    lower: float | None = 0

    @cached_property
    def totals(self) -> list[pd.Series]:
        return [self.table.groupby(keys).truth.sum() for keys in self.margins]

    @property
    def is_series(self) -> bool:
        return "indicator" in self.table


def matrix(size: int, *, even: bool = False) -> Job:
    """Preliminary flows, 2% to 20% off. ``even`` variances push small cells down to zero."""
    random = np.random.default_rng(SEED)
    truth = np.outer(*random.lognormal(1, 1, (2, size))).ravel() * random.gamma(1, 1, size**2)
    accuracy = random.choice([0.02, 0.05, 0.1, 0.2], size**2)
    flow = truth * random.lognormal(0, accuracy)
    accounts = [f"account {number:04}" for number in range(size)]
    table = pd.MultiIndex.from_product([accounts] * 2, names=["payee", "payer"]).to_frame(False)
    table = table.assign(truth=truth, value=flow, variance=1.0 if even else (accuracy * flow) ** 2)
    return Job(table, ["payee", "payer"], [["payee"], ["payer"]])


def panel(count: int, frequency: str = "M", *, closures: float = 0.0) -> Job:
    """Twenty years of seasonal series. A share of all years are ``closures``: 99% down."""
    random, per_year = np.random.default_rng(SEED), {"M": 12, "Q": 4}[frequency]
    shape = count, 20 * per_year

    def walk(step: float) -> np.ndarray:
        return random.normal(0, step, shape).cumsum(axis=1)

    season = np.tile(random.normal(0, 0.1, (count, per_year)), 20)
    truth = random.lognormal(6, 1.2, (count, 1)) * np.exp(walk(0.03) + season)
    indicator = truth * random.uniform(0.6, 1, (count, 1)) * np.exp(walk(0.01))
    indicator *= random.lognormal(0, 0.02, shape)
    truth *= np.where(random.random((count, 20)) < closures, 0.01, 1).repeat(per_year, axis=1)
    periods = pd.period_range("2005", periods=shape[1], freq=frequency)
    names = [f"series {number:05}" for number in range(count)]
    index = pd.MultiIndex.from_product([names, periods.astype(str)], names=["series", "period"])
    table = index.to_frame(False).assign(year=np.tile(periods.year, count), value=np.nan)
    table = table.assign(truth=truth.ravel(), indicator=indicator.ravel())
    return Job(table, ["series", "period"], [["series", "year"], ["period"]])


def retail() -> Job:
    """Australian retail turnover, with the same month of the year before as the indicator."""
    table = pd.read_csv(DATA / "cubes" / "aus_retail.csv.gz")
    table = table.rename(columns={"month": "period", "turnover_maud": "truth"})
    dims = ["state", "industry", "period"]
    table = table.sort_values(dims, ignore_index=True).assign(value=np.nan)
    table["indicator"] = table.groupby(dims[:2]).truth.shift(12)
    margins = [["state", "industry", "year"], ["state", "period"], ["industry", "period"]]
    return Job(table.dropna(subset="indicator", ignore_index=True), dims, margins)


def ours(job: Job) -> np.ndarray:
    own = {"hierarchies": {"period": ["year"]}} if job.is_series else {"variance": "variance"}
    cube = cc.Cube(job.table, job.dims, "value", lower=job.lower, absent="zero", **own)
    model = cc.Model(cube)
    for keys, totals in zip(job.margins, job.totals, strict=True):
        model.add(cube.sum(by=keys) == totals)
    if job.is_series:
        return model.solve("denton", prior="indicator", along="period").table.value.to_numpy()
    return model.solve().adjusted.value.to_numpy()


def by_cvxpy(job: Job) -> np.ndarray:
    """Denton's variables are the ratios to the indicator, which keeps Clarabel well scaled."""
    import cvxpy as cp

    table, cells = job.table, np.arange(len(job.table))
    x = cp.Variable(len(table), nonneg=job.lower == 0)
    if job.is_series:
        scale, series = table.indicator.to_numpy(), table.groupby(job.dims[:-1]).ngroup()
        errors = cp.diff(x)[np.diff(series) == 0]
    else:
        scale = np.ones(len(table))
        errors = cp.multiply(table.variance.to_numpy() ** -0.5, x - table.value.to_numpy())
    constraints = [
        sparse.csr_array((scale, (table.groupby(keys).ngroup(), cells))) @ x == totals.to_numpy()
        for keys, totals in zip(job.margins, job.totals, strict=True)
    ]
    cp.Problem(cp.Minimize(cp.sum_squares(errors)), constraints).solve("CLARABEL")
    return scale * x.value


def by_statsmodels(job: Job) -> np.ndarray:
    from statsmodels.tsa.interp import dentonm

    count = job.table.series.nunique()
    indicators = job.table.indicator.to_numpy().reshape(count, -1)
    annual = job.totals[0].to_numpy().reshape(count, -1)
    per_year = indicators.shape[1] // annual.shape[1]
    pairs = zip(indicators, annual, strict=True)
    return np.concatenate([dentonm(*pair, freq="other", k=per_year) for pair in pairs])


def timed(
    solve: Callable[[Job], np.ndarray], job: Job, most: int = 3
) -> tuple[float, float, np.ndarray]:
    """The least wall and processor seconds of a few runs in ten seconds, and the result."""
    assert job.totals
    runs: list[tuple[float, float]] = []
    while len(runs) < most and sum(wall for wall, _ in runs) < 10:
        wall, cpu = time.perf_counter(), time.process_time()
        values = solve(job)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return *np.min(runs, axis=0), values


def compare(peer: Callable[[Job], np.ndarray], jobs: dict[str, Job]) -> None:
    print(f"\n{'seconds (processor)':36}{'ours':>14}{peer.__name__[3:]:>16}{'ratio':>14}", end="")
    print(f"{'at zero':>9}{'apart':>8}")
    for solve in (ours, peer):  # so that no time includes an import
        solve(panel(40) if next(iter(jobs.values())).is_series else matrix(40))
    for name, job in jobs.items():
        (wall, cpu, found), (peer_wall, peer_cpu, other) = timed(ours, job), timed(peer, job)
        apart = np.abs(found - other).max() / np.abs(found).max()
        print(
            f"{name:36}{wall:7.2f} ({cpu:4.2f}){peer_wall:8.2f} ({peer_cpu:5.2f})"
            f"{peer_wall / wall:7.1f} ({peer_cpu / cpu:4.1f}){np.sum(found == 0):9}{apart:8.0e}",
            flush=True,
        )


def stone() -> None:
    jobs = {
        "Stone 400 x 400": matrix(400),
        "  equal variances, limits bind": matrix(400, even=True),
        "  cells of either sign": replace(matrix(400), lower=None),
    }
    compare(by_cvxpy, jobs)


def denton() -> None:
    jobs = {
        "Denton 1,000 x 240, monthly totals": panel(1000),
        "  closures, limits bind": panel(1000, closures=0.005),
        "  cells of either sign": replace(panel(1000), lower=None),
    }
    if DATA.is_dir():
        jobs["Retail, by state and by industry"] = retail()
    compare(by_cvxpy, jobs)


def separate() -> None:
    jobs = {
        "Denton 1,000 x 240 months": panel(1000),
        "Denton 3,000 x 80 quarters": panel(3000, "Q"),
    }
    alone = {name: replace(job, margins=job.margins[:1], lower=None) for name, job in jobs.items()}
    compare(by_statsmodels, alone)


def cost(make: Callable[[int], Job], size: int) -> tuple[float, float, float]:
    """Wall and processor seconds, and the megabytes by which the table and its solve raise the
    peak of a process that has loaded the libraries."""
    ours(make(40))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    wall, cpu, _ = timed(ours, make(size), most=1)  # a second small run would reuse memory
    return wall, cpu, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def growth() -> None:
    print("\nten times the cells: seconds, processor seconds and megabytes")
    for name, make, sizes in [("Stone", matrix, (400, 1265)), ("Denton", panel, (1000, 10_000))]:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = np.array(list(pool.map(cost, [make] * 2, sizes)))
        steps = (f"{a:.2f} -> {b:.2f} ({b / a:.1f}x)" for a, b in zip(small, large, strict=True))
        print(f"{name:8}", *steps, sep="   ", flush=True)


if __name__ == "__main__":
    # Growth goes first, since a child process inherits its parent's peak memory.
    parts = {"growth": growth, "stone": stone, "denton": denton, "separate": separate}
    for name, part in parts.items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            part()
