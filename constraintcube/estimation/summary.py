"""What an estimate says of itself: how it was reached, and which totals it misses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..linear.arrays import Floats, Mask, mask_of
from ..modeling.added import priority_name
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .estimate import Estimate


@dataclass(frozen=True)
class Info:
    """How an estimate was reached. ``info["method"]`` works as ``info.method`` does.

    Attributes:
        method: The method used, which for ``"auto"`` depends on the data.
        prior: The prior used, if any.
        backend, solver: Who solved the main problem.
        residual: The most by which a total is missed, relative to its size, ``violations`` aside.
        untouched: How many missing cells no constraint touches.
        side_problems: Who solved which other kinds of problem on the way.
        proven: After ``reconcile="fewest"``, whether no smaller set of figures would serve.
        tied: After ``reconcile="fewest"``, whether another set is as small; None if unknown.
        out_of_time: Whether ``time_limit`` left no time to learn a prior, so a simpler one served.

    Example:
        >>> import constraintcube as cc
        >>> cube = cc.Cube.from_array([7, float("nan"), float("nan")], {"shop": ["a", "b", "c"]})
        >>> info = cc.Model(cube).add(cube.sum() == 11).solve("least_squares").info
        >>> info.method, info.backend, info.residual
        ('least_squares', 'native', 0.0)
    """

    method: str
    prior: str | None
    backend: str
    solver: str
    residual: float
    untouched: int
    side_problems: tuple[str, ...]
    proven: bool | None = None
    tied: bool | None = None
    out_of_time: bool = False

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def info_of(problem: Problem, estimate: Estimate, violated: Mask, engine: Engine) -> Info:
    """The residual is that of the cells as they add up, whatever the solver reported."""
    system = problem.system
    cells, kind = system.cells, estimate.choice.program.kind
    sums = system.values(estimate.cells)
    excess = np.maximum(system.lower - sums, sums - system.upper)[cells:]
    relative = excess / system.sizes(np.abs(estimate.cells)).clip(1)
    limited = system.has_limits(slice(cells, None))
    touched = mask_of(system.expand(system.parts[limited]).indices, cells)
    backend, solver = engine.for_side(kind).choose(kind)
    others = (used for used in engine.used if used != (kind, backend, solver.name))
    ties = [search.tied for search in estimate.searches]
    return Info(
        estimate.method,
        ", ".join(dict.fromkeys(each.name for each in estimate.priors if each.name)) or None,
        backend,
        solver.name,
        float(relative[~violated[cells:]].max(initial=0)),
        int(np.count_nonzero(problem.variables.missing & ~touched)),
        tuple(f"{kind.value}: {backend}/{solver}" for kind, backend, solver in others),
        all(search.proven for search in estimate.searches) if ties else None,
        any(ties) or (None if None in ties or not ties else False),
        any(each.out_of_time for each in estimate.priors),
    )


def violations_of(problem: Problem, values: Floats, violated: Mask) -> pd.DataFrame:
    """A row for each violated figure, in the terms in which the user wrote it."""
    figures = np.flatnonzero(violated)
    system, offsets, achieved = problem.system, problem.offsets[figures], values[figures]
    target = achieved.clip(system.stated_lower[figures], system.stated_upper[figures])
    names, labels = problem.names(figures)
    return pd.DataFrame(
        {
            "constraint": pd.array(names, dtype="str"),
            "labels": pd.array(labels, dtype="str"),
            "target": target + offsets,
            "achieved": achieved + offsets,
            "residual": target - achieved,
            "priority": pd.array(list(map(priority_name, system.level[figures].tolist())), "str"),
            "weight": system.weight[figures],
        }
    )
