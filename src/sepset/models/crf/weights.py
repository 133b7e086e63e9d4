"""A linear-chain CRF's numbers, and the lattice that they give some features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.engines.linear.design import Design, Pairs, Rows
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.models.crf.schemes import Rules

MAX_LABELS = 2000


def pairs_of(keys: Ints, attributes: int, count: int) -> Pairs:
    """From sorted keys, attribute * count + label."""
    return Pairs(offsets_of(np.bincount(keys // count, minlength=attributes)), keys % count, count)


class Batch:
    """Some sequences' features, laid out for one choice of weighted pairs."""

    def __init__(self, rows: Rows, lengths: Ints, states: Pairs, moves: Pairs) -> None:
        check_memory(
            16 * int(lengths.sum()) * (states.width + moves.width * bool(len(moves))), "the scores of these sequences"
        )
        self.layout, self.states = SequenceBatch(lengths, states.count), Design(rows, states)
        self.moves = Design(rows, moves) if len(moves) else None


@dataclass(frozen=True)
class Weights:
    """`values` has the weights of `states`, then those of `moves`, whose label is previous * K + next, and then the
    K x K transitions that do not depend on the input."""

    states: Pairs
    moves: Pairs
    values: Floats
    rules: Rules

    def parts(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of anything laid out as the weights are."""
        first, second = len(self.states), len(self.states) + len(self.moves)
        return values[:first], values[first:second], values[second:].reshape(self.states.count, -1)

    @cached_property
    def _dense(self) -> tuple[Floats, Floats]:
        states, moves, _ = self.parts(self.values)
        return self.states.to_dense(states), self.moves.to_dense(moves)

    def lay_out(self) -> None:
        """Build the dense rows now, before threads race to."""
        assert self._dense

    def lattice(self, batch: Batch) -> Trellis:
        (states, moves, transitions), count = self.parts(self.values), self.states.count
        scores, shared = batch.states.scores(self._dense[0], states), np.where(self.rules.moves, transitions, -np.inf)
        self.rules.bind(scores, batch.layout.offsets)
        if batch.moves is None:
            return Trellis.of_arrays(batch.layout, scores, shared)
        return Trellis.of_arrays(
            batch.layout,
            scores,
            batch.moves.scores(self._dense[1], moves)[:, : count**2].reshape(-1, count, count) + shared,
        )

    def batch(self, rows: Rows, lengths: Ints) -> Batch:
        return Batch(rows, lengths, self.states, self.moves)
