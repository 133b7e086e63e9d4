"""The backward recursion on one group of pieces, in the form that needs no scores:

    xi_t(i, j) = alpha_t(i) A(i, j) ratio_{t+1}(j),    ratio_t = gamma_t / predicted_t
    gamma_t(i) = sum_j xi_t(i, j)

Every gamma and xi is a probability, so none overflows, and one that underflows does not matter. A factors
out of the sum of xi over time, which leaves one matrix product.
"""

from sepset.core.arrays import Floats
from sepset.core.jit import subroutine
from sepset.core.jit.lane_math import exp
from sepset.core.jit.lanes import Lanes, any_lane, lane_sum, load, spread, store, where
from sepset.engines.trellis.lanes.links import Links
from sepset.engines.trellis.lanes.products import sum_product
from sepset.engines.trellis.lanes.workspace import Workspace


@subroutine
def _step_back_in_logs(links: Links, t: int, gamma: Floats, work: Workspace, pairs: Floats) -> None:
    """Start gamma[t] with the mass of the faint states at t + 1, link by link, and add their xi to `pairs`.
    Then turn alpha[t] from logs into plain weights."""
    states = gamma.shape[1]
    for i in range(states):
        store(0.0, gamma, t, i)
    for j in range(states):
        log_predicted, after = load(work.predicted, t + 1, j), load(gamma, t + 1, j)
        needed = (log_predicted < 0.0) & (after > 0.0)
        if any_lane(needed):
            for i in links.sources[links.first_source[j] : links.first_source[j + 1]]:
                share = exp((load(work.alpha, t, i) + links.log_weights[i, j]) - log_predicted)
                xi = where(needed, share * after, 0.0)
                store(load(gamma, t, i) + xi, gamma, t, i)
                pairs[i, j] += lane_sum(xi)
    for i in range(states):
        store(exp(load(work.alpha, t, i)), work.alpha, t, i)


@subroutine
def backward(links: Links, lengths: Lanes, last: Floats, gamma: Floats, work: Workspace, pairs: Floats) -> None:
    """Fill `gamma` after a forward pass, given `last`, its value at each lane's last row.

    Ratios replace `work.predicted`, ready for the sum of xi. The xi that end in a faint state are left out of
    them, and added to `pairs` here.
    """
    rows, states = gamma.shape[0], gamma.shape[1]
    alpha, ratio, beta = work.alpha, work.predicted, work.current
    for k in range(states):
        store(where(lengths == rows, load(last, k), 0.0), gamma, rows - 1, k)
    for t in range(rows - 2, -1, -1):
        in_logs = work.in_logs[t + 1] > 0
        if in_logs:
            _step_back_in_logs(links, t, gamma, work, pairs)
        for k in range(states):
            predicted = load(ratio, t + 1, k)
            store(load(gamma, t + 1, k) * where(predicted > 0.0, 1.0 / predicted, 0.0), ratio, t + 1, k)
        sum_product(links.backward, ratio[t + 1], beta)
        for k in range(states):
            faint_part = load(gamma, t, k) if in_logs else spread(0.0)
            store(load(alpha, t, k) * load(beta, k) + faint_part, gamma, t, k)
        ends = lengths == t + 1
        if any_lane(ends):
            for k in range(states):
                store(where(ends, load(last, k), load(gamma, t, k)), gamma, t, k)
