"""The hierarchies and totals of each dimension, in the terms that ``Cube`` takes."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cube.hierarchy import groupings_of
from ..cube.inputs import as_names
from ..cube.totals import is_total_like
from ..cube.trees import Tree, read_tree
from ..errors import InputError, suggestion
from ..linear.arrays import Floats
from .filters import narrowed, overlapping
from .header import HeaderSearch
from .hierarchies import as_tree, tree_from_columns, tree_from_prefixes
from .nesting import TOTAL, read_nested, read_outline
from .notes import without_notes
from .numbers import NumberFormat, read_cells
from .options import ReadOptions, sources_of
from .raw_table import RawTable, joined
from .sources import load
from .text import WORDED, as_labels, coded, labels_in, spelling_in, text_of


def with_paths(table: RawTable, options: ReadOptions) -> tuple[RawTable, dict[str, list[Tree]]]:
    """Give every row its label in the dimensions that spread over columns or have blank totals.

    The trees of the former come with them.
    """
    paths, trees = {}, {}
    for name, columns in {**options.nested, **options.outline}.items():
        total = text_of(options.total_labels.get(name)) or None
        if name in options.nested:
            ordered = name in options.across  # months, say, stay in the order of the header
            paths[name], trees[name] = read_nested(table, columns, total, ordered=ordered)
        else:
            paths[name], trees[name] = read_outline(table, columns, total, options.subtotals)
    return table.with_columns(paths), trees


def with_blank_totals(table: RawTable, options: ReadOptions) -> tuple[RawTable, dict[str, Any]]:
    """Write out each total label that is declared blank, and give the labels that result.

    A dimension with no blank label has no total then, as TOML cannot say None.
    """
    totals = dict(options.total_labels)
    for name in (name for name, label in totals.items() if label == "" and name in table.frame):
        labels = as_labels(table.frame[name])
        totals[name] = None
        if (labels.codes < 0).any() and options.for_cube.get("unlabeled") is None:
            totals[name] = spelling_in(labels.categories, TOTAL) or TOTAL
            spelt = coded(
                labels.codes % (len(labels.categories) + 1), [*labels.categories, totals[name]]
            )
            table = table.with_columns({name: spelt})
    return table, totals


def structure_of(
    whole: RawTable,
    table: RawTable,
    options: ReadOptions,
    paths: Mapping[str, list[Tree]],
    kept: Mapping[str, list[str]],
) -> dict[str, dict[str, Any]]:
    """Hierarchies and totals for the rows of ``table``, which ``where`` picked from ``whole``.

    ``kept`` has the labels that are left of each dimension that ``where`` cuts into.
    """
    found: dict[str, dict[str, Any]] = defaultdict(dict, labels={})
    for name in options.dims:
        labels = before = labels_in(whole.frame[name])
        # Subtotals that cross a level match its labels under all parents.
        crossed = options.columns_of([name]) if len(paths.get(name, ())) > 1 else ()
        for column in () if name in options.labels else (name, *crossed):
            _refuse_twins(whole, column, name)
        listed = options.labels.get(name)
        rowless = [] if listed is None or isinstance(listed, pd.DataFrame) else _as_text(listed)
        chains, trees = _groupings(whole, name, [*dict.fromkeys([*before, *rowless])], options)
        trees = [*paths.get(name, []), *trees]
        total = _total_label(name, options.total_labels.get(name), before)
        once = _total_label(name, options.distinct_totals.get(name), before)
        if name in kept:
            labels = kept[name]
            trees = topped(trees, total or once, before)
            if total in labels:
                extra = overlapping(
                    whole, name, options.dims, *_figures(whole, options), trees[0], labels
                )
                trees[0] = {child: up for child, up in trees[0].items() if child not in extra}
            trees = narrowed(name, trees, before, labels)
            trees = _without_top(trees, total or once)
        if options.total_labels.get(name, "") is None:
            found["total_labels"][name] = None
        if chains or trees:
            found["hierarchies"][name] = [*chains, *trees]
        if total is not None and labels != [total]:  # a total with no parts is the only cell
            found["total_labels"][name] = total
        if once in labels and len(labels) > 1:
            found["distinct_totals"][name] = once
        if listed is not None:
            found["labels"][name] = _as_text(listed)
        elif (
            total in labels
            and table is not whole
            and len(labels_in(table.frame[name])) < len(labels)
            and any(one.for_cube.get("absent") != "zero" for one in options.each)
        ):
            # A label whose rows another dimension's filter removed is still part of the total.
            nodes = (node for tree in trees for link in tree.items() for node in link)
            found["labels"][name] = list(dict.fromkeys([*labels, *nodes]))
    return found


def _figures(table: RawTable, options: ReadOptions) -> tuple[Floats, float]:
    """The numbers in the first measure's column, and the most by which rounding moves one."""
    options = options.each[0]
    style = NumberFormat(options.decimal, table.delimiter)
    values = read_cells(table.frame[options.measure], style, table.place).values
    unit = options.rounding or 0
    return values, float(unit) if isinstance(unit, Real) else np.inf


