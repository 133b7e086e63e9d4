"""What follows from a policy: posteriors, the distribution of the total utility, draws, and policies of one's own."""

import numpy as np
import pytest
from influence_cases import Dense, process, random_diagram, random_findings, wildcatter
from scipy import stats

import sepset as ss


def test_random_policies_match_the_joint_distribution():
    for seed in range(80):
        rng = np.random.default_rng(seed)
        diagram = random_diagram(seed, 8, 2, whole=bool(seed % 2))
        findings = random_findings(diagram, seed)
        dense = Dense(diagram, *findings)
        policy = {}
        for name in dense.open:
            known = dense.history(name)[:2]
            shape = [len(diagram.variables[other]) for other in known]
            options = diagram.variables[name]
            policy[name] = ss.CPT(name, options, rng.dirichlet(np.ones(len(options)), shape), known)
        weights = dense.under({name: (rule.parents, rule.table) for name, rule in policy.items()})
        if not weights.any():
            continue
        weights /= weights.sum()
        outcomes = diagram.follow(policy, *findings)
        mean = (weights * dense.total).sum()
        assert outcomes.expected_utility == pytest.approx(mean, abs=1e-12)
        assert sum(outcomes.expected_utilities.values()) == pytest.approx(mean, abs=1e-12)
        assert outcomes.variance == pytest.approx((weights * (dense.total - mean) ** 2).sum(), abs=1e-12)
        for name, posterior in outcomes.marginals().items():
            assert np.allclose(list(posterior.values()), dense.onto(weights, [name]))
        values, which = np.unique(dense.total[weights > 0].round(9), return_inverse=True)
        found = outcomes.distribution("exact")
        assert np.allclose(found.values, values)
        assert np.allclose(found.probabilities, np.bincount(which, weights[weights > 0]))


def test_the_risk_profile_of_the_wildcatter():
    found = wildcatter().solve().distribution()
    assert (found.exact, found.error, found.values.tolist()) == (True, 0, [-80, -10, 40, 190])
    assert [found.cdf(total) for total in (-81, -10, 0, np.inf)] == pytest.approx([0, 0.61, 0.61, 1])
    assert [found.quantile(share) for share in (0, 0.2, 0.21, 0.61, 1)] == [-80, -80, -10, -10, 190]
    assert found.interval(0.5) == (-10, 40)
    assert found.to_frame().columns == ["utility", "probability", "cumulative"]


def test_totals_that_differ_by_rounding_are_one():
    nodes = [ss.CPT(f"C{i}", range(3), [0.49, 0.42, 0.09]) for i in range(150)]
    nodes += [ss.Utility(f"U{i}", [-0.1, 0.2, 0.5], f"C{i}") for i in range(150)]
    found = ss.InfluenceDiagram(nodes).solve().distribution("exact")
    assert np.allclose(found.probabilities, stats.binom.pmf(np.arange(301), 300, 0.3), rtol=1e-9, atol=0)


def test_too_many_totals_are_sampled_and_say_so():
    solution = process(14, 4)[0].solve()
    exact = solution.distribution("exact", max_values=100_000)
    sampled = solution.distribution(max_values=50, samples=20_000)
    assert exact.exact
    assert not sampled.exact
    assert (sampled.mean, sampled.sd) == (exact.mean, exact.sd)
    assert 0 < max(abs(sampled.cdf(total) - exact.cdf(total)) for total in exact.values) < sampled.error < 0.01
    with pytest.raises(ss.TooLarge, match="over 50 values"):
        solution.distribution("exact", max_values=50)


def test_draws_follow_the_policy():
    diagram = wildcatter()
    drawn = diagram.sample(20_000, seed=0)
    assert drawn.columns == ["Test", "Oil", "Result", "Drill", "Cost", "Profit", "total_utility"]
    assert ((drawn["Drill"] == "no") == (drawn["Result"] == "diffuse")).all()
    assert drawn["total_utility"].mean() == pytest.approx(22.5, abs=2)
    assert set(diagram.sample(50, 0, {"Oil": "wet"})["total_utility"]) == {50}
    assert set(diagram.sample(50, 0, policy={"Test": "yes", "Drill": "no"})["total_utility"]) == {-10}


def test_the_policy_is_a_network():
    net = wildcatter().solve().to_bayesnet()
    assert net.marginals("Oil", {"Drill": "no"})["Oil"]["dry"] == pytest.approx(30 / 41)


@pytest.mark.parametrize(
    ("drill", "expected"),
    [
        ("yes", 10),
        ({"closed": "yes", "*": "no"}, 11),
        (lambda result: "no" if result == "diffuse" else "yes", 22.5),
        ({"*": [0.5, 0.5]}, 0),
        (ss.CPT("Drill", ["yes", "no"], {"yes": "no", "no": "yes"}, "Test"), -10),
        (ss.CPT("Drill", ["no", "yes"], [0.0, 1.0]), 10),
    ],
)
def test_each_way_to_give_a_rule(drill, expected):
    assert wildcatter().expected_utility({"Test": "yes", "Drill": drill}) == pytest.approx(expected)


def test_a_given_policy_takes_findings_that_follow_from_it():
    diagram = wildcatter()
    assert diagram.expected_utility(diagram.solve().policy, {"Result": "closed"}) == pytest.approx(77.5)
    assert wildcatter(2).expected_utility(diagram.solve().policy) == pytest.approx(45)


def test_a_policy_keeps_the_findings_that_it_was_solved_for():
    diagram = wildcatter()
    solution = diagram.solve({"Oil": "dry"})
    assert diagram.expected_utility(solution.policy, {"Oil": "dry"}) == solution.expected_utility == 0


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"Test": "yes"}, "nothing for 'Drill'"),
        ({"Test": "yes", "Oil": "dry"}, "unknown decision 'Oil'"),
        ({"Test": "yes", "Drill": {"open": "yes"}}, "no row for Result=closed"),
        ({"Test": "yes", "Drill": ss.CPT("Drill", ["yes", "no"], {"*": "no"}, "Oil")}, "'Oil', which is not known"),
        ({"Test": "yes", "Drill": ss.CPT("Drill", ["a", "b"], [1, 0])}, "must have that name, and the states"),
        ("yes", "a policy is a dict"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises(ss.InputError, match=message):
        wildcatter().follow(policy)


def test_an_option_may_be_a_numpy_scalar():
    diagram = ss.InfluenceDiagram([ss.Decision("order", [10, 20]), ss.Utility("profit", [3, 4], ["order"])])
    assert [diagram.expected_utility({"order": option}) for option in np.array([10, 20])] == [3, 4]
