"""Small random cubes with choices in them, and their answers by listing every choice.

Nothing here uses the library's own linear system: each choice is one LP for SciPy.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import constraintcube as cc

SHOPS, ITEMS = ["a", "b", "c"], ["x", "y"]
CELLS = list(product(SHOPS, ITEMS))
SELECTIONS = [{"shop": s} for s in SHOPS] + [{"item": i} for i in ITEMS] + [{}]


def members(selection):
    """Which of the cells a selection covers."""
    return np.array(
        [all({"shop": s, "item": i}[k] == v for k, v in selection.items()) for s, i in CELLS]
    )


@dataclass
class Case:
    frame: pd.DataFrame
    summed: bool
    absent: object
    lower: float
    upper: float
    totals: list = field(default_factory=list)  # selection, lower, upper
    extremes: list = field(default_factory=list)  # "max" or "min", selection, sense, figure

    def scaled(self, unit):
        """The same case in another unit."""
        return Case(
            self.frame.assign(units=self.frame["units"] * unit),
            self.summed,
            self.absent if isinstance(self.absent, str) else tuple(unit * np.array(self.absent)),
            self.lower * unit,
            self.upper * unit,
            [(selection, low * unit, high * unit) for selection, low, high in self.totals],
            [(*extreme, figure * unit) for *extreme, figure in self.extremes],
        )

    def model(self, integer=False, **how):
        cube = cc.Cube(
            self.frame,
            ["shop", "item"],
            "units",
            labels={"shop": SHOPS, "item": ITEMS},
            absent=self.absent,
            lower=self.lower,
            upper=self.upper,
            duplicates="sum" if self.summed else None,
            unlabeled="assign",
            integer=integer,
        )
        model = cc.Model(cube)
        for selection, low, high in self.totals:
            model.add(cube.sum(selection).between(low, high), **how)
        for kind, selection, sense, figure in self.extremes:
            extreme = getattr(cube, kind)(selection)
            constraint = {"==": extreme.__eq__, ">=": extreme.__ge__, "<=": extreme.__le__}[sense]
            model.add(constraint(figure), **how)
        return model

    def worlds(self):
        """Every choice that some values can go with."""
        options = [
            [at for at, (s, i) in enumerate(CELLS) if _fits(shop, s) and _fits(item, i)]
            for shop, item in zip(self.frame["shop"], self.frame["item"], strict=True)
        ]
        picks = [np.flatnonzero(members(selection)) for _, selection, _, _ in self.extremes]
        worlds = (
            World(self, cells, picked)
            for cells in product(*options)
            if self.summed or len(set(cells)) == len(cells)
            for picked in product(*picks)
        )
        return [world for world in worlds if world.least(np.zeros(world.width)) is not None]


class World:
    """One choice. Its variables are the rows' measures, then the cells that are left absent."""

    def __init__(self, case, cells, picked):
        empty = [at for at in range(len(CELLS)) if at not in cells]
        limits = (case.lower, case.upper)
        absent = {"zero": (0, 0), "missing": limits}.get(case.absent, case.absent)
        self.box = np.array(
            [limits if np.isnan(v) else (v, v) for v in case.frame["units"]] + [absent] * len(empty)
        )
        self.cells, self.width = cells, len(self.box)
        self.adding = np.eye(len(CELLS))[:, [*cells, *empty]]
        rows = []
        for selection, low, high in case.totals:
            rows += [(1.0 * members(selection), high), (-1.0 * members(selection), -low)]
        for (kind, selection, sense, figure), cell in zip(case.extremes, picked, strict=True):
            each = np.eye(len(CELLS)) * (sign := 1 if kind == "max" else -1)
            rows.append((-each[cell], -sign * figure))
            if sense == "==":
                rows += [(row, sign * figure) for row in each[members(selection)]]
        self.matrix = np.array([row for row, _ in rows]).reshape(-1, len(CELLS)) @ self.adding
        self.limits = np.array([limit for _, limit in rows])

    def least(self, cost):
        """The least cost, or None if nothing meets the constraints."""
        least = np.where(self.matrix > 0, self.box[:, 0], self.box[:, 1])
        if ((self.matrix * np.where(self.matrix != 0, least, 0)).sum(1) > self.limits + 1e-9).any():
            return None
        if (self.box[:, 0] == self.box[:, 1]).all():
            return cost @ self.box[:, 0]
        result = linprog(
            cost, self.matrix, self.limits, bounds=self.box, options={"presolve": False}
        )
        return {0: result.fun, 2: None, 3: -np.inf}[result.status]


def span(worlds, cost_in):
    """The range over all the worlds of a cost, given as a function of the world."""
    lower = min(world.least(cost_in(world)) for world in worlds)
    return lower, -min(world.least(-cost_in(world)) for world in worlds)


def _fits(given, label):
    return pd.isna(given) or given == label


def random_case(seed, *, records=2, extremes=0, spoil=False):
    """A case made from true values, and so possible, unless one figure is ``spoil``ed."""
    random = np.random.default_rng(seed)
    summed, lower = bool(random.integers(2)), random.choice([0, 0, 0, -3, -np.inf])
    upper = 9.0 if extremes or random.integers(2) else np.inf
    lower = max(lower, -3) if extremes else lower
    absent = ["zero", "zero", "missing", (1.0, 2.0)][random.integers(4)]
    cells = random.choice(len(CELLS), random.integers(3, 7), replace=summed)
    units = random.integers(max(lower, -3), 10, len(cells)).astype(float)
    truth = np.bincount(cells, units, len(CELLS))
    truth[np.setdiff1d(range(len(CELLS)), cells)] = 0 if absent == "zero" else 1
    frame = pd.DataFrame([CELLS[at] for at in cells], columns=["shop", "item"])
    frame["units"] = np.where(random.random(len(cells)) < 0.3, np.nan, units)
    for row in range(records):
        frame.loc[row, [["shop"], ["shop"], ["item"], ["shop", "item"]][random.integers(4)]] = None
    case = Case(frame, summed, absent, lower, upper)
    for selection in SELECTIONS:
        if random.random() < 0.5:
            total, room = truth[members(selection)].sum(), random.choice([0, 0, 0, 1])
            case.totals.append((selection, total - room, total + room))
    for _ in range(extremes):
        kind, selection = random.choice(["max", "min"]), SELECTIONS[random.integers(5)]
        sense = random.choice(["==", ">=" if kind == "max" else "<="])
        figure = getattr(np, kind)(truth[members(selection)]) + spoil * random.integers(-2, 3)
        case.extremes.append((kind, selection, sense, figure))
    if spoil and case.totals:
        selection, low, high = case.totals[0]
        case.totals[0] = selection, low + 1, high + 1
    return case
