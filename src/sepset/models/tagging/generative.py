"""An HMM over tags, learned by counting, that guesses at unseen words from their shape and suffix.

Scores are log P(tag | word) - log P(tag), which is log P(word | tag) but for a term that no tag changes. The guess
follows Brants's TnT: among rare words of the same shape, each longer suffix refines the law of the shorter.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.models.crf.features import look_up
from sepset.models.crf.schemes import Rules
from sepset.models.tagging.text import Text, shape

_RARE = 10  # The words seen this often or less stand for those never seen.
_LONGEST_SUFFIX = 5
_SUFFIX_TRUST, _CASE_TRUST, _WORD_TRUST = 4.0, 1.0, 0.4  # each a count, for the law before the evidence in question
_OWN_STATES = 60


def _endings(words: Sequence[str]) -> list[list[str]]:
    shapes = [shape(word) + " " for word in words]
    lower = [word.lower() for word in words]
    return [
        shapes,
        *(
            [kind + word[-n:] if len(word) >= n else "" for kind, word in zip(shapes, lower, strict=True)]
            for n in range(1, _LONGEST_SUFFIX + 1)
        ),
    ]


class TextHMM:
    """`counts` is (words, tags), sparse. `moves` is over the hidden states and then the sentence's edge.

    A state is a tag. The commonest words that take several tags, `words[:own]`, have a state of their own for each,
    so that what follows "that" or "to" can depend on the word.
    """

    def __init__(
        self,
        labels: tuple[Name, ...],
        words: Sequence[str],
        own: int,
        counts: Any,
        moves: Floats,
        rules: Rules,
        report: FitReport | None,
    ) -> None:
        self.labels, self.words, self.own, self.counts, self.moves, self.rules, self.report = (
            labels,
            tuple(words),
            own,
            counts,
            moves,
            rules,
            report,
        )
        self._owners, tags = counts[:own].nonzero()
        self.tags = np.append(np.arange(len(labels)), tags)  # of each state
        if moves.shape != (len(self.tags) + 1,) * 2 or moves.min() < 0 or (counts.nnz and counts.data.min() < 0):
            raise InputError(
                f"the counts of moves must be {len(self.tags) + 1} x {len(self.tags) + 1}, and no count negative"
            )
        if max(moves.max(), counts.data.max(initial=0)) > 2**53:
            raise InputError("a count is larger than any corpus could give")

    @classmethod
    def fit(cls, text: Text, path: Ints, labels: tuple[Name, ...], rules: Rules, notes: list[str]) -> Self:
        from scipy import sparse

        seen, count, index = path >= 0, len(labels), dict[Any, int]()
        tokens = look_up(text.types, index, True)[text.tokens]
        counts = sparse.csr_array((np.ones(seen.sum()), (tokens[seen], path[seen])), (len(index), count))
        totals = counts.sum(axis=1)
        doubtful = (totals - counts.max(axis=1).toarray().reshape(-1)) * (totals >= 200)
        order, own = np.argsort(-doubtful, kind="stable"), min(_OWN_STATES, int((doubtful > 0).sum()))
        counts, tokens = counts[order], np.argsort(order)[tokens]
        table = np.tile(np.arange(count), (own + 1, 1))
        table[counts[:own].nonzero()] = count + np.arange(counts[:own].nnz)
        edge = count + counts[:own].nnz
        states = np.insert(np.where(seen, table[np.minimum(tokens, own), path], -1), text.offsets, edge)
        linked = (states[:-1] >= 0) & (states[1:] >= 0) & ((states[:-1] < edge) | (states[1:] < edge))
        moves = np.bincount((states[:-1] * (edge + 1) + states[1:])[linked], minlength=(edge + 1) ** 2).reshape(
            edge + 1, -1
        )
        words = np.array(list(index), object)[order].tolist()
        model = cls(labels, words, own, counts, moves.astype(float), rules, None)
        score = float((moves * np.log(np.maximum(moves, 1) / np.maximum(moves.sum(axis=1, keepdims=True), 1))).sum())
        plain = counts[own:].tocoo()
        score += float(plain.data @ np.log(plain.data / plain.sum(axis=0)[plain.col]))
        notes = [*notes, f"{int((~seen).sum()):,} words have no tag, and were not counted"] if not seen.all() else notes
        model.report = FitReport(score, score, (score,), 0, True, "counting is exact", len(path), tuple(notes))
        return model

    @property
    def states(self) -> tuple[Name, ...]:
        own = zip(self._owners.tolist(), self.tags[len(self.labels) :].tolist(), strict=True)
        return *self.labels, *(f"{self.words[word]}/{self.labels[tag]}" for word, tag in own)

    @cached_property
    def _prior(self) -> Floats:
        totals = self.counts[self.own :].sum(axis=0) + 0.5
        return np.asarray(totals / totals.sum())

    @cached_property
    def _tables(self) -> list[tuple[dict[Any, int], Any]]:
        """Tag counts by each ending of the rare words, then by lower case, then by the word itself."""
        from scipy import sparse

        (rare,) = np.nonzero(self.counts.sum(axis=1) <= _RARE)
        everyone, tables = np.arange(len(self.words)), []
        keys = [(each, rare) for each in _endings([self.words[w] for w in rare.tolist()])]
        for names, words in [*keys, ([word.lower() for word in self.words], everyone), (list(self.words), everyone)]:
            rows = look_up(names, index := dict[Any, int](), True)
            index.pop("", None) if words is rare else None
            members = sparse.csr_array((np.ones(len(rows)), (rows, words)), (len(rows) + 1, len(self.words)))
            tables.append((index, members @ self.counts))
        return tables

    @cached_property
    def _log_moves(self) -> Floats:
        """Each state's own row, mixed by Witten and Bell's rule with that of all states with its tag."""
        member = np.eye(len(self.labels) + 1)[np.append(self.tags, len(self.labels))]
        sizes, by_tags = self.moves.sum(axis=0) + 0.5, member.T @ self.moves @ member + 0.1
        allowed = np.pad(self.rules.moves, (0, 1))
        allowed[-1, :-1], allowed[:-1, -1] = self.rules.first, self.rules.last
        by_tags = by_tags * allowed / np.maximum((by_tags * allowed).sum(axis=1, keepdims=True), 1e-300)
        law = member @ by_tags @ member.T * sizes / (member @ (sizes @ member))
        for counts in (member @ member.T @ self.moves, self.moves):
            trust = 2 * (counts > 0).sum(axis=1, keepdims=True) + 1
            law = (counts + trust * law) / (counts.sum(axis=1, keepdims=True) + trust)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(law))

    def lattice(self, text: Text, extra: object) -> Trellis:
        count, law = len(self.labels), np.tile(self._prior, (len(text.types), 1))
        keys = [*_endings(text.types), [word.lower() for word in text.types], text.types]
        for level, (names, (index, counts)) in enumerate(zip(keys, self._tables, strict=True)):
            rows = look_up(names, index, False)
            seen, trust = (
                counts[rows].toarray(),
                {len(keys) - 2: _CASE_TRUST, len(keys) - 1: _WORD_TRUST}.get(level, _SUFFIX_TRUST),
            )
            if level == len(keys) - 2:  # Another spelling of the word counts for only so much, however common it is.
                seen *= np.minimum(1, 1.5 / np.maximum(seen.sum(axis=1, keepdims=True), 1))
            law = (seen + trust * law) / (seen.sum(axis=1, keepdims=True) + trust)
        scores = np.full((len(text.types), len(self.tags)), -np.inf)
        special = (rows >= 0) & (rows < self.own)
        # Such a word can still take a tag that it never had, or a scheme could leave it none.
        scores[:, :count] = np.where(special[:, None], -50.0, np.log(law / self._prior))
        scores[:, count:][rows[:, None] == self._owners] = 0
        flat, moves, filled = scores[text.tokens], self._log_moves, text.lengths > 0
        flat[text.offsets[:-1][filled]] += moves[-1, :-1]
        flat[text.offsets[1:][filled] - 1] += moves[:-1, -1]
        return Trellis.of_arrays(SequenceBatch(text.lengths, len(self.tags)), flat, moves[:-1, :-1])
