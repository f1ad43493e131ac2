"""Scale a program to the sizes that solvers' tolerances assume. Powers of two lose nothing."""

from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, all_ones, largest_in_rows, scaled_rows
from ..linear.exactness import power_of_two
from ..linear.polytope import Polytope
from .program import Entropy, Kind, Program, Squares

LINEAR_MAGNITUDE = 2.0**20  # large enough that a tolerance of 1e-7 is 13 digits


@dataclass(frozen=True)
class Scaled:
    """A program in ``x / unit``, and the factors that restore its duals."""

    program: Program
    unit: float = 1.0
    dual_factor: Floats | float = 1.0


def scale(program: Program, magnitude: float | None) -> Scaled:
    """Bring the program's largest values near ``magnitude``, and each row's coefficients near 1."""
    if magnitude is None:
        return Scaled(program)
    polytope, distance = program.polytope, program.distance
    factor: Floats | float = 1.0
    if not all_ones(polytope.sizes):
        largest = largest_in_rows(polytope.matrix)
        factor = np.where(largest > 0, 1 / power_of_two(largest), 1.0)
        polytope = replace(
            polytope,
            matrix=scaled_rows(polytope.matrix, factor),
            row_lower=polytope.row_lower * factor,
            row_upper=polytope.row_upper * factor,
            error=polytope.error * factor,
        )
    size = polytope.magnitude()
    if distance is not None:
        size = max(size, np.abs(distance.centre).max(initial=0))
    if program.kind is Kind.INTEGER or size == 0:
        unit = 1.0
    elif program.kind is Kind.LINEAR and magnitude >= LINEAR_MAGNITUDE:
        unit = float(power_of_two(size / np.clip(size, 1, magnitude)))
    else:
        unit = float(power_of_two(size / min(magnitude, 2.0**10)))
    if isinstance(distance, Entropy):
        distance = Entropy(distance.centre / unit)
    elif isinstance(distance, Squares):
        heaviest = float(power_of_two(distance.weight.max(initial=0) or 1.0))
        distance = Squares(distance.centre / unit, distance.weight / heaviest)
        factor = factor * (unit * heaviest)
    ends = (polytope.row_lower, polytope.row_upper, polytope.lower, polytope.upper, polytope.error)
    smaller = Polytope(polytope.matrix, *(end / unit for end in ends))
    return Scaled(replace(program, polytope=smaller, distance=distance), unit, factor)
