"""Array types, and the few sparse-matrix moves that SciPy does not name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Floats = NDArray[np.float64]
type Ints = NDArray[np.signedinteger[Any]]
type Mask = NDArray[np.bool_]
type Matrix = Any  # a scipy.sparse.csr_array; SciPy ships no types

EPS = float(np.finfo(np.float64).eps)


def matrix_of(rows: Any, columns: Any, values: Any, shape: tuple[int, int]) -> Matrix:
    """A CSR matrix from its entries. ``values`` may be one number; repeated entries add up."""
    data = np.full(len(rows), values, dtype=float)
    places = (np.asarray(rows, dtype=np.int32), np.asarray(columns, dtype=np.int32))
    return sparse.csr_array((data, places), shape=shape)


def selection_matrix(columns: Ints, width: int, values: Any = 1.0) -> Matrix:
    """The matrix whose row i holds one entry, in column ``columns[i]``."""
    data = np.full(len(columns), values, dtype=float)
    places = columns.astype(np.int32), np.arange(len(columns) + 1, dtype=np.int32)
    return sparse.csr_array((data, *places), shape=(len(columns), width))


def grouping(groups: Ints, size: int) -> Matrix:
    """The matrix that adds up each of ``size`` groups. A column in group ``size`` is in none."""
    matrix = selection_matrix(groups, size + 1).T.tocsr()
    matrix.resize(size, len(groups))
    return matrix


def with_data(matrix: Matrix, data: Any) -> Matrix:
    """The same pattern with other values."""
    # SciPy sorts indices in place when it needs to, so only sorted ones are safe to share.
    indices = matrix.indices if matrix.has_sorted_indices else matrix.indices.copy()
    return sparse.csr_array((data, indices, matrix.indptr), shape=matrix.shape)


def pad_columns(matrix: Matrix, width: int) -> Matrix:
    """The same entries in a matrix ``width`` columns wide, without a copy."""
    if (shape := (matrix.shape[0], width)) == matrix.shape:
        return matrix
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=shape)


def stacked(matrices: list[Matrix], width: int) -> Matrix:
    """The rows of all the matrices, one below the other."""
    if not matrices:
        return sparse.csr_array((0, width))
    if len(matrices) == 1:
        return pad_columns(matrices[0], width)
    lengths = np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)])
    data = np.concatenate([matrix.data for matrix in matrices])
    indices = np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32)
    pointers = np.cumsum(lengths, dtype=np.int32)
    return sparse.csr_array((data, indices, pointers), shape=(len(lengths) - 1, width))


def take_columns(matrix: Matrix, columns: Ints) -> Matrix:
    """Some columns, none of them twice. SciPy's indexing allows for repeats, at a price."""
    place = np.full(matrix.shape[1], -1, dtype=np.int32)
    place[columns] = np.arange(len(columns), dtype=np.int32)
    indices = place.take(matrix.indices)
    kept = np.flatnonzero(present := indices >= 0)
    before = np.zeros(matrix.nnz + 1, dtype=np.int32)
    np.cumsum(present, out=before[1:])
    entries = matrix.data.take(kept), indices.take(kept), before.take(matrix.indptr)
    return sparse.csr_array(entries, shape=(matrix.shape[0], len(columns)))


def scaled_rows(matrix: Matrix, factors: Floats) -> Matrix:
    """Each row times its factor."""
    return with_data(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def absolute(matrix: Matrix) -> Matrix:
    """The sizes of the entries; the matrix itself when none is negative."""
    return matrix if matrix.data.min(initial=0) >= 0 else with_data(matrix, np.abs(matrix.data))


def squared(matrix: Matrix) -> Matrix:
    """The squares of the entries; the matrix itself when all are 1."""
    return matrix if all_ones(matrix) else with_data(matrix, matrix.data**2)


def all_ones(matrix: Matrix) -> bool:
    """Whether every entry is 1, as in plain sums."""
    return bool((matrix.data == 1).all())


def largest_in_rows(matrix: Matrix) -> Floats:
    """The size of each row's largest entry."""
    largest = np.zeros(matrix.shape[0])
    np.maximum.at(largest, entry_rows(matrix), np.abs(matrix.data))
    return largest


def entry_rows(matrix: Matrix) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_of(matrix: Matrix, rows: Ints) -> tuple[Ints, Ints]:
    """Where the entries of ``rows`` are stored, row after row, and how many each row has."""
    starts = matrix.indptr[rows]
    counts = matrix.indptr[rows + 1] - starts
    before = np.cumsum(counts) - counts
    return np.arange(counts.sum()) + np.repeat(starts - before, counts), counts


def sums_by(groups: Ints, values: Any, size: int) -> Floats:
    """The sum of the values in each of ``size`` groups."""
    return np.bincount(groups, values, size).astype(float, copy=False)


def dot(left: Floats, right: Floats) -> float:
    """The inner product. For a long one BLAS would wake threads, which costs more than the sum."""
    return float(left.dot(right) if len(left) < 10_000 else np.einsum("i,i", left, right))


def inverse(order: Ints) -> Ints:
    """The place of each element in a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def mask_of(places: Any, size: int) -> Mask:
    """True at ``places`` and false elsewhere."""
    mask = np.zeros(size, dtype=bool)
    mask[places] = True
    return mask


def finite_size(*arrays: Floats) -> Floats:
    """Element by element, the largest size among the finite values, or 0."""
    sizes = [np.where(np.isfinite(array), np.abs(array), 0.0) for array in arrays]
    largest: Floats = np.maximum.reduce(sizes)
    return largest
