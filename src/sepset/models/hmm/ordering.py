"""The order of a fitted model's states, which decides who gets which name.

States are sorted by mean or by spread, whichever does more to separate them. The measure is the Bhattacharyya distance
between two normal distributions, which is a term for the means plus a term for the spreads:

    (m1 - m2)^2 / (4 (v1 + v2))  +  log((v1 + v2) / (2 sqrt(v1 v2))) / 2

The gap between the means counts less one standard error: in a few years of returns it is mostly noise.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.distributions.base import Emission
from sepset.models.hmm.baum_welch import Run
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.parameters import Parameters

SORT_KEYS = ("mean", "spread")
_CLEAR = 0.03  # the separation of means that are half a standard deviation apart
_FAINT = 0.005
_MOST_FROM_SPREAD = 1.0  # A collapsed state's variance is only a floor, and must not outweigh its mean.
_LEAST_VARIANCE = 1e-300


class Order(NamedTuple):
    states: Ints  # the old number of each state, in the new order
    key: str  # "mean", "spread", or empty where neither applies
    words: str


class _Column(NamedTuple):
    name: Name
    values: dict[str, Floats]  # by key: each state's mean, or its variance
    separations: dict[str, float]  # by key, from 0 to 1


def order_of(run: Run, names: Sequence[Name], sort_by: str | None) -> Order:
    """`names` are those of the columns. With no `sort_by`, the key that separates the states more is taken."""
    emissions = run.parameters.emissions
    steps = np.full(emissions.n_states, np.inf) if run.occupancy is None else np.maximum(run.occupancy, 1)
    columns = _numeric_columns(emissions, steps, names)
    if sort_by is not None and not columns:
        raise InputError(f"the states cannot be sorted by {sort_by}, as no column has one that says where a state lies")
    tie_breaks = _rounded(emissions.locations())
    if sort_by is None and all(max(column.separations.values()) < _FAINT for column in columns):
        first = next(emissions.leaves(names))[0]
        return Order(np.lexsort(tie_breaks.T[::-1]), "", first.locations_in_words)

    key = sort_by or max(SORT_KEYS, key=lambda key: sum(column.separations[key] for column in columns))
    column = max(columns, key=lambda column: min(column.separations[key], _CLEAR))  # the first that is clear
    keys = np.column_stack([_rounded(column.values[key][:, None]), tie_breaks])
    return Order(np.lexsort(keys.T[::-1]), key, f"the {key} of {column.name!r}, lowest first")


def _numeric_columns(emissions: Emission, steps: Floats, names: Sequence[Name]) -> list[_Column]:
    found = {}
    for part, positions in emissions.leaves(range(len(names))):
        if (moments := part.moments()) is None:
            continue
        for position, means, variances in zip(positions, moments.means.T, moments.variances.T, strict=True):
            by_mean, by_spread = _separations(means, np.maximum(variances, _LEAST_VARIANCE), steps)
            separations = {"mean": by_mean, "spread": by_spread if moments.free_spread else 0.0}
            found[position] = _Column(names[position], {"mean": means, "spread": variances}, separations)
    return [found[position] for position in sorted(found)]


def _separations(means: Floats, variances: Floats, steps: Floats) -> tuple[float, float]:
    """For each term of the distance d, the mean of 1 - exp(-d) over the pairs of states."""
    first, second = np.triu_indices(len(means), 1)
    if not len(first):
        return 0.0, 0.0
    sums = variances[first] + variances[second]
    spreads = np.sqrt(variances)
    errors = np.sqrt(variances[first] / steps[first] + variances[second] / steps[second])
    gaps = np.maximum(np.abs(means[first] - means[second]) - errors, 0)
    with np.errstate(over="ignore"):
        by_mean = gaps**2 / (4 * sums)
        by_spread = np.log(sums / (2 * spreads[first] * spreads[second])) / 2
    by_spread = np.minimum(by_spread, _MOST_FROM_SPREAD)
    return float(-np.expm1(-by_mean).mean()), float(-np.expm1(-by_spread).mean())


def _rounded(keys: Floats) -> Floats:
    """So that a key on which the states agree leaves the choice to the next."""
    spans = np.abs(keys).max(axis=0)
    return np.round(keys / np.where(spans > 0, spans, 1.0), 12)


def reordered(run: Run, order: Ints) -> Run | None:
    """The same run with its states in this order; None if the emission cannot be reordered."""
    before = run.parameters
    emissions = before.emissions.in_order(order)
    if emissions is None:
        return None
    pairs = np.ix_(order, order)
    effects = before.effects
    if effects is not None:
        effects = TransitionEffects(effects.slopes[pairs], effects.centre, effects.covariates)
    return replace(
        run,
        parameters=Parameters(before.initial[order], before.transitions[pairs], emissions, effects, before.stationary),
        occupancy=None if run.occupancy is None else run.occupancy[order],
        departures=None if run.departures is None else run.departures[order],
    )
