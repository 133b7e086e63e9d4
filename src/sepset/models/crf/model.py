"""The linear-chain CRF with a weight for each attribute and label."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints, frozen, offsets_of
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import Sequences, as_sequences
from sepset.core.shards import Shards, Stretches
from sepset.engines.linear.design import Pairs, Rows
from sepset.engines.trellis import Trellis
from sepset.models.crf import features
from sepset.models.crf.chain import LinearChain
from sepset.models.crf.examples import Featured, examples_of, featured, labels_in
from sepset.models.crf.features import Attribute
from sepset.models.crf.functions import FunctionCRF, Weighted
from sepset.models.crf.schemes import Rules
from sepset.models.crf.training import Examples, Settings, train
from sepset.models.crf.weights import MAX_LABELS, Weights, pairs_of
from sepset.models.evaluation import Evaluation, evaluate


def check_labels(labels: Iterable[Name]) -> tuple[Name, ...]:
    given = list(labels)
    if not 0 < len(given) <= MAX_LABELS:
        raise InputError(f"there are {len(given):,} labels, and a CRF takes from 1 to {MAX_LABELS:,}")
    return names.check_names(given, len(given), "label")


class CRF(LinearChain):
    """Make one with `fit`, `from_weights` or `from_functions`.

    A step's features are a list of strings, a dict, or a dense or sparse row. In a dict, a number is the value of its
    key, and a string makes the attribute (key, string). An attribute that the model does not know adds nothing.
    """

    def __init__(
        self, labels: Iterable[Name], attributes: Sequence[Attribute], weights: Weights, report: FitReport | None = None
    ) -> None:
        self.labels, self.attributes, self._weights, self.report = (
            check_labels(labels),
            tuple(attributes),
            weights,
            report,
        )
        self.transitions = frozen(np.where(weights.rules.moves, weights.parts(weights.values)[2], -np.inf))

    def __repr__(self) -> str:
        return f"<CRF: {counted(len(self.labels), 'label')}, {counted(len(self._weights.values), 'weight')}>"

    @cached_property
    def _index(self) -> dict[Attribute, int]:
        return dict(zip(self.attributes, range(len(self.attributes)), strict=True))

    def _score(self, x: Any) -> tuple[Sequences, Trellis]:
        data = as_sequences(x)
        return data, self._score_rows(features.encode(data, self._index, grow=False), data.lengths)

    def _score_rows(self, rows: Rows, lengths: Ints) -> Trellis:
        return self._weights.lattice(self._weights.batch(rows, lengths))

    @staticmethod
    def from_functions(labels: Iterable[Name], state: Weighted = (), transition: Weighted = ()) -> FunctionCRF:
        """From (function, weight) pairs: s(y, x, i) for `state`, and t(y_prev, y, x, i) for `transition`, where x is
        one whole input, i counts from 0, and a transition is into step i. It cannot be saved."""
        return FunctionCRF(labels, state, transition)

    @classmethod
    def from_weights(
        cls, labels: Iterable[Name], state: Mapping[Any, float], transition: Mapping[Any, float] | None = None
    ) -> Self:
        """`state` maps (attribute, label) to a weight. `transition` maps (label, next label) to one, or
        (attribute, label, next label) where the attribute is of the later step."""
        known = check_labels(labels)
        count, index, attributes = len(known), names.name_index(known), dict[Attribute, int]()
        tables: list[dict[int, float]] = [{}, {}, {}]
        for given, lengths in ((state, (2,)), (transition or {}, (2, 3))):
            for key, weight in given.items():
                if not isinstance(key, tuple) or len(key) not in lengths:
                    raise InputError(f"{key!r} cannot name a weight; see the help of CRF.from_weights")
                part = 0 if given is state else 1 if len(key) == 3 else 2
                place = 0 if part == 2 else attributes.setdefault(key[0], len(attributes))
                for label in key[part < 2 :]:
                    place = place * count + names.position(label, index, known, "label")
                tables[part][place] = weight
        keys = [np.array(sorted(table), np.int64) for table in tables[:2]] + [np.arange(count**2)]
        values = checks.as_numbers(
            [table.get(key, 0) for table, each in zip(tables, keys, strict=True) for key in each.tolist()], "a weight"
        )
        pairs = pairs_of(keys[0], len(attributes), count), pairs_of(keys[1], len(attributes), count**2)
        return cls(known, list(attributes), Weights(*pairs, values.copy(), Rules.free(count)))

    @classmethod
    def fit(
        cls,
        x: Any,
        y: Any = None,
        c1: float = 0.0,
        c2: float = 1.0,
        *,
        transition_attributes: Collection[Attribute] | Callable[[Attribute], bool] = (),
        forbidden: Iterable[tuple[Name, Name]] = (),
        scheme: bool = True,
        held_out: tuple[Any, Any] | None = None,
        max_iter: int = 2000,
        tol: float = 1e-5,
        callback: Callback = None,
    ) -> Self:
        """Minimise -log P(y | x) + c1 |w|_1 + c2 |w|^2. A label of None is unknown.

        There is a weight for each attribute and label seen together, and for every pair of labels. The
        `transition_attributes`, listed or picked by a function, also get one for each move into their step that was
        seen. BIO and BMES labels are never put in an illegal order, unless `scheme` is False. `held_out` is an (x, y)
        whose log-likelihood the report follows.
        """
        data, index = Stretches.of(x, y), dict[Attribute, int]()
        if not data.labelled:
            raise InputError("a CRF is trained on labels; give `y`, or name their column in a Partitioned table")
        shards, settings = featured(data.shards, index), Settings(c1, c2, max_iter, tol, callback)
        other = None if held_out is None else as_sequences(held_out[0])
        check = (
            None
            if other is None or held_out is None
            else (features.encode(other, index, grow=False), other, held_out[1])
        )
        return cls._fit(shards, index, settings, check, transition_attributes, forbidden, scheme)

    @classmethod
    def _fit(
        cls,
        shards: Shards[Featured],
        index: dict[Attribute, int],
        settings: Settings,
        held_out: tuple[Rows, Sequences, Any] | None,
        on_moves: Collection[Attribute] | Callable[[Attribute], bool] = (),
        forbidden: Iterable[tuple[Name, Name]] = (),
        scheme: bool = True,
        labels: tuple[Name, ...] | None = None,
    ) -> Self:
        if not (found := labels or names.sorted_names(shards.sum(labels_in))):
            raise InputError("there is no labelled step to learn from")
        examples, rules, notes = examples_of(shards, known := check_labels(found), forbidden, scheme)
        chosen = np.zeros(len(index), bool)
        if callable(on_moves):
            chosen[:] = [bool(on_moves(attribute)) for attribute in index]
        elif strays := [attribute for attribute in names.one_or_many(on_moves) if attribute not in index]:
            raise InputError(names.unknown(strays[0], list(index), "attribute"))
        else:
            chosen[[index[attribute] for attribute in names.one_or_many(on_moves)]] = True
        check = None
        if held_out is not None:  # A label that the model could never give would make every score -inf.
            other = names.encode(held_out[1].align(held_out[2], "labels"), known, "label", skip_unknown=True)
            wrong = rules.broken(other, held_out[1].offsets)
            check = Examples(held_out[0], held_out[1].lengths, np.where(wrong | np.roll(wrong, -1), -1, other))
        weights, report = train(examples, rules, chosen, settings, check, notes)
        return cls(known, *_without_zeros(list(index), weights), report)

    def evaluate(self, x: Any, y: Any) -> Evaluation:
        """Accuracy, and precision, recall and F1 by label: of whole spans, if the labels mark spans."""
        data = as_sequences(x)
        return evaluate(data.align(y, "labels"), self.decode(data).states.steps, data.offsets, self.labels)

    def state_weights(self, kind: str = "polars") -> Any:
        """A frame of each attribute, label and weight."""
        pairs = self._weights.states
        columns = {
            "attribute": self._spelt(pairs.attributes),
            "label": names.decode(pairs.labels.astype(np.int64), self.labels),
        }
        return make_frame(columns | {"weight": self._weights.values[: len(pairs)]}, kind)

    def _spelt(self, attributes: Ints) -> list[str]:
        chosen = (self.attributes[a] for a in attributes.tolist())
        return ["=".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in chosen]

    def strongest(self, count: int = 10) -> dict[Name, list[tuple[Attribute, float]]]:
        """For each label, the attributes with the largest weights, either way, and those weights."""
        pairs, values = self._weights.states, self._weights.parts(self._weights.values)[0]
        return {label: self._top(pairs, values, k, count) for k, label in enumerate(self.labels)}

    def strongest_transitions(self, count: int = 10) -> dict[tuple[Name, Name], list[tuple[Attribute | None, float]]]:
        """For each pair of labels that is allowed, its own weight, under None, and its strongest attributes."""
        pairs, values = self._weights.moves, self._weights.parts(self._weights.values)[1]
        return {
            (self.labels[i], self.labels[j]): [
                (None, float(self.transitions[i, j])),
                *self._top(pairs, values, i * len(self.labels) + j, count),
            ]
            for i, j in np.argwhere(self._weights.rules.moves).tolist()
        }

    def _top(self, pairs: Pairs, values: Floats, label: int, count: int) -> list[tuple[Attribute, float]]:
        (own,) = np.nonzero(pairs.labels == label)
        best = own[np.argsort(-np.abs(values[own]), kind="stable")[: checks.whole_number(count, "count")]]
        owners = np.searchsorted(pairs.first, best, "right") - 1
        return [(self.attributes[a], weight) for a, weight in zip(owners.tolist(), values[best].tolist(), strict=True)]


def _without_zeros(attributes: list[Attribute], weights: Weights) -> tuple[list[Attribute], Weights]:
    *values, transitions = weights.parts(weights.values)
    both = list(zip((weights.states, weights.moves), values, strict=True))
    sizes = [np.diff(offsets_of(own != 0)[pairs.first]) for pairs, own in both]
    used = (sizes[0] + sizes[1]) > 0
    states, moves = (
        Pairs(offsets_of(size[used]), pairs.labels[own != 0], pairs.count)
        for (pairs, own), size in zip(both, sizes, strict=True)
    )
    kept = np.concatenate([*(own[own != 0] for own in values), transitions.reshape(-1)])
    return [attributes[a] for a in np.flatnonzero(used).tolist()], Weights(states, moves, kept, weights.rules)
