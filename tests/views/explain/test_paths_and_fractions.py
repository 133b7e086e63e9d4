"""A given path, a CRF's added scores and its matrices, exact fractions, and matrices that are given by columns."""

from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from working_cases import said, sums_hold, table

import sepset as ss
from sepset.views.document import cell_text

# Li Hang, Machine Learning Methods, examples 11.1 and 11.3. Its steps count from 1, and these from 0.
TEXTBOOK_CRF = ss.CRF.from_functions(
    [1, 2],
    [
        (lambda y, x, i: y == 1 and i == 0, 1),
        (lambda y, x, i: y == 2 and i < 2, 0.5),
        (lambda y, x, i: y == 1 and i > 0, 0.8),
        (lambda y, x, i: y == 2 and i == 2, 0.5),
    ],
    [
        (lambda a, b, x, i: (a, b) == (1, 2), 1),
        (lambda a, b, x, i: (a, b, i) == (1, 1, 1), 0.6),
        (lambda a, b, x, i: (a, b) == (2, 1), 1),
        (lambda a, b, x, i: (a, b, i) == (2, 2, 2), 0.2),
    ],
)
# The same book's exercise 11.4, where start and stop are both 2.
EXERCISE = [[[0, 0], [0.5, 0.5]], [[0.3, 0.7], [0.7, 0.3]], [[0.5, 0.5], [0.6, 0.4]], [[0, 1], [0, 1]]]
STICKY = ss.HMM([0.5, 0.5], [[0.75, 0.25], [0.25, 0.75]], ss.Categorical([[0.8, 0.2], [0.2, 0.8]]))
BY_COLUMNS = ",A,B,C,D\nA,0,0,1,1/2\nB,1/3,0,0,0\nC,1/3,1/2,0,1/2\nD,1/3,1/2,0,0\n"


def test_a_crfs_viterbi_adds_scores():
    working = ss.explain(TEXTBOOK_CRF, "abc", path=[1, 2, 2])
    assert np.array([row[2:] for row in table(working, "δ").rows]) == approx(
        np.array([[1, 0.5], [2.4, 2.5], [4.3, 3.9]])
    )
    assert "max(1 + 0.6, 0.5 + 1) + 0.8 = 2.4" in said(working)
    assert "The backtrace gives 1, 2, 1." in said(working)
    assert "score(y) = 1 + 1 + 0.5 + 0.2 + 0.5 = 3.2" in said(working)
    assert f"= {np.exp(TEXTBOOK_CRF.log_likelihood('abc', [1, 2, 2])):.6g} The best path" in said(working)
    assert sums_hold(working) >= 10


@pytest.mark.parametrize("path", ["box 3, box 2, box 3", "box 3 box 2 box 3"])
def test_a_typed_path_has_its_joint_and_its_conditional_probability(sepset, examples, path):
    printed = " ".join(
        sepset("explain", examples / "boxes.toml", ["--on", "red white red", "--path", path]).out.split()
    )
    assert "P(O, q) = 0.4 × 0.7 × 0.3 × 0.6 × 0.2 × 0.7 = 0.007056" in printed
    assert "P(q | O) = P(O, q) / P(O) = 0.007056 / 0.130218 = 0.0541861" in printed
    assert "joint probability with O is 0.0147, and its conditional probability given O is 0.112888" in printed


def test_a_semi_markov_path_takes_its_last_stay_as_unfinished():
    durations = ss.Durations([[0.5, 0.5], [0.25, 0.75]])
    model = ss.HMM([0.5, 0.5], [[0, 1], [1, 0]], STICKY.emissions, ["a", "b"], durations=durations)
    joint = Fraction(1, 2) * Fraction(1, 2) * Fraction(4, 5) * Fraction(1, 5) * Fraction(4, 5)
    assert f"= {joint} P(q | O)" in said(ss.explain(model, [0, 1, 1], path="aab", fractions=True))
    assert "It is impossible: step 3" in said(ss.explain(model, [0, 1, 1], path="aaa"))


@pytest.mark.parametrize("kind", ["crf", "hmm"])
def test_a_taggers_paths_sum_to_one(kind):
    tagger = ss.Tagger.fit(
        [["a", "dog"], ["dog", "a"], ["a", "a"]] * 30, [["D", "N"], ["N", "D"], ["N", "D"]] * 30, kind
    )
    probabilities = []
    for path in product("DN", repeat=2):
        lines = [line for line in str(ss.explain(tagger, "a dog", path=path)).splitlines() if "exp(score(y))" in line]
        probabilities.append(float(lines[-1].rpartition("= ")[2]))
    assert sum(probabilities) == approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("path", "message"), [([0, 1], "has 2 states, and the input has 3"), ([0, 1, 7], "7"), (3, "a path is a list")]
)
def test_a_wrong_path_is_refused(path, message):
    with pytest.raises(ss.InputError, match=message):
        ss.explain(STICKY, [0, 1, 1], path=path)


