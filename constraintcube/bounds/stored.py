"""Ranges of queries whose known cells were added up by a database, in floating point."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..linear.exactness import add_down
from ..modeling.expression import Expression, Extreme, Linear, Ratio
from ..modeling.known import known_part
from .ranges import Intervals


def widened(query: Expression, ranges: Callable[[Expression], Intervals]) -> Intervals:
    """The ranges with those cells as constants, and wider by what the constants may be off."""
    rest = query._variables.without_known()
    found = ranges(query._over(rest))
    ends = np.stack([found.lower, found.upper])
    if isinstance(query, Linear):
        error = np.tile(known_part(query)[1], (2, 1))
    elif isinstance(query, Extreme):
        each = known_part(query.candidates)[1]
        error = np.tile(np.maximum.reduceat(each, query.starts[:-1]), (2, 1))
    else:
        assert isinstance(query, Ratio)
        (_, top), (_, bottom) = known_part(query.top), known_part(query.bottom)
        if not (top.any() or bottom.any()):
            return found
        # (t + dt) / (b + db) - t / b = (dt - db t / b) / (b + db)
        divisor = ranges(query.bottom._over(rest))
        least = (np.maximum(divisor.lower, -divisor.upper) - bottom).clip(0)
        moved = top + bottom * np.where(np.isfinite(ends), np.abs(ends), 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            error = np.where(moved > 0, moved / least, 0.0)
    lower, upper = add_down(ends[0], -error[0]), 0.0 - add_down(-ends[1], -error[1])
    bounded = np.isfinite(error) | ~np.isfinite(ends)
    tight = found.lower_tight & bounded[0], found.upper_tight & bounded[1]
    return replace(found, lower=lower, upper=upper, lower_tight=tight[0], upper_tight=tight[1])