def refuse_lone_parts(
    table: RawTable, options: ReadOptions, hierarchies: Mapping[str, Any]
) -> None:
    """Ask whether a subtotal's only code is all of it, where no line shows that any such is.

    Prefixes and a column of parents know only the codes that have rows. In an extract, or under
    "of which", a lone part that is hidden would be pinned to its subtotal.
    """
    if options.counts or all(one.for_cube.get("absent") == "zero" for one in options.each):
        return
    for name in hierarchies.keys() - options.labels.keys():
        listed = any(
            s in table.frame for s in sources_of(options.parents.get(name)) if isinstance(s, str)
        )
        trees = [tree for tree in hierarchies[name] if isinstance(tree, dict)]
        if not trees or not (listed or options.prefixes.get(name)):
            continue
        parts = Counter(trees[0].values())
        if not (lone := {child: up for child, up in trees[0].items() if parts[up] == 1}):
            continue
        keys = table.frame[list(options.dims)].astype({name: object})
        figures = pd.Series(_figures(table, options)[0], pd.MultiIndex.from_frame(keys))
        own = figures[keys[name].isin(lone).to_numpy()]
        above = (
            figures[~figures.index.duplicated()]
            .reindex(own.rename(lone, level=name).index)
            .to_numpy()
        )
        if (own.to_numpy() == above)[above > 0].any() or not (
            hidden := ~(own > 0) & (above > 0)
        ).any():
            continue
        child = own.index.get_level_values(name)[hidden][0]
        where = "a file of parents" if listed else "labels="
        raise InputError(
            f"{name} {child!r} is the only part of {lone[child]!r} that has a row, and no line "
            f"shows that it is all of it. If it is, pass labels={ {name: [child]} } or "
            f"absent='zero'. If not, list all parts in {where} and pass absent='missing'.",
            {"labels": {name: [child]}},
        )


def _twins(labels: list[str]) -> Iterator[tuple[str, str]]:
    """The pairs of labels that are spelt almost alike, as ``Kent``, ``KENT`` and ``Kent.`` are."""
    first: dict[str, str] = {}
    for label in labels:
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".,;:*").replace("  ", " ")
        if (twin := first.setdefault(key, label)) != label:
            yield twin, label


def _refuse_twins(table: RawTable, column: str, name: str) -> None:
    """Two spellings of a label would share its figures. Short codes may well differ so."""
    for pair in _twins(labels_in(table.frame[column])):
        if WORDED.search(pair[1]):
            rows = [table.place((table.frame[column] == one).argmax()) for one in pair]
            remedy = f", or pass labels={ {name: list(pair)}!r} if they do differ"
            raise InputError(
                f"{column} is {pair[0]!r} in {rows[0]} and {pair[1]!r} in {rows[1]}. Spell them "
                f"alike{remedy * (column == name)}."
            )


def _refuse_misspelt_parts(name: str, labels: list[str], tree: Tree) -> None:
    """A label that its hierarchy spells in another way would be left out of its subtotal."""
    named = {str(label) for link in tree.items() for label in link}
    unplaced, rowless = set(labels) - named, named - set(labels)
    for ours, theirs in _twins([*unplaced, *rowless]) if unplaced and rowless else ():
        if ours in unplaced and theirs in rowless:
            raise InputError(
                f"{name} is {ours!r} in the table and {theirs!r} in its hierarchy. "
                "Spell them alike."
            )


