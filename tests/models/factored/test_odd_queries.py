"""Queries that are unusual or wrong, and the approximate methods where tables hold zeros."""

import math
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

import sepset as ss

RAIN = ss.CPT("rain", ["no", "yes"], [0.8, 0.2])
WET = ss.CPT("wet", ["dry", "damp", "soaked"], [[0.9, 0.1, 0], [0.1, 0.3, 0.6]], "rain")
NET = ss.BayesNet([RAIN, WET])
RARE = ss.BayesNet([ss.CPT("a", [0, 1], [1 - 1e-9, 1e-9]), ss.CPT("b", [0, 1], np.eye(2), "a")])


def field(*factors):
    return ss.MRF({name: [0, 1] for scope, _ in factors for name in scope}, [ss.Factor(list(s), t) for s, t in factors])


CONTRADICTION = field(("a", [1, 0]), ("ab", np.eye(2)), ("b", [0, 1]), ("bc", np.ones((2, 2))), ("c", [1, 2]))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: NET.marginals({"rain": "no"}), "findings are passed as evidence="),
        (lambda: NET.marginals(["rain", "rain"]), "'rain' is named twice"),
        (lambda: NET.marginals(evidence=["rain"]), "not a list"),
        (lambda: NET.marginals(evidence={"rain": "no"}, do={"rain": "no"}), "both observed and set"),
        (lambda: NET.marginals(likelihoods={"wet": {"dry": 1}}), "a weight of 0 or more for each"),
        (lambda: NET.marginals("rain")["wet"], "not among the variables asked for"),
        (lambda: NET.marginals().array, "differ in their numbers of states"),
        (lambda: field(("ab", np.eye(2))).marginals("a").array, "an answer about every variable"),
        (lambda: NET.joint([]), "from 1 to 60 variables"),
        (lambda: NET.joint(["rain", "wet"])["no"], "a state for each of"),
        (lambda: NET.d_separated("rain", "wet", "rain"), "'rain' is in two of the sets"),
        (lambda: NET.log_likelihood({"snow": ["no"]}), "no column names a variable"),
        (lambda: NET.most_probable("rain", method="search"), "only the exact method can sum"),
        (lambda: NET.marginals(method="mplp"), "method 'mplp' gives"),
        (lambda: NET.marginals(method="bp", damping=1), "from 0 to under 1"),
        (lambda: NET.marginals(method="bp", tol=-1), "tol"),
        (lambda: NET.most_probable(method="graphcut"), "'wet' has more"),
        (lambda: field(("abc", np.ones((2, 2, 2)))).most_probable(method="graphcut"), "takes pairs"),
        (lambda: field(("a", [1, 2])).marginals(method="weighting"), "for Bayesian networks only"),
        (lambda: RARE.marginals(evidence={"b": 1}, method="weighting", samples=10), "none of 10 draws"),
        (lambda: CONTRADICTION.log_evidence({"c": 0}), "the factor over 'b' rules out"),
        (lambda: CONTRADICTION.most_probable(method="expansion"), "found no assignment"),
        (lambda: CONTRADICTION.most_probable(method="mplp"), "there may be none"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(ss.SepsetError, match=message):
        ask()


@pytest.mark.parametrize("method", ["bp", "gibbs"])
def test_marginals_of_a_contradiction_are_refused(method):
    with pytest.raises(ss.ImpossibleEvidence):
        CONTRADICTION.marginals(method=method)


@pytest.mark.parametrize("method", ["graphcut", "minibucket", "search"])
def test_the_best_states_of_a_contradiction_are_refused(method):
    with pytest.raises(ss.ImpossibleEvidence):
        CONTRADICTION.most_probable(method=method)
    with pytest.raises(ss.ImpossibleEvidence):
        field(("ab", np.eye(2)), ("c", [1, 2])).most_probable(evidence={"a": 0, "b": 1}, method=method)


def test_belief_propagation_is_exact_on_a_tree_with_zeros():
    chain = field(("ab", [[1, 0], [2, 0]]), ("bc", [[1, 3], [5, 1]]), ("cd", [[1, 1], [0, 2]]))
    answer = chain.marginals(evidence={"d": 1}, method="bp", tol=1e-12)
    assert answer.array == approx(np.array([[1 / 3, 2 / 3], [1, 0], [1 / 7, 6 / 7], [0, 1]]))
    assert answer.log_evidence == approx(math.log(7 / 8))


def test_the_evidence_of_an_approximate_answer():
    assert NET.marginals(evidence={"wet": "damp"}, method="bp").log_evidence == approx(math.log(0.14), abs=1e-6)
    assert NET.marginals(evidence={"wet": "damp"}, method="gibbs", samples=50).log_evidence is None


def test_states_may_be_given_loosely():
    pair = field(("ab", [[1, 2], [3, 4]]))
    assert pair.marginals(likelihoods={"b": {"1": 1, "0": 0}})["a"][0] == approx(1 / 3)
    texts = ss.BayesNet([ss.CPT("n", ["1", "2"], [0.25, 0.75])])
    assert texts.log_evidence({"n": 2.0}) == approx(math.log(0.75))


def test_expansion_says_when_it_runs_out_of_rounds():
    grid = ss.MRF.potts(np.random.default_rng(0).normal(size=(6, 6, 4)), 0.8)
    assert not grid.most_probable(method="expansion", max_iter=1).converged
    assert grid.most_probable(method="expansion").converged


def test_search_on_a_field_too_dense_for_any_junction_tree():
    """Every pair likes to agree and every variable leans to 1, so all ones is best."""
    pairs = [ss.Factor(pair, [[2, 1], [1, 2]]) for pair in combinations(range(45), 2)]
    dense = ss.MRF({n: [0, 1] for n in range(45)}, [*pairs, *(ss.Factor(n, [1, 2]) for n in range(45))])
    assert dense.most_probable(method="search", moves=12).indices.tolist() == [1] * 45


def test_gibbs_chains_that_zeros_trap_are_not_trusted():
    """No change of one variable leads from one even row of three bits to another."""
    even = np.indices((2, 2, 2)).sum(axis=0) % 2 == 0
    answer = field(("abc", even), ("cde", even), ("efa", even)).marginals(method="gibbs", samples=200)
    assert not answer.converged
    assert "Do not trust it" in str(answer)


def test_rows_are_answered_one_by_one_where_the_whole_tree_is_too_large():
    """Each of 40 causes shares an effect with every other, but with the causes observed nothing is left to sum."""
    causes = [ss.CPT(f"c{n}", [0, 1], [0.5, 0.5]) for n in range(40)]
    table = [[[0.9, 0.1], [0.5, 0.5]], [[0.5, 0.5], [0.2, 0.8]]]
    effects = [ss.CPT(f"e{a}_{b}", [0, 1], table, [f"c{a}", f"c{b}"]) for a, b in combinations(range(40), 2)]
    net = ss.BayesNet([*causes, *effects])
    filled = net.fill({cause.name: [0, 1] for cause in causes})
    assert list(filled["p_e3_7"]) == approx([0.9, 0.8])
