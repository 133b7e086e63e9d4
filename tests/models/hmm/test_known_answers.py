"""Values from textbooks, exact fractions and 60-digit arithmetic. H1 to H13 are inputs that break plain methods."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss

LEFT_RIGHT = [1, 0], [[0.9, 0.1], [0, 1]]
M = ss.HMM([0.5, 0.5], [[0.75, 0.25], [0.25, 0.75]], ss.Categorical([[0.8, 0.2], [0.2, 0.8]]))


def uniform(emissions):
    count = emissions.n_states
    return ss.HMM(np.full(count, 1 / count), np.full((count, count), 1 / count), emissions)


def test_boxes_and_balls(examples):
    boxes, seen = ss.load(examples / "boxes.toml"), ["red", "white", "red"]
    alpha, beta = np.exp(boxes.log_forward(seen)), np.exp(boxes.log_backward(seen))
    assert math.exp(boxes.log_likelihood(seen)) == approx(0.130218)
    assert_allclose(alpha, [[0.1, 0.16, 0.28], [0.077, 0.1104, 0.0606], [0.04187, 0.035512, 0.052836]])
    assert_allclose(beta, [[0.2451, 0.2622, 0.2277], [0.54, 0.49, 0.57], [1, 1, 1]])
    assert_allclose((alpha * beta).sum(axis=1), 0.130218)
    path = boxes.decode(seen)
    assert path.states.tolist() == ["box 3"] * 3
    assert math.exp(path.log_score) == approx(0.0147)
    assert math.exp(path.log_posterior) == approx(0.0147 / 0.130218)
    assert boxes.decode(seen, "posterior").states.tolist() == ["box 3", "box 2", "box 3"]
    ends = [
        [math.exp(boxes.log_joint(seen, [a, b, c])) for a in boxes.states for b in boxes.states] for c in boxes.states
    ]
    assert_allclose(np.max(ends, axis=1), [0.00756, 0.01008, 0.0147])


def test_h1_a_path_that_underflows_is_the_only_one():
    hmm, x = ss.HMM([1, 0], [[0.5, 0.5], [0, 1]], ss.Categorical([[0.5, 0.5], [1, 0]])), [0] * 600 + [1]
    assert hmm.log_likelihood(x) == approx(-832.469763852494, abs=1e-9)
    assert not hmm.decode(x).states.any()
    assert (hmm.smooth(x) == [1, 0]).all()


def test_h2_a_path_comes_back_from_underflow():
    hmm, x = ss.HMM(*LEFT_RIGHT, ss.Categorical([[0.99, 0.01], [0.01, 0.99]])), [0] + [1] * 200 + [0] * 400
    assert hmm.log_likelihood(x) == approx(-988.279396839498, abs=1e-9)
    assert hmm.filter(x)[-1, 0] == approx(0.998866213152, abs=1e-11)
    assert hmm.smooth(x)[-1, 0] == approx(0.998866213152, abs=1e-11)


def test_h3_one_step_underflows():
    assert ss.HMM(*LEFT_RIGHT, ss.Gaussian([0, 40], 1)).log_likelihood([0, 40, 0, 0]) == approx(
        -803.991835679792, abs=1e-9
    )


def test_h4_an_outlier_costs_later_steps_no_precision():
    hmm, x = ss.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], ss.Gaussian([0, 3], 1)), [0, 10000, 0]
    assert hmm.log_likelihood(x) == approx(-49970012.3645472, abs=1e-6)
    assert hmm.smooth(x)[-1, 0] == approx(0.909106637591, abs=1e-11)


@pytest.mark.parametrize("query", ["decode", "smooth", "filter", "pair_marginals", "refit"])
def test_h5_impossible_data(query):
    hmm = uniform(ss.Categorical([[1, 0], [1, 0]]))
    assert hmm.log_likelihood([0, 1, 0]) == -math.inf
    with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
        getattr(hmm, query)([0, 1, 0])


def test_h6_missing_steps_and_a_negative_symbol():
    for blank in (None, math.nan):
        assert math.exp(M.log_likelihood([0, blank, 1])) == approx(91 / 400)
    with pytest.raises(ss.InputError, match="index 1: unknown symbol -1"):
        M.log_likelihood([0, -1, 1])
    assert math.exp(M.log_likelihood([0, -1, 1], unknown="missing")) == approx(91 / 400)


def test_h7_filtering_and_the_posterior_path():
    assert_allclose(M.filter([0, 1, 1])[:, 1], [1 / 5, 28 / 41, 388 / 455])
    assert math.exp(M.log_likelihood([0, 1, 1, 1]) - M.log_likelihood([0, 1, 1])) == approx(5513 / 9100)
    assert math.exp(M.decode([0, 1, 1], "posterior").log_score) == approx(6 / 125)


@pytest.mark.parametrize("rows", [np.zeros((2, 3), int), [[0, 1, 1], [1, 0, 0]], [[0, 1], [1]], [[0, 1, 1]]])
def test_h8_several_sequences_are_never_joined(rows):
    for call in (M.log_likelihood, lambda x: ss.HMM.fit(x, 2, emissions="categorical")):
        with pytest.raises(ss.InputError, match="Sequences"):
            call(rows)


@pytest.mark.parametrize("covariance", ["diagonal", "full", "shared"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (0.01, 0), (1e8, 0), (1, 1e9)])
def test_h9_a_fit_does_not_depend_on_units(scale, offset, covariance):
    x = np.arange(400) // 25 % 2 * 4 + np.random.default_rng(0).normal(size=400)
    plain, moved = (ss.HMM.fit(data, 2, covariance=covariance) for data in (x, x * scale + offset))
    assert (plain.decode(x).states == np.arange(400) // 25 % 2).mean() > 0.99
    assert (moved.decode(x * scale + offset).states == plain.decode(x).states).all()
    assert_allclose((moved.emissions.means - offset) / scale, plain.emissions.means, atol=1e-5)
    assert_allclose(moved.emissions.variances / scale**2, plain.emissions.variances, rtol=1e-5)
    assert moved.report.iterations == plain.report.iterations


def test_h10_an_unused_state():
    fitted = uniform(ss.Gaussian([0, 10, 1000], 1)).refit([-1, 1, -1, 1, 9, 11, 9, 11])
    assert_allclose(fitted.emissions.means, [0, 10, 1000], atol=1e-9)
    assert_allclose(fitted.emissions.variances, 1)
    assert fitted.report.log_likelihood == approx(-13.600849, abs=1e-6)
    assert "state 2 is unused" in fitted.report.notes[0]


def test_h11_a_state_that_is_never_left_keeps_a_distribution():
    fitted = ss.HMM([1, 0], np.full((2, 2), 0.5), ss.Categorical(np.eye(2))).refit([0, 0, 0, 1], freeze="emissions")
    assert_allclose(fitted.transitions, [[2 / 3, 1 / 3], [0.5, 0.5]])
    assert "state 1 has no step after it" in fitted.report.notes[0]


def test_h12_variances_about_frozen_means():
    fitted = uniform(ss.Gaussian([0, 10], 1)).refit([-1, 1, 8, 12], freeze=["means"], max_iter=1)
    assert fitted.emissions.means.tolist() == [0, 10]
    assert_allclose(fitted.emissions.variances, [1, 4])
    assert not fitted.report.converged


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("fault", ["constant", "outlier", "repeats", "copy"])
def test_h13_degenerate_data_gives_a_usable_model_and_a_note(fault, covariance):
    rng, regime = np.random.default_rng(0), np.arange(300) // 30 % 2
    x = regime * 5 + rng.normal(size=300)
    columns, note = {
        "constant": ({"x": x, "flat": np.full(300, 7.0)}, "'flat' is constant"),
        "outlier": ({"x": np.where(np.arange(300) == 100, 1e9, x)}, "collapsed onto one value of column 'x'"),
        "repeats": ({"x": np.where(regime, x, 0.0)}, "collapsed onto one value of column 'x'"),
        "copy": ({"x": x, "twice": 2 * x}, "line or plane" if covariance == "full" else None),
    }[fault]
    fitted = ss.HMM.fit(columns, 3 if fault == "outlier" else 2, covariance=covariance)
    assert fitted.report.converged
    assert fitted.log_likelihood(columns) == approx(fitted.report.log_likelihood)
    assert (fitted.decode(columns).states == regime).mean() > 0.97
    assert note in " ".join(fitted.report.notes) if note else not fitted.report.notes


@pytest.mark.parametrize(
    ("rates", "first", "best", "fitted_rates"),
    [
        ([10, 30], [413.27542, 343.76023, 343.13618], 341.87870, [15.421, 26.018]),
        ([10, 20, 30], [342.90781, 332.12143, 330.63689], 328.52748, [13.134, 19.713, 29.710]),
    ],
)
def test_earthquakes_match_zucchini_and_macdonald(public, rates, first, best, fitted_rates):
    counts, states = np.loadtxt(public("series/earthquakes.txt")), len(rates)
    start = ss.HMM(np.full(states, 1 / states), 0.1 + (1 - 0.1 * states) * np.eye(states), ss.Poisson(rates))
    assert_allclose(start.refit(counts, max_iter=2, tol=None).report.history, np.negative(first), atol=1e-5)
    for seed in range(3):
        fitted = ss.HMM.fit(counts, states, emissions="poisson", seed=seed)
        assert fitted.report.maximum_log_likelihood == approx(-best, abs=2e-5)
        assert_allclose(fitted.emissions.rates, fitted_rates, atol=3e-3)
