"""Every query that takes a ratio, against enumeration in logs, on models whose products underflow.

The chain's are in `models/chain/test_underflow.py`.
"""

import itertools

import numpy as np
import pytest
from factor_cases import log_joint, random_network, summed
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from scipy.special import logsumexp, softmax

import sepset as ss

# Products of these reach the subnormal range, and then pass it.
SPREADS = pytest.mark.parametrize("spread", [100, 180, 400])


def assert_close(found, wanted):
    assert_allclose(found, wanted, rtol=1e-8, atol=1e-100)


@SPREADS
@pytest.mark.parametrize("as_field", [False, True])
def test_networks_and_fields(spread, as_field):
    rng = np.random.default_rng(spread)
    underflowed = 0
    for _ in range(25):
        net = random_network(rng, 8, zeros=0, spread=spread)
        model = net.to_mrf() if as_field else net
        chances = summed(log_joint(net), list(range(3, 8)))
        unlikeliest = np.unravel_index(chances.argmin(), chances.shape)
        evidence = dict(zip(range(3, 8), map(int, unlikeliest), strict=True))
        logs = log_joint(net, evidence)
        total = logsumexp(logs)
        underflowed += total < -708
        posterior = softmax(summed(logs, [0]))

        assert model.log_evidence(evidence) == approx(total, abs=1e-8)
        assert_close(model.marginals(None, evidence).vector(0), posterior)
        assert_close(model.joint([0, 1], evidence).probabilities, softmax(summed(logs, [0, 1])))
        assert model.most_probable(None, evidence).log_posterior == approx(logs.max() - total, abs=1e-8)
        assert model.most_probable([0], evidence).log_posterior == approx(np.log(posterior.max()), abs=1e-8)
        rows = {v: [state] * 9 for v, state in evidence.items()}
        assert_close(model.predict_proba(rows, 0), [posterior] * 9)
        assert model.log_likelihoods(rows) == approx([total] * 9, abs=1e-8)
        assert posterior[model.sample(1, 0, evidence)["0"][0]] > 1e-6
        if not as_field:
            assert net.fill(rows)["p_0"][0] == approx(posterior.max())
    assert underflowed >= 3


def faint_rows(rng, shape, spread):
    return softmax(np.maximum(rng.normal(size=shape) * spread, -300).clip(max=300), axis=-1)


@SPREADS
def test_hidden_markov_models(spread):
    rng = np.random.default_rng(spread)
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    states = np.eye(3, dtype=bool)[paths]  # (paths, steps, states)

    def by_state(logs, step):
        return softmax(logsumexp(np.where(states[:, step], logs[:, None], -np.inf), axis=0))

    for _ in range(15):
        means = rng.normal(size=3) * np.sqrt(spread)
        model = ss.HMM(faint_rows(rng, 3, spread), faint_rows(rng, (3, 3), spread), ss.Gaussian(means, 1))
        x = rng.choice(means, 5) + rng.normal(size=5)
        chain = np.log(model.initial)[paths[:, 0]] + np.log(model.transitions)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        so_far = chain[:, None] + stats.norm.logpdf(x, means[paths]).cumsum(axis=1)
        logs = so_far[:, -1]

        assert_close(model.smooth(x), [by_state(logs, t) for t in range(5)])
        assert_close(model.filter(x), [by_state(so_far[:, t], t) for t in range(5)])
        assert_close(model.predicted(x)[1:], [by_state(so_far[:, t - 1], t) for t in range(1, 5)])
        assert_close(model.forecast(x[:4], 1).probabilities[0], by_state(so_far[:, 3], 4))
        assert_close(model.pair_marginals(x)[1], softmax(summed(logs.reshape([3] * 5), [1, 2])))
        assert model.decode(x).log_posterior == approx(logs.max() - logsumexp(logs), abs=1e-8)
        live = model.stream(lag=2)
        assert_close([live.update(value) for value in x][-1].lagged, by_state(logs, 2))

        rival = ss.HMM([1], [[1]], ss.Gaussian([x.mean()], 1))
        odds = [logsumexp(logs), stats.norm.logpdf(x, x.mean()).sum()]
        assert_close(ss.HMMClassifier({"a": model, "b": rival}).predict_proba(x)[0], softmax(odds))


@SPREADS
def test_conditional_random_fields(spread):
    rng = np.random.default_rng(spread)
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    for _ in range(15):
        scores, moves = rng.normal(size=(5, 3)) * 2 * spread, rng.normal(size=(3, 3)) * 2 * spread
        crf = ss.CRF.from_weights(range(3), dict(np.ndenumerate(scores)), dict(np.ndenumerate(moves)))
        logs = scores[np.arange(5), paths].sum(axis=1) + moves[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        table = logs.reshape([3] * 5)
        assert_close(crf.smooth(np.eye(5)), [softmax(summed(table, [t])) for t in range(5)])
        assert_close(crf.smooth(np.eye(5), fixed=[None, 2, None, None, None])[2], softmax(summed(table[:, 2], [1])))
        assert crf.log_likelihood(np.eye(5), paths[7]) == approx(logs[7] - logsumexp(logs), abs=1e-8)
        assert crf.best_paths(np.eye(5), 3)[2].log_posterior == approx(np.sort(logs)[-3] - logsumexp(logs), abs=1e-8)


@pytest.mark.parametrize("scale", [1e-290, 1e290])
def test_ranks_do_not_depend_on_the_size_of_the_weights(scale):
    def ranks(size):
        graph = ss.LinkGraph([0, 0, 0, 1, 2], [1, 2, 2, 2, 0], weights=np.full(5, size))
        return ss.pagerank(graph, personalization={0: size, 1: size}).to_frame()

    assert_allclose(ranks(scale).to_numpy(), ranks(1.0).to_numpy())
