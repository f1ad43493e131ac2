"""A preset: the options that read one agency's files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...errors import InputError, listing
from ...linear.arrays import Floats, Mask
from ..numbers import NumberFormat, read_cells
from ..options import BY_MEASURE, ReadOptions, layered
from ..raw_table import RawTable
from ..text import as_labels, coded, labels_in, spelling_in

type Learnt = Mapping[str, Any]


@dataclass(frozen=True)
class Preset:
    """What is known of an agency's files before one is opened.

    Attributes:
        name: What messages call it.
        options: Options of ``read_cube``. A measure of ``""`` leaves the choice to ``reshape``.
        measures: The measures that add up, each with any options of its own. Others are refused;
            with none listed, any is taken.
        optional_dims: Columns that are dimensions too when they hold more than one label.
        columns: The file's columns of labels, where ``reshape`` makes the dimensions from them.
        spelling: Further columns that ``reshape`` or ``refine`` looks up, whatever their case.
        signature: A regular expression that is found in the header, its cells joined by commas.
        reshape: Takes each file's table and the options so far; gives a new table and more options.
        combine: The same, for all the files as one table.
        refine: Takes the rows before and after ``where`` cuts into the dimensions, and the
            options so far; gives more options, or raises.
        parts: For a job in parts. Takes a row for each label of each dimension, and the options;
            gives a column, and by name the labels in it that each part reads. A label in several
            parts is written by the first.
    """

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    measures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    optional_dims: Sequence[str] = ()
    columns: Sequence[str] = ()
    spelling: Sequence[str] = ()
    signature: str = ""
    reshape: Callable[[RawTable, ReadOptions], tuple[RawTable, Learnt]] | None = None
    combine: Callable[[RawTable, ReadOptions], tuple[RawTable, Learnt]] | None = None
    refine: Callable[[RawTable, RawTable, ReadOptions], Learnt] | None = None
    parts: Callable[[RawTable, ReadOptions], tuple[str, Mapping[str, list[str]]]] | None = None

    def options_for(self, measure: Any) -> dict[str, Any]:
        """The options that read a measure, a list of them, or the preset's usual ones."""
        measure = measure or self.options.get("measure")
        if not self.measures or measure == "":
            return layered(self.options, {"measure": measure} if measure else {})
        if not isinstance(measure, list | tuple):
            return layered(
                self.options, self.measures[name := self._adding(measure)], {"measure": name}
            )
        names = [self._adding(one) for one in measure]
        own = {name: layered(self.options, self.measures[name]) for name in names}
        options = layered(*own.values(), {"measure": names})
        for option in options.keys() & set(BY_MEASURE):
            said = {name: own[name][option] for name in names if option in own[name]}
            if any(said.get(name) != options[option] for name in names):
                options[option] = said
        return options

    def _adding(self, measure: Any) -> str:
        if (name := spelling_in(self.measures, measure)) is not None:
            return name
        problem = f"{measure!r} does not add up, or is not known to" if measure else "none is named"
        raise InputError(
            f"The preset {self.name} needs a measure that adds up, and {problem}. "
            f"Choose measure= from {', '.join(self.measures)}."
        )


def padded(column: pd.Series[Any], width: int) -> pd.Categorical:
    """Codes as they were before a program took them for numbers."""
    labels = as_labels(column)
    return coded(
        labels.codes,
        [label.strip('" ').removesuffix(".0").zfill(width) for label in labels.categories],
    )


def figures_in(table: RawTable, name: str, options: ReadOptions) -> Floats:
    """A column's numbers, with NaN for anything else."""
    style = NumberFormat(options.decimal, table.delimiter)
    return read_cells(table.frame[name], style, table.place).values


def blanked(column: pd.Series[Any], rows: Mask) -> pd.Series[Any]:
    """A column with some cells made blank. Whole numbers stay whole."""
    if not rows.any():
        return column
    return (column.astype("Int64") if column.dtype.kind in "iu" else column).mask(rows)


def refuse_several(table: RawTable, names: Iterable[str]) -> None:
    """Refuse rows that differ in a column, such as the unit, across which nothing adds up."""
    for name in names:
        if (
            name in table.frame
            and len(labels := labels_in(pd.Series(as_labels(table.frame[name])))) > 1
        ):
            raise InputError(
                f"The rows differ in {name} ({listing(map(repr, labels))}), so they do not add "
                f"up. Pick one: where={ {name: labels[0]}!r}."
            )
