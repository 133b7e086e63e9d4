"""Scratch memory for the kernels, aligned for vector loads and reused between calls."""

from collections import deque
from typing import NamedTuple

from sepset.core.arrays import Floats, aligned
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.lanes.links import padded

_LARGEST_KEPT = 1 << 24  # cells; a larger buffer goes back to the system
_spare: deque[Floats] = deque()


class Workspace(NamedTuple):
    """What one group of T rows needs. S is the number of states, padded."""

    weights: Floats  # (T, S, LANES): exp of the scores
    alpha: Floats  # (T, S, LANES): the filtered law at each row, or its log (see `in_logs`)
    predicted: Floats  # (T, S, LANES): the law at each row before that row's score
    gains: Floats  # (T, LANES): each row's share of log Z
    in_logs: Floats  # (T,): 1 where the step into row t was taken in logs, and alpha[t - 1] holds logs
    law: Floats  # (S, LANES): log weights on the way into a pass, and the log of the last law on the way out
    current: Floats  # (S, LANES)
    spare: Floats  # (S, LANES)
    totals: Floats  # (1, LANES)


class Scratch:
    """A context that lends a workspace and room for a block's scores. Fresh pages would cost as much as the
    arithmetic done on them, so the memory is kept for the next borrower."""

    def __init__(self, block_rows: int, group_rows: int, states: int) -> None:
        # An odd stride spreads the rows of one state over all the sets of the cache.
        self._shape = block_rows, group_rows, states, padded(states) + 1

    def __enter__(self) -> tuple[Floats, Workspace]:
        block_rows, rows, states, width = self._shape
        needed = LANES * (block_rows * states + (3 * rows + 3) * width + 2 * rows + 1)
        try:
            memory = _spare.pop()
        except IndexError:
            memory = aligned(needed)
        self._memory = memory if len(memory) >= needed else aligned(needed)
        free = self._memory[:needed].reshape(-1, LANES)
        scores, free = free[: block_rows * states], free[block_rows * states :]
        wide, free = free[: (3 * rows + 3) * width].reshape(-1, width, LANES), free[(3 * rows + 3) * width :]
        by_row = wide[: 3 * rows].reshape(3, rows, width, LANES)
        flags = free[rows : 2 * rows].reshape(-1)
        workspace = Workspace._make([*by_row, free[:rows], flags, *wide[-3:], free[-1:]])
        return scores.reshape(block_rows, states, LANES), workspace

    def __exit__(self, *error: object) -> None:
        if len(self._memory) <= _LARGEST_KEPT:
            _spare.append(self._memory)
