"""What each observation would tell about a target, against enumeration, closed forms and numerical integration."""

import math

import numpy as np
import pytest
from factor_cases import binary, log_joint, possible_fields, random_network
from pytest import approx
from scipy import integrate, stats

import sepset as ss
from sepset.models.factored.information import measuring
from sepset.models.factored.model import FactorModel


def information_of(table):
    """Between the rows and the columns of a joint table, in bits."""
    table = table / table.sum()
    entropies = [stats.entropy(part.ravel(), base=2) for part in (table.sum(0), table.sum(1), table)]
    return entropies[0] + entropies[1] - entropies[2]


def pair_table(joint, targets, candidate):
    kept = [*targets, candidate]
    table = np.moveaxis(joint, kept, range(len(kept)))
    return table.sum(axis=tuple(range(len(kept), joint.ndim))).reshape(-1, joint.shape[candidate])


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("few_states", [0, 1000], ids=["as if large", "as if small"])
def test_random_networks_match_enumeration(seed, few_states, monkeypatch):
    monkeypatch.setattr(measuring, "_FEW_STATES", few_states)
    rng = np.random.default_rng(seed)
    net = random_network(rng, 7, zeros=0.15)
    seen, hinted, forced, *free = rng.permutation(7).tolist()
    targets = free[: 1 + seed % 2]
    findings = {
        "evidence": {seen: 0},
        "likelihoods": {hinted: rng.random(len(net.variables[hinted])).tolist()},
        "do": {forced: net.variables[forced][-1]},
    }
    joint = np.exp(log_joint(net, **findings))
    if not joint.any():
        with pytest.raises(ss.ImpossibleEvidence):
            net.value_of_information(targets, **findings)
        return
    values = net.value_of_information(targets, **findings)

    assert set(values) == {hinted, *free}.difference(targets)
    assert np.all(np.diff(list(values.values())) <= 1e-11)
    for name, bits in values.items():
        table = pair_table(joint, targets, name) / joint.sum()
        assert bits == approx(information_of(table), abs=1e-12)
        assert bits == 0 or bits > 1e-13
        assert values.entropy == approx(stats.entropy(table.sum(1), base=2), abs=1e-12)
        outcomes = values.outcomes(name).values()
        found = [outcome.probability * np.array(list(outcome.posterior.values())) for outcome in outcomes]
        assert np.transpose(found) == approx(table[:, table.sum(0) > 0], abs=1e-12)


def test_a_field_matches_its_joint_tables():
    for field, *_ in possible_fields(0, 5):
        target, *others = field.variables
        values = field.value_of_information(target, unit="nats")
        for name in others:
            expected = information_of(field.joint([target, name]).probabilities) * math.log(2)
            assert values[name] == approx(expected, abs=1e-12)


def test_what_is_independent_tells_exactly_nothing_until_a_collider_opens():
    exclusive_or = ss.CPT("c", [0, 1], [[[1, 0], [0, 1]], [[0, 1], [1, 0]]], ["a", "b"])
    net = ss.BayesNet([ss.CPT("a", [0, 1], [0.3, 0.7]), ss.CPT("b", [0, 1], [0.5, 0.5]), exclusive_or])
    values = net.value_of_information("a")
    assert dict(values) == {"b": 0, "c": 0}  # The graph shows the first, and only the numbers show the second.
    assert values.best is None
    opened = net.value_of_information("a", {"c": 1})
    assert opened.best == "b"
    assert opened.shares["b"] == approx(1)


def test_a_faint_dependence_keeps_its_digits():
    gap = 2.0**-24
    net = ss.BayesNet([binary("a", 0.5), binary("b", [0.5 - gap, 0.5 + gap], ["a"])])
    assert net.value_of_information("a", unit="nats")["b"] == approx(2 * gap**2, rel=1e-6)


def test_the_candidates_share_one_propagation_for_each_state(monkeypatch):
    signs = [binary(f"sign{i}", [0.1, 0.2 + i / 400], ["ill"]) for i in range(200)]
    net = ss.BayesNet([binary("ill", 0.3), *signs])
    calls = []
    marginals = FactorModel.marginals
    monkeypatch.setattr(FactorModel, "marginals", lambda *given, **named: calls.append(1) or marginals(*given, **named))
    monkeypatch.delattr(FactorModel, "joint")
    assert net.value_of_information("ill").best == "sign199"
    assert len(calls) == 3


@pytest.fixture
def season(examples):
    return ss.load(examples / "season.toml")


