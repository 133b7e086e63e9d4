"""What a user has said about the graph. A graph is a (V, V) matrix, true at [parent, child]."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools


class Rules(NamedTuple):
    required: Bools
    allowed: Bools  # with the required
    max_parents: int


def parents_of(arcs: Bools, child: int) -> tuple[int, ...]:
    return tuple(np.flatnonzero(arcs[:, child]).tolist())
