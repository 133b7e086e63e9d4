"""Joining the pieces of cut sequences exactly, by the textbook's recursions on the chain of their transfer matrices.

Each kernel is launched with a block for each cut sequence, and a thread for each state. The arrays are those of
`GpuBatch`, and `transfers` is what `transfer_matrices` wrote.
"""

import math

from numba import cuda, float64

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.gpu.steps import best_source, combine, finite_shift, largest_of
from sepset.engines.trellis.gpu.toolchain import BLOCK_THREADS, device_function, gpu_kernel

_FOR_SUMS = True
_FOR_MAXIMA = False


@gpu_kernel
def join_sums(cut_sequences: Ints, transfers: Floats, entries: Floats, exits: Floats) -> None:
    """Give each piece its log alpha on entry and its log beta on exit, each relative to its largest entry."""
    shared = cuda.shared.array(BLOCK_THREADS, float64)
    carried = shared[: entries.shape[1]]
    first = cut_sequences[cuda.blockIdx.x, 0]
    stop = cut_sequences[cuda.blockIdx.x, 1]
    k = cuda.threadIdx.x

    carried[k] = 0.0 if k == 0 else -math.inf  # Any one state will do, as the rows of the first matrix are alike.
    for piece in range(first, stop):
        entries[piece, k] = _cross_piece(carried, transfers[piece, :, k], _FOR_SUMS)

    carried[k] = 0.0
    for piece in range(stop - 1, first - 1, -1):
        exits[piece, k] = _cross_piece(carried, transfers[piece, k, :], _FOR_SUMS)


@gpu_kernel
def join_maxima(cut_sequences: Ints, transfers: Floats, entries: Floats, exits: Floats) -> None:
    """Pin each piece's entry and exit to the states of one best path, so that pieces cannot break a tie differently."""
    shared = cuda.shared.array(BLOCK_THREADS, float64)
    carried = shared[: entries.shape[1]]
    first = cut_sequences[cuda.blockIdx.x, 0]
    stop = cut_sequences[cuda.blockIdx.x, 1]
    k = cuda.threadIdx.x

    carried[k] = 0.0 if k == 0 else -math.inf
    for piece in range(first, stop):
        entries[piece, k] = _cross_piece(carried, transfers[piece, :, k], _FOR_MAXIMA)
    cuda.syncthreads()
    if k == 0:
        _pin_best_path(first, stop, carried, transfers, entries, exits)


@device_function
def _cross_piece(carried: Floats, transfer: Floats, for_sums: bool) -> float:
    """Multiply the shared vector `carried` by a piece's matrix, of which this thread has its state's column or row.

    Returns this thread's entry of the vector as it was before, relative to the largest.
    """
    k = cuda.threadIdx.x
    cuda.syncthreads()
    shift = finite_shift(largest_of(carried))
    before = float(carried[k] - shift)
    after = -math.inf
    for other in range(len(carried)):
        after = combine(after, carried[other] - shift + transfer[other], for_sums)
    cuda.syncthreads()
    carried[k] = after
    return before


@device_function
def _pin_best_path(first: int, stop: int, final: Floats, transfers: Floats, entries: Floats, exits: Floats) -> None:
    """Trace back through the pieces from `final`, the log delta at the sequence's last step."""
    states = len(final)
    state = 0
    for k in range(states):
        if final[k] > final[state]:
            state = k
    for piece in range(stop - 1, first - 1, -1):
        source = best_source(entries[piece], transfers[piece, :, state])
        for k in range(states):
            entries[piece, k] = 0.0 if k == source else -math.inf
            exits[piece, k] = 0.0 if k == state else -math.inf
        state = source
