"""Reconcile the figures that may move, level by level, before a method picks a point."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError, suggestion
from ..linear.arrays import Ints, Mask, mask_of
from ..linear.system import EXACT, MEASURED, System
from ..solving.engine import Engine, Unsolved
from ..solving.program import Status
from .elastic import Relaxation, Targets, minimise_violation
from .hitting_set import Dropped, drop_fewest

NORMS = ("least_squares", "least_absolute", "fewest")


@dataclass(frozen=True)
class Reconciled:
    """What is left to choose from, and what each search for the fewest figures found."""

    compromise: Relaxation
    searches: tuple[Dropped, ...] = ()


def read_norm(reconcile: Any) -> str | None:
    """The norm that ``reconcile=`` names, or None if exact constraints must hold."""
    if reconcile is None or isinstance(reconcile, bool | np.bool_):
        return NORMS[0] if reconcile else None
    if reconcile not in NORMS:
        raise InputError(f"There is no reconcile={reconcile!r}. {suggestion(reconcile, NORMS)}")
    return str(reconcile)


def reconcile_totals(system: System, norm: str | None, engine: Engine) -> Reconciled:
    """Relax exact totals if there is a norm; then move rounded, measured and soft figures."""
    state = Reconciled(Relaxation(system.hard()))
    if norm and len(exact := np.flatnonzero(system.level == EXACT)):
        state = Reconciled(Relaxation(state.compromise.system.freed(exact)))
        state = _impose(state, _targets(system, exact), norm, engine)
    soft = system.level > EXACT
    steady = after_search(engine, norm)
    state = _least_moves(state, system, ~soft & (system.level != MEASURED), steady)
    if len(at := np.flatnonzero(system.level == MEASURED)):  # Stone's method
        targets = Targets(at, system.stated_lower[at], system.stated_upper[at], system.weight[at])
        state = _impose(state, targets, NORMS[0], steady)
    for level in np.unique(system.level[system.level > EXACT]):
        targets = _targets(system, np.flatnonzero(system.level == level))
        state = _impose(state, targets, norm or NORMS[0], engine)
    return _least_moves(state, system, soft, steady)


def after_search(engine: Engine, norm: str | None) -> Engine:
    """A search for the fewest figures may use up the time, and its answer must still be solved."""
    return engine.unhurried() if norm == "fewest" else engine


def _targets(system: System, totals: Ints) -> Targets:
    weight = system.weight[totals]
    return Targets(totals, system.lower[totals], system.upper[totals], weight)


def _impose(state: Reconciled, targets: Targets, norm: str, engine: Engine) -> Reconciled:
    start = state.compromise
    if norm != "fewest":
        return replace(
            state, compromise=minimise_violation(start, targets, engine, squares=norm == NORMS[0])
        )
    dropped = drop_fewest(start, targets, engine)
    kept = targets.imposed(start.system).freed(dropped.figures)
    return Reconciled(Relaxation(kept), (*state.searches, dropped))


def _least_moves(state: Reconciled, original: System, among: Mask, engine: Engine) -> Reconciled:
    """Move rounded and toleranced figures as little as possible from what was stated."""
    if original.stated_lower is original.lower:
        return state
    now = state.compromise.system
    loose = (original.lower < original.stated_lower) | (original.upper > original.stated_upper)
    dropped = np.isinf(now.lower) & np.isinf(now.upper)
    figures = np.flatnonzero(among & loose & (now.lower < now.upper) & ~dropped)
    if not len(figures):
        return state
    low, high = (
        stated[figures].clip(now.lower[figures], now.upper[figures])
        for stated in (original.stated_lower, original.stated_upper)
    )
    targets = Targets(figures, low, high, np.ones(len(figures)))
    try:
        return replace(
            state, compromise=minimise_violation(state.compromise, targets, engine, squares=True)
        )
    except Unsolved as failure:
        # Squares of 1e10 and of 0.1 do not add up in floating point. The narrower intervals then
        # go first, which changes the sum of squares by less than its roundoff.
        widths = np.log(now.upper[figures] - now.lower[figures]).clip(max=100)
        narrow = mask_of(figures[widths < (widths.min() + widths.max()) / 2], now.count)
        if failure.status is Status.TIME_LIMIT or not narrow.any():
            raise
        return _least_moves(
            _least_moves(state, original, narrow, engine), original, among & ~narrow, engine
        )
