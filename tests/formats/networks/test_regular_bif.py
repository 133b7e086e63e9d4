"""The quick way through a BIF file gives what the full reader gives, or nothing."""

import numpy as np
import pytest
from factor_cases import random_network
from numpy.testing import assert_array_equal

import sepset as ss
from sepset.formats.networks import bif
from sepset.formats.networks.regular_bif import read_regular
from sepset.formats.networks.text import parse_numbers


def assert_same(cpts, net):
    assert [cpt.name for cpt in cpts] == list(net.variables)
    for cpt, expected in zip(cpts, net.cpts.values(), strict=True):
        assert (cpt.states, cpt.parents, cpt.label) == (expected.states, expected.parents, expected.label)
        assert_array_equal(cpt.table, expected.table)
        assert not cpt.table.flags.writeable


def with_rows_shuffled(text, rng):
    lines = text.split("\n")
    start = 0
    for end, line in enumerate(lines):
        if not line.startswith("  ("):
            lines[start:end] = rng.permutation(lines[start:end]).tolist()
            start = end + 1
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(10))
def test_rows_in_any_order_and_in_each_programs_spacing(seed):
    rng = np.random.default_rng(seed)
    text = with_rows_shuffled(bif.write(random_network(rng, 7)), rng)
    as_pgmpy = text.replace("  (", "  ( ").replace(") 0", " ) 0").replace(") 1", " ) 1")
    as_agrum = text.replace(", 0.", " 0.").replace("[ ", "[").replace(" ]", "]")
    for variant in (text, as_pgmpy, as_agrum):
        _, cpts = read_regular(variant)
        assert_same(cpts, bif.read_any(text))


def test_a_damaged_file_is_read_as_the_full_reader_reads_it_or_not_at_all():
    rng = np.random.default_rng(0)
    whole = bif.write(random_network(rng, 4, zeros=0.5))
    insertions = ["", "", " ", *'()[]{};,|"0-1', "],[", " -1 ", "table ", "property label;", "nan", "\n"]
    read = 0
    for _ in range(4000):
        place = int(rng.integers(len(whole)))
        text = whole[:place] + rng.choice(insertions) + whole[place + int(rng.integers(3)) :]
        regular = read_regular(text)
        if regular is None:
            continue
        try:
            ss.BayesNet(regular[1])
        except ss.InputError:
            continue
        assert_same(regular[1], bif.read_any(text))
        read += 1
    assert 100 < read < 2000


def test_brackets_that_face_the_wrong_way_are_left_to_the_full_reader():
    net = ss.BayesNet([ss.CPT("a", ["x", "y"], [0.5, 0.5]), ss.CPT("b", ["u", "v"], np.eye(2), parents=["a"])])
    text = bif.write(net)
    assert read_regular(text) is not None
    assert read_regular(text.replace("(x)", "(x(").replace("(y)", ")y)")) is None


def test_numbers_are_parsed_to_the_bits_that_python_gives():
    rng = np.random.default_rng(0)
    words = [f"{value:.{rng.integers(1, 25)}e}" for value in rng.random(3000) * 10.0 ** rng.integers(-320, 5, 3000)]
    assert_array_equal(parse_numbers(", ".join(words)), list(map(float, words)))
    for gap in (" ", ",", "\n", "\t", "\r", "\f", " \r "):
        assert_array_equal(parse_numbers(f" {gap.join(words)} "), list(map(float, words)))
    assert_array_equal(parse_numbers(".5 1. +2 1e999 007"), [0.5, 1, 2, np.inf, 7])
