"""Scratch memory for the kernels, aligned for vector loads and reused between calls."""

from collections import deque
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Floats, aligned
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.serial.transitions import row_width
from sepset.engines.trellis.stretches import stretch_rows

# The rows of `Workspace.by_step`: what the forward pass took out of each step, in turn.
SHIFTS = 0  # the largest score, with the shift of the transitions or of the start scores
PEAKS = 1  # the largest log alpha, if the step was taken in logs; else 0
SCALES = 2  # the sum that alpha was divided by, if it was; else 1

# The rows of `Workspace.vectors`.
LOG_ALPHA = 0
GAMMA = 1
UNDERFLOWING_GAMMA = 2
BOUNDS = 3  # and the next: those of two successive steps, in `bounded.py`
_VECTORS = 5


class Workspace(NamedTuple):
    """What the recursions need for a stretch of up to T steps. S is `row_width(K)`."""

    scores: Floats  # (T / LANES, K, LANES): the stretch's scores, which are levelled in place
    alpha: Floats  # (T, S): the exponentials of the scores, and then alpha; or Viterbi's scores, and then log delta
    predicted: Floats  # (T, S): alpha before each step's score, or its log where that is not above 0; then the ratios
    by_step: Floats  # (3, T)
    vectors: Floats  # (5, S): for use within a step


# A `Workspace` as a plain tuple, in which form the kernels take it. Numba needs half a microsecond to read a named one.
Arrays: TypeAlias = tuple[Floats, ...]


class Loan:
    """A workspace, with the buffer that it lies in, and the small arrays that a kernel needs for one sequence."""

    __slots__ = ("arrays", "buffer", "offsets", "states", "steps", "unread_total", "work")

    def __init__(self, buffer: Floats, steps: int, states: int) -> None:
        self.buffer, self.work = _lay_out(buffer, steps, states)
        self.arrays = tuple(self.work)
        self.steps = len(self.work.alpha)
        self.states = states
        self.offsets = np.zeros(2, np.int64)
        self.unread_total = np.zeros(1)


_idle: deque[Loan] = deque()  # Threads share it: `pop` and `append` are atomic.


def borrow(steps: int, states: int) -> Loan:
    """A workspace for so many steps or more, until `give_back` takes it.

    Fresh pages would cost as much as the arithmetic done on them, and new views as much as a short sequence.
    """
    try:
        loan = _idle.pop()
    except IndexError:
        return Loan(np.empty(0), steps, states)
    if loan.steps < steps or loan.states != states:
        return Loan(loan.buffer, steps, states)
    return loan


give_back = _idle.append


def _lay_out(buffer: Floats, steps: int, states: int) -> tuple[Floats, Workspace]:
    """A workspace in `buffer`, or in a new one if that is too small."""
    rows = stretch_rows(steps)
    steps = rows * LANES
    width = row_width(states)
    by_state_cells = (2 * steps + _VECTORS) * width
    cells = by_state_cells + steps * (states + 3)
    if len(buffer) < cells:
        buffer = aligned(cells)
    by_state = buffer[:by_state_cells].reshape(-1, width)
    by_step = buffer[by_state_cells:cells].reshape(states + 3, steps)
    work = Workspace(
        scores=by_step[3:].reshape(rows, states, LANES),
        alpha=by_state[:steps],
        predicted=by_state[steps : 2 * steps],
        by_step=by_step[:3],
        vectors=by_state[2 * steps :],
    )
    return buffer, work
