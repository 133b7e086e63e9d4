"""The CUDA kernels against the CPU's passes. `test_cuda.py` runs this file, on a card or else in the simulator."""

import sys

import numpy as np
import pytest
from hmm_cases import random_hmm, with_blanks
from numpy.testing import assert_allclose

import sepset as ss
from sepset.engines.trellis.gpu import device as card

sys.setswitchinterval(1e-4)  # The simulator runs a Python thread for each of the card's.


@pytest.fixture(params=["whole", "cut", "batched"])
def layout(request, monkeypatch):
    if request.param == "cut":
        monkeypatch.setattr(card, "piece_rows", lambda steps, states: 4)
    if request.param == "batched":
        monkeypatch.setattr(card, "free_memory", lambda: 3000.0)
    return request.param


def assert_agrees(hmm, data):
    assert_allclose(hmm.log_likelihoods(data, device="cuda"), hmm.log_likelihoods(data), rtol=1e-12, atol=1e-12)
    assert_allclose(hmm.smooth(data, device="cuda").steps, hmm.smooth(data).steps, atol=1e-9)
    found, wanted = hmm.decode(data, device="cuda"), hmm.decode(data)
    assert_allclose(found.log_score, wanted.log_score, rtol=1e-12)
    assert (found.indices == wanted.indices).all()
    found, wanted = (hmm.refit(data, max_iter=1, tol=None, device=device) for device in ("cuda", "cpu"))
    assert_allclose(found.report.history, wanted.report.history, rtol=1e-8)
    assert_allclose(found.transitions, wanted.transitions, atol=1e-9)


@pytest.mark.parametrize("kind", ["mixed", "full"])
def test_every_pass_agrees_with_the_cpu(kind, layout):
    hmm = random_hmm(kind, states := 2 + (kind == "mixed"), rng := np.random.default_rng(1))
    data = hmm.sample([9, 1, 12, 5, 11][: 7 - states], seed=1).values
    assert_agrees(hmm, with_blanks(data, 0.1, rng) if kind == "mixed" else data)


ONWARD, STICKY = ([1, 0], [[0.5, 0.5], [0, 1]]), ([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
HARD = {  # Each has a path that scaling alone would lose to underflow.
    "H1": (ss.HMM(*ONWARD, ss.Categorical([[0.5, 0.5], [1, 0]])), [0] * 600 + [1]),
    "H2": (
        ss.HMM([1, 0], [[0.9, 0.1], [0, 1]], ss.Categorical([[0.99, 0.01], [0.01, 0.99]])),
        [0] + [1] * 200 + [0] * 400,
    ),
    "H3": (ss.HMM([1, 0], [[0.9, 0.1], [0, 1]], ss.Gaussian([0, 40], 1)), [0, 40, 0, 0, 1, 41]),
    "H4": (ss.HMM(*STICKY, ss.Gaussian([0, 3], 1)), [0, 1e4, 0, 1, 3, 2]),
    "two chains apart": (ss.HMM([0.5, 0.5], np.eye(2), ss.Gaussian([0, 40], 1)), [0, 1, 0, 40, 40, 40, 39]),
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("pieces", [1, 3])
def test_zeros_and_outliers(name, pieces, monkeypatch):
    monkeypatch.setattr(card, "piece_rows", lambda steps, states: -(-steps // pieces))
    assert_agrees(HARD[name][0], ss.Sequences([HARD[name][1]]))


def test_impossible_data():
    hmm = ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Categorical([[1, 0], [1, 0]]))
    assert hmm.log_likelihood([0, 1, 0], device="cuda") == -np.inf
    for query in (hmm.decode, hmm.smooth, hmm.refit):
        with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
            query([0, 1, 0], device="cuda")


def test_a_fit_from_scratch_uploads_no_data_in_its_iterations(monkeypatch):
    x, sizes, up = np.arange(23) // 6 % 2 * 9 + np.random.default_rng(0).normal(size=23), [], card._up
    monkeypatch.setattr(card, "_up", lambda values: sizes.append(len(values)) or up(values))
    found, wanted = (ss.HMM.fit(x, 2, restarts=2, max_iter=3, device=device) for device in ("cuda", "cpu"))
    assert_allclose(found.emissions.means, wanted.emissions.means, atol=1e-9)
    assert sizes.count(len(x)) == 2  # as the sample that all the starts share, and as the whole


def test_the_command(sepset, examples):
    found, wanted = (
        sepset("decode", examples / "boxes.toml", f"- --json --device {device}", stdin="red white red").json
        for device in ("cuda", "cpu")
    )
    assert [row["state"] for row in found["rows"]] == [row["state"] for row in wanted["rows"]]
    assert found["log_score"] == pytest.approx(wanted["log_score"])


def test_an_emission_that_the_card_lacks_is_refused():
    with pytest.raises(ss.InputError, match="not StudentT"):
        random_hmm("student-t", 2, np.random.default_rng(0)).log_likelihood(
            [[0.0, 1.0]] * np.ones((1, 2)), device="cuda"
        )
