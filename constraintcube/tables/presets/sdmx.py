"""SDMX-CSV 1 and 2, as Eurostat, the OECD, the ILO and central banks serve it."""

import re

from ...errors import InputError
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, coded, labels_in
from .eurostat import KINDS, disjoint_dims, suggested_sums
from .preset import Learnt, Preset, figures_in, refuse_several
from .sums import Lines, last_places, under_total

_FIXED = re.compile(r"(?i)STRUCTURE.*|DATAFLOW|ACTION|LAST.UPDATE|VALID_(FROM|TO)|(SERIES|OBS)_KEY")
TOTAL = "_T"
STATUS = ["OBS_STATUS", "OBS_FLAG"]  # the second is Eurostat's


def _reshape(table: RawTable, options: ReadOptions) -> tuple[RawTable, Learnt]:
    """Dimensions stand between the fixed columns and the figures, in the structure's order."""
    names = table.frame.columns.tolist()
    if not _FIXED.fullmatch(names[0]):
        raise InputError(f"{table.sources[0]} is not SDMX-CSV, which begins STRUCTURE or DATAFLOW.")
    both = any(name.startswith(f"{options.measure}:") for name in names)  # as in "SEX: Sex"
    ids = [name.partition(":")[0] if both else name for name in names]
    table = table.holding(table.frame.set_axis(ids, axis="columns"))
    before = ids[: ids.index(table.column_named(options.measure, "measure"))]
    # With labels=name, a column of names follows each column of codes.
    dims = [name for name in before if not _FIXED.fullmatch(name)][:: 1 + ("STRUCTURE_NAME" in ids)]
    columns = {}
    for name in [name for name in (*dims, *STATUS, "ACTION") if name in ids]:
        labels = as_labels(table.frame[name])
        codes = [label.partition(": ")[0] if both else label for label in labels.categories]
        columns[name] = coded(labels.codes, codes)
    if "D" in columns.get("ACTION", ()):
        raise InputError(f"{table.sources[0]} deletes figures. Download the data, not its history.")
    table = table.with_columns(columns)
    status = table.frame[[name for name in STATUS if name in ids]]
    if (impossible := status.isin(["M", "m", "z"]).any(axis="columns").to_numpy()).any():
        figures = table.frame[options.measure].astype("str").mask(impossible, "M")
        table = table.with_columns({options.measure: figures})
    return table, {"dims": dims}


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    refuse_several(table, ["UNIT_MULT"])
    frame, dims = whole.frame, options.dims
    kinds = [dim for dim in dims if KINDS.match(dim)]
    values = figures_in(whole, options.measure, options)
    units = last_places(frame[options.measure], values, [frame[dim] for dim in kinds])
    labels = {dim: labels_in(frame[dim]) for dim in dims}
    suggested = {
        d: under_total(own, [TOTAL]) or suggested_sums(d, own) for d, own in labels.items()
    }
    lines = Lines(whole, values, units, kinds)
    return lines.structure(table, options, suggested, disjoint_dims(table, dims))


SDMX = Preset(
    "sdmx",
    options={
        "measure": "OBS_VALUE",
        "header": 1,
        "absent": "missing",
        "marks": {"M": "n/a", "NaN": None, "#N/A": None},
    },
    spelling=["OBS_VALUE", "TIME_PERIOD", "STRUCTURE_NAME", "ACTION", "UNIT_MULT", *STATUS],
    signature=r"^(STRUCTURE|DATAFLOW).*,OBS_VALUE",
    reshape=_reshape,
    refine=_refine,
)
