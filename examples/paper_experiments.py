"""The experiments of Wu and Barbará, "Learning Missing Values from Summary Constraints".

    python examples/paper_experiments.py [--draws 5] [--plot paper_experiments.png]

Ten cells of a table of population by state and year are hidden. First there are 0 to 10 exact
sums over random sets of them; then 10, 15 and 25 sums that are each off by up to 1-10%.

The table is the US Census Bureau's for 1990-1994, from the folder of real data sets. It has the
shape of the paper's, whose years are not named. Without that folder, a made-up table stands in.
"""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import constraintcube as cc

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks.data import DATA

HIDDEN = 10
METHODS = {
    "maximum entropy": {"method": "max_entropy"},
    "cross entropy, mean": {"method": "cross_entropy", "prior": "mean"},
    "cross entropy, loglinear": {
        "method": "cross_entropy",
        "prior": "loglinear",
        "normalize": True,
    },
    "default": {},
}
random = np.random.default_rng(0)


def read_table():
    if (path := DATA / "cubes" / "us_state_pop_1990_1994.csv.gz").exists():
        return pd.read_csv(path)
    print("The real table was not found, so these figures are for a made-up one.\n")
    growth = random.normal(0.012, 0.009, (51, 1)) + random.normal(0, 0.002, (51, 5))
    people = np.exp(random.normal(15, 1, (51, 1)) + growth.cumsum(axis=1)).round()
    index = pd.MultiIndex.from_product([range(51), range(1990, 1995)], names=["state", "year"])
    return pd.Series(people.ravel(), index, name="population").reset_index()


def random_sets(count):
    """Rows of 0 and 1 that choose hidden cells. The first ten are linearly independent."""
    while True:
        sets = random.integers(0, 2, (max(count, HIDDEN), HIDDEN))
        if np.linalg.matrix_rank(sets[:HIDDEN]) == HIDDEN and sets.any(axis=1).all():
            return sets[:count]


def model_of(table, hidden, sets, sums, lower=0):
    """The table without the hidden rows, and a sum over each set of them."""
    holed = table.assign(hidden=table.index.isin(hidden))
    cube = cc.Cube(holed, ["state", "year"], "population", hide="hidden", lower=lower)
    model = cc.Model(cube)
    for chosen, total in zip(sets, sums, strict=True):
        weights = pd.Series(chosen, hidden).reindex(table.index, fill_value=0)
        model.add(cube.sum(weights=weights) == total)
    return model


def errors(solution, table, hidden):
    """The paper's two measures."""
    truth = table.population[hidden]
    misses = solution.table.population[hidden] - truth
    return {"RErr": (misses.abs() / truth).mean(), "SSE": (misses**2).mean()}


def svd(table, hidden, sets, sums):
    """The shortest least-squares solution, which the paper finds by SVD."""
    return model_of(table, hidden, sets, sums, lower=None).solve("least_squares", reconcile=True)


def under_constrained(table, hidden):
    sets = random_sets(HIDDEN)
    sums, bare = sets @ table.population[hidden], model_of(table, hidden, [], [])
    # With no constraint, an estimate is its prior.
    alone = {
        "mean substitution": bare.solve(prior="mean"),
        "loglinear": bare.solve(prior="loglinear"),
    }
    for count in range(0, HIDDEN + 1, 2):
        model = model_of(table, hidden, sets[:count], sums[:count])
        solutions = {**alone, "SVD": svd(table, hidden, sets[:count], sums[:count])}
        for name, options in METHODS.items():
            with suppress(cc.InputError):  # shares have no scale until some sum gives them one
                solutions[name] = model.solve(**options)
        for name, solution in solutions.items():
            yield {"constraints": count, "method": name, **errors(solution, table, hidden)}


def over_constrained(table, hidden):
    sets, noise = random_sets(25), random.uniform(-1, 1, 25)
    for percent in range(1, 11):
        sums = sets @ table.population[hidden] * (1 + percent / 100 * noise)
        for count in (10, 15, 25):
            found = errors(svd(table, hidden, sets[:count], sums[:count]), table, hidden)
            yield {"perturbation, %": percent, "method": f"SVD, {count} constraints", **found}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=5, help="sets of hidden cells to average")
    parser.add_argument("--plot", default="paper_experiments.png", help="where the plots go")
    arguments, table = parser.parse_args(), read_table()
    draws = [random.choice(len(table), HIDDEN, replace=False) for _ in range(arguments.draws)]

    figure = Figure(figsize=(12, 8), layout="constrained")
    experiments = {"Exact sums": under_constrained, "Perturbed sums": over_constrained}
    for (title, experiment), axes in zip(experiments.items(), figure.subplots(2, 2), strict=True):
        runs = pd.DataFrame(row for hidden in draws for row in experiment(table, hidden))
        for measure, plot in zip(("RErr", "SSE"), axes, strict=True):
            means = runs.pivot_table(measure, runs.columns[0], "method", sort=False)
            print(f"{title}: {measure}\n{means.to_string(float_format='{:.3g}'.format)}\n")
            # Ten exact sums leave only rounding error, which a logarithmic axis cannot show.
            means = means.where(means > 1e-12 * means.max(axis=None))
            means.plot(ax=plot, logy=True, marker="o", title=title, ylabel=measure, legend=False)
        axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(arguments.plot)
    print(f"The plots are in {arguments.plot}.")


if __name__ == "__main__":
    main()
