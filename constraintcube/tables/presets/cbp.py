"""US Census Bureau, County Business Patterns."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...linear.arrays import Floats
from ..numbers import NumberFormat, read_cells
from ..options import ReadOptions
from ..raw_table import RawTable
from ..reshape import interleaved
from ..text import as_labels, coded, labels_in
from .preset import Learnt, Preset, blanked, padded

FLAG_RANGES = {
    "A": (0, 19),
    "B": (20, 99),
    "C": (100, 249),
    "E": (250, 499),
    "F": (500, 999),
    "G": (1_000, 2_499),
    "H": (2_500, 4_999),
    "I": (5_000, 9_999),
    "J": (10_000, 24_999),
    "K": (25_000, 49_999),
    "L": (50_000, 99_999),
    "M": (100_000, None),
}
# The ending of a class's columns, and what one of its establishments employs.
SIZE_CLASSES = {
    "1_4": (0, 4),
    "5_9": (5, 9),
    "10_19": (10, 19),
    "20_49": (20, 49),
    "50_99": (50, 99),
    "100_249": (100, 249),
    "250_499": (250, 499),
    "500_999": (500, 999),
    "1000": (1_000, np.inf),
}
LARGEST_CLASSES = {  # the county layout's parts of the last one
    "1000_1": (1_000, 1_499),
    "1000_2": (1_500, 2_499),
    "1000_3": (2_500, 4_999),
    "1000_4": (5_000, np.inf),
}
# Each column of totals, and its counterpart for a size class.
CLASS_COLUMNS = {"emp": "e{}", "qp1": "q{}", "ap": "a{}", "est": "n{}", "empflag": "f{}"}
CLASS_COLUMNS |= {"emp_nf": "e{}nf", "qp1_nf": "q{}nf", "ap_nf": "a{}nf"}
AREAS = ["uscode", "fipstate", "fipscty", "msa"]
ALL_SIZES, ALL_FORMS, NATION = "All", "-", "00000"
WITHHELD = ["D", "S", "N"]  # for disclosure, for quality, and for fewer than three establishments
_YEAR_IN_NAME = re.compile(r"(?i)cbp(?:19|20)?(\d\d)[^/\\]*$")


def _reshape(table: RawTable, _options: ReadOptions) -> tuple[RawTable, Learnt]:
    """One file with the usual names of columns, codes of full length, and the year in its name."""
    frame = table.frame.rename(columns=lambda name: name.replace("<5", "1_4"))
    if "n<5" in table.frame:  # in 2017 every withheld figure has the letter A, whatever its size
        frame = frame.rename(columns={"empflag": "empflag_2017"})
    if "est" not in frame:
        raise InputError(f"{table.sources[0]} lacks est, which shows whether rows are left out.")
    codes = [(name, n) for name, n in [("fipstate", 2), ("fipscty", 3)] if name in frame]
    columns: dict[str, Any] = {name: padded(frame[name], width) for name, width in codes}
    if "year" not in frame and (year := _YEAR_IN_NAME.search(table.sources[0])):
        century = "19" if year[1] > "85" else "20"
        columns["year"] = coded(np.zeros(len(frame), dtype=int), [century + year[1]])
    return table.holding(frame).with_columns(columns), {}


def _combine(
    table: RawTable, options: ReadOptions, classes: bool = True
) -> tuple[RawTable, Learnt]:
    """The files as one long table, with marks in place of the zeros that withheld figures print."""
    frame, learnt = table.frame, dict[str, Any]()
    dims = [name for name in (*AREAS, "naics", "lfo") if name in frame]
    if any(frame[name].isna().any() for name in AREAS if name in frame):
        table, learnt = _with_fips(table, options)
        dims = ["fips", *(name for name in dims if name not in AREAS)]
    table = table.with_labels(dims)
    if len(table.sources) > 1 and "year" not in frame and table.frame.duplicated(dims).any():
        raise InputError(
            "The files repeat each other's rows. If they are of several years, keep the Census "
            "Bureau's file names, such as cbp16co.txt, or add a column year."
        )
    if "fipscty" in frame or not any(f"e{end}" in frame for end in SIZE_CLASSES):
        table = _with_class_limits(table)
    elif classes:
        table, dims = _by_size_class(table), [*dims, "size_class"]
    totals = {"lfo": ALL_FORMS, "size_class": ALL_SIZES}
    learnt |= {"dims": dims, "total_labels": {d: totals[d] for d in dims if d in totals}}
    if "emp_min" in table.frame and "emp" in options.measures:
        learnt |= {"lower": {"emp": "emp_min"}, "upper": {"emp": "emp_max"}}
    size = "emp_by_class" if "emp_by_class" in table.frame else "est"
    payroll = "emp" if "emp" in options.measures else size
    sizes = {name: size if name == "emp" else payroll for name in options.measures}
    learnt["size"] = {name: own for name, own in sizes.items() if name != "est"}
    return _with_marks(table, options), learnt


def _with_fips(table: RawTable, options: ReadOptions) -> tuple[RawTable, dict[str, Any]]:
    """One dimension for files of several levels: counties under states under the nation."""
    frame = table.frame
    if "fipscty" in frame and (lost := frame["fipscty"].notna() & frame["fipstate"].isna()).any():
        raise InputError(f"fipstate is blank in {table.place(np.argmax(lost))}.")
    if "msa" in frame:
        raise InputError("Metropolitan areas overlap states and counties. Read their file alone.")
    if "lfo" in frame and frame["lfo"].isna().any():
        if "lfo" not in options.where:
            raise InputError(
                "Only some of the files are by legal form. Pass where={'lfo': '-'} for all forms."
            )
        table = table.with_columns({"lfo": frame["lfo"].astype(object).fillna(ALL_FORMS)})
    state, county = (
        frame.get(name, pd.Series(index=frame.index)).astype("str").fillna("0" * width)
        for name, width in [("fipstate", 2), ("fipscty", 3)]
    )
    table = table.with_columns({"fips": as_labels(state + county)})
    areas = labels_in(table.frame["fips"])
    states = {a: NATION for a in areas if NATION in areas and NATION < a < "60000"}
    return table, {"prefixes": {"fips": [2]}, "hierarchies": {"fips": _tops(states)}}


def _tops(parents: dict[str, str]) -> dict[str, str]:
    """Less the counties whose state is there."""
    return {a: up for a, up in parents.items() if a.endswith("000") or a[:2] + "000" not in parents}


def _counts(table: RawTable, name: str) -> Floats:
    """A column of establishments; NaN where they are not given."""
    if name not in table.frame:
        return np.full(len(table.frame), np.nan)
    return read_cells(
        table.frame[name], NumberFormat(None, table.delimiter, True), table.place
    ).values


def _with_class_limits(table: RawTable) -> RawTable:
    """Limits and a size for each row's employment, from its establishments by size class."""
    counts = np.array([_counts(table, f"n{end}") for end in SIZE_CLASSES | LARGEST_CLASSES])
    if np.isnan(counts).all():
        return table
    counts, (low, high) = (
        np.nan_to_num(counts),
        np.array([*(SIZE_CLASSES | LARGEST_CLASSES).values()]).T,
    )
    largest = len(SIZE_CLASSES) - 1
    counts[largest] = (counts[largest] - counts[largest + 1 :].sum(axis=0)).clip(0)
    unplaced = (_counts(table, "est") - counts.sum(axis=0)).clip(0)
    typical = np.sqrt(low.clip(0.8) * np.where(np.isinf(high), 2 * low, high))
    unlimited = (unplaced > 0) | counts[np.isinf(high)].any(axis=0)
    size = typical @ counts + unplaced * typical[1]
    most = np.where(unlimited, np.nan, np.where(np.isinf(high), 0, high) @ counts)
    return _limited(table.with_columns({"emp_by_class": size}), low @ counts, most)


