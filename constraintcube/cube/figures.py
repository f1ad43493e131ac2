"""Turn the rows of a table into figures: finest cells first, then subtotals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, is_real, listing
from ..linear.arrays import Floats, Ints, Mask, inverse
from .grid import Grid, KeyIndex, refuse_excess
from .inputs import name_rows
from .limits import CellLimits, merge_repeats
from .subtotals import SubtotalRows, choose_sums, link_parents


@dataclass(frozen=True)
class Figures:
    """Every figure of a cube. Finest cells that are absent and zero have none.

    Besides the rows there are: absent cells that count as missing; the unknown detail beneath a
    subtotal that has no rows under it; and subtotals implied between the published ones.
    """

    cells: int
    sums: SubtotalRows
    intervals: CellLimits
    of_row: Ints  # the figure of each row of the table
    added: Ints  # absent cells that count as missing, which results list after the rows

    @property
    def count(self) -> int:
        """How many figures there are."""
        return len(self.sums.keys)


@dataclass(frozen=True)
class Absent:
    """An ``absent`` argument that concerns only some keys, as the others' rows are elsewhere."""

    meaning: Any
    keys: Ints


def gather_figures(
    frame: pd.DataFrame,
    grid: Grid,
    keys: Ints,
    finest: Mask,
    rows: CellLimits,
    *,
    absent: Any,
    duplicates: str | None,
    limits: tuple[float, float],
    spare: Ints | None = None,
    list_zeros: bool = False,
) -> Figures:
    """Merge repeated rows, add the figures that have no row, and relate them all.

    The finest combinations in ``spare`` get a figure even if they are absent and zero. With
    ``list_zeros`` all do, and results list them.
    """
    of_row: Ints | slice = slice(len(keys))
    if duplicates not in (None, "sum", "same"):
        raise InputError(f"duplicates is 'sum', 'same' or None, not {duplicates!r}.")
    if not KeyIndex(keys, grid.size).distinct:
        of_row, keys, rows = _without_repeats(frame, grid, keys, rows, duplicates)
        merged = np.empty(len(keys), dtype=bool)
        merged[of_row] = finest
        finest = merged

    given = len(keys)
    added, low, high = _absent_cells(grid, keys, finest, absent, limits, list_zeros)
    if len(added):
        keys, rows = np.append(keys, added), rows.followed_by(low, high)
        finest = np.append(finest, np.ones(len(added), dtype=bool))

    def arranged() -> tuple[Ints | slice, Any]:
        """Cells, then subtotals, each in label order: so the order of the rows changes nothing."""
        if finest.all():
            order = slice(None) if (keys[1:] > keys[:-1]).all() else np.argsort(keys)
            return order, link_parents(grid, keys[order], keys[:0])
        if (same := keys.tobytes()) not in grid.shared:
            order = np.lexsort((keys, ~finest))
            grid.shared[same] = order, link_parents(grid, keys[order], keys[~finest])
        found: tuple[Ints, Any] = grid.shared[same]
        return found

    order, family = arranged()
    subtotals = np.arange(len(keys))[order][np.count_nonzero(finest) :]
    bare = subtotals[family.childless()[len(keys) - len(subtotals) :]]
    if len(bare := bare[(rows.lower[bare] != 0) | (rows.upper[bare] != 0)]):
        detail = grid.beneath(keys[bare], "The detail beneath subtotals with no rows")
        keys = np.append(keys, detail)
        rows = rows.followed_by(*(np.full(len(detail), limit) for limit in limits))
        finest = np.append(finest, np.ones(len(detail), dtype=bool))
        order, family = arranged()
    cells = int(np.count_nonzero(finest))
    if absent is None and cells < grid.finest:
        raise _unexplained(grid, keys[finest])
    if spare is not None and len(spare := np.setdiff1d(spare, keys)):
        zeros = np.zeros(len(spare))
        rows = CellLimits(*(np.append(e, zeros) for e in (rows.printed, rows.lower, rows.upper)))
        keys, finest = np.append(keys, spare), np.append(finest, zeros == 0)
        cells += len(spare)
        order, family = arranged()

    rows = rows[order]
    place = np.arange(len(keys)) if isinstance(order, slice) else inverse(order)
    sums = choose_sums(family, cells, rows.lower < rows.upper)
    if implied := len(sums.keys) - len(keys):
        rows = rows.followed_by(np.full(implied, -np.inf), np.full(implied, np.inf))
    return Figures(cells, sums, rows, place[of_row], place[given : given + len(added)])


