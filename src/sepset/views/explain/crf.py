"""A CRF, a tagger or a segmenter on one input: the features that fired, the score matrices, and Z(x)."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from sepset import kinds
from sepset.core.errors import InputError
from sepset.core.names import Name, counted
from sepset.models.crf.chain import StepFeature, StepFeatures
from sepset.models.named_trellis import NamedTrellis
from sepset.models.tagging.labeller import Labeller
from sepset.models.tagging.segmenter import Segmenter
from sepset.models.tagging.tagger import Tagger
from sepset.views.document import Block, Heading, Log, Table, ends
from sepset.views.explain import given_path, recursions
from sepset.views.explain.given_path import GivenPath
from sepset.views.explain.parts import STEPS, Blocks, by_step, formula, terms
from sepset.views.explain.working import TrellisWorking

_FEATURES_PER_STEP = 10
_STEPS_WITH_FEATURES = STEPS // 2

_Input = TypeVar("_Input")
_Input_contra = TypeVar("_Input_contra", contravariant=True)


class _ScoredByFeatures(Protocol[_Input_contra]):
    """What a `LinearChain` and a `Labeller` tell of one input."""

    @property
    def labels(self) -> Sequence[Name]: ...

    def named_trellis(self, data: _Input_contra, /) -> NamedTrellis: ...

    def step_features(self, data: _Input_contra, /) -> StepFeatures | None: ...


def explain(model: _ScoredByFeatures[_Input], data: _Input | None, path: GivenPath | None = None) -> Blocks:
    """The working, from the features to the probability of the best labelling, and of a given `path`."""
    if data is None:
        raise InputError(f"a {kinds.of(model).name} is explained on one input; give it")
    work = TrellisWorking(model.named_trellis(data))
    features = model.step_features(data)

    what = "tagging HMM" if features is None else "linear-chain CRF"
    yield Heading(f"A {what} with {counted(len(work.states), 'label')}, on {counted(work.steps, 'step')}")
    yield formula("P(y | x) = exp(Σ_t s_t(y_t) + Σ_t m_t(y_{t-1}, y_t)) / Z(x)")
    if features is None:
        yield (
            "Here s is log P(word | tag), but for a term that no tag changes, and m is the log of a transition's "
            "probability. At the first step, s also has the log of the chance of starting in each tag, and at the last "
            "that of ending after it."
        )
        if len(work.states) > len(model.labels):
            yield "A frequent word has states of its own, written word/tag, so that what follows it can depend on it."
    else:
        yield "Each score s and m is a sum of weights times features. Steps count from 1, and -inf is ruled out."
        yield from _features_section(work, features)
    yield from _matrices_section(work)
    yield from recursions.forward_section(work, "Z(x)")
    yield from recursions.backward_section(work, "Z(x)")
    yield from recursions.posterior_section(work, "Z(x)")
    yield from recursions.viterbi_section(work)
    if path is not None:
        codes = given_path.codes_of(path, model.labels, work.steps, "label")
        if isinstance(model, Labeller):
            codes = given_path.states_behind(work, codes, model.scorer.label_of_state)
        yield from given_path.score_section(work, codes)
    if isinstance(model, Labeller):
        yield from _answer_section(model, data, work)


def _answer_section(model: Labeller, sentence: str | Sequence[str], work: TrellisWorking) -> Blocks:
    """From the best path to what the model reports: a segmenter's words, or a tagger's calibrated probabilities."""
    yield Heading("The answer")
    if isinstance(model, Segmenter):
        if model.dictionary:
            yield "Where a word of its dictionary is found, the scores s of all other labels are -inf."
        text = sentence if isinstance(sentence, str) else "".join(sentence)
        yield f"A word ends at each E and each S: {' / '.join(model.segment(text))}"
    yield from model.remarks()
    if not isinstance(model, Tagger):
        return
    words = [work.label(step) for step in range(work.steps)]
    (probabilities,) = model.probabilities([words])
    tags = model.scorer.label_of_state[work.viterbi.path]

    def row(step: int) -> list[object]:
        has_tag = model.scorer.label_of_state == tags[step]
        uncalibrated = Log(np.logaddexp.reduce(work.gamma[step, has_tag]))
        return [str(model.labels[tags[step]]), uncalibrated, probabilities[step, tags[step]]]

    header = ["tag", "γ, from the scores above", "as the tagger reports it"]
    yield by_step("The probability of each best tag", work.label, header, row, work.steps)


def _features_section(work: TrellisWorking, features: StepFeatures) -> Blocks:
    """The strongest features of the first and last steps, and one score added up from its terms."""
    yield Heading("The features that fired")
    for step in ends(work.steps, _STEPS_WITH_FEATURES):
        if step is None:
            yield f"{work.steps - _STEPS_WITH_FEATURES:,} steps are left out."
        else:
            title = f"Step {step + 1}, {work.label(step)}" if work.label(step) else f"Step {step + 1}"
            yield features_table(title, strongest_first(features(step)), work.states)

    best_label = int(work.scores[0].argmax())
    products = []
    for feature in strongest_first(features(0)):
        if feature.previous_label is None and feature.label == best_label:
            products.append((feature.weight, feature.value))
    notation, factors = terms(products)
    yield formula(f"s_1(#) = {notation or '0'} = #", work.states[best_label], *factors, work.scores[0, best_label])


def strongest_first(features: Iterable[StepFeature]) -> list[StepFeature]:
    """Those that add something to a score, in order of how much."""
    fired = [feature for feature in features if feature.value and feature.weight]
    return sorted(fired, key=lambda feature: -abs(feature.value * feature.weight))


def features_table(title: str, fired: Sequence[StepFeature], labels: list[str]) -> Block | str:
    """The first few of some features, each with its labels, its value and its weight."""
    if not fired:
        return f"{title}: none."
    if len(fired) > _FEATURES_PER_STEP:
        title += f" (the {_FEATURES_PER_STEP} strongest of {len(fired):,})"
    rows = []
    for feature in fired[:_FEATURES_PER_STEP]:
        rows.append([feature.name, _labels_of(feature, labels), feature.value, feature.weight])
    return Table(title, ["feature", "label", "value", "weight"], rows)


def _labels_of(feature: StepFeature, states: list[str]) -> str:
    if feature.previous_label is None:
        return states[feature.label]
    return f"{states[feature.previous_label]} → {states[feature.label]}"


def _matrices_section(work: TrellisWorking) -> Blocks:
    """The scores s, and the matrices m and M for the first transition and the last."""
    states = work.states
    yield Heading("The score matrices")
    yield by_step(
        "s",
        work.label,
        states,
        lambda step: work.scores[step] if step else work.first_scores,
        work.steps,
        columns=work.chosen_states,
    )
    yield formula("M_t(i, j) = exp(m_t(i, j) + s_t(j))")
    if work.steps == 1:
        return
    shown_steps = sorted({1, work.steps - 1})
    for step in shown_steps:
        transitions = work.transitions[step]
        if work.transitions_vary:
            yield recursions.pair_table(work, f"m at t = {step + 1}, from row to column", transitions, float)
        elif step == 1:
            yield recursions.pair_table(work, "m, from row to column", transitions, float)
        yield recursions.pair_table(work, f"M at t = {step + 1}", transitions + work.scores[step])
    left_out = work.steps - 1 - len(shown_steps)
    if left_out:
        yield f"M at the other {counted(left_out, 'step')} is left out."
