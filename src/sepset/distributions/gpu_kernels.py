"""Emission scores and statistics on the GPU. They stand apart from their kinds, as only this file imports CUDA.

`x` is (steps, all columns), and `columns` lists those that the emission reads. A scoring kernel adds to `scores`,
(steps, K). A summing kernel takes the states' `weights`, (steps, K), and fills each row of `partial_sums` from every
len(partial_sums)-th step; the caller adds the rows, so no two threads write to one cell.

Each thread takes every `cuda.gridsize(1)`-th cell of the output.
"""

import math

from numba import cuda

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.gpu.toolchain import gpu_kernel


@gpu_kernel
def score_diagonal(x: Floats, columns: Ints, means: Floats, scales: Floats, log_norms: Floats, scores: Floats) -> None:
    """Independent Gaussians: the sum over filled cells of log_norms[k, d] - ((x - means[k, d]) scales[k, d])^2."""
    n_states = scores.shape[1]
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t = cell // n_states
        k = cell % n_states
        total = 0.0
        for d in range(len(columns)):
            value = x[t, columns[d]]
            if not math.isnan(value):
                whitened = (value - means[k, d]) * scales[k, d]
                total += log_norms[k, d] - whitened * whitened
        scores[t, k] += total


@gpu_kernel
def score_full(x: Floats, columns: Ints, means: Floats, whiteners: Floats, log_norms: Floats, scores: Floats) -> None:
    """A Gaussian vector: log_norms[k] - |whiteners[k] (x - means[k])|^2. A row is wholly filled or wholly blank."""
    n_states = scores.shape[1]
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t = cell // n_states
        k = cell % n_states
        if not math.isnan(x[t, columns[0]]):
            total = log_norms[k]
            for d in range(len(columns)):
                whitened = 0.0
                for e in range(d + 1):
                    whitened += (x[t, columns[e]] - means[k, e]) * whiteners[k, d, e]
                total -= whitened * whitened
            # A value so far off that its terms overflow with both signs gives NaN.
            scores[t, k] += -math.inf if math.isnan(total) else total


@gpu_kernel
def score_symbols(x: Floats, columns: Ints, log_table: Floats, scores: Floats) -> None:
    """A categorical column: log_table[symbol, k]."""
    n_states = scores.shape[1]
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t = cell // n_states
        k = cell % n_states
        symbol = x[t, columns[0]]
        if not math.isnan(symbol):
            scores[t, k] += log_table[int(symbol), k]


@gpu_kernel
def score_counts(x: Floats, columns: Ints, rates: Floats, log_rates: Floats, scores: Floats) -> None:
    """Independent Poisson counts: the sum over filled cells of x log rates[k, d] - rates[k, d] - log x!."""
    n_states = scores.shape[1]
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t = cell // n_states
        k = cell % n_states
        for d in range(len(columns)):
            count = x[t, columns[d]]
            if not math.isnan(count):
                # At rate 0, a count of 0 is certain: 0 * -inf must not be formed.
                log_power = count * log_rates[k, d] if count > 0 else 0.0
                scores[t, k] += log_power - rates[k, d] - math.lgamma(count + 1)


@gpu_kernel
def sum_moments(x: Floats, columns: Ints, means: Floats, weights: Floats, partial_sums: Floats) -> None:
    """Each row is (3, K, D): the weighted sums of the powers 0, 1 and 2 about the means."""
    n_rows = len(partial_sums)
    for cell in range(cuda.grid(1), n_rows * means.size, cuda.gridsize(1)):
        row = cell // means.size
        place = cell % means.size
        k = place // len(columns)
        d = place % len(columns)
        total_weight = 0.0
        first = 0.0
        second = 0.0
        for t in range(row, len(x), n_rows):
            deviation = x[t, columns[d]] - means[k, d]
            if not math.isnan(deviation):
                weighted = weights[t, k] * deviation
                total_weight += weights[t, k]
                first += weighted
                second += weighted * deviation
        partial_sums[row, place] = total_weight
        partial_sums[row, means.size + place] = first
        partial_sums[row, 2 * means.size + place] = second


@gpu_kernel
def sum_scatter(x: Floats, columns: Ints, means: Floats, weights: Floats, partial_sums: Floats) -> None:
    """Each row is (K, D + 1, D + 1): the lower triangle of the weighted u u', for u = (1, x - mean)."""
    n_rows, row_size = partial_sums.shape
    side = len(columns) + 1
    for cell in range(cuda.grid(1), partial_sums.size, cuda.gridsize(1)):
        row = cell // row_size
        place = cell % row_size
        k = place // (side * side)
        d = place // side % side
        e = place % side
        total = 0.0
        if e <= d:
            for t in range(row, len(x), n_rows):
                if not math.isnan(x[t, columns[0]]):
                    u_d = x[t, columns[d - 1]] - means[k, d - 1] if d > 0 else 1.0
                    u_e = x[t, columns[e - 1]] - means[k, e - 1] if e > 0 else 1.0
                    total += weights[t, k] * u_d * u_e
        partial_sums[row, place] = total


@gpu_kernel
def sum_symbols(x: Floats, columns: Ints, weights: Floats, partial_sums: Floats) -> None:
    """Each row is (symbols, K): the weighted count of each symbol."""
    n_rows, row_size = partial_sums.shape
    n_states = weights.shape[1]
    for cell in range(cuda.grid(1), n_rows * n_states, cuda.gridsize(1)):
        row = cell // n_states
        k = cell % n_states
        for place in range(k, row_size, n_states):
            partial_sums[row, place] = 0.0
        for t in range(row, len(x), n_rows):
            symbol = x[t, columns[0]]
            if not math.isnan(symbol):
                partial_sums[row, int(symbol) * n_states + k] += weights[t, k]
