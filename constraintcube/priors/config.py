"""The constants of the learned prior, and its time limit. No table has settings of its own."""

import time
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class PriorConfig:
    """Sizes, iteration counts and penalties. ``benchmarks.accuracy`` measures any change."""

    # When to learn at all.
    fewest_known: int = 16  # cells that are not zero
    least_known_share: float = 0.01  # of all cells
    least_open_share: float = 0.002  # of the missing cells, that the totals do not pin
    loglinear_weight: float = 0.85  # in the mix, from which main effects are used alone
    near_zero: float = 1e-3  # what stands for zero, as a share of a cell's typical error

    # The neighbourhood of the holes.
    neighbourhood: int = 200_000  # cells; a table of this size is used whole
    cells_per_hole: int = 7
    fewest_labels: int = 36  # to which a dimension may be cut
    periods: tuple[int, ...] = (
        4,
        7,
        12,
        24,
    )  # of the seasons to look for where labels are no dates
    fewest_sampled: int = 4000  # cells that are enough for a mean

    # Base models.
    most_levels: int = 4  # of one dimension's hierarchies, among the main terms
    most_terms: int = 48
    least_shared: float = 0.02  # a share of a cell's variance that is worth tracing to its group
    most_labels: int = 600  # of a dimension that gets a covariance matrix
    sparsest_grid: int = 12  # places for each known cell, if there are to be such matrices
    em_rounds: int = 4
    em_steps: int = 8  # of conjugate gradients, in each round
    correlation_shrinkage: float = 2.5  # samples for each label at which shrinkage is one half
    variance_shrinkage: float = 4  # samples at which that of a label's variance is one half
    long_series: int = 6  # labels; in a shorter series, neighbours add little to its effect

    # Cross-validation and stacking.
    folds: int = 8
    shape_evidence: float = 3  # how much more often than by chance a shape is wholly missing
    run_evidence: float = 0.25  # the autocorrelation of being missing from which holes are runs
    fewest_examples: int = 400
    most_examples: int = 45_000
    one_fit_from: int = 1_000_000  # known cells from which all the folds are held out at once
    trial_cells: int = 1500  # held-out cells that are enough to compare candidates
    trial_periods: int = 4  # held-out runs of whole periods that are enough
    batch: int = 200_000  # cells whose features are in memory at once
    anchor_gain: float = 0.8  # the ratio of errors at which a blend starts from another prediction
    error_power: float = 0.4  # 0 would fit relative errors, and 1 absolute ones
    blend_examples: int = 15_000  # the most, as a blend has few coefficients
    blend_ridge: float = 5  # each penalty is worth about so many examples that show no effect
    spread_ridge: float = 30
    widest_spread: float = 2.0  # the largest expected error of a score
    trees_from: int = 2000  # examples; with fewer, trees add little and take long to import
    stump_gain: float = 0.045  # the share of variance from which optional trees are grown
    tree_stages: tuple[int, ...] = (100, 60)  # the most trees in each
    tree_seconds: float = 1.5  # what a stage or the import may take, as neither can be stopped
    outlier: float = 2.5  # typical errors at which a residual is clipped

    # Meeting the totals.
    fewest_open: int = 8  # held-out cells left open, for a comparison under the totals to count
    rare_negatives: float = 0.05  # the share of known cells under which they are exceptions
    exact: float = 1e-6  # the weighted error under which main effects are the truth
    most_tried: int = 80_000  # cells of all the trials, unknown ones included, if there are several
    resamples: int = 50
    conditioning_rounds: int = 10
    conditioning_steps: int = 100  # of MINRES, in each round

    # The mixed model.
    fewest_figures: int = 200  # printed and not zero; fewer cannot tell the variances apart
    most_dimensions: int = 6  # each one doubles the number of terms
    most_nested_terms: int = 64
    better: float = 0.95  # the ratio of errors by which some model must beat main effects
    much_better: float = 0.9  # and by which no other may beat random effects
    minres_steps: tuple[int, ...] = (60,) * 8 + (150,) * 4  # in each Gauss-Newton round
    warm_steps: tuple[int, ...] = (60,) * 4 + (100,)  # the same, from another measure's estimate
    learning_rounds: int = 8  # in which the variances are updated
    step_length: float = 0.6
    tail_freedom: float = 4  # effects follow Student's distribution
    tails_from: int = 3  # rounds; until the variances settle, any effect looks like an outlier
    widest_effect: float = 6  # a variance, which would otherwise grow with its effect for ever
    slope_variance: float = 0.1
    sum_inflation: float = 3  # a withheld sum's variance over that of its cells' own effects
    narrow_range: float = 1e-3  # a range of this share of its figure counts as one value
    figure_noise: float = 1e-5  # the variance of a figure's logarithm; figures repeat, so not 0
    first_variance: float = 1.2  # of a cell's logarithm
    first_slope: float = -0.3
    log_variance_limits: tuple[float, float] = (-14.0, 0.7)
    level_damping: float = 0.5  # what the last round is worth, in effects measured exactly
    slope_damping: float = 5


CONFIG = PriorConfig()
DEADLINE = ContextVar("deadline", default=float("inf"))


def check_time(needed: float = 0.0) -> None:
    """Raise ``TimeoutError`` unless the running fit has so many seconds left."""
    if time.time() + needed > DEADLINE.get():
        raise TimeoutError
