"""The options of ``read_cube``: checked once, and kept in TOML for a recurring job."""

import inspect
import tomllib
from collections import defaultdict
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
from .text import spelling_in

_INTERNAL = ("for_cube", "by_measure", "frame")
OPEN = "???"  # stands for an answer in the job files that ``describe`` writes
MEASURE_ROW = "measure"  # in ``across``, the header row that names the measures
BY_MEASURE = (
    *("flags", "columns", "decimal", "rounding", "rounding_mode", "absent", "lower", "upper"),
    *("integer", "unit", "variance", "size", "hide"),
)
_BY_DIMENSION = (
    *("nested", "outline", "parents", "crosswalks", "prefixes"),
    *("hierarchies", "total_labels", "distinct_totals", "labels"),
)


@dataclass(frozen=True)
class ReadOptions:
    """What ``read_cube`` acts on itself. ``for_cube`` is passed on.

    What differs between measures is in ``by_measure``, and ``for_measure`` gives one's options.
    """

    dims: tuple[str, ...] = ()
    measure: Any = ""  # a name, or a list of names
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
    by_measure: Mapping[str, ReadOptions] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> ReadOptions:
        """The options in their one form, from the several in which they may be written."""
        if unknown := [name for name in given if name not in option_names()]:
            advice = suggestion(unknown[0], option_names())
            raise InputError(f"There is no option {unknown[0]!r}. {advice}")
        measures = as_names("measure", given.get("measure", ""))
        shared, apart = _split_by_measure(given, measures)
        if apart:
            each = {
                m: cls.of({**layered(shared, apart.get(m, {})), "measure": m}) for m in measures
            }
            return replace(cls.of(shared), by_measure=each)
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
        for name in ("flags", "counts", "sheet", "encoding", "delimiter"):
            if not isinstance(own.get(name, ""), str | None if name == "flags" else str):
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
        if len(set(names := [*self.dims, *self.measures])) < len(names):
            raise InputError(f"dims and measure repeat a name: {listing(names)}.")
        for option in ("across", *_BY_DIMENSION):
            for name in getattr(self, option):
                if name not in self.dims and (option, name) != ("across", MEASURE_ROW):
                    advice = suggestion(name, self.dims)
                    raise InputError(f"{option} names {name!r}, which is not in dims. {advice}")

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures, whether one or a list was given."""
        return as_names("measure", self.measure)

    def for_measure(self, name: str) -> ReadOptions:
        """The options that concern one measure."""
        return self.by_measure.get(name) or replace(self, measure=name)

    @property
    def each(self) -> list[ReadOptions]:
        """The options of every measure in turn."""
        return [self.for_measure(name) for name in self.measures]

    @property
    def all_marks(self) -> dict[str, Meaning]:
        """The marks of any measure."""
        return {mark: said for one in self.each for mark, said in one.marks.items()}

    @property
    def stub(self) -> tuple[str, ...]:
        """The file's columns of labels."""
        return self.columns_of([dim for dim in self.dims if dim not in self.across])

    @property
    def header_levels(self) -> tuple[str, ...]:
        """What each header row of a cross-tab holds: a dimension, or a level of a nested one."""
        return self.columns_of(self.across)

    def columns_of(self, dims: Sequence[str]) -> tuple[str, ...]:
        """The columns that hold the labels of some dimensions."""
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
    def parent_columns(self) -> list[str]:
        """What ``parents`` names that may be a column."""
        sources = (one for given in self.parents.values() for one in sources_of(given))
        return [source for source in sources if isinstance(source, str)]

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers other than the measures."""
        options = ("size", "lower", "upper", "variance")
        given = [v for one in self.each for v in (one.rounding, *map(one.for_cube.get, options))]
        names = (name for name in (*given, *self.numbers) if isinstance(name, str))
        return [name for name in dict.fromkeys(names) if name not in self.measures]

    @property
    def others(self) -> tuple[str, ...]:
        """The columns that options name besides the stub and the measure."""
        named: list[Any] = [*self.levels, *self.numeric, *map(tested_column, self.where)]
        named += self.parent_columns
        named += [self.counts, *(one.flags for one in self.each)]
        named += [one.for_cube.get("hide") for one in self.each]
        return tuple(name for name in named if isinstance(name, str))

    def search(self, stub: Sequence[str], spelt: Collection[str] = ()) -> HeaderSearch:
        """How to know the header of a file with these columns of labels."""
        measure = () if self.across or not (stub and self.measure) else self.measures
        optional = (*self.others, *spelt)
        # A pattern or a dict draws all of a column's labels from one heading.
        drawn = isinstance(self.each[0].columns, str | Mapping)
        depth = len(self.header_levels[: 1 if drawn else None])
        return HeaderSearch((*stub, *measure), optional, depth, self.header, self.names)


@cache
def option_names() -> tuple[str, ...]:
    """The reader's own options, and the rest of ``Cube``'s."""
    names = [*ReadOptions.__dataclass_fields__, *inspect.signature(Cube).parameters]
    return tuple(name for name in dict.fromkeys(names) if name not in _INTERNAL)


def sources_of(parents: Any) -> list[Any]:
    """The columns or files that give a dimension's parents: one for each grouping."""
    return [] if parents is None else [*parents] if isinstance(parents, list | tuple) else [parents]


def _is_by_measure(option: str, value: Any, measures: Collection[str] = ()) -> bool:
    """Whether a value is a dict by measure, and not a rule of rounding or a dict of headings."""
    if option not in BY_MEASURE or not isinstance(value, Mapping):
        return False
    if option == "columns":
        return bool(value) and value.keys() <= set(measures)
    return option != "rounding" or "where" not in value


def _split_by_measure(
    given: Mapping[str, Any], measures: Sequence[str]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The options for all measures, and those for each."""
    shared, apart = dict(given), defaultdict[str, dict[str, Any]](dict)
    for option, value in given.items():
        if option == "marks" and isinstance(value, Mapping):  # a measure's own are a dict inside
            own = {name: marks for name, marks in value.items() if isinstance(marks, Mapping)}
            shared[option] = {mark: said for mark, said in value.items() if mark not in own}
        elif _is_by_measure(option, value, measures):
            own = shared.pop(option)
        else:
            continue
        for name, said in own.items():
            if (measure := spelling_in(measures, name)) is None:
                advice = suggestion(name, measures)
                raise InputError(
                    f"{option} has a value for {name!r}, which is no measure. {advice}"
                )
            apart[measure][option] = said
    return shared, apart


def as_names(option: str, given: Any) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    names = [given] if isinstance(given, str) else given
    if not hasattr(names, "__iter__") or not all(isinstance(name, str) for name in names):
        raise InputError(f"{option} must be text or a list of texts, not {given!r}.")
    return tuple(names)


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later options win. Those that are dicts are merged key by key, or measure by measure."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if name == "marks" and isinstance(value, str | list | tuple):
                value = dict.fromkeys([value] if isinstance(value, str) else value)
            measures = merged.get("measure")
            several = isinstance(measures, list | tuple) and name in merged and name != "columns"
            if several and _is_by_measure(name, value) and not _is_by_measure(name, merged[name]):
                merged[name] = dict.fromkeys(merged["measure"], merged[name])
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
