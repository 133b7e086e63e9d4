"""The transition scores of a trellis, in the forms that the kernels read."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of

PANEL = 4  # States that a matrix product finishes together, each in its own registers.


def padded(states: int) -> int:
    """`states` rounded up to whole panels."""
    return -(-states // PANEL) * PANEL


class LaneTransitions(NamedTuple):
    """A matrix A of transition weights, scaled so that the largest is 1.

    A *panel* is `PANEL` columns of a matrix, stored together in the order in which a product reads them. With K states
    there are P = padded(K) / PANEL.
    """

    log_matrix: Floats  # (K, K): log A[i, j], from i to j
    panels: Floats  # (P, K, PANEL): A[i, PANEL p + c] at [p, i, c], for the forward pass
    transposed_panels: Floats  # the same for A transposed, for the backward pass
    log_panels: Floats  # the same for log A, for Viterbi
    sources: Ints  # the states i with A[i, j] > 0, for j = 0, 1, ... in turn
    first_source: Ints  # (K + 1,): where the sources of j start


def lane_transitions(scores: Floats) -> tuple[LaneTransitions, float]:
    """The forms of a (K, K) matrix of transition scores, and its largest score, which was taken out of them."""
    largest = float(scores.max())
    shift = largest if largest > -np.inf else 0.0
    log_matrix = np.subtract(scores, shift, order="C")
    matrix = np.exp(log_matrix)
    is_source = -np.inf < log_matrix.T  # [j, i]: whether i can precede j
    _, sources = is_source.nonzero()
    transitions = LaneTransitions(
        log_matrix=log_matrix,
        panels=_panels(matrix),
        transposed_panels=_panels(matrix.T),
        log_panels=_panels(log_matrix),
        sources=sources.astype(np.int64),
        first_source=offsets_of(is_source.sum(axis=1)),
    )
    return transitions, shift


def _panels(matrix: Floats) -> Floats:
    """From (K, K) to (P, K, PANEL), with zeros in the columns past K."""
    states = len(matrix)
    widened = np.zeros((states, padded(states)))
    widened[:, :states] = matrix
    return widened.reshape(states, -1, PANEL).transpose(1, 0, 2).copy()
