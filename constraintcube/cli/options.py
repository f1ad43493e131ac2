"""The flags that commands share, and how their text is read as the library's arguments.

A flag is stored under the name of the library's argument. Its reader takes all uses of the flag.
"""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ..errors import listing

type Texts = Sequence[str]

_ONE_NAME = r'[^,"]*(, [^,"]*)*'


def names(texts: Texts) -> list[str]:
    """``a,b``. A name with a comma goes in double quotes, as in CSV."""
    return [name.strip() for row in csv.reader(texts, skipinitialspace=True) for name in row]


def notes(texts: Texts) -> list[str]:
    """``Source,Provisional``, or ``none``."""
    return [text for text in names(texts) if text not in ("", "none")]


def measures(texts: Texts) -> str | list[str]:
    """``jobs`` or ``jobs,wages``. A comma before a space is part of a name: ``Value, USD``."""
    found = [
        one
        for text in texts
        for one in ([text] if re.fullmatch(_ONE_NAME, text) else names([text]))
    ]
    return found[0] if len(found) == 1 else found


@dataclass(frozen=True)
class ByMeasure:
    """Reads one value for all measures, or ``MEASURE=VALUE`` for each of some."""

    read: Callable[[Texts], Any]

    def __call__(self, texts: Texts) -> Any:
        if not any("=" in text for text in texts):
            return self.read(texts)
        return {name: self.read([value]) for name, value in label_by_name(texts).items()}


def number(texts: Texts) -> float:
    """``0.01``."""
    return _number(only(texts))


def solver_options(texts: Texts) -> dict[str, Any]:
    """``max_iter=500``: a number, ``true`` or ``false``, or else text."""

    def value(text: str) -> Any:
        try:
            return json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            return text

    return {name: value(text) for name, text in label_by_name(texts).items()}


def label_by_name(texts: Texts) -> dict[str, str]:
    """``county=Total``."""
    return _once_each(map(_assignment, texts))


def labels_by_name(texts: Texts) -> dict[str, list[str]]:
    """``qtr=1,2``. A name that comes again adds to its list."""
    found: dict[str, list[str]] = {}
    for name, listed in map(_assignment, texts):
        found.setdefault(name, []).extend(names([listed]) or [""])
    return found


def parents(texts: Texts) -> dict[str, Any]:
    """``naics=parent``. A dimension that comes again gets a further grouping."""
    found: dict[str, list[str]] = {}
    for name, source in dict.fromkeys(map(_assignment, texts)):
        found.setdefault(name, []).append(source)
    return {name: some if len(some) > 1 else some[0] for name, some in found.items()}


def hierarchies(texts: Texts) -> dict[str, list[list[str]]]:
    """``store=city,region``. A dimension that comes again gets a grouping that crosses."""
    found: dict[str, list[list[str]]] = {}
    for name, levels in map(_assignment, texts):
        found.setdefault(name, []).append(names([levels]))
    return found


def prefixes(texts: Texts) -> dict[str, Any]:
    """``naics``, or ``fips=2`` with the lengths of prefixes that are padded with zeros."""
    pairs: list[Any] = [(name, True) for name in names([t for t in texts if "=" not in t])]
    for name, lengths in labels_by_name([text for text in texts if "=" in text]).items():
        pairs.append((name, [_integer(length) for length in lengths]))
    return _once_each(pairs)


def marks(texts: Texts) -> dict[str, Any]:
    """``(D)``, ``<5=0:4``, ``-=0``, ``z=n/a`` or ``p=keep``."""

    def meaning(text: str) -> tuple[str, Any]:
        mark, equals, said = text.rpartition("=")
        if not equals:
            return text, None
        if said in ("missing", "keep", "n/a"):
            return mark, said
        return mark, _range(said) if ":" in said else _number(said)

    return _once_each(map(meaning, texts))


def absent(texts: Texts) -> Any:
    """``zero``, ``missing`` or ``0:4``."""
    if (text := only(texts)) in ("zero", "missing"):
        return text
    if ":" not in text:
        raise ValueError(f"{text!r} is not zero, missing or LOW:HIGH")
    low, high = _range(text)
    return -float("inf") if low is None else low, float("inf") if high is None else high


def limit(texts: Texts) -> Any:
    """A number, ``none``, or the name of a column."""
    return None if only(texts).lower() == "none" else number_or_name(texts)


