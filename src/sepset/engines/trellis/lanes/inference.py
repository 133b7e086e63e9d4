"""`Inference` on the lanes.

Scores are made and used a block at a time. Beyond its result, a pass holds one block for each thread, and a K x K
matrix for each piece of a sequence that was cut.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit.lanes import LANES
from sepset.core.threads import parallel_map
from sepset.engines.trellis.lanes.layout import Block, unpack
from sepset.engines.trellis.lanes.links import make_links, padded
from sepset.engines.trellis.lanes.passes import Boundaries, Counts, filter_pass, max_pass, sum_pass
from sepset.engines.trellis.lanes.transfer import chain_maxima, chain_sums, transfer_block
from sepset.engines.trellis.lanes.workspace import Scratch, Workspace
from sepset.engines.trellis.protocol import (
    Expectations,
    Filtered,
    LikeliestStates,
    ScoredPaths,
    Smoothed,
    SmoothedPairs,
)
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.trellis import Trellis


class _ScoredBlock(NamedTuple):
    """A block of the layout, as a thread meets it."""

    shard: int
    number: int
    block: Block
    scores: Floats  # (rows, K, LANES), which a pass replaces by its result
    work: Workspace


class LaneInference(ReferenceInference):
    """For a trellis with shared transitions. The n best paths and drawn paths are left to the reference."""

    def __init__(self, trellis: Trellis) -> None:
        super().__init__(trellis)
        self._layout = self.batch.layout
        self._links, self._shift = make_links(trellis.transitions)

    def log_partition(self) -> Floats:
        ends, cut = self._join(best=False)
        by_piece = np.zeros(len(self._layout.sequence_of))
        unused = self._no_counts()

        def visit(scored: _ScoredBlock) -> None:
            sum_pass(self._links, scored.block, scored.scores, ends, scored.work, by_piece, unused, False, False)

        self._visit_blocks(self._layout.shards(self._layout.whole_blocks), visit)
        return self._by_sequence(by_piece, cut)

    def filter(self) -> Filtered:
        ends, _ = self._join(best=False)
        log_filtered = np.empty((self.batch.steps, self.batch.states))
        log_normalisers = np.empty((self.batch.steps, 1))

        def visit(scored: _ScoredBlock) -> None:
            block_normalisers = np.empty((scored.block.rows, 1, LANES))
            filter_pass(self._links, scored.block, scored.scores, ends, scored.work, block_normalisers)
            unpack(scored.scores, scored.block, log_filtered)
            unpack(block_normalisers, scored.block, log_normalisers)

        self._visit_blocks(self._all_shards(), visit)
        log_normalisers += self._shift
        log_normalisers[self.batch.first_steps] -= self._shift
        return Filtered(log_filtered, log_normalisers[:, 0])

    def smooth(self) -> Smoothed:
        gamma = np.empty((self.batch.steps, self.batch.states))

        def receive(block: Block, packed: Floats) -> None:
            totals = packed.sum(axis=1, keepdims=True)  # Rounding drifts along a piece, and could pass 1.
            np.divide(packed, totals, out=packed, where=totals > 0)
            unpack(packed, block, gamma)

        return Smoothed(gamma, self._smooth_blocks(receive))

    def smooth_pairs(self) -> SmoothedPairs:
        """xi_t(i, j) = P(y_t = i | y_{t+1} = j, the steps up to t) gamma_{t+1}(j)."""
        gamma, log_partition = self.smooth()
        steps = np.delete(np.arange(self.batch.steps), self.batch.last_steps)
        xi = self.filter().log_probabilities[steps, :, None] + self._links.log_weights
        largest = xi.max(axis=1, keepdims=True)
        xi -= np.where(largest > -np.inf, largest, 0.0)
        np.exp(xi, out=xi)
        xi *= gamma[steps + 1, None, :] / np.maximum(xi.sum(axis=1, keepdims=True), 1.0)
        return SmoothedPairs(xi, log_partition)

    def expectations(self, weights: Floats | None = None) -> Expectations:
        if weights is not None:
            return super().expectations(weights)
        ends, cut = self._join(best=False)
        by_piece = np.zeros(len(self._layout.sequence_of))
        shards = self._all_shards() or [range(0)]
        counts = [self._no_counts() for _ in shards]
        totals = self.trellis.scores.empty_totals(len(shards))

        def visit(scored: _ScoredBlock) -> None:
            own = counts[scored.shard]
            sum_pass(self._links, scored.block, scored.scores, ends, scored.work, by_piece, own, True, True)
            self.trellis.scores.add_block(scored.number, scored.scores, totals[scored.shard])

        self._visit_blocks(shards, visit)
        real = np.s_[: self.batch.states, : self.batch.states]
        first, plain, faint = counts[0].first, counts[0].plain[real], counts[0].faint[real]
        for more in counts[1:]:
            first += more.first
            plain += more.plain[real]
            faint += more.faint[real]
        pairs = plain * np.exp(self._links.log_weights) + faint
        return Expectations(self._by_sequence(by_piece, cut), first, pairs, self.trellis.scores.sum_totals(totals))

    def likeliest_states(self) -> LikeliestStates:
        states = np.empty((self.batch.steps, 1), np.int64)

        def receive(block: Block, gamma: Floats) -> None:
            unpack(gamma.argmax(axis=1, keepdims=True).astype(np.float64), block, states)

        return LikeliestStates(states[:, 0], self._smooth_blocks(receive))

    def viterbi(self) -> ScoredPaths:
        ends, cut = self._join(best=True)
        by_piece = np.zeros(len(self._layout.sequence_of))
        path = np.empty((self.batch.steps, 1), np.int64)

        def visit(scored: _ScoredBlock) -> None:
            max_pass(self._links, scored.block, scored.scores, ends, scored.work, by_piece)
            unpack(scored.scores, scored.block, path)

        self._visit_blocks(self._all_shards(), visit)
        return ScoredPaths(path.reshape(1, -1), self._by_sequence(by_piece, cut)[None])

    def _smooth_blocks(self, receive: Callable[[Block, Floats], None]) -> Floats:
        """Hand each block's gamma, (rows, K, LANES), to `receive`. Returns each sequence's log Z."""
        ends, cut = self._join(best=False)
        by_piece = np.zeros(len(self._layout.sequence_of))
        shards = self._all_shards()
        counts = [self._no_counts() for _ in shards]

        def visit(scored: _ScoredBlock) -> None:
            own = counts[scored.shard]
            sum_pass(self._links, scored.block, scored.scores, ends, scored.work, by_piece, own, True, False)
            receive(scored.block, scored.scores)

        self._visit_blocks(shards, visit)
        return self._by_sequence(by_piece, cut)

    def _join(self, best: bool) -> tuple[Boundaries, Floats]:
        """The boundaries of all pieces, and log Z or the best score of each cut sequence."""
        pieces = self._layout.cut_pieces
        states = self.batch.states
        ends = Boundaries(np.empty((pieces + 1, states)), np.zeros((pieces + 1, states)))
        ends.entries[:] = self.trellis.start
        if not pieces:
            return ends, np.zeros(0)
        matrices = np.empty((pieces, states, states))
        shifts = np.empty(pieces)

        def visit(scored: _ScoredBlock) -> None:
            transfer_block(self._links, scored.block, scored.scores, scored.work, best, matrices, shifts)

        self._visit_blocks(self._layout.shards(self._layout.cut_blocks), visit)
        first_piece = self._layout.first_piece
        totals = (chain_maxima if best else chain_sums)(matrices, first_piece, *ends)
        return ends, totals + np.add.reduceat(shifts, first_piece[:-1])

    def _by_sequence(self, by_piece: Floats, cut: Floats) -> Floats:
        totals = np.zeros(len(self.batch.lengths))
        totals[self._layout.sequence_of] = by_piece
        totals[self._layout.cut_sequences] = cut
        return totals + self._shift * np.maximum(self.batch.lengths - 1, 0)

    def _no_counts(self) -> Counts:
        size = padded(self.batch.states)
        return Counts(np.zeros(self.batch.states), np.zeros((size, size)), np.zeros((size, size)))

    def _all_shards(self) -> list[range]:
        return self._layout.shards(range(len(self._layout.blocks)))

    def _visit_blocks(self, shards: Sequence[range], visit: Callable[[_ScoredBlock], None]) -> None:
        """Score and visit the blocks of the given shards, with a shard to a thread."""
        layout = self._layout

        def run(shard: int) -> None:
            with Scratch(layout.block_rows, layout.group_rows, self.batch.states) as (space, work):
                for number in shards[shard]:
                    block = layout.blocks[number]
                    scores = space[: block.rows]
                    self.trellis.scores.score_block(number, scores)
                    visit(_ScoredBlock(shard, number, block, scores, work))

        parallel_map(run, range(len(shards)))
