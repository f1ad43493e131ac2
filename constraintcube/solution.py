"""An estimate in the user's labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .bounds.queries import Range, RangeSolver
from .bounds.ranges import RangeOptions
from .conflicts.conflict import find_conflicts, raising_conflicts
from .conflicts.elastic import noise_in, violated_figures
from .cube.filling import fill_table, listed_rows
from .cube.grid import refuse_excess
from .cube.inputs import free_name
from .display.models import solution_html
from .errors import InputError, counted, suggestion
from .estimation import Estimate
from .linear.arrays import Floats, Mask, mask_of
from .linear.system import EXACT
from .modeling.aggregates import sum_of
from .modeling.constraint import priority_name
from .modeling.cube import cube_of
from .modeling.expression import Expression, expressed_in
from .report.data import crosstab
from .report.plots import HeatMap, Picture, RangeChart, check_most, drawn, largest
from .solving.engine import Engine
from .strategy import Strategy

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Info:
    """How an estimate was reached. ``info["method"]`` works as ``info.method`` does.

    Attributes:
        method: The method used, which for ``"auto"`` depends on the data.
        prior: The prior used, if any.
        backend, solver: Who solved the main problem.
        residual: The most by which a total that did not bend is missed, relative to its size.
        untouched: How many missing cells no constraint touches.
        side_problems: Who solved which other kinds of problem on the way.
        proven: After ``reconcile="fewest"``, whether no smaller set of figures would serve.
        tied: After ``reconcile="fewest"``, whether another set is as small; None if unknown.
        out_of_time: Whether ``time_limit`` left no time to learn a prior, so a simpler one served.
    """

    method: str
    prior: str | None
    backend: str
    solver: str
    residual: float
    untouched: int
    side_problems: tuple[str, ...]
    proven: bool | None = None
    tied: bool | None = None
    out_of_time: bool = False

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class Solution:
    """What ``Model.solve`` returns. It does not change when the model does."""

    def __init__(self, strategy: Strategy, estimate: Estimate, engine: Engine) -> None:
        self.problem = strategy.reported_problem(estimate)
        self._data, self.cells = strategy.problem.cube, estimate.cells
        self.cube = cube_of(self._data)
        self._strategy, self._estimate = strategy, estimate
        self._engine = Engine(engine.backend, engine.solver, used=engine.used)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The input's rows, then any filled absent cells, with a column that marks the filled.

        Published figures stay as printed. Records that were unlabeled have their labels, and a
        ``confidence`` that is blank in the other rows.
        """
        return self._filled()

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The labels chosen for each unlabeled record, with the chance that they are all right."""
        unlabeled = self._data.unlabeled
        rows = np.empty(0, dtype=int) if unlabeled is None else unlabeled.rows
        chosen = self.problem.cube.frame.iloc[rows][list(self._data.dims)]
        chosen[free_name("confidence", chosen.columns)] = (
            np.empty(0) if unlabeled is None else self._estimate.confidence
        )
        return chosen

    @cached_property
    def adjusted(self) -> pd.DataFrame:
        """The table made to add up, where rounding or reconciling moved published figures."""
        system = self.problem.system
        moved = np.abs(self._values - system.stated_lower) > noise_in(self._values)
        return self._filled(moved & (system.lower < system.upper) | self._bent)

    @cached_property
    def violations(self) -> pd.DataFrame:
        """Each figure that was bent. Its residual is its target less what was achieved."""
        problem, figures = self.problem, np.flatnonzero(self._bent)
        system, offsets = problem.system, problem.offsets[figures]
        achieved = self._values[figures]
        target = achieved.clip(system.stated_lower[figures], system.stated_upper[figures])
        names, labels = problem.names(figures)
        return pd.DataFrame(
            {
                "constraint": pd.array(names, dtype="str"),
                "labels": pd.array(labels, dtype="str"),
                "target": target + offsets,
                "achieved": achieved + offsets,
                "residual": target - achieved,
                "priority": pd.array(
                    list(map(priority_name, system.level[figures].tolist())), "str"
                ),
                "weight": system.weight[figures],
            }
        )

    @cached_property
    def info(self) -> Info:
        """The method, backend, solver and residual."""
        system, estimate = self.problem.system, self._estimate
        cells, kind = system.cells, estimate.choice.program.kind
        sums = system.values(self.cells)
        excess = np.maximum(system.lower - sums, sums - system.upper)[cells:]
        relative = excess / system.sizes(np.abs(self.cells)).clip(1)
        limited = system.has_limits(slice(cells, None))
        touched = mask_of(system.expand(system.parts[limited]).indices, cells)
        backend, solver = self._engine.for_side(kind).choose(kind)
        others = (used for used in self._engine.used if used != (kind, backend, solver.name))
        ties = [search.tied for search in estimate.searches]
        return Info(
            estimate.method,
            estimate.prior.name,
            backend,
            solver.name,
            float(relative[~self._bent[cells:]].max(initial=0)),
            int(np.count_nonzero(self.problem.cube.missing & ~touched)),
            tuple(f"{kind.value}: {backend}/{solver}" for kind, backend, solver in others),
            all(search.proven for search in estimate.searches) if ties else None,
            any(ties) or (None if None in ties or not ties else False),
            estimate.prior.out_of_time,
        )

    @property
    def conditional(self) -> bool:
        """Whether exact totals were bent, so that no range is guaranteed."""
        system = self.problem.system
        return bool((self._bent & (system.level <= EXACT)).any())

    def value(self, expression: Expression) -> Any:
        """An expression at the estimate: a number, or a Series by group."""
        expression = expressed_in(self._strategy.problem.variables, expression, "value takes")
        values = expression.evaluate(self.cells)
        if not expression.groups.axes:
            return float(values[0])
        return pd.Series(values, index=expression.groups.index(), name=self._data.measure)

    def conditional_bounds(
        self,
        query: Expression | None = None,
        *,
        backend: str = "auto",
        solver: str | None = None,
        refine: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame | Range:
        """As ``Model.bounds``, but taking every total, soft ones too, as it was reconciled.

        These ranges hold only if the reconciled totals are true. They are not guaranteed.
        """
        effort = RangeOptions(Engine.of(backend, solver, executor, time_limit), refine, progress)
        with raising_conflicts(self.problem, effort.engine):
            return self._conditional.answer(query, effort)

    def with_bounds(
        self,
        *,
        backend: str = "auto",
        solver: str | None = None,
        refine: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """The table with ``lower``, ``upper`` and ``tight`` beside each filled value.

        If exact totals were bent, the first two are ``conditional_lower`` and
        ``conditional_upper``. The options are those of ``Model.bounds``.
        """
        effort = RangeOptions(Engine.of(backend, solver, executor, time_limit), refine, progress)
        table, blank = self.table.copy(), np.isnan(listed_rows(self.problem.cube)[1])
        with raising_conflicts(self.problem, effort.engine):
            spans = self._strategy.row_ranges(self._strongest, self.problem, effort)
        lower, upper = np.full((2, len(table)), np.nan)
        tight = pd.array(np.full(len(table), None), dtype="boolean")
        lower[blank], upper[blank], tight[blank] = spans.lower, spans.upper, spans.tight
        names = ["conditional_" * self.conditional + side for side in ("lower", "upper")]
        for name, column in zip([*names, "tight"], (lower, upper, tight), strict=True):
            table[free_name(name, table.columns)] = column
        return table

    def to_xarray(self) -> xarray.DataArray:
        """The finest cells as a dense array, with absent zeros as zeros."""
        import xarray

        cube = self._data
        refuse_excess(cube.grid.finest, "A dense array")
        values = np.zeros([dimension.size for dimension in cube.dimensions])
        values[tuple(codes[: cube.cell_count] for codes in cube.codes)] = self.cells
        labels = [(dimension.name, dimension.labels) for dimension in cube.dimensions]
        return xarray.DataArray(values, coords=labels, name=cube.measure)

    def plot(
        self,
        rows: Any = None,
        columns: Any = None,
        *,
        kind: str = "heatmap",
        where: Mapping[Any, Any] | None = None,
        most: int | None = 30,
        ax: Axes | None = None,
        refine: bool = True,
        time_limit: float | None = None,
    ) -> Axes:
        """Draw a heat map with the filled cells marked, or estimates inside their ranges.

        Args:
            rows, columns: The heat map's keys, each as in ``by=``; the rest is summed. By
                default, the dimensions with the most labels.
            kind: ``"heatmap"`` or ``"ranges"``.
            where: A selection, as the first argument of ``Cube.sum``.
            most: Show the largest so many labels on each side, or filled cells; None for all.
            ax: Matplotlib axes to draw on, in place of a new figure's.
            refine, time_limit: As in ``Model.bounds``. Only the ranges drawn are computed.
        """
        check_most(most)
        cube = self.problem.cube
        picture: Picture
        if kind == "heatmap":
            picture = HeatMap(crosstab(cube, self.cells, rows, columns, where, most))
        elif kind == "ranges":
            if rows is not None or columns is not None:
                raise InputError("rows and columns are for the heat map. Select with where=.")
            filled = cube.missing & mask_of(sum_of(cube, where).matrix.indices, cube.cell_count)
            cells = largest(self.cells, filled, most)
            effort = RangeOptions(Engine.of("auto", None, None, time_limit), refine, None)
            with raising_conflicts(self.problem, effort.engine):
                spans = self._strongest.of_figures(cells, effort)
            amounts = self.cells[cells], spans.lower, spans.upper
            picture = RangeChart(cube, cells, *amounts, int(filled.sum()), self.conditional, where)
        else:
            kinds = suggestion(kind, ["heatmap", "ranges"])
            raise InputError(f"There is no plot of the kind {kind!r}. {kinds}")
        return drawn(picture, ax)

    def report(
        self,
        path: str | Path,
        *,
        title: str | None = None,
        bounds: bool | pd.DataFrame = True,
        **effort: Any,
    ) -> Path:
        """Write one self-contained HTML page: what was hidden, its ranges, conflicts, the table.

        Args:
            path: A file that ends in ``.html``. It appears whole or not at all.
            title: The page's heading.
            bounds: False leaves the ranges out; a frame from ``with_bounds`` is used as it is.
            effort: The options of ``with_bounds``, such as ``time_limit``.
        """
        from .report.data import Findings
        from .report.page import Page, check_report_path

        check_report_path(path := Path(path))
        if isinstance(bounds, pd.DataFrame):
            if bounds.shape[1] < 3 or not bounds.iloc[:, :-3].equals(self.table):
                raise InputError("bounds is True, False, or this solution's with_bounds().")
            table = bounds
        else:
            table = self.with_bounds(**effort) if bounds else self.table
        given, conflicts = self._strategy.ranges, []
        if self.conditional:
            conflicts = find_conflicts(given.problem, given.system, Engine())
        Page(
            title or f"{self._data.measure} by {', '.join(map(str, self._data.dims))}",
            Findings.of(self.problem.cube, table, bounded=table is not self.table),
            self.cells,
            vars(self.info),
            self.violations,
            conflicts,
            self.conditional,
        ).write(path)
        return path

    def __repr__(self) -> str:
        return f"<Solution: {self._summary}>"

    def _repr_html_(self) -> str:
        return solution_html(self.problem.cube, self.table, self.violations, self._summary)

    @property
    def _summary(self) -> str:
        info, bent = self.info, np.count_nonzero(self._bent)
        prior = f" from the {info.prior} prior" if info.prior else ""
        prior += " (no time to learn one)" * info.out_of_time
        labelled = f"{counted(len(self.labels), 'record')} labelled, " * bool(len(self.labels))
        filled = counted(np.count_nonzero(self.problem.cube.missing), "cell")
        return (
            f"{labelled}{filled} filled by {info.method}{prior} on {info.backend}/{info.solver}"
            f"{f'; {bent:,} bent' if bent else ''}"
        )

    @property
    def _strongest(self) -> RangeSolver:
        """Guaranteed ranges where there are any, and else conditional ones."""
        return self._conditional if self.conditional else self._strategy.ranges

    def _filled(self, moved: Mask | None = None) -> pd.DataFrame:
        table = fill_table(self.problem.cube, self._values, moved)
        if (unlabeled := self._data.unlabeled) is not None:
            confidence = np.full(len(table), np.nan)
            confidence[unlabeled.rows] = self._estimate.confidence
            table[free_name("confidence", table.columns)] = confidence
        return table

    @cached_property
    def _values(self) -> Floats:
        return self._estimate.values

    @cached_property
    def _bent(self) -> Mask:
        return violated_figures(self.problem.system, self._estimate.settled, self._values)

    @cached_property
    def _conditional(self) -> RangeSolver:
        return self._strategy.conditional_ranges(self.cells, self._bent)
