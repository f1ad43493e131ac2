"""How a command ends: an exit code for each kind of failure, and a message in its own terms."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import click

from ..errors import ConflictError, ConstraintCubeError, SolverError
from .wording import with_flags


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
