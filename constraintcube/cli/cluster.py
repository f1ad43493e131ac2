"""The arguments that say who solves: backend, solver, time limit and a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError
from .settings import Settings, picked

CONNECT_SECONDS = 10


@contextmanager
def effort_of(settings: Settings) -> Iterator[Settings]:
    """Keyword arguments for ``solve`` and ``bounds``, valid while any cluster is connected."""
    from ..solving.engine import Engine

    effort = picked(settings, "backend", "solver", "time_limit")
    Engine.of(effort.get("backend", "auto"), None, None, None)  # a typo should not wait for reading
    if (address := settings.get("scheduler")) is None:
        yield effort
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'constraintcube[dask]'.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield {**effort, "executor": client}
