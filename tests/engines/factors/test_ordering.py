"""Elimination orders, against an elimination on plain sets."""

import numpy as np

from sepset.engines.factors.graph import make_scopes
from sepset.engines.factors.ordering import ABSENT, MAX, SUM, find_order


def test_an_order_takes_every_variable_once_with_the_neighbours_that_a_plain_elimination_finds():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = int(rng.integers(2, 120))
        factors = [rng.choice(size, 2, replace=False).tolist() for _ in range(size)]
        roles = rng.choice([ABSENT, SUM, MAX], size, p=rng.dirichlet([2, 1, 1]))
        scopes = make_scopes(rng.integers(2, 4, size), factors)
        elimination = find_order(scopes, np.ones(size, bool), roles, cap=1e15, uses=0.0)
        assert sorted(elimination.order) == np.flatnonzero(roles != ABSENT).tolist()
        assert (np.diff(roles[elimination.order]) >= 0).all()

        tables = [{variable for variable in factor if roles[variable] != ABSENT} for factor in factors]
        neighbour_lists = np.split(elimination.neighbours, elimination.first[1:-1])
        for variable, neighbours in zip(elimination.order, neighbour_lists, strict=False):
            joined = set().union(*(table for table in tables if variable in table)) - {variable}
            tables = [*(table for table in tables if variable not in table), joined]
            assert set(neighbours) == joined
