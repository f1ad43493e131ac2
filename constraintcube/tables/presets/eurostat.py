"""Eurostat's TSV downloads: dimensions packed in the first column, and flags after figures."""

import re
from typing import Any

import pandas as pd

from ...errors import InputError, listing
from ..raw_table import RawTable
from ..reshape import unpivoted
from ..text import as_labels, labels_in
from .preset import Learnt, Preset

# For each code list, the sums that it is known to hold. Other lists are left unrelated: their
# aggregates overlap in ways that the file does not state.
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
    "sex": {"T": ["F", "M"]},
}
UNITS_THAT_ADD = re.compile(
    r"((THS|MIO)_)?(T|NR|PER|EUR|NAC|HA|HD|HW|M3|TKM|PAS)|THS|MIO|KG|KM2|TJ|GWH|KTOE|CP_M(EUR|NAC)"
)
# Break in series, estimated, provisional and the like: remarks on a figure that stands.
_REMARKS = re.compile(r"[\d.]\s+([a-z]+)$")


def _unpacked(table: RawTable, measure: str) -> tuple[RawTable, Learnt]:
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
        table.holding(wide), {period: (period,) for period in periods}, [time], measure
    )
    return long, {"dims": [*dims, time]}


def _refine(_whole: RawTable, table: RawTable, measure: str) -> Learnt:
    frame = table.frame
    units = labels_in(frame["unit"]) if "unit" in frame else []
    if others := [unit for unit in units if not UNITS_THAT_ADD.fullmatch(unit)]:
        raise InputError(
            f"Figures in the unit {listing(others)} do not add up, or are not known to. Pick one "
            "that does, as in where={'unit': 'T'}."
        )
    cells = pd.Series(frame[measure].unique()).str.strip()
    flagged = cells[cells.str.contains(r"[:a-z]")]
    marks: dict[str, Any] = {cell: None for cell in flagged if cell.startswith(":")}
    marks |= {cell: "n/a" for cell in marks if "z" in cell}
    marks |= {remark[1]: "keep" for cell in flagged if (remark := _REMARKS.search(cell))}
    dims = [name for name in frame.columns if name != measure]
    trees = {name: _known_sums(name, set(labels_in(frame[name]))) for name in dims}
    return {
        "marks": marks,
        "hierarchies": {name: tree for name, tree in trees.items() if tree},
        "total_labels": dict.fromkeys(dims),
        "rounding": _units_of_rounding(table, measure, units),
    }


def _known_sums(name: str, labels: set[str]) -> dict[str, str]:
    """The sums of which the table has the total, and no labels that the list does not place."""
    sums = SUMS.get(name, {})
    if not labels <= {*sums, *(part for parts in sums.values() for part in parts)}:
        return {}
    return {
        part: total
        for total, parts in sums.items()
        if total in labels and labels.intersection(parts)
        for part in parts
    }


def _units_of_rounding(table: RawTable, measure: str, units: list[str]) -> list[Any]:
    """For each unit of measure, the fewest decimals printed: none is rounded more coarsely."""
    cells = table.frame[measure]
    if not cells.str.contains(".", regex=False).any():
        return [1]
    decimals = cells.str.extract(r"^\s*-?\d+\.?(\d*)", expand=False).str.len()
    if not units:
        return [10.0 ** -decimals.min()]
    fewest = decimals.groupby(table.frame["unit"].array, observed=True).min().dropna()
    return [{"unit": 10.0**-count, "where": {"unit": unit}} for unit, count in fewest.items()]


EUROSTAT = Preset(
    "eurostat",
    options={
        "measure": "value",
        "header": 1,
        "delimiter": "\t",
        "absent": "missing",
        "decimal": ".",
    },
    reshape=_unpacked,
    refine=_refine,
)
