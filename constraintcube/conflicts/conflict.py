"""Conflicts in the user's labels, the error that lists them, and the rounding that cures them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..bounds.exact import Term, combine, exact, exact_multipliers, least_terms, sum_lines
from ..cube.labels import number
from ..errors import ConflictError, ConstraintCubeError, SolverError
from ..linear.arrays import Floats, Matrix, absolute, selection_matrix
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, System
from ..linear.tolerances import MULTIPLIER_ZERO
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .iis import FarkasRay, find_iis, is_feasible

MOST = 1_000  # conflicts that are sought
SHOWN = 3  # conflicts that are printed in full
UNITS = sorted((step * 10.0**power for power in range(-6, 7) for step in (1, 5)), reverse=True)


@dataclass(frozen=True)
class Conflict:
    """Figures that cannot all hold, though any fewer can: an irreducible infeasible set (IIS).

    The terms with a positive factor add up to the same cells as those with a negative one, yet
    the first come to at least ``larger`` and the second to at most ``smaller``.

    Attributes:
        terms: Every figure that takes part, known cells too, with its ``kind``, ``name``,
            ``labels``, ``factor`` and ``value``.

    Example:
        >>> import constraintcube as cc
        >>> cube = cc.Cube.from_array([7, float("nan")], {"shop": ["a", "b"]})
        >>> model = cc.Model(cube).add(cube.sum() == 5, name="audit")
        >>> conflict = model.diagnose().conflicts[0]
        >>> conflict.gap, [term.name for term in conflict.constraints]
        (2.0, ['audit'])
    """

    terms: tuple[Term, ...]

    @property
    def constraints(self) -> list[Term]:
        """The added totals and the table's subtotals that take part."""
        return [term for term in self.terms if term.kind in ("constraint", "subtotal")]

    @property
    def limits(self) -> list[Term]:
        """The limits of hidden figures that take part."""
        return [term for term in self.terms if term.kind in ("limit", "prior")]

    @property
    def larger(self) -> float:
        """The least that one side comes to."""
        return float(sum(term.amount for term in self.terms if term.factor > 0))

    @property
    def smaller(self) -> float:
        """The most that the other side comes to."""
        return float(-sum(term.amount for term in self.terms if term.factor < 0))

    @property
    def gap(self) -> float:
        """By how much the two sides differ."""
        return float(sum(term.amount for term in self.terms))

    def __str__(self) -> str:
        lines = [
            f"{number(self.smaller)} against {number(self.larger)}, a gap of {number(self.gap)}"
        ]
        for heading, side in (
            (f"at most {number(self.smaller)}:", [t for t in self.terms if t.factor < 0]),
            (f"at least {number(self.larger)}:", [t for t in self.terms if t.factor > 0]),
        ):
            body = sum_lines(side, signed=False) or ["0  no cell"]
            lines += [f"  {heading}", *(f"    {line}" for line in body)]
        return "\n".join(lines)

    __repr__ = __str__


def find_conflicts(problem: Problem, system: System, engine: Engine) -> list[Conflict]:
    """The conflicts of a system made from the problem's, the largest gap first."""
    return conflicts_of(problem, system, find_iis(system, engine.unhurried(), MOST) or [])


def conflicts_of(problem: Problem, system: System, rays: list[FarkasRay]) -> list[Conflict]:
    """Each ray as an exact sum of labelled figures, the largest gap first."""
    if not rays:
        return []
    totals = np.unique(np.concatenate([ray.totals for ray in rays]))
    at = totals - system.cells
    rows = selection_matrix(totals, system.count, system.divisor[at]) - system.expand(
        system.parts[at]
    )
    conflicts = []
    for ray in rays:
        factors = _factors(system, rows[np.searchsorted(totals, ray.totals)], ray)
        conflicts.append(Conflict(tuple(least_terms(problem, factors))))
    return sorted(conflicts, key=lambda conflict: -conflict.gap)


def _factors(system: System, rows: Matrix, ray: FarkasRay) -> dict[int, Fraction]:
    """The ray as a sum of figures that is zero, with the largest total's factor 1."""
    divisor = system.divisor[ray.totals - system.cells]
    lead = np.argmax(np.abs(ray.factors * divisor))
    rough = ray.factors / abs(ray.factors[lead])
    cancelled = np.abs(rough @ rows) <= MULTIPLIER_ZERO * (np.abs(rough) @ absolute(rows))
    factors = combine(rows, exact_multipliers(rows, rough, {}, cancelled))
    unit = abs(factors.get(int(ray.totals[lead]), exact(1.0)))
    return {figure: factor / unit for figure, factor in factors.items()}


