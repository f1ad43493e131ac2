"""The contract between the methods and the solvers. A backend needs only this module."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

import numpy as np

from ..linear.arrays import Floats, Mask
from ..linear.polytope import Polytope


class Kind(Enum):
    """The classes of problem, named as messages name them."""

    LINEAR = "linear programs"
    SQUARES = "least squares"
    ENTROPY = "entropy"
    INTEGER = "integer programs"


@dataclass(frozen=True)
class Squares:
    """The distance ``sum(weight * (x - centre) ** 2) / 2``. A weight may be zero."""

    centre: Floats
    weight: Floats


@dataclass(frozen=True)
class Entropy:
    """The distance ``sum(x * log(x / centre) - x + centre)``. Every centre is positive."""

    centre: Floats


@dataclass(frozen=True)
class Program:
    """Minimise a linear cost, or else a distance, over a polytope."""

    polytope: Polytope
    cost: Floats | None = None
    distance: Squares | Entropy | None = None
    integer: Mask | None = None

    @property
    def kind(self) -> Kind:
        """The class of problem."""
        if self.distance is not None:
            return Kind.ENTROPY if isinstance(self.distance, Entropy) else Kind.SQUARES
        return Kind.LINEAR if self.integer is None else Kind.INTEGER


class Status(Enum):
    """Why a solver stopped. Whether it has a point to show is a separate matter."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    TIME_LIMIT = "out of time"
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    """A solver's answer.

    At the optimum the objective's gradient is ``matrix.T @ duals`` plus the columns' own
    multipliers, so a dual is positive at a row's lower limit and negative at its upper one.
    """

    status: Status
    point: Floats = None  # type: ignore[assignment]
    duals: Floats = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Solver:
    """An installed solver, and the kinds of problem that it solves.

    Programs reach it scaled so that their largest values are near ``magnitude``, or unscaled
    if that is None.
    """

    name: str
    kinds: frozenset[Kind]
    magnitude: float | None = 2.0**4


class Handle(Protocol):
    """A program held by a solver, ready to be solved again from where it stopped."""

    def solve(
        self,
        *,
        cost: Floats | None = None,
        rows: tuple[Floats, Floats] | None = None,
        time_limit: float = np.inf,
    ) -> Result:
        """Solve, after replacing the cost or the rows' limits if they are given.

        New limits are finite, or equal to each other, wherever the first ones were.
        """


class Backend(Protocol):
    """A translator from programs to one modelling library or solver."""

    def solvers(self) -> Sequence[Solver]:
        """The installed solvers, the preferred one first."""

    def open(self, program: Program, solver: str) -> Handle:
        """Hand a program to one of the solvers."""
