"""The backward algorithm.

    beta_{T-1}(i) = 1
    beta_t(i)     = sum_j A(i, j) b_{t+1}(j) beta_{t+1}(j)

Each beta_t is divided by its largest entry, d_t, so that it loses no precision as the sequence grows. The textbook's
beta_t is the scaled one times d_t d_{t+1} ... d_{T-1}. Cost: K^2 exponentials a step.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel
from sepset.engines.trellis.log_steps import subtract_largest, transition_into
from sepset.engines.weights import log_sum


@allocating_kernel
def backward(transitions: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The log of the scaled beta, (T, K), and log d_t, (T,)."""
    steps, states = scores.shape
    log_beta = np.zeros((steps, states))
    log_scales = np.zeros(steps)
    terms = np.empty(states)

    for t in range(steps - 2, -1, -1):
        transition = transition_into(t + 1, transitions)
        for i in range(states):
            for j in range(states):
                terms[j] = transition[i, j] + scores[t + 1, j] + log_beta[t + 1, j]
            log_beta[t, i] = log_sum(terms)
        log_scales[t] = subtract_largest(log_beta[t])
    return log_beta, log_scales
