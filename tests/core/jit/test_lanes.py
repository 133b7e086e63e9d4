"""The operations that move cells between a plain vector and the lanes."""

import numpy as np
import pytest

from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES, gather, lane_max, load_run, power_of_two, spread, store_run


@kernel
def moved(vector, places, out):
    store_run(load_run(vector, 3), out, 1)
    store_run(gather(vector, places, 1), out, 1 + LANES)
    store_run(power_of_two(spread(-1023.0)), out, 1 + 2 * LANES)
    return lane_max(load_run(vector, 5))


@pytest.mark.parametrize("place_type", [np.int32, np.int64])
def test_runs_gathers_and_maxima_match_numpy(place_type):
    rng = np.random.default_rng(0)
    vector = rng.normal(size=50)
    places = rng.integers(50, size=(2, LANES)).astype(place_type)
    out = np.ones(2 + 3 * LANES)
    assert moved(vector, places, out) == vector[5 : 5 + LANES].max()
    assert out.tolist() == [1, *vector[3 : 3 + LANES], *vector[places[1]], *[0] * LANES, 1]
