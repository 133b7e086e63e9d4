"""Sums and maxima over the paths of a trellis, for any number of sequences.

A path y through T steps has the score

    start(y_0) + sum_t score_t(y_t) + sum_t transition(y_{t-1}, y_t) + end(y_{T-1}),

and Z sums exp(score) over paths. Nothing need be normalised, and -inf forbids. Every pass costs O(T K^2) time.
Beyond its result, it holds one block of scores a thread, and a K x K matrix for each piece of a cut sequence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit.lanes import LANES
from sepset.core.threads import parallel_map
from sepset.engines.trellis.layout import Block, Layout, unpack
from sepset.engines.trellis.links import make_links, padded
from sepset.engines.trellis.passes import Boundaries, Counts, filter_pass, max_pass, sum_pass
from sepset.engines.trellis.transfer import chain_maxima, chain_sums, transfer_block
from sepset.engines.trellis.workspace import Scratch, Workspace

_Total = TypeVar("_Total")


class Scorer(Protocol):
    """Where a trellis gets its per-step scores."""

    def __call__(self, index: int, out: Floats, /) -> None:
        """Fill `out`, (rows, K, LANES), for block `index` of the layout. Ghosts and padding are ignored."""


@dataclass(frozen=True)
class Expectations:
    """What an E-step or a gradient needs."""

    log_z: Floats  # (sequences,)
    first: Floats  # (K,): sum over sequences of gamma_0
    pairs: Floats  # (K, K): sum over sequences and steps of xi_t
    statistics: Floats  # whatever the caller summed from gamma


class Trellis:
    """Scores over a layout. Where a sequence has log Z = -inf, its other results mean nothing."""

    def __init__(
        self, layout: Layout, start: Floats, transitions: Floats, scorer: Scorer, end: Floats | None = None
    ) -> None:
        self.layout, self.states = layout, len(start)
        self._start, self._end = start, np.zeros(len(start)) if end is None else end
        self._links, self._shift = make_links(transitions)
        self._scorer = scorer

    def log_partition(self) -> Floats:
        """log Z of each sequence."""
        ends, cut = self._join(best=False)
        by_piece = np.zeros(len(self.layout.sequence_of))

        def visit(index: int, block: Block, scores: Floats, work: Workspace, counts: Counts) -> None:
            sum_pass(self._links, block, scores, ends, work, by_piece, counts, False, False)

        self._map(self.layout.whole_blocks, visit, self._no_counts)
        return self._by_sequence(by_piece, cut)

    def log_filter(self) -> tuple[Floats, Floats]:
        """log P(y_t | steps up to t), (steps, K), and each step's gain, (steps,). End scores play no part.

        The gains of a sequence, summed up to t and added to the first result, give log alpha_t.
        """
        ends, _ = self._join(best=False)
        laws, gains = np.empty((self.layout.steps, self.states)), np.empty((self.layout.steps, 1))

        def visit(index: int, block: Block, scores: Floats, work: Workspace, _: None) -> None:
            block_gains = np.empty((block.rows, 1, LANES))
            filter_pass(self._links, block, scores, ends, work, block_gains)
            unpack(scores, block, laws)
            unpack(block_gains, block, gains)

        self._map(range(len(self.layout.blocks)), visit, lambda: None)
        gains += self._shift
        gains[self.layout.offsets[:-1][self.layout.lengths > 0]] -= self._shift
        return laws, gains[:, 0]

    def smooth(self, receive: Callable[[Block, Floats], None]) -> Floats:
        """Hand each block's gamma_t(k) = P(y_t = k), (rows, K, LANES), to `receive`. Returns log Z."""
        ends, cut = self._join(best=False)
        by_piece = np.zeros(len(self.layout.sequence_of))

        def visit(index: int, block: Block, scores: Floats, work: Workspace, counts: Counts) -> None:
            sum_pass(self._links, block, scores, ends, work, by_piece, counts, True, False)
            receive(block, scores)

        self._map(range(len(self.layout.blocks)), visit, self._no_counts)
        return self._by_sequence(by_piece, cut)

    def marginals(self) -> tuple[Floats, Floats]:
        """gamma, (steps, K), and log Z."""
        gamma = np.empty((self.layout.steps, self.states))

        def receive(block: Block, packed: Floats) -> None:
            totals = packed.sum(axis=1, keepdims=True)  # Rounding drifts along a piece, and could pass 1.
            unpack(np.divide(packed, totals, out=packed, where=totals > 0), block, gamma)

        return gamma, self.smooth(receive)

    def pair_marginals(self) -> tuple[Floats, Floats]:
        """xi_t(i, j) = P(y_t = i, y_{t+1} = j) for all but each sequence's last step, and log Z.

        xi_t(i, j) = P(y_t = i | y_{t+1} = j, steps up to t) gamma_{t+1}(j).
        """
        gamma, log_z = self.marginals()
        steps = np.delete(np.arange(self.layout.steps), self.layout.offsets[1:][self.layout.lengths > 0] - 1)
        xi = self.log_filter()[0][steps, :, None] + self._links.log_weights
        largest = xi.max(axis=1, keepdims=True)
        xi -= np.where(largest > -np.inf, largest, 0.0)
        np.exp(xi, out=xi)
        xi *= gamma[steps + 1, None, :] / np.maximum(xi.sum(axis=1, keepdims=True), 1.0)
        return xi, log_z

    def expectations(self, shape: tuple[int, ...], add: Callable[[int, Floats, Floats], None]) -> Expectations:
        """Expected counts. `add(index, gamma, total)` adds a block's statistics to an array of `shape`."""
        ends, cut = self._join(best=False)
        by_piece = np.zeros(len(self.layout.sequence_of))

        def visit(index: int, block: Block, scores: Floats, work: Workspace, sums: tuple[Counts, Floats]) -> None:
            sum_pass(self._links, block, scores, ends, work, by_piece, sums[0], True, True)
            add(index, scores, sums[1])

        shards = self._map(range(len(self.layout.blocks)), visit, lambda: (self._no_counts(), np.zeros(shape)))
        counts, statistics = shards[0] if shards else (self._no_counts(), np.zeros(shape))
        real = np.s_[: self.states, : self.states]
        first, plain, faint = counts.first, counts.plain[real], counts.faint[real]
        for more, more_statistics in shards[1:]:
            first += more.first
            plain += more.plain[real]
            faint += more.faint[real]
            statistics += more_statistics
        pairs = plain * np.exp(self._links.log_weights) + faint
        return Expectations(self._by_sequence(by_piece, cut), first, pairs, statistics)

    def best_path(self) -> tuple[Ints, Floats]:
        """Viterbi's path, (steps,), and the score of each sequence's."""
        ends, cut = self._join(best=True)
        by_piece, path = np.zeros(len(self.layout.sequence_of)), np.empty((self.layout.steps, 1), np.int64)

        def visit(index: int, block: Block, scores: Floats, work: Workspace, _: None) -> None:
            max_pass(self._links, block, scores, ends, work, by_piece)
            unpack(scores, block, path)

        self._map(range(len(self.layout.blocks)), visit, lambda: None)
        return path[:, 0], self._by_sequence(by_piece, cut)

    def likeliest_states(self) -> tuple[Ints, Floats]:
        """argmax_k gamma_t(k) at each step, which together need not be a possible path, and log Z."""
        path = np.empty((self.layout.steps, 1), np.int64)

        def receive(block: Block, gamma: Floats) -> None:
            unpack(gamma.argmax(axis=1, keepdims=True).astype(np.float64), block, path)

        return path[:, 0], self.smooth(receive)

    def _join(self, best: bool) -> tuple[Boundaries, Floats]:
        """The boundaries of all pieces, and log Z or the best score of each cut sequence."""
        pieces, first_piece = self.layout.cut_pieces, self.layout.first_piece
        ends = Boundaries(np.empty((pieces + 1, self.states)), np.empty((pieces + 1, self.states)))
        ends.entries[:], ends.exits[:] = self._start, self._end
        if not pieces:
            return ends, np.zeros(0)
        matrices, shifts = np.empty((pieces, self.states, self.states)), np.empty(pieces)

        def visit(index: int, block: Block, scores: Floats, work: Workspace, _: None) -> None:
            transfer_block(self._links, block, scores, work, best, matrices, shifts)

        self._map(self.layout.cut_blocks, visit, lambda: None)
        totals = (chain_maxima if best else chain_sums)(matrices, first_piece, *ends)
        return ends, totals + np.add.reduceat(shifts, first_piece[:-1])

    def _by_sequence(self, by_piece: Floats, cut: Floats) -> Floats:
        layout = self.layout
        totals = np.zeros(len(layout.lengths))
        totals[layout.sequence_of] = by_piece
        totals[layout.cut_sequences] = cut
        return totals + self._shift * np.maximum(layout.lengths - 1, 0)

    def _no_counts(self) -> Counts:
        size = padded(self.states)
        return Counts(np.zeros(self.states), np.zeros((size, size)), np.zeros((size, size)))

    def _map(
        self,
        indices: range,
        visit: Callable[[int, Block, Floats, Workspace, _Total], None],
        new_total: Callable[[], _Total],
    ) -> list[_Total]:
        """Score and visit the given blocks, a shard to a thread. Returns each shard's running total."""
        layout = self.layout

        def run(shard: range) -> _Total:
            total = new_total()
            with Scratch(layout.block_rows, layout.group_rows, self.states) as (room, work):
                for index in shard:
                    block = layout.blocks[index]
                    scores = room[: block.rows]
                    self._scorer(index, scores)
                    visit(index, block, scores, work, total)
            return total

        return parallel_map(run, layout.shards(indices))
