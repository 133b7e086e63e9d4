import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse

import sepset as ss


@pytest.fixture(params=["dense", "sparse"])
def chain(request):
    return lambda rows, *more: ss.MarkovChain(
        sparse.csr_array(np.array(rows)) if request.param == "sparse" else rows, *more
    )


def test_the_weather_chain(chain):
    weather = chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"])
    assert_allclose(sparse.csr_array(weather.power(2)).toarray(), [[0.72, 0.28], [0.56, 0.44]])
    assert_allclose(weather.distribution(2, start="rain"), [0.56, 0.44])
    assert_allclose(weather.stationary(), [2 / 3, 1 / 3])
    assert_allclose(weather.limit(), [2 / 3, 1 / 3])
    assert_allclose(weather.return_times(), [1.5, 3])
    assert_allclose(weather.eigenvalues(), [1, 0.4])
    assert weather.is_ergodic and weather.is_reversible and weather.first_positive_power() == 1
    # From rain, the distance after n steps is (2/3) 0.4^n.
    assert (weather.mixing(0.01).steps, weather.mixing().gap) == (5, approx(0.6))
    assert_allclose(weather.first_passage("rain", 3, start="sun"), [0.2, 0.16, 0.128])
    assert math.exp(weather.log_likelihood(["sun", "sun", "rain"])) == approx(0.16)
    assert math.exp(weather.log_likelihood([None, "sun", None, "rain"])) == approx(0.28)
    assert_allclose(weather.forecast(["sun", "rain"], 2).probabilities, [[0.4, 0.6], [0.56, 0.44]])


def test_c1_a_coupling_lost_beside_one(chain):
    e = 1e-18
    rare = chain([[1 - e, e], [2 * e, 1 - 2 * e]])
    assert_allclose(rare.stationary(), [2 / 3, 1 / 3], rtol=1e-15)
    assert rare.hitting_times([1])[0] == approx(1e18, rel=1e-15)
    assert rare.distribution(10**18, 0)[1] == approx((1 - math.exp(-3)) / 3)
    assert (rare.mixing().gap, rare.mixing().steps) == (None, approx(math.log(8 / 3) / 3e-18))


@pytest.mark.parametrize("e", [0.25, 1e-9, 1e-18, 1e-200])
def test_c2_rare_absorption(chain, e):
    leaky = chain([[1, 0, 0], [e, 1 - 4 * e, 3 * e], [0, 0, 1]])
    assert_allclose(leaky.absorption().probabilities[1], [1 / 4, 3 / 4], rtol=1e-15)
    assert_allclose(leaky.hitting_probabilities([2]), [0, 3 / 4, 1], rtol=1e-15)
    assert_allclose(leaky.limit(1), [1 / 4, 0, 3 / 4], rtol=1e-15)


def test_c3_classes_and_periods(chain):
    mixed = chain([[0, 1 / 4, 3 / 4, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]])
    assert [tuple(vars(each).values()) for each in mixed.classes()] == [
        ((0,), False, None),
        ((1,), True, 1),
        ((2, 3), True, 2),
    ]
    assert mixed.stationary_distributions().tolist() == [[0, 1, 0, 0], [0, 0, 0.5, 0.5]]
    assert mixed.hitting_times([1]).tolist() == [math.inf, 0, math.inf, math.inf]
    assert mixed.expected_visits(0).tolist() == [1, math.inf, math.inf, math.inf]
    assert_allclose(mixed.limit(0, average=True), [0, 1 / 4, 3 / 8, 3 / 8])
    assert_allclose(mixed.limit({0: 4 / 7, 2: 3 / 7}), [0, 1 / 7, 3 / 7, 3 / 7])  # The two phases get equal mass.
    for call, message in (
        (mixed.stationary, "2 recurrent"),
        (mixed.limit, "depends"),
        (lambda: mixed.limit(0), "period 2"),
    ):
        with pytest.raises(ss.InputError, match=message):
            call()


def test_c4_a_click_log():
    visits = ["visit cart buy", "visit cart buy", "visit visit quit", "visit cart visit quit"]
    fitted = ss.MarkovChain.fit(ss.Sequences([each.split() for each in visits]))
    assert fitted.states == ("buy", "cart", "quit", "visit")
    assert_allclose(fitted.transitions, [[1, 0, 0, 0], [2 / 3, 0, 0, 1 / 3], [0, 0, 1, 0], [0, 1 / 2, 1 / 3, 1 / 6]])
    assert fitted.report.notes == ("never left, and last in several sequences, so taken as absorbing: 'buy', 'quit'",)
    assert_allclose(fitted.initial @ fitted.absorption().probabilities, [1 / 2, 1 / 2])


def test_c5_a_huge_power(chain):
    random = chain(np.random.default_rng(0).dirichlet(np.ones(7), 7))
    power = sparse.csr_array(random.power(10**12)).toarray()
    assert_allclose(power.sum(axis=1), 1, rtol=1e-15)
    assert_allclose(power, np.tile(random.stationary(), (7, 1)), rtol=1e-13)


def test_wielandts_chain_needs_the_most_steps_to_be_positive(chain):
    rows = np.eye(6, k=1)
    rows[5, :2] = 0.5
    assert chain(rows).first_positive_power() == 5**2 + 1


def test_alofi_rain(public):
    import polars as pl

    fitted = ss.MarkovChain.fit(pl.read_csv(public("series/alofi-rain.csv"), infer_schema=False)["rain"])
    published = [
        [0.6605839, 0.2299270, 0.1094891],
        [0.4625850, 0.3061224, 0.2312925],
        [0.1976285, 0.3122530, 0.4901186],
    ]
    assert_allclose(fitted.transitions, published, atol=6e-8)
    assert_allclose(fitted.stationary(), [0.5008871, 0.2693656, 0.2297473], atol=6e-8)
