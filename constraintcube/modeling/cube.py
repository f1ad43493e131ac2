"""The public ``Cube``: a table with holes, whose methods give expressions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.inputs import long_form
from ..display.cubes import cube_html, cube_text
from ..errors import InputError
from ..linear.arrays import with_data
from .aggregates import aggregate, extreme
from .expression import Extreme, Linear
from .selection import describe_selection, joined

type Where = Mapping[Any, Any] | None


class Cube:
    """A table in long form, in which NaN in the measure means missing.

    A cube is immutable, and never changes the caller's table.

    Args:
        frame: A pandas, Polars or Arrow table with one row per figure.
        dims: The columns whose labels identify a figure.
        measure: The column of figures.
        hierarchies: For a dimension: level columns, fine to coarse; or a child-to-parent dict,
            Series or function; or a list of these for groupings that cross.
        total_labels: For a dimension, the label of the rows that total it.
        distinct_totals: For a dimension, the label of a total that counts units once, and so is
            at least its largest part and at most their sum.
        overlapping: Dimensions whose labels overlap or do not add, such as countries beside
            their union. A sum must group by them or select among them.
        absent: What a finest combination with no row means: ``"zero"``, ``"missing"``,
            ``(low, high)``, or a function of the labels that returns one of these.
        labels: For a dimension, all its labels, when some have no row. A frame also gives
            their level columns.
        lower, upper: Limits of missing finest cells; ``None`` for no limit. A column name gives
            limits row by row, hidden subtotals included.
        integer: Whether the cells are whole numbers.
        rounding: The unit to which figures were rounded, or a column of units.
        rounding_mode: ``"nearest"`` (off by half a unit at most) or ``"random"`` (a whole unit).
        size: A column that scales with the measure and is known for hidden cells too.
        hide: A boolean column: treat these values as missing, and keep the truth for audits.
        duplicates: ``"sum"`` adds repeated keys up, ``"same"`` merges equal repeats.
        unlabeled: ``"assign"`` lets a row have blank labels. It then belongs to exactly one of
            the cells that it could: any under ``duplicates="sum"``, and else one with no row.

    Attributes:
        notes: The rows of a file that ``read_cube`` dropped as notes, each with its place.
    """

    notes: tuple[str, ...] = ()

    def __init__(
        self,
        frame: Any,
        dims: Sequence[str] | str,
        measure: str,
        *,
        hierarchies: Mapping[str, Any] | None = None,
        total_labels: Mapping[str, Hashable] | None = None,
        distinct_totals: Mapping[str, Hashable] | None = None,
        overlapping: Sequence[str] | str = (),
        absent: Any = None,
        labels: Mapping[str, Any] | None = None,
        lower: float | str | None = 0,
        upper: float | str | None = np.inf,
        integer: bool = False,
        rounding: float | str | None = None,
        rounding_mode: str = "nearest",
        size: str | None = None,
        hide: str | None = None,
        duplicates: str | None = None,
        unlabeled: str | None = None,
    ) -> None:
        self._data = CubeData(
            frame,
            dims,
            measure,
            hierarchies=hierarchies,
            total_labels=total_labels,
            distinct_totals=distinct_totals,
            overlapping=overlapping,
            absent=absent,
            labels=labels,
            lower=lower,
            upper=upper,
            integer=integer,
            rounding=rounding,
            rounding_mode=rounding_mode,
            size=size,
            hide=hide,
            duplicates=duplicates,
            unlabeled=unlabeled,
        )
        self.dims, self.measure = self._data.dims, measure

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures."""
        return (self.measure,)

    def __getitem__(self, measure: str) -> Cube:
        if measure != self.measure:
            raise InputError(f"The cube has no measure {measure!r}.")
        return self

    @classmethod
    def from_array(
        cls,
        array: Any,
        labels: Mapping[str, Any] | None = None,
        *,
        dims: Sequence[str] | None = None,
        measure: str | None = None,
        **options: Any,
    ) -> Cube:
        """A cube from an ``xarray.DataArray``, or a NumPy array with labels for each axis.

        ``dims`` gives the order of the axes, if not that of ``labels``. An axis with no labels
        is numbered from 0. Other options are those of ``Cube``.
        """
        return cls(*long_form(array, {} if labels is None else labels, dims, measure), **options)

    @property
    def frame(self) -> pd.DataFrame:
        """The table that the cube was made from."""
        return self._data.frame

    def sum(
        self, where: Where = None, /, *, by: Any = None, weights: Any = None, **selection: Any
    ) -> Linear:
        """The sum of the selected finest cells, for each group in ``by``.

        Select by dimension or level with a label, a list, an inclusive slice or a predicate; a
        dict as first argument serves any name. ``by`` takes dimensions and levels, or
        ``{dim: nodes or depth}`` in a ragged tree. ``weights`` is a column or a Series.
        """
        total, _ = aggregate(self._data, "sum", joined(where, selection), by)
        if weights is None:
            return total
        cells = total.matrix.indices
        factors = self._data.per_cell(weights, "The weight", needed=cells)[cells]
        matrix = with_data(total.matrix, factors).copy()
        matrix.eliminate_zeros()
        return replace(total, matrix=matrix, text=f"weighted {total.text}")

    def avg(self, where: Where = None, /, *, by: Any = None, **selection: Any) -> Linear:
        """The mean of the selected finest cells, absent zeros included. Selects as ``sum``."""
        total, sizes = aggregate(self._data, "avg", joined(where, selection), by)
        return replace(total, divisor=sizes)

    def min(self, where: Where = None, /, *, by: Any = None, **selection: Any) -> Extreme:
        """The smallest of the selected finest cells. Selects as ``sum``."""
        return extreme(self._data, "min", joined(where, selection), by)

    def max(self, where: Where = None, /, *, by: Any = None, **selection: Any) -> Extreme:
        """The largest of the selected finest cells. Selects as ``sum``."""
        return extreme(self._data, "max", joined(where, selection), by)

    def cells(self, where: Where = None, /, **selection: Any) -> Linear:
        """Each selected finest cell on its own. Selects as ``sum``."""
        chosen = joined(where, selection)
        each, _ = aggregate(self._data, "cells", chosen, list(self.dims))
        return replace(each, text=f"cells{describe_selection(chosen)}")

    def __repr__(self) -> str:
        return "\n  note in ".join([cube_text(self._data), *self.notes])

    def _repr_html_(self) -> str:
        return cube_html(self._data)


def data_of(cube: Cube) -> CubeData:
    """The figures behind a cube, for the layers that work on them."""
    return cube._data


def cube_of(data: CubeData) -> Cube:
    """A cube over figures that are already read."""
    cube = Cube.__new__(Cube)
    cube._data, cube.dims, cube.measure = data, data.dims, data.measure
    return cube
