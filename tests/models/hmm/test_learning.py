import numpy as np
import pytest
from hmm_cases import random_hmm
from numpy.testing import assert_allclose

import sepset as ss


def test_counting_gives_the_fractions():
    x, y = ss.Sequences(["aab", "bb"]), ss.Sequences([["u", "u", "v"], ["v", "u"]])
    plain, smoothed = ss.HMM.fit(x, labels=y), ss.HMM.fit(x, labels=y, smoothing=1)
    assert (plain.states, plain.emissions.symbols, plain.report.iterations) == (("u", "v"), ("a", "b"), 0)
    assert_allclose(plain.transitions, [[1 / 2, 1 / 2], [1, 0]])
    assert_allclose(plain.emissions.table, [[2 / 3, 1 / 3], [0, 1]])
    assert plain.report.log_likelihood == pytest.approx(plain.log_joint(x, y))
    assert_allclose(smoothed.transitions, [[1 / 2, 1 / 2], [2 / 3, 1 / 3]])
    assert_allclose(smoothed.emissions.table, [[3 / 5, 2 / 5], [1 / 4, 3 / 4]])


def test_counting_keeps_precision_for_states_far_apart():
    noise, labels = np.random.default_rng(0).normal(size=100), np.arange(100) % 2
    fitted = ss.HMM.fit(noise + 1e9 * labels, labels=labels)
    assert_allclose(fitted.emissions.variances, [noise[::2].var(), noise[1::2].var()], rtol=1e-6)


def test_a_few_labels_name_the_states():
    truth = ss.HMM([1, 0, 0], 0.85 * np.eye(3) + 0.05, ss.Gaussian([5, -5, 0], 1), ["z", "y", "x"])
    values, states = truth.sample(600, seed=0)
    labels = np.where((np.arange(600) % 40 == 0) & (states != "x"), states, None)
    fitted = ss.HMM.fit(values, ["z", "y", "x"], labels=labels)
    assert (fitted.decode(values).states == states).mean() > 0.98
    assert ss.HMM.fit(values, 3, labels=labels).states == ("y", "z", 0)


@pytest.mark.parametrize("kind", ["few symbols", "poisson", "diagonal", "full", "shared"])
def test_iterations_match_hmmlearn(kind):
    hmm = pytest.importorskip("hmmlearn.hmm")
    rng = np.random.default_rng(0)
    start = random_hmm(kind, 3, rng)
    data = start.sample([150, 90], seed=0).values
    emissions, common = start.emissions, {"n_iter": 4, "tol": -np.inf, "init_params": ""}
    if kind == "few symbols":
        peer = hmm.CategoricalHMM(3, **common)
        peer.emissionprob_ = emissions.table
    elif kind == "poisson":
        peer = hmm.PoissonHMM(3, **common)
        peer.lambdas_ = emissions.rates
    else:
        form = {"diagonal": "diag", "shared": "tied"}.get(kind, kind)
        peer = hmm.GaussianHMM(3, form, covars_prior=0, covars_weight=0, **common)
        peer.means_, peer.covars_ = emissions.means, emissions.variances if form == "diag" else emissions.covariances
    peer.startprob_, peer.transmat_ = start.initial, start.transitions
    x = emissions.encode(data.steps.reshape(240, -1))
    peer.fit(x.astype(int) if kind in ("few symbols", "poisson") else x, data.lengths)
    ours = start.refit(data, max_iter=4, tol=None)
    assert_allclose(ours.report.history[:4], list(peer.monitor_.history), rtol=1e-8)
    assert_allclose(ours.transitions, peer.transmat_, atol=1e-7)


def test_zeros_and_frozen_parameters_hold():
    start = ss.HMM([1, 0], [[0.5, 0.5], [0, 1]], ss.Categorical([[0.5, 0.5, 0], [0.2, 0.3, 0.5]]), ["b", "a"])
    data = ss.Sequences([[0, 0, 1, 2, 2], [1, 0, 2, 1]])
    fitted = start.refit(data, smoothing=1)
    assert fitted.states == ("b", "a")
    assert fitted.initial[1] == fitted.transitions[1, 0] == fitted.emissions.table[0, 2] == 0
    held = start.refit(data, freeze=["transitions"])
    assert (held.transitions == start.transitions).all()
    assert (held.emissions.table != start.emissions.table).any()
    with pytest.raises(ss.InputError, match="did you mean 'transitions'"):
        start.refit(data, freeze=["transition"])


