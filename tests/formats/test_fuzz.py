"""A damaged file gives something that works, or a message. `SEPSET_FUZZ` sets the number of tries on each file."""

import json
import os
import random
import re
import zlib
from datetime import time
from functools import partial
from pathlib import Path

import drawn_cases
import polars as pl
import pytest
from each_kind import EXAMPLES, HIDDEN_RATES, STORED_NOISY, answers, made, steps_for

import sepset as ss
from sepset.formats import typed_findings
from sepset.formats.graphs.columns import EdgeColumns
from sepset.formats.graphs.reader import read_graph
from sepset.formats.series import typed, typed_slices
from sepset.formats.series.arriving import arriving_rows
from sepset.formats.series.reader import read_series
from sepset.formats.series.selection import ColumnSelection
from sepset.formats.series.slices import read_for as read_slices
from sepset.formats.series.visits import read_for as read_visits
from sepset.formats.tables.node_tables import read_node_table
from sepset.formats.tables.reader import Reading, read_table
from sepset.formats.tables.writer import write_table
from sepset.formats.text.corpus import read_corpus, read_parts
from sepset.formats.text.word_lists import read_phrases
from sepset.models.bayesnet.typed.heading import Heading
from sepset.tasks.reading import read_covariates

TRIES = int(os.environ.get("SEPSET_FUZZ", "60"))
STORED = sorted(path for path in Path(__file__).parent.glob("released/*/*.json") if path.name != "answers.json")
# What is put into a text, and what is put into a JSON value.
WORDS = [
    *"\"'{}[]()<>,;:|=#%/\\-\n\t \0",
    "",
    "0",
    "-1",
    "1e999",
    "nan",
    "9" * 30,
    "99999999999",
    "é",
    "²",
    "\n\n",
    "NA",
]
VALUES = [None, True, 0, -1, 1, 2, 10**11, 10**30, 1e308, 0.5, "", "x", "inf", "nan", "-inf", "1/0", [], [[]], [0], {}]

