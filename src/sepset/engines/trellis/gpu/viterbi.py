"""The way back of Viterbi's algorithm. The way forward is `forward` with maxima for sums."""

from numba import cuda

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.gpu.pieces import FIRST_STEP, LENGTH
from sepset.engines.trellis.gpu.steps import best_source
from sepset.engines.trellis.gpu.toolchain import gpu_kernel


@gpu_kernel
def backtrace(
    pieces: Ints, log_matrix: Floats, exits: Floats, log_delta: Floats, path: Ints, piece_totals: Floats
) -> None:
    """Fill `path`, (steps,), and add its last step's score to each piece's total. Threads stride over the pieces."""
    for piece in range(cuda.grid(1), len(pieces), cuda.gridsize(1)):
        first = pieces[piece, FIRST_STEP]
        last = first + pieces[piece, LENGTH] - 1
        state = best_source(log_delta[last], exits[piece])
        piece_totals[piece] += log_delta[last, state] + exits[piece, state]
        path[last] = state
        for step in range(last - 1, first - 1, -1):
            state = best_source(log_delta[step], log_matrix[:, state])
            path[step] = state
