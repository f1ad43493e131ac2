"""US Bureau of Labor Statistics, Quarterly Census of Employment and Wages."""

from ...errors import InputError, listing
from ..hierarchies import tree_from_prefixes
from ..marks import read_numbers
from ..numbers import NumberFormat
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, labels_in
from .preset import Learnt, Preset
from .sums import Sums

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
NATION = "US000"
TERRITORIES = ("72", "78")  # Puerto Rico and the Virgin Islands are not in the nation's figures

_HIDDEN = {"flags": "disclosure_code", "marks": {"N": None, "-": "keep"}}
_EXACT = [
    *("month1_emplvl", "month2_emplvl", "month3_emplvl"),
    *("total_qtrly_wages", "taxable_qtrly_wages", "qtrly_contributions"),
    *("total_annual_wages", "taxable_annual_wages", "annual_contributions"),
]


def _reshape(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    counts = next((name for name in ESTABLISHMENTS if name in table.frame), None)
    if counts is None and options.counts is None:
        raise InputError(
            f"{table.sources[0]} lacks {ESTABLISHMENTS[0]}, which shows whether rows are left out. "
            "Keep that column, or pass counts='' if the file is whole."
        )
    size = {} if counts in (None, options.measure) else {"size": counts}
    return table, {"counts": counts or "", **size}


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    frame = table.frame
    if "size_code" in frame and len(as_labels(frame["size_code"]).unique()) > 1:
        raise InputError(
            "The rows are of several size classes. Pick one: where={'size_code': '0'}."
        )
    areas, owners = labels_in(whole.frame["area_fips"]), labels_in(whole.frame["own_code"])
    states = tree_from_prefixes("area_fips", [a for a in areas if a.isdecimal()], [2])
    if NATION in areas:
        within = (a for a in areas if a.isdecimal() and a[:2] not in TERRITORIES)
        states = dict.fromkeys(within, NATION) | states
    sums = {
        total: [p for p in OWNERSHIPS[total] if p in owners]
        for total in owners
        if total in OWNERSHIPS
    }
    if options.counts:
        _refuse_missing_owners(table, options.counts, sums)
    overlap = {
        "area_fips": any(not (a.isdecimal() or (a == NATION and states)) for a in areas),
        "own_code": not all(sums.values()),
    }
    return {
        "hierarchies": {
            "area_fips": states,
            "own_code": [dict.fromkeys(parts, total) for total, parts in sums.items()],
        },
        "overlapping": [name for name, found in overlap.items() if found],
    }


def _refuse_missing_owners(table: RawTable, counts: str, sums: Sums) -> None:
    """Totals over ownership are for all industries only, so a part left out could be any cell."""
    totalled = table.frame["own_code"].isin(list(sums))
    table = table.keep(
        table.frame["industry_code"].isin(table.frame["industry_code"][totalled]).to_numpy()
    )
    frame = table.frame.assign(count=read_numbers(table, counts, NumberFormat(".")))
    keys = [name for name in ("area_fips", "industry_code", "year", "qtr") if name in frame]
    by_owner = frame.groupby([*keys, "own_code"], observed=True)["count"].first().unstack()
    for total, parts in sums.items():
        slack = (len(parts) + 1) / 2 * ("avg" in counts)
        short = by_owner[total] > by_owner[list(parts)].sum(axis="columns") + slack
        if parts and short.any():
            raise InputError(
                f"In area {short.index[short][0][0]}, own_code {total!r} has more establishments "
                f"than its parts that were read ({listing(parts)}). Read all ownerships, or leave "
                f"{total!r} out with where=."
            )


QCEW = Preset(
    "qcew",
    options={
        "dims": ["area_fips", "own_code", "industry_code"],
        "prefixes": {
            "industry_code": {s: above for above, sectors in SUPERSECTORS.items() for s in sectors}
            | {"31": "31-33", "32": "31-33", "33": "31-33", "44": "44-45", "45": "44-45"}
            | {"48": "48-49", "49": "48-49"},
        },
        "absent": "zero",
        "rounding": 0,
        "decimal": ".",
    },
    measures={
        **dict.fromkeys(_EXACT, _HIDDEN),
        "annual_avg_emplvl": {**_HIDDEN, "rounding": 1},
        **{name: {"rounding": 1} if "avg" in name else {} for name in ESTABLISHMENTS},
    },
    optional_dims=["year", "qtr"],
    spelling=["size_code", *ESTABLISHMENTS],
    columns=["area_fips", "own_code", "industry_code"],
    reshape=_reshape,
    refine=_refine,
)
