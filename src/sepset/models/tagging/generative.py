"""An HMM over tags, learned by counting, that guesses at unseen words from their shape and suffix.

**States.** A state is a tag. The commonest words that take several tags are *lexicalised*: they have a further state
for each of their tags, so that what follows "that" or "to" can depend on the word. In the counts of transitions, one
last state stands for the *edge* of a sentence.

**Emissions.** A score is log P(tag | word) - log P(tag), which is log P(word | tag) but for a term that no tag
changes. P(tag | word) starts as P(tag), and each finer piece of evidence in turn refines it:

    P(tag | finer) = (count(finer, tag) + strength P(tag | coarser)) / (count(finer) + strength).

As in TnT, the evidence is first the word's shape and each longer suffix, counted among rare words. Then come the word
in lower case, and the word itself.

Thorsten Brants, "TnT: a statistical part-of-speech tagger", Applied Natural Language Processing Conference, 2000.
Ian H. Witten and Timothy C. Bell, "The zero-frequency problem: estimating the probabilities of novel events in
adaptive text compression", IEEE Transactions on Information Theory 37(4), 1991.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.models.crf.features import look_up, look_up_or_add
from sepset.models.labelling import schemes
from sepset.models.labelling.labels import LabelRules
from sepset.models.tagging.templates import ExtraViews
from sepset.models.tagging.text import TokenisedText, shape, view_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RARE = 10  # The words seen this often or less stand for those never seen.
_LONGEST_SUFFIX = 5

# The strength of the coarser distribution, as a count, against each sort of evidence.
_SUFFIX_STRENGTH = 4.0
_LOWER_CASE_STRENGTH = 1.0
_WORD_STRENGTH = 0.4
_MOST_LOWER_CASE_COUNT = 1.5  # Another spelling of a word counts for only this much, however common it is.

_MOST_LEXICALISED = 60
_LEAST_LEXICALISED_COUNT = 200
# The score of a lexicalised word in a plain state. It must be able to take a tag that it never had, or a scheme could
# leave it none.
_PLAIN_STATE_SCORE = -50.0

_STATE_PSEUDOCOUNT = 0.5
_TRANSITION_PSEUDOCOUNT = 0.1
_LARGEST_COUNT = 2**53  # up to which floats count exactly


class _TagCounts(NamedTuple):
    """The counts of tags by one sort of evidence, such as a suffix of two letters."""

    rows: dict[str, int]  # the row of each value
    counts: "csr_array"  # (rows, tags). The last row is empty, so that -1 finds no counts.

    def of(self, values: Sequence[str]) -> Floats:
        """The counts for each of `values`: (values, tags)."""
        return np.asarray(self.counts[look_up(values, self.rows)].toarray())


class _TagEvidence(NamedTuple):
    """All that says what tag a word has, from the coarsest to the finest."""

    endings: list[_TagCounts]
    lower_case: _TagCounts
    exact: _TagCounts


class TextHMM:
    """The scorer that is an HMM.

    `tag_counts` is (words, tags), and the first `lexicalised_count` of the words are lexicalised. The states are the
    tags, and then those words' tags in order. `transition_counts` is over the states and then the edge.
    """

    method: ClassVar[str] = "hmm"

    def __init__(
        self,
        labels: tuple[Name, ...],
        words: Sequence[str],
        lexicalised_count: int,
        tag_counts: "csr_array",
        transition_counts: Floats,
        rules: LabelRules,
        report: FitReport | None,
    ) -> None:
        self.labels = labels
        self.words = tuple(words)
        self.lexicalised_count = lexicalised_count
        self.tag_counts = tag_counts
        self.transition_counts = transition_counts
        self.rules = rules
        self.report = report
        # The word and the tag of each lexicalised state.
        self._lexicalised_words, self._lexicalised_tags = tag_counts[:lexicalised_count].nonzero()
        self.label_of_state: Ints = np.append(np.arange(len(labels)), self._lexicalised_tags)

        size = len(self.label_of_state) + 1
        has_right_shape = transition_counts.shape == (size, size)
        if not has_right_shape or transition_counts.min() < 0 or tag_counts.data.min(initial=0) < 0:
            raise InputError(f"the counts of transitions must be {size} x {size}, and no count negative")
        if max(transition_counts.max(), tag_counts.data.max(initial=0)) > _LARGEST_COUNT:
            raise InputError("a count is larger than any corpus could give")

    @classmethod
    def fit(cls, text: TokenisedText, path: Ints, labels: tuple[Name, ...]) -> Self:
        """Count, in a text for which `path` has the code of each word's tag, or -1."""
        from scipy import sparse

        scheme, notes = schemes.followed_scheme(labels, schemes.count_violations(labels, path, text.offsets))
        rules = LabelRules.allowing_all(len(labels))
        if scheme is not None:
            rules = scheme.rules
            path = scheme.repair(path, text.offsets)
        is_tagged = path >= 0
        if not is_tagged.all():
            notes.append(f"{int((~is_tagged).sum()):,} words have no tag, and were not counted")

        words, word_of_type = view_of(text.types)
        tokens = word_of_type[text.tokens]
        cells = (tokens[is_tagged], path[is_tagged])
        tag_counts = sparse.csr_array((np.ones(is_tagged.sum()), cells), (len(words), len(labels)))

        order, lexicalised_count = _choose_lexicalised(tag_counts)
        words = [words[word] for word in order.tolist()]
        tag_counts = tag_counts[order]
        tokens = np.argsort(order)[tokens]

        transition_counts = _count_transitions(tokens, path, text.offsets, tag_counts[:lexicalised_count])
        log_likelihood = _log_likelihood(transition_counts, tag_counts[lexicalised_count:])
        report = FitReport(
            log_likelihood=log_likelihood,
            objective=log_likelihood,
            history=(log_likelihood,),
            iterations=0,
            converged=True,
            reason="counting is exact",
            steps=len(path),
            notes=tuple(notes),
        )
        return cls(labels, words, lexicalised_count, tag_counts, transition_counts.astype(float), rules, report)

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the hidden states: the tags, and then such as "that/DET"."""
        pairs = zip(self._lexicalised_words.tolist(), self._lexicalised_tags.tolist(), strict=True)
        lexicalised = [f"{self.words[word]}/{self.labels[tag]}" for word, tag in pairs]
        return (*self.labels, *lexicalised)

    def trellis(self, text: TokenisedText, views: ExtraViews) -> Trellis:
        """The scores of every sequence of states for a text. An HMM reads only the words, and not their `views`."""
        batch = SequenceBatch(text.lengths, len(self.label_of_state))
        scores = self._emission_scores(text.types)[text.tokens]
        log_transitions = self._log_transitions
        scores[batch.first_steps] += log_transitions[-1, :-1]
        scores[batch.last_steps] += log_transitions[:-1, -1]
        return Trellis.of_arrays(batch, scores, log_transitions[:-1, :-1])

    def step_features(self, text: TokenisedText, views: ExtraViews) -> None:
        """An HMM has no features."""

    # Emissions

    def _emission_scores(self, words: list[str]) -> Floats:
        """(words, states)."""
        tag_count = len(self.labels)
        numbers = look_up(words, self._evidence.exact.rows)
        is_lexicalised = (numbers >= 0) & (numbers < self.lexicalised_count)
        log_ratios = np.log(self._tag_posteriors(words) / self._tag_prior)

        scores = np.empty((len(words), len(self.label_of_state)))
        scores[:, :tag_count] = np.where(is_lexicalised[:, None], _PLAIN_STATE_SCORE, log_ratios)
        scores[:, tag_count:] = np.where(numbers[:, None] == self._lexicalised_words, 0.0, -np.inf)
        return scores

    def _tag_posteriors(self, words: list[str]) -> Floats:
        """P(tag | word): (words, tags)."""
        evidence = self._evidence
        posteriors = np.tile(self._tag_prior, (len(words), 1))
        for table, endings in zip(evidence.endings, _endings(words), strict=True):
            posteriors = _refine(posteriors, table.of(endings), _SUFFIX_STRENGTH)

        counts = evidence.lower_case.of([word.lower() for word in words])
        totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        counts *= np.minimum(1, _MOST_LOWER_CASE_COUNT / totals)
        posteriors = _refine(posteriors, counts, _LOWER_CASE_STRENGTH)
        return _refine(posteriors, evidence.exact.of(words), _WORD_STRENGTH)

    @cached_property
    def _tag_prior(self) -> Floats:
        """P(tag), among the words that are not lexicalised."""
        totals = self.tag_counts[self.lexicalised_count :].sum(axis=0) + _STATE_PSEUDOCOUNT
        return np.asarray(totals / totals.sum())

    @cached_property
    def _evidence(self) -> _TagEvidence:
        (rare_words,) = np.nonzero(self.tag_counts.sum(axis=1) <= _RARE)
        by_ending = []
        for endings in _endings([self.words[word] for word in rare_words.tolist()]):
            table = self._pool_counts(rare_words, endings)
            table.rows.pop("", None)  # Words that are too short for a suffix have nothing in common.
            by_ending.append(table)
        all_words = np.arange(len(self.words))
        lower_case = self._pool_counts(all_words, [word.lower() for word in self.words])
        return _TagEvidence(by_ending, lower_case, self._pool_counts(all_words, self.words))

    def _pool_counts(self, words: Ints, values: Sequence[str]) -> _TagCounts:
        """The tag counts of some words, summed over those that have the same one of `values`."""
        from scipy import sparse

        index: dict[str, int] = {}
        rows = look_up_or_add(values, index)
        membership = sparse.csr_array((np.ones(len(rows)), (rows, words)), (len(rows) + 1, len(self.words)))
        return _TagCounts(index, membership @ self.tag_counts)

    # Transitions

    @cached_property
    def _log_transitions(self) -> Floats:
        """log P(next state | state), over the states and then the edge.

        It starts from the transitions between tags. Witten and Bell's rule refines that by the counts of all the
        states with the same tag, and then by the state's own.
        """
        counts = self.transition_counts
        edge_tag = len(self.labels)
        has_tag = np.eye(edge_tag + 1)[np.append(self.label_of_state, edge_tag)]  # (states, tags), with the edge

        tag_counts = (has_tag.T @ counts @ has_tag + _TRANSITION_PSEUDOCOUNT) * self._allowed_tag_transitions()
        # The floor keeps a row with nothing allowed at 0.
        tag_transitions = tag_counts / np.maximum(tag_counts.sum(axis=1, keepdims=True), 1e-300)

        # A tag's probability is shared among its states by how often each occurs.
        state_totals = counts.sum(axis=0) + _STATE_PSEUDOCOUNT
        totals_of_same_tag = has_tag @ (state_totals @ has_tag)
        probabilities = has_tag @ tag_transitions @ has_tag.T * state_totals / totals_of_same_tag

        for finer_counts in (has_tag @ has_tag.T @ counts, counts):
            distinct_successors = (finer_counts > 0).sum(axis=1, keepdims=True)
            probabilities = _refine(probabilities, finer_counts, 2 * distinct_successors + 1)
        return log_of(probabilities)

    def _allowed_tag_transitions(self) -> Floats:
        """1 where the rules allow a transition, over the tags and then the edge."""
        allowed = np.pad(self.rules.transitions, (0, 1))
        allowed[-1, :-1] = self.rules.first
        allowed[:-1, -1] = self.rules.last
        return allowed.astype(float)


def _refine(coarser: Floats, counts: Floats, strength: float | Ints) -> Floats:
    """The distribution of each row of `counts`, with that row of `coarser` as a prior of so many counts."""
    return np.asarray((counts + strength * coarser) / (counts.sum(axis=1, keepdims=True) + strength))


def _endings(words: Sequence[str]) -> list[list[str]]:
    """Each word's shape; then for each length, its shape and suffix, or "" if it is too short."""
    shapes = [shape(word) + " " for word in words]
    lower_words = [word.lower() for word in words]
    endings = [shapes]
    for size in range(1, _LONGEST_SUFFIX + 1):
        pairs = zip(shapes, lower_words, strict=True)
        endings.append([word_shape + word[-size:] if len(word) >= size else "" for word_shape, word in pairs])
    return endings


