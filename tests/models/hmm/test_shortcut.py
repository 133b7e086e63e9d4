"""One short sequence takes a quick way to the kernels, which must give what the reference gives."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sepset as ss
from sepset.engines.trellis.reference.inference import ReferenceInference


def random_model(rng, states, kind):
    emissions = {
        "gaussian": lambda: ss.Gaussian(rng.normal(size=(states, 2)) * 3, 1.0),
        "far apart": lambda: ss.Gaussian(rng.normal(size=states) * 30, 1.0),
        "poisson": lambda: ss.Poisson(rng.uniform(1, 20, states)),
        "letters": lambda: ss.Categorical(rng.dirichlet(np.ones(4), states), "ACGT"),
        "words": lambda: ss.Categorical(rng.dirichlet(np.ones(30), states)),
    }[kind]()
    transitions = rng.dirichlet(np.ones(states), states)
    if kind == "far apart":
        transitions = np.triu(transitions) / np.triu(transitions).sum(axis=1, keepdims=True)
    return ss.HMM(rng.dirichlet(np.ones(states)), transitions, emissions, [f"s{k}" for k in range(states)])


@pytest.mark.parametrize("kind", ["gaussian", "far apart", "poisson", "letters"])
def test_random_shapes_match_the_reference(kind):
    rng = np.random.default_rng(0)
    for _ in range(15):
        model = random_model(rng, int(rng.integers(1, 40)), kind)
        x = rng.permutation(model.sample(int(rng.integers(1, 70)), seed=0).values)
        reference = ReferenceInference(model.prepare(x).trellis())
        gamma, (log_likelihood,) = reference.smooth()
        best = reference.viterbi()
        path = model.decode(x)
        assert_allclose([model.log_likelihood(x), *model.log_likelihoods(x)], log_likelihood, rtol=1e-12)
        assert_allclose(model.smooth(x), gamma, rtol=1e-7, atol=1e-100)
        assert_allclose(model.filter(x), np.exp(reference.filter().log_probabilities), rtol=1e-7, atol=1e-300)
        assert_allclose([path.log_score, model.log_joint(x, path.states)], best.scores[0, 0], rtol=1e-12)
        assert_allclose(path.log_posterior, path.log_score - log_likelihood, atol=1e-6)


def test_every_form_of_one_sequence_gives_one_answer():
    model = random_model(np.random.default_rng(1), 3, "letters")
    letters = list("GATTACA")
    wanted = model.smooth(ss.Sequences([letters, letters]))[0]
    for x in ("GATTACA", letters, tuple(letters), np.array(letters), pd.Series(letters), pl.Series(letters)):
        assert_allclose(model.smooth(x), wanted, rtol=1e-12)
    blank = model.smooth(ss.Sequences([["G", None, "T"]] * 2))[0]
    for x in (["G", None, "T"], ["G", np.nan, "T"], pd.Series(["G", None, "T"]), pl.Series(["G", None, "T"])):
        assert_allclose(model.smooth(x), blank, rtol=1e-12)
    assert_allclose(model.smooth("GNT", unknown="missing"), blank, rtol=1e-12)


def test_a_used_model_pickles_as_a_new_one_and_serves_threads():
    model = random_model(np.random.default_rng(2), 20, "gaussian")
    size_when_new = len(pickle.dumps(model))
    sequences = [model.sample(steps, seed=steps).values for steps in range(1, 200)]
    wanted = [model.log_likelihood(x) for x in sequences]
    assert len(pickle.dumps(model)) - size_when_new < model.transitions.nbytes
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(copy.log_likelihood, sequences)), wanted)


@pytest.mark.parametrize("kind", ["gaussian", "far apart", "letters", "words"])
def test_a_small_job_needs_no_compiling(kind):
    """In a new process, so that nothing is compiled already."""
    model = random_model(np.random.default_rng(3), 3, kind)
    x = np.random.default_rng(0).permutation(model.sample(40, seed=0).values)
    script = """if True:
        import pickle, sys
        from sepset.core.allowance import interpreting_small_jobs
        from sepset.engines.trellis.serial import backward, forward, viterbi
        model, x = pickle.load(sys.stdin.buffer)
        with interpreting_small_jobs():
            answers = model.log_likelihood(x), model.filter(x), model.smooth(x), model.decode(x).indices
        assert not (forward.forward.signatures or backward.backward.signatures or viterbi.viterbi.signatures)
        pickle.dump(answers, sys.stdout.buffer)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps((model, x)))
    wanted = model.log_likelihood(x), model.filter(x), model.smooth(x), model.decode(x).indices
    for answer, compiled in zip(pickle.loads(printed), wanted, strict=True):
        assert_allclose(answer, compiled, rtol=1e-9, atol=1e-290)
