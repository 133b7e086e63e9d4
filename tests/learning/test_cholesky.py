import numpy as np
import pytest
from numpy.testing import assert_allclose

from sepset.learning.cholesky import Cholesky


@pytest.mark.parametrize("size", [1, 7, 8, 16, 17, 100])
def test_solves_match_lapacks(size):
    rng = np.random.default_rng(size)
    half = rng.normal(size=(size, size))
    matrix = half @ half.T + np.eye(size)
    vector = rng.normal(size=size)
    expected = np.linalg.solve(matrix, vector)
    factor = Cholesky(matrix)
    assert_allclose(factor.solve(vector), expected, rtol=1e-9)
    assert factor.inverse_form(vector) == pytest.approx(vector @ expected)
