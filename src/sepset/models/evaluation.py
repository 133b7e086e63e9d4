"""How well predicted labels match the true ones.

    precision = right / predicted        recall = right / true        F1 = 2 right / (predicted + true)

Where the labels mark spans, these count whole spans, as the CoNLL shared tasks do.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.core.sequences.weights import as_counts, whole_if_possible
from sepset.core.shards import add
from sepset.models.labelling.schemes import LabelledSpan, scheme_of
from sepset.models.numeric_predictions import NumericEvaluation
from sepset.models.shown import Shown

_TIED = 1e-12  # the relative difference of two probabilities that is only rounding


class Tally(NamedTuple):
    """For one label or type of span: how many were predicted rightly, were predicted, and truly occur."""

    right: float
    predicted: float
    true: float

    @property
    def precision(self) -> float:
        """The share of the predictions that were right."""
        return self.right / (self.predicted or 1)

    @property
    def recall(self) -> float:
        """The share of the true occurrences that were predicted."""
        return self.right / (self.true or 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of the precision and the recall."""
        return 2 * self.right / (self.predicted + self.true or 1)


class Calibration(NamedTuple):
    """Predictions in bins by their probability. Each array has an entry for each bin that holds any."""

    predicted: Floats  # the mean probability given
    observed: Floats  # the share that came true
    rows: Floats  # the total weight of the rows


@dataclass(frozen=True, eq=False)
class Evaluation(Shown):
    """Predicted labels against the true ones.

    Precision, recall and F1 are of whole spans where the labels mark `spans`, and else of single steps.
    """

    kind = "evaluation"

    labels: tuple[Name, ...]
    confusion: Array = field(repr=False)  # the true label's row, the predicted one's column
    by_label: dict[Name, Tally] = field(repr=False)
    spans: bool

    @property
    def accuracy(self) -> float:
        """The share of the steps whose label was right."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def overall(self) -> Tally:
        """The tallies of all labels together, which give the micro-averages."""
        tallies = self.by_label.values()
        return Tally(
            right=sum(tally.right for tally in tallies),
            predicted=sum(tally.predicted for tally in tallies),
            true=sum(tally.true for tally in tallies),
        )

    @property
    def f1(self) -> float:
        """The micro-averaged F1."""
        return self.overall.f1

    def columns(self) -> dict[str, list[Any]]:
        """The columns of `to_frame`, as lists."""
        tallies = self.by_label.values()
        return {
            "label": [str(label) for label in self.by_label],
            "precision": [tally.precision for tally in tallies],
            "recall": [tally.recall for tally in tallies],
            "f1": [tally.f1 for tally in tallies],
            "count": [tally.true for tally in tallies],
        }

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each label, or each type of span, as a "polars", "pandas" or "pyarrow" frame."""
        return make_frame(self.columns(), kind)


