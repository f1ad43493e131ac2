"""Eurostat's TSV downloads: dimensions packed in the first column, and flags after figures."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...cube.trees import Tree
from ...errors import InputError, listing
from ..options import ReadOptions
from ..raw_table import RawTable
from ..reshape import unpivoted
from ..text import as_labels, labels_in
from .preset import Learnt, Preset
from .sums import confirmed, tree_of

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
_KINDS = re.compile("unit|currency|indic|statinfo|na_item")  # dimensions that say what is measured
_COUNTRY = re.compile("(?!EU|EA)[A-Z]{2}")
# A figure, or a colon for none, then flags of status and, after an @, of confidentiality.
_CELL = r"^(?P<figure>:|\S+?)(?:\s*(?P<flags>[a-z]*@[A-Z]+|[a-z]+))?$"
_INAPPLICABLE = re.compile(r":\s*[a-z]*[mz]")
_MANY = 100  # figures, none of them negative, that show that the measure cannot be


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
        table.holding(wide), {period: (period,) for period in periods}, [time], options.measure
    )
    return long, {"dims": [*dims, time]}


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    frame, dims = whole.frame, options.dims
    units = labels_in(table.frame["unit"]) if "unit" in frame else []
    if others := [unit for unit in units if not UNITS_THAT_ADD.fullmatch(unit)]:
        raise InputError(
            f"Figures in the unit {listing(others)} do not add up, or are not known to. Pick one "
            "that does, as in where={'unit': 'T'}."
        )
    kinds = [dim for dim in dims if _KINDS.match(dim)]
    for dim in kinds:  # other kinds of figure are no evidence for these
        whole = whole.keep(whole.frame[dim].isin(labels_in(table.frame[dim])).to_numpy())
    cells = as_labels(whole.frame[options.measure])
    printed = cells.categories.str.extract(_CELL)
    marks: dict[str, Any] = dict.fromkeys(
        printed["flags"][printed["figure"] != ":"].dropna(), "keep"
    )
    for cell in cells.categories[printed["figure"] == ":"]:
        marks[cell] = "n/a" if _INAPPLICABLE.match(cell) else None
    values = np.append(pd.to_numeric(printed["figure"], errors="coerce"), np.nan)[cells.codes]
    decimals = np.append(printed["figure"].str.extract(r"\d+\.?(\d*)$")[0].str.len(), np.nan)
    # No figure of a unit is rounded more coarsely than the one with the fewest decimals.
    by_unit = pd.Series(decimals[cells.codes]).groupby(
        whole.frame["unit"].array if units else np.zeros(len(cells)), observed=True
    )
    steps = 10.0 ** -by_unit.transform("min").fillna(0).to_numpy()
    rules = [
        {"unit": 10.0**-n, "where": {"unit": unit}} for unit, n in by_unit.min().dropna().items()
    ]

    known = set(dims) >= WASTE_GENERATION
    declared = {*options.total_labels, *options.hierarchies, *options.parents, *options.prefixes}
    trees, overlapping = {}, []
    for dim in dims[:-1]:
        labels = labels_in(frame[dim])
        if dim not in declared:
            sums = {
                t: [p for p in ps if p in labels or p not in _UNKNOWN]
                for t, ps in SUMS.get(dim, {}).items()
            }
            totals = {*tree_of(sums, labels_in(table.frame[dim])).values()}
            sums = {total: parts for total, parts in sums.items() if total in totals}
            trees[dim] = tree_of(
                sums if known else confirmed(whole, values, steps, dims, dim, sums, kinds), labels
            )
        if not _is_partition(dim, labels_in(table.frame[dim]), trees.get(dim, {}), options):
            overlapping.append(dim)
    signed = (values < 0).any() or not (known or np.isfinite(values).sum() >= _MANY)
    return {
        "marks": marks,
        "hierarchies": trees,
        "total_labels": dict.fromkeys(dims),
        "rounding": rules if units else float(steps[0]),
        "lower": None if signed else 0,
        "overlapping": overlapping,
    }


def _is_partition(name: str, labels: list[str], tree: Tree, options: ReadOptions) -> bool:
    """Whether a sum over the finest of these labels is known to count everything once."""
    told = (options.total_labels, options.hierarchies, options.parents, options.prefixes)
    if any(option.get(name) for option in told) or {*labels} <= {*tree, *tree.values()}:
        return True
    return name == "geo" and all(map(_COUNTRY.fullmatch, labels))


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
