"""A small model of each kind and form that can be saved, and some answers that use all its parameters."""

import json
from functools import cache
from pathlib import Path

import drawn_cases
import numpy as np
import polars as pl
from dynamic_cases import random_net
from hmm_cases import KINDS, random_hmm
from scipy import sparse
from visit_cases import PATTERN, patients, visits

import sepset as ss
from sepset.formats.networks import xdsl
from sepset.formats.stored import document
from sepset.models.crf.forms import CRFsuiteForm

EXAMPLES = Path(__file__).parents[1] / "examples"
SENTENCES = [["a", "dog", "runs"], ["dogs", "run"], ["a", "run"]]
TAGS = [["D", "N", "V"], ["N", "V"], ["D", "N"]]
WORDS = [["今天", "好"], ["天", "好", "ok"]]
FEATURES = ss.Sequences([[[word, "bias"] for word in each] for each in SENTENCES])
TRIANGLE = ss.FeatureGraph([["tall"], [], ["short"]], [(0, 1), (1, 2), (0, 2)], [["twin"], [], []])
STORED_NOISY = """{"kind": "bayesnet", "variables": [{"name": "a", "states": ["n", "y"], "table": [0.8, 0.2]},
{"name": "b", "states": ["y", "n"], "parents": ["a"], "effects": [[[0, 1], [0.7, 0.3]]], "leak": [0.1, 0.9],
"descending": true, "experience": [5, 2, 7]}]}"""
HIDDEN_RATES = """kind = "hmm"
states = ["a", "b", "end"]
initial = "a"
rates = [[0, 0.5, 0.1], [0.2, -0.5, 0.3], [0, 0, 0]]
exact = ["end"]
unit = "years"
emissions = {kind = "poisson", rates = [1, 5, 1]}
"""


@cache
def table():
    """Two sequences of 60 steps, which switch between two regimes every ten."""
    rng = np.random.default_rng(0)
    t = np.arange(120)
    high = t // 10 % 2
    return pl.DataFrame(
        {
            "who": np.where(t < 60, "007", "é"),
            "t": t % 60,
            "x": 5 * high + rng.normal(size=120),
            "z": rng.normal(size=120),
            "sky": np.where(rng.random(120) < 0.2 + 0.6 * high, "sun", "雨"),
            "n": high + (rng.random(120) < 0.3),
        }
    )


def series(*columns):
    """Some columns of `table`, as sequences."""
    return ss.Sequences.from_table(table(), list(columns), by="who", order="t", step=1)


def _filter():
    live = ss.load(EXAMPLES / "boxes.toml").stream(lag=2)
    for key, symbol in zip("aaba", ["red", "white", "red", "red"], strict=True):
        live.update(symbol, key)
    return live


def _dynamic_filter():
    live = ss.load(EXAMPLES / "umbrella.toml").stream(lag=1, variables=["Rain"])
    for key, seen in zip("aaba", ["yes", "no", "yes", "yes"], strict=True):
        live.update({"Umbrella": seen}, key)
    return live


def _filter_of_numbers():
    net = ss.DynamicNet.state_space([[0.9]], [[1]], 1, 2, initial_mean=[0], initial_covariance=4)
    live = net.stream(lag=1, variables=["x"])
    for seen in (0.5, 2.0, 1.0):
        live.update({"y": seen})
    return live


def _filter_of_changes():
    live = made("hmm-shared-changes").stream(lag=1)
    for x in (0.5, 2.0, 1.0):
        live.update([x, "sun"])
    return live


