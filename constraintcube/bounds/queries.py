"""Guaranteed ranges of a problem's hidden figures, and of any expression."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.inputs import free_name
from ..cube.labels import number
from ..errors import ConflictError
from ..linear.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    entry_rows,
    finite_size,
    inverse,
    largest_in_rows,
    mask_of,
    matrix_of,
    pad_columns,
    scaled_rows,
    selection_matrix,
    stacked,
    with_data,
)
from ..linear.decimals import in_last_places
from ..linear.exactness import add_down, divide_down, fractional, product_down
from ..linear.polytope import Polytope
from ..linear.system import System
from ..modeling.cube import Cube, part_of
from ..modeling.expression import Expression, Extreme, Linear, Quotient, Ratio, expressed_in
from ..modeling.problem import Problem
from ..solving.program import Kind
from .precision import resolution
from .ranges import DecimalRanges, Intervals, LinearRanges, RangeOptions, Ranges
from .ratio import quotient, ratio_range
from .stored import widened


class _Ends(NamedTuple):
    lower: float
    upper: float


class Range(_Ends):
    """The guaranteed range of one number: the pair ``(lower, upper)``, with ``tight`` beside it.

    Attributes:
        lower: No table that meets the constraints has less. It may be ``-inf``.
        upper: No such table has more. It may be ``inf``.
        tight: Whether such tables reach both ends, to the precision of the data.

    Example:
        >>> found = Range(2.0, 5.0, tight=False)
        >>> low, high = found
        >>> 3 in found, found._replace(upper=4.0)
        (True, Range(lower=2.0, upper=4.0, tight=False))
    """

    tight: bool

    def __new__(cls, lower: float, upper: float, tight: bool = True) -> Range:
        made = super().__new__(cls, lower, upper)
        made.tight = tight
        return made

    def _replace(self, **changes: Any) -> Range:
        return Range(**{**self._asdict(), "tight": self.tight, **changes})

    __replace__ = _replace

    def __contains__(self, value: Any) -> bool:
        return bool(self.lower <= value <= self.upper)

    def __repr__(self) -> str:
        loose = "" if self.tight else ", tight=False"
        return f"Range(lower={self.lower!r}, upper={self.upper!r}{loose})"


class RangeSolver:
    """Answers questions about one system of a problem, and remembers. Raises ``Infeasible``."""

    def __init__(self, problem: Problem, system: System) -> None:
        self.problem, self.system = problem, system

    @cached_property
    def ranges(self) -> Ranges:
        """The ranges over all figures."""
        polytope = self.system.sparse_form().polytope
        basis = self.problem.variables.basis
        added = np.ones(polytope.shape[0] - len(basis), dtype=bool)
        return self._of_system(polytope, np.insert(basis, self.system.subtotals, added))

    def _of_system(self, polytope: Polytope, essential: Mask) -> Ranges:
        scaled, scale = in_last_places(self.system, polytope)
        ranges = LinearRanges(scaled, essential)
        return ranges if (scale == 1).all() else DecimalRanges(polytope, ranges, scale)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "ranges"}

    def _over(self, polytope: Polytope, essential: Mask) -> Ranges:
        return LinearRanges(polytope, essential)

    def answer(
        self, query: Expression | Cube | None, options: RangeOptions
    ) -> pd.DataFrame | Range:
        """A frame for the hidden figures or a grouped query, and a ``Range`` for a scalar one."""
        options.engine.choose(Kind.LINEAR)
        if query is None or isinstance(query, Cube):
            every = self.problem.variables
            some = every if query is None else part_of(every, query)
            hidden = np.concatenate([every.numbers(cube, cube.hidden) for cube in some.cubes])
            return _frame(some.frame(some.hidden), self.of_figures(hidden, options))
        found = self.of_query(query, options)
        if query.groups.axes:
            return _frame(query.groups.frame(), found)
        return Range(float(found.lower[0]), float(found.upper[0]), bool(found.tight[0]))

    def of_figures(self, figures: Ints, options: RangeOptions) -> Intervals:
        """The ranges of some of the table's figures."""
        found = self.ranges.of_columns(figures, options)
        name = self.problem.variables.name
        return _inward(found, self.units[figures], lambda at: name(figures[at]))

    def pinned(self, figures: Ints, found: Intervals) -> Mask:
        """Which figures have a range of one value, but for floating-point error."""
        return found.upper - found.lower <= resolution(self.system, figures).pinned

    def of_query(self, query: Expression, options: RangeOptions) -> Intervals:
        """The range of each group of an expression."""
        asked, query = query, expressed_in(self.problem.variables, query, "A query is")
        if isinstance(asked, Quotient):
            return quotient(*(self.of_query(part, options) for part in (asked.top, asked.bottom)))
        if asked._variables.known:
            return widened(asked, lambda part: RangeSolver.of_query(self, part, options))
        if isinstance(query, Linear):
            return self._linear(query, options)
        if isinstance(query, Extreme):
            return self._extreme(query, options)
        assert isinstance(query, Ratio)
        top, bottom = (
            (scaled_rows(self._on_totals(part.matrix), 1 / part.divisor), part.constant)
            for part in (query.top, query.bottom)
        )
        return ratio_range(self.ranges, top, bottom, options)

    def _on_totals(self, matrix: Matrix) -> Matrix:
        """The same rows over all figures, with one entry where a row is a multiple of a total.

        A published total then needs no LP, and a hidden one shares the work of ``bounds()``.
        """
        system, lengths = self.system, np.diff(matrix.indptr)
        if self.problem.discrete or lengths.max(initial=0) < 2 or system.count == system.cells:
            return matrix if self.problem.discrete else pad_columns(matrix, system.count)
        probes, sums, totals = self._fingerprints
        rows = np.flatnonzero(lengths)
        least, most = (
            f.reduceat(matrix.data, matrix.indptr[rows]) for f in (np.minimum, np.maximum)
        )
        ones = with_data(pad_columns(matrix, system.cells), np.ones(matrix.nnz))
        wanted = np.stack([ones @ probe for probe in probes])[:, rows]
        place = np.searchsorted(sums[0], wanted[0]).clip(max=len(totals) - 1)
        same = (sums[:, place] == wanted).all(axis=0) & (least == most) & (lengths[rows] > 1)
        others = np.flatnonzero(~mask_of(rows[same], len(lengths)))
        parts = [matrix[others], selection_matrix(totals[place[same]], system.count, most[same])]
        return stacked(parts, system.count)[inverse(np.append(others, rows[same]))]

    @cached_property
    def _fingerprints(self) -> tuple[Floats, Floats, Ints]:
        """Two sets of random whole values of the cells, the totals there in order, and their
        figures. Sums that agree on both are the same, but for a chance of 1e-17."""
        system = self.system
        probes = np.random.default_rng(0).integers(1, 2**28, (2, system.cells)).astype(float)
        usable = system.has_limits() | (np.arange(system.count) < system.cells + system.subtotals)
        if system.error.any() and in_last_places(system)[0].error.any():
            usable &= (system.roundoff == 0) | (system.lower < system.upper)  # only nearly a sum
        sums = np.where(usable, [system.values(p) for p in probes], np.inf)[:, system.cells :]
        order = np.argsort(sums[0])
        return probes, sums[:, order], system.cells + order

    @cached_property
    def units(self) -> Floats:
        """The grid on which each of the table's figures is known to lie; 0 where there is none."""

        def of_cube(cube: CubeData) -> Floats:
            printed = cube.figures.intervals.printed[: cube.cell_count][~cube.missing]
            on_grid = cube.unit and np.equal(*_steps_inside(printed, printed, cube.unit)).all()
            return np.full(cube.figures.count, cube.unit if on_grid else 0.0)

        return self.problem.variables.gather(of_cube)  # type: ignore[no-any-return]

    def _unit_of(self, matrix: Matrix) -> Floats:
        """The grid of each row that has whole coefficients on figures of one unit; else 0."""
        units = self.units[matrix.indices]
        common = largest_in_rows(with_data(matrix, units))
        mixed = with_data(matrix, fractional(matrix.data) | (units != common[entry_rows(matrix)]))
        return common * (largest_in_rows(mixed) == 0)  # type: ignore[no-any-return]

    def _linear(self, query: Linear, options: RangeOptions) -> Intervals:
        found = self.ranges.of_rows(self._on_totals(query.matrix), options)
        found = _inward(found, self._unit_of(query.matrix), lambda _: query.text)
        lower = add_down(divide_down(found.lower, query.divisor), query.constant)
        negated = add_down(divide_down(-found.upper, query.divisor), -query.constant)
        return replace(found, lower=lower + 0.0, upper=0.0 - negated)

    def _extreme(self, query: Extreme, options: RangeOptions) -> Intervals:
        """The most that a maximum can be is the most of any candidate. The least is the least t
        with t >= every candidate, which takes an LP. A minimum is a maximum, negated."""
        if not query.largest:
            return self._extreme(-query, options).negated()
        each = self._linear(query.candidates, options)
        lower, upper = query.pick(each.lower), query.pick(each.upper)
        reaches = each.upper_tight & (each.upper == upper[query.owner])
        upper_tight = np.logical_or.reduceat(reaches, query.starts[:-1])
        lower_tight = lower == upper
        if options.refine and not lower_tight.all():
            rivals = np.flatnonzero(each.upper > lower[query.owner])
            lower, lower_tight = self._least_maximum(query, rivals, lower, upper, options)
        found = Intervals(lower + 0.0, upper, lower_tight, upper_tight)
        parts = query.candidates
        units = self._unit_of(parts.matrix) * (parts.divisor == 1)
        plain = (units == units.max(initial=0)).all() and not fractional(parts.constant).any()
        unit = units.max(initial=0) * (plain and (units.max() == 1 or not parts.constant.any()))
        return _inward(found, np.full(len(lower), unit), lambda _: query.text)

    def _least_maximum(
        self, query: Extreme, rivals: Ints, lower: Floats, upper: Floats, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        polytope, count = self.ranges.polytope, query.groups.size
        height, width = polytope.shape
        candidates = query.candidates.take(rivals, query.candidates.groups[rivals])
        rows = selection_matrix(width + query.owner[rivals], width + count, candidates.divisor)
        rows -= pad_columns(candidates.matrix, width + count)
        limits = product_down(
            selection_matrix(np.arange(len(rivals)), len(rivals), candidates.divisor),
            candidates.constant,
        )
        extended = polytope.with_columns(matrix_of([], [], 1.0, (height, count)), lower, upper)
        extended = extended.with_rows(rows, limits, np.full(len(rivals), np.inf))
        essential = np.append(self.ranges.essential, np.ones(len(rivals), dtype=bool))
        tops = selection_matrix(width + np.arange(count), width + count)
        return self._over(extended, essential).lower_bounds(tops, options)


def _steps_inside(lower: Floats, upper: Floats, unit: Floats | float) -> tuple[Floats, Floats]:
    """The first and the last multiple of a unit within limits. Dividing by 1 needs no margin."""
    margin = 4 * EPS * (unit != 1)
    low, high = lower / unit, upper / unit
    return np.ceil(low - margin * finite_size(low)), np.floor(high + margin * finite_size(high))


def _inward(found: Intervals, units: Floats, name: Callable[[int], str]) -> Intervals:
    """Round to the multiples of each unit that lie inside; a unit of 0 leaves a range as it is."""
    if not units.any():
        return found
    unit = np.where(units > 0, units, 1.0)
    steps = np.stack(_steps_inside(found.lower, found.upper, unit))
    ends = np.where(unit < 1, steps / (1 / unit), steps * unit)  # 7 / 100 is 0.07; 7 * 0.01 is not
    lower, upper = np.where(units > 0, ends, (found.lower, found.upper)) + 0.0
    if len(empty := np.flatnonzero(lower > upper)):
        at = empty[0]
        what, option = ("whole number", "integer=True")
        if unit[at] != 1:
            what, option = f"multiple of {number(unit[at])}", "unit="
        raise ConflictError(
            f"The constraints put {name(at)} between {number(round(found.lower[at], 9))} and "
            f"{number(round(found.upper[at], 9))}, where there is no {what}. Check the "
            f"totals, give them a tolerance, or leave out {option}."
        )
    return replace(found, lower=lower, upper=upper)


def _frame(frame: pd.DataFrame, found: Intervals) -> pd.DataFrame:
    for name, values in (("lower", found.lower), ("upper", found.upper), ("tight", found.tight)):
        frame[free_name(name, frame.columns)] = values
    return frame
