"""The errors that constraintcube raises. They speak in the user's labels and say what to do."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, TypeGuard

LISTED = 5  # how many offenders a message names before it counts the rest


class ConstraintCubeError(Exception):
    """The base of every error raised by constraintcube."""


class InputError(ConstraintCubeError, ValueError):
    """The data, a label or an option cannot be used as given.

    Where the input leaves something undeclared, ``provisional`` holds options with which reading
    could go on, so that one error can list everything that is.
    """

    def __init__(self, message: str, provisional: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.provisional = provisional or {}


class ConflictError(ConstraintCubeError):
    """The exact constraints cannot all hold.

    ``conflicts`` lists the irreducible sets of clashing figures, as ``Model.diagnose`` does.
    """

    def __init__(self, message: str, conflicts: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.conflicts = list(conflicts)


class SolverError(ConstraintCubeError):
    """A solver gave no answer that passes the independent check."""


def listing(items: Iterable[object], total: int | None = None) -> str:
    """Join the first few items and count the rest, out of ``total`` if only some are passed."""
    texts = [str(item) for item in items]
    shown = texts[:LISTED]
    hidden = (len(texts) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {hidden:,} more" if hidden > 0 else "")


def suggestion(wanted: object, known: Iterable[object]) -> str:
    """A sentence that offers the known names nearest to ``wanted``, or else the first few."""
    by_text = {str(name).casefold(): name for name in known}
    near = difflib.get_close_matches(str(wanted).casefold(), by_text, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(by_text[text]) for text in near)}?"
    return f"Known: {listing(map(repr, by_text.values()))}."


def counted(count: Any, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def is_real(value: object) -> TypeGuard[float]:
    """Whether an option is a number. Python counts True as one, which no user means."""
    return isinstance(value, Real) and not isinstance(value, bool)


def check_flags(**options: object) -> None:
    """Refuse anything but true or false, which is all that these options can mean."""
    for name, value in options.items():
        if type(value).__name__ != "bool" and not (type(value) is int and value in (0, 1)):
            raise InputError(f"{name} is True or False, not {value!r}.")
