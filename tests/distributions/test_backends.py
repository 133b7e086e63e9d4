"""Which code scores a block: a kind's kernels, or the plain methods of a user's subclass."""

import numpy as np
import pytest
from hmm_cases import assert_kernels_match_plain_methods
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import sepset as ss
from sepset.core.jit.lanes import LANES


class Laplace(ss.Gaussian):
    def log_density(self, x):
        return stats.laplace.logpdf(x, self.means, np.sqrt(self.variances))


class Halved:
    def log_density(self, x):
        return super().log_density(x) / 2


class HalvedGamma(Halved, ss.Gamma):
    pass


class Capped(ss.Poisson):
    def statistics(self, x, weights):
        return super().statistics(np.minimum(x, 3), weights)


class Renamed(ss.Gaussian):
    pass


def alone(emission):
    return ss.HMM([1], [[1]], emission)


def test_a_subclass_is_scored_by_its_own_density():
    x = [0.5, 2.0, 7.0]
    expected = stats.laplace.logpdf(x, 1, 2).sum()
    model = alone(Laplace([1], 4))
    assert model.log_likelihood(x) == approx(expected)
    assert alone(ss.Independent([Laplace([1], 4)])).log_likelihood(x) == approx(expected)
    assert alone(HalvedGamma([2], 3)).log_likelihood(x) == approx(alone(ss.Gamma([2], 3)).log_likelihood(x) / 2)

    live = model.stream()
    for value in x:
        live.update(value)
    assert live.log_likelihood == approx(expected)


def test_a_subclass_is_fitted_by_its_own_statistics():
    fitted = alone(Capped([1])).refit([0, 3, 100], max_iter=1, tol=None)
    assert_allclose(fitted.emissions.rates, [2])


def test_a_subclass_keeps_its_class_and_is_not_saved(tmp_path):
    x = np.random.default_rng(0).normal(size=40)
    fitted = ss.HMM.fit(x, 2, emissions=Renamed([0, 0], 1), restarts=1)
    assert type(fitted.emissions) is Renamed
    with pytest.raises(ss.InputError, match="Renamed emission cannot be saved"):
        ss.save(fitted, tmp_path / "m.json")


def test_the_public_protocol_shows_no_lanes():
    assert not [name for name in dir(ss.Emission) if "lane" in name or "block" in name]


@pytest.mark.parametrize("variances", [2, [1, 2, 3]])
def test_a_regressions_kernel_matches_its_plain_methods(variances):
    rng = np.random.default_rng(0)
    emission = ss.Regression(rng.normal(size=3), rng.normal(size=(3, 3)), variances, lags=2, covariates=[1])
    x = rng.normal(size=(20 * LANES, emission.width))
    x[rng.random(x.shape) < 0.1] = np.nan
    assert_kernels_match_plain_methods(emission, x)
