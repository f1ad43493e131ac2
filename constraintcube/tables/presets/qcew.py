"""US Bureau of Labor Statistics, Quarterly Census of Employment and Wages."""

import re
from itertools import batched
from typing import Any

from ...errors import InputError, listing
from ..hierarchies import tree_from_prefixes
from ..options import ReadOptions
from ..raw_table import RawTable
from ..structure import crosswalk_of
from ..text import labels_in
from .preset import Learnt, Preset, blanked, figures_in, padded, refuse_several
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

MONTHS = ["month1_emplvl", "month2_emplvl", "month3_emplvl"]
WAGES = "total_qtrly_wages"
USUAL = [*MONTHS, WAGES, "annual_avg_emplvl", "total_annual_wages"]
_EXACT = [
    *(*MONTHS, WAGES, "taxable_qtrly_wages", "qtrly_contributions"),
    *("total_annual_wages", "taxable_annual_wages", "annual_contributions"),
]
# What each measure is modelled by: the first of these that is filled with it.
_SIZES = {
    **dict.fromkeys([MONTHS[0], MONTHS[2]], (MONTHS[1], WAGES)),
    MONTHS[1]: (WAGES,),
    "annual_avg_emplvl": ("total_annual_wages",),
    **dict.fromkeys(["taxable_qtrly_wages", "qtrly_contributions"], (WAGES,)),
    **dict.fromkeys(["taxable_annual_wages", "annual_contributions"], ("total_annual_wages",)),
}
# A figure, its location quotient or its change over the year, each with its own disclosure code.
_WITHHELD = re.compile(
    r"(lq_|oty_|)(?:\w*(?:emplvl|wages?|contributions)|avg_annual_pay)(?:_\w*chg)?"
)
AREAS_IN_PART = 40  # of those that are tied to no state: enough to learn a prior from