@dataclass(frozen=True, eq=False)
class Predictions(Evaluation):
    """An evaluation of predicted probabilities.

    The accuracy and the log loss are by the rows' weights, and so are the counts if those are whole numbers. For a
    target that is cut into bins, `numbers` evaluates its posterior means against the table's own numbers.
    """

    target: Name
    folds: int  # 0 if the model was used as it stood
    true: Ints = field(repr=False)  # into `labels`; -1 where blank
    probabilities: Floats = field(repr=False)  # rows x labels
    weights: Floats = field(repr=False)  # 0 where the true label is blank
    notes: tuple[str, ...] = ()  # whatever may flatter the scores
    numbers: NumericEvaluation | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, labels: Sequence[Name], true: Ints, probabilities: Floats, weights: Floats, target: Name, folds: int
    ) -> Self:
        """Evaluate a distribution over `labels` for each row. The prediction is the likeliest label."""
        are_counts = (weights % 1 == 0).all()
        confusion = _confusion(true, probabilities.argmax(axis=1), len(labels), weights if are_counts else None)
        return cls(
            labels=tuple(labels),
            confusion=confusion,
            by_label=_label_tallies(labels, confusion),
            spans=False,
            target=target,
            folds=folds,
            true=true,
            probabilities=probabilities,
            weights=weights * (true >= 0),
        )

    @property
    def accuracy(self) -> float:
        """The weighted share of the rows whose likeliest label was right."""
        return float(np.average(self.probabilities.argmax(axis=1) == self.true, weights=self.weights))

    @property
    def baseline(self) -> float:
        """The accuracy of always guessing the commonest label."""
        weight_by_label = np.bincount(self.true + 1, self.weights)  # The first bin takes the blanks, of weight 0.
        return float(weight_by_label.max() / self.weights.sum())

    @property
    def log_loss(self) -> float:
        """The mean of -log P(the true label)."""
        (rows,) = np.nonzero(self.weights)
        log_probabilities = log_of(self.probabilities[rows, self.true[rows]])
        return float(-np.average(log_probabilities, weights=self.weights[rows]))

    @property
    def auc(self) -> float:
        """The area under the ROC curve: how often a row with a label is given more of it than a row without.

        A tie counts half. With over two labels, it is the mean for each that occurs against the rest. It is NaN if only
        one occurs.
        """
        areas = [_area_under(*self.roc(label)) for label in self.contrasted_labels()]
        return float(np.mean(areas)) if areas else math.nan

    def contrasted_labels(self) -> list[Name]:
        """The labels that have an ROC curve of their own: those that occur, or of two labels only the second."""
        (present,) = np.nonzero(np.bincount(self.true + 1, self.weights)[1:])
        if len(present) < 2:
            return []
        return [self.labels[code] for code in (present[1:] if len(self.labels) == 2 else present)]

    def roc(self, label: Name) -> tuple[Floats, Floats]:
        """The rates of false and of true positives for one label, as the threshold on its probability falls."""
        if label not in self.labels:
            raise InputError(names.unknown(label, self.labels, "label"))
        code = self.labels.index(label)
        order = np.argsort(-self.probabilities[:, code])
        given = self.probabilities[order, code]
        # Rows that the network cannot tell apart may differ by rounding, which must not rank them.
        is_last_of_tie = np.append(given[:-1] - given[1:] > _TIED * np.minimum(given, 1 - given)[1:], True)
        has_label = self.true[order] == code
        negatives = np.append(0, np.cumsum(self.weights[order] * ~has_label)[is_last_of_tie])
        positives = np.append(0, np.cumsum(self.weights[order] * has_label)[is_last_of_tie])
        if not (negatives[-1] and positives[-1]):
            raise InputError(f"an ROC curve needs rows with the label {label!r}, and rows without it")
        return negatives / negatives[-1], positives / positives[-1]

    @property
    def rmse(self) -> float:
        """For a target that is cut into bins, the root of the mean squared error of its posterior means."""
        return self._numbers.rmse

    @property
    def mae(self) -> float:
        """For such a target, the mean absolute error."""
        return self._numbers.mae

    @property
    def r2(self) -> float:
        """For such a target, the share of its variance that the predictions explain."""
        return self._numbers.r2

    @property
    def coverage(self) -> float:
        """For such a target, the share of its values that lie in their 95% intervals."""
        return self._numbers.coverage

    @property
    def _numbers(self) -> NumericEvaluation:
        if self.numbers is None:
            raise AttributeError(f"the table has no numbers for {self.target!r}; see `auc`, `accuracy` and `log_loss`")
        return self.numbers

    def calibration(self, bins: int = 10) -> Calibration:
        """For each of `bins` equal parts of 0 to 1: the mean probability given, the share that came true, and the rows.

        With two labels the probability is that of the second, and with more, that of the likeliest.
        """
        chosen = self.probabilities.argmax(axis=1)
        if len(self.labels) == 2:
            chosen.fill(1)
        given = self.probabilities[np.arange(len(chosen)), chosen]
        bin_of_row = np.minimum((given * bins).astype(np.int64), bins - 1)

        rows = np.bincount(bin_of_row, self.weights).astype(float)
        predicted = np.bincount(bin_of_row, self.weights * given)
        observed = np.bincount(bin_of_row, self.weights * (chosen == self.true))
        is_used = rows > 0
        return Calibration(predicted[is_used] / rows[is_used], observed[is_used] / rows[is_used], rows[is_used])


