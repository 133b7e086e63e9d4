"""Ancestral sampling: each variable is drawn after its parents, in many cases at once."""

from typing import cast

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError
from sepset.engines.hybrid.query import Query
from sepset.engines.mixed.network import LinearNode, MixedNetwork, SoftmaxNode, TableNode


def blank_cases(query: Query, count: int) -> Floats:
    """`count` cases with only the known values. Each variable's column is contiguous."""
    cases = np.empty((count, len(query.case)), order="F")
    cases[:] = query.case
    return cases


def barren_among(query: Query, relevant: Bools) -> list[int]:
    """The unknown `relevant` variables that have no evidence at or below them, parents first."""
    is_barren = relevant & ~query.core & ~query.is_known
    return [variable for variable in query.network.order if is_barren[variable]]


def log_probabilities(network: MixedNetwork, variable: int, cases: Floats) -> Floats:
    """log P(each state of a discrete variable | its parents): (N, K)."""
    return cast(TableNode | SoftmaxNode, network.nodes[variable]).log_probabilities(cases)


def log_probability(network: MixedNetwork, variable: int, cases: Floats) -> Floats:
    """log P(the state that a discrete variable has | its parents): (N,)."""
    states = cases[:, variable].astype(np.int64)
    return np.asarray(log_probabilities(network, variable, cases)[np.arange(len(cases)), states])


def gaussians(network: MixedNetwork, variable: int, cases: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a number given its parents: both (N,)."""
    node = cast(LinearNode, network.nodes[variable])
    return node.predictors(cases), node.variances[node.configurations(cases)]


def draw_variable(network: MixedNetwork, variable: int, cases: Floats, noise: Floats) -> None:
    """Fill a variable's column, from (N,) standard normals if it is a number and otherwise from uniforms in [0, 1)."""
    if network.is_numeric[variable]:
        try:
            with np.errstate(over="raise"):
                means, variances = gaussians(network, variable, cases)
                cases[:, variable] = means + np.sqrt(variances) * noise
        except FloatingPointError:
            raise InputError("a drawn number is past 1e308, the limit of arithmetic; check the slopes") from None
        return
    node = network.nodes[variable]
    if isinstance(node, TableNode):
        totals = np.cumsum(node.table, axis=1)[node.configurations(cases)]
    else:
        totals = np.cumsum(np.exp(log_probabilities(network, variable, cases)), axis=1)
    thresholds = noise * totals[:, -1]  # It is under the total, so a last state of probability 0 is never reached.
    states = np.zeros(len(cases))
    for running_total in totals.T[:-1]:
        states += running_total <= thresholds
    cases[:, variable] = states


def draw_barren(query: Query, cases: Floats, rng: np.random.Generator) -> None:
    """Complete cases in which the variables that the evidence depends on have values."""
    network = query.network
    for variable in barren_among(query, np.ones(len(query.case), bool)):
        draw = rng.standard_normal if network.is_numeric[variable] else rng.random
        draw_variable(network, variable, cases, draw(len(cases)))
