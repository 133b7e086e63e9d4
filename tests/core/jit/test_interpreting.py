import math

import numba
import numpy as np
from numpy.testing import assert_array_equal

from sepset.core.allowance import interpreting_small_jobs
from sepset.core.jit import inline
from sepset.core.jit.interpreting import interpretable


def make_kernel():
    @interpretable(steps=lambda values, out: len(values))
    @numba.njit(error_model="numpy")
    def fill(values, out):
        for i in range(len(values)):
            out[i] = _awkward(values[i])

    return fill


@inline
def _awkward(value):
    return math.log(value) + math.exp(value) / (value - 1)


def run(kernel, values):
    out = np.empty(len(values))
    kernel(values, out)
    return out


def test_a_small_job_is_interpreted_until_the_allowance_is_spent_and_gives_the_same_bits():
    kernel = make_kernel()
    values = np.array([0.0, 0.3, 1.0, 2.5, 1000.0, -1.0])
    with interpreting_small_jobs(steps=10):
        uncompiled = run(kernel, values)
        assert not kernel.signatures
        compiled = run(kernel, values)
        assert kernel.signatures
    assert_array_equal(uncompiled, compiled)


def test_nothing_is_interpreted_unless_that_is_allowed():
    kernel = make_kernel()
    run(kernel, np.ones(1))
    assert kernel.signatures
