"""The posterior probability of each label, given the totals.

Each total is taken on its own: it limits what the records bring to its cells, given the least
and the most that those cells hold besides. Where the assignments are few enough to enumerate,
Bayes's rule gives the posterior. Elsewhere the prior is tilted exponentially until the totals
hold in expectation, which is the limit of Bayes's rule as the records grow many.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, Matrix, mask_of, selection_matrix, stacked, with_data
from ..linear.blocks import find_blocks
from ..linear.exactness import enclose
from ..linear.tolerances import SUM_ROUNDOFF
from .formulation import DiscreteProblem
from .records import RecordClasses

SLACK = 1e-3  # the variance, in records squared, with which tilting meets a total
ITERATIONS = 150

# The budget of enumeration. Work is counted in array elements.
MOST_ASSIGNMENTS = 1e12  # of a block, past which pruning is not even tried
MOST_HELD = 1_000_000  # for one block's partial assignments
MOST_WORK = 100_000_000  # for all blocks
STEP_WORK = 3_000  # the overhead of one step
MOST_CHECKS = 300  # assignments that a solver may be asked about

# Whether the constraints can hold together, given how many records take each of some candidates.
type Check = Callable[[Ints, Floats], bool]


@dataclass(frozen=True)
class CountConstraints:
    """``lower <= matrix @ counts <= upper``, with one count for each candidate of the classes."""

    classes: RecordClasses
    matrix: Matrix
    lower: Floats
    upper: Floats
    narrowest: float  # the least width of the totals behind them

    @classmethod
    def of(cls, discrete: DiscreteProblem, classes: RecordClasses) -> CountConstraints:
        """What the totals require of the records, without those that all assignments meet alike."""
        system, totals, unlabeled = discrete.system, discrete.totals, classes.unlabeled
        under, cell_of = system.cells_under(totals), selection_matrix(classes.cell, system.cells)
        least, most = enclose(under, *unlabeled.base)
        lower = system.lower[totals] - system.roundoff[totals] - most
        upper = system.upper[totals] + system.roundoff[totals] - least
        factors = (under @ cell_of.T).tocsr()
        ends = [factors.data * end[factors.indices] for end in (classes.lower, classes.upper)]
        small, large = np.minimum(*ends), np.maximum(*ends)
        if (small == large).all():
            parts = [(with_data(factors, small), lower, upper)]
        else:  # the least that the records bring must fit under the total, and the most reach it
            infinite = np.full(len(totals), np.inf)
            parts = [
                (-_capped(with_data(factors, -small), -upper), -infinite, upper),
                (_capped(with_data(factors, large), lower), lower, infinite),
            ]
        widths = np.tile(system.upper[totals] - system.lower[totals], len(parts))
        if unlabeled.alone:
            ones = np.ones(len(unlabeled.cells))
            parts.append((cell_of.T.tocsr()[unlabeled.cells], 0 * ones, ones))
        matrices, lowers, uppers = zip(*parts, strict=True)
        matrix = stacked(list(matrices), len(classes.cell))
        lower, upper = np.concatenate(lowers), np.concatenate(uppers)
        even = 1 / classes.total(np.ones(len(classes.cell)))
        kept = _variance(matrix, classes, even) > 1e-9 * (matrix.power(2) @ (even * classes.copies))
        kept &= np.isfinite(lower) | np.isfinite(upper)
        narrowest = float(widths[kept[: len(widths)]].min(initial=np.inf))
        return cls(classes, matrix[kept], lower[kept], upper[kept], narrowest)

    def admitting(self, counts: Floats) -> CountConstraints:
        """The constraints widened to admit an assignment that violates some totals."""
        sums, roundoff = self.matrix @ counts, SUM_ROUNDOFF * (abs(self.matrix) @ counts)
        if ((self.lower <= sums + roundoff) & (sums - roundoff <= self.upper)).all():
            return self
        return replace(self, lower=self.lower.clip(max=sums), upper=self.upper.clip(sums))


def tilt_probabilities(prior: Floats, constraints: CountConstraints) -> Floats:
    """The probabilities nearest to the prior, in cross entropy, that meet the totals on average.

    They are ``prior * exp(matrix.T @ y)``, normalised, for the y that minimises the dual. A
    slight penalty on y keeps it finite where the constraints are barely feasible, or not at all.
    """
    classes, lower, upper = constraints.classes, constraints.lower, constraints.upper
    if not len(lower):
        return prior
    from scipy import optimize  # slow to import

    size = abs(constraints.matrix).max(axis=1).toarray()
    unit = np.sqrt(_variance(constraints.matrix, classes, prior) + size**2)
    # A row with two limits has a multiplier for each, and an equation has one of either sign.
    equal = upper - lower <= 1e-6 * size
    below, above = np.isfinite(lower), np.isfinite(upper) & ~equal
    rows = np.append(np.flatnonzero(below), np.flatnonzero(above))
    factor = np.repeat([1.0, -1.0], [below.sum(), above.sum()]) / unit[rows]
    matrix = (selection_matrix(rows, len(unit), factor) @ constraints.matrix).tocsr()
    limits = np.append(lower[below], upper[above]) * factor
    penalty, logs = SLACK * (size[rows] * factor) ** 2, np.log(prior)

    def tilt(multipliers: Floats) -> tuple[Floats, float]:
        scores = logs + matrix.T @ multipliers
        top = classes.best(scores)
        weights = np.exp(scores - top)
        sums = np.add.reduceat(weights, classes.starts)
        return weights / sums[classes.owner], classes.count @ (np.log(sums) + top[classes.starts])

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        tilted, normaliser = tilt(multipliers)
        value = normaliser + multipliers @ (penalty * multipliers / 2 - limits)
        return value, matrix @ (tilted * classes.copies) - limits + penalty * multipliers

    signs = optimize.Bounds(np.where(equal[rows], -np.inf, 0.0), np.inf)
    settings = {"maxiter": ITERATIONS, "maxfun": 2 * ITERATIONS, "gtol": 1e-3, "ftol": 1e-12}
    found = optimize.minimize(
        dual, np.zeros(len(rows)), jac=True, method="L-BFGS-B", bounds=signs, options=settings
    )
    return tilt(found.x)[0]


def exact_probabilities(
    prior: Floats, tilted: Floats, constraints: CountConstraints, check: Check | None
) -> Floats:
    """The tilted probabilities, with exact ones in each block that can be enumerated.

    The constraints take each total alone. Where unknown amounts tie totals together, ``check``
    filters the assignments that are left, if they are few.
    """
    classes, matrix, posterior = constraints.classes, constraints.matrix, tilted.copy()
    owner = classes.owner
    count, row_block, block = find_blocks(abs(matrix) @ selection_matrix(owner, owner[-1] + 1))
    logs = classes.count * np.log(np.bincount(owner))
    if check is not None and logs.sum() <= np.log(MOST_CHECKS):
        count, row_block, block = 1, 0 * row_block, 0 * block
    logs = np.bincount(block, logs, count)
    limited = mask_of(row_block, count) | (check is not None and count == 1)
    few = np.flatnonzero((logs > 0) & (logs <= np.log(MOST_ASSIGNMENTS)) & limited)
    work, checks = 0, 0
    for at in few[np.argsort(logs[few], kind="stable")]:
        if work > MOST_WORK:
            break
        members, rows = np.flatnonzero((block == at)[owner]), row_block == at
        if len(members) * (len(members) + np.count_nonzero(rows)) > MOST_HELD:
            continue
        terms = matrix[rows][:, members].toarray().T
        limits = constraints.lower[rows], constraints.upper[rows]
        feasible, spent = _assignments(terms, owner[members], classes.count, *limits)
        work += spent + 10 * STEP_WORK + len(prior) // 10
        if check is not None and checks + len(feasible) <= MOST_CHECKS:
            checks += len(feasible)
            feasible = feasible[[check(members, counts) for counts in feasible]]
        if len(feasible):
            scores = feasible @ np.log(prior[members])
            mean = np.average(feasible, axis=0, weights=np.exp(scores - scores.max()))
            posterior[members] = mean / classes.copies[members]
    return posterior


def _capped(matrix: Matrix, needed: Floats) -> Matrix:
    """Cut infinite entries to what is enough for a row to reach its lower limit on its own."""
    deficit = -(with_data(matrix, matrix.data.clip(max=0)) @ np.ones(matrix.shape[1]))
    enough = np.where(np.isfinite(needed), needed, 0.0).clip(0) + deficit
    return with_data(matrix, matrix.data.clip(max=np.repeat(enough, np.diff(matrix.indptr))))


def _variance(matrix: Matrix, classes: RecordClasses, shares: Floats) -> Floats:
    """The variance of each row, if every record draws its candidate with these probabilities."""
    means = matrix @ selection_matrix(classes.owner, len(classes.count), shares)
    variance = matrix.power(2) @ (shares * classes.copies) - means.power(2) @ classes.count
    return variance.clip(0)  # type: ignore[no-any-return]


def _assignments(
    terms: Floats, owner: Ints, count: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, int]:
    """Each feasible assignment, as a count for each candidate, and the work done.

    Records are placed one by one, and a partial assignment is pruned once the rest cannot bring
    it within the limits. None is returned if there were too many to hold.
    """
    starts, width = np.flatnonzero(np.diff(owner, prepend=-1)), len(owner)
    records, ends = count[owner[starts]], np.append(starts[1:], width)
    least, most = (pick.reduceat(terms, starts) for pick in (np.minimum, np.maximum))
    roundoff = SUM_ROUNDOFF * (records @ np.maximum(np.abs(least), np.abs(most)))
    lower, upper = lower - roundoff - records @ most, upper + roundoff - records @ least
    moves = np.hstack([np.eye(width), terms])
    table, work = np.zeros((1, moves.shape[1])), 0
    for at in np.argsort((least - most).sum(axis=1), kind="stable"):  # the largest prune most
        choices = moves[starts[at] : ends[at]]
        for many in [records[at]] if len(choices) == 1 else [1.0] * int(records[at]):
            if table.size * len(choices) > MOST_HELD:
                return table[:0, :width], work
            table = (table[:, None] + many * choices).reshape(-1, moves.shape[1])
            lower, upper = lower + many * most[at], upper + many * least[at]
            work += table.size + STEP_WORK
            table = table[((lower <= table[:, width:]) & (table[:, width:] <= upper)).all(axis=1)]
    return table[:, :width], work
