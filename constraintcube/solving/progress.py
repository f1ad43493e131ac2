"""Show the progress of a long search, and stop its threads when the user does."""

import sys
import threading
import time
from typing import Any

QUIET = 1.0  # seconds before a bar appears unasked


class Progress:
    """Counts finished steps. ``progress=None`` shows a bar on a terminal, once a run is long."""

    def __init__(
        self, total: int = 0, progress: bool | None = False, title: str = "Ranges"
    ) -> None:
        self._total, self._done, self._stop = total, 0, threading.Event()
        self._lock, self._title = threading.Lock(), title
        self._bar: Any = None
        shown = progress or (progress is None and sys.stderr is not None and sys.stderr.isatty())
        self._show_at = time.monotonic() + (0 if progress else QUIET) if shown else None

    @property
    def stopped(self) -> bool:
        """Whether the caller has left."""
        return self._stop.is_set()

    def muted(self) -> Progress:
        """A counter that stops with this one, and shows nothing."""
        other = Progress()
        other._stop = self._stop
        return other

    def advance(self, count: Any) -> None:
        """Count some more objectives as finished."""
        if self._show_at is None:
            return
        with self._lock:
            self._done += int(count)
            if self._bar is None and not self.stopped and time.monotonic() >= self._show_at:
                from rich.console import Console
                from rich.progress import Progress

                self._bar = Progress(console=Console(stderr=True))
                self._bar.add_task(self._title, total=self._total or None)
                self._bar.start()
                self._bar.console.show_cursor()  # a Ctrl-C may leave no time to restore it
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stop.set()
            if self._bar is not None:
                self._bar.stop()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Progress, ()  # a worker in another process reports only by finishing
