"""The linear-chain CRF with a weight for each attribute and label."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.allowance import is_short_lived
from sepset.core.arrays import Floats, Ints, frozen, offsets_of
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import SequenceData, Sequences, as_sequences, without_weightless
from sepset.core.shards import PartitionedTable
from sepset.engines.linear.names import NameTable
from sepset.engines.linear.rows import FeatureRows
from sepset.engines.linear.table import WeightTable
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.models.crf import listing, template_training, ties
from sepset.models.crf.chain import Labelling, LinearChain, StepFeatures, first_input
from sepset.models.crf.examples import encode_shards
from sepset.models.crf.experience import Experience, check_forget, chosen_penalties
from sepset.models.crf.features import Attribute, AttributeChoice, AttributeIndex
from sepset.models.crf.forms import OWN_FORM, FeatureForm
from sepset.models.crf.functions import FunctionCRF, WeightedFunctions
from sepset.models.crf.given_weights import NamedWeights, arrange_weights
from sepset.models.crf.labelled import held_out_rows, training_data, with_labels
from sepset.models.crf.matrices import MatrixCRF
from sepset.models.crf.misreading import AttributeParts, refuse_misread
from sepset.models.crf.plain_features import plain_scores
from sepset.models.crf.refitting import EarlierChain, refit_chain
from sepset.models.crf.template import Template
from sepset.models.crf.training import CRFSettings, train_chain
from sepset.models.crf.weights import Weights
from sepset.models.evaluation import Evaluation, evaluate
from sepset.models.labelling import decoding
from sepset.models.labelling.labels import LabelPairs, check_labels

_C1 = 0.0  # the usual penalties, which are CRFsuite's
_C2 = 1.0

_FEW_ATTRIBUTES = 100_000  # which go into a dict in a hundredth of a second
_FEW_STEPS = 200  # whose scores are summed within the allowance for uncompiled work


class CRF(LinearChain):
    """A linear-chain conditional random field, from `fit`, `fit_template`, `from_weights` or `from_functions`.

    A step's features are a list of strings, a dict, or a dense or sparse row. In a dict, a number is the value of its
    key, and a string makes the attribute (key, string). An attribute that the model does not know adds nothing.

    `x` is one sentence of such steps, a `Sequences`, or a plain list of sentences, which is taken as a `Sequences`. A
    list of lists of strings is always one sentence.

    `form` says how the attributes are found in the steps, which differs in a model from CRFsuite or from a template.
    `transitions` is the labels x labels matrix of transition weights, with -inf where one is forbidden.
    """

    def __init__(
        self,
        labels: Iterable[Name],
        attributes: Sequence[Attribute],
        weights: Weights,
        report: FitReport | None = None,
        experience: Experience | None = None,
        *,
        form: FeatureForm = OWN_FORM,
    ) -> None:
        self.labels = check_labels(labels)
        self.attributes = tuple(attributes)
        self.weights = weights
        self.report = report
        self.experience = experience
        self.form = form
        self.transitions = frozen(weights.transition_scores())

    def __repr__(self) -> str:
        return f"<CRF: {counted(len(self.labels), 'label')}, {counted(len(self.weights.values), 'weight')}>"

    # Making one

    @staticmethod
    def from_functions(
        labels: Iterable[Name], state: WeightedFunctions = (), transition: WeightedFunctions = ()
    ) -> FunctionCRF:
        """The CRF of the textbooks, from (function, weight) pairs. It cannot be saved.

        The functions are s(y, x, i) for `state`, and t(y_prev, y, x, i) for `transition`, where x is one whole input,
        i counts from 0, and a transition is into step i.
        """
        return FunctionCRF(labels, state, transition)

    @staticmethod
    def from_matrices(
        labels: Iterable[Name], matrices: Iterable[ArrayLike], *, start: Name | None = None, stop: Name | None = None
    ) -> MatrixCRF:
        """The CRF of the textbooks on one input of n steps, from its matrices M_1 to M_{n+1}.

        M_t(i, j) is the exponential of the score of label i and then label j. `start` is the label whose row of the
        first matrix counts, and `stop` the one whose column of the last does. Either may be left out if only one row,
        or column, is not 0.
        """
        return MatrixCRF(labels, matrices, start, stop)

    @classmethod
    def from_weights(cls, labels: Iterable[Name], state: NamedWeights, transition: NamedWeights | None = None) -> Self:
        """A CRF with the given weights.

        `state` maps (attribute, label) to a weight. `transition` maps (label, next label) to one, or
        (attribute, label, next label) where the attribute is of the later step. Either may be a labelled matrix
        instead, with attributes or earlier labels down its rows and labels across.
        """
        checked = check_labels(labels)
        attributes, weights = arrange_weights(checked, state, {} if transition is None else transition)
        return cls(checked, attributes, weights)

    @classmethod
    def fit(
        cls,
        x: SequenceData | PartitionedTable,
        y: SequenceData | None = None,
        c1: float = _C1,
        c2: float = _C2,
        *,
        transition_attributes: AttributeChoice = (),
        forbidden: LabelPairs = (),
        scheme: bool = True,
        held_out: tuple[SequenceData, SequenceData | None] | None = None,
        max_iter: int = 2000,
        tol: float = 1e-5,
        callback: Callback = None,
        device: str = "cpu",
    ) -> Self:
        """Learn the weights that minimise -log P(y | x) + c1 |w|_1 + c2 |w|^2, by L-BFGS, or by OWL-QN if c1 > 0.

        There is a weight for each attribute and label seen together, and for every pair of labels.

        - `x`: the features of one sequence, a list of sequences, a `Sequences`, or a `Partitioned` table that names
          its column of labels. A sequence with a weight counts as so many copies, against penalties that stay as
          they are.
        - `y`: the label of each step, in the same form. A label of None is unknown, and is summed over.
        - `c1`: the L1 penalty, which sets weights to 0 and so makes the model smaller.
        - `c2`: the L2 penalty.
        - `transition_attributes`: attributes, listed or picked by a function, that also get a weight for each
          transition into their step that was seen.
        - `forbidden`: (label, next label) pairs that may never occur.
        - `scheme`: whether to recognise BIO and BMES labels, and never put those in an illegal order.
        - `held_out`: an (x, y) whose log-likelihood the report follows.
        - `max_iter`: the most iterations.
        - `tol`: it has converged when ten iterations lower the objective by under this share of itself.
        - `callback`: called with a `Progress` after each iteration.
        - `device`: "cuda" runs forward-backward on a GPU. The features and the optimiser stay on the processor.
        """
        data = training_data(x, y, OWN_FORM)
        index: AttributeIndex = {}
        shards = encode_shards(data.shards, index, OWN_FORM)
        settings = CRFSettings(c1, c2, max_iter, tol, callback, device=device)
        trained = train_chain(
            shards,
            index,
            settings,
            held_out=held_out_rows(held_out, OWN_FORM, index),
            transition_attributes=transition_attributes,
            forbidden=forbidden,
            recognise_scheme=scheme,
        )
        return cls(*trained)

    @classmethod
    def fit_template(
        cls,
        template: Template | str,
        x: SequenceData | PartitionedTable,
        y: SequenceData | None = None,
        *,
        cost: float | None = None,
        min_count: int = 1,
        all_pairs: bool = False,
        c1: float = _C1,
        c2: float | None = None,
        forbidden: LabelPairs = (),
        scheme: bool = True,
        held_out: tuple[SequenceData, SequenceData | None] | None = None,
        max_iter: int = 2000,
        tol: float = 1e-5,
        callback: Callback = None,
        device: str = "cpu",
    ) -> Self:
        """Learn a CRF on the features that a CRF++ template makes. It keeps the template, and its queries take rows.

        - `template`: a `Template`, or its text.
        - `x`: sentences, each a list of rows of strings, as `read_columns` gives them; or a table, as in `fit`.
        - `y`: the labels of each sentence. By default they are the last column of `x`.
        - `cost`: CRF++'s -c, which is 1 by default. It sets c2 to 1 / (2 cost), so a greater one fits more closely.
        - `min_count`: CRF++'s -f. An attribute that occurs fewer times is left out.
        - `all_pairs`: give each attribute a weight for every label, as CRF++ does, and not only for those that it was
          seen with. The model is then many times larger.

        The other options are those of `fit`.
        """
        if not isinstance(template, Template):
            template = Template(template)
        min_count = checks.whole_number(min_count, "min_count", 1)
        support = template.support._replace(all_pairs=all_pairs)
        settings = CRFSettings(
            c1, template_training.l2_penalty(cost, c2), max_iter, tol, callback, support, device=device
        )
        index: AttributeIndex = {}
        if isinstance(x, PartitionedTable) and min_count > 1:
            raise InputError("min_count takes data in memory, and not a Partitioned table")
        shards = encode_shards(training_data(x, y, template).shards, index, template)
        if min_count > 1:
            shards = shards.map(template_training.without_rare, index, min_count)
        trained = train_chain(
            shards,
            index,
            settings,
            held_out=held_out_rows(held_out, template, index),
            transition_attributes=template.transition_attributes(()),
            forbidden=forbidden,
            recognise_scheme=scheme,
        )
        return cls(*trained, form=template)

    def refit(
        self,
        x: SequenceData | PartitionedTable,
        y: SequenceData | None = None,
        c1: float | None = None,
        c2: float | None = None,
        *,
        forget: bool = False,
        transition_attributes: AttributeChoice = (),
        forbidden: LabelPairs = (),
        held_out: tuple[SequenceData, SequenceData | None] | None = None,
        max_iter: int = 2000,
        tol: float = 1e-5,
        callback: Callback = None,
        device: str = "cpu",
    ) -> Self:
        """A new CRF that has learned from this data too, which may bring new attributes and new labels.

        The old data is not needed. The penalties are on the change in each weight, and the L2 penalty is the greater,
        the more was seen of the weight's attribute. New labels come after the old. The options are those of `fit`, and:

        - `forget`: learn from this data alone. That gives what `fit` would, sooner if the data holds the old data.
        - `c1`, `c2`: by default, those that this CRF was trained with, or else those of `fit`.
        - `transition_attributes`, `forbidden`: these are added to the model's own.
        """
        data = training_data(x, y, self.form)
        earlier = self.as_earlier(forget=check_forget(forget))
        c1, c2 = chosen_penalties(c1, c2, self.experience, (_C1, _C2))
        settings = CRFSettings(c1, c2, max_iter, tol, callback, self.form.support, device=device)
        index: AttributeIndex = {}
        shards = encode_shards(data.shards, index, self.form)
        if held_out is not None:
            earlier.add_attributes(index)
        trained = refit_chain(
            earlier,
            shards,
            index,
            settings,
            held_out=held_out_rows(held_out, self.form, index),
            transition_attributes=self.form.transition_attributes(transition_attributes),
            forbidden=forbidden,
        )
        return type(self)(*trained, form=self.form)

    @cached_property
    def template(self) -> Template | None:
        """The CRF++ template that makes its features, if it has one."""
        return self.form if isinstance(self.form, Template) else None

    def as_earlier(self, *, forget: bool) -> EarlierChain:
        """What training needs in order to go on from this CRF."""
        return EarlierChain(self.labels, self.attribute_index, self.weights, self.report, self.experience, forget)

    # Scoring

    @cached_property
    def attribute_index(self) -> AttributeIndex:
        """Each attribute's place in `attributes`."""
        return dict(zip(self.attributes, range(len(self.attributes)), strict=True))

    @cached_property
    def _name_table(self) -> NameTable:
        return self.form.name_table(self.attributes)

    @cached_property
    def _state_table(self) -> WeightTable:
        if self.form.rounds_as_crfsuite:
            return WeightTable.of(self.weights.state_layout, self.weights.parts.states, in_order=True)
        return self.weights.state_table

    def _gather(self, x: SequenceData) -> SequenceData:
        gathered = self.form.gather(x)
        if self.template is not None and not isinstance(gathered, Sequences):
            self.template.refuse_sentences_of_words(gathered, self.attribute_index)
        return gathered

    def _score(self, x: SequenceData) -> tuple[Sequences, Trellis]:
        data = Sequences.of_objects(x) if type(x) is list else as_sequences(x)
        batch = SequenceBatch(data.lengths, len(self.labels))
        weights = self.weights
        weights.check_size(batch.steps)
        if weights.has_edge_weights:
            return data, weights.trellis_of_rows(self._rows(data), batch)
        steps = None if self.template is not None or self._is_small_command(data) else data.step_objects()
        scores = None if steps is None else self._plain_scores(steps)
        if scores is None:
            scores = self._state_table.scores(self._rows(data))
        return data, weights.trellis_of_scores(batch, scores)

    def _is_small_command(self, data: Sequences) -> bool:
        """Whether Python would look up the features sooner than the kernels that read objects could be compiled."""
        return is_short_lived() and len(self.attributes) <= _FEW_ATTRIBUTES and data.lengths.sum() <= _FEW_STEPS

    def _plain_scores(self, steps: list[object]) -> Floats | None:
        """The state scores of plain steps. None for others, and if all are 0, so that `_rows` may look for a cause."""
        scores = plain_scores(steps, self._name_table, self._state_table)
        if scores is None or not steps:
            return scores
        if scores.item(0) or scores.any():  # The first test is far quicker, and usually settles it.
            return scores
        return None

    def _rows(self, data: Sequences) -> FeatureRows:
        if self.template is not None:
            rows = None if self._is_small_command(data) else self.template.find(data, self._name_table)
            return self.template.encode(data, self.attribute_index, grow=False) if rows is None else rows
        rows = self.form.encode(data, self.attribute_index, grow=False)
        if rows.step_count and not len(rows.columns):
            refuse_misread(data.step_objects() or (), self.attribute_index, self._attribute_parts)
        return rows

    @cached_property
    def _attribute_parts(self) -> AttributeParts:
        return AttributeParts.of(self.attributes)

    @cached_property
    def _most_plain_steps(self) -> int:
        """The longest sentence that `_decode_plain` takes."""
        if self.template is not None or self.weights.has_edge_weights:
            return 0
        return decoding.lone_sequence(self.weights.transition_forms).most_steps

    def _decode_plain(self, steps: list[object]) -> Labelling | None:
        if not 0 < len(steps) <= self._most_plain_steps:
            return None
        scores = self._plain_scores(steps)
        if scores is None:
            return None
        data = Sequences.of_objects(steps)
        forms = self.weights.transition_forms
        if self.weights.limits_ends:
            self.weights.rules.forbid_ends(scores, offsets_of(data.lengths))
        if self.form.rounds_as_crfsuite:
            path, (score,) = ties.viterbi(forms.scores, scores, data.lengths)
        else:
            path, score = decoding.lone_sequence(forms).viterbi(scores)
        if score == -math.inf:
            return None
        labels = self._label_array[path]
        return Labelling(labels, score, partial(decoding.lone_log_partition, forms, scores), data, labels)

    def _best_path(self, trellis: Trellis, device: str = "cpu") -> tuple[Ints, list[float]]:
        if self.form.rounds_as_crfsuite and trellis.has_shared_transitions and device == "cpu":
            return ties.viterbi(trellis.transitions, trellis.scores.flat(), trellis.batch.lengths)
        return super()._best_path(trellis, device)

    def evaluate(self, x: SequenceData, y: SequenceData | None = None) -> Evaluation:
        """Accuracy, and precision, recall and F1 by label: of whole spans, if the labels mark spans.

        With a template, the labels are by default the last column of `x`.
        """
        x, y = with_labels(x, y, self.form)
        if y is None:
            raise InputError("evaluate needs the true labels; give them as `y`")
        data, y = without_weightless(as_sequences(x), y)
        true = data.align(y, "labels")
        predicted = self.decode(data).states.steps
        return evaluate(true, predicted, data.offsets, self.labels, data.step_weights)

    # Looking at the weights

    def weighted_chain(self) -> Self:
        """The CRF whose weights a summary or a plot shows, which is this one."""
        return self

    def _step_captions(self, x: SequenceData, step_count: int) -> Sequence[object]:
        """A template's rows start with their word."""
        rows = as_sequences(first_input(self._gather(x))).steps if self.template is not None else None
        if rows is None:
            return super()._step_captions(x, step_count)
        return [row if isinstance(row, str) else row[0] for row in rows]

    def step_features(self, x: SequenceData) -> StepFeatures:
        """The terms of each step's score in the first sequence, as `explain` shows them."""
        rows = self.form.encode(as_sequences(first_input(self._gather(x))), self.attribute_index, grow=False)
        return partial(listing.features_in_row, self.weights, self.attributes, rows)

    def state_weights(self, kind: str = "polars") -> Any:
        """Each attribute, label and weight, as a "polars", "pandas" or "pyarrow" frame."""
        return make_frame(listing.state_columns(self.weights, self.attributes, self.labels), kind)

    def strongest(self, count: int = 10) -> dict[Name, list[tuple[Attribute, float]]]:
        """For each label, the `count` attributes with the largest weights, of either sign, and those weights."""
        of_label = partial(listing.strongest, self.weights.state_layout, self.weights.parts.states, self.attributes)
        return {label: of_label(code, count) for code, label in enumerate(self.labels)}

    def strongest_transitions(self, count: int = 10) -> dict[tuple[Name, Name], list[tuple[Attribute | None, float]]]:
        """For each pair of labels that is allowed, its own weight, under None, and its `count` strongest attributes."""
        of_pair = partial(listing.strongest, self.weights.edge_layout, self.weights.parts.edges, self.attributes)
        strongest: dict[tuple[Name, Name], list[tuple[Attribute | None, float]]] = {}
        for previous, label in np.argwhere(self.weights.rules.transitions).tolist():
            constant = (None, float(self.transitions[previous, label]))
            by_attribute = of_pair(previous * len(self.labels) + label, count)
            strongest[self.labels[previous], self.labels[label]] = [constant, *by_attribute]
        return strongest
