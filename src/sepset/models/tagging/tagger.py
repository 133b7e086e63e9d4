"""A tag for each word: parts of speech, or entities."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.graphemes import HAN_OR_HIRAGANA
from sepset.core.report import Callback
from sepset.models.crf.training import Settings
from sepset.models.evaluation import Evaluation, evaluate
from sepset.models.tagging import dictionary
from sepset.models.tagging.discriminative import FeatureFunction, TextCRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.labeller import Labeller, learn
from sepset.models.tagging.templates import WORD_TEMPLATES, Column
from sepset.models.tagging.text import Text

_LONGER_THAN_ANY_WORD = 8  # letters, in Chinese or Japanese


class Tagger(Labeller):
    """Sentences are lists of words, and come in a list. BIO and BMES tags are never put in an illegal order."""

    kind = "tagger"

    def __init__(self, model: TextCRF | TextHMM, entries: Mapping[str, str]) -> None:
        super().__init__(model)
        self._entries = dict(entries)

    @classmethod
    def fit(
        cls,
        sentences: Any,
        tags: Any,
        model: str = "crf",
        *,
        features: FeatureFunction | None = None,
        c1: float = 0.1,
        c2: float = 0.1,
        held_out: tuple[Any, Any] | None = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        callback: Callback = None,
    ) -> Self:
        """Learn a "crf" or an "hmm". A tag of None is unknown.

        `features(words, i)` gives a list of strings or a dict, which is added to the built-in features. The other
        options are those of `CRF.fit`.
        """
        text, check, settings = Text(sentences), None, Settings(c1, c2, max_iter, tol, callback)
        flat = text.flat_tags(tags)
        entries, extra = dictionary.learn(text, flat) if model == "crf" else ({}, {})
        if held_out is not None:
            check = (other := Text(held_out[0])), other.flat_tags(held_out[1]), dictionary.view(other, entries)
        return cls(learn(model, (text, flat, extra), check, WORD_TEMPLATES, features, settings), entries)

    def steps_of(self, text: str) -> list[str]:
        return text.split()

    def _one_sentence(self, words: list[str]) -> Any:
        return [words]

    def _prepared(self, sentences: Any) -> tuple[Text, Mapping[str, Column], None]:
        text = Text(sentences)
        if (clause := self._unsegmented(text)) is not None:
            raise InputError(
                f"{clause!r} looks like text that has not been cut into words, and a tagger takes words. Cut it with "
                "a Segmenter first; the command takes --segmenter MODEL"
            )
        return text, dictionary.view(text, self._entries), None

    @cached_property
    def _known_words(self) -> Collection[str]:
        return frozenset(self._model.words) if isinstance(self._model, TextHMM) else self._entries

    @cached_property
    def tags_characters(self) -> bool:
        """Whether it learned from text with one Chinese or Japanese character for each word."""
        words = [word for word in self._known_words if HAN_OR_HIRAGANA.match(word)]
        return bool(words) and max(map(len, words)) == 1

    def _unsegmented(self, text: Text) -> str | None:
        """A sample, if most of the text lies in unknown runs of Chinese or Japanese that are too long for words."""
        lengths = np.fromiter(map(len, text.types), np.int64, len(text.types))
        clauses = [
            number
            for number in np.flatnonzero(lengths >= _LONGER_THAN_ANY_WORD).tolist()
            if not (word := text.types[number]).isascii()
            and len(HAN_OR_HIRAGANA.findall(word)) >= _LONGER_THAN_ANY_WORD
            and word not in self._known_words
        ]
        if not clauses:
            return None
        letters = lengths * np.bincount(text.tokens)
        return text.types[clauses[0]][:20] if 2 * letters[clauses].sum() > letters.sum() else None

    def _tags(self, sentences: Any) -> tuple[Text, Array]:
        prepared = self._prepared(sentences)
        return prepared[0], names.decode(self._best(*prepared), self.labels)

    def tag(self, sentences: Any) -> list[list[Any]]:
        """The likeliest tags of each sentence."""
        text, found = self._tags(sentences)
        return text.split(found)

    def evaluate(self, sentences: Any, tags: Any) -> Evaluation:
        """Accuracy, and precision, recall and F1 by label: of whole spans, if the tags mark spans."""
        text, found = self._tags(sentences)
        return evaluate(text.flat_tags(tags), found, text.offsets, self.labels)
