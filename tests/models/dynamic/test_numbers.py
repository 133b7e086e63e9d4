"""Networks with numbers, against a dense Gaussian for each joint state of the unrolled discrete variables."""

import math
import pickle
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

import sepset as ss

NAN = math.nan
SWITCH = [ss.CPT("s", ["a", "b"], [[0.8, 0.2], [0.3, 0.7]], ["s[t-1]"])]
FIRST_SWITCH = [ss.CPT("s", ["a", "b"], [0.4, 0.6])]


def components(model, table):
    """For each joint state that the table allows: its log weight, the states, and the numbers' moments."""
    steps = len(next(iter(table.values())))
    nodes = model.unroll(steps).nodes
    known = {}
    for name, column in table.items():
        for t, cell in enumerate(column):
            if cell is not None and cell == cell:
                known[name if name in nodes else f"{name}_{t}"] = cell
    numbers = [name for name, node in nodes.items() if not node.states]
    discrete = [name for name in nodes if name not in numbers]
    seen = [numbers.index(name) for name in numbers if name in known]
    readings = np.array([known[numbers[i]] for i in seen])
    allowed = [
        [nodes[name].states.index(known[name])] if name in known else range(len(nodes[name].states))
        for name in discrete
    ]
    for codes in product(*allowed):
        states = dict(zip(discrete, codes, strict=True))
        log_weight = sum(log_probability(nodes[name], states, known) for name in discrete)
        mean, covariance = joint_gaussian([nodes[name] for name in numbers], states)
        if seen:
            block = covariance[np.ix_(seen, seen)]
            log_weight += multivariate_normal(mean[seen], block).logpdf(readings)
            gain = np.linalg.solve(block, covariance[seen]).T
            mean = mean + gain @ (readings - mean[seen])
            covariance = covariance - gain @ covariance[seen]
        yield log_weight, states, dict(zip(numbers, zip(mean, covariance.diagonal(), strict=True), strict=True))


def log_probability(node, states, known):
    if isinstance(node, ss.CPT):
        return math.log(node.table[tuple(states[name] for name in (*node.parents, node.name))])
    given = tuple(states[parent] for parent in node.given)
    logits = node.intercepts[given] + sum(slope[given] * known[parent] for parent, slope in node.slopes.items())
    return logits[states[node.name]] - logsumexp(logits)


def joint_gaussian(nodes, states):
    places = {node.name: place for place, node in enumerate(nodes)}
    slopes = np.zeros((len(nodes), len(nodes)))
    intercepts, variances = np.zeros((2, len(nodes)))
    for place, node in enumerate(nodes):
        given = tuple(states[parent] for parent in node.given)
        intercepts[place] = node.intercept[given] + sum(shift[states[parent]] for parent, shift in node.shifts.items())
        variances[place] = node.variance[given]
        for parent, slope in node.slopes.items():
            slopes[place, places[parent]] = slope[given]
    effects = np.linalg.inv(np.eye(len(nodes)) - slopes)
    return effects @ intercepts, effects * variances @ effects.T


def enumerated(model, table, name, t):
    """The log-likelihood; and a number's mean and variance at a step, or the probabilities of a variable's states."""
    logs, all_states, all_moments = zip(*components(model, table), strict=True)
    weights = np.exp(logs - logsumexp(logs))
    title = f"{name}_{t}" if name in model.nodes else name
    if title in all_states[0]:
        codes = [states[title] for states in all_states]
        return logsumexp(logs), np.bincount(codes, weights, len(model.variables[name]))
    means, variances = np.array([moments[title] for moments in all_moments]).T
    return logsumexp(logs), [weights @ means, weights @ (variances + (means - weights @ means) ** 2)]


def at(result, name, t):
    distribution = result[name]
    return distribution[t] if isinstance(distribution, np.ndarray) else [distribution.mean[t], distribution.variance[t]]


def panel_model():
    """An input, two lags, a shared level, a reading that feeds back, and an outcome at the end."""
    return ss.DynamicNet(
        [
            ss.Linear("u", 0.5, variance=2.0),
            ss.Linear("x", 0.1, {"x[t-1]": 0.6, "x[t-3]": -0.3, "u": 1.0, "y[t-1]": 0.1}, 0.5),
            ss.Linear("y", 1.0, {"x": 2.0, "bias": 1.0}, 0.3),
        ],
        first=[ss.Linear("x", 0.0, {"u": 0.5}, 4.0), ss.Linear("x", 0.0, {"x[t-1]": 0.9}, 1.0)],
        shared=[ss.Linear("bias", 1.0, variance=3.0)],
        last=[ss.Linear("outcome", 0.0, {"x": 1.0, "bias": 0.5}, 0.2)],
    )


