"""Data goes to stdout or a file. Progress and the summary go to stderr."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from ..errors import counted
from .exits import on_interrupt
from .reading import inputs
from .settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from ..tables.writing import TextStyle


class Terminal:
    """Where one command's results go. It refuses a bad destination before any work is done."""

    def __init__(self, settings: Settings) -> None:
        from ..tables.writing import check_destination

        self._output, self._format = settings.get("output"), settings.get("format", "csv")
        if str(self._output) == "-":
            self._output = None
        self._quiet = bool(settings.get("quiet"))
        if self._output is not None:
            check_destination(self._output, inputs(settings))

    @property
    def progress(self) -> bool | None:
        """The library's ``progress`` argument."""
        return False if self._quiet else None

    def say(self, message: str) -> None:
        """A line of the summary."""
        if not self._quiet:
            click.echo(message, err=True)

    @contextmanager
    def doing(self, step: str) -> Iterator[None]:
        """Show a spinner and the time taken, on a terminal."""
        if self._quiet or not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

        columns = (SpinnerColumn(), step, TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            progress.console.show_cursor()  # Ctrl-C leaves no chance to bring it back
            progress.add_task(step, total=None)
            yield

    def write(self, frame: pd.DataFrame, style: TextStyle | None = None) -> None:
        """The command's result."""
        from ..tables.writing import write_file, write_stream

        if self._output is None:
            write_stream(frame, sys.stdout.buffer, self._format, style)
            sys.stdout.buffer.flush()
            return
        with self.doing("Writing"), tidy_on_interrupt():
            write_file(frame, self._output, style)
        self.say(f"Wrote {counted(len(frame), 'row')} to {self._output}.")


def tidy_on_interrupt() -> Any:
    """While a scratch file exists, Ctrl-C must unwind the stack so that it is removed."""
    return on_interrupt(signal.default_int_handler)


def describe_ranges(ranges: pd.DataFrame) -> str:
    """How many ranges are one value, open, or not tight, from the frame's last three columns."""
    import numpy as np

    ranges = ranges[ranges.iloc[:, -1].notna()]
    lower, upper, tight = (ranges.iloc[:, at].to_numpy(dtype=float) for at in (-3, -2, -1))
    counts = {
        "pinned to one value": np.isclose(lower, upper, rtol=1e-12, atol=1e-9).sum(),
        "unbounded": (np.isinf(lower) | np.isinf(upper)).sum(),
        "valid but perhaps not the narrowest": (tight == 0).sum(),
    }
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return counted(len(ranges), "range") + (f": {found}." if found else ".")