def evaluate(
    true: Array, predicted: Array, offsets: Ints | None, known: Sequence[Name] = (), weights: Floats | None = None
) -> Evaluation:
    """Compare two vectors of labels, leaving out the steps whose true label is blank.

    Spans are looked for if `offsets` says where the sequences start. `known` are labels to list even if none occurs.
    `weights` say how many times each step counts.
    """
    everything = np.concatenate([true, predicted, np.array(known, object)], dtype=object)
    labels, codes = names.factorize(everything, "label")
    spellings = _spellings(labels, known)
    if spellings:
        true = np.array([spellings.get(label, label) for label in true.tolist()], object)
        labels, codes = names.factorize(np.concatenate([true, everything[len(true) :]]), "label")
    true_codes = codes[: len(true)]
    predicted_codes = codes[len(true) : 2 * len(true)]
    is_labelled = true_codes >= 0
    if not is_labelled.any():
        raise InputError("there is no true label to compare with")
    confusion = _confusion(true_codes, predicted_codes, len(labels), weights)

    scheme = scheme_of(labels)
    if scheme is None or offsets is None or not is_labelled.all():
        return Evaluation(tuple(labels), confusion, _label_tallies(labels, confusion), spans=False)
    tallies = _span_tallies(scheme.spans(true_codes, offsets), scheme.spans(predicted_codes, offsets), weights)
    return Evaluation(tuple(labels), confusion, tallies, spans=True)


def _spellings(labels: Sequence[Name], known: Sequence[Name]) -> dict[Name, Name]:
    """The labels that a model spells otherwise, as "1" for 1 or 1 for "1", each with the model's own."""
    own = set(known)
    by_text = {str(label): label for label in known}
    return {label: by_text[str(label)] for label in labels if label not in own and str(label) in by_text}


def combined(first: Evaluation, second: Evaluation) -> Evaluation:
    """The evaluation of two sets of sequences together. It is of spans only if both are."""
    labels = names.sorted_names({*first.labels, *second.labels})
    confusion = np.zeros((len(labels), len(labels)), np.result_type(first.confusion, second.confusion))
    for part in (first, second):
        codes = [labels.index(label) for label in part.labels]
        confusion[np.ix_(codes, codes)] += part.confusion
    if not (first.spans and second.spans):
        return Evaluation(tuple(labels), confusion, _label_tallies(labels, confusion), spans=False)

    nothing = Tally(0, 0, 0)
    tallies = {}
    for span_type in names.sorted_names({*first.by_label, *second.by_label}):
        tallies[span_type] = add(first.by_label.get(span_type, nothing), second.by_label.get(span_type, nothing))
    return Evaluation(tuple(labels), confusion, tallies, spans=True)


def _area_under(false_rates: Floats, true_rates: Floats) -> float:
    return float(np.diff(false_rates) @ (true_rates[1:] + true_rates[:-1]) / 2)


def _confusion(true: Ints, predicted: Ints, label_count: int, row_counts: Floats | None = None) -> Array:
    """The confusion matrix of the rows whose true label is not -1."""
    discarded = label_count**2  # a cell past the matrix
    cells = np.where(true >= 0, true * label_count + predicted, discarded)
    counts = np.bincount(cells, row_counts, discarded + 1)[:discarded]
    return as_counts(counts).reshape(label_count, label_count)


def _label_tallies(labels: Sequence[Name], confusion: Array) -> dict[Name, Tally]:
    """The tally of each label that occurs or is predicted."""
    right = confusion.diagonal().tolist()
    predicted = confusion.sum(axis=0).tolist()
    true = confusion.sum(axis=1).tolist()
    tallies = map(Tally, right, predicted, true)
    return {label: tally for label, tally in zip(labels, tallies, strict=True) if any(tally)}


def _span_counts(spans: set[LabelledSpan], weights: Floats | None) -> defaultdict[str, float]:
    """How many spans there are of each type."""
    counts: defaultdict[str, float] = defaultdict(int)
    for span in spans:
        counts[span.span_type] += 1 if weights is None else whole_if_possible(weights[span.first_step])
    return counts


def _span_tallies(true: set[LabelledSpan], predicted: set[LabelledSpan], weights: Floats | None) -> dict[Name, Tally]:
    """The tally of each type of span. Spans with no type are called "span"."""
    right_counts = _span_counts(true & predicted, weights)
    predicted_counts = _span_counts(predicted, weights)
    true_counts = _span_counts(true, weights)
    tallies: dict[Name, Tally] = {}
    for span_type in sorted(predicted_counts | true_counts):
        tally = Tally(right_counts[span_type], predicted_counts[span_type], true_counts[span_type])
        tallies[span_type or "span"] = tally
    return tallies