def switched_model():
    """A seen switch that moves a hidden number, and a sensor whose mode may be blank."""
    return ss.DynamicNet(
        [
            *SWITCH,
            ss.CPT("mode", ["fine", "rough"], [[0.9, 0.1], [0.5, 0.5]], ["s"]),
            ss.Linear("x", [0.0, 1.0], {"x[t-1]": [0.9, 0.2]}, [0.1, 2.0], "s", shifts={"s[t-1]": [0.0, -0.7]}),
            ss.Linear("y", [0.0, 0.5], {"x": 1.0, "x[t-1]": 0.3}, [0.2, 3.0], "mode"),
        ],
        first=[*FIRST_SWITCH, ss.Linear("x", variance=2.0), ss.Linear("y", 0.0, {"x": 1.0})],
    )


def regime_model():
    """A hidden switch over an autoregression and a leaf, which a softmax of the seen number drives."""
    return ss.DynamicNet(
        [
            ss.Softmax("s", ["a", "b"], [[1, 0], [0, 0.5]], {"y[t-1]": [0, 0.8]}, "s[t-1]"),
            ss.Linear("y", [0.0, 1.0], {"y[t-1]": [0.9, 0.2]}, [0.3, 2.0], "s"),
            ss.Linear("z", 0.0, {"y": 0.5}, 0.4, shifts={"s": [0.0, 2.0], "s[t-1]": [0.0, 1.0]}),
            ss.Linear("x", 0.0, {"x[t-1]": 0.7, "y": 0.2}, 1.0),
            ss.Linear("w", 0.0, {"x": 1.0}, 0.5),
        ],
        first=[*FIRST_SWITCH, ss.Linear("y", [0.0, 1.0], given="s"), ss.Linear("z"), ss.Linear("x")],
    )


