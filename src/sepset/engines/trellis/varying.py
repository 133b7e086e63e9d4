"""A trellis with a transition matrix for each step, behind the calls of `Trellis`. It holds them all in memory."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.threads import parallel_map
from sepset.engines.trellis import paths
from sepset.engines.trellis.lattice import Lattice

_SHARD = 1 << 16  # steps times states squared


class Varying:
    def __init__(self, lattice: Lattice) -> None:
        self._lattice, self._offsets = lattice, lattice.layout.offsets

    def _run(self, call: Callable[[Ints], Floats]) -> Floats:
        cost = self._offsets[:-1] * self._lattice.moves.shape[-1] ** 2 // _SHARD
        cuts = [0, *(np.flatnonzero(np.diff(cost)) + 1).tolist(), len(cost)]
        return np.concatenate(parallel_map(call, [self._offsets[a : b + 1] for a, b in pairwise(cuts)]))

    def expectations(self) -> tuple[Floats, Floats, Floats]:
        """log Z, gamma, and xi for the move into each step."""
        scores, moves = self._lattice.scores, self._lattice.moves
        gamma, xi = np.zeros(scores.shape), np.zeros(moves.shape)
        return self._run(lambda offsets: paths.smooth_paths(scores, moves, offsets, gamma, xi)), gamma, xi

    def log_filter(self) -> tuple[Floats, Floats]:
        scores, moves = self._lattice.scores, self._lattice.moves
        laws, gains = np.full(scores.shape, -np.inf), np.full(len(scores), -np.inf)
        self._run(lambda offsets: paths.filter_paths(scores, moves, offsets, laws, gains))
        return laws, gains

    def log_partition(self) -> Floats:
        scores, moves = self._lattice.scores, self._lattice.moves
        laws, gains = np.empty(scores.shape), np.empty(len(scores))
        return self._run(lambda offsets: paths.filter_paths(scores, moves, offsets, laws, gains))

    def marginals(self) -> tuple[Floats, Floats]:
        log_z, gamma, _ = self.expectations()
        return gamma, log_z

    def pair_marginals(self) -> tuple[Floats, Floats]:
        log_z, _, xi = self.expectations()
        return np.delete(xi, self._offsets[:-1][np.diff(self._offsets) > 0], axis=0), log_z

    def best_path(self) -> tuple[Ints, Floats]:
        found, scores = self._lattice.best_paths()
        return found[0], scores[0]

    def likeliest_states(self) -> tuple[Ints, Floats]:
        gamma, log_z = self.marginals()
        return gamma.argmax(axis=1), log_z
