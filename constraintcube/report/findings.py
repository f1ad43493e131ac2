"""What a report says, as plain data: one entry for each row of the filled table."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.filling import listed_rows
from ..cube.labels import show
from ..linear.arrays import Floats, Ints, Mask
from .captions import captions
from .wording import is_pinned

WIDTHS = (0.1, 0.5, 1.0, 2.0)  # of a range, against its estimate


class Ranges(NamedTuple):
    """The range of each row; NaN where the figure was published."""

    lower: Floats
    upper: Floats
    tight: Mask


class Key(NamedTuple):
    """A dimension: the label and caption of each node, and each row's node."""

    name: str
    labels: list[str]
    captions: list[str]
    nodes: Ints


@dataclass(frozen=True)
class Tally:
    """``count`` hidden figures out of ``total``."""

    label: str
    count: int
    total: int
    caption: str = ""


@dataclass(frozen=True)
class Findings:
    """A filled table. ``values`` and ``ranges`` follow the rows of ``Solution.table``."""

    cube: CubeData
    values: Floats
    ranges: Ranges | None

    @classmethod
    def of(cls, cube: CubeData, table: pd.DataFrame, *, bounded: bool) -> Findings:
        """From ``Solution.table``, or if ``bounded`` from ``Solution.with_bounds``."""
        values = np.asarray(table[cube.measure], dtype=float)
        if not bounded:
            return cls(cube, values, None)
        lower, upper, tight = (table.iloc[:, at] for at in (-3, -2, -1))
        ranges = Ranges(lower.to_numpy(), upper.to_numpy(), tight.to_numpy(bool, na_value=True))
        return cls(cube, values, ranges)

    @cached_property
    def figures(self) -> Ints:
        """The figure of each row."""
        return listed_rows(self.cube)[0]

    @cached_property
    def hidden(self) -> Mask:
        """The rows that were filled."""
        return np.isnan(listed_rows(self.cube)[1])

    @cached_property
    def finest(self) -> Mask:
        """The rows that are no subtotals."""
        return self.figures < self.cube.cell_count

    @cached_property
    def keys(self) -> list[Key]:
        """The dimensions."""
        return [
            Key(
                str(dimension.name),
                [show(label) for label in dimension.take(np.arange(dimension.count))],
                captions(self.cube, at),
                self.cube.codes[at][self.figures],
            )
            for at, dimension in enumerate(self.cube.dimensions)
        ]

    def main_keys(self, most: int) -> list[Key]:
        """The dimensions with the most labels. One with a single label tells nothing apart."""
        varied = (key for key in self.keys if len(key.labels) > 1)
        return sorted(varied, key=lambda key: -len(key.labels))[:most]

    def most_hidden(self, key: Key, most: int) -> list[Tally]:
        """The labels of a dimension that have the most hidden figures."""
        rows = np.bincount(key.nodes)
        hidden = np.bincount(key.nodes[self.hidden], minlength=len(rows))
        return [
            Tally(key.labels[at], int(hidden[at]), int(rows[at]), key.captions[at])
            for at in np.argsort(-hidden, kind="stable")[:most]
            if hidden[at]
        ]

    @cached_property
    def widths(self) -> list[Tally]:
        """The hidden figures by how wide their range is: pinned first, unbounded last."""
        if self.ranges is None:
            return []
        lower, upper = self.ranges.lower[self.hidden], self.ranges.upper[self.hidden]
        width, size = upper - lower, np.abs(self.values[self.hidden])
        grade = 1 + np.sum([width > share * size for share in WIDTHS], axis=0)
        grade[is_pinned(lower, upper)], grade[np.isinf(width)] = 0, len(WIDTHS) + 2
        names = [
            "One possible value",
            *(f"{low:.0%} to {high:.0%}" for low, high in pairwise((0, *WIDTHS))),
            f"Over {WIDTHS[-1]:.0%}",
            "Unbounded",
        ]
        counts = np.bincount(grade, minlength=len(names)).tolist()
        return [Tally(*pair, len(width)) for pair in zip(names, counts, strict=True)]
