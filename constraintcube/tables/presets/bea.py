"""US Bureau of Economic Analysis, GDP by county and industry in current dollars (CAGDP2)."""

import re

from ...errors import InputError, listing
from ..raw_table import RawTable
from ..text import as_labels, coded, codes_of, labels_in
from .preset import Learnt, Preset

LINES = [
    {
        1: [2, 83],
        2: [3, 6, 10, 11, 12, 34, 35, 36, 45, 50, 59, 68, 75, 82],
        12: [13, 25],
        50: [51, 56],
        59: [60, 64, 65],
        68: [69, 70],
        75: [76, 79],
    },
    {87: [3, 6], 88: [34, 35], 89: [10, 36], 90: [12, 45]},
    {2: [91, 92], 91: [3, 6, 11, 12]},  # 92, which has no parts here, is the rest of 2
]
# The nation, BEA's regions, and the metropolitan and other portions of a state.
_OVERLAPPING_AREA = re.compile(r"00000|9\d000|\d\d99[89]")


def _reshape(table: RawTable, _measure: str) -> tuple[RawTable, Learnt]:
    areas = table.frame["GeoFIPS"]
    codes = [label.strip('" ').zfill(5) for label in areas.cat.categories]
    lines = {int(line) for line in labels_in(table.frame["LineCode"]) if line.isdecimal()}
    trees = [{part: line for line, parts in tree.items() for part in parts} for tree in LINES]
    related = [tree for tree in trees if tree is trees[0] or lines & {*tree.values()} - {2}]
    learnt = {"hierarchies": {"LineCode": related}} if len(lines) > 1 else {}
    return table.with_columns({"GeoFIPS": coded(codes_of(areas), codes)}), learnt


def _refine(_whole: RawTable, table: RawTable, _measure: str) -> Learnt:
    def found(name: str) -> list[str]:
        return [*as_labels(table.frame[table.column_named(name, "bea")]).dropna().unique()]

    for unit in found("Unit"):
        if not re.fullmatch(r"(?i)(thousands|millions) of (current )?dollars", unit):
            raise InputError(f"Figures in {unit!r} do not add up. Read current dollars: CAGDP2.")
    if found("TableName") != ["CAGDP2"]:
        raise InputError(
            f"The preset bea knows the lines of CAGDP2, not of {listing(found('TableName'))}."
        )
    areas = labels_in(table.frame["GeoFIPS"])
    if len(areas) > 1 and (wide := [area for area in areas if _OVERLAPPING_AREA.fullmatch(area)]):
        raise InputError(
            f"The areas {listing(wide)} overlap the states and counties. Read the files of single "
            "states, or leave those areas out with where=."
        )
    return {}


BEA = Preset(
    "bea",
    options={
        "dims": ["GeoFIPS", "LineCode", "year"],
        "measure": "gdp",
        "across": "year",
        "columns": r"[a-z]*(\d{4})",
        "fill_down": False,
        "prefixes": {"GeoFIPS": [2]},
        "absent": "missing",
        "marks": {"(D)": None, "(NA)": None, "(L)": (0, 50)},
        "rounding": 1,
        "decimal": ".",
    },
    columns=["GeoFIPS", "LineCode"],
    reshape=_reshape,
    refine=_refine,
)
