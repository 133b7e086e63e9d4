"""Working memory, as one vector that the kernels cut up. To make and pass many arrays takes longer than a short job."""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES
from sepset.engines.kalman.panels import PANEL_ROWS

_MATRICES = 3
_VECTORS = 13
_FLOAT_BYTES = 8
_LINE_BYTES = 64  # of the cache


def scratch_for(sources: int, columns: int) -> Floats:
    """Enough for stages of so many rows and columns."""
    width = columns + -columns % LANES
    cells = _MATRICES * sources * width + (PANEL_ROWS + sources) * LANES + _VECTORS * (sources + width)
    return np.empty(cells + _LINE_BYTES // _FLOAT_BYTES)


@inline
def cut_up(scratch: Floats, sources: int, columns: int) -> tuple[Floats, Floats, Floats]:
    """Matrices whose rows are whole lanes and start on cache lines; a panel; and vectors as long as either side.

    The last two are zeros.
    """
    width = columns + -columns % LANES
    start = -np.int64(scratch.ctypes.data) % _LINE_BYTES // _FLOAT_BYTES
    panel_start = start + _MATRICES * sources * width
    vectors_start = panel_start + (PANEL_ROWS + sources) * LANES
    stop = vectors_start + _VECTORS * (sources + width)
    scratch[panel_start:stop].fill(0.0)
    return (
        scratch[start:panel_start].reshape(_MATRICES, sources, width),
        scratch[panel_start:vectors_start].reshape(PANEL_ROWS + sources, LANES),
        scratch[vectors_start:stop].reshape(_VECTORS, sources + width),
    )
