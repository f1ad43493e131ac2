"""``constraintcube audit``."""

import click

from . import syntax
from .cluster import effort_of
from .exits import Exit
from .flags import EFFORT, OUTPUT, READING, Flag
from .reading import read_model
from .settings import Settings, job, picked
from .terminal import Terminal

PROTECTION = [
    Flag(
        "--protection",
        "The margin that each range must reach: a share such as 10%, or a column.",
        "SHARE",
        syntax.number_or_name,
    ),
    Flag("--margin", "A least margin, in the measure's units.", "X", type=click.FloatRange(0)),
]


@job({**READING, "Protection": PROTECTION, "Solving": EFFORT, "Output": OUTPUT})
def audit(settings: Settings) -> None:
    """Find the hidden figures that a reader can work out.

    Exits with 0 only if every one is proved safe: 5 if any is disclosed, else 6.
    """
    from .. import auditing

    terminal = Terminal(settings)
    with effort_of(settings) as effort:
        with terminal.doing("Reading"):
            model = read_model(settings, numeric=settings.get("protection"))
        needs = picked(settings, "protection", "margin")
        found = auditing.audit(model, **needs, **effort, progress=terminal.progress)
    terminal.say(str(found))
    terminal.write(found.table)
    if not found.safe:
        click.get_current_context().exit(Exit.DISCLOSED if len(found.disclosed) else Exit.UNDECIDED)
