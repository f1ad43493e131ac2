"""What the ways of narrowing ranges have in common."""

from dataclasses import dataclass
from typing import NamedTuple

from ..linear.arrays import Floats, Ints, Mask, Matrix


@dataclass(frozen=True)
class Goals:
    """Rows to minimise, each within one block of a pack, with a valid *floor* for each."""

    matrix: Matrix
    block: Ints
    floor: Floats

    def __getitem__(self, chosen: Ints) -> Goals:
        return Goals(self.matrix[chosen], self.block[chosen], self.floor[chosen])


class Outcome(NamedTuple):
    """Each goal's floor, whether it is tight, and whether the pack was shown to have a point."""

    floor: Floats
    tight: Mask
    feasible: bool
