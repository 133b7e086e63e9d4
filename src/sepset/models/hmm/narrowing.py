"""Leaving out the states that have no weight. In a model with very many, nearly all have none at any one time."""

import numpy as np

from sepset.core.arrays import Floats
from sepset.distributions.base import Emission
from sepset.distributions.built_in import BuiltInEmission

_FEWEST_STATES = 256  # With fewer, building another emission costs more than it saves.


def narrowed(emissions: Emission, weights: Floats) -> tuple[Emission, Floats]:
    """The same mixtures of emissions, for (steps, K) weights, over only the states that they use, if those are few."""
    if emissions.n_states < _FEWEST_STATES:
        return emissions, weights
    used = np.flatnonzero(weights.any(axis=0))
    # A user's own kind need only take an order that has every state.
    is_built_in = all(isinstance(part, BuiltInEmission) for part, _ in emissions.leaves(range(emissions.n_columns)))
    if not is_built_in or not 0 < len(used) <= emissions.n_states / 2:
        return emissions, weights
    narrow = emissions.in_order(used)
    if narrow is None:
        return emissions, weights
    return narrow, weights[:, used]
