"""A trellis whose scores are already one flat array, with shared or per-step transitions."""

from dataclasses import dataclass

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import check_memory
from sepset.engines.trellis import paths
from sepset.engines.trellis.layout import Layout, pack, unpack
from sepset.engines.trellis.trellis import Trellis


@dataclass(frozen=True)
class Lattice:
    """Where a sequence has log Z = -inf, its other results mean nothing."""

    layout: Layout
    scores: Floats  # (steps, K or more), with the start and end scores inside; columns past K are ignored
    moves: Floats  # (K, K), or (steps, K, K) for the move into each step

    def _trellis(self) -> Trellis:
        blocks, start = self.layout.blocks, np.zeros(len(self.moves))
        return Trellis(self.layout, start, self.moves, lambda index, out: pack(self.scores, blocks[index], out))

    def _plain(self) -> tuple[Floats, Floats, Ints]:
        return self.scores, self.moves if self.moves.ndim == 3 else self.moves[None], self.layout.offsets

    def log_partition(self) -> Floats:
        if self.moves.ndim == 2:
            return self._trellis().log_partition()
        return paths.smooth_paths(*self._plain(), np.empty(self.scores.shape), np.zeros((0, 0, 0)))

    def expectations(self, overwrite: bool = False) -> tuple[Floats, Floats, Floats]:
        """log Z; gamma, shaped as the scores; and xi, shaped as the moves, so summed if they are shared.

        With `overwrite`, gamma takes the place of the scores, and spare columns stay as they were.
        """
        gamma = self.scores if overwrite else np.zeros(self.scores.shape)
        if self.moves.ndim == 3:
            return paths.smooth_paths(*self._plain(), gamma, xi := np.zeros(self.moves.shape)), gamma, xi
        sums = self._trellis().expectations(
            (), lambda index, packed, _: unpack(packed, self.layout.blocks[index], gamma)
        )
        return sums.log_z, gamma, sums.pairs

    def best_paths(self, count: int = 1) -> tuple[Ints, Floats]:
        """The best paths, (count, steps), and their scores, (count, sequences)."""
        if count == 1 and self.moves.ndim == 2:
            path, scores = self._trellis().best_path()
            return path[None], scores[None]
        check_memory(
            8.0 * count * (self.layout.steps + self.layout.lengths.max(initial=0) * self.moves.shape[-1]),
            f"the {count:,} best paths",
        )
        found = np.empty((count, self.layout.steps), np.int64)
        return found, paths.best_paths(*self._plain(), found)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Paths drawn by their weights, (count, steps), and log Z."""
        check_memory(16 * count * self.layout.steps, f"{count:,} drawn paths")
        drawn = np.empty((count, self.layout.steps), np.int64)
        return drawn, paths.draw_paths(*self._plain(), rng.random(drawn.shape), drawn)

    def score(self, path: Ints) -> Floats:
        """Of one path through each sequence."""
        steps, filled = np.arange(len(path)), self.layout.lengths > 0
        moves = (
            self.moves[..., np.roll(path, 1), path]
            if self.moves.ndim == 2
            else self.moves[steps, np.roll(path, 1), path]
        )
        moves[self.layout.offsets[:-1][filled]] = 0
        totals = np.zeros(len(filled))
        totals[filled] = np.add.reduceat(self.scores[steps, path] + moves, self.layout.offsets[:-1][filled])
        return totals
