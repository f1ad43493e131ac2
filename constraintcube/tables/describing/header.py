"""Find a header whose names are not known: it is the rows just above the first figures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError
from ..header import SEARCHED, Header, HeaderSearch, Rows
from ..numbers import GAPS
from ..text import WORDED, heading_of

_MINUS = "\u2212"
# A figure under either decimal convention, perhaps with a remark such as "p" after it.
NUMBER = re.compile(
    rf"[-+{_MINUS}]?(?:\d[\d,.{GAPS}]*|[.,]\d+)(?:[eE][-+]?\d+)?(?: [a-z]{{1,2}}|\*+)?"
)
PERIOD = re.compile(
    r"(?:19|20)\d\d(?:[-/ ]?(?:[QMHSW]\d\d?|\d\d(?:[-/]\d\d)?))?|\d\d?[./]\d\d?[./](?:19|20)\d\d"
)
_YEAR_OR_DAY = re.compile(r"(?:19|20)\d\d|\d\d?\.\d\d?\.\d{4}")


@dataclass(frozen=True)
class FoundHeader(Header):
    """``rows`` are the header's own, top to bottom; ``above`` is all that precedes the figures."""

    rows: Rows = ()
    above: Rows = ()


class BlindSearch(HeaderSearch):
    """A search that goes by where the numbers begin."""

    def of_frame(self, rows: Rows) -> Header | None:
        names = [[heading_of(cell) for cell in row] for row in rows]
        return FoundHeader(names[-1], len(rows), rows[-1], names, names)

    def failure(self, source: str, attempts: Sequence[Rows]) -> InputError:
        return InputError(
            f"{source} has no figures under a header, within its first {SEARCHED} rows."
        )

    def find(self, cells: Rows) -> Header | None:
        rows = [[heading_of(cell) for cell in row] for row in cells]
        lengths = Counter(len(row) for row in rows if any(map(NUMBER.fullmatch, row)))
        if not lengths or (width := max(lengths, key=lambda n: (n > 1, lengths[n], n))) < 2:
            return None
        rows = [(row + [""] * width)[:width] for row in rows]
        if (start := self.row or _first_figures(rows)) is None or start > len(rows):
            return None
        filled = [at for at in range(start) if any(rows[at])]
        if not filled:
            return None
        # A title fills its first cell only, and so does a heading that opens a block of rows.
        last = next((at for at in reversed(filled) if any(rows[at][1:])), filled[-1])
        first = last
        while first and any(rows[first - 1][1:]) and len(cells[first - 1]) >= len(cells[last]):
            first -= 1
        return FoundHeader(rows[last], last + 1, cells[last], rows[first : last + 1], rows[:start])


def _first_figures(rows: list[list[str]]) -> int | None:
    """The first row of data: it is like the rows below it, in the columns that hold numbers."""
    columns = list(zip(*rows, strict=True))
    numbers = [[cell for cell in column[1:] if NUMBER.fullmatch(cell)] for column in columns]
    numeric = [
        at
        for at in range(1, len(columns))
        if numbers[at] and 3 * len(numbers[at]) >= len(set(columns[at]) - {""}) - 2
    ] or [0]

    def is_heading(cell: str, at: int) -> bool:
        """Whether a number is a year that stands above other numbers."""
        years = sum(bool(_YEAR_OR_DAY.fullmatch(other)) for other in numbers[at])
        return bool(_YEAR_OR_DAY.fullmatch(cell)) and 2 * (years - 1) < len(numbers[at]) - 1

    headed = False  # whether a row that could be the header has been passed
    for row, cells in enumerate(rows):
        figures = [at for at in numeric if NUMBER.fullmatch(cells[at])]
        words = {cells[at] for at in numeric if at not in figures} - {""}
        if headed and figures:
            if (cells[0] and len(figures) == 1) or not all(
                is_heading(cells[at], at) for at in figures
            ):
                return row
        elif headed and cells[0] and (any(cells[1:]) or len(columns) == 2):
            later = {cell for at in numeric for cell in columns[at][row + 1 :]}
            if words <= later or (len(words) == 1 and not WORDED.search(min(words))):
                return row  # marks, and no further row of headings
        headed = headed or (any(cells[1:]) and bool(figures or words))
    return None
