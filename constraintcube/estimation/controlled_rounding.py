"""Controlled rounding: cells on their grids, near an estimate, that still meet the constraints.

In multiples of each cell's unit this is a search for whole numbers, which ``integer_points`` does.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..conflicts.elastic import violated_figures
from ..errors import ConflictError
from ..linear.arrays import (
    EPS,
    Floats,
    Mask,
    entry_rows,
    largest_in_rows,
    with_data,
)
from ..linear.decimals import last_place
from ..linear.exactness import fractional_rows
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, System
from ..linear.tolerances import WHOLE
from ..solving.engine import Engine
from ..solving.program import Kind
from .integer_points import integer_point
from .polish import polish

TIME_LIMIT = 60.0  # seconds, unless the user gives another


def finish(
    system: System, reconciled: System, cells: Floats, units: Floats, engine: Engine
) -> Floats:
    """The final value of every figure: polished, and on the grid of its unit if that is not 0.

    ``units`` has a value for each cell and subtotal. A figure that is soft, or that reconciling
    moved, may go to a grid point beside its value. Only if that fails does it get its interval
    back, and violated totals, then soft ones, are dropped.
    """
    if not units.any():
        return polish(system, reconciled, cells)
    engine = engine.for_side(Kind.INTEGER).within(TIME_LIMIT)
    violated, soft = (
        violated_figures(system, reconciled, system.values(cells)),
        system.level > EXACT,
    )
    steps, count = _steps(system, units), system.cells
    original = _in_steps(system, steps)
    attempts = [_loosened(original, _in_steps(reconciled, steps), violated | soft)]
    if attempts[0] is not original:
        attempts += [original.freed(np.flatnonzero(free)) for free in (violated, violated | soft)]
    for attempt in attempts:
        view, found = attempt.cell_form(), cells / steps[:count]
        with suppress(Infeasible):
            estimate = found[view.columns].clip(view.polytope.lower, view.polytope.upper)
            found = attempt.lower[:count].copy()
            found[view.columns] = integer_point(
                view.polytope, estimate, units[view.columns], engine
            )
            break
    else:
        counts = (units[units > 0] == 1).all()
        raise ConflictError(
            "Real numbers can meet these constraints, but no whole "
            f"{'numbers' if counts else 'multiples of the unit'} can. Check the totals, give them "
            f"a tolerance, or {'leave out integer=True' if counts else 'choose a smaller unit'}."
        )
    # Dividing by 100 gives the float nearest to a number of cents; multiplying by 0.01 may not.
    places = np.nan_to_num(last_place(steps), posinf=1.0)
    values = original.values(found) * _snapped(steps * places) / places + 0.0
    fixed = np.flatnonzero((system.lower == system.upper)[:count] & ~violated[:count])
    values[fixed] = system.lower[fixed]
    if units[view.columns].all():
        return values
    gridded = np.flatnonzero(units[:count])
    held = system.limited(gridded, values[gridded], values[gridded])
    loose = replace(reconciled, lower=attempt.lower * steps, upper=attempt.upper * steps)
    return polish(held, loose, values[:count])


def _steps(system: System, units: Floats) -> Floats:
    """The unit in which each figure is counted: its own, or the finest among a total's cells."""
    steps = np.full(system.count, np.inf)
    steps[: len(units)] = np.where(units > 0, units, 1.0)
    added = system.parts[len(units) - system.cells :]
    if (steps[: len(units)] == steps[0]).all():
        return np.full(system.count, steps[0])
    np.minimum.at(steps, len(units) + entry_rows(added), steps[added.indices])
    return np.nan_to_num(steps, posinf=1.0)  # type: ignore[no-any-return]


def _snapped(values: Floats) -> Floats:
    """The values, with those that are whole but for roundoff made whole."""
    finite = np.nan_to_num(values, posinf=0.0, neginf=0.0)
    near = np.abs(finite - np.rint(finite)) <= 4 * EPS * np.abs(finite)
    return np.where(near, np.rint(values), values)


def _in_steps(system: System, steps: Floats) -> System:
    """The system in terms of ``figure / step``."""
    if (steps == 1).all():
        return system
    parts, of_totals = system.parts, steps[system.cells :]
    ratios = _snapped(steps[parts.indices] / of_totals[entry_rows(parts)])
    return replace(
        system,
        parts=with_data(parts, parts.data * ratios),
        lower=_snapped(system.lower / steps),
        upper=_snapped(system.upper / steps),
        error=system.error / of_totals,
    )


def _loosened(original: System, reconciled: System, violated: Mask) -> System:
    """The system in which each figure that moved lies between the whole numbers beside it."""
    moved = (reconciled.lower != original.lower) | (reconciled.upper != original.upper) | violated
    if not moved.any():
        return original
    divisor = np.append(np.ones(original.cells), original.divisor)
    low, high = reconciled.lower * divisor, reconciled.upper * divisor
    step = np.zeros(original.count)  # a total with other than whole terms needs more room
    odd = fractional_rows(original.parts)
    step[original.cells :][odd] = largest_in_rows(original.parts[odd])
    low = np.where(step > 0, low - step, np.floor(low + WHOLE)) / divisor
    high = np.where(step > 0, high + step, np.ceil(high - WHOLE)) / divisor
    low = np.where(violated, low, low.clip(original.lower, original.upper))
    high = np.where(violated, high, high.clip(original.lower, original.upper))
    return original.limited(moved, low[moved], high[moved])
