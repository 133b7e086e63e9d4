"""Random HMMs with every kind of emission, and their densities by SciPy."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import sepset as ss
from sepset.core.jit.lanes import LANES
from sepset.distributions.backends import lane_kernels

KINDS = ["few symbols", "many symbols", "poisson", "gaussian", "diagonal", "full", "shared", "mixed"]
KINDS += ["student-t", "gamma", "negative-binomial", "bernoulli", "von-mises", "mixture", "full mixture"]


def random_emission(kind, states, rng):
    means = rng.normal(size=(states, 3)) * 3
    roots = rng.normal(size=(states, 3, 3))
    covariances = roots @ roots.transpose(0, 2, 1) + 0.3 * np.eye(3)
    match kind:
        case "few symbols":
            return ss.Categorical(rng.dirichlet(np.full(4, 0.5), states), list("acgt"))
        case "many symbols":
            return ss.Categorical(rng.dirichlet(np.full(20, 0.3), states))
        case "poisson":
            return ss.Poisson(rng.gamma(2, 5, (states, 2)))
        case "gaussian":
            return ss.Gaussian(means[:, 0] * 2, rng.uniform(0.5, 2, states))
        case "diagonal":
            return ss.Gaussian(means, rng.uniform(0.5, 2, means.shape))
        case "full" | "shared":
            return ss.Gaussian(means, covariances=covariances if kind == "full" else covariances[0])
        case "student-t":
            return ss.StudentT(means[:, :2] * 2, rng.uniform(0.5, 2, (states, 2)), rng.uniform(2, 9, (states, 2)))
        case "gamma":
            return ss.Gamma(np.exp(means[:, 0] / 2), rng.uniform(0.7, 9, states), rng.uniform(0.02, 0.2, states))
        case "negative-binomial":
            return ss.NegativeBinomial(np.exp(2 + means[:, :2] / 3), rng.uniform(1, 9, (states, 2)))
        case "bernoulli":
            return ss.Bernoulli(rng.uniform(0.05, 0.95, (states, 6)))
        case "von-mises":
            return ss.VonMises(rng.uniform(-3, 3, (states, 2)), rng.uniform(0.5, 9, (states, 2)))
        case "mixture" | "full mixture":
            weights = rng.dirichlet([9, 9], states)
            centres = np.stack([means * 2, means * 2 + 3], axis=1)
            if kind == "mixture":
                return ss.GaussianMixture(weights, centres, rng.uniform(0.5, 2, centres.shape))
            return ss.GaussianMixture(weights, centres, covariances=np.stack([covariances, covariances / 2], axis=1))
    return ss.Independent([random_emission(part, states, rng) for part in ("gaussian", "few symbols", "poisson")])


def with_random_chain(make_emission, states, rng):
    transitions = 0.6 * np.eye(states) + 0.4 * rng.dirichlet(np.ones(states), states)
    return ss.HMM(rng.dirichlet(np.ones(states)), transitions, make_emission(states, rng))


def random_hmm(kind, states, rng):
    return with_random_chain(partial(random_emission, kind), states, rng)


def with_blanks(data, share, rng):
    steps = data.steps.astype(object)
    steps[rng.random(steps.shape) < share] = None
    return ss.Sequences(steps, data.lengths)


def in_lanes(steps):
    """(rows * LANES, any) as (rows, any, LANES)."""
    return np.ascontiguousarray(steps.reshape(-1, LANES, steps.shape[1]).transpose(0, 2, 1))


def assert_kernels_match_plain_methods(emission, x):
    """On encoded data, whose length is a multiple of LANES."""
    kernels = lane_kernels(emission)
    filled = ~np.isnan(x[:, : emission.n_columns]).all(axis=1)

    expected = np.zeros((len(x), emission.n_states))
    expected[filled] = emission.log_density(x[filled])
    scores = in_lanes(np.full_like(expected, np.nan))
    kernels.score(in_lanes(x), scores)
    assert_allclose(scores, in_lanes(expected), rtol=1e-11)

    weights = np.random.default_rng(0).dirichlet(np.ones(emission.n_states), len(x))
    total = np.ones(emission.statistics_shape())
    kernels.add_statistics(in_lanes(x), in_lanes(weights), total)
    assert_allclose(total - 1, emission.statistics(x[filled], weights[filled]), rtol=1e-9, atol=1e-9)


BY_SCIPY = {
    ss.StudentT: lambda x, mean, scale, dof: stats.t.logpdf(x, dof, mean, scale),
    ss.Gamma: lambda x, mean, shape, zero: np.where(
        x > 0, stats.gamma.logpdf(x, shape, 0, mean / shape) + np.log1p(-zero), np.log(zero)
    ),
    ss.NegativeBinomial: lambda x, mean, size: stats.nbinom.logpmf(x, size, size / (size + mean)),
    ss.Bernoulli: stats.bernoulli.logpmf,
    ss.VonMises: lambda x, mean, concentration: stats.vonmises.logpdf(x, concentration, mean),
}


def scipy_log_density(emission, row, state):
    """Of one step, a list with None for blanks."""
    if isinstance(emission, ss.Independent):
        pairs = zip(emission.parts, emission.columns, strict=True)
        return sum(scipy_log_density(part, [row[d] for d in columns], state) for part, columns in pairs)
    filled = [d for d, cell in enumerate(row) if cell is not None]
    values = [row[d] for d in filled]
    if not filled:
        return 0.0
    if isinstance(emission, ss.Categorical):
        return np.log(emission.table[state, emission.symbols.index(row[0])])
    if isinstance(emission, ss.Poisson):
        return stats.poisson.logpmf(values, np.atleast_1d(emission.rates[state])[filled]).sum()
    if isinstance(emission, ss.GaussianMixture):
        parts = ss.Gaussian(emission.means[state], covariances=emission.covariances[state])
        return np.logaddexp.reduce(
            [np.log(w) + scipy_log_density(parts, row, m) for m, w in enumerate(emission.weights[state])]
        )
    if not isinstance(emission, ss.Gaussian):
        p = [np.atleast_1d(each[state])[filled] for each in emission.arguments().values()]
        return np.sum(BY_SCIPY[type(emission)](np.array(values, float), *p))
    covariance = emission.covariances if emission.covariance == "shared" else emission.covariances[state]
    mean = np.atleast_1d(emission.means[state])[filled]
    return stats.multivariate_normal.logpdf(values, mean, covariance[np.ix_(filled, filled)])
