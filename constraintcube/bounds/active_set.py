"""The inner loop of the projection method, compiled by Numba.

Columns are scaled so that moves are measured in the Euclidean norm. With W = (AA')^-1, the
projection onto the moves that keep the rows is P = I - A'WA. The shortest such move that takes
the held columns H to their limits b is P[:, H] f, where P[H, H] f = b.
"""

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from ..linear.compiled import compiled, inner
from .basis import Sparse

ROUNDS = 40
MOST_HELD = 400  # beyond this the dense solves cost more than an LP
REFINEMENTS = 3
REFINABLE = 1e3  # times its tolerance: a miss of a limit that is roundoff, and refinement mends
RIDGE = 1e-13  # the cells of a whole sum are held together, which makes P[H, H] singular


@compiled
def reach_limits(
    columns: Sparse,
    inverse: Floats,
    limits: Floats,
    near: Floats,
    allowed: Floats,
    sides: Ints,
    reached: Mask,
    binding: Ints,
) -> None:
    """Seek a move within ``limits`` to each of some ``sides``.

    Side j is column j's lower limit, and j + width its upper. All that a move comes ``near`` are
    marked as ``reached``, provided that it changes no row by more than is ``allowed``. Where none
    is found, that side's line of ``binding`` counts the columns last held in each row.
    """
    width, height = len(near), len(inverse)
    held, gram = np.empty(MOST_HELD, np.int64), np.empty((MOST_HELD, MOST_HELD))
    forces, move = np.empty(MOST_HELD), np.empty(width)
    change, duals = np.empty(height), np.empty(height)
    for at in range(len(sides)):
        if reached[sides[at]]:
            continue
        held[0], count, tried, found = sides[at], 1, 1, False
        for turn in range(ROUNDS):
            tried = count
            move.fill(0.0)
            _hold(columns, inverse, limits, held[:count], gram, forces, move)
            _project(columns, inverse, held[:count], forces, change, duals, move)
            count, found = _revise(limits, near, move, held, count, forces, turn)
            if found or not count:
                break
        for _ in range(REFINEMENTS * found):
            if _is_feasible(columns, limits, move, allowed, change):
                for j in range(width):
                    reached[j] |= move[j] <= limits[j] + near[j]
                    reached[j + width] |= move[j] >= limits[j + width] - near[j]
                break
            # Iterative refinement: back onto the rows, and then onto the held limits.
            _subtract(columns, inverse, change, duals, move)
            _hold(columns, inverse, limits, held[:tried], gram, forces, move)
            _project(columns, inverse, held[:tried], forces, change, duals, move)
            move[held[0] % width] = limits[held[0]]
        for a in range(0 if reached[sides[at]] else tried):
            j = held[a] % width
            for p in range(columns.starts[j], columns.starts[j + 1]):
                binding[at, columns.places[p]] += 1


@inner
def _hold(
    columns: Sparse,
    inverse: Floats,
    limits: Floats,
    held: Ints,
    gram: Floats,
    forces: Floats,
    move: Floats,
) -> None:
    """Solve P[H, H] f = b - move[H] by Cholesky's method."""
    starts, places, values = columns
    width = len(starts) - 1
    for a in range(len(held)):
        one, line = held[a] % width, gram[a]
        for b in range(a + 1):
            other, earlier = held[b] % width, gram[b]
            entry = 1.0 if one == other else 0.0
            for p in range(starts[one], starts[one + 1]):
                for q in range(starts[other], starts[other + 1]):
                    entry -= values[p] * values[q] * inverse[places[p], places[q]]
            for k in range(b):
                entry -= line[k] * earlier[k]
            line[b] = entry / earlier[b] if b < a else np.sqrt(max(entry, 0.0) + RIDGE)
        wanted = limits[held[a]] - move[one]
        for k in range(a):
            wanted -= line[k] * forces[k]
        forces[a] = wanted / line[a]
    for a in range(len(held) - 1, -1, -1):
        forces[a] /= gram[a, a]
        for k in range(a):
            forces[k] -= gram[a, k] * forces[a]


@inner
def _project(
    columns: Sparse,
    inverse: Floats,
    held: Ints,
    forces: Floats,
    pull: Floats,
    duals: Floats,
    move: Floats,
) -> None:
    """Add P[:, H] f to the move."""
    for row in range(len(pull)):
        pull[row] = 0.0
    for a in range(len(held)):
        j = held[a] % len(move)
        move[j] += forces[a]
        for p in range(columns.starts[j], columns.starts[j + 1]):
            pull[columns.places[p]] += columns.values[p] * forces[a]
    _subtract(columns, inverse, pull, duals, move)


@inner
def _subtract(
    columns: Sparse, inverse: Floats, change: Floats, duals: Floats, move: Floats
) -> None:
    """Take off the shortest move that makes a ``change`` in the rows."""
    starts, places, values = columns
    for row in range(len(duals)):
        duals[row] = 0.0
    for row in range(len(change)):
        amount, line = change[row], inverse[row]
        if amount:
            for k in range(len(duals)):
                duals[k] += amount * line[k]
    for j in range(len(move)):
        total = move[j]
        for p in range(starts[j], starts[j + 1]):
            total -= values[p] * duals[places[p]]
        move[j] = total


@inner
def _revise(
    limits: Floats, near: Floats, move: Floats, held: Ints, count: int, forces: Floats, turn: int
) -> tuple[int, bool]:
    """Change which limits are held: how many now are, or 0 to give up; and if the move will do."""
    width, met, kept = len(move), True, 1
    for a in range(count):
        j = held[a] % width
        met = met and abs(move[j] - limits[held[a]]) <= REFINABLE * near[j]
        move[j] = limits[held[a]]
        if a and forces[a] * limits[held[a]] <= 0:  # a limit may only push towards the centre
            held[kept], held[a] = held[a], held[kept]
            kept += 1
    if not met:  # the held limits contradict each other
        return (kept if kept < count else 0), False
    before, worst = kept, 0.0
    for j in range(width):
        excess = max(limits[j] - move[j], move[j] - limits[j + width])
        if excess > near[j]:
            if kept == len(held):
                return 0, False
            side = j if move[j] < limits[j] else j + width
            if turn < 8 or kept == before:
                held[kept], worst = side, excess
                kept += 1
            elif excess > worst:  # adding many at once can go round in circles
                held[kept - 1], worst = side, excess
    return kept, kept == before


@inner
def _is_feasible(
    columns: Sparse, limits: Floats, move: Floats, allowed: Floats, change: Floats
) -> bool:
    """Clip the move to the limits, find its ``change`` in the rows, and say if that is allowed."""
    starts, places, values = columns
    for row in range(len(change)):
        change[row] = 0.0
    for j in range(len(move)):
        move[j] = min(max(move[j], limits[j]), limits[j + len(move)])
        for p in range(starts[j], starts[j + 1]):
            change[places[p]] += values[p] * move[j]
    kept = True
    for row in range(len(change)):
        kept &= abs(change[row]) <= allowed[row]
    return kept
