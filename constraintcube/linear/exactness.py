"""Floating-point error, so that bounds can be rounded outward, and left alone when exact.

Sums of whole multiples of numbers on a binary grid are exact until they outgrow 53 bits. Any
other sum of n terms is off by at most n * EPS times the sum of their sizes.
"""

from typing import Any

import numpy as np

from .arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    all_ones,
    entry_rows,
    mask_of,
    sums_by,
)

GRAIN = 8  # the grid is eighths, which holds half units of rounding and halves of those
EXACT_BELOW = 2.0**53 / GRAIN


def off_grid(values: Floats) -> Mask:
    """Which values are no multiple of an eighth. Infinities are on the grid."""
    steps = values * GRAIN
    return steps != np.rint(steps)  # type: ignore[no-any-return]


def fractional(values: Floats) -> Mask:
    """Which values are not whole."""
    return values != np.rint(values)  # type: ignore[no-any-return]


def fractional_rows(matrix: Matrix) -> Mask:
    """Which rows have a coefficient that is not whole."""
    if all_ones(matrix):
        return np.zeros(matrix.shape[0], dtype=bool)
    odd = fractional(matrix.data)
    return mask_of(entry_rows(matrix)[odd] if odd.any() else [], matrix.shape[0])


def sum_error(terms: Any, size: Any, inexact: Any) -> Floats:
    """How far a sum of that many terms and that total size may be off."""
    return np.where(inexact | (size >= EXACT_BELOW), (terms + 2) * EPS * size, 0.0)


def product_error(matrix: Matrix, values: Floats, offset: Floats | None = None) -> Floats:
    """How far ``matrix @ values + offset`` may be off, row by row."""
    sizes = absolute(matrix)
    size, inexact = sizes @ np.abs(values), fractional_rows(matrix)
    if (odd := off_grid(values)).any():
        inexact |= sizes @ odd.astype(float) > 0
    if offset is not None:
        inexact |= off_grid(offset)
        size = np.where(size > 0, size + np.abs(offset), 0.0)
    return sum_error(np.diff(matrix.indptr), size, inexact)


def sums_down(row: Ints, factors: Floats, values: Floats, count: int) -> Floats:
    """Each row's sum of factor times value, rounded down. An infinite term makes it -inf."""
    infinite = np.isinf(values)
    terms = factors * np.where(infinite, 0.0, values)
    odd = (fractional(factors) | off_grid(values)) & (terms != 0)
    size, lengths = sums_by(row, np.abs(terms), count), np.bincount(row, minlength=count)
    total = sums_by(row, terms, count) - sum_error(lengths, size, mask_of(row[odd], count))
    total[row[infinite & (factors != 0)]] = -np.inf
    return total


def least(matrix: Matrix, lower: Floats, upper: Floats) -> Floats:
    """A lower bound on each row of ``matrix @ x`` that holds whenever lower <= x <= upper."""
    ends = np.where(matrix.data > 0, lower[matrix.indices], upper[matrix.indices])
    return sums_down(entry_rows(matrix), matrix.data, ends, matrix.shape[0])


def enclose(matrix: Matrix, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """An interval for each row of ``matrix @ x`` that holds whenever lower <= x <= upper."""
    return least(matrix, lower, upper), -least(matrix, -upper, -lower)


def power_of_two(values: Any) -> Any:
    """The largest power of two that is at most each value: scaling by it loses nothing."""
    return np.ldexp(1.0, np.frexp(values)[1] - 1)


def add_down(left: Floats, right: Floats) -> Floats:
    """The sum, rounded down if it may be inexact."""
    total = left + right
    exact = (left == 0) | (right == 0) | (total == 0)
    exact |= ~off_grid(left) & ~off_grid(right) & (np.abs(total) < 2.0**50)
    return np.where(exact, total, np.nextafter(total, -np.inf))


def divide_down(values: Floats, divisor: Floats) -> Floats:
    """The quotient, rounded down if it may be inexact."""
    quotient = values / divisor
    exact = (divisor == 1) | (values == 0)
    exact |= ~off_grid(quotient) & ~off_grid(divisor) & (quotient * divisor == values)
    return np.where(exact, quotient, np.nextafter(quotient, -np.inf))


def product_down(matrix: Matrix, values: Floats) -> Floats:
    """``matrix @ values``, rounded down if it may be inexact."""
    return sums_down(entry_rows(matrix), matrix.data, values[matrix.indices], matrix.shape[0])
