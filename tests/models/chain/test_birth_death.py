import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


@pytest.mark.parametrize(("p", "kind"), [(0.3, "positive recurrent"), (0.5, "null recurrent"), (0.6, "transient")])
def test_the_walk(p, kind):
    walk = ss.BirthDeath(p)
    assert walk.classification == kind
    assert walk.return_probability() == approx(min(1, 2 * (1 - p)))
    if p < 0.5:
        assert_allclose(walk.stationary(50), (1 - p / (1 - p)) * (p / (1 - p)) ** np.arange(50))
    else:
        assert walk.return_time() == math.inf
        with pytest.raises(ss.InputError, match=kind):
            walk.stationary()


def test_a_birth_death_chain_agrees_with_a_long_finite_one():
    queue, drift = ss.BirthDeath([0.9, 0.5, 0.2], [0, 0.1, 0.3, 0.4]), ss.BirthDeath([0.7, 0.2, 0.5], [0, 0.6, 0.3])
    assert_allclose(queue.stationary(20), queue.truncated(200).stationary()[:20])
    back = drift.truncated(200).hitting_probabilities(0, avoid=199)[1]
    assert drift.return_probability() == approx(0.3 + 0.7 * back)
