"""Each step of a dynamic network, predicted from the steps before it.

That takes one pass. The network is given a copy of its slice that is never observed, and whose earlier parents are each
one step later. Filtered at step t, that copy has the distribution P(x_{t+1} | the steps up to t).

Where that has no closed form or is too large, it is the mean of each node's distribution over draws of its parents.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError, TooLarge
from sepset.engines.mixed.network import LinearNode
from sepset.models.bayesnet.regressions import Node
from sepset.models.dynamic.choosing import engine_for
from sepset.models.dynamic.engine import Distribution, Mixture, Moments, Observations
from sepset.models.dynamic.observations import carry_shared, without_end
from sepset.models.dynamic.slices import Family, Parent, Slices, earlier
from sepset.models.dynamic.unrolling import renamed

if TYPE_CHECKING:
    from sepset.models.dynamic.model import DynamicNet

_DRAWS = 1024  # of one step
_COMPONENTS = 64  # of those, that are kept for a number's interval
_STEPS_AT_ONCE = 128
_AHEAD = "{}[t+1]"


class Predictions(NamedTuple):
    """The distribution of some variables at each step."""

    distributions: dict[int, Distribution]
    is_exact: bool


def predictions(model: "DynamicNet", seen: Observations, wanted: Sequence[int]) -> Predictions:
    """Each wanted variable at each step, given the steps before it; NaN at a sequence's first."""
    model.engine.filter(seen, [])  # It refuses what is impossible, or out of the engine's reach.
    slices = model.slices
    try:
        ahead = _filter_with_copy(slices, seen, wanted)
    except (InputError, TooLarge):
        # With the copy hidden, states and numbers that depend on each other have no closed form, and a slice with many
        # arcs has too large a tree.
        return Predictions(_simulated(model, without_end(slices, seen), wanted), is_exact=False)
    starts = seen.offsets[:-1][seen.lengths > 0]

    def one_later(by_step: Floats) -> Floats:
        shifted = np.roll(by_step, 1, axis=0)
        shifted[starts] = np.nan
        return shifted

    distributions: dict[int, Distribution] = {}
    for variable, distribution in zip(wanted, ahead, strict=True):
        if isinstance(distribution, Moments):
            mixture = None if distribution.mixture is None else Mixture(*map(one_later, distribution.mixture))
            distributions[variable] = Moments(one_later(distribution.means), one_later(distribution.variances), mixture)
        else:
            distributions[variable] = one_later(distribution)
    return Predictions(distributions, is_exact=True)


def _filter_with_copy(slices: Slices, seen: Observations, wanted: Sequence[int]) -> list[Distribution]:
    repeating = list(slices.repeating)
    first = list(slices.first)
    for family in slices.families:
        if family.variable in slices.in_slice and (family.stop is None or family.stop > 1):
            (repeating if family.stop is None else first).append(_one_step_later(slices, family))
    with_copy = Slices(repeating, first, slices.shared)

    kept = slices.in_slice.stop  # A last variable is not known until the end, so it has no part in a prediction.
    codes = np.full((len(seen.codes), len(with_copy.variables)), -1, np.int16)
    codes[:, :kept] = seen.codes[:, :kept]
    numbers = np.full((len(seen.codes), len(with_copy.numeric)), np.nan)
    kept_numbers = sum(variable < kept for variable in slices.numeric)
    numbers[:, :kept_numbers] = seen.numbers[:, :kept_numbers]
    copies = [variable + len(slices.in_slice) for variable in wanted]
    distributions = engine_for(with_copy).filter(Observations(codes, numbers, seen.lengths), copies).distributions
    return [distributions[copy] for copy in copies]


def _one_step_later(slices: Slices, family: Family) -> Node:
    """A family's node for the copy of the slice."""
    parents = []
    for variable, lag in family.parents:
        name = slices.variables.names[variable]
        if lag:
            parents.append(earlier(name, lag - 1))
        else:
            parents.append(_AHEAD.format(name) if variable in slices.in_slice else name)
    return renamed(family.node, _AHEAD.format(family.node.name), parents, None)


