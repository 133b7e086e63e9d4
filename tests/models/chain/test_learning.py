import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import sepset as ss

WEATHER = ss.MarkovChain([[0.8, 0.2], [0.4, 0.6]], ["rain", "sun"])


def test_a_state_last_seen_once_takes_the_overall_frequencies():
    fitted = ss.MarkovChain.fit("aabac")
    assert_allclose(fitted.transitions[2], [1 / 2, 1 / 4, 1 / 4])
    assert "overall frequencies of next states: 'c'" in fitted.report.notes[0]
    assert ss.MarkovChain.fit("aabac", absorbing="c").transitions[2].tolist() == [0, 0, 1]


def test_an_end_state_and_moves_out_of_an_absorbing_one():
    fitted = ss.MarkovChain.fit(ss.Sequences(["ab", "a", "aba"]), absorbing=["b"], end="gone")
    assert_allclose(fitted.transitions, [[0, 1 / 2, 1 / 2], [0, 1, 0], [0, 0, 1]])
    assert "1 move out of" in fitted.report.notes[0]


def test_smoothing_and_missing_steps():
    fitted = ss.MarkovChain.fit(["a", "a", None, "b", "a"], smoothing=1)
    assert_allclose(fitted.transitions, [[2 / 3, 1 / 3], [2 / 3, 1 / 3]])
    assert fitted.counts.tolist() == [[1, 0], [1, 0]]
    assert "1 step missing" in fitted.report.notes[0]


def test_intervals_are_wilsons():
    found = ss.MarkovChain.fit("aaabaabbbacab").intervals(0.9)
    for source, count, low, high in zip(found.sources, found.counts, found.low, found.high, strict=True):
        total = found.counts[found.sources == source].sum()
        assert (low, high) == approx(tuple(stats.binomtest(count, total).proportion_ci(0.9, "wilson")))


def parity(steps, seed):
    """Each step is the sum of the two before it, nine times in ten. No single step tells anything."""
    bits, flips = [0, 1], np.random.default_rng(seed).random(steps) < 0.1
    for flip in flips:
        bits.append(bits[-1] ^ bits[-2] ^ int(flip))
    return bits


def test_a_second_order_is_found_and_fitted(tmp_path):
    bits = parity(5000, 0)
    assert not ss.MarkovChain.test_order(bits).enough
    assert ss.MarkovChain.test_order(bits, 2).enough
    ss.save(ss.MarkovChain.fit(bits, order=2), tmp_path / "m.toml")
    fitted = ss.load(tmp_path / "m.toml")
    assert (fitted.order, fitted.symbols, fitted.states[2]) == (2, (0, 1), "0 > 0")
    assert fitted.log_likelihood(bits) == approx(fitted.report.log_likelihood)
    assert fitted.forecast([1, 0, 1], 1).probabilities[0, 1] == approx(0.9, abs=0.02)
    assert not ss.MarkovChain.test_order(fitted.sample(2000, seed=0)).enough


@pytest.mark.parametrize("smoothing", [0, 0.5])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_probabilities_of_all_paths_sum_to_one(order, smoothing):
    fitted = ss.MarkovChain.fit(ss.Sequences(["abcabbca", "bcd", "aacb"]), order=order, smoothing=smoothing)
    paths = np.array(list(itertools.product("abcd", repeat=5)))
    chances = np.exp(fitted.log_likelihoods(ss.Sequences(paths)))
    assert chances.sum() == approx(1)
    matching = (paths[:, 1] == "b") & (paths[:, 4] == "a")
    assert np.exp(fitted.log_likelihood([None, "b", None, None, "a"])) == approx(chances[matching].sum())


def test_the_order_test_holds_its_level_and_matches_scipy():
    p_values = [ss.MarkovChain.test_order(WEATHER.sample(400, seed)).p_value for seed in range(300)]
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.09
    path = (WEATHER.sample(400, 0) == "sun").astype(int)
    triples = np.bincount(4 * path[1:-1] + 2 * path[:-2] + path[2:]).reshape(2, 2, 2)
    expected = sum(stats.chi2_contingency(table, correction=False).statistic for table in triples)
    assert ss.MarkovChain.test_order(path).statistic == approx(expected)


def test_a_large_fit_is_sparse_and_comes_back_from_a_file(tmp_path):
    path = np.random.default_rng(0).integers(3000, size=20_000)
    fitted = ss.MarkovChain.fit(path)
    ss.save(fitted, tmp_path / "m.json.gz")
    back = ss.load(tmp_path / "m.json.gz")
    assert (back.transitions != fitted.transitions).nnz == (back.counts != fitted.counts).nnz == 0
    assert back.log_likelihood(path) == approx(fitted.report.log_likelihood)
    assert "commonest" in str(back)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.MarkovChain([[0.8, 0.4], [0.2, 0.6]]), "transposed"),
        (lambda: ss.MarkovChain([[0.8, 0.1], [0.5, 0.5]], "ab"), "row of state 'a' sums to 0.9"),
        (lambda: ss.MarkovChain([[1.5, -0.5], [0, 1]], "ab"), "from 'a' to 'b' is -0.5"),
        (lambda: ss.MarkovChain([[0.5, 0.5]]), "square"),
        (lambda: WEATHER.hitting_times(["snu"]), "did you mean 'sun'"),
        (lambda: WEATHER.distribution(3), "a start is needed"),
        (lambda: WEATHER.log_likelihood([["sun", "sun"], ["rain", "sun"]]), "Sequences"),
        (lambda: ss.MarkovChain.fit(["a"]), "no move"),
        (lambda: ss.BirthDeath(0.7, 0.7), "sum to 1 at most"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()
