"""Statistics Canada's full-table CSV in English, with the metadata file that comes beside it."""

import csv
import zipfile
from collections import Counter
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..marks import read_numbers
from ..numbers import NumberFormat, read_cells
from ..options import ReadOptions
from ..raw_table import RawTable
from ..text import as_labels, coded
from .preset import Learnt, Preset, refuse_several
from .sums import Lines

type Members = dict[str, tuple[str, str]]  # the label and the parent of each member's ID

SYMBOLS = {
    **dict.fromkeys(["x", "F", "..", "<LOD"]),
    **dict.fromkeys([*"ABCDEprt", "0s"], "keep"),
    "...": "n/a",
}
KINDS = ["Statistics", "Estimates", "Characteristics", "Unit of measure", "Prices", "Value"]


def _members(source: str) -> list[Members]:
    """Each dimension's members, from the metadata in the same archive or folder; else nothing."""
    path = Path(source)
    try:
        holder = zipfile.Path(path.parent) if path.parent.is_file() else path.parent
        wanted = f"{path.name.partition('.')[0]}_metadata.csv".lower()
        file = next((f for f in holder.iterdir() if f.name.lower() == wanted), None)
        text = "" if file is None else file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read the metadata of {source}: {error}.") from error
    rows = dropwhile(lambda row: "Parent Member ID" not in row, csv.reader(text.splitlines()))
    listed = [row[:5] for row in takewhile(lambda row: len(row) > 4 and row[0], rows)][1:]
    repeats = Counter((dim, name.strip()) for dim, name, *_ in listed)
    found: dict[str, Members] = {}
    for dim, name, _, member, parent in listed:
        # A name may stand under several parents. Only its member's ID tells them apart.
        suffix = f" [{member}]" * (repeats[dim, name.strip()] > 1)
        found.setdefault(dim, {})[member] = (name.strip() + suffix, parent)
    return list(found.values())


def _dims(table: RawTable) -> list[str]:
    """The dimensions in the order of the coordinates: geography, then those before the unit."""
    names = table.frame.columns.tolist()
    between = names[names.index("GEO") : names.index(table.column_named("UOM", "statcan"))]
    return [name for name in between if name != "DGUID"]


def _reshape(table: RawTable, _options: ReadOptions) -> tuple[RawTable, Learnt]:
    dims, columns = _dims(table), {}
    if members := _members(table.sources[0]):
        places = as_labels(table.frame[table.column_named("COORDINATE", "statcan")])
        ids = [place.split(".") for place in places.categories]
        try:
            for at, (dim, known) in enumerate(zip(dims, members, strict=True)):
                columns[dim] = coded(places.codes, [known[each[at]][0] for each in ids])
        except LookupError, ValueError:
            raise InputError(
                f"The coordinates in {table.sources[0]} do not fit its metadata. Read both files "
                "as they were downloaded: a spreadsheet turns 1.10 into 1.1."
            ) from None
    return table.with_columns(columns), {"dims": [*dims, "REF_DATE"]}


def _refine(whole: RawTable, table: RawTable, options: ReadOptions) -> Learnt:
    refuse_several(table, ["UOM", "SCALAR_FACTOR"])
    style, suggested = NumberFormat("."), dict[str, dict[str, list[str]]]()
    for dim, members in zip(_dims(whole), _members(whole.sources[0]), strict=False):
        sums = suggested.setdefault(dim, {})
        for label, parent in members.values():
            if parent in members:
                sums.setdefault(members[parent][0], []).append(label)
    values = read_cells(whole.frame[options.measure], style, whole.place).values
    same = whole.frame["UOM"].isin(table.frame["UOM"].iloc[:1]).to_numpy()
    units = 10.0 ** -read_numbers(whole, whole.column_named("DECIMALS", "statcan"), style)
    kinds = [dim for dim in options.dims if dim in KINDS]
    lines = Lines(whole, np.where(same, values, np.nan), units, kinds)
    return lines.structure(table, options, suggested, ["REF_DATE"])


STATCAN = Preset(
    "statcan",
    options={
        "measure": "VALUE",
        "flags": "STATUS",
        "marks": SYMBOLS,
        "absent": "missing",
        "decimal": ".",
    },
    columns=["REF_DATE", "GEO"],
    spelling=["DGUID", "UOM", "SCALAR_FACTOR", "COORDINATE", "DECIMALS"],
    signature=r"REF_DATE,GEO,.*COORDINATE,VALUE",
    reshape=_reshape,
    refine=_refine,
)
