"""Every solver path, held to exact fractions or to closed forms in relative terms."""

import math
from itertools import permutations

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import sepset as ss
from sepset.engines.walk import banded, dense, iteration, solve


@pytest.mark.parametrize("path", ["dense", "dense in blocks", "sparse", "sparse with no band", "sparse in rounds"])
def test_random_chains_match_exact_fractions(path, monkeypatch):
    if path == "dense in blocks":
        monkeypatch.setattr(dense, "_BLOCK_SIZE", 2)
        monkeypatch.setattr(dense, "_MOST_UNBLOCKED", 0)
    if path.startswith("sparse "):
        monkeypatch.setattr(banded, "_MOST_CELLS", 0)
    if path == "sparse in rounds":
        monkeypatch.setattr(solve, "_LEAST_REDUCED", 1)
        monkeypatch.setattr(solve, "_DENSE_AT_ONCE", 1)
        monkeypatch.setattr(solve, "_by_iteration", lambda system: None)
    rng = np.random.default_rng(0)
    for _ in range(40):
        size = int(rng.integers(1, 8))
        true = exact.random_chain(rng, size, rng.choice([0.1, 0.3, 0.9]))
        chain = ss.MarkovChain(sparse.csr_array(true.astype(float)) if "sparse" in path else true.astype(float))
        walks = [np.linalg.matrix_power((true > 0).astype(float), n) > 0 for n in range(2 * size * size + 1)]
        reach = np.any(walks, axis=0)
        recurrent = (reach <= reach.T).all(axis=1)
        distributions = iter(chain.stationary_distributions())
        for found in chain.classes():
            first, members = found.states[0], list(found.states)
            assert members == np.flatnonzero(reach[first] & reach[:, first]).tolist()
            assert (found.period or 0) == math.gcd(*(n for n, walk in enumerate(walks) if walk[first, first]))
            assert found.recurrent == recurrent[first]
            if found.recurrent:
                assert_allclose(
                    next(distributions)[members],
                    exact.stationary(true[np.ix_(members, members)]).astype(float),
                    rtol=1e-13,
                )

        def within(inside, b, true=true):
            return exact.solve(exact.identity(inside.sum()) - true[np.ix_(inside, inside)], b)

        before = reach[:, 0] & (np.arange(size) > 0)
        chances = exact.identity(size)[0]
        chances[before] = within(before, true[before, 0])
        assert_allclose(chain.hitting_probabilities([0]), chances.astype(float), rtol=1e-13)
        times, sure = np.where(np.arange(size), np.inf, 0), before & (chances == 1)
        times[sure] = within(sure, [1] * sure.sum())
        assert_allclose(chain.hitting_times([0]), times, rtol=1e-13)
        steps = within(~recurrent, [1] * (~recurrent).sum()).astype(float)
        assert_allclose(chain.absorption().times[~recurrent], steps, rtol=1e-13)
        assert_allclose(chain.expected_visits()[np.ix_(~recurrent, ~recurrent)].sum(axis=1), steps, rtol=1e-13)
        if chain.is_irreducible:
            flows = exact.stationary(true)[:, None] * true
            assert chain.is_reversible == (flows == flows.T).all()
            backwards = (flows.T / flows.sum(axis=1)[:, None]).astype(float)
            assert_allclose(sparse.csr_array(chain.reversed().transitions).toarray(), backwards, rtol=1e-13)


def line(ups):
    """A walk that goes up with `ups[n]` and else down."""
    matrix = sparse.diags_array([1 - ups[1:], ups[:-1]], offsets=[-1, 1]).tolil()
    matrix[0, 0], matrix[-1, -1] = 1 - ups[0], ups[-1]
    return matrix.tocsr()


@pytest.mark.parametrize("size", [1500, 50_000])
@pytest.mark.parametrize("up", [0.25, 0.75])
def test_a_distribution_that_spans_more_than_a_double(size, up):
    matrix = line(np.full(size, up))
    distribution = ss.MarkovChain(matrix if size > 2000 else matrix.toarray()).stationary()
    assert_allclose(
        (distribution if up < 0.5 else distribution[::-1])[:500], 2 / 3 * 3.0 ** -np.arange(500), rtol=1e-11
    )


