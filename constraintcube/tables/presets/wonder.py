"""CDC WONDER's exports of deaths, births and cases."""

import re

import numpy as np

from ...errors import InputError
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, coded
from .preset import Learnt, Preset, blanked

COUNTS = ["Deaths", "Births", "Count", "Cases"]
TOTAL = "Total"
_NESTED_CAUSES = re.compile(r"Cause List|Leading Causes")
_SEVERAL_CAUSES = re.compile(r"MCD|Multiple Cause")  # one death counts under each of its causes


def _reshape(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    """The query's groupings stand before the figures, each with a column of codes."""
    names = table.frame.columns.tolist()
    end = min(names.index(name) for name in COUNTS if name in names)
    dims = [name for name in names[:end] if name != "Notes" and not name.lower().endswith(" code")]
    # Two counties may share a name, but not a code.
    dims = [f"{dim} Code" if dim == "County" and "County Code" in names else dim for dim in dims]
    footer = " ".join(table.notes)
    if "Show Suppressed: False" in footer and "absent" not in options.for_cube:
        raise InputError(
            f"{table.sources[0]} leaves out its suppressed rows, which the totals still count. "
            "Export it again with Show Suppressed Values, or say what no row means with absent=."
        )
    # A total is also suppressed where it would give away a part, however large it is.
    figures, totals = table.frame[options.measure], table.frame[dims].isna().any(axis="columns")
    totals |= table.frame.get("Notes", "") == TOTAL
    table = table.with_columns(
        {options.measure: blanked(figures, (totals & figures.isin(["Suppressed"])).to_numpy())}
    )
    stated = {"absent": "zero", "marks": {"Suppressed": (0, 9)}}
    return table, {"dims": dims, **(stated if "Show Suppressed: True" in footer else {})}


def _combine(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    """A blank label is the total, and so is a grouping that one of several exports lacks."""
    names = table.frame.columns.tolist()
    twins = [n for n in names if f"{n} Code" in names]
    dims = list(
        dict.fromkeys([*options.dims, *(f"{n} Code" if n == "County" else n for n in twins)])
    )
    columns, totals, once = {}, dict[str, str | None].fromkeys(dims), {}
    for dim in dims:
        labels = as_labels(table.frame[dim])
        if (labels.codes < 0).any():
            codes = np.where(labels.codes < 0, len(labels.categories), labels.codes)
            columns[dim] = coded(codes, [*labels.categories, TOTAL])
            if _SEVERAL_CAUSES.search(dim):
                once[dim] = TOTAL
            elif not _NESTED_CAUSES.search(dim):
                totals[dim] = TOTAL
    overlapping = [d for d in dims if _NESTED_CAUSES.search(d) or _SEVERAL_CAUSES.search(d)]
    learnt = {"total_labels": totals, "distinct_totals": once, "overlapping": overlapping}
    return table.with_columns(columns), {"dims": dims, **learnt}


WONDER = Preset(
    "wonder",
    options={
        "measure": "Deaths",
        "marks": {"Suppressed": None, "Missing": None, "Not Applicable": "n/a"},
        "encoding": "cp1252",
        "duplicates": "same",
        "rounding": 0,
    },
    measures={name: {} for name in COUNTS},
    columns=["Notes"],
    spelling=[*COUNTS, "County", "County Code"],
    signature=r"^Notes,.*,(Deaths|Births)\b",
    reshape=_reshape,
    combine=_combine,
)
