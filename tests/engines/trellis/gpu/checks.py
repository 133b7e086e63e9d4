"""The GPU back end, against the contract and against the processor's answers.

`test_gpu.py` runs this file, on a GPU or else in Triton's interpreter.
"""

import pickle
from dataclasses import replace
from types import SimpleNamespace

import naive
import numpy as np
import pytest
import torch
import triton
from hmm_cases import random_hmm, with_blanks
from numpy.testing import assert_allclose, assert_array_equal
from trellis_contract import KINDS, check_contract, indexed, random_trellis, with_logit
from triton.runtime import interpreter

import sepset as ss
from sepset.engines.trellis import Links, SequenceBatch, Trellis, infer
from sepset.engines.trellis.gpu import batches, padded, passes, pieces, scoring, toolchain
from sepset.engines.trellis.gpu.inference import GpuInference
from sepset.engines.trellis.gpu.tiles import tile_for
from sepset.engines.trellis.reference.inference import ReferenceInference


@pytest.fixture(scope="module", autouse=True)
def quick_interpreter():
    """The interpreter patches Triton's language anew at each call of a device function. Once does the same."""
    if not triton.knobs.runtime.interpret:
        return
    patch_language = interpreter._patch_lang
    patched = set()

    def patch_once(function):
        if function.__module__ not in patched:
            patched.add(function.__module__)
            patch_language(function)
        return SimpleNamespace(restore=lambda: None)

    interpreter._patch_lang = patch_once


@pytest.fixture
def cut_every(monkeypatch):
    """A function that has sequences cut into pieces of so many steps, and their joints likewise."""
    return lambda steps: monkeypatch.setattr(pieces, "piece_steps", lambda capacities, tile: steps)


def possible_trellis(states, lengths, kind, per_step=False):
    """An impossible sequence would excuse the expectations."""
    rng = np.random.default_rng(states)
    while True:
        trellis = random_trellis(rng, states, lengths, kind, per_step)
        if np.isfinite(ReferenceInference(trellis).log_partition()).all():
            return trellis


# The contract.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps", [2, 100])
def test_the_contract(kind, steps, cut_every):
    cut_every(steps)
    trellis = possible_trellis(3, [3, 0, 1, 5], kind)
    check_contract(GpuInference(trellis), trellis, naive.enumerate_paths)


@pytest.mark.parametrize(
    ("states", "kind"), [(1, "mild"), (2, "wide"), (7, "wide zeros"), (9, "left-right"), (20, "mild"), (70, "sticky")]
)
def test_the_contract_on_each_kind_of_tile(states, kind):
    trellis = possible_trellis(states, [3, 2], kind)
    check_contract(GpuInference(trellis), trellis, naive.recurse)


def test_impossible_sequences_leave_the_others_alone(cut_every):
    cut_every(2)
    trellis = random_trellis(np.random.default_rng(0), 3, [5, 2, 4, 1], "mild")
    trellis.scores.flat()[[2, 5]] = -np.inf
    check_contract(GpuInference(trellis), trellis, naive.enumerate_paths)


@pytest.mark.parametrize("form", ["per step", "indexed", "logit", "links"])
def test_the_contract_with_other_transitions(form, cut_every):
    cut_every(2 if form == "per step" else 100)
    rng = np.random.default_rng(0)
    trellis = possible_trellis(3, [2, 4], "wide zeros", per_step=form in ("per step", "indexed"))
    if form == "indexed":
        trellis = indexed(random_trellis(rng, 3, [2, 4], "mild", per_step=True), rng, 2)
    if form == "logit":
        trellis = with_logit(random_trellis(rng, 3, [2, 4], "mild"), rng, 2)
    if form == "links":
        sources, targets = np.nonzero(trellis.transitions > -np.inf)
        links = Links(np.searchsorted(sources, np.arange(4)), targets)
        trellis = replace(trellis, transitions=links.values_in(trellis.transitions), links=links)
    check_contract(infer(trellis, "cuda"), trellis, naive.enumerate_paths)