def test_a_crf_from_matrices_is_the_products_of_their_entries():
    matrices = np.random.default_rng(0).uniform(0, 3, (4, 3, 3))
    crf = ss.CRF.from_matrices("abc", matrices, start="b", stop="c")
    weights = {}
    for path in product(range(3), repeat=3):
        weights["".join("abc"[k] for k in path)] = matrices[range(4), (1, *path), (*path, 2)].prod()
    total = sum(weights.values())
    assert crf.log_partition() == approx(np.log(total))
    assert "".join(crf.decode().labels) == max(weights, key=weights.get)
    assert crf.log_likelihood(list("cab")) == approx(np.log(weights["cab"] / total))
    assert crf.smooth()[1, 0] == approx(sum(weight for y, weight in weights.items() if y[1] == "a") / total)
    working = ss.explain(crf, path="cab")
    assert f"Z(x) = {total:.6g}" in said(working)
    assert np.exp([row[1:] for row in table(working, "Each label's probability").rows]) == approx(crf.smooth())
    assert sums_hold(working) >= 7


def test_start_and_stop_are_found_and_labelled_matrices_are_aligned():
    backwards = [pd.DataFrame(matrix, [1, 2], [1, 2]).iloc[::-1, ::-1] for matrix in EXERCISE]
    for matrices in EXERCISE, backwards:
        crf = ss.CRF.from_matrices([1, 2], matrices)
        assert (crf.start, crf.stop, crf.decode().labels.tolist()) == (2, 2, [1, 2, 1])
        assert "1, 2, 1 1/2 7/10 3/5 1 21/100 21/100" in said(ss.explain(crf, fractions=True))


@pytest.mark.parametrize(
    ("matrices", "ends", "message"),
    [
        (EXERCISE[:1], {}, "n \\+ 1 matrices"),
        ([[1, 1], EXERCISE[3]], {}, "M1"),
        ([EXERCISE[0], [[-1, 0], [0, 1]]], {}, "M2 has an entry that is negative"),
        (EXERCISE[1:], {}, "start could be any of"),
        (EXERCISE, {"start": 1}, "Z is 0"),
        (EXERCISE, {"stop": 3}, "stop label"),
    ],
)
def test_wrong_matrices_are_refused(matrices, ends, message):
    with pytest.raises(ss.InputError, match=message):
        ss.CRF.from_matrices([1, 2], matrices, **ends)


def test_a_typed_crf_shows_its_products(sepset, examples):
    printed = " ".join(sepset("explain", examples / "matrices.toml", ["--fractions", "--path", "1 2 2"]).out.split())
    assert "M1 M2 1 2 1 4 13/2" in printed
    assert "Z(x) = 89/2" in printed
    assert "P(y | x) = 6 / (89/2) = 12/89" in printed
    assert "Z is 44.5" in sepset("show", examples / "matrices.toml").out


def two_nodes():
    return ss.BayesNet([ss.CPT("A", [0, 1], [0.7, 0.3]), ss.CPT("B", [0, 1], [[0.8, 0.2], [0.1, 0.9]], ["A"])])


@pytest.mark.parametrize(
    ("make", "data", "options", "phrases"),
    [
        (lambda: STICKY, [0, None, 1], {}, ["= 91/400"]),
        (lambda: STICKY, [0, 1, 1], {}, ["388/455"]),
        (lambda: ss.MarkovChain([[0.8, 0.2], [0.4, 0.6]]), None, {}, ["0 18/25 7/25", "0 2/3 3/2 1 1/3 3"]),
        (lambda: ss.MarkovChain([[1, 0, 0], [0.01, 0.96, 0.03], [0, 0, 1]]), None, {}, ["1 1/4 3/4", "τ 1 25"]),
        (lambda: ss.LinkGraph([0, 0, 1], [1, 2, 2]), None, {}, ["0 800/4049 1 1140/4049 2 2109/4049"]),
        (
            lambda: ss.LinkGraph([0, 1, 2], [1, 0, 0]),
            None,
            {"damping": 0.999},
            ["2998/5997 1 2997001/5997000 2 1/3000"],
        ),
        (two_nodes, {"B": 1}, {}, ["A 14/41 27/41"]),
        (two_nodes, {"B": 1}, {"variable": "B"}, ["41/100", "B 0 1"]),
        (two_nodes, {"A": 1, "B": 1}, {}, ["probability 27/100"]),
        (
            lambda: ss.MRF({"X": [0, 1], "Y": [0, 1]}, [ss.Factor(["X", "Y"], [[1, 1], [1, 3]])] * 2),
            None,
            {},
            ["Z = 12", "1 10 5/6"],
        ),
        (lambda: ss.BirthDeath(0.25), None, {}, ["positive recurrent", "0 2/3 1 2/9 2 2/27"]),
        (lambda: ss.ContinuousChain([[0, 1], [2, 0]]), None, {}, ["0 2/3 3/2 1 1/3 3/2"]),
        (lambda: ss.ContinuousChain([[0, 1, 0], [2, 0, 3], [0, 0, 0]]), None, {}, ["τ 0 2 1 1"]),
        (lambda: ss.MarkovChain.metropolis([1, 3], [[0.5, 0.5]] * 2), None, {}, ["1 0 1/2 1/2 1/3 1/3 1/6"]),
    ],
)
def test_fractions_are_the_known_ones(make, data, options, phrases):
    working = ss.explain(make(), data, fractions=True, **options)
    assert [phrase for phrase in phrases if phrase not in said(working)] == []
    sums_hold(working)


