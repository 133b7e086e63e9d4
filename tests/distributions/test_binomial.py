"""The binomial emission."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from emission_contract import EmissionCase, EmissionContract
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import sepset as ss

TRUTH = ss.HMM([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], ss.Binomial([0.1, 0.4], trials=20), ["good", "bad"])
FROM_DATA = "taken from the largest count"


def random_emission(states, rng):
    return ss.Binomial(rng.uniform(0.05, 0.95, (states, 2)), trials=[6, 40])


def scipy_log_density(emission, row, state):
    cells = zip(row, emission.trials, emission.probabilities[state], strict=True)
    return sum(stats.binom.logpmf(x, trials, p) for x, trials, p in cells if x is not None)


class TestContract(EmissionContract):
    @pytest.fixture
    def case(self):
        return EmissionCase(random_emission, scipy_log_density, {"emissions": ["binomial", "binomial:40"]})


def alone(emission):
    return ss.HMM([1], [[1]], emission)


@pytest.mark.parametrize("count", [0, 1, 9_998, 10_000, 29_999, 30_000])
def test_many_trials_match_exact_fractions(count):
    exact = math.comb(30_000, count) * Fraction(1, 4) ** count * Fraction(3, 4) ** (30_000 - count)
    expected = math.log(exact.numerator) - math.log(exact.denominator)
    assert alone(ss.Binomial([0.25], 30_000)).log_likelihood([count]) == approx(expected, rel=1e-12)


def test_probabilities_of_0_and_1_are_certain_and_stay_so():
    model = ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Binomial([0, 1], 7))
    assert model.emissions.log_density(np.array([[0.0], [7.0]])).tolist() == [[0, -np.inf], [-np.inf, 0]]
    assert model.log_likelihood([0, 7]) == approx(math.log(0.25))
    assert model.log_likelihood([3]) == -np.inf
    assert model.refit([0, 7, 7, 0], smoothing=1).emissions.probabilities.tolist() == [0, 1]
    assert model.forecast(steps=1).interval().tolist() == [[0, 7]]


def test_a_probability_near_underflow_can_be_checked():
    """EM can leave such a probability behind."""
    model = ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Binomial([1e-308, 0.5], 10))
    assert np.isfinite(model.check([0, 1, 0]).residuals.steps).all()


def test_a_fit_recovers_the_parameters_within_its_intervals():
    x = TRUTH.sample(4000, seed=0).values
    fitted = ss.HMM.fit(x, ["good", "bad"], emissions="binomial:20")
    assert fitted.emissions.trials == 20
    assert FROM_DATA not in str(fitted)
    assert_allclose(fitted.emissions.probabilities, [0.1, 0.4], rtol=0.05)
    for row, true in zip(fitted.intervals(x, level=0.999)["probabilities"], [0.1, 0.4], strict=True):
        assert row.low < true < row.high
    assert ss.HMM.fit(x, 2, emissions=ss.Binomial([0.5, 0.5], 20)).log_likelihood(x) == approx(fitted.log_likelihood(x))


def test_smoothing_adds_to_the_successes_and_to_the_failures():
    fitted = ss.HMM.fit([0, 1, 2], 1, emissions="binomial:10", smoothing=2)
    assert_allclose(fitted.emissions.probabilities, [(3 + 2) / (30 + 4)])


def test_trials_that_are_not_given_are_each_columns_largest_count(tmp_path):
    x = ss.Sequences([[[0, 3, 0], [2, None, 0], [9, 1, 0], [8, 2, 0]]])
    ss.save(ss.HMM.fit(x, 2, emissions="binomial"), tmp_path / "m.json")
    model = ss.load(tmp_path / "m.json")
    assert model.emissions.trials == (9, 3, 1)
    assert FROM_DATA in str(model)
    with pytest.raises(ss.InputError, match=r"from 0 to 3, the largest count that was fitted.*binomial:N"):
        model.log_likelihood(ss.Sequences([[[4, 4, 0]]]))


def test_the_largest_count_of_long_data_is_not_missed():
    x = np.random.default_rng(0).binomial(5, 0.5, 500_000)
    x[123_457] = 9
    assert ss.HMM.fit(x, 1, emissions="binomial", restarts=1).emissions.trials == 9


@pytest.mark.parametrize("kind", ["binomial", "binomial:20"])
@pytest.mark.parametrize("wrong", [-1, 0.5])
def test_a_value_that_is_no_count_is_refused(kind, wrong):
    with pytest.raises(ss.InputError, match=f"index 2.*{wrong} .*Binomial emissions need"):
        ss.HMM.fit([1, 2, wrong, 3], 2, emissions=kind)


def test_a_count_above_the_trials_is_refused():
    for call in (TRUTH.log_likelihood, lambda x: ss.HMM.fit(x, 2, emissions="binomial:20")):
        with pytest.raises(ss.InputError, match=r"index 1.*21 will not do.*from 0 to 20, the number of trials"):
            call([20, 21, 3])
    with pytest.raises(ss.InputError, match="21 will not do"):
        TRUTH.stream().update(21)


@pytest.mark.parametrize("trials", [0, 2.5, -3, 1e30, [10, 20], None])
def test_wrong_trials_are_refused(trials):
    with pytest.raises(ss.InputError, match="trials"):
        ss.Binomial([0.1, 0.4], trials)
    with pytest.raises(ss.InputError, match="trials"):
        ss.HMM.fit([0, 1, 0], 2, emissions=f"binomial:{trials}")


def test_on_the_command_line(sepset):
    TRUTH.sample(1000, seed=0).to_frame().select(faulty="value").write_csv("d.csv")
    assert FROM_DATA in sepset("fit hmm d.csv --emissions binomial").out
    fit = sepset("fit hmm d.csv --emissions faulty=binomial:20 --states good,bad --intervals -o m.toml --plot m.png")
    assert "out of 20 trials" in fit.out
    stored = sepset("show m.toml --json").json["emissions"]
    assert stored == {"kind": "binomial", "probabilities": approx([0.1, 0.4], rel=0.1), "trials": 20}
    Path("more.csv").write_text("faulty\n3\n25\n")
    sepset("decode m.toml more.csv").refused("line 3", "'faulty'", "from 0 to 20")
