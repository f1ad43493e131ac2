"""A table's dimensions, and the key of each of its rows. All its measures share them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, suggestion
from .dimension import Axis
from .grid import Grid
from .hierarchy import build_dimension
from .inputs import as_frame, as_names, column_of, name_rows
from .totals import refuse_undeclared_totals
from .unlabeled import check_option


class CubeIndex:
    """The labels of a cube. ``Cube`` documents the arguments.

    Attributes:
        codes: For each dimension, the node of every row; -1 where its label is blank.
        finest: Which rows are finest cells rather than subtotals.
        keys: The key of every row in the ``grid``; None if some labels are blank.
    """

    def __init__(
        self,
        frame: Any,
        dims: Sequence[str] | str,
        *,
        hierarchies: Mapping[str, Any] | None,
        total_labels: Mapping[str, Hashable] | None,
        distinct_totals: Mapping[str, Hashable] | None,
        overlapping: Sequence[str] | str,
        labels: Mapping[str, Any] | None,
        duplicates: str | None,
        unlabeled: str | None,
    ) -> None:
        check_option(unlabeled, duplicates)
        self.frame = table = as_frame(frame)
        self.dims, self.duplicates = as_names(dims), duplicates
        for name in self.dims:
            column_of(table, name, "dims")
        if not self.dims or len(set(self.dims)) < len(self.dims):
            raise InputError("dims must name one or more distinct columns, other than the measure.")
        trees = self._by_dimension("hierarchies", hierarchies)
        totals = self._by_dimension("total_labels", total_labels)
        once = self._by_dimension("distinct_totals", distinct_totals)
        full = self._by_dimension("labels", labels)
        self.overlapping = self._by_dimension("overlapping", dict.fromkeys(as_names(overlapping)))

        for name, label in (*totals.items(), *once.items()):
            if not isinstance(label, Hashable):
                raise InputError(
                    f"{name} has one total label, not {label!r}. Put subtotals in hierarchies=."
                )

        dimensions, self.codes = [], []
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
            self.codes.append(nodes)
        every = [axis for dimension in dimensions for axis in (dimension, *dimension.levels)]
        self.axes: dict[str, Axis] = {axis.name: axis for axis in every}
        if len(self.axes) < len(every):
            raise InputError("A column can be one dimension or one level, but is named as two.")

        self.grid = Grid(dimensions)
        pairs = zip(self.codes, dimensions, strict=True)
        self.finest = np.all([nodes < dimension.size for nodes, dimension in pairs], axis=0)
        labelled = not unlabeled or all((nodes >= 0).all() for nodes in self.codes)
        self.keys = self.grid.keys(self.codes) if labelled else None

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
