"""What the recursions in logs share."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel, subroutine
from sepset.engines.weights import log_sum


@allocating_kernel
def transition_into(step: int, transitions: Floats) -> Floats:
    """The (K, K) matrix for the transition into a step, whether or not all steps share one."""
    matrix: Floats = transitions[min(step, len(transitions) - 1)]
    return matrix


@subroutine
def normalise(logs: Floats) -> float:
    """Shift logs in place until their exponentials sum to 1, and return the shift. If all are -inf, they stay."""
    log_total = log_sum(logs)
    if log_total > -math.inf:
        for k in range(len(logs)):
            logs[k] -= log_total
    return log_total


@subroutine
def subtract_largest(logs: Floats) -> float:
    """Shift logs in place until the largest is 0, and return the shift. If all are -inf, they stay."""
    largest = -math.inf
    for value in logs:
        largest = max(largest, value)
    if largest > -math.inf:
        for k in range(len(logs)):
            logs[k] -= largest
    return largest
