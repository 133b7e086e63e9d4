"""Transitions when the first state is drawn from their own stationary law, pi.

EM then maximises sum n(i, j) log A(i, j) + sum n(k) log pi(k), which has no closed form. With Z the inverse of
I - A + 1 pi, the slope of the second sum in A(i, j) is pi(i) sum_k Z(j, k) n(k) / pi(k).
"""

import numpy as np

from sepset.core.arrays import Floats, log_of
from sepset.distributions import tables

_ROUNDS = 20


def law(transitions: Floats) -> Floats:
    """Least squares, so that a chain which has come apart during a fit still has an answer."""
    flow = transitions.T - np.diag(transitions.diagonal())
    flow -= np.diag(flow.sum(axis=0))
    system = np.vstack([flow / max(np.abs(flow).max(), 1e-300), np.ones(len(flow))])
    found = np.linalg.lstsq(system, np.eye(len(system))[-1])[0].clip(0)
    return np.asarray(found / found.sum())


def _objective(transitions: Floats, first: Floats, pairs: Floats) -> float:
    return float(
        pairs[pairs > 0] @ log_of(transitions[pairs > 0]) + first[first > 0] @ log_of(law(transitions)[first > 0])
    )


def transitions_for(first: Floats, pairs: Floats, old: Floats) -> Floats:
    """Never worse than `old`. The slope becomes counts, and a damping term is added until the step gains."""
    value, best = max(
        ((_objective(each, first, pairs), each) for each in (old, tables.from_counts(pairs, old, 0))),
        key=lambda pair: pair[0],
    )
    damping = 0.0
    for _ in range(_ROUNDS):
        pi = law(best)
        pull = np.linalg.lstsq(np.eye(len(pi)) - best + pi, np.divide(first, pi, out=0 * pi, where=pi > 0))[0]
        counts = pairs + best * (pi[:, None] * (pull - (best @ pull)[:, None]) + damping)
        tried = tables.from_counts(np.maximum(counts, pairs * 1e-3), best, 0)
        gain = _objective(tried, first, pairs) - value
        if abs(gain) <= 1e-13 * abs(value):
            break
        if gain > 0:
            value, best = value + gain, tried
        else:
            damping = 4 * damping + pairs.sum() / len(pi) + 1
    return best
