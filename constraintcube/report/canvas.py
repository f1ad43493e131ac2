"""What the pictures share: colours, text that is never read as TeX, and where they are drawn."""

import base64
import io
import warnings
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import InputError
from .wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Blue against orange stays distinct under every common colour blindness.
BLUE, ORANGE, INK, MUTED, FAINT = "#2a6496", "#d9620f", "#1d2733", "#667180", "#e6e9ee"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$5 to $10" is no formula


class Picture(Protocol):
    """Plain data that can draw itself."""

    @property
    def inches(self) -> tuple[float, float]:
        """The width and height that suit it."""

    def draw(self, ax: Axes) -> None:
        """Draw on empty axes."""


def drawn(picture: Picture, ax: Axes | None) -> Axes:
    """Draw on the given axes, or on a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=picture.inches, layout="constrained").add_subplot()
    picture.draw(ax)
    return ax


def as_address(picture: Picture) -> str:
    """The picture as SVG in a ``data:`` address. pyplot and the user's style play no part."""
    from matplotlib import style
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "constraintcube"}
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=picture.inches, layout="constrained")  # the browser has the fonts
        picture.draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


def dress(ax: Axes, title: str, remark: str) -> None:
    """A title with a lighter line beneath it, and no frame."""
    ax.set_title(
        printable(title), loc="left", pad=22, color=INK, weight="bold", fontsize=11, **LITERAL
    )
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(printable(remark), (0, 1), (0, 7), color=MUTED, fontsize=8.5, **place, **LITERAL)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=9, labelcolor=INK)


def check_most(most: Any) -> None:
    """Refuse a limit on the labels or cells shown that is no count."""
    if most is not None and (not isinstance(most, Integral) or int(most) < 1):
        raise InputError(f"most is a whole number from 1 up, or None for all, not {most!r}.")
