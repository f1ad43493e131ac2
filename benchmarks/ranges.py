"""Time `Model.bounds` beside a warm highspy loop on each independent block.

Run `python -m benchmarks.ranges [case ...]`. With no case it prints the headline table and the
shares. Where the loop would take longer than its budget, it runs on random stretches of figures
and is scaled up, which a star marks. Every range that it finds is checked against ours.
"""

import copy
import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import geometric_mean, median

import numpy as np

import constraintcube as cc
from benchmarks import published
from benchmarks.peers import PlainLP, best_of, timed
from benchmarks.random_cubes import random_model
from constraintcube.modeling.constraint import Constraint

LOOP_SECONDS = 15
HEADLINE = {
    "qcew": lambda: cc.Model(published.qcew()),
    "cbp": lambda: cc.Model(published.cbp_states()),
    "bea": lambda: cc.Model(published.bea()),
    "statcan": lambda: cc.Model(published.statcan()),
    "rounded-2000": partial(random_model, (20, 10, 10), 0.3, rounding=5),
    "rounded-20000": partial(random_model, (40, 25, 20), 0.3, rounding=5),
    "texas": lambda: cc.Model(published.texas()),
}
RANDOM = [
    ((50, 20), 0.4, None),
    ((100, 100), 0.05, None),
    ((100, 100), 0.4, None),
    ((100, 100), 0.2, 5),
    ((10, 10, 10), 0.4, None),
    ((20, 10, 10), 0.1, 1),
    ((20, 10, 10), 0.5, 1),
    ((20, 20, 12), 0.05, None),
    ((20, 20, 12), 0.3, None),
    ((25, 20, 20), 0.2, None),
    ((6, 6, 6, 5), 0.4, None),
    ((6, 6, 6, 5), 0.4, 5),
    ((10, 10, 10, 10), 0.3, None),
]


def load_compiled_loops() -> None:
    """Import the machine code, as highspy's is imported before the loop is timed."""
    for shape, rounding in (((150, 150), None), ((12, 10, 10), 1)):
        random_model(shape, 0.4, rounding=rounding).bounds()


def compare(name: str, model: cc.Model) -> float:
    def run(fresh: cc.Model) -> tuple[float, object]:
        start, found = time.process_time(), fresh.bounds(progress=False)
        return time.process_time() - start, found

    seconds, (cpu, ranges) = best_of(lambda: copy.copy(model), run)
    peer, sample, expected = PlainLP(model).estimate(model._problem.hidden, LOOP_SECONDS)
    found = ranges[["lower", "upper"]].to_numpy()[sample]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-5)
    assert ranges["tight"].all()
    mark = "*" if len(sample) < len(ranges) else " "
    print(
        f"{name:32} {len(ranges):8,} {len(sample):8,} {seconds:8.3f} s {cpu:8.3f} s "
        f"{peer:10.2f} s{mark} {peer / seconds:8.1f}x",
        flush=True,
    )
    return peer / seconds


def county_shares(cube: cc.Cube) -> tuple[cc.Expression, cc.Expression]:
    """Private jobs by county and three-digit industry, and all jobs by county."""
    industries = cube.frame.loc[cube.frame["own_code"].astype(str) == "5", "industry_code"]
    codes = sorted(set(industries[industries.str.fullmatch("(?!10)[0-9]{3}")]))
    by = ["area_fips", {"industry_code": codes}]
    return cube.sum(own_code="5", by=by), cube.sum(by="area_fips")


def shares() -> None:
    model = cc.Model(published.qcew())
    top, bottom = county_shares(model.cube)
    sector = model.cube.sum(own_code="5", industry_code="62", by="area_fips")
    for name, query in (
        ("numerators", top),
        ("shares", top / bottom),
        ("of a sum", top / (top + sector)),
    ):
        seconds, found = best_of(lambda: copy.copy(model), lambda new, q=query: new.bounds(q))
        print(f"{len(found)} {name}: {seconds:.3f} s, {found['tight'].sum()} tight", flush=True)


def first_call(name: str) -> str:
    """To be run in a process of its own, so that loading and memory all count."""
    seconds, _ = timed(HEADLINE[name]().bounds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{name}, in a new process: {seconds:.2f} s, {peak:.2f} GB"


def further_query(name: str, model: cc.Model, queries: list) -> None:
    plain = PlainLP(model)
    model.bounds(queries[0])
    ours, theirs = [], []
    for query in queries[1:]:
        seconds, found = timed(lambda query=query: model.bounds(query))
        cold, expected = timed(lambda query=query: plain.cold_range(query.matrix))
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-5)
        ours.append(seconds)
        theirs.append(cold)
    ratio = median(theirs) / median(ours)
    print(f"{name:35} {median(ours):9.4f} s {median(theirs):10.3f} s  {ratio:8.1f}x", flush=True)


def some_sums(model: cc.Model, count: int = 21) -> list:
    """Sums over a few labels of each dimension, each around a missing cell."""
    cube, random = model.cube, np.random.default_rng(0)
    queries = []
    for cell in random.choice(np.flatnonzero(cube._data.missing), count):
        where = {
            dimension.name: dimension.labels[max(0, codes[cell] - 1) : codes[cell] + 2].tolist()
            for dimension, codes in zip(cube._data.dimensions, cube._data.codes, strict=True)
        }
        queries.append(cube.sum(where))
    return queries


def growth() -> None:
    """Independent two-way tables: ten times as many should cost ten times as much."""
    for blocks in (40, 400):
        whole = random_model((blocks, 25, 20), 0.3)
        model = cc.Model(whole.cube)
        for statement in whole._problem.statements[:2]:
            model.add(Constraint(statement.name, (statement.rows,)))
        seconds, _ = best_of(lambda model=model: copy.copy(model), lambda fresh: fresh.bounds())
        tracemalloc.start()
        model.bounds()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{blocks} blocks: {seconds:.2f} s, {peak:.0f} MB of arrays")


def main(cases: list[str]) -> None:
    load_compiled_loops()
    print(f"{'':35}hidden  checked     bounds        CPU         loop      ratio")
    ratios = [compare(name, make()) for name, make in HEADLINE.items() if name in cases]
    if len(ratios) == len(HEADLINE):
        print(f"geometric mean {geometric_mean(ratios):.0f}x")
    for shape, hidden, rounding in RANDOM if "random" in cases else []:
        name = f"{' x '.join(map(str, shape))}, {hidden:.0%}" + f", to {rounding}" * bool(rounding)
        compare(name, random_model(shape, hidden, seed=1, rounding=rounding))
    if "shares" in cases:
        shares()
    if "cold" in cases:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            print(*pool.map(first_call, ["qcew", "bea", "rounded-2000", "texas"]), sep="\n")
    if "query" in cases:
        for name, model in {
            "qcew": cc.Model(published.qcew()),
            "texas": cc.Model(published.texas()),
            "20 x 20 x 12, 30%": random_model((20, 20, 12), 0.3),
        }.items():
            further_query(f"further query, {name}", model, some_sums(model))
    if "growth" in cases:
        growth()


if __name__ == "__main__":
    main(sys.argv[1:] or [*HEADLINE, "shares"])
