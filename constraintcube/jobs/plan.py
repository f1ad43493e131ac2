"""Find the independent parts of a table: sets of one dimension's labels that nothing links.

Labels are linked by a subtotal that has a row, by a row of a file of totals, or by a constraint.
The connected components of those links are packed into parts that are large enough to learn from.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..cube.dimension import Dimension
from ..cube.hierarchy import build_dimension
from ..cube.labels import is_dated
from ..errors import InputError
from ..linear.arrays import Mask, Matrix, grouping, selection_matrix
from ..linear.keys import group_ids
from ..tables.header import HeaderSearch
from ..tables.options import ReadOptions, sources_of
from ..tables.raw_table import RawTable
from ..tables.sources import load
from ..tables.structure import with_paths
from ..tables.text import as_labels, labels_in
from .job import Job
from .queries import holds_by_label

_TIME = re.compile(r"(?i)year|quarter|qtr|month|week|da(y|te)|time|period")


@dataclass(frozen=True)
class Plan:
    """``parts`` gives each part's components by name, and each component's labels in ``column``.

    With no column, the one part is the whole table. A label that a preset gives to several parts
    is written by the first.
    """

    column: str | None
    parts: Mapping[str, Mapping[str, list[str]]]


WHOLE = Plan(None, {"all": {"all": []}})


def span_of(names: list[str]) -> str:
    """The name of a run of components."""
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def labels_of(table: RawTable, options: ReadOptions, name: str) -> pd.Categorical:
    """Each row's label in a column, or in a dimension that is spread over several."""
    spread = name in options.nested or name in options.outline
    return as_labels((with_paths(table, options)[0] if spread else table).frame[name])


def first_of_each_label(table: RawTable, options: ReadOptions, columns: list[str]) -> RawTable:
    """The skeleton of a table: a row for each label of each column, with its levels and parent."""
    frame, kept = table.frame, np.zeros(len(table.frame), dtype=bool)
    for name in columns:
        family = [*options.nested.get(name, [name]), *options.levels_of(name)]
        family += [
            parent for parent in sources_of(options.parents.get(name)) if isinstance(parent, str)
        ]
        codes = (pd.factorize(frame[one])[0] for one in family if one in frame)
        kept |= ~pd.Index(group_ids(codes, len(frame))[0]).duplicated()
    return table.keep(kept)


def find_parts(job: Job, probe: RawTable, rows: Mapping[str, pd.Series[int]], size: int) -> Plan:
    """The plan for a table, from its skeleton and the number of ``rows`` with each label."""
    reader = job.reader(where=None)
    options = reader.options(probe.learnt)
    if options.outline or options.for_cube.get("unlabeled"):
        return WHOLE
    try:
        table, options, structure = reader.structure([probe])
        plans = []
        for name in (name for name in options.dims if name in rows):
            given = (structure[key].get(name) for key in ("hierarchies", "total_labels", "labels"))
            dimension, nodes = build_dimension(name, table.frame, *given)
            if name not in structure["distinct_totals"] and nodes.min() >= 0:
                labels = as_labels(table.frame[name]).remove_unused_categories()
                components = _components(job, options, dimension, nodes, labels)
                plans.append((dimension, _packed(name, components, rows[name], size)))
    except InputError:  # reading the table whole gives the message, or shows that there is no fault
        return WHOLE

    def merit(candidate: tuple[Dimension, Plan]) -> tuple[bool, bool, int]:
        """Estimates lean most on the same series at other times, and next on cells nearby."""
        dimension, plan = candidate
        timed = is_dated(dimension.labels) or bool(_TIME.search(dimension.name))
        return not timed, bool(dimension.parents), sum(map(len, plan.parts.values()))

    split = [(dimension, plan) for dimension, plan in plans if merit((dimension, plan))[2] > 1]
    return max(split, key=merit)[1] if split else WHOLE


