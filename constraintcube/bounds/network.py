"""Ranges by maximum flow, for tables whose sums form a network.

A two-way table is one, even with a hierarchy in one dimension: once some rows are negated, each
column has at most one +1 and one -1, and so is an arc between two rows. A cell can rise by as
much as can flow round cycles through its arc, and a minimum cut gives the duals that prove it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..linear.arrays import (
    EPS,
    Floats,
    Ints,
    Matrix,
    finite_size,
    matrix_of,
    selection_matrix,
    with_data,
)
from ..linear.blocks import BlockBatch
from ..solving.engine import Engine
from ..solving.progress import Progress
from .certificate import certify
from .objectives import BoundResult, Objectives
from .precision import Precision

CHUNK = 2_000  # objectives between looks at the clock


@dataclass(frozen=True)
class Network:
    """With each row times its sign, column j leaves node ``tails[j]`` and enters ``heads[j]``.

    The nodes are the rows, then a root that stands in where a column has only one entry.
    """

    batch: BlockBatch
    precision: Precision
    signs: Floats
    tails: Ints
    heads: Ints

    @classmethod
    def of(cls, batch: BlockBatch, precision: Precision) -> Network | None:
        """The batch as a network, if it is one."""
        polytope, (height, width) = batch.polytope, batch.polytope.shape
        columns = polytope.matrix.tocsc()
        counts = np.diff(columns.indptr)
        crossing = (counts > 2).any() or (np.abs(columns.data) != 1).any()
        free = np.isinf(polytope.lower) & np.isinf(polytope.upper)
        if crossing or free.any() or (polytope.row_lower != polytope.row_upper).any():
            return None
        # Row i as it stands is vertex i and negated is vertex i + height; a column with two
        # entries ties the choices under which they differ in sign.
        entry = columns.indptr[:-1][counts == 2]
        one, other = columns.indices[entry], columns.indices[entry + 1]
        flip = height * (columns.data[entry] == columns.data[entry + 1])
        ties = np.append(one, one + height), np.append(other + flip, other + height - flip)
        _, component = connected_components(
            matrix_of(*ties, 1.0, (2 * height,) * 2), directed=False
        )
        if (component[:height] == component[height:]).any():
            return None
        signs = np.where(component[:height] < component[height:], 1.0, -1.0)
        ends = np.full((2, width), height)
        entering = (columns.data * signs[columns.indices] > 0).astype(int)
        ends[entering, np.repeat(np.arange(width), counts)] = columns.indices
        return cls(batch, precision, signs, *ends)

    def minimise(self, objectives: Objectives, engine: Engine, progress: Progress) -> BoundResult:
        """Tighten objectives that are single columns or their negatives."""
        matrix, count = objectives.matrix, len(objectives)
        bound, tight, flow = objectives.bound.copy(), np.zeros(count, dtype=bool), _Flow(self)
        if self.precision.violated(flow.point()).any():
            return BoundResult(bound, tight, False)  # an LP will tell a conflict from roundoff
        arcs = flow.residual_arc[matrix.indices + flow.arcs * (matrix.data > 0)]
        done = 0
        while done < count and engine.time_left > 0 and not progress.stopped:
            cuts, ends = flow.augment(arcs[done : done + CHUNK])
            if self.precision.violated(flow.point()).any():
                break
            if len(cuts):
                sizes = np.diff(ends, prepend=0)
                stuck = done + np.flatnonzero(sizes)
                duals = self._duals(cuts, sizes[sizes > 0], objectives.block[stuck])
                certified, _ = certify(self.precision, matrix[stuck], duals)
                bound[stuck] = np.maximum(bound[stuck], certified)
            done += len(ends)
            progress.advance(len(ends))
        tight[:done] = True
        return BoundResult(bound, tight, True)

    def _duals(self, cuts: Ints, sizes: Ints, blocks: Ints) -> Matrix:
        """Potentials of 1 on one side of each cut, less the root's, within the goal's block."""
        height, row_block = len(self.signs), self.batch.row_block
        owner, nodes, side = (
            np.repeat(np.arange(len(sizes)), sizes),
            np.abs(cuts) - 1,
            -np.sign(cuts),
        )
        own, root = np.append(row_block, -1)[nodes] == blocks[owner], nodes == height
        duals = matrix_of(owner[own], nodes[own], side[own], (len(sizes), height))
        if root.any():
            shifts = matrix_of(
                owner[root], blocks[owner[root]], side[root], (len(sizes), self.batch.blocks)
            )
            duals = (duals - shifts @ selection_matrix(row_block, self.batch.blocks).T).tocsr()
        return with_data(duals, duals.data * self.signs[duals.indices])


class _Flow:
    """A flow that meets the rows if any does, held as the capacity left on each residual arc."""

    def __init__(self, network: Network) -> None:
        polytope, precision = network.batch.polytope, network.precision
        (height, width), self._polytope = polytope.shape, polytope
        start = np.zeros(width).clip(polytope.lower, polytope.upper)
        # What a row still lacks comes from the root, along a spare arc that is then emptied.
        lack = network.signs * (polytope.row_lower - polytope.matrix @ start)
        rows, root = np.flatnonzero(lack), np.full(np.count_nonzero(lack), height)
        rows = rows[np.argsort(precision.rows[rows], kind="stable")]  # roundoff goes to the last
        tails = np.append(network.tails, np.where(lack[rows] > 0, root, rows))
        heads = np.append(network.heads, np.where(lack[rows] > 0, rows, root))
        rise = np.append(polytope.upper - start, np.zeros(len(rows)))
        fall = np.append(start - polytope.lower, np.abs(lack[rows]))
        self._error = 0.0 if precision.exact else 4 * EPS
        self._link(tails, heads, np.append(rise, fall), height + 1)
        spare = self.residual_arc[self.arcs + width + np.arange(len(rows))]
        while len(spare):
            spare = spare[len(self.augment(spare, fix=True)[1]) :]
        real = self.residual_arc[np.append(np.arange(width), self.arcs + np.arange(width))]
        self._link(network.tails, network.heads, self.capacity[real], height + 1)

    def _link(self, tails: Ints, heads: Ints, capacity: Floats, nodes: int) -> None:
        """Sort the residual arcs by the node they leave. Arc j gives j (rising) and j + arcs."""
        self.arcs, leaves = len(tails), np.append(tails, heads)
        order = np.argsort(leaves, kind="stable")
        self.residual_arc = np.empty(len(order), dtype=np.int32)
        self.residual_arc[order] = np.arange(len(order))
        starts = np.searchsorted(leaves[order], np.arange(nodes + 1)).astype(np.int32)
        ends = np.append(heads, tails)[order].astype(np.int32)
        self._graph = starts, ends, np.roll(self.residual_arc, self.arcs)[order]
        self.capacity = capacity[order]
        self._emptied, size = self.capacity == 0, finite_size(capacity)
        self._zero = self._error * (size + np.roll(size, self.arcs))[order]

    def point(self) -> Floats:
        """The columns' values."""
        polytope = self._polytope
        rise, fall = np.split(self.capacity[self.residual_arc], 2)
        low, high = np.isfinite(polytope.lower), np.isfinite(polytope.upper)
        point = np.empty(self.arcs)
        point[high] = polytope.upper[high] - rise[high]
        point[low] = polytope.lower[low] + fall[low]
        return point

    def augment(self, arcs: Ints, *, fix: bool = False) -> tuple[Ints, Ints]:
        """The cuts of as many residual arcs as fit, one after another, and where each ends."""
        from .maxflow import augment

        cuts, ends = (
            np.empty(20 * len(self.capacity) + 10**5, np.int32),
            np.empty(len(arcs), np.int32),
        )
        done = augment(
            arcs, *self._graph, self.capacity, self._zero, fix, self._emptied, cuts, ends
        )
        return cuts[: ends[done - 1]], ends[:done]
