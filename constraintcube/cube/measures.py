"""The measures of one table, each with its own share of the options."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError, listing, suggestion
from .data import CubeData
from .index import CubeIndex
from .inputs import as_names


def read_measures(index: CubeIndex, measure: Any, **options: Any) -> dict[str, CubeData]:
    """The figures of each measure. An option is one value for all, or a dict by measure."""
    names = as_names(measure) if is_listed(measure) else (measure,)
    if not names or len(set(map(repr, names))) < len(names):
        raise InputError(f"measure names one column, or several distinct ones, not {measure!r}.")
    if len(names) > 1 and index.keys is None:
        raise InputError(
            "unlabeled='assign' chooses labels by one measure. Assign them with that measure "
            "alone, then make a cube of all the measures from the solution's table."
        )
    for option, given in options.items():
        for name in given if isinstance(given, Mapping) else ():
            if name not in names:
                raise InputError(
                    f"{option} has a value for {name!r}, which is no measure. "
                    + suggestion(name, names)
                )
    # Results have the same rows for every measure, even where an absent cell is zero in some.
    absent = options["absent"]
    differs = isinstance(absent, Mapping) and any(each != "zero" for each in absent.values())
    measures = {}
    for name in names:
        own = {
            option: given[name] if isinstance(given, Mapping) else given
            for option, given in options.items()
            if not isinstance(given, Mapping) or name in given
        }
        cube = CubeData(index, name, list_zeros=differs and len(names) > 1, **own)
        measures[name] = cube
    index.grid.shared.clear()
    for name, cube in measures.items():
        if cube.size == name and not isinstance(options["size"], Mapping) and len(names) > 1:
            cube.size = None  # size="units" is for all the other measures
        elif isinstance(cube.size, str):
            cube.size = measures.get(cube.size, cube.size)
    _refuse_circular_sizes(measures)
    return measures


def is_listed(measure: Any) -> bool:
    """Whether the argument is a list of measures, rather than the name of one."""
    return isinstance(measure, list | tuple) or getattr(measure, "ndim", 0) == 1


def _refuse_circular_sizes(measures: Mapping[str, CubeData]) -> None:
    for cube in measures.values():
        chain = [cube]
        while isinstance(size := chain[-1].size, CubeData):
            if size in chain:
                raise InputError(
                    f"size= goes in a circle: {listing(each.measure for each in [*chain, size])}. "
                    "One of these measures must have another size, or none."
                )
            chain.append(size)
