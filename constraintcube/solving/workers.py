"""Run independent tasks: on the user's executor, or else on this machine's cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextvars import ContextVar
from typing import Any

CORES = ContextVar[int | None]("CORES", default=None)  # set where other jobs have the other cores


def core_count() -> int:
    """How many cores this process may use."""
    if (allowed := CORES.get()) is not None:
        return allowed
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_tasks[Answer](
    function: Callable[..., Answer],
    tasks: Sequence[tuple[Any, ...]],
    executor: Executor | None,
    *,
    threads: bool = True,
) -> Iterator[tuple[int, Answer]]:
    """Each task's number and answer, as they finish. Solvers release the GIL, so threads serve."""
    if executor is None and (not threads or min(len(tasks), core_count()) <= 1):
        yield from enumerate(function(*task) for task in tasks)
        return
    pool = executor or ThreadPoolExecutor(core_count())
    futures = {pool.submit(function, *task): at for at, task in enumerate(tasks)}
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)
