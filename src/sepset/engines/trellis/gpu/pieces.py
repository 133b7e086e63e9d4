"""A batch of whole sequences, cut into pieces that the GPU runs side by side."""

import numpy as np

from sepset.core.arrays import Ints, offsets_of
from sepset.engines.trellis.gpu.toolchain import DeviceArray, upload

# The columns of `GpuBatch.pieces`.
FIRST_STEP = 0  # counted within the batch
LENGTH = 1
OPENS_SEQUENCE = 2  # 1 for the first piece of a sequence, and 0 for one that continues another

_THREADS_TO_FILL = 200_000  # as many as keep a large GPU busy
_USUAL_PIECE_ROWS = 512


def piece_rows(steps: int, states: int) -> int:
    """The most steps in a piece, for a batch of so many steps.

    Cutting costs K forward passes more, so it pays only where the GPU would otherwise stand idle.
    """
    # With two rows a state, a piece's transfer matrix is smaller than its scores.
    rows = max(_USUAL_PIECE_ROWS, 2 * states)
    if steps * states > _USUAL_PIECE_ROWS * _THREADS_TO_FILL:
        relative_cost = 2 + states / 2
        rows = max(rows, int(steps * states * relative_cost / _THREADS_TO_FILL))
    return rows


class GpuBatch:
    """Some successive sequences, of the given lengths, not all of them empty.

    They are taken longest first, so the pieces of those that are cut come before all others.
    """

    sequences: slice  # of all the sequences
    steps: slice  # of all the steps
    n_steps: int
    sequence_of: Ints  # the sequence of each piece, counted within the batch
    cut_pieces: int  # how many pieces the cut sequences make
    pieces: DeviceArray  # (pieces, 3): see the columns above
    cut_sequences: DeviceArray | None  # (cut sequences, 2): the first piece of each, and one past its last
    entries: DeviceArray  # (pieces, K): log alpha at the step before a piece; unused if it opens a sequence
    exits: DeviceArray  # (pieces, K): log beta at a piece's last step; it stays 0 where a sequence runs whole

    def __init__(self, lengths: Ints, states: int, first_sequence: int, first_step: int) -> None:
        self.n_steps = int(lengths.sum())
        self.sequences = slice(first_sequence, first_sequence + len(lengths))
        self.steps = slice(first_step, first_step + self.n_steps)

        order = np.argsort(-lengths, kind="stable")
        piece_counts = -(-lengths[order] // piece_rows(self.n_steps, states))
        first_piece = offsets_of(piece_counts)
        self.sequence_of = np.repeat(order, piece_counts)

        # Each piece is the `rank`-th of `parts` equal parts of its sequence.
        rank = np.arange(first_piece[-1]) - np.repeat(first_piece[:-1], piece_counts)
        parts = np.repeat(piece_counts, piece_counts)
        start = lengths[self.sequence_of] * rank // parts
        stop = lengths[self.sequence_of] * (rank + 1) // parts
        first_steps = offsets_of(lengths)[self.sequence_of] + start
        self.pieces = upload(np.column_stack([first_steps, stop - start, rank == 0]))

        n_cut = int((piece_counts > 1).sum())
        self.cut_pieces = int(first_piece[n_cut])
        self.cut_sequences = None
        if n_cut > 0:
            self.cut_sequences = upload(np.column_stack([first_piece[:n_cut], first_piece[1 : n_cut + 1]]))
        self.entries = upload(np.zeros((len(rank), states)))
        self.exits = upload(np.zeros((len(rank), states)))
