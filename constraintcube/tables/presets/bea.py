"""US Bureau of Economic Analysis, GDP by county and industry in current dollars (CAGDP2)."""

import re

import numpy as np

from ...cube.trees import Tree
from ...errors import InputError, listing
from ..hierarchies import tree_from_prefixes
from ..numbers import NumberFormat, read_cells
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, coded, codes_of, labels_in
from .preset import Learnt, Preset
from .remainders import remainder_of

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


def _reshape(table: RawTable, _options: ReadOptions) -> tuple[RawTable, Learnt]:
    areas = table.frame["GeoFIPS"]
    codes = [label.strip('" ').zfill(5) for label in areas.cat.categories]
    return table.with_columns({"GeoFIPS": coded(codes_of(areas), codes)}), {}


def _states(table: RawTable, measure: str) -> Tree:
    """Each county's state, and a remainder unless the top line shows that no county is left out."""
    tree = tree_from_prefixes("GeoFIPS", labels_in(table.frame["GeoFIPS"]), [2])
    top = table.keep((table.frame["LineCode"] == "1").to_numpy())
    values = read_cells(top.frame[measure], NumberFormat("."), top.place).values
    by_area = (
        top.frame.assign(value=values)
        .groupby(["year", "GeoFIPS"], observed=True)["value"]
        .first()
        .unstack()
    )
    for state in set(tree.values()):
        counties = by_area.reindex(columns=[area for area in tree if tree[area] == state])
        gaps = (by_area.get(state, np.nan) - counties.sum(axis="columns")).dropna()
        if gaps.empty or gaps.max() > (counties.shape[1] + 1) / 2:
            tree[remainder_of(state)] = state
    return tree


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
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
    lines = {int(line) for line in labels_in(whole.frame["LineCode"]) if line.isdecimal()}
    trees = [{part: line for line, parts in tree.items() for part in parts} for tree in LINES]
    related = [tree for tree in trees if tree is trees[0] or lines & {*tree.values()} - {2}]
    related = related if len(lines) > 1 else []
    return {"hierarchies": {"GeoFIPS": _states(whole, options.measure), "LineCode": related}}


BEA = Preset(
    "bea",
    options={
        "dims": ["GeoFIPS", "LineCode", "year"],
        "measure": "gdp",
        "across": "year",
        "columns": r"[a-z]*(\d{4})",
        "fill_down": False,
        "encoding": "cp1252",
        "absent": "missing",
        "marks": {"(D)": None, "(NA)": None, "(T)": None, "(NM)": "n/a", "(L)": (0, 50)},
        "rounding": 1,
        "decimal": ".",
    },
    columns=["GeoFIPS", "LineCode"],
    reshape=_reshape,
    refine=_refine,
)
