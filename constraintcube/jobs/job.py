"""What a job states: how to read its table, and the totals and constraints beside it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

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

CONSTRAINT_KEYS = ("rule", "name", "tolerance", "priority", "weight")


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
                    f"tolerance, priority and weight; not {given!r}."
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


def adjusted(solution: Solution, table: pd.DataFrame) -> pd.DataFrame:
    """A solution's table with its published figures moved, so that it adds up."""
    return table.assign(**{name: solution.adjusted[name] for name in solution.cube.measures})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
