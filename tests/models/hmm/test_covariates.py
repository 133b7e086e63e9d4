"""Transitions that follow covariates."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import log_softmax

import sepset as ss
from sepset.engines.trellis import dispatch

pytestmark = pytest.mark.usefixtures("on_each_back_end")

LEFT_RIGHT = [1, 0], [[0.9, 0.1], [0, 1]]
COPIES = 20


@pytest.fixture(params=["in turn", "side by side"])
def on_each_back_end(request, monkeypatch):
    monkeypatch.setattr(dispatch, "varying_runs_in_turn", lambda batch: request.param == "in turn")


def driven(initial, transitions, emissions):
    """Its covariate moves both logits of a row alike, and so changes nothing."""
    return ss.HMM(initial, transitions, emissions, effects=ss.TransitionEffects(np.full((2, 2, 1), 0.7)))


def with_covariate(x, copies=COPIES):
    z = np.random.default_rng(0).normal(size=len(x) * copies)
    return ss.Sequences(np.column_stack([np.tile(x, copies), z]), [len(x)] * copies)


@pytest.mark.parametrize("zeros", [600, 6000])
def test_a_path_that_underflows_is_the_only_one(zeros):
    hmm = driven([1, 0], [[0.5, 0.5], [0, 1]], ss.Categorical([[0.5, 0.5], [1, 0]]))
    data = with_covariate([0] * zeros + [1], 3)
    assert_allclose(hmm.log_likelihoods(data), (2 * zeros + 1) * math.log(0.5), rtol=1e-12)
    assert not hmm.decode(data).states.steps.any()
    assert (hmm.smooth(data).steps == [1, 0]).all()


def test_a_path_comes_back_from_underflow():
    hmm = driven(*LEFT_RIGHT, ss.Categorical([[0.99, 0.01], [0.01, 0.99]]))
    data = with_covariate([0] + [1] * 200 + [0] * 400, 5)
    assert_allclose(hmm.log_likelihoods(data), -988.279396839498, rtol=1e-12)
    assert hmm.filter(data).steps[-1, 0] == approx(0.998866213152, abs=1e-11)
    assert hmm.smooth(data).steps[-1, 0] == approx(0.998866213152, abs=1e-11)


def test_one_step_underflows():
    hmm = driven(*LEFT_RIGHT, ss.Gaussian([0, 40], 1))
    assert_allclose(hmm.log_likelihoods(with_covariate([0, 40, 0, 0])), -803.991835679792, rtol=1e-12)


def test_an_outlier_costs_later_steps_no_precision():
    hmm = driven([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], ss.Gaussian([0, 3], 1))
    data = with_covariate([0, 10000, 0])
    assert_allclose(hmm.log_likelihoods(data), -49970012.3645472, rtol=1e-14)
    assert hmm.smooth(data).steps[-1, 0] == approx(0.909106637591, abs=1e-11)


@pytest.mark.parametrize("query", ["decode", "smooth", "filter", "pair_marginals", "refit"])
def test_impossible_data(query):
    hmm = driven([0.5, 0.5], np.full((2, 2), 0.5), ss.Categorical([[1, 0], [1, 0]]))
    data = with_covariate([0, 1, 0])
    assert hmm.log_likelihood(data) == -math.inf
    with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
        getattr(hmm, query)(data)


@pytest.mark.parametrize("states", [2, 4, 7])
@pytest.mark.parametrize("is_few_valued", [False, True])
def test_em_climbs_to_where_the_gradient_vanishes(states, is_few_valued):
    rng = np.random.default_rng(states)
    lengths = [300] * 30
    z = rng.integers(-1, 2, (9000, 2)) * 1.0 if is_few_valued else rng.normal(size=(9000, 2))
    matrix = 0.5 * np.eye(states) + 0.5 / states
    parameters = np.full(states, 1 / states), matrix, ss.Gaussian(4.0 * np.arange(states), 1)
    truth = ss.HMM(*parameters, effects=ss.TransitionEffects(rng.normal(size=(states, states, 2))))
    data = truth.sample(lengths, covariates=z, seed=0).values
    start = ss.HMM(*parameters, effects=ss.TransitionEffects(np.zeros((states, states, 2))))
    assert np.diff(start.refit(data, max_iter=20, tol=None).report.history).min() > -1e-7

    fitted = start.refit(data, tol=1e-13)
    assert fitted.report.log_likelihood > truth.log_likelihood(data)
    xi = fitted.pair_marginals(data).steps
    entered = np.delete(z, np.arange(0, 9000, 300), axis=0)
    logits = np.log(fitted.transitions) + np.einsum("ijc,tc->tij", fitted.effects.slopes, entered)
    residuals = xi - xi.sum(axis=2, keepdims=True) * np.exp(log_softmax(logits, axis=2))
    assert np.abs(np.einsum("tij,tc->ijc", residuals, entered)).max() < 0.01


def test_covariates_that_are_far_out_neither_overflow_nor_lose_a_path():
    effects = ss.TransitionEffects([[[0], [1]], [[0], [0]]])
    hmm = ss.HMM([1, 0], [[0.5, 0.5], [0, 1]], ss.Categorical([[1, 0], [0, 1]]), effects=effects)
    z = np.tile([0, 150, -3, 1e4, 700, 130], 40)
    stays = -np.logaddexp(0, z[1:]).sum()
    data = np.column_stack([np.zeros(len(z)), z])
    assert hmm.log_likelihood(data) == approx(stays, rel=1e-13)
    assert hmm.decode(data).log_score == approx(stays, rel=1e-13)
