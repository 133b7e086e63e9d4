"""The GPU back end, against the contract and against the processor's answers.

`test_cuda.py` runs this file, on a GPU or else in Numba's simulator.
"""

import sys

import naive
import numpy as np
import pytest
from hmm_cases import random_hmm, with_blanks
from numba import cuda
from numpy.testing import assert_allclose
from trellis_contract import KINDS, check_contract, random_trellis

import sepset as ss
from sepset.distributions import gpu_kernels
from sepset.engines.trellis import ArrayScores, SequenceBatch, Trellis
from sepset.engines.trellis.gpu import device, pieces
from sepset.engines.trellis.gpu.device import GpuDensity, GpuSequences
from sepset.engines.trellis.gpu.inference import GpuInference
from sepset.engines.trellis.reference.inference import ReferenceInference

sys.setswitchinterval(1e-4)  # The simulator runs a Python thread for each of the GPU's.


@pytest.fixture(params=["whole", "cut", "batched"])
def layout(request, monkeypatch):
    if request.param == "cut":
        monkeypatch.setattr(pieces, "piece_rows", lambda steps, states: 4)
    if request.param == "batched":
        monkeypatch.setattr(device, "free_memory", lambda: 3000.0)
    return request.param


class GpuArrayScores(ArrayScores):
    """Any scores, as a categorical density whose symbol is the step's number. Its counts are then gamma itself."""

    labels = None

    def on_gpu(self):
        step_numbers = np.arange(self.batch.steps, dtype=float)[:, None]
        sequences = GpuSequences(step_numbers, self.batch.lengths, self.batch.states, self.labels)
        score = (gpu_kernels.score_symbols, self.flat())
        return sequences, [GpuDensity([0], score, (gpu_kernels.sum_symbols,), self.flat().size)]

    def statistics_from_gpu(self, sums):
        return sums.reshape(self.flat().shape)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [1, 3, 100])
def test_the_contract(kind, rows, monkeypatch):
    monkeypatch.setattr(pieces, "piece_rows", lambda steps, states: rows)
    # An impossible sequence excuses the expectations, so trellises are drawn until one has none.
    rng = np.random.default_rng(rows)
    is_possible = False
    while not is_possible:
        trellis = random_trellis(rng, 3, [5, 0, 1, 3], kind, scores_class=GpuArrayScores)
        check_contract(GpuInference(trellis), trellis, naive.enumerate_paths)
        is_possible = np.isfinite(ReferenceInference(trellis).log_partition()).all()


@pytest.mark.parametrize(("states", "kind"), [(1, "mild"), (2, "wide"), (5, "wide")])
def test_the_contract_in_batches(states, kind, monkeypatch):
    monkeypatch.setattr(device, "free_memory", lambda: 450.0 * (states + 1))
    trellis = random_trellis(np.random.default_rng(0), states, [6, 2, 0, 5, 4, 6], kind, scores_class=GpuArrayScores)
    sequences, densities = trellis.scores.on_gpu()
    assert len(list(sequences.scored_batches(densities))) > 1
    check_contract(GpuInference(trellis), trellis, naive.recurse)


def test_labels_pin_their_steps():
    trellis = random_trellis(np.random.default_rng(0), 3, [4, 2], "mild", scores_class=GpuArrayScores)
    trellis.scores.labels = np.array([-1, 2, -1, 0, 1, -1])
    wanted = ReferenceInference(trellis.pinned(trellis.scores.labels)).smooth()
    smoothed = GpuInference(trellis).smooth()
    assert_allclose(smoothed.probabilities, wanted.probabilities)
    assert_allclose(smoothed.log_partition, wanted.log_partition)


