"""Diagnose a problem with unlabeled records, or extremes that need a choice of cell."""

from dataclasses import replace

import numpy as np

from ..bounds.queries import RangeSolver
from ..bounds.ranges import RangeOptions
from ..conflicts.diagnosis import Diagnosis, diagnose
from ..errors import ConflictError, InputError
from ..solving.engine import Engine
from .queries import MilpRangeSolver


def diagnose_choices(bounder: MilpRangeSolver, engine: Engine) -> Diagnosis:
    """The relaxation's diagnosis, corrected by what the choices rule out."""
    problem, system = bounder.problem, bounder.system
    relaxed = diagnose(RangeSolver(problem, system), engine)
    pooled = slice(problem.starts[len(problem.given)], None)
    implied = np.count_nonzero(system.has_limits(pooled))
    count = relaxed.constraints - int(implied) + bounder.question.alternatives.groups
    relaxed = replace(relaxed, constraints=count)
    if relaxed.conflicts:
        return relaxed
    try:
        spans = bounder.of_figures(np.flatnonzero(problem.variables.missing), RangeOptions(engine))
    except ConflictError as error:
        if not error.conflicts:
            raise
        return replace(relaxed, scenario="over", pinned=0, conflicts=error.conflicts)
    pinned = spans.upper - spans.lower <= bounder.noise(spans)
    if not (bounder.ranges.possible and (pinned.all() or (spans.tight & ~pinned).any())):
        raise InputError(
            "This model has too many choices to tell whether they leave one answer, many or none. "
            "The totals do not conflict as linear constraints. Use solve to look for an answer, "
            "and bounds with a time_limit for ranges."
        )
    return replace(relaxed, scenario="ideal" if pinned.all() else "under", pinned=int(pinned.sum()))
