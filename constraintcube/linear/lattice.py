"""The whole-number solutions of linear equations, as a lattice with a short basis.

Branch and bound can run for ever on one equation with large weights. In the coordinates of a
reduced basis it ends quickly (the reformulation of Aardal, Hurkens and Lenstra).
"""

from typing import Any

import numpy as np

from .arrays import Floats
from .propagation import Infeasible

LOVASZ = 0.75  # the usual constant of LLL reduction


def solve_in_integers(matrix: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """A short whole x with ``matrix @ x == totals``, and short rows that span the other solutions.

    Both arguments are dense and whole. Raises ``Infeasible`` if there is no such x.
    """
    exact: Any = np.frompyfunc(int, 1, 1)  # Python's integers, which cannot overflow
    basis, point = exact(np.eye(matrix.shape[1])), exact(np.zeros(matrix.shape[1]))
    for at in np.argsort(np.abs(matrix).max(axis=1), kind="stable"):
        row = exact(matrix[at])
        values, left = basis @ row, int(totals[at]) - row @ point
        # Euclid's algorithm on the basis, until only one vector changes this row.
        while len(live := np.flatnonzero(values)) > 1:
            pivot = live[np.argmin(np.abs(values[live]))]
            others = live[live != pivot]
            times = (2 * values[others] + values[pivot]) // (2 * values[pivot])
            basis[others] -= np.outer(times, basis[pivot])
            values[others] -= times * values[pivot]
        if left % values[live[0]] if len(live) else left:
            raise Infeasible
        if len(live):
            point = point + left // values[live[0]] * basis[live[0]]
            basis = np.delete(basis, live[0], axis=0)
        if np.abs(row).max() > 1:
            basis = _reduced(basis)
            point = _shortened(basis, point)[0]
    return _shortened(basis, point)[0].astype(float), basis.astype(float)


def _reduced(basis: Any) -> Any:
    """The same lattice with short, nearly orthogonal rows: LLL reduction."""
    basis, at = basis[np.argsort(np.abs(basis).max(axis=1, initial=0), kind="stable")], 1
    while at < len(basis):
        basis[at], factor = _shortened(basis[:at], basis[at])
        if factor[at - 1, at] ** 2 + factor[at, at] ** 2 < LOVASZ * factor[at - 1, at - 1] ** 2:
            basis[[at - 1, at]], at = basis[[at, at - 1]], max(at - 1, 1)
        else:
            at += 1
    return basis


def _shortened(basis: Any, vector: Any) -> tuple[Any, Floats]:
    """The vector less the lattice point near it (Babai's nearest plane), and R of their QR."""
    factor = np.linalg.qr(np.vstack([basis, vector]).astype(float).T, mode="r")
    for at in reversed(range(len(basis))):
        if times := round(factor[at, -1] / factor[at, at]):
            vector = vector - times * basis[at]
            factor[:, -1] -= times * factor[:, at]
    return vector, factor
