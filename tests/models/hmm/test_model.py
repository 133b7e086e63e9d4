import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import sepset as ss

COIN = ss.Categorical([[0.9, 0.1], [0.2, 0.8]], ["正", "反"])
STICKY = [[0.9, 0.1], [0.3, 0.7]]


def test_rows_typed_with_few_digits_are_rescaled():
    third = [0.333] * 3
    assert_allclose(ss.HMM(third, [third] * 3, ss.Poisson([1, 2, 3])).transitions, 1 / 3, rtol=1e-15)


@pytest.mark.parametrize(
    ("initial", "transitions", "states", "message"),
    [
        ([0.5, 0.5], [[0.9, 0.3], [0.1, 0.7]], None, "transposed"),
        ([0.5, 0.5], [[0.9, 0.1], [0.3, 0.6]], ["a", "b"], "row 'b', sums to 0.9"),
        ([1.5, -0.5], STICKY, None, "negative"),
        ([0.5, np.nan], STICKY, None, r"initial\[1\] is nan"),
        ([1, 0, 0], STICKY, None, "3 states"),
        ([1, 0], STICKY, ["a", "a"], "more than once"),
    ],
)
def test_a_bad_model_is_refused(initial, transitions, states, message):
    with pytest.raises(ss.InputError, match=message):
        ss.HMM(initial, transitions, COIN, states)


def test_a_model_cannot_be_changed():
    given = np.array(STICKY)
    hmm = ss.HMM([1, 0], given, COIN)
    given[0] = 0
    assert hmm.transitions.tolist() == STICKY
    with pytest.raises(ValueError, match="read-only"):
        hmm.transitions[0, 0] = 1
    with pytest.raises(AttributeError):
        hmm.initial = [0, 1]


def test_a_posterior_path_says_when_it_is_impossible():
    transitions = [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1], np.eye(5)[3], np.eye(5)[4]]
    hmm = ss.HMM([0.4, 0.3, 0.3, 0, 0], transitions, ss.Categorical(np.ones((5, 1))))
    path = hmm.decode([0, 0], "posterior")
    assert (path.states.tolist(), path.possible, path.log_posterior) == ([0, 4], False, -np.inf)
    assert "probability zero" in str(path)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_results_follow_the_rows_of_a_shuffled_table(frame):
    hmm = ss.HMM([0.5, 0.5], STICKY, COIN, ["fair", "bent"])
    table = frame({"who": ["b", "a", "b", "a", "a"], "t": [2, 3, 1, 1, 2], "side": ["反", "正", "反", None, "正"]})
    data = ss.Sequences.from_table(table, "side", by="who", order="t")
    a, b = hmm.smooth([None, "正", "正"]), hmm.smooth("反反")
    assert_allclose(hmm.smooth(data).values, [b[1], a[2], b[0], a[0], a[1]])
    path = hmm.decode(data)
    assert path.states.values.tolist() == ["bent", "fair", "bent", "fair", "fair"]
    assert path.to_frame().row(0) == ("b", 1, "bent")
    assert path.segments().rows() == [("a", 0, 2, "fair"), ("b", 0, 1, "bent")]


def test_columns_are_matched_by_name():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"u": rng.normal(size=50), "v": rng.normal(size=50) + 100})
    fitted = ss.HMM.fit(table, 2, restarts=1)
    assert fitted.log_likelihood(table.select("v", "u", extra=1)) == fitted.log_likelihood(table)


def test_empty_sequences_have_probability_one():
    hmm = ss.HMM([0.5, 0.5], STICKY, COIN)
    assert hmm.log_likelihood([]) == 0
    assert_allclose(hmm.log_likelihoods(ss.Sequences([[], ["正"], []])), [0, np.log(0.55), 0])
    assert [len(each) for each in hmm.decode(ss.Sequences([[], ["正"]])).states] == [0, 1]


def test_samples_follow_the_model():
    values, states = ss.HMM([0, 1], STICKY, COIN).sample([2000] * 30, seed=0)
    counted = ss.HMM.fit(values, labels=states, initial="free")
    assert counted.initial.tolist() == [0, 1]
    assert_allclose(counted.transitions, STICKY, atol=0.01)
    assert_allclose(counted.emissions.table[:, ::-1], COIN.table, atol=0.01)


def test_a_huge_result_is_refused_before_it_is_allocated():
    hmm = ss.HMM(np.full(500, 1 / 500), np.eye(500), ss.Poisson(np.ones(500)))
    with pytest.raises(ss.TooLarge, match="GB"):
        hmm.pair_marginals(np.zeros(100_000))
    with pytest.raises(ss.TooLarge, match="GB"):
        hmm.sample(10**12)
