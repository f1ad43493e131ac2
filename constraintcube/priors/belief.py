"""What is believed of some cells before the totals are consulted."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..linear.arrays import Floats, Ints, Mask, Matrix, scaled_rows
from .scale import Scale


@dataclass(frozen=True)
class Belief:
    """Each cell's median score and typical error, and how that error is made up."""

    scale: Scale
    centre: Floats
    spread: Floats
    own: Floats  # the part of the spread that no other cell shares
    shared: Matrix  # cells by groups: the parts that all the cells of a group share

    def __getitem__(self, cells: Ints | Mask) -> Belief:
        unit, centre, spread = self.scale[cells], self.centre[cells], self.spread[cells]
        return Belief(unit, centre, spread, self.own[cells], self.shared[cells])

    @classmethod
    def joined(cls, beliefs: list[Belief]) -> Belief:
        """The cells of several beliefs, which share no errors with one another."""
        columns = [(b.scale.unit, b.centre, b.spread, b.own) for b in beliefs]
        unit, centre, spread, own = np.hstack(columns)
        shared = sparse.block_diag([belief.shared for belief in beliefs], format="csr")
        return cls(Scale(unit), centre, spread, own, shared)

    def within(self, lower: Floats, upper: Floats) -> Belief:
        """The belief once each cell is known to lie in a range.

        A lower limit of 0 cuts nothing off: the scores beneath it are the chance of a true zero.
        """
        low = np.where(lower == 0, -np.inf, self.scale.score(lower))
        centre, kept = truncate(self.centre, self.spread, low, self.scale.score(upper))
        kept = kept.clip(1e-3, 1)
        shared = scaled_rows(self.shared, kept)
        return Belief(self.scale, centre, self.spread * kept, self.own * kept, shared)


def truncate(centre: Floats, spread: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The median of a bell curve cut to an interval, and the share of its width that is left.

    The curve is Student's with two degrees of freedom, whose tails are heavy enough for a range
    far from the centre and whose quantiles have a closed form: u = t / sqrt(1 + t^2) is uniform.
    """
    low, high = (np.clip((end - centre) / spread, -1e5, 1e5) for end in (lower, upper))
    low, high = low / np.hypot(1, low), high / np.hypot(1, high)
    shares = low + (high - low) * np.array([[0.25], [0.5], [0.75]])
    first, median, third = shares / np.sqrt(1 - shares**2)
    return np.clip(centre + spread * median, lower, upper), (third - first) * np.sqrt(3) / 2
