"""Assign one block's records: by one MILP if they are few, and else likely candidates first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats, mask_of, matrix_of
from ..linear.tolerances import MILP_INTEGRALITY
from ..solving.engine import Engine
from .formulation import Formulation
from .local_search import MoveSet, local_search
from .milp import MilpResult, solve_milp, solve_once
from .mixed_integer import MixedIntegerSet, Part
from .probabilities import CountConstraints
from .search import lexicographic, with_cost_limit

SMALL = 200  # candidates; up to here the full program is solved at once
LIKELY = 1e-2  # the odds against a class's likeliest candidate down to which others are tried first
GROWTH = 4  # of the candidates allowed, from one try to the next
ALLOWANCE = 0.03  # by how much more than the relaxation a second try may miss the totals
FRACTIONAL = 40  # fractional counts in the LP, from which a MILP is seldom quick
UNCERTAINTY = 3.0  # labels expected to be wrong for each cell, likewise


def assign(
    constraints: CountConstraints,
    prior: Floats,
    tilted: Floats,
    milp: Formulation,
    part: Part,
    penalties: list[Floats],
    engine: Engine,
) -> MilpResult:
    """A point of the block. It minimises the penalties in turn, then the negative log prior."""
    block, space = _Block(constraints, prior, tilted, milp, part), part.space
    costs, columns = [*penalties, block.cost], block.columns
    if len(columns) <= SMALL:
        return lexicographic(space, costs, engine)

    # No assignment misses the totals by less than the relaxation does, so aim for that first.
    penalties, found = [penalty for penalty in penalties if penalty.any()], []
    for allowance in (0.0, ALLOWANCE) if penalties else (0.0,):
        aimed = space
        for penalty in penalties:
            if (least := solve_once(aimed.relaxed(), penalty, engine).point) is not None:
                aimed = with_cost_limit(aimed, penalty, float(penalty @ least) * (1 + allowance))
        point, rounded = block.likely_first(aimed, engine.share(0.2 if penalties else 0.8))
        if point is not None and not allowance:
            return MilpResult(point)
        counts = rounded if point is None else point[columns]
        if penalties and counts is not None:
            found.append(lexicographic(space.fixed(columns, counts), costs, engine).point)
    points = [point for point in found if point is not None]
    last = lexicographic(space, costs, engine.share(0.1) if points else engine)
    if last.point is not None:
        points.append(last.point)
    best = min(points, key=lambda point: (np.array(costs) @ point).round(6).tolist(), default=None)
    return last if best is None else MilpResult(best)


class _Block:
    """One block's count columns, and what is known of the candidate of each."""

    def __init__(
        self,
        constraints: CountConstraints,
        prior: Floats,
        tilted: Floats,
        milp: Formulation,
        part: Part,
    ) -> None:
        classes, self.narrowest = constraints.classes, constraints.narrowest
        self.columns = np.flatnonzero(np.isin(part.columns, milp.counts))
        mine = np.searchsorted(milp.counts, part.columns[self.columns])
        self.odds, self.tilted_odds = (
            (each / classes.best(each))[mine].clip(1e-300) for each in (prior, tilted)
        )
        self.cost = np.zeros(part.space.width)
        self.cost[self.columns] = -np.log(self.odds)
        self.owner, self.copies = classes.owner[mine], classes.copies[mine]
        self.pattern, known = classes.pattern[mine], classes.lower == classes.upper
        self.value, self.tilted = np.where(known, classes.lower, 0.0)[mine], tilted[mine]
        self.cell = np.unique(classes.cell[mine], return_inverse=True)[1]
        self.constrained = np.isin(mine, constraints.matrix.indices)
        # Local search runs only on blocks too large to batch, whose rows and columns are sorted.
        self.rows = np.searchsorted(part.rows, milp.cell_rows[classes.cell[mine]])
        self.totals = np.arange(*part.columns.searchsorted([milp.system.cells, milp.system.count]))
        # A record moves freely if its measure is known and no cell in reach counts its records.
        counted = classes.unlabeled.alone | classes.unlabeled.emptiable
        self.movable = (known & (classes.total(np.where(counted, 1.0, 0.0)[classes.cell]) == 0))[
            mine
        ]

    def likely_first(
        self, space: MixedIntegerSet, engine: Engine
    ) -> tuple[Floats | None, Floats | None]:
        """A point, if growing sets of candidates soon give one, and the last LP's counts."""
        rounded, searched = None, not self.movable.any()
        for restricted in self._restrictions(space):
            if (relaxed := solve_once(restricted.relaxed(), self.cost, engine).point) is None:
                continue
            rounded = self._rounded(counts := relaxed[self.columns])
            result = solve_milp(space.fixed(self.columns, rounded), self.cost, engine)
            if result.point is None and not searched and self._is_subset_sum(counts):
                result, searched = self._search(space, rounded, engine), True
            if result.point is None:
                result = solve_milp(restricted, self.cost, engine.share(0.05))
            if result.point is None and not searched and not result.finished:
                result, searched = self._search(space, rounded, engine), True
            if result.point is not None:
                return result.point, rounded
        return None, rounded

    def _restrictions(self, space: MixedIntegerSet) -> Iterator[MixedIntegerSet]:
        """The block with only each record's likeliest cell, then with more and more candidates."""
        yield space.limited(self.columns[self.odds < 1], upper=0)
        odds = np.maximum(self.odds, self.tilted_odds)
        ranked, likeliest = self.columns[np.argsort(-odds, kind="stable")], int(np.sum(odds == 1))
        count = int(np.count_nonzero(odds >= LIKELY))
        if (typical := self._near_expected(space)) is not None:
            yield typical.limited(ranked[count:], upper=0)
        while count < len(odds):
            yield space.limited(ranked[count:], upper=0)
            count = likeliest + GROWTH * max(count - likeliest, SMALL // 2)
        yield space

    def _near_expected(self, space: MixedIntegerSet) -> MixedIntegerSet | None:
        """The block with its cells of high variance, if any, held near their expected values.

        The likeliest assignment is not a typical one: where a label has 60% it gives that label to
        every record, and lets the cells take up the error as far as the totals allow.
        """
        cell, means = self.cell, self.copies * self.value * self.tilted
        size = np.average(np.abs(self.value), weights=self.copies)
        uncertain = np.bincount(cell, means * self.value * (1 - self.tilted)) > size**2
        uncertain &= mask_of(cell[self.constrained], len(uncertain))
        if not uncertain.any():
            return None
        sums = matrix_of(cell, self.columns, self.value, (len(uncertain), space.width))[uncertain]
        mean = np.bincount(cell, means)[uncertain]
        return replace(space, polytope=space.polytope.with_rows(sums, mean - size, mean + size))

    def _is_subset_sum(self, counts: Floats) -> bool:
        """Whether a MILP is likely to be slow, given its LP's counts.

        It is not if all the records have one measure, as in a count: that LP is nearly integral.
        Nor is it if every total has room for much of a record.
        """
        if self.narrowest > np.abs(self.value[self.movable]).mean() / 2 or not np.ptp(self.value):
            return False
        fractional = np.count_nonzero(np.abs(counts - np.rint(counts)) > MILP_INTEGRALITY)
        wrong = self.copies @ (self.tilted * (1 - self.tilted)) / (self.cell.max() + 1)
        return bool(fractional > FRACTIONAL or wrong > UNCERTAINTY)

    def _rounded(self, counts: Floats) -> Floats:
        """Integer counts with the same sum for each class, by the largest remainders."""
        owner, floor = self.owner, np.floor(counts + MILP_INTEGRALITY)
        spare = np.rint(np.bincount(owner, counts - floor))[owner]
        rank = np.argsort(np.lexsort((floor - counts, owner))) - np.searchsorted(owner, owner)
        return np.where(rank < spare, floor + 1, floor)

    def _search(self, space: MixedIntegerSet, counts: Floats, engine: Engine) -> MilpResult:
        """Local search from some counts, with those of the records that cannot move fixed."""
        free, cost = self.movable, -np.log(self.tilted_odds).clip(-50)
        traits = self.columns, self.owner, self.pattern, self.rows, self.value, cost
        moves = MoveSet.of(*(each[free] for each in traits))
        space, brief = space.fixed(self.columns[~free], counts[~free]), engine.share(0.7)
        found = local_search(space, moves, counts[free], self.totals, self.narrowest, brief)
        if found is None:
            return MilpResult()
        return solve_milp(space.fixed(moves.columns, found), self.cost, engine)
