"""One transition matrix for all steps and lanes. `transitions.py` says what the methods do."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.jit.lanes import LANES, Lanes, any_lane, lane_sum, load, maximum, spread, store
from sepset.core.jit.methods import with_methods
from sepset.engines.trellis.lanes.products import PANEL, add_outer_products, max_sum, padded, sum_product
from sepset.engines.trellis.lanes.steps import best_state
from sepset.engines.trellis.lanes.workspace import Workspace
from sepset.engines.trellis.layout import Block

# `pairs` is two matrices, each padded to whole panels.
OVER_TRANSITIONS = 0  # the sum of xi / A, but for the xi into underflowing states
UNDERFLOWING = 1  # the sum of those xi


@with_methods
class SharedTransitions(NamedTuple):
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

    def begin_group(self, block: Block, group: int) -> None:
        pass

    def predict(self, t: int, alpha: Floats, out: Floats) -> None:
        sum_product(self.panels, alpha, out)

    def step_back(self, t: int, ratio: Floats, out: Floats) -> None:
        sum_product(self.transposed_panels, ratio, out)

    def log_entry(self, t: int, i: int, j: int) -> Lanes:
        return spread(self.log_matrix[i, j])

    def best_step(self, t: int, work: Workspace) -> None:
        """No back-pointers are kept, as they would cost K argmaxes a step, and `best_source` takes one."""
        max_sum(self.log_panels, work.alpha[t - 1], work.current)

    def best_source(self, t: int, path: Floats, work: Workspace) -> Lanes:
        # `column` holds log A(., j) for the state j that each lane is in, and `column_state` holds that j. A column has
        # to be fetched one lane at a time, but paths mostly stay in their state, so it seldom changes.
        states = len(self.log_matrix)
        column = work.current
        column_state = work.by_lane
        state = load(path, t, 0)
        fetched = load(column_state, 0)
        has_changed = maximum(fetched - state, state - fetched) > 0.0
        if any_lane(has_changed):
            for lane in range(LANES):
                if column_state[0, lane] != path[t, 0, lane]:
                    j = int(path[t, 0, lane])
                    for i in range(states):
                        column[i, lane] = self.log_matrix[i, j]
            store(state, column_state, 0)
        source, _ = best_state(work.alpha[t - 1], column, states)
        return source

    def count_pairs(self, t: int, lengths: Lanes, gamma: Floats, work: Workspace, pairs: Floats) -> None:
        """A factors out of the sum of xi over time, which leaves one matrix product of alpha and the ratios."""
        if t == 0:
            rows, states, _ = gamma.shape
            next_ratios = work.predicted[1:]
            add_outer_products(work.alpha, next_ratios, rows - 1, states, states, pairs[OVER_TRANSITIONS])

    def count_underflowing(self, t: int, i: int, j: int, xi: Lanes, work: Workspace, pairs: Floats) -> None:
        pairs[UNDERFLOWING, i, j] += lane_sum(xi)


def shared_transitions(scores: Floats) -> tuple[SharedTransitions, float]:
    """The forms of a (K, K) matrix of transition scores, and its largest score, which was taken out of them."""
    largest = float(scores.max())
    shift = largest if largest > -np.inf else 0.0
    log_matrix = np.subtract(scores, shift, order="C")
    matrix = np.exp(log_matrix)
    sources, first_source = listed_sources(log_matrix > -np.inf)
    transitions = SharedTransitions(
        log_matrix=log_matrix,
        panels=_panels(matrix),
        transposed_panels=_panels(matrix.T),
        log_panels=_panels(log_matrix),
        sources=sources,
        first_source=first_source,
    )
    return transitions, shift


def listed_sources(is_possible: Bools) -> tuple[Ints, Ints]:
    """`sources` and `first_source`, given which of the (K, K) transitions are possible."""
    _, sources = is_possible.T.nonzero()
    return sources.astype(np.int64), offsets_of(is_possible.sum(axis=0))


def _panels(matrix: Floats) -> Floats:
    """From (K, K) to (P, K, PANEL), with zeros in the columns past K."""
    states = len(matrix)
    widened = np.zeros((states, padded(states)))
    widened[:, :states] = matrix
    return widened.reshape(states, -1, PANEL).transpose(1, 0, 2).copy()
