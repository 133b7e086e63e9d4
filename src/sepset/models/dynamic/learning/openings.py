"""Which variables need a node of their own in the first slice, although they have no parent in the step before.

A dose may be 0 at every patient's first visit, and follow no earlier value after that. Such a variable gets two nodes
where BIC prefers them to one. That takes many sequences, so with few it keeps one.
"""

import math

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.names import Name
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.regressions import Linear
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.slices import Family, Role, Slices

_FEWEST_CASES = 10  # at the first step, and after it
_LEAST_VARIANCE = 1e-6  # of standardised residuals, so that a constant has a finite gain


def opening_apart(slices: Slices, data: Observations) -> list[Name]:
    """The variables that have one node for all the steps, and would be better with another for the first."""
    weights = data.step_weights
    is_first = np.zeros(len(weights), bool)
    is_first[data.offsets[:-1]] = True
    if weights[is_first].sum() < _FEWEST_CASES:
        return []
    names = []
    for family in slices.families:
        node = family.node
        if family.role is not Role.REPEATING or family.start:
            continue
        gain = 0.0
        if isinstance(node, CPT):
            gain = _gain_of_table(family, node, data, weights, is_first)
        elif isinstance(node, Linear):
            gain = _gain_of_residuals(_residuals(slices, family, node, data), weights, is_first)
        if gain > node.free_parameters * math.log(weights.sum()) / 2:
            names.append(node.name)
    return names


def _gain_of_table(family: Family, node: CPT, data: Observations, weights: Floats, is_first: Bools) -> float:
    codes = data.codes[:, [*(parent.variable for parent in family.parents), family.variable]]
    cells = np.ravel_multi_index(tuple(np.maximum(codes, 0).T), node.table.shape)
    weights = np.where(codes.min(axis=1) < 0, 0.0, weights)

    def log_likelihood(chosen: Floats) -> float:
        counts = np.bincount(cells, chosen, node.table.size).reshape(-1, len(node.states))
        totals = np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape)
        seen = counts > 0
        return float(counts[seen] @ np.log(counts[seen] / totals[seen]))

    return log_likelihood(weights * is_first) + log_likelihood(weights * ~is_first) - log_likelihood(weights)


def _residuals(slices: Slices, family: Family, node: Linear, data: Observations) -> Floats:
    """In units of the node's noise; NaN where its family has a blank."""
    variables = {title: parent.variable for title, parent in zip(node.parents, family.parents, strict=True)}
    cell = tuple(data.codes[:, variables[parent]] for parent in node.given)
    residuals = data.numbers[:, slices.numeric.index(family.variable)] - node.intercept[cell]
    for parent, slope in node.slopes.items():
        residuals -= slope[cell] * data.numbers[:, slices.numeric.index(variables[parent])]
    for parent, shift in node.shifts.items():
        residuals -= shift[data.codes[:, variables[parent]]]
    for parent in (*node.given, *node.shifts):
        residuals[data.codes[:, variables[parent]] < 0] = np.nan
    spread = np.sqrt(node.variance[cell])
    return np.asarray(residuals / np.where(spread > 0, spread, np.nan))


def _gain_of_residuals(residuals: Floats, weights: Floats, is_first: Bools) -> float:
    is_known = ~np.isnan(residuals)
    groups = (is_known & is_first, is_known & ~is_first)
    if min(weights[group].sum() for group in groups) < _FEWEST_CASES:
        return 0.0

    def log_likelihood(group: Bools) -> float:
        mean = np.average(residuals[group], weights=weights[group])
        variance = np.average((residuals[group] - mean) ** 2, weights=weights[group])
        return float(-weights[group].sum() * math.log(max(variance, _LEAST_VARIANCE)) / 2)

    return sum(map(log_likelihood, groups)) - log_likelihood(is_known)
