"""Mixtures. `scores` holds the log density of each of M components of each of K states, state by state."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import Lanes, lane_sum, load, maximum, spread, store, where


@inline
def _filled(x: Floats, t: int) -> Lanes:
    """1 where any cell of the row is filled."""
    found = spread(0.0)
    for d in range(x.shape[1]):
        found = where(load(x, t, d) == load(x, t, d), 1.0, found)
    return found


@inline
def _exponentiate(scores: Floats, t: int, log_weights: Floats, first: int) -> tuple[Lanes, Lanes]:
    """Replace one state's scores by their weighted densities over the largest. Returns its log, and their sum."""
    largest, mass = spread(-math.inf), spread(0.0)
    for m in range(len(log_weights)):
        largest = maximum(largest, load(scores, t, first + m) + log_weights[m])
    shift = where(largest > -math.inf, largest, 0.0)
    for m in range(len(log_weights)):
        weight = exp(load(scores, t, first + m) + log_weights[m] - shift)
        store(weight, scores, t, first + m)
        mass += weight
    return largest, maximum(mass, 1.0)


@kernel
def score(x: Floats, scores: Floats, log_weights: Floats, out: Floats) -> None:
    """out[t, k] = log sum_m exp(log_weights[k, m] + scores[t, k, m]). Spoils `scores`."""
    for t in range(len(x)):
        filled = _filled(x, t) > 0.0
        for k in range(len(log_weights)):
            largest, mass = _exponentiate(scores, t, log_weights[k], k * log_weights.shape[1])
            store(where(filled, largest + log(mass), 0.0), out, t, k)


@kernel
def share_out(x: Floats, scores: Floats, log_weights: Floats, weights: Floats, counts: Floats) -> None:
    """Replace the scores by each component's share of its state's weight, and add those to `counts`."""
    states, parts = log_weights.shape
    for t in range(len(x)):
        filled = _filled(x, t) > 0.0
        for k in range(states):
            scale = where(filled, load(weights, t, k), 0.0) / _exponentiate(scores, t, log_weights[k], k * parts)[1]
            for m in range(k * parts, (k + 1) * parts):
                store(load(scores, t, m) * scale, scores, t, m)
    for m in range(states * parts):
        total = spread(0.0)
        for t in range(len(x)):
            total += load(scores, t, m)
        counts[m // parts, m % parts] += lane_sum(total)
