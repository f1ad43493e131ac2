"""A cube at a glance, as text and as HTML."""

import numpy as np

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..cube.labels import number, show
from ..errors import counted, listing
from .html import Amount, Row, card, table

ROWS_SHOWN = 8


def cube_text(cube: CubeData) -> str:
    """The counts, then a line for each dimension."""
    lines = [f"<Cube of {cube.measure}: {_counts(cube)}>"]
    for dimension in cube.dimensions:
        line = f"  {dimension.name} ({dimension.size:,}): {_first_labels(dimension)}"
        lines.append(" | ".join([line, *_levels(dimension)]))
    return "\n".join(lines)


def cube_html(cube: CubeData) -> str:
    """The counts, the dimensions, and the first rows with their holes marked."""
    dimensions = [
        (str(each.name), Amount(f"{each.size:,}"), _first_labels(each), ", ".join(_levels(each)))
        for each in cube.dimensions
    ]
    first = cube.frame[list(cube.dims)].head(ROWS_SHOWN).astype(object).fillna("")
    rows: list[Row] = [
        (*map(show, labels), Amount("?", True) if np.isnan(value) else Amount(number(value)))
        for labels, value in zip(first.to_numpy(), cube.printed[:ROWS_SHOWN], strict=True)
    ]
    return card(
        f"Cube of {cube.measure}",
        _counts(cube),
        table(["dimension", "size", "labels", "levels"], dimensions),
        table([*map(str, cube.dims), str(cube.measure)], rows, len(cube.printed)),
    )


def _counts(cube: CubeData) -> str:
    figures = cube.figures
    counts = [f"{counted(cube.grid.finest, 'cell')}, {cube.missing.sum():,} missing"]
    if len(subtotals := np.unique(figures.of_row[figures.of_row >= figures.cells])):
        hidden = np.isnan(figures.intervals.printed[subtotals]).sum()
        counts.append(f"{counted(len(subtotals), 'subtotal')}, {hidden:,} hidden")
    if cube.unlabeled is not None:
        counts.append(f"{len(cube.unlabeled.rows):,} unlabeled")
    return "; ".join(counts)


def _first_labels(dimension: Dimension) -> str:
    return listing(map(show, dimension.labels[:5]), dimension.size)


def _levels(dimension: Dimension) -> list[str]:
    return [f"{level.name} ({level.count:,})" for level in dimension.levels]
