"""The forms of entropy that compare shares, x / sum(x) against q / sum(q).

Their optimum is that of plain cross entropy to the prior q e^t, for the one t at which
h(t) = sum(x (log(x / q) - t)) is zero. h falls as t rises, so a scalar search finds it.
"""

from functools import cache

import numpy as np

from ..errors import InputError
from ..linear.arrays import Floats, Mask, mask_of
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from .objectives import EstimationProblem

FLAT = 1e-7  # h is zero below this share of the constrained cells' sum
STEPS = (0.25, 1, 2, 4, 8, 16, 32)  # how far from the first t a change of sign is sought
ADVICE = (
    "Add a total that fixes the sum of the missing cells, or use cross_entropy without "
    "normalize, which takes its scale from the prior."
)


def normalise(
    choice: EstimationProblem, prior: Floats, missing: Mask, engine: Engine
) -> tuple[EstimationProblem, Floats]:
    """The plain problem with the same optimum as the normalised one, and that optimum."""
    free = choice.pinned.polytope
    if not free.shape[1] or _fixes_sum(free):
        return choice, choice.solve(engine)
    if (prior[missing] < 0).any():
        raise InputError("Shares of negative cells mean nothing: leave out normalize=True.")

    @cache
    def cells_at(t: float) -> Floats:
        return choice.scaled(float(np.exp(t))).solve(engine)

    idle = ~mask_of(free.matrix.indices, free.shape[1]) & (free.lower == 0) & np.isinf(free.upper)
    counted = missing & ~mask_of(choice.columns[choice.pinned.columns[idle]], len(missing))

    def height(t: float) -> float:
        cells = cells_at(t)
        live = counted & (cells > 0)
        if not live.any():
            return 0.0
        return float(np.average(np.log(cells[live] / prior[live]) - t, weights=cells[live]))

    def same(t: float, other: float) -> bool:
        sums = cells_at(t)[missing].sum(), cells_at(other)[missing].sum()
        return bool(abs(sums[0] - sums[1]) <= 1e-9 * sums[0])

    near = height(0.0)  # the root, if the sum turns out to be fixed
    if abs(height(near)) > FLAT:
        from scipy.optimize import brentq

        side = np.sign(height(near))
        for step in STEPS:
            far = near + side * step
            if side * height(far) < -FLAT:
                near = brentq(height, near, far, xtol=1e-11)
                break
            if abs(height(far)) <= FLAT and same(far, far + side):
                near = far
                break
        else:
            raise InputError(
                "The shares have no best value here: they keep improving as the missing cells "
                f"{'grow without limit' if side > 0 else 'shrink to nothing'}. {ADVICE}"
            )
    if not (abs(near) > 0.01 and same(0.0, near)):
        for other in (near - 0.01, near + 0.01):
            if abs(height(other)) <= FLAT and not same(near, other):
                raise InputError(f"The constraints leave the scale of the answer free. {ADVICE}")
    return choice.scaled(float(np.exp(near))), cells_at(near)


def _fixes_sum(polytope: Polytope) -> bool:
    """Whether the first rows are plain totals that cover each column once."""
    matrix, width = polytope.matrix, polytope.shape[1]
    count = np.searchsorted(matrix.indptr, width)
    return bool(
        matrix.nnz >= width
        and matrix.indptr[count] == width
        and (polytope.row_lower[:count] == polytope.row_upper[:count]).all()
        and (matrix.data[:width] == 1).all()
        and mask_of(matrix.indices[:width], width).all()
    )