def test_costs_choose_the_candidates_and_their_order(season):
    plain = season.value_of_information("Flu")
    values = season.value_of_information(
        "flu", {"Hayfever": "no"}, costs={"MusclePain": 50, "Congestion": 1, "Hayfever": 1}
    )
    assert (plain.best, list(values)) == ("MusclePain", ["Congestion", "MusclePain"])
    assert list(values.left_out) == ["Hayfever"]
    frame = values.to_frame()
    assert frame.columns == ["variable", "bits", "share", "cost", "bits_per_cost"]
    assert frame["bits_per_cost"].to_list() == approx([values["Congestion"], values["MusclePain"] / 50])
    assert season.value_of_information("Flu", costs={"MusclePain": 1, "Season": 0}).best == "Season"


def test_a_target_that_is_a_candidate_gives_up_its_entropy(season):
    values = season.value_of_information("Flu", candidates=["Season", "Flu"])
    assert values.shares["Flu"] == 1
    assert values.outcomes("Flu")["yes"].posterior == {"no": 0, "yes": 1}


def test_a_set_of_states_leaves_the_rest_to_learn(season):
    values = season.value_of_information("Season", {"season": {"winter", "summer"}})
    table = season.joint(["Season", "Flu"]).probabilities[[0, 2]]
    assert values.entropy == approx(1)
    assert values["Flu"] == approx(information_of(table))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evidence": {"Flu": "yes"}}, "already known"),
        ({"candidates": []}, "no candidates"),
        ({"candidates": ["Season", "Hayfever"], "costs": {"Season": 1}}, "no cost for 'Hayfever'"),
        ({"costs": {"Season": -1}}, "cost of 'Season'"),
        ({"costs": [1]}, "costs are a dict"),
        ({"unit": "bans"}, "unit"),
        ({"samples": 10}, "no option 'samples'"),
    ],
)
def test_refusals(season, options, message):
    with pytest.raises(ss.InputError, match=message):
        season.value_of_information("Flu", **options)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1e9)])
def test_gaussians_match_their_covariance_in_any_unit(scale, origin):
    net = ss.BayesNet(
        [
            ss.Linear("a", intercept=origin, variance=scale**2),
            ss.Linear("b", intercept=0, slopes={"a": 2}, variance=scale**2),
            ss.Linear("c", intercept=0, slopes={"a": -1, "b": 1}, variance=2 * scale**2),
            ss.Linear("apart", intercept=0, variance=1),
        ]
    )
    values = net.value_of_information("a", unit="nats")
    assert values.exact
    assert (values.entropy, values.shares) == (None, None)
    assert dict(values) == {"b": approx(0.5 * math.log(5)), "c": approx(0.5 * math.log(4 / 3)), "apart": 0}
    assert net.value_of_information(["a", "b"], unit="nats")["c"] == approx(0.5 * math.log(4 / 2))


def two_groups(scale=1.0, origin=0.0):
    return [
        ss.CPT("group", ["a", "b"], [0.3, 0.7]),
        ss.Linear("x", intercept=[origin, origin + 2 * scale], variance=[scale**2, 0.04 * scale**2], given=["group"]),
    ]


def entropy_of_mixture(noise=0.0):
    def density(x):
        return 0.3 * stats.norm.pdf(x, 0, math.sqrt(1 + noise)) + 0.7 * stats.norm.pdf(x, 2, math.sqrt(0.04 + noise))

    points = np.linspace(-14, 14, 20_001)
    return integrate.simpson(-density(points) * np.log(density(points)), x=points)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1e9)])
def test_a_class_and_a_number_tell_as_much_of_each_other(scale, origin):
    net = ss.BayesNet(two_groups(scale, origin))
    expected = entropy_of_mixture() - 0.3 * stats.norm(0, 1).entropy() - 0.7 * stats.norm(0, 0.2).entropy()
    for target, candidate in [("group", "x"), ("x", "group")]:
        values = net.value_of_information(target, unit="nats")
        assert values.exact
        assert values[candidate] == approx(expected, rel=1e-6)


def test_a_range_cuts_the_densities():
    points = np.linspace(1.8, 12, 200_001)
    table = np.array([0.3 * stats.norm.pdf(points, 0, 1), 0.7 * stats.norm.pdf(points, 2, 0.2)])
    values = ss.BayesNet(two_groups()).value_of_information("group", {"x": ss.Between(1.8, None)})
    assert values["x"] == approx(information_of(table), rel=1e-3)


