"""Cutting text into words, by labelling each letter as the beginning (B), middle (M) or end (E) of one, or as a
single (S)."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Self, overload

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools
from sepset.core.errors import InputError
from sepset.core.graphemes import graphemes, may_join
from sepset.core.report import Callback
from sepset.models.crf.training import CRFSettings
from sepset.models.evaluation import Evaluation, evaluate
from sepset.models.tagging import lexicon
from sepset.models.tagging.discriminative import FeatureFunction, TaggedText, TextCRF
from sepset.models.tagging.labeller import Labeller, PreparedText, TextScorer, learn_scorer
from sepset.models.tagging.templates import LETTER_TEMPLATES
from sepset.models.tagging.text import CHARACTER_CLASSES, Sentences, TokenisedText

LABELS = ("B", "E", "M", "S")
_OPENING_LABELS = ["B", "S"]
_OPENS_WORD = np.isin(LABELS, _OPENING_LABELS)  # for each of `LABELS`

_RUN = re.compile(r"[xX]{2,}|d+(?:\.d+)+|d{2,}")  # in a text's character classes: Latin letters, or a number
_SPACE_OR_PIECE = re.compile(r"\s+|\S+")
# A corpus that cuts runs at more than this share of the places, as unspaced English would, is left to say where.
_MOST_CUTS_IN_RUNS = 0.05


class Segmenter(Labeller):
    """A model that cuts text into words. Make one with `fit`.

    Every character of a text is kept: the words, joined, are the text again, and white space is a word of its own.
    A grapheme, such as a letter with its accents or a flag, is never cut. Nor is a number or a run of Latin letters
    cut, if `whole_runs`. `words` is the lexicon that a CRF takes features from.
    """

    kind = "segmenter"

    def __init__(self, scorer: TextScorer, words: Iterable[str], whole_runs: bool) -> None:
        super().__init__(scorer)
        if self.labels != LABELS:
            raise InputError(f"a segmenter's labels must be {names.listed(LABELS)}")
        self.words = frozenset(words)
        self.whole_runs = whole_runs

    @classmethod
    def fit(
        cls,
        sentences: Sentences,
        model: str = "crf",
        *,
        features: FeatureFunction | None = None,
        c1: float = 0.05,
        c2: float = 0.1,
        held_out: Sentences | None = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        callback: Callback = None,
    ) -> Self:
        """Learn from sentences that are lists of words.

        `model` is "crf", or "hmm", which is learned by counting and uses none of the other options.

        - `features`: a function of `(letters, i)` that gives a list of strings or a dict, which is added to the
          built-in features of letter i.
        - `c1`: the L1 penalty, which sets weights to 0 and so makes the model smaller.
        - `c2`: the L2 penalty.
        - `held_out`: sentences whose log-likelihood the report follows.
        - `max_iter`: the most iterations.
        - `tol`: it has converged when ten iterations lower the objective by under this share of itself.
        - `callback`: called with a `Progress` after each iteration.
        """
        segmented = _clean_words(sentences)
        texts = _joined(segmented)
        known_words = lexicon.known_words(segmented)
        data = TaggedText(_letters(texts), _true_labels(segmented), lexicon.training_views(segmented))

        followed = None
        if held_out is not None:
            others = _clean_words(held_out)
            other_texts = _joined(others)
            followed = TaggedText(
                _letters(other_texts), _true_labels(others), lexicon.views(other_texts, [known_words])
            )

        scorer = learn_scorer(
            model,
            data,
            held_out=followed,
            templates=LETTER_TEMPLATES,
            features=features,
            settings=CRFSettings(c1, c2, max_iter, tol, callback),
            labels=LABELS,
        )
        labels_in_runs = data.tags[_inside_runs(texts)]
        cuts_in_runs = int(np.isin(labels_in_runs, _OPENING_LABELS).sum())
        whole_runs = cuts_in_runs <= _MOST_CUTS_IN_RUNS * len(labels_in_runs)
        return cls(scorer, known_words if model == TextCRF.method else (), whole_runs)

    @overload
    def segment(self, text: str) -> list[str]: ...  # type: ignore[overload-overlap]

    @overload
    def segment(self, text: Iterable[str]) -> list[list[str]]: ...

    def segment(self, text: str | Iterable[str]) -> list[str] | list[list[str]]:
        """The words of a text; or, given a list of texts, a list of those."""
        if isinstance(text, str):
            return self._segment_all([text])[0]
        texts = list(text)
        if not all(isinstance(item, str) for item in texts):
            raise InputError("segment takes a string, or a list of strings")
        return self._segment_all(texts)

    def evaluate(self, sentences: Sentences) -> Evaluation:
        """Precision, recall and F1 of whole words, for sentences that are lists of words."""
        segmented = _clean_words(sentences)
        prepared = self._prepare(_joined(segmented))
        predicted = names.decode(self._best_labels(prepared), LABELS)
        evaluation = evaluate(_true_labels(segmented), predicted, prepared.text.offsets, LABELS)
        return replace(evaluation, by_label={"word": evaluation.overall})

    def steps_of(self, text: str) -> list[str]:
        """The letters of one typed sentence, without its spaces."""
        return list("".join(text.split()))

    def _prepare_sentence(self, words: list[str]) -> PreparedText:
        return self._prepare(["".join(words)])

    def _prepare(self, pieces: list[str]) -> PreparedText:
        """The letters of some texts. One that must stay with the letter before it may not open a word."""
        text = _letters(pieces)
        is_joined = _inside_graphemes(pieces)
        if self.whole_runs:
            is_joined |= _inside_runs(pieces)
        first_letters = text.offsets[:-1][text.lengths > 0]
        is_joined[first_letters] = False
        return PreparedText(text, lexicon.views(pieces, [self.words]), barred=is_joined[:, None] & _OPENS_WORD)

    def _segment_all(self, texts: list[str]) -> list[list[str]]:
        """The words of each text. The pieces between the spaces of all the texts are decoded in one batch."""
        parts_by_text = [_SPACE_OR_PIECE.findall(text) for text in texts]
        pieces = [part for part in chain.from_iterable(parts_by_text) if not part.isspace()]
        cut_pieces = iter(self._cut(pieces))
        words_by_text = []
        for parts in parts_by_text:
            words = []
            for part in parts:
                if part.isspace():
                    words.append(part)
                else:
                    words.extend(next(cut_pieces))
            words_by_text.append(words)
        return words_by_text

    def _cut(self, pieces: list[str]) -> list[list[str]]:
        """The words of texts that have no white space."""
        forms = list(map(_composed, pieces)) if self._reads_composed else pieces
        prepared = self._prepare(forms)
        openings = prepared.text.by_sentence(_OPENS_WORD[self._best_labels(prepared)])
        words_by_piece = []
        for piece, form, opens_word in zip(pieces, forms, openings, strict=True):
            starts = [place for place, opens in enumerate(opens_word) if opens]
            words = [form[start:stop] for start, stop in pairwise([*starts, len(form)])]
            words_by_piece.append(words if form == piece else _as_typed(words, piece))
        return words_by_piece

    @cached_property
    def _reads_composed(self) -> bool:
        """Whether it learned from text in Unicode's composed form. A stored model may not have."""
        return unicodedata.is_normalized("NFC", " ".join(self.words))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _clean_words(sentences: Sentences) -> list[list[str]]:
    """Checked sentences, with each word in its composed form, and cut at any white space that it holds."""
    cleaned = []
    for sentence in TokenisedText(sentences).sentences:
        cleaned.append([part for word in sentence for part in _composed(word).split()])
    return cleaned


