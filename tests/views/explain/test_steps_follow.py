"""Each step of a working follows from numbers that stand before it, and its arithmetic is right."""

import math
import re
from contextlib import suppress

import dynamic_cases
import hybrid_cases
import influence_cases
import noisy_cases
import numpy as np
import pytest
from each_kind import MAKERS, TRIANGLE, made, steps_for
from working_cases import said, sums_hold

import sepset as ss
from sepset.views.document import Table
from sepset.views.formula import Formula

NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]\d+)?")


def numbers_from_nowhere(working):
    """The factors and terms of its formulas that no table or formula before them has."""
    printed = {"0", "1"}
    missing = []
    for block in working.blocks:
        if isinstance(block, Table):
            printed.update(NUMBER.findall(" ".join(cell for row in block.cells() for cell in row)))
        elif isinstance(block, Formula):
            *_, worked, _ = ["", *block.text().split(",  ")[0].split(" = ")]
            if re.fullmatch(r"[-+×/() .\de]+", worked) and "- 1" not in worked:
                missing += [number for number in NUMBER.findall(worked) if number not in printed]
            printed.update(NUMBER.findall(block.text()))
        else:
            printed.update(NUMBER.findall(block.text))
    return missing


def burglary():
    """Russell and Norvig's."""
    states = ["true", "false"]
    alarm = [[[0.95, 0.05], [0.94, 0.06]], [[0.29, 0.71], [0.001, 0.999]]]
    return ss.BayesNet(
        [
            ss.CPT("B", states, [0.001, 0.999]),
            ss.CPT("E", states, [0.002, 0.998]),
            ss.CPT("A", states, alarm, parents=["B", "E"]),
            ss.CPT("J", states, [[0.9, 0.1], [0.05, 0.95]], parents=["A"]),
            ss.CPT("M", states, [[0.7, 0.3], [0.01, 0.99]], parents=["A"]),
        ]
    )


def test_every_step_of_an_elimination_is_worked_from_the_tables():
    working = ss.explain(burglary(), {"J": "true", "M": "true"}, variable="B")
    assert numbers_from_nowhere(working) == []
    assert "τ2(true) = 0.9 × 0.7 × 0.94002 + 0.05 × 0.01 × 0.05998 = 0.592243" in said(working)
    assert "0.000592243 / 0.0020841 = 0.284172" in said(working)
    assert "false false 1/1000 999/1000" in said(ss.explain(burglary(), {"J": "true"}, fractions=True))


def test_the_umbrellas_first_day_is_smoothed_as_in_the_book():
    net = dynamic_cases.umbrella()
    reading, *_ = (name for name in net.variables if "mbrella" in name)
    brought = next(state for state in net.variables[reading] if str(state).lower() in ("yes", "true"))
    working = ss.explain(net, {reading: [brought] * 2})
    assert numbers_from_nowhere(working) == []
    assert "0.818182 0.69 0.564545 0.883357" in said(working)
    assert "0.181818 0.41 0.0745455 0.116643" in said(working)


def test_the_kalman_filter_smooths_its_first_step():
    walk = ss.DynamicNet.state_space([[1]], [[1]], 4, 1, initial_mean=0, initial_covariance=5)
    text = said(ss.explain(walk, {"y": [2.5, 1]}))
    assert "mean(x_0) = 2.08333 + 0.142857 × (1 - 2.08333) = 1.92857" in text  # 27/14
    assert f"N(2.5; 0, 6) = {math.exp(-(2.5**2) / 12) / math.sqrt(12 * math.pi):.6g}" in text


def test_a_decision_trees_probabilities_come_from_its_leaves(examples):
    working = ss.explain(ss.load(examples / "pump-repair.toml"), {"Noise": "loud"})
    assert "= 0.6 × 0.95 × 0.15 × 0.99 = 0.084645" in said(working)
    assert "0.0855 / (0.0855 + 0.018) = 0.826087" in said(working)
    assert "Outage(Failure) Failure utility no 0 yes -10000" in said(working)


def test_a_mixtures_first_part_and_its_weights_are_worked_out(examples):
    clinic = ss.load(examples / "clinic.toml")
    text = said(ss.explain(clinic, {"pressure": 150}, variable="age"))
    assert "m(pressure) = 70 + 0.6 × 50 + 0.35 × 65.5 = 122.925" in text
    assert "N(150; 122.925, 148.311) = 0.00276716" in text
    assert "female, no 0.4 0.00276716 0.00110686" in text
    assert "N(70; 65.5, 52.24) = 0.045471" in said(ss.explain(clinic, {"weight": 70}, variable="sex"))
    assert "score(yes) = -12 + 0.08 × 175 = 2" in said(ss.explain(clinic, {"pressure": 175}, variable="ill"))


def test_the_independent_causes_of_a_wide_noisy_node_are_summed_out():
    net = noisy_cases.diagnosis(20)
    lowest = net.variables["y0"][0]
    expected = net.marginals(["y0"], {"c0": net.variables["c0"][0]})["y0"][lowest]
    assert f") = {expected:.6g}" in said(ss.explain(net, {"y0": lowest}, variable="c0"))


@pytest.mark.parametrize("name", [name for name in MAKERS if name.startswith("hmm")])
def test_the_arithmetic_of_each_sort_of_hmm(name):
    model = made(name)
    hmm = model.models[model.classes[0]] if isinstance(model, ss.HMMClassifier) else model
    working = ss.explain(model, steps_for(hmm))
    assert sums_hold(working) >= 4
    assert "π, the initial distribution" in said(working)


@pytest.mark.parametrize("seed", range(12))
def test_the_arithmetic_of_random_networks(seed):
    rng = np.random.default_rng(seed)
    specs = hybrid_cases.random_specs(rng, 5, softmaxes=seed % 2 == 0)
    mixed = hybrid_cases.network_of(specs)
    evidence, _ = hybrid_cases.random_findings(rng, specs, closed_form=True)
    for variable in mixed.variables:
        sums_hold(ss.explain(mixed, evidence, variable=variable))

    noisy = noisy_cases.random_network(seed)
    with suppress(ss.ImpossibleEvidence):
        assert sums_hold(ss.explain(noisy, noisy_cases.findings(noisy, seed)["evidence"]))

    dynamic = dynamic_cases.random_net(rng, order=1 + seed % 2, shared=seed % 2, last=seed % 3 == 0, zeros=seed > 5)
    sums_hold(ss.explain(dynamic, dynamic_cases.with_blanks(dynamic, [3], rng)[0]))
    assert sums_hold(ss.explain(influence_cases.random_diagram(seed)))


@pytest.mark.parametrize("directed", [True, False])
def test_a_graph_crfs_potentials_come_from_its_weights(directed):
    model = ss.GraphCRF.fit([TRIANGLE], [["big", "big", "small"]], directed=directed)
    working = ss.explain(model, TRIANGLE)
    assert "twin big → big 1" in said(working)
    assert sums_hold(working) == 4
    bare = ss.FeatureGraph([["unseen"], []], [(1, 0)])
    assert sums_hold(ss.explain(model, bare)) == 4
