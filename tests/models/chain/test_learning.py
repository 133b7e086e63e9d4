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


def test_an_end_state_and_transitions_out_of_an_absorbing_one():
    fitted = ss.MarkovChain.fit(ss.Sequences(["ab", "a", "aba"]), absorbing=["b"], end="gone")
    assert_allclose(fitted.transitions, [[0, 1 / 2, 1 / 2], [0, 1, 0], [0, 0, 1]])
    assert "1 transition out of" in fitted.report.notes[0]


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
@pytest.mark.parametrize("copies", [1, 10])
def test_the_probabilities_of_all_paths_sum_to_one(order, smoothing, copies):
    fitted = ss.MarkovChain.fit(ss.Sequences(["abcabbca", "bcd", "aacb"] * copies), order=order, smoothing=smoothing)
    paths = np.array(list(itertools.product("abcd", repeat=5)))
    chances = np.exp(fitted.log_likelihoods(ss.Sequences(paths)))
    assert chances.sum() == approx(1)
    matching = (paths[:, 1] == "b") & (paths[:, 4] == "a")
    assert np.exp(fitted.log_likelihood([None, "b", None, None, "a"])) == approx(chances[matching].sum())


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
        (lambda: ss.MarkovChain.fit(["a"]), "no transition"),
        (lambda: ss.BirthDeath(0.7, 0.7), "sum to 1 at most"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


def from_the_start(chain):
    """Each outcome's probability, and the mean number of steps."""
    found = chain.absorption()
    shares = dict(zip(found.end_names(), chain.initial @ found.probabilities, strict=True))
    return shares, chain.initial @ found.times


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_c6_a_start_has_counts_of_its_own(order, tmp_path):
    visits = ss.Sequences([["home", "lost"]] * 90 + [["ad", "home", "buy"]] * 10)
    ss.save(ss.MarkovChain.fit(visits, order=order), tmp_path / "m.toml")
    fitted = ss.load(tmp_path / "m.toml")
    assert from_the_start(fitted) == (approx({"buy": 0.1, "lost": 0.9}), approx(1.1))
    assert fitted.log_likelihood(visits) == approx(fitted.report.log_likelihood)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("count", [4, 300])
@pytest.mark.parametrize("seed", range(3))
def test_a_fit_reproduces_its_own_outcomes_and_mean_length(order, count, seed):
    rng = np.random.default_rng(seed)
    paths = [list(rng.choice(list("abcd"), rng.integers(1, 7), p=[0.6, 0.2, 0.1, 0.1])) for _ in range(count)]
    # The outcome hangs on the first step, which no short memory can see.
    won = np.array([path[0] == "a" for path in paths])
    paths = [[*path, "won"] if wins else path for path, wins in zip(paths, won, strict=True)]
    fitted = ss.MarkovChain.fit(ss.Sequences(paths), "won", states=[*"abcd", "won"], order=order, end="lost")
    shares, steps = from_the_start(fitted)
    assert shares == approx({"won": won.mean(), "lost": 1 - won.mean()})
    assert steps == approx(np.mean([len(path) for path in paths]) - won.mean())


@pytest.mark.parametrize("order", [1, 2])
def test_a_case_is_followed_to_its_first_absorbing_state(order):
    visits = ss.Sequences([["home", "buy", "thanks", "home"]] * 40 + [["home"]] * 60)
    fitted = ss.MarkovChain.fit(visits, absorbing="buy", end="left", order=order)
    assert from_the_start(fitted)[0] == approx({"buy": 0.4, "left": 0.6})
    assert "80 steps left out" in fitted.report.notes[0]


def test_a_run_that_was_never_seen_leans_on_all_the_data_and_not_on_the_starts():
    visits = ss.Sequences([["home", "lost"]] * 90 + [["ad", "home", "buy"]] * 10 + [["mail", "lost"]] * 2)
    fitted = ss.MarkovChain.fit(visits, order=2)
    buy = fitted.symbols.index("buy")
    for path, chance in ((["home"], 0), (["ad", "home"], 1), (["mail", "home"], 0.1), ([None, "home"], 0.1)):
        assert fitted.forecast(path, 1).probabilities[0, buy] == approx(chance)
    smoothed = ss.MarkovChain.fit(visits, order=2, smoothing=1e-6)
    after_mail = smoothed.log_likelihood(["mail", "home", "buy"]) - smoothed.log_likelihood(["mail", "home"])
    assert np.exp(after_mail) == approx(0.1, rel=1e-4)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_one_series_does_not_fix_how_new_data_starts(order):
    fitted = ss.MarkovChain.fit(WEATHER.sample(5000, seed=0), order=order)
    for start in itertools.product(WEATHER.states, repeat=3):
        true = WEATHER.log_likelihood(start)
        assert fitted.log_likelihood(start) - fitted.log_likelihood(start[:1]) == approx(true, abs=0.25)
    assert fitted.initial[:2].min() > 0.1


@pytest.mark.parametrize("copies", [1, 15])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_an_end_state_that_repeats_absorbs_at_any_order(order, copies):
    loans = ss.Sequences([list("aWWWW"), list("aaLLL")] * copies)
    fitted = ss.MarkovChain.fit(loans, order=order)
    assert from_the_start(fitted) == (approx({"L": 0.5, "W": 0.5}), approx(1.5))
    assert "only ever followed by itself, so taken as absorbing: 'L', 'W'" in fitted.report.notes
    assert fitted.log_likelihood(loans) == approx(fitted.report.log_likelihood)


@pytest.mark.parametrize("order", [1, 2])
def test_smoothing_treats_an_end_state_alike_whether_or_not_it_repeats(order):
    once = ss.MarkovChain.fit(ss.Sequences(["aW", "aaL"] * 15), order=order, smoothing=0.5)
    repeated = ss.MarkovChain.fit(ss.Sequences(["aWWWW", "aaLLL"] * 15), order=order, smoothing=0.5)
    assert_allclose(repeated.transitions, once.transitions)
    assert ss.MarkovChain.fit("abababcc", order=order, smoothing=0.5).log_likelihood("cca") > -np.inf


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("bought", [["buy"], ["buy", "buy", "buy"]])
def test_an_end_state_does_not_hide_the_states_that_absorb(order, bought):
    visits = ss.Sequences([["a", "b", *bought]] * 10 + [["a", "b"]] * 20)
    fitted = ss.MarkovChain.fit(visits, end="left", order=order)
    assert from_the_start(fitted) == (approx({"buy": 1 / 3, "left": 2 / 3}), approx(2))
    written_out = ss.Sequences([["a", "b", *bought]] * 10 + [["a", "b", "left"]] * 20)
    assert fitted.report.steps == len(written_out.steps)
    assert fitted.report.log_likelihood == approx(10 * np.log(1 / 3) + 20 * np.log(2 / 3))


def test_named_outcomes_and_an_end_state_gain_only_a_state_that_repeats():
    loans = ss.Sequences(["aW", "aLLL", "ab", "aa"] * 10)
    fitted = ss.MarkovChain.fit(loans, absorbing="W", end="open")
    assert from_the_start(fitted)[0] == approx({"W": 1 / 4, "L": 1 / 4, "open": 1 / 2})
