"""Hide known cells as the missing ones are hidden: in the same shapes, and of the same sizes."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, mask_of
from ..linear.system import System
from .config import CONFIG
from .design import Grouping, Layout


@dataclass(frozen=True)
class Shape:
    """Groups of cells that go missing together, and their share of the missing cells."""

    groups: Grouping
    share: float


@dataclass(frozen=True)
class Edge:
    """The first or last labels of a dimension, wholly missing: years yet to come, say.

    Filling them is extrapolation, which cells hidden among known ones would make look too easy.
    """

    depth: Ints  # how many labels each cell lies before the edge, from 0; negative beyond it
    width: int  # how many labels to hold out at once

    def window(self, at: int) -> tuple[Mask, Mask]:
        """The cells of a window ``at`` steps back, and all from there to the edge."""
        passed = (self.depth >= 0) & (self.depth < (at + 1) * self.width)
        return passed & (self.depth >= at * self.width), passed


def find_edge(layout: Layout, missing: Mask) -> Edge | None:
    """The edge that holds most of the missing cells, if there is one."""
    if layout.time is None:
        return None
    codes, size = layout.codes[layout.time], layout.shape[layout.time]
    for places in (codes, size - 1 - codes):
        last = int(places[~missing].max(initial=-1))
        labels = np.count_nonzero(np.bincount(places[~missing]))
        if labels > 2 and np.count_nonzero(places > last) > missing.sum() / 2:
            return Edge(last - places, min(size - 1 - last, int(labels) // 3))
    return None


def find_shapes(layout: Layout, missing: Mask) -> list[Shape]:
    """Explain the missing cells as whole slices, then whole fibres, and lastly single cells.

    Where these go missing for several periods in a row, the shape is such a run.
    """
    every, left, shapes = tuple(range(len(layout.shape))), missing.copy(), []
    orders = sorted({1, 2, len(every) - 1} & set(range(1, len(every))))
    subsets = [dims for order in orders for dims in combinations(every, order)]
    explained = np.zeros(layout.cells, dtype=bool)
    for dims in sorted(subsets, key=lambda dims: math.prod(layout.shape[at] for at in dims)):
        if not left.any() or missing.all():
            break
        groups = layout.grouping(dims)
        sizes, lost = groups.sums(~explained), groups.sums(left)
        whole = (lost == sizes) & (sizes > 1)
        by_chance = sizes @ (left.sum() / sizes.sum()) ** sizes
        if sizes[whole].sum() > max(CONFIG.shape_evidence * by_chance, 0.05 * missing.sum()):
            lost_whole = whole[groups.of_cell]
            runs = _in_runs(layout, dims, groups, lost_whole, explained)
            shapes.append(Shape(runs, sizes[whole].sum() / missing.sum()))
            explained |= lost_whole
            left &= ~explained
    rest = 1 - sum(shape.share for shape in shapes)
    if rest > 1e-9:
        singles = Grouping(np.arange(layout.cells), layout.cells)
        shapes.append(Shape(_in_runs(layout, every, singles, left, explained), rest))
    return shapes


def _in_runs(
    layout: Layout, dims: tuple[int, ...], groups: Grouping, lost: Mask, aside: Mask
) -> Grouping:
    """The groups by ``dims`` joined over as many periods as they tend to be lost for in a row."""
    if (at := layout.time) not in dims or at is None or not lost.any():
        return groups
    fibres = layout.fibres[at]
    order = fibres.order[~aside[fibres.order]]
    in_order, same_series = lost[order], np.diff(fibres.groups.of_cell[order]) == 0
    goes_on = np.count_nonzero(in_order[1:] & in_order[:-1] & same_series) / in_order.sum()
    if goes_on - in_order.mean() < CONFIG.run_evidence * (1 - in_order.mean()):
        return groups
    periods = len(np.unique(fibres.codes[~lost]))
    length = max(min(round(1 / max(1 - float(goes_on), 1e-9)), periods // 4), 1)
    return Grouping.by([layout.codes[d] // (length if d == at else 1) for d in dims], layout.cells)


def deal_folds(shapes: list[Shape], known: Mask, folds: int, rng: np.random.Generator) -> Ints:
    """A fold for each known cell, -1 for the rest. Groups of each shape take their share."""
    fold, free = np.full(len(known), -1), known.copy()
    left = np.cumsum([shape.share for shape in shapes[::-1]])[::-1]
    for shape, rest in zip(shapes, left, strict=True):
        groups = rng.permutation(np.flatnonzero(shape.groups.sums(free)))
        taken = groups[: int(np.ceil(len(groups) * shape.share / rest - 1e-6))]
        of_group = np.full(shape.groups.count, -1)
        of_group[taken] = np.arange(len(taken)) % folds
        fold[free] = of_group[shape.groups.of_cell[free]]
        free &= fold < 0
    if fold.max() > 0:
        return fold
    # The known cells are all in one group, such as the only year that has any.
    return np.where(known, (np.cumsum(known) - 1) % folds, -1)


def draw_cells(shapes: list[Shape], odds: Floats, count: int, rng: np.random.Generator) -> Ints:
    """About ``count`` cells, in whole groups of each shape, but never all that have odds."""
    chosen, left = np.zeros(len(odds), dtype=bool), odds > 0
    for shape in shapes:
        sizes = shape.groups.sums(left)
        groups = np.flatnonzero(sizes)
        # Waiting times at rates equal to the odds give a weighted sample without replacement.
        rates = shape.groups.sums(odds * left)[groups] / sizes[groups]
        groups = groups[np.argsort(rng.exponential(size=len(groups)) / rates)][:-1]
        # A group that overshoots the count is taken by probability, so that it is right on average.
        within = np.cumsum(sizes[groups]) - rng.random() * sizes[groups] <= shape.share * count
        within[:1] |= shape is shapes[-1] and not chosen.any()
        chosen |= left & mask_of(groups[within], len(sizes))[shape.groups.of_cell]
        left &= ~chosen
    return np.flatnonzero(chosen) if chosen.any() else rng.choice(np.flatnonzero(left), 1)


def odds_of_hiding(known: Floats, hidden: Floats, sizes: Floats, *, curved: bool = True) -> Floats:
    """The relative odds that cells of some ``sizes`` are hidden, given a sample of each kind.

    A logistic regression on a quadratic in the rank, damped so that noise gives even odds.
    Unless it is ``curved``, it is a line.
    """
    pooled = np.sort(np.concatenate([known, hidden]))

    def design(values: Floats) -> Floats:
        places = np.searchsorted(pooled, values) + np.searchsorted(pooled, values, "right")
        rank = places / len(pooled) - 1
        return np.column_stack([np.ones(len(rank)), rank, curved * (rank**2 - 1 / 3)])

    rows = design(np.concatenate([known, hidden]))
    outcome = np.arange(len(rows)) >= len(known)
    slopes, damping = np.array([np.log(len(hidden) / len(known)), 0, 0]), np.diag([1e-6, 2, 4])
    for _ in range(12):
        probability = (1 + np.tanh(rows @ slopes / 2)) / 2
        curvature = rows.T * (probability * (1 - probability)) @ rows + damping
        step = np.linalg.solve(curvature, rows.T @ (outcome - probability) - damping @ slopes)
        slopes += step / max(1, np.abs(step).max() / 2)
    odds: Floats = np.exp(np.clip(design(sizes)[:, 1:] @ slopes[1:], -5, 5))
    odds /= odds.mean()
    return odds


def disclosing_subtotals(system: System, missing: Mask, held: Ints) -> Ints:
    """The published subtotals in which a ``held`` cell would be the only unknown.

    A publisher who hides subtotals at all would hide these along with the cell.
    """
    table = slice(system.cells, system.cells + system.subtotals)
    published = system.stated_lower[table] == system.stated_upper[table]
    if published.all():
        return np.empty(0, dtype=np.intp)
    masks = np.array([missing, mask_of(held, len(missing))], dtype=float)
    lost, chosen = (system.values(m)[table] for m in masks)
    return system.cells + np.flatnonzero(published & (lost == 0) & (chosen == 1))
