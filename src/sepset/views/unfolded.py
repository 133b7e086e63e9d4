"""One sequence's trellis with every quantity of the textbooks, for an HMM, a CRF or a model of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.checks import check_memory
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.core.names import is_missing
from sepset.core.sequences import Sequences, as_sequences
from sepset.engines.trellis import Layout, paths
from sepset.engines.trellis.lattice import Lattice
from sepset.engines.trellis.varying import Varying
from sepset.views.document import number


@dataclass(frozen=True)
class Unfolded:
    """All in logs. The start is inside the first row of `scores`, and `moves[t]` is the move into step t."""

    seen: Sequence[Any]
    states: Sequence[str]
    scores: Floats  # (T, K)
    shared: Floats  # (1, K, K), or (T, K, K)
    start: Floats | None = None  # for an HMM, the part of the first row that is its initial law
    emitted: Floats | None = None  # and its scores without that

    def __post_init__(self) -> None:
        if not len(self.scores):
            raise InputError("there are no steps; give a sequence")
        check_memory(100 * self.scores.size, "the working for this many steps", advice="Give a part of the sequence")
        if self.log_z == -np.inf:
            step = int(np.argmax(~(self.alpha.max(axis=1) > -np.inf)))
            raise ImpossibleEvidence(f"no state that can be reached fits step {step + 1}, {self.label(step)!r}")

    @property
    def moves(self) -> Floats:
        return np.broadcast_to(self.shared, (len(self.scores), *self.shared.shape[1:]))

    def label(self, step: int) -> str:
        cells = self.seen[step] if isinstance(self.seen[step], np.ndarray | list | tuple) else [self.seen[step]]
        return ", ".join(
            "?" if is_missing(cell) else number(cell) if isinstance(cell, float) else str(cell) for cell in cells
        )

    def _forward(self, scores: Floats, moves: Floats) -> Floats:
        lattice = Lattice(
            Layout(np.array([len(scores)]), len(self.states)), np.ascontiguousarray(scores), np.ascontiguousarray(moves)
        )
        laws, gains = Varying(lattice).log_filter()
        return np.asarray(laws + np.cumsum(gains)[:, None])

    @cached_property
    def alpha(self) -> Floats:
        return self._forward(self.scores, self.shared)

    @cached_property
    def beta(self) -> Floats:
        """By the forward pass on the mirrored chain, whose alpha is the step's score times beta."""
        mirrored = np.roll(self.shared[::-1], 1, axis=0).transpose(0, 2, 1)
        after, found = self._forward(self.scores[::-1], mirrored)[::-1], np.zeros(self.scores.shape)
        for i in range(len(self.states)):
            found[:-1, i] = np.logaddexp.reduce(self.moves[1:, i] + after[1:], axis=1)
        return found

    @property
    def log_z(self) -> float:
        return float(np.logaddexp.reduce(self.alpha[-1]))

    @cached_property
    def gamma(self) -> Floats:
        both = self.alpha + self.beta
        return np.asarray(both - np.logaddexp.reduce(both, axis=1, keepdims=True))

    def xi(self, step: int) -> Floats:
        """For the move out of `step`."""
        return np.asarray(
            self.alpha[step, :, None] + self.moves[step + 1] + self.scores[step + 1] + self.beta[step + 1] - self.log_z
        )

    @cached_property
    def viterbi(self) -> tuple[Floats, Ints, Ints]:
        """delta, psi and the best path."""
        delta, psi, path = (
            np.empty(self.scores.shape),
            np.zeros(self.scores.shape, np.int64),
            np.empty(len(self.scores), np.int64),
        )
        paths.trace_maxima(self.scores, self.shared, delta, psi, path)
        return delta, psi, path


def _of(lattice: Lattice, seen: Sequence[Any], states: Sequence[Any], *more: Floats) -> Unfolded:
    moves = lattice.moves if lattice.moves.ndim == 3 else lattice.moves[None]
    scores = np.ascontiguousarray(lattice.scores[:, : len(states)])
    return Unfolded(seen, list(map(str, states)), scores, np.ascontiguousarray(moves), *more)


def first_sequence(data: Any, source: Any = None) -> Sequences:
    found = as_sequences(data, source)
    if len(found) == 1:
        return found
    if not len(found):
        raise InputError("there are no steps; give a sequence")
    return Sequences(found[0], [len(found[0])]).like(found[0], found.columns)


def unfold(model: Any, data: Any, unknown: str = "error") -> Unfolded:
    """`data` is one sequence; for a tagger, a sentence's words; and for a segmenter, a text."""
    if model.kind == "hmm":
        one, observed = model._observe(first_sequence(data, model.source), unknown)
        parameters = model.parameters
        return _of(
            observed.lattice(parameters), one.steps, model.states, log_of(model.initial), observed.scores(parameters)
        )
    if model.kind == "crf":
        one, lattice = model._score(data[0] if isinstance(data, Sequences) else data)
        return _of(
            lattice,
            data if hasattr(model, "transition") and not isinstance(data, Sequences) else [""] * len(one.steps),
            model.labels,
        )
    text, extra, barred = model._prepared(pieces(model, data))
    return _of(model._lattice(text, extra, barred), text.sentences[0], model._model.states)


def pieces(model: Any, data: Any) -> Any:
    """One sentence, as `_prepared` takes it."""
    words = data.split() if isinstance(data, str) else list(data)
    if not all(isinstance(word, str) for word in words):
        raise InputError("give one sentence: a text, or a list of words")
    return [words] if model.kind == "tagger" else ["".join(words)]
