"""From a command's settings to a model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .settings import Settings, picked

if TYPE_CHECKING:
    from ..model import Model


def sources(settings: Settings) -> list[Any]:
    """The files to read, with standard input for ``-``."""
    return [sys.stdin.buffer if str(path) == "-" else path for path in settings["source"]]


def inputs(settings: Settings) -> list[Path]:
    """Every path that may be read."""
    others = [*picked(settings, "config", "preset").values(), *settings.get("totals", ())]
    if isinstance(parents := settings.get("parents"), dict):
        others += parents.values()
    return [Path(str(path)) for path in (*settings["source"], *others)]


def read_model(settings: Settings, numeric: Any = None) -> Model:
    """The table and its outside totals. ``numeric`` is a setting that may name a column."""
    from ..model import Model
    from ..tables import read_cube
    from ..tables.options import option_names
    from ..tables.outside_totals import read_totals

    options = picked(settings, "preset", *option_names())
    if isinstance(numeric, str):
        options["numbers"] = [*options.get("numbers", ()), numeric]
    model = Model(read_cube(sources(settings), **options))
    for path in settings.get("totals", ()):
        for totals in read_totals(path, model.cube, options):
            model.add(totals.constraint, **totals.settings)
    return model
