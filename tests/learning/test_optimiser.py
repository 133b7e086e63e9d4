"""L-BFGS and OWL-QN, on problems whose minimum is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sepset.learning.optimiser import minimise


def ignore(iteration, objective, weights):
    pass


def test_lbfgs_solves_ridge_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 11))
    y = rng.normal(size=50)

    def loss(weights, gradient):
        residuals = x @ weights - y
        gradient[:] = 2 * x.T @ residuals
        return residuals @ residuals

    minimum = minimise(loss, np.ones(11), 0.0, 3.0, 500, 0.0, ignore)
    assert minimum.converged
    assert_allclose(minimum.weights, np.linalg.solve(x.T @ x + 3 * np.eye(11), x.T @ y), atol=1e-7)


@pytest.mark.parametrize("scale", [1.0, 0.1])
def test_owl_qn_gives_the_soft_threshold_with_exact_zeros(scale):
    targets = np.array([-3.0, -0.5, 0.0, 0.9, 1.5, 4.0])

    def loss(weights, gradient):
        gradient[:] = weights - targets
        return gradient @ gradient / 2

    minimum = minimise(loss, np.full(6, scale), 1.0, 0.0, 500, 0.0, ignore)
    assert minimum.converged
    assert_allclose(minimum.weights, [-2, 0, 0, 0, 0.5, 3], rtol=1e-6)
