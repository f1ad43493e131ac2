"""About how far off each figure of an estimate is. A backtest then sets the scale right."""

import numpy as np

from ..cube.data import CubeData
from ..estimation import Estimate
from ..linear.arrays import Floats, entry_rows, sums_by
from ..linear.polytope import Polytope
from ..priors.loglinear import exposure_of, main_effects

POWER = 0.75  # errors grow faster than those of counts, and slower than in proportion
PASSES = 16


def doubts_of(cube: CubeData, estimate: Estimate) -> tuple[Floats, Floats]:
    """The doubt in each figure, before and after the totals are consulted."""
    system = estimate.settled
    cells = _rule_of_thumb(cube, estimate.cells) if estimate.doubts is None else estimate.doubts
    variances = np.where(cube.missing, cells**2, 0.0)
    before = np.sqrt(np.append(variances, system.sizes(variances)))
    polytope = system.sparse_form(repeats=False).polytope
    free = (polytope.lower < polytope.upper) & (before > 0)
    # A total has no doubt of its own: it takes that of its parts, through its row.
    own = before * np.where(np.arange(len(before)) < system.cells, 1.0, 30.0)
    after = np.zeros(len(before))
    after[free] = _propagated(own[free], polytope.columns(np.flatnonzero(free)))
    return before, after


def _rule_of_thumb(cube: CubeData, cells: Floats) -> Floats:
    """Doubts that follow size alone, scaled to how well main effects fit the known cells."""
    printed, known = cube.figures.intervals.printed[: cube.cell_count], ~cube.missing
    fitted = main_effects(cube, printed, exposure_of(cube))
    factor = np.abs(printed - fitted)[known].sum() / (np.abs(fitted[known]) ** POWER).sum()
    sizes = (np.abs(cells) + np.abs(fitted)) / 2
    doubts: Floats = np.maximum(factor * sizes**POWER, 1e-3 * sizes)
    return doubts


def _propagated(doubts: Floats, polytope: Polytope) -> Floats:
    """The doubt left in each column once the rows are met, by Gaussian predicted propagation.

    A total tells a cell its value to within the doubt of the other cells under it. A range
    counts as a measurement with the variance of an even spread over it.
    """
    matrix, height = polytope.matrix, polytope.shape[0]
    rows, columns, squares = entry_rows(matrix), matrix.indices, matrix.data**2
    own = 1 / doubts**2 + 12 / (polytope.upper - polytope.lower) ** 2
    messages, precision = np.zeros(len(rows)), own
    # A cell passes on the mean of what its other rows tell it. Their sum would echo around the
    # short loops of a nearly pinned table, until no doubt was left.
    others = (np.bincount(columns)[columns] - 1).clip(1)
    for _ in range(PASSES):
        heard = (precision[columns] - own[columns] - messages).clip(0) / others
        variances = squares / (own[columns] + heard)
        whole = sums_by(rows, variances, height)[rows]
        messages = squares / np.maximum(whole - variances, 1e-12 * whole + 1e-300)
        messages = np.minimum(messages, 1e10 * own[columns])
        precision = own + sums_by(columns, messages, len(own))
    return precision**-0.5
