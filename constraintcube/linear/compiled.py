"""Compile a loop with Numba. Importing this takes a while, so do so only where it is needed."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compiled[Loop: Callable[..., Any]](function: Loop, **options: Any) -> Loop:
    """The function as machine code that releases the GIL, cached on disk where that is possible."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": True, **options}
    try:
        return cast(Loop, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Loop, numba.njit(**options)(function))


def inner[Loop: Callable[..., Any]](function: Loop) -> Loop:
    """As ``compiled``, for a function that only compiled code calls, and that allocates nothing.

    It does without reference counts, which cost more than the work of a small function.
    """
    return compiled(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
