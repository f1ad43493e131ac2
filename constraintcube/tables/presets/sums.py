"""The sums that a publisher's codes suggest, kept where the table's own figures bear them out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from ...cube.trees import Tree, above
from ...errors import InputError, listing
from ...linear.arrays import Floats, entries_of, grouping, sums_by
from ...linear.keys import group_ids
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import codes_of, labels_in
from .preset import Learnt

type Sums = Mapping[str, Sequence[str]]  # the parts of each total

MANY = 100  # figures, none of them negative, that show that the measure cannot be


def tree_of(sums: Sums, labels: Collection[str]) -> Tree:
    """The sums that tie a total among ``labels`` to something beneath it, with all their parts."""
    tree: Tree = {part: total for total, parts in sums.items() for part in parts}
    split = above(tree, (tree[label] for label in labels if label in tree))
    return {
        part: total
        for part, total in tree.items()
        if total in split and not above(tree, [total]).isdisjoint(labels)
    }


def under_total(labels: Sequence[str], totals: Collection[str]) -> Sums:
    """All the other labels as the parts of the first that is among ``totals``."""
    total = next((label for label in labels if label in totals), None)
    return {} if total is None else {total: [label for label in labels if label != total]}


def last_places(figures: pd.Series[str], values: Floats, kinds: Sequence[pd.Series[str]]) -> Floats:
    """Each row's unit of rounding: no figure of a kind is rounded more than the shortest one."""
    digits = figures.astype("str").str.extract(r"[.,](\d+)\s*$", expand=False).str.len()
    grouped = (digits == 3) & (values % 1 == 0) & (np.abs(values) >= 1000)  # as in 6,100
    decimals = digits.mask(grouped).fillna(0).mask(np.isnan(values))
    groups, _ = group_ids(map(codes_of, kinds), len(figures))
    units: Floats = 10.0 ** -decimals.groupby(groups).transform("min").fillna(0).to_numpy(float)
    return units


@dataclass(frozen=True)
class Lines:
    """A table's figures, as evidence of which sums hold.

    A line is a total with its parts, and is complete if all of them are published. It shows a sum
    if it adds up within rounding, and its total could not as well be a mean.

    Attributes:
        values, units: Each row's figure, NaN where hidden, and its unit of rounding.
        kinds: The dimensions that say what is measured. Each kind needs evidence of its own.
    """

    table: RawTable
    values: Floats
    units: Floats
    kinds: Sequence[str] = ()

    def structure(
        self,
        kept: RawTable,
        options: ReadOptions,
        suggested: Mapping[str, Sums],
        disjoint: Collection[str] = (),
        known: bool = False,
    ) -> Learnt:
        """The options for the rows that ``where`` kept, but for dimensions that the user declared.

        ``disjoint`` dimensions may be summed over as they are. The sums of a ``known`` data set
        need no evidence.
        """
        told = (options.total_labels, options.distinct_totals, options.hierarchies, options.parents)
        trees, overlapping = {}, []
        for dim in options.dims:
            labels, said = (
                labels_in(kept.frame[dim]),
                [o[dim] for o in (*told, options.prefixes) if dim in o],
            )
            sums = {} if said else suggested.get(dim, {})
            needed = set(tree_of(sums, labels).values())
            sums = {total: parts for total, parts in sums.items() if total in needed}
            sums = sums if known or not sums else self._confirmed(kept, options, dim, sums)
            tree = trees[dim] = tree_of(sums, labels_in(self.table.frame[dim]))
            if not any(said) and dim not in disjoint and len(above(tree, labels) - {*tree}) > 1:
                overlapping.append(dim)
        signed = (self.values < 0).any() or not (known or np.isfinite(self.values).sum() >= MANY)
        both = (
            np.append(*(codes_of(t.frame[d]) for t in (self.table, kept))) for d in options.dims
        )
        keys, count = group_ids(both, len(self.units) + len(kept.frame))
        unit_of = np.zeros(count)
        np.maximum.at(unit_of, keys[: len(self.units)], np.nan_to_num(self.units))
        return {
            "rounding": unit_of[keys[len(self.units) :]],
            "hierarchies": trees,
            "total_labels": dict.fromkeys(options.dims),
            "overlapping": overlapping,
            "lower": None if signed else 0,
        }

    def _confirmed(self, kept: RawTable, options: ReadOptions, name: str, sums: Sums) -> Sums:
        """The sums that the lines show. Raises if they show none, and leave some open."""
        frame, usable = self.table.frame, np.ones(len(self.values), dtype=bool)
        dims, units = options.dims, self.units
        if isinstance(options.rounding, Real):  # such as a census's random rounding to 5
            random = options.for_cube.get("rounding_mode") == "random"
            units = np.full(len(units), float(options.rounding) * (1 + random))
        for dim in self.kinds:
            usable &= frame[dim].isin(labels_in(kept.frame[dim])).to_numpy()
        lines, _ = group_ids((codes_of(frame[dim]) for dim in dims if dim != name), len(frame))
        kinds, _ = group_ids((codes_of(frame[dim]) for dim in self.kinds), len(frame))
        labels = frame[name].cat.categories
        rows_of = grouping(
            np.where(usable & (codes_of(frame[name]) >= 0), codes_of(frame[name]), len(labels)),
            len(labels),
        )
        found, unsettled = {}, []
        for total, parts in sums.items():
            places = labels.get_indexer(pd.Index([total, *parts]))
            rows = rows_of.indices[entries_of(rows_of, places[places >= 0])[0]]
            own, values = codes_of(frame[name])[rows] == places[0], self.values[rows]
            distinct, first, at = np.unique(lines[rows], return_index=True, return_inverse=True)
            count, sizes = len(distinct), np.nan_to_num(np.abs(values)) * ~own
            largest = np.zeros(count)
            np.maximum.at(largest, at, sizes)
            complete = sums_by(at, np.isfinite(values), count) == len(parts) + 1
            slack = sums_by(at, units[rows], count) / 2 + 1e-9 * largest
            misses = complete & (abs(sums_by(at, np.where(own, -values, values), count)) > slack)
            telling = sums_by(at, sizes, count) - largest * (len(parts) > 1) > 2 * slack
            shown = kinds[rows[first]][complete & telling & ~misses]
            if not misses.any() and len(shown) and np.isin(kinds[rows[own]], shown).all():
                found[total] = parts
            elif len(shown) >= misses.sum():
                unsettled.append((total, len(shown), misses.sum()))
        if unsettled and not found:
            total, adding, failing = unsettled[0]
            raise InputError(
                f"Is {name} {total!r} the sum of {listing(map(repr, sums[total]))}? Of the lines "
                f"in which all are published, {adding:,} show that and {failing:,} do not add up, "
                f"which does not settle it for every figure. If it is, pass total_labels="
                f"{ {name: total}!r} or give hierarchies=; if not, pass total_labels="
                f"{ {name: None}!r}."
            )
        return found
