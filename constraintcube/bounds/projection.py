"""Show that cells reach their limits, by projection instead of pivoting.

In a well-connected cube nearly every cell does, and the work is to exhibit a point where it is
so. From a point deep inside the polytope, the shortest move that takes one cell to its limit and
keeps the rows is a column of a projection matrix. Cells that the move would push too far are held
at their limits as well, and a few such rounds nearly always end at a feasible point.

Where they do not, the rows in which cells were held are those that stand in the way. An LP over
those rows alone gives a tighter limit, and the move is sought again.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    entry_rows,
    scaled_rows,
    selection_matrix,
    squared,
    with_data,
)
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.progress import Progress
from .active_set import reach_limits
from .basis import compressed
from .objectives import BoundResult, Objectives
from .precision import Precision
from .simplex import Simplex

CHUNK = 100  # objectives between looks at the clock, and at whether the method suits the table
MOST_FAILURES = 0.5  # the share of objectives left open at which it does not
CUT_ROUNDS = 6
NEWTON_STEPS = 25
SINGULAR = 1e-9  # a pivot of AA' below this, in rows of length 1, marks a dependent row


class Projection:
    """Finds witnesses for objectives that are single columns or their negatives."""

    def __init__(self, precision: Precision) -> None:
        polytope = precision.polytope
        point = _centre(polytope)
        # Moves are measured in a unit that shrinks towards a column's limits. With a power of
        # 1/2 more narrow columns get in the way; with 1 the inverse loses too many digits.
        unit = _room(polytope, point) ** 0.75
        matrix = with_data(polytope.matrix, polytope.matrix.data * unit[polytope.matrix.indices])
        norms = np.sqrt(squared(matrix).sum(axis=1))
        matrix = scaled_rows(matrix, 1 / norms)
        self._inverse = _inverse(matrix)
        for _ in range(2):
            lack = (polytope.row_lower - polytope.matrix @ point) / norms
            point = point + unit * (matrix.T @ (self._inverse @ lack))
        point = point.clip(polytope.lower, polytope.upper)
        self._feasible = not precision.violated(point).any()
        self._columns, self._allowed = compressed(matrix.tocsc()), precision.rows / norms
        self._polytope, self._point, self._unit = polytope, point, unit
        self._bound = np.append(polytope.lower, -polytope.upper)
        self._near = precision.columns / unit
        self._reached = np.zeros(len(self._bound), dtype=bool)

    def minimise(self, objectives: Objectives, engine: Engine, progress: Progress) -> BoundResult:
        """Each objective's bound, and whether a move reaches it."""
        sides = objectives.matrix.indices + len(self._near) * (objectives.matrix.data < 0)
        self._bound[sides] = np.maximum(self._bound[sides], objectives.bound)
        # Upper limits come first, as each of their points puts other cells at their lower ones.
        order, failures = np.sort(sides)[::-1].astype(np.int64), 0
        for done in range(0, len(order) * self._feasible, CHUNK):
            if engine.time_left <= 0 or progress.stopped or failures > MOST_FAILURES * done:
                break
            failures += self._settle(order[done : done + CHUNK], engine, progress)
        return BoundResult(self._bound[sides], self._reached[sides], self._feasible)

    def _settle(self, sides: Ints, engine: Engine, progress: Progress) -> int:
        """Alternate between moves and tighter bounds, and count the sides that stay open."""
        count, rows = len(sides), np.zeros((len(sides), len(self._allowed)), dtype=bool)
        for _ in range(CUT_ROUNDS):
            lower, negated = np.split(self._bound, 2)
            limits = ((np.stack([lower, -negated]) - self._point) / self._unit).ravel()
            binding, arrays = np.zeros(rows.shape, np.int16), (limits, self._near, self._allowed)
            reach_limits(self._columns, self._inverse, *arrays, sides, self._reached, binding)
            # Rows with one held column mostly just cross those that matter, and are tried last.
            binding[rows] = 0
            more = binding > (binding > 1).any(axis=1, keepdims=True)
            left = ~self._reached[sides] & more.any(axis=1)
            count -= int(np.count_nonzero(~self._reached[sides] & ~left))
            sides, rows = sides[left], (rows | more)[left]
            if not len(sides):
                break
            self._bound[sides] = self._relaxed_bounds(sides, rows, engine, progress.muted())
        progress.advance(count - len(sides))
        return CHUNK - count + len(sides)

    def _relaxed_bounds(
        self, sides: Ints, rows: Mask, engine: Engine, progress: Progress
    ) -> Floats:
        """The bound of each side under only its own ``rows``. These small LPs are solved as one."""
        polytope, width, (owner, row) = self._polytope, len(self._near), np.nonzero(rows)
        chosen = polytope.rows(row)
        own = np.arange(len(sides)) * width + sides % width
        keys = np.append(own, owner[entry_rows(chosen.matrix)] * width + chosen.matrix.indices)
        keys, place = np.unique(keys, return_inverse=True)
        entries = chosen.matrix.data, place[len(own) :], chosen.matrix.indptr
        apart = replace(chosen, matrix=sparse.csr_array(entries, shape=(len(row), len(keys))))
        apart = apart.with_bounds(self._bound[keys % width], -self._bound[keys % width + width])
        matrix = selection_matrix(place[: len(own)], len(keys), np.where(sides < width, 1.0, -1.0))
        objectives = Objectives(matrix, np.arange(len(sides)), self._bound[sides])
        return Simplex(Precision(apart)).minimise(objectives, engine, progress, persist=True).bound


def _room(polytope: Polytope, point: Floats) -> Floats:
    """About the distance of each column from its nearer limit, and never quite zero."""
    width = polytope.upper - polytope.lower
    room: Floats = (point - polytope.lower) * (polytope.upper - point) / width
    return room.clip(1e-9 * width)


def _centre(polytope: Polytope) -> Floats:
    """A point far from the limits that nearly meets the rows: the one of most entropy.

    Each column is a logistic function of its dual price, and Newton's method finds the duals.
    """
    matrix, width = polytope.matrix, polytope.upper - polytope.lower
    transposed = matrix.T.tocsr()
    price, square = np.zeros(len(width)), (polytope.shape[0],) * 2
    for _ in range(NEWTON_STEPS):
        point: Floats = polytope.lower + width / (1 + np.exp(-price))
        room, lack = _room(polytope, point), polytope.row_lower - matrix @ point
        scale = 1 / np.sqrt(squared(matrix) @ room)

        def product(y: Floats, room: Floats = room, scale: Floats = scale) -> Any:
            return scale * (matrix @ (room * (transposed @ (scale * y)))) + SINGULAR * y

        normal = LinearOperator(square, product, dtype=float)
        step = transposed @ (scale * cg(normal, scale * lack, rtol=0.03, maxiter=200)[0])
        if (largest := np.abs(step).max()) < 0.2:
            break
        price += step * min(1, 3 / largest)
    return point


def _inverse(matrix: Matrix) -> Floats:
    """The inverse of AA', with zeros for the rows that follow from others."""
    factor, order, rank, _ = lapack.dpstrf((matrix @ matrix.T).toarray(order="F"), SINGULAR, 0, 1)
    part = np.triu(lapack.dpotri(factor[:rank, :rank])[0])
    inverse = np.zeros(factor.shape)
    inverse[np.ix_(order[:rank] - 1, order[:rank] - 1)] = part + np.triu(part, 1).T
    return inverse
