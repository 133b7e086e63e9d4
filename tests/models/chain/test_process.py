"""A chain of higher order answers for its symbols, and not for the histories that it is held in."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss

WEATHER = ss.MarkovChain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"])


def at_order_two(chain):
    """The same process, written out by hand over histories."""
    symbols = chain.states
    histories = [(symbol,) for symbol in symbols]
    for first, second in itertools.product(range(len(symbols)), repeat=2):
        if chain.transitions[first, second]:
            histories.append((symbols[first], symbols[second]))
    matrix = np.zeros((len(histories), len(histories)))
    for row, history in enumerate(histories):
        for symbol, probability in zip(symbols, chain.transitions[symbols.index(history[-1])], strict=True):
            if probability:
                matrix[row, histories.index((history[-1], symbol))] = probability
    return ss.MarkovChain(matrix, [" > ".join(history) for history in histories], histories=histories)


@pytest.mark.parametrize("seed", range(60))
def test_a_first_order_process_gives_the_same_answers_at_order_two(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random((4, 4)) * (rng.random((4, 4)) < rng.choice([0.1, 0.3, 0.7]))
    weights[range(4), rng.integers(4, size=4)] += 0.5
    if seed % 5 == 0:
        weights += weights.T
    plain = ss.MarkovChain(weights / weights.sum(axis=1, keepdims=True), "abcd")
    held = at_order_two(plain)

    assert held.classes() == plain.classes()
    for fact in ("is_irreducible", "is_ergodic", "is_reversible"):
        assert getattr(held, fact) == getattr(plain, fact)
    assert held.first_positive_power() == plain.first_positive_power()
    assert_allclose(held.stationary_distributions(by_symbol=True), plain.stationary_distributions())
    assert_allclose(held.return_times(by_symbol=True), plain.return_times())
    assert_allclose(held.limit("a", average=True, by_symbol=True), plain.limit("a", average=True))
    assert_allclose(held.expected_visits(by_symbol=True)[:4], plain.expected_visits())
    assert held.absorption().ends == plain.absorption().ends
    assert_allclose(held.absorption().probabilities[:4], plain.absorption().probabilities)
    assert_allclose(held.absorption().times[:4], plain.absorption().times)
    if plain.is_ergodic:
        assert held.mixing(0.01).steps == plain.mixing(0.01).steps
        assert held.mixing().gap == approx(plain.mixing().gap, abs=1e-6)


@pytest.mark.parametrize("order", [2, 3])
def test_one_series_is_described_as_the_ergodic_process_that_it_is(order):
    days = WEATHER.sample(500, seed=0)
    fitted = ss.MarkovChain.fit(days, order=order)
    assert fitted.is_ergodic
    assert fitted.symbols == ("rain", "sun")
    assert fitted.stationary(by_symbol=True) == approx([np.mean(days == "rain"), np.mean(days == "sun")], abs=0.01)
    assert fitted.stationary(by_symbol=True) == approx(fitted.forecast(days, 200).probabilities[-1])
    assert fitted.stationary() @ fitted.transitions == approx(fitted.stationary())
    assert fitted.return_times() == approx(fitted.as_first_order().return_times())

    shown = str(fitted)
    assert "It is ergodic" in shown and "spectral gap" in shown
    assert "transient" not in shown and "ends in" not in shown
    assert f"{fitted.stationary(by_symbol=True)[0]:.4f}" in shown.split("Stationary")[1]


def test_the_period_and_the_direction_are_those_of_the_process():
    fitted = ss.MarkovChain.fit("aab" * 30, order=2)
    assert [(each.states, each.period) for each in fitted.classes()] == [(("a", "b"), 3)]
    assert fitted.is_reversible
    # Each run of up to three symbols is as common as its reverse, but "aaba" occurs and "abaa" does not.
    assert not ss.MarkovChain.fit("aababb" * 30, order=3).is_reversible
    with pytest.raises(ss.InputError, match="order 1"):
        fitted.reversed()


def test_recurrent_classes_may_share_a_symbol():
    fitted = ss.MarkovChain.fit(ss.Sequences(["saaaaaa", "sababab"] * 10), order=2)
    assert [(each.states, each.recurrent) for each in fitted.classes()] == [
        (("a",), True),
        (("a", "b"), True),
        (("s",), False),
    ]
    assert_allclose(fitted.stationary_distributions(by_symbol=True), [[1, 0, 0], [0.5, 0.5, 0]])
    assert_allclose(fitted.return_times(by_symbol=True), [np.nan, 2, np.inf])
    assert_allclose(fitted.initial @ fitted.absorption().probabilities, [0.5, 0.5])
    assert "Where it ends" in str(fitted)
