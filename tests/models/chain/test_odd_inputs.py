"""Large, tiny and rounded chains, and what a chain refuses."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, stats

import sepset as ss

WEATHER = ss.MarkovChain([[0.9, 0.1], [0.5, 0.5]], "ab")
LEAKY = ss.MarkovChain([[0.5, 0.5], [0, 1]], "ab")
FLIP = ss.MarkovChain([[0, 1], [1, 0]], "ab")


def ring(size):
    """It stays, or goes one place on with probability 0.3."""
    return ss.MarkovChain(
        sparse.diags_array([0.7, 0.3, 0.3], offsets=[0, 1, 1 - size], shape=(size, size), format="csr")
    )


def test_a_large_sparse_chain_takes_binomial_steps():
    chain = ring(2001)
    binomial = stats.binom.pmf(np.arange(2001), 13, 0.3)
    power = chain.power(13)
    assert power.format == "csr"
    assert power[[0]].toarray()[0] == approx(binomial)
    assert chain.distribution(13, start=0) == approx(binomial)


def test_work_that_would_take_too_long_is_refused():
    with pytest.raises(ss.TooLarge, match="ask for its limit"):
        ring(6001).distribution(10**9, start=0)
    with pytest.raises(ss.TooLarge, match="up to 2,000 states"):
        ring(2001).first_positive_power()


def test_a_sparse_matrix_may_be_given_by_columns():
    chain = ss.MarkovChain(sparse.csr_array(WEATHER.transitions.T), orientation="columns")
    assert chain.stationary() == approx([5 / 6, 1 / 6])


def test_rounded_rows_are_rescaled():
    assert ss.MarkovChain(np.full((3, 3), 0.3333333)).transitions == approx(np.full((3, 3), 1 / 3), rel=1e-12)


def test_one_state_mixes_at_once():
    assert ss.MarkovChain([[1]]).mixing().gap == 1


def test_an_empty_path_among_paths_with_blanks_has_probability_one():
    paths = ss.Sequences([["a", None, "b"], []])
    assert WEATHER.log_likelihoods(paths) == approx([np.log(0.9 * 0.1 + 0.1 * 0.5), 0])


def test_classes_with_the_same_symbols_are_told_apart_by_their_histories():
    chain = ss.MarkovChain.fit(ss.Sequences(["abc" * 9, "acb" * 9]), order=2)
    first, second = chain.absorption().ends
    assert {first, second} == {("a > b", "b > c", "c > a"), ("a > c", "b > a", "c > b")}


def test_reprs():
    assert repr(WEATHER.as_first_order()) == "<MarkovChain: 2 states>"
    assert repr(ss.BirthDeath(0.75)) == "<BirthDeath: transient>"


def test_a_walk_that_drifts_away_says_how_likely_it_is_to_come_back():
    assert "comes back to 0 with probability 0.5" in str(ss.BirthDeath(0.75))  # 1/4 + 3/4 * 1/3


def test_nothing_follows_an_impossible_path():
    with pytest.raises(ss.ImpossibleEvidence, match="nothing can follow it"):
        ss.MarkovChain.fit("aab" * 9, order=2).forecast(["b", "b", None, "b", None, "b"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WEATHER.forecast("ab", start="a"), "not both"),
        (lambda: WEATHER.forecast([None]), "at least one step that is not missing"),
        (lambda: WEATHER.hitting_probabilities("a", avoid="a"), "'a' is both a target"),
        (lambda: WEATHER.hitting_times([]), "at least one target"),
        (lambda: WEATHER.intervals(), "was not fitted"),
        (lambda: WEATHER.mixing(1), "distance is 1"),
        (lambda: LEAKY.reversed(), "'a' is transient"),
        (lambda: FLIP.limit(), "has period 2"),
        (lambda: ss.MarkovChain([[1]], counts=[[-1]]), "counts"),
        (lambda: ss.MarkovChain.fit("abba").intervals(95), "level is 95"),
        (lambda: ss.MarkovChain.fit("abba", order=1000), "order is 1000; the limit"),
        (lambda: ss.MarkovChain.fit([], states="ab"), "learn from"),
        (lambda: ss.MarkovChain.fit("aab", absorbing="a"), "learn from"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("size", [3, 16, 37])
@pytest.mark.parametrize(
    ("wrong", "message"), [(np.nan, "finite"), (np.inf, "finite"), (-0.5, "negative"), (2, "sums")]
)
def test_a_wrong_entry_is_found_in_any_column(form, size, wrong, message):
    for column in range(size):
        matrix = np.full((size, size), 1 / size)
        matrix[-1, column] = wrong
        if wrong < 0:
            matrix[-1, column - 1] += 1 / size - wrong
        with pytest.raises(ss.InputError, match=message):
            ss.MarkovChain(form(matrix))


def test_a_zero_is_no_transition_wherever_it_stands():
    for column in range(37):
        matrix = np.full((37, 37), 1 / 36)
        matrix[:, column] = 0
        assert not ss.MarkovChain(matrix).is_irreducible
    stored = sparse.csr_array(([1.0, 0.0, 0.5, 0.5], [0, 1, 0, 1], [0, 2, 4]))
    assert not ss.MarkovChain(stored).is_irreducible


@pytest.mark.parametrize("order", [1, 2])
def test_a_fitted_chain_cannot_be_changed(order):
    chain = ss.MarkovChain.fit("abaabbab", order=order)
    assert not any(array.flags.writeable for array in (chain.transitions, chain.counts, chain.initial))
    for name in ("states", "symbols", "transitions", "initial", "report"):
        with pytest.raises(AttributeError):
            setattr(chain, name, None)
    with pytest.raises(ss.InputError, match="smoothing is 1e\\+308"):
        ss.MarkovChain.fit("abaabbab", order=order, smoothing=1e308)
