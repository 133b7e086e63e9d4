"""The posterior of one step, and of two successive steps, from alpha and beta.

    gamma_t(i) = alpha_t(i) beta_t(i) / Z
    xi_t(i, j) = alpha_t(i) A(i, j) b_{t+1}(j) beta_{t+1}(j) / Z

Each sums to 1. So dividing by its own sum stands in for Z, and undoes whatever scaling alpha and beta have.
"""

import math

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel, subroutine
from sepset.engines.trellis.log_steps import subtract_largest, transition_into


@allocating_kernel
def state_posteriors(log_alpha: Floats, log_beta: Floats, gamma: Floats) -> None:
    """Fill `gamma`: (T, K)."""
    steps, states = log_alpha.shape
    for t in range(steps):
        for i in range(states):
            gamma[t, i] = log_alpha[t, i] + log_beta[t, i]
        _to_probabilities(gamma[t])


@allocating_kernel
def add_pair_posteriors(
    log_alpha: Floats, log_beta: Floats, transitions: Floats, scores: Floats, pairs: Floats
) -> None:
    """Add each xi_t to `pairs`, which is shaped as the transitions: at t + 1, or all to the one shared matrix."""
    steps, states = log_alpha.shape
    xi = np.empty(states * states)
    for t in range(steps - 1):
        transition = transition_into(t + 1, transitions)
        for i in range(states):
            for j in range(states):
                xi[i * states + j] = log_alpha[t, i] + transition[i, j] + scores[t + 1, j] + log_beta[t + 1, j]
        _to_probabilities(xi)

        total = transition_into(t + 1, pairs)
        for i in range(states):
            for j in range(states):
                total[i, j] += xi[i * states + j]


@subroutine
def _to_probabilities(values: Floats) -> None:
    """Turn logs of weights, not all of them -inf, into probabilities, in place."""
    subtract_largest(values)
    total = 0.0
    for k in range(len(values)):
        values[k] = math.exp(values[k])
        total += values[k]
    for k in range(len(values)):
        values[k] /= total
