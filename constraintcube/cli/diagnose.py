"""``constraintcube diagnose``."""

import click

from .exits import Exit
from .flags import OUTPUT, READING, SOLVER
from .reading import read_model
from .settings import Settings, job, picked
from .terminal import Terminal
from .wording import with_flags


@job({**READING, "Solving": SOLVER, "Output (the figures of each conflict)": OUTPUT})
def diagnose(settings: Settings) -> None:
    """Say whether the totals pin the cells, leave room, or conflict."""
    terminal, context = Terminal(settings), click.get_current_context()
    with terminal.doing("Reading"):
        model = read_model(settings)
    with terminal.doing("Checking"):
        diagnosis = model.diagnose(**picked(settings, "backend", "solver"))
    account = with_flags(str(diagnosis), context.command)
    if picked(settings, "output", "format"):
        terminal.say(account)
        terminal.write(diagnosis.to_frame())
    else:
        click.echo(account)
    if diagnosis.conflicts:
        context.exit(Exit.CONFLICT)
