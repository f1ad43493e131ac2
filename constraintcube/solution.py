"""An estimate in the user's labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .bounds.queries import Bounder, Range
from .bounds.ranges import Effort
from .conflicts.account import explained
from .conflicts.bending import bent_figures, noise_in
from .errors import InputError
from .estimation import Estimate
from .language.columns import free_name
from .language.expression import Expression
from .language.filling import fill_table, listed_rows, row_ranges
from .language.grid import refuse_excess
from .language.problem import Problem
from .language.statement import priority_name
from .linear.arrays import Floats, Mask, mask_of
from .linear.system import EXACT
from .solving.engine import Engine

if TYPE_CHECKING:
    import xarray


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

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class Solution:
    """What ``Model.solve`` returns. It does not change when the model does."""

    def __init__(self, bounder: Bounder, estimate: Estimate, engine: Engine) -> None:
        self.problem: Problem = bounder.problem
        self.cube, self.cells = self.problem.cube, estimate.cells
        self._bounder, self._estimate = bounder, estimate
        self._engine = Engine(engine.backend, engine.solver, used=engine.used)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The input's rows, then any filled absent cells, with a column that marks the filled.

        Published figures stay as printed.
        """
        return fill_table(self.cube, self._values)

    @cached_property
    def adjusted(self) -> pd.DataFrame:
        """The table made to add up, where rounding or reconciling moved published figures."""
        system = self.problem.system
        moved = np.abs(self._values - system.stated_lower) > noise_in(self._values)
        return fill_table(
            self.cube, self._values, moved & (system.lower < system.upper) | self._bent
        )

    @cached_property
    def violations(self) -> pd.DataFrame:
        """Each figure that was bent. Its residual is its target less what was achieved."""
        problem, figures = self.problem, np.flatnonzero(self._bent)
        system, offsets = problem.system, problem.offsets[figures]
        achieved = self._values[figures]
        target = achieved.clip(system.stated_lower[figures], system.stated_upper[figures])
        names, labels = problem.names(figures)
        totals = figures - system.cells
        return pd.DataFrame(
            {
                "constraint": pd.array(names, dtype="str"),
                "labels": pd.array(labels, dtype="str"),
                "target": target + offsets,
                "achieved": achieved + offsets,
                "residual": target - achieved,
                "priority": pd.array(
                    list(map(priority_name, system.level[totals].tolist())), "str"
                ),
                "weight": system.weight[totals],
            }
        )

    @cached_property
    def info(self) -> Info:
        """The method, backend, solver and residual."""
        system, estimate = self.problem.system, self._estimate
        cells, kind = system.cells, estimate.choice.program.kind
        excess = np.maximum(system.lower - self._values, self._values - system.upper)[cells:]
        relative = excess / system.sizes(np.abs(self.cells)).clip(1)
        limited = (np.isfinite(system.lower) | np.isfinite(system.upper))[cells:]
        touched = mask_of(system.expand(system.parts[limited]).indices, cells)
        backend, solver = self._engine.for_side(kind).choose(kind)
        others = (used for used in self._engine.used if used != (kind, backend, solver.name))
        ties = [search.tied for search in estimate.searches]
        return Info(
            estimate.method,
            estimate.prior,
            backend,
            solver.name,
            float(relative[~self._bent[cells:]].max(initial=0)),
            int(np.count_nonzero(self.cube.missing & ~touched)),
            tuple(f"{kind.value}: {backend}/{solver}" for kind, backend, solver in others),
            all(search.proven for search in estimate.searches) if ties else None,
            any(ties) or (None if None in ties or not ties else False),
        )

    @property
    def conditional(self) -> bool:
        """Whether exact totals were bent, so that no range is guaranteed."""
        system = self.problem.system
        return bool((self._bent[system.cells :] & (system.level <= EXACT)).any())

    def value(self, expression: Expression) -> Any:
        """An expression at the estimate: a number, or a Series by group."""
        if not isinstance(expression, Expression) or expression.cube is not self.cube:
            raise InputError("value takes an expression of the solved cube, such as cube.sum().")
        values = expression.evaluate(self.cells)
        if not expression.groups.axes:
            return float(values[0])
        return pd.Series(values, index=expression.groups.index(), name=self.cube.measure)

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
        effort = Effort(Engine.of(backend, solver, executor, time_limit), refine, progress)
        with explained(self.problem, effort.engine):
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
        effort = Effort(Engine.of(backend, solver, executor, time_limit), refine, progress)
        table, (figures, printed) = self.table.copy(), listed_rows(self.cube)
        blank = np.isnan(printed)
        bounder = self._conditional if self.conditional else self._bounder
        with explained(self.problem, effort.engine):
            spans = bounder.of_figures(figures[blank], effort)
        lower, upper = np.full((2, len(table)), np.nan)
        tight = pd.array(np.full(len(table), None), dtype="boolean")
        lower[blank], upper[blank], tight[blank] = spans.lower, spans.upper, spans.tight
        names = ["conditional_" * self.conditional + side for side in ("lower", "upper")]
        columns = (*row_ranges(self.cube, lower, upper), tight)
        for name, column in zip([*names, "tight"], columns, strict=True):
            table[free_name(name, table.columns)] = column
        return table

    def to_xarray(self) -> xarray.DataArray:
        """The finest cells as a dense array, with absent zeros as zeros."""
        import xarray

        cube = self.cube
        refuse_excess(cube.grid.finest, "A dense array")
        values = np.zeros([dimension.size for dimension in cube.dimensions])
        values[tuple(codes[: cube.cell_count] for codes in cube.codes)] = self.cells
        labels = [(dimension.name, dimension.labels) for dimension in cube.dimensions]
        return xarray.DataArray(values, coords=labels, name=cube.measure)

    def __repr__(self) -> str:
        info, bent = self.info, np.count_nonzero(self._bent)
        prior = f" from the {info.prior} prior" if info.prior else ""
        return (
            f"<Solution: {np.count_nonzero(self.cube.missing):,} cells filled by {info.method}"
            f"{prior} on {info.backend}/{info.solver}{f'; {bent:,} bent' if bent else ''}>"
        )

    @cached_property
    def _values(self) -> Floats:
        return self.problem.system.values(self.cells)

    @cached_property
    def _bent(self) -> Mask:
        return bent_figures(self.problem.system, self._estimate.settled, self._values)

    @cached_property
    def _conditional(self) -> Bounder:
        bent, values = self._bent, self._values
        system = self.problem.system.limited(bent, values[bent], values[bent])
        return Bounder(self.problem, system.admitting(values) if bent.any() else system)
