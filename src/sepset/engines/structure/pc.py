"""The PC algorithm: drop the edge between two variables once some set of their neighbours makes them independent.

The test is the G test: twice the gain in log-likelihood, against a chi-squared distribution. The neighbours that are
tried stay fixed throughout each size of set, so the order of the variables does not matter (PC-stable). Of the sets
that separate a pair, the one with the largest p-value decides its colliders.

Colombo, D. and Maathuis, M. H. (2014). Order-independent constraint-based causal structure learning. Journal of
Machine Learning Research 15, 3921-3962.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sepset.core.arrays import Bools, Floats
from sepset.core.threads import parallel_map
from sepset.engines.structure.equivalence import PartiallyDirectedGraph
from sepset.engines.structure.rules import GraphRules, edges_of, parents_of
from sepset.engines.structure.scores import FamilyScorer

LARGEST_SET = 4  # of given variables. The tests of larger sets are too many, and have too few rows in each cell.


class _Skeleton(NamedTuple):
    """The edges that the tests left, and what removed each of the others."""

    adjacent: Bools  # (V, V), symmetric
    p_values: Floats  # (V, V), symmetric: of the set that separates each pair best; 0 if none does
    separators: dict[tuple[int, int], tuple[int, ...]]  # that set, by the pair in rising order


class _Collider(NamedTuple):
    """first -> middle <- second. Sorted, the surest come first."""

    p_value_change: float  # in the test of the two ends, when the middle is given too
    first: int
    second: int
    middle: int


def pc_stable(scorer: FamilyScorer, rules: GraphRules, alpha: float) -> Bools:
    """One graph of the class that tests at level `alpha` find. `scorer` gives the log-likelihood."""
    skeleton = _find_skeleton(scorer, rules, alpha)
    graph = PartiallyDirectedGraph(skeleton.adjacent)
    allowed_one_way = skeleton.adjacent & ~rules.allowed.T
    for parent, child in edges_of(rules.required | allowed_one_way):
        graph.direct(parent, child)
    for _, first, second, middle in sorted(_colliders(scorer, skeleton)):
        contradicted = middle in graph.parents[first] or middle in graph.parents[second]
        if not contradicted:
            graph.direct(first, middle)
            graph.direct(second, middle)
    arcs = graph.any_member() & rules.allowed
    _drop_excess_parents(scorer, rules, arcs)
    return arcs


def _find_skeleton(scorer: FamilyScorer, rules: GraphRules, alpha: float) -> _Skeleton:
    adjacent = rules.allowed | rules.allowed.T
    required = rules.required | rules.required.T
    best = np.zeros(adjacent.shape)
    separators = {}
    for size in range(LARGEST_SET + 1):
        tests = []
        for variable, neighbours in enumerate(adjacent):
            if neighbours.sum() > size:
                tests += [(variable, given) for given in _subsets(neighbours, size)]
        if not tests:
            break
        results = parallel_map(lambda test: _p_values(scorer, *test), tests)
        for (variable, given), p_values in zip(tests, results, strict=True):
            separated = adjacent[variable] & (p_values > np.maximum(best[variable], alpha))
            for other in np.flatnonzero(separated).tolist():
                best[other, variable] = p_values[other]
                best[variable, other] = p_values[other]
                separators[min(other, variable), max(other, variable)] = given
        adjacent &= (best == 0) | required
    return _Skeleton(adjacent, best, separators)


def _colliders(scorer: FamilyScorer, skeleton: _Skeleton) -> list[_Collider]:
    """Each path of two edges whose ends were separated without its middle."""
    colliders = []
    for middle, neighbours in enumerate(skeleton.adjacent):
        for first, second in _subsets(neighbours, 2):
            given = skeleton.separators.get((first, second))
            if skeleton.adjacent[first, second] or given is None or middle in given:
                continue
            # To give a collider as well must make the pair less independent.
            with_middle = tuple(sorted((*given, middle)))
            change = _p_values(scorer, first, with_middle)[second] - skeleton.p_values[first, second]
            if change < 0:
                colliders.append(_Collider(change, first, second, middle))
    return colliders


def _drop_excess_parents(scorer: FamilyScorer, rules: GraphRules, arcs: Bools) -> None:
    """Where a variable has too many parents, remove those that tell least about it alone."""
    for child in range(len(arcs)):
        while arcs[:, child].sum() > rules.max_parents:
            optional = [parent for parent in parents_of(arcs, child) if not rules.required[parent, child]]
            gains = scorer(child, ()).gains[optional]
            arcs[optional[int(gains.argmin())], child] = False


def _p_values(scorer: FamilyScorer, variable: int, given: tuple[int, ...]) -> Floats:
    """The G test of `variable` against each other, given a set; 0 where no test can be made."""
    _, gains, freedom = scorer(variable, given)
    upper_tails = chdtrc(np.maximum(freedom, 1), 2 * gains.clip(0))
    p_values = np.where(gains > -np.inf, upper_tails, 0.0)
    p_values[list(given)] = 0
    return p_values


def _subsets(members: Bools, size: int) -> list[tuple[int, ...]]:
    return list(combinations(np.flatnonzero(members).tolist(), size))
