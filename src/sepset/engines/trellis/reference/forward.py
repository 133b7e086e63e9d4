"""The forward algorithm.

    alpha_0(j) = pi(j) b_0(j)
    alpha_t(j) = [sum_i alpha_{t-1}(i) A(i, j)] b_t(j)
    Z          = sum_j alpha_{T-1}(j)

Each alpha_t is divided by its sum, c_t. It is then the filtered distribution, which loses no precision as the sequence
grows, and Z is the product of the c_t. This is Rabiner's scaling, though his c_t is the reciprocal of ours.

Cost: K^2 exponentials a step.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel, subroutine
from sepset.engines.trellis.log_steps import normalise, transition_into
from sepset.engines.weights import log_sum


@allocating_kernel
def forward(start: Floats, transitions: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The log of the scaled alpha, (T, K), and log c_t, (T,)."""
    steps, states = scores.shape
    log_alpha = np.empty((steps, states))
    log_normalisers = np.empty(steps)
    terms = np.empty(states)

    log_normalisers[0] = first_step(start, scores[0], log_alpha[0])
    for t in range(1, steps):
        transition = transition_into(t, transitions)
        log_normalisers[t] = next_step(log_alpha[t - 1], transition, scores[t], log_alpha[t], terms)
    return log_alpha, log_normalisers


@subroutine
def first_step(start: Floats, scores: Floats, log_alpha: Floats) -> float:
    """Write the first step's scaled log alpha, and return log c_0."""
    for j in range(len(start)):
        log_alpha[j] = start[j] + scores[j]
    return normalise(log_alpha)


@subroutine
def next_step(previous: Floats, transition: Floats, scores: Floats, log_alpha: Floats, terms: Floats) -> float:
    """Write a step's scaled log alpha from the `previous` one, and return log c_t. `terms` is scratch space."""
    states = len(previous)
    for j in range(states):
        for i in range(states):
            terms[i] = previous[i] + transition[i, j]
        log_alpha[j] = log_sum(terms) + scores[j]
    return normalise(log_alpha)
