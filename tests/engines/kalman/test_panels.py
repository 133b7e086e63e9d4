"""Large stages, whose reflections go a panel at a time, against single reflections and against decimal arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from engines.kalman.test_square_root import exact, random_case

from sepset.core.jit import kernel
from sepset.engines.kalman import inference
from sepset.engines.kalman.panels import panel_for, reflect_columns
from sepset.engines.kalman.reflections import reflect


@kernel
def both_ways(singly, by_panels, top, columns, panel, saved, lengths):
    reflect_columns(by_panels, top, len(by_panels), columns, True, panel, lengths[1])
    for column in columns:
        lengths[0, column] = reflect(singly, top, len(singly), column, 0, 0.0, saved)
        top += lengths[0, column] != 0


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_panels_make_the_same_reflections(seed, is_shuffled):
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, 70)
    singly = rng.normal(size=(rows, 48)) * 10.0 ** rng.integers(-8, 8, (rows, 1))
    singly[:, rng.random(48) < 0.15] = 0.0
    columns = np.flatnonzero(rng.random(48) < 0.9)
    if is_shuffled:
        rng.shuffle(columns)
    by_panels = singly.copy()
    lengths = np.zeros((2, 48))
    both_ways(singly, by_panels, 2, columns, panel_for(70, 48), np.empty(rows), lengths)
    np.testing.assert_allclose(lengths[1], lengths[0], 1e-9)
    assert ((by_panels == 0) == (singly == 0)).all()
    assert (np.abs(by_panels - singly) <= 1e-9 * np.abs(singly).max(axis=1, keepdims=True)).all()


@pytest.mark.parametrize(
    ("deviations", "first", "tolerance"),
    [((0.5, 1, 2), (1, 3), 1e-10), ((0.5, 1), (2**20,), 1e-7), ((2**-14, 1), (64,), 1e-7)],
    ids=["plain", "diffuse", "unequal"],
)
def test_a_large_system_against_decimal_arithmetic(deviations, first, tolerance):
    system, steps = random_case(0, (3,), 36, deviations, first)
    assert len(system.carried) > 24
    system.slopes[:] *= 0.25
    with localcontext(prec=80):
        (_, filtered_variances), means, covariance, log_likelihood = exact(system, steps, Decimal)
    np.testing.assert_allclose(inference.filtered(system, steps).variances, filtered_variances, tolerance, 1e-25)
    for ours in (inference.smoothed(system, steps), inference.moments(system, steps, np.ones(3))[0]):
        np.testing.assert_allclose(ours.means, means, tolerance, tolerance)
        np.testing.assert_allclose(ours.variances.ravel(), covariance.diagonal(), tolerance, 1e-25)
        assert ours.log_densities.sum() == pytest.approx(log_likelihood, tolerance)
