import numpy as np
import pytest
from factor_cases import binary
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


def test_the_season_network(examples):
    net = ss.load(examples / "season.toml")
    assert (net.free_parameters, net.joint_parameters) == (17, 63)
    assert net.d_separated("Flu", "Hayfever", given=["Season"])
    assert net.open_path("Flu", "Hayfever", given=["Season", "Congestion"]) == ("Flu", "Congestion", "Hayfever")
    assert net.d_separated("Congestion", "Season", given=["Flu", "Hayfever"])
    assert net.d_separated("MusclePain", ["Hayfever", "Congestion"], given="Flu")
    assert net.markov_blanket("Hayfever") == ("Season", "Flu", "Congestion")
    assert set(net.moral_graph()) == {*net.edges, ("Flu", "Hayfever")}
    assert "P(Congestion | Flu, Hayfever)" in net.factorization()
    assert "Hayfever ⊥ Flu, MusclePain | Season" in map(str, net.independences())


def test_three_variables():
    half = [0.5, 0.5]
    chain = ss.BayesNet([binary("a", 0.5), binary("m", half, "a"), binary("b", half, "m")])
    fork = ss.BayesNet([binary("m", 0.5), binary("a", half, "m"), binary("b", half, "m")])
    collider = ss.BayesNet([binary("a", 0.5), binary("b", 0.5), binary("m", half * 2, "ab"), binary("d", half, "m")])
    for net in (chain, fork):
        assert (net.d_separated("a", "b"), net.d_separated("a", "b", "m")) == (False, True)
    assert [collider.d_separated("a", "b", given) for given in ([], ["m"], ["d"])] == [True, False, False]


def test_b1_two_thousand_findings():
    net = ss.BayesNet([binary("C", 0.7), *(binary(n, [0.4, 0.6], "C") for n in range(2000))])
    evidence = {n: n % 2 for n in range(2000)}
    post = net.marginals(evidence=evidence)
    assert (post["C"][1], post.log_evidence, post.exact) == (
        approx(0.7, abs=1e-11),
        approx(-1427.116356, abs=1e-6),
        True,
    )
    table = {n: [state, None] for n, state in evidence.items()}
    assert_allclose(net.predict_proba(table, "C"), [[0.3, 0.7]] * 2)
    assert_allclose(net.log_likelihoods(table), [-1427.116356, 0], atol=1e-6)


def test_b2_a_conflict_outside_the_part_asked_about():
    net = ss.BayesNet([binary("X", 0.5), binary("Y", [0, 1], "X"), binary("Z", [0, 1], "X"), binary("W", 0.5)])
    evidence = {"W": 1, "X": 1, "Y": 0}
    for query in (net.marginals, net.joint, net.most_probable):
        with pytest.raises(ss.ImpossibleEvidence, match=r"rules out X=1, Y=0$"):
            query(["Z"], evidence)
    with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
        net.predict_proba({"X": [1, 1], "Y": [1, 0]}, "Z")
    assert net.log_evidence(evidence) == -np.inf


def test_b3_a_disconnected_graph():
    net = ss.BayesNet([binary("A", 0.3), binary("B", [0.2, 0.9], "A"), binary("C", 0.6), binary("D", [0.1, 0.5], "C")])
    post = net.marginals(evidence={"B": 1})
    assert (post["A"][1], post["D"][1]) == approx((27 / 41, 0.34))


def test_b4_an_intervention_with_evidence():
    causes = [binary("U", 0.5), binary("X", [0.2, 0.8], "U"), binary("M", [0.3, 0.6], "U")]
    net = ss.BayesNet([*causes, binary("Y", [0.1, 0.4, 0.5, 0.9], "XM")])
    post = net.marginals(evidence={"M": 1}, do={"X": 1})
    assert (post["Y"][1], post["U"][1]) == approx((9 / 10, 2 / 3))
    assert net.marginals("U", {"M": 1, "X": 1})["U"][1] == approx(8 / 9)


def test_b6_default_rows(tmp_path):
    text = """variable A { type discrete [3] { x, y, z }; } variable B { type discrete [2] { no, yes }; }
    probability (A) { table .5, .25, .25; }
    probability (B | A) { default 0.9, 0.1; (z) 0.2, 0.8; }"""
    (tmp_path / "n.bif").write_text(text)
    assert ss.load(tmp_path / "n.bif").marginals()["B"]["yes"] == approx(11 / 40)
    (tmp_path / "n.bif").write_text(text.replace("default", "(x)"))
    with pytest.raises(ss.InputError, match="line 3: 'B' has no row for A=y"):
        ss.load(tmp_path / "n.bif")


def test_b7_the_order_of_a_uai_table(tmp_path):
    (tmp_path / "n.uai").write_text("BAYES 2 2 2 2 1 0 2 0 1 2 0.25 0.75 4 0.9 0.1 0.3 0.7")
    assert ss.load(tmp_path / "n.uai").marginals()[1][1] == approx(11 / 20)


def test_noisy_tables():
    alarm = ss.CPT.noisy_or("alarm", ["off", "on"], {"thief": 0.9, "quake": [0, 0.1, 0.5]}, leak=1e-20)
    assert_allclose(alarm.table[..., 1], [[1e-20, 0.1, 0.5], [0.9, 0.91, 0.95]])
    first, second, leak = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    table, expected = ss.CPT.noisy_max("y", list("lmh"), {"a": first, "b": second}, leak[0]).table, np.zeros((2, 2, 3))
    for i, j, u, v, w in np.ndindex(2, 2, 3, 3, 3):
        expected[i, j, max(u, v, w)] += first[i, u] * second[j, v] * leak[0, w]
    assert_allclose(table, expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: [binary("a", [0, 1], "b"), binary("b", [0, 1], "a")], "cycle: a -> b -> a"),
        (
            lambda: [binary("a", 0.5), ss.CPT("b", "xy", [[0.5, 0.5], [0.5, 0.6]], ["a"])],
            "states of 'b' must be a list",
        ),
        (lambda: [ss.CPT("b", [0, 1], [[0.5, 0.5], [0.5, 0.6]], ["a"])], "'b', given a=state 1, sums to 1.1"),
        (lambda: [ss.CPT("b", [0, 1], [[0.9, 0.3], [0.1, 0.7]], ["a"])], "transposed"),
        (lambda: [binary("rain", 0.5), binary("b", [0, 1], ["rian"])], "did you mean 'rain'"),
        (lambda: [ss.CPT("a", [0], [1]), binary("b", [0, 1], "a")], "2 entries along its axis for 'a'"),
        (lambda: [binary("a", 0.5), binary("a", 0.5)], "more than once"),
    ],
)
def test_a_bad_network_is_refused(build, message):
    with pytest.raises(ss.InputError, match=message):
        ss.BayesNet(build())
