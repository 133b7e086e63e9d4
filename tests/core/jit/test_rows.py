import numpy as np
import pytest
from numpy.testing import assert_allclose

from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES
from sepset.core.jit.rows import add_to_rows, gather_rows


@kernel
def there_and_back(table, rows, lanes, sums):
    gather_rows(table, rows, lanes)
    add_to_rows(sums, rows, lanes)


@pytest.mark.parametrize("width", [1, 3, 4, 9, 16])
def test_rows_go_to_their_lanes_and_are_added_back(width):
    rng = np.random.default_rng(width)
    table = rng.normal(size=(11, width))
    rows = rng.integers(len(table), size=LANES)
    lanes = np.empty((width, LANES))
    sums = np.ones_like(table)
    there_and_back(table, rows, lanes, sums)
    assert (lanes == table[rows].T).all()
    assert_allclose(sums, 1 + np.bincount(rows, minlength=len(table))[:, None] * table)
