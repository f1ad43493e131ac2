"""The sums that a publisher's code list has, and whether a table's own figures bear them out."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from ...cube.trees import Tree, above
from ...errors import InputError, listing
from ...linear.arrays import Floats, sums_by
from ...linear.keys import group_ids
from ..raw_table import RawTable
from ..text import codes_of

type Sums = Mapping[str, Sequence[str]]  # the parts of each total


def tree_of(sums: Sums, labels: Collection[str]) -> Tree:
    """The sums that tie a total among ``labels`` to something beneath it, with all their parts."""
    tree: Tree = {part: total for total, parts in sums.items() for part in parts}
    split = above(tree, (tree[label] for label in labels if label in tree))
    return {
        part: total
        for part, total in tree.items()
        if total in split and not above(tree, [total]).isdisjoint(labels)
    }


def confirmed(
    table: RawTable,
    values: Floats,
    units: Floats,
    dims: Sequence[str],
    name: str,
    sums: Sums,
    kinds: Iterable[str],
) -> dict[str, Sequence[str]]:
    """The sums along ``name`` that the complete lines show, within ``units`` of rounding.

    A line is complete if its total and parts are all published. It shows a sum only if the total
    could not as well be a mean. Each combination of the ``kinds`` of figure needs its own evidence.

    Raises:
        InputError: If the lines neither show a sum nor rule it out.
    """
    frame, found = table.frame, {}
    lines, count = group_ids((codes_of(frame[dim]) for dim in dims if dim != name), len(frame))
    kind_of = np.zeros(count, dtype=int)
    kind_of[lines] = group_ids((codes_of(frame[dim]) for dim in kinds), len(frame))[0]
    for total, parts in sums.items():
        own, under = (frame[name].isin(some).to_numpy() for some in ([total], parts))
        rows = np.flatnonzero((own | under) & ~np.isnan(values))
        at, largest = lines[rows], np.zeros(count)
        np.maximum.at(largest, at, np.abs(values * under)[rows])
        complete = np.bincount(at, minlength=count) == len(parts) + 1
        slack = sums_by(at, units[rows], count) / 2 + 1e-9 * largest
        misses = complete & (abs(sums_by(at, np.where(own, -values, values)[rows], count)) > slack)
        telling = sums_by(at, np.abs(values * under)[rows], count) - largest > 2 * slack
        shown = kind_of[complete & telling & ~misses]
        if not misses.any() and np.isin(kind_of[lines[own]], shown).all():
            found[total] = parts
        elif len(shown) >= misses.sum():
            raise InputError(
                f"Is {name} {total!r} the sum of {listing(map(repr, parts))}? Of the lines in "
                f"which all are published, {len(shown):,} show that and {misses.sum():,} do not "
                f"add up, which does not settle it for every figure. If it is, pass "
                f"total_labels={ {name: total}!r} or give hierarchies=; if not, pass "
                f"total_labels={ {name: None}!r}."
            )
    return found