LOG = "Flow report\nwho;when;x;sky\n" + "".join(f'00{n % 2};{n + 13}/01/2024;{n},5;"s{n % 3}"\n' for n in range(6))
NOISY = """<smile version="1.0" id="n"><nodes>
<cpt id="a"><state id="y"/><state id="n"/><probabilities>0.2 0.8</probabilities></cpt>
<deterministic id="d"><state id="y"/><state id="n"/>
<parents>a</parents><resultingstates>n y</resultingstates></deterministic>
<noisymax id="b"><state id="y"/><state id="n"/><parents>a</parents><strengths>0 1</strengths>
<parameters>0.8 0.2 0 1 0.1 0.9</parameters></noisymax></nodes></smile>"""
REPEATING = """<smile version="1.0" id="n"><nodes>
<cpt id="s"><state id="y"/><state id="n"/><probabilities>0.2 0.8</probabilities></cpt>
<decision id="d" dynamic="plate"><state id="y"/><state id="n"/></decision>
<cpt id="a" dynamic="plate"><state id="y"/><state id="n"/>
<parents>s</parents><probabilities>1 0 0.5 0.5</probabilities></cpt>
<utility id="u" dynamic="plate"><parents>a</parents><utilities>1 0</utilities></utility>
<deterministic id="e" dynamic="terminal"><state id="y"/><state id="n"/>
<parents>a</parents><resultingstates>n y</resultingstates></deterministic></nodes><dynamic numslices="5">
<noisymax id="a" order="1"><parents>d</parents><strengths>0 1 0 1</strengths>
<parameters>0.8 0.2 0 1 0.6 0.4 0 1 0.1 0.9</parameters></noisymax>
</dynamic></smile>"""
EXPRESSION = "Sum(2 * Takings, -Costs / 1e0) + (3 - 1)^2"
PROPERTIES = """network n { property author me; property sepset = "{'text_boxes':[{'comment':'a','size':[9,9]}]}"; }
variable a { type discrete [ 2 ] { x, y }; property position = (1, 2); property comment = "b\\u003b";
property sepset = "{'fill':'ffcc00','font':{'size':9},'genie':['%3Cbarchart/%3E'],'state_comments':{'x':'c'}}"; }
probability ( a ) { table 0.5, 0.5; }"""
SEMI_MARKOV = """kind = "hmm"
initial = [0.5, 0.5]
transitions = [[0, 1], [1, 0]]
emissions = {kind = "poisson", rates = [1, 5]}
[durations]
"""
COUNTED_STAYS = 'family = "negative-binomial"\nmeans = [3, 5.5]\nsizes = [2, 0.5]\nmin_duration = 2\ncolumns = 9\n'
GAUSSIAN = """{"nodes": ["x", "y"], "arcs": [["x", "y"]], "cpds": {
"x": {"coefficients": {"(Intercept)": [3]}, "variance": [4], "parents": []},
"y": {"coefficients": {"(Intercept)": [1], "x": [2]}, "variance": [0.25], "parents": ["x"]}}}"""
BINNED = """{"kind": "bayesnet", "variables": [{"name": "x", "states": ["<2", ">=2"], "table": [0.5, 0.5], "bins": {
"cuts": [2], "medians": [1, 3], "means": [1, 3.5], "sds": [0.5, 1], "quantiles": [[0, 1, 1.5], [2, 3, 6]],
"seen_range": [0, 6]}}, {"name": "y", "variance": 1, "seen_range": [0, 1], "experience": 9}]}"""
REGRESSED = """{"kind": "bayesnet", "variables": [{"name": "x", "variance": 1, "experience": 9, "information": {
"centres": [], "scales": [], "matrices": [[9]]}}, {"name": "c", "states": [0, 1], "intercepts": [0, 1], "slopes": {
"x": [0, 2]}, "experience": 9, "information": {"centres": [0.5], "scales": [2], "matrices": [[2, 0], [0, 1]]}}]}"""
TEMPLATED = """{"kind": "crf", "labels": ["P", "Q"], "transitions": [[0, 1], [1, 0]], "forbidden": {}, "naming": null,
"attributes": ["U:a/bias"], "states": {"counts": [1], "labels": [1], "weights": [2]},
"template": ["U:%x[-1,0]/%x[0,1]", "B"]}"""
STREAMED = ss.HMM([1], [[1]], ss.Gaussian([0], 1), source=ss.Source(("x",), ("who",)))


def updated(path):
    ss.load(path).update({"x": [0.5, -1.0, 2.0], "c": [0, 1, 1]})


def model(path):
    loaded = ss.load(path)
    assert str(loaded)
    answers(loaded)


def drawn(path):
    """Annotations are read late, so the model is written again in each format."""
    loaded = ss.load(path)
    for ending in ("xdsl", "net", "bifxml", "toml"):
        ss.save(loaded, path.with_name(f"again.{ending}"), rename=True)
    answers(loaded)


def with_a_range(path):
    loaded = ss.load(path)
    assert str(loaded.marginals(evidence={"x": ss.Between(1, 5), "y": 7}))


def sequences(**asked):
    def read(path):
        loaded = read_series(path, ColumnSelection(**asked), Reading())
        assert len(loaded.rows()) == len(loaded.data.values)

    return read


def table(path):
    loaded = read_table(path, Reading())
    assert all(len(loaded.values(name)) == len(loaded.frame) for name in loaded.columns)


def corpus(path):
    loaded = read_corpus(path)
    assert loaded.tags is None or list(map(len, loaded.tags)) == list(map(len, loaded.sentences))


def corpus_in_parts(path):
    for part in read_parts(path):
        assert part.tags is None or list(map(len, part.tags)) == list(map(len, part.sentences))


def name_list(path):
    assert made("tagger-names").with_names({"pet": read_phrases(path)}).tag([["a", "cat"]])


