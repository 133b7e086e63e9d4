"""The filter and smoother against conditioning the joint distribution of all steps, in exact fractions."""

import math
from fractions import Fraction
from itertools import chain

import numpy as np
import pytest

from sepset.core.errors import CannotSolve
from sepset.engines.kalman import inference
from sepset.engines.kalman.system import Belief, Steps, System


def system_of(regimes, carried):
    """From each regime's (variable, parents, slopes, deviation), parents first."""
    orders = np.array([[equation[0] for equation in equations] for equations in regimes])
    _, parents, slopes, deviations = zip(*chain(*regimes), strict=True)
    offsets = np.cumsum([0, *map(len, parents)])
    starts = np.column_stack([offsets[:-1].reshape(orders.shape), offsets[orders.shape[1] :: orders.shape[1]]])
    by_variable = np.take_along_axis(np.reshape(deviations, orders.shape) * 1.0, orders.argsort(), axis=1)
    flat_parents = np.array([*chain(*parents)], np.int64)
    return System(orders, starts, flat_parents, np.array([*chain(*slopes)]), by_variable, np.array(carried, np.int64))


def steps_of(values, regimes, intercepts):
    return Steps(values, regimes == 0, regimes, intercepts, regimes)


def random_case(seed, lengths=(4, 1, 3), variables=4, deviations=(0.5, 1.0, 2.0), first=(1.0, 3.0)):
    """Three regimes, each with its own order. The numbers are short binary fractions, so simulation is exact."""
    rng = np.random.default_rng(seed)
    carried = sorted(rng.choice(variables, rng.integers(variables + 1), replace=False).tolist())
    regimes = []
    for regime in range(3):
        order = rng.permutation(variables).tolist()
        earlier = [variables + i for i in range(len(carried))] if regime else []
        equations = []
        for place, variable in enumerate(order):
            parents = [parent for parent in order[:place] + earlier if rng.random() < 0.6]
            slopes = rng.choice([-1, -0.75, 0.25, 0.5, 1], len(parents)).tolist()
            equations.append((variable, parents, slopes, rng.choice(deviations if regime else first)))
        regimes.append(equations)
    system = system_of(regimes, carried)
    which = np.concatenate([[0, *rng.integers(1, 3, length - 1)] for length in lengths]).astype(np.int64)
    steps = steps_of(np.full((len(which), variables), np.nan), which, rng.integers(-3, 4, (3, variables)) * 1.0)
    for t, regime in enumerate(which):
        point = np.append(np.zeros(variables), steps.values[t - 1, carried])
        for variable, parents, slopes, deviation in regimes[regime]:
            mean = steps.intercepts[regime, variable] + point[parents] @ slopes
            point[variable] = mean + deviation * rng.integers(-2, 3)
        steps.values[t] = point[:variables]
    steps.values[rng.random(steps.values.shape) < 0.55] = np.nan
    return system, steps


