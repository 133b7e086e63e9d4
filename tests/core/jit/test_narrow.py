import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sepset.core.jit.lanes import LANES, load, store
from sepset.core.jit.narrow import BFLOAT16, load_widened, store_narrowed, widened


def round_trip(values, kept, out):
    for i in range(len(values)):
        store_narrowed(load(values, i), kept, i)
        store(load_widened(kept, i), out, i)


@pytest.mark.parametrize(("kept_as", "bits"), [(np.float64, 53), (np.float32, 24), (BFLOAT16, 8)])
def test_a_kept_number_is_the_nearest_of_its_type_compiled_or_not(kept_as, bits):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, LANES)) * 10.0 ** rng.integers(-30, 30, (20, LANES))
    values[0, 0] = 0.0
    results = []
    for function in (round_trip, numba.njit(round_trip)):
        kept = np.empty(values.shape, kept_as)
        out = np.empty(values.shape)
        function(values, kept, out)
        assert_array_equal(out, widened(kept))
        results.append(out)
    assert_array_equal(*results)
    assert_allclose(results[0], values, rtol=2.0**-bits)
