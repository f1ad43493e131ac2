"""Find the sums that a table's own figures confirm.

A *line* is the figures that differ in one dimension only. It is *complete* for a subtotal if the
subtotal and its parts are all published there.
"""

import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...cube.totals import is_total_like
from ...cube.trees import Tree
from ...errors import counted
from ...linear.arrays import Floats, Ints, Mask, sums_by
from ...linear.keys import group_ids
from ..text import codes_of

_AGREEING = 0.9  # of the complete lines; real tables have a few true conflicts
_ODDS = 1000.0  # against chance, for a sum that no label or code suggests
_NAMED_ODDS = 20.0  # for a sum whose label says that it is one
_WORK = 5e7  # labels squared times lines, in the search for such sums
_MOST_FOR_PAIRS = 60  # labels
_ROUNDOFF = 1e-9


class Tally(NamedTuple):
    """How the lines bear on some sums. A *gappy* line is complete if its absent rows are zero."""

    complete: int = 0
    exact: int = 0
    near: int = 0  # exact, or within rounding
    gappy: int = 0
    gappy_exact: int = 0
    gappy_near: int = 0
    telling: int = 0  # near, with parts enough that the subtotal is no mean or maximum of them
    exceeded: int = 0  # other lines, whose published parts are too large already
    bounded: int = 0  # those whose several published parts leave room for the hidden ones
    short: tuple[Hashable, ...] = ()  # subtotals that are above their parts in every complete line

    @property
    def confirms(self) -> bool:
        """Whether the figures show that the sums hold."""
        lines = self.complete + self.gappy_near + self.exceeded
        return self.telling > 0 and self.near + self.gappy_near >= _AGREEING * lines

    @property
    def is_silent(self) -> bool:
        """Whether the figures speak neither for the sums nor against them."""
        return not self.telling and not self.exceeded and self.near == self.complete

    def __str__(self) -> str:
        lines = counted(self.complete + self.gappy_near, "complete line")
        rounded = ", within rounding" * (self.exact < self.near)
        over = f"; the parts exceed it in {self.exceeded:,} more" * bool(self.exceeded)
        return f"in {self.near + self.gappy_near:,} of {lines}{rounded}{over}"


def added(tallies: Iterable[Tally]) -> Tally:
    """Several tallies as one."""
    return Tally._make(
        reduce(operator.add, column) for column in zip(Tally(), *tallies, strict=True)
    )


class Lines:
    """The figures of a table, arranged along one dimension."""

    def __init__(
        self, frame: pd.DataFrame, dims: Sequence[str], name: str, values: Floats, unit: float
    ) -> None:
        codes = codes_of(frame[name]).astype(np.intp)
        lines, _ = group_ids((codes_of(frame[dim]) for dim in dims if dim != name), len(frame))
        self.name, self.labels = name, frame[name].cat.categories
        keys = pd.Index(lines * len(self.labels) + codes)
        self.rows: Mask = ~keys.duplicated() & (codes >= 0)
        self.keys, self.codes, self.lines = keys[self.rows], codes[self.rows], lines[self.rows]
        self.values, self.unit = values[self.rows], unit
        self.in_order: list[str] = self.labels[pd.unique(self.codes)].tolist()

    def largest(self, among: Sequence[str]) -> str:
        """The label whose published figures are largest in sum."""
        sums = sums_by(self.codes, np.nan_to_num(self.values), len(self.labels))
        return among[int(np.argmax(sums[self.labels.get_indexer(pd.Index(among))]))]

    def tally(self, *trees: Tree, zero: Mask | None = None) -> Tally:
        """Check each parent against its children. The rows in ``zero`` count as published zeros."""
        return added(self._tally(tree, zero) for tree in trees)

    def _tally(self, tree: Tree, zero: Mask | None) -> Tally:
        values = self.values if zero is None else np.where(zero[self.rows], 0, self.values)
        parent, present = np.full(len(self.labels), -1), set(self.in_order)
        links = {child: _nearest(tree, child, present) for child in tree if child in present}
        parent[self.labels.get_indexer(pd.Index(links))] = self.labels.get_indexer(
            pd.Index(links.values())
        )
        up = parent[self.codes]
        total = self.keys.get_indexer(pd.Index(self.lines * len(self.labels) + up))
        parts = np.flatnonzero((up >= 0) & (total >= 0))

        def summed(per_row: Floats | Mask) -> Floats:
            return sums_by(total[parts], per_row[parts], len(values))

        count, hidden, known = summed(up >= 0), summed(np.isnan(values)), np.nan_to_num(values)
        excess, largest = summed(known) - values, np.zeros(len(values))
        np.maximum.at(largest, total[parts], np.abs(known[parts]))
        roundoff = _ROUNDOFF * largest
        slack = (count + 1) * self.unit / 2 + roundoff
        usable = (count > 0) & ~np.isnan(values) & ((values != 0) | (largest > 0))
        closed, near = usable & (hidden == 0), np.abs(excess) <= slack
        full = count == np.bincount(parent[parent >= 0], minlength=len(parent))[self.codes]
        rest = summed(np.abs(known)) - largest
        telling = near & np.where(np.abs(excess) <= roundoff, rest > 0, rest > 2 * slack)
        fits = set(self.codes[closed & (excess >= -slack)].tolist())
        short = sorted(set(self.codes[closed & full].tolist()) - fits)
        exact, over = np.abs(excess) <= roundoff, (excess > slack) & (known.min() >= 0)
        kinds = (
            *(closed & full & passing for passing in (True, exact, near)),
            *(closed & ~full & passing for passing in (True, exact, near)),
            closed & telling,
            usable & ~(closed & full) & over,
            usable & ~closed & ~over & (rest > 0),
        )
        return Tally._make(
            [*(int(kind.sum()) for kind in kinds), tuple(self.labels[short].tolist())]
        )

    def search(self) -> list[Tree]:
        """The labels that are the sum of their neighbours in the file, or of any two others.

        A label that has a second breakdown has it in a tree of its own.
        """
        labels = self.in_order
        wanted = min(int(_WORK / len(labels) ** 2), 5000)
        if len(labels) < 3 or not wanted:
            return []
        lines = pd.factorize(self.lines)[0]
        best = np.argsort(-sums_by(lines, np.nan_to_num(self.values) != 0, lines.max() + 1))[
            :wanted
        ]
        place = pd.Index(best).get_indexer(pd.Index(lines))
        figures = np.zeros((len(labels), len(best)))
        figures[pd.factorize(self.codes)[0][place >= 0], place[place >= 0]] = self.values[
            place >= 0
        ]
        search = _Search(figures, self.unit, np.array(list(map(is_total_like, labels))))
        orders = (range(len(labels)), range(len(labels) - 1, -1, -1))
        splits = max(
            (search.runs(order) for order in orders), key=lambda s: sum(len(p) for _, p in s)
        )
        splits += search.pairs(splits) if len(labels) <= _MOST_FOR_PAIRS else []
        return [{labels[c]: labels[p] for c, p in tree.items()} for tree in _as_trees(splits)]


