"""Viterbi's algorithm: the forward algorithm with maxima for sums.

    delta_0(j) = pi(j) b_0(j)
    delta_t(j) = [max_i delta_{t-1}(i) A(i, j)] b_t(j),    and psi_t(j) is the i that gives that maximum

The best path ends at the largest delta_{T-1}, and is traced back through psi. Among equally good states the lowest
wins. Cost: K^2 additions a step.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.trellis.log_steps import transition_into


@interpretable(steps=lambda start, transitions, scores: 2 * scores.size * len(start))
@allocating_kernel
def viterbi(start: Floats, transitions: Floats, scores: Floats) -> tuple[Floats, Ints, Ints]:
    """log delta, (T, K); psi, (T, K); and the best path, (T,)."""
    steps, states = scores.shape
    log_delta = np.empty((steps, states))
    psi = np.zeros((steps, states), np.int64)

    for j in range(states):
        log_delta[0, j] = start[j] + scores[0, j]
    for t in range(1, steps):
        transition = transition_into(t, transitions)
        for j in range(states):
            best = -math.inf
            for i in range(states):
                candidate = log_delta[t - 1, i] + transition[i, j]
                if candidate > best:
                    best = candidate
                    psi[t, j] = i
            log_delta[t, j] = best + scores[t, j]

    path = np.empty(steps, np.int64)
    path[-1] = np.argmax(log_delta[-1])
    for t in range(steps - 1, 0, -1):
        path[t - 1] = psi[t, path[t]]
    return log_delta, psi, path
