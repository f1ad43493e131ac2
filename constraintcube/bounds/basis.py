"""The inverse of a simplex basis in product form, for the compiled simplex method.

The inverse is a sequence of elementary matrices (etas), each a column and a pivot row. In a table
a move touches a handful of figures, so a solve visits only the etas that its nonzeros reach
(hyper-sparsity: Hall and McKinnon, 2005). A set of bits holds those that are still to be visited.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from ..linear.arrays import Floats, Ints, Mask, Matrix
from ..linear.compiled import compiled, inner
from ..linear.tolerances import SIMPLEX_PIVOT, SIMPLEX_ZERO

type Places = NDArray[np.integer[Any]]

ONE = np.uint64(1)
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros
signed: Any = np.int64  # Numba makes a float of a signed and an unsigned integer


class Sparse(NamedTuple):
    """A matrix by rows or by columns."""

    starts: Places
    places: Places
    values: Floats


class Vector(NamedTuple):
    """Dense values, of which only the first ``used[0]`` ``places`` may be other than zero."""

    values: Floats
    places: Places
    listed: Mask
    used: Ints


class Etas(NamedTuple):
    """The etas, with links from each row to those that pivot on it or have an entry there."""

    used: Ints
    row: Places
    pivot: Floats
    columns: Sparse
    owner: Ints  # of each entry
    last_pivot: Ints  # of each row, or -1
    earlier_pivot: Ints
    last_entry: Ints  # of each row, or -1
    earlier_entry: Ints
    waiting: np.ndarray


def compressed(matrix: Matrix) -> Sparse:
    """A CSR or CSC matrix's arrays. Unsigned indices spare each access a test for negative ones."""
    starts, places = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return Sparse(starts, places, matrix.data.astype(float))


def new_vector(size: int) -> Vector:
    """A vector of zeros."""
    places, count = np.zeros(size, np.uint32), np.zeros(1, np.int32)
    return Vector(np.zeros(size), places, np.zeros(size, dtype=bool), count)


