"""The text of flags, read as the library's arguments. Each function takes all uses of one flag."""

import csv
from collections.abc import Sequence
from typing import Any

type Texts = Sequence[str]


def names(texts: Texts) -> list[str]:
    """``a,b``. A name with a comma goes in double quotes, as in CSV."""
    return [name.strip() for row in csv.reader(texts, skipinitialspace=True) for name in row]


def label_by_name(texts: Texts) -> dict[str, str]:
    """``county=Total``."""
    pairs = [_assignment(text) for text in texts]
    if len(dict(pairs)) < len(set(pairs)):
        raise ValueError("each name takes one value")
    return dict(pairs)


def labels_by_name(texts: Texts) -> dict[str, list[str]]:
    """``qtr=1,2``. A name that comes again adds to its list."""
    found: dict[str, list[str]] = {}
    for name, listed in map(_assignment, texts):
        found.setdefault(name, []).extend(names([listed]) or [""])
    return found


def hierarchies(texts: Texts) -> dict[str, list[list[str]]]:
    """``store=city,region``. A dimension that comes again gets a grouping that crosses."""
    found: dict[str, list[list[str]]] = {}
    for name, levels in map(_assignment, texts):
        found.setdefault(name, []).append(names([levels]))
    return found


def prefixes(texts: Texts) -> dict[str, Any]:
    """``naics``, or ``fips=2`` with the lengths of prefixes that are padded with zeros."""
    found: dict[str, Any] = dict.fromkeys(names([t for t in texts if "=" not in t]), True)
    for name, lengths in labels_by_name([text for text in texts if "=" in text]).items():
        found[name] = [int(_number(length)) for length in lengths]
    return found


def marks(texts: Texts) -> dict[str, Any]:
    """``(D)``, ``<5=0:4``, ``-=0``, ``z=n/a`` or ``p=keep``."""
    found: dict[str, Any] = {}
    for text in texts:
        mark, equals, said = text.rpartition("=")
        if not equals:
            found[text] = None
        elif said in ("missing", "keep", "n/a"):
            found[mark] = said
        else:
            found[mark] = _range(said) if ":" in said else _number(said)
    return found


def absent(texts: Texts) -> Any:
    """``zero``, ``missing`` or ``0:4``."""
    if texts[-1] in ("zero", "missing"):
        return texts[-1]
    if ":" not in texts[-1]:
        raise ValueError(f"{texts[-1]!r} is not zero, missing or LOW:HIGH")
    low, high = _range(texts[-1])
    return -float("inf") if low is None else low, float("inf") if high is None else high


def limit(texts: Texts) -> Any:
    """A number, ``none``, or the name of a column."""
    return None if texts[-1].lower() == "none" else number_or_name(texts)


def number_or_name(texts: Texts) -> float | str:
    """``0.1``, or anything else as it stands."""
    try:
        return float(texts[-1])
    except ValueError:
        return texts[-1]


def rounding(texts: Texts) -> Any:
    """``5``, a column, or ``county=Total:100`` for the rows with that label."""
    rules: list[Any] = []
    for text in texts:
        if "=" not in text:
            rules.append(number_or_name([text]))
            continue
        rows, colon, unit = text.rpartition(":")
        if not colon:
            raise ValueError(f"{text!r} lacks a unit, as in county=Total:100")
        rules.append({"unit": _number(unit), "where": labels_by_name([rows])})
    return rules[0] if len(rules) == 1 else rules


def delimiter(texts: Texts) -> str:
    """One character; a tab is hard to type."""
    return "\t" if texts[-1].lower() in ("tab", r"\t") else texts[-1]


def grouping(texts: Texts) -> list[Any]:
    """``region,month``, or ``naics=1`` for a depth in a tree."""
    parts = (name.partition("=") for name in names(texts))
    return [{name: int(_number(depth))} if equals else name for name, equals, depth in parts]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ValueError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def _range(text: str) -> tuple[float | None, float | None]:
    low, _, high = text.partition(":")
    return _number(low) if low else None, _number(high) if high else None
