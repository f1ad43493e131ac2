"""About how far off each cell of an estimate is. Trials then set the scale right."""

import numpy as np

from ..cube.data import CubeData
from ..estimation import Estimate
from ..linear.arrays import Floats, entry_rows, sums_by
from ..linear.polytope import Polytope
from ..priors.design import Layout
from ..priors.loglinear import main_effects

POWER = 0.75  # errors grow faster than those of counts, and slower than in proportion
PASSES = 16


def prior_std_errors(estimate: Estimate) -> Floats:
    """The standard error of each finest cell before the totals are consulted; never zero."""
    variables, parts = estimate.problem.variables, []
    for cube, prior in zip(variables.cubes, estimate.priors, strict=True):
        cells, errors = estimate.cells[variables.cells_of(cube)], prior.std_errors
        errors = _by_size(cube, cells) if errors is None else errors
        known = np.abs(cells[~cube.missing])
        if known.any() and not known.all():  # an estimate under the least value may stand for zero
            errors = np.maximum(errors, np.minimum(np.abs(cells), known[known > 0].min() / 2))
        typical = errors[cube.missing].mean() if errors[cube.missing].any() else 1.0
        parts.append(np.maximum(errors, 1e-6 * typical))
    auxiliary = variables.cell_count - sum(map(len, parts))  # free cells, which follow the others
    return np.concatenate([*parts, np.full(auxiliary, max(part.max() for part in parts))])


def _by_size(cube: CubeData, cells: Floats) -> Floats:
    """Errors that follow size alone, scaled to how well main effects fit the known cells."""
    printed, known = cube.figures.intervals.printed[: cube.cell_count], ~cube.missing
    fitted = main_effects(Layout.of(cube), printed, None)
    misfit, expected = np.abs(printed - fitted)[known].sum(), (np.abs(fitted[known]) ** POWER).sum()
    sizes = 0.9 * np.abs(cells) + 0.1 * np.abs(fitted)
    return np.asarray(np.maximum(misfit / (expected or 1.0) * sizes**POWER, 1e-3 * sizes))


def posterior_std_errors(std_errors: Floats, polytope: Polytope) -> Floats:
    """Each column's standard error once the rows are met, by Gaussian belief propagation.

    A total tells a cell its value to within the error of the other cells under it. Limits
    count as a measurement with the variance of an even spread between them.
    """
    matrix, height = polytope.matrix, polytope.shape[0]
    rows, columns, squares = entry_rows(matrix), matrix.indices, matrix.data**2
    own = 1 / std_errors**2 + 12 / (polytope.upper - polytope.lower) ** 2
    noise = (polytope.row_upper - polytope.row_lower)[rows] ** 2 / 12
    messages, precision = np.zeros(len(rows)), own
    # A cell passes on the mean of what its other rows tell it. Their sum would echo around the
    # short loops of a nearly pinned table, until no standard error was left.
    others = (np.bincount(columns)[columns] - 1).clip(1)
    for _ in range(PASSES):
        heard = (precision[columns] - own[columns] - messages).clip(0) / others
        variances = squares / (own[columns] + heard)
        total = sums_by(rows, variances, height)[rows]
        messages = squares / np.maximum(total - variances + noise, 1e-12 * total + 1e-300)
        messages = np.minimum(messages, 1e10 * own[columns])
        precision = own + sums_by(columns, messages, len(own))
    return precision**-0.5
