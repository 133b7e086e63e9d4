"""A CRF given by feature functions and their weights, as textbooks write it."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from sepset.core import checks, names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.engines.trellis import SequenceBatch, Trellis
from sepset.models.crf.chain import LinearChain

Weighted: TypeAlias = Iterable[tuple[Callable[..., float], float]]


class FunctionCRF(LinearChain):
    """See `CRF.from_functions`. Each function is called for every step and every label or pair of labels."""

    def __init__(self, labels: Iterable[Name], state: Weighted, transition: Weighted) -> None:
        given = list(labels)
        self.labels = names.check_names(given, checks.whole_number(len(given), "the number of labels", 1), "label")
        self.state, self.transition = tuple(state), tuple(transition)
        for pair in (*self.state, *self.transition):
            if not isinstance(pair, tuple | list) or len(pair) != 2 or not callable(pair[0]):
                raise InputError(f"a feature is a (function, weight) pair, not {pair!r}")
            checks.as_numbers(pair[1], "a feature's weight", [0])

    def __repr__(self) -> str:
        return f"<CRF of {names.counted(len(self.state) + len(self.transition), 'feature function')}>"

    def _score(self, x: Any) -> tuple[Sequences, Trellis]:
        inputs, labels = list(x) if isinstance(x, Sequences) else [x], self.labels
        data = x if isinstance(x, Sequences) else Sequences(np.arange(len(x)), [len(x)])
        places = [(each, i) for each in inputs for i in range(len(each))]
        checks.check_memory(40 * len(places) * len(labels) ** 2, "the scores of these sequences")

        def total(features: Weighted, *arguments: Any) -> float:
            return sum(weight * (function(*arguments) or 0) for function, weight in features)

        scores = [[total(self.state, y, *place) for y in labels] for place in places]
        moves = [
            [[total(self.transition, a, b, *place) if place[1] else 0 for b in labels] for a in labels]
            for place in places
        ]
        arrays = (checks.as_numbers(each, "the features' values").copy() for each in (scores, moves))
        count = len(labels)
        return data, Trellis.of_arrays(
            SequenceBatch(data.lengths, count), next(arrays).reshape(-1, count), next(arrays).reshape(-1, count, count)
        )
