"""Rough times of a forward pass on each back end, in nanoseconds. Only their ratios matter.

`python -m benchmarks cliffs hmm` sweeps across the choices that are made from them.
"""

from sepset.core.jit.lanes import LANES

LANES_SET_UP = 70_000  # of a call: laying the sequences out, and the workspace
SPARSE_SET_UP = 25_000  # of a call, beyond that of a short sequence with states across the lanes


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


def sparse_step_cost(states: int, slots: int, gathered: int) -> float:
    """One step over links that fill so many slots, of which some are gathered."""
    return 20 + 14 * states / LANES + 2.6 * slots + 0.2 * LANES * gathered


def matrix_cost(states: int) -> float:
    """Making one step's matrix, where each has its own: between that of a logit and that of a short table."""
    return 0.3 * states**2


def panel_cost(states: int) -> float:
    """Laying such a matrix out for the serial back end."""
    return 2 + states * (1 + 0.1 * states)
