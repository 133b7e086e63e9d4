"""Every verb on every kind and form of model: it works, and in the same way for all, or it is refused by name."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import typer
from each_kind import SENTENCES, TAGS, WORDS, made, series, steps_for, table
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import sepset as ss
from sepset import kinds
from sepset.cli.main import build_app

COMMANDS = typer.main.get_command(build_app()).commands
OF_HMM = "sample score decode forecast evaluate"
OF_CHAIN = "sample score forecast explain"
OF_FIELD = "sample score query value-of-information explain"
OF_NETWORK = f"{OF_FIELD} decode evaluate edit compare effect"
OF_TEXT = "decode evaluate"
# Besides `show` and `convert`, the lines of `commands` that work for each model. All the others must be refused.
WORKING = {
    "hmm-fitted": OF_HMM,
    "hmm-sparse": OF_HMM,
    "hmm-durations": OF_HMM,
    "hmm-continuous": OF_HMM,
    "hmm-exact-state": OF_HMM,
    "hmm-classifier": "decode",
    "chain-fitted": OF_CHAIN,
    "continuous-typed": OF_CHAIN,
    "continuous-fitted": OF_CHAIN,
    "birth-death": "explain",
    "matrix-crf": "explain",
    "bayesnet-fitted": f"{OF_NETWORK} sensitivity",
    "bayesnet-noisy": f"{OF_NETWORK} sensitivity",
    "bayesnet-fitted-numbers": OF_NETWORK,
    "dynamic-fitted": f"{OF_HMM} explain",
    "dynamic-numbers": f"{OF_HMM} explain",
    "influence-typed": "sample query edit compare solve explain",
    "mrf-fitted": OF_FIELD,
    "mrf-pairwise": OF_FIELD,
    "mrf-edge-strengths": OF_FIELD,
    "crf-template": OF_TEXT,
    "crf-crfsuite": OF_TEXT,
    "graph-crf": "",
    "tagger-names": OF_TEXT,
    "segmenter-words": OF_TEXT,
}
# The keys that the JSON of a verb has, whatever the model.
KEYS = {
    "show": {"kind"},
    "sample": {"rows"},
    "score": {"log_likelihood", "rows"},
    "forecast": {"rows"},
    "query": {"exact", "converged", "marginals"},
}
STEPS = [zip(words, tags, strict=True) for words, tags in zip(SENTENCES, TAGS, strict=True)]
COLUMNS = "\n".join("".join(f"{word} bias {tag}\n" for word, tag in sentence) for sentence in STEPS)
CORPORA = {
    "crf-template": COLUMNS,
    "crf-crfsuite": "NOUN\tw=dog\tp=1\nVERB\tw=runs\tp=2\n",
    "tagger-names": "a/D dog/N runs/V\n",
    "segmenter-words": "".join(" ".join(words) + "\n" for words in WORDS),
}


def is_in_continuous_time(model):
    return getattr(model, "rates", None) is not None


def commands(model, data):
    """A line for each verb, with the least that it needs."""
    variable = next(iter(getattr(model, "variables", ["x"])))
    variable = 0 if isinstance(variable, tuple) else variable
    cause, effect = next(iter(getattr(model, "edges", [])), "xz") if model.kind == "bayesnet" else "xz"
    states = getattr(model, "variables", {}).get(effect) if model.kind == "bayesnet" else None
    is_timed = is_in_continuous_time(model)
    target = f"--target {variable}" if model.kind == "bayesnet" else ""
    return {
        "sample": f"sample m.json {'--at 0,1,2,3' if is_timed else '-n 20'} --seed 1",
        "show": "show m.json",
        "score": f"score m.json {data}",
        "decode": f"decode m.json {data}",
        "query": "query m.json",
        "forecast": f"forecast m.json {data} {'--at 1,2' if is_timed else '-n 2'}",
        "evaluate": f"evaluate m.json {data} {target}",
        "value-of-information": f"value-of-information m.json {variable}",
        "sensitivity": f"sensitivity m.json {effect}={states[0] if states else 0}",
        "effect": f"effect m.json {cause} {effect}",
        "solve": "solve m.json",
        "compare": "compare m.json m.json",
        "edit": f"edit m.json --rename {variable}=other -o edited.json",
        "explain": "explain m.json",
    }


def options_of(verb):
    return {spelling for option in COMMANDS[verb].params for spelling in option.opts}


def check_refusal(outcome, verb):
    """It is one message. Any option that it advises is the verb's own, or that of a command which it spells out."""
    outcome.refused()
    message = outcome.err.splitlines()[-1]
    for other, rest in re.findall(r"`sepset ([\w-]+)([^`]*)`", message):
        assert set(re.findall(r"--[\w-]+", rest)) <= options_of(other), message
    assert set(re.findall(r"--[\w-]+", re.sub(r"`sepset [^`]*`", "", message))) <= options_of(verb), message


