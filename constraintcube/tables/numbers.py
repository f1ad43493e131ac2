"""Numbers as publishers print them: with thousands separators, and a decimal point or comma."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..linear.arrays import Floats, Ints, Mask
from .text import SPACES, text_of

GAPS = " '\u2019\u00a0\u2009\u202f"  # separate thousands under either convention
_PLAINLY_DECIMAL = re.compile(r"\d+\.(\d\d?|\d{4,})|0\.\d+", re.ASCII)
_OTHER = {".": ",", ",": "."}


def _grammar(decimal: str) -> str:
    # Groups of two before the last group are Indian lakhs and crores.
    gap = f"[{_OTHER[decimal]}{GAPS}]"
    grouped = rf"([1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}})"
    plain = rf"(\d+([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    return rf"^[-+\x{{2212}}]?({plain}|{grouped}([{decimal}]\d*)?)$"


@dataclass(frozen=True)
class NumberFormat:
    """What decides whether ``1.234`` and ``1,234`` are above or below two."""

    decimal: str | None = None
    delimiter: str = ""
    whole: bool = False  # the figures are known to be whole numbers

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is '.' or ',', not {self.decimal!r}.")


@dataclass(frozen=True)
class Cells:
    """A column split into numbers and words. A blank cell has neither."""

    values: Floats
    worded: Ints  # the rows whose cell is not a number
    word_of: Ints  # for each of those, its place in ``words``
    words: list[str]


def read_cells(column: pd.Series[Any], style: NumberFormat, place: Callable[[int], str]) -> Cells:
    """The numbers in a column, all under one convention. ``place`` names a row in a message."""
    if column.dtype.kind in "biuf":
        nowhere = np.empty(0, dtype=np.intp)
        return Cells(column.to_numpy(dtype=float, na_value=np.nan, copy=True), nowhere, nowhere, [])
    typed, texts = _typed_and_text(column)
    plain = _plain(texts, style)
    rows = np.flatnonzero(np.isnan(plain))
    values = plain if typed is None else np.where(np.isnan(plain), typed, plain)
    if not len(rows):
        return Cells(values, rows, rows, [])
    encoded = pc.dictionary_encode(texts.take(rows))
    word_of, words = np.asarray(encoded.indices), pc.utf8_trim(encoded.dictionary, SPACES)

    def where(word: int) -> str:
        return f"{words[word].as_py()!r} in {place(int(rows[np.argmax(word_of == word)]))}"

    ungrouped = bool((plain >= 1000).any())
    decimal, is_number = _convention(words, style, ungrouped, where)
    parsed = np.full(len(words), np.nan)
    parsed[is_number] = _parsed(words.filter(pa.array(is_number)), decimal)
    numeric = is_number[word_of]
    values[rows[numeric]] = parsed[word_of[numeric]]
    is_word = ~is_number & np.asarray(pc.not_equal(words, ""))
    worded = is_word[word_of]
    renumbered = (np.cumsum(is_word) - 1)[word_of[worded]]
    return Cells(values, rows[worded], renumbered, words.filter(pa.array(is_word)).to_pylist())


def _plain(texts: Any, style: NumberFormat) -> Floats:
    """The cells that need no pattern, else NaN: digits, or decimals once one is seen."""

    def read(chosen: Any, kind: Any) -> Floats:
        numbers = pc.cast(pc.if_else(chosen, texts, None), kind).cast(pa.float64(), safe=False)
        return np.array(numbers)

    first = texts[:100].to_pylist() if style.decimal != "," else []
    if example := next(filter(_PLAINLY_DECIMAL.fullmatch, first), None):
        opens_with_digit = pc.and_(pc.greater_equal(texts, "0"), pc.less(texts, ":"))
        with suppress(pa.ArrowInvalid):
            values = read(opens_with_digit, pa.float64())
            # Leave one decimal unparsed, so that mixed separators are detected.
            values[first.index(example)] = np.nan
            return values
    digits = pc.ascii_is_decimal(texts)
    with suppress(pa.ArrowInvalid):  # integers parse faster, if they fit
        return read(digits, pa.uint64())
    return read(digits, pa.float64())


def _typed_and_text(column: pd.Series[Any]) -> tuple[Floats | None, Any]:
    """Any cells that are numbers already, as in a workbook, and the text of the others."""
    if isinstance(column.dtype, pd.StringDtype):
        texts = pc.fill_null(pa.array(column), "")
        return None, texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    values, cells = np.full(len(column), np.nan), column.to_numpy(dtype=object)
    kinds = set(map(type, cells)) - {bool}
    numeric = {kind for kind in kinds if issubclass(kind, Real | Decimal)}
    typed = np.fromiter(map(numeric.__contains__, map(type, cells)), bool, len(cells))
    values[typed] = cells[typed].astype(float)
    rest = np.full(len(cells), "", dtype=object)
    rest[~typed] = [cell if type(cell) is str else text_of(cell) for cell in cells[~typed]]
    return values, pa.array(rest, pa.large_string())


def _convention(
    words: Any, style: NumberFormat, ungrouped: bool, where: Callable[[int], str]
) -> tuple[str, Mask]:
    """The decimal sign, and which words are numbers under it."""

    point, comma = (np.asarray(pc.match_substring_regex(words, _grammar(sign))) for sign in ".,")
    only = {".": point & ~comma, ",": comma & ~point}
    if style.decimal is not None:
        if (wrong := only[_OTHER[style.decimal]]).any():
            raise InputError(
                f"{where(int(np.argmax(wrong)))} is not a number under decimal={style.decimal!r}."
            )
        return style.decimal, point if style.decimal == "." else comma
    if only["."].any() and only[","].any():
        raise InputError(
            f"The figures mix decimal points ({where(int(np.argmax(only['.'])))}) with decimal "
            f"commas ({where(int(np.argmax(only[','])))}). Write them all one way."
        )
    if only["."].any() or only[","].any():
        return (".", point) if only["."].any() else (",", comma)
    dotted, with_comma = (point & np.asarray(pc.match_substring(words, sign)) for sign in ".,")
    if not dotted.any() and not with_comma.any():
        return ".", point
    # Whole numbers have no fraction, and those who write decimal commas delimit by another sign.
    if not dotted.any() and (style.whole or style.delimiter == ","):
        return ".", point
    # 1.234 is no thousand in standard CSV that writes 5678 without a separator.
    if not with_comma.any() and style.delimiter == "," and ungrouped:
        return ".", point
    word = int(np.argmax(dotted | with_comma))
    sign = "." if dotted[word] else ","
    raise InputError(
        f"{where(word)} is ambiguous. Pass decimal={sign!r} if it has three decimals, or "
        f"decimal={_OTHER[sign]!r} if {sign!r} separates thousands.",
        {"decimal": _OTHER[sign]},
    )


def _parsed(numerals: Any, decimal: str) -> Any:
    if decimal == "." and not pc.any(pc.match_substring_regex(numerals, r"[^-\d.eE]")).as_py():
        return pc.cast(numerals, pa.float64())
    numerals = pc.replace_substring_regex(numerals, rf"^\+|[{_OTHER[decimal]}{GAPS}]", "")
    numerals = pc.replace_substring(pc.replace_substring(numerals, "\u2212", "-"), ",", ".")
    return pc.cast(numerals, pa.float64())
