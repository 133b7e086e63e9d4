"""What the tagger and the segmenter share: a scorer, which is a CRF or an HMM, and decoding by it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.immutable import Immutable, KeepsCaches
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.threads import parallel_map
from sepset.engines.trellis import Trellis
from sepset.models.crf.chain import StepFeatures
from sepset.models.crf.experience import chosen_penalties
from sepset.models.crf.model import CRF
from sepset.models.crf.training import CRFSettings
from sepset.models.labelling.decoding import best_path
from sepset.models.labelling.extending import extended_labels
from sepset.models.labelling.labels import check_labels
from sepset.models.named_trellis import NamedTrellis
from sepset.models.shown import Shown
from sepset.models.tagging.codes import CodedText
from sepset.models.tagging.counting import add_counts, count_tags
from sepset.models.tagging.discriminative import FeatureFunction, TaggedText, TextCRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.inputs import one_sentence

TextScorer: TypeAlias = TextCRF | TextHMM
_Answer = TypeVar("_Answer")

_CELLS_PER_RUN = 1 << 16  # A large text is decoded in runs of sentences, whose scores fit in cache.
_FEWEST_STEPS_PER_RUN = 1024


class PreparedText(NamedTuple):
    """A text that is ready to be labelled."""

    text: CodedText
    barred_steps: Ints | None = None  # in order: the steps that may not take the labels of `Labeller._barred_labels`


class EarlierScorer(NamedTuple):
    """The scorer that learning goes on from, and whether the text that it learned from is to be forgotten."""

    scorer: TextScorer
    forget: bool

    def penalties(self, c1: float | None, c2: float | None, defaults: tuple[float, float]) -> tuple[float, float]:
        """c1 and c2: as given, or else as the scorer was trained, or else the `defaults`."""
        experience = self.scorer.crf.experience if isinstance(self.scorer, TextCRF) else None
        return chosen_penalties(c1, c2, experience, defaults)

    def features(self, given: FeatureFunction | None) -> FeatureFunction | None:
        """The user's function: the one that is `given`, or else the scorer's."""
        if given is not None or not isinstance(self.scorer, TextCRF):
            return given
        if self.scorer.needs_features and self.scorer.features is None:
            raise InputError(
                "this model was trained with features of your own; in Python, give them to refit as `features`"
            )
        return self.scorer.features


def learn_scorer(
    method: str,
    data: TaggedText,
    *,
    held_out: TaggedText | None,
    templates: Sequence[str],
    features: FeatureFunction | None,
    settings: CRFSettings,
    labels: tuple[Name, ...] | None = None,
    earlier: EarlierScorer | None = None,
) -> TextScorer:
    """Learn a "crf" or an "hmm", afresh or from an `earlier` one. By default, its labels are the tags in `data`."""
    try:
        tags_seen, _ = names.factorize(data.tags, "tag")
    except BadValue as error:
        raise data.text.sequences.explain(error) from None
    if not tags_seen:
        raise InputError("there is no tagged word to learn from")
    labels = check_labels(labels or tags_seen)

    if names.choose(method, (TextCRF.method, TextHMM.method), "model") == TextCRF.method:
        chain = None
        if earlier is not None and isinstance(earlier.scorer, TextCRF):
            chain = earlier.scorer.crf.as_earlier(forget=earlier.forget)
            templates = earlier.scorer.templates
        return TextCRF.fit(data, held_out, labels, templates, features, settings, chain)
    if features is not None or held_out is not None:
        raise InputError("an HMM is learned by counting, so it takes no features and follows no held-out set")
    if earlier is not None and isinstance(earlier.scorer, TextHMM) and not earlier.forget:
        labels = extended_labels(earlier.scorer.labels, tags_seen)
        return add_counts(earlier.scorer, data.text, names.encode(data.tags, labels, "tag"), labels)
    return count_tags(data.text, names.encode(data.tags, labels, "tag"), labels)


class Labeller(Immutable, KeepsCaches, Shown, ABC):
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

    @property
    @abstractmethod
    def _barred_labels(self) -> tuple[Name, ...]:
        """The labels that the barred steps of a prepared text may not take."""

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

    def remarks(self) -> list[str]:
        """What a summary, or its working, should say of it beside its scores."""
        return []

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
        prepared = self._prepare_typed(sentence)
        trellis = self._with_bars(self.scorer.trellis(prepared.text), prepared.barred_steps)
        return NamedTrellis(trellis, prepared.text.sentences()[0], self.scorer.states)

    def step_features(self, sentence: str | Sequence[str]) -> StepFeatures | None:
        """The terms of each step's score in one sentence, as `explain` shows them. An HMM has none."""
        return self.scorer.step_features(self._prepare_typed(sentence).text)

    def _prepare_typed(self, sentence: str | Sequence[str]) -> PreparedText:
        return self._prepare_sentence(self.steps_of(sentence) if isinstance(sentence, str) else one_sentence(sentence))

    @cached_property
    def _bars(self) -> Floats:
        """What is added to the scores of a barred step: -inf for each state with a barred label."""
        is_barred = np.array([label in self._barred_labels for label in self.labels])
        return np.where(is_barred[self.scorer.label_of_state], -np.inf, 0.0)

    def _with_bars(self, trellis: Trellis, barred_steps: Ints | None) -> Trellis:
        if barred_steps is not None and len(barred_steps):
            _add_to_steps(self._bars, barred_steps, trellis.scores.flat())
        return trellis

    @cached_property
    def _steps_per_run(self) -> float:
        if not self.scorer.reads_only_codes:
            return np.inf
        return max(_CELLS_PER_RUN // self.scorer.cells_per_step, _FEWEST_STEPS_PER_RUN)

    @cached_property
    def _steps_per_label_run(self) -> float:
        if not self.scorer.reads_only_codes:
            return np.inf
        return max(_CELLS_PER_RUN // self.scorer.label_cells_per_step, _FEWEST_STEPS_PER_RUN)

    def _label_trellis(self, prepared: PreparedText) -> Trellis:
        return self._with_bars(self.scorer.label_trellis(prepared.text), prepared.barred_steps)

    def _by_label_run(self, prepared: PreparedText, answer: Callable[[Trellis, int], _Answer]) -> list[_Answer]:
        """An answer for each run of sentences, from its trellis over the labels and its first sentence's number."""
        if len(prepared.text.codes) <= self._steps_per_label_run:
            return [answer(self._label_trellis(prepared), 0)]
        runs = _runs(prepared, int(self._steps_per_label_run))
        firsts = accumulate((len(run.text.lengths) for run in runs), initial=0)
        numbered = list(zip(runs, firsts, strict=False))
        return parallel_map(lambda item: answer(self._label_trellis(item[0]), item[1]), numbered)

    @cached_property
    def _states_are_labels(self) -> bool:
        return len(self.scorer.label_of_state) == len(self.labels)

    def _best_labels(self, prepared: PreparedText) -> Ints:
        """The code of each step's label on the Viterbi path."""
        if len(prepared.text.codes) <= self._steps_per_run:
            path, scores = self._viterbi(prepared)
        else:
            by_run = parallel_map(self._viterbi, _runs(prepared, int(self._steps_per_run)))
            path = np.concatenate([run_path for run_path, _ in by_run])
            scores = [score for _, run_scores in by_run for score in run_scores]
        require_possible(scores)
        return path if self._states_are_labels else self.scorer.label_of_state[path]

    def _viterbi(self, prepared: PreparedText) -> tuple[Ints, list[float]]:
        """The best path of the scorer's states, and its score in each sentence."""
        trellis = self._with_bars(self.scorer.decoding_trellis(prepared.text), prepared.barred_steps)
        return best_path(trellis)


def require_possible(scores: list[float], first_number: int = 0) -> None:
    """Refuse sentences of which any has a best score, or a log Z, of -inf."""
    if -np.inf in scores:
        number = first_number + scores.index(-np.inf)
        raise ImpossibleEvidence(f"no legal sequence of this model's labels fits sentence {number}")


@interpretable(steps=lambda row, steps, scores: len(row) * len(steps))
@kernel
def _add_to_steps(row: Floats, steps: Ints, scores: Floats) -> None:
    """Add a row to the scores of some steps, as far as both reach."""
    for step in steps:
        for state in range(min(len(row), scores.shape[1])):
            scores[step, state] += row[state]


def _runs(prepared: PreparedText, size: int) -> list[PreparedText]:
    """A text in runs of whole sentences with about so many steps, for a scorer that reads only their codes."""
    text, barred_steps = prepared
    offsets = offsets_of(text.lengths)
    inner_edges = np.flatnonzero(np.diff(offsets[:-1] // size)) + 1
    runs = []
    for first, stop in pairwise([0, *inner_edges.tolist(), len(text.lengths)]):
        run = text._replace(codes=text.codes[offsets[first] : offsets[stop]], lengths=text.lengths[first:stop])
        barred_in_run = None
        if barred_steps is not None:
            start, end = np.searchsorted(barred_steps, offsets[[first, stop]])
            barred_in_run = barred_steps[start:end] - offsets[first]
        runs.append(PreparedText(run, barred_in_run))
    return runs
