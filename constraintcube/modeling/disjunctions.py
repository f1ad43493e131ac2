"""Disjunctions: groups of totals of which at least one must reach its limit, as in ``max >= c``."""

from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from ..linear.system import System


@dataclass(frozen=True, eq=False)
class Disjunctions:
    """Each alternative says ``sign * figure >= limit``. The system says nothing of them.

    ``stated`` is the limit before a tolerance lowered it. A group's alternatives are adjacent.
    """

    figures: Ints
    group: Ints
    sign: Floats
    limit: Floats
    stated: Floats

    def __len__(self) -> int:
        return len(self.figures)

    def __getitem__(self, kept: Ints | Mask) -> Disjunctions:
        group = np.unique(self.group[kept], return_inverse=True)[1]
        parts = self.sign[kept], self.limit[kept], self.stated[kept]
        return Disjunctions(self.figures[kept], group, *parts)

    @property
    def groups(self) -> int:
        """How many groups there are."""
        return int(self.group.max(initial=-1)) + 1

    def imposed(self, system: System) -> System:
        """The system in which all of these alternatives hold."""
        limits = np.stack([self.limit, self.stated])
        ends = np.where(self.sign > 0, limits, -np.inf), np.where(self.sign > 0, np.inf, -limits)
        return _restated(system, self.figures, *ends)


NO_DISJUNCTIONS = Disjunctions(np.empty(0, int), np.empty(0, int), *np.empty((3, 0)))


def set_aside(system: System, sets: list[tuple[int, Ints]]) -> tuple[System, Disjunctions]:
    """Take the alternatives' limits out of a system.

    Each set is a statement's first figure, and where its groups start from there.
    """
    if not sets:
        return system, NO_DISJUNCTIONS
    figures = np.concatenate([first + np.arange(starts[-1]) for first, starts in sets])
    sizes = np.concatenate([np.diff(starts) for _, starts in sets])
    rising = np.isfinite(system.lower[figures])
    disjunctions = Disjunctions(
        figures,
        np.repeat(np.arange(len(sizes)), sizes),
        np.where(rising, 1.0, -1.0),
        np.where(rising, system.lower[figures], -system.upper[figures]),
        np.where(rising, system.stated_lower[figures], -system.stated_upper[figures]),
    )
    unbounded = np.full((2, len(figures)), np.inf)
    free = _restated(system, figures, -unbounded, unbounded)
    return free, disjunctions[np.isfinite(disjunctions.limit)]


def _restated(system: System, figures: Ints, lower: Floats, upper: Floats) -> System:
    """Set some figures' intervals. Row 0 has the limits that hold, and row 1 those stated."""
    changed = system.limited(figures, lower[0], upper[0])
    if system.stated_lower is system.lower:
        return replace(changed, stated_lower=changed.lower, stated_upper=changed.upper)
    low, high = system.stated_lower.copy(), system.stated_upper.copy()
    low[figures], high[figures] = lower[1], upper[1]
    return replace(changed, stated_lower=low, stated_upper=high)