def _without_repeats(
    frame: pd.DataFrame, grid: Grid, keys: Ints, rows: CellLimits, how: str | None
) -> tuple[Ints, Ints, CellLimits]:
    of_row, distinct = pd.factorize(keys)
    if how is None:
        repeated = np.flatnonzero(np.bincount(of_row) > 1)
        raise InputError(
            f"{len(repeated):,} key{'s are' if len(repeated) > 1 else ' is'} repeated: "
            f"({grid.describe(distinct[repeated[0]])}) is in "
            f"{name_rows(frame, of_row == repeated[0])}. Add the dimension that tells them apart, "
            "or pass duplicates='sum' to add them up or duplicates='same' to merge equal repeats.",
            {"duplicates": "sum"},
        )
    merged, disagree = merge_repeats(rows, of_row, len(distinct), how)
    if disagree.any():
        first = np.argmax(disagree)
        raise InputError(
            f"duplicates='same', but {name_rows(frame, of_row == first)} disagree on "
            f"({grid.describe(distinct[first])})."
        )
    return of_row, distinct, merged


def _absent_cells(
    grid: Grid, given: Ints, finest: Mask, absent: Any, limits: tuple[float, float], zeros: bool
) -> tuple[Ints, Floats, Floats]:
    """The finest combinations with no row, and their limits. Those of zero only if ``zeros``."""
    keys, absent = (absent.keys, absent.meaning) if isinstance(absent, Absent) else (None, absent)
    meaning = None if absent is None or callable(absent) else _meaning(absent, limits)
    none = absent is None or (meaning == (0, 0) and not zeros)
    if none or not (count := grid.finest - int(finest.sum()) if keys is None else len(keys)):
        return np.empty(0, np.int64), np.empty(0), np.empty(0)
    if keys is None:
        refuse_excess(count, "Listing the combinations that have no row")
        keys = grid.first_finest(grid.finest)
        keys = keys[KeyIndex(given[finest], grid.size)(keys) < 0]
    if meaning is not None:
        return keys, np.full(len(keys), meaning[0]), np.full(len(keys), meaning[1])
    low, high = np.array([_meaning(said, limits) for said in _ask(grid, keys, absent)]).T
    kept = (low != 0) | (high != 0) | zeros
    return keys[kept], low[kept], high[kept]


def _ask(grid: Grid, keys: Ints, function: Any) -> list[Any]:
    """Call the user's function with each combination, in the form its signature asks for."""
    import inspect

    names = [dimension.name for dimension in grid.dimensions]
    labels = [d.take(grid.nodes(keys, at)).tolist() for at, d in enumerate(grid.dimensions)]
    combinations = zip(*labels, strict=True)
    parameters = inspect.signature(function).parameters
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return [function(**dict(zip(names, row, strict=True))) for row in combinations]
    if parameters and set(parameters) <= set(names):
        places = {name: names.index(name) for name in parameters}
        return [function(**{n: row[at] for n, at in places.items()}) for row in combinations]
    spread = any(p.kind is p.VAR_POSITIONAL for p in parameters.values())
    if len(parameters) == 1 and len(names) > 1 and not spread:
        return [function(dict(zip(names, row, strict=True))) for row in combinations]
    return [function(*row) for row in combinations]


def check_absent(absent: Any) -> None:
    """Refuse an ``absent`` argument that means nothing."""
    if absent is not None and not callable(absent):
        _meaning(absent, (0.0, np.inf))


def _meaning(absent: Any, limits: tuple[float, float]) -> tuple[float, float]:
    if isinstance(absent, str) and absent in ("zero", "missing"):
        return (0.0, 0.0) if absent == "zero" else limits
    is_pair = isinstance(absent, tuple | list) and len(absent) == 2
    if is_pair and all(map(is_real, absent)) and absent[0] <= absent[1]:
        return float(absent[0]), float(absent[1])
    raise InputError(f"absent must be, or return, 'zero', 'missing' or (low, high): {absent!r}.")


def _unexplained(grid: Grid, present: Ints) -> InputError:
    some = np.setdiff1d(grid.first_finest(len(present) + 3), present)[:3]
    count = grid.finest - len(present)
    return InputError(
        f"{count:,} of the {grid.finest:,} finest combinations have no row: "
        f"{listing((f'({grid.describe(key)})' for key in some), count)}. Say what that means "
        "with absent='zero', absent='missing' or absent=(low, high): a wrong guess would void "
        "the guaranteed ranges.",
        {"absent": "zero"},
    )
