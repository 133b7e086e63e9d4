"""What the recursions share, on rows that have a cell for each state and are padded to whole groups."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline
from sepset.core.jit.lanes import LANES, lane_max, load_run, maximum, spread


@inline
def finite_peak(scores: Floats) -> float:
    """The largest of a step's scores, or 0 if all are -inf.

    Subtracting it changes no probability, and keeps a step whose scores are all huge from swamping the others.
    """
    largest = spread(-math.inf)
    for first in range(0, len(scores), LANES):
        largest = maximum(largest, load_run(scores, first))
    peak = lane_max(largest)
    return peak if peak > -math.inf else 0.0
