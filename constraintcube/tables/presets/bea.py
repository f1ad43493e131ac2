"""US Bureau of Economic Analysis, GDP (CAGDP2) and jobs (CAEMP25N) by county and industry."""

import re

import numpy as np

from ...cube.trees import Tree
from ...errors import InputError, listing
from ..hierarchies import tree_from_prefixes
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, labels_in
from .preset import Learnt, Preset, figures_in, padded
from .remainders import remainder_of

GDP_LINES = [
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
# By industry, and by kind of job. The two have no finest cell in common.
JOB_LINES = [
    {
        10: [70, 80],
        80: [90, 2000],
        90: list(range(100, 2000, 100)),
        2000: [2001, 2002, 2010],
        2010: [2011, 2012],
    },
    {10: [20, 40], 40: [50, 60]},
]
LINES = {"CAGDP2": GDP_LINES, "CAEMP25N": JOB_LINES}
_DOLLARS = re.compile(r"(?i)(thousands|millions) of (current )?dollars")
_JOBS = re.compile(r"(?i)number of jobs")
# The nation, BEA's regions, and the metropolitan and other portions of a state.
_OVERLAPPING_AREA = re.compile(r"00000|9\d000|\d\d99[89]")


def _reshape(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    widths = {"GeoFIPS": 5, "LineCode": 1}
    table = table.with_columns({n: padded(table.frame[n], w) for n, w in widths.items()})
    if not all(map(_JOBS.fullmatch, _found(table, "Unit"))):
        return table, {}
    name = "jobs" if options.measure == "gdp" else options.measure
    table = table.holding(table.frame.rename(columns={options.measure: name}))
    return table, {"measure": name, "rounding": 0, "marks": {"(L)": (0, 10)}}


def _found(table: RawTable, name: str) -> list[str]:
    return [*as_labels(table.frame[table.column_named(name, "bea")]).dropna().unique()]


def _lines(table: RawTable) -> list[dict[int, int]]:
    """The trees of the table's lines."""
    units = _found(table, "Unit")
    if others := [
        unit for unit in units if not (_DOLLARS.fullmatch(unit) or _JOBS.fullmatch(unit))
    ]:
        raise InputError(
            f"Figures in {others[0]!r} do not add up. Read jobs (CAEMP25N) or current dollars "
            "(CAGDP2)."
        )
    named = "TableName" in table.frame or not all(map(_JOBS.fullmatch, units))
    names = _found(table, "TableName") if named else ["CAEMP25N"]
    if len(names) != 1 or names[0] not in LINES:
        raise InputError(
            f"The preset bea reads one table of {' and '.join(LINES)}, not {listing(names)}."
        )
    trees = [{part: up for up, parts in tree.items() for part in parts} for tree in LINES[names[0]]]
    known = {str(line) for tree in trees for link in tree.items() for line in link}
    if strange := [n for n in labels_in(table.frame["LineCode"]) if n not in known]:
        raise InputError(f"{names[0]} has no line {listing(strange)}. Is this another table?")
    return trees


def _states(table: RawTable, options: ReadOptions, top_line: int) -> Tree:
    """Each county's state, and a remainder unless the top line shows that no county is left out."""
    tree = tree_from_prefixes("GeoFIPS", labels_in(table.frame["GeoFIPS"]), [2])
    top = table.keep((table.frame["LineCode"] == str(top_line)).to_numpy())
    values = figures_in(top, options.measure, options)
    by_area = (
        top.frame.assign(value=values)
        .groupby(["year", "GeoFIPS"], observed=True)["value"]
        .first()
        .unstack()
    )
    for state in set(tree.values()):
        counties = by_area.reindex(columns=[area for area in tree if tree[area] == state])
        gaps = (by_area.get(state, np.nan) - counties.sum(axis="columns")).dropna()
        if gaps.empty or gaps.max() > (options.rounding != 0) * (counties.shape[1] + 1) / 2:
            tree[remainder_of(state)] = state
    return tree


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    first, *others = _lines(table)
    areas = labels_in(table.frame["GeoFIPS"])
    if len(areas) > 1 and (wide := [area for area in areas if _OVERLAPPING_AREA.fullmatch(area)]):
        raise InputError(
            f"The areas {listing(wide)} overlap the states and counties. Read the files of single "
            "states, or leave those areas out with where=."
        )
    lines = {int(line) for line in labels_in(whole.frame["LineCode"]) if line.isdecimal()}
    shared = {*first, *first.values()}
    related = [first, *(tree for tree in others if lines & {*tree, *tree.values()} - shared)]
    states = _states(whole, options, min(first.values()))
    return {"hierarchies": {"GeoFIPS": states, "LineCode": related if len(lines) > 1 else []}}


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
    },
    columns=["GeoFIPS", "LineCode"],
    spelling=["TableName", "Unit"],
    signature=r"GeoFIPS,.*LineCode,",
    reshape=_reshape,
    refine=_refine,
)
