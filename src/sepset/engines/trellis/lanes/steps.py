"""What the recursions share."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import Lanes, load, maximum, spread, store, where
from sepset.engines.trellis.lanes.workspace import Workspace

# The values of `for_sums`. Kernels pass these names, as a constant passed by keyword is compiled for separately.
FOR_SUMS = True  # the forward algorithm will follow
FOR_MAXIMA = False  # Viterbi's will


@inline
def finite_shift(largest: Lanes) -> Lanes:
    """What to subtract from logs whose largest is `largest`: 0 where nothing is possible, as -inf - -inf is NaN."""
    return where(largest > -math.inf, largest, 0.0)


@subroutine
def level_scores(scores: Floats, lengths: Lanes, overlaps: Lanes, work: Workspace, for_sums: bool) -> Lanes:
    """Subtract from each row of a group's scores its largest, so that exp cannot overflow. Returns the sum of those.

    Each row's shift starts its entry of `work.log_normalisers`. Overlap rows and padding score 0 in every state.
    `for_sums` fills `work.exp_scores` too.
    """
    total_shift = spread(0.0)
    for t in range(scores.shape[0]):
        is_scored = (t < lengths) & (overlaps <= t)
        largest = load(scores, t, 0)
        for k in range(1, scores.shape[1]):
            largest = maximum(largest, load(scores, t, k))
        shift = where(is_scored, finite_shift(largest), 0.0)
        store(shift, work.log_normalisers, t)
        total_shift += shift
        for k in range(scores.shape[1]):
            score = where(is_scored, load(scores, t, k) - shift, 0.0)
            store(score, scores, t, k)
            if for_sums:
                store(exp(score), work.exp_scores, t, k)
    return total_shift


@subroutine
def normalise(logs: Floats, states: int, probabilities: Floats) -> Lanes:
    """Shift `logs` in place until their exponentials sum to 1, write those to `probabilities`, and return the shift.

    Where all are -inf they stay, the probabilities are 0, and the shift is -inf.
    """
    largest = load(logs, 0)
    for k in range(1, states):
        largest = maximum(largest, load(logs, k))
    shift = finite_shift(largest)

    total = spread(0.0)
    for k in range(states):
        weight = exp(load(logs, k) - shift)
        store(weight, probabilities, k)
        total += weight
    total = maximum(total, 1.0)  # It is less only where nothing is possible.

    log_total = log(total)
    scale = 1.0 / total
    for k in range(states):
        store((load(logs, k) - shift) - log_total, logs, k)
        store(load(probabilities, k) * scale, probabilities, k)
    return largest + log_total


@inline
def best_state(delta: Floats, onward: Floats, states: int) -> tuple[Lanes, Lanes]:
    """The argmax and the max over k of delta[k] + onward[k]."""
    state = spread(0.0)
    largest = load(delta, 0) + load(onward, 0)
    for k in range(1, states):
        value = load(delta, k) + load(onward, k)
        state = where(value > largest, k, state)
        largest = maximum(largest, value)
    return state, largest


@kernel
def rescale_rows(probabilities: Floats) -> None:
    """Make each distribution of a block, (rows, K, LANES), sum to 1. One that is all 0 stays so."""
    for t in range(len(probabilities)):
        total = spread(0.0)
        for k in range(probabilities.shape[1]):
            total += load(probabilities, t, k)
        total = where(total > 0.0, total, 1.0)
        for k in range(probabilities.shape[1]):
            store(load(probabilities, t, k) / total, probabilities, t, k)
