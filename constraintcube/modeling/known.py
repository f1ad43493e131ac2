"""The part of an expression that a database added up, and its floating-point error."""

from typing import TYPE_CHECKING

import numpy as np

from ..linear.arrays import EPS, Floats, absolute, take_columns
from ..linear.exactness import off_grid, product_error

if TYPE_CHECKING:
    from .expression import Linear


def known_part(expression: Linear) -> tuple[Floats, Floats]:
    """What those cells add to each group, and how far its constant is off once they are in it."""
    variables, divisor = expression.variables, expression.divisor
    if not variables.known:
        return np.zeros(len(divisor)), np.zeros(len(divisor))
    columns = variables.columns_of(variables.known)
    matrix = take_columns(expression.matrix, columns)
    values = np.concatenate([block.values for block in variables.known])
    errors = np.concatenate([block.errors for block in variables.known])
    part = matrix @ values / divisor
    error = (absolute(matrix) @ errors + product_error(matrix, values)) / divisor
    inexact = (divisor != 1) | off_grid(part) | off_grid(expression.constant)
    rounding = 2 * EPS * (np.abs(part) + np.abs(expression.constant)) * (inexact & (part != 0))
    return part, error + rounding
