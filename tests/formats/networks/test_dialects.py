"""Networks as Hugin, pyAgrum and pgmpy write them."""

import math
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import sepset as ss

NODES = 'node a { states = ("x" "y"); }\nnode b { states = ("u" "v"); }\n'
WEIGHTS = "potential (a) { data = (3 1); }\npotential (b | a) { data = ((1 1)(2 6)); }"
RESIDUE = "potential (a) { data = (0.75 0.25); }\npotential (b | a) { data = ((0.5 0.5)(-1e-7 1.0000001)); }"
TWO_PARENTS = "BAYES\n3\n2 2 2\n3\n1 0{}\n1 1{}\n3 0 1 2{}\n2 .5 .5\n2 .5 .5\n8 .1 .9 .2 .8 .3 .7 .4 .6\n"


@pytest.mark.parametrize(
    "text",
    ["net {}\n" + NODES + WEIGHTS, f"class c {{\ninputs = ();\nnode_size = (80 40);\n{NODES}{WEIGHTS}\n}} % class c"],
)
def test_hugin_normalises(load, text):
    marginals = load("net", text).marginals()
    assert marginals["a"]["x"] == approx(0.75)
    assert marginals["b"]["u"] == approx(0.75 * 0.5 + 0.25 * 0.25)


def test_a_residue_below_zero_is_zero(load):
    assert load("net", NODES + RESIDUE).cpts["b"].table[1].tolist() == [0, 1]


def test_a_bayes_file_with_evidence_folded_in_is_a_field(sepset):
    Path("t.uai").write_text("BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n.3 .7\n4\n.1 0 .8 0\n")
    assert ss.load("t.uai").log_partition() == approx(math.log(0.59))
    outcome = sepset("query t.uai --log-z")
    assert outcome.status == 0
    assert "do not sum to 1" in outcome.err


@pytest.mark.parametrize(
    "states",
    [
        ["(0, 45]", "(45, 90]"],
        ["[0,45)", "[45,90)"],
        ["[0;45)", "[45;90["],
        ["low (a)", "high (b, c)"],
        ["1,5", "2,5"],
    ],
)
def test_bif_states_with_brackets_and_commas(load, states):
    def variable(name, listed):
        return f"variable {name} {{\n type discrete [ 2 ] {{ {', '.join(listed)} }};\n}}\n"

    rows = "".join(f" ( {a}, {b} ) {n / 10}, {1 - n / 10};\n" for n, (a, b) in enumerate(product(states, states)))
    text = variable("A", states) + variable("B", ["no", "yes"]) + variable("f(x)", states) + variable("D", "ny")
    text += "probability ( A ) { table 0.25, 0.75; }\nprobability ( f(x) ) { table 0.5, 0.5; }\n"
    text += f"probability ( B | A ) {{\n ({states[0]}) 0.9, 0.1;\n ({states[1]}) 0.2, 0.8;\n}}\n"
    net = load("bif", text + f"probability ( D | A, f(x) ) {{\n{rows}}}\n")
    assert list(net.variables["A"]) == states
    assert net.marginals("B")["B"]["yes"] == approx(0.625)
    assert net.cpts["D"].table[..., 0] == approx(np.array([[0, 0.1], [0.2, 0.3]]))


@pytest.mark.parametrize("arcs", ["a[2]->c[3]<-b[4];d[5]->c;d->e[2]<-a", "z;y;x;w;x->w;z->w;y->w", "a[3]->b[2]"])
def test_a_network_that_pyagrum_wrote_as_uai(tmp_path, arcs):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    peer = gum.fastBN(arcs)
    gum.saveBN(peer, str(tmp_path / "n.uai"))
    for variable, cpt in ss.load(tmp_path / "n.uai").cpts.items():
        names = [peer.variable(node).name() for node in (*cpt.parents, variable)]
        for states in np.ndindex(cpt.table.shape):
            assert cpt.table[states] == approx(peer.cpt(variable)[dict(zip(names, states, strict=True))], abs=1e-5)


@pytest.mark.parametrize("cliques", ["a[2]--b[3]--c[4];d[5]--b;e[2]--a--d", "a;b;c;c--a--b;d--c"])
def test_a_field_that_pyagrum_wrote_as_uai(tmp_path, cliques):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    peer = gum.fastMRF(cliques)
    gum.saveMRF(peer, str(tmp_path / "f.uai"))
    inference = gum.ShaferShenoyMRFInference(peer)
    marginals = ss.load(tmp_path / "f.uai").marginals()
    for node in peer.nodes():
        assert list(marginals[node].values()) == approx(inference.posterior(node).tolist(), abs=1e-5)


def test_a_network_that_pgmpy_wrote_as_uai(tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    rng = np.random.default_rng(0)
    table = rng.dirichlet(np.ones(4), (2, 3))
    roots = [ss.CPT("a", ["s", "t"], [0.3, 0.7]), ss.CPT("b", ["s", "t", "u"], [0.2, 0.3, 0.5])]
    ss.save(ss.BayesNet([*roots, ss.CPT("c", list("stuv"), table, ["a", "b"])]), tmp_path / "n.xmlbif")
    peer = readwrite.XMLBIFReader(str(tmp_path / "n.xmlbif")).get_model()
    (tmp_path / "n.uai").write_text(str(readwrite.UAIWriter(peer)))
    cpt = ss.load(tmp_path / "n.uai").cpts[2]
    assert cpt.table.transpose(*np.argsort(cpt.parents), 2) == approx(table)


def test_comments_of_a_person_leave_the_order_of_the_specification(load):
    for comments in (
        ["", "", " # c"],
        ["   # P(a)", "   # P(b)", "   # P(c|a,b)"],
        [" # a", " # b", " # c given a, b"],
    ):
        assert load("uai", TWO_PARENTS.format(*comments)).cpts[2].table[0, 1, 0] == 0.2
    assert load("uai", TWO_PARENTS.format("   # a", "   # b", "   # c")).cpts[2].table[0, 1, 0] == approx(0.3)
    with pytest.raises(ss.InputError, match="pyAgrum"):
        load("uai", TWO_PARENTS.format(" # a", " # b", " # c"))


def test_xmlbif_brings_awkward_names_to_both_peers(tmp_path):
    gum = pytest.importorskip("pyagrum")
    readwrite = pytest.importorskip("pgmpy.readwrite")
    names = ["two words", "(0, 45]", "<5", "a&b", "é中", "50%", "table", "a;b|{c}", "it's", "007"]
    path = str(tmp_path / "n.bifxml")
    ss.save(ss.BayesNet(ss.CPT(name, names, np.full(len(names), 0.1)) for name in names), path)
    in_pyagrum = gum.loadBN(path)
    in_pgmpy = readwrite.XMLBIFReader(path).get_model()
    for name in names:
        assert list(in_pyagrum.variable(name).labels()) == names
        assert list(in_pgmpy.get_cpds(name).state_names[name]) == names