def test_the_contract_in_batches(monkeypatch):
    monkeypatch.setattr(batches, "free_memory", lambda device: 1600.0)
    monkeypatch.setattr(scoring, "_CELLS_IN_A_COPY", 4)
    trellis = random_trellis(np.random.default_rng(0), 2, [2, 4, 0, 3, 4], "mild")
    assert len(GpuInference(trellis)._batches()) > 1
    check_contract(GpuInference(trellis), trellis, naive.recurse)
    states = np.arange(trellis.batch.steps) % 2
    wanted = ReferenceInference(trellis).probabilities_of(states)
    assert_allclose(GpuInference(trellis).probabilities_of(states), wanted)


@pytest.mark.parametrize(("states", "steps"), [(4, 3), (5, 100), (10, 3)])
def test_more_pieces_than_a_program_has_lanes(states, steps, cut_every):
    cut_every(steps)
    lanes = tile_for(states, in_logs=False).lanes
    trellis = random_trellis(np.random.default_rng(0), states, [5, *np.arange(lanes + 3) % 3 + 1], "mild")
    weights = np.arange(lanes + 4.0)
    found = GpuInference(trellis).expectations(weights)
    for values, wanted in zip(found, ReferenceInference(trellis).expectations(weights), strict=True):
        assert_allclose(values, wanted, rtol=1e-10)


def test_tied_pieces_agree_on_one_path(cut_every):
    """Two paths tie, and a mixture of them is impossible."""
    cut_every(3)
    flip = np.array([[-np.inf, 0], [0, -np.inf]])
    (path,), best = GpuInference(Trellis.of_arrays(SequenceBatch(np.array([20]), 2), np.zeros((20, 2)), flip)).viterbi()
    assert best == 0
    assert (path[1:] != path[:-1]).all()


def test_a_huge_score_costs_other_steps_no_precision(cut_every):
    cut_every(3)
    trellis = random_trellis(np.random.default_rng(0), 3, [14], "mild")
    trellis.scores.flat()[7] = 0
    wanted = ReferenceInference(trellis)
    gamma = wanted.smooth().probabilities
    path = wanted.viterbi().states
    trellis.scores.flat()[7] = -1e20
    assert_allclose(GpuInference(trellis).smooth().probabilities, gamma, rtol=1e-12)
    assert_array_equal(GpuInference(trellis).viterbi().states, path)


@pytest.mark.parametrize(
    ("states", "lengths", "is_cut"),
    [(4, [500] * 100_000, False), (64, [500] * 5000, False), (9, [128] * 32, False), (4, [5_000_000, 9], True)],
)
def test_only_sequences_that_would_leave_the_gpu_idle_are_cut(states, lengths, is_cut):
    assert (pieces.piece_steps(np.array(lengths), tile_for(states, in_logs=False)) < lengths[0]) == is_cut


# Padded tensors.


def as_tensors(trellis, capacity, dtype=torch.float64):
    """The arguments of `padded`, with NaN for padding, and the mask of the steps that exist."""
    device = toolchain.current_gpu()
    exists = np.arange(capacity) < trellis.batch.lengths[:, None]

    def pad(by_step):
        values = np.full((*exists.shape, *by_step.shape[1:]), np.nan)
        values[exists] = by_step
        return values

    transitions = trellis.transitions if trellis.has_shared_transitions else pad(trellis.transitions)
    time_major = torch.tensor(pad(trellis.scores.flat()).swapaxes(0, 1).copy(), dtype=dtype, device=device)
    lengths = torch.tensor(trellis.batch.lengths, dtype=torch.int32, device=device)
    transitions, start = (torch.tensor(values, dtype=dtype, device=device) for values in (transitions, trellis.start))
    return (time_major.transpose(0, 1), transitions, lengths, start), exists


