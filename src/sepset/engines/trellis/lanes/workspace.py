"""Scratch memory for the kernels, aligned for vector loads and reused between calls."""

from collections import deque
from typing import NamedTuple

from sepset.core.arrays import Floats, aligned
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.lanes.products import padded

_LARGEST_KEPT = 1 << 24  # cells; a larger buffer goes back to the system
_idle_buffers: deque[Floats] = deque()  # Threads share it: `pop` and `append` are atomic.


class Workspace(NamedTuple):
    """What the recursions need for one group of T rows. S is the number of states, padded."""

    exp_scores: Floats  # (T, S, LANES): exp of the levelled scores
    alpha: Floats  # (T, S, LANES): the filtered distribution, or its log (see `in_logs`); or Viterbi's log delta
    predicted: Floats  # (T, S, LANES): the distribution at each row before its score; or Viterbi's back-pointers
    log_normalisers: Floats  # (T, LANES): log c_t, which is complete only if every step was taken in logs
    in_logs: Floats  # (T,): 1 where the step into row t was taken in logs, and so alpha[t - 1] holds logs
    carried: Floats  # (S, LANES): log alpha or log delta, at a recursion's first row before it and at its last after
    current: Floats  # (S, LANES): for a recursion's use within a step
    at_exit: Floats  # (S, LANES): log beta at each lane's last row, and then gamma there
    by_lane: Floats  # (1, LANES): where `Lanes` are put to be read or written one lane at a time


class Scratch:
    """A context that lends an array for a block's scores, (block_rows, K, LANES), a `Workspace`, and spare vectors.

    Fresh pages would cost as much as the arithmetic done on them, so the memory is kept for the next borrower.
    """

    def __init__(self, block_rows: int, group_rows: int, states: int, spare_vectors: int) -> None:
        self._block_rows = block_rows
        self._group_rows = group_rows
        self._states = states
        self._spare_vectors = spare_vectors

    def __enter__(self) -> tuple[Floats, Workspace, Floats]:
        rows = self._group_rows
        # An odd stride spreads the rows of one state over all the sets of the cache.
        stride = padded(self._states) + 1

        # The buffer has three parts before the spare one. Their sizes are counted in vectors of LANES cells.
        scores_size = self._block_rows * self._states
        by_state_size = (3 * rows + 3) * stride
        by_row_size = 2 * rows + 1
        cells = LANES * (scores_size + by_state_size + by_row_size)
        self._buffer = borrow_buffer(cells + LANES * self._spare_vectors)
        spare = self._buffer[cells : cells + LANES * self._spare_vectors].reshape(-1, LANES)
        vectors = self._buffer[:cells].reshape(-1, LANES)
        scores = vectors[:scores_size].reshape(self._block_rows, self._states, LANES)
        by_state = vectors[scores_size:-by_row_size].reshape(-1, stride, LANES)
        by_row = vectors[-by_row_size:]

        workspace = Workspace(
            exp_scores=by_state[:rows],
            alpha=by_state[rows : 2 * rows],
            predicted=by_state[2 * rows : 3 * rows],
            log_normalisers=by_row[:rows],
            in_logs=by_row[rows : 2 * rows].reshape(-1),
            carried=by_state[-3],
            current=by_state[-2],
            at_exit=by_state[-1],
            by_lane=by_row[-1:],
        )
        return scores, workspace, spare

    def __exit__(self, *error: object) -> None:
        give_buffer_back(self._buffer)


def give_buffer_back(buffer: Floats) -> None:
    """Keep a buffer for the next borrower."""
    if len(buffer) <= _LARGEST_KEPT:
        _idle_buffers.append(buffer)


def borrow_buffer(cells: int) -> Floats:
    """A buffer of at least so many cells: the last one that was returned, if that will do."""
    try:
        buffer = _idle_buffers.pop()
    except IndexError:
        return aligned(cells)
    if len(buffer) < cells:
        return aligned(cells)
    return buffer