CASES = {
    "panel": (panel_model, {"u": [1, NAN, 0, 2, 1], "y": [3, 5, NAN, NAN, 4], "outcome": [NAN] * 4 + [2.5]}),
    "shared seen": (panel_model, {"y": [3, 5, NAN, 1], "bias": [0.3] * 4, "x": [NAN, 1, NAN, NAN]}),
    "switched": (
        switched_model,
        {"s": list("abba"), "mode": [None, "rough", None, "fine"], "y": [0.3, 2.0, NAN, 1.0]},
    ),
    "regimes": (
        regime_model,
        {"y": [0.2, 1.5, 3.0, -1.0], "z": [1, NAN, 4, NAN], "w": [NAN, 1, 2, 0], "s": [None, None, "b", None]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_filter_smooth_and_likelihood(case):
    make, table = CASES[case]
    model = make()
    smoothed = model.smooth(table)
    filtered = model.filter(table)
    steps = len(table["y"])
    for name, t in product(model.variables, range(steps)):
        log_likelihood, expected = enumerated(model, table, name, t)
        np.testing.assert_allclose(at(smoothed, name, t), expected, 1e-9, 1e-10)
        so_far = {title: column[: t + 1] for title, column in table.items()}
        np.testing.assert_allclose(at(filtered, name, t), enumerated(model, so_far, name, t)[1], 1e-9, 1e-10)
    for ours in (model.log_likelihood(table), smoothed.log_likelihood, filtered.log_likelihood):
        assert ours == pytest.approx(log_likelihood, 1e-11)


@pytest.mark.parametrize("case", ["shared seen", "switched", "regimes"])
def test_going_on_from_a_pickled_belief(case):
    make, table = CASES[case]
    model = make()
    whole = model.filter(table)
    everyone = range(len(model.variables))
    belief = None
    for t in range(4):
        _, row = model.encode({name: column[t : t + 1] for name, column in table.items()})
        found = model.engine.filter(row, everyone, belief)
        belief = pickle.loads(pickle.dumps(found.belief))
        for variable, distribution in found.distributions.items():
            ours = (
                distribution[0]
                if isinstance(distribution, np.ndarray)
                else [distribution.means[0], distribution.variances[0]]
            )
            np.testing.assert_allclose(ours, at(whole, model.variables.names[variable], t), 1e-10, 1e-12)


def test_sequences_are_independent_and_may_be_empty():
    model = panel_model()
    columns = ["u", "y"]
    parts = [np.random.default_rng(length).normal(size=(length, 2)) for length in (6, 0, 1, 4)]
    data = ss.Sequences(parts)
    data.columns = tuple(columns)
    tables = [dict(zip(columns, part.T, strict=True)) for part in parts]
    np.testing.assert_allclose(model.log_likelihoods(data), [model.log_likelihood(table) for table in tables])
    for together, table in zip(model.smooth(data)["outcome"].mean, tables, strict=True):
        np.testing.assert_allclose(together, model.smooth(table)["outcome"].mean)


@pytest.mark.parametrize("case", ["panel", "regimes"])
def test_the_path_is_the_mode_and_its_score_is_its_density(case):
    make, table = CASES[case]
    model = make()
    table = table | ({"z": [1, 0, 4, 2]} if case == "regimes" else {})
    path = model.decode(table)
    _, states, moments = max(components(model, table), key=lambda component: component[0])
    np.testing.assert_allclose(path["x"], [moments[f"x_{t}"][0] for t in range(len(table["y"]))])
    if states:
        assert list(path["s"]) == ["ab"[states[f"s_{t}"]] for t in range(4)]
    filled = {name: list(column) for name, column in path.items()}
    assert path.log_score == pytest.approx(next(components(model, filled))[0])


def test_a_forecast_with_planned_inputs_is_exact():
    model = panel_model()
    past = {"u": [1.0, 0.0, 2.0], "y": [3.0, NAN, 4.0]}
    forecast = model.forecast(past, 2, given={"u": [1.0, NAN]})
    whole = {"u": [1, 0, 2, 1, NAN], "y": [3, NAN, 4, NAN, NAN]}
    mean, variance = enumerated(model, whole, "y", 4)[1]
    assert forecast.exact
    np.testing.assert_allclose(forecast.interval("y")[1], norm(mean, math.sqrt(variance)).interval(0.95))


@pytest.mark.parametrize("given", [None, {"s": [None, "b"]}])
def test_a_forecast_over_unknown_switches_is_simulated_and_says_so(given):
    model = switched_model()
    past = {"s": list("ab"), "mode": ["fine", "rough"], "y": [0.3, 2.0]}
    forecast = model.forecast(past, 2, given=given)
    whole = {name: [*column, *(given or {}).get(name, [None, None])] for name, column in past.items()}
    assert not forecast.exact
    assert "simulated" in forecast.notes[-1]
    np.testing.assert_allclose(forecast["mode"][1], enumerated(model, whole, "mode", 3)[1])
    for name in ("x", "y"):
        mean, variance = enumerated(model, whole, name, 3)[1]
        assert forecast[name].mean[1] == pytest.approx(mean, abs=4 * forecast.error * math.sqrt(variance))
        assert forecast[name].variance[1] == pytest.approx(variance, 0.05)


def test_a_simulated_forecast_starts_from_the_hidden_states():
    model = regime_model()
    past = CASES["regimes"][1]
    forecast = model.forecast(past, 1)
    whole = {name: [*column, None] for name, column in past.items()}
    np.testing.assert_allclose(forecast["s"][0], enumerated(model, whole, "s", 4)[1], atol=0.015)
    for name in ("y", "z", "w"):
        np.testing.assert_allclose(at(forecast, name, 0), enumerated(model, whole, name, 4)[1], 0.05, 0.04)


def test_what_has_no_exact_answer_is_refused_by_name():
    with pytest.raises(ss.InputError, match=r"'x' switches on 's', and neither that nor the number 'x'"):
        switched_model().smooth({"s": ["a", None, "b"], "mode": ["fine"] * 3, "y": [1.0, 2.0, 3.0]})
    with pytest.raises(ss.InputError, match=r"'s' is a softmax of 'y\[t-1\]'"):
        regime_model().log_likelihood({"s": ["a", "a"], "y": [NAN, 1.0]})


@pytest.mark.parametrize("make", [panel_model, switched_model])
def test_samples_have_the_moments_of_the_network(make):
    model = make()
    drawn = model.sample([4] * 20_000, seed=0)
    for name in model.variables:
        last = drawn[name].steps[3::4]
        expected = enumerated(model, {"y": [NAN] * 4}, name, 3)[1]
        states = model.variables[name]
        ours = [np.mean(last == state) for state in states] if states else [last.mean(), last.var()]
        np.testing.assert_allclose(ours, expected, 0.04, 0.03)


def test_last_and_shared_variables_around_a_hidden_switch():
    model = ss.DynamicNet(
        [*SWITCH, ss.Linear("y", [0, 1], given="s", shifts={"group": [0, 0.5]})],
        FIRST_SWITCH,
        shared=[ss.CPT("group", ["p", "q"], [0.3, 0.7])],
        last=[
            ss.Softmax("won", ["no", "yes"], [[0, 0], [0, 1]], {"y": [0, 1]}, "s"),
            ss.Linear("end", [0, 3], {"y": 1}, given="s"),
        ],
    )
    for ending in ({}, {"won": [None, None, "yes"], "end": [NAN, NAN, 2.0]}):
        table = {"y": [0.0, 2.0, 1.0], **ending}
        for name, t in product(model.variables, range(3)):
            np.testing.assert_allclose(
                at(model.smooth(table), name, t), enumerated(model, table, name, t)[1], atol=1e-12
            )
            so_far = {title: column[: t + 1] for title, column in table.items()}
            np.testing.assert_allclose(
                at(model.filter(table), name, t), enumerated(model, so_far, name, t)[1], atol=1e-12
            )


def test_thirty_shifting_parents_are_never_expanded():
    causes = [ss.CPT(f"d{number}", ["off", "on"], [0.5, 0.5]) for number in range(30)]
    model = ss.DynamicNet([*causes, ss.Linear("y", shifts={cause.name: [0, 1] for cause in causes})])
    table = {cause.name: ["on"] for cause in causes}
    assert model.smooth(table)["y"].mean.tolist() == [30]
    assert model.forecast(table, 1)["y"].mean[0] == pytest.approx(15, abs=0.1)
    with pytest.raises(ss.InputError, match="1,073,741,824 joint states"):
        model.smooth({"y": [15.0]})


def test_samples_of_a_softmax_follow_the_number():
    drawn = regime_model().sample(40_000, seed=1)
    stays = drawn["s"][:-1] == "a"
    expected = 1 / (1 + np.exp(1 - 0.8 * drawn["y"][:-1][stays]))
    assert np.mean((drawn["s"][1:][stays] == "b") * expected) == pytest.approx(np.mean(expected**2), abs=0.004)


def test_a_gaussian_hmm_gives_the_hmms_answers():
    hmm = ss.HMM([0.4, 0.6], [[0.8, 0.2], [0.3, 0.7]], ss.Gaussian([0.0, 2.0], [1.0, 0.25]))
    model = ss.DynamicNet([*SWITCH, ss.Linear("y", [0.0, 2.0], variance=[1.0, 0.25], given="s")], FIRST_SWITCH)
    y = model.sample(300, seed=0)["y"].copy()
    y[[0, 7, 8, 299]] = NAN
    table = {"y": y}
    assert model.log_likelihood(table) == pytest.approx(hmm.log_likelihood(y), 1e-12)
    np.testing.assert_allclose(model.smooth(table)["s"], hmm.smooth(y), atol=1e-12)
    np.testing.assert_allclose(model.filter(table)["s"], hmm.filter(y), atol=1e-12)
    np.testing.assert_array_equal(model.decode(table)["s"] == "b", np.asarray(hmm.decode(y).states) == 1)
    ours = model.forecast(table, 3)
    theirs = hmm.forecast(y, 3)
    assert ours.exact
    np.testing.assert_allclose(ours.interval("y"), theirs.interval(), atol=1e-7)


def test_an_autoregressive_hmm_gives_the_hmms_answers():
    """The HMM takes the first value as given, so the network's density of it is set apart."""
    emissions = ss.Regression(intercepts=[0.0, 2.0], slopes=[[0.8], [-0.2]], variances=[1.0, 0.25], lags=1)
    hmm = ss.HMM([0.4, 0.6], [[0.8, 0.2], [0.3, 0.7]], emissions)
    switching = ss.Linear("y", [0.0, 2.0], {"y[t-1]": [0.8, -0.2]}, [1.0, 0.25], "s")
    model = ss.DynamicNet([*SWITCH, switching], [*FIRST_SWITCH, ss.Linear("y")])
    y = model.sample(200, seed=0)["y"]
    assert model.log_likelihood({"y": y}) - norm.logpdf(y[0]) == pytest.approx(hmm.log_likelihood(y), 1e-12)
    np.testing.assert_allclose(model.smooth({"y": y})["s"], hmm.smooth(y), atol=1e-12)
    np.testing.assert_allclose(model.forecast({"y": y}, 3)["s"], hmm.forecast(y, 3).probabilities, atol=1e-12)


def test_a_simulated_forecast_stays_certain_of_a_known_state():
    net = ss.DynamicNet(
        [ss.CPT("switch", [0, 1], [0.5, 0.5]), ss.Linear("x", [0.0, 1.0], {"x[t-1]": 0.5}, given="switch")],
        first=[ss.Linear("x")],
        shared=[ss.CPT("town", ["a", "b"], [0.5, 0.5])],
    )
    ahead = net.forecast({"switch": [0], "x": [0.3], "town": ["b"]}, 3, given={"x": [None, None, 1.0]})
    assert not ahead.exact
    assert ahead["town"].tolist() == [[0.0, 1.0]] * 3


@pytest.mark.parametrize("parent", ["x", "x[t-1]"])
def test_a_given_reading_of_a_switched_number_tells_of_the_switch(parent):
    nodes = [*SWITCH, ss.Linear("x", [0.0, 3.0], given="s"), ss.Linear("y", 0.0, {parent: 1.0})]
    model = ss.DynamicNet(nodes, [*FIRST_SWITCH, ss.Linear("y")])
    past = {"s": ["a"], "x": [0.0], "y": [0.0]}
    forecast = model.forecast(past, 2, given={"y": [NAN, 3.0]})
    whole = {"s": ["a", None, None], "x": [0.0, NAN, NAN], "y": [0.0, NAN, 3.0]}
    np.testing.assert_allclose(forecast["s"][1], enumerated(model, whole, "s", 2)[1], atol=4 * forecast.error)


@pytest.mark.parametrize("latest", [2.0, NAN])
def test_a_softmax_of_a_number_that_nothing_else_remembers_is_forecast(latest):
    alarm = ss.Softmax("alarm", ["off", "on"], [0, -1], {"x[t-1]": [0, 1.5]})
    nodes = [ss.Linear("x"), ss.Linear("y", 0.0, {"x": 1.0}), alarm]
    model = ss.DynamicNet(nodes, [ss.CPT("alarm", ["off", "on"], [0.9, 0.1])])
    forecast = model.forecast({"x": [0.5, latest], "y": [0.0, 3.0]}, 2)

    def chance(mean, variance):
        scores, weights = np.polynomial.hermite_e.hermegauss(40)
        return np.average(1 / (1 + np.exp(1 - 1.5 * (mean + math.sqrt(variance) * scores))), weights=weights)

    expected = [chance(1.5, 0.5) if math.isnan(latest) else chance(latest, 0), chance(0, 1)]
    np.testing.assert_allclose(forecast["alarm"][:, 1], expected, atol=2 * forecast.error)


def ending_model():
    return ss.DynamicNet(
        [*SWITCH, ss.Linear("x", [0.0, 1.0], {"x[t-1]": 0.5}, given="s"), ss.Linear("y", 0.0, {"x": 1.0})],
        [*FIRST_SWITCH, ss.Linear("x")],
        last=[ss.CPT("won", ["no", "yes"], [[0.99, 0.01], [0.01, 0.99]], ["s"]), ss.Linear("end", [0, 9], given="s")],
    )


@pytest.mark.parametrize("ending", [{"won": ["yes"] * 3}, {"end": [9.0] * 3}])
def test_a_simulated_prediction_does_not_know_how_the_sequence_ends(ending):
    model = ending_model()
    table = {"x": [0.0, 0.5, 1.0], "y": [0.0, 0.4, 1.0]}
    predicted = model.evaluate(table | ending)
    assert "draws" in predicted.notes[0]
    for t in (1, 2):
        so_far = {name: [*column[:t], NAN] for name, column in table.items()}
        assert predicted["x"].mean[t] == pytest.approx(enumerated(model, so_far, "x", t)[1][0], abs=0.02)


def test_no_sequence_that_has_ended_is_forecast():
    going_on, ended = ({"x": [0.0], "won": [won]} for won in (None, "yes"))
    with pytest.raises(ss.InputError, match="'won' follows a sequence's last step"):
        ending_model().forecast(ss.Sequences([going_on, ended]), 1)
