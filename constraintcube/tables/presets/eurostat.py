"""Eurostat's TSV downloads: dimensions packed in the first column, and flags after figures."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, listing
from ..options import ReadOptions
from ..raw_table import RawTable
from ..reshape import unpivoted
from ..text import as_labels, labels_in
from .preset import Learnt, Preset
from .sums import Lines, Sums, last_places

# The sums of some code lists. Those of others overlap in ways that the file does not state.
SUMS = {
    "nace_r2": {
        "TOTAL_HH": ["A", "B", "C", "D", "E", "F", "G-U_X_G4677", "G4677", "EP_HH"],
        "C": [
            *("C10-C12", "C13-C15", "C16", "C17_C18", "C19", "C20-C22", "C23"),
            *("C24_C25", "C26-C30", "C31-C33"),
        ],
        "E": ["E36_E37_E39", "E38"],
    },
    "hazard": {"HAZ_NHAZ": ["HAZ", "NHAZ"]},
    "sex": {"T": ["F", "M", "UNK", "NRP"]},
}
UNITS_THAT_ADD = re.compile(
    r"((THS|MIO)_)?(T|NR|PER|EUR|NAC|HA|HD|HW|M3|TKM|PAS)|THS|MIO|KG|KM2|TJ|GWH|KTOE|CP_M(EUR|NAC)"
)
WASTE_GENERATION = {"hazard", "nace_r2", "waste"}  # the dimensions of a data set known to add up
_UNKNOWN = ("UNK", "NRP")  # parts that only some data sets have
# The dimensions that say what is measured.
KINDS = re.compile("(?i)unit|currency|indic|statinfo|na_item|measure|price")
_COUNTRY = re.compile("(?!EU|EA)[A-Z]{2}")
# A figure, or a colon for none, then flags of status and, after an @, of confidentiality.
_CELL = r"^(?P<figure>:|\S+?)(?:\s*(?P<flags>[a-z]*@[A-Z]+|[a-z]+))?$"
_INAPPLICABLE = re.compile(r":\s*[a-z]*[mz]")


def _unpacked(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    packed, *periods = table.frame.columns
    names, _, time = packed.partition("\\")
    dims, time = names.split(","), "time" if time == "TIME_PERIOD" else time
    keys = table.frame[packed].astype("str").str.split(",", expand=True)
    if not time or keys.shape[1] != len(dims):
        raise InputError(
            f"{table.sources[0]} is not in Eurostat's TSV form, whose first heading is like "
            "'freq,unit,geo\\TIME_PERIOD'."
        )
    labels = pd.DataFrame({name: as_labels(keys[at]) for at, name in enumerate(dims)})
    wide = pd.concat([labels.set_axis(table.frame.index), table.frame[periods]], axis="columns")
    long = unpivoted(
        table.holding(wide), {options.measure: {one: (one,) for one in periods}}, [time]
    )
    return long, {"dims": [*dims, time]}


def suggested_sums(name: str, labels: Collection[str]) -> Sums:
    """The sums of a code list, less the parts for the unknown where a data set has none."""
    return {
        total: [part for part in parts if part in labels or part not in _UNKNOWN]
        for total, parts in SUMS.get(name, {}).items()
    }


def disjoint_dims(table: RawTable, dims: Sequence[str]) -> list[str]:
    """The periods, and areas that are all countries."""
    areas = [dim for dim in dims if dim in ("geo", "REF_AREA")]
    countries = [d for d in areas if all(map(_COUNTRY.fullmatch, labels_in(table.frame[d])))]
    return ["time", "TIME_PERIOD", *countries]


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    frame, dims = whole.frame, options.dims
    units = labels_in(table.frame["unit"]) if "unit" in frame else []
    if others := [unit for unit in units if not UNITS_THAT_ADD.fullmatch(unit)]:
        raise InputError(
            f"Figures in the unit {listing(others)} do not add up, or are not known to. Pick one "
            "that does, as in where={'unit': 'T'}."
        )
    cells = as_labels(frame[options.measure])
    printed = cells.categories.str.extract(_CELL)
    hidden = printed["figure"] == ":"
    marks: dict[str, Any] = dict.fromkeys(printed["flags"][~hidden].dropna(), "keep")
    marks |= {
        cell: "n/a" if _INAPPLICABLE.match(cell) else None for cell in cells.categories[hidden]
    }
    figures = pd.Series(printed["figure"].array.take(cells.codes, allow_fill=True))
    values = np.append(pd.to_numeric(printed["figure"], errors="coerce"), np.nan)[cells.codes]
    kinds = [dim for dim in dims if KINDS.match(dim)]
    lines = Lines(whole, values, last_places(figures, values, [frame[dim] for dim in kinds]), kinds)
    suggested = {dim: suggested_sums(dim, labels_in(frame[dim])) for dim in dims}
    known = set(dims) >= WASTE_GENERATION
    structure = lines.structure(table, options, suggested, disjoint_dims(table, dims), known)
    return {**structure, "marks": marks}


EUROSTAT = Preset(
    "eurostat",
    options={
        "measure": "value",
        "header": 1,
        "delimiter": "\t",
        "absent": "missing",
        "decimal": ".",
    },
    signature=r"^[^\t]*\\(TIME_PERIOD|time)\b",
    reshape=_unpacked,
    refine=_refine,
)
