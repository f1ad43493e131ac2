"""What a command writes: data to stdout or a file, messages to stderr, and an exit code."""

import ast
import io
import re
import shlex
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import ConflictError, ConstraintCubeError, SolverError, counted
from .config import Settings, in_database, inputs, job_of, sources

if TYPE_CHECKING:
    import pandas as pd

    from ..model import Model
    from ..tables.writing import TextStyle

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PASSWORD = re.compile(r"(\b[\w+]{2,}:/+[^\s:/@]*:).*(?=@)|([?&]password=)\S*")
# The name of a cell is never rewritten as a flag, though a dimension may be called size or lower.
_CELL = r"[\[(][^\])=]+=[^\])]*[\])]"
_LITERAL = r"""\{.*?\}|\[.*?\]|\(.*?\)|'[^']*'|"[^"]*"|None|True|-?\d+(?:\.\d+)?"""


class Exit(IntEnum):
    """1 is left to Python for a crash, so that no pipeline takes one for an answer."""

    BAD_INPUT = 2  # as Click's own usage errors
    CONFLICT = 3
    SOLVER_FAILED = 4
    DISCLOSED = 5
    UNDECIDED = 6
    PIPE_CLOSED = 141


class ReportingGroup(click.Group):
    """Runs a command, and turns the library's errors into messages and exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # Python would hold Ctrl-C back until a solver returns.
            with on_signals(signal.SIG_DFL):
                return super().invoke(ctx)
        except ConstraintCubeError as error:
            command = self.commands[ctx.invoked_subcommand or ""]
            echo(f"Error: {with_flags(str(error), command)}")
            ctx.exit(exit_code(error))
        except OSError as error:  # a full disk, or a pipe closed by `| head`
            if not (closed := isinstance(error, BrokenPipeError)):
                echo(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")
            sys.stdout = io.StringIO()  # Python would flush it again, and fail
            ctx.exit(Exit.PIPE_CLOSED if closed else Exit.BAD_INPUT)


def exit_code(error: Exception) -> Exit:
    """The exit code for one of the library's errors."""
    if isinstance(error, ConflictError):
        return Exit.CONFLICT
    return Exit.SOLVER_FAILED if isinstance(error, SolverError) else Exit.BAD_INPUT


@contextmanager
def on_signals(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C and requests to terminate for a while, unless the caller has them ignored."""
    with ExitStack() as stack:
        for number in _ENDINGS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def tidy_on_interrupt() -> AbstractContextManager[None]:
    """While a scratch file exists, a signal must unwind the stack so that it is removed."""
    return on_signals(lambda number, _: sys.exit(128 + number))


def echo(message: object, *, err: bool = True) -> None:
    """Write a message. Labels in it cannot control the terminal, and no URL shows a password."""
    click.echo(escaped(_PASSWORD.sub(r"\1\2...", str(message))), err=err)


def escaped(text: str) -> str:
    """The text with its control characters spelt out, but for tabs and line feeds."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def to_stdout(content: bytes) -> None:
    """Write to stdout: exactly for a file or a pipe, and escaped for a terminal."""
    if sys.stdout.isatty():
        content = escaped(content.decode(errors="backslashreplace")).encode()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


class Terminal:
    """Where one command's results go. It refuses a bad destination before any work is done."""

    def __init__(self, settings: Settings, *, folders: bool = False) -> None:
        from ..tables.writing import check_destination

        self._output, self._format = settings.get("output"), settings.get("format", "csv")
        if str(self._output) == "-":
            self._output = None
        self._settings, self._quiet = settings, bool(settings.get("quiet"))
        self.folder: Path | None = None
        if folders and self._output and (self._output.is_dir() or not self._output.suffix):
            self.folder = self._output
        elif self._output is not None:
            check_destination(self._output, inputs(settings))

    @property
    def progress(self) -> bool | None:
        """The library's ``progress`` argument."""
        return False if self._quiet else None

    def say(self, message: str) -> None:
        """A line of the summary."""
        if not self._quiet:
            echo(message)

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

    def read_model(self, numeric: Any = None) -> Model:
        """Read the table and its totals. ``numeric`` is a setting that may name a column."""
        if in_database(self._settings):
            from .database import StoredJob

            with self.doing("Reading"):
                self._stored = StoredJob(self._settings)
                click.get_current_context().call_on_close(self._stored.close)
                return self._stored.model()
        with self.doing("Reading"):
            job = job_of(self._settings).reading(numeric)
            reader = job.reader()
            model = job.model(reader.cube(list(reader.tables(sources(self._settings)))))
        self.say_notes(model.cube.notes)
        return model

    def say_notes(self, notes: Iterable[str]) -> None:
        """Name the rows that were dropped as notes."""
        for note in notes:
            self.say(f"Dropped a note in {note}")

    def check_size(self, rows: int, columns: int) -> None:
        """Refuse, before it is computed, a result that the destination cannot hold."""
        from ..tables.writing import check_worksheet

        if self._output is not None and self._output.suffix.lower() == ".xlsx":
            check_worksheet(rows, columns)

    def write(self, frame: pd.DataFrame, style: TextStyle | None = None) -> None:
        """The command's result."""
        from ..tables.writing import write_file, write_stream

        if into := self._settings.get("into"):
            with self.doing("Writing"):
                self._stored.write(frame)
            self.say(f"Wrote {counted(len(frame), 'row')} to the table {into}.")
            return
        if self._output is None:
            write_stream(frame, stream := io.BytesIO(), self._format, style)
            to_stdout(stream.getvalue())
            return
        with self.doing("Writing"), tidy_on_interrupt():
            write_file(frame, self._output, style)
        self.say(f"Wrote {counted(len(frame), 'row')} to {self._output}.")


def describe_ranges(table: pd.DataFrame, measures: int = 1) -> str:
    """How many ranges are one value, open, or not tight, from the frame's last columns."""
    import numpy as np

    from ..report.data import range_columns
    from ..report.wording import is_pinned

    lower, upper, tight = map(np.concatenate, zip(*range_columns(table, measures), strict=True))
    counts = {
        "pinned to one value": is_pinned(lower, upper).sum(),
        "unbounded": (np.isinf(lower) | np.isinf(upper)).sum(),
        "valid but perhaps not the narrowest": (~tight).sum(),
    }
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return counted(np.count_nonzero(~np.isnan(lower)), "range") + (f": {found}." if found else ".")


def with_flags(message: str, command: click.Command | None = None) -> str:
    """``marks={'(D)': None}`` becomes ``--mark '(D)'``, for the options that the command has."""
    command = command or click.get_current_context().command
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
