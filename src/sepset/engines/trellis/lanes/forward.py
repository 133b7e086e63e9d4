"""The forward algorithm on one group of pieces, with Rabiner's scaling and a guard against underflow.

    predicted_t(j) = sum_i alpha_{t-1}(i) A(i, j)
    c_t            = sum_j predicted_t(j) exp(score_t(j))
    alpha_t(j)     = predicted_t(j) exp(score_t(j)) / c_t,    log Z = sum_t log c_t

So alpha_t is the filtered distribution, and c_t its normaliser.

Plain arithmetic loses whatever falls below 1e-308 of a step's total. That is harmless while c_t and every predicted
weight are at least `NEAR_UNDERFLOW`, because each then swamps anything lost on the way to it. A state whose predicted
weight is less is called *underflowing*. This is the guard: a step that fails the test in any lane is taken again in
logs, from the exact logs of the step before. Those can always be had, since that step either passed the test or was
itself taken in logs.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import subroutine
from sepset.core.jit.lane_math import exp, log
from sepset.core.jit.lanes import Lanes, any_lane, load, maximum, minimum, spread, store, where
from sepset.engines.trellis.lanes.steps import finite_shift, normalise
from sepset.engines.trellis.lanes.transitions import LaneTransitions
from sepset.engines.trellis.lanes.workspace import Workspace

NEAR_UNDERFLOW = 1e-120  # The product of two such numbers is still far above 1e-308.

# The values of `always_in_logs`.
LOGS_WHERE_NEEDED = False
LOGS_THROUGHOUT = True


@subroutine
def forward(
    transitions: LaneTransitions,
    scores: Floats,
    lengths: Lanes,
    start: int,
    stop: int,
    work: Workspace,
    always_in_logs: bool,
) -> Lanes:
    """Carry `work.carried` from row `start`, whose score it already holds, to row `stop - 1` or a lane's end.

    `scores` have been levelled. Fills `work.alpha`, `work.predicted` and `work.in_logs` for the backward pass, and
    returns the sum of log c_t. `always_in_logs` is for filtering: it leaves logs in all rows of `work.alpha` but the
    last, and completes `work.log_normalisers`.

    Cost: K^2 multiply-adds a row, and an exponential for each transition into an underflowing state.
    """
    states = scores.shape[1]
    exp_scores = work.exp_scores
    alpha = work.alpha
    predicted = work.predicted
    log_alpha = work.current  # of the latest row, but only while `have_logs`

    log_z = normalise(work.carried, states, alpha[start])
    if always_in_logs:
        store(load(work.log_normalisers, start) + log_z, work.log_normalisers, start)
    for k in range(states):
        store(load(work.carried, k), log_alpha, k)
    have_logs = True
    normaliser = spread(1.0)
    pending_product = spread(1.0)  # of the c_t that are not yet in `log_z`

    for t in range(start + 1, stop):
        # Predict, and find c_t and the smallest predicted weight.
        transitions.predict(t, alpha[t - 1], predicted[t])
        previous_normaliser = normaliser
        normaliser = spread(0.0)
        smallest = spread(1.0)
        for k in range(states):
            weight = load(predicted, t, k)
            smallest = minimum(smallest, weight)
            normaliser += weight * load(exp_scores, t, k)

        if always_in_logs or any_lane(minimum(smallest, normaliser) < NEAR_UNDERFLOW):
            # The step in logs. The row before keeps its logs, which the backward pass will need too.
            if not have_logs:
                _recover_logs(predicted[t - 1], scores[t - 1], previous_normaliser, log_alpha)
            for k in range(states):
                store(load(log_alpha, k), alpha, t - 1, k)
            _step_in_logs(transitions, t, alpha[t - 1], scores[t], predicted[t], log_alpha)
            log_normaliser = where(t < lengths, normalise(log_alpha, states, alpha[t]), 0.0)
            store(load(work.log_normalisers, t) + log_normaliser, work.log_normalisers, t)
            log_z = log_z + log_normaliser
            have_logs = True
        else:
            # The plain step.
            scale = 1.0 / normaliser
            for k in range(states):
                store(load(predicted, t, k) * load(exp_scores, t, k) * scale, alpha, t, k)
            # The c_t are multiplied up, and a logarithm is taken only when their product nears underflow or
            # overflow. A row of A can sum to K, so where all states score alike the product grows.
            pending_product = pending_product * where(t < lengths, normaliser, 1.0)
            if any_lane(pending_product < NEAR_UNDERFLOW) or any_lane(pending_product > 1 / NEAR_UNDERFLOW):
                log_z = log_z + log(pending_product)
                pending_product = spread(1.0)
            have_logs = False
        work.in_logs[t] = have_logs

        # Keep the exact log alpha of the lanes that end here.
        ends_here = minimum(lengths, stop) == t + 1
        if any_lane(ends_here):
            if not have_logs:
                _recover_logs(predicted[t], scores[t], normaliser, log_alpha)
                have_logs = True
            for k in range(states):
                store(where(ends_here, load(log_alpha, k), load(work.carried, k)), work.carried, k)
    return log_z + log(pending_product)


@subroutine
def _recover_logs(predicted: Floats, scores: Floats, normaliser: Lanes, log_alpha: Floats) -> None:
    """Write the exact log of alpha after a plain step, even where alpha itself underflowed."""
    for k in range(scores.shape[0]):
        store(log(load(predicted, k) / normaliser) + load(scores, k), log_alpha, k)


@subroutine
def _step_in_logs(
    transitions: LaneTransitions, t: int, previous: Floats, scores: Floats, predicted: Floats, log_alpha: Floats
) -> None:
    """Write row t's log predicted + scores to `log_alpha`, given the `previous` row's log alpha.

    Only the underflowing entries of `predicted` are summed again, over the transitions that exist. Each is replaced by
    its logarithm, which the backward pass tells from a plain weight by its sign.
    """
    for j in range(scores.shape[0]):
        weight = load(predicted, j)
        log_predicted = log(weight)
        underflows = weight < NEAR_UNDERFLOW
        if any_lane(underflows):
            # A log-sum-exp: the largest term, and then the log of the sum relative to it.
            sources = transitions.sources[transitions.first_source[j] : transitions.first_source[j + 1]]
            log_sum = spread(-math.inf)
            for i in sources:
                log_sum = maximum(log_sum, load(previous, i) + transitions.log_entry(t, i, j))
            if any_lane(underflows & (log_sum > -math.inf)):
                shift = finite_shift(log_sum)
                relative_sum = spread(0.0)
                for i in sources:
                    relative_sum += exp((load(previous, i) + transitions.log_entry(t, i, j)) - shift)
                log_sum = log_sum + log(relative_sum)
            log_predicted = where(underflows, log_sum, log_predicted)
            store(where(underflows, log_sum, weight), predicted, j)
        store(log_predicted + load(scores, j), log_alpha, j)
