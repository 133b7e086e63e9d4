"""The forward algorithm, with a thread for each piece and state.

    predicted_t(j) = sum_i alpha_{t-1}(i) A(i, j)
    alpha_t(j)     = predicted_t(j) exp(score_t(j)) / c_t,    log Z = sum_t log c_t

A thread cannot know c_t until the others have finished step t. So turn t of a loop normalises step t - 1 and then
predicts step t, and a piece of T steps takes T + 1 turns. A predicted weight under `NEAR_UNDERFLOW` is summed again in
logs. Without `for_sums`, maxima take the place of sums, and this is the forward half of Viterbi's algorithm.

Both kernels are launched by `launch_by_state`. `start` has the start scores, `matrix` is A with no entry above 1, and
`log_matrix` is its log.
"""

import math
from typing import NamedTuple

from numba import cuda, float64

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.gpu.pieces import FIRST_STEP, LENGTH, OPENS_SEQUENCE
from sepset.engines.trellis.gpu.steps import combine, finite_shift, largest_of, longest_piece
from sepset.engines.trellis.gpu.toolchain import BLOCK_THREADS, device_function, gpu_kernel
from sepset.engines.trellis.lanes.forward import NEAR_UNDERFLOW

_IDLE = -1  # the length for a thread that has no piece, and only keeps the barriers


class _Turn(NamedTuple):
    """What one turn of the loop gives the thread of state j."""

    log_normaliser: float  # log c of the step that it normalised
    log_filtered: float  # log alpha(j) at that step
    log_predicted: float  # log predicted(j) at the next


@gpu_kernel
def forward(
    pieces: Ints,
    start: Floats,
    matrix: Floats,
    log_matrix: Floats,
    entries: Floats,
    scores: Floats,
    log_filtered: Floats,
    piece_totals: Floats,
    for_sums: bool,
) -> None:
    """Fill `log_filtered`, (steps, K), and write each piece's sum of log c_t. A job is a piece.

    The scores are replaced by the log of the predicted distribution, for the backward pass.
    """
    shared_logs = cuda.shared.array(BLOCK_THREADS, float64)  # The simulator tells shared arrays apart by their lines.
    shared_weights = cuda.shared.array(BLOCK_THREADS, float64)
    states = len(start)
    first_cell = cuda.threadIdx.y * states
    log_alpha = shared_logs[first_cell : first_cell + states]
    alpha = shared_weights[first_cell : first_cell + states]

    j = cuda.threadIdx.x
    first_job = cuda.blockIdx.x * cuda.blockDim.y
    job = first_job + cuda.threadIdx.y
    piece = min(job, len(pieces) - 1)
    top = pieces[piece, FIRST_STEP]
    length = pieces[piece, LENGTH] if job < len(pieces) else _IDLE

    log_alpha[j] = entries[piece, j]
    total = 0.0
    for t in range(longest_piece(pieces, first_job, first_job + cuda.blockDim.y) + 1):
        # A step's scores are taken relative to their largest. It is read before any thread can overwrite them.
        level = finite_shift(largest_of(scores[top + t])) if t < length else 0.0
        turn = _take_turn(log_alpha, alpha, matrix, log_matrix, t < length, for_sums)
        is_first_step = t == 0 and pieces[piece, OPENS_SEQUENCE] > 0
        log_predicted = start[j] if is_first_step else turn.log_predicted
        if 0 < t <= length:
            total += turn.log_normaliser
            log_filtered[top + t - 1, j] = turn.log_filtered
        if t < length:
            total += level
            log_alpha[j] = log_predicted + (scores[top + t, j] - level)
            scores[top + t, j] = log_predicted
        if t == length and j == 0:
            piece_totals[piece] = total


@gpu_kernel
def transfer_matrices(
    pieces: Ints, start: Floats, matrix: Floats, log_matrix: Floats, scores: Floats, transfers: Floats, for_sums: bool
) -> None:
    """Fill `transfers`, (pieces, K, K), by a forward pass from each state. A job is a piece and such a state.

    Entry (i, j) is the log weight of the paths through a piece, from state i at the step before it to state j at its
    last. For a piece that opens a sequence, all rows are alike.
    """
    shared_logs = cuda.shared.array(BLOCK_THREADS, float64)
    shared_weights = cuda.shared.array(BLOCK_THREADS, float64)
    states = len(start)
    first_cell = cuda.threadIdx.y * states
    log_alpha = shared_logs[first_cell : first_cell + states]
    alpha = shared_weights[first_cell : first_cell + states]

    j = cuda.threadIdx.x
    first_job = cuda.blockIdx.x * cuda.blockDim.y
    last_job = first_job + cuda.blockDim.y - 1
    job = first_job + cuda.threadIdx.y
    i = job % states
    piece = min(job // states, len(pieces) - 1)
    top = pieces[piece, FIRST_STEP]
    length = pieces[piece, LENGTH] if job // states < len(pieces) else _IDLE

    log_alpha[j] = 0.0 if j == i else -math.inf
    total = 0.0
    for t in range(longest_piece(pieces, first_job // states, last_job // states + 1) + 1):
        turn = _take_turn(log_alpha, alpha, matrix, log_matrix, t < length, for_sums)
        is_first_step = t == 0 and pieces[piece, OPENS_SEQUENCE] > 0
        log_predicted = start[j] if is_first_step else turn.log_predicted
        if 0 < t <= length:
            total += turn.log_normaliser
        if t < length:
            level = finite_shift(largest_of(scores[top + t]))
            total += level
            log_alpha[j] = log_predicted + (scores[top + t, j] - level)
        if t == length:
            transfers[piece, i, j] = total + turn.log_filtered


@device_function
def _take_turn(
    log_alpha: Floats, alpha: Floats, matrix: Floats, log_matrix: Floats, has_next_step: bool, for_sums: bool
) -> _Turn:
    """Normalise one step and predict the next, for this thread's state j. All threads of a block call it together.

    `log_alpha` holds the step's logs before normalising, and may be overwritten on return. `alpha` is scratch space.
    """
    states = len(log_alpha)
    j = cuda.threadIdx.x
    cuda.syncthreads()
    largest = largest_of(log_alpha)
    shift = finite_shift(largest)
    alpha[j] = math.exp(log_alpha[j] - shift)
    cuda.syncthreads()

    total = 0.0
    predicted = 0.0
    if for_sums:
        for i in range(states):
            total += alpha[i]
            predicted += alpha[i] * matrix[i, j]
    log_total = math.log(total) if total > 0 else 0.0
    log_filtered = (log_alpha[j] - shift) - log_total

    log_predicted = -math.inf
    if predicted >= NEAR_UNDERFLOW:
        log_predicted = math.log(predicted / total)
    elif has_next_step:
        # An underflowing state; or any state for Viterbi, which works in logs throughout.
        for i in range(states):
            term = (log_alpha[i] - shift) - log_total + log_matrix[i, j]
            log_predicted = combine(log_predicted, term, for_sums)
    cuda.syncthreads()
    return _Turn(largest + log_total, log_filtered, log_predicted)
