"""The log-normal emission."""

from pathlib import Path

import numpy as np
import pytest
from emission_contract import EmissionCase, EmissionContract
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import sepset as ss

TRUTH = ss.HMM([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], ss.LogNormal([20, 300], [0.3, 0.8]), ["quick", "slow"])


def random_emission(states, rng):
    return ss.LogNormal(np.exp(rng.normal(size=(states, 2)) * 2), rng.uniform(0.2, 0.9, (states, 2)))


def scipy_log_density(emission, row, state):
    cells = zip(row, emission.medians[state], emission.sigmas[state], strict=True)
    return sum(stats.lognorm.logpdf(x, sigma, scale=median) for x, median, sigma in cells if x is not None)


class TestContract(EmissionContract):
    @pytest.fixture
    def case(self):
        return EmissionCase(random_emission, scipy_log_density, {"emissions": "log-normal"})


def test_a_fit_recovers_the_parameters_within_its_intervals():
    x = TRUTH.sample(4000, seed=0).values
    fitted = ss.HMM.fit(x, ["quick", "slow"], emissions="lognormal")
    assert_allclose(fitted.emissions.medians, [20, 300], rtol=0.05)
    assert_allclose(fitted.emissions.sigmas, [0.3, 0.8], rtol=0.05)
    intervals = fitted.intervals(x, level=0.999)
    for row, true in zip(intervals["medians"] + intervals["sigmas"], [20, 300, 0.3, 0.8], strict=True):
        assert row.low < true < row.high


def test_a_fit_is_a_gaussians_on_the_logarithms_in_any_units():
    x = TRUTH.sample(500, seed=1).values
    gaussian = ss.HMM.fit(np.log(x), 2).emissions
    for unit in (1e-200, 1, 1e200):
        fitted = ss.HMM.fit(x * unit, 2, emissions="log-normal").emissions
        assert_allclose(fitted.medians / unit, np.exp(gaussian.means), rtol=1e-4)
        assert_allclose(fitted.sigmas**2, gaussian.variances, rtol=1e-3)


def test_states_are_sorted_on_the_scale_of_the_logarithm():
    """The low state has the larger variance, which must not put it last."""
    truth = ss.HMM(TRUTH.initial, TRUTH.transitions, ss.LogNormal([1, 12], [1.5, 0.3]))
    fitted = ss.HMM.fit(truth.sample(2000, seed=0).values, 2, emissions="log-normal")
    assert_allclose(fitted.emissions.medians, [1, 12], rtol=0.15)


def test_a_state_on_one_value_stops_at_the_floor_and_is_reported():
    busy = np.round(np.random.default_rng(0).lognormal(5, 0.5, 200))
    fitted = ss.HMM.fit(np.concatenate([np.full(200, 10.0), busy]), 2, emissions="log-normal")
    assert fitted.emissions.sigmas[0] == approx(np.log(1.1) / np.sqrt(12), rel=1e-2)
    assert any("collapsed" in note for note in fitted.report.notes)


def test_a_constant_column_favours_no_state():
    x = np.column_stack([TRUTH.sample(300, seed=0).values, np.full(300, 7.0)])
    fitted = ss.HMM.fit(x, 2, emissions="log-normal")
    assert_allclose(fitted.emissions.sigmas[:, 1], 1)
    assert not any("collapsed" in note for note in fitted.report.notes)


@pytest.mark.parametrize("wrong", [0, -2.5])
def test_a_value_that_is_not_positive_is_refused(wrong):
    x = [1.0, 2.0, wrong, 3.0]
    for call in (TRUTH.log_likelihood, lambda x: ss.HMM.fit(x, 2, emissions="log-normal")):
        with pytest.raises(
            ss.InputError, match=f"index 2.*{wrong} will not do: LogNormal emissions need numbers above"
        ):
            call(x)
    with pytest.raises(ss.InputError, match="numbers above 0"):
        TRUTH.stream().update(wrong)


def test_its_pictures_have_a_logarithmic_axis():
    x = TRUTH.sample(100, seed=0).values
    assert ss.plot(TRUTH, x).axes[0].get_yscale() == "log"
    assert ss.plot(TRUTH.forecast(x)).axes[0].get_yscale() == "log"
    assert ss.plot(TRUTH).axes[-1].get_xscale() == "log"


def test_on_the_command_line(sepset):
    TRUTH.sample(1000, seed=0).to_frame().select(ms="value").write_csv("d.csv")
    fit = sepset("fit hmm d.csv --emissions log-normal --states quick,slow --intervals -o m.toml --plot m.png")
    assert "'ms' as LogNormal" in fit.out
    stored = sepset("show m.toml --json").json["emissions"]
    assert stored == {
        "kind": "log-normal",
        "medians": approx([20, 300], rel=0.1),
        "sigmas": approx([0.3, 0.8], rel=0.1),
    }
    Path("zero.csv").write_text("ms\n3.5\n0\n2.5\n")
    sepset("fit hmm zero.csv --emissions ms=log-normal").refused("line 3", "'ms'", "use gamma")
