"""A transition matrix for each step, from a multinomial logit in each row."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import kernel


@kernel
def log_moves(intercepts: Floats, slopes: Floats, offsets: Floats, out: Floats) -> None:
    """out[t, i] = log softmax_j(intercepts[i, j] + slopes[i, j] . offsets[t]). Cost: K^2 exponentials a step."""
    states = len(intercepts)
    for t in range(len(offsets)):
        for i in range(states):
            largest, mass = -math.inf, 0.0
            for j in range(states):
                logit = 0.0
                for c in range(offsets.shape[1]):
                    logit += slopes[i, j, c] * offsets[t, c]
                out[t, i, j] = logit + intercepts[i, j]
                largest = max(largest, out[t, i, j])
            for j in range(states):
                out[t, i, j] -= largest
                mass += math.exp(out[t, i, j])
            log_mass = math.log(mass)
            for j in range(states):
                out[t, i, j] -= log_mass
