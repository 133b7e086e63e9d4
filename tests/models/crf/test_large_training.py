"""The ways in which large problems save memory and time, tried on a small one."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

import sepset as ss
from sepset.engines.linear.layout import WeightLayout
from sepset.engines.linear.rows import rows_of_entries
from sepset.engines.trellis import infer
from sepset.learning import inverse_hessian
from sepset.models.crf import gradient, training
from sepset.models.crf.edge_features import kinds_of_steps


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    words = rng.zipf(1.3, (400, 15)) % 900
    labels = np.where(rng.random(words.shape) < 0.9, words % 5, rng.integers(5, size=words.shape))
    x = [[[f"w{word}", f"r{word % 7}", f"s{word % 50}", "bias"] for word in sentence] for sentence in words]
    return ss.Sequences(x), ss.Sequences(labels.astype(str).tolist())


@pytest.mark.parametrize("c1", [0.0, 0.1])
def test_narrow_pairs_reach_the_same_minimum(data, monkeypatch, c1):
    exact = ss.CRF.fit(*data, c1=c1, c2=0.1, tol=1e-9).report
    monkeypatch.setattr(inverse_hessian, "_MOST_BYTES_OF_PAIRS", 0)
    narrow = ss.CRF.fit(*data, c1=c1, c2=0.1, tol=1e-9).report
    assert narrow.converged
    assert narrow.objective == approx(exact.objective, rel=1e-7)
    assert narrow.iterations < 1.5 * exact.iterations


def test_threads_that_share_sums_take_the_same_steps(data, monkeypatch):
    monkeypatch.setenv("SEPSET_THREADS", "1")
    alone = ss.CRF.fit(*data, max_iter=8).report
    monkeypatch.setenv("SEPSET_THREADS", "5")
    monkeypatch.setattr(gradient, "_FEWEST_SCORES_PER_THREAD", 1)
    monkeypatch.setattr(gradient, "_MOST_BYTES_OF_SUMS", 0)
    assert ss.CRF.fit(*data, max_iter=8).report.history == approx(alone.history, rel=1e-9)


def edge_data(data, value):
    """The steps as dicts, in sequences that weigh 1 to 3. Every fifth has a step with no "r", and one with no label."""
    x = [[{name: value(name) for name in step} for step in sentence] for sentence in data[0]]
    y = [list(labels) for labels in data[1]]
    for steps, labels in zip(x[::5], y[::5], strict=True):
        steps[3] = {"bias": 1.0}
        labels[4] = None
    return ss.Sequences(x, weights=1 + np.arange(len(x)) % 3), ss.Sequences(y)


def is_edge(attribute):
    return attribute.startswith("r")


@pytest.mark.parametrize("value", [lambda name: 1.0, lambda name: 0.5 + len(name)], ids=["ones", "numbers"])
def test_steps_that_share_their_matrices_take_the_same_path(data, monkeypatch, value):
    x, y = edge_data(data, value)
    fit = partial(ss.CRF.fit, x, y, transition_attributes=is_edge, held_out=(x, y), max_iter=4)
    indexes = []
    monkeypatch.setattr(gradient, "infer", lambda trellis: indexes.append(trellis.index) or infer(trellis))
    shared = fit()
    assert all(index is not None for index in indexes)
    monkeypatch.setattr(gradient, "_MOST_LABELS_TO_INDEX", 0)
    apart = fit()
    assert indexes[-1] is None
    assert shared.report.history == approx(apart.report.history, rel=1e-9)
    assert shared.report.held_out == approx(apart.report.held_out, rel=1e-9)
    assert shared.report.log_likelihood == approx(shared.log_likelihood(x, y))


def test_steps_are_of_one_kind_only_if_their_edge_features_are_the_same():
    rng = np.random.default_rng(0)
    x = rng.choice([0.0, 0.0, 1.0, 2.5], (300, 5))
    steps, attributes = x.nonzero()
    rows = rows_of_entries(np.bincount(steps, minlength=len(x)), attributes, x[steps, attributes])
    layout = WeightLayout.of_keys(np.array([0, 2, 3]), 5, 1)
    kinds = kinds_of_steps(rows, layout, most_kinds=27)
    edges = x[:, [0, 2, 3]]
    assert np.array_equal(kinds[:, None] == kinds, (edges[:, None] == edges).all(axis=2))
    assert kinds_of_steps(rows, layout, most_kinds=20) is None


@pytest.mark.parametrize("prefix", ["r", "w"])
def test_the_estimate_of_the_hessian_serves_edge_weights_too(data, monkeypatch, prefix):
    fit = partial(ss.CRF.fit, *data, transition_attributes=lambda attribute: attribute.startswith(prefix), tol=1e-9)
    guided = fit().report
    monkeypatch.setattr(training, "_FEWEST_ENTRIES", np.inf)
    plain = fit().report
    assert guided.objective == approx(plain.objective, rel=1e-7)
    assert guided.iterations < 0.75 * plain.iterations


def test_transitions_stay_at_0_under_a_template_with_no_plain_b_line(data):
    rows = [[[*step[:3], label] for step, label in zip(*pair, strict=True)] for pair in zip(*data, strict=True)]
    crf = ss.CRF.fit_template("U0:%x[0,0]\nU1:%x[0,2]\nU2:%x[-1,2]\nB0:%x[0,1]", rows)
    assert crf.report.converged
    assert not crf.transitions.any()
