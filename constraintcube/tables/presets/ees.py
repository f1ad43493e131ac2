"""The open data files of explore education statistics, from England's Department for Education."""

import re

import numpy as np
import pandas as pd

from ...errors import InputError
from ..numbers import NumberFormat, read_cells
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, labels_in
from .preset import Learnt, Preset, figures_in
from .sums import Lines, Sums, last_places, under_total

# Each level that nests in those before it, and the column that identifies its areas.
LEVELS = {
    "National": "country_code",
    "Regional": "region_code",
    "Local authority": "new_la_code",
    "School": "school_urn",
}
SYMBOLS = {**dict.fromkeys(["c", "x", ":", "u", "low", "~"]), "z": "n/a"}
TOTAL = "Total"
_STANDARD = re.compile(r"(?i)time_period|geographic_level|.*_(code|name|urn|laestab|ukprn)")


def _combine(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    """One dimension of areas. The filters are the columns of text that are not standard ones."""
    table = table.with_labels([*LEVELS.values()])
    frame = table.frame
    area = pd.Series(index=frame.index, dtype="str")
    for level, column in LEVELS.items():
        if (rows := (frame["geographic_level"] == level).to_numpy()).any():
            area = area.mask(rows, frame[table.column_named(column, "ees")].astype("str").array)
    filters = []
    for name in frame.columns.drop(options.measure):
        if not _STANDARD.fullmatch(name) and frame[name].nunique() > 1:
            words = read_cells(frame[name], NumberFormat("."), table.place).words
            filters += [name] * bool({*words} - {*SYMBOLS})
    dims = ["area", *filters, "time_period"]
    return table.with_columns({"area": as_labels(area)}), {"dims": dims}


def _areas(table: RawTable) -> Sums:
    """The areas of each level, under the nearest coarser area that has rows."""
    frame, known, parents = (
        table.frame.drop_duplicates("area"),
        {*labels_in(table.frame["area"])},
        {},
    )
    for column in filter(frame.__contains__, LEVELS.values()):
        for area, above in zip(frame["area"], frame[column], strict=True):
            if above in known and above != area:
                parents[area] = above
    sums: dict[str, list[str]] = {}
    for area, above in parents.items():
        sums.setdefault(above, []).append(area)
    return sums


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    if (unplaced := table.frame["area"].isna().to_numpy()).any():
        level = table.frame["geographic_level"].iloc[int(np.argmax(unplaced))]
        raise InputError(
            f"The level {level!r} in {table.place(np.argmax(unplaced))} has no code, or is not "
            f"among {', '.join(LEVELS)}. Leave it out with where= on geographic_level."
        )
    whole = whole.keep(whole.frame["area"].notna().to_numpy())
    frame = whole.frame
    values = figures_in(whole, options.measure, options)
    units = last_places(frame[options.measure], values, [])
    counts = options.measure.endswith("_count") and (units == 1).all() and not (values < 0).any()
    suggested = {dim: under_total(labels_in(frame[dim]), [TOTAL]) for dim in options.dims}
    lines = Lines(whole, values, units * (not counts))
    structure = lines.structure(
        table, options, suggested | {"area": _areas(whole)}, ["time_period"]
    )
    return {**structure, "rounding": None, "lower": 0} if counts else structure


EES = Preset(
    "ees",
    options={"marks": SYMBOLS, "absent": "missing"},
    columns=["time_period", "geographic_level"],
    spelling=[*LEVELS.values()],
    signature=r"time_period,time_identifier,geographic_level",
    combine=_combine,
    refine=_refine,
)
