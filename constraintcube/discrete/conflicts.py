"""Why no choice meets the constraints, when a mixture of choices would."""

import time
from dataclasses import dataclass, replace
from fractions import Fraction
from math import nan

import numpy as np

from ..bounds.exact import SHOWN, Term
from ..display.algebra import with_limits
from ..errors import ConflictError, listing
from ..linear.arrays import Ints, mask_of
from ..linear.propagation import Infeasible
from ..solving.engine import Engine
from .formulation import DiscreteProblem, formulate
from .milp import solve_milp

TIME_LIMIT = 5.0  # seconds spent on making the set of constraints small


@dataclass(frozen=True)
class IntegerConflict:
    """Constraints that no choice meets. No sum proves it, so there is no ``gap``.

    ``records`` names the rows of the unlabeled records that the constraints cover.
    """

    terms: tuple[Term, ...]
    records: tuple[object, ...]
    gap: float = nan

    @property
    def constraints(self) -> list[Term]:
        """The added totals and the table's subtotals that take part."""
        return list(self.terms)

    def __str__(self) -> str:
        rows = f"row{'s' * (len(self.records) > 1)} {listing(self.records)}"
        if not self.terms:
            return f"there are too few cells with no row for {rows} to have one each"
        heading = f"no {f'labelling of {rows}' if self.records else 'choice of cell'} meets"
        lines = list(dict.fromkeys(map(_line, self.terms)))
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"and {len(lines) - SHOWN:,} more"]
        return "\n  ".join([heading, *lines])

    __repr__ = __str__


def _line(term: Term) -> str:
    if np.isinf(term.lower) and np.isinf(term.upper):  # an extreme, whose name says all
        return term.title
    return with_limits(term.title if term.labels else f"({term.name})", term.lower, term.upper)


def integer_conflict_error(discrete: DiscreteProblem, engine: Engine) -> ConflictError:
    """The error for a question that has no answer, with as few constraints as time allows."""
    problem, system, disjunctions = discrete.problem, discrete.system, discrete.alternatives
    engine = replace(engine.default(), deadline=time.time() + TIME_LIMIT)
    totals = np.arange(system.cells, problem.starts[len(problem.given)])
    totals = totals[system.has_limits(totals)]
    needed = np.append(
        totals, disjunctions.figures[np.unique(disjunctions.group, return_index=True)[1]]
    )
    # A deletion filter: drop ever smaller runs of constraints while the rest stay impossible.
    step = len(needed)
    while step and engine.time_left > 0:
        for run in np.array_split(needed, max(len(needed) // step, 1)):
            if engine.time_left > 0 and _impossible(fewer := discrete.freed(run), engine):
                discrete, needed = fewer, needed[~np.isin(needed, run)]
        step //= 2
    conflict = IntegerConflict(_terms(discrete, needed), _records(discrete, needed))
    advice = "Correct the figures, give them a tolerance, or let them bend with reconcile=True."
    if not len(needed):
        advice = "Pass duplicates='sum' if records may share a cell."
    return ConflictError(f"The constraints cannot all hold: {conflict}\n{advice}", [conflict])


def _impossible(discrete: DiscreteProblem, engine: Engine) -> bool:
    engine = replace(engine, deadline=time.time() + engine.time_left / 4)
    try:
        space = formulate(discrete, engine).space
    except Infeasible:
        return True
    return solve_milp(space, np.zeros(len(space.integer)), engine).impossible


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
