"""Show that cells reach their propagated limits, without an LP.

In a well-connected table nearly every cell does, and the work is to exhibit a point where it is
so. From a point deep inside the polytope, the shortest move that takes one cell to its limit and
keeps the rows is a column of a projection matrix. Cells that the move would push too far are held
at their limits as well, and two or three such rounds nearly always end at a feasible point.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..linear.arrays import Floats, Ints, Matrix, scaled_rows, with_data
from ..linear.blocks import BlockBatch
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.feasibility import is_witness
from ..solving.program import Entropy, Program, Status
from ..solving.progress import Progress
from .objectives import BoundResult, Objectives
from .precision import Precision

MOST_ROWS = 8_000  # the inverse of A D A' is dense
KEEP_WHOLE = 5_000  # columns up to which the projection matrix is kept, and not made by rows
TRIAL = 30  # objectives by which to judge whether the method suits the table
ROUNDS = 30


class Projection:
    """Finds witnesses for objectives that are single columns or their negatives."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision

    @staticmethod
    def suits(batch: BlockBatch, count: int) -> bool:
        """Whether there are enough objectives to pay for the projection, and a box to start in."""
        polytope, (height, width) = batch.polytope, batch.polytope.shape
        bounded = np.isfinite(polytope.upper - polytope.lower).all()
        return bool(bounded and batch.blocks <= 2 and height <= MOST_ROWS and 100 <= width <= count)

    def minimise(self, objectives: Objectives, engine: Engine, progress: Progress) -> BoundResult:
        """Which of the objectives reach their bounds."""
        precision, lower = self.precision, self.precision.polytope.lower
        polytope = precision.polytope.shifted(lower)
        matrix, widths, width = polytope.matrix, polytope.upper, polytope.shape[1]
        sides = objectives.matrix.indices + width * (objectives.matrix.data < 0)
        reached = np.zeros(2 * width, dtype=bool)  # each column's lower limit, then its upper
        if (centre := _centre(polytope, engine)) is None:
            return BoundResult(objectives.bound, reached[sides], False)
        # Moves are measured in a unit that shrinks towards a column's limits.
        unit = np.sqrt(centre * (widths - centre) / widths + 1e-12 * widths)
        rows_of = _projection(with_data(matrix, matrix.data * unit[matrix.indices]))
        limits, near = np.append(-centre / unit, (widths - centre) / unit), precision.columns / unit
        tried = found = 0
        # Upper limits come first, as each of their points puts other cells at their lower ones.
        for side in np.sort(sides)[::-1].tolist():
            if reached[side]:
                continue
            if engine.time_left <= 0 or progress.stopped or (tried >= TRIAL and found < tried / 3):
                break
            tried += 1
            move = _move(side, rows_of, limits, near)
            if move is not None and not precision.violated(lower + centre + move * unit).any():
                found += 1
                reached |= np.append(move <= limits[:width] + near, move >= limits[width:] - near)
        progress.advance(np.count_nonzero(reached[sides]))
        return BoundResult(objectives.bound, reached[sides], True)


def _centre(polytope: Polytope, engine: Engine) -> Floats | None:
    """A point far from the limits: the one of most entropy."""
    program = Program(polytope, distance=Entropy(polytope.upper / 4))
    result = engine.default().open(program).attempt(time_limit=engine.time_left)
    usable = result.status is Status.OPTIMAL and is_witness(polytope, result.point)
    return result.point if usable else None


def _projection(matrix: Matrix) -> Callable[[Ints], Floats]:
    """A function that gives rows of I - A'(AA')^-1 A."""
    matrix = scaled_rows(matrix, 1 / np.sqrt(matrix.multiply(matrix).sum(axis=1)))
    # Pivoting finds the rows that follow from others, which are left out.
    factor, order, rank, _ = lapack.dpstrf((matrix @ matrix.T).toarray(order="F"), 1e-9, 0, 1)
    inverse = np.triu(lapack.dpotri(factor[:rank, :rank])[0])
    inverse += np.triu(inverse, 1).T
    by_column = matrix[order[:rank] - 1].T.tocsr()

    def rows_of(columns: Ints) -> Floats:
        rows: Floats = (by_column @ (by_column[columns] @ inverse).T).T
        rows[np.arange(len(columns)), columns] -= 1
        return np.negative(rows, out=rows)

    if matrix.shape[1] > KEEP_WHOLE:
        return rows_of
    whole = rows_of(np.arange(matrix.shape[1])).T  # it is symmetric, and this way contiguous
    return whole.__getitem__


def _move(
    side: int, rows_of: Callable[[Ints], Floats], limits: Floats, near: Floats
) -> Floats | None:
    """The shortest move within the limits that takes one column to one of them, if one is found."""
    width = len(near)
    low, high = limits[:width] - near, limits[width:] + near
    held = np.array([side])
    for turn in range(ROUNDS):
        columns, wanted = held % width, limits[held]
        rows = rows_of(columns)
        square = rows[:, columns]
        square.flat[:: len(held) + 1] += 1e-11
        _, forces, failed = lapack.dposv(square, wanted)
        if failed:
            return None
        move: Floats = forces @ rows
        beyond = np.flatnonzero(np.append(move < low, move > high))
        met = np.abs(move[columns] - wanted) <= near[columns]
        if not len(beyond) and met[0]:
            return move
        # A limit can only push back towards the centre; one that pulls is let go.
        kept = forces * wanted <= 0
        kept[0] = True
        if not met.all():
            if kept.all():
                return None
            beyond = beyond[:0]
        elif turn > 5:  # adding many at once can go round in circles
            beyond = beyond[[np.argmax(np.abs(move[beyond % width] - limits[beyond]))]]
        held = np.append(held[kept], beyond)
    return None
