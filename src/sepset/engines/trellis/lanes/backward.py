"""The backward pass on one group of pieces, in the form that turns filtered distributions into smoothed ones.

    ratio_t(j) = gamma_t(j) / predicted_t(j)
    xi_t(i, j) = alpha_t(i) A(i, j) ratio_{t+1}(j)
    gamma_t(i) = sum_j xi_t(i, j) = alpha_t(i) beta_t(i),    where beta_t(i) = sum_j A(i, j) ratio_{t+1}(j)

This holds because, once the next state is known, later steps say nothing more about this one. It needs no scores.
Every gamma and xi is a probability, so none overflows, and one that underflows does not matter.

The ratio of an underflowing state could overflow. So it is set to 0, and the xi into that state are found in logs.
"""

from sepset.core.arrays import Floats
from sepset.core.jit import subroutine
from sepset.core.jit.lane_math import exp
from sepset.core.jit.lanes import Lanes, any_lane, load, spread, store, where
from sepset.engines.trellis.lanes.transitions import LaneTransitions
from sepset.engines.trellis.lanes.workspace import Workspace


@subroutine
def backward(
    transitions: LaneTransitions,
    lengths: Lanes,
    last_gamma: Floats,
    gamma: Floats,
    work: Workspace,
    pairs: Floats,
) -> None:
    """Fill `gamma` after a forward pass, given its value at each lane's last row. It is 0 on padding.

    Ratios replace `work.predicted`, and `work.alpha` is left with no logs in it. The transitions add xi to `pairs`,
    unless that is empty.

    All of these are linear in `last_gamma`, which may be scaled by any weight that is not negative.
    """
    rows = gamma.shape[0]
    states = gamma.shape[1]
    alpha = work.alpha
    ratio = work.predicted
    beta = work.current

    for k in range(states):
        store(where(lengths == rows, load(last_gamma, k), 0.0), gamma, rows - 1, k)
    for t in range(rows - 2, -1, -1):
        in_logs = work.in_logs[t + 1] > 0
        if in_logs:
            _step_back_in_logs(transitions, t, gamma, work, pairs)

        for k in range(states):
            predicted = load(ratio, t + 1, k)  # An underflowing state has its log here, which is negative.
            store(load(gamma, t + 1, k) * where(predicted > 0.0, 1.0 / predicted, 0.0), ratio, t + 1, k)
        transitions.step_back(t + 1, ratio[t + 1], beta)
        for k in range(states):
            underflowing_part = load(gamma, t, k) if in_logs else spread(0.0)
            store(load(alpha, t, k) * load(beta, k) + underflowing_part, gamma, t, k)

        ends_here = lengths == t + 1
        if any_lane(ends_here):
            for k in range(states):
                store(where(ends_here, load(last_gamma, k), load(gamma, t, k)), gamma, t, k)
        if len(pairs) > 0:
            transitions.count_pairs(t, lengths, gamma, work, pairs)


@subroutine
def _step_back_in_logs(transitions: LaneTransitions, t: int, gamma: Floats, work: Workspace, pairs: Floats) -> None:
    """Start gamma[t] with the xi into the underflowing states of row t + 1, and add those to `pairs`.

    Then turn alpha[t] from logs into probabilities.
    """
    states = gamma.shape[1]
    for i in range(states):
        store(0.0, gamma, t, i)
    for j in range(states):
        log_predicted = load(work.predicted, t + 1, j)  # It is a log only where it is negative.
        next_gamma = load(gamma, t + 1, j)
        is_needed = (log_predicted < 0.0) & (next_gamma > 0.0)
        if any_lane(is_needed):
            for i in transitions.sources[transitions.first_source[j] : transitions.first_source[j + 1]]:
                # P(y_t = i | y_{t+1} = j, the steps up to t)
                share = exp((load(work.alpha, t, i) + transitions.log_entry(t + 1, i, j)) - log_predicted)
                xi = where(is_needed, share * next_gamma, 0.0)
                store(load(gamma, t, i) + xi, gamma, t, i)
                if len(pairs) > 0:
                    transitions.count_underflowing(t + 1, i, j, xi, work, pairs)
    for i in range(states):
        store(exp(load(work.alpha, t, i)), work.alpha, t, i)
