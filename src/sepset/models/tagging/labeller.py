"""What the tagger and the segmenter share: a CRF or an HMM that labels the pieces of a text."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools, Ints
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.shards import InMemory
from sepset.engines.trellis import Trellis, infer
from sepset.models.crf import schemes
from sepset.models.crf.examples import Featured
from sepset.models.crf.features import Attribute
from sepset.models.crf.model import CRF, check_labels
from sepset.models.crf.training import Settings
from sepset.models.named_trellis import NamedTrellis
from sepset.models.shown import Shown
from sepset.models.tagging.discriminative import FeatureFunction, TextCRF, with_own
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.templates import Column, Matcher, collect
from sepset.models.tagging.text import Text

Tagged = tuple[Text, Array, Mapping[str, Column]]  # a text, its flat tags, and views beyond the built-in ones


def learn(
    model: str,
    data: Tagged,
    held_out: Tagged | None,
    templates: Sequence[str],
    features: FeatureFunction | None,
    settings: Settings,
    labels: tuple[Name, ...] | None = None,
) -> TextCRF | TextHMM:
    text, tags, extra = data
    try:
        found = names.factorize(tags, "tag")[0]
    except BadValue as error:
        raise text.frame.explain(error) from None
    if not found:
        raise InputError("there is no tagged word to learn from")
    known = check_labels(labels or found)
    if names.choose(model, ("crf", "hmm"), "model") == "hmm":
        if features is not None or held_out is not None:
            raise InputError("an HMM is learned by counting, so it takes no features and follows no held-out set")
        rules, path, notes = schemes.recognise(known, names.encode(tags, known, "tag"), text.offsets)
        return TextHMM.fit(text, path, known, rules, notes)
    index, check = dict[Attribute, int](), None
    rows = with_own(collect(text, templates, index, extra), text, features, lambda: index, True)
    if held_out is not None:
        other = Matcher(templates, list(index), list(extra))(held_out[0], held_out[2])
        check = with_own(other, held_out[0], features, lambda: index, False), held_out[0].frame, held_out[1]
    crf = CRF._fit(InMemory(Featured(rows, text.frame, tags)), index, settings, check, labels=known)
    return TextCRF(crf, tuple(templates), tuple(extra), features is not None, features)


class Labeller(Immutable, Shown):
    def __init__(self, model: TextCRF | TextHMM) -> None:
        self._model, self.labels = model, model.labels

    @property
    def report(self) -> FitReport | None:
        return self._model.report

    @property
    def model(self) -> str:
        """Either "crf" or "hmm"."""
        return "crf" if isinstance(self._model, TextCRF) else "hmm"

    @property
    def crf(self) -> CRF:
        """The CRF inside, with its weights."""
        if not isinstance(self._model, TextCRF):
            raise InputError("this model is an HMM, and has no CRF")
        return self._model.crf

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.model.upper()}, {names.counted(len(self.labels), 'label')}>"

    def with_features(self, features: FeatureFunction) -> Self:
        """A loaded model, with the function that it was trained with. A file cannot hold code."""
        if not isinstance(self._model, TextCRF) or not self._model.needs_features:
            raise InputError("this model was not trained with features of your own")
        result = copy.copy(self)
        vars(result)["_model"] = replace(self._model, features=features)
        return result

    def steps_of(self, text: str) -> list[str]:
        """The steps of one typed sentence."""
        raise NotImplementedError

    def _one_sentence(self, words: list[str]) -> Any:
        raise NotImplementedError

    def _prepared(self, sentences: Any) -> tuple[Text, Any, Any]:
        raise NotImplementedError

    def prepared_sentence(self, sentence: str | Sequence[str]) -> tuple[Text, Any, Any]:
        words = sentence.split() if isinstance(sentence, str) else list(sentence)
        if not all(isinstance(word, str) for word in words):
            raise InputError("give one sentence: a text, or a list of words")
        return self._prepared(self._one_sentence(words))

    def named_trellis(self, sentence: str | Sequence[str]) -> NamedTrellis:
        """The scores of one sentence, as `explain` shows them."""
        text, extra, barred = self.prepared_sentence(sentence)
        return NamedTrellis(self._lattice(text, extra, barred), text.sentences[0], self._model.states)

    @property
    def _tags_of_states(self) -> Ints:
        return self._model.tags if isinstance(self._model, TextHMM) else np.arange(len(self.labels))

    def _lattice(self, text: Text, extra: Mapping[str, Column], barred: Bools | None) -> Trellis:
        """`barred` is (steps, labels)."""
        lattice, tags = self._model.lattice(text, extra), self._tags_of_states
        if barred is not None:
            lattice.scores.flat()[:, : len(tags)][barred[:, tags]] = -np.inf
        return lattice

    def _best(self, text: Text, extra: Mapping[str, Column], barred: Bools | None) -> Ints:
        """Each step's label."""
        paths, scores = infer(self._lattice(text, extra, barred)).viterbi()
        if not (scores > -np.inf).all():
            raise ImpossibleEvidence(
                f"no legal sequence of this model's labels fits sentence {int(scores[0].argmin())}"
            )
        return np.asarray(self._tags_of_states[paths[0]])
