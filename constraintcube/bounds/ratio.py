"""The range of one linear function over another.

With a bottom that is not negative, top / bottom >= r everywhere exactly when F(r), the least of
top - r * bottom, is not negative. F is concave, falling and piecewise linear, so secant steps
from above reach its root in a few rounds, and each round is an ordinary guaranteed range.
"""

import numpy as np

from ..linear.arrays import Floats, Mask, Matrix, finite_size, scaled_rows
from .ranges import Intervals, RangeOptions, Ranges

ROUNDS = 120
CLOSE = 1e-9

type Affine = tuple[Matrix, Floats]


def ratio_range(ranges: Ranges, top: Affine, bottom: Affine, options: RangeOptions) -> Intervals:
    """Over the points where the bottom is not zero. Unbounded if the bottom changes sign."""
    spans = ranges.of_rows(bottom[0], options)
    low, high = spans.lower + bottom[1], spans.upper + bottom[1]
    zero = 1e-12 * finite_size(low, high)
    sign = np.where(high <= zero, -1.0, 1.0)
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    usable = (low >= -zero) & (high > zero)
    bottom = scaled_rows(bottom[0], sign), sign * bottom[1]
    sides = []
    for side in (sign, -sign):
        signed = scaled_rows(top[0], side), side * top[1]
        sides.append(_least(ranges, signed, bottom, low.clip(0), high, usable, options))
    (lower, lower_tight), (negated, upper_tight) = sides
    return Intervals(lower + 0.0, 0.0 - negated, lower_tight, upper_tight)


def _least(
    ranges: Ranges,
    top: Affine,
    bottom: Affine,
    low: Floats,
    high: Floats,
    usable: Mask,
    options: RangeOptions,
) -> tuple[Floats, Mask]:
    count = len(low)
    valid, tight = np.full(count, -np.inf), usable.copy()
    # The two lowest r at which F was negative, and F there.
    above, before = np.full((2, count), np.inf)
    at_above, at_before = np.full((2, count), -np.inf)
    spans = ranges.of_rows(top[0], options)
    size = finite_size(spans.lower, spans.upper) + np.abs(top[1])
    # Past this size a ratio drowns in the rounding of its terms, and is taken to have no limit.
    unbounded = np.where(low > 0, 1e15, 1e9 * (size / finite_size(high).clip(1e-300)).clip(1, 1e6))
    trial, active = np.zeros(count), np.flatnonzero(usable)
    for _ in range(ROUNDS):
        if not len(active):
            break
        r = trial[active]
        rows = top[0][active] - scaled_rows(bottom[0][active], r)
        least, sure = ranges.lower_bounds(rows, options)
        least += top[1][active] - r * bottom[1][active]
        tight[active] &= sure
        noise = 1e-13 * (size[active] + np.abs(r) * finite_size(high[active]))
        holds = least >= 0
        # Where the bottom can be zero, so can the top, and F is at best zero but for rounding.
        nearly = ~holds & (low[active] == 0) & (least >= -noise)
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = np.where(holds, least / high[active], least / low[active])
            margin = CLOSE * (np.abs(r) + size[active] / high[active])
        valid[active] = np.fmax(valid[active], r + np.where(nearly, -margin, gain))
        failed = active[~holds]
        before[failed], at_before[failed] = above[failed], at_above[failed]
        above[failed], at_above[failed] = r[~holds], least[~holds]

        gap = above - valid
        closed = gap <= CLOSE * finite_size(above, valid) + 1e-15
        active = active[~closed[active] & ~nearly & (np.abs(r) < unbounded[active])]
        trial = _next_trial(valid, (above, at_above), (before, at_before))
    tight[active] = False
    valid[above <= -unbounded] = -np.inf
    return valid - 4e-15 * finite_size(valid), tight


def _next_trial(valid: Floats, last: tuple[Floats, Floats], older: tuple[Floats, Floats]) -> Floats:
    """A secant step where there is one; else widen the bracket, or halve it."""
    above, at_above = last
    with np.errstate(all="ignore"):
        secant = above - at_above * (above - older[0]) / (at_above - older[1])
        secant = np.minimum(secant, above - CLOSE / 2 * np.abs(above) - 5e-16)
        secant = np.maximum(
            secant, valid + CLOSE / 2 * np.abs(valid) + 5e-16, where=np.isfinite(valid), out=secant
        )
        stride = np.where(
            np.isinf(above),
            valid + 1 + 3 * np.abs(valid),
            np.where(np.isinf(valid), above - 1 - 3 * np.abs(above), (valid + above) / 2),
        )
    usable = np.isfinite(secant) & np.isfinite(older[1]) & (secant < above)
    return np.where(usable, secant, stride)
