"""What the pages of networks, fields and diagrams show for an address and an action, with no browser."""

import itertools

import numpy as np
import pytest
from factor_cases import binary
from noisy_cases import diagnosis
from scipy import stats

import sepset as ss
from sepset.formats import typed_findings
from sepset.models.bayesnet.annotations import Annotation, Annotations
from sepset.models.outline import outline_of
from sepset.views.explorer.placing import place
from sepset.views.explorer.server import page_for


def star(leaves):
    """A hub, and leaves that follow it ever more closely."""
    strengths = np.linspace(0.01, 0.45, leaves)
    return ss.BayesNet(
        [binary("hub", 0.5), *(binary(f"leaf{i}", [0.5 - s, 0.5 + s], ["hub"]) for i, s in enumerate(strengths))]
    )


def shown(model, form, opening=None):
    return page_for(model, opening).context({"model": ""} | form, None)


def node(context, name):
    return next(node for node in context["nodes"] if node["name"] == name)


def names(context):
    return [node["name"] for node in context["nodes"]]


def findings(context):
    return {field: value for field, value in context["state"] if field.startswith("is.")}


def test_actions_change_the_findings_by_name():
    page = page_for(star(2), {"hub": 1})
    assert findings(page.context({}, None)) == {"is.hub": "1"}
    assert findings(page.context({"model": ""}, None)) == {}
    for action, after in [
        ({"toggle.leaf0": "0"}, {"is.hub": "1", "is.leaf0": "0"}),
        ({"toggle.hub": "0"}, {"is.hub": "0"}),
        ({"toggle.hub": "1"}, {}),
        ({"set.hub": ""}, {}),
        ({"clear": "1"}, {}),
    ]:
        assert findings(page.context({"is.hub": "1"} | action, None)) == after


@pytest.mark.parametrize("state", ["a=b", "x|y", ">5", "1..2", "<1 & >2", " spaced ", "是"])
def test_any_name_survives_the_address(state):
    net = ss.BayesNet([ss.CPT("is.a=b&c", ["other", state], [0.5, 0.5])])
    after = shown(net, {"toggle.is.a=b&c": state})
    again = shown(net, dict(after["state"]))
    assert [bar.probability for bar in again["nodes"][0]["bars"]] == ["0.0%", "100.0%"]


def test_stale_names_are_told_of_and_the_rest_is_kept():
    form = {"is.hub": "1", "is.leaf9": "0", "is.leaf0": "7", "target": "gone", "view": "globe"}
    context = shown(star(2), form)
    assert findings(context) == {"is.hub": "1"}
    for words in ("leaf9=0 was left out", "leaf0=7 was left out", "'gone'", "'globe'"):
        assert words in context["error"]


def test_findings_that_conflict_are_not_applied():
    net = ss.BayesNet([binary("a", 0.5), binary("copy", [0, 1], ["a"])])
    for form in ({"is.a": "1", "toggle.copy": "0"}, {"is.a": "1", "is.copy": "0"}):
        context = shown(net, form)
        assert findings(context) == {"is.a": "1"}
        assert "rules out a=1, copy=0" in context["error"]
    with pytest.raises(ss.ImpossibleEvidence):
        page_for(net, {"a": 1, "copy": 0})


def test_every_bar_has_its_prior_and_change_and_every_large_mover_is_named():
    context = shown(star(12), {"is.hub": "1", "view": "change"})
    falls, rises = node(context, "leaf11")["bars"]
    assert (rises.prior, rises.change, rises.probability) == ("50.0%", "+45.0", "95.0%")
    assert falls.change == "\N{MINUS SIGN}45.0"
    by_change = [f"leaf{i}" for i in range(11, -1, -1)]
    assert [label for label, _ in context["movers"]][:10] == by_change[:10]
    assert names(context) == ["hub", *by_change]