def _components(
    job: Job, options: ReadOptions, dimension: Dimension, nodes: np.ndarray, labels: pd.Categorical
) -> dict[str, list[str]]:
    """The labels of each component, by the name of its widest node; empty if there is only one."""
    name, levels = dimension.name, [level.name for level in dimension.levels]
    if not all(holds_by_label(rule, name, levels) for rule, _ in job.rules()):
        return {}
    # Rows of `links` are labels, breakdowns and totals; each has an entry for every leaf it covers.
    of_label = grouping(labels.codes.astype(int), len(labels.categories))
    beneath = of_label @ selection_matrix(nodes, dimension.count) @ dimension.members
    zeros = all(one.for_cube.get("absent") == "zero" for one in options.each)
    if not zeros and not beneath.sum(axis=0).all():
        return {}  # hidden cells under a label with no row would belong to no part
    if not all(node in nodes for node, _ in dimension.breakdowns):
        return {}
    both = (dimension.members[np.append(*pair)].sum(axis=0) for pair in dimension.breakdowns)
    breakdowns = (sparse.csr_array(leaves[None]) for leaves in both)
    links = sparse.vstack([beneath, *breakdowns, *_totals(job, options, dimension, nodes)])
    graph = sparse.block_array([[None, links], [links.T, None]])
    component = connected_components(graph, directed=False)[1][: len(labels.categories)]
    texts, widths = labels.categories.tolist(), np.diff(beneath.tocsr().indptr)
    groups: dict[int, list[int]] = {}
    for at, number in enumerate(component.tolist()):
        groups.setdefault(number, []).append(at)
    return {
        texts[max(group, key=widths.__getitem__)]: [texts[at] for at in group]
        for group in groups.values()
    }


def _totals(
    job: Job, options: ReadOptions, dimension: Dimension, nodes: np.ndarray
) -> Iterator[Matrix]:
    """The leaves that each outside total covers: all, unless it names a label of the table."""
    for path in job.totals:
        narrowed: Mask | None = None
        for axis in (dimension, *dimension.levels):
            with suppress(InputError):  # the file has no such column
                (table,) = load(path, HeaderSearch((axis.name,)), encoding=options.encoding)
                labels = as_labels(table.frame[axis.name])
                codes = axis.find(labels.categories)
                if axis is dimension:
                    codes[~np.isin(codes, nodes)] = -1
                named = np.append(codes >= 0, False)[labels.codes]
                narrowed = named if narrowed is None else narrowed | named
                if (codes < 0).any():
                    yield sparse.csr_array(np.ones((1, dimension.size)))
                elif axis is dimension:
                    yield dimension.members[codes]
                else:
                    yield grouping(axis.of_leaf % (axis.count + 1), axis.count)[codes]
        if narrowed is None or not narrowed.all():
            yield sparse.csr_array(np.ones((1, dimension.size)))


def _packed(column: str, components: dict[str, list[str]], rows: pd.Series[int], size: int) -> Plan:
    """Components in the order of their labels, in runs of about ``size`` rows."""
    counts = rows.to_dict()
    sizes = np.array([sum(counts.get(label, 0) for label in one) for one in components.values()])
    if not len(sizes):
        return Plan(column, {})
    step = sizes.sum() / max(1, round(sizes.sum() / size))
    runs: dict[int, list[str]] = {}
    for name, middle in zip(components, np.cumsum(sizes) - sizes / 2, strict=True):
        runs.setdefault(int(middle // step), []).append(name)
    parts = {span_of(run): {n: components[n] for n in run} for run in runs.values()}
    return Plan(column, parts)


def named_by_preset(job: Job, skeleton: RawTable) -> Plan | None:
    """The parts that the job's preset names, unless other totals or constraints may link them."""
    reader = job.reader()
    if reader.preset.parts is None:
        return None
    options = reader.options(skeleton.learnt)
    column, parts = reader.preset.parts(skeleton, options)
    if job.totals or not all(holds_by_label(rule, column, ()) for rule, _ in job.rules()):
        return WHOLE
    present = set(labels_in(skeleton.with_labels([column]).frame[column]))
    found = {name: [one for one in labels if one in present] for name, labels in parts.items()}
    return Plan(column, {name: {name: labels} for name, labels in found.items() if labels})
