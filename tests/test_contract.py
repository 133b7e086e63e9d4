"""What every model promises, and the verbs that mean the same on all that have them."""

import inspect
import pickle
from dataclasses import FrozenInstanceError
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import typer
from each_kind import FEATURES, FITS, MAKERS, TAGS, answers, made, series, table
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss
from sepset.cli.main import build_app

MODELS = [name for name in MAKERS if not name.endswith("filter")]
ALONG_A_CHAIN = {"hmm-fitted": lambda: series("x", "sky"), "crf": lambda: FEATURES}
SCORED = {
    "hmm-fitted": lambda: [series("x", "sky")],
    "chain-fitted": lambda: [series("sky")],
    "crf": lambda: [FEATURES, ss.Sequences(TAGS)],
    "bayesnet-fitted": lambda: [table()],
    "mrf-fitted": lambda: [table()],
}
FACTORED = ["bayesnet-searched", "mrf-fitted"]


@pytest.mark.parametrize("name", MAKERS)
def test_it_survives_saving_and_pickling(name, tmp_path):
    model = made(name)
    for path in (tmp_path / f"m.{ending}" for ending in ("json", "toml", "json.gz")):
        ss.save(model, path)
        assert answers(ss.load(path)) == answers(model)
        assert ss.load(path).report == model.report
    assert answers(pickle.loads(pickle.dumps(model))) == answers(model)


@pytest.mark.parametrize("name", MODELS)
def test_it_shows_itself_and_cannot_be_changed(name, sepset):
    model = made(name)
    ss.save(model, "m.json")
    assert sepset("show m.json").out.split() == str(model).split()
    assert sepset("show m.json --json").json["kind"] == model.kind
    assert model._repr_html_().startswith("<")
    with pytest.raises(AttributeError):
        setattr(model, next(iter(vars(model))), None)


@pytest.mark.parametrize("name", FITS)
def test_a_fit_is_seeded_reports_progress_and_owns_up_to_its_cap(name):
    seen = []
    first, again = (FITS[name](max_iter=1, tol=0, callback=seen.append) for _ in range(2))
    assert answers(first) == answers(again)
    assert seen
    assert all(isinstance(each, ss.Progress) for each in seen)
    report = first.report
    assert isinstance(report, ss.FitReport)
    assert (report.iterations, report.converged, len(report.history)) == (1, False, 2)
    assert report.objective == approx(report.history[-1])
    with pytest.raises(ss.InputError, match="max_iter"):
        FITS[name](max_iter=-1)


def _switching(**more):
    return ss.HMM.fit(series("x"), 2, restarts=1, **more)


# Each count is by hand. The column "sky" has 2 states, "n" has 3, and "who" has 2.
COUNTED = {
    "hmm": (_switching, 1 + 2 + 4),
    "hmm-refitted": (lambda: _switching().refit(series("x"), freeze="emissions"), 1 + 2),
    "chain": (lambda: ss.MarkovChain.fit(series("n")), 2 + 3 * 2),
    "chain-of-order-2": (lambda: ss.MarkovChain.fit(list("aabbaabbab"), order=2), 1 + 1 + 4),
    "chain-that-absorbs": (lambda: ss.MarkovChain.fit(ss.Sequences(["abc", "bac"]), absorbing="c"), 2 + 2 * 2),
    "continuous": (lambda: ss.ContinuousChain.fit(series("sky")), 2),
    "bayesnet": (lambda: ss.BayesNet.fit(table()["sky", "n"], [("sky", "n")]), 1 + 2 * 2),
    "bayesnet-refitted": (lambda: COUNTED["bayesnet"][0]().refit(table(), freeze="sky"), 2 * 2),
    "bayesnet-of-numbers": (lambda: ss.BayesNet.fit(table()["x", "z"], [("x", "z")], numeric="gaussian"), 2 + 3),
    "mrf": (lambda: made("mrf-fitted"), 1 + 2 + 1 + 2 + 2),
}


@pytest.mark.parametrize("name", COUNTED)
def test_a_report_has_aic_and_bic(name, sepset):
    fit, parameters = COUNTED[name]
    model = fit()
    report = model.report
    assert report.parameters == parameters
    assert report.aic == approx(2 * parameters - 2 * report.maximum_log_likelihood)
    assert report.bic - report.aic == approx(parameters * (np.log(report.steps) - 2))
    assert f"BIC {report.bic:.2f}" in str(report)
    ss.save(model, "m.json")
    shown = sepset("show m.json --json").json
    assert (shown["aic"], shown["bic"]) == approx((report.aic, report.bic))


def test_a_report_has_no_bic_where_that_would_mean_nothing():
    updated = made("bayesnet-searched").update(table())
    pseudo = ss.MRF.fit(table()["sky", "n"], [("sky", "n")], method="pseudo")
    for model in (made("crf"), made("tagger"), updated, pseudo):
        assert model.report.parameters is None
        assert "BIC" not in str(model.report)
        with pytest.raises(ss.InputError, match="held-out"):
            _ = model.report.bic


