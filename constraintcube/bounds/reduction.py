"""Shrink a polytope before any LP sees it, without changing the range of anything."""

from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Mask
from ..linear.polytope import Polytope
from ..linear.presolve import Substitution, distinct_rows, merge_pairs
from ..linear.propagation import Infeasible, propagate
from .precision import Precision

PASSES = 3


@dataclass(frozen=True)
class Reduced:
    """The smaller polytope, whose limits are as narrow as propagation makes them."""

    polytope: Polytope
    back: Substitution
    essential: Mask  # the rows that do not merely repeat others
    moving: Mask  # the columns that were still narrowing when propagation stopped


def reduce(polytope: Polytope, essential: Mask) -> Reduced:
    """Take out what is fixed, merge columns that move together, and propagate, in turns."""
    if not essential.all():  # of two equal rows the first is kept, and it must be the essential one
        order = np.argsort(~essential, kind="stable")
        polytope, essential = polytope.rows(order), essential[order]
    everything = np.arange(polytope.shape[1])
    back = Substitution(everything, np.ones(len(everything)), np.zeros(len(everything)))
    moving = np.ones(len(everything), dtype=bool)
    for turn in range(PASSES + 1):
        if (fixed := polytope.lower == polytope.upper).any():
            back = back.then(Substitution.dropping(fixed, polytope.lower))
            polytope, moving = polytope.fixing(fixed, polytope.lower), moving[~fixed]
        merged = False
        while turn < PASSES and (pairs := merge_pairs(polytope, essential)):
            polytope, back, merged = pairs[0], back.then(pairs[1]), True
            if not turn:  # propagation may well fix what further merges would only tie
                break
        if polytope.breaks_empty_row():
            raise Infeasible
        kept = distinct_rows(polytope)
        polytope, essential = polytope.rows(kept), essential[kept]
        if turn == PASSES or (turn and not merged):
            break
        lower, upper, moving = propagate(polytope)
        polytope = polytope.with_bounds(lower, upper)
    return Reduced(_detach_narrow(polytope), back, essential, moving)


def _detach_narrow(polytope: Polytope) -> Polytope:
    """Columns that are fixed but for rounding keep their intervals and leave the rows."""
    if not polytope.error.any():
        return polytope
    width = polytope.upper - polytope.lower
    narrow = width <= Precision(polytope).columns
    if not narrow.any():
        return polytope
    moved = polytope.substitute(narrow, polytope.lower)
    detached = replace(moved, error=moved.error + polytope.sizes @ np.where(narrow, width, 0.0))
    if detached.breaks_empty_row():
        raise Infeasible
    return detached
