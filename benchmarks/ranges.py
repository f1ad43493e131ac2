"""Time `Model.bounds` beside a warm highspy loop over the same figures.

Run `python -m benchmarks.ranges [case ...]`. Where the loop would take minutes, it runs on
stretches of consecutive figures and is scaled up. Every range that it finds is checked.
"""

import copy
import resource
import sys
import tracemalloc
from multiprocessing import get_context
from statistics import geometric_mean, median

import numpy as np

import constraintcube as cc
from benchmarks import published
from benchmarks.peers import PlainLP, best_of, timed
from benchmarks.random_cubes import random_model
from constraintcube.modeling.constraint import Constraint

LOOP_SECONDS = 15
STRETCH = 10
REAL = {"qcew": published.qcew, "cbp": published.cbp_states, "bea": published.bea}
RANDOM = [
    ((50, 20), 0.4),
    ((100, 100), 0.05),
    ((100, 100), 0.4),
    ((10, 10, 10), 0.4),
    ((20, 20, 12), 0.05),
    ((20, 20, 12), 0.3),
    ((25, 20, 20), 0.2),
    ((6, 6, 6, 5), 0.4),
    ((10, 10, 10, 10), 0.05),
    ((10, 10, 10, 10), 0.3),
]


def compare(name: str, model: cc.Model) -> float:
    seconds, ranges = best_of(lambda: copy.copy(model), lambda fresh: fresh.bounds(progress=False))
    plain, hidden = PlainLP(model), model.problem.hidden
    stretches = np.array_split(np.arange(len(hidden)), max(1, len(hidden) // STRETCH))
    order = np.random.default_rng(0).permutation(len(stretches))
    _, probe, _ = plain.warm_loop(hidden[np.concatenate([stretches[at] for at in order[:3]])])
    taken = np.sort(order[: max(3, int(3 * LOOP_SECONDS / probe))])
    sample = np.concatenate([stretches[at] for at in taken])
    setup, loop, expected = plain.warm_loop(hidden[sample])
    found = ranges[["lower", "upper"]].to_numpy()[sample]
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-5)
    assert ranges["tight"].all()
    peer = setup + loop * len(hidden) / len(sample)
    mark = "*" if len(sample) < len(hidden) else " "
    print(
        f"{name:26} {len(hidden):8,} {seconds:9.3f} s {peer:10.2f} s{mark} {peer / seconds:8.1f}x",
        flush=True,
    )
    return peer / seconds


def whole_job() -> None:
    """The default estimate and all the ranges of QCEW, with every import that they need."""
    model = cc.Model(published.qcew())
    seconds, _ = timed(lambda: model.solve().with_bounds())
    setup, loop, _ = PlainLP(model).warm_loop(model.problem.hidden)
    share = seconds / (setup + loop)
    print(f"qcew, solve and bounds, first call: {seconds:.2f} s, {share:.0%} of the loop")


def first_call_on_texas() -> None:
    """To be run in a process of its own, so that imports and memory all count."""
    seconds, _ = timed(cc.Model(published.texas()).bounds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"texas, first call: {seconds:.2f} s, {peak:.2f} GB for the process", flush=True)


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
        for statement in whole.problem.statements[:2]:
            model.add(Constraint(statement.name, (statement.rows,)))
        seconds, _ = best_of(lambda model=model: copy.copy(model), lambda fresh: fresh.bounds())
        tracemalloc.start()
        model.bounds()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{blocks} blocks: {seconds:.2f} s, {peak:.0f} MB of arrays")


def main(cases: list[str]) -> None:
    if "texas" in cases:
        (process := get_context("spawn").Process(target=first_call_on_texas)).start()
        process.join()
    if "qcew" in cases:
        whole_job()
    print(f"{'':26} {'hidden':>8} {'bounds':>11} {'loop':>12}  {'ratio':>9}")
    ratios = [compare(name, cc.Model(read())) for name, read in REAL.items() if name in cases]
    if len(ratios) == len(REAL):
        print(f"geometric mean {geometric_mean(ratios):.0f}x")
    if "texas" in cases:
        compare("texas", cc.Model(published.texas()))
    for shape, hidden in RANDOM if "random" in cases else []:
        compare(f"{' x '.join(map(str, shape))}, {hidden:.0%}", random_model(shape, hidden))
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
    main(sys.argv[1:] or [*REAL, "texas", "random", "query", "growth"])
