"""How well predicted labels match the true ones."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Ints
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
    confusion = np.bincount(actual[seen] * len(labels) + guessed[seen], minlength=len(labels) ** 2).reshape(
        len(labels), -1
    )
    if offsets is not None and seen.all() and (scheme := scheme_of(labels)) is not None:
        return Evaluation(
            tuple(labels), confusion, _span_tallies(scheme.spans(actual, offsets), scheme.spans(guessed, offsets)), True
        )
    tallies = zip(
        confusion.diagonal().tolist(), confusion.sum(axis=0).tolist(), confusion.sum(axis=1).tolist(), strict=True
    )
    return Evaluation(
        tuple(labels),
        confusion,
        {label: Tally(*each) for label, each in zip(labels, tallies, strict=True) if any(each)},
        False,
    )
