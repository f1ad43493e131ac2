"""Time `Model.solve` with a supplied prior beside CVXPY + Clarabel, humanleague and ipfn.

Run `python -m benchmarks.estimates [general] [raking] [first] [whole] [large]`; the last two
peers come with
`uv sync --group bench`. The peers are handed their arrays ready made.
"""

import contextlib
import copy
import io
import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean

import cvxpy as cp
import numpy as np
import pandas as pd

import constraintcube as cc
from benchmarks import published
from benchmarks.peers import best_of, timed
from benchmarks.random_cubes import random_model

RESIDUAL = 1e-8
PATIENCE = 900  # seconds, after which Clarabel counts as having failed


def with_prior(cube: cc.Cube) -> tuple[cc.Model, pd.Series]:
    """A published table, with its establishment counts as the prior."""
    sizes = cube.frame[cube._data.size].fillna(0) + 1.0
    return cc.Model(cube), sizes


def random_case(shape: tuple[int, ...], hidden: float) -> tuple[cc.Model, str]:
    return random_model(shape, hidden), "prior"


GENERAL = {
    "50 x 40 x 24, 20%": lambda: random_case((50, 40, 24), 0.2),
    "50 x 40 x 24, 8%": lambda: random_case((50, 40, 24), 0.08),
    "100 x 100 x 100": lambda: random_case((100, 100, 100), 1),
    "texas": lambda: with_prior(published.texas()),
    "qcew": lambda: with_prior(published.qcew()),
    "cbp": lambda: with_prior(published.cbp_states()),
}
RAKING = [
    ((50, 40, 24), 0.2),
    ((50, 40, 24), 0.08),
    ((50, 40, 24), 1),
    ((1000, 1000), 1),
    ((100, 100, 100), 1),
]


def ours(model: cc.Model, method: str, prior: object) -> tuple[float, np.ndarray]:
    seconds, solution = best_of(lambda: copy.copy(model), lambda m: m.solve(method, prior=prior))
    assert solution.info.residual <= RESIDUAL, solution.info
    return seconds, solution._cells


def by_cvxpy(model: cc.Model, method: str, prior: object) -> tuple[float, str, np.ndarray]:
    """The same rows over the missing cells, divided by the mean prior as Clarabel needs."""
    view = model._problem.system.cell_form()
    rows = view.polytope.rows(np.diff(view.polytope.matrix.indptr) > 0)
    centre = model.cube._data.per_cell(prior, "prior")[view.columns]
    unit, equal = centre.mean(), rows.row_lower == rows.row_upper

    def solve() -> tuple[str, np.ndarray]:
        x, q = cp.Variable(len(centre)), centre / unit
        limits = [x >= rows.lower / unit, rows.matrix[equal] @ x == rows.row_lower[equal] / unit]
        if (capped := np.isfinite(rows.upper)).any():
            limits.append(x[capped] <= rows.upper[capped] / unit)
        for sign, ends in ((1, rows.row_upper), (-1, rows.row_lower)):
            if (chosen := ~equal & np.isfinite(ends)).any():
                limits.append(sign * rows.matrix[chosen] @ x <= sign * ends[chosen] / unit)
        distance = cp.sum_squares(x - q) if method == "least_squares" else cp.sum(cp.kl_div(x, q))
        problem = cp.Problem(cp.Minimize(distance), limits)
        with contextlib.suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
            problem.solve(solver="CLARABEL", time_limit=PATIENCE)
        if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return "failed", np.full(len(centre), np.nan)
        return problem.status, x.value * unit

    seconds, (status, point) = best_of(lambda: None, lambda _: solve())
    cells = model._problem.system.lower[: model.cube._data.cell_count].copy()
    cells[view.columns] = point
    return seconds, status, cells


def general(names: list[str]) -> None:
    ratios: dict[str, list[float]] = {"cross_entropy": [], "least_squares": []}
    for name in names:
        model, prior = GENERAL[name]()
        for method, found in ratios.items():
            seconds, cells = ours(model, method, prior)
            peer, status, theirs = by_cvxpy(model, method, prior)
            apart = np.abs(cells - theirs).sum() / cells[model.cube._data.missing].sum()
            if status != "failed":
                found.append(peer / seconds)
            print(
                f"{name:18} {method} {seconds:7.3f} s  cvxpy {peer:7.2f} s {peer / seconds:7.1f}x"
                f"  {status}, {apart:.0e} apart",
                flush=True,
            )
    ratios["both"] = [*ratios["cross_entropy"], *ratios["least_squares"]]
    for method, found in ratios.items():
        print(f"{method}: geometric mean {geometric_mean(found):.1f}x, least {min(found):.1f}x")


