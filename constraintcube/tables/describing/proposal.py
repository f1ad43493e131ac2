"""Put the findings on a table together, and try them with the reader."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...cube.trees import Tree
from ...errors import InputError, counted, suggestion
from ...linear.arrays import Floats
from ..marks import read_measure, split_remark
from ..numbers import NumberFormat
from ..presets import PRESETS, Preset
from ..raw_table import RawTable, joined
from ..read import Reader
from ..sources import load
from ..text import as_labels, blanks, spelling_in
from .down import levels_above
from .header import BlindSearch, FoundHeader
from .job import Description, Finding, options_of, rewound, unresolved
from .layout import Layout, find_layout
from .sums import Lines, Tally, added
from .totals import sums_along

HINTS = ("measure", "columns", "header", "sheet", "encoding", "delimiter", "decimal")
_ABSENT = ("absent",)
_ODDS = 1e4  # against figures sharing a unit by chance
_MANY_LINES = 5  # that add up exactly, as rounded decimals seldom do; counts need two
_STRAY = 0.02  # a smaller share of lines that miss by little may be errors, and not rounding
_MOST_CHECKED = 40  # findings, since each mark among them costs a pass over the table
_MOST_TRIED = 2_000_000  # rows; a preset is not tried on a larger table


def describe(source: Any, **hints: Any) -> Description:
    """Propose the options with which ``read_cube`` reads a table, each with its evidence.

    A sum is proposed only where the figures confirm it. What they cannot show, such as the meaning
    of a mark or of an absent row, is left as a question.

    Args:
        source: As for ``read_cube``.
        **hints: Any of ``measure``, ``columns``, ``header``, ``sheet``, ``encoding``,
            ``delimiter`` and ``decimal`` that are known already.

    Returns:
        The findings. They print as a job file, and ``read`` takes the answers and gives the cube.

    Raises:
        InputError: If the source cannot be opened, or holds no table of figures.

    Example:
        >>> import io
        >>> import constraintcube as cc
        >>> text = "area,2022,2023,2024\\nNorth,41,37,38\\nSouth,x,62,59\\nTotal,104,99,97\\n"
        >>> found = cc.describe(io.StringIO(text))
        >>> found.options["total_labels"], [question.key for question in found.questions]
        ({'area': 'Total'}, [('marks', 'x')])
        >>> cc.Model(found.read(marks={"x": None})).bounds()
            area period  lower  upper  tight
        0  South   2022   63.0   63.0   True
    """
    if unknown := [name for name in hints if name not in HINTS]:
        raise InputError(f"describe takes no {unknown[0]!r}. {suggestion(unknown[0], HINTS)}")
    source = (
        [*map(_kept, source)]
        if isinstance(source, list | tuple | Iterator) and not hasattr(source, "read")
        else _kept(source)
    )
    findings = [Finding((name,), value, "As given.") for name, value in hints.items()]
    table = _first_table(source, findings)
    if (by_preset := _by_preset(source, table, findings)) is not None:
        return Description(source, tuple(by_preset))
    tables = _load(source, options_of(findings))
    layout = find_layout(joined(list(tables)), hints)
    findings += [finding for finding in layout.findings if finding.key[0] not in hints]
    findings += _marks(layout, options_of(findings))
    try:
        findings = _with_sums(source, layout, findings)
        findings = _tried(source, findings)
    except InputError as error:
        findings = [*(f for f in findings if f.key != _ABSENT), unresolved("table", str(error))]
    return Description(source, tuple(findings))


def _kept(source: Any) -> Any:
    """An open file as one that can be read again."""
    if not hasattr(source, "read"):
        return source
    content = source.read()
    copy = io.BytesIO(content.encode() if isinstance(content, str) else content)
    copy.name = getattr(source, "name", "the input")
    return copy


def _load(source: Any, options: Mapping[str, Any]) -> Iterator[RawTable]:
    how = {name: options[name] for name in ("sheet", "encoding", "delimiter") if name in options}
    return load(rewound(source), BlindSearch(row=options.get("header")), **how)


def _first_table(source: Any, findings: list[Finding]) -> RawTable:
    """The first file, for which the encoding and the sheet may have to be asked."""
    while True:
        try:
            return next(_load(source, options_of(findings)))
        except InputError as error:
            if not error.provisional or error.provisional.keys() <= options_of(findings).keys():
                raise
            findings += _questions(error)


def _reader(findings: list[Finding]) -> Reader:
    options = options_of(findings)
    dims, measure, preset = (options.pop(name, None) for name in ("dims", "measure", "preset"))
    return Reader.of(dims, measure, preset, options)


def _questions(error: InputError) -> list[Finding]:
    """What an error of the reader asks."""
    entries = [
        ((option, *entry), value)
        for option, said in error.provisional.items()
        for *entry, value in (said.items() if isinstance(said, Mapping) else [(said,)])
    ]
    questions = [Finding(key, value, str(error), is_question=True) for key, value in entries]
    return questions or [unresolved("table", str(error))]


def _tried(source: Any, findings: list[Finding]) -> list[Finding]:
    """The findings, with what the reader still asks under them and the notes that it drops."""
    known = next((f for f in findings if f.key == _ABSENT), Finding(_ABSENT, "missing", ""))
    findings = [finding for finding in findings if finding.key != _ABSENT]
    reader = _reader(findings)
    cube, errors = reader.attempt(list(reader.tables(rewound(source))))
    asked = {question.key: question for error in errors for question in _questions(error)}
    if _ABSENT in asked:
        question = (
            f"{asked[_ABSENT].evidence.partition(' Say what')[0]} What is a cell that has no row? "
            f'Write "zero", "missing" if nothing is known, or [0, 4] for a range. {known.evidence}'
        )
        asked[_ABSENT] = Finding(_ABSENT, known.value, question.strip(), is_question=True)
    asked |= {key: _mark(key[1]) for key in asked if key[0] == "marks"}
    notes = [Finding((), None, f"A note is in {note}") for note in cube.notes[:5]] if cube else []
    return [*(finding for finding in findings if finding.key not in asked), *notes, *asked.values()]


def _by_preset(source: Any, table: RawTable, findings: list[Finding]) -> list[Finding] | None:
    """The findings for a file whose header a preset knows, if that preset reads it."""
    header = table.header
    assert header is not None
    rows = header.above if isinstance(header, FoundHeader) else [header.names]
    texts = [",".join(row) for row in rows]
    for preset in PRESETS.values():
        if not preset.signature or not any(
            re.search(preset.signature, t, re.IGNORECASE) for t in texts
        ):
            continue
        found = [f for f in findings if not (f.is_question and f.key[0] in preset.options)]
        found.append(
            Finding(("preset",), preset.name, "The header is that of this publisher's files.")
        )
        if "measure" not in options_of(found):
            found += _measure_of(preset, table)
        if len(table.frame) > _MOST_TRIED:
            return [
                *found,
                Finding((), None, "The table is large, so the preset was not tried on it."),
            ]
        try:
            return _tried(source, found)
        except InputError as error:
            findings.append(Finding((), None, f"The preset {preset.name} does not fit. {error}"))
    return None


def _measure_of(preset: Preset, table: RawTable) -> list[Finding]:
    names = [name for name in preset.measures if spelling_in(table.frame.columns, name)]
    if len(names) < 2:
        return [Finding(("measure",), name, "The only measure that adds up.") for name in names]
    question = f"Which measure is wanted? These add up: {', '.join(names)}."
    return [Finding(("measure",), preset.options.get("measure") or names[0], question, True)]


def _marks(layout: Layout, options: Mapping[str, Any]) -> list[Finding]:
    """A question for each mark, whose meaning only the publisher knows."""
    columns = [*layout.figures, *(c for c in layout.spare if c.name == options.get("flags"))]
    counts: dict[tuple[str, bool], int] = {}
    for column in columns:
        texts = column.texts
        for at in np.flatnonzero(~column.is_number | texts.str.contains(r"[a-z*]$")).tolist():
            remark = split_remark(texts[at]) if column.is_number[at] else None
            key = (remark[1], True) if remark else (texts[at], False)
            counts[key] = counts.get(key, 0) + int(column.counts[at])
    return [
        *{mark: _mark(mark, count, beside) for (mark, beside), count in counts.items()}.values()
    ]


def _mark(mark: str, count: int | None = None, beside: bool = False) -> Finding:
    place = " after a figure" * beside
    question = (
        f"What does {mark!r}{place} mean{f' ({counted(count, "cell")})' if count else ''}? Write "
        '"missing" if nothing is known, [0, 4] for a range, 0 for a value, "n/a" if it does not '
        'apply, or "keep" if the figure beside it stands.'
    )
    return Finding(("marks", mark), "keep" if beside else None, question, is_question=True)


def _with_sums(source: Any, layout: Layout, findings: list[Finding]) -> list[Finding]:
    """The findings, with those on totals, hierarchies and rounding, and evidence on marks."""
    tables = list(_reader(findings).tables(rewound(source)))
    while True:
        table, options, structure = _reader(findings).structure(tables)
        try:
            style = NumberFormat(options.decimal, table.delimiter)
            values = read_measure(
                table, options.measure, options.flags, options.marks, style
            ).values
            break
        except InputError as error:
            if not error.provisional:
                raise
            marks = error.provisional.get("marks", ())
            findings = findings + ([_mark(mark) for mark in marks] or _questions(error))
    unit = _unit(values)
    sums: list[tuple[Lines, list[Tree]]] = []
    for name in options.dims:
        column = table.frame[name]
        if (blank := blanks(column)).any():  # such a label may be the total
            column = column.cat.add_categories([""]).where(~blank, "")
        lines = Lines(table.frame.assign(**{name: column}), options.dims, name, values, unit)
        trees = structure["hierarchies"].get(name, [])
        found, trees = sums_along(lines, table, layout.spare, trees, options.total_labels.get(name))
        for key in (key for key in layout.keys if key.name == name and not found and not trees):
            found = levels_above(key, layout.spare)
        findings, sums = findings + found, [*sums, (lines, trees)]
    if not any(trees for _, trees in sums):
        return [*findings, Finding((), None, "No total was found that bounds the hidden figures.")]
    tally = added(lines.tally(*trees) for lines, trees in sums)
    cells = as_labels(table.frame[options.flags or options.measure])

    def with_evidence(finding: Finding) -> Finding:
        if finding.key[:1] != ("marks",) or finding.key[1] not in cells.categories:
            return finding
        zero = np.asarray(cells == finding.key[1])
        zeroed = added(lines.tally(*trees, zero=zero) for lines, trees in sums)
        if not (more := zeroed.complete - tally.complete):
            return finding
        lines = f"{zeroed.exact - tally.exact:,} of the {counted(more, 'line')} that it completes"
        return replace(finding, evidence=f"{finding.evidence} As 0, it makes {lines} add up.")

    findings = [*map(with_evidence, findings[:_MOST_CHECKED]), *findings[_MOST_CHECKED:]]
    if tally.gappy:  # asked only if the reader needs to know
        likely = "zero" if tally.gappy_near == tally.gappy else "missing"
        lines_with = f"{tally.gappy_exact:,} of {counted(tally.gappy, 'line')}"
        findings.append(Finding(_ABSENT, likely, f"As 0, they make {lines_with} add up.", True))
    return [*findings, _rounding(tally, unit)]


def _unit(values: Floats) -> float:
    """The last decimal place, or a larger unit that too many figures share for chance."""
    known = np.abs(values[np.isfinite(values) & (values != 0)])
    for places in range(7):
        scaled = np.unique(known) * 10**places
        if np.allclose(scaled, np.rint(scaled), rtol=1e-14, atol=0):
            unit = max(math.gcd(*map(round, scaled)), 1)
            return float(
                (unit if len(known) * math.log(unit) > math.log(_ODDS) else 1) / 10**places
            )
    return 1e-6


def _rounding(tally: Tally, unit: float) -> Finding:
    value = int(unit) if unit.is_integer() else unit
    if tally.near - tally.exact > _STRAY * tally.near:
        evidence = (
            f"Of {counted(tally.near, 'line')} that add up, {tally.near - tally.exact:,} do so "
            'only within this unit. For random rounding, add rounding_mode = "random".'
        )
        return Finding(("rounding",), value, evidence)
    exact, near = tally.exact + tally.gappy_exact, tally.near + tally.gappy_near
    if exact == near and unit <= 1 and tally.telling >= (2 if unit == 1 else _MANY_LINES):
        return Finding((), None, f"No rounding: {exact:,} lines add up exactly.")
    shown = (
        f"{exact:,} of {counted(near, 'line')} add up exactly" if near else "no line is complete"
    )
    question = (
        f"Are the figures rounded? All are multiples of {value}, and {shown}. Write 0 if not."
    )
    return Finding(("rounding",), value if unit > 1 else 0, question, is_question=True)
