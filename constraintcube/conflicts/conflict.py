"""Conflicts in the user's labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..bounds.exact import Term, combine, exact, exact_multipliers, least_terms, sum_lines
from ..cube.labels import number
from ..errors import ConflictError, ConstraintCubeError, SolverError
from ..linear.arrays import Matrix, absolute, selection_matrix
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, System
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .iis import FarkasRay, find_iis
from .rounding import rounding_hint

MOST = 1_000  # conflicts that are sought
SHOWN = 3  # conflicts that are printed in full


@dataclass(frozen=True)
class Conflict:
    """Figures that cannot all hold, though any fewer of them can.

    The terms with a positive factor add up to the same cells as those with a negative one, yet
    the first come to at least ``larger`` and the second to at most ``smaller``.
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
    clashes = find_iis(system, engine, MOST)
    if not clashes:
        return []
    totals = np.unique(np.concatenate([clash.totals for clash in clashes]))
    at = totals - system.cells
    rows = selection_matrix(totals, system.count, system.divisor[at]) - system.expand(
        system.parts[at]
    )
    conflicts = []
    for clash in clashes:
        factors = _factors(system, rows[np.searchsorted(totals, clash.totals)], clash)
        conflicts.append(Conflict(tuple(least_terms(problem, factors))))
    return sorted(conflicts, key=lambda conflict: -conflict.gap)


def _factors(system: System, rows: Matrix, clash: FarkasRay) -> dict[int, Fraction]:
    """The clash as a sum of figures that is zero, with the largest total's factor 1."""
    divisor = system.divisor[clash.totals - system.cells]
    lead = np.argmax(np.abs(clash.factors * divisor))
    rough = clash.factors / abs(clash.factors[lead])
    cancelled = np.abs(rough @ rows) <= 1e-9 * (np.abs(rough) @ absolute(rows))
    factors = combine(rows, exact_multipliers(rows, rough, {}, cancelled))
    unit = abs(factors.get(int(clash.totals[lead]), exact(1.0)))
    return {figure: factor / unit for figure, factor in factors.items()}


def describe_conflicts(conflicts: Sequence[Conflict]) -> str:
    """The first few conflicts in full, and a count of the rest."""
    parts = [f"Conflict {at}: {each}" for at, each in enumerate(conflicts[:SHOWN], start=1)]
    if (rest := len(conflicts) - SHOWN) > 0:
        more = "or more " if len(conflicts) >= MOST else ""
        parts.append(f"{rest:,} {more}further conflicts are in .conflicts.")
    return "\n".join(parts)


@contextmanager
def raising_conflicts(problem: Problem, engine: Engine, *, bending: bool = False) -> Iterator[None]:
    """Turn the finding that there is no solution into an error that says why."""
    try:
        yield
    except Infeasible:
        raise _error(problem, engine.unhurried(), bending) from None


def _error(problem: Problem, engine: Engine, bending: bool) -> ConstraintCubeError:
    system = problem.system.hard()
    if bending:
        system = system.freed(np.flatnonzero(system.level == EXACT))
    conflicts = find_conflicts(problem, system, engine)
    if not conflicts:
        return SolverError(
            "A solver found these constraints impossible, yet no conflict among them can be "
            "proved. Check for weights or coefficients of extreme size."
        )
    advice = "Correct the figures, or let them bend with solve(reconcile=True) or a priority."
    if bending:
        advice = "Required constraints, known cells and limits never bend. Correct or relax them."
    elif hint := rounding_hint(problem, [conflict.terms for conflict in conflicts], engine):
        advice = hint
    message = f"The constraints cannot all hold.\n{describe_conflicts(conflicts)}\n{advice}"
    return ConflictError(message, conflicts)