def _choose_lexicalised(tag_counts: "csr_array") -> tuple[Ints, int]:
    """An order of the words that puts first those to be lexicalised, and their number.

    They are the common words that most often take another tag than their usual one.
    """
    totals = tag_counts.sum(axis=1)
    usual_counts = tag_counts.max(axis=1).toarray().reshape(-1)
    unusual_counts = np.where(totals >= _LEAST_LEXICALISED_COUNT, totals - usual_counts, 0.0)
    order = np.argsort(-unusual_counts, kind="stable")
    return order, min(_MOST_LEXICALISED, int((unusual_counts > 0).sum()))


def _count_transitions(tokens: Ints, path: Ints, offsets: Ints, lexicalised_counts: "csr_array") -> Ints:
    """The counts of transitions among the states and the edge, given the tag counts of the lexicalised words."""
    word_count, tag_count = lexicalised_counts.shape
    # The state for each lexicalised word and tag. The last row serves all other words.
    state_table = np.tile(np.arange(tag_count), (word_count + 1, 1))
    state_table[lexicalised_counts.nonzero()] = tag_count + np.arange(lexicalised_counts.nnz)
    edge = tag_count + lexicalised_counts.nnz

    states = np.where(path >= 0, state_table[np.minimum(tokens, word_count), path], -1)
    states = np.insert(states, offsets, edge)
    before = states[:-1]
    after = states[1:]
    is_empty_sentence = (before == edge) & (after == edge)
    is_counted = (before >= 0) & (after >= 0) & ~is_empty_sentence
    size = edge + 1
    cells = (before * size + after)[is_counted]
    return np.bincount(cells, minlength=size**2).reshape(size, size)


def _log_likelihood(transition_counts: Ints, plain_counts: "csr_array") -> float:
    """Of the training text, under its unsmoothed frequencies. A lexicalised state emits its word for certain."""
    row_totals = np.maximum(transition_counts.sum(axis=1, keepdims=True), 1)
    of_transitions = (transition_counts * np.log(np.maximum(transition_counts, 1) / row_totals)).sum()
    cells = plain_counts.tocoo()
    of_emissions = cells.data @ np.log(cells.data / cells.sum(axis=0)[cells.col])
    return float(of_transitions) + float(of_emissions)
