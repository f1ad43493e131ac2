"""How near a feasible point must come to a bound for the bound to be called tight.

The measure is the precision of the sums that a figure is in, never the size of its own value: a
cell of 1e11 that its margins pin is not tight at a width of 40.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..linear.arrays import EPS, Floats, Ints, Mask, Matrix, entry_rows, finite_size, sums_by
from ..linear.blocks import find_blocks
from ..linear.decimals import in_last_places
from ..linear.exactness import fractional, off_grid
from ..linear.polytope import Polytope
from ..linear.system import System
from ..linear.tolerances import (
    OUTWARD_STEPS,
    PINNED_FACTOR,
    ROUNDOFF_FACTOR,
    TIGHT_ABSOLUTE,
    TIGHT_RELATIVE,
    TIGHT_WHOLE,
    WEIGHTED_FACTOR,
)


class Precision:
    """The tolerances of one polytope's rows and columns."""

    def __init__(self, polytope: Polytope) -> None:
        self.polytope, matrix = polytope, polytope.matrix
        limits = polytope.row_lower, polytope.row_upper, polytope.lower, polytope.upper
        self.exact = not (
            polytope.error.any()
            or fractional(matrix.data).any()
            or off_grid(np.concatenate(limits)).any()
        )
        self.column_size = finite_size(*limits[2:])
        self.row_size = finite_size(*limits[:2]) + polytope.sizes @ self.column_size
        self.rows = self.of(self.row_size, polytope.error)
        # A column is known as finely as the most precise of its rows tells it.
        finest = np.full(polytope.shape[1], np.inf)
        telling = np.where(self.rows > 0, self.rows, np.inf)  # a row with no figure has no size
        np.minimum.at(finest, matrix.indices, telling[entry_rows(matrix)] / np.abs(matrix.data))
        self.columns = finite_size(finest)

    def of(self, size: Floats, error: Floats | float) -> Floats:
        """The tolerance of sums whose terms have these total sizes, and data with this error."""
        usual = (TIGHT_RELATIVE * size).clip(TIGHT_WHOLE * self.exact, TIGHT_ABSOLUTE)
        tolerance: Floats = EPS * size + usual.clip(ROUNDOFF_FACTOR * error)
        return tolerance

    def of_objectives(self, matrix: Matrix) -> Floats:
        """The tolerance of each row of a matrix over the columns."""
        largest = np.zeros(matrix.shape[0])
        each = np.abs(matrix.data) * self.columns[matrix.indices]
        np.maximum.at(largest, entry_rows(matrix), each)
        return largest

    def violated(self, point: Floats) -> Mask:
        """The rows that a point misses by more than their tolerance."""
        polytope = self.polytope
        allowed = np.maximum(self.rows, self.of(polytope.sizes @ np.abs(point), 0.0))
        return polytope.excess(polytope.matrix @ point) > allowed


class Resolution(NamedTuple):
    """What widths of a figure's range mean, in the figure's own units."""

    pinned: Floats  # a range no wider than this is one value, to the precision of its own sums
    proven: Floats  # a tight range wider than this holds two different values
    roundoff: Floats  # how far the data's floating-point error may have moved an end


def resolution(system: System, figures: Ints) -> Resolution:
    """The resolution of some figures. Error anywhere in a figure's block may reach it."""
    polytope, scale = in_last_places(system)
    polytope = polytope.substitute(polytope.lower == polytope.upper, polytope.lower)
    widened = system.roundoff * (off_grid(polytope.lower) | off_grid(polytope.upper))
    polytope = replace(polytope, error=polytope.error + polytope.sizes @ widened)
    precision, (count, row_block, block) = Precision(polytope), find_blocks(polytope.matrix)
    weights, owner = polytope.sizes.data, block[polytope.matrix.indices]
    heaviest, lightest = np.ones((2, count))
    np.maximum.at(heaviest, owner, weights)
    np.minimum.at(lightest, owner, weights)
    gain = np.where(heaviest > lightest, WEIGHTED_FACTOR * heaviest / lightest, 1.0)
    error = sums_by(row_block, polytope.error, count) * gain
    size = sums_by(row_block, precision.row_size, count)
    # Where sums are inexact, each step of a proof rounds outward, and that alone opens a range.
    outward = OUTWARD_STEPS * EPS * size * ((error > 0) | (gain > 1))
    proven = 2 * (precision.of(size, error) + outward)[block]
    own = np.where(precision.columns > 0, PINNED_FACTOR * precision.columns, np.inf)
    widths = np.minimum(proven, own), proven, 2 * error[block]
    return Resolution(*((width / scale)[figures] for width in widths))
