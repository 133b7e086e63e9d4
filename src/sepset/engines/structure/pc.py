"""PC-stable (Colombo and Maathuis): drop the edge between two variables once some set makes them independent.

The test is the G test. The neighbours that are tried stay fixed throughout each size of set, so the order of the
variables does not matter. Of the sets that separate a pair, the one with the largest p-value decides its colliders.
"""

from itertools import combinations, count

import numpy as np
from scipy.special import chdtrc

from sepset.core.arrays import Bools, Floats
from sepset.core.threads import parallel_map
from sepset.engines.structure.equivalence import Pattern
from sepset.engines.structure.rules import Rules, parents_of
from sepset.engines.structure.scores import Scorer

LARGEST_SET = 4


def _p_values(scorer: Scorer, variable: int, given: tuple[int, ...]) -> Floats:
    """Against each variable; 0 where no test can be made."""
    _, gains, freedom = scorer(variable, given)
    values = np.where(gains > -np.inf, chdtrc(np.maximum(freedom, 1), 2 * gains.clip(0)), 0.0)
    values[list(given)] = 0
    return values


def _subsets(members: Bools, size: int) -> list[tuple[int, ...]]:
    return list(combinations(np.flatnonzero(members).tolist(), size))


def pc_stable(scorer: Scorer, rules: Rules, alpha: float) -> Bools:
    """`scorer` gives the log-likelihood. Returns one graph of the class that was found."""
    skeleton, kept = rules.allowed | rules.allowed.T, rules.required | rules.required.T
    best, separators = np.zeros(skeleton.shape), {}
    for size in count():
        tests = [(v, given) for v, row in enumerate(skeleton) if row.sum() > size for given in _subsets(row, size)]
        if not tests or size > LARGEST_SET:
            break
        for (v, given), values in zip(tests, parallel_map(lambda test: _p_values(scorer, *test), tests), strict=True):
            for u in np.flatnonzero(skeleton[v] & (values > np.maximum(best[v], alpha))).tolist():
                best[u, v] = best[v, u] = values[u]
                separators[min(u, v), max(u, v)] = given
        skeleton &= (best == 0) | kept
    pattern, colliders = Pattern(skeleton), []
    for a, b in np.argwhere(rules.required | (skeleton & ~rules.allowed.T)).tolist():
        pattern.direct(a, b)
    for middle, row in enumerate(skeleton):
        for a, b in _subsets(row, 2):
            if not skeleton[a, b] and middle not in (given := separators.get((a, b), (middle,))):
                # Conditioning on a collider as well must make the pair less independent.
                colliders.append((_p_values(scorer, a, tuple(sorted((*given, middle))))[b] - best[a, b], a, b, middle))
    for change, a, b, middle in sorted(colliders):
        if change < 0 and middle not in pattern.parents[a] | pattern.parents[b]:
            pattern.direct(a, middle)
            pattern.direct(b, middle)
    arcs = pattern.any_member() & rules.allowed
    for child in range(len(arcs)):
        while len(parents := parents_of(arcs, child)) > rules.max_parents:
            spare = [u for u in parents if not rules.required[u, child]]
            arcs[spare[int(scorer(child, ()).gains[spare].argmin())], child] = False
    return arcs
