"""Time `diagnose` beside one LP solve of the same table, and `reconcile="fewest"` beside it.

Run `python -m benchmarks.conflicts`.
"""

import copy
import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

import constraintcube as cc
from benchmarks import published
from benchmarks.peers import best_of
from benchmarks.random_cubes import random_model


def mistyped_texas(seed: int = 0) -> tuple[cc.Model, list[str]]:
    """Five published county subtotals times ten, and their labels."""
    frame = published.texas().frame
    is_total = frame["naics"].isin(frame["naics_parent"]) & (frame["county"] != "Texas")
    rows = frame[is_total & (frame["employment"] > 100)].sample(5, random_state=seed).index
    frame.loc[rows, "employment"] *= 10
    tree = frame[["naics", "naics_parent"]].dropna().astype(str).drop_duplicates()
    tree = tree[tree["naics_parent"] != ""].set_index("naics")["naics_parent"]
    options = {"total_labels": {"county": "Texas"}, "hierarchies": {"naics": tree}}
    cube = cc.Cube(frame, ["county", "naics"], "employment", absent="zero", **options)
    return cc.Model(cube), [
        f"county={c}, naics={n}" for c, n in frame.loc[rows, ["county", "naics"]].to_numpy()
    ]


def mistyped_cube(shape: tuple[int, ...], typos: int, seed: int = 0) -> tuple[cc.Model, set[str]]:
    """Counts with 30% hidden and every margin, some totals times ten; and those totals' labels."""
    random, dims = np.random.default_rng(seed), list("ijk"[: len(shape)])
    truth = np.ceil(random.lognormal(3, 1, shape))
    cube = cc.Cube.from_array(np.where(random.random(shape) < 0.3, np.nan, truth), dims=dims)
    frame, model, wrong = cube.frame.assign(value=truth.ravel()), cc.Model(cube), set()
    for at, by in enumerate(itertools.combinations(dims, len(dims) - 1)):
        totals = frame.groupby(list(by))["value"].sum()
        for row in random.choice(len(totals), len(range(at, typos, len(dims))), replace=False):
            totals.iloc[row] *= 10
            labels = pd.MultiIndex.from_frame(totals.index.to_frame())[row]
            wrong.add(", ".join(f"{dim}={label}" for dim, label in zip(by, labels, strict=True)))
        model.add(cube.sum(by=list(by)) == totals)
    return model, wrong


def consistent() -> None:
    tables = {name: cc.Model(getattr(published, name)()) for name in ("qcew", "texas", "bea")}
    for name, model in {**tables, "40 x 25 x 20": random_model((40, 25, 20), 0.3)}.items():
        seconds, diagnosis = best_of(lambda m=model: copy.copy(m), lambda fresh: fresh.diagnose())
        one_lp, _ = best_of(lambda m=model: m._problem.system.cell_form().polytope, feasibility_lp)
        print(
            f"{name:13} consistent={diagnosis.consistent}: diagnose {seconds:.2f} s, "
            f"one feasibility LP {one_lp:.2f} s"
        )


def feasibility_lp(rows: Any) -> Any:
    limits = LinearConstraint(rows.matrix, rows.row_lower, rows.row_upper)
    return milp(np.zeros(rows.shape[1]), constraints=limits, bounds=Bounds(rows.lower, rows.upper))


def typos() -> None:
    model, wrong = mistyped_texas()
    seconds, diagnosis = best_of(lambda: copy.copy(model), lambda fresh: fresh.diagnose())
    named = {term.labels for conflict in diagnosis.conflicts for term in conflict.terms}
    print(f"texas, 5 typos: diagnose {seconds:.2f} s names {len(named & set(wrong))} of them")
    for shape, count in [((40, 25, 20), 1), ((40, 25, 20), 5), ((1200, 800), 1)]:
        model, wrong = mistyped_cube(shape, count)
        seconds, _ = best_of(lambda m=model: copy.copy(m), lambda fresh: fresh.diagnose())
        fewest, solution = best_of(
            lambda m=model: copy.copy(m), lambda m: m.solve(prior="mean", reconcile="fewest")
        )
        found, info = set(solution.violations["labels"]), solution.info
        print(
            f"{' x '.join(map(str, shape)):13} {count} typos: diagnose {seconds:.2f} s, solve with "
            f"fewest {fewest:.2f} s drops {len(found)}, {len(found & set(wrong))} of them typos "
            f"(proven={info.proven}, tied={info.tied})"
        )


if __name__ == "__main__":
    typos()
    consistent()
