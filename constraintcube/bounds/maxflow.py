"""The inner loop of the network method, compiled by Numba. Importing this takes a while."""

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from ..linear.compiled import compiled


@compiled
def augment(
    arcs: Ints,
    starts: Ints,
    ends: Ints,
    twins: Ints,
    capacity: Floats,
    zero: Floats,
    fix: bool,
    emptied: Mask,
    cuts: Ints,
    cut_ends: Ints,
) -> int:
    """Use up the residual capacity of each arc in turn, by pushing flow round cycles through it.

    Arcs are residual arcs, one for each direction. Node v has ``starts[v]:starts[v + 1]``, arc a
    leads to ``ends[a]``, and ``capacity[a]`` is how much more can flow that way; up to ``zero[a]``
    it is only roundoff. Any arc that is ever without capacity is marked ``emptied``, as is one
    that could take an unbounded flow. Where no cycle is left, the nodes that the search reached
    are a minimum cut, and are written to ``cuts`` as ``v + 1``, negated for the side of the arc's
    tail. With ``fix``, an emptied arc is closed both ways.

    Returns how many of the arcs were done before ``cuts`` might overflow.
    """
    nodes = len(starts) - 1
    seen = np.zeros(nodes, np.int64)  # +search from the head, -search from the tail
    through = np.empty(nodes, np.int32)  # the arc that joins each node to its search tree
    queues = np.empty((2, nodes), np.int32)
    path = np.empty(nodes + 1, np.int32)
    first, last, work = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2, np.int64)
    search = written = 0
    for done, arc in enumerate(arcs):
        if written + nodes > len(cuts):
            return done
        head, tail = ends[arc], ends[twins[arc]]
        while capacity[arc] > zero[arc] and (fix or not emptied[arc]):
            search += 1
            seen[head], seen[tail] = search, -search
            queues[0, 0], queues[1, 0] = head, tail
            first[:], last[:], work[:] = 0, 1, 0
            bridge, side = -1, 0
            while bridge < 0 and first[0] < last[0] and first[1] < last[1]:
                # The two searches take turns, so that each does about as much work.
                ahead, behind = queues[0, first[0]], queues[1, first[1]]
                forward = work[0] + starts[ahead + 1] - starts[ahead]
                backward = work[1] + starts[behind + 1] - starts[behind]
                side = 0 if forward <= backward else 1
                node, mark = (ahead, search) if side == 0 else (behind, -search)
                first[side] += 1
                work[side] = min(forward, backward)
                for out in range(starts[node], starts[node + 1]):
                    other = ends[out]
                    if seen[other] == mark:
                        continue
                    step = out if side == 0 else twins[out]
                    if capacity[step] <= zero[step] or step == twins[arc]:
                        continue
                    if seen[other] == -mark:
                        bridge = step
                        break
                    seen[other], through[other] = mark, step
                    queues[side, last[side]] = other
                    last[side] += 1
            if bridge < 0:
                for at in range(last[side]):
                    cuts[written + at] = (queues[side, at] + 1) * (1 - 2 * side)
                written += last[side]
                break

            path[0], path[1], length = arc, bridge, 2
            node = ends[twins[bridge]]
            while node != head:
                path[length] = through[node]
                node, length = ends[twins[through[node]]], length + 1
            node = ends[bridge]
            while node != tail:
                path[length] = through[node]
                node, length = ends[through[node]], length + 1
            amount = np.inf
            for at in range(length):
                amount = min(amount, capacity[path[at]])
            if amount == np.inf:
                emptied[arc] = True
                break
            for at in range(length):
                capacity[path[at]] -= amount
                capacity[twins[path[at]]] += amount
                if capacity[path[at]] <= zero[path[at]]:
                    emptied[path[at]] = True
        if fix and capacity[arc] <= zero[arc]:
            capacity[twins[arc]] = 0.0
        cut_ends[done] = written
    return len(arcs)
