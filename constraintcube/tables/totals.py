"""Total labels: match the declared ones with the file's, and refuse any that are undeclared."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, suggestion
from .table import Table
from .text import spelling_in, text_of

_TOTAL_LIKE = (
    r"(?i)^((grand|sub)?[ -]?total[es]?([^a-z].*)?|.*[ ,(_-](sub-?)?total\)?|all( .+)?|\(all\)"
    r"|overall|sum|both sexes|insgesamt|gesamt|summe|ensemble|totaal|totalt)$"
)
_TOTAL_STEMS = "tota|all|sum|both|gesamt|ensemble"  # a quick first sieve for the pattern above
_REMAINDER = re.compile(r"(?i)all (other|remaining)")


def is_total_like(label: str) -> bool:
    """Whether a reader would take the label for a total."""
    return bool(re.match(_TOTAL_LIKE, label)) and not _REMAINDER.match(label)


def total_label(name: str, declared: Any, labels: Sequence[str]) -> str:
    """The declared label as the file spells it. A misspelt one would leave the total a cell."""
    if (found := spelling_in(labels, declared)) is not None:
        return found
    if not is_total_like(text := text_of(declared)):
        raise InputError(f"{name} has no label {text!r} for its total. {suggestion(text, labels)}")
    return text


def refuse_undeclared_totals(
    table: Table, name: str, labels: Sequence[str], declared: Collection[Any]
) -> None:
    """A total that is taken for a cell would be counted twice and prove nothing."""
    texts = pa.array(labels, pa.string())
    suspect = pc.match_substring_regex(pc.ascii_lower(texts), _TOTAL_STEMS)
    for label in texts.filter(suspect).to_pylist():
        if label not in declared and is_total_like(label):
            row = np.argmax((table.frame[name] == label).to_numpy())
            raise InputError(
                f"{name} is {label!r} in {table.place(row)}, which looks like a total. Pass "
                f"total_labels={{{name!r}: {label!r}}} if it is the total of {name}, give it parts "
                f"in a hierarchy if it is a subtotal, or pass total_labels={{{name!r}: None}} if "
                "it is a label like any other."
            )
