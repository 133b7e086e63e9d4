"""The sparse back end, on patterns that fill its slots in each way."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from trellis_contract import KINDS, check_contract, random_trellis

from sepset.core.jit.lanes import LANES
from sepset.engines.trellis import Links, infer
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.sparse.inference import SparseInference

PATTERNS = ["band", "ring", "scattered", "hubs", "blocks"]


def pattern_of(name, states, rng):
    i, j = np.indices((states, states))
    scattered = rng.random((states, states)) < 2.5 / states
    return {
        "full": i >= 0,
        "band": abs(i - j) <= 2,
        "ring": (i == j) | ((i + 1) % states == j),
        "scattered": scattered,
        "hubs": (abs(i - j) <= 1) | (i == 3) | (j == states - 1) | ((j == 20) & (rng.random(i.shape) < 0.7)),
        "blocks": (i // 7 == j // 7) | scattered,
    }[name]


def on_links(rng, states, lengths, kind, pattern):
    """Some of its links may score -inf."""
    trellis = random_trellis(rng, states, lengths, kind)
    links = Links.of_mask(pattern_of(pattern, states, rng))
    return replace(trellis, transitions=links.values_in(trellis.transitions), links=links)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [None, 1, 2])
def test_small_cases_match_enumeration(kind, rows):
    rng = np.random.default_rng(1)
    for pattern in ["full", "ring", "scattered"] * 4:
        trellis = on_links(rng, rng.integers(1, 4), rng.integers(1, 6, rng.integers(1, 5)).tolist(), kind, pattern)
        check_contract(SparseInference(trellis, rows), trellis, naive.enumerate_paths)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_match_logs(kind, pattern):
    rng = np.random.default_rng(PATTERNS.index(pattern))
    trellis = on_links(rng, rng.integers(50, 90), [0, 70, 3, 0, 1, 9, 32, 5, 0], kind, pattern)
    check_contract(SparseInference(trellis, rows=16), trellis, naive.recurse)


@pytest.mark.parametrize("kind", ["mild", "wide", "zeros", "wide left-right"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_other_questions_match_the_reference(kind, pattern):
    trellis = on_links(np.random.default_rng(5), 64, [45, 0, 2, 1, 6], kind, pattern)
    sparse = SparseInference(trellis, rows=7)
    reference = ReferenceInference(trellis.dense())
    assert_allclose(sparse.log_beta(), reference.log_beta(), rtol=1e-11, atol=1e-9)
    parts = [part.probabilities.copy() for part in sparse.filter_in_parts()]
    assert_allclose(np.concatenate(parts), np.exp(reference.filter().log_probabilities), atol=1e-300)

    best = sparse.n_best(70)
    wanted = reference.n_best(70)
    assert_allclose(best.scores, wanted.scores, rtol=1e-11)
    exists = np.repeat(wanted.scores > -np.inf, trellis.batch.lengths, axis=1)
    assert (best.states == wanted.states)[exists].all()
    if not exists[0].all():
        return

    drawn = sparse.sample(9, np.random.default_rng(0))
    wanted = reference.sample(9, np.random.default_rng(0))
    assert (drawn.states == wanted.states).all()
    assert_allclose(drawn.scores, wanted.scores, rtol=1e-11)
    assert_allclose(sparse.probabilities_of(drawn.states[0]), reference.probabilities_of(drawn.states[0]))


def test_ties_fall_as_in_the_reference():
    trellis = on_links(np.random.default_rng(0), 40, [200], "mild", "hubs")
    trellis = replace(trellis, start=np.zeros(40), transitions=np.zeros(len(trellis.links)))
    trellis.scores.flat()[:] = trellis.scores.flat() > 2
    assert (infer(trellis).viterbi().states == ReferenceInference(trellis.dense()).viterbi().states).all()


@pytest.mark.parametrize("huge", [-1e20, -1e300])
def test_a_huge_score_costs_other_steps_no_precision(huge):
    """It is the score of the one state that can be reached, so it is not the step's largest."""
    answers = []
    for score in (0, huge):
        trellis = on_links(np.random.default_rng(0), 20, [60], "left-right", "band")
        trellis.scores.flat()[0, 0] = score
        trellis.scores.flat()[30] = score
        answers.append(infer(trellis).smooth())
    assert_allclose(answers[1].probabilities, answers[0].probabilities, rtol=1e-12)
    assert_allclose(answers[1].log_partition, 2 * huge)


def test_no_steps_at_all():
    trellis = on_links(np.random.default_rng(0), 5, [0, 0], "mild", "ring")
    assert infer(trellis).log_partition().tolist() == [0, 0]
    assert not infer(trellis).expectations().pairs.any()
    assert infer(trellis).viterbi().scores.tolist() == [[0, 0]]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_slots_follow_the_links(pattern):
    links = Links.of_mask(pattern_of(pattern, 1000, np.random.default_rng(0)))
    for slots in (links.slots_in, links.slots_out):
        assert len(set(slots.places)) == len(links)
        assert len(slots.others) * LANES < 4 * len(links)
        if pattern in ("band", "ring"):
            assert (slots.run_starts >= 0).mean() > 0.9


def test_thread_count_changes_no_bit(monkeypatch):
    trellis = on_links(np.random.default_rng(0), 70, [3000] + [200] * 30, "mild", "blocks")
    results = []
    for threads in "13":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        results.append(b"".join(array.tobytes() for array in infer(trellis).expectations()))
    assert results[0] == results[1]


@pytest.mark.parametrize("states", [383, 384, 401])
def test_rows_of_scores_are_copied_whole_and_no_further(states):
    scores = on_links(np.random.default_rng(0), states, [50], "mild", "ring").scores
    rows = np.zeros((37, states + 5))
    scores.score_rows(3, rows)
    assert (rows == np.pad(scores.flat()[3:40], [(0, 0), (0, 5)])).all()
