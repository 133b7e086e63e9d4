"""Forecasts of several sequences, what to observe next, and the columns that date a bare table."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from each_kind import made, series, table
from numpy.testing import assert_allclose

import sepset as ss

NOISE = [[0.7, 0.3], [0.4, 0.6]]


@pytest.mark.parametrize("name", ["dynamic-fitted", "dynamic-numbers"])
def test_several_sequences_are_forecast_as_each_is_alone(name):
    net = made(name)
    together = net.forecast(table(), 3)
    frame = together.to_frame()
    assert frame.columns[:3] == ["who", "t", "step"]
    for who, rows in table().group_by("who"):
        alone = net.forecast(rows, 3)
        assert frame.filter(who=who[0]).drop("who").equals(alone.to_frame())
        assert_allclose(together.times[who[0]], [60, 61, 62])
        if net.variables["x"]:
            assert_allclose(together["x"][who[0]], alone["x"])
        else:
            assert_allclose(together["x"].mean[who[0]], alone["x"].mean)
            assert_allclose(together.interval("x")[who[0]], alone.interval("x"))
    assert ss.plot(net.forecast(series("x"), 2))


def test_the_value_of_an_observation_is_the_entropy_that_it_takes_away(examples):
    net = ss.load(examples / "umbrella.toml")

    def entropy(last):
        rain = net.filter({"Umbrella": ["yes", "no", last]})["Rain"][-1]
        return -rain @ np.log2(rain)

    chances = net.forecast({"Umbrella": ["yes", "no"]}, 1)["Umbrella"][0]
    wanted = entropy(None) - chances @ [entropy(state) for state in net.variables["Umbrella"]]
    values = net.value_of_information("Rain", {"Umbrella": ["yes", "no", None]})
    assert dict(values) == pytest.approx({"Umbrella": wanted})


def test_a_variable_may_be_named_as_the_unrolled_network_would_name_another():
    def values(reading):
        nodes = [ss.CPT("x", [0, 1], [[0.9, 0.1], [0.2, 0.8]], ["x[t-1]"]), ss.CPT(reading, [0, 1], NOISE, ["x"])]
        net = ss.DynamicNet(nodes, [ss.CPT("x", [0, 1], [0.5, 0.5])])
        with pytest.raises(ss.InputError, match="add a row of blanks"):
            net.value_of_information("x", {reading: [0, 1]})
        return net.value_of_information("x", {reading: [0, 1, None]}, candidates=[reading, "x[t-1]"])

    assert list(values("x_1").values()) == pytest.approx(list(values("y").values()))


def test_a_sequence_with_no_weight_is_not_scored():
    net = ss.DynamicNet([ss.CPT("x", [0, 1], [0.5, 0.5]), ss.CPT("y", [0, 1], NOISE, ["x"])])
    tables = [{"x": [None, None], "y": [0, 1]}, {"x": [1, 0], "y": [1, 1]}]
    assert list(net.evaluate(ss.Sequences(tables, weights=[1, 0])).scores) == ["y"]


def test_a_slice_too_wide_for_exact_predictions_is_scored_by_draws():
    """Each pair of roots has a child, so that one table would hold all the roots."""
    roots = [ss.CPT(f"r{i}", range(12), np.full(12, 1 / 12)) for i in range(11)]
    table = np.random.default_rng(0).dirichlet([1, 3], (12, 12))
    pairs = [ss.CPT(a.name + b.name, [0, 1], table, [a.name, b.name]) for a, b in combinations(roots, 2)]
    net = ss.DynamicNet([*roots, *pairs])
    predicted = net.evaluate(net.sample(4, seed=0))
    assert "draws" in predicted.notes[0]
    assert_allclose(predicted["r0r1"][1:], [table.mean(axis=(0, 1))] * 3, atol=0.03)


def test_a_year_and_a_quarter_are_no_variables_unless_they_are_named():
    growth = np.random.default_rng(0).normal(size=100)
    frame = pl.DataFrame({"year": np.arange(100) // 4 + 1990, "quarter": np.arange(100) % 4 + 1, "growth": growth})
    net = ss.DynamicNet.fit(frame)
    assert list(net.variables) == ["growth"]
    assert "left out 'year', 'quarter'" in net.report.notes[0]
    assert net.log_likelihood(frame) == pytest.approx(net.report.log_likelihood)
    assert list(ss.DynamicNet.fit(frame, [("quarter", "growth")]).variables) == ["quarter", "growth"]