def _limited(table: RawTable, least: Floats, most: Floats) -> RawTable:
    """Class limits hold for true employment, which noise may take a published figure past."""
    noisy = table.frame["emp_nf"].notna().to_numpy() if "emp_nf" in table.frame else False
    if np.all(noisy):
        return table
    limits = {"emp_min": least, "emp_max": most}
    return table.with_columns({name: np.where(noisy, np.nan, v) for name, v in limits.items()})


def _by_size_class(table: RawTable) -> RawTable:
    """One row for each total, followed by those of its size classes that have establishments."""
    frame = table.frame
    endings = [end for end in SIZE_CLASSES if f"n{end}" in frame]
    counts = np.stack([_counts(table, name) for name in ["est", *(f"n{e}" for e in endings)]], 1)
    listed = counts != 0
    listed[:, 0] = True
    rows, classes = np.nonzero(listed)
    wide = {name: [form.format(end) for end in endings] for name, form in CLASS_COLUMNS.items()}
    long = frame.drop(columns=[n for names in wide.values() for n in names if n in frame]).take(
        rows
    )
    blank = pd.Series(index=frame.index, dtype="str")
    for name in (wide.keys() & set(frame)) - {"est"}:
        columns = [frame.get(own, blank) for own in (name, *wide[name])]
        long[name] = interleaved(columns, np.flatnonzero(listed))
    names = [ALL_SIZES, *(end.replace("_", "-") + "+" * (end == "1000") for end in endings)]
    long["size_class"], long["est"] = coded(classes, names, ordered=True), counts[listed]
    low, high = np.array([(np.nan, np.nan), *(SIZE_CLASSES[end] for end in endings)]).T[:, classes]
    return _limited(table.holding(long), counts[listed] * low, counts[listed] * high)


