"""The flags that commands share. Each is stored under the name of the library's argument."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from . import syntax

PATH = click.Path(path_type=Path)


class Flag(click.Option):
    """An option that a file of settings may give too. ``read`` makes an argument of its text."""

    def __init__(
        self,
        spelling: str,
        help: str,
        metavar: str | None = None,
        read: Callable[[Sequence[str]], Any] | None = None,
        **details: Any,
    ) -> None:
        self.read = read
        if read is not None:
            details["multiple"] = True
        super().__init__(spelling.split(), help=help, metavar=metavar, **details)


def choice(*values: str) -> click.Choice[str]:
    """One of some words, in any letter case."""
    return click.Choice(values, case_sensitive=False)


SOURCE: list[click.Parameter] = [
    click.Argument(["source"], nargs=-1, metavar="FILE...", type=PATH),
    Flag("--config", "Take options from a TOML file; flags win.", "FILE", type=PATH),
]
FILE = [
    Flag("--header", "The header's row, counted from 1.", "ROW", type=click.IntRange(1)),
    Flag("--sheet", "The sheet of a workbook.", "NAME"),
    Flag("--encoding", "Such as cp1252 or utf-16. [default: utf-8]", "NAME"),
    Flag("--delimiter", "One character, or 'tab'.", "CHAR", syntax.delimiter),
]
TABLE = [
    Flag("--dims", "The columns whose labels identify a figure.", "A,B", syntax.names),
    Flag("--measure", "The column of figures.", "NAME"),
    Flag("--preset", "qcew, cbp, cbp-totals, bea, eurostat, or a TOML file.", "NAME"),
    Flag("--where", "Read only the rows with these labels.", "COLUMN=A,B", syntax.labels_by_name),
    Flag(
        "--total-label total_labels",
        "Rows with this label total the dimension.",
        "DIM=LABEL",
        syntax.label_by_name,
    ),
    Flag(
        "--mark marks",
        "A mark of a hidden figure. Add =LOW:HIGH, =VALUE, =n/a or =keep if it says more.",
        "MARK",
        syntax.marks,
    ),
    Flag("--flags", "A column that holds the marks.", "COLUMN"),
    Flag("--absent", "What a cell with no row is.", "zero|missing|LOW:HIGH", syntax.absent),
    Flag(
        "--rounding",
        "The unit of rounding, a column of units, or DIM=LABEL:UNIT for some rows.",
        "UNIT",
        syntax.rounding,
    ),
    Flag("--rounding-mode", "Random rounding errs by a unit.", type=choice("nearest", "random")),
    Flag("--integer", "The cells are whole numbers.", is_flag=True),
    Flag("--lower", "Least value of a cell, a column, or 'none'. [default: 0]", "X", syntax.limit),
    Flag("--upper", "Greatest value of a cell, or a column.", "X", syntax.limit),
    Flag("--size", "A column that scales with the measure.", "COLUMN"),
    Flag("--hide", "A true-or-false column of figures to treat as hidden.", "COLUMN"),
    Flag("--duplicates", "Add repeated keys up, or merge them.", type=choice("sum", "same")),
    Flag("--unlabeled", "Choose the labels that are blank.", type=choice("assign")),
    Flag("--labels", "Labels that have no row.", "DIM=A,B", syntax.labels_by_name),
    Flag("--numbers", "Other columns to read as numbers.", "A,B", syntax.names),
]
HIERARCHY = [
    Flag(
        "--hierarchy hierarchies",
        "Level columns, fine to coarse.",
        "DIM=A,B",
        syntax.hierarchies,
    ),
    Flag("--parents", "The column or file of parents.", "DIM=SOURCE", syntax.label_by_name),
    Flag("--prefixes", "Codes begin with their parent's code.", "DIM[=LENGTH]", syntax.prefixes),
    Flag("--nested", "Columns that make a path, coarse to fine.", "DIM=A,B", syntax.labels_by_name),
    Flag("--outline", "The same, with one label in each row.", "DIM=A,B", syntax.labels_by_name),
    Flag("--subtotals", "Where an outline's subtotals stand.", type=choice("before", "after")),
    Flag(
        "--distinct-total distinct_totals",
        "A total that counts each unit once.",
        "DIM=LABEL",
        syntax.label_by_name,
    ),
    Flag("--totals", "A file of further totals.", "FILE", type=PATH, multiple=True),
]
LAYOUT = [
    Flag("--across", "The dimensions that run across the columns.", "A,B", syntax.names),
    Flag("--columns", "A regular expression for the headings of those columns.", "PATTERN"),
    Flag("--fill-down", "Columns with a label once for each block.", "A,B", syntax.names),
    Flag("--names", "Names for the first columns.", "A,B", syntax.names),
    Flag("--decimal", "The decimal sign, where the figures do not show it.", type=choice(".", ",")),
    *FILE,
]
SOLVER = [
    Flag("--backend", "See the solvers command. [default: auto]", "NAME"),
    Flag("--solver", "See the solvers command.", "NAME"),
]
RECONCILE = Flag(
    "--reconcile",
    "Let totals that conflict bend: least_squares, least_absolute or fewest.",
    "[NORM]",
    type=choice("least_squares", "least_absolute", "fewest"),
    is_flag=False,
    flag_value="least_squares",
)
EFFORT = [
    *SOLVER,
    Flag("--time-limit", "Return valid ranges by then.", "SECONDS", type=click.FloatRange(0)),
    Flag("--scheduler", "Spread the work over a Dask cluster.", "ADDRESS"),
]
OUTPUT = [
    Flag("-o --output", "A .csv, .tsv, .xlsx, .parquet or .json file.", "FILE", type=PATH),
    Flag("--format", "What goes to stdout. [default: csv]", type=choice("csv", "tsv", "json")),
    Flag("-q --quiet", "Print no progress or summary.", is_flag=True),
]
READING: dict[str, Sequence[click.Parameter]] = {
    "The table": [*SOURCE, *TABLE],
    "Hierarchies and totals": HIERARCHY,
    "Layout": LAYOUT,
}