def test_every_kind_of_model_is_in_the_table():
    resuming = kinds.able_to(kinds.Ability.RESUMES_STREAM)
    assert {made(name).kind for name in WORKING} == {kind.name for kind in kinds.stored() if kind not in resuming}


@pytest.mark.parametrize("name", WORKING)
def test_each_verb_works_or_is_refused(name, sepset):
    model = made(name)
    ss.save(model, "m.json")
    working = {"show", *WORKING[name].split()}
    data = "data.txt" if name in CORPORA else "data.csv"
    Path(data).write_text(CORPORA.get(name, "x\n0.5\n1.5\n"), "utf-8")
    lines = commands(model, data)
    if "sample" in working:
        assert sepset(lines["sample"], "-o", data).status == 0
        assert sepset(lines["sample"]).out == Path(data).read_text("utf-8")

    for verb, line in lines.items():
        outcome = sepset(line)
        if verb not in working:
            assert outcome.status, line
            check_refusal(outcome, verb)
            continue
        assert outcome.status == 0, (line, outcome.err)
        if "--json" in options_of(verb):
            assert KEYS.get(verb, set()) <= set(sepset(line, "--json").json), line
        if verb in ("score", "query", "forecast", "evaluate", "solve", "value-of-information", "sensitivity", "effect"):
            assert sepset(line, "-o out.parquet").status == 0, line
            assert len(pl.read_parquet("out.parquet")), line
    plotted = sepset("show m.json --plot model.svg")
    if name == "hmm-classifier":
        plotted.refused("has no plot")
    else:
        assert "<svg" in Path("model.svg").read_text("utf-8")


@pytest.mark.parametrize("name", WORKING)
def test_each_format_keeps_the_kind_or_is_refused(name, sepset):
    ss.save(made(name), "m.json")
    for ending in (file_format.extensions[0] for file_format in kinds.FILE_FORMATS):
        outcome = sepset(f"convert m.json new{ending} --rename")
        if outcome.status:
            check_refusal(outcome, "convert")
            assert not Path(f"new{ending}").exists()
        else:
            assert ss.load(f"new{ending}").kind == made(name).kind


def results(model):
    """What each of a model's verbs returns in Python."""
    ability = kinds.Ability
    kind = kinds.of(model)
    ahead = {"at": [1.0, 2.0]} if is_in_continuous_time(model) else {"steps": 2}
    if kind.can(ability.HIDDEN_STATES):
        steps = steps_for(model)
        return [model.decode(steps), model.forecast(steps, **ahead), model.check(steps)]
    if kind.can(ability.OBSERVED_STATES) or kind.can(ability.OBSERVED_IN_TIME):
        return [model.forecast(**ahead)]
    if kind.can(ability.REPEATS_A_SLICE):
        drawn = model.sample([5, 4], seed=0)
        verbs = (model.smooth, model.filter, model.decode, model.forecast, model.evaluate)
        return [drawn, model.value_of_information("x"), *(verb(drawn) for verb in verbs)]
    if kind.can(ability.MODELS_TABLES):
        return [model.marginals(), model.most_probable(), model.value_of_information([next(iter(model.variables))])]
    if kind.can(ability.DECIDES):
        return [model.solve(), model.value_of_information()]
    return []


@pytest.mark.parametrize("name", WORKING)
def test_each_result_prints_and_makes_a_frame(name):
    model = made(name)
    for result in results(model):
        assert str(result)
        assert " object at 0x" not in repr(result)
        frame = result.to_frame()
        assert isinstance(frame, pl.DataFrame)
        as_pandas = result.to_frame("pandas")
        assert isinstance(as_pandas, pd.DataFrame)
        assert len(as_pandas) == len(frame) > 0


