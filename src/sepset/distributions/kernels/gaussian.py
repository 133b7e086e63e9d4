"""Gaussians. Moments are taken about each state's current mean, so a large offset costs no precision."""

import math

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel, inline, kernel
from sepset.core.jit.lanes import LANES, Mask, lane_sum, load, spread, store, where

_ROWS_IN_CACHE = 48


@inline
def _complete(x: Floats, t: int) -> Mask:
    probe = spread(0.0)
    for d in range(x.shape[1]):
        probe += load(x, t, d) * 0.0
    complete: Mask = probe == 0.0
    return complete


@inline
def _no_blanks(x: Floats, start: int, stop: int) -> bool:
    probe = spread(0.0)
    for t in range(start, stop):
        for d in range(x.shape[1]):
            probe += load(x, t, d) * 0.0
    return lane_sum(probe) == 0.0


@kernel
def score_diagonal(x: Floats, means: Floats, scales: Floats, log_norms: Floats, out: Floats) -> None:
    """out[t, k] = sum_d log_norms[k, d] - ((x[t, d] - means[k, d]) scales[k, d])^2, over filled cells."""
    states, columns = means.shape
    for start in range(0, len(x), _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, len(x))
        if _no_blanks(x, start, stop):
            for k in range(states):
                log_norm = 0.0
                for d in range(columns):
                    log_norm += log_norms[k, d]
                for t in range(start, stop, 2):
                    u = min(t + 1, stop - 1)  # Two rows at a time share the loads of the parameters.
                    first = second = spread(log_norm)
                    for d in range(columns):
                        y, z = (
                            (load(x, t, d) - means[k, d]) * scales[k, d],
                            (load(x, u, d) - means[k, d]) * scales[k, d],
                        )
                        first, second = first - y * y, second - z * z
                    store(first, out, t, k)
                    store(second, out, u, k)
            continue
        for t in range(start, stop):
            for k in range(states):
                total = spread(0.0)
                for d in range(columns):
                    value = load(x, t, d)
                    z = (value - means[k, d]) * scales[k, d]
                    total = where(value == value, total + (log_norms[k, d] - z * z), total)
                store(total, out, t, k)


@kernel
def add_moments(x: Floats, weights: Floats, means: Floats, moments: Floats) -> None:
    """moments[n, k, d] += sum_t weights[t, k] (x[t, d] - means[k, d])^n, for n = 0, 1, 2."""
    states, columns = means.shape
    for start in range(0, len(x), _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, len(x))
        blanks = not _no_blanks(x, start, stop)
        for k in range(states):
            for d in range(columns):
                mass = first = second = spread(0.0)
                for t in range(start, stop):
                    deviation, weight = load(x, t, d) - means[k, d], load(weights, t, k)
                    if blanks:
                        filled = deviation == deviation
                        deviation, weight = where(filled, deviation, 0.0), where(filled, weight, 0.0)
                    weighted = weight * deviation
                    mass, first, second = mass + weight, first + weighted, second + weighted * deviation
                moments[0, k, d] += lane_sum(mass)
                moments[1, k, d] += lane_sum(first)
                moments[2, k, d] += lane_sum(second)


@allocating_kernel
def score_full(x: Floats, means: Floats, whiteners: Floats, log_norms: Floats, out: Floats) -> None:
    """out[t, k] = log_norms[k] - |whiteners[k] (x[t] - means[k])|^2, for lower triangular whiteners.

    A row with any blank scores 0.
    """
    states, columns = means.shape
    deviations = np.empty((columns, LANES))
    for t in range(len(x)):
        complete = _complete(x, t)
        for k in range(states):
            total = spread(log_norms[k])
            for d in range(columns):
                deviation = load(x, t, d) - means[k, d]
                store(deviation, deviations, d)
                z = deviation * whiteners[k, d, d]
                for e in range(d):
                    z += load(deviations, e) * whiteners[k, d, e]
                total -= z * z
            store(where(complete, where(total == total, total, -math.inf), 0.0), out, t, k)


@allocating_kernel
def add_scatter(x: Floats, weights: Floats, means: Floats, scatter: Floats) -> None:
    """scatter[k] += the lower triangle of sum_t weights[t, k] u u', with u = (1, x[t] - means[k]).

    Rows with any blank are left out.
    """
    states, columns = means.shape
    plain, weighted = np.empty((columns + 1, 16, LANES)), np.empty((columns + 1, 16, LANES))
    for start in range(0, len(x), 16):
        rows = min(16, len(x) - start)
        for k in range(states):
            for t in range(rows):
                complete = _complete(x, start + t)
                weight = where(complete, load(weights, start + t, k), 0.0)
                store(1.0, plain, 0, t)
                store(weight, weighted, 0, t)
                for d in range(columns):
                    deviation = where(complete, load(x, start + t, d) - means[k, d], 0.0)
                    store(deviation, plain, d + 1, t)
                    store(deviation * weight, weighted, d + 1, t)
            for d in range(columns + 1):
                for e in range(d + 1):
                    total = spread(0.0)
                    for t in range(rows):
                        total += load(weighted, d, t) * load(plain, e, t)
                    scatter[k, d, e] += lane_sum(total)
