"""Restate figures with a few decimals as whole numbers of their last place, which add exactly."""

from dataclasses import replace

import numpy as np

from .arrays import EPS, Floats, entry_rows, finite_size, sums_by
from .blocks import find_blocks
from .exactness import fractional_rows, off_grid
from .polytope import Polytope
from .system import System
from .tolerances import (
    DECIMAL_BY_CHANCE,
    DECIMAL_DIGITS,
    DECIMAL_PLACES,
    TIGHT_ABSOLUTE,
    TIGHT_RELATIVE,
)


def in_last_places(system: System, polytope: Polytope | None = None) -> tuple[Polytope, Floats]:
    """The system's sparse form in terms of ``figure * scale``, and that scale: a power of ten.

    Each block of unknown figures has its own scale. One whose figures are not all short decimals
    keeps the scale 1 and its floating-point error; the rows of the others are exact. A caller
    that has the sparse form at hand passes it as ``polytope``.
    """
    polytope = polytope or system.sparse_form().polytope
    ends = np.stack([system.lower, system.upper])
    if not (system.error.any() or off_grid(ends).any()):
        return polytope, np.ones(system.count)
    matrix, fixed = polytope.matrix, system.lower == system.upper
    unknown = polytope.substitute(fixed, system.lower)
    count, row_block, block = find_blocks(unknown.matrix)
    row, figure = entry_rows(matrix), matrix.indices
    # Each figure is judged in its own block, and a known one also in those of its rows.
    member, of = np.append(np.arange(system.count), figure), np.append(block, row_block[row])

    own = last_place(ends).max(axis=0)
    scale, size = np.ones(count), finite_size(*ends)
    np.maximum.at(scale, of, own[member])
    exact = np.isfinite(scale)
    own[np.isinf(own)], scale[~exact] = 1, 1
    units = np.rint(ends * own)
    # With many digits, any number is near a decimal by chance, so the last place needs evidence:
    # from the block itself, or from a table that is all decimals.
    finite = np.where(np.isfinite(ends), ends, 0.0) * own
    chance = np.maximum(2 * np.abs(finite - np.rint(finite)).max(axis=0), np.spacing(size) * own)
    evidence = np.log(chance) * (size > 0)
    in_block = sums_by(of, evidence[member] * (own[member] == scale[of]), count)
    exact &= np.minimum(in_block, evidence.sum() * exact.all()) < np.log(DECIMAL_BY_CHANCE)
    # Totals that were added up in floating point must still be right in the last place.
    error = np.maximum(polytope.sizes @ system.roundoff, 2 * EPS * (polytope.sizes @ size))
    exact[row_block[fractional_rows(matrix) | (error * scale[row_block] >= 0.5)]] = False

    terms = matrix.data * np.where(fixed, units[0], 0.0)[figure]
    known = sums_by(row, terms * (scale[row_block[row]] / own[figure]), len(row_block))
    lower, upper = np.where(
        exact[block], units * (scale[block] / own), (polytope.lower, polytope.upper)
    )
    rows = exact[row_block]
    totals, error = np.where(rows, -known, unknown.row_lower), unknown.error * ~rows
    scaled = replace(unknown, row_lower=totals, row_upper=totals, error=error)
    return scaled.with_bounds(lower, upper), np.where(exact, scale, 1.0)[block]


def last_place(values: Floats) -> Floats:
    """The least power of ten that makes each value whole, to its last bits; else infinity."""
    flat = np.abs(values).ravel()
    scale, left = np.where(np.isinf(flat), 1.0, np.inf), np.flatnonzero(np.isfinite(flat))
    for power in 10.0 ** np.arange(DECIMAL_PLACES + 1):
        left = left[flat[left] < 10.0**DECIMAL_DIGITS / power]
        whole = np.abs(np.rint(flat[left] * power) / power - flat[left]) <= 2 * EPS * flat[left]
        scale[left[whole]], left = power, left[~whole]
    return scale.reshape(values.shape)


def common_step(values: Floats) -> float:
    """The largest short decimal of which every value is a multiple; 0 if there is none."""
    for digits in range(5):
        scaled = values * 10.0**digits
        whole = np.rint(scaled)
        near = np.abs(scaled - whole) <= np.minimum(TIGHT_RELATIVE * np.abs(whole), TIGHT_ABSOLUTE)
        if np.abs(whole).max(initial=0) < 10.0**DECIMAL_DIGITS and near.all():
            return float(np.gcd.reduce(whole.astype(np.int64)) / 10.0**digits)
    return 0.0
