"""Turn a solver's multipliers into exact fractions."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from ..linear.arrays import Floats, Mask, Matrix
from .terms import combine, exact

type Sparse = dict[int, Fraction]


def exact_multipliers(
    matrix: Matrix, rough: Floats, target: Mapping[int, Fraction], cancelled: Mask
) -> Sparse:
    """Multipliers y near ``rough`` for which ``matrix.T @ y`` equals ``target`` exactly in the
    ``cancelled`` columns. Simple fractions nearly always do; elimination corrects the rest."""
    rows = np.flatnonzero(np.abs(rough) > 1e-9 * np.abs(rough).max(initial=0)).tolist()
    guess = {row: Fraction(rough[row]).limit_denominator(10**6) for row in rows}
    reached = combine(matrix, guess)
    missed = {
        column: gap
        for column in {*reached, *target}
        if cancelled[column] and (gap := target.get(column, 0) - reached.get(column, Fraction()))
    }
    if not missed:
        return guess
    by_column = matrix[rows].T.tocsr()
    pivots: list[tuple[int, Sparse, Fraction]] = []
    for column in np.flatnonzero(cancelled & (np.diff(by_column.indptr) > 0)).tolist():
        span = slice(by_column.indptr[column], by_column.indptr[column + 1])
        pairs = zip(by_column.indices[span].tolist(), by_column.data[span].tolist(), strict=True)
        equation = {rows[at]: exact(value) for at, value in pairs}
        wanted = missed.get(column, Fraction())
        for pivot, earlier, value in pivots:
            if factor := equation.pop(pivot, None):
                wanted -= factor * value
                for row, entry in earlier.items():
                    equation[row] = equation.get(row, 0) - factor * entry
        if equation := {row: entry for row, entry in equation.items() if entry}:
            pivot, lead = equation.popitem()
            pivots.append((pivot, {r: e / lead for r, e in equation.items()}, wanted / lead))
    change: Sparse = {}
    for pivot, equation, value in reversed(pivots):
        change[pivot] = value - sum(entry * change.get(row, 0) for row, entry in equation.items())
    return {row: guess[row] + change.get(row, 0) for row in rows}
