"""Fitting a field's factors to a table."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


@pytest.mark.parametrize("blanks", [0, 0.1])
@pytest.mark.parametrize("method", [None, "pseudo"])
def test_a_field_is_recovered_from_its_samples(method, blanks):
    rng = np.random.default_rng(8)
    truth = ss.MRF.ising([[0.3, -0.5], [0, 0.2]], 0.4)
    table = pl.DataFrame(
        [column.set(pl.Series(rng.random(len(column)) < blanks), None) for column in truth.sample(20_000, seed=0)]
    )
    fitted = ss.MRF.fit(table, truth.edges, method=method)
    assert fitted.report.converged and bool(fitted.report.notes) == bool(method)
    assert_allclose(fitted.joint(list("0123")).probabilities, truth.joint(range(4)).probabilities, atol=0.01)
    if not (method or blanks):  # Maximum likelihood matches each clique's frequencies.
        assert fitted.joint(["0", "1"])[1, 1] == approx(((table["0"] == 1) & (table["1"] == 1)).mean(), abs=1e-5)
