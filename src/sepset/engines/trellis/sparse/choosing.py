"""Whether to give a trellis its links, or a dense matrix."""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.costs import serial_step_cost, sparse_step_cost
from sepset.engines.trellis.links import MAX_DENSE_STATES, Links

_FEWEST_STATES = 48


def links_may_pay(matrix: Floats) -> bool:
    """Whether a matrix of probabilities has so many zeros that its links could be the faster, on some batch."""
    return len(matrix) >= _FEWEST_STATES and _may_pay(len(matrix), int(np.count_nonzero(matrix)))


def links_pay(links: Links, batch: SequenceBatch) -> bool:
    """Whether a batch takes less time over these links than under a dense matrix."""
    if links.states > MAX_DENSE_STATES:
        return True
    return links.states >= _FEWEST_STATES and _may_pay(links.states, len(links))


def _may_pay(states: int, links: int) -> bool:
    return sparse_step_cost(states, links / LANES) < serial_step_cost(states)
