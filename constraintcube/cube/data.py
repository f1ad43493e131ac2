"""The numbers and labels of one measure of a cube, checked and indexed."""

from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import InputError, check_flags, listing, suggestion
from ..linear.arrays import Floats, Ints, Mask, Matrix, matrix_of, sums_by
from .dimension import Axis
from .figures import Figures, gather_figures
from .grid import KeyIndex
from .groups import Groups
from .index import CubeIndex
from .inputs import column_of, numbers, precision
from .labelled import is_number, read_labelled
from .labels import show
from .limits import CellLimits, default_limits, read_limits, read_variances
from .unlabeled import Unlabeled, gather_unlabeled

if TYPE_CHECKING:
    from ..sources.sums import StoredMeasure


class CubeData:
    """One measure over named dimensions. ``Cube`` documents the arguments.

    Figures are numbered with the finest cells first, then the subtotals. If the table is ``stored``
    in a database, the figures are only its holes and the cells near them.
    """

    stored: StoredMeasure | None = None

    def __init__(
        self,
        index: CubeIndex,
        measure: str,
        *,
        list_zeros: bool = False,
        absent: Any = None,
        lower: float | str | None = 0,
        upper: float | str | None = np.inf,
        integer: bool = False,
        unit: float | None = None,
        rounding: float | str | None = None,
        rounding_mode: str = "nearest",
        variance: float | str | None = None,
        size: str | None = None,
        hide: str | None = None,
    ) -> None:
        self._frame = table = index.frame
        self.dims, self.axes, self.grid = index.dims, index.axes, index.grid
        self.dimensions, self.overlapping = index.grid.dimensions, index.overlapping
        self.measure, self.unit, self.duplicates = (
            measure,
            read_unit(integer, unit),
            index.duplicates,
        )
        column = column_of(table, measure, "measure")
        if measure in self.dims:
            raise InputError("dims must name one or more distinct columns, other than the measure.")
        self.precision = precision(column)
        # `truth` and `printed` have one value per row, and differ where hide= hides one.
        self.truth = numbers(column, f"The measure {measure!r}")
        self.printed = self.truth
        if hide is not None:
            self.printed = np.where(_flags(table, hide), np.nan, self.truth)
        self.size: str | CubeData | Floats | None = size  # as `per_cell` takes it
        if size is not None:
            numbers(column_of(table, size, "size"), f"The size {size!r}")

        self.limits = default_limits(lower, upper)
        variances = read_variances(table, self.printed, variance)
        rows = read_limits(
            table,
            self.printed,
            index.finest,
            lower=lower,
            upper=upper,
            rounding=rounding,
            rounding_mode=rounding_mode,
            measured=None if variances is None else variances > 0,
        )
        self.summed = rows if self.duplicates == "sum" else None  # before they are added up
        rules: dict[str, Any] = {
            "absent": absent,
            "duplicates": self.duplicates,
            "limits": self.limits,
        }
        self.unlabeled: Unlabeled | None = None
        if index.keys is not None:
            self.figures = gather_figures(
                table, self.grid, index.keys, index.finest, rows, list_zeros=list_zeros, **rules
            )
        elif variances is None:
            self.figures, self.unlabeled = gather_unlabeled(
                table, self.grid, index.codes, index.finest, rows, **rules
            )
        else:
            raise InputError("variance= does not go with unlabeled records. Assign them first.")
        # Of each figure: above zero where what is printed is a measurement rather than a fact.
        self.variance = None if variances is None else np.nan_to_num(self.per_figure(variances))

    @property
    def frame(self) -> pd.DataFrame:
        """The table that the cube was made from."""
        return self._frame.copy(deep=False)

    @property
    def cell_count(self) -> int:
        """How many finest cells have a figure, which absent zeros do not."""
        return self.figures.cells

    @cached_property
    def codes(self) -> list[Ints]:
        """For each dimension, the node of every figure."""
        return [self.grid.nodes(self.figures.sums.keys, at) for at in range(len(self.dims))]

    @cached_property
    def missing(self) -> Mask:
        """Which finest cells have no printed value."""
        return np.isnan(self.figures.intervals.printed[: self.cell_count])

    @property
    def integer(self) -> bool:
        """Whether the cells are whole numbers."""
        return self.unit == 1

    @property
    def hidden(self) -> Ints:
        """The missing cells and hidden subtotals that results list, in the table's order."""
        figures = self.figures
        listed: Ints
        if self.unlabeled is None:
            listed = np.append(figures.of_row[np.isnan(self.printed)], figures.added)
        else:
            listed = np.concatenate([figures.of_row, self.unlabeled.cells, figures.added])
            listed = listed[np.isnan(figures.intervals.printed)[listed] & (listed >= 0)]
        if self.duplicates or self.unlabeled is not None:
            listed = pd.unique(listed)
        return listed

    def replaced(self, **attributes: Any) -> CubeData:
        """A copy with some attributes changed. Its figures must keep their numbers."""
        cube = copy(self)
        vars(cube).pop("missing", None)
        vars(cube).update(attributes)
        return cube

    def relabelled(self, frame: pd.DataFrame, figures: Figures) -> CubeData:
        """This cube once its unlabeled records have their labels, and so their figures."""
        return self.replaced(_frame=frame, figures=figures, unlabeled=None)

    def with_hidden(self, figures: Ints, lower: Floats | float, upper: Floats | float) -> CubeData:
        """A copy in which some figures are known only to lie within limits, and none is rounded."""
        table = self.figures.intervals
        printed, low, high = table.printed.copy(), table.lower.copy(), table.upper.copy()
        printed[figures], low[figures], high[figures] = np.nan, lower, upper
        return self.replaced(
            figures=replace(self.figures, intervals=CellLimits(printed, low, high)),
            printed=np.where(np.isin(self.figures.of_row, figures), np.nan, self.printed),
            unit=0.0,
        )

    def axis(self, name: Any) -> Axis:
        """The dimension or level of that name."""
        if not isinstance(name, Hashable) or name not in self.axes:
            raise InputError(
                f"The cube has no dimension or level {name!r}. {suggestion(name, self.axes)}"
            )
        return self.axes[name]

    def groups_of(self, figures: Ints) -> Groups:
        """The labels of some figures."""
        return Groups(self.dimensions, tuple(c[figures] for c in self.codes), len(figures))

    def name(self, figure: int) -> str:
        """A figure with its dimensions: ``units[store=s1, product=tea]``."""
        return f"{self.measure}[{self.grid.describe(self.figures.sums.keys[figure])}]"

    def short_name(self, figure: int) -> str:
        """A figure by its labels alone: ``units[s1, tea]``."""
        return f"{self.measure}[{', '.join(self.label_rows(np.array([figure]))[0])}]"

    def label_rows(self, figures: Ints) -> list[list[str]]:
        """The labels of each of a few figures, as text."""
        labels = self.groups_of(figures).frame().astype(object).to_numpy()
        return [[show(label) for label in row] for row in labels]

    def cells_by_leaf(self, name: str) -> Matrix:
        """A dimension's leaves by cells, for finding the cells of a few labels quickly."""
        indexes: dict[str, Matrix] = self.__dict__.setdefault("_indexes", {})
        if name not in indexes:
            at, count = self.dims.index(name), self.cell_count
            shape = (self.dimensions[at].size, count)
            indexes[name] = matrix_of(self.codes[at][:count], np.arange(count), 1.0, shape)
        return indexes[name]

    def is_by_row(self, source: Any) -> bool:
        """Whether values go with the table's rows, as a column's do, rather than with labels."""
        return isinstance(source, str | CubeData) or (
            isinstance(source, pd.Series)
            and not any(name in self.axes for name in source.index.names)
            and source.index.equals(self._frame.index)
        )

    def per_cell(self, source: Any, what: str, needed: Ints | Mask | None = None) -> Floats:
        """A column, a Series by label or another measure, for each finest cell; else NaN.

        A cell among ``needed`` that gets no finite value raises.
        """
        if isinstance(source, CubeData):
            values = self.matched(source, source.figures.intervals.printed)
        elif self.is_by_row(source):
            column = column_of(self._frame, source, what) if isinstance(source, str) else source
            values = np.full(self.figures.count + 1, np.nan)  # unlabeled rows go to the last
            values[self.figures.of_row] = numbers(column, what, allow_infinite=True)
            values = values[: self.cell_count]
        elif isinstance(source, np.ndarray) and source is self.size:
            values = source.copy()
        else:
            cells = Groups(
                self.dimensions, tuple(c[: self.cell_count] for c in self.codes), self.cell_count
            )
            values = read_labelled(source, self.axes, cells, what).on(cells, what)
        if needed is not None and not np.isfinite(values[needed]).all():
            lost = np.arange(self.cell_count)[needed][~np.isfinite(values[needed])]
            names = listing(map(self.name, lost[:5]), len(lost))
            raise InputError(f"{what} is missing or infinite for {names}.")
        return values

    def per_figure(self, by_row: Floats) -> Floats:
        """A value of each row as one of each figure, added up as the rows are; else NaN."""
        values, of_row = np.full(self.figures.count, np.nan), self.figures.of_row
        of_row, by_row = of_row[of_row >= 0], by_row[of_row >= 0]
        if self.duplicates == "sum":
            values[of_row] = sums_by(of_row, by_row, len(values))[of_row]
        else:
            np.fmax.at(values, of_row, by_row)
        return values

    def matched(self, other: CubeData, values: Floats) -> Floats:
        """Values of the cells of another measure of this table, for the cells of this one."""
        ours, theirs = (cube.figures.sums.keys[: cube.cell_count] for cube in (self, other))
        places = KeyIndex(theirs, self.grid.size)(ours)
        return np.append(values[: other.cell_count], 0.0)[places]


def read_unit(integer: bool, unit: Any) -> float:
    """The spacing of the grid on which the cells lie, or 0."""
    check_flags(integer=integer)
    if unit is None:
        return float(integer)
    if not is_number(unit) or not 0 < float(unit) < np.inf:
        raise InputError(f"unit is a number above zero, such as 0.01 for cents, not {unit!r}.")
    if integer and unit != 1:
        raise InputError(f"integer=True means unit=1, so it does not go with unit={unit!r}.")
    return float(unit)


def _flags(frame: pd.DataFrame, name: str) -> Mask:
    column = column_of(frame, name, "hide")
    if not column.dropna().isin([True, False, 0, 1]).all():
        raise InputError(f"hide names the column {name!r}, which must hold true and false.")
    return column.astype("boolean").fillna(False).to_numpy(dtype=bool)
