"""US Bureau of Labor Statistics, Quarterly Census of Employment and Wages."""

from typing import Any

import pandas as pd

from ...errors import InputError
from ..hierarchies import tree_from_prefixes
from ..marks import read_numbers
from ..numbers import NumberFormat
from ..raw_table import RawTable
from ..text import as_labels, labels_in
from .preset import Learnt, Preset

SUPERSECTORS = {
    "1011": ["11", "21"],
    "1012": ["23"],
    "1013": ["31-33"],
    "1021": ["22", "42", "44-45", "48-49"],
    "1022": ["51"],
    "1023": ["52", "53"],
    "1024": ["54", "55", "56"],
    "1025": ["61", "62"],
    "1026": ["71", "72"],
    "1027": ["81"],
    "1028": ["92"],
    "1029": ["99"],
}
# All ownerships; government; all but federal government.
OWNERSHIPS = {"0": "12345", "8": "1234", "9": "2345"}
# The bulk files and the data slices name these differently.
ESTABLISHMENTS = [
    "qtrly_estabs_count",
    "qtrly_estabs",
    "annual_avg_estabs_count",
    "annual_avg_estabs",
]
STATE_CODE = [2]

_HIDDEN = {"flags": "disclosure_code", "marks": {"N": None, "-": "keep"}}
_EXACT = [
    *("month1_emplvl", "month2_emplvl", "month3_emplvl"),
    *("total_qtrly_wages", "taxable_qtrly_wages", "qtrly_contributions"),
    *("total_annual_wages", "taxable_annual_wages", "annual_contributions"),
]


def _refine(whole: RawTable, table: RawTable, measure: str) -> Learnt:
    frame = table.frame
    if "size_code" in frame and len(as_labels(frame["size_code"]).unique()) > 1:
        raise InputError(
            "The rows are of several size classes. Pick one: where={'size_code': '0'}."
        )
    present = labels_in(whole.frame["own_code"])
    trees = [
        {part: total for part in parts if part in present}
        for total, parts in OWNERSHIPS.items()
        if total in present
    ]
    learnt: dict[str, Any] = {"hierarchies": {"own_code": trees}}
    if size := next((name for name in ESTABLISHMENTS if name in frame), None):
        _refuse_missing_counties(table, size)
        learnt |= {} if size == measure else {"size": size}
    return learnt


def _refuse_missing_counties(table: RawTable, size: str) -> None:
    """A county whose file was left out would count as zero. Establishments are never hidden."""
    # Only states have rows for government and for all but federal government.
    table = table.keep(~table.frame["own_code"].isin(["8", "9"]).to_numpy())
    areas = table.frame["area_fips"]
    state_of = tree_from_prefixes("area_fips", labels_in(areas), STATE_CODE)
    counts = pd.Series(read_numbers(table, size, NumberFormat(".")), index=pd.Index(areas))
    by_area = counts.groupby(level=0, observed=True).agg(["sum", "size"])
    for state, counties in by_area.groupby(by_area.index.astype(str).map(state_of)):
        # Annual averages are rounded; quarterly counts add up exactly.
        slack = counties["size"].sum() if size.startswith("annual") else 0
        if counties["sum"].sum() + slack < by_area["sum"][state]:
            raise InputError(
                f"The counties of area {state} that were read have fewer establishments than the "
                f"state. Read all of them, with {str(state)[:2]}999, or leave the state out."
            )


QCEW = Preset(
    "qcew",
    options={
        "dims": ["area_fips", "own_code", "industry_code"],
        "prefixes": {
            "area_fips": STATE_CODE,
            "industry_code": {s: above for above, sectors in SUPERSECTORS.items() for s in sectors},
        },
        "absent": "zero",
        "decimal": ".",
    },
    measures={
        **dict.fromkeys(_EXACT, _HIDDEN),
        "annual_avg_emplvl": {**_HIDDEN, "rounding": 1},
        **{name: {"rounding": 1} if "avg" in name else {} for name in ESTABLISHMENTS},
    },
    optional_dims=["year", "qtr"],
    spelling=["size_code", *ESTABLISHMENTS],
    refine=_refine,
)