@pytest.mark.parametrize("size", [1600, 8000])
def test_two_wells_beyond_range_are_refused(size):
    matrix = line(np.where(np.arange(size) < size // 2, 0.1, 0.9))
    with pytest.raises(ss.CannotSolve, match="range"):
        ss.MarkovChain(matrix if size > 2000 else matrix.toarray()).stationary()


def cube(side, up):
    """Three independent queues, one of which transitions at each step. Too tangled for cheap elimination."""
    queue, same = line(np.full(side, up)), sparse.eye_array(side)
    pair = sparse.kron(queue, same) + sparse.kron(same, queue)
    distribution = (up / (1 - up)) ** np.arange(side)
    return (sparse.kron(pair, same) + sparse.kron(sparse.kron(same, same), queue)) / 3, np.kron(
        np.kron(distribution, distribution), distribution
    ) / distribution.sum() ** 3


@pytest.mark.parametrize("up", [0.5, 0.1, 0.9])
def test_iteration_keeps_rare_states_accurate(up, monkeypatch):
    monkeypatch.setattr(solve, "_DENSE_AT_MOST", 0)  # No falling back on elimination.
    matrix, distribution = cube(22, up)
    assert_allclose(ss.MarkovChain(matrix).stationary(), distribution, rtol=1e-9)


def test_the_bound_of_iteration_holds():
    rng = np.random.default_rng(1)
    for leak in (1e-2, 1e-6, 1e-9, 1e-18):
        transitions = rng.random((60, 60)) * (rng.random((60, 60)) < 0.2) * (1 - np.eye(60))
        leaks, b = leak * rng.random(60), rng.random(60) * (rng.random(60) < 0.1)
        x, bound = iteration.iterate(sparse.csr_array(transitions), leaks + transitions.sum(axis=1), b)
        assert np.abs(x / dense.solve_dense(transitions, leaks, b) - 1).max() <= bound
        assert (bound < 1e-6) == (leak > 1e-7)


def test_rarely_joined_tangles_are_eliminated_or_refused(monkeypatch):
    half, distribution = cube(14, 0.5)
    matrix = sparse.block_diag([half, half]).tolil()
    matrix[0, len(distribution)], matrix[len(distribution), 0] = 1e-18, 2e-18
    assert_allclose(ss.MarkovChain(matrix).stationary(), np.append(2 * distribution, distribution) / 3, rtol=1e-11)
    monkeypatch.setattr(solve, "_DENSE_AT_MOST", 100)
    with pytest.raises(ss.CannotSolve, match="rare transitions"):
        ss.MarkovChain(matrix).stationary()


def test_leading_eigenvalues_of_a_large_chain():
    queue = np.sort(np.linalg.eigvalsh(line(np.full(14, 0.5)).toarray()))
    assert ss.MarkovChain((cube(14, 0.5)[0] + sparse.eye_array(14**3)) / 2).mixing().gap == pytest.approx(
        (1 - queue[-2]) / 6
    )


def by_plain_elimination(matrix):
    """Grassmann, Taksar and Heyman's algorithm, as they wrote it."""
    work = matrix.copy()
    for k in range(len(work) - 1, 0, -1):
        work[:k, k] /= work[k, :k].sum()
        work[:k, :k] += np.outer(work[:k, k], work[k, :k])
    weights = np.ones(len(work))
    for k in range(1, len(work)):
        weights[k] = weights[:k] @ work[:k, k]
    return weights / weights.sum()


@pytest.mark.parametrize("coupling", [1, 1e-3, 1e-9, 1e-15, 1e-40])
@pytest.mark.parametrize("one_way", [False, True])
def test_stepping_is_not_fooled_by_rare_transitions(coupling, one_way):
    matrix = np.random.default_rng(0).random((260, 260))
    matrix[:100, 100:] *= coupling
    matrix[100:, :100] *= 1 if one_way else 3 * coupling
    matrix /= matrix.sum(axis=1, keepdims=True)
    assert_allclose(ss.MarkovChain(matrix).stationary(), by_plain_elimination(matrix), rtol=1e-13)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("left", [False, True])
def test_blocks_and_bands_of_any_size_match_lapack(seed, left):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 90))
    matrix = np.triu(np.tril(rng.random((size, size)), rng.integers(1, size)), -rng.integers(1, size))
    matrix /= matrix.sum(axis=1, keepdims=True)
    inside = rng.random(size) < 0.9
    inside[rng.integers(size)] = False
    b = rng.random((inside.sum(), 3))
    system = np.eye(inside.sum()) - matrix[np.ix_(inside, inside)]
    for given in (matrix, sparse.csr_array(matrix)):
        x = solve.solve_within(given, inside, b, left=left)
        assert_allclose((system.T if left else system) @ x, b, atol=1e-13 * x.max(initial=0))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("entry", "stay"), [(1e-160, 1e-100), (1e-170, 1e-150), (1e-200, 1e-190)])
def test_a_flow_that_underflows_still_fills_a_trap(form, entry, stay):
    """State 2 is reached by two rare steps in a row, and is then seldom left."""
    matrix = np.array([[1, entry, 0], [1, 0, entry], [stay, 0, 1]])
    for order in permutations(range(3)):
        found = ss.MarkovChain(form(matrix[np.ix_(order, order)])).stationary()
        assert_allclose(found, np.array([1, entry, entry / stay * entry])[list(order)], rtol=1e-11)
