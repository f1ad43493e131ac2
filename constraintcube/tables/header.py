"""Find the header among a sheet's first rows: it is the row that holds the named columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError, listing, suggestion
from .text import folded, heading_of

SEARCHED = 200  # rows
LEVEL_BREAK = "\n"  # joins a column's headings from several rows; heading_of leaves none in them

type Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Header:
    """A name for each column, empty where it has none, and how many rows precede the data."""

    names: list[str]
    end: int
    cells: Sequence[Any] = ()  # the row as it was written


@dataclass(frozen=True)
class HeaderSearch:
    """What is known of a header before it is found."""

    columns: tuple[str, ...] = ()  # these must be there
    optional: tuple[str, ...] = ()  # these may be, and take this spelling too
    depth: int = 0  # how many dimensions run across the columns
    row: int | None = None  # counted from 1
    names: tuple[str, ...] = ()  # for the first columns, whatever the file calls them

    def find(self, cells: Rows) -> Header | None:
        """The header, if these rows have one."""
        rows = [[heading_of(cell) for cell in row] for row in cells]
        for at in self._candidates(rows):
            names = self._named(rows[at])
            if not self._lacking(names) and (header := self._spanning(rows, at, names)):
                return replace(header, cells=cells[at])
        return None

    def of_frame(self, rows: Rows) -> Header | None:
        """The same, where the rows are all header, as a frame's column names are."""
        return self.find(rows)

    def failure(self, source: str, attempts: Sequence[Rows]) -> InputError:
        """Why no way of reading the file gave a header, judged by the row that came nearest."""
        rows = [self._named([heading_of(c) for c in row]) for cells in attempts for row in cells]
        if not any(map(any, rows)):
            return InputError(f"{source} is empty.")
        nearest = min(rows, key=lambda row: (len(self._lacking(row)), -_filled(row)))
        if not (lacking := self._lacking(nearest)):
            place = "a header" if self.row is None else f"the header in row {self.row}"
            return InputError(f"Cannot find {place} of {source}. Give its row with header=.")
        hint = ""
        if self.depth and not nearest[0]:
            hint = f" Name columns that have no heading with names={lacking!r}."
        elif not self.depth and len(lacking) == 2 and self.columns[-1] in lacking:
            hint = f" If {lacking[0]} runs across the columns, pass across={lacking[0]!r}."
        return InputError(
            f"{source} has no column {listing(map(repr, lacking))}. "
            f"{suggestion(lacking[0], filter(None, nearest))}{hint}"
        )

    def _candidates(self, rows: list[list[str]]) -> list[int]:
        if self.row is not None:
            return [self.row - 1] if 0 < self.row <= len(rows) else []
        if set(self.columns) - set(self.names):
            return list(range(len(rows)))
        # With no name to look for, a title is told from the header by how little it fills.
        widths = [_filled(row[len(self.names) :]) for row in rows]
        most = max(widths, default=0)
        least = 1 if self.names else max(min(most, 2), most // 2 + 1)
        first = [at for at, width in enumerate(widths) if width >= least][:1]
        return [at + max(self.depth - 1, 0) for at in first if at + self.depth <= len(rows)]

    def _named(self, row: list[str]) -> list[str]:
        """A row's cells, with the wanted columns spelt as they were asked for."""
        row = [*self.names, *row[len(self.names) :]]
        asked = (*self.optional, *self.columns)
        spelling = {folded(name): name for name in asked if name not in row}
        return [cell if cell in asked else spelling.get(cell.casefold(), cell) for cell in row]

    def _lacking(self, names: list[str]) -> list[str]:
        return [name for name in self.columns if name not in names]

    def _spanning(self, rows: list[list[str]], at: int, names: list[str]) -> Header | None:
        """Add the rows above or below that label the columns of a cross-tab."""
        if not self.depth:
            return Header(names, at + 1)
        width = max(map(len, rows[max(at - self.depth, 0) : at + self.depth]))
        rows = [row + [""] * (width - len(row)) for row in rows]
        names = names + [""] * (width - len(names))
        stub = [place for place, name in enumerate(names) if name in self.columns + self.optional]
        body = [place for place in range(width) if place not in stub]
        last = at
        if not any(names[place] for place in body):  # pandas puts the stub's names on their own row
            last = at - 1
        while at <= last < min(at + self.depth, len(rows)) - 1 and not any(
            rows[last + 1][place] not in ("", rows[at][place]) for place in stub
        ):
            last += 1
        if last + 1 < self.depth or not any(rows[last][place] for place in body):
            return None
        above = [""] * self.depth
        for place in body:
            own = [row[place] for row in rows[last + 1 - self.depth : last + 1]]
            # A heading written once covers the columns to its right, up to the next heading.
            start = next((level for level, heading in enumerate(own) if heading), None)
            if start is not None:
                above = above[:start] + own[start:]
                names[place] = LEVEL_BREAK.join(above)
        return Header(names, max(at, last) + 1)


def distinct_names(source: str, names: list[str], wanted: Sequence[str]) -> list[str]:
    """A name of its own for each column. A column that matters must have had one already."""
    counts = Counter(names)
    if twice := [name for name in wanted if counts[name] > 1]:
        raise InputError(f"{source} has more than one column named {twice[0]!r}. Rename one.")
    return [
        name if name and names.index(name) == at else f"{name} (column {at + 1})".lstrip()
        for at, name in enumerate(names)
    ]


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))
