"""Working memory, as one vector that the kernels cut up. To make and pass many arrays takes longer than a short job."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES
from sepset.engines.kalman.panels import panel_for

_MATRICES = 3
_VECTORS = 13
_FLOAT_BYTES = 8
_LINE_BYTES = 64  # of the cache


class Scratch(NamedTuple):
    """The last two arguments of the filter's kernel, and of the smoother's."""

    cells: Floats
    panel: Floats | None


def scratch_for(sources: int, columns: int) -> Scratch:
    """Enough for stages of so many rows and columns."""
    width = columns + -columns % LANES
    cells = _MATRICES * sources * width + _VECTORS * (sources + width)
    return Scratch(np.empty(cells + _LINE_BYTES // _FLOAT_BYTES), panel_for(sources, columns))


@inline
def cut_up(scratch: Floats, sources: int, columns: int) -> tuple[Floats, Floats]:
    """Matrices whose rows are whole lanes and start on cache lines; and vectors of zeros, as long as either side."""
    width = columns + -columns % LANES
    start = -np.int64(scratch.ctypes.data) % _LINE_BYTES // _FLOAT_BYTES
    middle = start + _MATRICES * sources * width
    stop = middle + _VECTORS * (sources + width)
    scratch[middle:stop].fill(0.0)
    matrices = scratch[start:middle].reshape(_MATRICES, sources, width)
    return matrices, scratch[middle:stop].reshape(_VECTORS, sources + width)
