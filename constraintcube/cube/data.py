"""The numbers and labels of one measure of a cube, checked and indexed."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, check_flags, listing, suggestion
from ..linear.arrays import Floats, Ints, Mask, Matrix, matrix_of
from .dimension import Axis
from .figures import Figures, gather_figures
from .grid import Grid
from .groups import Groups
from .hierarchy import build_dimension
from .inputs import as_frame, as_names, column_of, name_rows, numbers, precision
from .labelled import read_labelled
from .labels import show
from .limits import CellLimits, default_limits, read_limits
from .totals import refuse_undeclared_totals
from .unlabeled import Unlabeled, check_option, gather_unlabeled


class CubeData:
    """One measure over named dimensions. ``Cube`` documents the arguments.

    Figures are numbered with the finest cells first, then the subtotals.
    """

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
        check_option(unlabeled, duplicates)
        check_flags(integer=integer)
        self._frame = table = as_frame(frame)
        self.dims = as_names(dims)
        self.measure, self.unit, self.size = measure, float(integer), size
        self.duplicates = duplicates
        column = column_of(table, measure, "measure")
        for name in self.dims:
            column_of(table, name, "dims")
        if not self.dims or len({*self.dims, measure}) <= len(self.dims):
            raise InputError("dims must name one or more distinct columns, other than the measure.")
        self.precision = precision(column)
        # `truth` and `printed` have one value per row, and differ where hide= hides one.
        self.truth = numbers(column, f"The measure {measure!r}")
        self.printed = self.truth
        if hide is not None:
            self.printed = np.where(_flags(table, hide), np.nan, self.truth)
        if size is not None:
            numbers(column_of(table, size, "size"), f"The size {size!r}")

        trees, totals, once, full = (
            self._by_dimension(argument, given)
            for argument, given in [
                ("hierarchies", hierarchies),
                ("total_labels", total_labels),
                ("distinct_totals", distinct_totals),
                ("labels", labels),
            ]
        )
        self.overlapping = self._by_dimension("overlapping", dict.fromkeys(as_names(overlapping)))
        dimensions, codes = [], []
        for name in self.dims:
            found, nodes = build_dimension(
                name, table, trees.get(name), totals.get(name), full.get(name)
            )
            if not unlabeled and (blank := nodes < 0).any():
                raise InputError(
                    f"{name} is blank in {name_rows(table, blank)}. Give it a label, pass "
                    f"total_labels={{{name!r}: ''}} if a blank stands for all, or pass "
                    "unlabeled='assign' to have one chosen.",
                    {"total_labels": {name: ""}},
                )
            if not found.size:
                raise InputError(f"{name} has no labels but totals, or the table has no rows.")
            if name in once:
                found = replace(found, distinct_total=int(found.codes([once[name]])[0]))
            if totals.get(name, "") is not None:
                refuse_undeclared_totals(table, found)
            dimensions.append(found.linked())
            codes.append(nodes)
        self.dimensions = tuple(dimensions)
        every = [axis for dimension in dimensions for axis in (dimension, *dimension.levels)]
        self.axes: dict[str, Axis] = {axis.name: axis for axis in every}
        if len(self.axes) < len(every):
            raise InputError("A column can be one dimension or one level, but is named as two.")

        self.grid = Grid(dimensions)
        finest = np.all([c < d.size for c, d in zip(codes, dimensions, strict=True)], axis=0)
        self.limits = default_limits(lower, upper)
        rows = read_limits(
            table,
            self.printed,
            finest,
            lower=lower,
            upper=upper,
            rounding=rounding,
            rounding_mode=rounding_mode,
        )
        self.summed = rows if duplicates == "sum" else None  # the rows, before they are added up
        rules: dict[str, Any] = {"absent": absent, "duplicates": duplicates, "limits": self.limits}
        self.unlabeled: Unlabeled | None = None
        if unlabeled and any((nodes < 0).any() for nodes in codes):
            self.figures, self.unlabeled = gather_unlabeled(
                table, self.grid, codes, finest, rows, **rules
            )
        else:
            keys = self.grid.keys(codes)
            self.figures = gather_figures(table, self.grid, keys, finest, rows, **rules)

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
        if self.unlabeled is None:
            listed = np.append(figures.of_row[np.isnan(self.printed)], figures.added)
            return pd.unique(listed) if self.duplicates else listed
        listed = np.concatenate([figures.of_row, self.unlabeled.cells, figures.added])
        listed = pd.unique(listed[np.isnan(figures.intervals.printed)[listed] & (listed >= 0)])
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
        table, cube = self.figures.intervals, copy(self)
        printed, low, high = table.printed.copy(), table.lower.copy(), table.upper.copy()
        printed[figures], low[figures], high[figures] = np.nan, lower, upper
        cube.figures = replace(self.figures, intervals=CellLimits(printed, low, high))
        cube.printed = np.where(np.isin(self.figures.of_row, figures), np.nan, self.printed)
        cube.unit = 0.0
        for stale in ("missing", "hidden"):
            vars(cube).pop(stale, None)
        return cube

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

    def per_cell(self, source: Any, what: str, needed: Ints | Mask | None = None) -> Floats:
        """A column, or a Series by label, as one value per finest cell; NaN where it has none.

        A cell among ``needed`` that gets no finite value raises.
        """
        if isinstance(source, str):
            source = column_of(self._frame, source, what)
            by_row = True
        else:
            by_row = (
                isinstance(source, pd.Series)
                and not any(name in self.axes for name in source.index.names)
                and source.index.equals(self._frame.index)
            )
        if by_row:
            values = np.full(self.figures.count + 1, np.nan)  # unlabeled rows go to the last
            values[self.figures.of_row] = numbers(source, what, allow_infinite=True)
            values = values[: self.cell_count]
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

    def _by_dimension(self, argument: str, given: Any) -> Mapping[str, Any]:
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"{argument} must be a dict with dimensions as keys.")
        for name in given or {}:
            if name not in self.dims:
                raise InputError(
                    f"{argument} names {name!r}, which is not in dims. "
                    + suggestion(name, self.dims)
                )
        return given or {}


def _flags(frame: pd.DataFrame, name: str) -> Mask:
    column = column_of(frame, name, "hide")
    if not column.dropna().isin([True, False, 0, 1]).all():
        raise InputError(f"hide names the column {name!r}, which must hold true and false.")
    return column.astype("boolean").fillna(False).to_numpy(dtype=bool)