def _joined(sentences: list[list[str]]) -> list[str]:
    return list(map("".join, sentences))


def _letters(texts: list[str]) -> TokenisedText:
    """Texts as sentences whose words are single letters."""
    return TokenisedText(list(map(list, texts)))


def _true_labels(sentences: list[list[str]]) -> Array:
    """The label of each letter of some words."""
    labels = []
    for word in chain.from_iterable(sentences):
        if len(word) == 1:
            labels.append("S")
        else:
            labels.extend("B" + "M" * (len(word) - 2) + "E")
    return np.array(labels, object)


def _inside_runs(texts: list[str]) -> Bools:
    """For each letter, whether it continues a run of Latin letters or a number."""
    is_inside = np.zeros(sum(map(len, texts)), bool)
    offset = 0
    for text in texts:
        for run in _RUN.finditer(text.translate(CHARACTER_CLASSES)):
            is_inside[offset + run.start() + 1 : offset + run.end()] = True
        offset += len(text)
    return is_inside


def _inside_graphemes(texts: list[str]) -> Bools:
    """For each letter, whether it continues a grapheme."""
    is_inside = np.zeros(sum(map(len, texts)), bool)
    offset = 0
    for text in texts:
        if may_join(text):
            lengths = np.array(list(map(len, graphemes(text))))
            starts = np.cumsum(lengths) - lengths
            is_inside[offset : offset + len(text)] = True
            is_inside[offset + starts] = False
        offset += len(text)
    return is_inside


def _as_typed(words: list[str], text: str) -> list[str]:
    """The words of a text's composed form, in the text's own code points. Both forms have the same graphemes."""
    typed = iter(graphemes(text))
    return ["".join(islice(typed, len(graphemes(word)))) for word in words]
