"""How well predicted labels match the true ones."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.models.crf.schemes import scheme_of
from sepset.models.shown import Shown


class Tally(NamedTuple):
    right: int
    predicted: int
    true: int

    @property
    def precision(self) -> float:
        return self.right / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.predicted + self.true, 1)


@dataclass(frozen=True, eq=False)
class Evaluation(Shown):
    """Precision, recall and F1 are of whole spans where the labels mark spans, and else of single steps."""

    kind = "evaluation"

    labels: tuple[Name, ...]
    confusion: Ints = field(repr=False)  # the true label's row, the predicted one's column
    by_label: dict[Name, Tally] = field(repr=False)
    spans: bool

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def overall(self) -> Tally:
        return Tally(*(sum(tally[d] for tally in self.by_label.values()) for d in range(3)))

    @property
    def f1(self) -> float:
        return self.overall.f1

    def columns(self) -> dict[str, list[Any]]:
        measures = {
            name: [getattr(tally, name) for tally in self.by_label.values()] for name in ("precision", "recall", "f1")
        }
        return (
            {"label": list(map(str, self.by_label))}
            | measures
            | {"count": [tally.true for tally in self.by_label.values()]}
        )

    def to_frame(self, kind: str = "polars") -> Any:
        """A row for each label, or each kind of span."""
        return make_frame(self.columns(), kind)


@dataclass(frozen=True, eq=False)
class Predictions(Evaluation):
    """An evaluation of probabilities. The accuracy and the log loss are by the rows' weights, and so are the
    counts if those are whole numbers."""

    target: Name
    folds: int  # 0 if the model was used as it stood
    true: Ints = field(repr=False)  # into `labels`; -1 where blank
    probabilities: Floats = field(repr=False)  # rows x labels
    weights: Floats = field(repr=False)  # 0 where the true label is blank

    @classmethod
    def of(cls, labels: Sequence[Name], true: Ints, laws: Floats, weights: Floats, target: Name, folds: int) -> Self:
        confusion = _confusion(true, laws.argmax(axis=1), len(labels), weights if (weights % 1 == 0).all() else None)
        return cls(
            tuple(labels),
            confusion,
            _tallies(labels, confusion),
            False,
            target,
            folds,
            true,
            laws,
            weights * (true >= 0),
        )

    @property
    def accuracy(self) -> float:
        return float(np.average(self.probabilities.argmax(axis=1) == self.true, weights=self.weights))

    @property
    def baseline(self) -> float:
        """The accuracy of always guessing the commonest label."""
        return float(np.bincount(self.true + 1, self.weights).max() / self.weights.sum())

    @property
    def log_loss(self) -> float:
        """The mean of -log P(the true label)."""
        (rows,) = np.nonzero(self.weights)
        return float(-np.average(log_of(self.probabilities[rows, self.true[rows]]), weights=self.weights[rows]))

    def calibration(self, bins: int = 10) -> tuple[Floats, Floats, Floats]:
        """For each tenth of the scale that holds any: the mean probability given, the share that came true, and the
        rows. With two labels that is of the second, and with more, of the likeliest."""
        chosen = self.probabilities.argmax(axis=1) if len(self.labels) != 2 else np.ones(len(self.true), np.int64)
        given = self.probabilities[np.arange(len(chosen)), chosen]
        place = np.minimum((given * bins).astype(np.int64), bins - 1)
        said, right, rows = (np.bincount(place, self.weights * each) for each in (given, chosen == self.true, 1))
        return said[rows > 0] / rows[rows > 0], right[rows > 0] / rows[rows > 0], rows[rows > 0].astype(float)


def _confusion(actual: Ints, guessed: Ints, count: int, cases: Floats | None = None) -> Ints:
    cells = np.where(actual >= 0, actual * count + guessed, count**2)
    return np.bincount(cells, cases, count**2 + 1)[:-1].astype(np.int64).reshape(count, count)


def _tallies(labels: Sequence[Name], confusion: Ints) -> dict[Name, Tally]:
    counts = np.column_stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)]).tolist()
    return {label: Tally(*each) for label, each in zip(labels, counts, strict=True) if any(each)}


def _span_tallies(
    true: Collection[tuple[int, int, str]], predicted: Collection[tuple[int, int, str]]
) -> dict[Name, Tally]:
    counts = [Counter(kind for _, _, kind in spans) for spans in (set(true) & set(predicted), predicted, true)]
    return {kind or "span": Tally(*(each[kind] for each in counts)) for kind in sorted(counts[1] | counts[2])}


def evaluate(true: Array, predicted: Array, offsets: Ints | None, known: Sequence[Name] = ()) -> Evaluation:
    """For flat labels. Steps whose true label is blank are left out. Spans are looked for if `offsets` are given."""
    labels, codes = names.factorize(np.concatenate([true, predicted, np.array(known, object)], dtype=object), "label")
    actual, guessed = codes[: len(true)], codes[len(true) : 2 * len(true)]
    if not (seen := actual >= 0).any():
        raise InputError("there is no true label to compare with")
    confusion = _confusion(actual, guessed, len(labels))
    if offsets is not None and seen.all() and (scheme := scheme_of(labels)) is not None:
        return Evaluation(
            tuple(labels), confusion, _span_tallies(scheme.spans(actual, offsets), scheme.spans(guessed, offsets)), True
        )
    return Evaluation(tuple(labels), confusion, _tallies(labels, confusion), False)
