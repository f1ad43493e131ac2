"""Whether the constraints determine the missing cells, leave room, or disagree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..bounds.queries import RangeSolver
from ..bounds.ranges import RangeOptions
from ..display.html import block, card
from ..errors import counted
from ..linear.arrays import Mask
from ..linear.system import EXACT, System
from ..solving.progress import Progress
from .conflict import (
    MOST,
    Conflict,
    conflicts_of,
    describe_conflicts,
    raising_conflicts,
    rounding_hint,
)
from .iis import STAGES, find_iis

COUNTED_AT_ONCE = 200  # missing cells up to which a printed diagnosis counts the pinned ones
SAMPLE = 3  # cells whose ranges are tried before all, for one that is not pinned

# Given whether to try every cell: how many are proved pinned, and whether any is proved not.
type PinCount = Callable[[bool], tuple[int, bool]]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The state of a model's exact constraints. Soft ones play no part.

    Making one costs a feasibility check. ``scenario`` and ``pinned`` need ranges, and compute
    them when they are first read, each within ``time_limit``.

    Attributes:
        missing: How many finest cells are missing.
        constraints: How many single figures of the constraints touch a missing cell.
        conflicts: The irreducible conflicting sets, the largest gap first.
        consistent: Whether the constraints can all hold; None if time ran out first.
        hint: The rounding that would cure the conflicts, if that is what they look like.

    Example:
        >>> import constraintcube as cc
        >>> cube = cc.Cube.from_array([7, float("nan")], {"shop": ["a", "b"]})
        >>> diagnosis = cc.Model(cube).add(cube.sum() == 9).diagnose()
        >>> diagnosis.consistent, diagnosis.scenario, diagnosis.pinned
        (True, 'ideal', 1)
    """

    missing: int
    constraints: int
    conflicts: list[Conflict]
    consistent: bool | None
    hint: str = ""
    _count: PinCount | None = None

    @cached_property
    def scenario(self) -> str:
        """``"ideal"`` if every missing cell has one possible value, ``"under"`` if some have more,
        ``"over"`` if the constraints conflict, and ``"undecided"`` if time ran out first."""
        if not self.consistent:
            return "over" if self.conflicts else "undecided"
        if (self._count and self._count(False)[1]) or self._counted[1]:
            return "under"
        return "ideal" if self.pinned == self.missing else "undecided"

    @property
    def pinned(self) -> int:
        """How many missing cells are proved to have one possible value; 0 under a conflict."""
        return self._counted[0]

    @cached_property
    def _counted(self) -> tuple[int, bool]:
        return self._count(True) if self._count and self.consistent else (0, False)

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure of each conflict.

        Returns:
            The columns ``conflict`` (from 1), ``gap``, ``kind``, ``name``, ``labels``, ``factor``
            and ``value``. It is empty if there is no conflict.
        """
        columns = ["conflict", "gap", "kind", "name", "labels", "factor", "value"]
        rows = [
            (at, gap, term.kind, term.name, term.labels, float(term.factor), term.value)
            for at, conflict in enumerate(self.conflicts, start=1)
            for gap in [conflict.gap]
            for term in conflict.terms
        ]
        return pd.DataFrame(rows, columns=columns)

    def __str__(self) -> str:
        counts = (
            f"{counted(self.missing, 'missing cell')}, {counted(self.constraints, 'constraint')}"
        )
        if self.scenario == "over":
            heading = f"Over-constrained: {counts}, {counted(len(self.conflicts), 'conflict')}."
            return "\n".join(filter(None, [heading, describe_conflicts(self.conflicts), self.hint]))
        if self.scenario == "ideal":
            return f"Ideal: {counts}. Every missing cell has one possible value."
        if self.scenario == "undecided":
            found = "No conflict" if self.consistent else "No conflict so far"
            return f"Undecided: {counts}. {found}; allow a longer time_limit to learn more."
        if self.missing > COUNTED_AT_ONCE and "_counted" not in vars(self):
            return f"Under-constrained: {counts}, no conflict."
        return f"Under-constrained: {counts}, {counted(self.pinned, 'cell')} pinned exactly."

    __repr__ = __str__

    def _repr_html_(self) -> str:
        heading, _, conflicts = str(self).partition("\n")
        return card(*heading.split(" ", 1), block(conflicts))


def diagnose(solver: RangeSolver, options: RangeOptions) -> Diagnosis:
    """Look for conflicts, and leave the pinned cells to be counted on demand."""
    problem, system, engine = solver.problem, solver.system, options.engine
    missing, seconds = problem.variables.missing, engine.time_left
    counts = int(np.count_nonzero(missing)), _touching(system, missing)
    with Progress(STAGES + 1, options.progress, "Conflicts") as progress:
        rays = find_iis(system, engine, MOST, progress)
        conflicts = conflicts_of(problem, system, rays or [])
        progress.advance(STAGES + 1)
    if conflicts:
        return Diagnosis(*counts, conflicts, False, rounding_hint(problem, conflicts, engine))
    if problem.variables.units.any():  # a range with no grid point in it raises
        solver.of_figures(np.flatnonzero(missing), replace(options, refine=False))
    count = partial(_count_pinned, solver, options, seconds)
    return Diagnosis(*counts, [], None if rays is None else True, "", count)


def _count_pinned(
    solver: RangeSolver, options: RangeOptions, seconds: float, every: bool
) -> tuple[int, bool]:
    """A ``PinCount``, over every missing cell or over the few that look widest."""
    options = replace(options, engine=options.engine.unhurried().within(seconds))
    cells = np.flatnonzero(solver.problem.variables.missing)
    with raising_conflicts(solver.problem, options.engine):
        if not every:
            rough = solver.of_figures(cells, replace(options, refine=False))
            cells = cells[np.argsort(rough.lower - rough.upper, kind="stable")[:SAMPLE]]
        found = solver.of_figures(cells, options)
    pinned = solver.pinned(cells, found)
    return int(np.count_nonzero(pinned)), bool((found.tight & ~pinned).any())


def known_count(pinned: int, varies: bool, _: bool) -> tuple[int, bool]:
    """With its first two arguments bound, the ``PinCount`` of cells that are counted already."""
    return pinned, varies


def _touching(system: System, missing: Mask) -> int:
    touches = system.sizes(missing.astype(float)) > 0
    limited = (system.has_limits() & (system.level <= EXACT))[system.cells :]
    return int(np.count_nonzero(touches & limited))
