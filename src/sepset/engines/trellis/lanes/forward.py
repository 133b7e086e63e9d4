"""The forward recursion on one group of pieces.

    predicted_t(j) = sum_i alpha_{t-1}(i) A(i, j)
    alpha_t(j)     = predicted_t(j) exp(score_t(j)) / c_t,    log Z = sum_t log c_t

Plain arithmetic loses whatever falls below 1e-308 of a step's total. That is harmless while every predicted
weight is at least FAINT, because each then swamps anything lost on the way to it. This is the guard: a step
that fails the test is taken again in logs, from the exact logs of the step before. Those can always be had,
since that step either passed the test or was itself taken in logs.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import Lanes, any_lane, load, maximum, minimum, spread, store, where
from sepset.engines.trellis.lanes.links import Links
from sepset.engines.trellis.lanes.products import sum_product
from sepset.engines.trellis.lanes.workspace import Workspace

FAINT = 1e-120


@inline
def or_zero(largest: Lanes) -> Lanes:
    """What to subtract from logs whose largest is `largest`: with nothing possible, -inf - -inf is NaN."""
    return where(largest > -math.inf, largest, 0.0)


@subroutine
def level(scores: Floats, lengths: Lanes, ghosts: Lanes, work: Workspace, exponentiate: bool) -> Lanes:
    """Move each row's largest score into `work.gains`, and return their sum. Ghosts and padding score 0.

    With `exponentiate`, fill `work.weights` too.
    """
    total = spread(0.0)
    for t in range(scores.shape[0]):
        real = (t < lengths) & (ghosts <= t)
        largest = load(scores, t, 0)
        for k in range(1, scores.shape[1]):
            largest = maximum(largest, load(scores, t, k))
        shift = where(real, or_zero(largest), 0.0)
        store(shift, work.gains, t)
        total += shift
        for k in range(scores.shape[1]):
            score = where(real, load(scores, t, k) - shift, 0.0)
            store(score, scores, t, k)
            if exponentiate:
                store(exp(score), work.weights, t, k)
    return total


@subroutine
def normalise(logs: Floats, states: int, law: Floats) -> Lanes:
    """Make `logs` the log of a law, write the law itself to `law`, and return the log of the old total."""
    largest = load(logs, 0)
    for k in range(1, states):
        largest = maximum(largest, load(logs, k))
    shift, mass = or_zero(largest), spread(0.0)
    for k in range(states):
        weight = exp(load(logs, k) - shift)
        store(weight, law, k)
        mass += weight
    mass = maximum(mass, 1.0)  # It is less only where nothing is possible.
    log_mass, scale = log(mass), 1.0 / mass
    for k in range(states):
        store((load(logs, k) - shift) - log_mass, logs, k)
        store(load(law, k) * scale, law, k)
    return largest + log_mass


@subroutine
def _recover_logs(predicted: Floats, scores: Floats, mass: Lanes, out: Floats) -> None:
    """The exact log of alpha after a plain step, even where alpha itself underflowed."""
    for k in range(scores.shape[0]):
        store(log(load(predicted, k) / mass) + load(scores, k), out, k)


@subroutine
def _step_in_logs(links: Links, before: Floats, scores: Floats, predicted: Floats, out: Floats) -> None:
    """out = log predicted + scores, from the log law `before`.

    Only faint entries of `predicted` are summed again, over the links that exist. Each is replaced by its
    logarithm, which the backward pass tells from a plain weight by its sign.
    """
    for j in range(scores.shape[0]):
        weight = load(predicted, j)
        log_weight = log(weight)
        faint = weight < FAINT
        if any_lane(faint):
            sources = links.sources[links.first_source[j] : links.first_source[j + 1]]
            largest = spread(-math.inf)
            for i in sources:
                largest = maximum(largest, load(before, i) + links.log_weights[i, j])
            if any_lane(faint & (largest > -math.inf)):
                shift, mass = or_zero(largest), spread(0.0)
                for i in sources:
                    mass += exp((load(before, i) + links.log_weights[i, j]) - shift)
                largest = largest + log(mass)
            log_weight = where(faint, largest, log_weight)
            store(where(faint, largest, weight), predicted, j)
        store(log_weight + load(scores, j), out, j)


@subroutine
def forward(
    links: Links, scores: Floats, lengths: Lanes, start: int, stop: int, work: Workspace, all_in_logs: bool
) -> Lanes:
    """Carry `work.law` from row `start`, whose score it already holds, to row `stop - 1` or a lane's end.

    Returns the log of the weight gained. With `all_in_logs`, each row's part of that is added to
    `work.gains`. Cost: K^2 multiply-adds a row, and an exponential for each link into a faint state.
    """
    states = scores.shape[1]
    weights, alpha, predicted, current = work.weights, work.alpha, work.predicted, work.current
    total = normalise(work.law, states, alpha[start])
    if all_in_logs:
        store(load(work.gains, start) + total, work.gains, start)
    for k in range(states):
        store(load(work.law, k), current, k)
    have_logs = True
    mass = product = spread(1.0)
    for t in range(start + 1, stop):
        sum_product(links.forward, alpha[t - 1], predicted[t])
        mass_before, mass, lowest = mass, spread(0.0), spread(1.0)
        for k in range(states):
            weight = load(predicted, t, k)
            lowest = minimum(lowest, weight)
            mass += weight * load(weights, t, k)
        if all_in_logs or any_lane(minimum(lowest, mass) < FAINT):
            if not have_logs:
                _recover_logs(predicted[t - 1], scores[t - 1], mass_before, current)
            for k in range(states):
                store(load(current, k), alpha, t - 1, k)
            _step_in_logs(links, alpha[t - 1], scores[t], predicted[t], current)
            gain = where(t < lengths, normalise(current, states, alpha[t]), 0.0)
            store(load(work.gains, t) + gain, work.gains, t)
            total = total + gain
            have_logs = True
        else:
            scale = 1.0 / mass
            for k in range(states):
                store(load(predicted, t, k) * load(weights, t, k) * scale, alpha, t, k)
            # The c_t are multiplied up, and a logarithm is taken only when their product nears underflow or
            # overflow. A row of links can sum to K, so where all states score alike the product grows.
            product = product * where(t < lengths, mass, 1.0)
            if any_lane(product < FAINT) or any_lane(product > 1 / FAINT):
                total, product = total + log(product), spread(1.0)
            have_logs = False
        work.in_logs[t] = have_logs
        last = minimum(lengths, stop) == t + 1
        if any_lane(last):
            if not have_logs:
                _recover_logs(predicted[t], scores[t], mass, current)
                have_logs = True
            for k in range(states):
                store(where(last, load(current, k), load(work.law, k)), work.law, k)
    return total + log(product)
