"""The quick readers of lists of strings and of flat dicts, against the general one."""

import pickle
import sys
from collections import OrderedDict

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sepset as ss
from sepset.engines.linear.names import NameTable
from sepset.models.crf import features
from sepset.models.crf.plain_features import plain_scores

# Every size around a word's, names that differ only in zero bytes or where a pair is parted, and several scripts.
STRINGS = [
    *("a" * size for size in range(19)),
    "a\0",
    "\0",
    "\0\0",
    "ab",
    "b",
    "é",
    "e\u0301",
    "天气",
    "😀" * 3,
    "x" * 900,
]
NUMBERS = [1.0, -1, -1.0, 0, 2.5, True, False, None, float("nan"), np.float64(3), 10**30]


def random_model(rng):
    attributes = [*STRINGS, *((key, value) for key in STRINGS for value in STRINGS), 7, ("a", 0), ("a", "b", "a")]
    labels = range(rng.integers(2, 20))
    kept = [attribute for attribute in attributes if rng.random() < 0.7]
    return ss.CRF.from_weights(labels, {(a, k): rng.normal() for a in kept for k in labels if rng.random() < 0.3})


def random_step(rng):
    strings = [STRINGS[n] for n in rng.integers(len(STRINGS), size=rng.integers(6))]
    values = [*STRINGS, np.str_("ab"), *NUMBERS]
    as_dict = {string: values[rng.integers(len(values))] for string in strings}
    return [strings, tuple(strings), as_dict][rng.integers(3)]


def in_general_form(step):
    """The same features, as types that no quick reader takes."""
    return OrderedDict(step) if isinstance(step, dict) else np.array(step, object)


def general_scores(crf, steps):
    data = ss.Sequences(np.fromiter(map(in_general_form, steps), object, len(steps)), [len(steps)])
    return crf.weights.state_table.scores(features.encode(data, crf.attribute_index, grow=False))


@pytest.mark.parametrize("seed", range(5))
def test_plain_steps_score_as_any_do(seed):
    rng = np.random.default_rng(seed)
    crf = random_model(rng)
    steps = [random_step(rng) for _ in range(200)]
    scores = plain_scores(steps, NameTable.of(crf.attributes), crf.weights.state_table)
    assert_allclose(scores, general_scores(crf, steps), rtol=1e-12)


@pytest.mark.parametrize(
    "step",
    [["\ud800"], {"a": "\ud800"}, ["y" * 5000], ["y" * 900] * 30, {7: 2.0}, {"a": [0.5]}, {"a": np.float32(2)}, {"a"}],
)
def test_other_steps_are_left_to_the_general_reader(step):
    attributes = ["a", "\ud800", ("a", "\ud800"), "y" * 5000, "y" * 900, 7, ("a", 0)]
    crf = ss.CRF.from_weights("AB", {(attribute, "A"): 0.01 * n for n, attribute in enumerate(attributes, 1)})
    assert plain_scores([["a"], step], NameTable.of(crf.attributes), crf.weights.state_table) is None
    score = general_scores(crf, [sorted(step) if isinstance(step, set) else step])[0, 0]
    assert score > 0
    assert crf.decode([step]).log_score == pytest.approx(score)


@pytest.mark.parametrize("value", [10**400, float("inf"), -1e101])
def test_huge_values_are_refused(value):
    x = [{"a": 1.0}, {"unknown": value}]
    for call in (ss.CRF.from_weights("AB", {("a", "A"): 1.0}).decode, lambda x: ss.CRF.fit(x, ["A", "B"])):
        with pytest.raises(ss.InputError, match="index 1"):
            call(x)


def test_flat_dicts_are_numbered_as_any_are():
    rng = np.random.default_rng(0)
    values = ["a", "b", 1, 1.0, True, 0, 2.5, float("nan")]
    steps = [{key: values[rng.integers(len(values))] for key in "pqrs" if rng.random() < 0.7} for _ in range(60)]
    found = []
    for form in (steps, list(map(OrderedDict, steps))):
        index = {}
        rows = features.encode(ss.Sequences([form]), index, grow=True)
        found.append((list(index), [part.tolist() for part in rows]))
    assert found[0] == found[1]


def test_a_query_keeps_nothing_of_its_input_and_adds_nothing_to_a_pickle():
    crf = random_model(np.random.default_rng(0))
    size = len(pickle.dumps(crf))
    name = "".join(["a", "b"])
    x = [[name], {name: name}]
    references = sys.getrefcount(name)
    expected = crf.smooth(x)
    assert sys.getrefcount(name) == references
    assert len(pickle.dumps(crf)) == size
    assert_allclose(pickle.loads(pickle.dumps(crf)).smooth(x), expected)
    labelling = crf.decode(x)
    assert pickle.loads(pickle.dumps(labelling)).log_posterior == labelling.log_posterior


def test_one_sequence_gets_the_answers_that_it_does_in_a_batch():
    rng = np.random.default_rng(1)
    x = [[[f"w{rng.integers(9)}"] for _ in range(rng.integers(2, 30))] for _ in range(40)]
    y = [["B", *"M" * (len(each) - 2), "E"] for each in x]
    crf = ss.CRF.fit(ss.Sequences(x), ss.Sequences(y), max_iter=2)
    batch = ss.Sequences(x)
    assert [crf.decode(each).labels.tolist() for each in x] == [each.tolist() for each in crf.decode(batch).labels]
    assert_allclose(np.concatenate(list(map(crf.smooth, x))), crf.smooth(batch).values, atol=1e-12)
    assert_allclose(list(map(crf.log_likelihood, x, y)), crf.log_likelihoods(batch, ss.Sequences(y)), atol=1e-10)