def _reshape(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    usual = [name for name in USUAL if name in table.frame]
    learnt = {} if options.measure else QCEW.options_for(usual)
    if not (options.measure or usual):
        raise InputError(f"{table.sources[0]} has none of {listing(USUAL)}. Name a measure=.")
    widths = {"area_fips": 5, "own_code": 1, "industry_code": 2}
    return table.with_columns({n: padded(table.frame[n], w) for n, w in widths.items()}), learnt


def _combine(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    """Every withheld figure is blank, whether it is to be filled or not."""
    frame = table.with_labels(f"{kind}disclosure_code" for kind in ("", "lq_", "oty_")).frame
    counts = next((name for name in ESTABLISHMENTS if name in frame), None)
    if counts is None and options.counts is None:
        raise InputError(
            f"{table.sources[0]} lacks {ESTABLISHMENTS[0]}, which shows whether rows are left out. "
            "Keep that column, or pass counts='' if the file is whole."
        )
    table.column_named("disclosure_code", "The preset qcew")
    columns = {}
    for name in frame.columns:
        if (kind := _WITHHELD.fullmatch(name)) and (code := f"{kind[1]}disclosure_code") in frame:
            withheld = frame[code].notna() & (frame[code] != "-")
            columns[name] = blanked(frame[name], withheld.to_numpy())
    sizes = {
        name: next((size for size in _SIZES.get(name, ()) if size in options.measures), counts)
        for name in options.measures
        if name not in ESTABLISHMENTS
    }
    return table.with_columns(columns), {"counts": counts or "", "size": sizes}


def _parts(table: RawTable, options: ReadOptions) -> tuple[str, dict[str, list[str]]]:
    """Each state with its counties and the areas within it; then what reaches across states."""
    areas = labels_in(table.frame["area_fips"])
    parts: dict[str, list[str]] = {}
    for area in filter(str.isdecimal, areas):
        parts.setdefault(area[:2], []).append(area)
    members: dict[Any, list[str]] = {area: [] for area in areas if not area.isdecimal()}
    for county, metro in crosswalk_of(table, "area_fips", options).items():
        members.get(metro, []).append(str(county))
    # Kinds of area differ in their detail, so a part holds only one kind.
    levels = table.frame.get("agglvl_code", table.frame["area_fips"]).astype("str").str[:1]
    kind_of = dict(zip(table.frame["area_fips"], levels, strict=True))
    across, apart = {}, dict[str, list[str]]()
    for area, counties in members.items():
        if area == NATION:
            across[area] = [area, *(a for a in areas if a.isdecimal() and a.endswith("000"))]
        elif len(states := {county[:2] for county in counties}) == 1 and states <= parts.keys():
            parts[states.pop()].append(area)
        elif states & parts.keys():
            across[area] = [area, *counties]
        else:
            apart.setdefault(kind_of[area], []).append(area)
    runs = (run for kind in apart.values() for run in batched(kind, AREAS_IN_PART, strict=False))
    return "area_fips", parts | across | {" to ".join(sorted({r[0], r[-1]})): list(r) for r in runs}


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    refuse_several(table, ["size_code"])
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
        _refuse_missing_owners(table, options.counts, options, sums)
    metros = crosswalk_of(table, "area_fips", options)
    tied = {*states.values(), *metros.values()} - {up for c, up in metros.items() if c not in areas}
    overlap = {
        "area_fips": any(not (area.isdecimal() or area in tied) for area in areas),
        "own_code": not all(sums.values()),
    }
    return {
        "hierarchies": {
            "area_fips": states,
            "own_code": [dict.fromkeys(parts, total) for total, parts in sums.items()],
        },
        "overlapping": [name for name, found in overlap.items() if found],
    }


def _refuse_missing_owners(table: RawTable, counts: str, options: ReadOptions, sums: Sums) -> None:
    """Totals over ownership are for all industries only, so a part left out could be any cell."""
    totalled = table.frame["own_code"].isin(list(sums))
    table = table.keep(
        table.frame["industry_code"].isin(table.frame["industry_code"][totalled]).to_numpy()
    )
    frame = table.frame.assign(count=figures_in(table, counts, options))
    keys = [name for name in ("area_fips", "industry_code", "year", "qtr") if name in frame]
    by_owner = frame.groupby([*keys, "own_code"], observed=True)["count"].first().unstack()
    for total, parts in sums.items():
        slack = (len(parts) + 1) / 2 * ("avg" in counts)
        # Some areas, such as micropolitan ones, are published for all ownerships only.
        short = by_owner[total] > by_owner[list(parts)].sum(axis="columns", min_count=1) + slack
        if short.any():
            raise InputError(
                f"In area {short.index[short][0][0]}, own_code {total!r} has more establishments "
                f"than its parts that were read ({listing(parts)}). Read all ownerships, or leave "
                f"{total!r} or that area out with where=."
            )


QCEW = Preset(
    "qcew",
    options={
        "measure": "",
        "dims": ["area_fips", "own_code", "industry_code"],
        "prefixes": {
            "industry_code": {s: above for above, sectors in SUPERSECTORS.items() for s in sectors}
            | {"31": "31-33", "32": "31-33", "33": "31-33", "44": "44-45", "45": "44-45"}
            | {"48": "48-49", "49": "48-49"},
        },
        "absent": "zero",
        "rounding": 0,
    },
    measures={
        **{name: {} for name in _EXACT},
        "annual_avg_emplvl": {"rounding": 1},
        **{name: {"rounding": 1} if "avg" in name else {} for name in ESTABLISHMENTS},
    },
    optional_dims=["year", "qtr"],
    spelling=["size_code", "disclosure_code", *USUAL, *_EXACT, *ESTABLISHMENTS],
    columns=["area_fips", "own_code", "industry_code"],
    reshape=_reshape,
    signature=r"area_fips,own_code,industry_code,",
    combine=_combine,
    refine=_refine,
    parts=_parts,
)