def _with_tied_times():
    rows = table().with_columns(t=pl.col("t") ** 2 // 7)
    steps = ss.Sequences.from_table(rows, "n", by="who", order="t", ties="keep")
    return ss.HMM.fit(steps, 2, emissions="binomial", **BRIEF)


def _with_experiments():
    rows = table().select("sky", "n", "who", set=pl.when(pl.col("t") < 9).then(pl.lit("sky")))
    net = ss.BayesNet.fit(
        rows, max_parents=1, prior_size=2, experiments="set", bootstrap=3, average=True, threshold=0.4, missing="?"
    )
    return net.refit(rows, prior_size=3, experiments="set")


def _with_masks():
    rows = table()["sky", "n"]
    masks = {"sky": table()["t"] < 9}
    return ss.BayesNet.fit(rows, [("sky", "n")], experiments=masks).update(rows, experiments=masks)


def lengths(words, position):
    """A user's own features."""
    return [f"length={len(words[position])}"]


def _edited(name, **keys):
    """A model whose file has had some keys set by hand."""
    return document.parse(json.dumps(document.fields_of(made(name)) | keys), toml=False)


def _hmm(kind):
    return lambda: random_hmm(kind, 2, np.random.default_rng(0))


BRIEF = {"restarts": 1, "max_iter": 3}
# Each takes any further keywords of its `fit`.
FITS = {
    "hmm-fitted": lambda **more: ss.HMM.fit(series("x", "sky"), range(1, 3), **BRIEF | more),
    "hmm-covariates": lambda **more: ss.HMM.fit(
        series("x", "z"), 2, covariates="z", transition_covariates="z", lags=1, **BRIEF | more
    ),
    "hmm-shared-changes": lambda **more: ss.HMM.fit(
        series("x", "sky"), 2, shared="means", transform="difference", **BRIEF | more
    ),
    "hmm-stationary": lambda **more: ss.HMM.fit(series("x"), ["low", "high"], initial="stationary", **BRIEF | more),
    "hmm-durations": lambda **more: ss.HMM.fit(series("x"), 2, durations="negative-binomial", **BRIEF | more),
    "hmm-continuous": lambda **more: ss.HMM.fit(
        series("x", "z"), 2, time="continuous", transition_covariates="z", **BRIEF | more
    ),
    "hmm-free-durations": lambda **more: ss.HMM.fit(series("x"), 2, durations="free", min_duration=2, **BRIEF | more),
    "continuous-fitted": lambda **more: ss.ContinuousChain.fit(
        visits(patients(40), "dose", "arm"), PATTERN, "dead", {"dose": None, "arm": "well>ill"}, unit="years", **more
    ),
    "bayesnet-fitted": lambda **more: ss.BayesNet.fit(
        table().select("x", "sky", n=pl.when(pl.col("t") > 5).then("n")), [("n", "x"), ("n", "sky")], **more
    ),
    "dynamic-fitted": lambda **more: ss.DynamicNet.fit(
        series("x", "sky"),
        [("regime", "x"), ("regime", "sky"), ("regime[t-1]", "regime")],
        hidden={"regime": 2},
        **BRIEF | more,
    ),
    "mrf-fitted": lambda **more: ss.MRF.fit(table()["sky", "n", "who"], [("sky", "n"), ("n", "who")], c2=0.1, **more),
    "crf": lambda **more: ss.CRF.fit(
        FEATURES, ss.Sequences(TAGS), transition_attributes=["bias"], forbidden=[("D", "V")], **more
    ),
    "graph-crf": lambda **more: ss.GraphCRF.fit([TRIANGLE], [["big", "big", "small"]], directed=False, **more),
    "tagger": lambda **more: ss.Tagger.fit(SENTENCES, TAGS, c1=0, **more),
    "segmenter": lambda **more: ss.Segmenter.fit(WORDS, c1=0, **more),
}
MAKERS = FITS | {
    **{f"hmm-{kind.replace(' ', '-')}": _hmm(kind) for kind in KINDS},
    "hmm-classifier": lambda: ss.HMMClassifier.fit(series("x"), ["a", "b"], **BRIEF),
    "matrix-crf": lambda: ss.CRF.from_matrices("ab", [[[0, 0], [2, 1]], [[1, 3], [2, 0.5]], [[1, 0], [4, 0]]]),
    "hmm-sparse": lambda: ss.HMM([1, 0], sparse.csr_array([[0.5, 0.5], [1, 0]]), ss.Poisson([1, 5])),
    "hmm-exact-state": lambda: document.parse(HIDDEN_RATES, toml=True),
    "hmm-binomial": lambda: ss.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], ss.Binomial([0.2, 0.7], 5)),
    "hmm-log-normal": lambda: ss.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], ss.LogNormal([1, 4], [0.5, 1])),
    "hmm-longest-stay": lambda: ss.HMM(
        [1, 0], [[0, 1], [1, 0]], ss.Poisson([1, 5]), durations=ss.Durations.poisson([2, 3], max_duration=6)
    ),
    "hmm-tied-times": _with_tied_times,
    "hmm-acting-on-one-rate": lambda: ss.HMM.fit(
        series("x", "z"), 2, time="continuous", transition_covariates={"z": "0>1"}, **BRIEF
    ),
    "filter": _filter,
    "changes-filter": _filter_of_changes,
    "dynamic-numbers-filter": _filter_of_numbers,
    "dynamic-filter": _dynamic_filter,
    "chain-fitted": lambda: ss.MarkovChain.fit(series("sky"), order=2, smoothing=0.5),
    "chain-sparse": lambda: ss.MarkovChain(sparse.csr_array([[0.1, 0.9], [1, 0]]), [7, "7"], [0.5, 0.5]),
    "continuous-typed": lambda: ss.load(EXAMPLES / "illness.toml"),
    "continuous-sparse": lambda: ss.ContinuousChain(sparse.csr_array([[0, 1e-18, 2], [3, 0, 0], [0, 0, 0]])),
    "chain-weighted": lambda: ss.MarkovChain.fit(
        ss.Sequences.from_table({"id": [1, 1, 2, 2], "sky": list("abba"), "n": [0.3, 0.3, 2, 2]}, by="id", weights="n")
    ),
    "chain-metropolis": lambda: ss.MarkovChain.metropolis({"a": 1, "b": 3}, [[0.5, 0.5], [1, 0]]),
    "chain-by-columns": lambda: ss.MarkovChain([[0.9, 0.3], [0.1, 0.7]], "ab", orientation="columns"),
    "dynamic-annotated": lambda: _edited(
        "dynamic-fitted", missing=["?"], notes=["a note"], annotations={"nodes": {"x": {"position": [9, 9]}}}
    ),
    "dynamic-typed": lambda: random_net(np.random.default_rng(5), order=2, shared=1, last=1, width=2),
    "dynamic-numbers": lambda: ss.DynamicNet.fit(series("x", "z"), [("x[t-1]", "x"), ("x", "z")], numeric="gaussian"),
    "birth-death": lambda: ss.BirthDeath([0.5, 0.3], [0, 0.2, 0.4]),
    "bayesnet-typed-numbers": lambda: ss.load(EXAMPLES / "clinic.toml"),
    "bayesnet-fitted-numbers": lambda: ss.BayesNet.fit(
        table()["x", "n", "sky"], [("x", "sky"), ("x", "n"), ("sky", "n")], numeric="gaussian", continuous="n"
    ),
    "bayesnet-searched": lambda: ss.BayesNet.fit(table()["x", "n", "sky"], bootstrap=3),
    "bayesnet-refitted": lambda: made("bayesnet-searched").refit(table()["x", "n", "sky"], smoothing=2),
    "bayesnet-experiments": _with_experiments,
    "bayesnet-masks": _with_masks,
    "bayesnet-edited": lambda: made("bayesnet-searched").with_edge("n", "sky"),
    "bayesnet-noisy": lambda: document.parse(STORED_NOISY, toml=False),
    "influence-typed": lambda: document.parse(drawn_cases.TOML, toml=True),
    "influence-drawn": lambda: xdsl.read(drawn_cases.XDSL.encode(), None),
    "influence-switched-off": lambda: xdsl.read(drawn_cases.XDSL.replace(">0.3<", ">0<").encode(), None),
    "mrf-zeros": lambda: ss.MRF({0: ["a", "b"], "y": [0, 1]}, [ss.Factor([0, "y"], log_values=[[0, -np.inf], [1, 2]])]),
    "mrf-grid": lambda: ss.MRF.ising([[0.1, -0.4], [0.3, 0.2]], 0.5),
    "mrf-pairwise": lambda: ss.MRF.pairwise([[0, 1], [0.5, 0], [0, 0]], [(0, 1), (1, 2), (0, 2)], [[1, 0], [0, 2]]),
    "mrf-edge-strengths": lambda: ss.MRF.potts(np.arange(8).reshape(2, 2, 2) % 3, strength=([[1, 2]], [[0.5], [0]])),
    "crf-crfsuite": lambda: ss.load(EXAMPLES / "tagger.crfsuite"),
    "crf-template": lambda: ss.CRF.fit_template("U:%x[-1,0]/%x[0,1]\nB:%x[0,0]\nB", FEATURES, TAGS),
    "tagger-hmm": lambda: ss.Tagger.fit(SENTENCES, TAGS, model="hmm"),
    "tagger-segmenting": lambda: ss.Tagger.fit(SENTENCES, TAGS, segmenter=ss.Segmenter.fit(WORDS)),
    "tagger-characters": lambda: ss.Tagger.fit(WORDS, [["B-DAY", "O"], ["O", "O", "O"]], characters=True),
    "tagger-calibrated": lambda: _edited("tagger", temperature=1.5, outside_bonus=0.5, span_bonus=0.25),
    "tagger-own-features": lambda: ss.Tagger.fit(SENTENCES, TAGS, features=lengths),
    "crf-held-out": lambda: ss.CRF.fit(FEATURES, TAGS, held_out=(FEATURES, TAGS), max_iter=3),
    "crf-values": lambda: ss.CRF.fit([[{"a": 0.5}, {"dog": 2.0}]], [["D", "N"]], c1=0),
    "tagger-names": lambda: ss.Tagger.fit(SENTENCES, TAGS, names={"pet": ["dog", "a cat"]}, c1=0),
    "segmenter-words": lambda: made("segmenter").with_words({"好今": 2, "天": None}, split=["今天", "o k"]),
    "segmenter-advised": lambda: made("segmenter").with_words(["好今"], insist=False),
    "segmenter-hmm": lambda: ss.Segmenter.fit(WORDS, model="hmm"),
}


