"""Cells as text. A label is the same whatever type or stray spaces a program saved it with."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..linear.arrays import Ints, Mask, mask_of

SPACES = " \t\r\n\u00a0\u2007\u2009\u202f\u200b\u3000\ufeff"
WORDED = re.compile(r"[^\W\d_]{3}")  # text with a word in it, unlike a code or most marks
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)  # pandas' own "str"


def text_of(cell: Any) -> str:
    """One cell as text: the number 2020.0 is ``2020``, and midnight is left off a date."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip(SPACES))
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(cell)


def heading_of(cell: Any) -> str:
    """A header cell on one line."""
    return " ".join(text_of(cell).split())


def folded(cell: Any) -> str:
    """What two spellings of one header or mark have in common."""
    return heading_of(cell).casefold()


def spelling_in(known: Iterable[str], wanted: Any) -> str | None:
    """The known text that is ``wanted``, or else the only one that differs just in case."""
    text, known = text_of(wanted), list(known)
    if text in known:
        return text
    alike = [candidate for candidate in known if folded(candidate) == folded(text)]
    return alike[0] if len(alike) == 1 else None


def as_labels(column: pd.Series[Any]) -> pd.Categorical:
    """A column as text labels, missing where blank. Each distinct cell is cleaned once."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        cells = column.array
        assert isinstance(cells, pd.Categorical)
        return coded(cells.codes, _cleaned(cells.categories), ordered=bool(cells.ordered))
    codes, distinct = pd.factorize(column)
    return coded(codes, _cleaned(distinct))


def coded(codes: Ints, texts: Any, *, ordered: bool = False) -> pd.Categorical:
    """Labels from positions in ``texts``, which may repeat or be empty; -1 is blank too."""
    texts = pa.array(texts, pa.large_string())
    distinct = pc.unique(texts.filter(pc.not_equal(texts, "")))
    if not ordered:
        distinct = distinct.sort()
    merged = pc.fill_null(pc.index_in(texts, distinct), -1)
    small = np.append(merged, -1).astype(np.min_scalar_type(-len(distinct) - 2))
    dtype = pd.CategoricalDtype(pd.Index(pd.array(distinct, dtype=TEXT)), ordered)
    return pd.Categorical.from_codes(small.take(codes), dtype=dtype, validate=False)


def codes_of(column: pd.Series[Any]) -> Ints:
    """The position of each row's label among a label column's categories, or -1."""
    codes: Ints = column.array.codes
    return codes


def labels_in(column: pd.Series[Any]) -> list[str]:
    """The labels that occur in a label column."""
    categories = column.array.categories
    used = mask_of(codes_of(column), len(categories) + 1)  # a blank's code, -1, marks the last
    return list(categories[used[:-1]].tolist())


def blanks(column: pd.Series[Any]) -> Mask:
    """Which cells are empty, or hold only spaces."""
    if isinstance(column.dtype, pd.StringDtype):
        empty = pc.equal(pc.utf8_trim(pa.array(column), SPACES), "")
        return np.asarray(pc.fill_null(empty, True))
    if column.dtype == object:
        return np.array([not text_of(cell) for cell in column], dtype=bool)
    return np.asarray(column.array.isna())


def trimmed(texts: Any) -> Any:
    """The ``text_of`` each cell in an Arrow array of text."""
    if pc.any(pc.ends_with(texts, '"')).as_py():
        # After a space, as in `a, "b"`, CSV readers take the quotes for part of the cell.
        texts = pc.replace_substring_regex(texts, r'^ +"(.*)"$', r"\1")
    texts = pc.utf8_trim(texts, SPACES)
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    return [text_of(cell) for cell in texts.to_pylist()]


def _cleaned(distinct: pd.Index[Any]) -> Any:
    if isinstance(distinct.dtype, pd.StringDtype):
        return trimmed(pa.array(distinct))
    return [text_of(cell) for cell in distinct]
