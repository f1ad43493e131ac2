"""What a prior is fitted from, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass

from ..linear.arrays import Floats
from ..linear.system import System


@dataclass(frozen=True)
class Prior:
    """One value for each finest cell: finite and never zero. Only the missing cells' are used."""

    values: Floats
    name: str  # what was used, which for "auto" depends on the data
    doubts: Floats | None = None  # of a learned prior: about how far off each cell will end up


@dataclass(frozen=True)
class Evidence:
    """What the totals say about the missing cells.

    Attributes:
        system: The settled totals and limits.
        ranges: Gives a cheap lower and upper bound for each finest cell.
    """

    system: System
    ranges: Callable[[], tuple[Floats, Floats]]
