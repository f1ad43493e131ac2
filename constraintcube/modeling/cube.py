"""The public ``Cube``: a table with holes, whose methods give expressions."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.index import CubeIndex
from ..cube.inputs import long_form
from ..cube.measures import is_listed, read_measures
from ..display.cubes import cube_html, cube_text
from ..errors import InputError, listing, suggestion
from ..sources.lazy import is_lazy
from ..sources.read import read_lazy
from .aggregates import aggregate, extreme, weighted, weighted_average
from .expression import Expression
from .selection import describe_selection, joined
from .variables import Variables

type ByMeasure[T] = T | Mapping[str, T]
type Where = Mapping[Any, Any] | pd.Series[bool] | None


class Cube:
    """A table in long form, in which NaN in the measure means missing.

    A cube is immutable, and never changes the caller's table. With several measures, each option
    that concerns a measure takes one value for all, or a dict by measure.

    Args:
        frame: A pandas, Polars or Arrow table with one row per figure. A DuckDB relation, Ibis
            table or Polars LazyFrame stays where it is: only its holes and the cells near them
            are fetched, and its engine adds up the rest for each expression.
        dims: The columns whose labels identify a figure.
        measure: The column of figures, or a list of such columns.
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
        integer: Whether the cells are whole numbers. It means ``unit=1``.
        unit: Estimates are multiples of this, such as ``0.01`` for cents, and still add up.
        rounding: The unit to which figures were rounded, or a column of units.
        rounding_mode: ``"nearest"`` (off by half a unit at most) or ``"random"`` (a whole unit).
        variance: A number or a column. A figure whose variance is above zero is a measurement,
            which ``solve`` may move (Stone's method) and ranges treat as unknown.
        size: A column that scales with the measure and is known for hidden cells too, or
            another measure.
        hide: A boolean column: treat these values as missing, and keep the truth for audits.
        duplicates: ``"sum"`` adds repeated keys up, ``"same"`` merges equal repeats.
        unlabeled: ``"assign"`` lets a row have blank labels. It then belongs to exactly one of
            the cells that it could: any under ``duplicates="sum"``, and else one with no row.

    Attributes:
        notes: The rows of a file that ``read_cube`` dropped as notes, each with its place.

    Raises:
        InputError: A column, label or option cannot be used. The message gives the remedy.

    Example:
        >>> sales = pd.DataFrame({"store": ["s1", "s2"], "units": [4, None], "takings": [9, 7.5]})
        >>> Cube(sales, "store", "units")
        <Cube of units: 2 cells, 1 missing>
          store (2): s1, s2
        >>> Cube(sales, "store", ["units", "takings"], unit={"takings": 0.01})["takings"].sum()
        <Expression takings.sum()>
          takings[s1] + takings[s2]
    """

    notes: tuple[str, ...] = ()

    def __init__(
        self,
        frame: Any,
        dims: Sequence[str] | str,
        measure: str | Sequence[str],
        *,
        hierarchies: Mapping[str, Any] | None = None,
        total_labels: Mapping[str, Hashable] | None = None,
        distinct_totals: Mapping[str, Hashable] | None = None,
        overlapping: Sequence[str] | str = (),
        absent: Any = None,
        labels: Mapping[str, Any] | None = None,
        lower: ByMeasure[float | str | None] = 0,
        upper: ByMeasure[float | str | None] = np.inf,
        integer: ByMeasure[bool] = False,
        unit: ByMeasure[float | None] = None,
        rounding: ByMeasure[float | str | None] = None,
        rounding_mode: ByMeasure[str] = "nearest",
        variance: ByMeasure[float | str | None] = None,
        size: ByMeasure[str | None] = None,
        hide: ByMeasure[str | None] = None,
        duplicates: str | None = None,
        unlabeled: str | None = None,
    ) -> None:
        structure: dict[str, Any] = {
            "hierarchies": hierarchies,
            "total_labels": total_labels,
            "distinct_totals": distinct_totals,
            "overlapping": overlapping,
            "labels": labels,
            "duplicates": duplicates,
            "unlabeled": unlabeled,
        }
        options: dict[str, Any] = {
            "absent": absent,
            "lower": lower,
            "upper": upper,
            "integer": integer,
            "unit": unit,
            "rounding": rounding,
            "rounding_mode": rounding_mode,
            "variance": variance,
            "size": size,
            "hide": hide,
        }
        if is_lazy(frame):
            self._siblings = read_lazy(frame, dims, measure, structure, options)
        else:
            self._siblings = read_measures(CubeIndex(frame, dims, **structure), measure, **options)
        self._variables = Variables(tuple(self._siblings.values()), is_listed(measure))

    @property
    def dims(self) -> tuple[str, ...]:
        """The names of the dimensions."""
        return self._variables.cubes[0].dims

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures, also if there is only one."""
        return tuple(cube.measure for cube in self._variables.cubes)

    @property
    def measure(self) -> Any:
        """The name of the measure or, if a list was given, a tuple of names."""
        return self.measures if self._variables.named else self.measures[0]

    def __getitem__(self, measure: str) -> Cube:
        """The cube of one measure."""
        if not isinstance(measure, Hashable) or measure not in self.measures:
            raise InputError(
                f"The cube has no measure {measure!r}. {suggestion(measure, self.measures)}"
            )
        if not self._variables.named:
            return self
        cube = copy(self)
        cube._variables = Variables((self._siblings[measure],))
        return cube

    __iter__ = None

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
        if stored := self._variables.cubes[0].stored:
            raise stored.refusal("Cube.frame", "Query it there.")
        return self._variables.cubes[0].frame

    def sum(
        self, where: Where = None, /, *, by: Any = None, weights: Any = None, **selection: Any
    ) -> Expression:
        """The sum of the selected finest cells, for each group in ``by``.

        Args:
            where: Selections as a dict, for names that cannot be keywords; or a boolean Series on
                the table's rows.
            by: Dimensions, levels and other columns that every cell has. ``{dim: crosswalk}``
                groups by a dict or Series, and ``{dim: nodes or depth}`` within a ragged tree.
            weights: A column, or a Series by label.
            selection: For a dimension, level or column: a label, a list, an inclusive slice or a
                function that tests a label.

        Returns:
            An expression: to compare, to bound, or to evaluate at a solution.

        Raises:
            InputError: A name or label is unknown, or the selection covers no cell.

        Example:
            >>> frame = pd.DataFrame({"store": ["s1", "s2", "s3"], "units": [4, None, 1]})
            >>> cube = Cube(frame, "store", "units")
            >>> cube.sum(by={"store": {"s1": "East", "s2": "East", "s3": "West"}})
            <Expression sum(by={store: {s1: East, s2: East, s3: West}}), 2 groups by store>
              [store=East] units[s1] + units[s2]
              [store=West] units[s3]
        """
        total = self._own(aggregate(self._data, "sum", joined(where, selection), by)[0])
        return total if weights is None else weighted(self._data, total, self._weights(weights))

    def avg(
        self, where: Where = None, /, *, by: Any = None, weights: Any = None, **selection: Any
    ) -> Expression:
        """The mean of the selected finest cells, absent zeros included. Arguments as ``sum``."""
        chosen = joined(where, selection)
        if weights is not None:
            return self._own(weighted_average(self._data, chosen, by, self._weights(weights)))
        total, sizes = aggregate(self._data, "avg", chosen, by)
        return self._own(replace(total, divisor=sizes))

    def min(self, where: Where = None, /, *, by: Any = None, **selection: Any) -> Expression:
        """The smallest of the selected finest cells. Arguments as ``sum``."""
        return self._own(extreme(self._data, "min", joined(where, selection), by))

    def max(self, where: Where = None, /, *, by: Any = None, **selection: Any) -> Expression:
        """The largest of the selected finest cells. Arguments as ``sum``."""
        return self._own(extreme(self._data, "max", joined(where, selection), by))

    def cells(self, where: Where = None, /, **selection: Any) -> Expression:
        """Each selected finest cell on its own. Arguments as ``sum``."""
        chosen = joined(where, selection)
        each, _ = aggregate(self._data, "cells", chosen, list(self.dims))
        return self._own(replace(each, text=f"cells{describe_selection(chosen)}"))

    def _weights(self, weights: Any) -> Any:
        """A measure as it is printed, so that a value under ``hide`` is not used."""
        return self._siblings.get(weights, weights) if isinstance(weights, str) else weights

    def __repr__(self) -> str:
        return "\n  note in ".join([cube_text(self._variables.cubes), *self.notes])

    def _repr_html_(self) -> str:
        return cube_html(self._variables.cubes)

    @property
    def _data(self) -> CubeData:
        if len(self.measures) > 1:
            raise InputError(
                f"The cube has several measures ({listing(self.measures)}). Pick one first, as in "
                f"cube[{self.measures[0]!r}]."
            )
        return self._variables.cubes[0]

    def _own[E: Expression](self, expression: E) -> E:
        """The expression, with a text that names its measure if the table has several."""
        return expression._named(
            f"{self.measures[0]}." * (len(self._siblings) > 1) + expression.text
        )


def data_of(cube: Cube) -> CubeData:
    """The figures behind a cube of one measure, for the layers that work on them."""
    return cube._data


def variables_of(*cubes: Cube) -> Variables:
    """The figures behind every measure of some cubes."""
    return reduce(or_, (cube._variables for cube in cubes))


def part_of(variables: Variables, cube: Cube) -> Variables:
    """The figures behind a cube, which must be among those of a model."""
    if variables | cube._variables != variables:
        raise InputError(f"This cube of {listing(cube.measures)} is not one of the model's.")
    return cube._variables


def cube_of(*measures: CubeData, named: bool = False) -> Cube:
    """A cube over figures that are already read, all from one table."""
    cube = Cube.__new__(Cube)
    cube._siblings = {each.measure: each for each in measures}
    cube._variables = Variables(measures, named or len(measures) > 1)
    return cube
