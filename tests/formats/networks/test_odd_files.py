"""The rarer forms that a network's file may take, and what is said of a faulty one."""

import json

import numpy as np
import pytest
from pytest import approx

import sepset as ss

A = "variable a { type discrete [2] { no, yes }; }\n"
B = "variable b { type discrete [2] { no, yes }; }\n"
PRIOR = "probability (a) { table 0.3, 0.7; }\n"
HUGIN_A = 'net {}\nnode a { states = ("no" "yes"); }\n'
STATES = '<state id="yes"/><state id="no"/>'


def xdsl(nodes, rest=""):
    root = f'<cpt id="a">{STATES}<probabilities>0.3 0.7</probabilities></cpt>'
    return f'<smile id="n"><nodes>{root}{nodes}</nodes>{rest}</smile>'


def noisy_max(strengths, parameters):
    parts = f"<parents>a</parents><strengths>{strengths}</strengths><parameters>{parameters}</parameters>"
    return xdsl(f'<noisymax id="b">{STATES}{parts}</noisymax>')


def child(name, parents):
    numbers = "0.1 0.9 " * 2 ** len(parents.split())
    return f'<cpt id="{name}">{STATES}<parents>{parents}</parents><probabilities>{numbers}</probabilities></cpt>'


AGRUM = '<extensions><genie app="aGrUM 1.9.0"/></extensions>'


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        ("bif", "variable a { }", "'a' has no type"),
        ("bif", A + A, "'a' is declared twice"),
        ("bif", A + PRIOR + PRIOR, "'a' has two tables"),
        ("bif", "network n { }", "declares no variable"),
        ("bif", A + "probability (a) { }", "'a' has no table"),
        ("bif", A + B + PRIOR + 'probability (b | a) { ("no", "no") 0.5, 0.5; }', "must name a state for each of"),
        ("bif", A + B + PRIOR + "probability (b | a) { (no) 1, 0; (no) 0, 1; }", r"two rows for \(no\)"),
        ("net", "class c { } class d { }", "object-oriented"),
        ("net", "class c { instance i : d (x = y) { } }", "object-oriented"),
        ("net", HUGIN_A + "potential (a) { data = (0 0); }", "sums to 0"),
        ("net", HUGIN_A + "potential (a) { data = (3 -0.01); }", "holds -0.01"),
        ("net", 'class c { node a { states = ("x"); } potential (a) { }', "the end of the file"),
        ("uai", "BAYES 1 2 1 1 0 2 -0.5 0.5", "negative"),
        ("uai", "MARKOV\n2 # nbr Nodes\n2 2\n1\n2 1 0\n4\n1 2 3 4", "pyAgrum wrote this file"),
        ("net", HUGIN_A + "potential (a) { model_nodes = (); model_data = (1); }", "given by expressions"),
        ("uai", "BAYES 2 2 2 2 1 0 1 0 2 .5 .5 2 .5 .5", "the last of exactly one"),
        ("xdsl", "<smile/>", "needs <nodes>"),
        ("xdsl", xdsl("", '<dynamic><cpt id="a" order="1"/></dynamic>'), "no node of the plate"),
        ("xdsl", xdsl(child("b", "a") + child("c", "a b"), AGRUM), "aGrUM 1.9.0 wrote this file"),
        ("xdsl", noisy_max("0 0", "1 0 0 1 0 1"), "in node 'b', strengths must list"),
        ("xdsl", noisy_max("0 1", "1 0 0 1"), "there must be 6 parameters"),
        ("xml", xdsl(""), "give it the extension .xdsl"),
    ],
)
def test_a_faulty_file_is_refused(load, extension, text, message):
    with pytest.raises(ss.InputError, match=message):
        load(extension, text)


def test_the_order_of_one_parent_is_never_in_doubt(load):
    assert load("xdsl", xdsl(child("b", "a"), AGRUM)).edges == (("a", "b"),)


def test_a_property_among_the_rows_is_passed_over(load):
    net = load("bif", A + 'probability (a) { property "source = me"; table 0.3, 0.7; }')
    assert net.cpts["a"].table == approx([0.3, 0.7])


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ("subtype = boolean;", ["false", "true"]),
        ("subtype = number; state_values = (5 7.5);", ["5", "7.5"]),
        ("subtype = interval; state_values = (0 1 infinity);", ["0 - 1", "1 - infinity"]),
        ("", ["0", "1"]),
    ],
)
def test_hugin_states_with_no_labels_and_a_table_with_no_data(load, attributes, states):
    net = load("net", f'net {{}}\nnode a {{ states = ("" ""); {attributes} }}\npotential (a) {{ }}')
    assert list(map(str, net.variables["a"])) == states
    assert net.cpts["a"].table == approx([0.5, 0.5])


def test_xmlbif_entries_override_the_default(load):
    variables = "".join(f"<VARIABLE><NAME>{v}</NAME><VALUE>no</VALUE><VALUE>yes</VALUE></VARIABLE>" for v in "ab")
    prior = "<PROBABILITY><FOR>a</FOR><TABLE>0.3 0.7</TABLE></PROBABILITY>"
    rows = "<ENTRY><VALUE>yes</VALUE><TABLE>0.1 0.9</TABLE></ENTRY><DEFAULT>0.6 0.4</DEFAULT>"
    table = f"<PROBABILITY><FOR>b</FOR><GIVEN>a</GIVEN>{rows}</PROBABILITY>"
    net = load("xml", f"<BIF><NETWORK>{variables}{prior}{table}</NETWORK></BIF>")
    assert net.cpts["b"].table == approx(np.array([[0.6, 0.4], [0.1, 0.9]]))


def test_hugin_keeps_the_name_of_the_network_and_of_a_renamed_variable(sepset):
    ss.save(ss.BayesNet([ss.CPT("wet grass", ["no", "yes"], [0.3, 0.7])], name="garden"), "in.json")
    assert sepset("convert in.json out.net --rename").status == 0
    net = ss.load("out.net")
    assert net.name == "garden"
    assert net.cpts["wet_grass"].label == "wet grass"


def test_uai_refuses_a_weight_that_no_double_holds(tmp_path):
    field = ss.MRF({"0": ["0", "1"]}, [ss.Factor("0", log_values=[0, 1000])])
    with pytest.raises(ss.InputError, match="past the range of a double"):
        ss.save(field, tmp_path / "field.uai")


def test_a_field_keeps_its_plain_values_and_is_not_a_grid_too(tmp_path, load):
    path = tmp_path / "field.json"
    ss.save(ss.MRF({"a": [0, 1]}, [ss.Factor("a", [0.1, 3])]), path)
    assert ss.load(path).factors[0].values.tolist() == [0.1, 3]
    record = json.loads(path.read_text()) | {"grid": {"log_unary": [[[0, 0]]], "log_pairwise": [[0, 0], [0, 0]]}}
    with pytest.raises(ss.InputError, match="either a grid, or variables"):
        load("json", json.dumps(record))
