"""Saying why a query has no answer: which findings, or which factor, leave no assignment possible."""

import numpy as np

from sepset.core.errors import TooLarge
from sepset.engines.factors.graph import FactorGraph
from sepset.models.factored.evidence import NO_EVIDENCE, Evidence
from sepset.models.factored.junction import ONLY_LOG_Z, JunctionTrees

_MAX_WORK = 3e8  # cells, after which the search for the findings that conflict stops
_WORK_PER_VARIABLE = 1000  # what planning costs, in cells


def conflicting_findings(junction: JunctionTrees, evidence: Evidence, max_memory: float) -> Evidence:
    """Return a part of impossible `evidence` that is still impossible, and from which no finding can be spared.

    Each finding is dropped in turn if the rest still conflict. On a costly model some are not tried, and so stay.
    """
    variable_count = len(junction.graph.scopes.cardinalities)
    work = 0.0
    for variable in evidence.informed:
        fewer = evidence.without(variable)
        try:
            plan, _ = junction.plan(ONLY_LOG_Z, fewer, max_memory)
        except TooLarge:
            continue
        work += plan.cells.sum() + _WORK_PER_VARIABLE * variable_count
        if work > _MAX_WORK:
            break
        if junction.run(ONLY_LOG_Z, fewer, max_memory).log_z == -np.inf:
            evidence = fewer
    return evidence


def first_contradicting_factor(graph: FactorGraph, max_memory: float) -> int:
    """In a graph whose Z is 0, return the first factor that rules out all that those before it allow, by bisection."""
    possible_count = 0
    impossible_count = len(graph.scopes.offsets)
    while impossible_count - possible_count > 1:
        middle = (possible_count + impossible_count) // 2
        if _log_z_of_first_factors(graph, middle, max_memory) == -np.inf:
            impossible_count = middle
        else:
            possible_count = middle
    return possible_count


def _log_z_of_first_factors(graph: FactorGraph, count: int, max_memory: float) -> float:
    factors = np.arange(len(graph.scopes.offsets)) < count
    variables = np.ones(len(graph.scopes.cardinalities), bool)
    junction = JunctionTrees(graph, lambda wanted, forced: (factors, variables))
    return junction.run(ONLY_LOG_Z, NO_EVIDENCE, max_memory).log_z
