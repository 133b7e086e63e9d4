"""A transition matrix for each step, in each of its forms, held to the contract of the trellis."""

import tracemalloc

import naive
import numpy as np
import pytest
from trellis_contract import KINDS, check_contract, indexed, random_trellis, with_logit

import sepset as ss
from sepset.engines.trellis import Logit, infer
from sepset.engines.trellis.lanes import plans
from sepset.engines.trellis.lanes.inference import LaneInference
from sepset.engines.trellis.layout import Layout
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.serial import schedule
from sepset.engines.trellis.serial.inference import SerialInference
from sepset.engines.trellis.serial.varying import VaryingSerialInference

FORMS = {
    "by step": lambda rng, *shape: random_trellis(rng, *shape, per_step=True),
    "a short table": lambda rng, *shape: indexed(random_trellis(rng, *shape, per_step=True), rng, 3),
    "a long table": lambda rng, *shape: indexed(random_trellis(rng, *shape, per_step=True), rng, 900),
    "a logit": lambda rng, *shape: with_logit(random_trellis(rng, *shape), rng, rng.integers(1, 6)),
    "a logit of few values": lambda rng, *shape: with_logit(random_trellis(rng, *shape), rng, 2, [-1.0, 2.0]),
}


def on_lanes(trellis, piece_rows):
    trellis.batch._layout = Layout(trellis.batch.lengths, trellis.batch.states, piece_rows)
    return LaneInference(trellis)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", FORMS)
def test_small_cases_match_enumeration(form, kind):
    rng = np.random.default_rng(1)
    for piece_rows in (None, None, 1, 2):
        trellis = FORMS[form](rng, rng.integers(1, 4), [*rng.integers(1, 6, 3).tolist(), 0], kind)
        check_contract(ReferenceInference(trellis), trellis, naive.enumerate_paths)
        check_contract(VaryingSerialInference(trellis), trellis, naive.enumerate_paths)
        check_contract(on_lanes(trellis, piece_rows), trellis, naive.enumerate_paths)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("states", [2, 5, 19])
def test_ragged_and_cut_sequences_match_logs(monkeypatch, form, kind, states):
    monkeypatch.setattr(plans, "_FEWEST_ENTRIES_TO_INDEX", 0)
    if states == 5:
        monkeypatch.setattr(plans, "_RING_CELLS", 1)  # The backward pass must make its matrices again.
        monkeypatch.setattr(schedule, "_CELLS_IN_CACHE", 1)  # And in turn, the long sequence is cut.
    rng = np.random.default_rng(states)
    trellis = FORMS[form](rng, states, [450, *rng.integers(1, 40, 18).tolist()], kind)
    check_contract(on_lanes(trellis, 150), trellis, naive.recurse)
    check_contract(VaryingSerialInference(trellis), trellis, naive.recurse)


@pytest.mark.parametrize("form", FORMS)
def test_thread_count_changes_no_bit(monkeypatch, form):
    trellis = FORMS[form](np.random.default_rng(0), 6, [9000] + [200] * 300, "mild")
    results = []
    for threads in "13":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        results.append(b"".join(array.tobytes() for array in infer(trellis).expectations()))
    assert results[0] == results[1]


def test_a_logit_holds_no_matrix_for_each_step(monkeypatch):
    monkeypatch.setenv("SEPSET_THREADS", "1")
    rng = np.random.default_rng(0)
    trellis = with_logit(random_trellis(rng, 16, [200] * 500, "mild"), rng, 1)
    infer(trellis).expectations()
    tracemalloc.start()
    infer(trellis).expectations()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * trellis.batch.steps * 16**2 / 4


def test_equal_inputs_get_one_number():
    inputs = np.random.default_rng(0).integers(-5, 5, (3000, 2)).astype(float)
    logit = Logit(np.zeros((2, 2, 2)), inputs)
    distinct, index = logit.distinct(100)
    assert len(distinct.inputs) == 100
    assert (distinct.inputs[index] == inputs).all()
    assert logit.distinct(99) is None


@pytest.mark.parametrize("back_end", [ReferenceInference, LaneInference, SerialInference])
@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -2], "sequence 1 has the weight -2"), ([np.nan, 1], "weight nan"), ([1, np.inf], "inf"), ([1], "each of 2")],
)
def test_unsound_weights_are_refused(back_end, weights, message):
    trellis = random_trellis(np.random.default_rng(0), 2, [3, 4], "mild")
    with pytest.raises(ss.InputError, match=message):
        back_end(trellis).expectations(np.array(weights))
