"""Each kind of model has a working, whose numbers are put in, and whose page fits a phone."""

import re

import numpy as np
import pytest
from each_kind import MAKERS, TRIANGLE
from scipy import sparse
from working_cases import said, sums_hold

import sepset as ss
from sepset import kinds
from sepset.kinds import Ability


def test_every_model_has_a_working():
    models = [kind for kind in kinds.KINDS if kind.model and not kind.can(Ability.RESUMES_STREAM)]
    assert [kind.name for kind in models if kind.explanation is None] == []


def test_the_umbrella_world_is_filtered_as_in_the_book(examples):
    model = ss.load(examples / "umbrella.toml")
    working = ss.explain(model, {"Umbrella": ["yes", "yes"]})
    assert "0.7 × 0.818182 + 0.3 × 0.181818 = 0.627273" in said(working)
    assert "yes 0.627273 0.9 0.564545 0.883357" in said(working)
    assert sums_hold(working) == 8
    assert "0 filtered 9/11 2/11 0 smoothed 621/703" in said(
        ss.explain(model, {"Umbrella": ["yes"] * 2}, fractions=True)
    )


def test_the_kalman_filter_shows_its_gain():
    walk = ss.DynamicNet.state_space([[1]], [[1]], 4, 1, initial_mean=0, initial_covariance=5)
    assert "K(x_0) = 5 / 6" in said(ss.explain(walk, {"y": [2.5, 1]}))
    moving = ss.DynamicNet.state_space([[1, 1], [0, 1]], np.eye(2), 1, 2, initial_mean=[0, 0], initial_covariance=5)
    working = ss.explain(moving, {"y1": [2.5, 1], "y2": [1, None]})
    assert sums_hold(working) >= 12
    assert "e-16" not in said(working)


def test_a_classifier_weighs_its_classes():
    coins = {
        name: ss.HMM([1], [[1]], ss.Categorical([[p, 1 - p]]))
        for name, p in (("fair", 0.5), ("bent", 0.75), ("stuck", 1))
    }
    text = said(ss.explain(ss.HMMClassifier(coins), [0, 1], fractions=True))
    assert "fair 1/3 1/4 1/12 4/7 bent 1/3 3/16 1/16 3/7 stuck 1/3 0 0 0" in text


@pytest.mark.parametrize(
    ("up", "verdict"), [(0.25, "is positive recurrent"), (0.5, "null recurrent"), (0.75, "is transient")]
)
def test_a_walk_is_classified(up, verdict):
    working = ss.explain(ss.BirthDeath(up))
    assert verdict in said(working)
    assert sums_hold(working) >= 2


def test_a_graph_crf_ends_at_its_marginal():
    model = MAKERS["graph-crf"]()
    assert f"{model.marginals(TRIANGLE).array[1, 0]:.6g}" in said(ss.explain(model, TRIANGLE, variable=1))


def test_of_many_states_those_that_matter_are_shown():
    ring = sparse.csr_array((np.eye(40) + np.roll(np.eye(40), 1, 1)) / 2)
    working = ss.explain(ss.HMM(np.eye(40)[20], ring, ss.Poisson(np.arange(1, 41))), [21, 22, 22])
    assert "t seen 20 21 22 1 21" in said(working)
    assert sums_hold(working) >= 8


def test_numeric_and_noisy_networks_put_their_numbers_in():
    fair = ss.CPT("A", ["a", "b"], [0.5, 0.5])
    mixture = ss.BayesNet([fair, ss.Linear("y", [0, 1], variance=[1, 1], given=["A"])])
    assert "a 0.5 0.398942 0.199471 b 0.5 0.241971" in said(ss.explain(mixture, {"y": 0.0}))
    for count in 2, 30:
        faults = [ss.CPT(f"f{i}", ["no", "yes"], [0.9, 0.1]) for i in range(count)]
        alarm = ss.CPT.noisy_or("alarm", ["off", "on"], {fault.name: 0.5 for fault in faults}, leak=0.2)
        working = ss.explain(ss.BayesNet([*faults, alarm]), {"alarm": "off"})
        assert f"× 0.5 = {0.8 * 0.5**count:.6g}" in said(working)
        assert f"{0.8 * 0.95**count:.6g}" in said(working)
        assert sums_hold(working) >= 2


def test_text_models_end_with_what_they_report(examples):
    tagger = ss.Tagger.fit([["a", "dog"]] * 2, [["D", "N"]] * 2)
    assert said(ss.explain(tagger, "a dog")).endswith(
        f"{tagger.probabilities('a dog')[1, tagger.labels.index('N')]:.6g}"
    )
    segmenter = ss.Segmenter.fit([["今天", "好"], ["天", "好今"]] * 2).with_words(["天好"])
    assert "今 / 天好" in said(ss.explain(segmenter, "今天好"))
    chunker = ss.CRF.fit_template("U0:%x[0,0]\nB", [[["a", "D"], ["dog", "N"]]])
    assert "Step 2, dog" in said(ss.explain(chunker, [["a"], ["dog"]]))


def test_the_page_has_a_viewport_and_a_title_of_its_own(sepset, examples):
    page = sepset("explain", examples / "weather.csv", "--as", "html").out
    assert '<meta name="viewport" content="width=device-width' in page
    assert re.findall("<title>(.*)</title>", page) == ["weather.csv: A Markov chain with 2 states"]
    assert page.count("<h1>") == 1
    assert page.count("<table>") == page.count('<div class="table')


@pytest.mark.parametrize("typed", ["Umbrella: yes yes", "yes yes"])
def test_a_dynamic_networks_steps_can_be_typed(sepset, examples, typed):
    assert "621/703" in sepset("explain", examples / "umbrella.toml", ["--on", typed, "--fractions"]).out


def test_markdown_has_no_command_inside_a_formulas_text(examples):
    markdown = ss.explain(ss.load(examples / "season.toml"), {"Congestion": "yes"}).markdown()
    assert r"{\tau}\text{1(" in markdown
    assert not re.search(r"\\text\{[^}]*\\", markdown)


def test_a_grid_is_explained_with_no_evidence():
    field = MAKERS["mrf-grid"]()
    assert f"log Z = {field.log_partition():.6g}" in said(ss.explain(field))
