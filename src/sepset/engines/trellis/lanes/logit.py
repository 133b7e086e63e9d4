"""The maker of matrices that follow `../logit.py`'s formula. `varying.py` says what the methods do.

Nearly all its time goes to K^2 exponentials a row. So the logits are held in base 2, where those are cheapest.
"""

import math
from typing import NamedTuple

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lane_math import exp2, log
from sepset.core.jit.lanes import Lanes, load, maximum, spread, store, where
from sepset.core.jit.methods import with_methods
from sepset.core.jit.rows import gather_rows
from sepset.engines.trellis.lanes.products import add_outer_products
from sepset.engines.trellis.lanes.ring import Ring, find_steps, place_of_weights

LN_2 = math.log(2)


@with_methods
class LogitMaker(NamedTuple):
    """The sums of xi are taken R rows at a time, as matrix products of terms with the M entries of u u'.

    `pairs` is (3 K, any, M or more): each of the three `LogitSums` in turn, padded to whole panels.
    """

    intercepts: Floats  # (K, K), over ln 2
    slopes: Floats  # (K, K, C), over ln 2
    inputs: Floats  # (steps, C)
    target_pairs: int
    z: Floats  # (C, LANES): scratch, for one row's inputs
    features: Floats  # (R, M, LANES): scratch, for u u'
    terms: Floats  # (3, R, any, LANES): scratch, for what multiplies that in each of the three sums

    def make_weights(self, steps: Ints, out: Floats) -> None:
        gather_rows(self.inputs, steps, self.z)
        _softmax(self.intercepts, self.slopes, self.z, out)

    def make_logs(self, steps: Ints, out: Floats) -> None:
        gather_rows(self.inputs, steps, self.z)
        _log_softmax(self.intercepts, self.slopes, self.z, out)

    def add_pairs(
        self, ring: Ring, t: int, lengths: Lanes, alpha: Floats, ratio: Floats, gamma: Floats, pairs: Floats
    ) -> None:
        if t % len(self.features) == 0:
            stop = min(t + len(self.features), len(gamma) - 1)
            _add_sums(self, ring, t, stop, lengths, alpha, ratio, gamma, pairs)

    def add_one(self, step: int, i: int, j: int, xi: float, pairs: Floats) -> None:
        pairs[i, j, 0] += xi
        for c in range(self.inputs.shape[1]):
            pairs[i, j, 1 + c] += xi * self.inputs[step, c]


@inline
def _write_logits(intercepts: Floats, slopes: Floats, z: Floats, i: int, row: Floats) -> Lanes:
    """Write the logits of the transitions from state i, and return the largest."""
    first_input = load(z, 0)
    for j in range(len(row)):
        store(first_input * slopes[i, j, 0] + intercepts[i, j], row, j)
    for c in range(1, len(z)):
        value = load(z, c)
        for j in range(len(row)):
            store(value * slopes[i, j, c] + load(row, j), row, j)
    largest = load(row, 0)
    for j in range(1, len(row)):
        largest = maximum(largest, load(row, j))
    return largest


@subroutine
def _softmax(intercepts: Floats, slopes: Floats, z: Floats, out: Floats) -> None:
    states = len(intercepts)
    for i in range(states):
        row = out[i * states : (i + 1) * states]
        largest = _write_logits(intercepts, slopes, z, i, row)
        total = spread(0.0)
        for j in range(states):
            weight = exp2(load(row, j) - largest)
            store(weight, row, j)
            total += weight
        scale = 1.0 / total
        for j in range(states):
            store(load(row, j) * scale, row, j)


@subroutine
def _log_softmax(intercepts: Floats, slopes: Floats, z: Floats, out: Floats) -> None:
    states = len(intercepts)
    for i in range(states):
        row = out[i * states : (i + 1) * states]
        largest = _write_logits(intercepts, slopes, z, i, row)
        total = spread(0.0)
        for j in range(states):
            total += exp2(load(row, j) - largest)
        log_total = log(total)
        for j in range(states):
            store((load(row, j) - largest) * LN_2 - log_total, row, j)


@subroutine
def _add_sums(
    logit: LogitMaker,
    ring: Ring,
    start: int,
    stop: int,
    lengths: Lanes,
    alpha: Floats,
    ratio: Floats,
    gamma: Floats,
    pairs: Floats,
) -> None:
    """Add the transitions out of the rows from `start` up to `stop`."""
    states = gamma.shape[1]
    rows = stop - start
    n_inputs = len(logit.z)
    n_features = (n_inputs + 1) * (n_inputs + 2) // 2
    for t in range(start, stop):
        find_steps(t + 1, ring)
        gather_rows(logit.inputs, ring.steps, logit.z)
        _write_features(logit.z, logit.features[t - start])

    observed = logit.terms[0]
    fitted = logit.terms[1]
    products = logit.terms[2]
    for i in range(states):
        for t in range(start, stop):
            probabilities = ring.matrices[place_of_weights(t + 1, logit, ring), i * states :]
            filtered = load(alpha, t, i)
            departures = where(t + 1 < lengths, load(gamma, t, i), 0.0)
            for j in range(states):
                probability = load(probabilities, j)
                store(filtered * (probability * load(ratio, t + 1, j)), observed, t - start, j)
                store(departures * probability, fitted, t - start, j)
            if logit.target_pairs > 0:
                _write_products(fitted[t - start], probabilities, states, products[t - start])
        add_outer_products(observed, logit.features, rows, states, 1 + n_inputs, pairs[i])
        add_outer_products(fitted, logit.features, rows, states, n_features, pairs[states + i])
        add_outer_products(products, logit.features, rows, logit.target_pairs, n_features, pairs[2 * states + i])


@inline
def _write_features(z: Floats, out: Floats) -> None:
    """The upper triangle of u u', with u = (1, z)."""
    store(1.0, out, 0)
    feature = 1 + len(z)
    for c in range(len(z)):
        store(load(z, c), out, 1 + c)
        for d in range(c, len(z)):
            store(load(z, c) * load(z, d), out, feature)
            feature += 1


@inline
def _write_products(fitted: Floats, probabilities: Floats, states: int, out: Floats) -> None:
    pair = 0
    for j in range(states):
        for other in range(j + 1, states):
            store(load(fitted, j) * load(probabilities, other), out, pair)
            pair += 1
