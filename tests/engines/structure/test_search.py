"""Scores, searches and equivalence classes, against their formulas and against enumeration."""

import itertools

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy.special import gammaln, xlogy
from scipy.stats import chi2_contingency

from sepset.engines.structure.climbing import climb
from sepset.engines.structure.equivalence import PartiallyDirectedGraph, undirected
from sepset.engines.structure.rules import GraphRules, parents_of
from sepset.engines.structure.scores import Criterion, FamilyScorer
from sepset.engines.structure.trees import best_tree

CARDINALITIES = np.array([2, 3, 2, 4])


def sample(seed, rows=300):
    rng = np.random.default_rng(seed)
    noise = rng.integers(CARDINALITIES, size=(rows, 4))
    codes = np.where(rng.random((rows, 4)) < 0.6, noise[:, rng.integers(4, size=4)] % CARDINALITIES, noise)
    return codes.astype(np.int16), rng.uniform(0.5, 2, rows)


def plain_score(codes, weights, child, parents, criterion):
    counts = np.zeros(CARDINALITIES[[*parents, child]])
    np.add.at(counts, tuple(codes[:, [*parents, child]].T), weights)
    counts = counts.reshape(-1, CARDINALITIES[child])
    if not (size := criterion.prior_size):
        fit = xlogy(counts, counts).sum() - xlogy(counts.sum(1), counts.sum(1)).sum()
        return fit - criterion.penalty * len(counts) * (CARDINALITIES[child] - 1)
    cell, row = size / counts.size, size / len(counts)
    return (gammaln(counts + cell) - gammaln(cell)).sum() - (gammaln(counts.sum(1) + row) - gammaln(row)).sum()


def all_graphs(size):
    pairs = list(itertools.combinations(range(size), 2))
    for ways in itertools.product(range(3), repeat=len(pairs)):
        arcs = np.zeros((size, size), bool)
        for (a, b), way in zip(pairs, ways, strict=True):
            arcs[a, b], arcs[b, a] = way == 1, way == 2
        if not np.linalg.matrix_power(arcs, size).any():
            yield arcs


FREE = GraphRules(np.zeros((4, 4), bool), ~np.eye(4, dtype=bool), 3)


@pytest.mark.parametrize("criterion", [Criterion(), Criterion(2.5), Criterion(0.0, 4.0)])
def test_scores_match_their_formulas(criterion):
    codes, weights = sample(0, 60)
    scorer = FamilyScorer(codes, weights, CARDINALITIES, criterion)
    for child, parents in (0, ()), (1, (3,)), (2, (0, 3)), (3, (0, 1, 2)):
        found = scorer(child, parents)
        assert found.score == approx(plain_score(codes, weights, child, parents, criterion))
        for other in set(range(4)) - {child}:
            changed = plain_score(codes, weights, child, sorted(set(parents) ^ {other}), criterion)
            assert found.gains[other] == approx(changed - found.score)


def test_the_g_test_is_scipys():
    codes, _ = sample(1)
    found = FamilyScorer(codes, np.ones(len(codes)), CARDINALITIES, Criterion())(1, ())
    peer = chi2_contingency(np.bincount(codes[:, 1] * 4 + codes[:, 3]).reshape(3, 4), lambda_="log-likelihood")
    assert (2 * found.gains[3], found.freedom[3]) == approx((peer.statistic, peer.dof))


@pytest.mark.parametrize("seed", range(6))
def test_searches_find_the_best_of_all_graphs_on_four_variables(seed):
    graphs, rules = list(all_graphs(4)), FREE._replace(allowed=FREE.allowed & (np.arange(4) != 2 * (seed % 3) - 1))
    for criterion, most in (Criterion(3.0), 2), (Criterion(), 1):
        scorer, own = FamilyScorer(*sample(seed), CARDINALITIES, criterion), rules._replace(max_parents=most)
        rng = np.random.default_rng(0)
        found = best_tree(scorer, own) if most == 1 else climb(scorer, own, own.required, 10, 20, rng, lambda *_: None)
        legal = [each for each in graphs if each.sum(axis=0).max() <= most and not (each & ~own.allowed).any()]
        *scores, ours = (sum(scorer(v, parents_of(each, v)).score for v in range(4)) for each in [*legal, found])
        assert ours == approx(max(scores)) and any((found == each).all() for each in legal)


def colliders(arcs):
    joined = arcs | arcs.T
    triples = ((a, b, v) for v in range(len(arcs)) for a, b in itertools.combinations(parents_of(arcs, v), 2))
    return joined.tobytes(), frozenset(each for each in triples if not joined[each[:2]])


def test_equivalence_classes_match_enumeration():
    classes = {}
    for arcs in all_graphs(4):
        classes.setdefault(colliders(arcs), []).append(arcs)
    assert len(classes) == 185  # Gillispie and Perlman's count.
    for key, members in classes.items():
        for arcs, known in itertools.product(members, (0, 1)):
            kept = np.argwhere(arcs)[:known].tolist()
            agreeing = [each for each in members if all(each[a, b] for a, b in kept)]
            assert undirected(arcs, kept) == [*map(tuple, np.argwhere(arcs & np.any(agreeing, axis=0).T).tolist())]
        pattern = PartiallyDirectedGraph(members[0])
        for a, b, middle in key[1]:
            pattern.direct(a, middle), pattern.direct(b, middle)
        assert colliders(found := pattern.any_member()) == key and nx.is_directed_acyclic_graph(nx.DiGraph(found))
