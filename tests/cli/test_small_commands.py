"""A small command runs its kernels as plain Python, and answers as compiled code does."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import sepset as ss
from sepset.formats.text.corpus import read_corpus

STATES = ["well", "ill", "dead"]


def run_afresh(line, folder):
    """Run a command in a process of its own, with the kernels that are in `folder`. Returns what it printed."""
    command = [sys.executable, "-m", "sepset", *line.split()]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)


def many_symbols():
    rng = np.random.default_rng(0)
    emissions = ss.Categorical(rng.dirichlet(np.ones(9), 5), list("abcdefghi"))
    model = ss.HMM(np.full(5, 0.2), rng.dirichlet(np.ones(5), 5), emissions)
    return model, model.sample(40, seed=0)


def semi_markov():
    durations = ss.Durations.negative_binomial(means=[8, 4], sizes=[20, 8])
    model = ss.HMM([0.5, 0.5], [[0, 1], [1, 0]], ss.Gaussian([1.0, 2.0], [0.3, 0.3]), durations=durations)
    return model, model.sample(60, seed=0)


def continuous_time():
    rates = {"well": {"ill": 0.2, "dead": 0.03}, "ill": {"dead": 0.3}}
    readings = ss.Categorical([[0.95, 0.05, 0], [0.2, 0.8, 0], [0, 0, 1]], STATES)
    model = ss.HMM.from_rates("well", rates, readings, STATES)
    return model, model.sample(times=np.tile(np.arange(6.0), (20, 1)), seed=0)


@pytest.mark.parametrize(
    ("make", "options"),
    [(many_symbols, ""), (semi_markov, ""), (continuous_time, "--by sequence --order time")],
)
def test_decoding_compiles_nothing_and_agrees(make, options, tmp_path):
    model, sample = make()
    ss.save(model, tmp_path / "model.json")
    table = sample.to_frame().drop("step", "state")
    table.write_csv(tmp_path / "data.csv")
    run_afresh(f"decode model.json data.csv -c value {options} -o plain.csv", tmp_path)
    assert not list(tmp_path.rglob("*.nbc"))

    keys = {"by": "sequence", "order": "time"} if options else {}
    data = ss.Sequences.from_table(table, ["value"], **keys)
    plain = pl.read_csv(tmp_path / "plain.csv")
    assert plain["state"].to_list() == model.decode(data).to_frame()["state"].to_list()


def test_a_gaussian_dynamic_network_is_scored_with_nothing_compiled(tmp_path, examples, sepset):
    assert sepset("fit dynamic", examples / "nile.csv", "-c volume --numeric gaussian -o level.json").status == 0
    table = pl.read_csv(examples / "nile.csv")
    table = table.with_columns(pl.when(pl.col("year") % 7 > 0).then("volume"))
    table.write_csv(tmp_path / "data.csv")
    printed = run_afresh("score level.json data.csv --json", tmp_path).stdout
    assert not list(tmp_path.rglob("*.nbc"))
    expected = ss.load(tmp_path / "level.json").log_likelihood(table.select("volume"))
    assert json.loads(printed)["log_likelihood"] == pytest.approx(expected, rel=1e-12)


def test_a_crf_labels_a_few_sentences_with_nothing_compiled(tmp_path, examples, sepset):
    line = f"decode {examples / 'tagger.crfsuite'} {examples / 'features.txt'}"
    assert run_afresh(line, tmp_path).stdout == sepset(line).out
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_small_tagger_is_trained_with_no_compiled_optimiser_and_then_from_the_cache(tmp_path, examples):
    line = f"fit tagger {examples / 'tagged.txt'} -o tagger.json"
    assert "Compiling" in run_afresh(line, tmp_path).stderr
    assert not list(tmp_path.rglob("inverse_hessian*.nbc"))
    assert "Compiling" not in run_afresh(line, tmp_path).stderr

    corpus = read_corpus(examples / "tagged.txt")
    expected = ss.Tagger.fit(corpus.sentences, corpus.tagged()).report.objective
    assert ss.load(tmp_path / "tagger.json").report.objective == pytest.approx(expected, rel=1e-9)