def test_a_table_of_counts_has_the_report_of_its_rows():
    rows = table()["sky", "n"]
    counts = rows.group_by("sky", "n").len("cases")
    whole = ss.BayesNet.fit(rows, [("sky", "n")], smoothing=0).report
    weighted = ss.BayesNet.fit(counts, [("sky", "n")], weights="cases", smoothing=0).report
    assert (weighted.steps, weighted.bic) == (120, approx(whole.bic))
    saturated = ss.MRF.fit(rows, [("sky", "n")], c2=1e-9).report
    assert saturated.bic == approx(whole.bic, abs=0.01)


@pytest.mark.parametrize("name", SCORED)
def test_a_log_likelihood_is_the_sum_of_its_parts(name):
    data = SCORED[name]()
    parts = made(name).log_likelihoods(*data)
    assert parts.shape == (len(data[0]),)
    assert made(name).log_likelihood(*data) == approx(parts.sum())


def is_result(result):
    assert isinstance(result.to_frame(), pl.DataFrame)
    assert isinstance(result.to_frame("pandas"), pd.DataFrame)
    with pytest.raises(FrozenInstanceError):
        result.log_score = 0
    return True


@pytest.mark.parametrize("name", ALONG_A_CHAIN)
def test_paths(name):
    model = made(name)
    many = ALONG_A_CHAIN[name]()
    assert model.smooth(many).lengths.tolist() == model.decode(many).states.lengths.tolist() == many.lengths.tolist()
    x = many[0][:3]
    smoothed = model.smooth(x)
    assert smoothed.shape == (3, len(model.states))
    assert list(model.decode(x, "posterior").states) == [model.states[k] for k in smoothed.argmax(axis=1)]
    every = {tuple(path.states): path for path in model.best_paths(x, 99)}
    assert sum(np.exp(path.log_posterior) for path in every.values()) == approx(1)
    assert next(iter(every)) == tuple(model.decode(x).states)
    for path in (model.decode(x), model.decode(x, "posterior"), *model.sample_paths(x, 5, seed=0)):
        assert is_result(path)
        assert path.log_score == approx(every[tuple(path.states)].log_score)


@pytest.mark.parametrize("name", FACTORED)
def test_queries_on_variables(name):
    model = made(name)
    given = {"sky": "sun"}
    posterior = model.marginals(evidence=given)
    best = model.most_probable(evidence=given)
    joint = model.joint(["n"], given)
    assert all(is_result(each) and each.exact and each.converged for each in (posterior, best, joint))
    rows = pl.DataFrame({"sky": ["sun", None]})
    assert_allclose(model.predict_proba(rows, "n"), [joint.probabilities, model.marginals().vector("n")])
    assert model.log_likelihoods(rows) == approx([posterior.log_evidence, 0], abs=1e-12)
    assert model.log_likelihood(pl.DataFrame([best.assignment | given]).cast(pl.String)) == approx(
        best.log_posterior + posterior.log_evidence
    )
    assert not model.marginals(method="meanfield").exact
    assert model.sample(9, 0, given).equals(model.sample(9, 0, given))


@pytest.mark.parametrize("name", [name for name in SCORED if name != "crf"])
def test_what_a_model_draws_it_can_score(name, sepset):
    ss.save(made(name), "m.json")
    assert sepset("sample m.json -n 20 --seed 1 -o drawn.csv").status == 0
    assert sepset("sample m.json -n 20 --seed 1").out == Path("drawn.csv").read_text("utf-8")
    scored = sepset("score m.json drawn.csv --json").json
    assert -np.inf < scored["log_likelihood"] == approx(sum(row["log_likelihood"] for row in scored["rows"]))
    Path("strange.csv").write_text(Path("drawn.csv").read_text("utf-8").replace("sun", "snow"), "utf-8")
    sepset("score m.json strange.csv").refused("strange.csv", "line", "'snow'")
    assert sepset("score m.json strange.csv --unknown missing").status == 0


def test_a_shared_method_has_the_same_defaults_everywhere():
    seen = {}
    for model in (ss.MarkovChain, ss.HMM, ss.HMMClassifier, ss.BayesNet, ss.MRF, ss.CRF):
        for verb, method in inspect.getmembers(model, inspect.isfunction):
            for name, each in inspect.signature(method).parameters.items():
                if name in ("seed", "unknown", "max_memory", "level", "method", "count") and verb[0] != "_":
                    assert seen.setdefault((verb, name), each.default) == each.default, (model, verb, name)
    assert ("decode", "method") in seen


def test_a_shared_option_is_spelt_the_same_in_every_verb():
    verbs = typer.main.get_command(build_app()).commands
    fits = verbs["fit"].commands
    seen = {}
    for name, verb in (verbs | fits).items():
        options = {each.opts[0]: each for each in verb.params}
        for spelling, option in options.items():
            assert seen.setdefault(spelling, option.opts) == option.opts, (name, spelling)
        assert name not in fits or {"--output", "--json", "--plot", "--encoding"} <= set(options), name