@pytest.mark.parametrize(
    ("states", "kind", "per_step", "steps", "dtype"),
    [
        (3, "wide zeros", False, 2, torch.float64),
        (3, "mild", True, 2, torch.float64),
        (9, "mild", False, 100, torch.float32),
        (9, "mild", True, 100, torch.float32),
        (33, "wide", False, 100, torch.float64),
    ],
)
def test_padded_tensors_with_weights_of_both_signs(states, kind, per_step, steps, dtype, cut_every):
    cut_every(steps)
    trellis = possible_trellis(states, [2, 0, 4, 1], kind, per_step)
    arguments, exists = as_tensors(trellis, 6, dtype)
    close = {"rtol": 1e-9 if dtype == torch.float64 else 1e-4, "atol": 1e-100}
    reference = ReferenceInference(trellis)
    weights = np.array([2.0, 1.0, -0.5, 0.0])
    gains = reference.expectations(weights.clip(min=0))
    losses = reference.expectations(-weights.clip(max=0))

    found = padded.expectations(*arguments, torch.tensor(weights, device=arguments[0].device))
    assert found.scores.dtype == found.transitions.dtype == dtype
    log_z, gamma, pairs, first = map(toolchain.download, found)
    assert_allclose(log_z, gains.log_partition, **close)
    assert_allclose(gamma[exists], gains.statistics - losses.statistics, **close)
    assert_allclose(pairs[exists] if per_step else pairs, gains.pairs - losses.pairs, **close)
    assert_allclose(first, gains.first - losses.first, **close)
    assert not gamma[~exists].any()

    assert_array_equal(toolchain.download(padded.log_partition(*arguments)), log_z)
    gamma = toolchain.download(padded.expectations(*arguments).scores)
    assert_allclose(gamma[exists], reference.smooth().probabilities, **close)
    path, scores = map(toolchain.download, padded.viterbi(*arguments))
    assert_array_equal(path[exists], reference.viterbi().states[0])
    assert_allclose(scores, reference.viterbi().scores[0], **close)
    assert (path[~exists] == -1).all()


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_nan_spreads_no_further_than_its_sequence_and_an_impossible_one_has_no_gradient():
    trellis = random_trellis(np.random.default_rng(0), 3, [3, 3, 3], "mild")
    trellis.scores.flat()[1, 1] = np.nan
    trellis.scores.flat()[4] = -np.inf
    arguments, _ = as_tensors(trellis, 3)
    found = padded.expectations(*arguments)
    best = padded.viterbi(*arguments)
    for totals in (found.log_partition, best.scores):
        assert totals[0].isnan()
        assert totals[1] == -np.inf
        assert totals[2].isfinite()
    assert not found.scores[1].any()
    assert found.scores[2].isfinite().all()
    assert 0 <= best.states.min() <= best.states.max() < 3


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3)])
def test_padded_tensors_with_nothing_in_them(shape):
    scores = torch.zeros(shape, device=toolchain.current_gpu())
    arguments = (scores, scores.new_zeros(3, 3), scores.new_zeros(shape[0], dtype=torch.int64))
    assert not any(values.any() for values in padded.expectations(*arguments))
    assert not padded.viterbi(*arguments).scores.any()


def test_padded_tensors_of_the_wrong_shape_or_device_are_refused():
    scores = torch.zeros(2, 4, 3, device=toolchain.current_gpu())
    lengths = scores.new_ones(2, dtype=torch.int64)
    with pytest.raises(ss.InputError, match=r"transitions have shape \(4, 4\)"):
        padded.log_partition(scores, scores.new_zeros(4, 4), lengths)
    with pytest.raises(ss.InputError, match="lengths are on meta"):
        padded.log_partition(scores, scores.new_zeros(3, 3), lengths.to("meta"))


# Hidden Markov models.


def assert_same_update(hmm, data, **options):
    """One E-step on the GPU gives what it gives on the processor."""
    found, wanted = (hmm.prepare(data, device=device, **options).infer() for device in ("cuda", "cpu"))
    assert isinstance(found, GpuInference)
    weights = np.arange(1.0, len(data) + 1)
    for values, expected in zip(found.expectations(weights), wanted.expectations(weights), strict=True):
        assert_allclose(values, expected, rtol=1e-9, atol=1e-12)
    return found


