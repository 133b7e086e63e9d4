"""Whether to give a trellis its links, or a dense matrix."""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.costs import SPARSE_SET_UP, lane_row_cost, serial_step_cost, sparse_step_cost
from sepset.engines.trellis.links import MAX_DENSE_STATES, Links

_FEWEST_STATES = 24
_MOST_FILLED = 0.25  # of a matrix. Past it, the links are not even laid out, as they would gain little at best.
# A chain with few links often underflows, and a dense back end then takes up to five times as long. So the links are
# taken unless they are this much slower than it is at its best.
_PRICE_OF_UNDERFLOW = 1.7
_FEWEST_STEPS = 100  # A shorter batch goes as one of so many steps does, so that it prepares no other forms.


def links_may_pay(matrix: Floats) -> bool:
    """Whether a matrix of probabilities has so many zeros that its links could be the faster, on some batch."""
    return len(matrix) >= _FEWEST_STATES and bool(np.count_nonzero(matrix) <= _MOST_FILLED * matrix.size)


def links_pay(links: Links, batch: SequenceBatch) -> bool:
    """Whether a batch should take less time over these links than under a dense matrix."""
    states = links.states
    if states > MAX_DENSE_STATES:
        return True
    if states < _FEWEST_STATES or len(links) > _MOST_FILLED * states**2:
        return False

    steps = max(batch.steps, _FEWEST_STEPS)
    dense = steps * serial_step_cost(states)
    if len(batch.lengths) > 1:
        rows = max(steps / LANES, int(batch.lengths.max()))
        dense = min(dense, rows * lane_row_cost(states))
    slots = links.slots_in
    sparse = SPARSE_SET_UP + steps * sparse_step_cost(states, len(slots.run_starts), slots.gathered)
    return sparse < _PRICE_OF_UNDERFLOW * dense
