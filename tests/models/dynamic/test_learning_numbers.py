"""EM with numbers, against the Nile's published figures, least squares, and the gradient of the likelihood."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sepset as ss
from sepset.models.dynamic.numeric.regressions import arrays_of, with_arrays

NILE = np.genfromtxt(Path(__file__).parents[3] / "examples" / "nile.csv", delimiter=",", names=True)["volume"]
ONLY_VARIANCES = ["slopes", "intercept"]


def local_level(state_noise=1469.1, observation_noise=15099.0, mean=1000.0, variance=1e6):
    return ss.DynamicNet.state_space(
        1,
        1,
        state_noise,
        observation_noise,
        initial_mean=mean,
        initial_covariance=variance,
        hidden="level",
        observed="volume",
    )


def variances(model):
    return [float(model.nodes[name].variance) for name in ("level", "volume")]


def test_the_niles_likelihood():
    assert local_level().log_likelihood({"volume": NILE}) == pytest.approx(-640.380541, abs=1e-6)


def test_a_huge_prior_gives_the_niles_diffuse_figures():
    model = local_level(mean=0.0, variance=1e20)
    level = model.smooth({"volume": NILE})["level"]
    np.testing.assert_allclose(level.mean[[0, 27, 99]], [1111.668319, 999.585219, 798.370293], atol=1e-6)
    np.testing.assert_allclose(level.variance[[0, 27, 99]], [4032.157942, 2326.756958, 4032.157942], atol=1e-6)
    volume = model.forecast({"volume": NILE}, 10)["volume"]
    np.testing.assert_allclose(volume.variance[[0, 9]], [20600.257942, 33822.157942], atol=1e-6)

    gappy = NILE.copy()
    gappy[20:40] = gappy[60:80] = np.nan
    smoothed = model.smooth({"volume": gappy})
    assert smoothed.log_likelihood + math.log(1e20) / 2 == pytest.approx(-381.506001, abs=1e-6)
    np.testing.assert_allclose(smoothed["level"].variance[[29, 69]], [9715.005902, 9715.005549], atol=1e-6)


@pytest.mark.parametrize("start", [(1, 1), (1000, 10_000), (1e6, 1e6), (1469.1, 15099), (10, 1e5)])
def test_the_niles_fit(start):
    fitted = local_level(*start).refit({"volume": NILE}, freeze=ONLY_VARIANCES)
    np.testing.assert_allclose(variances(fitted), [1467.82, 15100.28], atol=0.01)
    assert fitted.report.log_likelihood == pytest.approx(-640.380540, abs=1e-6)
    assert fitted.report.converged
    assert fitted.report.parameters == 2
    assert fitted.first["level"].variance == 1e6
    assert (np.diff(fitted.report.history) >= 0).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_units_change_nothing(scale, offset):
    freeze = {"volume": ONLY_VARIANCES}
    plain = local_level().refit({"volume": NILE}, freeze=freeze)
    start = local_level(1469.1 * scale**2, 15099 * scale**2, 1000 * scale + offset, 1e6 * scale**2)
    fitted = start.refit({"volume": NILE * scale + offset}, freeze=freeze)
    np.testing.assert_allclose(np.divide(variances(fitted), scale**2), variances(plain), 2e-3)


def test_a_variance_reaches_zero():
    noise = np.diff(np.random.default_rng(0).normal(size=301))
    fitted = local_level(1, 1, 0).refit({"volume": noise}, freeze=ONLY_VARIANCES)
    best = local_level(0, noise.var(ddof=1), 0).log_likelihood({"volume": noise})
    assert fitted.report.log_likelihood == pytest.approx(best, abs=1e-4)
    assert fitted.report.iterations < 100


def rich_model():
    return ss.DynamicNet(
        [
            ss.CPT("s", ["a", "b"], [0.5, 0.5]),
            ss.CPT("day", ["x", "y", "z"], [0.3, 0.3, 0.4]),
            ss.Linear("u", 3.0),
            ss.Linear("x", [0, 1], {"x[t-1]": [0.8, 0.3], "u": [0.5, 0.2]}, [0.3, 1], "s", shifts={"day": [0, 1, -1]}),
            ss.Linear("y", 0.0, {"x": 1.0, "y[t-1]": 0.2, "bias": 1.0}, 0.5),
            ss.Linear("z", 2.0, {"x": -1.0}, 0.4, shifts={"day": [0, 0.5, 1]}),
        ],
        first=[ss.Linear("x", 1.0, variance=2.0), ss.Linear("y", 0.0, {"x": 1.0})],
        shared=[ss.Linear("bias")],
        last=[ss.Linear("end", 0.0, {"x": 1.0})],
    )


def as_table(model, lengths, hidden, seed=0):
    drawn = model.sample(lengths, seed=seed)
    table = {name: drawn[name].steps.copy() for name in model.variables if name not in hidden}
    table["id"] = np.repeat(np.arange(len(lengths)), lengths)
    return table


def sequences(table, weights=None):
    return ss.Sequences.from_table(
        table, [name for name in table if name not in ("id", weights)], by="id", weights=weights
    )


def steepest_slope(model, data):
    """The largest derivative of the log-likelihood in any Linear node's parameter, by central differences."""
    _, observations = model.encode(data)
    weights = 1.0 if observations.weights is None else observations.weights
    largest = 0.0
    for place, family in enumerate(model.slices.families):
        if not isinstance(family.node, ss.Linear):
            continue
        arrays = arrays_of(family.node)
        for field in ("intercepts", "slopes", "variances", "shifts"):
            values = np.array(getattr(arrays, field))
            for cell in np.ndindex(values.shape):
                logs = []
                for step in (1e-5, -1e-5):
                    moved = values.copy()
                    moved[cell] += step
                    slices = model.slices.with_nodes(
                        {place: with_arrays(family.node, replace(arrays, **{field: moved}))}
                    )
                    other = ss.DynamicNet(slices.repeating, slices.first, slices.shared, slices.last)
                    logs.append(np.sum(weights * other.engine.log_likelihoods(observations)))
                largest = max(largest, abs(logs[0] - logs[1]) / 2e-5)
    return largest