def test_a_search_finds_names_labels_and_states():
    net = ss.BayesNet(
        [
            ss.CPT("HRBP", ["low", "high"], [0.5, 0.5]),
            ss.CPT("BP", ["no", "yes"], [0.5, 0.5], label="Blood pressure"),
        ]
    )
    assert names(shown(net, {"find": "bp"})) == ["BP", "HRBP"]
    assert names(shown(net, {"find": "blood"})) == ["BP"]
    assert names(shown(net, {"find": "HIGH"})) == ["HRBP"]
    assert shown(net, {"find": "blood", "show": "graph"})["arrangement"].layout is not None


def test_a_thousand_nodes_are_listed_a_screenful_at_a_time():
    page = page_for(star(999), None)
    first = page.context({"is.hub": "1", "view": "change"}, None)
    assert (len(first["nodes"]), names(first)[:2]) == (100, ["hub", "leaf998"])
    assert len(page.context({"all": "1"}, None)["nodes"]) == 1000


def overlap(layout, sizes):
    boxes = [(x, y, x + width, y + height) for (x, y), (width, height) in zip(layout.corners, sizes, strict=True)]
    return any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a, b in itertools.combinations(boxes, 2))


def test_a_wide_graph_is_set_in_short_rows():
    sizes = [(160, 70)] * 31
    layout = place(outline_of(star(30)), sizes)
    assert layout.width < 31 * 160 / 2  # The long edges take some room too.
    assert not overlap(layout, sizes)


def test_a_files_own_layout_is_kept_with_its_boxes_moved_apart():
    positions = {"hub": (300, 200), "leaf0": (20, 20), "leaf1": (150, 20), "leaf2": (160, 30)}
    annotations = Annotations(nodes={name: Annotation(position=at) for name, at in positions.items()})
    sizes = [(160, 70)] * 4
    layout = place(outline_of(ss.BayesNet(star(3).nodes.values(), annotations=annotations)), sizes)
    hub, first, second, third = layout.corners
    assert first[0] < second[0] < third[0] < hub[0]
    assert first[1] == second[1] < third[1] < hub[1]
    assert not overlap(layout, sizes)
    assert min(map(min, layout.corners)) in (0, 1)


@pytest.fixture(scope="module")
def heights():
    return ss.BayesNet([ss.Linear("x", intercept=10, variance=4), ss.Linear("y", slopes={"x": 1}, variance=4)])


def test_a_number_takes_a_value(heights):
    context = shown(heights, {"set.y": " 14 "})
    low, high = stats.norm(12, np.sqrt(2)).interval(0.95)
    assert node(context, "x")["summary"] == ("12", f"95%: {low:.4g} to {high:.4g}")
    assert node(context, "x")["prior_summary"].mean == "10"
    ((label, shift),) = context["movers"]
    grid = np.linspace(0, 20, 2001)
    distance = np.abs(stats.norm(12, np.sqrt(2)).pdf(grid) - stats.norm(10, 2).pdf(grid)).sum() * 0.01 / 2
    assert (label, shift.distance) == ("x", pytest.approx(distance, abs=0.01))
    assert "density" in context["status"][0]


def test_a_number_takes_a_range_and_refuses_words(heights):
    context = shown(heights, {"set.x": ">10"})
    assert float(node(context, "x")["summary"].mean) == pytest.approx(10 + 2 * np.sqrt(2 / np.pi), abs=0.02)
    assert context["findings"] == [("x", "x>10")]
    assert "a range such as >5" in shown(heights, {"set.x": "tall"})["error"]
    for text in ("tall", ">tall", "9..5", "nan"):
        refused = shown(heights, {"is.x": "3", "set.x": text})
        assert findings(refused) == {"is.x": "3"}
        assert "not applied" in refused["error"]


@pytest.mark.parametrize("closed", ["both", "left", "right", "neither"])
def test_a_range_is_written_as_it_is_read(heights, closed):
    between = ss.Between(-1.5, 1e-7, closed)
    assert typed_findings.read(heights.variables, 0, typed_findings.as_text(between)) == between


