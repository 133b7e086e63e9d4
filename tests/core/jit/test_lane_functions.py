import numpy as np
from numpy.testing import assert_allclose
from scipy.special import gammaln

from sepset.core.jit import allocating_kernel
from sepset.core.jit.lane_functions import any_log, cos_and_sin, log1p, log_factorial
from sepset.core.jit.lanes import LANES, load, store

NAMES = ["log", "log1p", "log_factorial", "cos", "sin"]


@allocating_kernel
def every_function(x):
    out = np.empty((5, *x.shape))
    for row in range(len(x)):
        store(any_log(load(x, row)), out, 0, row)
        store(log1p(load(x, row)), out, 1, row)
        store(log_factorial(load(x, row)), out, 2, row)
        cosine, sine = cos_and_sin(load(x, row))
        store(cosine, out, 3, row)
        store(sine, out, 4, row)
    return out


def on_lanes(name, x):
    padded = np.resize(np.asarray(x, float), (len(x) // LANES + 1, LANES))
    with np.errstate(all="ignore"):
        return every_function(padded)[NAMES.index(name)].ravel()[: len(x)]


def test_logarithms_take_every_size_of_number():
    x = np.concatenate([10 ** np.linspace(-323, 308, 3001), np.linspace(0.01, 3, 300), [5e-324, 1.79e308, np.inf]])
    assert_allclose(on_lanes("log", x), np.log(x), rtol=1e-15)
    assert_allclose(on_lanes("log1p", x), np.log1p(x), rtol=1e-15)
    assert on_lanes("log", [0]) == -np.inf
    assert on_lanes("log1p", [0]) == 0


def test_log_factorials_go_on_past_their_table():
    n = np.concatenate([np.arange(2000), 3.0 ** np.arange(33)])
    assert_allclose(on_lanes("log_factorial", n), gammaln(n + 1), rtol=2e-15)
    assert on_lanes("log_factorial", [np.nan]) == 0


def test_sines_and_cosines():
    x = np.linspace(-9.4, 9.4, 5001)
    assert_allclose(on_lanes("cos", x), np.cos(x), rtol=0, atol=2e-15)
    assert_allclose(on_lanes("sin", x), np.sin(x), rtol=0, atol=2e-15)
