"""The textbook alpha and beta, in logs. The trellis needs neither, so they are rebuilt from its filter."""

from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.engines.trellis.lattice import Lattice
from sepset.engines.trellis.varying import Varying
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters

_CELLS = 1 << 18


def _log_alpha(laws: Floats, gains: Floats, offsets: Ints) -> Floats:
    """The log of the filtered law + the sum of the gains up to t."""
    for start, stop in pairwise(offsets.tolist()):
        np.cumsum(gains[start:stop], out=gains[start:stop])
    laws += gains[:, None]
    return laws


def log_forward(observed: Observations, parameters: Parameters) -> Floats:
    return _log_alpha(*observed.trellis(parameters).log_filter(), observed.layout.offsets)


def log_backward(observed: Observations, parameters: Parameters) -> Floats:
    """beta_t(i) = sum_j A(i, j) r_{t+1}(j), where r_t = p(x_t | .) beta_t is alpha of the mirrored chain."""
    states, layout, moves = observed.states, observed.layout, observed.log_moves(parameters)
    mirrored = Observations(observed.x[::-1].copy(), layout.lengths[::-1].copy(), states, observed.columns)
    turned = Parameters(np.ones(states), parameters.transitions.T, parameters.emissions)
    if moves.ndim == 2:
        r = log_forward(mirrored, turned)[::-1]
    else:
        back = np.ascontiguousarray(np.roll(moves[::-1], 1, axis=0).transpose(0, 2, 1))
        r = _log_alpha(
            *Varying(Lattice(mirrored.layout, mirrored.scores(turned), back)).log_filter(), mirrored.layout.offsets
        )[::-1]
    beta, moves, rows = np.empty(r.shape), np.broadcast_to(moves, (len(r), states, states)), _CELLS // states**2 + 1
    for start in range(1, len(r), rows):
        after = slice(start, start + rows)
        beta[start - 1 : start - 1 + len(r[after])] = np.logaddexp.reduce(moves[after] + r[after, None, :], axis=2)
    beta[layout.offsets[1:][layout.lengths > 0] - 1] = 0
    return beta
