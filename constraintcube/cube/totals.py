"""Recognise labels that look like totals, so that none is taken for a cell."""

import re
from collections.abc import Hashable
from typing import Any

import pandas as pd

from ..errors import InputError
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


def undeclared_total(name: str, label: str, place: str) -> InputError:
    """The error for a label that looks like a total and has no parts."""
    return InputError(
        f"{name} is {label!r} in {place}, which looks like a total. Pass "
        f"total_labels={{{name!r}: {label!r}}} if it is the total of {name}, give it parts in a "
        f"hierarchy if it is a subtotal, or pass total_labels={{{name!r}: None}} if it is a label "
        "like any other."
    )


def refuse_undeclared_totals(frame: pd.DataFrame, dimension: Dimension) -> None:
    """A total that is taken for a cell would be counted twice, and would constrain nothing."""
    for label in total_like(dimension.labels) if dimension.size > 1 else ():
        rows = frame[dimension.name].isin([label]).to_numpy()
        if rows.any() and dimension.find([label])[0] != dimension.distinct_total:
            raise undeclared_total(dimension.name, label, name_rows(frame, rows))
