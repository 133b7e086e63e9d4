"""Rough times of a forward pass on each back end, in nanoseconds. Only their ratios matter.

`python -m benchmarks cliffs hmm` sweeps across the choices that are made from them.
"""

from sepset.core.jit.lanes import LANES

LANES_SET_UP = 60_000  # of a call: laying the sequences out, and the workspace


def serial_step_cost(states: int) -> float:
    """One step with states across the lanes. Each waits for the one before, which is most of the time on few states."""
    vectors = -(-states // LANES)
    return 10 + states * (1 + 0.6 * vectors)


def lane_row_cost(states: int) -> float:
    """One step of `LANES` sequences side by side."""
    return 10 + states * (12 + 0.3 * states)
