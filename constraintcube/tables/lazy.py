"""``read_cube`` for a table that stays in its database."""

import inspect
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import pyarrow as pa

from ..cube.inputs import as_frame, as_names
from ..cube.labels import as_index, locate, show
from ..errors import InputError, suggestion
from ..modeling.cube import Cube
from ..sources.lazy import Lazy, check_columns, fetch, plain


def lazy_cube(source: Any, dims: Any, measure: Any, options: Mapping[str, Any]) -> Cube:
    """The cube of the rows that ``where`` keeps. Options that read a file's layout are refused."""
    given = {name: said for name, said in options.items() if said is not None or name == "lower"}
    query = filtered(source, given.pop("where", {}))
    for name in given.keys() - inspect.signature(Cube).parameters.keys():
        raise InputError(
            f"{name}= does not go with a table that stays in its database, which takes where= and "
            "the options of Cube. Do it in the query, or load the table into a frame."
        )
    return Cube(query, dims, measure, **given)


def filtered(source: Any, where: Mapping[str, Any]) -> Any:
    """The lazy table of the rows that pass. Labels match as they do in a cube, also as text."""
    query: Lazy = nw.from_native(source)
    whole = query
    for key, wanted in where.items():
        name = key if key in whole.collect_schema() else key.removesuffix("!")
        check_columns(whole, [name], "where")
        found = plain(fetch(whole.select(name).unique().drop_nulls())[name])
        labels = as_index(as_frame(pa.table({name: found}))[name])
        if callable(wanted):
            places = [at for at, label in enumerate(labels) if wanted(label)]
        else:
            places = locate(labels, listed := list(as_names(wanted))).tolist()
            if -1 in places:
                lost = show(listed[places.index(-1)])
                advice = suggestion(lost, map(show, labels))
                raise InputError(f"where names {lost!r}, which no row has as its {name}. {advice}")
        passes = nw.col(name).is_in([found[at].as_py() for at in places])
        query = query.filter(passes if name == key else nw.col(name).is_null() | ~passes)
    return query.to_native()
