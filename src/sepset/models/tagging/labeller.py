"""What the tagger and the segmenter share: a scorer, which is a CRF or an HMM, and decoding by it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from sepset.core import names
from sepset.core.arrays import Bools, Ints
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.spaces import split_words
from sepset.engines.trellis import Trellis, infer
from sepset.models.crf.chain import StepFeatures
from sepset.models.crf.model import CRF
from sepset.models.crf.training import CRFSettings
from sepset.models.labelling.labels import check_labels
from sepset.models.named_trellis import NamedTrellis
from sepset.models.shown import Shown
from sepset.models.tagging.discriminative import FeatureFunction, TaggedText, TextCRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.templates import ExtraViews
from sepset.models.tagging.text import TokenisedText

TextScorer: TypeAlias = TextCRF | TextHMM


class PreparedText(NamedTuple):
    """A text that is ready to be labelled."""

    text: TokenisedText
    views: ExtraViews
    barred: Bools | None = None  # (steps, labels): the labels that each step may not take


def learn_scorer(
    method: str,
    data: TaggedText,
    *,
    held_out: TaggedText | None,
    templates: Sequence[str],
    features: FeatureFunction | None,
    settings: CRFSettings,
    labels: tuple[Name, ...] | None = None,
) -> TextScorer:
    """Learn a "crf" or an "hmm". By default, its labels are the tags in `data`."""
    try:
        tags_seen, _ = names.factorize(data.tags, "tag")
    except BadValue as error:
        raise data.text.sequences.explain(error) from None
    if not tags_seen:
        raise InputError("there is no tagged word to learn from")
    labels = check_labels(labels or tags_seen)

    if names.choose(method, (TextCRF.method, TextHMM.method), "model") == TextCRF.method:
        return TextCRF.fit(data, held_out, labels, templates, features, settings)
    if features is not None or held_out is not None:
        raise InputError("an HMM is learned by counting, so it takes no features and follows no held-out set")
    return TextHMM.fit(data.text, names.encode(data.tags, labels, "tag"), labels)


class Labeller(Immutable, Shown, ABC):
    """A model that gives each step of a sentence a label. A subclass says what the steps are: words, or letters."""

    def __init__(self, scorer: TextScorer) -> None:
        self.scorer = scorer
        self.labels = scorer.labels

    @abstractmethod
    def steps_of(self, text: str) -> list[str]:
        """The steps of one typed sentence."""

    @abstractmethod
    def _prepare_sentence(self, words: list[str]) -> PreparedText:
        """One sentence, given as the pieces between its spaces or as its steps."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.model.upper()}, {names.counted(len(self.labels), 'label')}>"

    @property
    def report(self) -> FitReport | None:
        """How it was learned."""
        return self.scorer.report

    @property
    def model(self) -> str:
        """Either "crf" or "hmm"."""
        return self.scorer.method

    @property
    def title(self) -> str:
        """What its summary calls it."""
        return f"{type(self).__name__} ({self.model.upper()})"

    @property
    def crf(self) -> CRF:
        """The CRF inside, with its weights."""
        crf = self.weighted_chain()
        if crf is None:
            raise InputError("this model is an HMM, and has no CRF")
        return crf

    def weighted_chain(self) -> CRF | None:
        """The CRF whose weights a summary or a plot shows; None for an HMM."""
        return self.scorer.crf if isinstance(self.scorer, TextCRF) else None

    def with_features(self, features: FeatureFunction) -> Self:
        """A loaded model, with the function that it was trained with. A file cannot hold code."""
        if not isinstance(self.scorer, TextCRF) or not self.scorer.needs_features:
            raise InputError("this model was not trained with features of your own")
        result = copy.copy(self)
        vars(result)["scorer"] = replace(self.scorer, features=features)  # `Immutable` refuses a plain assignment.
        return result

    def named_trellis(self, sentence: str | Sequence[str]) -> NamedTrellis:
        """The scores of one sentence, as `explain` shows them."""
        prepared = self._prepare_sentence(_words_of(sentence))
        return NamedTrellis(self._trellis(prepared), prepared.text.sentences[0], self.scorer.states)

    def step_features(self, sentence: str | Sequence[str]) -> StepFeatures | None:
        """The terms of each step's score in one sentence, as `explain` shows them. An HMM has none."""
        prepared = self._prepare_sentence(_words_of(sentence))
        return self.scorer.step_features(prepared.text, prepared.views)

    def _trellis(self, prepared: PreparedText) -> Trellis:
        trellis = self.scorer.trellis(prepared.text, prepared.views)
        if prepared.barred is not None:
            barred_states = prepared.barred[:, self.scorer.label_of_state]
            scores = trellis.scores.flat()[:, : trellis.batch.states]
            scores[barred_states] = -np.inf
        return trellis

    def _best_labels(self, prepared: PreparedText) -> Ints:
        """The code of each step's label on the Viterbi path."""
        paths, scores = infer(self._trellis(prepared)).viterbi()
        if not (scores > -np.inf).all():
            sentence = int(scores[0].argmin())
            raise ImpossibleEvidence(f"no legal sequence of this model's labels fits sentence {sentence}")
        return np.asarray(self.scorer.label_of_state[paths[0]])


def _words_of(sentence: str | Sequence[str]) -> list[str]:
    words = split_words(sentence) if isinstance(sentence, str) else list(sentence)
    if not all(isinstance(word, str) for word in words):
        raise InputError("give one sentence: a text, or a list of words")
    return words
