"""A model and a solution at a glance."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.filling import listed_rows
from ..cube.labels import number
from ..errors import counted
from ..modeling.added import AddedConstraint, priority_name
from ..modeling.variables import Variables
from ..report.wording import rounded
from .cubes import ROWS_SHOWN, measure_names
from .html import Amount, Row, card, note, table

CONSTRAINTS_SHOWN = 14


def model_text(variables: Variables, statements: Sequence[AddedConstraint]) -> str:
    """The missing cells, then a line for each constraint."""
    lines = [f"<Model of {measure_names(variables.cubes)}: {_missing(variables)}>"]
    constraints = _constraints(variables, statements)
    for name, count, priority, remark in constraints[:CONSTRAINTS_SHOWN]:
        lines.append(f"  {name}: {counted(count, 'figure')}, {priority}{remark and f'; {remark}'}")
    if len(constraints) > CONSTRAINTS_SHOWN:
        lines.append(f"  ... {len(constraints) - CONSTRAINTS_SHOWN:,} more")
    return "\n".join(lines)


def model_html(variables: Variables, statements: Sequence[AddedConstraint]) -> str:
    """The same as a table."""
    constraints = _constraints(variables, statements)
    rows = [
        (name, Amount(f"{count:,}"), priority, remark)
        for name, count, priority, remark in constraints[:CONSTRAINTS_SHOWN]
    ]
    listed = table(["constraint", "figures", "priority", ""], rows, len(constraints))
    return card(
        f"Model of {measure_names(variables.cubes)}",
        _missing(variables),
        listed or note("No constraints yet."),
    )


def solution_html(
    filled: Sequence[tuple[CubeData, pd.Series[Any]]], violations: pd.DataFrame, summary: str
) -> str:
    """The first filled figures of each measure's column, and the totals that were missed most."""
    tables = []
    for cube, column in filled:
        figures, printed = listed_rows(cube)
        blanks = np.flatnonzero(np.isnan(printed))
        first = blanks[:ROWS_SHOWN]
        values = column.iloc[first].astype(float)
        rows: list[Row] = [
            (*labels, Amount(rounded(value), marked=True))
            for labels, value in zip(cube.label_rows(figures[first]), values, strict=True)
        ]
        tables.append(table([*map(str, cube.dims), str(cube.measure)], rows, len(blanks)))
    missed = [
        (name, labels, Amount(number(target)), Amount(number(achieved)))
        for name, labels, target, achieved, *_ in worst(violations, ROWS_SHOWN).to_numpy()
    ]
    return card(
        f"Solution for {measure_names([cube for cube, _ in filled])}",
        summary,
        *tables,
        table(["violated total", "labels", "target", "achieved"], missed, len(violations)),
    )


def worst(violations: pd.DataFrame, most: int) -> pd.DataFrame:
    """The totals that were missed by most, the furthest first."""
    return violations.loc[violations["residual"].abs().nlargest(most).index]


def _missing(variables: Variables) -> str:
    return counted(np.count_nonzero(variables.missing), "missing cell")


def _constraints(
    variables: Variables, statements: Sequence[AddedConstraint]
) -> list[tuple[str, int, str, str]]:
    """The name, number of figures and priority of each, and a remark on groups left out."""
    figures: Counter[tuple[str, int]] = Counter()
    remarks: dict[tuple[str, int], str] = {}
    for statement in statements:
        starts, lost = statement.rows.starts, statement.rows.expression.groups.unmatched
        levels = statement.level if starts is None else statement.level[starts[:-1]]
        for level, count in zip(*np.unique_counts(levels), strict=True):
            figures[key := (statement.name, int(level))] += int(count)
            if lost:
                remarks[key] = f"{lost:,} group{'s have' if lost > 1 else ' has'} no figure"
    printed = variables.limits.printed[variables.cell_count :]
    published = int(np.count_nonzero(~np.isnan(printed)))
    return [("the table's subtotals", published, "exact", "")] * bool(published) + [
        (name, count, priority_name(level), remarks.get((name, level), ""))
        for (name, level), count in figures.items()
    ]
