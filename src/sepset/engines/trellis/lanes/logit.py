"""The maker of matrices that follow `../logit.py`'s formula. `varying.py` says what the methods do.

Nearly all its time goes to K^2 exponentials a row. So the logits are held in base 2, where those are cheapest.
"""

import math
from typing import NamedTuple

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lane_math import exp2, log
from sepset.core.jit.lanes import Lanes, any_lane, load, maximum, spread, store, where
from sepset.core.jit.methods import with_methods
from sepset.core.jit.rows import gather_rows
from sepset.engines.trellis.lanes.products import add_outer_products
from sepset.engines.trellis.lanes.ring import Ring, find_steps, place_of_weights

LN_2 = math.log(2)

# While the inputs move no logit further than this, a row's sum is within 1e60 of 1 and needs no shift. What then
# underflows is under 1e-240, which the guard's margin covers.
_TAME_MOVE = 200.0


@with_methods
class LogitMaker(NamedTuple):
    """The sums of xi are taken R rows at a time, as matrix products of terms with the M entries of u u'.

    `pairs` is (3 K, any, M or more): each of the three `LogitSums` in turn, padded to whole panels.
    """

    intercepts: Floats  # (K, K), over ln 2, with 0 as the largest of each row
    slopes: Floats  # (K, K, C), over ln 2
    steepest: Floats  # (C,): the largest size of those for each input
    inputs: Floats  # (steps, C)
    target_pairs: int
    z: Floats  # (C, LANES): scratch, for one row's inputs
    by_source: Floats  # (K, LANES): scratch, for the shift of each row, and then its sum
    features: Floats  # (R, M, LANES): scratch, for u u'
    terms: Floats  # (3, R, any, LANES): scratch, for what multiplies that in each of the three sums

    def make_weights(self, steps: Ints, out: Floats) -> None:
        gather_rows(self.inputs, steps, self.z)
        _softmax(self.intercepts, self.slopes, self.steepest, self.z, self.by_source, out)

    def make_logs(self, steps: Ints, out: Floats) -> None:
        gather_rows(self.inputs, steps, self.z)
        _log_softmax(self.intercepts, self.slopes, self.steepest, self.z, self.by_source, out)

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
def _logit(intercepts: Floats, slopes: Floats, z: Floats, first_input: Lanes, i: int, j: int) -> Lanes:
    logit: Lanes = first_input * slopes[i, j, 0] + intercepts[i, j]
    for c in range(1, len(z)):
        logit += load(z, c) * slopes[i, j, c]
    return logit


@inline
def _write_shifts(intercepts: Floats, slopes: Floats, steepest: Floats, z: Floats, shifts: Floats) -> None:
    """What to take from each row's logits: their largest, or 0 if no input is far out."""
    move = spread(0.0)
    for c in range(len(z)):
        move += maximum(load(z, c), 0.0 - load(z, c)) * steepest[c]
    is_wild = any_lane(move > _TAME_MOVE)
    for i in range(len(intercepts)):
        largest = spread(-math.inf if is_wild else 0.0)
        if is_wild:
            for j in range(len(intercepts)):
                largest = maximum(largest, _logit(intercepts, slopes, z, load(z, 0), i, j))
        store(largest, shifts, i)


# In these two, the rows are normalised in a loop of their own, so that no exponential waits for a division.


@subroutine
def _softmax(intercepts: Floats, slopes: Floats, steepest: Floats, z: Floats, by_source: Floats, out: Floats) -> None:
    states = len(intercepts)
    _write_shifts(intercepts, slopes, steepest, z, by_source)
    first_input = load(z, 0)
    for i in range(states):
        shift = load(by_source, i)
        total = spread(0.0)
        for j in range(states):
            weight = exp2(_logit(intercepts, slopes, z, first_input, i, j) - shift)
            store(weight, out, i * states + j)
            total += weight
        store(total, by_source, i)
    for i in range(states):
        scale = 1.0 / load(by_source, i)
        for j in range(states):
            store(load(out, i * states + j) * scale, out, i * states + j)


@subroutine
def _log_softmax(
    intercepts: Floats, slopes: Floats, steepest: Floats, z: Floats, by_source: Floats, out: Floats
) -> None:
    states = len(intercepts)
    _write_shifts(intercepts, slopes, steepest, z, by_source)
    first_input = load(z, 0)
    for i in range(states):
        shift = load(by_source, i)
        total = spread(0.0)
        for j in range(states):
            logit = _logit(intercepts, slopes, z, first_input, i, j) - shift
            store(logit, out, i * states + j)
            total += exp2(logit)
        store(total, by_source, i)
    for i in range(states):
        store(log(load(by_source, i)), by_source, i)
    for i in range(states):
        log_total = load(by_source, i)
        for j in range(states):
            store(load(out, i * states + j) * LN_2 - log_total, out, i * states + j)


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