@pytest.mark.parametrize(
    "fit", ["hmm -c x --states 2", "chain -c sky", "chain -c sky --continuous", "dynamic -c x,sky"]
)
def test_every_verb_counts_the_steps_that_have_a_value(fit, sepset):
    rng = np.random.default_rng(0)
    rows = [f"{t},," if t % 10 == 5 else f"{t},{rng.normal():.3f},{'ab'[t // 4 % 2]}" for t in range(60)]
    Path("d.csv").write_text("\n".join(["t,x,sky", *rows]))
    kind, options = fit.split(" ", 1)
    assert sepset("fit", kind, "d.csv --order t -o m.json --json", options).json["report"]["steps"] == 54
    scored = sepset("score m.json d.csv --json").json
    assert scored["steps"] == scored["rows"][0]["steps"] == 54
    if kind != "chain":
        assert sepset("evaluate m.json d.csv --json").json["steps"] == 54
        assert "on 54 steps" in sepset("evaluate m.json d.csv").out


def test_a_crf_of_matrices_is_told_where_its_answers_are(sepset, examples):
    model = examples / "matrices.toml"
    sepset("decode", model, "data.txt").refused("`sepset show MODEL`")
    assert "The best labelling is" in sepset("show", model).out
    sepset("score", model, "data.txt").refused("`sepset explain MODEL --path LABELS`")


FORECASTING = {
    "hmm-fitted": (("x", "sky"), {"steps": 3}),
    "hmm-shared-changes": (("x", "sky"), {"steps": 3}),
    "hmm-covariates": (("x", "z"), {"steps": 3}),
    "hmm-durations": (("x",), {"steps": 3}),
    "hmm-continuous": (("x", "z"), {"at": [1, 2, 4]}),
    "chain-fitted": (("sky",), {"steps": 3}),
    "dynamic-numbers": (("x", "z"), {"steps": 3}),
    "dynamic-fitted": (("x", "sky"), {"steps": 3}),
}


@pytest.mark.parametrize("name", FORECASTING)
def test_many_sequences_get_the_forecasts_that_each_gets_alone(name, sepset):
    columns, how_far = FORECASTING[name]
    model = made(name)
    ahead = model.forecast(series(*columns), **how_far)
    frame = ahead.to_frame()
    assert frame["who"].to_list() == ["007"] * 3 + ["é"] * 3
    for who, own in zip(("007", "é"), ahead.by_sequence, strict=True):
        alone = model.forecast(table().filter(who=who), **how_far)
        assert_frame_equal(frame.filter(who=who).drop("who"), alone.to_frame())
        assert_frame_equal(own.to_frame(), alone.to_frame())
        assert ahead.times[who].tolist() == alone.times.tolist()
        if model.kind != "dynamic":
            assert_allclose(ahead.probabilities[who], alone.probabilities)
        if model.kind == "hmm":
            assert_allclose(ahead.interval("x")[who], alone.interval("x"))
            assert_allclose(ahead.means["x"][who], alone.means["x"])
        if name == "hmm-shared-changes":
            assert_allclose(ahead.levels().median[who], alone.levels().median)
    assert ahead.to_frame("pandas").columns.tolist() == ahead.to_frame("pyarrow").column_names == frame.columns
    assert "é" in str(ahead)
    assert ss.plot(ahead).axes

    ss.save(model, "m.json")
    table().write_parquet("d.parquet")
    sepset("forecast m.json d.parquet -o out.parquet", "--at 1,2,4" if "at" in how_far else "-n 3")
    assert_frame_equal(pl.read_parquet("out.parquet"), frame, check_dtypes=False)


def test_many_subjects_are_forecast_from_their_own_last_visits():
    chain = made("continuous-typed")
    ahead = chain.forecast(ss.Sequences([["ill", "well"], ["well", "ill"]], names="ab"), at=[1, 5])
    assert_allclose(ahead.probabilities["b"], chain.distribution([1, 5], "ill"))
    assert_allclose(ahead.probabilities["a"], chain.distribution([1, 5], "well"))
    with pytest.raises(ss.InputError, match="subject 'b': no state"):
        chain.forecast(ss.Sequences([["ill"], [None]], names="ab"), at=1)


def test_forecasts_of_many_keep_their_time_zone():
    hours = pd.date_range("2024-03-30", periods=6, freq="h", tz="Europe/Paris")
    rows = pd.DataFrame({"who": list("aaabbb"), "at": hours, "sky": list("xyxyxx")})
    data = ss.Sequences.from_table(rows, by="who", order="at")
    frame = ss.MarkovChain.fit(data).forecast(data, 1).to_frame("pandas")
    assert frame["at"].tolist() == [hours[3], hours[-1] + pd.Timedelta(hours=1)]


