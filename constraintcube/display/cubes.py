"""A cube at a glance, as text and as HTML."""

from collections.abc import Sequence

import numpy as np

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..cube.labels import number, show
from ..errors import counted, listing
from .html import Amount, Row, card, table

ROWS_SHOWN = 8


def cube_text(measures: Sequence[CubeData]) -> str:
    """The counts, then a line for each dimension."""
    lines = [f"<Cube of {measure_names(measures)}: {_counts(measures[0])}>"]
    if len(measures) > 1:
        lines = [f"<Cube of {measure_names(measures)}>"]
        lines += [f"  {cube.measure}: {_counts(cube)}" for cube in measures]
    for dimension in measures[0].dimensions:
        line = f"  {dimension.name} ({dimension.size:,}): {_first_labels(dimension)}"
        lines.append(" | ".join([line, *_levels(dimension)]))
    return "\n".join(lines)


def cube_html(measures: Sequence[CubeData]) -> str:
    """The counts, the dimensions, and the first rows with their holes marked."""
    cube, several = measures[0], len(measures) > 1
    dimensions = [
        (str(each.name), Amount(f"{each.size:,}"), _first_labels(each), ", ".join(_levels(each)))
        for each in cube.dimensions
    ]
    first = cube.frame[list(cube.dims)].head(ROWS_SHOWN).astype(object).fillna("").to_numpy()
    values = np.column_stack([each.printed[:ROWS_SHOWN] for each in measures])
    rows: list[Row] = [
        (*map(show, labels), *(Amount("?", True) if x != x else Amount(number(x)) for x in row))
        for labels, row in zip(first, values, strict=True)
    ]
    headings = [*cube.dims, *(each.measure for each in measures)]
    return card(
        f"Cube of {measure_names(measures)}",
        ". ".join(f"{each.measure}: " * several + _counts(each) for each in measures),
        table(["dimension", "size", "labels", "levels"], dimensions),
        table([*map(str, headings)], rows, len(cube.printed)),
    )


def measure_names(measures: Sequence[CubeData]) -> str:
    """The names of some measures, each once."""
    return listing(dict.fromkeys(cube.measure for cube in measures))


def _counts(cube: CubeData) -> str:
    figures = cube.figures
    counts = [f"{counted(cube.grid.finest, 'cell')}, {cube.missing.sum():,} missing"]
    if len(subtotals := np.unique(figures.of_row[figures.of_row >= figures.cells])):
        hidden = np.isnan(figures.intervals.printed[subtotals]).sum()
        counts.append(f"{counted(len(subtotals), 'subtotal')}, {hidden:,} hidden")
    if cube.stored:
        counts.append(f"{counted(cube.stored.rows, 'row')} in a database")
    if cube.unlabeled is not None:
        counts.append(f"{len(cube.unlabeled.rows):,} unlabeled")
    return "; ".join(counts)


def _first_labels(dimension: Dimension) -> str:
    return listing(map(show, dimension.labels[:5]), dimension.size)


def _levels(dimension: Dimension) -> list[str]:
    return [f"{level.name} ({level.count:,})" for level in dimension.levels]