def number_or_name(texts: Texts) -> float | str:
    """``0.1``, or anything else as it stands."""
    text = only(texts)
    try:
        return float(text)
    except ValueError:
        return text


def rounding(texts: Texts) -> Any:
    """``5``, a column, or ``county=Total:100`` for some rows; or ``wages=1000`` by measure."""
    if all("=" in text and ":" not in text for text in texts):
        return ByMeasure(number_or_name)(texts)
    general = [text for text in texts if "=" not in text]
    rules: list[Any] = [number_or_name(general)] if general else []
    for text in (text for text in texts if "=" in text):
        rows, colon, unit = text.rpartition(":")
        if not colon:
            raise ValueError(f"{text!r} lacks a unit, as in county=Total:100")
        rules.append({"unit": _number(unit), "where": labels_by_name([rows])})
    return rules[0] if len(rules) == 1 else rules


def delimiter(texts: Texts) -> str:
    """One character; a tab is hard to type."""
    return "\t" if only(texts).lower() in ("tab", r"\t") else only(texts)


def grouping(texts: Texts) -> list[Any]:
    """``region,month``, or ``naics=1`` for a depth in a tree."""
    parts = (name.partition("=") for name in names(texts))
    return [{name: _integer(depth)} if equals else name for name, equals, depth in parts]


def only(texts: Texts) -> str:
    """The value of a flag that takes one."""
    if len(set(texts)) > 1:
        raise ValueError(f"it takes one value, but was given {listing(map(repr, texts))}")
    return texts[0]


def _once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise ValueError(f"{name!r} takes one value, but was given two")
    return found


