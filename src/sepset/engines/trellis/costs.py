"""Rough times of a forward pass on each back end, in nanoseconds. Only their ratios matter.

`python -m benchmarks cliffs hmm` sweeps across the choices that are made from them.
"""

from sepset.core.jit.lanes import LANES

LANES_SET_UP = 100_000  # of a call: laying the sequences out, and the workspace


def serial_step_cost(states: int) -> float:
    """One step with states across the lanes. Each waits for the one before, which is most of the time on few states."""
    vectors = -(-states // LANES)
    return 9 + states * (0.45 + 0.55 * vectors)


def lane_row_cost(states: int) -> float:
    """One step of `LANES` sequences side by side."""
    return 30 + states * (10 + 0.32 * states)


def cut_row_cost(states: int, unmerged_share: float) -> float:
    """`lane_row_cost` for pieces of long sequences, whose K passes have not merged in this share of their rows."""
    # One pass finds the transfer matrices, and each further one shares its scores. Only some questions need a second.
    return lane_row_cost(states) * (1.7 + 0.3 * (states - 1) * unmerged_share)


def sparse_step_cost(states: int, runs: float, gathered: float = 0) -> float:
    """One step over the links, which fill so many slots of each kind."""
    return 20 + 0.9 * states + LANES * (0.15 * runs + 0.8 * gathered)
