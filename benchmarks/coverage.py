"""How often the 90% ranges of draws hold the truth, and what a draw costs.

    python -m benchmarks.coverage [shapes] [untuned] [qcew]

Left out are figures that the totals pin, and those estimated at under half the least value above
zero. Nearly all of those are zeros, which a range that starts at zero holds nearly always.
"""

import time

import numpy as np
import pandas as pd

import constraintcube as cc
from benchmarks import cubes, shapes
from benchmarks.data import DATA

DRAWS = 39
QUICK = ("us_state_pop_1990_2013", "korea_migration_od", "nycflights_carrier_dest_month")
QUICK += ("aus_tourism", "aus_retail")
STATES = ("10", "23", "24", "32", "45", "49")


def covered(
    ranges: pd.DataFrame, truth: np.ndarray, estimate: np.ndarray, least: float
) -> np.ndarray:
    """Whether each range holds its truth, but for pinned figures and estimates under ``least``."""
    lower, upper, noise = ranges.lower.to_numpy(), ranges.upper.to_numpy(), 1e-7 * (abs(truth) + 1)
    inside = (lower - noise <= truth) & (truth <= upper + noise)
    return inside[((upper - lower > 10 * noise) | ~inside) & (abs(estimate) >= least)]


def share(*hits: np.ndarray) -> float:
    """The mean coverage of some kinds of figure; NaN if too few are open to tell."""
    return np.concatenate(hits).mean() if sum(map(len, hits)) >= 20 else np.nan


def draw_cost(model: cc.Model, draws: cc.Draws) -> float:
    """The processor time of a draw over that of a solve from a supplied prior."""
    prior = pd.Series(cubes.filled(draws.solution), model.cube.frame.index)
    prior, times = prior.where(prior != 0, 1e-6), [time.process_time()]
    for call in (lambda _: model.solve(prior=prior), draws.__getitem__):
        for number in range(5):
            call(number)
        times.append(time.process_time())
    return (times[2] - times[1]) / (times[1] - times[0])


def by_shape(names: tuple[str, ...]) -> None:
    """Cells, and sums by each period, each series, and each of them within the other's groups."""
    rows = []
    for panel in map(shapes.read, names):
        frame, when, others = panel.table.frame, panel.time, panel.others
        sums = [[when], others, [*others, panel.table.levels[when][0]]]
        sums += [[dim, when] for dim in others if len(others) > 1]
        sums += [[level, when] for dim in others for level in panel.table.levels[dim]]
        least = abs(panel.table.truth[panel.table.truth != 0]).min() / 2
        for shape in shapes.SHAPES:
            model = panel.model(hidden := panel.hidden(shape, 0))
            draws, of_sums = model.sample(DRAWS), []
            for by in sums:
                ranges = draws.interval(query := model.cube.sum(by=by)).set_index(by)
                truth = frame.groupby(by)[frame.columns[-1]].sum().reindex(ranges.index)
                of_sums.append(
                    covered(ranges, truth.to_numpy(), draws.solution.value(query).to_numpy(), least)
                )
            estimate = cubes.filled(draws.solution)[hidden]
            cells = covered(draws.interval(), panel.table.truth[hidden], estimate, least)
            found = {
                "cells": share(cells),
                "sums": share(*of_sums),
                "cost": draw_cost(model, draws),
            }
            rows.append({"table": panel.table.name, "shape": shape, **found})
    frame = cubes.show(rows)
    print("Means over the tables (target 0.85 to 0.95):")
    cubes.show(frame.groupby("shape", sort=False)[["cells", "sums"]].mean().reset_index())
    print(
        f"A draw costs {frame.cost.median():.2f} solves; at most {frame.cost.max():.2f} (target 2)"
    )


def withheld(state: str, measure: str) -> tuple[cc.Cube, pd.DataFrame]:
    """A state's QCEW less the holdout's series, and their rows at the finest level."""
    keys = ["area_fips", "own_code", "industry_code"]
    counties = [("area_fips", ">=", state), ("area_fips", "<", f"{state}a")]
    frame = pd.read_parquet(DATA / "published" / "qcew_us_2016.parquet", filters=counties)
    held = pd.read_csv(DATA / "expected" / "qcew_2016_holdout.csv.gz", dtype=str)
    lost = pd.MultiIndex.from_frame(frame[keys].astype(str)).isin(pd.MultiIndex.from_frame(held))
    finest = lost & (frame.agglvl_code.astype(str) == "78")
    truth = frame.loc[finest, [*keys, "qtr", measure]].astype(dict.fromkeys([*keys, "qtr"], str))
    frame["disclosure_code"] = frame.disclosure_code.astype(object).mask(lost, "N")
    frame[measure] = frame[measure].mask(lost, 0)
    return cc.read_cube(frame, preset="qcew", measure=measure), truth


def qcew(states: tuple[str, ...] = STATES, measure: str = "month3_emplvl") -> None:
    """Withheld county series at six digits: each quarter, and their sums over the year."""
    rows = []
    for state in states:
        cube, truth = withheld(state, measure)
        model, keys = cc.Model(cube), list(truth.columns[:-1])
        start = time.process_time()
        draws, found = model.sample(DRAWS), {}
        for kind, by, query in (("cells", keys, None), ("sums", keys[:-1], cube.sum(by=keys[:-1]))):
            ranges = draws.interval(query).astype(dict.fromkeys(by, str))
            both = truth.groupby(by, as_index=False)[measure].sum().merge(ranges)
            found[kind] = (
                (both.lower - 1e-6 <= both[measure]) & (both[measure] <= both.upper + 1e-6)
            )[both.upper - both.lower > 1e-5].mean()
        seconds, table = time.process_time() - start, draws.solution.table
        both = truth.merge(table.astype(dict.fromkeys(keys, str)), on=keys)
        error = cubes.weighted_error(both[f"{measure}_y"], both[f"{measure}_x"])
        rows.append(
            {"state": state, "rows": len(both), "error": error, **found, "seconds": seconds}
        )
    frame = cubes.show(rows)
    print(f"Cells {frame.cells.mean():.3f}, sums {frame.sums.mean():.3f} (target 0.85 to 0.95)")


PARTS = {
    "shapes": lambda: by_shape(QUICK),
    "untuned": lambda: by_shape(tuple(shapes.UNTUNED)[:-1]),
    "qcew": qcew,
}

if __name__ == "__main__":
    cubes.run(PARTS)
