"""Detailed balance, by Kolmogorov's criterion: each cycle must be as likely as its reverse.

That holds if the states can be given heights whose differences are log P(i, j) - log P(j, i). So it needs no stationary
distribution, and nothing underflows. Cost: a bisection and two logarithms for each transition, at most.
"""

import math

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.graphs.classes import CommunicatingClasses
from sepset.engines.graphs.rows import CompressedRows, entry_at

BALANCE_TOLERANCE = 1e-9  # the relative difference at which two flows of probability count as equal

_ROUNDING_OF_HEIGHTS = 1e-13  # relative to the largest, after sums along a spanning tree
_GREATEST_RISE = 745.0  # along one transition: minus the logarithm of the least double


def in_balance(matrix: CompressedRows, classes: CommunicatingClasses) -> Bools:
    """For each class, whether the transitions among its own states have detailed balance."""
    size = matrix.n_rows
    balanced = np.empty(len(classes.closed), bool)
    _compare_flows(matrix, classes, np.full(size, np.nan), np.empty(size, np.int64), balanced)
    return balanced


@interpretable(steps=lambda matrix, *_: 8 * len(matrix.targets))
@kernel
def _compare_flows(
    matrix: CompressedRows, classes: CommunicatingClasses, heights: Floats, queue: Ints, balanced: Bools
) -> None:
    """Search each class from its first state, and give each state its height. Those come in as NaN."""
    size = len(heights)
    hopeless = BALANCE_TOLERANCE + _ROUNDING_OF_HEIGHTS * _GREATEST_RISE * size  # a mismatch that no heights excuse
    for root in range(size):
        if classes.depths[root] > 0:
            continue
        worst_mismatch = 0.0
        greatest_height = 0.0
        heights[root] = 0.0
        queue[0] = root
        n_queued = 1
        n_visited = 0
        while n_visited < n_queued and worst_mismatch <= hopeless:
            state = queue[n_visited]
            n_visited += 1
            for entry in range(matrix.starts[state], matrix.starts[state + 1]):
                target = matrix.targets[entry]
                if classes.of[target] != classes.of[root]:
                    continue
                reverse = entry_at(matrix, target, state)
                if reverse == 0:
                    worst_mismatch = math.inf
                    break
                height = heights[state] + (math.log(matrix.weights[entry]) - math.log(reverse))
                if math.isnan(heights[target]):
                    heights[target] = height
                    greatest_height = max(greatest_height, abs(height))
                    queue[n_queued] = target
                    n_queued += 1
                worst_mismatch = max(worst_mismatch, abs(height - heights[target]))
        balanced[classes.of[root]] = worst_mismatch <= BALANCE_TOLERANCE + _ROUNDING_OF_HEIGHTS * greatest_height