@pytest.mark.parametrize("kind", ["hmm --states 1", "chain", "dynamic"])
def test_a_forecast_tells_its_steps_from_those_of_the_data(kind, sepset):
    pl.DataFrame({"step": range(40), "sky": list("aabab") * 8}).write_csv("d.csv")
    sepset("fit", kind, "d.csv --order step -o m.json")
    rows = sepset("forecast m.json d.csv -n 2 --json").json["rows"]
    assert [(row["step"], row["step_in_data"]) for row in rows] == [(1, 40), (2, 41)]


def test_adjustment_sets_need_only_a_graph(sepset):
    edges = [("u", "t"), ("u", "w"), ("w", "y"), ("t", "y")]
    assert set(ss.adjustment_sets(edges, "t", "y")) == {("u",), ("w",)}
    assert list(ss.adjustment_sets(iter(edges), "t", "y", hidden="u")) == [("w",)]
    assert (
        sepset("effect t y --sets --edges u:t,u:w,w:y,t:y").out.split()
        == str(ss.adjustment_sets(edges, "t", "y")).split()
    )
    for graph, words in (([], "no edges"), ([("a", "y")], "'t'"), ([("t", "y"), ("y", "t")], "cycle")):
        with pytest.raises(ss.InputError, match=words):
            ss.adjustment_sets(graph, "t", "y")


def test_a_table_for_numbered_variables_is_never_read_one_column_off(sepset):
    field = made("mrf-pairwise")
    ss.save(field, "m.json")
    sepset("sample m.json -n 9 --seed 1 -o drawn.csv")
    wanted = field.log_likelihood(pl.read_csv("drawn.csv"))
    assert sepset("score m.json drawn.csv --json").json["log_likelihood"] == pytest.approx(wanted)
    Path("bare.csv").write_text("1,0,0\n1,1,0\n")
    sepset("score m.json bare.csv").refused("numbered from 0", "--header")


def test_an_unnamed_column_of_dates_is_called_date(sepset):
    pd.DataFrame({"x": np.sin(np.arange(40))}, pd.date_range("2020-01-01", periods=40)).to_csv("d.csv")
    sepset("fit hmm d.csv --states 1 -o m.json")
    assert sepset("decode m.json d.csv").out.startswith("date,x,")
    assert sepset("forecast m.json d.csv").out.startswith("date,step,")
    assert sepset("fit hmm d.csv --states 1 --order 1 -o numbered.json").status == 0
    assert sepset("score numbered.json d.csv").status == 0


def test_a_fit_does_not_advise_an_option_of_convert_as_its_own(sepset):
    pl.DataFrame({"x": np.sin(np.arange(90))}).write_csv("d.csv")
    sepset("fit dynamic d.csv -o m.xdsl").refused("keep the model as .json and run `sepset convert --rename` on that")


def test_a_dynamic_network_is_told_how_to_get_the_verbs_of_a_network(sepset, examples):
    sepset("value-of-information", examples / "umbrella.toml", "Rain").refused("`sepset convert --steps N`")


@pytest.mark.parametrize(
    ("file", "target", "seen", "do"),
    [("season.toml", "Hayfever", "Congestion", "Flu=yes"), ("clinic.toml", "pressure", "sex", "weight=90")],
)
def test_rows_are_predicted_under_an_intervention(file, target, seen, do, sepset, examples):
    net = ss.load(examples / file)
    name, value = do.split("=")
    rows = net.sample(4, seed=0).select(seen, name)
    rows.write_csv("rows.csv")
    outcome = sepset("query", examples / file, target, "--rows rows.csv --json --do", do)
    assert f"sets {name!r} in every row" in outcome.err
    for row in outcome.json["rows"]:
        forced = {name: value if net.variables[name] else float(value)}
        wanted = net.marginals([target], {seen: row[seen]}, do=forced)[target]
        if net.variables[target]:
            assert row[f"p_{target}_yes"] == pytest.approx(wanted["yes"])
        else:
            assert row[f"predicted_{target}"] == pytest.approx(wanted.mean, rel=2e-3)
    sepset("query", examples / file, name, "--rows rows.csv --do", do).refused("nothing to predict")


def test_the_diagnostics_of_sampling_have_few_digits(sepset, examples):
    printed = sepset("query", examples / "season.toml", "--method gibbs").out
    assert re.search(r"R-hat \d\.\d{3}; effective samples [\d,]+; largest error 0\.0*\d\d?\.", printed)
