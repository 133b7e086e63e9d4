"""The transition scores of a trellis, in the forms that its kernels read."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of

PANEL = 4  # States that a matrix product finishes together, each in its own registers.


def padded(states: int) -> int:
    """`states` rounded up to whole panels."""
    return -(-states // PANEL) * PANEL


class Links(NamedTuple):
    """A matrix A of transition weights, scaled so that the largest is 1. K states, P = padded(K) / PANEL."""

    log_weights: Floats  # (K, K): log A[i, j], from i to j
    forward: Floats  # (P, K, PANEL): A[i, PANEL p + c] at [p, i, c]
    backward: Floats  # the same for A transposed
    best: Floats  # the same for log A
    sources: Ints  # the states i with A[i, j] > 0, for j = 0, 1, ... in turn
    first_source: Ints  # (K + 1,): where the sources of j start


def _panels(matrix: Floats) -> Floats:
    states = len(matrix)
    wide = np.zeros((states, padded(states)))
    wide[:, :states] = matrix
    return wide.reshape(states, -1, PANEL).transpose(1, 0, 2).copy()


def make_links(log_transitions: Floats) -> tuple[Links, float]:
    """The links of a (K, K) matrix of scores, and the largest score, which was taken out of them."""
    largest = float(log_transitions.max())
    shift = largest if largest > -np.inf else 0.0
    log_weights = np.subtract(log_transitions, shift, order="C")
    weights = np.exp(log_weights)
    allowed = -np.inf < log_weights.T
    sources = allowed.nonzero()[1].astype(np.int64)
    panels = _panels(weights), _panels(weights.T), _panels(log_weights)
    return Links(log_weights, *panels, sources, offsets_of(allowed.sum(axis=1))), shift
