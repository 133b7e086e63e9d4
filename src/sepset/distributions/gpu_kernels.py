"""Emission scores and statistics on the card. `x` is (steps, all columns), and `own` lists an emission's columns.

A scoring kernel adds to `scores`, (steps, K). A summing kernel fills each row of `out` from every len(out)-th step.
"""

import math
from typing import Any

from numba import cuda

from sepset.engines.trellis.gpu.passes import NEVER, gpu_kernel


@gpu_kernel
def score_diagonal(x: Any, own: Any, means: Any, scales: Any, log_norms: Any, scores: Any) -> None:
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t, k, total = cell // scores.shape[1], cell % scores.shape[1], 0.0
        for d in range(len(own)):
            if not math.isnan(x[t, own[d]]):
                z = (x[t, own[d]] - means[k, d]) * scales[k, d]
                total += log_norms[k, d] - z * z
        scores[t, k] += total


@gpu_kernel
def score_full(x: Any, own: Any, means: Any, whiteners: Any, log_norms: Any, scores: Any) -> None:
    """A row is wholly filled or wholly blank."""
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t, k = cell // scores.shape[1], cell % scores.shape[1]
        if not math.isnan(x[t, own[0]]):
            total = log_norms[k]
            for d in range(len(own)):
                z = 0.0
                for e in range(d + 1):
                    z += (x[t, own[e]] - means[k, e]) * whiteners[k, d, e]
                total -= z * z
            scores[t, k] += NEVER if math.isnan(total) else total


@gpu_kernel
def score_symbols(x: Any, own: Any, log_table: Any, scores: Any) -> None:
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t, k = cell // scores.shape[1], cell % scores.shape[1]
        if not math.isnan(x[t, own[0]]):
            scores[t, k] += log_table[int(x[t, own[0]]), k]


@gpu_kernel
def score_counts(x: Any, own: Any, rates: Any, log_rates: Any, scores: Any) -> None:
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t, k = cell // scores.shape[1], cell % scores.shape[1]
        for d in range(len(own)):
            count = x[t, own[d]]
            if not math.isnan(count):
                scores[t, k] += (count * log_rates[k, d] if count > 0 else 0.0) - rates[k, d] - math.lgamma(count + 1)


@gpu_kernel
def sum_moments(x: Any, own: Any, means: Any, gamma: Any, out: Any) -> None:
    """Each row is (3, K, D): the weighted sums of the powers 0, 1 and 2 about the means."""
    for cell in range(cuda.grid(1), len(out) * means.size, cuda.gridsize(1)):
        row, place = cell // means.size, cell % means.size
        k, d, mass, first, second = place // len(own), place % len(own), 0.0, 0.0, 0.0
        for t in range(row, len(x), len(out)):
            deviation = x[t, own[d]] - means[k, d]
            if not math.isnan(deviation):
                weighted = gamma[t, k] * deviation
                mass, first, second = mass + gamma[t, k], first + weighted, second + weighted * deviation
        out[row, place], out[row, means.size + place], out[row, 2 * means.size + place] = mass, first, second


@gpu_kernel
def sum_scatter(x: Any, own: Any, means: Any, gamma: Any, out: Any) -> None:
    """Each row is (K, D + 1, D + 1): the lower triangle of the weighted u u', for u = (1, x - mean)."""
    size = len(own) + 1
    for cell in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        row, place, total = cell // out.shape[1], cell % out.shape[1], 0.0
        k, d, e = place // (size * size), place // size % size, place % size
        for t in range(row, len(x) if e <= d else 0, len(out)):
            if not math.isnan(x[t, own[0]]):
                left = x[t, own[d - 1]] - means[k, d - 1] if d else 1.0
                total += gamma[t, k] * left * (x[t, own[e - 1]] - means[k, e - 1] if e else 1.0)
        out[row, place] = total


@gpu_kernel
def sum_symbols(x: Any, own: Any, gamma: Any, out: Any) -> None:
    """Each row is (symbols, K)."""
    states = gamma.shape[1]
    for cell in range(cuda.grid(1), len(out) * states, cuda.gridsize(1)):
        row, k = cell // states, cell % states
        for place in range(k, out.shape[1], states):
            out[row, place] = 0.0
        for t in range(row, len(x), len(out)):
            if not math.isnan(x[t, own[0]]):
                out[row, int(x[t, own[0]]) * states + k] += gamma[t, k]
