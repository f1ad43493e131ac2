"""Ranges by maximum flow, for tables whose sums form a network.

A two-way table is one, even with a hierarchy in one dimension: once some rows are negated, each
column has at most one +1 and one -1, and so is an arc between two rows. A cell can rise by as
much as can flow round cycles through its arc, and a minimum cut gives the duals that prove it.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    finite_size,
    mask_of,
    matrix_of,
    selection_matrix,
    with_data,
)
from ..linear.blocks import BlockBatch
from ..linear.exactness import off_grid
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.feasibility import is_witness
from ..solving.progress import Progress
from .certificate import certify
from .objectives import BoundResult, Objectives

WORTH_LOADING = 5_000  # goals for which LPs would take longer than loading the compiled loop
BATCH = 2_000  # goals between looks at the clock
SAME = 1e-9  # how near two floors must be, relative to their size


def is_loaded() -> bool:
    """Whether the compiled loop is at hand already, and so costs nothing to start."""
    return f"{__package__}.maxflow" in sys.modules


def crossing(pack: BlockBatch) -> Mask:
    """The columns that cannot be arcs."""
    matrix, width = pack.polytope.matrix, pack.polytope.shape[1]
    weighted = mask_of(matrix.indices[np.abs(matrix.data) != 1], width)
    return weighted | (np.bincount(matrix.indices, minlength=width) > 2)


@dataclass(frozen=True)
class Network:
    """With each row times its sign, column j leaves node ``tails[j]`` and enters ``heads[j]``.

    The nodes are the rows, then a root that stands in where a column has only one entry.
    """

    pack: BlockBatch
    signs: Floats
    tails: Ints
    heads: Ints

    @classmethod
    def of(cls, pack: BlockBatch) -> Network | None:
        """The pack as a network, if it is one."""
        if crossing(pack).any():
            return None
        polytope, (height, width) = pack.polytope, pack.polytope.shape
        columns = polytope.matrix.tocsc()
        counts = np.diff(columns.indptr)
        endless = np.isinf(polytope.lower) & np.isinf(polytope.upper)
        if endless.any() or (polytope.row_lower != polytope.row_upper).any():
            return None
        # Row i as it stands is vertex i and negated is vertex i + height; a column with two
        # entries ties the choices under which they differ in sign.
        entry = columns.indptr[:-1][counts == 2]
        one, other = columns.indices[entry], columns.indices[entry + 1]
        flip = height * (columns.data[entry] == columns.data[entry + 1])
        ties = np.append(one, one + height), np.append(other + flip, other + height - flip)
        _, camp = connected_components(matrix_of(*ties, 1.0, (2 * height,) * 2), directed=False)
        if (camp[:height] == camp[height:]).any():
            return None
        signs = np.where(camp[:height] < camp[height:], 1.0, -1.0)
        ends = np.full((2, width), height)
        entering = (columns.data * signs[columns.indices] > 0).astype(int)
        ends[entering, np.repeat(np.arange(width), counts)] = columns.indices
        return cls(pack, signs, *ends)

    def minimise(
        self, goals: Objectives, engine: Engine, watch: Progress, within: Polytope | None = None
    ) -> BoundResult:
        """Goals that are single columns or their negatives, with the columns' limits as floors.

        If the network is only a part of a polytope, the floors are those ``within`` that.
        """
        polytope, count = self.pack.polytope, len(goals.floor)
        floor, tight = goals.floor.copy(), np.zeros(count, dtype=bool)
        if engine.time_left <= 0:
            return BoundResult(floor, tight, False)
        flow = _Flow(self)
        if not is_witness(polytope, flow.point()):
            return BoundResult(floor, tight, False)  # an LP will tell a conflict from rounding
        darts = flow.dart_of[goals.matrix.indices + flow.arcs * (goals.matrix.data > 0)]
        done = 0
        while done < count and engine.time_left > 0 and not watch.stopped:
            cuts, ends = flow.drain(darts[done : done + BATCH])
            batch = np.arange(done, done + len(ends))
            tight[batch] = True
            if len(cuts):
                sizes = np.diff(ends, prepend=0)
                stuck = batch[sizes > 0]
                duals = self._duals(cuts, sizes[sizes > 0], goals.block[stuck])
                reached = valid = certify(polytope, goals.matrix[stuck], duals)
                if within is not None:
                    valid = certify(within, goals.matrix[stuck], duals)
                    tight[stuck] = valid >= reached - SAME * finite_size(reached)
                floor[stuck] = np.maximum(floor[stuck], valid)
            done += len(batch)
            watch.advance(np.count_nonzero(tight[batch]))
        return BoundResult(floor, tight, True)

    def _duals(self, cuts: Ints, sizes: Ints, blocks: Ints) -> Matrix:
        """Potentials of 1 on one side of each cut, less the root's, within the goal's block."""
        height, row_block = len(self.signs), self.pack.row_block
        owner, nodes, side = (
            np.repeat(np.arange(len(sizes)), sizes),
            np.abs(cuts) - 1,
            -np.sign(cuts),
        )
        own, root = np.append(row_block, -1)[nodes] == blocks[owner], nodes == height
        duals = matrix_of(owner[own], nodes[own], side[own], (len(sizes), height))
        if root.any():
            shifts = matrix_of(
                owner[root], blocks[owner[root]], side[root], (len(sizes), self.pack.blocks)
            )
            duals = (duals - shifts @ selection_matrix(row_block, self.pack.blocks).T).tocsr()
        return with_data(duals, duals.data * self.signs[duals.indices])


class _Flow:
    """A flow that meets the rows if any does, held as the room that each dart has left."""

    def __init__(self, network: Network) -> None:
        polytope: Polytope = network.pack.polytope
        (height, width), self._polytope = polytope.shape, polytope
        start = np.zeros(width).clip(polytope.lower, polytope.upper)
        # What a row still lacks comes from the root, along a spare arc that is then drained.
        lack = network.signs * (polytope.row_lower - polytope.matrix @ start)
        rows, root = np.flatnonzero(lack), np.full(np.count_nonzero(lack), height)
        tails = np.append(network.tails, np.where(lack[rows] > 0, root, rows))
        heads = np.append(network.heads, np.where(lack[rows] > 0, rows, root))
        rise = np.append(polytope.upper - start, np.zeros(len(rows)))
        fall = np.append(start - polytope.lower, np.abs(lack[rows]))
        self._link(tails, heads, np.append(rise, fall), height + 1)
        limits = np.append(lack, finite_size(self.room))
        self._dust = 1e-15 * np.abs(limits).max() if off_grid(limits).any() else 0.0
        spare = self.dart_of[self.arcs + width + np.arange(len(rows))]
        while len(spare):
            spare = spare[len(self.drain(spare, fix=True)[1]) :]
        real = self.dart_of[np.append(np.arange(width), self.arcs + np.arange(width))]
        self._link(network.tails, network.heads, self.room[real], height + 1)

    def _link(self, tails: Ints, heads: Ints, room: Floats, nodes: int) -> None:
        """Sort the darts by the node they leave. Arc j gives darts j (rising) and j + arcs."""
        self.arcs, leaves = len(tails), np.append(tails, heads)
        order = np.argsort(leaves, kind="stable")
        self.dart_of = np.empty(len(order), dtype=np.int32)
        self.dart_of[order] = np.arange(len(order))
        starts = np.searchsorted(leaves[order], np.arange(nodes + 1)).astype(np.int32)
        ends = np.append(heads, tails)[order].astype(np.int32)
        self._graph = starts, ends, np.roll(self.dart_of, self.arcs)[order]
        self.room = room[order]
        self._emptied = self.room == 0

    def point(self) -> Floats:
        """The columns' values."""
        polytope = self._polytope
        rise, fall = np.split(self.room[self.dart_of], 2)
        low, high = np.isfinite(polytope.lower), np.isfinite(polytope.upper)
        point = np.empty(self.arcs)
        point[high] = polytope.upper[high] - rise[high]
        point[low] = polytope.lower[low] + fall[low]
        return point

    def drain(self, darts: Ints, *, fix: bool = False) -> tuple[Ints, Ints]:
        """The cuts of as many darts as fit, one after another, and where each one's ends."""
        from .maxflow import drain

        cuts, ends = np.empty(20 * len(self.room) + 10**5, np.int32), np.empty(len(darts), np.int32)
        done = drain(darts, *self._graph, self.room, self._dust, fix, self._emptied, cuts, ends)
        return cuts[: ends[done - 1]], ends[:done]
