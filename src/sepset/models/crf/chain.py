"""The queries of a linear-chain CRF, whatever gives its scores:

P(y | x) = exp(sum_i transition(y_{i-1}, y_i, x, i) + sum_i state(y_i, x, i)) / Z(x).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.frames import make_frame
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.core.sequences import Sequences, as_given
from sepset.engines.trellis import Trellis, infer
from sepset.models.named_trellis import NamedTrellis
from sepset.models.shown import Shown


@dataclass(frozen=True, eq=False)
class Labelling:
    """A label for every step."""

    states: Any  # an array, or a Sequences if the data was one
    log_score: float  # the summed weights of the features that fire
    _log_partition: Callable[[], float] = field(repr=False)

    @property
    def labels(self) -> Any:
        """The same as `states`, which is what every model calls them."""
        return self.states

    @cached_property
    def log_posterior(self) -> float:
        """log P(these labels | x), within any constraints that were given."""
        return min(self.log_score - self._log_partition(), 0.0)

    def to_frame(self, kind: str = "polars") -> Any:
        states = self.states if isinstance(self.states, Sequences) else Sequences([self.states])
        return make_frame(states.index_columns() | {"state": states.values}, kind)


def allowed_moves(labels: tuple[Name, ...], forbidden: Iterable[tuple[Name, Name]]) -> Bools:
    index, allowed = names.name_index(labels), np.ones((len(labels), len(labels)), bool)
    for pair in forbidden:
        if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair) != 2:
            raise InputError(f"forbidden takes a list of (label, next label) pairs, not {pair!r}")
        allowed[tuple(names.position(label, index, labels, "label") for label in pair)] = False
    return allowed


def label_indices(data: Sequences, given: Any, labels: tuple[Name, ...]) -> Ints:
    """-1 where a label is blank."""
    try:
        return names.encode(data.align(given, "labels"), labels, "label")
    except BadValue as error:
        raise data.explain(error) from None


class LinearChain(Immutable, Shown):
    """`x` is one sequence or a `Sequences`, and per-step results come back in the same form.

    In a query, `fixed` gives a label for some steps and None for the rest, and `forbidden` lists (label, next label)
    pairs that may not occur.
    """

    kind = "crf"
    labels: tuple[Name, ...]

    @property
    def states(self) -> tuple[Name, ...]:
        """The same as `labels`. Arrays follow their order."""
        return self.labels

    def _score(self, x: Any) -> tuple[Sequences, Trellis]:
        raise NotImplementedError

    def _lattice(self, x: Any, fixed: Any = None, forbidden: Any = None) -> tuple[Sequences, Trellis]:
        data, lattice = self._score(x)
        if forbidden is not None:
            lattice = replace(
                lattice, transitions=np.where(allowed_moves(self.labels, forbidden), lattice.transitions, -np.inf)
            )
        return data, lattice if fixed is None else lattice.pinned(label_indices(data, fixed, self.labels))

    def named_trellis(self, x: Any) -> NamedTrellis:
        """The scores of the first sequence, as `explain` shows them."""
        data, trellis = self._score(x[0] if isinstance(x, Sequences) else x)
        shows_input = hasattr(self, "transition") and not isinstance(x, Sequences)
        return NamedTrellis(trellis, x if shows_input else [""] * len(data.steps), self.labels)

    def log_partition(self, x: Any) -> float:
        """log Z(x), summed over sequences."""
        return float(infer(self._lattice(x)[1]).log_partition().sum())

    def log_likelihoods(self, x: Any, y: Any) -> Floats:
        """log P(y | x) of each sequence. A label of None is summed over."""
        data, lattice = self._lattice(x)
        _possible(log_z := infer(lattice).log_partition(), data)
        return np.minimum(infer(lattice.pinned(label_indices(data, y, self.labels))).log_partition() - log_z, 0)

    def log_likelihood(self, x: Any, y: Any) -> float:
        """`log_likelihoods`, summed."""
        return float(self.log_likelihoods(x, y).sum())

    def smooth(self, x: Any, *, fixed: Any = None, forbidden: Any = None) -> Any:
        """P(y_i = k | x): steps x labels."""
        data, lattice = self._lattice(x, fixed, forbidden)
        gamma, log_z = infer(lattice).smooth()
        _possible(log_z, data)
        return as_given(x, data, gamma)

    def decode(self, x: Any, method: str = "viterbi", *, fixed: Any = None, forbidden: Any = None) -> Labelling:
        """The likeliest labelling ("viterbi"), or the likeliest label at each step ("posterior").

        The second may join labels that are forbidden to meet; its `log_score` then is -inf.
        """
        data, lattice = self._lattice(x, fixed, forbidden)
        if names.choose(method, ("viterbi", "posterior"), "method") == "viterbi":
            return self._best(x, 1, data, lattice)[0]
        gamma, log_z = infer(lattice).smooth()
        _possible(log_z, data)
        return self._scored(x, data, lattice, gamma[None].argmax(axis=2))[0]

    def best_paths(self, x: Any, count: int, *, fixed: Any = None, forbidden: Any = None) -> list[Labelling]:
        """The `count` likeliest labellings of one sequence, best first; fewer if there are no more."""
        data, lattice = self._lattice(x, fixed, forbidden)
        if len(data) != 1:
            raise InputError("best_paths takes one sequence at a time")
        return self._best(x, checks.whole_number(count, "count", 1), data, lattice)

    def _best(self, x: Any, count: int, data: Sequences, lattice: Trellis) -> list[Labelling]:
        paths, scores = infer(lattice).n_best(count)
        _possible(scores[0], data)
        return self._scored(x, data, lattice, paths[scores.sum(axis=1) > -np.inf], scores.sum(axis=1))

    def _scored(
        self, x: Any, data: Sequences, lattice: Trellis, paths: Ints, scores: Floats | None = None
    ) -> list[Labelling]:
        later = _LogPartition(lattice)
        totals = lattice.path_scores(paths).sum(axis=1) if scores is None else scores
        pairs = zip(names.decode(paths, self.labels), totals, strict=False)
        return [Labelling(as_given(x, data, labels), float(total), later) for labels, total in pairs]

    def sample_paths(
        self, x: Any, count: int = 1, seed: int | None = None, *, fixed: Any = None, forbidden: Any = None
    ) -> list[Labelling]:
        """`count` labellings drawn from P(y | x)."""
        data, lattice = self._lattice(x, fixed, forbidden)
        paths, scores = infer(lattice).sample(checks.whole_number(count, "count", 1), checks.generator(seed))
        _possible(scores[0], data)
        return self._scored(x, data, lattice, paths, scores.sum(axis=1))


class _LogPartition:
    """Worked out once, for all the labellings that may ask."""

    def __init__(self, lattice: Trellis) -> None:
        self._lattice, self._value = lattice, np.nan

    def __call__(self) -> float:
        self._value = float(infer(self._lattice).log_partition().sum()) if np.isnan(self._value) else self._value
        return self._value


def _possible(log_z: Floats, data: Sequences) -> None:
    if not (log_z > -np.inf).all():
        which = f" of sequence {data.names[int(np.argmax(~(log_z > -np.inf)))]!r}" if len(data) > 1 else ""
        raise ImpossibleEvidence(f"no labelling{which} keeps to the fixed labels and the forbidden transitions")
