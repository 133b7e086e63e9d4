"""Random HMMs with every kind of emission, and their densities by SciPy."""

import numpy as np
from scipy import stats

import sepset as ss

KINDS = ["few symbols", "many symbols", "poisson", "gaussian", "diagonal", "full", "shared", "mixed"]


def random_emission(kind, states, rng):
    means, roots = rng.normal(size=(states, 3)) * 3, rng.normal(size=(states, 3, 3))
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
    return ss.Independent([random_emission(part, states, rng) for part in ("gaussian", "few symbols", "poisson")])


def random_hmm(kind, states, rng):
    transitions = 0.6 * np.eye(states) + 0.4 * rng.dirichlet(np.ones(states), states)
    return ss.HMM(rng.dirichlet(np.ones(states)), transitions, random_emission(kind, states, rng))


def with_blanks(data, share, rng):
    steps = data.steps.astype(object)
    steps[rng.random(steps.shape) < share] = None
    return ss.Sequences(steps, data.lengths)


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
    covariance = emission.covariances if emission.covariance == "shared" else emission.covariances[state]
    mean = np.atleast_1d(emission.means[state])[filled]
    return stats.multivariate_normal.logpdf(values, mean, covariance[np.ix_(filled, filled)])