def covariates(path):
    hmm = made("hmm-covariates")
    assert str(hmm.forecast(steps_for(hmm), 2, covariates=read_covariates(hmm, str(path), Reading())))


def link_matrix(path):
    graph = read_graph(path, EdgeColumns(), None, Reading(), [], "columns")
    assert ss.pagerank(graph).scores.sum() == pytest.approx(1)


def typed_steps(path):
    hmm = made("hmm-fitted")
    hmm.log_likelihood(typed.from_typed(hmm, path.read_text("utf-8")))


def typed_variables(path):
    net = made("dynamic-numbers")
    net.log_likelihood(typed_slices.from_typed(net, path.read_text("utf-8")))


def typed_finding(path):
    text = path.read_text("utf-8")
    for net in map(made, ("bayesnet-searched", "bayesnet-fitted-numbers")):
        net.marginals(["sky"], {"x": typed_findings.read(net.variables, net.variables.position("x"), text)})


def template(path):
    assert str(ss.CRF.fit_template(ss.read_template(path), [[["a", "D", "P"], ["b", "N", "Q"]]], max_iter=2))


def columns(path):
    assert str(ss.CRF.fit_template("U:%x[-1,0]/%x[0,1]\nB", ss.read_columns(path), max_iter=2))


def word_list(path):
    text = "云计算 New York中将ok"
    assert "".join(made("segmenter-hmm").with_words(ss.read_words(path)).segment(text)) == text


def node_table(path):
    variables = {"rain": ["no", "yes"], "hose": ["off", "on"]}
    present = Heading("wet", ["rain"], ["no", "yes"])
    assert read_node_table(path, Reading(), "wet", present, variables).table.size


def visits(path):
    chain = made("continuous-typed")
    chain.log_likelihood(read_visits(chain, path, ColumnSelection(by=["who"], order="t"), Reading()).data)


def slices(path):
    net = made("dynamic-numbers")
    assert str(net.smooth(read_slices(net, path, ColumnSelection(), Reading()).data))


def ranks(path):
    assert ss.pagerank(ss.read_edges(path)).scores.sum() == pytest.approx(1)


