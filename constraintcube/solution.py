"""An estimate in the user's labels."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .bounds.queries import Range, RangeSolver
from .bounds.ranges import RangeOptions
from .conflicts.conflict import find_conflicts, raising_conflicts
from .conflicts.elastic import noise_in, violated_figures
from .cube.data import CubeData
from .cube.filling import fill_table, in_source_types, listed_rows, result_column
from .cube.grid import refuse_excess
from .cube.inputs import free_name
from .display.cubes import measure_names
from .display.models import solution_html
from .errors import InputError, check_flags, counted, suggestion
from .estimation import Estimate
from .estimation.summary import Info, info_of, violations_of
from .linear.arrays import Mask, mask_of
from .linear.system import EXACT, MEASURED
from .modeling.aggregates import sum_of
from .modeling.cube import Cube, cube_of, part_of, variables_of
from .modeling.expression import Expression, expressed_in
from .modeling.variables import Variables
from .report.data import crosstab, findings_of, heading_of, likely_ranges
from .report.plots import HeatMap, Picture, RangeChart, check_most, drawn, largest
from .solving.engine import Engine
from .strategy import Strategy

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

    from .sampling import Draws


class Solution:
    """What ``Model.solve`` returns. It does not change when the model does.

    ``solution[cube]`` is the part for one of several linked cubes, and ``solution[name]`` the part
    for one measure. ``violations`` and ``info`` are always those of the whole model.

    Example:
        >>> from constraintcube import Cube, Model
        >>> frame = pd.DataFrame({"store": ["s1", "s2", "s3"], "units": [4, None, None]})
        >>> cube = Cube(frame, "store", "units", integer=True)
        >>> solution = Model(cube).add(cube.sum() == 10).solve()
        >>> solution.with_bounds()
          store  units  imputed  lower  upper  tight
        0    s1      4    False    NaN    NaN   <NA>
        1    s2      3     True    0.0    6.0   True
        2    s3      3     True    0.0    6.0   True
        >>> solution.value(cube.avg(store=["s1", "s2"]))
        3.5
    """

    def __init__(self, strategy: Strategy, estimate: Estimate, engine: Engine) -> None:
        self._problem = strategy.reported_problem(estimate)
        self._cells, self._part = estimate.cells, strategy.problem.variables
        self._strategy, self._estimate = strategy, estimate
        self._engine = Engine(engine.backend, engine.solver, used=engine.used)

    def __getitem__(self, part: Cube | str) -> Solution:
        """The solution for one cube, or for the measure of that name."""
        if isinstance(part, Cube):
            chosen = part_of(self._strategy.problem.variables, part)
        else:
            found = tuple(cube for cube in self._part.cubes if cube.measure == part)
            if len(found) != 1:
                names = [cube.measure for cube in self._part.cubes]
                advice = "Select with the cube itself." if found else suggestion(part, names)
                raise InputError(
                    f"The solution has {len(found) or 'no'} measures {part!r}. {advice}"
                )
            chosen = Variables(found)
        solution = copy(self)
        solution._part = chosen
        for stale in ("table", "adjusted", "filled", "_rows"):
            vars(solution).pop(stale, None)
        return solution

    __iter__ = None

    @property
    def cubes(self) -> tuple[Cube, ...]:
        """The cubes that were solved."""
        tables: dict[Any, list[CubeData]] = {}
        for cube in self._part.cubes:
            tables.setdefault(cube.grid, []).append(cube)
        named = self._part.named and len(tables) == 1
        return tuple(cube_of(*measures, named=named) for measures in tables.values())

    @property
    def cube(self) -> Cube:
        """The cube that was solved. Of linked cubes, select one first."""
        if len(cubes := self.cubes) > 1:
            raise InputError("The model links several cubes. Select one first: solution[cube].")
        return cubes[0]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The input's rows, then any filled absent cells, with a column that marks the filled.

        Published figures stay as printed. Records that were unlabeled have their labels, and a
        ``confidence`` that is blank in the other rows. The mark is ``imputed`` or, for a list of
        measures, ``<measure>_imputed`` for each.
        """
        self._refuse_stored("Solution.table")
        return self._rows

    @cached_property
    def filled(self) -> pd.DataFrame:
        """The rows of ``table`` in which anything was filled, with the source's columns only.

        Each column has the source's type, unless an estimate does not fit it.
        """
        cube = variables_of(self.cube).cubes[0]
        source = cube.stored.template if cube.stored else cube.frame
        return in_source_types(self._rows.iloc[self._holed, : source.shape[1]], source)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The labels chosen for each unlabeled record, and the probability that they are right."""
        unlabeled = self._part.cubes[0].unlabeled
        rows = np.empty(0, dtype=int) if unlabeled is None else unlabeled.rows
        chosen = self._shown[0].frame.iloc[rows][list(self.cube.dims)]
        chosen[free_name("confidence", chosen.columns)] = (
            np.empty(0) if unlabeled is None else self._estimate.confidence
        )
        return chosen

    @cached_property
    def adjusted(self) -> pd.DataFrame:
        """The table made to add up, where rounding or reconciling moved published figures."""
        self._refuse_stored("Solution.adjusted")
        system = self._problem.system
        moved = np.abs(self._estimate.values - system.stated_lower) > noise_in(
            self._estimate.values
        )
        return self._filled(moved & (system.lower < system.upper) | self._violated)

    @cached_property
    def violations(self) -> pd.DataFrame:
        """Each total that is not met: its ``target``, what was ``achieved``, the ``residual``."""
        return violations_of(self._problem, self._estimate.values, self._violated)

    @cached_property
    def info(self) -> Info:
        """The method, prior, backend, solver and residual."""
        return info_of(self._problem, self._estimate, self._violated, self._engine)

    @property
    def conditional(self) -> bool:
        """Whether exact totals were relaxed, so that no range is guaranteed."""
        return bool((self._violated & (self._problem.system.level <= EXACT)).any())

    def value(self, expression: Expression) -> float | pd.Series[float]:
        """An expression at the estimate.

        Returns:
            A number, or a Series by group.

        Raises:
            InputError: The expression is of a cube that is not in the model.
        """
        ours = expressed_in(self._strategy.problem.variables, expression, "value takes")
        values, name = ours.evaluate(self._cells), measure_names(expression._variables.cubes)
        if not ours.groups.axes:
            return float(values[0])
        return pd.Series(values, index=ours.groups.index(), name=name)

    def conditional_bounds(
        self,
        query: Expression | Cube | None = None,
        *,
        backend: str = "auto",
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        refine: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame | Range:
        """As ``Model.bounds``, but taking every total, soft ones too, as it was reconciled.

        These ranges hold only if the reconciled totals are true. They are not guaranteed.

        Returns:
            What ``Model.bounds`` returns for the same query.
        """
        engine = Engine.of(backend, solver, executor, time_limit).with_options(solver_options)
        options = RangeOptions(engine, refine, progress)
        with raising_conflicts(self._problem, options.engine):
            whole = query is not None or len(self.cubes) > 1
            return self._conditional.answer(query if whole else self.cube, options)

    def with_bounds(
        self,
        *,
        backend: str = "auto",
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        refine: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """The table with ``lower``, ``upper`` and ``tight`` beside each filled value.

        The options are those of ``Model.bounds``.

        Returns:
            ``table`` with those columns, or ``<measure>_lower`` and so on for a list of measures.
            If exact totals were relaxed, they are ``conditional_lower`` and ``conditional_upper``.
            Of a table that stays in its database, only the filled rows.
        """
        engine = Engine.of(backend, solver, executor, time_limit).with_options(solver_options)
        options = RangeOptions(engine, refine, progress)
        table, variables, named = self._rows.copy(), self._problem.variables, self._part.named
        sides = ["conditional_" * self.conditional + side for side in ("lower", "upper")]
        for cube in self._shown:
            with raising_conflicts(self._problem, options.engine):
                found = self._strategy.row_ranges(self._strongest, variables, cube, options)
            blank, (lower, upper) = np.isnan(listed_rows(cube)[1]), np.full((2, len(table)), np.nan)
            tight = pd.arrays.BooleanArray(np.zeros(len(table), dtype=bool), ~blank)
            lower[blank], upper[blank], tight[blank] = found.lower, found.upper, found.tight
            for role, column in zip([*sides, "tight"], (lower, upper, tight), strict=True):
                table[result_column(cube, role, table, named=named)] = column
        if stored := self._shown[0].stored:
            return in_source_types(table[self._holed], stored.template)
        return table

    def to_xarray(self) -> xarray.DataArray | xarray.Dataset:
        """The finest cells as a dense array, with absent zeros as zeros.

        Returns:
            A ``DataArray`` or, for a list of measures, a ``Dataset``.
        """
        import xarray

        self._refuse_stored("A dense array")
        arrays = {}
        for cube in self._shown:
            refuse_excess(cube.grid.finest, "A dense array")
            values = np.zeros([dimension.size for dimension in cube.dimensions])
            places = tuple(codes[: cube.cell_count] for codes in cube.codes)
            values[places] = self._cells[self._problem.variables.cells_of(cube)]
            labels = [(dimension.name, dimension.labels) for dimension in cube.dimensions]
            arrays[cube.measure] = xarray.DataArray(values, coords=labels, name=cube.measure)
        return xarray.Dataset(arrays) if self._part.named else arrays[cube.measure]

    def plot(
        self,
        rows: Any = None,
        columns: Any = None,
        *,
        kind: str = "heatmap",
        where: Mapping[Any, Any] | None = None,
        most: int | None = 30,
        draws: Draws | None = None,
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
            draws: From ``Model.sample``, to show 90% likely ranges inside the guaranteed ones.
            ax: Matplotlib axes to draw on, in place of a new figure's.
            refine, time_limit: As in ``Model.bounds``. Only the ranges drawn are computed.

        Returns:
            The axes that were drawn on.

        Raises:
            InputError: A key or the kind is unknown, or there are several measures.
        """
        check_most(most)
        self._refuse_stored("A plot")
        cube, every = self._only, self._problem.variables
        values = self._cells[every.cells_of(cube)]
        picture: Picture
        if kind == "heatmap":
            picture = HeatMap(crosstab(cube, values, rows, columns, where, most))
        elif kind == "ranges":
            if rows is not None or columns is not None:
                raise InputError("rows and columns are for the heat map. Select with where=.")
            filled = cube.missing & mask_of(sum_of(cube, where).matrix.indices, cube.cell_count)
            cells = largest(values, filled, most)
            options = RangeOptions(Engine.of("auto", None, None, time_limit), refine, None)
            with raising_conflicts(self._problem, options.engine):
                found = self._strongest.of_figures(every.numbers(cube, cells), options)
            amounts = values[cells], found.lower, found.upper
            likely = likely_ranges(every, draws)
            inner = None if likely is None else likely[:, every.numbers(cube, cells)]
            count = int(filled.sum())
            picture = RangeChart(cube, cells, *amounts, count, self.conditional, where, inner)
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
        draws: Draws | None = None,
        **options: Any,
    ) -> Path:
        """Write one self-contained HTML page: what was hidden, its ranges, conflicts, the table.

        With several measures or linked cubes, buttons switch between them.

        Args:
            path: A file that ends in ``.html``. It appears whole or not at all.
            title: The page's heading.
            bounds: False leaves the ranges out; a frame from ``with_bounds`` is used as it is.
            draws: From ``Model.sample``, to show 90% likely ranges inside the guaranteed ones.
            options: The options of ``with_bounds``, such as ``time_limit``.

        Returns:
            The path.

        Raises:
            InputError: The path does not end in ``.html``, or its folder does not exist.
        """
        from .report.page import Page, check_report_path

        self._refuse_stored("A report")
        check_report_path(path := Path(path))
        parts = [self] if len(self.cubes) == 1 else [self[cube] for cube in self.cubes]
        if isinstance(bounds, pd.DataFrame):
            width = 3 * len(self.cube.measures)
            if not bounds.iloc[:, :-width].equals(self.table):
                raise InputError("bounds is True, False, or this solution's with_bounds().")
            tables = [bounds]
        else:
            check_flags(bounds=bounds)
            tables = [part.with_bounds(**options) if bounds else part.table for part in parts]
        every, bounded = self._problem.variables, bounds is not False
        likely = likely_ranges(every, draws)
        measures = [
            findings
            for part, table in zip(parts, tables, strict=True)
            for findings in findings_of(
                every, part._shown, self._cells, table, likely, bounded=bounded
            )
        ]
        given, conflicts = self._strategy.ranges, []
        if self.conditional:
            conflicts = find_conflicts(given.problem, given.system, Engine())
        heading = title or "; ".join(heading_of(part._shown) for part in parts)
        page = Page(
            heading, measures, vars(self.info), self.violations, conflicts, self.conditional
        )
        page.write(path)
        return path

    def __repr__(self) -> str:
        return f"<Solution: {self._summary}>"

    def _repr_html_(self) -> str:
        parts = [self[cube] for cube in self.cubes]
        columns = [(cube, part._rows[cube.measure]) for part in parts for cube in part._shown]
        return solution_html(columns, self.violations, self._summary)

    @property
    def _summary(self) -> str:
        info, violated = self.info, np.count_nonzero(self._violated)
        prior = f" from the {info.prior} prior" if info.prior else ""
        prior += " (no time to learn one)" * info.out_of_time
        chosen = self._estimate.confidence
        labelled = "" if chosen is None else f"{counted(len(chosen), 'record')} labelled, "
        if measured := np.count_nonzero(self._problem.system.level == MEASURED):
            labelled += f"{counted(measured, 'measurement')} balanced, "
        filled = counted(np.count_nonzero(self._problem.variables.missing), "cell")
        return (
            f"{labelled}{filled} filled by {info.method}{prior} on {info.backend}/{info.solver}"
            f"{f'; {violated:,} violated' if violated else ''}"
        )

    @property
    def _strongest(self) -> RangeSolver:
        """Guaranteed ranges where there are any, and else conditional ones."""
        return self._conditional if self.conditional else self._strategy.ranges

    @property
    def _shown(self) -> list[CubeData]:
        """The measures of the one table that this solution shows, with any labels chosen."""
        solved = dict(
            zip(self._strategy.problem.variables.cubes, self._problem.variables.cubes, strict=True)
        )
        return [solved[cube] for cube in variables_of(self.cube).cubes]

    @property
    def _only(self) -> CubeData:
        if len(shown := self._shown) > 1:
            raise InputError(f"Select one measure first, as in solution[{shown[0].measure!r}].")
        return shown[0]

    def _refuse_stored(self, what: str) -> None:
        for stored in (cube.stored for cube in self._part.cubes if cube.stored):
            raise stored.refusal(what, "Solution.filled has the rows to merge into it.")

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """``table``, of the rows that are in memory."""
        return self._filled(np.zeros(self._problem.system.count, dtype=bool))

    @property
    def _holed(self) -> Mask:
        """Which of the ``_rows`` have anything filled."""
        blank: Mask = np.any([np.isnan(listed_rows(cube)[1]) for cube in self._shown], axis=0)
        if (unlabeled := self._part.cubes[0].unlabeled) is not None:
            blank[unlabeled.rows] = True
        return blank

    def _filled(self, moved: Mask) -> pd.DataFrame:
        own = [self._problem.variables.numbers(cube) for cube in self._shown]
        values, replaced = [self._estimate.values[at] for at in own], [moved[at] for at in own]
        table = fill_table(self._shown, values, replaced, named=self._part.named)
        if (unlabeled := self._part.cubes[0].unlabeled) is not None:
            confidence = np.full(len(table), np.nan)
            confidence[unlabeled.rows] = self._estimate.confidence
            table[free_name("confidence", table.columns)] = confidence
        return table

    @cached_property
    def _violated(self) -> Mask:
        return violated_figures(
            self._problem.system, self._estimate.reconciled, self._estimate.values
        )

    @cached_property
    def _conditional(self) -> RangeSolver:
        return self._strategy.conditional_ranges(self._cells, self._violated)