def exact(system, steps, number=Fraction):
    """The filtered and the smoothed means and covariances of all cells, and the log-likelihood."""
    length, variables = steps.values.shape
    size = length * variables
    mean = np.full(size, number(0))
    loadings = np.full((size, size), number(0))
    cells = []
    for t, regime in enumerate(steps.regimes):
        for place, variable in enumerate(system.orders[regime]):
            cell = t * variables + variable
            cells.append(cell)
            mean[cell] = number(steps.intercepts[regime, variable])
            loadings[cell, cell] = number(system.deviations[regime, variable])
            for edge in range(*system.starts[regime, place : place + 2]):
                parent = system.parents[edge]
                if parent >= variables:
                    parent = system.carried[parent - variables] - variables
                mean[cell] += number(system.slopes[edge]) * mean[t * variables + parent]
                loadings[cell] += number(system.slopes[edge]) * loadings[t * variables + parent]
    covariance = loadings @ loadings.T
    log_likelihood = 0.0
    filtered = np.empty((2, length, variables))
    for count, cell in enumerate(cells):
        reading = steps.values.flat[cell]
        variance = covariance[cell, cell]
        if not math.isnan(reading) and variance:
            surprise = number(reading) - mean[cell]
            log_likelihood -= (math.log(2 * math.pi * float(variance)) + float(surprise**2 / variance)) / 2
            gain = covariance[cell] / variance
            mean = mean + gain * surprise
            covariance = covariance - np.outer(gain, covariance[cell])
        t = count // variables
        filtered[0, t] = mean.reshape(length, -1)[t]
        filtered[1, t] = covariance.diagonal().reshape(length, -1)[t]
    return filtered, mean.astype(float).reshape(length, -1), covariance.astype(float), log_likelihood


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("deviations", "first", "tolerance"),
    [
        ((0.5, 1, 2), (1, 3), 1e-11),
        ((0, 0, 1), (0, 1, 2), 1e-11),
        ((0.5, 1), (2**20,), 1e-7),
        ((2**-14, 1), (64,), 1e-7),
    ],
    ids=["plain", "zero variances", "diffuse", "unequal"],
)
def test_against_exact_arithmetic(seed, deviations, first, tolerance):
    system, steps = random_case(seed, (4, 1, 2), deviations=deviations, first=first)
    (filtered_means, filtered_variances), means, covariance, log_likelihood = exact(system, steps)
    ours = inference.filtered(system, steps)
    np.testing.assert_allclose(ours.means, filtered_means, tolerance, tolerance)
    np.testing.assert_allclose(ours.variances, filtered_variances, tolerance, 1e-25)
    ours = inference.smoothed(system, steps)
    np.testing.assert_allclose(ours.means, means, tolerance, tolerance)
    np.testing.assert_allclose(ours.variances.ravel(), covariance.diagonal(), tolerance, 1e-25)
    assert ours.log_densities.sum() == pytest.approx(log_likelihood, tolerance)
    assert inference.log_densities(system, steps).sum() == pytest.approx(log_likelihood, tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_moments_are_weighted_sums_of_smoothed_covariances(seed):
    system, steps = random_case(seed, (5,))
    covariance = exact(system, steps)[2]
    weights = np.arange(1.0, 6.0)
    size = 4 + len(system.carried)
    expected = np.zeros((3, size, size))
    for t in range(1, 5):
        cells = np.r_[4 * t : 4 * t + 4, 4 * (t - 1) + system.carried]
        expected[steps.regimes[t]] += weights[t] * covariance[np.ix_(cells, cells)]
    sums = inference.moments(system, steps, weights)[1]
    np.testing.assert_allclose(sums[1:, :size, :size], expected[1:], atol=1e-10)


@pytest.mark.parametrize("variables", [3, 20])
def test_settled_gains_and_checkpoints_change_nothing(variables, monkeypatch):
    system, steps = random_case(5, (1,), variables)
    steps = steps_of(np.full((600, variables), np.nan), np.minimum(np.arange(600), 1), steps.intercepts)
    system.slopes[:] *= 0.3
    steps.values[:, ::2] = np.random.default_rng(0).normal(size=steps.values[:, ::2].shape)
    steps.values[300:310] = np.nan
    settled, sums = inference.moments(system, steps, np.ones(600))

    # Two equal regimes in turn never let the covariance settle.
    twice = [0, 1, 1]
    twins = system._replace(
        orders=system.orders[twice], starts=system.starts[twice], deviations=system.deviations[twice]
    )
    turns = steps.regimes.copy()
    turns[2::2] = 2
    monkeypatch.setattr(inference, "STAGE_BYTES", 1)
    moving, parts = inference.moments(twins, steps._replace(regimes=turns), np.ones(600))
    for ours, theirs in zip(settled, moving, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-11, 1e-12)
    np.testing.assert_allclose(sums[1], parts[1] + parts[2], 1e-10, 1e-10)


def test_a_belief_goes_on_where_it_stopped():
    system, steps = random_case(3, (9,))
    belief = Belief.empty(len(system.carried))
    whole = inference.filtered(system, steps)
    for t in range(9):
        step = steps_of(steps.values[t : t + 1], steps.regimes[t : t + 1], steps.intercepts)
        np.testing.assert_allclose(inference.filtered(system, step, belief).means[0], whole.means[t])


def walk(slope, deviation, readings):
    system = system_of([[(0, [], [], 1.0)], [(0, [1], [slope], deviation)]], [0])
    regimes = np.minimum(np.arange(len(readings)), 1)
    return system, steps_of(np.array(readings)[:, None], regimes, np.zeros((2, 1)))


def test_a_reading_that_contradicts_an_exact_one_is_impossible():
    densities = inference.log_densities(*walk(1.0, 0.0, [2.0, 2.0, 2.1]))
    assert densities[1:].tolist() == [0.0, -math.inf]


def test_a_long_gap_is_a_brownian_bridge():
    gap = 50_000
    ours = inference.smoothed(*walk(1.0, 1.0, [0.0] + [np.nan] * (gap - 1) + [5.0]))
    t = np.arange(gap + 1)
    np.testing.assert_allclose(ours.variances[:, 0], t * (gap - t) / gap, 1e-10)
    np.testing.assert_allclose(ours.means[:, 0], 5 * t / gap, 1e-10)


def test_overflow_is_refused():
    with pytest.raises(CannotSolve, match="explosive"):
        inference.smoothed(*walk(2.0, 1.0, [1.0] + [np.nan] * 2000 + [1.0]))