def _groupings(
    table: RawTable, name: str, labels: list[str], options: ReadOptions
) -> tuple[list[Any], list[Tree]]:
    """A dimension's lists of level columns, and its trees."""
    chains, trees = [], []
    if rule := options.prefixes.get(name):
        trees.append(tree_from_prefixes(name, labels, rule))
    for source in sources_of(options.parents.get(name)):
        trees += _read_parents(table, name, source, options)
    for grouping in groupings_of(name, options.hierarchies.get(name)):
        if isinstance(grouping, Mapping | pd.Series):
            trees.append(as_tree(grouping))
        elif callable(grouping):
            trees.append(read_tree(name, grouping, pd.Index(labels)))
        else:
            chains.append(grouping)
    if name in options.crosswalks:
        # Only counts can show how much of a total lies in parts that have no rows.
        links, known = crosswalk_of(table, name, options), set(labels)
        partial = {up for part, up in links.items() if part not in known and not options.counts}
        trees.append({p: up for p, up in links.items() if {p, up} <= known and up not in partial})
    for tree in trees:
        _refuse_misspelt_parts(name, labels, tree)
    return chains, [tree for tree in trees if tree]


def crosswalk_of(table: RawTable, name: str, options: ReadOptions) -> Tree:
    """All the links of a dimension's crosswalk, if it has one."""
    if isinstance(source := options.crosswalks.get(name, {}), Mapping | pd.Series):
        return as_tree(source)
    return _read_parents(table, name, source, options)[0]


def _read_parents(table: RawTable, name: str, source: Any, options: ReadOptions) -> list[Tree]:
    """From a column of the table, or from a file with the dimension's column and ``parent``.

    A file may have several columns named like ``parent``, one for each breakdown.
    """
    if isinstance(source, str):
        if (column := spelling_in(table.frame.columns, source)) is not None:
            return [tree_from_columns(table, name, column)]
        if not Path(source).exists():
            raise InputError(
                f"The parents of {name} are in {source!r}, which is no column and no file. "
                + suggestion(source, table.frame.columns)
            )
    files = load(source, HeaderSearch(), encoding=options.encoding)
    links = joined([without_notes(file, notes=()) for file in files])
    columns = links.frame.columns.tolist()
    parents = [column for column in columns if "parent" in column.casefold()] or columns[1:2]
    child = spelling_in(columns, name) or next((c for c in columns if c not in parents), None)
    if not parents or child is None or child in parents:
        raise InputError(f"{links.sources[0]} needs the columns {name!r} and 'parent'.")
    # Of "parent code" and "parent title", only the first holds the dimension's labels.
    known = as_labels(links.frame[child]).categories.union(labels_in(table.frame[name]))
    linking = [one for one in parents if as_labels(links.frame[one]).categories.isin(known).any()]
    return [tree_from_columns(links, child, parent) for parent in linking or parents[:1]]


def topped(trees: list[Tree], total: str | None, labels: list[str]) -> list[Tree]:
    """The trees with the total written in as the parent of the first one's tops."""
    if total is None:
        return trees
    first = trees[0] if trees else {}
    crossing = {parent for tree in trees[1:] for parent in tree.values()} - {*first.values()}
    tops = {*labels, *first.values()} - {*first, *crossing, total}
    return [{**first, **dict.fromkeys(tops, total)}, *trees[1:]]


def _without_top(trees: list[Tree], total: str | None) -> list[Tree]:
    first = [{child: up for child, up in tree.items() if up != total} for tree in trees[:1]]
    return [tree for tree in (*first, *trees[1:]) if tree]


def _as_text(labels: Any) -> Any:
    if isinstance(labels, pd.DataFrame):
        return pd.DataFrame({name: as_labels(column) for name, column in labels.items()})
    return [text_of(label) for label in as_names(labels)]


def _total_label(name: str, declared: Any, labels: Sequence[str]) -> str | None:
    """The declared label as the file spells it. A misspelt one would leave the total a cell."""
    if declared is None or (found := spelling_in(labels, declared)):
        return None if declared is None else found
    if not is_total_like(text := text_of(declared)):
        raise InputError(f"{name} has no label {text!r} for its total. {suggestion(text, labels)}")
    return text
