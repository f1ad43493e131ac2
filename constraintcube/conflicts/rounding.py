"""Tell whether conflicts are no more than the rounding of the printed figures."""

from collections.abc import Sequence

import numpy as np

from ..bounds.exact import Term
from ..cube.labels import number
from ..linear.arrays import Floats, Mask
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .iis import is_feasible

UNITS = sorted((step * 10.0**power for power in range(-6, 7) for step in (1, 5)), reverse=True)


def rounding_hint(problem: Problem, conflicts: Sequence[Sequence[Term]], engine: Engine) -> str:
    """The option that cures all the conflicts, if rounding can explain them; else nothing."""
    system = problem.system.hard()
    exact = (system.lower == system.upper) & (system.stated_lower == system.stated_upper)
    added = np.arange(system.count) >= problem.variables.count
    kinds = {term.kind for terms in conflicts for term in terms}
    # Cells are taken to be rounded only where the table's own subtotals disagree with them.
    in_table = "subtotal" in kinds
    loose = exact & ((problem.printed & in_table) | (added & ("constraint" in kinds)))
    written = (system.lower + problem.offsets)[loose]
    lowest = min(cube.limits[0] for cube in problem.variables.cubes)
    for unit, reach, mode in _candidates(written):
        if any(_gap(terms) > reach * _weight(terms, loose) * (1 + 1e-9) for terms in conflicts):
            continue
        floor = np.where(problem.printed & (system.lower >= 0), lowest, -np.inf)
        low = np.maximum(system.lower[loose] - reach, np.minimum(floor, 0)[loose])
        if not is_feasible(system.limited(loose, low, system.upper[loose] + reach), engine):
            continue
        cures = [f"rounding={number(unit).replace(',', '')}{mode} on the cube"] * in_table
        cures += [f"tolerance={reach:g} on the added totals"] * ("constraint" in kinds)
        return f"These gaps look like rounding: {' and '.join(cures)} would cure them."
    return ""


def _candidates(figures: Floats) -> list[tuple[float, float, str]]:
    """The coarsest unit of which every figure is a multiple, with how far it may be off."""
    figures = np.unique(np.abs(figures[figures != 0]))
    for unit in UNITS if len(figures) else []:
        steps = figures / unit
        # A unit as large as the figures themselves would excuse any gap.
        if steps[0] > 0.5 and steps[-1] >= 10 and (np.abs(steps - np.rint(steps)) <= 1e-6).all():
            randomly = [(unit, unit, ", rounding_mode='random'")] * (unit in (5, 10))
            return [(unit, unit / 2, ""), *randomly]
    return []


def _gap(terms: Sequence[Term]) -> float:
    return float(sum(term.amount for term in terms))


def _weight(terms: Sequence[Term], loose: Mask) -> float:
    return float(sum(abs(term.factor) for term in terms if loose[term.figure]))
