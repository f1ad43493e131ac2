"""A prior for a measure whose size is another measure, where most figures are withheld.

    log(figure / size) = mean + slope * log(size / the size's own size) + effects of its groups

The two measures are withheld in the same places, so the work of placing the totals has been done
for the size already. What is left, such as pay by the job or one month against the next, varies
smoothly, and ridge regression finds it. Subtotals count as observations too: a state's pay in an
industry is often published when no county's is.
"""

from collections.abc import Callable, Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..cube.grid import KeyIndex
from ..linear.arrays import Floats, Ints, sums_by
from ..linear.keys import group_ids
from ..linear.system import System
from .config import CONFIG
from .loglinear import exposure_of
from .mixed_model import fit_mixed_model, suits_mixed_model
from .observed import Observed

SHRINKAGE = 4.0  # the weight of a group's prior, that its effect is zero, in large figures
SWEEPS = 5  # of backfitting
STEP = 2  # of a deep hierarchy, every second level is crossed with the other dimensions
JOINT_ROUNDS = 2  # in which two measures' totals correct each other; more gain nothing
MOST_SHIFT = 1.5  # in a logarithm, in one round
MEMORY = 0.3  # the weight of the first estimate in each round

type Projection = Callable[[Floats], Floats]  # a prior, moved onto one measure's totals


def suits_ratio(cube: CubeData, base: CubeData, system: System) -> bool:
    """Whether two measures have the same cells, mostly withheld, and none that is negative."""
    ours, theirs = (each.figures.sums.keys[: each.cell_count] for each in (cube, base))
    alike = np.array_equal(ours, theirs)
    return alike and min(base.limits) >= 0 and suits_mixed_model(cube, system)


def fit_jointly(
    cube: CubeData,
    base: CubeData,
    size: Floats,
    ratios: Floats,
    system: System,
    projections: tuple[Projection, Projection],
) -> Floats:
    """The estimate ``size`` of ``base``, improved by the totals of ``cube``.

    Both measures' totals say how large a cell is, so the mixed model of ``cube`` gives a second
    opinion, and the two are averaged. Then, where the totals want more of ``cube`` than the ratios
    give, size moves towards the cells whose ratio is high. That is a step on the sum of the two
    cross entropies: of the size from its prior, and of ``cube`` from the size times the ratios.
    """
    meet_own, meet_base = projections
    least = CONFIG.near_zero**2 * np.median(size[size > 0])
    table, second = Observed.of(cube.replaced(size=base.size), system), size.clip(least) * ratios
    start = np.append(second[table.cells], np.zeros(len(table.values) - len(table.cells)))
    with threadpool_limits(1):
        cells, estimate, _ = fit_mixed_model(table, start)
    second[table.cells[cells]] = estimate
    first = np.sqrt(size.clip(least) * second / ratios)
    leverage = np.log(ratios / np.median(ratios)).clip(-MOST_SHIFT, MOST_SHIFT) + 0.5
    size = meet_base(first)
    for _ in range(JOINT_ROUNDS):
        expected = (size := size.clip(least)) * ratios
        excess = np.log((meet_own(expected) / ratios + least) / (size + least))
        step = np.exp(leverage * excess.clip(-MOST_SHIFT, MOST_SHIFT))
        size = meet_base(first**MEMORY * size ** (1 - MEMORY) * step)
    return size