TEXTS = {
    "log.csv": (LOG, sequences(by=["who"], order="when", columns=["x", "sky"])),
    "plain.csv": ("year,flow\n1990,1.5\n1991,NA\n1992,(3)\nTotal,-1.5\n", sequences()),
    "lines.txt": ("home > cart > buy\nhome > leave\n", sequences()),
    "values.txt": ("1 2 3\n4 5\nHHT T\n", sequences()),
    "cases.csv": (LOG, table),
    "genes.fa": (">one first\nACgt\nNA\n;c\n>two\nGG\n", sequences()),
    "cases.arff": ("@relation r\n@attribute a {x,'y z'}\n@attribute b real\n@data\nx,1\n'y z',?\n{1 2}\n", table),
    "stream.csv": (
        'who,x\na,1\nb,"2"\n',
        lambda path: list(arriving_rows(str(path), STREAMED, ColumnSelection(), Reading(), print)),
    ),
    "links.txt": ("# Undirected graph\n1 2\n2 3\n3 007\n", ranks),
    "links.csv": ("source,target,weight\na,b,1.5\nb,c,2\n", ranks),
    "calls.csv": ("Calls\nid,caller,callee,Type\n1,a,b,Directed\n2,b,c,Undirected\n3,c,a,Directed\n", ranks),
    "out.konect": ("% bip posweighted\n% 3 2 3\n1 1 2\t99\n1 2 0.5\t99\n2 1 1\t99\n", ranks),
    "entries.mtx": ("%%MatrixMarket matrix coordinate real symmetric\n% c\n3 3 2\n2 1 1.5\n3 2 1e1\n", ranks),
    "array.mtx": ("%%MatrixMarket matrix array integer general\n2 2\n0\n1\n2\n0\n", ranks),
    "pajek.net": (
        '*Vertices 3\n1 "a b" 0.1 0.2\n2 c\n*Arcs\n1 2 2.5 c Red\n*Edgeslist\n2 1 3\n*Matrix\n0 1 0\n0 0 1\n1 0 0\n',
        ranks,
    ),
    "graph.gml": ('graph [ node [ id 1 label "a" ] node [ id 2 ] edge [ source 1 target 2 value 2 ] ]\n', ranks),
    "graph.graphml": (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="w" for="edge" attr.name="weight" '
        'attr.type="int"/><graph edgedefault="directed"><node id="a"/><edge source="a" target="b">'
        '<data key="w">2</data></edge></graph></graphml>',
        ranks,
    ),
    "graph.gexf": (
        '<gexf xmlns="http://www.gexf.net/1.2draft"><graph><nodes><node id="1" label="a"/><node id="2"/></nodes>'
        '<edges><edge id="0" source="1" target="2" weight="2"/></edges></graph></gexf>',
        ranks,
    ),
    "matrix.csv": ("Weather\n,sun,rain\nsun,80%,1/5\nrain,0.4,0.6\n", model),
    "rates.csv": ("from,to,rate\nup,down,0.1\ndown,up,2\ndown,gone,1e-3\n", model),
    "generator.csv": ("state,up,down\nup,-0.25,1/4\ndown,1.5,-1.5\n", model),
    "link-matrix.csv": ("page,a,b,c,sum\na,0,1,1,2\nb,1,0,0,1\nc,1,3,0,4\n", link_matrix),
    "covariates.csv": ("t,z\n1,0.5\n2,-1\n", covariates),
    "steps.typed": ("1.5,sun\n2,雨\n-1,?\n", typed_steps),
    "slices.typed": ("x: 1 0.5 ?\nz: 2, -1, 3\n", typed_variables),
    "bounds.typed": (">=0.2 & <2", typed_finding),
    "names.txt": ("a cat\nNew York\n云计算\n", name_list),
    "parts.csv": ("sentence,word,tag\n1,Ann,B-PER\n1,ran,O\n2,so,O\n", corpus_in_parts),
    "parts.conll": ("-DOCSTART- O\n\nAnn B-PER\nran O\n\nso O\n", corpus_in_parts),
    "node.csv": ("rain,no,yes\nno,0.9,0.1\nyes,0.2,0.8\n", node_table),
    "node-grid.csv": ("rain,no,,yes,\nhose,off,on,off,on\nno,1,.2,.3,.4\nyes,0,.8,.7,.6\n", node_table),
    "visits.csv": ("who,t,state\na,0,well\na,1.5,ill\na,2,dead\nb,0,well\nb,1,\nb,3,well\n", visits),
    "slices.csv": ("who,t,x,z\na,0,1.5,2\na,1,,0.5\na,3,2,1\nb,0,-1,\n", slices),
    "paths.csv": (
        "path,conversions,nulls,value\nad > mail,2,5,30.5\nmail,1,0,9\nad > ad > web,0,3,0\n",
        sequences(single=True),
    ),
    "indexed.csv": (",x\n2020-01-01,1.5\n2020-01-02,2\n2020-01-03,0.5\n", sequences()),
    "tokens.csv": ("sentence,word,tag\n1,Ann,B-PER\n1,ran,O\n2,so,O\n", corpus),
    "text.conllu": (
        "# id\n1-2\tab" + "\t_" * 8 + "\n1\ta\ta\tX" + "\t_" * 6 + "\n2\tb\tb\tY" + "\t_" * 6 + "\n",
        corpus,
    ),
    "text.conll": ("-DOCSTART- O\n\nAnn B-PER\nran O\n\nso O\n", corpus),
    "tagged.txt": ("The/DET 1/2/NUM\nA/DET cat/NOUN\n", corpus),
    "grouped.txt": ("[a/ns b/n]nt [/w 10\u00a0000/m\n", corpus),
    "weighted.txt": ("@weight:5\nA\tw=a:\tp=1\n\nB\\:C\tw=b\tp=2\n", corpus),
    "dated.arff": (
        "@relation r\n@attribute d date 'dd/MM/yy'\n@attribute s string\n@data\n01/02/03 'a\\'',{1}\n",
        table,
    ),
    "class.net": ('class c { inputs = (); node a { states = ("x" "y"); } potential (a) { data = (3 -1e-7); } }', model),
    "named.uai": ("BAYES\n3\n2 1 2\n3\n1 0   # a\n1 1   # b\n3 0 1 2   # c\n2 .5 .5 1 1 4 .1 .9 .2 .8\n", model),
    "ordered.uai": ("MARKOV\n2 # nbr Nodes\n2 3\n1\n2 1 0\n6 # {0, 1}\n1 2 3 4 5 6\n", model),
    "ranges.bif": ("variable A { type discrete [2] { (0, 4], (4, 9] }; } probability (A) { table 0.5, 0.5; }", model),
    "features.txt": ("A\tw=a:0.5\tx\\:y=1\nB\tw=b\tz:2\n\nA\tw=c\tq=1\n", corpus),
    "template.txt": ("# words\nU0:%x[-1,0]/%x[0,1]\n\nB1:%x[2,0]\nB\n", template),
    "columns.data": ("The DET B-NP\n# NOUN I-NP\n\nGo\tVERB\tO\n", columns),
    "words.txt": ("云计算 5 n\nNew York\n中将 0\nok\t0.0\n", word_list),
    "words.csv": ('word,count\n云计算,5\n"New York",\n中将,0\n', word_list),
    "templated.json": (TEMPLATED, model),
    "stays.toml": (SEMI_MARKOV + "table = [[0.5, 0.5], [0, 1]]\ntails = [0.9, 0]\n", model),
    "counted-stays.toml": (SEMI_MARKOV + COUNTED_STAYS, model),
    "hidden-rates.toml": (HIDDEN_RATES, model),
    "noisy.json": (STORED_NOISY, model),
    "turned.xdsl": (NOISY.replace("</noisymax>", '<property id="sepset_states_reversed"/></noisymax>'), model),
    "gaussian.json": (GAUSSIAN, model),
    "regressed.json": (REGRESSED, updated),
    "binned.json": (BINNED, with_a_range),
    "noisy.xdsl": (NOISY, model),
    **{f"drawn.{ending}": (text, drawn) for ending, text in drawn_cases.TEXTS.items()},
    "expression.xdsl": (drawn_cases.with_expression(EXPRESSION).split("<ext")[0] + "</smile>", drawn),
    "properties.bif": (PROPERTIES, drawn),
    "repeating.xdsl": (REPEATING, model),
    "field.uai": ("MARKOV\n2\n2 2\n2\n1 0\n2 0 1\n2 1 2\n4 1 0 3 4\n", model),
    "field.evid": ("2 0 1 2 0\n", lambda path: ss.load_evidence(path, ss.load(EXAMPLES / "season.toml"))),
    **{
        name: ((EXAMPLES / name).read_text("utf-8"), model)
        for name in (
            "boxes.toml",
            "shop.toml",
            "voters.toml",
            "fork.toml",
            "illness.toml",
            "umbrella.toml",
            "clinic.toml",
            "matrices.toml",
            "pump-repair.toml",
        )
    },
}


