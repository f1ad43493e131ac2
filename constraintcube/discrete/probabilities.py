"""The chance of each label once the totals are taken into account.

Each total is taken on its own: it limits what the records bring to its cells, given the least
and the most that those cells hold besides. The chances are then raked: moved as little as
possible, in cross entropy, until the totals hold on average. That is what Bayes's rule tends to
as the records grow many.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.unlabeled import Unlabeled
from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    entries_of,
    mask_of,
    selection_matrix,
    stacked,
    with_data,
)
from ..linear.blocks import find_blocks
from ..linear.exactness import enclose
from ..modeling.problem import Problem
from .records import RecordClasses

SLACK = 1e-3  # the variance, in records squared, with which raking meets a total
STEPS = 150


@dataclass(frozen=True)
class CountConstraints:
    """``lower <= matrix @ counts <= upper``, where ``counts`` has one value for each option."""

    matrix: Matrix
    lower: Floats
    upper: Floats
    width: float  # the width of the narrowest total behind them

    def admitting(self, counts: Floats) -> CountConstraints:
        """The demands widened as far as an assignment needs, for totals that were bent."""
        reached = self.matrix @ counts
        roundoff = 1e-9 * (abs(self.matrix) @ counts)
        if ((self.lower <= reached + roundoff) & (reached - roundoff <= self.upper)).all():
            return self
        return replace(self, lower=self.lower.clip(max=reached), upper=self.upper.clip(reached))


def count_constraints(problem: Problem, classes: RecordClasses) -> CountConstraints:
    """What the totals ask of the records, leaving out those that any assignment meets alike."""
    system, unlabeled = problem.system, problem.cube.unlabeled
    assert unlabeled is not None
    totals = np.arange(system.cells, problem.starts[len(problem.given)])
    totals = totals[system.has_limits(totals)]
    under = system.cells_under(totals)
    least, most = enclose(under, *unlabeled.base)
    lower = system.lower[totals] - system.roundoff[totals] - most
    upper = system.upper[totals] + system.roundoff[totals] - least
    factors = (under @ selection_matrix(classes.cell, system.cells).T).tocsr()
    low, high = (
        classes.lower[classes.owner[factors.indices]],
        classes.upper[classes.owner[factors.indices]],
    )
    ends = factors.data * low, factors.data * high
    small, large = np.minimum(*ends), np.maximum(*ends)
    if (small == large).all():
        parts = [(with_data(factors, small), lower, upper)]
    else:  # the least that the records bring must fit under the total, and the most reach it
        unbounded = np.full(len(totals), np.inf)
        parts = [
            (-_capped(with_data(factors, -small), -upper), -unbounded, upper),
            (_capped(with_data(factors, large), lower), lower, unbounded),
        ]
    widths = np.tile(system.upper[totals] - system.lower[totals], len(parts))
    if unlabeled.alone:
        ones = np.ones(len(unlabeled.cells))
        parts.append(
            (
                selection_matrix(classes.cell, system.cells).T.tocsr()[unlabeled.cells],
                0 * ones,
                ones,
            )
        )
    matrices, lowers, uppers = zip(*parts, strict=True)
    matrix = stacked(list(matrices), len(classes.cell))
    lower, upper = np.concatenate(lowers), np.concatenate(uppers)
    even = 1 / classes.total(np.ones(len(classes.cell)))
    varies = _variance(matrix, classes, even) > 1e-9 * (
        matrix.power(2) @ (even * classes.count[classes.owner])
    )
    kept = varies & (np.isfinite(lower) | np.isfinite(upper))
    width = float(widths[kept[: len(widths)]].min(initial=np.inf))
    return CountConstraints(matrix[kept], lower[kept], upper[kept], width)


def tilt_probabilities(
    probabilities: Floats, classes: RecordClasses, constraints: CountConstraints
) -> Floats:
    """The chances nearest to the given ones under which the demands hold on average.

    They are ``chances * exp(matrix.T @ y)``, normalised, for the y that minimises the dual. A
    slight penalty on y keeps it finite where the demands are barely possible, or not at all.
    """
    if not constraints.matrix.shape[0]:
        return probabilities
    from scipy import optimize  # slow to import

    size = abs(constraints.matrix).max(axis=1).toarray()
    unit = np.sqrt(_variance(constraints.matrix, classes, probabilities) + size**2)
    # A demand with two limits has a multiplier for each, and an equation has one of either sign.
    equal = constraints.upper - constraints.lower <= 1e-6 * size
    below, above = np.isfinite(constraints.lower), np.isfinite(constraints.upper) & ~equal
    rows = np.append(np.flatnonzero(below), np.flatnonzero(above))
    factor = np.repeat([1.0, -1.0], [below.sum(), above.sum()]) / unit[rows]
    matrix = (selection_matrix(rows, len(unit), factor) @ constraints.matrix).tocsr()
    wanted = np.append(constraints.lower[below], constraints.upper[above]) * factor
    penalty, logs, count = (
        SLACK * (size[rows] * factor) ** 2,
        np.log(probabilities),
        classes.count[classes.owner],
    )

    def tilt(multipliers: Floats) -> tuple[Floats, float]:
        scores = logs + matrix.T @ multipliers
        top = classes.best(scores)
        weights = np.exp(scores - top)
        sums = np.add.reduceat(weights, classes.starts)
        return weights / sums[classes.owner], float(
            classes.count @ (np.log(sums) + top[classes.starts])
        )

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        moved, normaliser = tilt(multipliers)
        value = normaliser + multipliers @ (penalty * multipliers / 2 - wanted)
        return value, matrix @ (moved * count) - wanted + penalty * multipliers

    limits = optimize.Bounds(np.where(equal[rows], -np.inf, 0.0), np.inf)
    settings = {"maxiter": STEPS, "maxfun": 2 * STEPS, "gtol": 1e-3, "ftol": 1e-12}
    found = optimize.minimize(
        dual, np.zeros(len(rows)), jac=True, method="L-BFGS-B", bounds=limits, options=settings
    )
    return tilt(found.x)[0]


def _capped(matrix: Matrix, needed: Floats) -> Matrix:
    """Endless entries cut to what is enough for a row to reach its lower limit on its own."""
    deficit = -(with_data(matrix, matrix.data.clip(max=0)) @ np.ones(matrix.shape[1]))
    enough = np.where(np.isfinite(needed), needed, 0.0).clip(0) + deficit
    return with_data(matrix, matrix.data.clip(max=np.repeat(enough, np.diff(matrix.indptr))))


def _variance(matrix: Matrix, classes: RecordClasses, probabilities: Floats) -> Floats:
    """The variance of each row, if every record draws its option by these chances."""
    means = matrix @ selection_matrix(classes.owner, len(classes.count), probabilities)
    spread = (
        matrix.power(2) @ (probabilities * classes.count[classes.owner])
        - means.power(2) @ classes.count
    )
    return spread.clip(0)  # type: ignore[no-any-return]


# How likely each cell is for an unlabeled record, going by the record's other columns.


DENSE = 5_000_000  # probabilities that are held at once


def likelihoods(cube: CubeData, unlabeled: Unlabeled) -> tuple[Floats, Ints]:
    """The chance of each cell in reach, record after record, and where each record's begin.

    Labels that are blank together are predicted together, as one column, so that their
    combination is a likely one.
    """
    entries, sizes = entries_of(unlabeled.reach, unlabeled.pattern)
    cells, record = unlabeled.reach.indices[entries], np.repeat(np.arange(len(sizes)), sizes)
    starts = np.cumsum(sizes) - sizes
    nodes = _nodes_by_row(cube, unlabeled)
    finest = cube.figures.of_row < cube.cell_count
    probabilities = np.zeros(len(cells))
    kinds, kind = np.unique(unlabeled.blank, axis=0, return_inverse=True)
    for at, blank in enumerate(kinds):
        strides = np.array(cube.grid.strides)[blank]
        taught = finest & (nodes[blank] >= 0).all(axis=0)
        mine = kind[unlabeled.pattern] == at
        candidates = np.flatnonzero(mine[record])
        if taught.any():
            wanted = strides @ np.stack([codes[cells[candidates]] for codes in cube.codes])[blank]
            table = _predictors(cube, nodes, blank).assign(target=strides @ nodes[blank])
            asked = table.iloc[unlabeled.rows[mine]]
            place = (np.cumsum(mine) - 1)[record[candidates]]
            probabilities[candidates] = _predict(table[taught], asked, place, wanted)
        # What n examples have never shown may still happen about once in n + 1.
        probabilities[candidates] += 1 / (np.count_nonzero(taught) + 1) / sizes[record[candidates]]
    return probabilities / np.add.reduceat(probabilities, starts)[record], starts


def _nodes_by_row(cube: CubeData, unlabeled: Unlabeled) -> Ints:
    """Dimensions by rows: the node of each label, and -1 where it is blank."""
    figures, reach = cube.figures.of_row.copy(), unlabeled.reach
    figures[unlabeled.rows] = reach.indices[reach.indptr[unlabeled.pattern]]
    nodes = np.stack([codes[figures] for codes in cube.codes]).astype(np.int64)
    nodes[:, unlabeled.rows] = np.where(
        unlabeled.blank[unlabeled.pattern].T, -1, nodes[:, unlabeled.rows]
    )
    return nodes


def _predictors(cube: CubeData, nodes: Ints, blank: Mask) -> pd.DataFrame:
    """The other columns. The blank labels' own levels have narrowed the cells already."""
    frame, columns = cube.frame, [cube.printed]  # never the values that hide= hides
    lost = {name for name, is_blank in zip(cube.dims, blank, strict=True) if is_blank}
    left_out = {cube.measure, *(a.name for a in cube.axes.values() if a.dimension in lost)}
    columns += [column.array for name, column in frame.items() if name not in left_out]
    return pd.DataFrame({f"column {at}": values for at, values in enumerate(columns)})


