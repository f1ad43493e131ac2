"""Labelled algebra for reprs. Only the rows and terms that are shown get formatted."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..cube.groups import Groups
from ..cube.labels import number

if TYPE_CHECKING:
    from ..modeling.expression import Linear

ROWS_SHOWN = 14
TERMS_SHOWN = 6


def algebra(expression: Linear, row: int) -> str:
    """One row of a linear expression: ``units[s1, tea] + 2 units[s2, tea] - 5``."""
    matrix = expression.matrix
    start, end = matrix.indptr[row : row + 2]
    text = ""
    for entry in range(start, min(end, start + TERMS_SHOWN)):
        factor = matrix.data[entry]
        size = "" if abs(factor) == 1 else f"{number(abs(factor))} "
        name = expression.variables.name(matrix.indices[entry], short=True)
        text += f" {'-' if factor < 0 else '+'} {size}{name}"
    if end - start > TERMS_SHOWN:
        text += f" + ... {end - start - TERMS_SHOWN:,} more"
    text = "-" + text[3:] if text.startswith(" -") else text[3:]
    if text and expression.divisor[row] != 1:
        text = f"({text}) / {number(expression.divisor[row])}"
    constant = expression.constant[row]
    if not text:
        return number(constant)
    return f"{text} {'-' if constant < 0 else '+'} {number(abs(constant))}" if constant else text


def with_limits(name: str, lower: float, upper: float) -> str:
    """``name = 5``, ``name >= 0`` or ``0 <= name <= 5``."""
    if lower == upper:
        return f"{name} = {number(lower)}"
    if upper == np.inf and lower > -np.inf:
        return f"{name} >= {number(lower)}"
    if lower == -np.inf:
        return f"{name} <= {number(upper)}"
    return f"{number(lower)} <= {name} <= {number(upper)}"


def listed(heading: str, groups: Groups, line: Callable[[int], str]) -> str:
    """A heading, then one line for each of the first groups."""
    lines = [heading]
    for group in range(min(groups.size, ROWS_SHOWN)):
        label = f"[{groups.describe(group)}] " if groups.axes else ""
        lines.append(f"  {label}{line(group)}")
    if groups.size > ROWS_SHOWN:
        lines.append(f"  ... {groups.size - ROWS_SHOWN:,} more")
    return "\n".join(lines)