def test_a_refit_of_weighted_sequences_with_blanks_ends_where_the_gradient_is_zero():
    truth = rich_model()
    rng = np.random.default_rng(0)
    table = as_table(truth, rng.integers(1, 15, 120).tolist(), ["x", "bias"])
    table["y"][rng.random(len(table["y"])) < 0.2] = np.nan
    table["n"] = 1.0 + table["id"] % 3
    data = sequences(table, "n")
    fitted = truth.refit(data)
    assert fitted.report.log_likelihood == pytest.approx(fitted.log_likelihood(data))
    assert steepest_slope(fitted, data) < 0.01


def test_with_nothing_hidden_it_is_least_squares():
    model = ss.DynamicNet([ss.Linear("y", 1.0, {"y[t-1]": 0.5})], [ss.Linear("y")])
    y = model.sample(50, seed=0)["y"]
    fitted = model.refit({"y": y})
    slope, intercept = np.polyfit(y[:-1], y[1:], 1)
    node = fitted.nodes["y"]
    np.testing.assert_allclose([node.intercept, node.slopes["y[t-1]"]], [intercept, slope])
    assert node.variance == pytest.approx(np.var(y[1:] - slope * y[:-1]))
    assert "too few sequences" in str(fitted.report)

    through_one = model.refit({"y": y}, freeze="intercept").nodes["y"]
    assert through_one.intercept == 1
    assert through_one.slopes["y[t-1]"] == pytest.approx(y[:-1] @ (y[1:] - 1) / (y[:-1] @ y[:-1]))


def test_freezing_by_node_and_by_parameter():
    truth = rich_model()
    data = sequences(as_table(truth, [8] * 30, ["x", "bias"]))
    freeze = {"z": "all", "first": "all", "y": ["bias", "variance"], "x": "shifts", "s": "all"}
    fitted = truth.refit(data, freeze=freeze, max_iter=10)
    assert fitted.nodes["z"] is truth.nodes["z"]
    assert fitted.nodes["s"] is truth.nodes["s"]
    assert fitted.first["x"] is truth.first["x"]
    assert (fitted.nodes["y"].slopes["bias"], fitted.nodes["y"].variance) == (1, 0.5)
    assert fitted.nodes["y"].slopes["x"] != 1
    assert fitted.nodes["x"].shifts["day"].tolist() == [0, 1, -1]
    for wrong, message in [("slope", "slopes"), ({"y": "u"}, "has no 'u'"), ({"s": "variance"}, "no Linear node")]:
        with pytest.raises(ss.InputError, match=message):
            truth.refit(data, freeze=wrong)