def _integer(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ValueError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def _range(text: str) -> tuple[float | None, float | None]:
    low, _, high = text.partition(":")
    return _number(low) if low else None, _number(high) if high else None


PATH = click.Path(path_type=Path)


def is_url(source: object) -> bool:
    """Whether a source is a PostgreSQL server."""
    return isinstance(source, str) and source.startswith(("postgresql://", "postgres://"))


class PathOrUrl(click.ParamType[Any]):
    """A path, or the URL of a database as text."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if is_url(value) else PATH.convert(value, param, ctx)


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
    click.Argument(["source"], nargs=-1, metavar="FILE...", type=PathOrUrl()),
    Flag("--config", "Take options from a TOML file; flags win.", "FILE", type=PATH),
]
FILE = [
    Flag("--header", "The header's row, counted from 1.", "ROW", type=click.IntRange(1)),
    Flag("--notes", "How the rows that are notes begin, or 'none'.", "A,B", notes),
    Flag("--sheet", "The sheet of a workbook.", "NAME"),
    Flag("--encoding", "Such as cp1252 or utf-16. [default: utf-8]", "NAME"),
    Flag("--delimiter", "One character, or 'tab'.", "CHAR", delimiter),
]
TABLE = [
    Flag("--dims", "The columns whose labels identify a figure.", "A,B", names),
    Flag("--measure", "The column of figures, or several.", "A,B", measures),
    Flag(
        "--preset",
        "qcew, cbp, cbp-totals, bea, eurostat, sdmx, statcan, wonder, ees, or a TOML file.",
        "NAME",
    ),
    Flag("--where", "Only rows with these labels; != for the rest.", "COLUMN=A,B", labels_by_name),
    Flag(
        "--total-label total_labels",
        "Rows with this label total the dimension.",
        "DIM=LABEL",
        label_by_name,
    ),
    Flag(
        "--mark marks",
        "A mark of a hidden figure. Add =LOW:HIGH, =VALUE, =n/a or =keep if it says more.",
        "MARK",
        marks,
    ),
    Flag("--flags", "A column that holds the marks.", "COLUMN"),
    Flag("--counts", "Published counts that show where parts are left out.", "COLUMN"),
    Flag("--absent", "What a cell with no row is.", "zero|missing|LOW:HIGH", ByMeasure(absent)),
    Flag(
        "--rounding",
        "The unit of rounding, a column of units, or DIM=LABEL:UNIT for some rows.",
        "UNIT",
        rounding,
    ),
    Flag("--rounding-mode", "Random rounding errs by a unit.", type=choice("nearest", "random")),
    Flag("--integer", "The cells are whole numbers.", is_flag=True),
    Flag(
        "--lower", "A cell's least value, a column, or 'none'. [default: 0]", "X", ByMeasure(limit)
    ),
    Flag("--upper", "Greatest value of a cell, or a column.", "X", ByMeasure(limit)),
    Flag("--size", "A column or measure that scales with it.", "COLUMN", ByMeasure(only)),
    Flag("--unit", "Estimates are multiples of it, such as 0.01.", "X", ByMeasure(number)),
    Flag("--variance", "A number or column: figures may move.", "X", ByMeasure(number_or_name)),
    Flag(
        "--hide", "A true-or-false column of figures to treat as hidden.", "COLUMN", ByMeasure(only)
    ),
    Flag("--duplicates", "Add repeated keys up, or merge them.", type=choice("sum", "same")),
    Flag("--unlabeled", "Choose the labels that are blank.", type=choice("assign")),
    Flag("--labels", "Labels that have no row.", "DIM=A,B", labels_by_name),
    Flag("--numbers", "Other columns to read as numbers.", "A,B", names),
]
HIERARCHY = [
    Flag(
        "--hierarchy hierarchies",
        "Level columns, fine to coarse.",
        "DIM=A,B",
        hierarchies,
    ),
    Flag("--parents", "The column or file of parents.", "DIM=SOURCE", parents),
    Flag("--crosswalk crosswalks", "A file of crossing totals.", "DIM=FILE", label_by_name),
    Flag("--overlapping", "Dimensions whose labels overlap.", "A,B", names),
    Flag("--prefixes", "Codes begin with their parent's code.", "DIM[=LENGTH]", prefixes),
    Flag("--nested", "Columns that make a path, coarse to fine.", "DIM=A,B", labels_by_name),
    Flag("--outline", "The same, with one label in each row.", "DIM=A,B", labels_by_name),
    Flag("--subtotals", "Where an outline's subtotals stand.", type=choice("before", "after")),
    Flag(
        "--distinct-total distinct_totals",
        "A total that counts each unit once.",
        "DIM=LABEL",
        label_by_name,
    ),
    Flag("--totals", "A file of further totals.", "FILE", type=PATH, multiple=True),
    Flag("--totals-column", "Its column of totals, if it has other figures too.", "NAME"),
    Flag("--constraint constraints", 'Such as sum(year="2020") <= 90.', "TEXT", multiple=True),
]
LAYOUT = [
    Flag("--across", "The dimensions that run across the columns.", "A,B", names),
    Flag("--columns", "A regular expression for the headings of those columns.", "PATTERN"),
    Flag("--fill-down", "Columns with a label once for each block.", "A,B", names),
    Flag("--names", "Names for the first columns.", "A,B", names),
    Flag("--decimal", "The decimal sign, where the figures do not show it.", type=choice(".", ",")),
    *FILE,
]
SOLVER = [
    Flag("--backend", "See the solvers command. [default: auto]", "NAME"),
    Flag("--solver", "See the solvers command.", "NAME"),
]
RECONCILE = Flag(
    "--reconcile",
    "Relax totals that conflict: least_squares, least_absolute or fewest.",
    "[NORM]",
    type=choice("least_squares", "least_absolute", "fewest"),
    is_flag=False,
    flag_value="least_squares",
)
EFFORT = [
    *SOLVER,
    Flag("--time-limit", "End by then, with valid ranges.", "SECONDS", type=click.FloatRange(0)),
    Flag("--scheduler", "Spread the work over a Dask cluster.", "ADDRESS"),
]
OUTPUT = [
    Flag("-o --output", "A .csv, .tsv, .xlsx, .parquet or .json file.", "FILE", type=PATH),
    Flag("--format", "What goes to stdout. [default: csv]", type=choice("csv", "tsv", "json")),
    Flag("-q --quiet", "Print no progress or summary.", is_flag=True),
]
DATABASE = [
    Flag(
        "--table", "Read it in place: FILE is a .duckdb, a folder or a postgresql:// URL.", "NAME"
    ),
    Flag("--totals-table", "Another table, of totals.", "NAME", multiple=True),
    Flag("--labels-table", "A dimension's table of labels and levels.", "DIM=NAME", label_by_name),
    Flag("--into", "Write the result to this new table.", "NAME"),
    Flag("--replace", "Let --into replace a table.", is_flag=True),
]
READING: dict[str, Sequence[click.Parameter]] = {
    "The table": [*SOURCE, *TABLE],
    "Hierarchies and totals": HIERARCHY,
    "Layout": LAYOUT,
    "A table in a database": DATABASE,
}
