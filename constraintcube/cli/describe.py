"""The ``describe`` command."""

import click

from ..errors import counted
from .config import JobCommand, Settings, picked, sources
from .options import FILE, PATH, SOURCE, Flag, choice

_KNOWN = [
    Flag("--measure", "The column of figures, or a name for those of a cross-tab.", "NAME"),
    Flag("--columns", "A regular expression for the headings of a cross-tab's figures.", "PATTERN"),
    Flag("--decimal", "The decimal sign.", type=choice(".", ",")),
    *(flag for flag in FILE if flag.name != "notes"),
]
_OUTPUT = [Flag("-o --output", "The job file, which must not exist yet.", "JOB.toml", type=PATH)]


def describe(settings: Settings) -> None:
    """Propose the options that read a table, as a job file for --config.

    Each comes with its evidence. What the table cannot show is left as a question, which must be
    answered before another command takes the file.
    """
    from ..tables import describing

    hints = picked(settings, *(str(flag.name) for flag in _KNOWN))
    found = describing.describe(sources(settings), **hints)
    if (path := settings.get("output")) is None:
        click.echo(repr(found), nl=False)
        return
    found.write(path)
    questions = counted(len(found.questions), "question")
    click.echo(f"Wrote {path}, with {questions} to answer.", err=True)


DESCRIBE = JobCommand(
    describe, {"The table, and what is known of it": [SOURCE[0], *_KNOWN], "Output": _OUTPUT}
)
