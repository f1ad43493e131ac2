"""When the rows are met closely enough."""

import numpy as np

from constraintcube.linear.arrays import EPS, Floats

ACCEPTABLE = 1e-9  # relative to a row's terms


def aim(scales: Floats, absolute: float = 1e-10) -> Floats:
    """The residual to work towards in rows of these sizes.

    A small cell may be the difference of two large totals, so large rows are held to an absolute
    limit, for as long as floating point can show one.
    """
    return np.maximum(np.minimum(0.1 * ACCEPTABLE * scales, absolute), 16 * EPS * scales)