def test_tied_pieces_agree_on_one_path(monkeypatch):
    """Two paths tie, and a mixture of them is impossible."""
    monkeypatch.setattr(pieces, "piece_rows", lambda steps, states: 3)
    flip = np.array([[-np.inf, 0], [0, -np.inf]])
    scores = GpuArrayScores(SequenceBatch(np.array([11]), 2), np.zeros((11, 2)))
    (path,), best = GpuInference(Trellis(np.zeros(2), flip, scores)).viterbi()
    assert best == 0
    assert (path[1:] != path[:-1]).all()


def assert_agrees(hmm, data):
    assert_allclose(hmm.log_likelihoods(data, device="cuda"), hmm.log_likelihoods(data), rtol=1e-12, atol=1e-12)
    assert_allclose(hmm.smooth(data, device="cuda").steps, hmm.smooth(data).steps, atol=1e-9)
    found = hmm.decode(data, device="cuda")
    wanted = hmm.decode(data)
    assert_allclose(found.log_score, wanted.log_score, rtol=1e-12)
    assert (found.indices == wanted.indices).all()
    found = hmm.refit(data, max_iter=1, tol=None, device="cuda")
    wanted = hmm.refit(data, max_iter=1, tol=None)
    assert_allclose(found.report.history, wanted.report.history, rtol=1e-8)
    assert_allclose(found.transitions, wanted.transitions, atol=1e-9)


@pytest.mark.parametrize(("kind", "states", "lengths"), [("mixed", 3, [9, 1, 12, 5]), ("full", 2, [9, 1, 12, 5, 11])])
def test_every_pass_agrees_with_the_cpu(kind, states, lengths, layout):
    rng = np.random.default_rng(1)
    hmm = random_hmm(kind, states, rng)
    data = hmm.sample(lengths, seed=1).values
    assert_agrees(hmm, with_blanks(data, 0.1, rng) if kind == "mixed" else data)


ONWARD = ([1, 0], [[0.5, 0.5], [0, 1]])
STICKY = ([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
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
@pytest.mark.parametrize("n_pieces", [1, 3])
def test_zeros_and_outliers(name, n_pieces, monkeypatch):
    monkeypatch.setattr(pieces, "piece_rows", lambda steps, states: -(-steps // n_pieces))
    assert_agrees(HARD[name][0], ss.Sequences([HARD[name][1]]))


def test_impossible_data():
    hmm = ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Categorical([[1, 0], [1, 0]]))
    assert hmm.log_likelihood([0, 1, 0], device="cuda") == -np.inf
    for query in (hmm.decode, hmm.smooth, hmm.refit):
        with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
            query([0, 1, 0], device="cuda")


def test_a_fit_from_scratch_uploads_no_data_in_its_iterations(monkeypatch):
    x = np.arange(23) // 6 % 2 * 9 + np.random.default_rng(0).normal(size=23)
    sizes = []
    to_device = cuda.to_device

    def counting_to_device(values):
        sizes.append(len(values))
        return to_device(values)

    monkeypatch.setattr(cuda, "to_device", counting_to_device)
    found = ss.HMM.fit(x, 2, restarts=2, max_iter=3, device="cuda")
    wanted = ss.HMM.fit(x, 2, restarts=2, max_iter=3)
    assert_allclose(found.emissions.means, wanted.emissions.means, atol=1e-9)
    assert sizes.count(len(x)) == 2  # as the sample that all the starts share, and as the whole


def test_the_command(sepset, examples):
    found = sepset("decode", examples / "boxes.toml", "- --json --device cuda", stdin="red white red").json
    wanted = sepset("decode", examples / "boxes.toml", "- --json --device cpu", stdin="red white red").json
    assert [row["state"] for row in found["rows"]] == [row["state"] for row in wanted["rows"]]
    assert found["log_score"] == pytest.approx(wanted["log_score"])


def test_an_emission_that_the_gpu_lacks_is_refused():
    with pytest.raises(ss.InputError, match="not StudentT"):
        random_hmm("student-t", 2, np.random.default_rng(0)).log_likelihood(
            [[0.0, 1.0]] * np.ones((1, 2)), device="cuda"
        )
