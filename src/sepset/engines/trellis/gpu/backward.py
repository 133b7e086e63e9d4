"""The backward pass, which turns filtered distributions into smoothed ones, with a thread for each piece and state.

    ratio_t(j) = gamma_t(j) / predicted_t(j)
    xi_t(i, j) = alpha_t(i) A(i, j) ratio_{t+1}(j)
    gamma_t(i) = sum_j xi_t(i, j)

The ratio of an underflowing state could overflow, so its log is passed instead.

The counts of a piece are a (K + 1, K) matrix: the sum of xi over the transitions into its steps, and then gamma at its
first step if it opens a sequence.
"""

import math
from functools import cache

from numba import cuda, float64

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.gpu.pieces import FIRST_STEP, LENGTH, OPENS_SEQUENCE
from sepset.engines.trellis.gpu.steps import finite_shift, log_add, longest_piece
from sepset.engines.trellis.gpu.toolchain import BLOCK_THREADS, GpuKernel, device_function, gpu_kernel
from sepset.engines.trellis.lanes.forward import NEAR_UNDERFLOW

_IN_LOGS = -1.0  # stands for a ratio whose log is to be used
_CAPACITY_FACTOR = 4


def backward_kernel(states: int) -> GpuKernel:
    """The kernel for so many states, to be launched by `launch_by_state`. A job is a piece.

    A thread keeps its row of the counts in a local array, whose size is fixed on compiling. So there is one kernel for
    up to 4 states, one for up to 16, and so on.
    """
    capacity = _CAPACITY_FACTOR
    while capacity < states:
        capacity *= _CAPACITY_FACTOR
    return _kernel_with_capacity(capacity)


@cache
def _kernel_with_capacity(capacity: int) -> GpuKernel:
    @gpu_kernel
    def backward(
        pieces: Ints,
        matrix: Floats,
        log_matrix: Floats,
        entries: Floats,
        exits: Floats,
        log_predicted: Floats,
        distributions: Floats,
        counts: Floats,
    ) -> None:
        """Replace the log filtered `distributions` by gamma, and fill `counts`: (pieces, K + 1, K)."""
        shared_ratios = cuda.shared.array(BLOCK_THREADS, float64)
        shared_log_ratios = cuda.shared.array(BLOCK_THREADS, float64)
        states = len(matrix)
        first_cell = cuda.threadIdx.y * states
        ratios = shared_ratios[first_cell : first_cell + states]
        log_ratios = shared_log_ratios[first_cell : first_cell + states]
        pair_counts = cuda.local.array(capacity, float64)
        for j in range(states):
            pair_counts[j] = 0.0

        i = cuda.threadIdx.x
        first_job = cuda.blockIdx.x * cuda.blockDim.y
        job = first_job + cuda.threadIdx.y
        is_busy = job < len(pieces)
        piece = min(job, len(pieces) - 1)
        top = pieces[piece, FIRST_STEP]
        opens_sequence = pieces[piece, OPENS_SEQUENCE] > 0
        length = 0
        gamma = 0.0
        log_entry = 0.0
        if is_busy:
            length = pieces[piece, LENGTH]
            gamma = _last_gamma(distributions[top + length - 1], exits[piece], i)
            log_entry = _normalised_log(entries[piece], i)

        for turn in range(longest_piece(pieces, first_job, first_job + cuda.blockDim.y)):
            t = length - 1 - turn
            has_previous_step = t > 0 or (t == 0 and not opens_sequence)
            cuda.syncthreads()
            if t >= 0:
                distributions[top + t, i] = gamma
            if t == 0:
                counts[piece, states, i] = gamma if opens_sequence else 0.0
            if has_previous_step:
                ratios[i], log_ratios[i] = _ratio(gamma, log_predicted[top + t, i])
            cuda.syncthreads()
            if has_previous_step:
                log_alpha = distributions[top + t - 1, i] if t > 0 else log_entry
                gamma = _step_back(log_alpha, matrix[i], log_matrix[i], ratios, log_ratios, pair_counts)

        if is_busy:
            for j in range(states):
                counts[piece, i, j] = pair_counts[j]

    return backward


@device_function
def _last_gamma(log_alpha: Floats, log_beta: Floats, i: int) -> float:
    """gamma(i) at a piece's last step; 0 if its sequence is impossible."""
    log_total = -math.inf
    for k in range(len(log_alpha)):
        log_total = log_add(log_total, log_alpha[k] + log_beta[k])
    return math.exp(log_alpha[i] + log_beta[i] - finite_shift(log_total))


@device_function
def _normalised_log(logs: Floats, i: int) -> float:
    """The log of entry i's share of a vector that is given in logs."""
    log_total = -math.inf
    for k in range(len(logs)):
        log_total = log_add(log_total, logs[k])
    return float(logs[i] - finite_shift(log_total))


@device_function
def _ratio(gamma: float, log_predicted: float) -> tuple[float, float]:
    """gamma / predicted, and 0; or for an underflowing state, `_IN_LOGS` and the log of that ratio."""
    predicted = math.exp(log_predicted)
    if predicted >= NEAR_UNDERFLOW:
        return gamma / predicted, 0.0
    if gamma > 0:
        return _IN_LOGS, math.log(gamma) - log_predicted
    return 0.0, 0.0


@device_function
def _step_back(
    log_alpha: float, row: Floats, log_row: Floats, ratios: Floats, log_ratios: Floats, pair_counts: Floats
) -> float:
    """Add xi(i, .) to `pair_counts` and return gamma(i), given log alpha(i) and row i of A."""
    alpha = math.exp(log_alpha)
    gamma = 0.0
    for j in range(len(ratios)):
        if ratios[j] == _IN_LOGS:
            log_xi = log_alpha + log_row[j] + log_ratios[j]
            xi = math.exp(log_xi)
        else:
            xi = alpha * row[j] * ratios[j]
        pair_counts[j] += xi
        gamma += xi
    return gamma


@gpu_kernel
def apply_weights(pieces: Ints, piece_weights: Floats, gamma: Floats, counts: Floats) -> None:
    """Multiply each piece's gamma and counts by its weight. Threads stride over the pairs of a piece and a state."""
    states = gamma.shape[1]
    for item in range(cuda.grid(1), len(pieces) * states, cuda.gridsize(1)):
        piece = item // states
        k = item % states
        weight = piece_weights[piece]
        first = pieces[piece, FIRST_STEP]
        for step in range(first, first + pieces[piece, LENGTH]):
            gamma[step, k] *= weight
        for row in range(states + 1):
            counts[piece, row, k] *= weight
