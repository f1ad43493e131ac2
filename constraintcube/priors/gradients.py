"""Conjugate gradients, for systems that need not be solved to the last digit."""

from collections.abc import Callable

from ..linear.arrays import Floats, dot


def conjugate_gradients(
    times: Callable[[Floats], Floats], diagonal: Floats, target: Floats, start: Floats, steps: int
) -> Floats:
    """About the y with ``times(y) == target``, for a positive definite matrix with that diagonal.

    The iterates' residuals jump about, so the last may be a poor one. They are orthogonal, so the
    mean of the iterates, weighted by inverse squared residuals, has the least residual of any mix.
    """
    iterate, mean, residual = start.copy(), start.copy(), target - times(start)
    direction = residual / diagonal
    left = size = dot(residual, direction)  # the squared residuals of the mean and of the iterate
    enough = max(1e-6 * dot(target, target / diagonal), 1e-24 * len(target))
    for _ in range(steps):
        if left <= enough:
            break
        response = times(direction)
        step = size / dot(direction, response)
        iterate += step * direction
        residual = residual - step * response
        scaled = residual / diagonal
        before, size = size, dot(residual, scaled)
        direction = scaled + size / before * direction
        share = left / (left + size)
        mean += share * (iterate - mean)
        left = share * size
    return mean
