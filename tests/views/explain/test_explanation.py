"""The working that `explain` shows: the textbooks' values, sums that add up, and names that stay text."""

import re

import numpy as np
import pytest
from factor_cases import random_network
from hmm_cases import KINDS, random_hmm
from pytest import approx
from rich.cells import cell_len
from working_cases import sums_hold, table

import sepset as ss
from sepset.views.document import Log, Table


@pytest.mark.parametrize(
    ("words", "values"),
    [
        (
            ["weather.csv"],
            [
                "sun 0.72 0.28 rain 0.56 0.44",
                "sun 0.666667 1.5 rain 0.333333 3",
                "is ergodic",
                "is reversible",
                "λ1 λ2 1 0.4",
            ],
        ),
        (["four-pages.txt"], ["1 0.368151 2 0.141809 3 0.287962 4 0.202078"]),
        (
            ["four-pages.txt", "--damping", "1"],
            [" ".join(f"{n} {share / 31:.6g}" for n, share in enumerate((12, 4, 9, 6), 1))],
        ),
        (
            ["boxes.toml", "--on", "red white red"],
            [
                "sum 0.130218",
                "0.052836 = 0.130218",
                "0.2277 = 0.130218",
                "red 0.1 0.16 0.28 2 white 0.077 0.1104 0.0606 3 red 0.04187 0.035512 0.052836",
                "red 0.2451 0.2622 0.2277 2 white 0.54 0.49 0.57 3 red 1 1 1",
                "red 0.00756 0.01008 0.0147",
                "backtrace gives box 3, box 3, box 3",
                "each step: box 3, box 2, box 3",
            ],
        ),
        (
            ["season.toml", "--given", "Season"],
            ["17 free parameters", "- 1 = 63", "'Flu' and 'Hayfever' are separated"],
        ),
        (
            ["season.toml", "--given", "Season,Congestion"],
            ["'Flu' and 'Hayfever' are not separated", "collider Congestion is given"],
        ),
        (["season.toml", "--given", "Flu,Hayfever"], ["'Season' and 'Congestion' are separated"]),
        (
            ["season.toml", "--between", "MusclePain", "Hayfever,Congestion", "--given", "Flu"],
            ["'Congestion' are separated"],
        ),
        (["chain.toml", "--given", "B"], ["'A' and 'C' are separated", "in a chain"]),
        (["fork.toml", "--given", "B"], ["'A' and 'C' are separated", "in a fork"]),
        (["collider.toml"], ["'A' and 'C' are separated", "blocked by B, a collider"]),
        (
            ["collider.toml", "-e", "D=yes"],
            ["'A' and 'C' are not separated", "has a descendant given", "without D=yes"],
        ),
    ],
)
def test_the_textbook_values_can_be_read_off(sepset, examples, words, values):
    printed = " ".join(sepset("explain", examples / words[0], words[1:]).out.split())
    assert [value for value in values if value not in printed] == []


@pytest.mark.parametrize("kind", KINDS)
def test_an_hmms_working_is_what_its_queries_give(kind):
    model = random_hmm(kind, 2, np.random.default_rng(0))
    x = model.sample([4], seed=0).values
    working = ss.explain(model, x)
    for title, ours in ("α", model.log_forward), ("β", model.log_backward):
        assert np.array([row[2:] for row in table(working, title).rows]) == approx(ours(x)[0])
    assert (
        f"backtrace gives {', '.join(map(str, model.decode(x).states[0]))}." in str(working) and sums_hold(working) >= 9
    )
    assert all(after >= before - 1e-9 for _, before, after in working.blocks[-1].rows)


def test_a_long_sequence_shows_its_ends_and_tiny_numbers(examples):
    model = ss.load(examples / "boxes.toml")
    x = ["red", "white"] * 5000
    text = str(ss.explain(model, x))
    assert "(9,988 steps left out)" in text and len(text) < 15_000 and str(Log(model.log_likelihood(x))) in text
    assert str(Log(-1000 * np.log(10))) == "1e-1000"


def test_elimination_ends_at_the_posterior():
    rng = np.random.default_rng(1)
    for _ in range(15):
        net = random_network(rng, 7, zeros=0)
        for model in (net, net.to_mrf()):
            working = ss.explain(model, {6: 0}, variable=0)
            sums_hold(working)
            last = [block for block in working.blocks if isinstance(block, Table) and block.header[-1] == "value"][-1]
            assert np.logaddexp.reduce([float(row[-1]) for row in last.rows]) == approx(
                net.log_evidence({6: 0}), abs=1e-9
            )


def test_crfs_chains_fields_and_text_add_up(examples):
    by_weights = ss.CRF.from_weights("PQ", {("u", "P"): 1.5, ("v", "P"): -0.5}, {("P", "Q"): 0.7, ("v", "Q", "Q"): 2})
    by_functions = ss.CRF.from_functions("PQ", [(lambda y, x, i: y == x[i], 1.2)], [(lambda a, b, x, i: a == b, 0.4)])
    for crf, x in (by_weights, [["u", "v"], ["v"], ["u"]]), (by_functions, "PQP"):
        working = ss.explain(crf, x)
        assert (
            sums_hold(working) >= 8 and f"log Z(x) = {crf.log_partition(x):.6g}" in str(working) and "→" in str(working)
        )
    for kind in ("crf", "hmm"):
        tagger = ss.Tagger.fit([["a", "dog"]] * 2, [["D", "N"]] * 2, kind)
        assert "gives D, N." in str(ss.explain(tagger, "a dog"))
        segmenter = ss.Segmenter.fit([["今天", "好"]] * 2, kind)
        assert "gives B, E, S." in str(ss.explain(segmenter, "今天好"))
    assert sums_hold(ss.explain(ss.load(examples / "voters.toml"))) == 2
    assert sums_hold(ss.explain(ss.MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]], initial=0), [0, 1])) == 3
    assert "none that can be trusted" in str(ss.explain(ss.MarkovChain([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])))


NASTY = [r"\input{x} $&%#_^~", "<b>*a*|[b](c)`", "晴天"]


def test_names_stay_text_and_line_up():
    model = ss.HMM([0.2, 0.4, 0.4], np.full((3, 3), 1 / 3), ss.Poisson([1, 2, 3]), NASTY)
    working = ss.explain(model, [1, 2])
    assert "<b>" not in working.render("html") and r"\input" not in working.latex() and "ctex" in working.latex()
    assert not re.search(r"(?<!\\)(<b|\*a\\|\[b\])", working.markdown())
    assert len({cell_len(line) for line in str(working).split("\nα\n")[1].splitlines()[:3]}) == 1
