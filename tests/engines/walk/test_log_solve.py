"""Every ratio that a chain gives, at the sizes where its parts underflow."""

import math
from fractions import Fraction

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse

import sepset as ss
from sepset.engines.walk import log_solve


def ruin(top, up):
    matrix = sparse.diags_array([np.full(top, 1 - up), np.full(top, up)], offsets=[-1, 1]).tolil()
    matrix[0, :2] = [1, 0]
    matrix[top, top - 1 :] = [0, 1]
    return matrix.tocsr()


def time_to_win(top, up):
    """Stern's formula for the mean length of the games that are won, from a stake of 1."""
    rate = math.log((1 - up) / up) / 2
    return (top / math.tanh(top * rate) - 1 / math.tanh(rate)) / (1 - 2 * up)


@pytest.mark.parametrize("top", [10, 600, 690, 836, 878, 880, 1000, 30_000])
def test_c7_the_time_of_a_win_whose_chance_underflows(top):
    matrix = ruin(top, 0.3)
    chain = ss.MarkovChain(matrix if top > 1000 else matrix.toarray(), initial=1)
    wanted = {878: 2188.75, 1000: 2493.75}.get(top, time_to_win(top, 0.3))
    assert chain.hitting_times([top], given_hit=True)[1] == approx(wanted, rel=1e-9)
    found = chain.absorption()
    assert found.times_by_end[1, 1] == approx(wanted, rel=1e-9)
    assert found.from_start(chain.initial)[1][1] == approx(wanted, rel=1e-9)
    assert found.log_probabilities[1, 1] == approx(math.log(4 / 3) - top * math.log(7 / 3), rel=1e-4)
    assert len(found.to_frame()) == 2 * top


def test_the_command_gives_that_time(sepset):
    ss.save(ss.MarkovChain(ruin(1000, 0.3), initial=1), "ruin.json")
    assert sepset("show ruin.json --to 1000 --json").json["times_given_hit"][1] == approx(2493.75)
    assert "2493.75" in sepset("show ruin.json").out.split("Mean steps")[1].splitlines()[2]


def underflowing_chain(rng, size):
    """Fractions, with transitions so rare that any two in a row underflow."""
    scales = [1, 1, 10**170, 10**290]
    weights = np.array([Fraction(int(rng.integers(1, 10)), scales[rng.integers(4)]) for _ in range(size**2)])
    links = (rng.random((size, size)) < 0.25) | np.eye(size, k=1, dtype=bool)
    matrix = weights.reshape(size, size) * links.astype(int).astype(object)
    matrix[:, 0] += Fraction(1)
    return matrix / matrix.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("path", ["rounds", "layers"])
def test_random_underflowing_chains_match_exact_fractions(path, monkeypatch):
    if path == "layers":
        monkeypatch.setattr(log_solve, "_LEAST_SHARE_ELIMINATED", 2)
    rng = np.random.default_rng(0)
    underflowed = 0
    for _ in range(25):
        size = int(rng.integers(4, 9))
        true = underflowing_chain(rng, size)
        stationary = exact.stationary(true)
        backwards = (true.T * stationary / stationary[:, None]).astype(float)
        assert_allclose(ss.MarkovChain(true.astype(float)).reversed().transitions, backwards, rtol=1e-10, atol=1e-300)

        true[[0, -1]] = exact.identity(size)[[0, -1]]
        system = exact.identity(size - 2) - true[1:-1, 1:-1]
        chances = exact.solve(system, true[1:-1, -1])
        times = (exact.solve(system, chances) / chances).astype(float)
        chain = ss.MarkovChain(true.astype(float))
        assert_allclose(chain.hitting_times([size - 1], given_hit=True)[1:-1], times, rtol=1e-10)
        assert_allclose(chain.absorption().times_by_end[1:-1, 1], times, rtol=1e-10)
        underflowed += float(chances.min()) == 0
    assert underflowed >= 5


def test_a_grid_is_solved_in_layers():
    """Half the steps move along a second axis, which doubles the time."""
    side = 60
    across = (sparse.eye_array(side, k=1) + sparse.eye_array(side, k=1 - side) + sparse.eye_array(side)) / 2
    grid = (
        sparse.kron(ruin(side, 1e-12), sparse.eye_array(side)) + sparse.kron(sparse.eye_array(side + 1), across)
    ) / 2
    times = ss.MarkovChain(grid).hitting_times(range(side * side, side * (side + 1)), given_hit=True)
    assert_allclose(times[side : 2 * side], 2 * time_to_win(side, 1e-12), rtol=1e-6)


def test_the_way_out_of_a_well_too_deep_for_a_double():
    ups = np.where(np.arange(1001) < 500, 0.9, 0.1)
    ups[500] = 0.25
    matrix = sparse.diags_array([1 - ups[1:], ups[:-1]], offsets=[-1, 1]).tolil()
    matrix[0, :2] = [1, 0]
    matrix[1000, 999:] = [0, 1]
    assert ss.MarkovChain(matrix).hitting_probabilities([1000])[500] == approx(0.25)
