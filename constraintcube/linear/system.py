"""The linear system: every figure with its interval, and how totals follow from cells."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    entries_of,
    entry_rows,
    inverse,
    matrix_of,
    pad_columns,
    scaled_rows,
    selection_matrix,
    stacked,
)
from .exactness import off_grid, sum_error
from .polytope import Polytope

MEASURED = -2  # a stated value with a variance: the interval holds, and the value is a target
REQUIRED = -1  # never relaxed
EXACT = 0  # relaxed only when the user asks to reconcile; soft levels count up from 1


@dataclass(frozen=True)
class View:
    """The system as a polytope, with the figure that each row and each column stands for."""

    polytope: Polytope
    rows: Ints
    columns: Ints


@dataclass(frozen=True)
class System:
    """Figures are numbered: finest cells, the table's subtotals, then totals that were added.

    Total t is figure ``cells + t``, and equals ``parts[t] @ figures / divisor[t]``. A subtotal's
    parts may be other subtotals; ``repeats`` holds its other splits, which follow from the rest
    and only help bounds to travel. An added total's parts are cells.
    """

    cells: int
    subtotals: int
    parts: Matrix
    divisor: Floats
    repeats: Matrix
    repeat_of: Ints
    # One value for each figure: its interval, and the same before rounding or tolerance widen it.
    lower: Floats
    upper: Floats
    stated_lower: Floats
    stated_upper: Floats
    level: Ints
    weight: Floats  # what it costs, within its level, to leave the interval
    error: Floats  # one value for each total: the floating-point error of its interval

    @property
    def count(self) -> int:
        """How many figures there are."""
        return len(self.lower)

    @property
    def roundoff(self) -> Floats:
        """The floating-point error of every figure. Totals carry that of their cells."""
        return np.append(np.zeros(self.cells), self.error)

    def has_limits(self, figures: Ints | slice = slice(None)) -> Mask:
        """Whether anything is said of each figure, or of each of some."""
        return np.isfinite(self.lower[figures]) | np.isfinite(self.upper[figures])

    def limited(self, figures: Ints | Mask, lower: Floats | float, upper: Floats | float) -> System:
        """The system with other intervals for some figures."""
        low, high = self.lower.copy(), self.upper.copy()
        low[figures], high[figures] = lower, upper
        return replace(self, lower=low, upper=high)

    def freed(self, figures: Ints) -> System:
        """The system in which nothing is said of some figures."""
        return self.limited(figures, -np.inf, np.inf) if len(figures) else self

    def totals_where(self, chosen: Mask) -> Ints:
        """The figures of the totals in a mask."""
        return self.cells + np.flatnonzero(chosen)

    def hard(self) -> System:
        """The system without its soft constraints."""
        return self.freed(np.flatnonzero(self.level > EXACT))

    def values(self, cells: Floats) -> Floats:
        """Every figure, given the finest cells."""
        values = np.append(cells, np.zeros(self.count - self.cells))
        while True:  # each pass completes one more level of subtotals
            totals = self.parts @ values / self.divisor
            complete = not self.subtotals or np.array_equal(totals, values[self.cells :], True)
            values[self.cells :] = totals
            if complete:
                return values

    def expand(self, matrix: Matrix, through: Mask | None = None) -> Matrix:
        """Replace subtotals by their parts, over and over: all of them, or those in ``through``."""
        if not self.subtotals:
            return matrix
        opened = np.arange(self.count) >= self.cells
        if through is not None:
            opened &= through
        rows, columns, values = entry_rows(matrix), matrix.indices, matrix.data
        closed = []
        while len(inner := np.flatnonzero(is_open := opened.take(columns))):
            outer = np.flatnonzero(~is_open)
            closed.append((rows.take(outer), columns.take(outer), values.take(outer)))
            entries, counts = entries_of(self.parts, columns.take(inner) - self.cells)
            # A subtotal is a plain sum, so each part takes its coefficient.
            rows, values = rows.take(inner).repeat(counts), values.take(inner).repeat(counts)
            columns = self.parts.indices.take(entries)
        if not closed:
            return matrix
        rows, columns, values = map(np.hstack, zip(*closed, (rows, columns, values), strict=True))
        return matrix_of(rows, columns, values, matrix.shape)

    def cell_form(self, totals: Ints | None = None, constant: Mask | None = None) -> View:
        """Columns are the unknown cells, and rows are totals: by default, all that have limits.

        The ``constant`` figures, by default all that are fixed, are taken out of the rows above
        them, which keeps those rows short.
        """
        if totals is None:
            totals = self.totals_where(self.has_limits(slice(self.cells, None)))
        if constant is None:
            constant = self.lower == self.upper
        at = totals - self.cells
        whole = len(at) == len(self.divisor) and (np.diff(at) > 0).all()
        matrix = self.expand(self.parts if whole else self.parts[at], ~constant)
        low, high, error = self._row_limits(totals)
        if self.subtotals and self.error.any():
            error += absolute(matrix) @ self.roundoff
        columns = np.flatnonzero(~constant[: self.cells])
        if len(columns) == self.cells and not self.subtotals:
            box = self.lower[: self.cells], self.upper[: self.cells]
            return View(
                Polytope(pad_columns(matrix, self.cells), low, high, *box, error), totals, columns
            )
        everything = Polytope(matrix, low, high, self.lower, self.upper, error)
        polytope = everything.shifted(np.where(constant, self.lower, 0.0)).columns(columns)
        return View(polytope, totals, columns)

    def sparse_form(self, *, repeats: bool = True) -> View:
        """Columns are all the figures, and each row says that a total is the sum of its parts.

        All that is known then lies in the columns' limits. Rows that repeat others come last.
        """
        limited = self.has_limits()
        limited[: self.cells + self.subtotals] = True
        owners = self.totals_where(limited[self.cells :])
        at = owners - self.cells
        matrix = self.parts[at] - selection_matrix(owners, self.count, self.divisor[at])
        if repeats and len(self.repeat_of):
            again = pad_columns(self.repeats, self.count) - selection_matrix(
                self.repeat_of, self.count
            )
            matrix, owners = stacked([matrix, again], self.count), np.append(owners, self.repeat_of)
        lower, upper, zeros = self.lower, self.upper, np.zeros(len(owners))
        error = zeros
        if self.error.any():
            # A fixed figure stays fixed, and hands its error to the rows that it is in.
            roundoff, fixed = self.roundoff, lower == upper
            error = absolute(matrix) @ (roundoff * fixed)
            lower, upper = lower - roundoff * ~fixed, upper + roundoff * ~fixed
        polytope = Polytope(matrix, zeros, zeros, lower, upper, error)
        return View(polytope, owners, np.arange(self.count))

    def admitting(self, values: Floats) -> System:
        """The system with errors large enough that these values of the figures meet it."""
        outside = np.maximum(self.lower - values, values - self.upper)[self.cells :]
        rounding = 16 * EPS * self.sizes(np.abs(values[: self.cells]))
        return replace(self, error=np.maximum(self.error, outside + rounding))

    def sizes(self, cells: Floats) -> Floats:
        """Every total, with all its coefficients made positive."""
        return replace(self, parts=absolute(self.parts)).values(cells)[self.cells :]

    def cells_under(self, figures: Ints) -> Matrix:
        """One row for each figure: its coefficient on every finest cell."""
        is_total = figures >= self.cells
        rows = stacked(
            [
                selection_matrix(figures[~is_total], self.count),
                self.parts[figures[is_total] - self.cells],
            ],
            self.count,
        )[inverse(np.argsort(is_total, kind="stable"))]
        divisor = np.append(np.ones(self.cells), self.divisor)[figures]
        return scaled_rows(pad_columns(self.expand(rows), self.cells), 1 / divisor)

    def _row_limits(self, totals: Ints) -> tuple[Floats, Floats, Floats]:
        divisor = self.divisor[totals - self.cells]
        low, high = self.lower[totals] * divisor, self.upper[totals] * divisor
        error = self.error[totals - self.cells] * divisor
        for end, limit in ((self.lower[totals], low), (self.upper[totals], high)):
            scaled = (divisor != 1) & np.isfinite(limit)
            error[scaled] += sum_error(0, np.abs(limit[scaled]), off_grid(end[scaled]))
        return low, high, error