def new_etas(height: int, most: int, entries: int) -> Etas:
    """Room for ``most`` etas with so many entries in all."""
    starts, places = np.zeros(most + 1, np.uint32), np.zeros(entries, np.uint32)
    return Etas(
        used=np.zeros(1, np.int32),
        row=np.zeros(most, np.uint32),
        pivot=np.zeros(most),
        columns=Sparse(starts, places, np.zeros(entries)),
        owner=np.zeros(entries, np.int32),
        last_pivot=np.zeros(height, np.int32),
        earlier_pivot=np.zeros(most, np.int32),
        last_entry=np.zeros(height, np.int32),
        earlier_entry=np.zeros(entries, np.int32),
        waiting=np.zeros(most // 64 + 1, np.uint64),
    )


@inner
def clear(vector: Vector) -> None:
    """Set a vector to zero."""
    for at in range(vector.used[0]):
        vector.values[vector.places[at]], vector.listed[vector.places[at]] = 0.0, False
    vector.used[0] = 0


@inner
def add(vector: Vector, place: int, value: float) -> None:
    """Add to one element."""
    if not vector.listed[place]:
        vector.listed[place], vector.places[vector.used[0]] = True, place
        vector.used[0] += 1
    vector.values[place] += value


@inner
def load(vector: Vector, matrix: Sparse, line: int) -> None:
    """Set a vector to one line of a matrix."""
    clear(vector)
    for at in range(matrix.starts[line], matrix.starts[line + 1]):
        add(vector, matrix.places[at], matrix.values[at])


@inner
def room_left(etas: Etas) -> int:
    """How many more entries the etas can take."""
    taken: int = signed(etas.columns.starts[etas.used[0]])
    return len(etas.owner) - taken


@inner
def append(etas: Etas, column: Vector, row: int) -> None:
    """Add the eta that turns a column into the unit vector of a row."""
    eta, columns = etas.used[0], etas.columns
    end = signed(columns.starts[eta])
    for at in range(column.used[0]):
        place = column.places[at]
        if place != row and abs(column.values[place]) > SIMPLEX_ZERO:
            columns.places[end], columns.values[end] = place, column.values[place]
            etas.owner[end], etas.earlier_entry[end] = eta, etas.last_entry[place]
            etas.last_entry[place] = end
            end += 1
    if end > columns.starts[eta] or column.values[row] != 1:
        etas.row[eta], etas.pivot[eta], columns.starts[eta + 1] = row, column.values[row], end
        etas.earlier_pivot[eta], etas.last_pivot[row] = etas.last_pivot[row], eta
        etas.used[0] += 1


@inner
def forward(etas: Etas, vector: Vector) -> None:
    """Replace v by the solution of B x = v (FTRAN)."""
    columns, waiting, values = etas.columns, etas.waiting, vector.values
    eta, word, words, done = -1, 0, etas.used[0] // 64 + 1, 0
    while True:
        while done < vector.used[0]:  # each new nonzero calls for the later etas of its row
            later = etas.last_pivot[vector.places[done]]
            while later > eta:
                waiting[later >> 6] |= ONE << np.uint64(later & 63)
                later = etas.earlier_pivot[later]
            done += 1
        while word < words and not waiting[word]:
            word += 1
        if word == words:
            return
        eta = 64 * word + signed(trailing_zeros(waiting[word]))
        waiting[word] &= waiting[word] - ONE
        if abs(values[etas.row[eta]]) > SIMPLEX_ZERO:
            values[etas.row[eta]] = value = values[etas.row[eta]] / etas.pivot[eta]
            for at in range(columns.starts[eta], columns.starts[eta + 1]):
                add(vector, columns.places[at], -value * columns.values[at])


@inner
def backward(etas: Etas, vector: Vector, sums: Floats) -> None:
    """Replace v by the solution of B'y = v (BTRAN). ``sums`` is a zero for each eta.

    An eta sets its row to (that row - its column times the vector) / pivot. Each change of the
    vector is handed to the earlier etas that have an entry there, so no zero is ever multiplied.
    """
    waiting, values, top = etas.waiting, vector.values, etas.used[0]
    for at in range(vector.used[0]):
        _hand_on(etas, vector.places[at], values[vector.places[at]], top, sums)
    for word in range(top // 64, -1, -1):
        while waiting[word]:
            bit = 63 - signed(leading_zeros(waiting[word]))
            waiting[word] ^= ONE << np.uint64(bit)
            eta = 64 * word + bit
            row = etas.row[eta]
            change = (values[row] - sums[eta]) / etas.pivot[eta] - values[row]
            sums[eta] = 0.0
            if abs(change) > SIMPLEX_ZERO:
                add(vector, row, change)
                _hand_on(etas, row, change, eta, sums)


@inner
def _hand_on(etas: Etas, row: int, change: float, before: int, sums: Floats) -> None:
    entry, eta = etas.last_entry[row], etas.last_pivot[row]
    while entry >= 0:
        owner = etas.owner[entry]
        if owner < before:
            sums[owner] += change * etas.columns.values[entry]
            etas.waiting[owner >> 6] |= ONE << np.uint64(owner & 63)
        entry = etas.earlier_entry[entry]
    while eta >= 0:
        if eta < before:
            etas.waiting[eta >> 6] |= ONE << np.uint64(eta & 63)
        eta = etas.earlier_pivot[eta]


@compiled
def invert(
    etas: Etas, columns: Sparse, rows: Sparse, basic: Ints, row_of: Ints, work: Vector
) -> bool:
    """Make the etas of the ``basic`` columns anew, and give each its pivot row.

    In triangular order a column is its own eta; only the spikes fill in. The last columns of the
    matrix are the identity, and stand in for any that prove dependent. False means out of room.
    """
    height, first_slack = len(basic), len(row_of) - len(basic)
    order, pivot_row, owner = _triangular_order(columns, rows, basic)
    etas.used[0] = 0
    for row in range(height):
        etas.last_pivot[row] = etas.last_entry[row] = -1
    for place in range(height):
        if room_left(etas) < height:
            return False
        if order[place] < 0:
            continue
        load(work, columns, order[place])
        chosen, largest = pivot_row[place], SIMPLEX_PIVOT
        if chosen < 0:
            forward(etas, work)
            for at in range(work.used[0]):
                each = work.places[at]
                if owner[each] < 0 and abs(work.values[each]) > largest:
                    chosen, largest = each, abs(work.values[each])
        if chosen >= 0:
            append(etas, work, chosen)
            owner[chosen] = order[place]
    for row in range(height):
        row_of[basic[row]] = -1
    for row in range(height):
        basic[row] = first_slack + row if owner[row] < 0 else owner[row]
        row_of[basic[row]] = row
    return True


@compiled
def _triangular_order(columns: Sparse, rows: Sparse, basic: Ints) -> tuple[Ints, Ints, Ints]:
    """The columns in order of elimination, the pivot row of each, and the column of each row.

    Columns with one entry left go last, and rows with one entry left go first. Where there is
    neither, a column is set aside as a spike, which has no pivot row yet. -1 stands for none.
    """
    height = len(basic)
    order, pivot_row, owner, stack = np.full((4, height), -1, np.int32)
    in_column, in_row = np.zeros(len(columns.starts), np.int32), np.zeros(height, np.int32)
    size, back = 0, height
    for column in basic:
        in_column[column] = columns.starts[column + 1] - columns.starts[column]
        for at in range(columns.starts[column], columns.starts[column + 1]):
            in_row[columns.places[at]] += 1
        if in_column[column] == 1:
            stack[size] = column
            size += 1
    while size:
        size -= 1
        column = stack[size]
        for at in range(columns.starts[column], columns.starts[column + 1]):
            row = columns.places[at]
            if owner[row] < 0:
                back -= 1
                order[back], pivot_row[back], owner[row], in_column[column] = column, row, column, 0
                for entry in range(rows.starts[row], rows.starts[row + 1]):
                    other = rows.places[entry]
                    if in_column[other]:
                        in_column[other] -= 1
                        if in_column[other] == 1:
                            stack[size] = other
                            size += 1
    _peel_rows(columns, rows, in_column, in_row, order[:back], pivot_row, owner)
    return order, pivot_row, owner


@compiled
def _peel_rows(
    columns: Sparse,
    rows: Sparse,
    in_column: Ints,
    in_row: Ints,
    order: Ints,
    pivot_row: Ints,
    owner: Ints,
) -> None:
    """Fill ``order`` with row singletons from its front, and with spikes from its back."""
    stack, open_rows = np.empty(len(owner), np.int32), np.flatnonzero(owner < 0)
    size, front, back = 0, 0, len(order)
    for each in open_rows:
        if in_row[each] == 1:
            stack[size] = each
            size += 1
    while True:
        row, fewest = -1, len(owner) + 1
        if size:
            size -= 1
            row = stack[size]
        else:
            for each in open_rows:
                if 0 < in_row[each] < fewest:
                    row, fewest = signed(each), in_row[each]
                    if fewest == 2:
                        break
        if row < 0:
            return
        column, longest = -1, 0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            if in_column[rows.places[entry]] > longest:
                column, longest = rows.places[entry], in_column[rows.places[entry]]
        if column < 0:
            continue
        if in_row[row] == 1:
            order[front], pivot_row[front], owner[row] = column, row, column
            front += 1
        else:
            back -= 1
            order[back] = column
        in_column[column] = 0
        for at in range(columns.starts[column], columns.starts[column + 1]):
            other = columns.places[at]
            in_row[other] -= 1
            if in_row[other] == 1 and owner[other] < 0:
                stack[size] = other
                size += 1
