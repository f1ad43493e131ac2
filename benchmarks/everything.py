"""Time every feature, through Python and the command line, at three sizes.

Run `python -m benchmarks.everything`. The tables are made up: sales by shop and product,
with both margins, and a third of the cells hidden (more in the smallest).
"""

import copy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import constraintcube as cc
from benchmarks.peers import timed

SIZES = {"20 cells": (5, 4), "20,000": (200, 100), "200,000": (2_000, 100)}
DIMS = ["shop", "product"]
TOTALS = dict.fromkeys(DIMS, "Total")
FLAGS = "--dims shop,product --measure units --total-label shop=Total --total-label product=Total"
COMMAND = str(Path(sys.executable).with_name("constraintcube"))


def make_table(shops: int, products: int) -> pd.DataFrame:
    random = np.random.default_rng(7)
    means = np.outer(random.lognormal(2, 1, shops), random.lognormal(1, 1, products))
    cells = random.poisson(means * random.gamma(4, 0.25, means.shape)).astype(float)
    grid = np.pad(cells, (0, 1))
    grid[-1], grid[:, -1] = grid.sum(axis=0), grid.sum(axis=1)
    grid[-1, -1] = cells.sum()
    grid[:-1, :-1][random.random(cells.shape) < (1 / 3 if shops > 5 else 0.6)] = np.nan
    labels = [
        [*(f"{d[0]}{at}" for at in range(n)), "Total"]
        for d, n in zip(DIMS, cells.shape, strict=True)
    ]
    return pd.Series(
        grid.ravel(), pd.MultiIndex.from_product(labels, names=DIMS), name="units"
    ).reset_index()


def run(*arguments: str) -> None:
    subprocess.run(arguments, check=True, capture_output=True)


def steps(frame: pd.DataFrame, folder: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    path = folder / "table.csv"
    frame.to_csv(path, index=False, na_rep="(D)")
    read = {"total_labels": TOTALS, "marks": {"(D)": None}}
    yield "read_cube", lambda: cc.read_cube(path, DIMS, "units", **read)

    def model_of(table: pd.DataFrame = frame, **options: Any) -> cc.Model:
        return cc.Model(cc.Cube(table, DIMS, "units", total_labels=TOTALS, **options))

    model = model_of()
    cube, by_shop = model.cube, frame[frame["product"] == "Total"][:-1].set_index("shop")["units"]

    def many_adds() -> Any:
        small = cc.Model(cube)
        for shop, total in by_shop.items():
            small.add(cube.sum(shop=shop) == total)
        return small._problem

    yield "an add for each shop", many_adds
    yield "one add for all", lambda: cc.Model(cube).add(cube.sum(by="shop") == by_shop)._problem
    yield "solve()", lambda: copy.copy(model).solve().table
    for method, backends in {
        "cross_entropy": ["native", "cvxpy", "pyomo"],
        "max_entropy": ["native"],
        "least_squares": ["native", "highs", "cvxpy", "pyomo"],
    }.items():
        prior = None if method == "max_entropy" else "loglinear"
        for backend in backends:
            options = {"method": method, "prior": prior, "backend": backend, "time_limit": 30}
            yield f"{method}, {backend}", lambda options=options: copy.copy(model).solve(**options)
    yield "whole numbers", lambda: model_of(integer=True).solve(prior="loglinear")
    yield "rounded figures", lambda: model_of(rounding=1).solve(prior="loglinear")
    yield "bounds", lambda: copy.copy(model).bounds()
    yield (
        "explain",
        lambda: model.explain(cube.sum(frame[frame["units"].isna()][DIMS].iloc[0].to_dict())),
    )
    mistyped = frame.copy()
    mistyped.loc[mistyped["product"].eq("Total").idxmax(), "units"] *= 10
    yield "diagnose a typo", lambda: model_of(mistyped).diagnose()
    for norm in ("least_squares", "least_absolute", "fewest"):
        yield (
            f"reconcile, {norm}",
            lambda norm=norm: model_of(mistyped).solve(prior="loglinear", reconcile=norm),
        )
    solution = model.solve(prior="loglinear")
    solution.with_bounds()
    yield "report", lambda: solution.report(folder / "report.html")
    aisles = frame[DIMS].assign(aisle=frame["product"].str[-1].mask(frame["units"].isna()))
    yield "impute", lambda: cc.FDImputer().fit_transform(aisles)
    common = [str(path), *FLAGS.split(), "--mark", "(D)"]
    for output in ("csv", "xlsx"):
        target = str(folder / f"out.{output}")
        yield (
            f"command: fill to {output}",
            lambda target=target: run(COMMAND, "fill", *common, "-o", target),
        )
    yield "command: bounds", lambda: run(COMMAND, "bounds", *common)
    parts = [COMMAND, "fill", *common, "-o", str(folder / "parts")]
    yield "command: fill to a folder", lambda: run(*parts)
    yield "command: the same again", lambda: run(*parts)
    rule = ["--constraint", 'sum(by="shop") >= 0', "-o", str(folder / "out.parquet")]
    yield "command: fill with a constraint", lambda: run(COMMAND, "fill", *common, *rule)


def main() -> None:
    imports = "import pandas, scipy.sparse, highspy"
    for name, arguments in {
        "--help": [COMMAND, "--help"],
        imports: [sys.executable, "-c", imports],
    }.items():
        print(f"{name}: {min(timed(lambda a=arguments: run(*a))[0] for _ in range(3)):.2f} s")
    seconds: dict[str, dict[str, str]] = {}
    for size, shape in [("warm-up", (5, 4)), *SIZES.items()]:
        with tempfile.TemporaryDirectory() as folder:
            for name, step in steps(make_table(*shape), Path(folder)):
                try:
                    result = f"{timed(step)[0]:.3f}"
                except cc.SolverError:
                    result = "no answer"
                seconds.setdefault(size, {})[name] = result
                print(size, name, result, file=sys.stderr)
    print(pd.DataFrame(seconds)[list(SIZES)].to_string())


if __name__ == "__main__":
    main()