def _simulated(model: "DynamicNet", seen: Observations, wanted: Sequence[int]) -> dict[int, Distribution]:
    """Steps whose earlier parents were all observed are drawn in bulk. The engine forecasts each of the others."""
    slices = model.slices
    values = np.where(seen.codes < 0, np.nan, seen.codes)
    values[:, slices.numeric] = seen.numbers
    ages = np.arange(len(values)) - seen.offsets[:-1].repeat(seen.lengths)
    has_known_past = ages >= slices.order
    for variable, lag in _given_parents(slices):
        has_known_past &= ~np.isnan(np.roll(values[:, variable], lag))

    collected = {variable: _Collected(len(values), len(slices.variables.states[variable])) for variable in wanted}
    rng = np.random.default_rng(0)
    known = np.flatnonzero(has_known_past)
    for start in range(0, len(known), _STEPS_AT_ONCE):
        steps = known[start : start + _STEPS_AT_ONCE]
        for variable, distribution in _draw_steps(slices, values, steps, rng):
            if variable in collected:
                collected[variable].put(steps, distribution, rng)

    belief = None
    reached = 0
    for step in np.flatnonzero(~has_known_past & (ages > 0)).tolist():
        if reached <= step - ages[step]:
            belief = None
            reached = step - int(ages[step])
        stretch = Observations(seen.codes[reached:step], seen.numbers[reached:step], np.array([step - reached]))
        belief = model.engine.filter(stretch, [], belief).belief
        reached = step
        ahead = seen.blank(1)
        carry_shared(slices, stretch, ahead)
        for variable, distribution in model.engine.forecast(ahead, wanted, belief).distributions.items():
            collected[variable].put(np.array([step]), distribution, rng)
    return {variable: each.distribution() for variable, each in collected.items()}


def _given_parents(slices: Slices) -> set[Parent]:
    """The parents of the repeating slice that are not in it: those in earlier steps, and the shared ones."""
    families = [family for family in slices.families_at(slices.order) if family.variable in slices.in_slice]
    parents = {parent for family in families for parent in family.parents}
    return {parent for parent in parents if parent.lag or parent.variable not in slices.in_slice}


def _draw_steps(
    slices: Slices, values: Floats, steps: Ints, rng: np.random.Generator
) -> Iterator[tuple[int, Distribution]]:
    """Each variable's distribution at some steps, whose `_given_parents` are among the (all steps, V) `values`."""
    drawn = {parent: values[steps - parent.lag, parent.variable].repeat(_DRAWS) for parent in _given_parents(slices)}
    families = slices.families_at(slices.order)
    shape = (len(steps), _DRAWS)
    size = math.prod(shape)
    for variable in slices.dag_at(slices.order).order:
        if variable not in slices.in_slice:
            continue
        family = families[variable]
        node = family.arrays()
        cases = np.array([drawn[parent] for parent in family.parents]).reshape(len(family.parents), size).T
        if isinstance(node, LinearNode):
            means = node.predictors(cases)
            variances = node.variances[node.configurations(cases)]
            drawn[Parent(variable, 0)] = means + np.sqrt(variances) * rng.standard_normal(size)
            yield (
                variable,
                Mixture(np.full(shape, 1 / _DRAWS), means.reshape(shape), variances.reshape(shape)).moments(),
            )
        else:
            probabilities = np.exp(node.log_probabilities(cases))
            passed = probabilities.cumsum(axis=1)[:, :-1] <= rng.random(size)[:, None]
            drawn[Parent(variable, 0)] = passed.sum(axis=1).astype(float)
            yield variable, probabilities.reshape(*shape, -1).mean(axis=1)


class _Collected:
    """One variable's distributions, as they are found for a few steps at a time."""

    def __init__(self, steps: int, states: int) -> None:
        self._is_number = not states
        self._rows = np.full((steps, states or 2), np.nan)  # probabilities, or a mean and a variance
        self._components = np.full((2, steps, 0 if states else _COMPONENTS), np.nan)  # means and variances

    def put(self, steps: Ints, distribution: Distribution, rng: np.random.Generator) -> None:
        if not isinstance(distribution, Moments):
            self._rows[steps] = distribution
            return
        self._rows[steps] = np.column_stack([distribution.means, distribution.variances])
        mixture = distribution.as_mixture()
        marks = (np.arange(_COMPONENTS) + rng.random()) / _COMPONENTS
        for step, weights, means, variances in zip(steps.tolist(), *mixture, strict=True):
            by_mean = means.argsort()  # Evenly spaced picks among these keep the mixture's shape.
            picks = by_mean[weights[by_mean].cumsum()[:-1].searchsorted(marks)]
            self._components[:, step] = means[picks], variances[picks]

    def distribution(self) -> Distribution:
        if not self._is_number:
            return self._rows
        means, variances = self._components
        mixture = Mixture(np.full(means.shape, 1 / _COMPONENTS), means, variances)
        return Moments(self._rows[:, 0], self._rows[:, 1], mixture)