def test_states_come_back_in_one_order_and_threads_change_no_bit(monkeypatch):
    data = random_hmm("gaussian", 3, np.random.default_rng(3)).sample([300] * 200, seed=0).values
    fits = []
    for threads, seed in ("1", 0), ("3", 0), ("2", 1):
        monkeypatch.setenv("SEPSET_THREADS", threads)
        fits.append(ss.HMM.fit(data, 3, seed=seed, restarts=3))
    assert fits[0].report == fits[1].report
    assert (np.diff(fits[0].emissions.means) > 0).all()
    assert_allclose(fits[2].emissions.means, fits[0].emissions.means, atol=0.03)


def test_starts_tried_on_a_sample_leave_a_rare_symbol_possible():
    x = (
        ss.HMM([0.5, 0.5], [[0.99, 0.01], [0.01, 0.99]], ss.Categorical([[0.9, 0.1], [0.1, 0.9]]))
        .sample(300_000, 0)
        .values
    )
    x[2000] = 2
    fitted = ss.HMM.fit(x, 2, emissions="categorical", restarts=2)
    assert fitted.report.converged
    assert_allclose(fitted.emissions.table[:, :2], [[0.9, 0.1], [0.1, 0.9]], atol=0.01)


def test_the_callback_sees_each_iteration():
    seen = []
    fitted = random_hmm("gaussian", 2, np.random.default_rng(0)).refit(
        [0, 1, 5, 3.0], max_iter=3, tol=None, callback=seen.append
    )
    assert [step.objective for step in seen] == list(fitted.report.history)
    assert fitted.report.reason == "stopped at the limit of 3 iterations"


class Exponential(ss.Emission):
    def __init__(self, means):
        self.means, self.n_states = np.asarray(means, float), len(means)

    def log_density(self, x):
        return -x / self.means - np.log(self.means)

    def statistics(self, x, weights):
        return np.stack([weights.sum(axis=0), x[:, 0] @ weights])

    def reestimate(self, statistics, settings):
        return Exponential(np.divide(statistics[1], statistics[0], out=self.means.copy(), where=statistics[0] > 0))

    def sample(self, states, rng):
        return rng.exponential(self.means[states])[:, None]


def test_a_users_own_emission_fits_and_is_not_saved(tmp_path):
    x = ss.HMM([1, 0], [[0.95, 0.05], [0.05, 0.95]], Exponential([1, 20])).sample(3000, seed=0).values
    fitted = ss.HMM.fit(x, 2, emissions=Exponential([1, 1]))
    assert_allclose(np.sort(fitted.emissions.means), [1, 20], rtol=0.1)
    with pytest.raises(ss.InputError, match="Exponential emission cannot be saved"):
        ss.save(fitted, tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no data"),
        ([None, None], {}, "blank"),
        ([1.0, 2.0], {"states": 3}, "3 states cannot be learned from 2 steps"),
        ([1.0, np.inf, 2.0], {}, "index 1: the value is inf"),
        ([1.0] * 20 + ["n/a"], {}, "index 20: 'n/a' is not a number"),
        ([1, 2.5, 3], {"emissions": "poisson"}, "2.5 is not a count"),
        ([1, 2, 3], {"emissions": "poison"}, "did you mean 'poisson'"),
        ([1, 2, 3], {"states": 0}, "from 1 up"),
        ([1, 2, 3], {"states": 10**6}, "the limit is 4,096"),
        ([1, 2, 3], {"labels": ["a", "b"]}, "3 steps"),
        ([1, 2, 3], {"labels": ["a", "b", "c"], "states": 2}, "the labels name 3 states"),
        ([1e200, 2, 3], {}, "too large"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.HMM.fit(x, **options)
