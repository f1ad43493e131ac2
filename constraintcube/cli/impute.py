"""``constraintcube impute``."""

import click

from ..errors import counted
from . import syntax
from .flags import FILE, OUTPUT, SOURCE, Flag, choice
from .reading import sources
from .settings import Settings, job, picked
from .terminal import Terminal

IMPUTING = [
    Flag("--columns", "The columns to fill. [default: all with holes]", "A,B", syntax.names),
    Flag("--mark marks", "Text that is a hole, as a blank is.", "MARK", multiple=True),
    Flag("--strategy", "The likeliest value, or a drawn one.", type=choice("mode", "sample")),
    Flag("--max-size", "The most columns in one dependency. [default: 2]", "N", type=int),
    Flag("--min-confidence", "Leave less likely values empty.", "P", type=click.FloatRange(0, 1)),
    Flag("--random-state", "The seed of --strategy sample.", "N", type=int),
]


@job({"The table": [*SOURCE, *FILE], "Imputing": IMPUTING, "Output": OUTPUT})
def impute(settings: Settings) -> None:
    """Fill categorical columns from the columns that determine them."""
    from ..categorical import FDImputer
    from ..tables.records import read_records
    from ..tables.writing import TextStyle

    terminal, named = Terminal(settings), settings.get("columns", [])
    with terminal.doing("Reading"):
        reading = picked(settings, "sheet", "encoding", "delimiter")
        marks = settings.get("marks", ())
        records = read_records(sources(settings), named, marks, settings.get("header"), **reading)
    values = filled = records.values
    holes = values.isna().sum()
    gappy = [] if named else holes.index[(holes > 0) & (holes < len(values))].tolist()
    if amounts := [name for name in gappy if records.is_measurement(name)]:
        terminal.say(f"Left as they are unless named in --columns: {', '.join(amounts)}.")
    if targets := named or [name for name in gappy if name not in amounts]:
        with terminal.doing("Imputing"):
            how = picked(settings, "strategy", "max_size", "min_confidence", "random_state")
            imputer = FDImputer(targets, **how)
            filled = imputer.fit_transform(values)
        terminal.say(imputer.describe())
    left = filled.isna().sum()
    terminal.say(f"Filled {counted((holes - left).sum(), 'hole')} and left {left.sum():,}.")
    delimiter = records.table.delimiter
    encoding = settings.get("encoding", "utf-8") if delimiter else "utf-8"
    style = TextStyle(delimiter or ",", encoding, bool(delimiter), records.headings)
    terminal.write(records.with_holes_from(filled), style)
