"""How the figures of a table add up.

Each subtotal is the sum of its children along any one dimension in which it is not finest. These
short sums are kept rather than the long ones over finest cells: they are sparser, and bounds
travel through them much further.
"""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Ints, Mask, Matrix, grouping, mask_of, matrix_of, stacked
from .grid import Grid, KeyIndex


@dataclass(frozen=True)
class ParentLinks:
    """The figures that were given, then those implied between them, and who is whose child."""

    keys: Ints
    given: int
    parents: list[Ints]  # for each way of splitting, every figure's parent, or else ``len(keys)``

    def childless(self) -> Mask:
        """Which of the given figures have no figure beneath them."""
        childless = np.ones(len(self.keys) + 1, dtype=bool)
        for parents in self.parents:
            childless[parents] = False
        return childless[: self.given]


@dataclass(frozen=True)
class SubtotalRows:
    """``parts`` has one row for each subtotal; ``repeats`` has its other ways of splitting.

    ``basis`` marks one of these rows for each subtotal, in the parts and then the repeats: its
    split along the deepest hierarchy. Where a table is a network, these rows show it.
    """

    keys: Ints
    parts: Matrix
    repeats: Matrix
    repeat_of: Ints
    basis: Mask


def link_parents(grid: Grid, keys: Ints, subtotals: Ints) -> ParentLinks:
    """Link every figure to its parents, adding the subtotals that have no row of their own."""
    given = len(keys)
    if not len(subtotals):
        return ParentLinks(keys, given, [])
    steps = [_steps_up(grid, at, subtotals) for at in range(len(grid.dimensions))]
    finder = KeyIndex(keys, grid.size)

    def above(some: Ints, at: int) -> list[Ints]:
        """For each grouping, the keys of the parents. A key that has none stays as it is."""
        nodes = grid.nodes(some, at) if steps[at] else some
        return [some + step.take(nodes) for step in steps[at]]

    def link() -> list[Ints]:
        ways = (way for at in range(len(steps)) for way in above(keys, at))
        return [np.where(wanted == keys, len(keys), finder(wanted)) for wanted in ways]

    links = link()
    if any(parents.min() < 0 for parents in links):
        for at in (at for at, ways in enumerate(steps) if ways):
            front = keys
            while len(front):
                wanted = np.concatenate(above(front, at))
                if len(front := np.unique(wanted[finder(wanted) < 0])):
                    keys = np.append(keys, front)
                    finder = KeyIndex(keys, grid.size)
        links = link()
    return ParentLinks(keys, given, links)


def choose_sums(family: ParentLinks, cells: int, unknown: Mask) -> SubtotalRows:
    """Define each subtotal by the split with the fewest unknowns, and drop unneeded figures.

    The first ``cells`` figures are finest. An implied figure is kept only if a definition needs it.
    """
    count, totals = len(family.keys), len(family.keys) - cells
    if not family.parents:
        nothing = stacked([], count)
        parts = matrix_of([], [], 1.0, (totals, count))
        return SubtotalRows(
            family.keys, parts, nothing, np.empty(0, int), np.ones(totals, dtype=bool)
        )
    burden = np.append(unknown + 1e-6, np.full(count - family.given, 1e6))
    splits = stacked([grouping(parents - cells, totals) for parents in family.parents], count)
    costs = (splits @ burden).reshape(len(family.parents), totals)
    best = np.argmin(np.where(costs > 0, costs, np.inf), axis=0) * totals + np.arange(totals)
    parts = splits[best]
    others = (costs.ravel() > 0) & ~mask_of(best, costs.size)
    owner = np.tile(np.arange(cells, count), len(costs))
    # How many figures are both child and parent in each way of splitting.
    depth = np.count_nonzero((costs > 0) & [up[cells:] < count for up in family.parents], axis=1)

    def basis(repeated: Mask) -> tuple[Mask, Mask]:
        usable = (repeated | mask_of(best, costs.size)).reshape(costs.shape)
        way = np.argmax(np.where(usable, depth[:, None], -1), axis=0)
        chosen = mask_of(way * totals + np.arange(totals), costs.size)
        return chosen[best], chosen[repeated]

    if count == family.given:
        return SubtotalRows(
            family.keys, parts, splits[others], owner[others], np.append(*basis(others))
        )

    kept = np.arange(count) < family.given
    while (needed := (parts.T @ kept[cells:].astype(float) > 0) & ~kept).any():
        kept |= needed
    others &= kept[owner] & (splits @ (~kept).astype(float) == 0)
    renumbered, (of_parts, of_repeats) = np.cumsum(kept) - 1, basis(others)
    return SubtotalRows(
        family.keys[kept],
        parts[kept[cells:]][:, kept],
        splits[others][:, kept],
        renumbered[owner[others]],
        np.append(of_parts[kept[cells:]], of_repeats),
    )


def _steps_up(grid: Grid, at: int, subtotals: Ints) -> list[Ints]:
    """For each grouping, what to add to a key to reach its parent; 0 where no row needs that."""
    dimension = grid.dimensions[at]
    needed = np.append(mask_of(grid.nodes(subtotals, at), dimension.count), False)
    before = -1
    while before != (before := int(np.count_nonzero(needed))):
        for parent in dimension.parents:
            needed[:-1] |= needed[parent]
    nodes = np.arange(dimension.count, dtype=np.int64)
    steps = [np.where(needed[up], (up - nodes) * grid.strides[at], 0) for up in dimension.parents]
    return [step for step in steps if step.any()]
