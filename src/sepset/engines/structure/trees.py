"""Chow and Liu's tree: the likeliest graph in which each variable has one parent, besides those that all share."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from sepset.core.arrays import Bools
from sepset.core.threads import parallel_map
from sepset.engines.structure.rules import Rules
from sepset.engines.structure.scores import Scorer


def best_tree(scorer: Scorer, rules: Rules, shared: tuple[int, ...] = ()) -> Bools:
    """`scorer` gives the log-likelihood, so a gain is the rows times a mutual information, given `shared`."""
    arcs, others = np.zeros_like(rules.required), [v for v in range(len(rules.required)) if v not in shared]
    arcs[np.ix_(shared, others)] = True
    if len(others) < 2 or rules.max_parents <= len(shared):
        return arcs
    among = np.ix_(others, others)
    gains = np.stack(parallel_map(lambda v: scorer(v, shared).gains[others], others), axis=1).clip(0) + 1
    allowed, required = rules.allowed[among], rules.required[among]
    if required.any() or allowed.sum() < len(others) * (len(others) - 1):
        import networkx  # Once directions matter, it takes Edmonds's method.

        weights = allowed * (gains + required * gains.sum())
        edges = list(
            networkx.maximum_branching(networkx.from_numpy_array(weights, create_using=networkx.DiGraph)).edges
        )
    else:
        parents = breadth_first_order(minimum_spanning_tree(-np.triu(gains, 1)), 0, directed=False)[1]
        edges = [(parents[v], v) for v in range(1, len(others))]
    for u, v in edges:
        arcs[others[u], others[v]] = True
    return arcs
