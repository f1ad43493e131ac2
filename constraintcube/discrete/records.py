"""Classes of interchangeable unlabeled records."""

from typing import Any

import numpy as np
import pandas as pd

from ..cube.unlabeled import Unlabeled
from ..linear.arrays import Floats, Ints, entries_of


class RecordClasses:
    """A *class* is the records with one pattern and measure; a *candidate* is a class and a cell.

    Only how many of a class go to each cell has to be chosen, which removes the symmetry that
    stalls branch and bound. Records that differ in ``apart`` are kept in different classes.

    Attributes:
        of_record: The class of each record.
        first, count, starts: For each class: a record, the number of records, and the first
            of its adjacent candidates.
        owner, cell: The class and the cell of each candidate.
        copies, pattern, lower, upper: For each candidate: how many records its class has, their
            pattern, and the limits of one record's measure.
    """

    def __init__(self, unlabeled: Unlabeled, apart: Any = 0) -> None:
        self.unlabeled, amounts = unlabeled, unlabeled.amounts
        traits = {"pattern": unlabeled.pattern, "low": amounts.lower, "high": amounts.upper}
        groups = pd.DataFrame({**traits, "apart": apart}).groupby([*traits, "apart"])
        self.of_record: Ints = np.asarray(groups.ngroup(), dtype=np.int64)
        _, self.first, count = np.unique(self.of_record, return_index=True, return_counts=True)
        entries, sizes = entries_of(unlabeled.reach, unlabeled.pattern[self.first])
        self.count, self.starts = count.astype(float), np.cumsum(sizes) - sizes
        self.owner: Ints = np.repeat(np.arange(len(sizes)), sizes)
        self.cell: Ints = unlabeled.reach.indices[entries]
        record = self.first[self.owner]
        self.copies, self.pattern = self.count[self.owner], unlabeled.pattern[record]
        self.lower, self.upper = amounts.lower[record], amounts.upper[record]

    def total(self, values: Floats) -> Floats:
        """For each candidate, the sum of a value over the candidates of its class."""
        return np.add.reduceat(values, self.starts)[self.owner]

    def best(self, values: Floats) -> Floats:
        """For each candidate, the largest value among the candidates of its class."""
        return np.maximum.reduceat(values, self.starts)[self.owner]
