"""The junction tree and its passes, on the example in the docstring of `junction_tree`."""

import numpy as np
from numpy.testing import assert_allclose

from sepset.engines.factors.graph import make_graph
from sepset.engines.factors.junction_tree import maximal_cliques, operand_lists, separator_lists
from sepset.engines.factors.ordering import KEEP, MAX, SUM
from sepset.engines.factors.plan import make_plan
from sepset.engines.factors.propagation import Propagation

A, B, C = range(3)
F = np.array([[1.0, 2, 3], [4, 5, 6]])  # over A and B
G = np.array([[1.0, 0, 2, 1], [3, 1, 1, 2], [2, 2, 5, 1]])  # over B and C
H = np.array([1.0, 2, 3, 4])  # over C
PRODUCT = F[:, :, None] * G * H


def collected(roles, kept=()):
    with np.errstate(divide="ignore"):
        graph = make_graph(np.array(PRODUCT.shape), [[A, B], [B, C], [C]], [np.log(table) for table in (F, G, H)])
    active = np.ones(3, bool)
    plan = make_plan(graph.scopes, active, np.array(roles), np.array(kept, np.int64), max_memory=1e6)
    return plan.tree, Propagation(graph, plan, active, np.zeros(3, np.int64))


def test_the_tree_and_its_messages():
    tree, propagation = collected([SUM, MAX, KEEP], kept=[C])  # These roles leave only one order.
    assert separator_lists(tree) == [[B], [C], [C]]
    assert operand_lists(tree) == [[0], [1, 3], [2, 4]]
    assert maximal_cliques(tree) == [[A, B], [B, C]]
    over_b, over_c, at_root = map(np.exp, propagation.log_messages())
    assert_allclose(over_b, F.sum(axis=0))
    assert_allclose(over_c, (over_b[:, None] * G).max(axis=0))
    assert_allclose(at_root, over_c * H)


def test_distributing_gives_every_marginal():
    _, propagation = collected([SUM, SUM, SUM])
    assert_allclose(np.exp(propagation.log_z), PRODUCT.sum())
    sums = [PRODUCT.sum(axis=(B, C)), PRODUCT.sum(axis=(A, C)), PRODUCT.sum(axis=(A, B))]
    assert_allclose(propagation.marginals(), np.concatenate(sums) / PRODUCT.sum())


def test_backtracking_gives_the_best_assignment():
    _, propagation = collected([MAX, MAX, MAX])
    assert PRODUCT[tuple(propagation.best())] == PRODUCT.max()
