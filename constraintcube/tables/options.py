"""The options of ``read_cube``: checked once, and kept in TOML for a recurring job."""

import inspect
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from ..cube.hierarchy import groupings_of
from ..errors import InputError, listing, suggestion
from ..modeling.cube import Cube
from .filters import tested_column
from .header import HeaderSearch
from .marks import Meaning, meanings_of

OPEN = "???"  # stands for an answer in the job files that ``describe`` writes
_BY_DIMENSION = (
    *("nested", "outline", "parents", "crosswalks", "prefixes"),
    *("hierarchies", "total_labels", "distinct_totals", "labels"),
)


@dataclass(frozen=True)
class ReadOptions:
    """What ``read_cube`` acts on itself. ``for_cube`` is passed on."""

    dims: tuple[str, ...] = ()
    measure: str = ""
    where: Mapping[str, Any] = field(default_factory=dict)
    marks: dict[str, Meaning] = field(default_factory=dict)
    flags: str | None = None
    counts: str | None = None
    across: tuple[str, ...] = ()
    columns: Any = None
    fill_down: bool | tuple[str, ...] | None = None
    nested: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outline: Mapping[str, Sequence[str]] = field(default_factory=dict)
    subtotals: str | None = None
    parents: Mapping[str, Any] = field(default_factory=dict)
    crosswalks: Mapping[str, Any] = field(default_factory=dict)
    prefixes: Mapping[str, Any] = field(default_factory=dict)
    hierarchies: Mapping[str, Any] = field(default_factory=dict)
    total_labels: Mapping[str, Any] = field(default_factory=dict)
    distinct_totals: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, Any] = field(default_factory=dict)
    rounding: Any = None
    numbers: tuple[str, ...] = ()
    notes: tuple[str, ...] | None = None
    header: int | None = None
    names: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    for_cube: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> ReadOptions:
        """The options in their one form, from the several in which they may be written."""
        if unknown := [name for name in given if name not in option_names()]:
            advice = suggestion(unknown[0], option_names())
            raise InputError(f"There is no option {unknown[0]!r}. {advice}")
        own = {name: value for name, value in given.items() if name in cls.__dataclass_fields__}
        for_cube = {name: value for name, value in given.items() if name not in own}
        for name in own.keys() & {"dims", "across", "names", "numbers", "fill_down", "notes"}:
            if name != "fill_down" or not isinstance(own[name], bool):
                own[name] = as_names(name, own[name])
        if not isinstance(own.get("prefixes", {}), Mapping):
            own["prefixes"] = dict.fromkeys(as_names("prefixes", own["prefixes"]), True)
        for name in ("where", *_BY_DIMENSION):
            if not isinstance(own.get(name, {}), Mapping):
                raise InputError(f"{name} must be a dict by column, not {own[name]!r}.")
        for name in ("nested", "outline"):
            own[name] = {dim: as_names(name, cols) for dim, cols in own.get(name, {}).items()}
        for name in ("measure", "flags", "counts", "sheet", "encoding", "delimiter"):
            if not isinstance(own.get(name, ""), str):
                raise InputError(f"{name} must be text, not {own[name]!r}.")
        if type(own.get("header", 1)) is not int or own.get("header", 1) < 1:
            raise InputError(f"header is a row number counted from 1, not {own['header']!r}.")
        if not isinstance(own.get("columns", ""), Iterable):
            raise InputError(f"columns is a list, a dict or a pattern, not {own['columns']!r}.")
        return cls(**{**own, "marks": meanings_of(own.get("marks"))}, for_cube=for_cube)

    def check(self) -> None:
        """Refuse options that name no dimension."""
        if not self.dims or not self.measure:
            raise InputError("Name the table's columns with dims= and measure=, or give a preset=.")
        if len(set(names := [*self.dims, self.measure])) < len(names):
            raise InputError(f"dims and measure repeat a name: {listing(names)}.")
        for option in ("across", *_BY_DIMENSION):
            for name in getattr(self, option):
                if name not in self.dims:
                    advice = suggestion(name, self.dims)
                    raise InputError(f"{option} names {name!r}, which is not in dims. {advice}")

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures, whether one or a list was given."""
        return as_names("measure", self.measure)

    @property
    def stub(self) -> tuple[str, ...]:
        """The file's columns of labels."""
        return self._spread([dim for dim in self.dims if dim not in self.across])

    @property
    def header_levels(self) -> tuple[str, ...]:
        """What each header row of a cross-tab holds: a dimension, or a level of a nested one."""
        return self._spread(self.across)

    def _spread(self, dims: Sequence[str]) -> tuple[str, ...]:
        spread = {**self.nested, **self.outline}
        return tuple(column for dim in dims for column in spread.get(dim, [dim]))

    def levels_of(self, dim: str) -> list[str]:
        """The columns that one dimension's hierarchies name."""
        return replace(self, hierarchies={dim: self.hierarchies.get(dim)}).levels

    @property
    def levels(self) -> list[str]:
        """The columns that hierarchies name."""

        groupings = (g for dim, given in self.hierarchies.items() for g in groupings_of(dim, given))
        return [name for grouping in groupings if isinstance(grouping, list) for name in grouping]

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers other than the measure."""
        given = [self.rounding, *(self.for_cube.get(name) for name in ("size", "lower", "upper"))]
        return [name for name in (*given, *self.numbers) if isinstance(name, str)]

    @property
    def others(self) -> tuple[str, ...]:
        """The columns that options name besides the stub and the measure."""
        named: list[Any] = [*self.levels, *self.numeric, *map(tested_column, self.where)]
        named += self.parents.values()
        named += [self.flags, self.counts, self.for_cube.get("hide")]
        return tuple(name for name in named if isinstance(name, str))

    def search(self, stub: Sequence[str], spelt: Collection[str] = ()) -> HeaderSearch:
        """How to know the header of a file with these columns of labels."""
        measure = () if self.across or not stub else (self.measure,)
        optional = (*self.others, *spelt)
        # A pattern or a dict draws all of a column's labels from one heading.
        depth = len(self.header_levels[: 1 if isinstance(self.columns, str | Mapping) else None])
        return HeaderSearch((*stub, *measure), optional, depth, self.header, self.names)


@cache
def option_names() -> tuple[str, ...]:
    """The reader's own options, and the rest of ``Cube``'s."""
    names = [*ReadOptions.__dataclass_fields__, *inspect.signature(Cube).parameters]
    return tuple(name for name in dict.fromkeys(names) if name not in ("for_cube", "frame"))


def as_names(option: str, given: Any) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    names = [given] if isinstance(given, str) else given
    if not hasattr(names, "__iter__") or not all(isinstance(name, str) for name in names):
        raise InputError(f"{option} must be text or a list of texts, not {given!r}.")
    return tuple(names)


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later options win. Those that are dicts are merged key by key."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if name == "marks" and isinstance(value, str | list | tuple):
                value = dict.fromkeys([value] if isinstance(value, str) else value)
            both = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
            merged[name] = {**merged[name], **value} if both and name != "columns" else value
    return merged


def read_toml(path: Path) -> dict[str, Any]:
    """A file of options, which must leave no question open."""
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    if keys := list(open_questions(options)):
        raise InputError(
            f'{path} has open questions: {", ".join(keys)}. Replace each "{OPEN}" with an answer; '
            "the comment above it says how."
        )
    return options


def open_questions(options: Mapping[str, Any]) -> Iterator[str]:
    """The keys, dotted as in TOML, whose value is still to be given."""
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from (f"{key}.{inner}" for inner in open_questions(value))
        elif isinstance(value, str) and value == OPEN:
            yield key