def test_a_switching_autoregression_is_learned():
    truth = ss.DynamicNet(
        [
            ss.Softmax("s", ["a", "b"], [[2, 0], [0, 1.5]], {"y[t-1]": [0, 0.3]}, "s[t-1]"),
            ss.Linear("y", [0.0, 2.0], {"y[t-1]": [0.6, -0.3]}, [0.3, 1.0], "s"),
        ],
        [ss.CPT("s", ["a", "b"], [0.5, 0.5]), ss.Linear("y", [0.0, 2.0], given="s")],
    )
    data = sequences(as_table(truth, [30] * 60, ["s"]))
    fitted = truth.refit(data)
    assert fitted.report.log_likelihood > truth.log_likelihood(data)
    assert steepest_slope(fitted, data) < 0.05
    np.testing.assert_allclose(fitted.nodes["y"].slopes["y[t-1]"], [0.6, -0.3], atol=0.1)


def test_a_fit_gives_a_hidden_number_the_units_of_a_child():
    truth = ss.DynamicNet.state_space(
        0.9, [[1], [-20]], 1, [1, 100], initial_mean=50, initial_covariance=5, state_offset=5, observation_offset=[0, 7]
    )
    drawn = truth.sample(1500, seed=0)
    table = {name: drawn[name] for name in ("y1", "y2")}
    edges = [("x[t-1]", "x"), ("x", "y1"), ("x", "y2")]
    fitted = ss.DynamicNet.fit(table, numeric="gaussian", hidden={"x": "number"}, edges=edges, seed=0)
    assert (fitted.nodes["y1"].intercept, fitted.nodes["y1"].slopes["x"]) == (0, 1)
    assert fitted.nodes["y2"].slopes["x"] == pytest.approx(-20, 0.05)
    assert fitted.nodes["x"].slopes["x[t-1]"] == pytest.approx(0.9, 0.03)
    assert np.std(fitted.smooth(table)["x"].mean - drawn["x"]) < 0.5
    assert "slope of 'y1' on it is held at 1" in str(fitted.report)


def test_a_refit_keeps_the_scale_of_a_hidden_number():
    fitted = local_level().refit({"volume": NILE})
    assert fitted.nodes["volume"].slopes["level"] == 1
    assert fitted.report.parameters == 5


def test_a_fit_with_a_hidden_state_finds_the_niles_change():
    fitted = ss.DynamicNet.fit({"volume": NILE}, numeric="gaussian", hidden={"regime": 2}, seed=0)
    path = fitted.decode({"volume": NILE})["regime"]
    assert np.flatnonzero(path[1:] != path[:-1]).tolist() == [27]


def test_matrices_with_correlated_noises():
    transition = np.array([[0.5, 0.2], [0.0, 0.9]])
    noise = np.array([[2.0, 1.0], [1.0, 0.5]])  # singular
    first = np.array([[1.0, -0.5], [-0.5, 3.0]])
    model = ss.DynamicNet.state_space(
        transition, [1, 2], noise, 0.1, initial_mean=[1, 2], initial_covariance=first, state_offset=[3, 4]
    )
    forecast = model.forecast(None, 2)
    mean = transition @ [1, 2] + [3, 4]
    covariance = transition @ first @ transition.T + noise
    np.testing.assert_allclose([forecast[name].mean[1] for name in ("x1", "x2", "y")], [*mean, mean @ [1, 2]])
    assert forecast["y"].variance[1] == pytest.approx([1, 2] @ covariance @ [1, 2] + 0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": [1, 2]}, "transition has shape"),
        ({"observation": [1, 2, 3]}, "observation has shape"),
        ({"state_noise": [[1, 2], [2, 1]]}, "negative variance"),
        ({"state_noise": [[0, 1], [1, 1]]}, "negative variance"),
        ({"observation_noise": -1}, "negative variance"),
        ({"state_noise": [[1, 0], [0.5, 1]]}, "symmetric"),
        ({"initial_mean": [1, 2, 3]}, "initial_mean has shape"),
        ({"hidden": ["a"]}, "hidden variable"),
    ],
)
def test_wrong_matrices_are_refused(changes, message):
    arguments = {"transition": np.eye(2), "observation": [1, 0], "state_noise": 1, "observation_noise": 1}
    with pytest.raises(ss.InputError, match=message):
        ss.DynamicNet.state_space(**arguments | {"initial_mean": 0, "initial_covariance": 1} | changes)


@pytest.mark.parametrize("stray", [np.inf, "oops"])
def test_a_fit_names_the_row_of_a_cell_that_is_no_number(stray):
    readings = np.random.default_rng(0).normal(size=50).tolist()
    readings[3] = stray
    with pytest.raises(ss.InputError, match=f"row 3: in column 'x', '{stray}' is not a finite number"):
        ss.DynamicNet.fit({"x": readings}, numeric="gaussian")