@pytest.mark.parametrize(
    ("kind", "states", "is_fused"),
    [
        ("gaussian", 4, True),
        ("poisson", 2, True),
        ("few symbols", 3, True),
        ("mixed", 3, True),
        ("mixed", 9, True),
        ("diagonal", 6, True),
        ("full", 2, False),
        ("student-t", 3, False),
        ("mixture", 9, False),
    ],
)
def test_every_emission_with_blanks_and_weights(kind, states, is_fused):
    rng = np.random.default_rng(1)
    hmm = random_hmm(kind, states, rng)
    found = assert_same_update(hmm, with_blanks(hmm.sample([3, 1, 4], seed=1).values, 0.2, rng))
    assert isinstance(found._scoring, scoring.FusedScoring) == is_fused


@pytest.mark.parametrize("kind", ["full", "shared"])
def test_gaussian_vectors_with_wholly_blank_rows(kind, cut_every):
    cut_every(2)
    hmm = random_hmm(kind, 3, np.random.default_rng(1))
    steps = hmm.sample([6], seed=1).values.steps.copy()
    steps[2] = np.nan
    assert isinstance(assert_same_update(hmm, ss.Sequences(steps, [4, 2]))._scoring, scoring.FusedScoring)


@pytest.mark.parametrize("states", [3, 9])
def test_a_large_alphabet_with_labels(states, cut_every):
    cut_every(3)
    rng = np.random.default_rng(0)
    chain = rng.dirichlet(np.ones(states), states + 1)
    hmm = ss.HMM(chain[0], chain[1:], ss.Categorical(rng.dirichlet(np.ones(100), states)))
    data = ss.Sequences([[7, 99], [7, None, 0, 7, 31]])
    assert_same_update(hmm, data, labels=ss.Sequences([[None, 2], [1, None, None, 0, None]]))


def test_data_that_does_not_stay_on_the_gpu(monkeypatch):
    monkeypatch.setattr(batches, "free_memory", lambda device: 1500.0)
    hmm = random_hmm("gaussian", 2, np.random.default_rng(0))
    dealt = assert_same_update(hmm, hmm.sample([4, 3, 2, 4, 4], seed=0).values)._batches()
    assert len(dealt) > 1
    assert dealt[0]._kept is None


