"""Compile a loop with Numba. Importing this takes a while, so do so only where it is needed."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compiled[Loop: Callable[..., Any]](function: Loop) -> Loop:
    """The function as machine code that releases the GIL, cached on disk where that is possible."""
    try:
        return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Loop, numba.njit(nogil=True, error_model="numpy")(function))
