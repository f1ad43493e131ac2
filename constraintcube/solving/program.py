"""The contract between the methods and the solvers. A backend needs only this module."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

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
    """Minimise a linear cost, or else a distance, over a polytope.

    Attributes:
        polytope: ``row_lower <= matrix @ x <= row_upper`` and ``lower <= x <= upper``. The matrix
            is a ``scipy.sparse.csr_array``. Limits may be infinite, and rows may be redundant.
        cost: The objective of a linear or integer program.
        distance: The objective of the other kinds.
        integer: Which columns must be whole numbers.

    Example:
        The shortest x with x[0] + x[1] = 2:

        >>> from scipy.sparse import csr_array
        >>> from constraintcube.solving.engine import load_backend
        >>> two, zeros = np.array([2.0]), np.zeros(2)
        >>> line = Polytope(csr_array([[1.0, 1.0]]), two, two, zeros, zeros + np.inf, 0 * two)
        >>> program = Program(line, distance=Squares(centre=zeros, weight=zeros + 1))
        >>> result = load_backend("native").open(program, "newton").solve()
        >>> result.status.name, result.point.round(6).tolist(), result.duals.round(6).tolist()
        ('OPTIMAL', [1.0, 1.0], [1.0])
    """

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

    Attributes:
        status: Why the solver stopped.
        point: A value for each column, or None.
        duals: A value for each row, or None. An optimum needs them, but for integer programs.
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

    def solve(self, *, cost: Floats | None = None, time_limit: float = np.inf) -> Result:
        """Solve the program.

        Args:
            cost: Replaces the linear cost, for this call and later ones.
            time_limit: Seconds, counted from the start of this call and for this call only.

        Returns:
            The status, with any point and duals. A solver's failure is a status, not an error.
        """


class Backend(Protocol):
    """A translator from programs to one modelling library or solver."""

    def solvers(self) -> Sequence[Solver]:
        """The installed solvers, the preferred one first."""

    def open(self, program: Program, solver: str, /, **options: Any) -> Handle:
        """Hand a program to one of the solvers.

        Args:
            program: Of a kind that the solver lists, and scaled to its ``magnitude``.
            solver: The name of one of ``solvers()``.
            options: The user's ``solver_options``, which override the backend's own settings.

        Raises:
            Exception: Any, here or in the first ``solve``, for an option that the solver refuses.
                The user sees it as an ``InputError``.
        """


def sample_program(kind: Kind) -> Program:
    """A program of a kind over x[0] + x[1] = 2 and x >= 0."""
    two, zeros, ones = np.array([2.0]), np.zeros(2), np.ones(2)
    line = Polytope(csr_array(ones[None]), two, two, zeros, zeros + np.inf, 0 * two)
    if kind in (Kind.LINEAR, Kind.INTEGER):
        return Program(
            line, np.array([1.0, 2.0]), integer=ones > 0 if kind is Kind.INTEGER else None
        )
    return Program(
        line, distance=Squares(zeros, ones) if kind is Kind.SQUARES else Entropy(2 * ones)
    )
