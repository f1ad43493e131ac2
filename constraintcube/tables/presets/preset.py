"""A preset: the options that read one agency's files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError
from ..options import ReadOptions, layered
from ..raw_table import RawTable

type Learnt = Mapping[str, Any]


@dataclass(frozen=True)
class Preset:
    """What is known of an agency's files before one is opened.

    Attributes:
        name: What messages call it.
        options: Options of ``read_cube``.
        measures: The measures that add up, each with any options of its own. Others are refused;
            with none listed, any is taken.
        optional_dims: Columns that are dimensions too when they hold more than one label.
        columns: The file's columns of labels, where ``reshape`` makes the dimensions from them.
        spelling: Further columns that ``reshape`` or ``refine`` looks up, whatever their case.
        reshape: Takes each file's table and the options so far; gives a new table and more options.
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
    reshape: Callable[[RawTable, ReadOptions], tuple[RawTable, Learnt]] | None = None
    refine: Callable[[RawTable, RawTable, ReadOptions], Learnt] | None = None
    parts: Callable[[RawTable, ReadOptions], tuple[str, Mapping[str, list[str]]]] | None = None

    def options_for(self, measure: str | None) -> dict[str, Any]:
        """The options that read a measure, or the preset's usual one."""
        measure = measure or self.options.get("measure")
        if not self.measures:
            return layered(self.options, {"measure": measure} if measure else {})
        for name, own in self.measures.items():
            if name.casefold() == str(measure).casefold():
                return layered(self.options, own, {"measure": name})
        problem = f"{measure!r} does not add up, or is not known to" if measure else "none is named"
        raise InputError(
            f"The preset {self.name} needs a measure that adds up, and {problem}. "
            f"Choose measure= from {', '.join(self.measures)}."
        )