type Split = tuple[int, list[int]]  # a subtotal and its parts


@dataclass(frozen=True)
class _Search:
    """``figures`` has a row for each label and a column for each line."""

    figures: Floats
    unit: float
    named: Mask  # the labels that look like totals

    def runs(self, order: Sequence[int]) -> list[Split]:
        """From the end backwards, each label takes the run of parentless labels that follows it."""
        splits: list[Split] = []
        tops: list[int] = []
        for label in reversed(order):
            while tops:
                sums = np.cumsum(self.figures[tops], axis=0)
                errors = self._errors(label, sums, np.arange(1, len(tops) + 1))
                if np.isinf(errors).all():
                    break
                length = len(tops) - int(np.argmin(errors[::-1]))  # zeros belong to the run
                if length == 1 and splits and splits[-1][0] == label:
                    break
                splits.append((label, tops[:length]))
                tops = tops[length:]
            tops.insert(0, label)
        return splits

    def pairs(self, splits: list[Split]) -> list[Split]:
        """The labels with neither parent nor parts that are the sum of two others."""
        placed = {label for total, parts in splits for label in (total, *parts)}
        useful = np.flatnonzero(np.nan_to_num(self.figures).any(axis=1)).tolist()
        pairs, found = np.array(list(combinations(useful, 2)), dtype=int).reshape(-1, 2), []
        few = replace(self, figures=self.figures[:, :200])
        sums = few.figures[pairs[:, 0]] + few.figures[pairs[:, 1]]
        for label in sorted(set(useful) - placed) if len(pairs) else ():
            errors = few._errors(label, sums, np.full(len(pairs), 2))
            errors[(pairs == label).any(axis=1)] = np.inf
            pair = pairs[np.argmin(errors)]
            whole = self.figures[pair].sum(axis=0, keepdims=True)
            if errors.min() < np.inf and self._errors(label, whole, np.array([2]))[0] < np.inf:
                found.append((label, pair.tolist()))
        return found

    def _errors(self, label: int, sums: Floats, counts: Ints) -> Floats:
        """The mean gap between a label and each row of ``sums``; infinite unless they match."""
        total = self.figures[label]
        gaps, slack = np.abs(sums - total), (counts[:, None] + 1) * self.unit / 2
        complete = ~np.isnan(gaps)
        near = gaps <= slack + _ROUNDOFF * np.abs(total)
        # A sum of about the total's size falls within the gap of it by chance, at these odds.
        exact = (~complete | (gaps <= _ROUNDOFF * np.abs(total))).all(axis=1, keepdims=True)
        odds = np.abs(total) / np.where(exact, 2 * self.unit, 8 * slack)
        evidence = np.log(np.fmax(odds, 1), where=near, out=np.zeros(gaps.shape)).sum(axis=1)
        holds = (near == complete).all(axis=1) & (exact[:, 0] | (counts > 1))
        needed = _NAMED_ODDS if self.named[label] else _ODDS * len(self.figures) ** 2
        holds &= evidence >= np.log(needed)
        return np.where(holds, np.nansum(gaps, axis=1) / complete.sum(axis=1).clip(1), np.inf)


def _as_trees(splits: list[Split]) -> Iterator[dict[int, int]]:
    """The first breakdown of each label in one tree, then each further one with all beneath it."""
    first: dict[int, list[int]] = {}
    placed: set[int] = set()
    later = []
    for total, parts in splits:
        if total in first or not placed.isdisjoint(parts):
            later.append((total, parts, placed.isdisjoint(parts)))
        else:
            first[total] = parts
        placed.update(parts)

    def taken(total: int, parts: list[int]) -> dict[int, int]:
        tree = dict.fromkeys(parts, total)
        for part in parts:
            tree |= taken(part, first.pop(part, []))
        return tree

    others = [
        taken(total, parts) if own else dict.fromkeys(parts, total) for total, parts, own in later
    ]
    if first:
        yield {part: total for total, parts in reversed(first.items()) for part in parts}
    yield from others


def _nearest(tree: Tree, label: Hashable, present: set[str]) -> Hashable:
    """The nearest ancestor that has rows, if any."""
    for _ in tree:
        if (label := tree.get(label)) is None or label in present:
            break
    return label
