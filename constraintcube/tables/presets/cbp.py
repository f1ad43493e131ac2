"""US Census Bureau, County Business Patterns, in the layout used until 2016."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ..marks import read_numbers
from ..numbers import NumberFormat
from ..options import ReadOptions
from ..raw_table import RawTable
from ..reshape import interleaved
from ..text import as_labels, coded, codes_of
from .preset import Learnt, Preset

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
# The ending of a class's columns; its label, and what one of its establishments employs.
SIZE_CLASSES = {
    "1_4": ("1-4", 0, 4),
    "5_9": ("5-9", 5, 9),
    "10_19": ("10-19", 10, 19),
    "20_49": ("20-49", 20, 49),
    "50_99": ("50-99", 50, 99),
    "100_249": ("100-249", 100, 249),
    "250_499": ("250-499", 250, 499),
    "500_999": ("500-999", 500, 999),
    "1000": ("1000+", 1000, np.nan),
}
CLASS_INITIALS = {"emp": "e", "qp1": "q", "ap": "a", "est": "n"}
AREAS = ["uscode", "fipstate", "fipscty", "msa"]
ALL_SIZES = "All"
_NUMERALS = NumberFormat(".")


def _reshape(
    table: RawTable, options: ReadOptions, classes: bool = True
) -> tuple[RawTable, Learnt]:
    """One row for each total, followed by those of its size classes that have establishments."""
    frame, measure, initial = table.frame, options.measure, CLASS_INITIALS[options.measure]
    endings = [end for end in SIZE_CLASSES if classes and initial + end in frame]
    if "empflag" not in frame or "n1_4" not in frame:
        raise InputError(
            f"{table.sources[0]} lacks empflag or n1_4, so it is not from 2016 or earlier. "
            "Later, a cell with no row need not be zero: read those with dims= and absent=."
        )
    # From 2007 each measure has a flag of its own, and every figure carries noise.
    noisy = "emp_nf" in frame
    flags = ["empflag", *(f"f{end}" for end in endings)]
    if noisy and measure in ("qp1", "ap"):
        flags = [f"{measure}_nf", *(f"{initial}{end}nf" for end in endings)]
    counts = [read_numbers(table, name, _NUMERALS) for name in ["est", *("n" + e for e in endings)]]
    establishments = np.stack(counts, axis=1)
    listed = establishments != 0
    listed[:, 0] = True
    rows, classes = np.nonzero(listed)

    dims = [name for name in (*AREAS, "naics", "lfo") if name in frame]
    long = pd.DataFrame({name: as_labels(frame[name])[rows] for name in dims}, frame.index[rows])
    if endings:
        names = [ALL_SIZES, *(SIZE_CLASSES[end][0] for end in endings)]
        long["size_class"] = coded(classes, names, ordered=True)
    long["est"] = establishments[listed]
    learnt: dict[str, Any] = {"dims": [*dims, *(["size_class"] if endings else [])]}
    learnt["total_labels"] = {
        name: label for name, label in [("lfo", "-"), ("size_class", ALL_SIZES)] if name in long
    }
    if measure != "est":
        kept = np.flatnonzero(listed)
        long["flag"] = interleaved([frame[name] for name in flags], kept)
        figures = [measure, *(initial + end for end in endings)]
        long[measure] = interleaved([frame[name] for name in figures], kept)
        if measure == "emp" and noisy:
            long["noise"] = interleaved(
                [frame[name] for name in ["emp_nf", *(f"e{end}nf" for end in endings)]], kept
            )
        elif noisy:
            learnt["marks"] = dict.fromkeys("GHJ", "keep")
    return table.holding(long), learnt


def _refine(_whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    """Class limits hold for true employment, which noise may take a published figure past."""
    frame = table.frame
    if options.measure != "emp" or "size_class" not in frame or "noise" in frame:
        return {}
    limits = {label: (low, high) for label, low, high in SIZE_CLASSES.values()}
    per_class = [
        limits.get(label, (np.nan, np.nan)) for label in frame["size_class"].cat.categories
    ]
    low, high = np.array(per_class, dtype=float).T[:, codes_of(frame["size_class"])]
    counts = frame["est"].to_numpy()
    return {"lower": counts * low, "upper": counts * high}


_HIDDEN = {"flags": "flag", "size": "est"}
_PAYROLL = {**_HIDDEN, "marks": dict.fromkeys([*FLAG_RANGES, "D", "S"])}

CBP = Preset(
    "cbp",
    options={
        "measure": "emp",
        "prefixes": {"naics": {"32": "31", "33": "31", "45": "44", "49": "48"}},
        "absent": "zero",
        "rounding": 0,
        "counts": "est",
        "decimal": ".",
    },
    measures={
        "emp": {**_HIDDEN, "marks": {**FLAG_RANGES, "D": None, "S": None}},
        "qp1": _PAYROLL,
        "ap": _PAYROLL,
        "est": {},
    },
    columns=["naics"],
    spelling=[
        *(*AREAS, "lfo", "est", "empflag", "emp_nf", "qp1_nf", "ap_nf"),
        *(a + end + nf for a in "feqan" for end in SIZE_CLASSES for nf in ("", "nf")),
    ],
    reshape=_reshape,
    refine=_refine,
)
CBP_TOTALS = replace(CBP, name="cbp-totals", reshape=partial(_reshape, classes=False))
