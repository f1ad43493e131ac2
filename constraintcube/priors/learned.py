"""The learned prior: forecast the missing cells, consult the totals, and keep what pays."""

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints
from .evidence import Evidence, Prior
from .joint import fit_jointly, suits_joint_model
from .layout import Layout
from .rehearsal import Rehearsal, pinned_within
from .training import Trainer

FEWEST_KNOWN = 16  # cells that are not zero
LEAST_SHARE = 0.01  # of all cells
LEAST_OPEN = 0.002  # with a smaller share of missing cells left to choose, it is not worth the time
GIVE_UP = 0.85  # the weight of main effects from which they are used alone
NEAR_ZERO = 1e-3  # what stands for zero, as a share of a cell's doubt


def learn(cube: CubeData, exposure: Floats | None, evidence: Evidence) -> Prior | None:
    """The learned prior, or None where data is scarce or main effects do as well."""
    values = cube.figures.intervals.printed[: cube.cell_count].copy()
    if np.count_nonzero(np.abs(values) > 0) < max(FEWEST_KNOWN, LEAST_SHARE * len(values)):
        return None
    # Cells that the totals pin are as good as known, and the best examples of hidden ones.
    lower, upper = evidence.ranges()
    pinned = cube.missing & pinned_within(lower, upper)
    values[pinned] = lower[pinned].clip(0) + upper[pinned].clip(max=0)
    if np.count_nonzero(np.isnan(values)) <= LEAST_OPEN * np.count_nonzero(cube.missing):
        return None

    order, layout = Layout.by_label(cube)
    trainer = Trainer(cube, order, layout, values, exposure)
    # The joint model learns from subtotals too, but knows no order of labels nor similar slices.
    if suits_joint_model(cube, evidence.system) and trainer.favours_effects():
        return _prior(values, *fit_jointly(cube, order, layout, values, exposure, evidence.system))

    lessons = trainer.train()
    rehearsal = Rehearsal(evidence.system, values, cube.limits)
    weights = rehearsal.weigh(lessons.trials, lessons.odds)
    if weights[0] >= GIVE_UP:
        return None
    cells, belief = lessons.forecast.cells, lessons.forecast.learned
    estimate = rehearsal.perform(lessons.forecast, weights)
    slopes = belief.scale.slope(belief.scale.score(estimate))
    return _prior(values, cells, estimate, slopes * belief.spread)


def _prior(known: Floats, cells: Ints, estimate: Floats, errors: Floats) -> Prior:
    """The known values and the estimate of the other cells, none of them quite zero."""
    least, doubts = NEAR_ZERO * errors, np.zeros(len(known))
    doubts[cells] = errors
    values = np.where(known == 0, np.median(least), known)
    values[cells] = np.where(np.abs(estimate) < least, least, estimate)
    return Prior(values, "learned", doubts)
