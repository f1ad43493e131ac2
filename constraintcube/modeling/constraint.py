"""Constraints: what comparing two expressions gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..display.algebra import algebra, listed, with_limits
from ..errors import InputError
from ..linear.arrays import Floats, Ints

if TYPE_CHECKING:
    from .expression import Linear


@dataclass(frozen=True, eq=False)
class Rows:
    """``lower <= expression <= upper``, one figure for each group of the expression.

    With ``starts``, the rows fall into runs that begin there, and one row of each run must hold.
    """

    expression: Linear
    lower: Floats
    upper: Floats
    starts: Ints | None = None

    @property
    def size(self) -> int:
        """How many single figures the rows state."""
        return len(self.lower) if self.starts is None else len(self.starts) - 1

    def line(self, row: int) -> str:
        """One row as labelled algebra."""
        text = with_limits(algebra(self.expression, row), self.lower[row], self.upper[row])
        if self.starts is None:
            return text
        first, last = row in self.starts, row + 1 in self.starts
        return text if first and last else f"{'either' if first else 'or'} {text}"


@dataclass(frozen=True, eq=False)
class Constraint:
    """A statement about a cube, to be given to ``Model.add``. Join two with ``&``.

    Example:
        >>> from constraintcube import Cube
        >>> cube = Cube.from_array([4, np.nan], {"store": ["a", "b"]}, measure="units")
        >>> cube.sum().between(5, 9)
        <Constraint 5 <= sum() <= 9, 1 figure>
          5 <= units[a] + units[b] <= 9
    """

    text: str
    rows: tuple[Rows, ...]

    @property
    def size(self) -> int:
        """How many single figures the constraint states."""
        return sum(rows.size for rows in self.rows)

    @property
    def unmatched(self) -> int:
        """How many groups had no figure, and so are unconstrained."""
        return int(np.max([rows.expression.groups.unmatched for rows in self.rows], initial=0))

    def __and__(self, other: Constraint) -> Constraint:
        if not isinstance(other, Constraint):
            raise InputError("& joins two constraints, each in parentheses.")
        return Constraint(f"{self.text} and {other.text}", self.rows + other.rows)

    def __bool__(self) -> bool:
        raise InputError(
            "A constraint is neither true nor false: pass it to Model.add. In place of "
            "`low <= expression <= high`, which would lose one half, write "
            "`expression.between(low, high)`."
        )

    def __repr__(self) -> str:
        heading = f"<Constraint {self.text}, {self.size:,} figure{'s' * (self.size != 1)}>"
        parts = (listed("", rows.expression.groups, rows.line) for rows in self.rows)
        return heading + "".join(parts)
