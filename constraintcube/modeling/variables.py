"""The variables of a problem: the figures of one or more cubes, in one numbering."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..cube.data import CubeData
from ..cube.dimension import Axis
from ..cube.groups import Groups
from ..cube.inputs import free_name
from ..cube.limits import CellLimits
from ..linear.arrays import Floats, Ints, Mask, Matrix, absolute, mask_of, stacked, take_columns
from ..linear.exactness import product_error
from ..linear.system import System


@dataclass(frozen=True, eq=False)
class Auxiliary:
    """One free variable for each group, which a constraint needs in order to be linear."""

    name: str
    groups: Groups

    @property
    def cell_count(self) -> int:
        """How many variables there are."""
        return self.groups.size


@dataclass(frozen=True, eq=False)
class KnownCells(Auxiliary):
    """For each group, one figure for its known cells that stay in a database.

    They are terms while an expression is built, and part of its constant once a model has it.
    """

    values: Floats
    errors: Floats


@dataclass(frozen=True)
class Variables:
    """The finest cells of every cube in turn, then the subtotals of every cube in turn.

    Each of the ``cubes`` has one measure. With one cube, this is that cube's own numbering.
    If ``named``, results say which measure they are of, as they do for a list of measures.
    The ``auxiliary`` variables count as the last of the cells, and no result shows them.
    """

    cubes: tuple[CubeData, ...]
    named: bool = field(default=False, compare=False)
    auxiliary: tuple[Auxiliary, ...] = ()

    def __or__(self, other: Variables) -> Variables:
        cubes = tuple(dict.fromkeys(self.cubes + other.cubes))
        return self if cubes == self.cubes else replace(self, cubes=cubes, named=True)

    def beside(self, other: Variables) -> Variables:
        """The variables of two operands: the cubes of both, and their known cells."""
        both = self | other
        auxiliary = tuple(dict.fromkeys(self.auxiliary + other.known))
        return both if auxiliary == both.auxiliary else replace(both, auxiliary=auxiliary)

    @property
    def known(self) -> tuple[KnownCells, ...]:
        """The auxiliary blocks that stand for known cells."""
        return tuple(block for block in self.auxiliary if isinstance(block, KnownCells))

    def without_known(self) -> Variables:
        """These variables but for the ``known`` blocks."""
        return replace(self, auxiliary=tuple(b for b in self.auxiliary if b not in self.known))

    def columns_of(self, blocks: Iterable[CubeData | Auxiliary]) -> Ints:
        """The cells of some blocks in turn."""
        return np.concatenate([np.r_[self.cells_of(block)] for block in blocks])

    @property
    def blocks(self) -> tuple[CubeData | Auxiliary, ...]:
        """Whatever has a run of cells, in order."""
        return (*self.cubes, *self.auxiliary)

    @cached_property
    def starts(self) -> Ints:
        """Where each block's cells begin, then each cube's subtotals, then the end."""
        cells = [block.cell_count for block in self.blocks]
        return np.cumsum([0, *cells, *(c.figures.count - c.cell_count for c in self.cubes)])

    @property
    def cell_count(self) -> int:
        """How many finest cells there are."""
        return int(self.starts[len(self.blocks)])

    @property
    def count(self) -> int:
        """How many figures there are."""
        return int(self.starts[-1])

    @property
    def axes(self) -> dict[str, Axis]:
        """The dimensions and levels by name. Where cubes share a name, the first one's."""
        return {name: axis for cube in self.cubes[::-1] for name, axis in cube.axes.items()}

    def cells_of(self, cube: CubeData | Auxiliary) -> slice:
        """Where one cube's cells are."""
        at = self.blocks.index(cube)
        return slice(int(self.starts[at]), int(self.starts[at + 1]))

    def numbers(self, cube: CubeData, figures: Ints | None = None) -> Ints:
        """The numbers here of some of a cube's figures; by default, of all."""
        figures = np.arange(cube.figures.count) if figures is None else figures
        if len(self.blocks) == 1:
            return figures
        first, first_subtotal = self.starts[self.cubes.index(cube) : -1 : len(self.blocks)]
        shifts = np.where(figures < cube.cell_count, first, first_subtotal - cube.cell_count)
        return np.asarray(figures + shifts)

    def split(self, figures: Ints) -> Iterator[tuple[CubeData, Mask, Ints]]:
        """Each cube that has some of the figures: which they are, and their numbers in it."""
        run = np.searchsorted(self.starts, figures, side="right") - 1
        subtotal, owner = np.divmod(run, len(self.blocks))
        for at, cube in enumerate(self.cubes):
            if (chosen := owner == at).any():
                own = figures - self.starts[run] + subtotal * cube.cell_count
                yield cube, chosen, own[chosen]

    def gather(self, of_cube: Callable[[CubeData], Any], auxiliary: Any = 0) -> Any:
        """One array over all the figures, or all the cells, from each cube's own."""
        arrays = [(of_cube(cube), cube.cell_count) for cube in self.cubes]
        for count in (block.cell_count for block in self.auxiliary):
            arrays.append((np.full(count, auxiliary, arrays[0][0].dtype), count))
        if len(arrays) == 1:
            return arrays[0][0]
        return np.concatenate([*(a[:n] for a, n in arrays), *(a[n:] for a, n in arrays)])

    @cached_property
    def limits(self) -> CellLimits:
        """What is printed for each figure, and its interval."""
        printed = self.gather(lambda cube: cube.figures.intervals.printed, np.nan)
        lower = self.gather(lambda cube: cube.figures.intervals.lower, -np.inf)
        upper = self.gather(lambda cube: cube.figures.intervals.upper, np.inf)
        for block in self.known:
            cells = self.cells_of(block)
            printed[cells] = lower[cells] = upper[cells] = block.values
        return CellLimits(printed, lower, upper)

    @cached_property
    def missing(self) -> Mask:
        """Which finest cells have no printed value."""
        missing: Mask = self.gather(lambda cube: cube.missing)
        return missing

    @property
    def units(self) -> Floats:
        """The spacing of the grid on which each figure lies; 0 where there is none."""
        return self.gather(lambda cube: np.full(cube.figures.count, cube.unit))  # type: ignore[no-any-return]

    @property
    def ranks(self) -> Ints:
        """A sort key for each finest cell that does not depend on the order of the rows."""
        sizes = np.cumsum([0, *(cube.grid.size for cube in self.cubes)])
        before = dict(zip(self.cubes, sizes, strict=False))
        return self.gather(lambda c: c.figures.sums.keys[: c.cell_count] + before[c])  # type: ignore[no-any-return]

    @cached_property
    def hidden(self) -> Ints:
        """The missing cells and hidden subtotals that results list, in the tables' order."""
        return np.concatenate([self.numbers(cube, cube.hidden) for cube in self.cubes])

    @property
    def basis(self) -> Mask:
        """``SubtotalRows.basis`` for all the cubes: their parts, then their repeats."""
        marks = [np.split(c.figures.sums.basis, c.figures.sums.parts.shape[:1]) for c in self.cubes]
        return np.concatenate([part for parts in zip(*marks, strict=True) for part in parts])

    def subtotal_rows(self) -> tuple[Matrix, Matrix, Ints]:
        """The ``parts``, ``repeats`` and ``repeat_of`` of all the cubes."""

        def rows(name: str) -> Matrix:
            own = [(cube, getattr(cube.figures.sums, name)) for cube in self.cubes]
            moved = [_moved(m, self.numbers(cube, m.indices), self.count) for cube, m in own]
            return stacked(moved, self.count)

        owners = [self.numbers(cube, cube.figures.sums.repeat_of) for cube in self.cubes]
        return rows("parts"), rows("repeats"), np.concatenate(owners)

    def columns_from(self, other: Variables, matrix: Matrix) -> Matrix:
        """A matrix over the cells of some of these cubes, as one over the cells of all."""
        if other == self:
            return matrix
        shifts = [self.cells_of(cube).start - other.cells_of(cube).start for cube in other.blocks]
        owner = np.searchsorted(other.starts, matrix.indices, side="right") - 1
        return _moved(matrix, matrix.indices + np.take(shifts, owner), self.cell_count)

    def restrict(self, system: System, cube: CubeData) -> System:
        """What a system says of one cube, in that cube's own numbering.

        An added total is kept if its cells in the other cubes are all fixed; they leave it.
        """
        own, sums = self.numbers(cube), cube.figures.sums
        others = ~mask_of(own, system.count)
        fixed = others & (system.lower == system.upper)
        added = system.parts[system.subtotals :]
        inside, outside = (absolute(added) @ each > 0 for each in (~others, others & ~fixed))
        kept = np.flatnonzero(inside & ~outside)
        figures = np.append(own, self.count + kept)
        totals = figures[cube.cell_count :] - system.cells
        added, divisor = added[kept], system.divisor[system.subtotals + kept]
        constants = np.where(fixed, system.lower, 0.0)
        shift = np.append(np.zeros(len(own)), added @ constants / divisor)
        error = np.append(np.zeros(len(totals) - len(kept)), product_error(added, constants))
        return replace(
            system,
            cells=cube.cell_count,
            subtotals=len(own) - cube.cell_count,
            parts=stacked([sums.parts, take_columns(added, own)], len(figures)),
            divisor=system.divisor[totals],
            repeats=sums.repeats,
            repeat_of=sums.repeat_of,
            lower=system.lower[figures] - shift,
            upper=system.upper[figures] - shift,
            stated_lower=system.stated_lower[figures] - shift,
            stated_upper=system.stated_upper[figures] - shift,
            level=system.level[figures],
            weight=system.weight[figures],
            error=system.error[totals] + error,
        )

    def name(self, figure: int, *, short: bool = False) -> str:
        """A figure by its measure and labels: ``units[store=s1]``, or ``units[s1]``."""
        for cube, _, (own,) in self.split(np.array([figure])):
            return cube.short_name(own) if short else cube.name(own)
        block = self.blocks[np.searchsorted(self.starts, figure, side="right") - 1]
        return block.name if isinstance(block, KnownCells) else "level"

    def frame(self, figures: Ints) -> pd.DataFrame:
        """The labels of some figures and, if it is ``named``, their ``measure``."""
        if not self.named:
            return self.cubes[0].groups_of(figures).frame()
        dims = list(dict.fromkeys(dim for cube in self.cubes for dim in cube.dims))
        column = free_name("measure", dims)
        parts = [
            cube.groups_of(own)
            .frame()
            .assign(**{column: cube.measure})
            .set_axis(np.flatnonzero(at))
            for cube, at, own in self.split(figures)
        ]
        whole = pd.concat(parts).sort_index() if parts else pd.DataFrame()
        return whole.reindex(columns=[*dims, column]).reset_index(drop=True)


def _moved(matrix: Matrix, columns: Ints, width: int) -> Matrix:
    """The same entries in other columns."""
    places = columns.astype(np.int32, copy=False), matrix.indptr
    data = matrix.data if columns is matrix.indices else matrix.data.copy()  # SciPy sorts in place
    return sparse.csr_array((data, *places), shape=(matrix.shape[0], width))
