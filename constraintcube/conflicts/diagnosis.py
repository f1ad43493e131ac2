"""Whether the constraints determine the missing cells, leave room, or disagree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..bounds.queries import RangeSolver
from ..bounds.ranges import RangeOptions
from ..display.html import block, card
from ..errors import counted
from ..linear.arrays import Mask
from ..linear.system import EXACT, System
from ..solving.engine import Engine
from .conflict import Conflict, describe_conflicts, find_conflicts, rounding_hint


@dataclass(frozen=True)
class Diagnosis:
    """The state of a model's exact constraints. Soft ones play no part.

    Attributes:
        scenario: ``"ideal"`` if every missing cell has one possible value, ``"under"`` if some
            have more, and ``"over"`` if the constraints conflict.
        missing: How many finest cells are missing.
        constraints: How many single figures of the constraints touch a missing cell.
        pinned: How many missing cells have one possible value; 0 under a conflict.
        conflicts: The irreducible conflicting sets, the largest gap first.
        hint: The rounding that would cure the conflicts, if that is what they look like.
    """

    scenario: str
    missing: int
    constraints: int
    pinned: int
    conflicts: list[Conflict]
    hint: str = ""

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure of each conflict."""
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
        return f"Under-constrained: {counts}, {counted(self.pinned, 'cell')} pinned exactly."

    __repr__ = __str__

    def _repr_html_(self) -> str:
        heading, _, conflicts = str(self).partition("\n")
        return card(*heading.split(" ", 1), block(conflicts))


def diagnose(bounder: RangeSolver, engine: Engine) -> Diagnosis:
    """Look for conflicts; failing those, count the cells that are pinned."""
    problem, system = bounder.problem, bounder.system
    missing = problem.variables.missing
    counts = int(np.count_nonzero(missing)), _touching(system, missing)
    if conflicts := find_conflicts(problem, system, engine):
        hint = rounding_hint(problem, conflicts, engine)
        return Diagnosis("over", *counts, 0, conflicts, hint)
    spans = bounder.of_figures(cells := np.flatnonzero(missing), RangeOptions(engine))
    pinned = int(np.count_nonzero(bounder.pinned(cells, spans)))
    return Diagnosis("ideal" if pinned == counts[0] else "under", *counts, pinned, [])


def _touching(system: System, missing: Mask) -> int:
    touches = system.sizes(missing.astype(float)) > 0
    limited = (system.has_limits() & (system.level <= EXACT))[system.cells :]
    return int(np.count_nonzero(touches & limited))
