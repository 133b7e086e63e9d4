"""The textbook alpha and beta, in logs. The trellis needs neither, so they are rebuilt from its filter."""

from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats, log_of
from sepset.models.hmm.observations import Observations, Parameters

_CELLS = 1 << 18


def log_forward(observed: Observations, parameters: Parameters) -> Floats:
    """log alpha_t = log of the filtered law + the sum of the gains up to t."""
    laws, gains = observed.trellis(parameters).log_filter()
    for start, stop in pairwise(observed.layout.offsets.tolist()):
        np.cumsum(gains[start:stop], out=gains[start:stop])
    laws += gains[:, None]
    return laws


def log_backward(observed: Observations, parameters: Parameters) -> Floats:
    """beta_t(i) = sum_j A(i, j) r_{t+1}(j), where r_t = p(x_t | .) beta_t is alpha of the mirrored chain."""
    states, layout = observed.states, observed.layout
    mirrored = Observations(observed.x[::-1].copy(), layout.lengths[::-1].copy(), states)
    r = log_forward(mirrored, Parameters(np.ones(states), parameters.transitions.T, parameters.emissions))[::-1]
    beta, log_transitions = np.empty(r.shape), log_of(parameters.transitions)
    rows = _CELLS // states**2 + 1
    for start in range(0, len(r) - 1, rows):
        after = r[start + 1 : start + 1 + rows, None, :]
        beta[start : start + len(after)] = np.logaddexp.reduce(log_transitions + after, axis=2)
    beta[layout.offsets[1:][layout.lengths > 0] - 1] = 0
    return beta
