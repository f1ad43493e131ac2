"""The inner loop of the network method, compiled by Numba. Importing this takes a while."""

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from ..linear.compiled import compiled


@compiled
def drain(
    darts: Ints,
    starts: Ints,
    ends: Ints,
    twins: Ints,
    room: Floats,
    dust: float,
    fix: bool,
    emptied: Mask,
    cuts: Ints,
    cut_ends: Ints,
) -> int:
    """Use up the room of each dart in turn, by pushing flow round cycles through it.

    A dart is one direction of an arc; node v has the darts ``starts[v]:starts[v + 1]``, dart d
    leads to ``ends[d]``, and ``room[d]`` is how much more can flow that way. Any dart that is
    ever without room is marked ``emptied``, as is one that could take an endless flow. Where no
    cycle is left, the nodes that the search reached are a minimum cut, and are written to
    ``cuts`` as ``v + 1``, negated for the side of the dart's tail. With ``fix``, an emptied dart
    is closed both ways.

    Returns how many of the darts were done before ``cuts`` might overflow.
    """
    nodes = len(starts) - 1
    seen = np.zeros(nodes, np.int64)  # +search from the head, -search from the tail
    through = np.empty(nodes, np.int32)  # the dart that joins each node to its search tree
    queues = np.empty((2, nodes), np.int32)
    path = np.empty(nodes + 1, np.int32)
    first, last, work = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2, np.int64)
    search = written = 0
    for done, dart in enumerate(darts):
        if written + nodes > len(cuts):
            return done
        head, tail = ends[dart], ends[twins[dart]]
        while room[dart] > dust and (fix or not emptied[dart]):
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
                    if room[step] <= dust or step == twins[dart]:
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

            path[0], path[1], length = dart, bridge, 2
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
                amount = min(amount, room[path[at]])
            if amount == np.inf:
                emptied[dart] = True
                break
            for at in range(length):
                room[path[at]] -= amount
                room[twins[path[at]]] += amount
                if room[path[at]] <= dust:
                    emptied[path[at]] = True
        if fix and room[dart] <= dust:
            room[twins[dart]] = 0.0
        cut_ends[done] = written
    return len(darts)