def test_a_binned_number_has_bars_and_takes_numbers():
    net = ss.BayesNet.fit({"age": np.arange(100.0)}, [], bins={"age": [50]})
    assert float(node(shown(net, {}), "age")["summary"].mean) == pytest.approx(49.5, abs=0.1)
    age = node(shown(net, {"set.age": "72"}), "age")
    assert [bar.probability for bar in age["bars"]] == ["0.0%", "100.0%"]
    assert (age["finding"], age["summary"].mean) == ("72", "72")


def test_a_noisy_node_with_many_causes_is_observed():
    context = shown(diagnosis(40), {"toggle.y0": "no"})
    assert (node(context, "y0")["tag"], context["error"]) == ("noisy-OR", "")
    assert node(context, "c0")["bars"][0].change.startswith("+")


def test_what_to_observe_next():
    context = shown(star(12), {"target": "hub"})
    best = context["ranking"].candidates[0]
    assert (best.label, best.worth) == ("leaf11", f"{1 - stats.entropy([0.95, 0.05], base=2):.3g} bits")
    assert "4 more rank lower" in context["ranking"].remark
    assert "is observed" in shown(star(2), {"target": "hub", "is.hub": "1"})["ranking"].remark


def test_a_number_that_fixes_the_target_has_a_full_bar():
    net = ss.BayesNet([ss.Linear("x", variance=1), ss.Linear("twice", slopes={"x": 2}, variance=0)])
    assert shown(net, {"target": "x"})["ranking"].candidates == [("twice", "tells it exactly", "100.0")]


@pytest.fixture(scope="module")
def umbrella():
    """The forecast is right four times in five, and it rains three days in ten."""
    return ss.InfluenceDiagram(
        [
            ss.CPT("Weather", ["dry", "rain"], [0.7, 0.3]),
            ss.CPT("Forecast", ["sun", "cloud"], [[0.8, 0.2], [0.2, 0.8]], "Weather"),
            ss.Decision("Umbrella", ["leave", "take"], "Forecast"),
            ss.CPT("Wet", ["no", "yes"], [[[1, 0], [1, 0]], [[0, 1], [1, 0]]], ["Weather", "Umbrella"]),
            ss.Utility("Comfort", [[100, 80], [0, 80]], ["Weather", "Umbrella"]),
        ]
    )


def test_a_diagram_shows_each_options_worth_and_each_observations(umbrella):
    context = shown(umbrella, {})
    sun, cloud = context["choices"][0].cases
    assert (sun.known, sun.probability) == ("Forecast=sun", "62.0%")
    assert sun.options == [("leave", f"{5600 / 62:.6g}", True), ("take", "80", False)]
    assert cloud.options == [("leave", f"{1400 / 38:.6g}", False), ("take", "80", True)]
    assert context["expected_utility"] == node(context, "Comfort")["utility"] == "86.4"
    assert context["ranking"].candidates == [("Weather", "7.6", "100.0")]


def test_a_decision_is_taken_before_what_follows_from_it_is_seen(umbrella):
    early = shown(umbrella, {"toggle.Wet": "yes"})
    assert (findings(early), "follows from 'Umbrella'" in early["error"]) == ({}, True)
    taken = shown(umbrella, {"is.Umbrella": "leave", "toggle.Wet": "yes", "before": "Umbrella"})
    assert (taken["expected_utility"], taken["choices"], taken["ranking"], taken["error"]) == ("0", [], None, "")
    assert "'Rain'" in shown(umbrella, {"before": "Rain"})["error"]


def test_the_findings_of_another_model_are_left_out_in_one_sentence():
    context = shown(star(2), {"is.CVP": "HIGH", "is.BP": "LOW", "is.hub": "1", "target": "HR"})
    assert context["error"] == (
        "The findings CVP=HIGH, BP=LOW were left out, as the model has no such variables. "
        "The target 'HR' was left out, as the model has no such variable."
    )
