"""Unlabeled records that nothing tells apart, counted together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..linear.arrays import Floats, Ints, entries_of
from .unlabeled import Unlabeled


@dataclass(frozen=True, eq=False)
class Lots:
    """A *lot* is some records with one pattern and one measure; an *option* is a lot and a cell.

    Only how many of a lot go to each cell has to be chosen, which removes the symmetry that
    stalls an integer program. A lot's options are adjacent.
    """

    of_record: Ints
    first: Ints  # a record of each lot
    pattern: Ints
    count: Floats
    lower: Floats  # of the measure of one of its records
    upper: Floats
    lot: Ints  # of each option
    cell: Ints
    starts: Ints  # the first option of each lot

    def total(self, values: Floats) -> Floats:
        """For each option, the sum of a value over its lot's options."""
        return np.add.reduceat(values, self.starts)[self.lot]

    def best(self, values: Floats) -> Floats:
        """For each option, the largest value among its lot's options."""
        return np.maximum.reduceat(values, self.starts)[self.lot]

    def options_of(self, counts: Floats) -> Ints:
        """The option of each record, given how many records take each. Earlier go to earlier."""
        taken = np.empty(len(self.of_record), dtype=int)
        in_turn = np.repeat(np.arange(len(counts)), np.rint(counts).astype(int))
        taken[np.argsort(self.of_record, kind="stable")] = in_turn
        return taken


def find_lots(unlabeled: Unlabeled, apart: Any = 0) -> Lots:
    """Group the records. Those that differ in ``apart`` are kept in different lots."""
    amounts = unlabeled.amounts
    traits = {"pattern": unlabeled.pattern, "low": amounts.lower, "high": amounts.upper}
    of_record = pd.DataFrame({**traits, "apart": apart}).groupby([*traits, "apart"]).ngroup()
    _, first, count = np.unique(of_record, return_index=True, return_counts=True)
    entries, sizes = entries_of(unlabeled.reach, unlabeled.pattern[first])
    return Lots(
        np.asarray(of_record, dtype=np.int64),
        first,
        unlabeled.pattern[first],
        count.astype(float),
        amounts.lower[first],
        amounts.upper[first],
        np.repeat(np.arange(len(first)), sizes),
        unlabeled.reach.indices[entries],
        np.cumsum(sizes) - sizes,
    )
