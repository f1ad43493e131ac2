"""Numbers and labels, short enough for a picture."""

import math
from collections.abc import Mapping
from typing import Any

from ..cube.labels import number, show
from ..modeling.selection import describe_selection

LONGEST = 28  # characters of a label
LONGEST_TITLE = 34
_PREFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def rounded(value: float) -> str:
    """An estimate, without digits that would feign precision: ``1,235``, ``66.4``, ``0.0123``."""
    return number(float(round(value, _decimals(value))))


def compact(value: float) -> str:
    """A figure in a few characters: ``1,235``, ``12.3k``, ``4.5M``."""
    if not 1e4 <= abs(value) < 1e15:
        return rounded(value) if 1e-3 <= abs(value) < 1e4 else f"{value + 0.0:.2g}"
    value = float(f"{value:.3g}")
    unit, prefix = next(pair for pair in _PREFIXES if abs(value) >= pair[0])
    return f"{value / unit:g}{prefix}"


def span(lower: float, upper: float) -> str:
    """A range in words. Its ends are rounded outward, so that it still holds the truth."""
    if is_pinned(lower, upper):
        return f"exactly {number((lower + upper) / 2)}"
    if math.isinf(lower):
        return "unbounded" if math.isinf(upper) else f"at most {_outward(upper, 1)}"
    if math.isinf(upper):
        return f"at least {_outward(lower, -1)}"
    return f"{_outward(lower, -1)} to {_outward(upper, 1)}"


def is_pinned(lower: Any, upper: Any) -> Any:
    """Whether ranges are one value, but for floating-point error."""
    return (upper - lower <= 1e-9 + 1e-12 * abs(upper)) & (upper < math.inf)


def shortened(label: object) -> str:
    """A label on one line, with its middle cut if it is long: codes often differ at the end."""
    text = printable(show(label))
    half = LONGEST // 2
    return text if len(text) <= LONGEST else f"{text[:half]}…{text[1 - half :]}"


def abridged(title: str) -> str:
    """A title on one line, with its end cut if it is long."""
    text = " ".join(printable(title).split())
    return text if len(text) <= LONGEST_TITLE else f"{text[: LONGEST_TITLE - 1].rstrip()}…"


def printable(text: object) -> str:
    """The text without line breaks and control characters, which SVG cannot hold."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def selected(measure: str, where: Mapping[Any, Any] | None) -> str:
    """What a picture shows: ``units (region=West)``."""
    return f"{measure} {describe_selection(where)}" if where else str(measure)


def _decimals(value: float) -> int:
    """How many places give three significant digits, or all the whole ones."""
    return max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0


def _outward(value: float, direction: int) -> str:
    places = _decimals(value)
    near = round(value, places)
    return number(near if direction * (near - value) >= 0 else near + direction * 10.0**-places)
