"""The range of one linear function over another, and of one range over another.

With a bottom that is not negative, top / bottom >= r everywhere exactly when F(r), the least of
top - r * bottom, is not negative (Dinkelbach). F is concave, falling and piecewise linear, so
secant steps reach its root in a few rounds. Each round is an ordinary guaranteed range, found for
all the ratios at once.
"""

import numpy as np

from ..linear.arrays import Floats, Mask, Matrix, finite_size, scaled_rows
from ..linear.exactness import add_down, divide_down
from ..linear.tolerances import RATIO_MARGIN, RATIO_NOISE, TIGHT_RELATIVE
from .ranges import Intervals, RangeOptions, Ranges

ROUNDS = 120
CLOSE = 10 * TIGHT_RELATIVE  # how narrow the bracket of a root must be, relative to its size

type Affine = tuple[Matrix, Floats]


def quotient(top: Intervals, bottom: Intervals) -> Intervals:
    """The range of top / bottom by interval arithmetic, where the bottom is not zero.

    That takes the two as independent, so it is tight only if the bottom is one value.
    """
    top, bottom = (each.negated(where=bottom.upper <= 0) for each in (top, bottom))
    low, high, ends = bottom.lower + 0.0, bottom.upper, []
    with np.errstate(divide="ignore", invalid="ignore"):
        for end in (top.lower, -top.upper):
            least = divide_down(end, np.where(end >= 0, high, low))
            ends.append(np.where((low >= 0) & (high > 0), least, -np.inf))
        constant = (low > 0) & (high - low <= CLOSE * low)
    return Intervals(
        ends[0] + 0.0, 0.0 - ends[1], top.lower_tight & constant, top.upper_tight & constant
    )


def ratio_range(ranges: Ranges, top: Affine, bottom: Affine, options: RangeOptions) -> Intervals:
    """Over the points where the bottom is not zero. Unbounded if the bottom changes sign."""
    tops, bottoms = (_range(ranges, each, options) for each in (top, bottom))
    zero = TIGHT_RELATIVE * finite_size(bottoms.lower, bottoms.upper)
    sign = np.where(bottoms.upper <= zero, -1.0, 1.0)
    start, bottoms = quotient(tops, bottoms), bottoms.negated(where=sign < 0)
    usable = (bottoms.lower >= -zero) & (bottoms.upper > zero)
    bottom, sides = (scaled_rows(bottom[0], sign), sign * bottom[1]), []
    for side, known in ((sign, start), (-sign, start.negated())):
        search = _Search(known.lower, finite_size(tops.lower, tops.upper), bottoms)
        signed, wanted = (scaled_rows(top[0], side), side * top[1]), usable & ~known.lower_tight
        lower, tight = search.run(ranges, signed, bottom, wanted, options)
        sides.append((lower, tight | known.lower_tight))
    (lower, lower_tight), (negated, upper_tight) = sides
    return Intervals(lower + 0.0, 0.0 - negated, lower_tight, upper_tight)


def _range(ranges: Ranges, affine: Affine, options: RangeOptions) -> Intervals:
    found, constant = ranges.of_rows(affine[0], options), affine[1]
    lower, negated = add_down(found.lower, constant), add_down(-found.upper, -constant)
    return Intervals(lower, -negated, found.lower_tight, found.upper_tight)


class _Search:
    """For each ratio, a bracket of the root of F, and the last two values of F that were not 0."""

    def __init__(self, valid: Floats, size: Floats, bottoms: Intervals) -> None:
        self.start, self.size = valid, size
        self.low, self.high = bottoms.lower.clip(0), bottoms.upper
        self.valid, self.above = valid.copy(), np.full(len(valid), np.inf)
        self.trials, self.values = np.full((2, 2, len(valid)), np.nan)

    def run(
        self, ranges: Ranges, top: Affine, bottom: Affine, wanted: Mask, options: RangeOptions
    ) -> tuple[Floats, Mask]:
        """A lower bound of each ratio, and whether it is tight."""
        tight, active = wanted.copy(), np.flatnonzero(wanted)
        # Past this size a ratio drowns in the rounding of its terms, and is taken to have no limit.
        usual = (self.size / finite_size(self.high).clip(1e-300)).clip(1, 1e6)
        unbounded = np.where(self.low > 0, 1e15, usual / RATIO_MARGIN)
        trial = np.where(np.isinf(self.valid), 0.0, self.valid)
        for _ in range(ROUNDS):
            if not len(active):
                break
            r = trial[active]
            rows = top[0][active] - scaled_rows(bottom[0][active], r)
            least, sure = ranges.lower_bounds(rows, options)
            tight[active] &= sure
            closed = self._note(active, r, least + top[1][active] - r * bottom[1][active])
            active, trial = active[~closed & (np.abs(r) < unbounded[active])], self._next_trial()
        tight[active] = False
        valid = np.where(self.above <= -unbounded, -np.inf, self.valid)
        return np.maximum(self.start, valid - 4e-15 * finite_size(valid)), tight

    def _note(self, at: np.ndarray, r: Floats, value: Floats) -> Mask:
        """Narrow some brackets by F(r), whose slope lies between -high and -low. Which are shut?"""
        low, high, size, holds = self.low[at], self.high[at], self.size[at], value >= 0
        noise = RATIO_NOISE * (size + np.abs(r) * finite_size(high))
        # Where the bottom can be zero, so can the top, and F is at best zero but for rounding.
        flat = (low == 0) & (np.abs(value) <= noise)
        # At a bound that is known to be valid, that tells nothing; further on, the root is near.
        nearly = flat & ~holds & (r > self.valid[at])
        with np.errstate(divide="ignore", invalid="ignore"):
            margin = RATIO_MARGIN * (np.abs(r) + size / high)
            gain = np.where(nearly, -margin, value / np.where(holds, high, low))
            most = np.where(flat, np.inf, value / np.where(holds, low, high))
            allowed = np.where(low > 0, noise / high, 0.0)
        self.valid[at] = np.fmax(self.valid[at], r + gain)
        self.above[at] = np.fmin(self.above[at], np.where(np.isinf(value), r, r + most))
        for past, new in ((self.trials, r), (self.values, value)):
            past[:, at[~flat]] = past[1, at[~flat]], new[~flat]
        valid, above = self.valid[at], self.above[at]
        return nearly | (above - valid <= CLOSE * finite_size(above, valid) + allowed + 1e-15)  # type: ignore[no-any-return]

    def _next_trial(self) -> Floats:
        """A secant step where there is one; else the top of the bracket, or a longer stride."""
        (older, last), (before, value), valid, above = (
            self.trials,
            self.values,
            self.valid,
            self.above,
        )
        with np.errstate(all="ignore"):
            secant = last - value * (last - older) / (value - before)
            inset = CLOSE / 2 * finite_size(secant) + 5e-16
            usable = (
                (secant >= valid - inset) & (secant <= above + inset) & np.isfinite(secant + before)
            )
            inside = np.where(np.isnan(older) & (above != last), above, (valid + above) / 2)
            stride = np.where(
                np.isinf(above),
                valid + 1 + 3 * np.abs(valid),
                np.where(np.isinf(valid), above - 1 - 3 * np.abs(above), inside),
            )
            return np.where(
                usable, np.maximum(np.minimum(secant, above - inset), valid + inset), stride
            )
