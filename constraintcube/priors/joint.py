"""One model of all the cells, fitted to every published figure at once, subtotals included.

    log(cell) = log(size) + slopes on log(size) + one random effect for each group that it is in

Where most cells are withheld, most of what a table says is in its subtotals. Through the effects,
a subtotal printed in one quarter or one area informs the same figure in the others, even if no
cell beneath it is printed anywhere. Each round is a Gauss-Newton step towards the likeliest
effects, and the first rounds also learn their variances.
"""

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints
from ..linear.system import System
from .effects import Effects, Tangent
from .layout import Layout
from .measurements import Measurements
from .nesting import Nesting
from .simple import main_effects
from .variances import Variances

FEWEST_FIGURES = 200  # printed and not zero; fewer cannot tell the variances apart
MOST_DIMENSIONS = 6  # each one doubles the number of terms
ROUNDS = 12
LEARNING = 8  # rounds
LEARNING_STEPS, FINAL_STEPS = 60, 150  # of conjugate gradients, in each round
STRIDE = 0.6  # the share of its step that the point takes, since the tangent holds only nearby
TAILS = 4  # degrees of freedom: effects follow Student's distribution
TAILS_FROM = 3  # rounds; until the variances are about right, any effect may look like an outlier
WIDEST = 6.0  # the variance of an effect, which would otherwise grow with the effect for ever


def suits_joint_model(cube: CubeData, system: System) -> bool:
    """Whether the table withholds subtotals, is large enough, and has no negative cell."""
    rows, printed = cube.figures.of_row, cube.figures.intervals.printed
    return bool(
        np.isnan(printed[rows[rows >= cube.cell_count]]).any()
        and np.count_nonzero(printed > 0) >= FEWEST_FIGURES
        and sum(dimension.size > 1 for dimension in cube.dimensions) <= MOST_DIMENSIONS
        and system.lower[: system.cells].min() >= 0
    )


def fit_jointly(
    cube: CubeData,
    order: Ints,
    layout: Layout,
    values: Floats,
    exposure: Floats | None,
    system: System,
) -> tuple[Ints, Floats, Floats]:
    """The cells whose ``values`` are NaN, their expected values, and their typical errors.

    Known zeros are left out: the model is of how large a cell is, given that it is not zero.
    """
    places = np.flatnonzero(values[order] != 0)
    cells, nesting = order[places], Nesting(layout, places)
    unknown, measurements = np.isnan(values[cells]), Measurements.of(system, values, cells)
    sizes = np.ones(len(cells)) if exposure is None else exposure[cells]
    covariates = _covariates(layout, places, np.log(sizes))
    guess = main_effects(cube, values, exposure)[cells]
    point = measurements.approached(np.where(unknown, guess, values[cells]))
    base = np.log(sizes) + np.log(point / sizes).mean()

    variances, stretch = Variances.first(nesting, sizes), np.ones(len(nesting.counts))
    duals = made_up_duals = np.zeros(len(measurements.lower))
    for turn in range(ROUNDS):
        usual = variances.of_groups()
        effects = Effects(nesting, covariates, np.minimum(usual * stretch, WIDEST))
        tangent = Tangent(effects, measurements, point)
        # Sums add up means, and a logarithm with variance v has its mean v / 2 above its median.
        unseen = nesting.over_groups(effects.variances * (1 - tangent.measured))
        ahead = np.log(point) - (base + unseen / 2)
        steps = LEARNING_STEPS if turn < LEARNING else FINAL_STEPS
        duals, pull = tangent.solve(tangent.misses + tangent.shares @ ahead, duals, steps)
        point = point * np.exp((effects.moved_by(pull) - ahead).clip(-1, 1) * STRIDE)

        seen = nesting.over_cells(pull) ** 2
        if turn < LEARNING:
            # A table made up from the model shows how hard figures pull when it is right.
            made_up = tangent.shares @ effects.made_up()
            made_up_duals, pull = tangent.solve(made_up, made_up_duals, steps)
            variances = variances.updated(seen * stretch, nesting.over_cells(pull) ** 2 * stretch)
        if turn >= TAILS_FROM:
            # Student's distribution is a normal one whose variance grows with the effect found.
            stretch = (TAILS + seen * effects.variances**2 / usual) / (TAILS + tangent.measured / 2)
    doubts = point * np.sqrt(2 / np.pi * effects.own_variances())
    return cells[unknown], point[unknown], doubts[unknown]


def _covariates(layout: Layout, places: Ints, log_size: Floats) -> Floats:
    """Size against all cells, and against each fibre: a unit that joins a series may be small."""
    rows = [log_size - log_size.mean()]
    for fibres in layout.fibres:
        fibre = fibres.of_cell[places]
        rows.append(log_size - np.bincount(fibre, log_size)[fibre] / np.bincount(fibre)[fibre])
    return np.array(rows)
