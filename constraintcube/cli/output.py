"""What a command writes: data to stdout or a file, messages to stderr, and an exit code."""

import ast
import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import click

from ..errors import ConflictError, ConstraintCubeError, SolverError, counted
from .config import Settings, inputs

if TYPE_CHECKING:
    import pandas as pd

    from ..tables.writing import TextStyle


class Exit(IntEnum):
    """1 is left to Python for a crash, so that no pipeline takes one for an answer."""

    BAD_INPUT = 2  # as Click's own usage errors
    CONFLICT = 3
    SOLVER_FAILED = 4
    DISCLOSED = 5
    UNDECIDED = 6
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class ReportingGroup(click.Group):
    """Runs a command, and turns the library's errors into messages and exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # Python would hold Ctrl-C back until a solver returns.
            with on_interrupt(signal.SIG_DFL):
                return super().invoke(ctx)
        except ConstraintCubeError as error:
            command = self.commands[ctx.invoked_subcommand or ""]
            click.echo(f"Error: {with_flags(str(error), command)}", err=True)
            codes = {ConflictError: Exit.CONFLICT, SolverError: Exit.SOLVER_FAILED}
            ctx.exit(
                next((c for kind, c in codes.items() if isinstance(error, kind)), Exit.BAD_INPUT)
            )
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except BrokenPipeError:  # such as `| head`; Python must not flush stdout again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(Exit.PIPE_CLOSED)


@contextmanager
def on_interrupt(handler: Any) -> Iterator[None]:
    """Treat Ctrl-C in another way for a while, unless the caller has it ignored."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or before is signal.SIG_IGN:
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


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


# The name of a cell stays as it is, though a dimension may be called size or lower.
_CELL = r"[\[(][^\])=]+=[^\])]*[\])]"
_LITERAL = r"""\{.*?\}|\[.*?\]|\(.*?\)|'[^']*'|"[^"]*"|None|True|-?\d+(?:\.\d+)?"""


def with_flags(message: str, command: click.Command) -> str:
    """``marks={'(D)': None}`` becomes ``--mark '(D)'``, for the options that the command has."""
    options = (param for param in command.params if isinstance(param, click.Option))
    flags = {option.name: max(option.opts, key=len) for option in options if option.name}

    def rewritten(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        flag, written = flags[match[1]], match[2]
        if written is None:
            return flag
        try:
            value = ast.literal_eval(written)
        except ValueError, SyntaxError:
            return f"{flag} {'LOW:HIGH' if written == '(low, high)' else written}"
        if value is True:
            return flag
        return " ".join(f"{flag} {shlex.quote(text)}" for text in _arguments(flag, value))

    message = message.replace("are in .conflicts.", "are written by diagnose --output FILE.")
    names = "|".join(flags)
    pattern = rf"{_CELL}|(?:^|(?<=\s))({names})=(?:({_LITERAL})|(?=[\s,.:]|$))"
    return re.sub(pattern, rewritten, message) if flags else message


def _arguments(flag: str, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return [_text(value)]
    blank = "" if flag == "--mark" else "="
    return [
        f"{key}{blank}" if said is None else f"{key}={_text(said)}" for key, said in value.items()
    ]


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        texts = (f'"{text}"' if "," in text else text for text in map(_text, value))
        return (":" if isinstance(value, tuple) else ",").join(texts) or "none"
    return "none" if value is None else str(value)