def describe_conflicts(conflicts: Sequence[Conflict]) -> str:
    """The first few conflicts in full, and a count of the rest."""
    parts = [f"Conflict {at}: {each}" for at, each in enumerate(conflicts[:SHOWN], start=1)]
    if (rest := len(conflicts) - SHOWN) > 0:
        more = "or more " if len(conflicts) >= MOST else ""
        parts.append(f"{rest:,} {more}further conflicts are in .conflicts.")
    return "\n".join(parts)


@contextmanager
def raising_conflicts(
    problem: Problem, engine: Engine, *, relaxing: bool = False
) -> Iterator[None]:
    """Turn the finding that there is no solution into an error that says why."""
    try:
        yield
    except Infeasible:
        raise _error(problem, engine.unhurried(), relaxing) from None


def _error(problem: Problem, engine: Engine, relaxing: bool) -> ConstraintCubeError:
    system = problem.system.hard()
    if relaxing:
        system = system.freed(np.flatnonzero(system.level == EXACT))
    conflicts = find_conflicts(problem, system, engine)
    if not conflicts:
        return SolverError(
            "A solver found these constraints impossible, yet no conflict among them can be "
            "proved. Check for weights or coefficients of extreme size."
        )
    advice = "Correct the figures, or relax them with solve(reconcile=True) or a priority."
    if relaxing:
        advice = "Required constraints, known cells and limits are never relaxed. Correct them."
    elif hint := rounding_hint(problem, conflicts, engine):
        advice = hint
    message = f"The constraints cannot all hold.\n{describe_conflicts(conflicts)}\n{advice}"
    return ConflictError(message, conflicts)


def rounding_hint(problem: Problem, conflicts: Sequence[Conflict], engine: Engine) -> str:
    """The option that cures all the conflicts, if rounding can explain them; else nothing."""
    system = problem.system.hard()
    exact = (system.lower == system.upper) & (system.stated_lower == system.stated_upper)
    added = np.arange(system.count) >= problem.variables.count
    kinds = {term.kind for conflict in conflicts for term in conflict.terms}
    # Cells are taken to be rounded only where the table's own subtotals disagree with them.
    in_table = "subtotal" in kinds
    loose = exact & ((problem.printed & in_table) | (added & ("constraint" in kinds)))
    written = (system.lower + problem.offsets)[loose]
    lowest = min(cube.limits[0] for cube in problem.variables.cubes)
    counts = [sum(abs(t.factor) for t in each.terms if loose[t.figure]) for each in conflicts]
    for unit, reach, mode in _roundings(written):
        if any(c.gap > reach * n * (1 + 1e-9) for c, n in zip(conflicts, counts, strict=True)):
            continue
        least = np.where(problem.printed & (system.lower >= 0), lowest, -np.inf)
        low = np.maximum(system.lower[loose] - reach, np.minimum(least, 0)[loose])
        if not is_feasible(system.limited(loose, low, system.upper[loose] + reach), engine):
            continue
        if engine.time_left <= 0:
            break
        cures = [f"rounding={number(unit).replace(',', '')}{mode} on the cube"] * in_table
        cures += [f"tolerance={reach:g} on the added totals"] * ("constraint" in kinds)
        return f"These gaps look like rounding: {' and '.join(cures)} would cure them."
    return ""


def _roundings(figures: Floats) -> list[tuple[float, float, str]]:
    """The coarsest unit of which every figure is a multiple, with how far it may be off."""
    figures = np.unique(np.abs(figures[figures != 0]))
    for unit in UNITS if len(figures) else []:
        steps = figures / unit
        # A unit as large as the figures themselves would excuse any gap.
        if steps[0] > 0.5 and steps[-1] >= 10 and (np.abs(steps - np.rint(steps)) <= 1e-6).all():
            randomly = [(unit, unit, ", rounding_mode='random'")] * (unit in (5, 10))
            return [(unit, unit / 2, ""), *randomly]
    return []