@cache
def made(name):
    """The model that one of `MAKERS` makes."""
    return MAKERS[name]()


def steps_for(hmm):
    """Three steps that any of these HMMs can take, and that no random generator had a part in."""
    row = [None] * len(hmm.columns) + [0.5] * len(hmm.covariates)
    for part, columns in hmm.emissions.leaves(range(len(hmm.columns))):
        for d in columns[: len(hmm.columns)]:
            row[d] = part.symbols[0] if isinstance(part, ss.Categorical) else 1
    steps = ss.Sequences([np.array([row] * 3, object)])
    if hmm.rates is not None:
        steps.set_times(np.array([0, 0.5, 2]), "t")
    return steps


def features_for(crf):
    """`FEATURES`; or for a model that has none of those, its own first attributes."""
    if not isinstance(crf.form, CRFsuiteForm):
        return FEATURES
    return ss.Sequences([[[attribute] for attribute in crf.attributes[:3]]])


def _figures(marginal):
    return marginal.values() if isinstance(marginal, dict) else (marginal.mean, marginal.variance)


def answers(model):
    """Some numbers and some names, which between them depend on all of a model's parameters."""
    match model.kind:
        case "hmm":
            steps = steps_for(model)
            return [model.log_likelihood(steps), *model.smooth(steps).steps.flat], model.states
        case "hmm-classifier":
            steps = steps_for(model.models[model.classes[0]])
            return [*model.predict_proba(steps).flat], model.classes
        case "filter":
            pending = [distribution for key in model.tracks for distribution in model.pending(key)]
            return [p for distribution in pending for p in distribution], tuple(model.tracks)
        case "dynamic-filter":
            pending = [found for key in model.tracks for step in model.pending(key) for found in step.values()]
            return [p for distribution in pending for p in distribution], tuple(model.tracks)
        case "chain":
            return [*model.distribution(3, model.states[0])], model.states
        case "continuous-chain":
            return [*model.transitions(1.5).flat], model.states
        case "birth-death":
            return [model.return_probability(), model.return_time()], [model.classification]
        case "bayesnet" | "mrf":
            return [x for marginal in model.marginals().values() for x in _figures(marginal)], tuple(model.variables)
        case "influence":
            solution = model.solve()
            choices = [choice for policy in solution.policy.values() for choice in policy.choices.flat]
            return [solution.expected_utility, *map(float, choices)], tuple(model.nodes)
        case "dynamic":
            ahead = model.forecast(None, model.slices.order + 2).columns()
            return [number for column in ahead.values() for number in column], tuple(ahead)
        case "crf":
            return [*model.smooth(features_for(model)).steps.flat], model.labels
        case "matrix-crf":
            return [*model.smooth().flat], model.labels
        case "graph-crf":
            return [*model.marginals(TRIANGLE).array.flat], model.labels
        case "tagger" if model.characters:
            return [], model.tag([["今", "天", "好"]])
        case "tagger":
            if getattr(model.scorer, "needs_features", False):
                model = model.with_features(lengths)
            return [], model.tag([["a", "cat", "runs"], ["run", "dogs"]])
    return [], model.segment("好今天ok天")
