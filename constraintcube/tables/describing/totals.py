"""The totals and hierarchies of one dimension, as far as its figures bear them out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...cube.totals import total_like
from ...cube.trees import Tree
from ...errors import InputError, counted, listing
from ..hierarchies import tree_from_columns, tree_from_prefixes
from ..nesting import subtotal_of
from ..raw_table import RawTable
from .columns import Column
from .job import Finding, unresolved
from .sums import Lines, Tally

_NAICS_SECTORS = {"32": "31", "33": "31", "45": "44", "49": "48"}  # one code holds several


class _Candidate(NamedTuple):
    option: str
    value: Any
    subtotals: str  # what the evidence calls them
    tree: Tree


def sums_along(
    lines: Lines, table: RawTable, spare: Sequence[Column], trees: list[Tree], total: str | None
) -> tuple[list[Finding], list[Tree]]:
    """The findings on a dimension, and its sums. ``trees`` and ``total`` come from the layout."""
    name, found = lines.name, []
    if trees:
        trees = [_topped(lines, trees, total), *trees[1:]] if total else trees
        tally = lines.tally(*trees)
        evidence = f"The subtotals of {name} equal the sums of their parts {tally}."
        if not tally.confirms and not tally.is_silent:
            doubt = "Do they add up at all? If so, the rest are conflicts, which diagnose names."
            found.append(unresolved(name, f"{evidence} {doubt}"))
        elif tally.complete:
            found.append(Finding((), None, evidence))
    elif total is None:
        found, trees = _named_hierarchy(lines, table, spare)
    if total is not None:
        return found, trees
    top, tally = _top(lines, trees)
    if not trees and not tally.confirms:
        trees = lines.search()
        if trees := trees if trees and lines.tally(*trees).confirms else []:
            evidence = f"Each label's parent, which is the sum of its parts {lines.tally(*trees)}."
            found.append(Finding(("hierarchies", name), trees, evidence))
            top, tally = _top(lines, trees)
    if top is not None and (finding := _total(lines, top, tally)):
        found.append(finding)
        if finding.value is not None:
            trees = [_topped(lines, trees, top), *trees[1:]]
    placed = {label for tree in trees for link in tree.items() for label in link}
    if trees and (loose := [label for label in lines.in_order if label not in placed]):
        found.append(Finding((), None, f"No sum was found for {name} {listing(map(repr, loose))}."))
    return found, trees


def _tops(lines: Lines, trees: list[Tree]) -> list[str]:
    """The labels that have no parent, other than subtotals that cross the first tree."""
    placed = {child for tree in trees for child in tree}
    placed |= {up for tree in trees[1:] for up in tree.values()} - {
        up for t in trees[:1] for up in t.values()
    }
    return [label for label in lines.in_order if label not in placed]


def _topped(lines: Lines, trees: list[Tree], total: str) -> Tree:
    tops: Tree = {label: total for label in _tops(lines, trees) if label != total}
    return {**(trees[0] if trees else {}), **tops}


def _top(lines: Lines, trees: list[Tree]) -> tuple[str | None, Tally]:
    """The label most likely to total the others that have no parent, and the evidence on it."""
    parents, tops = {parent for tree in trees for parent in tree.values()}, _tops(lines, trees)
    if len(tops) < 2 or not (leaves := [label for label in tops if label not in parents]):
        return None, Tally()
    named = [label for label in ("", *total_like(lines.labels)) if label in leaves]
    plain = [label for label in named if subtotal_of(label) == label]
    top = lines.largest(plain or named or leaves)
    return top, lines.tally({label: top for label in tops if label != top})


def _total(lines: Lines, top: str, tally: Tally) -> Finding | None:
    """A label is proposed as the total if the figures confirm it, and asked about on a hint."""
    key, name = ("total_labels", lines.name), lines.name
    label, is_named = (
        repr(top) if top else "A blank",
        top in ("", *total_like(lines.labels)),
    )
    if tally.confirms and (is_named or tally.telling > 1):
        return Finding(key, top, f"{label} equals the sum of the other labels {tally}.")
    fits = tally.confirms or tally.is_silent
    if not is_named and not tally.confirms and not (fits and tally.bounded):
        return None
    evidence = f"It equals their sum {tally}." if tally.complete else "No line is complete."
    if fits and tally.bounded:
        evidence += f" The published parts stay below it in {counted(tally.bounded, 'other line')}."
    subject = label if top else "a blank"
    question = f'Is {subject} the total of {name}? {evidence} Write "" if there is no total.'
    if not fits:
        question += (
            " If it counts each unit once, write distinct_totals in place of total_labels. If some "
            "labels are subtotals, give them their parts in hierarchies."
        )
    return Finding(key, top if fits else None, question, is_question=True)


def _candidates(lines: Lines, table: RawTable, spare: Sequence[Column]) -> Iterator[_Candidate]:
    labels = [label for label in lines.in_order if label]
    for column in (column for column in spare if column.name in table.frame):
        if column.texts.isin(labels).mean() > 0.5:
            with suppress(InputError):
                tree = tree_from_columns(table, lines.name, column.name)
                yield _Candidate("parents", column.name, f"The labels in {column.name}", tree)
    if 2 * sum(" " in label or label[1:].islower() for label in labels) > len(labels):
        return  # these are names, and no codes
    lengths = list(range(1, min(max(map(len, labels), default=0), 9)))
    for rule in (True, _NAICS_SECTORS, *([length] for length in lengths), lengths):
        with suppress(InputError):
            tree = tree_from_prefixes(lines.name, labels, rule)
            yield _Candidate("prefixes", rule, "The codes that are prefixes of others", tree)


def _named_hierarchy(
    lines: Lines, table: RawTable, spare: Sequence[Column]
) -> tuple[list[Finding], list[Tree]]:
    """The hierarchy that a column of parents or the codes themselves suggest, if it adds up."""
    tried = [(lines.tally(one.tree), one) for one in _candidates(lines, table, spare) if one.tree]
    tried = [
        (tally, one)
        for tally, one in tried
        if tally.confirms or (tally.is_silent and 4 * len(one.tree) > len(lines.in_order))
    ]
    if not tried:
        return [], []
    tally, best = max(
        tried, key=lambda t: (t[0].confirms, t[1].option == "parents", t[0].telling - t[0].exceeded)
    )
    key = (best.option, lines.name)
    if not tally.confirms:
        question = f"{best.subtotals} seem to be subtotals, but no line shows it. "
        question += "Are they? If not, delete the next line."
        return [Finding(key, best.value, question, is_question=True)], [best.tree]
    found = [Finding(key, best.value, f"{best.subtotals} equal the sums of their parts {tally}.")]
    if partial := [child for child, parent in best.tree.items() if parent in tally.short]:
        question = (
            f"The parts of {listing(map(repr, tally.short))} fall short in every complete line, as "
            'rows that say "of which" do. Leave those parts out? Write [] to keep them.'
        )
        found.append(Finding(("where", f"{lines.name}!"), partial, question, is_question=True))
    return found, [best.tree]
