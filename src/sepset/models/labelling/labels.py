"""The labels of a CRF, and the rules on their order.

A *path* is the code of each step's label, or -1 where that is unknown, with the sequences end to end. `offsets` says
where each sequence starts, and then gives the number of steps.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core import names
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.names import Name

MAX_LABELS = 2000

LabelPairs: TypeAlias = Iterable[tuple[Name, Name]]  # each a label and the next label


def check_labels(labels: Iterable[Name]) -> tuple[Name, ...]:
    """`labels` as a tuple, if they are distinct names, and neither none nor too many."""
    given = list(labels)
    if not 0 < len(given) <= MAX_LABELS:
        raise InputError(f"there are {len(given):,} labels, and a CRF takes from 1 to {MAX_LABELS:,}")
    return names.check_names(given, len(given), "label")


def allowed_transitions(labels: tuple[Name, ...], forbidden: LabelPairs) -> Bools:
    """The (labels, labels) matrix that is False for each of the `forbidden` pairs."""
    index = names.name_index(labels)
    allowed = np.ones((len(labels), len(labels)), bool)
    for pair in forbidden:
        if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair) != 2:
            raise InputError(f"forbidden takes a list of (label, next label) pairs, not {pair!r}")
        before, after = (names.position(label, index, labels, "label") for label in pair)
        allowed[before, after] = False
    return allowed


class LabelRules(NamedTuple):
    """Which labels may come first, which may follow which, and which may come last."""

    first: Bools  # (K,)
    transitions: Bools  # (K, K), from row to column
    last: Bools  # (K,)

    @classmethod
    def allowing_all(cls, label_count: int) -> "LabelRules":
        """The rules that forbid nothing."""
        return cls(np.ones(label_count, bool), np.ones((label_count, label_count), bool), np.ones(label_count, bool))

    @property
    def limits_ends(self) -> bool:
        """Whether any label may not come first, or may not come last."""
        return not (self.first.all() and self.last.all())

    def forbid_ends(self, scores: Floats, offsets: Ints) -> None:
        """In `scores`, (steps, K or more), put -inf for the labels that may not come first or last."""
        _forbid_ends(self.first, self.last, offsets, scores)

    def violations(self, path: Ints, offsets: Ints) -> Bools:
        """Whether each step of a path breaks a rule. An unknown label breaks none."""
        first_steps, last_steps = _end_steps(offsets)
        previous = np.roll(path, 1)
        is_wrong = ~self.transitions[previous, path] & (previous >= 0)
        is_wrong[first_steps] = ~self.first[path[first_steps]]
        is_wrong[last_steps] |= ~self.last[path[last_steps]]
        return np.asarray(is_wrong & (path >= 0))


@interpretable(steps=lambda first, last, offsets, scores: len(offsets) * len(first))
@kernel
def _forbid_ends(first: Bools, last: Bools, offsets: Ints, scores: Floats) -> None:
    for sequence in range(len(offsets) - 1):
        if offsets[sequence] == offsets[sequence + 1]:
            continue
        for label in range(len(first)):
            if not first[label]:
                scores[offsets[sequence], label] = -np.inf
            if not last[label]:
                scores[offsets[sequence + 1] - 1, label] = -np.inf


def _end_steps(offsets: Ints) -> tuple[Ints, Ints]:
    """The first and the last step of each sequence that has any."""
    (with_steps,) = np.nonzero(np.diff(offsets))
    return offsets[with_steps], offsets[with_steps + 1] - 1
