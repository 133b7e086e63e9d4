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

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.checks import check_memory
from sepset.core.errors import InputError
from sepset.core.immutable import KeepsCaches
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.engines.trellis import Trellis
from sepset.engines.trellis.forms import TransitionForms
from sepset.models.labelling.labels import LabelRules
from sepset.models.tagging.codes import CodedText, Coder, ViewFunction
from sepset.models.tagging.emissions import HiddenStates, TagEvidence, score_states, score_tags
from sepset.models.tagging.text import shape, view_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RARE = 10  # The words seen this often or less stand for those never seen.
_LONGEST_SUFFIX = 5

# The strength of the coarser distribution, as a count, against each sort of evidence.
_SUFFIX_STRENGTH = 4.0
_LOWER_CASE_STRENGTH = 1.0
_WORD_STRENGTH = 0.4
_MOST_LOWER_CASE_COUNT = 1.5  # Another spelling of a word counts for only this much, however common it is.

# With this many times as many states as tags, a small matrix for each step is quicker than the whole one.
_MOST_STATES_PER_TAG = 4
_BYTES_PER_TRANSITION = 32  # its score, and the forms of it that give probabilities

_STATE_PSEUDOCOUNT = 0.5
_TRANSITION_PSEUDOCOUNT = 0.1
_LARGEST_COUNT = 1e150  # more than any weights can give


class TextHMM(KeepsCaches):
    """The scorer that is an HMM.

    `tag_counts` is (words, tags), and the first `lexicalised_count` of the words are lexicalised. The states are the
    tags, and then those words' tags in order. `transition_counts` is over the states and then the edge.
    """

    method: ClassVar[str] = "hmm"
    reads_only_codes: ClassVar[bool] = True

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

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the hidden states: the tags, and then such as "that/DET"."""
        pairs = zip(self._lexicalised_words.tolist(), self._lexicalised_tags.tolist(), strict=True)
        lexicalised = [f"{self.words[word]}/{self.labels[tag]}" for word, tag in pairs]
        return (*self.labels, *lexicalised)

    @cached_property
    def _has_many_states(self) -> bool:
        return len(self.label_of_state) > _MOST_STATES_PER_TAG * len(self.labels)

    @property
    def cells_per_step(self) -> int:
        """The size of one step in `decoding_trellis`."""
        return len(self.labels) ** 2 if self._has_many_states else len(self.label_of_state)

    @property
    def label_cells_per_step(self) -> int:
        """The size of one step in `label_trellis`."""
        return len(self.labels) ** 2 if self.lexicalised_count else len(self.labels)

    def coder(self, supplied: Mapping[str, ViewFunction]) -> Coder:
        """The views whose codes it reads. It has no use for any that are supplied."""
        return self._evidence[0]

    def known_words(self) -> Iterable[str]:
        """The words that it has counted."""
        return self.words

    def trellis(self, text: CodedText) -> Trellis:
        """The scores of every sequence of states for a text."""
        batch = text.batch(len(self.label_of_state))
        scores = np.empty((batch.steps, batch.states))
        score_states(self._evidence[1], self._hidden_states, text.codes, batch.offsets, scores)
        return Trellis.of_arrays(batch, scores, self._transition_forms.scores, self._transition_forms)

    def decoding_trellis(self, text: CodedText) -> Trellis:
        """A trellis whose best path has the same tags. It may have only the first states, which stand for the tags."""
        if not self._has_many_states:
            return self.trellis(text)
        return self.label_trellis(text)

    def label_trellis(self, text: CodedText) -> Trellis:
        """The scores of every tagging of a text: a trellis whose states are just the tags."""
        if not self.lexicalised_count:
            return self.trellis(text)
        check_memory(_BYTES_PER_TRANSITION * len(text.codes) * len(self.labels) ** 2, "the scores of this sentence")
        batch = text.batch(len(self.labels))
        scores = np.empty((batch.steps, batch.states))
        transitions = np.empty((batch.steps, batch.states, batch.states))
        score_tags(self._evidence[1], self._hidden_states, text.codes, batch.offsets, scores, transitions)
        return Trellis.of_arrays(batch, scores, transitions)

    def step_features(self, text: CodedText) -> None:
        """An HMM has no features."""

    # Emissions

    @cached_property
    def _tag_prior(self) -> Floats:
        """P(tag), among the words that are not lexicalised."""
        totals = self.tag_counts[self.lexicalised_count :].sum(axis=0) + _STATE_PSEUDOCOUNT
        return np.asarray(totals / totals.sum())

    @cached_property
    def _evidence(self) -> tuple[Coder, TagEvidence]:
        """The codes of the views of `_read_views`, and the counts that those are the rows of."""
        from scipy import sparse

        values_by_word = list(map(_read_views, self.words))
        (rare_words,) = np.nonzero(self.tag_counts.sum(axis=1) <= _RARE)
        ending_count = _LONGEST_SUFFIX + 1
        words_by_view = [rare_words] * ending_count + [np.arange(len(self.words))]

        # The first row is empty, for unknown values. The words' own rows come next.
        blocks = [sparse.csr_array((1, len(self.labels))), self.tag_counts]
        codes = []
        for view, words in enumerate(words_by_view):
            values, rows = view_of([values_by_word[word][view] for word in words.tolist()])
            first_code = sum(block.shape[0] for block in blocks)
            codes.append(dict(zip(values, count(first_code))))
            membership = sparse.csr_array((np.ones(len(rows)), (rows, words)), (len(values), len(self.words)))
            blocks.append(membership @ self.tag_counts)
        for ending_codes in codes[:ending_count]:
            ending_codes.pop("", None)  # Words that are too short for a suffix have nothing in common.
        codes.append(dict(zip(self.words, count(1))))

        lower_case_totals = np.maximum(blocks[-1].sum(axis=1), 1)
        blocks[-1] = blocks[-1].multiply(np.minimum(1, _MOST_LOWER_CASE_COUNT / lower_case_totals)[:, None])
        table = sparse.vstack(blocks, format="csr")
        strengths = np.array([_SUFFIX_STRENGTH] * ending_count + [_LOWER_CASE_STRENGTH, _WORD_STRENGTH])
        starts = table.indptr.astype(np.int64)
        tags = table.indices.astype(np.int64)
        return Coder(_read_views, codes), TagEvidence(
            starts, tags, table.data.astype(float), strengths, self._tag_prior
        )

    # Transitions

    @cached_property
    def _hidden_states(self) -> HiddenStates:
        tag_count = len(self.labels)
        of_tag = np.tile(np.arange(tag_count), (1 + self.lexicalised_count, 1))
        of_tag[1 + self._lexicalised_words, self._lexicalised_tags] = np.arange(tag_count, len(self.label_of_state))
        return HiddenStates(of_tag, np.ascontiguousarray(self._log_transitions))

    @cached_property
    def _transition_forms(self) -> TransitionForms:
        return TransitionForms(self._log_transitions[:-1, :-1].copy())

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


def _read_views(word: str) -> list[str]:
    """What says which tag a word has, from the coarsest to the finest.

    That is its shape; for each length, its shape and suffix, or "" if it is too short; its lower case; and itself.
    """
    opening = shape(word) + " "
    lower = word.lower()
    endings = [opening + lower[-size:] if len(lower) >= size else "" for size in range(1, _LONGEST_SUFFIX + 1)]
    return [opening, *endings, lower, word]