def test_a_fraction_is_exact_beyond_what_a_double_could_give():
    x = [0, 1, 1, 0] * 3
    total = Fraction(0)
    for path in product([0, 1], repeat=len(x)):
        stays = sum(np.diff(path) == 0)
        matches = sum(np.equal(path, x))
        total += Fraction(3 ** int(stays) * 4 ** int(matches), 2 * 4 ** (len(x) - 1) * 5 ** len(x))
    last_row = table(ss.explain(STICKY, x, fractions=True), "α").rows[-1]
    assert sum(last_row[2:]) == total
    assert cell_text(total) == f"{float(total):.6g}"  # It is too long to be read as a fraction.


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (ss.MarkovChain([[1 / np.pi, 1 - 1 / np.pi], [0.5, 0.5]]), None),
        (ss.MarkovChain([[1 / 3 + 1e-12, 2 / 3 - 1e-12], [0.5, 0.5]]), None),
        (ss.MarkovChain([[1, 1e-18], [2e-18, 1]]), None),
        (ss.HMM([1], [[1]], ss.Gaussian([0], [1])), [0.5]),
        (ss.HMM([1], [[1]], ss.Gaussian([0], [1])), [1e4]),
        (ss.MarkovChain(np.eye(31)), None),
    ],
)
def test_a_float_is_never_dressed_as_a_fraction(model, data):
    with pytest.raises(ss.InputError, match="leave out `fractions`"):
        ss.explain(model, data, fractions=True)


def test_fractions_are_typeset():
    working = ss.explain(STICKY, [0, 1], fractions=True)
    assert r"\frac{1}{2} \times  \frac{4}{5}" in working.latex()
    assert "| 2/5 | 1/10 |" in working.markdown()


def test_a_link_matrix_by_columns_is_shown_by_columns(sepset, tmp_path):
    (tmp_path / "links.csv").write_text(BY_COLUMNS)
    words = ["explain", tmp_path / "links.csv", "--orientation", "columns", "--fractions"]
    as_typed = "from column to row " + " ".join(BY_COLUMNS.replace(",", " ").split())
    ranks = " ".join(sepset(*words, "--damping", "1").out.split())
    assert f"S, {as_typed}" in ranks
    assert "G(B, A) = 1 × 1/3" in ranks
    assert "r = G r" in ranks
    assert "A 12/31 B 4/31 C 9/31 D 6/31" in ranks
    chain = " ".join(sepset(*words).out.split())
    assert f"P, {as_typed}" in chain
    assert "A 12/31 31/12" in chain


def test_ranks_keep_the_orientation_of_their_matrix():
    links = pd.DataFrame([[0, 1, 1], [0.5, 0, 0], [0.5, 0, 0]], list("xyz"), list("xyz"))
    working = ss.explain(ss.pagerank(links, orientation="columns"))
    assert table(working, "S, from column to row").rows[0] == ["x", 0, 1, 1]
    assert sums_hold(working) == 2


def test_a_high_power_is_refused_in_fractions():
    with pytest.raises(ss.InputError, match="up to 50 steps"):
        ss.explain(ss.MarkovChain([[0.8, 0.2], [0.4, 0.6]]), steps=51, fractions=True)


@pytest.mark.parametrize("build", [ss.MarkovChain, partial(ss.MarkovChain.metropolis, [1, 3])])
def test_a_saved_chain_is_still_shown_by_columns(build, tmp_path):
    chain = build([[0.9, 0.3], [0.1, 0.7]], "ab", orientation="columns")
    ss.save(chain, tmp_path / "m.toml")
    loaded = ss.load(tmp_path / "m.toml")
    assert (loaded.transitions == chain.transitions).all()
    assert "from column to row" in str(ss.explain(loaded))
    assert str(ss.explain(loaded)) == str(ss.explain(chain))