def test_two_numbers_that_are_not_gaussian_are_approximate():
    noisy = ss.Linear("y", intercept=0, slopes={"x": 1}, variance=0.25)
    copy = ss.Linear("copy", intercept=1, slopes={"x": 2}, variance=0)
    values = ss.BayesNet([*two_groups(), noisy, copy]).value_of_information("x", unit="nats")
    assert values["y"] == approx(entropy_of_mixture(0.25) - stats.norm(0, 0.5).entropy(), rel=2e-3)
    assert values["copy"] == math.inf
    assert values.approximate == ("copy", "y")
    assert "Approximate" in str(values)


def test_a_number_that_only_names_the_class_tells_all():
    code = ss.Linear("code", intercept=[1, 5], variance=[0, 0], given=["group"])
    assert ss.BayesNet([two_groups()[0], code]).value_of_information("group").shares["code"] == approx(1)


def test_a_softmax_is_sampled_and_says_so():
    ill = ss.Softmax("ill", ["no", "yes"], intercepts=[0, -1], slopes={"x": [0, 2]})
    net = ss.BayesNet([ss.Linear("x", intercept=0, variance=1), ill, binary("apart", 0.4)])
    points = np.linspace(-8, 8, 4001)
    chance = stats.logistic.cdf(2 * points - 1)
    values = net.value_of_information("ill")
    assert values["x"] == approx(information_of(np.array([1 - chance, chance]) * stats.norm.pdf(points)), rel=0.02)
    assert (values["apart"], values.exact, values.approximate) == (0, False, ("x",))
    low, middle, high = (outcome.posterior["yes"] for outcome in values.outcomes("x").values())
    assert [low, middle, high] == approx(stats.logistic.cdf(2 * stats.norm.ppf([0.1, 0.5, 0.9]) - 1))


def test_several_targets_of_both_sorts_are_refused():
    with pytest.raises(ss.InputError, match="one target at a time"):
        ss.BayesNet(two_groups()).value_of_information(["group", "x"])


def test_a_state_may_also_be_a_mark_for_a_blank():
    nodes = [ss.CPT("a", ["?", "x"], [0.4, 0.6]), binary("b", [0.1, 0.8], ["a"]), binary("c", [0.5, 0.6], ["a"])]
    marked = ss.BayesNet(nodes, missing="?").value_of_information("a")
    assert dict(marked) == approx(dict(ss.BayesNet(nodes).value_of_information("a")))


def test_a_target_with_bins_keeps_its_mean():
    ages = np.random.default_rng(0).uniform(20, 80, 400)
    net = ss.BayesNet.fit({"age": ages, "old": np.where(ages > 60, "yes", "no")}, [("age", "old")], bins=4)
    outcome = net.value_of_information("age").outcomes("old")["yes"]
    assert outcome.posterior.mean == approx(net.marginals("age", {"old": "yes"})["age"].mean)


def test_a_noisy_or_with_many_causes_stays_factored():
    causes = [ss.CPT(f"c{i}", ["no", "yes"], [0.97, 0.03]) for i in range(30)]
    strengths = 0.1 + np.arange(30) / 40
    effect = ss.CPT.noisy_or("e", ["no", "yes"], {f"c{i}": strengths[i] for i in range(30)})
    values = ss.BayesNet([*causes, effect]).value_of_information("e")
    off = np.prod(1 - 0.03 * strengths[:-1]) * np.array([1, 1 - strengths[-1]])
    assert values.best == "c29"
    assert values["c29"] == approx(information_of(np.array([off, 1 - off]) * [0.97, 0.03]))


def test_no_variable_tells_more_than_its_own_entropy():
    far_apart = ss.Linear("x", intercept=[0, 1e7], variance=[1, 1e-12], given=["coin"])
    assert 0.999 < ss.BayesNet([binary("coin", 0.5), far_apart]).value_of_information("x")["coin"] <= 1


def test_two_numbers_with_many_modes_match_a_fine_grid():
    rng = np.random.default_rng(1)
    means, intercepts, slopes = rng.normal(size=(3, 8)) * [[3], [2], [1]]
    group = ss.CPT("group", range(8), [1 / 8] * 8)
    net = ss.BayesNet(
        [group, ss.Linear("x", means, given="group"), ss.Linear("y", intercepts, {"x": slopes}, 1, "group")]
    )
    grid = np.linspace(-25, 25, 501)
    x, y = grid[:, None, None], grid[None, :, None]
    joint = (stats.norm.pdf(x, means) * stats.norm.pdf(y, intercepts + slopes * x)).sum(axis=2)
    joint /= joint.sum()
    wanted = stats.entropy(joint.sum(axis=0)) + stats.entropy(joint.sum(axis=1)) - stats.entropy(joint.ravel())
    for target, candidate in ("xy", "yx"):
        assert net.value_of_information(target, unit="nats")[candidate] == approx(wanted, rel=0.01)
