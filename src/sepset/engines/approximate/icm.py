"""Iterated conditional modes: move each variable to its best state given the others, until none can gain.

Besag, J. (1986). On the statistical analysis of dirty pictures. Journal of the Royal Statistical Society B 48(3),
259-302.
"""

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.jit import allocating_kernel, inline
from sepset.engines.approximate.local import LocalGraph, log_conditional
from sepset.engines.factors.graph import factor_entry

MIN_GAIN = 1e-9  # in a log score. Anything less may be rounding.


@allocating_kernel
def iterate_conditional_modes(local: LocalGraph, states: Ints) -> float:
    """Move `states` to a local maximum, and return its log score without the graph's `log_constant`."""
    cardinalities = local.scopes.cardinalities
    logs = np.empty(max(cardinalities))
    moved = True
    while moved:
        moved = False
        for variable in range(len(states)):
            log_conditional(local, variable, states, logs[: cardinalities[variable]])
            for state in range(cardinalities[variable]):
                if logs[state] > logs[states[variable]] + MIN_GAIN:
                    states[variable] = state
                    moved = True
    return _log_score(local, states)


@inline
def _log_score(local: LocalGraph, states: Ints) -> float:
    scopes = local.scopes
    score = 0.0
    for factor in range(len(scopes.offsets)):
        if scopes.first[factor + 1] > scopes.first[factor]:
            score += local.logs[factor_entry(scopes, factor, states)]
    return score
