"""Frozen and shared parameters, a user's minimal emission, and what the emissions refuse."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import sepset as ss

STICKY = [[0.9, 0.1], [0.2, 0.8]]
NOISE = np.random.default_rng(0).normal(size=(60, 3))


class Shifted(ss.Emission):
    """A unit normal, with only the four methods that an emission must have."""

    def __init__(self, means):
        self.means = np.asarray(means, float)
        self.n_states = len(means)

    def __repr__(self):
        return f"Shifted to {self.means.tolist()}"

    def log_density(self, x):
        return stats.norm.logpdf(x, self.means)

    def statistics(self, x, weights):
        return np.stack([weights.sum(axis=0), x[:, 0] @ weights])

    def reestimate(self, statistics, settings):
        steps, totals = statistics
        return Shifted(np.divide(totals, steps, out=self.means.copy(), where=steps > 0))

    def sample(self, states, rng):
        return rng.normal(self.means[states])[:, None]


class Misshapen(Shifted):
    def log_density(self, x):
        return super().log_density(x).T


def hmm(emission):
    return ss.HMM([0.5, 0.5], STICKY, emission)


def test_a_minimal_emission_is_shown_by_its_repr():
    model = hmm(Shifted([0, 3]))
    assert "Shifted to [0.0, 3.0]" in str(model)
    assert not all(panel.axison for panel in ss.plot(model).axes)


def test_a_minimal_emission_is_told_which_method_it_lacks(tmp_path):
    model = hmm(Shifted([0, 3]))
    x = NOISE[:, 0]
    with pytest.raises(ss.InputError, match="Shifted has no `marginals`"):
        model.forecast(x)
    with pytest.raises(ss.InputError, match="`estimates` method, which intervals"):
        model.intervals(x)
    with pytest.raises(ss.InputError, match="`estimates` method, which checkpoints"):
        model.refit(x, checkpoint=ss.Checkpoint(tmp_path / "fit.json"))


def test_a_minimal_emission_beside_a_built_in_one_is_fitted():
    both = ss.Independent([Shifted([0, 1]), ss.Gaussian([0, 1], [1, 1])])
    fitted = ss.HMM.fit(NOISE[:, :2], 2, emissions=both, restarts=1, max_iter=5)
    assert fitted.log_likelihood(NOISE[:, :2]) > hmm(both).log_likelihood(NOISE[:, :2])


def test_a_product_draws_each_column_from_its_part():
    both = ss.Independent([ss.Gaussian([0, 50], [1, 1]), ss.Poisson([9, 0])])
    drawn = both.sample(np.repeat([0, 1], 2000), np.random.default_rng(0))
    assert drawn.reshape(2, 2000, 2).mean(axis=1) == approx(np.array([[0, 9], [50, 0]]), abs=0.25)


def test_a_frame_names_the_symbols():
    emission = ss.Categorical(pl.DataFrame({"z": [0.1, 0.7], "a": [0.9, 0.3]}))
    assert emission.symbols == ("z", "a")
    assert hmm(emission).log_likelihood(["z"]) == approx(np.log(0.4))


@pytest.mark.parametrize("frozen", ["intercepts", "slopes", "variances"])
def test_a_regression_with_a_frozen_parameter_is_least_squares_in_the_rest(frozen):
    z = NOISE[:, 0] + 4
    y = 1 + 2 * z + NOISE[:, 1]
    expected = {
        "intercepts": (0.5, z @ (y - 0.5) / (z @ z)),
        "slopes": (np.mean(y - 1.5 * z), 1.5),
        "variances": np.polyfit(z, y, 1)[::-1],
    }
    intercept, slope = expected[frozen]
    variance = 7 if frozen == "variances" else np.mean((y - intercept - slope * z) ** 2)
    start = ss.HMM([1], [[1]], ss.Regression([0.5], [1.5], [7]))
    fitted = start.refit(np.column_stack([y, z]), freeze=frozen).emissions
    assert (fitted.intercepts[0], fitted.slopes[0, 0], fitted.variances[0]) == approx((intercept, slope, variance))


def test_regressions_that_share_a_variance_pool_their_residuals():
    labels = np.repeat([0, 1], [20, 40])
    z = NOISE[:, 0]
    y = np.where(labels, 3 * z, -z) + NOISE[:, 1]
    squares = sum(np.polyfit(z[labels == k], y[labels == k], 1, full=True)[1][0] for k in (0, 1))
    fitted = ss.HMM.fit(np.column_stack([y, z]), labels=labels, covariates=[1], covariance="shared")
    assert fitted.emissions.variances == approx(squares / 60)


def test_frozen_degrees_of_freedom_give_the_fit_that_scipy_gives():
    x = np.random.default_rng(1).standard_t(3, 200)
    fitted = ss.HMM([1], [[1]], ss.StudentT([1], [2], [5])).refit(x, freeze="dof", tol=1e-13).emissions
    assert np.ravel([fitted.dof, fitted.means, fitted.scales]) == approx(stats.t.fit(x, fdf=5), abs=1e-3)


def test_components_may_share_one_covariance():
    covariance = [[2, 0.5], [0.5, 1]]
    means = [[-1, 0], [1, 1]]
    model = ss.HMM([1], [[1]], ss.GaussianMixture([[0.3, 0.7]], [means], covariances=covariance))
    x = NOISE[:, :2]
    densities = np.column_stack([stats.multivariate_normal(mean, covariance).pdf(x) for mean in means])
    assert model.log_likelihood(x) == approx(np.log(densities @ [0.3, 0.7]).sum())

    shares = densities * [0.3, 0.7] / (densities @ [0.3, 0.7])[:, None]
    centres = shares.T @ x / shares.sum(axis=0)[:, None]
    pooled = sum((x - centres[m]).T * shares[:, m] @ (x - centres[m]) for m in (0, 1)) / len(x)
    assert model.refit(x, max_iter=1, tol=None).emissions.covariances == approx(pooled)


@pytest.mark.parametrize("covariance", ["diagonal", "shared"])
def test_components_make_a_mixture_whose_intervals_name_them(covariance):
    x = NOISE[:, :2] + np.repeat([[-5, 0], [5, 0]], 30, axis=0)
    model = ss.HMM.fit(x, 1, components=2, covariance=covariance, restarts=2)
    assert np.sort(model.emissions.means[0, :, 0]) == approx([x[:30, 0].mean(), x[30:, 0].mean()], abs=1e-4)
    assert ", component 1" in str(model.intervals(x))


def test_components_go_only_to_the_columns_named_as_mixtures():
    model = ss.HMM.fit(NOISE[:, :2], 1, emissions=["gaussian", "mixture"], components=3, restarts=1, max_iter=2)
    plain, mixture = model.emissions.parts
    assert type(plain) is ss.Gaussian
    assert mixture.weights.shape == (1, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.Poisson([1, -2]), "a rate is -2"),
        (lambda: ss.Bernoulli([0.5, 1.5]), "from 0 to 1"),
        (lambda: ss.Gaussian([[0, 0], [1, 1]], covariances=np.eye(3)), r"need \(2, 2, 2\), or \(2, 2\) if shared"),
        (lambda: ss.Independent([ss.Poisson([1]), ss.Poisson([1, 2])]), "same number of states"),
        (lambda: ss.Regression([0, 1], [[1, 2]], 1), r"slopes have shape \(1, 2\)"),
        (lambda: ss.Regression([0, 1], [1, 2], [1, 0]), "variances must be above 0"),
        (lambda: ss.Regression([0], [1], 1).sample(np.zeros(1, int), np.random.default_rng(0)), "through its HMM"),
        (lambda: hmm(Misshapen([0, 1])).log_likelihood(NOISE[:, 0]), "Misshapen.log_density must give steps x"),
        (lambda: ss.HMM.fit(NOISE, emissions=["gaussian"]), "1 kind of emission given for 3 columns"),
        (lambda: ss.HMM.fit([1, 4, 2], 3, emissions=ss.Poisson([1, 2])), "has 2 states, and 3 are asked for"),
        (lambda: ss.HMM.fit([1, 4, 2], emissions="poisson", lags=1), "move the means of Gaussian columns"),
        (lambda: ss.HMM.fit([1, 4, 2], emissions="poisson", components=2), "no column is one"),
        (lambda: ss.HMM.fit(NOISE[:, 0] * 1e-150), "too small to square"),
        (lambda: hmm(ss.Gaussian([0, 1], [1, 1])).smooth(np.array(["2020-01-01"], "M8[D]")), "2020-01-01"),
        (lambda: hmm(ss.Gaussian([0, 1], [1, 1])).smooth([1.0, None, "high"]), "'high'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


def test_an_emission_that_needs_weight_in_every_state_is_fitted():
    class Unguarded(Shifted):
        def reestimate(self, statistics, settings):
            return Unguarded(statistics[1] / statistics[0])

    x = NOISE[:, 0] + np.repeat([0, 20], 30)
    fitted = ss.HMM.fit(x, 2, emissions=Unguarded([0, 1]))
    assert np.sort(fitted.emissions.means) == approx([x[:30].mean(), x[30:].mean()])
