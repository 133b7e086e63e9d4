"""Whether to give a trellis its links, or a dense matrix."""

import math

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.costs import SPARSE_SET_UP, lane_row_cost, serial_step_cost, sparse_step_cost
from sepset.engines.trellis.links import MAX_DENSE_STATES, Links

_FEWEST_STATES = 20
_MOST_FILLED = 0.25  # of a matrix. Past it, the links are not even laid out, as they would gain little at best.
# A chain with few links often underflows, and a dense back end then takes up to five times as long. So the links are
# taken unless they are this much slower than it is at its best.
_PRICE_OF_UNDERFLOW = 2.2
_FEWEST_STEPS = 100  # A shorter batch goes as one of so many steps does, so that it prepares no other forms.


def links_may_pay(matrix: Floats) -> bool:
    """Whether a matrix of probabilities has so many zeros that its links could be the faster, on some batch."""
    return len(matrix) >= _FEWEST_STATES and bool(np.count_nonzero(matrix) <= _MOST_FILLED * matrix.size)


def links_pay(links: Links, batch: SequenceBatch) -> bool:
    """Whether a batch should take less time over these links than under a dense matrix."""
    steps = max(batch.steps, _FEWEST_STEPS)
    dense_step = serial_step_cost(links.states)
    if len(batch.lengths) > 1:
        rows = max(steps / LANES, int(batch.lengths.max()))
        dense_step = min(dense_step, rows / steps * lane_row_cost(links.states))
    return steps > _steps_to_pay(links, dense_step)


def longest_dense_sequence(links: Links) -> float:
    """The most steps of a lone sequence for which the links do not pay."""
    return _steps_to_pay(links, serial_step_cost(links.states))


def _steps_to_pay(links: Links, dense_step: float) -> float:
    """How many steps make up for the longer set-up, where one under a dense matrix has this cost."""
    states = links.states
    if states > MAX_DENSE_STATES:
        return 0.0
    if states < _FEWEST_STATES or len(links) > _MOST_FILLED * states**2:
        return math.inf
    slots = links.slots_in
    gain = _PRICE_OF_UNDERFLOW * dense_step - sparse_step_cost(states, len(slots.run_starts), slots.gathered)
    return SPARSE_SET_UP / gain if gain > 0 else math.inf