def fit_ratio(cube: CubeData, base: CubeData, size: Floats) -> tuple[Floats, float] | None:
    """Each finest cell's ratio to ``base``, whose estimate is ``size``, and their relative error.

    It is None if no figure is published and positive in both measures.
    """
    cells, values = cube.cell_count, cube.figures.intervals.printed
    places = KeyIndex(base.figures.sums.keys, cube.grid.size)(cube.figures.sums.keys)
    sizes = np.append(base.figures.intervals.printed, np.nan)[places]
    seen = np.flatnonzero((values > 0) & (sizes > 0))
    if not len(seen):
        return None
    weights = sizes[seen] / (sizes[seen] + np.median(sizes[seen]))
    residuals = np.log(values[seen] / sizes[seen])
    residuals -= (mean := np.average(residuals, weights=weights))

    figures = np.append(seen, np.arange(cells))  # the observations, then the cells to predict
    terms = list(_terms(cube, figures))
    effects = [np.zeros(count + 1) for _, count in terms]
    observed = [groups[: len(seen)] for groups, _ in terms]
    totals = [
        sums_by(at, weights, len(e)) + SHRINKAGE for at, e in zip(observed, effects, strict=True)
    ]
    covariate, slope = _intensity(base, size, places[:cells]), 0.0
    along = np.append(covariate, 0.0)[seen.clip(max=cells)]
    for _ in range(SWEEPS):
        for groups, effect, total in zip(observed, effects, totals, strict=True):
            step = (sums_by(groups, weights * residuals, len(effect)) - SHRINKAGE * effect) / total
            step[-1] = 0  # the figures that are too coarse for this term
            effect += step
            residuals -= step[groups]
        change = (weights * along) @ residuals / ((weights * along) @ along + SHRINKAGE)
        slope, residuals = slope + change, residuals - change * along
    logarithms = sum(e[groups[len(seen) :]] for (groups, _), e in zip(terms, effects, strict=True))
    return np.exp(mean + slope * covariate + logarithms), float(np.abs(residuals).mean())


def _intensity(base: CubeData, size: Floats, places: Ints) -> Floats:
    """The logarithm of the size against its own size, such as wages by the establishment."""
    exposure = None if isinstance(base.size, CubeData) else exposure_of(base)
    if exposure is None or not (positive := size > 0).any():
        return np.zeros(len(size))
    logarithms = np.log(size[positive] / exposure[places[positive]])
    centred = np.zeros(len(size))
    centred[positive] = (logarithms - np.median(logarithms)).clip(-3, 3)
    return centred


def _terms(cube: CubeData, figures: Ints) -> Iterator[tuple[Ints, int]]:
    """The group of each figure in each term, and the number of groups, which stands for none.

    The terms are each level, the deepest hierarchy's levels by each other dimension, and the cells
    that differ in one dimension alone.
    """
    levels = [
        [level[codes[figures]] for level in _levels(dimension)]
        for dimension, codes in zip(cube.dimensions, cube.codes, strict=True)
        if dimension.size > 1
    ]
    levels.sort(key=len)
    leaves = [own[-1] for own in levels]
    terms = [[level] for own in levels for level in own]
    if len(levels) > 2:
        terms += [[level, leaf] for leaf in leaves[:-1] for level in levels[-1][::-STEP][::-1]]
    elif len(levels) == 2:
        terms += [[level, leaves[0]] for level in levels[1][:-1]]
    if len(levels) > 3:
        terms += [leaves[:at] + leaves[at + 1 :] for at in range(len(leaves) - 1)]
    for columns in terms:
        groups, count = group_ids(columns, len(figures))
        yield np.where(np.minimum.reduce(columns) < 0, count, groups), count


def _levels(dimension: Dimension) -> list[Ints]:
    """Coarse to fine: each node's ancestor at one depth, or -1 if it is a subtotal above that."""
    nodes = np.arange(dimension.count)
    own = np.where(nodes < dimension.size, nodes, -1)
    parents = dimension.parents[0] if dimension.parents else np.full(dimension.count, -1)
    paths = [nodes]
    while (above := np.append(parents, -1)[paths[-1]]).max() >= 0:
        paths.append(above)
    depths = (np.array(paths) >= 0).sum(axis=0) - 1
    found = [np.append(level.of_leaf, -1)[own] for level in dimension.levels[::-1]]
    for depth in range(len(paths) - 1):
        found.append(
            np.where(depths >= depth, np.array(paths)[(depths - depth).clip(0), nodes], own)
        )
    return [*(level for level in found if np.ptp(level[: dimension.size]) > 0), own]
