"""Every path through the engine, against enumeration and against the recursions in logs."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sepset.engines.trellis import Layout, Trellis, pack


def random_case(rng, states, lengths, kind):
    """Unnormalised scores. `wide` ones underflow plain arithmetic; `zeros` forbid states and links."""
    spread = 400.0 if "wide" in kind else 0.05 if "sticky" in kind else 2.0
    start, end = rng.normal(size=(2, states)) * spread
    transitions = rng.normal(size=(states, states)) * spread + 3
    scores = rng.normal(size=(sum(lengths), states)) * spread
    if "sticky" in kind:
        transitions += 9 * np.eye(states)
    if "zeros" in kind:
        for array, share in ((start, 0.3), (end, 0.2), (transitions, 0.4), (scores, 0.5 / max(lengths))):
            array[rng.random(array.shape) < share] = -np.inf
    if "left-right" in kind:
        start[1:] = -np.inf
        transitions[np.eye(states) + np.eye(states, k=1) == 0] = -np.inf
    return start, transitions, end, scores


def build(start, transitions, end, scores, lengths, piece_rows=None):
    layout = Layout(np.array(lengths), len(start), piece_rows)
    return Trellis(layout, start, transitions, lambda i, out: pack(scores, layout.blocks[i], out), end)


def check(case, lengths, reference, piece_rows=None):
    start, transitions, end, scores = case
    trellis = build(*case, lengths, piece_rows)
    parts = np.split(np.arange(len(scores)), np.cumsum(lengths)[:-1])
    expected = [reference(start, transitions, end, scores[part]) for part in parts]
    log_z = [each[0] for each in expected]
    close = {"rtol": 1e-7, "atol": 1e-100} if np.isfinite(scores).all() else {"atol": 1e-8}

    assert_allclose(trellis.log_partition(), log_z, rtol=1e-12, atol=1e-11)
    gamma, smoothed_z = trellis.marginals()
    assert_allclose(smoothed_z, log_z, rtol=1e-12, atol=1e-11)
    path, best = trellis.best_path()
    assert_allclose(best, [each[1] for each in expected], rtol=1e-12, atol=1e-11)
    laws, gains = trellis.log_filter()
    xi = np.split(trellis.pair_marginals()[0], np.cumsum(np.array(lengths) - 1)[:-1])
    likeliest = trellis.likeliest_states()[0]
    for part, pairs, (z, top, true_gamma, true_xi) in zip(parts, xi, expected, strict=True):
        alpha = laws[part] + np.cumsum(gains[part])[:, None]
        assert_allclose(alpha, naive.log_alpha(start, transitions, scores[part]), rtol=1e-11, atol=1e-9)
        if z > -np.inf:
            assert_allclose(gamma[part], true_gamma, **close)
            assert (gamma[part][alpha == -np.inf] == 0).all()
            assert_allclose(pairs, true_xi, **close)
            assert naive.path_score(start, transitions, end, scores[part], path[part]) == pytest.approx(top)
            assert_allclose(true_gamma[np.arange(len(part)), likeliest[part]], true_gamma.max(axis=1))

    def add(index, packed, total):
        total += packed.sum(axis=(0, 2))

    sums = trellis.expectations((len(start),), add)
    possible = [each for each in expected if each[0] > -np.inf]
    if len(possible) == len(expected):
        assert_allclose(sums.first, sum(each[2][0] for each in possible), **close)
        assert_allclose(sums.pairs, sum(each[3].sum(axis=0) for each in possible), **close)
        assert_allclose(sums.statistics, sum(each[2].sum(axis=0) for each in possible), **close)


KINDS = ["mild", "sticky", "wide", "zeros", "wide zeros", "left-right", "wide left-right"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("piece_rows", [None, 1, 2])
def test_small_cases_match_enumeration(kind, piece_rows):
    rng = np.random.default_rng(1)
    for _ in range(12):
        lengths = rng.integers(1, 6, rng.integers(1, 5)).tolist()
        check(random_case(rng, rng.integers(1, 4), lengths, kind), lengths, naive.enumerate_paths, piece_rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("states", [2, 4, 5, 11, 70])
def test_ragged_sequences_match_logs(kind, states):
    rng = np.random.default_rng(states)
    lengths = rng.integers(1, 90, 37 if states < 50 else 18).tolist()
    check(random_case(rng, states, lengths, kind), lengths, naive.recurse)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("states", "piece_rows"), [(3, None), (4, 150), (9, 200)])
def test_cut_sequences_match_logs(kind, states, piece_rows):
    rng = np.random.default_rng(states)
    lengths = [2500, 7, 431, 150]
    assert Layout(np.array(lengths), states, piece_rows).cut_pieces > 2
    check(random_case(rng, states, lengths, kind), lengths, naive.recurse, piece_rows)


def test_tied_pieces_agree_on_one_path():
    """Two paths tie, and a mixture of them is impossible."""
    flip = np.array([[-np.inf, 0], [0, -np.inf]])
    path, best = build(np.zeros(2), flip, np.zeros(2), np.zeros((101, 2)), [101], 7).best_path()
    assert best == 0
    assert (path[1:] != path[:-1]).all()


def test_a_huge_score_costs_other_steps_no_precision():
    start, transitions, end, scores = random_case(np.random.default_rng(0), 3, [300], "mild")
    scores[100] = 0
    plain = build(start, transitions, end, scores.copy(), [300], 64)
    scores[100] = -1e20
    shifted = build(start, transitions, end, scores, [300], 64)
    assert_allclose(shifted.marginals()[0], plain.marginals()[0], rtol=1e-12)
    assert (shifted.best_path()[0] == plain.best_path()[0]).all()


def test_empty_sequences_have_weight_one():
    case = random_case(np.random.default_rng(0), 3, [5], "mild")
    assert_allclose(build(*case, [0, 5, 0]).log_partition(), [0, naive.recurse(*case)[0], 0])


def test_thread_count_changes_no_bit(monkeypatch):
    lengths = [9000] + [200] * 300
    case = random_case(np.random.default_rng(0), 6, lengths, "mild")
    results = []
    for threads in "13":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        sums = build(*case, lengths).expectations((1,), lambda index, gamma, total: None)
        results.append(sums.pairs.tobytes() + sums.log_z.tobytes())
    assert results[0] == results[1]


@pytest.mark.parametrize(("states", "lengths"), [(3, [999, 5000]), (70, [300] * 20), (2, [2000] * 40)])
def test_a_flat_trellis_does_not_overflow(states, lengths):
    flat = build(
        np.zeros(states), np.zeros((states, states)), np.zeros(states), np.zeros((sum(lengths), states)), lengths
    )
    gamma, log_z = flat.marginals()
    assert_allclose([flat.log_partition(), log_z], [np.multiply(lengths, np.log(states))] * 2)
    assert_allclose(gamma, 1 / states)
