"""Recognise labels that look like totals, so that none is taken for a cell."""

import re
from collections.abc import Hashable
from typing import Any

import pandas as pd

from ..errors import InputError, listing
from .dimension import Dimension
from .inputs import name_rows

_TOTAL_LIKE = re.compile(
    r"(?i)(?!all (other|remaining))((grand|sub)?[ -]?total[es]?([^a-z].*)?|all( .+)?|\(all\)"
    r"|.*[ ,(_-](sub-?)?total\)?|overall|sum|both sexes|insgesamt|gesamt|summe|ensemble|totaal"
    r"|totalt)"
)
_STEMS = "tota|all|sum|both|gesamt|ensemble"  # a vectorised first sieve for the pattern above


def is_total_like(label: Hashable) -> bool:
    """Whether a reader would take the label for a total."""
    return isinstance(label, str) and bool(_TOTAL_LIKE.fullmatch(label.strip()))


def total_like(labels: pd.Index[Any]) -> list[str]:
    """The labels that a reader would take for totals."""
    if labels.dtype.kind != "O":
        return []
    suspects = labels[labels.astype(str).str.contains(_STEMS, case=False)]
    return [label for label in suspects if is_total_like(label)]


def refuse_undeclared_totals(frame: pd.DataFrame, dimension: Dimension) -> None:
    """A total that is taken for a cell would be counted twice, and would constrain nothing."""
    name, column = dimension.name, frame[dimension.name]
    found = [
        label
        for label in (total_like(dimension.labels) if dimension.size > 1 else ())
        if dimension.find([label])[0] != dimension.distinct_total and column.isin([label]).any()
    ]
    if not found:
        return
    label = min(found, key=len)
    others = [repr(other) for other in found if other != label]
    too = f", like {listing(others)}" if others else ""
    raise InputError(
        f"{name} is {label!r} in {name_rows(frame, column.isin([label]).to_numpy())}, which looks "
        f"like a total{too}. Pass total_labels={{{name!r}: {label!r}}} "
        f"if it is the total of {name}, give it parts in a hierarchy if it is a subtotal, or pass "
        f"total_labels={{{name!r}: None}} if it is a label like any other.",
        {"total_labels": {name: None if others or len(dimension.inner) else label}},
    )
