"""An influence diagram as a decision tree, rolled back as the textbooks do it, on dense arrays.

The variables stand in the order in which they become known. From the last to the first, a chance variable is averaged
out by its probability given all before it, and a decision takes its best option. This shares no arithmetic with
`sepset.engines.decisions`, and its cost is the number of leaves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.models.factored.evidence import Evidence
from sepset.models.influence.model import InfluenceDiagram

MAX_LEAVES = 200_000
MAX_LEVELS = 30

_TIE = 1e-13  # as a share of the values that are compared


@dataclass(frozen=True)
class Level:
    """The tree's nodes for one variable. Each array has an axis for each earlier level; those of branches one more."""

    variable: int
    is_decision: bool
    is_possible: Bools  # whether each node can be reached
    log_joints: Floats  # of each branch: the product of the tables, summed over the chance variables below it
    branch_values: Floats  # the expected total utility along each branch
    branch_weights: Floats  # its probability; or at a decision, 1 if it is a best option and 0 if not
    values: Floats  # of the nodes


def order_of_information(diagram: InfluenceDiagram, evidence: Evidence) -> list[list[int]]:
    """The open variables that bear on a utility, in groups: what is seen first, a decision, what is seen next, and on.

    The groups at even places are of chance variables, and may be empty. The last is never seen before a decision.
    """
    wanted = [parent for parents in diagram.utility_parents for parent in parents]
    bearing = diagram.dag.ancestors([*wanted, *evidence.informed, *diagram.decision_positions])
    single = {variable for variable in bearing if len(diagram.variables.states[variable]) == 1}
    waiting = bearing - evidence.known - single
    decisions = set(diagram.decision_positions)
    groups: list[list[int]] = []
    seen: set[int] = set()
    for decision in diagram.decision_positions:
        seen.update(diagram.dag.parents[decision])
        if decision in waiting:
            groups += [[v for v in diagram.dag.order if v in waiting and v in seen and v not in decisions], [decision]]
            waiting -= seen | {decision}
    return [*groups, [variable for variable in diagram.dag.order if variable in waiting]]


def is_small(diagram: InfluenceDiagram, order: Sequence[int]) -> bool:
    """Whether the tree over these variables, and the table of each noisy node, can be held in full."""
    states = diagram.variables.states
    noisy = [diagram.position(name) for name, cpt in diagram.cpts.items() if cpt.noisy is not None]
    scopes = [order, *([*diagram.dag.parents[variable], variable] for variable in noisy)]
    return len(order) <= MAX_LEVELS and all(math.prod(len(states[v]) for v in scope) <= MAX_LEAVES for scope in scopes)


def roll_back(diagram: InfluenceDiagram, evidence: Evidence, order: Sequence[int]) -> list[Level]:
    """The levels of the tree, from its root down."""
    chances, utilities = leaf_terms(diagram, evidence, order)
    nothing = np.zeros([len(diagram.variables.states[variable]) for variable in order])
    log_weights = sum(map(log_of, chances), start=nothing)
    values = sum(utilities, start=nothing)
    levels = []
    for variable in reversed(order):
        branch_values = values
        log_joints = log_weights
        is_decision = variable in diagram.decision_positions
        if is_decision:
            log_weights = log_weights[..., 0]  # What is known before a decision does not depend on it.
            values = branch_values.max(axis=-1)
            shortfalls = values[..., None] - branch_values
            branch_weights = (shortfalls <= _TIE * np.abs(values)[..., None]).astype(float)
        else:
            log_weights = np.logaddexp.reduce(log_joints, axis=-1)
            branch_weights = np.exp(log_joints - np.where(log_weights > -np.inf, log_weights, 0.0)[..., None])
            values = _mean(branch_weights, branch_values)
        is_possible = np.asarray(log_weights > -np.inf)
        values = np.asarray(values)
        levels.append(Level(variable, is_decision, is_possible, log_joints, branch_values, branch_weights, values))
    return levels[::-1]


def _mean(weights: Floats, values: Floats) -> Floats:
    """Along the last axis. It is exactly 0 where gains and losses cancel but for rounding."""
    products = weights * values
    means = products.sum(axis=-1)
    return np.where(np.abs(means) > _TIE * np.abs(products).sum(axis=-1), means, 0.0)


def leaf_terms(
    diagram: InfluenceDiagram, evidence: Evidence, order: Sequence[int]
) -> tuple[list[Floats], list[Floats]]:
    """Each probability table's entry at every leaf, and each utility's, in arrays that broadcast to the leaves."""
    variables = diagram.variables
    shape = [len(variables.states[variable]) for variable in order]
    single = {variable: 0 for variable, of_variable in enumerate(variables.states) if len(of_variable) == 1}
    settled = single | evidence.observed | evidence.forced
    states: dict[int, Ints] = {variable: np.array(state) for variable, state in settled.items()}
    states.update(zip(order, np.indices(shape, sparse=True), strict=True))

    chances = []
    for name, cpt in diagram.cpts.items():
        family = [*diagram.dag.parents[variables.position(name)], variables.position(name)]
        if family[-1] not in evidence.forced and all(variable in states for variable in family):
            chances.append(np.asarray(cpt.table[tuple(states[variable] for variable in family)]))
    for variable, weights in evidence.likelihoods.items():
        chances.append(np.asarray(weights[states[variable]]))
    utilities = []
    for utility, parents in zip(diagram.utilities.values(), diagram.utility_parents, strict=True):
        utilities.append(np.asarray(utility.table[tuple(states[parent] for parent in parents)]))
    return chances, utilities
