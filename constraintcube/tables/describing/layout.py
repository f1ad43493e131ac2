"""The dimensions and the measure of a table, and the options that its shape needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...cube.inputs import free_name
from ...errors import InputError
from ..raw_table import RawTable
from .across import dims_across
from .columns import MOST_MARKS, Column, columns_of, figures_among
from .down import dims_down
from .header import FoundHeader
from .job import Finding


@dataclass(frozen=True)
class Layout:
    """The findings on a table's shape, and the columns that they concern."""

    findings: list[Finding]
    figures: list[Column]
    keys: list[Column]
    spare: list[Column]  # those that are neither a dimension nor figures


def find_layout(table: RawTable, hints: Mapping[str, Any]) -> Layout:
    """The layout of a table that ``BlindSearch`` found."""
    assert isinstance(table.header, FoundHeader)
    columns = columns_of(table)[: len(table.header.names)]
    figures = figures_among(columns, hints.get("measure"))
    labels = [column for column in columns if column not in figures and len(column.texts)]
    if not figures or not labels:
        lacking = "labels" if figures else "figures"
        raise InputError(f"No column of {table.sources[0]} seems to hold {lacking}.")
    levels, findings = _read_header(table, table.header, columns, figures)
    down, used, found = dims_down(labels, figures)
    findings += found
    figures, spare = ([c for c in some if c not in used] for some in (figures, labels))
    taken = [*down, *(column.name for column in columns)]
    across, figures, found = dims_across(figures, levels, spare, taken, hints)
    dims = Finding(("dims",), [*down, *across], "Together these tell the figures apart.")
    findings = [dims, *found, *findings]
    if not across and (flags := _flags(spare, figures[0])):
        evidence = f"{figures[0].name} is blank or 0 wherever this column has some of its marks."
        findings.append(Finding(("flags",), flags.name, evidence))
    return Layout(findings, figures, used, spare)


def _read_header(
    table: RawTable, header: FoundHeader, columns: list[Column], figures: list[Column]
) -> tuple[list[list[str]], list[Finding]]:
    """Name the columns, and give the figures' headings in each header row that labels them."""
    rows, findings = header.rows, []
    levels = [[row[column.place] for column in figures] for row in rows]
    full = [at for at, one in enumerate(levels) if all(one) and len(set(one)) == len(one)]
    if len(figures) == 1:
        full = [max(full or [0], key=lambda at: sum(map(bool, rows[at])))]
    if full:  # one row names every column, so the others are titles, codes or units
        first = last = full[-1]
        if units := [cell for row in rows[last + 1 :] for cell in row if cell][:1]:
            question = "Does the row under the header hold units? Write [] if it is data."
            findings.append(Finding(("notes",), units, question, is_question=True))
    else:
        last = max((at for at, one in enumerate(levels) if any(one)), default=0)
        first = next((at for at, one in enumerate(levels) if one[0]), last)
    stub, named = columns[: figures[0].place], []
    for column in columns:
        headings = (row[column.place] for row in reversed(rows[first : last + 1]))
        heading = next(filter(None, headings), "")
        named.append(bool(heading) and heading not in (c.name for c in columns[: column.place]))
        column.name = free_name(
            heading or f"column{column.place + 1}", [c.name for c in columns[: column.place]]
        )
    if first < last or any(len(column.texts) and not named[column.place] for column in stub):
        names = [column.name for column in stub]
        findings.append(Finding(("names",), names, "Names for the columns left of the figures."))
    if table.is_file and (findings or len(rows) > 1):
        row = header.end - len(rows) + last + 1
        findings.append(Finding(("header",), row, "The last row of the header."))
    return levels[first : last + 1], findings


def _flags(spare: list[Column], measure: Column) -> Column | None:
    """A column of a few marks, of which some stand only beside a blank or 0."""
    empty = measure.rows_with(measure.texts == "0", blank=True)
    for column in (c for c in spare if len(c.texts) <= 2 * MOST_MARKS and c.blank.any()):
        if any(empty[column.codes == at].all() for at in range(len(column.texts))):
            return column
    return None
