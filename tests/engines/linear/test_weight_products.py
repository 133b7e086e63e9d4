"""The products of sparse features and weights, against dense matrices, and the table of keys against a dict."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sepset.core.jit.interpreting import interpreted
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.linear.keys import ABSENT, KeyTable, find
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import rows_of_entries
from sepset.engines.linear.table import WeightTable


@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize("labels", [1, 5, 8, 9, 17, 24, 25, 33, 49, 70])
def test_products_match_dense_matrices(labels, valued):
    rng = np.random.default_rng(labels)
    steps, attributes = rng.integers(1, 200), 40
    has_weight = rng.random((attributes, labels)) < rng.random((attributes, 1)) ** 2
    weights = rng.normal(size=has_weight.shape) * has_weight
    x = (rng.random((steps, attributes)) < 0.2) * (rng.normal(size=(steps, attributes)) if valued else 1.0)
    layout = WeightLayout.of_keys(np.flatnonzero(has_weight), attributes, labels)
    rows = rows_of_entries((x != 0).sum(axis=1), x.nonzero()[1], x[x != 0])
    values = weights[has_weight]

    assert_allclose(WeightTable.of(layout, values).scores(rows), layout.pad(x @ weights), atol=1e-12)
    design = DesignMatrix(rows, layout)
    dense = layout.dense_zeros()
    layout.copy_to_dense(values, dense)
    assert_allclose(design.scores(dense, values), layout.pad(x @ weights), atol=1e-12)

    slopes = rng.normal(size=(steps, labels))
    dense_gradient = layout.dense_zeros()
    gradient = np.zeros(len(values))
    design.add_gradient(layout.pad(slopes), dense_gradient, gradient)
    layout.copy_from_dense(dense_gradient, gradient)
    assert_allclose(gradient, (x.T @ slopes)[has_weight], atol=1e-12)


@pytest.mark.parametrize("direct_size", [0, 50])
def test_keys_are_found_and_no_others(direct_size):
    rng = np.random.default_rng(0)
    candidates = np.unique(np.r_[0:100, rng.integers(1 << 62, size=300)])
    keys = rng.choice(candidates, 200, replace=False)
    table = KeyTable.of(keys, np.arange(200), direct_size)
    expected = {key: number for number, key in enumerate(keys.tolist())}
    search = interpreted(find) if hasattr(find, "py_func") else find
    assert [search(table, key) for key in candidates.tolist()] == [expected.get(key, ABSENT) for key in candidates]
