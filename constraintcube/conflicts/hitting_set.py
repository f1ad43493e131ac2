"""Drop as few figures as possible, by weight: a minimum hitting set of the IISs.

Whatever is given up must include a member of every conflict. So a small integer program picks
the cheapest set that meets the conflicts known so far, and an LP either confirms that the rest
can hold or finds more conflicts. The integer program holds only zeros and ones: no figure's size
enters it, as it would through a big-M.
"""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Ints, Mask, finite_size, inverse, mask_of, matrix_of
from ..linear.exactness import fractional
from ..linear.polytope import Polytope
from ..linear.propagation import Infeasible
from ..solving.engine import Engine
from ..solving.program import Kind, Program, Status
from .elastic import Relaxation, Targets, minimise_violation, noise_in
from .iis import find_iis

TIME_LIMIT = 30.0  # seconds, unless the user gives another
TIE_LIMIT = 10.0  # and then to find whether another set is as cheap
QUICK_ROUNDS = 5  # of hitting sets, before an LP is asked for a set to fall back on
AT_ONCE = 200  # conflicts sought in one round


@dataclass(frozen=True)
class Dropped:
    """The figures given up; whether no cheaper set exists; whether another is as cheap.

    ``tied`` is None if time ran out before that was known.
    """

    figures: Ints
    proven: bool
    tied: bool | None


def drop_fewest(start: Relaxation, targets: Targets, engine: Engine) -> Dropped:
    """The cheapest set of target figures without which the others can hold."""
    search = _Search(start, targets, engine.within(TIME_LIMIT))
    # A few typos are named by their conflicts alone, with no LP over the whole table.
    best, proven = search.cheapest(below=np.inf, rounds=QUICK_ROUNDS)
    if best is None:
        best = search.favoured = _sparse_residuals(start, search)
        better, proven = search.cheapest(below=targets.weight[best].sum() * (1 - 1e-9))
        best = best if better is None else better
    if not best.any():
        return Dropped(targets.figures[best], True, False)
    if not proven:
        return Dropped(targets.figures[best], False, None)
    search.engine = engine.within(TIE_LIMIT)
    search.barred = search.favoured = best
    other, sure = search.cheapest(below=targets.weight[best].sum() * (1 + 1e-9))
    return Dropped(targets.figures[best], True, other is not None if sure else None)


def _sparse_residuals(start: Relaxation, search: _Search) -> Mask:
    """A set that serves, if not the cheapest: the figures that least absolute residuals move."""
    targets = search.targets
    nearest = minimise_violation(start, targets, search.engine.unhurried(), squares=False)
    if nearest.witness is None:
        return np.zeros(len(targets.figures), dtype=bool)
    values = nearest.witness[targets.figures]
    residuals = np.maximum(targets.lower - values, values - targets.upper)
    # Often the few largest are enough: a typo stands out, and the smallest are the solver's noise.
    order, count = np.argsort(-residuals, kind="stable"), int((residuals > 0).sum())
    real = int((residuals > noise_in(values)).sum())
    for size in sorted({size for size in (1, 2, 4, 8, 16, real) if size < count}):
        fewer = mask_of(order[:size], len(order))
        if (size == real or search.engine.time_left > 0) and not search.add_conflicts(fewer):
            return fewer
    return residuals > 0


class _Search:
    """The IISs found so far, and the search for the cheapest set that hits them all."""

    def __init__(self, start: Relaxation, targets: Targets, engine: Engine) -> None:
        self.system, self.targets, self.engine = targets.imposed(start.system), targets, engine
        self.conflicts: list[Ints] = []  # each as positions in the targets
        self._sizes = finite_size(targets.lower, targets.upper)
        self.barred: Mask | None = None
        self.favoured = np.zeros(len(targets.figures), dtype=bool)  # the best set so far
        self._batch = 8  # how many further suspects to try at once

    def add_conflicts(self, dropped: Mask) -> bool:
        """Whether conflicts remain without these figures. They are noted."""
        figures = self.targets.figures
        rays = find_iis(self.system.freed(figures[dropped]), self.engine.unhurried(), AT_ONCE)
        for ray in rays or []:
            members = np.flatnonzero(np.isin(figures, ray.totals))
            if not len(members):
                raise Infeasible
            self.conflicts.append(members)
        return bool(rays)

    def cheapest(self, below: float, rounds: float = np.inf) -> tuple[Mask | None, bool]:
        """The cheapest set that serves, if it costs less than ``below``, and whether for sure."""
        quick, before = rounds < np.inf, len(self.conflicts)
        while self.engine.time_left > 0 and (rounds := rounds - 1) >= 0:
            dropped, status = self._hitting_set()
            if status is Status.INFEASIBLE:
                return None, True
            if status is not Status.OPTIMAL:
                break
            if self.targets.weight[dropped].sum() >= below:
                return None, True
            failed = not quick and len(self.conflicts) > before
            if failed and self._conflicts_remain_with_more(dropped):
                continue
            if not self.add_conflicts(dropped):
                return dropped, True
        return None, False

    def _conflicts_remain_with_more(self, dropped: Mask) -> bool:
        """Give up further suspects as well: a conflict that remains rules them all out at once."""
        if not self.conflicts:
            return False
        counts = np.bincount(np.concatenate(self.conflicts), minlength=len(dropped))
        counts[dropped | self.favoured] = 0
        more = np.lexsort((self._sizes, -counts))[: min(self._batch, np.count_nonzero(counts))]
        remain = bool(len(more)) and self.add_conflicts(dropped | mask_of(more, len(dropped)))
        self._batch = 2 * self._batch if remain else max(1, self._batch // 4)
        return remain

    def _hitting_set(self) -> tuple[Mask, Status]:
        dropped = np.zeros(len(self.targets.figures), dtype=bool)
        if not self.conflicts:
            return dropped, Status.OPTIMAL
        sets = self.conflicts
        low, high = np.ones(len(sets)), np.full(len(sets), np.inf)
        if self.barred is not None:
            sets = [*sets, np.flatnonzero(self.barred)]
            low, high = np.append(low, -np.inf), np.append(high, len(sets[-1]) - 1)
        members, columns = np.unique(np.concatenate(sets), return_inverse=True)
        rows = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
        matrix, ones = (
            matrix_of(rows, columns, 1.0, (len(sets), len(members))),
            np.ones(len(members)),
        )
        polytope = Polytope(matrix, low, high, 0 * ones, ones, np.zeros(len(sets)))
        cost = self.targets.weight[members]
        if not fractional(cost).any():
            # Among equals, large figures are tried first, as only they can take up a large gap.
            # The nudges add up to less than 1 over any set that could be the cheapest.
            rank = inverse(np.argsort(-self._sizes[members], kind="stable")) / len(members)
            cost = cost + 0.5 * rank / (1 + len(sets))
        program = Program(polytope, cost, integer=ones > 0)
        session = self.engine.for_side(Kind.INTEGER).open(program)
        result = session.attempt(time_limit=self.engine.time_left)
        if result.status is Status.OPTIMAL:
            dropped[members] = result.point > 0.5
        return dropped, result.status
