"""Whole sequences drawn from a network that has numbers."""

import numpy as np

from sepset.core.arrays import Ints, are_finite, offsets_of
from sepset.core.errors import CannotSolve
from sepset.engines.kalman.drawing import COPY, Drawn, Plan, draw
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.slices import Role, Slices


def plan_of(slices: Slices) -> Plan:
    """The network's nodes, as the sampler takes them."""
    drawn = [Drawn(family.variable, family.parents, family.arrays()) for family in slices.families]
    places = {family: place for place, family in enumerate(slices.families)}
    schedule = np.empty((slices.order + 1, len(slices.variables), 2), np.int64)
    for step, phase in enumerate(schedule):
        families = slices.families_at(step)
        for entry, variable in zip(phase, slices.dag_at(step).order, strict=True):
            family = families[variable]
            entry[:] = variable, COPY if step and family.role is Role.SHARED else places[family]
    return Plan.of(drawn, schedule)


def sample(slices: Slices, plan: Plan, lengths: Ints, rng: np.random.Generator) -> Observations:
    """Sequences of these lengths."""
    offsets = offsets_of(lengths)
    values = draw(plan, np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths), rng)
    if not are_finite(values):
        raise CannotSolve("a number grows past 1e308: the network is explosive over so many steps")
    if slices.last:
        last = slice(slices.in_slice.stop, None)
        values[:, last] = values[np.repeat(offsets[1:] - 1, lengths), last]
    numbers = np.ascontiguousarray(values[:, slices.numeric])
    values[:, slices.numeric] = -1
    return Observations(values.astype(np.int16), numbers, lengths)