def raking() -> None:
    import humanleague
    from ipfn.ipfn import ipfn

    for shape, hidden in RAKING:
        model, axes = random_model(shape, hidden), range(len(shape))
        seconds, cells = ours(model, "cross_entropy", "prior")
        missing = model.cube._data.missing.reshape(shape)
        seed = np.where(missing, model.cube.frame["prior"].to_numpy().reshape(shape), 0.0)
        answer = np.where(missing, cells.reshape(shape), 0.0)
        kept = [[at for at in axes if at != dropped] for dropped in axes]
        margins = [answer.sum(axis=dropped).round() for dropped in axes]
        peers = {
            "humanleague": lambda seed, kept=kept, margins=margins: humanleague.ipf(
                seed, kept, margins
            )[0],
            "ipfn": lambda seed, kept=kept, margins=margins: ipfn(
                seed, margins, kept, convergence_rate=RESIDUAL, rate_tolerance=0
            ).iteration(),
        }
        line = f"{' x '.join(map(str, shape)) + f', {hidden:.0%}':24} {seconds:7.3f} s"
        for name, call in peers.items():
            with (
                warnings.catch_warnings(action="ignore"),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                peer, result = best_of(seed.copy, call)
            converged = np.abs(result - answer).max() <= 1e-4 * answer.max()
            line += f"  {name} {peer:6.3f} s " + (
                f"{peer / seconds:5.1f}x" if converged else "no convergence"
            )
        print(line, flush=True)


def first_call(shape: tuple[int, ...]) -> str:
    """Rake a dense cube once, as a new process would, and then let humanleague do the same."""
    import humanleague

    model, axes = random_model(shape, 1), range(len(shape))
    seconds, solution = timed(lambda: model.solve("cross_entropy", prior="prior"))
    answer, seed = solution._cells.reshape(shape), model.cube.frame["prior"].to_numpy(copy=True)
    kept = [[at for at in axes if at != dropped] for dropped in axes]
    margins = [answer.sum(axis=dropped).round() for dropped in axes]
    peer, (theirs, _) = timed(lambda: humanleague.ipf(seed.reshape(shape), kept, margins))
    return (
        f"{' x '.join(map(str, shape)):16} first call {seconds:.2f} s  humanleague {peer:.2f} s "
        f"{peer / seconds:5.1f}x, {np.abs(theirs / answer - 1).max():.0e} apart"
    )


def whole_numbers(shape: tuple[int, ...]) -> str:
    """Solve in real numbers and then in whole ones, which includes loading the compiled search."""
    real, whole = (random_model(shape, 0.3, unit=unit) for unit in (None, 1))
    (seconds, estimate), (longer, rounded) = (
        timed(lambda model=model: model.solve(prior="prior")) for model in (real, whole)
    )
    hidden = estimate.table["imputed"].to_numpy()
    found = rounded.table["value"].to_numpy()
    exact = found.dtype.kind == "i" and rounded.info.residual == 0
    return (
        f"{' x '.join(map(str, shape)):16} {hidden.sum():6,} hidden: real {seconds:.2f} s, whole "
        f"{longer:.2f} s ({longer - seconds:+.2f} s), every margin met: {exact}, mean move "
        f"{np.abs(found - estimate.table['value'].to_numpy())[hidden].mean():.2f}"
    )


def in_new_processes(case: Callable[..., str], shapes: list[tuple[int, ...]]) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for line in pool.map(case, shapes):
            print(line, flush=True)


def large() -> None:
    model = random_model((250, 200, 200), 1)
    seconds, solution = timed(lambda: model.solve("cross_entropy", prior="prior"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(solution.table):,} missing cells: {seconds:.1f} s, {peak:.2f} GB for the process")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["large", "general", "raking", "first", "whole"]
    if "large" in parts:
        large()
    if names := [name for name in GENERAL if name in parts or "general" in parts]:
        general(names)
    if "raking" in parts:
        raking()
    if "first" in parts:
        in_new_processes(first_call, [(120, 90, 95), (100, 100, 100), (1000, 1000)])
    if "whole" in parts:
        in_new_processes(whole_numbers, [(15, 12, 11), (40, 25, 20), (60, 40, 30), (100, 50, 40)])