def mangled(text, rng):
    """A text with a few runs of its tokens replaced: by an awkward word, or by a run from elsewhere in it."""
    tokens = re.findall(r"(?s)[\w.]+|.", text)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        start = rng.randrange(len(tokens) + 1)
        length = rng.choice([0, 1, 1, 1, 2, 8, 10_000])
        source = rng.randrange(len(tokens) + 1)
        awkward = [rng.choice(WORDS)]
        copied = tokens[source : source + rng.choice([1, 1, 9])]
        tokens[start : start + length] = rng.choice([awkward, copied])
    return "".join(tokens).encode()


def mutated(value, rng):
    """With one part of a JSON value dropped, doubled or replaced."""
    if not isinstance(value, list | dict) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    chance = rng.random()
    if chance < 0.1:
        del copy[key]
    elif chance < 0.2 and isinstance(copy, list):
        copy.append(copy[key])
    else:
        copy[key] = mutated(copy[key], rng)
    return copy


def with_a_byte_changed(data, rng):
    """With one byte replaced or added, or with the end cut off."""
    at = rng.randrange(len(data))
    return data[:at] + rng.randbytes(1) + data[at + rng.choice([1, 1, 1, 0, 9999]) :]


def fuzz(path, damage, read):
    """Read many damaged files. Some must be refused, and none may raise anything but a `SepsetError`."""
    rng = random.Random(zlib.crc32(path.name.encode()))
    refused = 0
    crashes = {}  # one of each sort
    for _ in range(TRIES):
        content = damage(rng)
        path.write_bytes(content)
        try:
            read(path)
        except ss.SepsetError:
            refused += 1
        except Exception as error:
            sort = re.sub(r"\d+|'.*'", "", repr(error))[:50]
            error.add_note(repr(content))
            crashes.setdefault(sort, error)
    if crashes:
        raise ExceptionGroup("crashes", list(crashes.values()))
    assert refused


