"""Drawing states and data from an HMM."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.names import counted, listed
from sepset.core.sequences import Source, as_sequences
from sepset.distributions.base import Emission
from sepset.engines.trellis import Layout
from sepset.engines.trellis.lattice import Lattice
from sepset.engines.walk.sampling import sample_paths
from sepset.models.hmm.observations import as_columns, as_covariates

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM


def given_covariates(model: "HMM", given: Any, steps: int) -> Floats:
    """A user's covariates for steps that have no data yet: (steps, C), with no blank."""
    if (given is None) != (not model.covariates):
        raise InputError(
            f"the model needs the covariates {listed(model.covariates)} at each step"
            if given is None
            else "the model has no covariates"
        )
    if given is None:
        return np.zeros((steps, 0))
    data = as_sequences(given, Source(model.covariates))
    try:
        found = as_covariates(as_columns(data), 0)
    except BadValue as error:
        raise data.explain(error) from None
    if found.shape != (steps, len(model.covariates)) or np.isnan(found).any():
        wanted = f"{counted(steps, 'row')} of {listed(model.covariates)}, with no blank"
        raise InputError(f"the covariates have shape {found.shape}, and the model needs {wanted}")
    return found


def draw_states(model: "HMM", lengths: Ints, covariates: Floats, rng: np.random.Generator) -> Ints:
    if model.effects is None:
        rows, targets = np.nonzero(model.transitions)
        return sample_paths(
            model.initial, offsets_of(np.bincount(rows)), targets.copy(), model.transitions[rows, targets], lengths, rng
        )
    layout, scores = Layout(lengths, len(model.states)), np.zeros((len(covariates), len(model.states)))
    scores[layout.offsets[:-1]] = log_of(model.initial)
    moves = model.effects.log_moves(model.transitions, model.effects.offsets(covariates, layout.offsets[:-1]))
    return np.asarray(Lattice(layout, scores, moves).draw(1, rng)[0][0])


def draw_values(
    emissions: Emission, states: Ints, lengths: Ints, covariates: Floats, rng: np.random.Generator
) -> Floats:
    """With lags, each sequence starts as if zeros had come before it."""
    size, first_lag = emissions.n_columns, emissions.n_columns + emissions.n_covariates
    x = np.zeros((len(states), emissions.width))
    x[:, size:first_lag] = covariates[:, : emissions.n_covariates]
    if not emissions.lags:
        return emissions.sample_given(states, x, rng)
    starts = offsets_of(lengths)[:-1]
    for age in range(lengths.max()):
        rows = starts[lengths > age] + age
        if age:
            x[rows, first_lag:] = shifted(emissions, x[rows - 1])
        x[rows, :size] = emissions.sample_given(states[rows], x[rows], rng)
    return x[:, :size]


def shifted(emissions: Emission, x: Floats) -> Floats:
    """The lagged columns of the steps that follow the rows of `x`."""
    own, earlier = x[:, : emissions.n_columns], x[:, emissions.n_columns + emissions.n_covariates :]
    return np.concatenate([own, earlier], axis=1)[:, : earlier.shape[1]]
