"""Drawing paths from the posterior, by filtering forward and sampling backward.

    P(y_{T-1} = i)           is in proportion to  alpha_{T-1}(i)
    P(y_t = i | y_{t+1} = j) is in proportion to  alpha_t(i) A(i, j)

Cost, after the forward pass: K exponentials for each step of each path.
"""

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.trellis.log_steps import transition_into
from sepset.engines.weights import pick


@allocating_kernel
def sample_backward(log_alpha: Floats, transitions: Floats, uniforms: Floats, path: Ints) -> None:
    """Fill `path`, (T,), by one draw for each of `uniforms`, (T,)."""
    steps, states = log_alpha.shape
    log_weights = np.empty(states)

    for i in range(states):
        log_weights[i] = log_alpha[-1, i]
    path[-1] = pick(log_weights, True, uniforms[-1])
    for t in range(steps - 2, -1, -1):
        transition = transition_into(t + 1, transitions)
        for i in range(states):
            log_weights[i] = log_alpha[t, i] + transition[i, path[t + 1]]
        path[t] = pick(log_weights, True, uniforms[t])
