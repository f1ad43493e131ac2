"""What several columns of figures are: labels of a dimension across the top, or measures."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...cube.inputs import free_name
from ...cube.totals import is_total_like
from ...errors import counted, listing
from .columns import Column
from .down import total_of_path
from .header import PERIOD
from .job import Finding

_MONTH = re.compile(r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}|q[1-4]")
_SUFFIXED = re.compile(r"(.+?)( - [^-]+| \([^()]+\)|: [^:]+)")
_AGAIN = "The evidence here is for the example; describe the table again with {}= for another."


def dims_across(
    figures: list[Column],
    levels: list[list[str]],
    spare: list[Column],
    taken: list[str],
    hints: Mapping[str, Any],
) -> tuple[list[str], list[Column], list[Finding]]:
    """The dimensions across the top, the columns that hold the measure, and the options for them.

    ``levels`` has the figures' headings in each header row, and ``spare`` the unused columns.
    """
    findings: list[Finding] = []
    across, named = [free_name("column", taken)], str(hints.get("measure")).casefold()
    picked, groups, periods = figures, _by_suffix(figures), _periods(figures)
    if len(levels) > 1:
        across, findings = _levels_across(levels, taken)
    elif isinstance(pattern := hints.get("columns"), str):
        picked = [c for c in figures if re.fullmatch(pattern, c.name, re.IGNORECASE)] or figures
    elif own := [column for column in figures if column.name.casefold() == named]:
        return [], own, []
    elif len(groups) > 1:
        suffix = max(groups, key=lambda suffix: sum(column.holes for column in groups[suffix]))
        kinds = listing(repr(one.strip(" -:")) for one in groups)
        question = (
            f"The headings end in {kinds}. Which measure is wanted? {_AGAIN.format('columns')}"
        )
        picked, findings = (
            groups[suffix],
            [Finding(("columns",), "(.+)" + _literal(suffix), question, True)],
        )
    elif periods:
        across, picked = [free_name("period", taken)], periods
        if stem := _prefix(periods):
            evidence = "The periods have a prefix."
            findings = [Finding(("columns",), _literal(stem) + r"(.+)", evidence)]
    elif len(figures) < 2 or not (_has_total(figures) or "measure" in hints):
        measure = _measure(figures)
        return [], [column for column in figures if column.name == measure.value], [measure]
    # The reader takes every unused column for figures, unless it holds words.
    others = [c for c in (*spare, *figures) if c not in picked and len(c.texts)]
    if (
        len(levels) == 1
        and not findings
        and any(not c.is_worded or len(c.texts) < 2 for c in others)
    ):
        findings = [Finding(("columns",), [c.name for c in picked], "The columns of figures.")]
    shown = filter(None, levels[0]) if levels[1:] else (column.name for column in picked)
    findings.append(Finding(("across",), across, f"The headings are labels: {listing(shown)}."))
    findings.append(Finding(("measure",), free_name("value", taken), "A name for the figures."))
    return across, picked, findings


def _prefix(periods: list[Column]) -> str:
    """What all headings have before their first digit, such as ``gdp`` in ``gdp2018``."""
    stems = {match and match[1] for match in (re.match(r"(\D*)\d", c.name) for c in periods)}
    return (stems.pop() or "") if len(stems) == 1 else ""


def _literal(text: str) -> str:
    return re.sub(r"\\([ -])", r"\1", re.escape(text))


def _levels_across(levels: list[list[str]], taken: list[str]) -> tuple[list[str], list[Finding]]:
    """Several header rows are dimensions that cross if they make a full grid, and else a path."""
    names = [free_name(f"header{at + 1}", taken) for at in range(len(levels))]
    if np.prod([len(set(level) - {""}) for level in levels]) == len(levels[0]) and all(levels[-1]):
        return names, []
    name = free_name("column", taken)
    nested = Finding(("nested", name), names, "The rows of the header, coarse to fine.")
    return [name], [nested, *total_of_path(name, [one for level in levels for one in level])]


def _by_suffix(figures: list[Column]) -> dict[str, list[Column]]:
    """The columns by how their headings end, for the endings that several share."""
    groups: dict[str, list[Column]] = defaultdict(list)
    for column in figures:
        if match := _SUFFIXED.fullmatch(column.name):
            groups[match[2]].append(column)
    return {suffix: some for suffix, some in groups.items() if len(some) > 1}


def _periods(figures: list[Column]) -> list[Column]:
    """The largest set of columns headed by periods after one prefix, with any total of them."""
    groups: dict[str, list[Column]] = defaultdict(list)
    for column in figures:
        if _MONTH.fullmatch(column.name):
            groups[""].append(column)
        elif (found := PERIOD.search(column.name)) and found.end() == len(column.name):
            groups[column.name[: found.start()]].append(column)
    periods = max(groups.values(), key=len, default=[])
    return [c for c in figures if len(periods) > 1 and (c in periods or is_total_like(c.name))]


def _has_total(figures: list[Column]) -> bool:
    """Whether a column is named like a total, or is about the sum of the others in most rows."""
    if any(is_total_like(column.name) for column in figures) and len(figures) > 2:
        return True
    rows = []
    for column in figures:
        numbers = pd.to_numeric(
            pd.Series(column.texts).str.replace(r"[,' ]", "", regex=True), errors="coerce"
        )
        rows.append(np.append(np.asarray(numbers, dtype=float), np.nan)[column.codes])
    values = np.array(rows)
    values = values[:, np.isfinite(values).all(axis=0)]
    close = np.abs(2 * values - values.sum(axis=0)) <= 0.02 * values
    return bool(len(figures) > 2 and values.size and (close.mean(axis=1) > 0.5).any())


def _measure(figures: list[Column]) -> Finding:
    gappy = [column for column in figures if column.holes]
    if len(figures) == 1:
        return Finding(("measure",), figures[0].name, "The only column of figures.")
    if len(gappy) == 1:
        others = listing(column.name for column in figures if column not in gappy)
        evidence = f"It has {counted(gappy[0].holes, 'hidden figure')}. Complete are: {others}."
        return Finding(("measure",), gappy[0].name, evidence)
    question = (
        f"Which column holds the measure: {', '.join(column.name for column in figures)}? "
        f"{_AGAIN.format('measure')} A new name reads the headings as labels of a dimension."
    )
    return Finding(("measure",), (gappy or figures)[0].name, question, is_question=True)
