"""The per-step scores of a trellis, and the statistics that go with them.

An HMM's scores are log densities, which are best computed a block at a time and never stored whole. So a trellis does
not hold an array of scores: it asks for them in the form that its back end works on, and hands the posterior back in
the same form.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats, aligned
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.layout import pack, unpack
from sepset.engines.trellis.stretches import pack_stretch, stretch_rows, unpack_in_tiles, unpack_stretch

_MANY_STATES = 384  # from which a row of a stretch outgrows the nearest cache


class StepScores(ABC):
    """score_t(k) for each step of a batch and each of K states. Statistics are any sums that are linear in gamma."""

    batch: SequenceBatch

    # For the reference back end, on arrays with a row for each step.

    @abstractmethod
    def flat(self) -> Floats:
        """All the scores: (steps, K or more). Columns past K are padding."""

    @abstractmethod
    def statistics(self, gamma: Floats) -> Floats:
        """The statistics of all steps, given gamma: (steps, K)."""

    # For back ends that take sequences in turn, on consecutive steps. Different threads make these calls at once.

    @abstractmethod
    def score_stretch(self, first: int, stop: int, out: Floats) -> None:
        """Fill `out`, (rows, K, LANES), with the scores of these steps, laid out as `stretches.py` says."""

    def score_rows(self, first: int, out: Floats) -> None:
        """Fill K columns of `out`, (steps, K or more), with the scores of the steps from `first` on."""
        rows = stretch_rows(len(out))
        stretch = aligned(rows * self.batch.states * LANES).reshape(rows, -1, LANES)
        self.score_stretch(first, first + len(out), stretch)
        copy = unpack_in_tiles if self.batch.states >= _MANY_STATES and out.flags.c_contiguous else unpack_stretch
        copy(stretch, out)

    @abstractmethod
    def add_stretch(self, first: int, gamma: Floats, total: Floats) -> None:
        """Add the statistics of the steps from `first` on to one of `empty_totals`. `gamma` is (steps, K or more)."""

    # For the lanes, on the blocks of `batch.layout`. Different threads make these calls at once.

    @abstractmethod
    def score_block(self, index: int, out: Floats) -> None:
        """Fill `out`, (rows, K, LANES), with a block's scores. What stands where there is no step is ignored."""

    @abstractmethod
    def empty_totals(self, count: int) -> Sequence[Floats]:
        """An array for each of `count` threads to add its blocks' statistics to."""

    @abstractmethod
    def add_block(self, index: int, gamma: Floats, total: Floats) -> None:
        """Add the statistics of a block to `total`, given its gamma: (rows, K, LANES)."""

    @abstractmethod
    def sum_totals(self, totals: Sequence[Floats]) -> Floats:
        """The statistics of all steps, from the threads' totals."""


class ArrayScores(StepScores):
    """Scores that are already an array, as a CRF's are. Their statistics are gamma itself, in an array of that shape.

    With `overwrite`, gamma takes the place of the scores, which saves a learner that much memory traffic.
    """

    def __init__(self, batch: SequenceBatch, values: Floats, *, overwrite: bool = False) -> None:
        self.batch = batch
        self._values = values
        self._overwrite = overwrite

    def flat(self) -> Floats:
        return self._values

    def statistics(self, gamma: Floats) -> Floats:
        padded = self._array_for_gamma()
        padded[:, : self.batch.states] = gamma
        return padded

    def score_stretch(self, first: int, stop: int, out: Floats) -> None:
        pack_stretch(self._values[first:stop], 0.0, out)

    def add_stretch(self, first: int, gamma: Floats, total: Floats) -> None:
        total[first : first + len(gamma), : self.batch.states] = gamma[:, : self.batch.states]

    def score_block(self, index: int, out: Floats) -> None:
        pack(self._values, self.batch.layout.blocks[index], out)

    def empty_totals(self, count: int) -> Sequence[Floats]:
        # No two blocks share a step, so the threads can share one array.
        return [self._array_for_gamma()] * count

    def add_block(self, index: int, gamma: Floats, total: Floats) -> None:
        unpack(gamma, self.batch.layout.blocks[index], total)

    def sum_totals(self, totals: Sequence[Floats]) -> Floats:
        return totals[0]

    def _array_for_gamma(self) -> Floats:
        if self._overwrite:
            return self._values
        return np.zeros(self._values.shape)
