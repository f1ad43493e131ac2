"""What a job states: how to read its table, and the totals and constraints beside it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..cube.inputs import as_names
from ..errors import InputError
from ..model import Model
from ..modeling.cube import Cube
from ..solution import Solution
from ..solving.engine import Engine
from ..solving.program import Kind
from ..tables.presets import find_preset
from ..tables.read import Reader
from ..tables.totals_file import read_totals
from .queries import read_constraints

CONSTRAINT_KEYS = ("rule", "name", "tolerance", "priority", "weight", "variance")


@dataclass(frozen=True)
class Job:
    """``options`` are the arguments of ``read_cube``, and ``totals`` the files of further totals.

    Each of the ``constraints`` is text, or a dict with that text as ``rule`` beside options of
    ``Model.add``.
    """

    options: Mapping[str, Any]
    totals: Sequence[Any] = ()
    constraints: Sequence[Any] = ()
    totals_column: str | None = None

    def reading(self, *columns: Any) -> Job:
        """This job, with any columns that some settings name read as numbers."""
        given = (one.values() if isinstance(one, Mapping) else [one] for one in columns)
        names = [name for some in given for name in some if isinstance(name, str)]
        numbers = [*as_names(self.options.get("numbers")), *names]
        return replace(self, options={**self.options, "numbers": numbers}) if names else self

    def reader(self, **changes: Any) -> Reader:
        """The reader of the table, with some options replaced."""
        options = {**self.options, **changes}
        dims, measure, preset = (options.pop(name, None) for name in ("dims", "measure", "preset"))
        return Reader.of(dims, measure, preset, options)

    def model(self, cube: Cube, part_of: str | None = None) -> Model:
        """The cube under the job's totals and constraints.

        If the cube has only ``part_of`` a dimension, totals on its other labels are passed over.
        """
        model = Model(cube)
        for path in self.totals:
            for totals in read_totals(path, cube, self.options, self.totals_column, part_of):
                model.add(totals.constraint, **totals.settings)
        for rule, settings in self.rules():
            for constraint in read_constraints(rule, cube):
                model.add(constraint, **{"name": rule, **settings})
        return model

    def rules(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The text of each constraint, and its options."""
        for given in self.constraints:
            settings = dict(given) if isinstance(given, Mapping) else {"rule": given}
            if settings.keys() - CONSTRAINT_KEYS or not isinstance(settings.get("rule"), str):
                raise InputError(
                    "A constraint is text, or a table with that text as rule and any of name, "
                    f"tolerance, priority, weight and variance; not {given!r}."
                )
            yield settings.pop("rule"), settings


def named_files(options: Mapping[str, Any]) -> list[Path]:
    """Every file that some options, or the preset among them, name."""
    preset = find_preset(options.get("preset"))
    folders = dict.fromkeys([Path(), Path(str(options.get("preset"))).parent])
    texts = _texts([options, preset.options, preset.measures])
    return [path for text in texts for folder in folders if os.path.isfile(path := folder / text)]


def with_ranges(solution: Solution, **effort: Any) -> pd.DataFrame:
    """``with_bounds``, on the default solver if the one chosen for the estimate has no LP."""
    chosen = Engine.of(effort.get("backend", "auto"), effort.get("solver"), None, None)
    able = chosen.for_side(Kind.LINEAR)
    effort |= {"backend": able.backend, "solver": able.solver}
    return solution.with_bounds(**effort)


def count_filled(solution: Solution, table: pd.DataFrame) -> int:
    """How many figures were filled in some rows of a solution's table."""
    first = solution.cube.frame.shape[1]
    return int(table.iloc[:, first : first + len(solution.cube.measures)].to_numpy().sum())


def with_values(table: pd.DataFrame, solution: Solution, *, adjust: bool) -> pd.DataFrame:
    """A table with a solution's figures; if ``adjust``, with published ones moved to add up."""
    source = solution.adjusted if adjust else solution.table
    return table.assign(**{name: source[name] for name in solution.cube.measures})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
