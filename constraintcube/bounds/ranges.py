"""Guaranteed ranges of the columns of a polytope, and of linear functions of them."""

from __future__ import annotations

import threading
from dataclasses import dataclass

import numpy as np

from ..linear.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    entry_rows,
    finite_size,
    mask_of,
    matrix_of,
    picker,
    stacked,
    widened,
)
from ..linear.blocks import Pack, find_blocks, pack_blocks
from ..linear.exactness import add_down, enclose, fractional_rows, product_down
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.program import Kind
from ..solving.workers import core_count, run_tasks
from .reduction import reduce
from .sweep import Goals, Sweeper
from .watch import Watch

PACK = 500  # columns; an LP's overhead is worth about this many
SLICE = 200  # goals that make it worth opening a pack a second time


@dataclass(frozen=True)
class Spans:
    """Intervals, and for each side whether no LP could narrow it."""

    lower: Floats
    upper: Floats
    lower_tight: Mask
    upper_tight: Mask

    @property
    def tight(self) -> Mask:
        """Whether both sides are tight."""
        return self.lower_tight & self.upper_tight


@dataclass(frozen=True)
class Effort:
    """How hard to try, and whether to show it."""

    engine: Engine
    refine: bool = True
    progress: bool | None = False


class Ranges:
    """Keeps what earlier questions found, and their warm solvers. Raises ``Infeasible``."""

    def __init__(self, polytope: Polytope, essential: Mask) -> None:
        self.whole, self.essential = polytope, essential
        reduced = reduce(polytope, essential)
        self._back = reduced.back
        self._polytope = small = reduced.polytope.rows(reduced.essential)
        self._linear_part = reduced.back.matrix(small.shape[1])
        count, self._row_block, self._block = find_blocks(small.matrix)
        # Propagation is exact on a block whose rows and columns form a tree.
        entries = np.bincount(self._row_block, np.diff(small.matrix.indptr), count)
        nodes = np.bincount(np.append(self._row_block, self._block), minlength=count)
        tree = (entries == nodes - 1) & ~mask_of(self._block[reduced.moving], count)
        self._tree: Mask = tree | (entries == 0)
        self._linked = entries > 0
        self._floor = np.append(small.lower, -small.upper)  # of each column, then its negative
        self._tight = np.tile(self._tree[self._block], 2)
        self._packs: list[Pack] = []
        self._pack_of, self._place = np.full((2, small.shape[1]), -1)
        self._sweepers: dict[tuple[int, str, str | None], Sweeper] = {}
        self._add_packs(~self._tree)
        self._unchecked = set(range(len(self._packs)))
        self._lock = threading.Lock()

    def of_columns(self, columns: Ints, effort: Effort) -> Spans:
        """The range of some of the original columns."""
        back, width = self._back[columns], len(self._block)
        live = back.sign != 0
        with self._lock:
            self._refine_columns(back.column[live], effort)
        lower, upper = back.intervals(self._floor[:width], -self._floor[width:])
        tight = np.ones((2, len(columns)), dtype=bool)
        rising = back.sign[live] > 0
        tight[0, live] = self._tight[back.column[live] + width * ~rising]
        tight[1, live] = self._tight[back.column[live] + width * rising]
        return Spans(lower, upper, *tight)

    def floors(self, matrix: Matrix, effort: Effort) -> tuple[Floats, Mask]:
        """A lower bound for each row of a matrix over the original columns, and its tightness."""
        matrix = widened(matrix, self.whole.shape[1])
        count, width = matrix.shape[0], len(self._block)
        terms = matrix @ self._linear_part
        # Blocks are independent, so the least of a sum is the sum of each block's least.
        keys = entry_rows(terms) * len(self._tree) + self._block[terms.indices]
        keys, piece, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        pieces = matrix_of(piece, terms.indices, terms.data, (len(keys), width))
        single, first = sizes == 1, pieces.indptr[:-1]
        side = pieces.indices[first] + width * (pieces.data[first] < 0)
        with self._lock:
            self._refine_sides(side[single], effort)
            floor = enclose(pieces, self._floor[:width], -self._floor[width:])[0]
            tight = single & self._tight[side]
            if effort.refine and not single.all():
                floor[~single], tight[~single] = self._sweep(
                    pieces[~single], floor[~single], effort
                )
        owner = keys // len(self._tree)
        adding = matrix_of(owner, np.arange(len(keys)), 1.0, (count, len(keys)))
        total = add_down(enclose(adding, floor, floor)[0], product_down(matrix, self._back.offset))
        if (odd := fractional_rows(matrix)).any():  # coefficients of merged columns were added up
            sizes = finite_size(self._floor[:width], self._floor[width:])
            total -= odd * 4 * EPS * (absolute(matrix) @ (absolute(self._linear_part) @ sizes))
        return total, ~mask_of(owner[~tight], count)

    def of_rows(self, matrix: Matrix, effort: Effort) -> Spans:
        """The range of each row of a matrix over the original columns."""
        floor, tight = self.floors(stacked([matrix, -matrix], matrix.shape[1]), effort)
        (lower, negated), both = np.split(floor, 2), np.split(tight, 2)
        return Spans(lower + 0.0, 0.0 - negated, *both)

    def _refine_columns(self, columns: Ints, effort: Effort) -> None:
        self._refine_sides(np.append(columns, columns + len(self._block)), effort)

    def _refine_sides(self, sides: Ints, effort: Effort) -> None:
        width = len(self._block)
        sides = np.flatnonzero(mask_of(sides, 2 * width) & ~self._tight & effort.refine)
        if len(sides) or self._unchecked:
            goals = picker(sides % max(width, 1), width, np.where(sides < width, 1.0, -1.0))
            self._floor[sides], self._tight[sides] = self._sweep(goals, self._floor[sides], effort)

    def _add_packs(self, blocks: Mask) -> None:
        column_block = np.where(blocks[self._block], self._block, -1)
        if (column_block >= 0).any():
            for pack in pack_blocks(self._polytope, self._row_block, column_block, PACK):
                self._pack_of[pack.columns] = len(self._packs)
                self._place[pack.columns] = np.arange(len(pack.columns))
                self._packs.append(pack)

    def _sweep(self, matrix: Matrix, floor: Floats, effort: Effort) -> tuple[Floats, Mask]:
        """Minimise rows that each lie in one block, and check the packs not yet checked."""
        engine, lead = effort.engine, matrix.indices[matrix.indptr[:-1]]
        if (self._pack_of[lead] < 0).any():
            self._add_packs(self._tree & self._linked)
        pack_of = self._pack_of[lead]
        order = np.argsort(pack_of, kind="stable")
        cuts = np.searchsorted(pack_of[order], np.arange(len(self._packs) + 1))
        busy = sorted({*np.flatnonzero(np.diff(cuts)).tolist(), *self._unchecked})
        work = {at: (cuts[at + 1] - cuts[at]) * len(self._packs[at].columns) for at in busy}
        workers = core_count() * (1 if engine.executor is None else 4)
        worker, remote = engine.for_worker(Kind.LINEAR), engine.executor is not None

        floor, tight = floor.copy(), np.zeros(len(floor), dtype=bool)
        with Watch(len(floor), effort.progress) as watch:
            tasks, shares = [], []
            for at in busy:
                pack, mine = self._packs[at], order[cuts[at] : cuts[at + 1]]
                fair = round(workers * work[at] / max(sum(work.values()), 1))
                mine = mine[np.argsort(lead[mine], kind="stable")]
                for part, share in enumerate(
                    np.array_split(mine, max(1, min(fair, len(mine) // SLICE)))
                ):
                    rows = matrix[share]
                    places = rows.data, self._place[rows.indices], rows.indptr
                    local = type(rows)(places, shape=(len(share), len(pack.columns)))
                    goals = Goals(local, pack.column_block[self._place[lead[share]]], floor[share])
                    sweeper = Sweeper(pack) if part or remote else self._sweeper(at, engine)
                    tasks.append((sweeper, goals, worker, watch.muted() if remote else watch))
                    shares.append((at, share))
            small = sum(work.values()) < 20 * PACK and not remote
            answers = enumerate(_run(*task) for task in tasks) if small else None
            for task, answer in answers or run_tasks(_run, tasks, engine.executor):
                at, share = shares[task]
                floor[share], tight[share], feasible = answer
                watch.advance(len(share) * remote)
                if feasible:
                    self._unchecked.discard(at)
        return floor, tight

    def _sweeper(self, pack: int, engine: Engine) -> Sweeper:
        key = (pack, engine.backend, engine.solver)
        if key not in self._sweepers:
            self._sweepers[key] = Sweeper(self._packs[pack])
        return self._sweepers[key]


def _run(sweeper: Sweeper, goals: Goals, engine: Engine, watch: Watch) -> tuple[Floats, Mask, bool]:
    return *sweeper.minimise(goals, engine, watch), sweeper.feasible
