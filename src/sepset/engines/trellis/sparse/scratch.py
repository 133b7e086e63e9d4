"""Scratch memory for the kernels, aligned for vector loads and reused between calls."""

import math
from collections import deque
from typing import Self

from sepset.core.arrays import Floats, aligned
from sepset.core.jit.lanes import LANES

_LARGEST_KEPT = 1 << 22  # cells; more goes back to the system
_idle_buffers: deque[Floats] = deque()  # Threads share it: `pop` and `append` are atomic.


class Scratch:
    """A context that lends one thread any arrays.

    Fresh pages would cost several times the arithmetic done on them. So the arrays are cut from a buffer that is kept
    for the next borrower, and that grows to what the last one took.
    """

    def __enter__(self) -> Self:
        try:
            self._buffer = _idle_buffers.pop()
        except IndexError:
            self._buffer = aligned(0)
        self._taken = 0
        return self

    def take(self, *shape: int) -> Floats:
        """An array that holds anything."""
        cells = math.prod(shape)
        first = self._taken
        self._taken += -(-cells // LANES) * LANES
        if self._taken > len(self._buffer):
            return aligned(cells).reshape(shape)
        return self._buffer[first : first + cells].reshape(shape)

    def __exit__(self, *error: object) -> None:
        should_grow = len(self._buffer) < self._taken <= _LARGEST_KEPT
        _idle_buffers.append(aligned(self._taken) if should_grow else self._buffer)
