"""Cutting text into words, by labelling each letter as the beginning, middle or end of one, or as a single."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Bools, Ints
from sepset.core.errors import InputError
from sepset.core.graphemes import graphemes, may_join
from sepset.core.report import Callback
from sepset.models.crf.training import Settings
from sepset.models.evaluation import Evaluation, evaluate
from sepset.models.tagging import lexicon
from sepset.models.tagging.discriminative import FeatureFunction, TextCRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.labeller import Labeller, learn
from sepset.models.tagging.templates import LETTER_TEMPLATES
from sepset.models.tagging.text import CLASSES, Text

LABELS = ("B", "E", "M", "S")
_OPENS = np.array([True, False, False, True])
_RUN = re.compile(r"[xX]{2,}|d+(?:\.d+)+|d{2,}")  # in a text's classes: Latin letters, or a number


def _words(sentences: Any) -> list[list[str]]:
    lists = Text(sentences).sentences
    return [[part for word in sentence for part in _composed(word).split()] for sentence in lists]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _labelled(sentences: list[list[str]]) -> tuple[Text, Any]:
    labels = "".join("S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E" for words in sentences for word in words)
    return Text([list("".join(words)) for words in sentences]), np.array(list(labels), object)


def _inside_runs(texts: Iterable[str]) -> Bools:
    """For each letter, whether it continues a run of Latin letters or a number."""
    inside, at = [], 0
    for text in texts:
        inside += [at + i for run in _RUN.finditer(text.translate(CLASSES)) for i in range(run.start() + 1, run.end())]
        at += len(text)
    return np.isin(np.arange(at), inside)


def _inside_graphemes(texts: list[str]) -> Bools:
    """For each letter, whether it continues a grapheme."""
    inside = np.zeros(sum(map(len, texts)), bool)
    start = 0
    for text in texts:
        if may_join(text):
            lengths = np.array(list(map(len, graphemes(text))))
            inside[start : start + len(text)] = True
            inside[start + np.cumsum(lengths) - lengths] = False
        start += len(text)
    return inside


def _as_typed(words: list[str], text: str) -> list[str]:
    """The words of a text's composed form, in the text's own code points. Both forms have the same graphemes."""
    typed = iter(graphemes(text))
    return ["".join(islice(typed, len(graphemes(word)))) for word in words]


class Segmenter(Labeller):
    """Every character of a text is kept: the words, joined, are the text again, and white space is a word of its own.

    A grapheme, such as a letter with its accents or a flag, is never cut. Nor is a number or a run of Latin letters
    cut, if `whole_runs`.
    """

    kind = "segmenter"

    def __init__(self, model: TextCRF | TextHMM, words: Iterable[str], whole_runs: bool) -> None:
        super().__init__(model)
        if self.labels != LABELS:
            raise InputError(f"a segmenter's labels must be {names.listed(LABELS)}")
        self.words, self.whole_runs = frozenset(words), whole_runs

    @classmethod
    def fit(
        cls,
        sentences: Any,
        model: str = "crf",
        *,
        features: FeatureFunction | None = None,
        c1: float = 0.05,
        c2: float = 0.1,
        held_out: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        callback: Callback = None,
    ) -> Self:
        """Learn a "crf" or an "hmm" from sentences that are lists of words.

        `features(letters, i)` adds to the built-in features. The other options are those of `CRF.fit`.
        """
        cut = _words(sentences)
        (text, labels), known, check = _labelled(cut), lexicon.known_words(cut), None
        if held_out is not None:
            check = *_labelled(other := _words(held_out)), lexicon.views(list(map("".join, other)), [known])
        data, settings = (text, labels, lexicon.training_views(cut)), Settings(c1, c2, max_iter, tol, callback)
        learned = learn(model, data, check, LETTER_TEMPLATES, features, settings, LABELS)
        # A corpus that often cuts such runs, as unspaced English would, is left to say where.
        within = labels[_inside_runs(map("".join, cut))]
        return cls(
            learned, known if model == "crf" else (), bool(np.isin(within, ["B", "S"]).sum() <= 0.05 * len(within))
        )

    def _label(self, pieces: list[str]) -> tuple[Text, Ints]:
        prepared = self._prepared(pieces)
        return prepared[0], self._best(*prepared)

    def steps_of(self, text: str) -> list[str]:
        return list("".join(text.split()))

    def _one_sentence(self, words: list[str]) -> Any:
        return ["".join(words)]

    def _prepared(self, pieces: list[str]) -> tuple[Text, Any, Any]:
        """The letters, their views, and the labels that each may not take."""
        text = Text(list(map(list, pieces)))
        glued = _inside_graphemes(pieces) | (_inside_runs(pieces) & self.whole_runs)
        glued[text.offsets[:-1][text.lengths > 0]] = False
        return text, lexicon.views(pieces, [self.words]), glued[:, None] & _OPENS

    def segment(self, text: str | Iterable[str]) -> Any:
        """The words of a text; or, given a list of texts, a list of those."""
        texts = [text] if isinstance(text, str) else list(text)
        if not all(isinstance(each, str) for each in texts):
            raise InputError("segment takes a string, or a list of strings")
        parts = [re.findall(r"\s+|\S+", each) for each in texts]
        cut = iter(self._cut([part for own in parts for part in own if not part.isspace()]))
        found = [[word for part in own for word in ([part] if part.isspace() else next(cut))] for own in parts]
        return found[0] if isinstance(text, str) else found

    def _cut(self, pieces: list[str]) -> list[list[str]]:
        """The words of texts that have no white space."""
        composed = list(map(_composed, pieces)) if self._reads_composed else pieces
        letters, labels = self._label(composed)
        found = []
        for piece, form, opens in zip(pieces, composed, letters.split(_OPENS[labels]), strict=True):
            cuts = [place for place, opening in enumerate(opens) if opening]
            words = [form[start:stop] for start, stop in pairwise([*cuts, len(form)])]
            found.append(words if form == piece else _as_typed(words, piece))
        return found

    @cached_property
    def _reads_composed(self) -> bool:
        """Whether it learned from text in Unicode's composed form. A stored model may not have."""
        return unicodedata.is_normalized("NFC", " ".join(self.words))

    def evaluate(self, sentences: Any) -> Evaluation:
        """Precision, recall and F1 of whole words, for sentences that are lists of words."""
        cut = _words(sentences)
        text, labels = self._label(list(map("".join, cut)))
        found = evaluate(_labelled(cut)[1], names.decode(labels, LABELS), text.offsets, LABELS)
        return replace(found, by_label={"word": found.overall})
