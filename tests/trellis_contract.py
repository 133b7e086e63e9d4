"""What every back end of the trellis must do, against enumeration and the recursions in logs."""

from dataclasses import replace
from itertools import combinations, combinations_with_replacement

import naive
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from sepset.engines.trellis import ArrayScores, Logit, SequenceBatch, Trellis
from sepset.engines.trellis.logit import MOST_STATES_WITH_PRODUCTS

KINDS = ["mild", "sticky", "wide", "zeros", "wide zeros", "left-right", "wide left-right"]


def random_trellis(rng, states, lengths, kind, per_step=False, scores_class=ArrayScores):
    """Unnormalised scores. `wide` ones underflow plain arithmetic, and `zeros` forbid states and transitions."""
    spread = 2.0
    if "wide" in kind:
        spread = 400.0
    elif "sticky" in kind:
        spread = 0.05
    steps = sum(lengths)
    shape = (steps, states, states) if per_step else (states, states)
    start = rng.normal(size=states) * spread
    transitions = rng.normal(size=shape) * spread + 3
    scores = rng.normal(size=(steps, states)) * spread
    if "sticky" in kind:
        transitions += 9 * np.eye(states)
    if "zeros" in kind:
        for array, share in ((start, 0.3), (transitions, 0.4), (scores, 0.5 / max(lengths))):
            array[rng.random(array.shape) < share] = -np.inf
    if "left-right" in kind:
        start[1:] = -np.inf
        transitions[..., np.eye(states) + np.eye(states, k=1) == 0] = -np.inf
    return Trellis(start, transitions, scores_class(SequenceBatch(np.array(lengths), states), scores))


def indexed(trellis, rng, count):
    """A trellis with a matrix for each step, whose steps share the first `count` of those instead."""
    table = trellis.transitions[:count]
    return replace(trellis, transitions=table, index=rng.integers(len(table), size=trellis.batch.steps))


def with_logit(trellis, rng, n_inputs, values=None):
    """A trellis with shared transitions, which become intercepts. The inputs are continuous, or take some `values`."""
    states = trellis.batch.states
    intercepts = trellis.transitions.copy()
    intercepts[(intercepts == -np.inf).all(axis=1), 0] = 0
    slopes = rng.normal(size=(states, states, n_inputs)) * (0.3 + np.abs(trellis.scores.flat()[:9]).clip(0, 400).min())
    shape = (trellis.batch.steps, n_inputs)
    inputs = rng.normal(size=shape) if values is None else rng.choice(values, shape)
    return replace(trellis, transitions=intercepts, logit=Logit(slopes, inputs))


def log_matrices(trellis):
    if trellis.index is not None:
        return trellis.transitions[trellis.index]
    if trellis.logit is not None:
        logits = trellis.transitions + np.einsum("ijc,tc->tij", trellis.logit.slopes, trellis.logit.inputs)
        return log_softmax(logits, axis=2)
    return trellis.dense().transitions


def summed(trellis, xi):
    """What `Expectations.pairs` must be, given xi for the transition into each step."""
    if trellis.index is not None:
        return np.array([xi[trellis.index == number].sum(axis=0) for number in range(len(trellis.transitions))])
    if trellis.links is not None:
        return trellis.links.values_in(xi.sum(axis=0))
    if trellis.logit is None:
        return xi.sum(axis=0) if trellis.has_shared_transitions else xi
    u = [np.ones(len(xi)), *trellis.logit.inputs.T]
    features = np.array([a * b for a, b in combinations_with_replacement(u, 2)])
    p = np.exp(log_matrices(trellis))
    fitted = xi.sum(axis=2)[:, :, None] * p
    targets = range(trellis.batch.states)
    sums = [features @ xi[:, :, j] * (np.arange(len(features)) < len(u))[:, None] for j in targets]
    sums += [features @ fitted[:, :, j] for j in targets]
    if len(targets) <= MOST_STATES_WITH_PRODUCTS:
        sums += [features @ (fitted[:, :, j] * p[:, :, other]) for j, other in combinations(targets, 2)]
    return np.transpose(sums, (2, 0, 1))


def each_sequence(trellis):
    """The steps of each sequence that has any, and its three arrays as `naive` takes them."""
    batch = trellis.batch
    every = np.broadcast_to(log_matrices(trellis), (batch.steps, batch.states, batch.states))
    for number in np.flatnonzero(batch.lengths):
        steps = np.arange(batch.offsets[number], batch.offsets[number + 1])
        yield number, steps, (trellis.start, every[steps], trellis.scores.flat()[steps])


def check_contract(inference, trellis, oracle):
    """`oracle` is `naive.enumerate_paths` or `naive.recurse`."""
    batch = trellis.batch
    close = {"rtol": 1e-7, "atol": 1e-100} if np.isfinite(trellis.scores.flat()).all() else {"atol": 1e-8}
    weights = np.random.default_rng(0).choice([0.0, 0.25, 1.0, 3.0], len(batch.lengths))

    smoothed = inference.smooth()
    best = inference.viterbi()
    filtered = inference.filter()
    likeliest = inference.likeliest_states()
    pairs = inference.smooth_pairs()
    first_pair = np.cumsum([0, *np.maximum(batch.lengths - 1, 0)])

    log_z = np.zeros(len(batch.lengths))
    best_scores = np.zeros(len(batch.lengths))
    all_gamma = np.zeros((batch.steps, batch.states))
    all_xi = np.zeros((batch.steps, batch.states, batch.states))
    for number, steps, arrays in each_sequence(trellis):
        log_z[number], best_scores[number], gamma, xi = oracle(*arrays)
        alpha = filtered.log_probabilities[steps] + np.cumsum(filtered.log_normalisers[steps])[:, None]
        assert_allclose(alpha, naive.log_alpha(*arrays), rtol=1e-11, atol=1e-9)
        if log_z[number] == -np.inf:
            continue
        all_gamma[steps] = gamma
        all_xi[steps[1:]] = xi
        assert_allclose(smoothed.probabilities[steps], gamma, **close)
        assert (smoothed.probabilities[steps][alpha == -np.inf] == 0).all()
        assert_allclose(pairs.probabilities[first_pair[number] : first_pair[number + 1]], xi, **close)
        assert_allclose(naive.path_score(*arrays, best.states[0, steps]), best_scores[number], rtol=1e-12, atol=1e-11)
        assert_allclose(gamma[np.arange(len(steps)), likeliest.states[steps]], gamma.max(axis=1))

    for found in (inference.log_partition(), smoothed.log_partition, pairs.log_partition, likeliest.log_partition):
        assert_allclose(found, log_z, rtol=1e-12, atol=1e-11)
    assert_allclose(best.scores[0], best_scores, rtol=1e-12, atol=1e-11)
    if (log_z == -np.inf).any():
        return

    loose = {} if trellis.logit is None else {"atol": 1e-9}  # Inputs of both signs cancel.
    assert_allclose(trellis.path_scores(best.states), best.scores, rtol=1e-12, atol=1e-11)
    for given in (None, weights):
        expected = inference.expectations(given)
        by_step = np.ones(batch.steps) if given is None else np.repeat(given, batch.lengths)
        gamma = all_gamma * by_step[:, None]
        xi = all_xi * by_step[:, None, None]
        assert_allclose(expected.log_partition, log_z, rtol=1e-12, atol=1e-11)
        assert_allclose(expected.first, gamma[batch.first_steps].sum(axis=0), **close)
        assert_allclose(expected.pairs, summed(trellis, xi), **(close | loose))
        assert_allclose(expected.statistics, gamma, **close)
