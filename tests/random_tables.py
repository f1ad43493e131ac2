"""Random hierarchical tables with a known truth, and plain references that share no code with
the product."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.optimize import linprog

import constraintcube as cc

seeds = st.integers(0, 2**32 - 1)


@dataclass
class Table:
    """Each row of `frame` is `members[row] @ truth`; the first rows are the finest cells."""

    frame: pd.DataFrame
    dims: list
    trees: dict
    members: np.ndarray
    truth: np.ndarray

    def cube(self, frame=None, **options):
        frame = self.frame if frame is None else frame
        return cc.Cube(frame, self.dims, "v", hierarchies=self.trees, **options)

    @property
    def hidden(self):
        return self.frame["v"].isna().to_numpy()

    @property
    def values(self):
        return self.members @ self.truth

    def plain_range(self, cost, *, reach=0.0, lower=0):
        """The range of cost @ cells by two cold LPs."""
        shown, rows = self.frame["v"].dropna().to_numpy(), self.members[~self.hidden]
        limits = {"A_ub": np.vstack([rows, -rows]), "b_ub": np.append(shown + reach, reach - shown)}
        ends = []
        for sign in (1, -1):
            result = linprog(
                sign * cost, **limits, bounds=(lower, None), options={"presolve": False}
            )
            assert result.status in (0, 3), result.message
            ends.append(sign * (result.fun if result.status == 0 else -np.inf))
        return ends


def random_tree(random, name, leaves):
    """A ragged child-to-parent dict, single-child chains included, and each node's leaves."""
    under = {f"{name}{at}": {at} for at in range(leaves)}
    tops, tree = list(under), {}
    while len(tops) > 1:
        random.shuffle(tops)
        count = random.integers(1, len(tops) + 1) if len(tree) < leaves else len(tops)
        parent = f"{name.upper()}{len(under)}"
        tree |= dict.fromkeys(tops[:count], parent)
        under[parent] = set().union(*(under[child] for child in tops[:count]))
        tops = [*tops[count:], parent]
    return tree, under


def random_table(seed, *, values="counts", negative=False):
    random = np.random.default_rng(seed)
    dims = list("xyz"[: random.integers(1, 4)])
    shape = random.integers(2, [8, 5, 4][len(dims) - 1], len(dims))
    trees, unders = zip(
        *(random_tree(random, *pair) for pair in zip(dims, shape, strict=True)), strict=True
    )
    count = int(np.prod(shape))
    truth = {
        "counts": lambda: np.rint(random.lognormal(2, 1.5, count)) * (random.random(count) > 0.15),
        "reals": lambda: random.lognormal(2, 1.5, count),
        "wages": lambda: np.rint(10 ** random.uniform(0, 12, count)),
        "wild": lambda: 10 ** random.uniform(-3, 12, count),
    }[values]()
    if negative:
        truth *= random.choice([1, 1, -1], count)
    nodes = list(itertools.product(*unders))
    nodes.sort(key=lambda labels: not all(label.islower() for label in labels))
    keep = random.uniform(0.4, 1.3)
    nodes = nodes[:count] + [labels for labels in nodes[count:] if random.random() < keep]
    cells = list(itertools.product(*map(range, shape)))
    members = np.array(
        [
            [all(c in u[n] for c, u, n in zip(cell, unders, labels, strict=True)) for cell in cells]
            for labels in nodes
        ],
        dtype=float,
    )
    hide = random.random(len(nodes)) < np.where(
        np.arange(len(nodes)) < count, *random.uniform([0.3, 0], [1, 0.5])
    )
    frame = pd.DataFrame(nodes, columns=dims).assign(v=np.where(hide, np.nan, members @ truth))
    return Table(frame, dims, dict(zip(dims, trees, strict=True)), members, truth)


def rounded(table, unit):
    table.frame["v"] = np.rint(table.frame["v"] / unit) * unit
    return table