def _predict(known: pd.DataFrame, asked: pd.DataFrame, place: Ints, wanted: Ints) -> Floats:
    """The chance of each ``wanted`` target for the row of ``asked`` at its ``place``."""
    from ..categorical import FDImputer  # scikit-learn takes a second to import

    imputer, probabilities = FDImputer("target").fit(known), np.zeros(len(place))
    step = max(DENSE // known["target"].nunique(), 1)
    for start in range(0, len(asked), step):
        table = imputer.predict_proba(asked.iloc[start : start + step], "target")
        span = slice(*np.searchsorted(place, [start, start + step]))
        column = table.columns.get_indexer(pd.Index(wanted[span]))
        probabilities[span] = np.where(
            column < 0, 0.0, table.to_numpy()[place[span] - start, column]
        )
    return probabilities


# Exact chances of labels, by Bayes's rule, wherever the assignments are few enough to list.


MOST_ASSIGNMENTS = 1e12  # assignments of a block, past which pruning is not even tried
HELD = 1_000_000  # numbers for one block's partial assignments
WORK = 100_000_000  # numbers for all blocks
STEP = 3_000  # what a step costs, in numbers, however small it is
CHECKS = 300  # assignments that a solver may be asked about

# Whether the constraints can hold together, given how many records take each of some options.
type Check = Callable[[Ints, Floats], bool]


def exact_probabilities(
    probabilities: Floats,
    tilted: Floats,
    classes: RecordClasses,
    constraints: CountConstraints,
    check: Check | None,
) -> Floats:
    """The raked chances, with exact ones in each block of records that can be listed.

    The demands take each total alone. Where unknown amounts tie totals together, ``check`` has
    the last word on the assignments that are left, if they are few.
    """
    matrix, posterior = constraints.matrix, tilted.copy()
    count, row_block, block = find_blocks(
        (abs(matrix) @ selection_matrix(classes.owner, len(classes.count))).tocsr()
    )
    sizes = np.diff(classes.starts, append=len(classes.owner))
    if check is not None and classes.count @ np.log(sizes) <= np.log(CHECKS):
        count, row_block, block = 1, 0 * row_block, 0 * block
    logs = np.bincount(block, classes.count * np.log(sizes), count)
    limited = mask_of(row_block, count) | (check is not None and count == 1)
    few = np.flatnonzero((logs > 0) & (logs <= np.log(MOST_ASSIGNMENTS)) & limited)
    work, checks = 0, 0
    for at in few[np.argsort(logs[few], kind="stable")]:
        if work > WORK:
            break
        candidates, rows = np.flatnonzero((block == at)[classes.owner]), row_block == at
        if len(candidates) * (len(candidates) + np.count_nonzero(rows)) > HELD:
            continue
        terms = matrix[rows][:, candidates].toarray().T
        limits = constraints.lower[rows], constraints.upper[rows]
        assignments, spent = _assignments(terms, classes.owner[candidates], classes.count, *limits)
        work += spent + 10 * STEP + len(probabilities) // 10
        if check is not None and checks + len(assignments) <= CHECKS:
            checks += len(assignments)
            assignments = assignments[[check(candidates, counts) for counts in assignments]]
        if len(assignments):
            scores = assignments @ np.log(probabilities[candidates])
            mean = np.average(assignments, axis=0, weights=np.exp(scores - scores.max()))
            posterior[candidates] = mean / classes.count[classes.owner[candidates]]
    return posterior


def _assignments(
    terms: Floats, owner: Ints, count: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, int]:
    """Each assignment that meets the limits, as how many take each option, and the work done.

    Records are placed one by one, and a partial assignment is dropped once the rest cannot bring
    it within the limits. There is none if there were too many to hold.
    """
    starts, width = np.flatnonzero(np.diff(owner, prepend=-1)), len(owner)
    records, ends = count[owner[starts]], np.append(starts[1:], width)
    least, most = (pick.reduceat(terms, starts) for pick in (np.minimum, np.maximum))
    roundoff = 1e-13 * (records @ np.maximum(np.abs(least), np.abs(most)))
    lower, upper = lower - roundoff - records @ most, upper + roundoff - records @ least
    moves = np.hstack([np.eye(width), terms])
    table, work = np.zeros((1, moves.shape[1])), 0
    for at in np.argsort((least - most).sum(axis=1), kind="stable"):  # the largest prune most
        candidates = moves[starts[at] : ends[at]]
        for many in [records[at]] if len(candidates) == 1 else [1.0] * int(records[at]):
            if table.size * len(candidates) > HELD:
                return table[:0, :width], work
            table = (table[:, None] + many * candidates).reshape(-1, moves.shape[1])
            lower, upper = lower + many * most[at], upper + many * least[at]
            work += table.size + STEP
            table = table[((lower <= table[:, width:]) & (table[:, width:] <= upper)).all(axis=1)]
    return table[:, :width], work
