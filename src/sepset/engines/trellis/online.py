"""Filtering one step at a time, and smoothing over the last few steps.

The filtered distributions of the last L + 1 steps are kept as logs in a ring, where step t has the row t mod (L + 1).
The transitions into those steps are a ring too, or one matrix if all steps share it. A shared matrix also comes as
`weights`, its exponentials, so that a step takes only K more of those, under the guard of `lanes/forward.py`. Otherwise
`weights` is empty.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.engines.trellis.lanes.forward import NEAR_UNDERFLOW
from sepset.engines.trellis.log_steps import normalise
from sepset.engines.trellis.reference.forward import first_step
from sepset.engines.trellis.sparse.in_logs import LinkLists, log_product


@kernel
def advance(
    start: Floats,
    transitions: Floats,
    weights: Floats,
    block: Floats,
    step: int,
    ring: Floats,
    scratch: Floats,
    out: Floats,
) -> float:
    """Take in step number `step`, whose scores are the first lane of `block`, (1, K, LANES).

    Returns its log normaliser, log P(it | the steps before). Unless that is -inf, its filtered distribution joins the
    ring, and is written to `out` as probabilities. `scratch` is (4, K).
    """
    log_predicted = scratch[1]
    if step == 0:
        for k in range(len(start)):
            log_predicted[k] = start[k]
    else:
        previous = ring[(step - 1) % len(ring)]
        transition = transitions[step % len(transitions)]
        _predict(weights, previous, scratch[0], log_predicted)
        for j in range(len(start)):
            if log_predicted[j] < NEAR_UNDERFLOW:
                log_predicted[j] = _log_sum_into(j, previous, transition, scratch[0])
            else:
                log_predicted[j] = math.log(log_predicted[j])
    log_normaliser = first_step(log_predicted, block[0, :, 0], scratch[0])
    if log_normaliser > -math.inf:
        _keep(scratch[0], ring[step % len(ring)], out)
    return log_normaliser


@inline
def _predict(weights: Floats, previous: Floats, filtered: Floats, predicted: Floats) -> None:
    """Write exp(`previous`) to `filtered`, and its product with `weights` to `predicted`: 0 if those are empty."""
    for j in range(len(predicted)):
        predicted[j] = 0.0
    for i in range(len(weights)):
        probability = math.exp(previous[i])
        filtered[i] = probability
        for j in range(len(predicted)):
            predicted[j] += probability * weights[i, j]


@inline
def _log_sum_into(j: int, previous: Floats, transition: Floats, terms: Floats) -> float:
    """The log of the predicted weight of state j. It leaves in `terms` the log of the share from each state."""
    for i in range(len(previous)):
        terms[i] = previous[i] + transition[i, j]
    return normalise(terms)


@kernel
def advance_on_links(
    start: Floats, incoming: LinkLists, block: Floats, step: int, ring: Floats, scratch: Floats, out: Floats
) -> float:
    """`advance`, over the links into each state."""
    log_predicted = start
    if step > 0:
        log_predicted = scratch[1]
        log_product(incoming, ring[(step - 1) % len(ring)], log_predicted)
    log_normaliser = first_step(log_predicted, block[0, :, 0], scratch[0])
    if log_normaliser > -math.inf:
        _keep(scratch[0], ring[step % len(ring)], out)
    return log_normaliser


@inline
def _keep(log_filtered: Floats, in_ring: Floats, out: Floats) -> None:
    for k in range(len(out)):
        in_ring[k] = log_filtered[k]
        out[k] = math.exp(log_filtered[k])


@kernel
def look_back(
    transitions: Floats, weights: Floats, step: int, lag: int, ring: Floats, scratch: Floats, out: Floats
) -> None:
    """Write P(the state at `step` - `lag` | the steps up to `step`) to `out`. Cost: lag K^2.

    gamma_{t-1}(i) = sum_j P(y_{t-1} = i | y_t = j, the steps before t) gamma_t(j), which needs no scores.
    """
    states = len(out)
    ratios = scratch[0]
    predicted = scratch[1]
    terms = scratch[2]
    filtered = scratch[3]
    for k in range(states):
        out[k] = math.exp(ring[step % len(ring), k])

    for t in range(step, step - lag, -1):
        previous = ring[(t - 1) % len(ring)]
        transition = transitions[t % len(transitions)]
        _predict(weights, previous, filtered, predicted)
        for k in range(states):
            ratios[k] = out[k]
            out[k] = 0.0
        for j in range(states):
            if predicted[j] < NEAR_UNDERFLOW:
                _log_sum_into(j, previous, transition, terms)
                for i in range(states):
                    out[i] += math.exp(terms[i]) * ratios[j]
                ratios[j] = 0.0
            else:
                ratios[j] /= predicted[j]
        for i in range(len(weights)):
            onward = 0.0
            for j in range(states):
                onward += weights[i, j] * ratios[j]
            out[i] += filtered[i] * onward


@kernel
def look_back_on_links(incoming: LinkLists, step: int, lag: int, ring: Floats, scratch: Floats, out: Floats) -> None:
    """`look_back`, over the links into each state. Cost: lag L exponentials."""
    later = scratch[0]
    log_predicted = scratch[1]
    for k in range(len(out)):
        out[k] = math.exp(ring[step % len(ring), k])

    for t in range(step, step - lag, -1):
        previous = ring[(t - 1) % len(ring)]
        log_product(incoming, previous, log_predicted)
        for k in range(len(out)):
            later[k] = out[k]
            out[k] = 0.0
        for j in range(len(out)):
            if later[j] > 0.0:
                for link in range(incoming.first[j], incoming.first[j + 1]):
                    i = incoming.others[link]
                    out[i] += math.exp(previous[i] + incoming.scores[link] - log_predicted[j]) * later[j]
