import math

import numba
import numpy as np
from numpy.testing import assert_array_equal

from sepset.core.allowance import interpreting_small_jobs
from sepset.core.jit import inline
from sepset.core.jit.interpreting import interpretable, interpretable_as_arrays, interpreted
from sepset.core.jit.lanes import LANES, lane_sum, load, spread, store
from sepset.core.jit.rows import gather_rows
from sepset.engines.trellis.semi_markov import wide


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


@inline
def log(value):
    return math.log(value)  # The name `log` is among those that it uses, and is its own too.


@inline
def _through_a_module(value):
    return wide.log((value, 0.0)) + log(value)


def test_a_helper_is_interpreted_however_it_is_reached():
    assert interpreted(_through_a_module)(2.0) == 2 * math.log(2)


def test_rows_are_gathered_with_no_compiled_code():
    table = np.arange(LANES * 9.0).reshape(LANES, 9)
    rows = np.arange(LANES)[::-1].copy()
    lanes = np.empty((9, LANES))
    interpreted(gather_rows)(table, rows, lanes)
    assert_array_equal(lanes, table[rows].T)


def test_a_kernel_that_treats_its_rows_alike_is_interpreted_on_whole_arrays():
    @interpretable_as_arrays
    @numba.njit
    def add_and_sum(pair, factors, out):
        total = spread(0.0)
        for i in range(len(out)):
            value = factors[0] * load(pair[0], i) + factors[1] * load(pair[1], i)
            store(value, out, i)
            total = total + value
        return lane_sum(total)

    first, second = np.arange(6.0 * LANES).reshape(2, 3, LANES)
    out = np.empty((3, LANES))
    with interpreting_small_jobs():
        total = add_and_sum((first, second), np.array([2.0, 3.0]), out)
    assert not add_and_sum.signatures
    assert_array_equal(out, 2 * first + 3 * second)
    assert total == out.sum()
