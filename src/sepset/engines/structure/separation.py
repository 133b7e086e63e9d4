"""The search for a path that the given nodes leave open. `models.bayesnet.dag` has the rule of d-separation.

The search is breadth first, over *visits*. Visit 2 v comes to node v from a child, or starts there, and visit 2 v + 1
comes to it from a parent. Cost: O(nodes + edges).

Shachter, R. D. (1998). Bayes-Ball: the rational pastime. Proceedings of the Fourteenth Conference on Uncertainty in
Artificial Intelligence, 480-487.
"""

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.jit import allocating_kernel, inline
from sepset.core.jit.interpreting import interpretable

# What a question makes of a node, as bit flags.
SOURCE = 1
TARGET = 2
GIVEN = 4
_OPENS_A_COLLIDER = 8  # It is given, or has a descendant that is.

_UNREACHED = -2
_START = -1


@interpretable(lambda first, linked, marks: 5 * (len(first) + len(linked)))
@allocating_kernel
def find_open_path(first: Ints, linked: Ints, marks: Ints) -> int:
    """Write a shortest open path from a source to a target over the start of `marks`, backwards. Return its length.

    The parents of node v are `linked[first[2 v] : first[2 v + 1]]`, and its children follow them. `marks` has the flags
    of each node, and is twice as long as that needs, since a path may pass a node twice. With no path, the length is 0.
    """
    size = len(first) // 2
    waiting = np.empty(2 * size, np.int64)
    previous = np.empty(2 * size, np.int64)
    _mark_open_colliders(first, linked, marks, waiting)

    count = 0
    for node in range(size):
        previous[2 * node] = _UNREACHED
        previous[2 * node + 1] = _UNREACHED
        if marks[node] & SOURCE:
            previous[2 * node] = _START
            waiting[count] = 2 * node
            count += 1

    done = 0
    while done < count:
        visit = waiting[done]
        done += 1
        node = visit // 2
        if marks[node] & TARGET:
            return _write_path(visit, previous, marks)
        may_go_down = not marks[node] & GIVEN
        may_go_up = marks[node] & _OPENS_A_COLLIDER != 0 if visit % 2 else may_go_down
        for down in (1, 0):
            if not (may_go_down if down else may_go_up):
                continue
            for i in range(first[2 * node + down], first[2 * node + down + 1]):
                onward = 2 * linked[i] + down
                if previous[onward] == _UNREACHED:
                    previous[onward] = visit
                    waiting[count] = onward
                    count += 1
    return 0


@inline
def _mark_open_colliders(first: Ints, linked: Ints, marks: Ints, waiting: Ints) -> None:
    count = 0
    for node in range(len(first) // 2):
        if marks[node] & GIVEN:
            marks[node] |= _OPENS_A_COLLIDER
            waiting[count] = node
            count += 1
    while count:
        count -= 1
        node = waiting[count]
        for i in range(first[2 * node], first[2 * node + 1]):
            if not marks[linked[i]] & _OPENS_A_COLLIDER:
                marks[linked[i]] |= _OPENS_A_COLLIDER
                waiting[count] = linked[i]
                count += 1


@inline
def _write_path(visit: int, previous: Ints, path: Ints) -> int:
    length = 0
    while visit != _START:
        path[length] = visit // 2
        length += 1
        visit = previous[visit]
    return length