@pytest.mark.parametrize("name", TEXTS)
def test_text(name, tmp_path):
    text, read = TEXTS[name]
    (tmp_path / name).write_text(text, "utf-8")
    read(tmp_path / name)
    fuzz(tmp_path / name, lambda rng: mangled(text, rng), read)


@pytest.mark.parametrize("ending", ["bif", "xmlbif", "net", "xdsl", "uai"])
def test_networks(ending, tmp_path):
    path = tmp_path / f"n.{ending}"
    ss.save(ss.load(EXAMPLES / "collider.toml"), path, rename=True)
    text = path.read_text()
    fuzz(path, lambda rng: mangled(text, rng), model)


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_model_files(stored, tmp_path):
    fields = json.loads(stored.read_bytes())
    read = drawn if "annotations" in fields else model
    fuzz(tmp_path / stored.name, lambda rng: json.dumps(mutated(fields, rng)).encode(), read)


@pytest.mark.parametrize(("name", "key"), [("segmenter-words", "dictionary"), ("tagger-names", "names")])
def test_stored_lists_of_words(name, key, tmp_path):
    path = tmp_path / f"{name}.json"
    ss.save(made(name), path)
    fields = json.loads(path.read_bytes())
    fuzz(path, lambda rng: json.dumps(fields | {key: mutated(fields[key], rng)}).encode(), model)


@pytest.mark.parametrize("way", ["segmenter", "characters"])
def test_taggers_of_raw_text(way, tmp_path):
    path = tmp_path / f"{way}.json"
    words = [["住", "北京"], ["好"]]
    option = {"segmenter": ss.Segmenter.fit(words)} if way == "segmenter" else {"characters": True}
    ss.save(ss.Tagger.fit(words, [["O", "B-LOC"], ["O"]], **option), path)
    fields = json.loads(path.read_bytes())
    chosen = {way: fields[way], "temperature": 1.5, "outside_bonus": 0.5, "span_bonus": 0.5}

    def damage(rng):
        key = rng.choice(list(chosen))
        return json.dumps(fields | chosen | {key: mutated(chosen[key], rng)}).encode()

    fuzz(path, damage, lambda path: ss.load(path).spans("住北京"))


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "csv.gz"])
def test_binary_tables(ending, tmp_path):
    path = tmp_path / f"t.{ending}"
    write_table(pl.DataFrame({"x": [1.5, None, 3], "sky": ["a", "b", "a"], "at": [time(9)] * 3}), path)
    fuzz(path, partial(with_a_byte_changed, path.read_bytes()), table)


def test_a_model_of_crfsuites(tmp_path):
    data = (EXAMPLES / "tagger.crfsuite").read_bytes()
    fuzz(tmp_path / "m.crfsuite", partial(with_a_byte_changed, data), model)