ONWARD = ([1, 0], [[0.5, 0.5], [0, 1]])
LEFT_RIGHT = ([1, 0], [[0.9, 0.1], [0, 1]])
STICKY = ([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
HARD = {  # Each has a path that scaling alone would lose to underflow. The figures are from exact arithmetic.
    "H1": (ss.HMM(*ONWARD, ss.Categorical([[0.5, 0.5], [1, 0]])), [0] * 600 + [1], -832.469763852494),
    "H2": (
        ss.HMM(*LEFT_RIGHT, ss.Categorical([[0.99, 0.01], [0.01, 0.99]])),
        [0] + [1] * 200 + [0] * 400,
        -988.279396839498,
    ),
    "H3": (ss.HMM(*LEFT_RIGHT, ss.Gaussian([0, 40], 1)), [0, 40, 0, 0], -803.991835679792),
    "H4": (ss.HMM(*STICKY, ss.Gaussian([0, 3], 1)), [0, 1e4, 0], -49970012.3645472),
}


@pytest.mark.parametrize("name", HARD)
def test_zeros_and_outliers(name, cut_every):
    hmm, x, log_likelihood = HARD[name]
    if toolchain.IS_INTERPRETED:
        cut_every(20)  # Pieces run side by side there too, which saves many seconds.
    smoothed = hmm.prepare(x, device="cuda").infer().smooth()
    assert smoothed.log_partition[0] == pytest.approx(log_likelihood, rel=1e-13)
    assert_allclose(smoothed.probabilities, hmm.smooth(x), rtol=1e-8, atol=1e-100)
    assert_array_equal(hmm.decode(x, device="cuda").indices, hmm.decode(x).indices)


def test_a_state_that_fades_through_plain_steps_and_comes_back():
    hmm = ss.HMM([0.5, 0.5], np.eye(2), ss.Gaussian([0, 14], 1))
    assert_same_update(hmm, ss.Sequences([[0.0] * 9 + [14.0] * 9, [1.0, 13.0]]))


def test_impossible_data():
    hmm = ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Categorical([[1, 0], [1, 0]]))
    assert hmm.log_likelihood([0, 1, 0], device="cuda") == -np.inf
    for query in (hmm.decode, hmm.smooth, hmm.refit):
        with pytest.raises(ss.ImpossibleEvidence, match="index 1"):
            query([0, 1, 0], device="cuda")


def test_a_fit_uploads_no_data_in_its_iterations(monkeypatch):
    x = np.arange(11) // 3 % 2 * 9 + np.random.default_rng(0).normal(size=11)
    uploads = []
    in_slots = batches.in_slots
    monkeypatch.setattr(batches, "in_slots", lambda *arguments: uploads.append(1) or in_slots(*arguments))
    found = ss.HMM.fit(x, 2, restarts=1, max_iter=3, device="cuda")
    wanted = ss.HMM.fit(x, 2, restarts=1, max_iter=3)
    assert_allclose(found.emissions.means, wanted.emissions.means, atol=1e-9)
    assert 1 <= len(uploads) <= 2  # as the sample that starts share, and as the whole
    pickle.dumps(found)


def test_the_command(sepset, examples):
    found = sepset("decode", examples / "boxes.toml", "- --json --device cuda", stdin="red white red").json
    wanted = sepset("decode", examples / "boxes.toml", "- --json --device cpu", stdin="red white red").json
    assert [row["state"] for row in found["rows"]] == [row["state"] for row in wanted["rows"]]
    assert found["log_score"] == pytest.approx(wanted["log_score"])


# Limits.


def test_too_many_states_and_too_little_memory_are_refused(monkeypatch):
    with pytest.raises(ss.TooLarge, match="up to 256 states"):
        GpuInference(random_trellis(np.random.default_rng(0), 257, [2], "mild"))

    def exhausted(trellis):
        raise torch.OutOfMemoryError

    inference = GpuInference(random_trellis(np.random.default_rng(0), 3, [900], "mild"))
    monkeypatch.setattr(passes, "log_partition", exhausted)
    with pytest.raises(ss.TooLarge, match="ran out of memory"):
        inference.log_partition()
    monkeypatch.setattr(batches, "free_memory", lambda device: 1000.0)
    with pytest.raises(ss.TooLarge, match="the longest sequence, on the GPU"):
        inference.smooth()


# Conditional random fields.

SENTENCES = [[["a", "x"], ["b"], ["a"]], [["b", "x"], ["b"]], [["a"]]]
TAGS = [["B-N", "I-N", "O"], ["O", None], ["B-N"]]


@pytest.mark.parametrize("transition_attributes", [(), ["b"]])
def test_a_crf_learns_and_answers_as_on_the_processor(transition_attributes):
    x = ss.Sequences(SENTENCES, weights=[2, 1, 0.5])
    y = ss.Sequences(TAGS)
    options = {"transition_attributes": transition_attributes, "max_iter": 1}
    crf = ss.CRF.fit(x, y, **options, device="cuda")
    assert_allclose(crf.weights.values, ss.CRF.fit(x, y, **options).weights.values, atol=1e-10)
    assert crf.log_likelihood(x, y, device="cuda") == pytest.approx(crf.log_likelihood(x, y))
    assert_allclose(crf.smooth(SENTENCES[0], device="cuda"), crf.smooth(SENTENCES[0]))
    found, wanted = (crf.decode(x, fixed=[[None] * 3, [None, "O"], [None]], device=on) for on in ("cuda", "cpu"))
    assert_array_equal(found.states.steps, wanted.states.steps)
    assert found.log_posterior == pytest.approx(wanted.log_posterior)


def test_no_call_on_a_crf_stays_on_the_processor(monkeypatch):
    crf = ss.CRF.fit(SENTENCES, TAGS, max_iter=1)
    monkeypatch.setattr(batches, "free_memory", lambda device: 0.0)
    for call in (crf.log_partition, crf.smooth, crf.decode):
        with pytest.raises(ss.TooLarge, match="on the GPU"):
            call(SENTENCES[0], device="cuda")
    for call in (crf.log_likelihood, crf.refit, ss.CRF.fit):
        with pytest.raises(ss.TooLarge, match="on the GPU"):
            call(SENTENCES, TAGS, device="cuda")