def _with_marks(table: RawTable, options: ReadOptions) -> RawTable:
    """Withheld employment is its range's letter. Other withheld figures are blank."""
    frame = table.with_labels(["empflag", "emp_nf", "qp1_nf", "ap_nf"]).frame
    blank = pd.Series(index=frame.index, dtype="category")
    # Before 2007, and after 2017, one kind of flag is missing. The letter r marks a revision.
    letters = frame.get("empflag", blank)
    lettered = letters.notna() & ~letters.isin(["r"])
    columns = {}
    for name in {"emp", "qp1", "ap"} & set(frame):
        noise = frame.get(f"{name}_nf", blank)
        withheld = noise.isin(WITHHELD) | (lettered & (noise.isna() | (name == "emp")))
        columns[name] = blanked(frame[name], withheld.to_numpy())
        if name == "emp" and name in options.measures and lettered.any():
            columns[name] = (
                columns[name].astype("str").mask(lettered.to_numpy(), letters.astype("str").array)
            )
    return table.with_columns(columns)


CBP = Preset(
    "cbp",
    options={
        "measure": "emp",
        "prefixes": {"naics": {"32": "31", "33": "31", "45": "44", "49": "48"}},
        "marks": FLAG_RANGES | dict.fromkeys(WITHHELD),
        "absent": "zero",
        "rounding": 0,
        "counts": "est",
    },
    measures={name: {} for name in ("emp", "qp1", "ap", "est")},
    optional_dims=["year"],
    columns=["naics"],
    spelling=[
        *(*AREAS, "lfo", *CLASS_COLUMNS, *(f"n{end}" for end in LARGEST_CLASSES)),
        *(form.format(end) for form in CLASS_COLUMNS.values() for end in (*SIZE_CLASSES, "<5")),
    ],
    signature=r"(fipstate|uscode|msa),.*naics,.*\bqp1,",
    reshape=_reshape,
    combine=_combine,
)
CBP_TOTALS = replace(CBP, name="cbp-totals", signature="", combine=partial(_combine, classes=False))
