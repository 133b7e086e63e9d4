"""The probability of sequences of symbols, where each state of a chain shows one symbol and some steps are missing.

This is the forward recursion, in logs:

    alpha_t(j) = [state j shows the symbol at t, or that is missing] * sum over i of alpha_{t-1}(i) P(i, j).

Only the states that are still possible are kept. Where every step is seen that is a single state, so the cost is that
of the transitions out of the possible states, and not of the whole matrix.
"""

import math

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.graphs.rows import CompressedRows, entry_at

# Probabilities are multiplied, and a logarithm is taken only when one of them or their product is under this.
_LEAST_FACTOR = 1e-150


@interpretable(steps=lambda matrix, log_initial, states, *_: 5 * len(states))
@kernel
def score_seen_paths(
    matrix: CompressedRows, log_initial: Floats, states: Array, offsets: Ints, log_likelihoods: Floats
) -> None:
    """log P of each path whose every state is seen, so that each step is one entry of the matrix."""
    for sequence in range(len(log_likelihoods)):
        path = states[offsets[sequence] : offsets[sequence + 1]]
        total = log_initial[path[0]] if len(path) else 0.0
        product = 1.0
        for t in range(len(path) - 1):
            probability = entry_at(matrix, int(path[t]), int(path[t + 1]))
            if probability < _LEAST_FACTOR:
                total += math.log(probability)
            else:
                product *= probability
                if product < _LEAST_FACTOR:
                    total += math.log(product)
                    product = 1.0
        log_likelihoods[sequence] = total + math.log(product)


@inline
def _log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b))."""
    if a > -math.inf:
        return max(a, b) + math.log1p(math.exp(-abs(a - b)))
    return b


@interpretable(steps=lambda starts, targets, weights, symbol_of, initial, symbols, *_: len(targets) * len(symbols))
@allocating_kernel
def forward_over_possible_states(
    starts: Ints,
    targets: Ints,
    log_weights: Floats,
    symbol_of: Ints,
    log_initial: Floats,
    symbols: Ints,
    offsets: Ints,
    last_log_alpha: Floats,
) -> Floats:
    """log P of each sequence of `symbols`, in which -1 is a missing step.

    The matrix is in compressed rows: `starts`, `targets` and `log_weights`. A sequence that opens with symbol s opens
    in state s, with the probability that `log_initial` gives. `last_log_alpha` comes in as -inf, and gets
    log P(the last sequence, its final state).
    """
    n_states = len(symbol_of)
    log_likelihoods = np.zeros(len(offsets) - 1)
    # The possible states, and beside each its log alpha.
    possible = np.empty(n_states, np.int64)
    log_alpha = np.empty(n_states)
    n_possible = 0
    # The states that the next step reaches, and log alpha there by state, which is -inf between steps.
    reached = np.empty(n_states, np.int64)
    next_log_alpha = np.full(n_states, -math.inf)

    for sequence in range(len(log_likelihoods)):
        n_possible = 0
        first = offsets[sequence]
        stop = offsets[sequence + 1]
        if first == stop:
            continue

        if symbols[first] >= 0:
            possible[0] = symbols[first]
            log_alpha[0] = log_initial[symbols[first]]
            n_possible = 1
        else:
            n_possible = len(log_initial)
            for state in range(n_possible):
                possible[state] = state
                log_alpha[state] = log_initial[state]

        for t in range(first + 1, stop):
            symbol = symbols[t]
            n_reached = 0
            for k in range(n_possible):
                if log_alpha[k] == -math.inf:
                    continue
                for entry in range(starts[possible[k]], starts[possible[k] + 1]):
                    state = targets[entry]
                    if symbol < 0 or symbol_of[state] == symbol:
                        if next_log_alpha[state] == -math.inf:
                            reached[n_reached] = state
                            n_reached += 1
                        next_log_alpha[state] = _log_add(next_log_alpha[state], log_alpha[k] + log_weights[entry])
            n_possible = n_reached
            for k in range(n_possible):
                state = reached[k]
                possible[k] = state
                log_alpha[k] = next_log_alpha[state]
                next_log_alpha[state] = -math.inf

        log_likelihood = -math.inf
        for k in range(n_possible):
            log_likelihood = _log_add(log_likelihood, log_alpha[k])
        log_likelihoods[sequence] = log_likelihood

    for k in range(n_possible):
        last_log_alpha[possible[k]] = log_alpha[k]
    return log_likelihoods
