"""Find a small set of constraints that no integer choice meets, though the LP relaxation does."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..bounds.exact import SHOWN, Term
from ..display.algebra import with_limits
from ..errors import ConflictError, listing
from ..linear.arrays import Ints, mask_of
from ..linear.propagation import Infeasible
from ..solving.engine import Engine
from .formulation import DiscreteProblem, Formulation
from .milp import solve_milp

TIME_LIMIT = 5.0  # seconds spent on making the set of constraints small


@dataclass(frozen=True)
class IntegerConflict:
    """Constraints that no choice meets. No sum proves it, so there is no ``gap``.

    ``records`` names the rows of the unlabeled records that the constraints cover.
    """

    terms: tuple[Term, ...]
    records: tuple[object, ...]
    gap: float = np.nan

    @property
    def constraints(self) -> list[Term]:
        """The added totals and the table's subtotals that take part."""
        return list(self.terms)

    def __repr__(self) -> str:
        rows = f"row{'s' * (len(self.records) > 1)} {listing(self.records)}"
        if not self.terms:
            return f"there are too few cells with no row for {rows} to have one each"
        heading = f"no {f'labelling of {rows}' if self.records else 'choice of cell'} meets"
        lines = list(dict.fromkeys(map(_line, self.terms)))
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"and {len(lines) - SHOWN:,} more"]
        return "\n  ".join([heading, *lines])


def _line(term: Term) -> str:
    if np.isinf(term.lower) and np.isinf(term.upper):  # an extreme, whose name states it in full
        return term.title
    return with_limits(term.title if term.labels else f"({term.name})", term.lower, term.upper)


def integer_conflict_error(discrete: DiscreteProblem, engine: Engine) -> ConflictError:
    """The error for an infeasible problem, with as few constraints as time allows."""
    engine, either = engine.default().unhurried().within(TIME_LIMIT), discrete.alternatives
    needed = np.append(discrete.totals, either.figures[np.diff(either.group, prepend=-1) > 0])
    # A deletion filter: drop ever smaller runs of constraints while the rest stay infeasible.
    step = len(needed)
    while step and engine.time_left > 0:
        for run in np.array_split(needed, max(len(needed) // step, 1)):
            if engine.time_left > 0 and _infeasible(fewer := discrete.freed(run), engine):
                discrete, needed = fewer, needed[~np.isin(needed, run)]
        step //= 2
    conflict = IntegerConflict(_terms(discrete, needed), _records(discrete, needed))
    advice = "Correct the figures, give them a tolerance, or relax them with reconcile=True."
    if not len(needed):
        advice = "Pass duplicates='sum' if records may share a cell."
    return ConflictError(f"The constraints cannot all hold: {conflict}\n{advice}", [conflict])


def _infeasible(discrete: DiscreteProblem, engine: Engine) -> bool:
    try:
        return solve_milp(Formulation(discrete, engine).space, None, engine.share(0.25)).infeasible
    except Infeasible:
        return True


def _terms(discrete: DiscreteProblem, figures: Ints) -> tuple[Term, ...]:
    problem, system = discrete.problem, discrete.system
    lower, upper = (end[figures] + problem.offsets[figures] for end in (system.lower, system.upper))
    kinds = np.where(figures < problem.variables.count, "subtotal", "constraint").tolist()
    rows = zip(kinds, *problem.names(figures), lower, upper, figures.tolist(), strict=True)
    return tuple(
        Term(kind, name, labels, Fraction(1), low if np.isfinite(low) else high, low, high, at)
        for kind, name, labels, low, high, at in rows
    )


def _records(discrete: DiscreteProblem, figures: Ints) -> tuple[object, ...]:
    cube, system = discrete.problem.variables.cubes[0], discrete.system
    if (unlabeled := cube.unlabeled) is None:
        return ()
    rows = unlabeled.rows
    if len(figures):
        cells = system.cells_under(np.append(figures, discrete.alternatives.figures)).indices
        rows = rows[(unlabeled.reach @ mask_of(cells, system.cells) > 0)[unlabeled.pattern]]
    return tuple(cube.frame.index[rows].tolist())
