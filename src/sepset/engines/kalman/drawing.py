"""Ancestral sampling through time, for numbers and states that may each depend on the other.

Every node is a regression on its parents, with one predictor for a number and one for each state. A table is the case
with only `given` parents, whose intercepts are its logs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.mixed.network import LinearNode, NodeArrays, TableNode

# The columns of `Plan.nodes`. Its parents are `Plan.links` from _GIVEN up to _END, in three runs.
_VARIABLE, _STATES, _GIVEN, _SHIFTING, _NUMERIC, _END, _COEFFICIENTS, _DEVIATIONS = range(8)
# The columns of `Plan.links`. _EXTRA is the number of states of a given parent, and where a shifting one's terms start.
_PARENT, _LAG, _EXTRA = range(3)

COPY = -1  # in place of a node, for a variable that keeps the value of the step before


class Drawn(NamedTuple):
    """A node, whose arrays number its parents by their places in `parents`."""

    variable: int
    parents: Sequence[tuple[int, int]]  # (variable, lag)
    node: NodeArrays


class Plan(NamedTuple):
    """Some nodes as flat arrays, and which of them apply at each step."""

    nodes: Ints
    links: Ints
    numbers: Floats  # For a node: (configurations, 1 + slopes, predictors), its deviations, and its shifts.
    schedule: Ints  # (phases, V, 2): each variable and its node, parents first. The last phase repeats.

    @classmethod
    def of(cls, drawn: Sequence[Drawn], schedule: Ints) -> Self:
        nodes = []
        links: list[tuple[int, int, int]] = []
        numbers: list[float] = []
        for variable, parents, node in drawn:
            if isinstance(node, TableNode):
                coefficients = log_of(node.table)[:, None]
            else:
                coefficients = np.concatenate([node.intercepts[:, None], node.slopes], axis=1)
            is_number = isinstance(node, LinearNode)
            runs = np.cumsum([len(links), len(node.given), len(node.shifted_by), len(node.numeric_parents)])
            states = 0 if is_number else coefficients.shape[-1]
            nodes.append([variable, states, *runs, len(numbers), len(numbers) + coefficients.size])
            numbers += coefficients.ravel().tolist()
            if isinstance(node, LinearNode):
                numbers += np.sqrt(node.variances).tolist()
            links += [(*parents[place], size) for place, size in zip(node.given, node.sizes, strict=True)]
            if not isinstance(node, TableNode):
                for place, shift in zip(node.shifted_by, node.shifts, strict=True):
                    links.append((*parents[place], len(numbers)))
                    numbers += shift.ravel().tolist()
            links += [(*parents[place], 0) for place in node.numeric_parents]
        return cls(np.array(nodes, np.int64), np.array(links, np.int64).reshape(-1, 3), np.array(numbers), schedule)


def draw(plan: Plan, ages: Ints, rng: np.random.Generator) -> Floats:
    """(T, V) numbers and states, for steps that each have `ages` steps of their sequence before them."""
    values = np.empty((len(ages), plan.schedule.shape[1]))
    is_number = np.zeros(values.shape[1], bool)
    is_number[plan.nodes[:, _VARIABLE]] = plan.nodes[:, _STATES] == 0
    values[:, is_number] = rng.standard_normal((len(ages), int(is_number.sum())))
    values[:, ~is_number] = rng.random((len(ages), int((~is_number).sum())))
    _draw(plan, ages, values, np.empty(max(plan.nodes[:, _STATES].max(), 1)))
    return values


@interpretable(steps=lambda plan, ages, values, predictors: 20 * values.size)
@kernel
def _draw(plan: Plan, ages: Ints, values: Floats, predictors: Floats) -> None:
    """Replace each standard normal or uniform number in `values` by what it draws."""
    for t in range(len(ages)):
        phase = min(ages[t], len(plan.schedule) - 1)
        for place in range(values.shape[1]):
            variable = plan.schedule[phase, place, 0]
            if plan.schedule[phase, place, 1] == COPY:
                values[t, variable] = values[t - 1, variable]
                continue
            node = plan.nodes[plan.schedule[phase, place, 1]]
            configuration = _predict(plan, node, values, t, predictors)
            if node[_STATES]:
                values[t, variable] = _state(predictors, node[_STATES], values[t, variable])
            else:
                deviation = plan.numbers[node[_DEVIATIONS] + configuration]
                values[t, variable] = predictors[0] + deviation * values[t, variable]


@inline
def _predict(plan: Plan, node: Ints, values: Floats, t: int, predictors: Floats) -> int:
    """Fill in a node's predictors, and return the configuration of its given parents."""
    links = plan.links
    count = max(node[_STATES], 1)
    configuration = 0
    for link in range(node[_GIVEN], node[_SHIFTING]):
        configuration = configuration * links[link, _EXTRA] + int(values[t - links[link, _LAG], links[link, _PARENT]])
    first = node[_COEFFICIENTS] + configuration * (1 + node[_END] - node[_NUMERIC]) * count
    for k in range(count):
        predictors[k] = plan.numbers[first + k]
    for link in range(node[_SHIFTING], node[_END]):
        value = values[t - links[link, _LAG], links[link, _PARENT]]
        if link < node[_NUMERIC]:
            terms = links[link, _EXTRA] + int(value) * count
            value = 1.0
        else:
            terms = first + (1 + link - node[_NUMERIC]) * count
        for k in range(count):
            predictors[k] += plan.numbers[terms + k] * value
    return configuration


@inline
def _state(logits: Floats, count: int, uniform: float) -> int:
    """The state at this quantile. One of probability 0 is never drawn."""
    largest = -math.inf
    for k in range(count):
        largest = max(largest, logits[k])
    total = 0.0
    for k in range(count):
        total += math.exp(logits[k] - largest)
        logits[k] = total
    state = 0
    while logits[state] <= uniform * total and logits[state] < total:
        state += 1
    return state
