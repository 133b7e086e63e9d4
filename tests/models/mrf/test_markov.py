"""The Markov properties and the Hammersley-Clifford theorem."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


def test_hammersley_clifford():
    rng = np.random.default_rng(7)
    cycle = [("a", "b"), ("a", "d"), ("b", "c"), ("c", "d")]
    variables = dict(zip("abcd", [range(2), range(3), range(2), range(2)], strict=True))
    field = ss.MRF(variables, [ss.Factor(edge, rng.random([len(variables[v]) for v in edge]) + 0.1) for edge in cycle])
    table = ss.JointTable(variables, field.joint(list("abcd")).probabilities)
    assert table.minimal_graph() == cycle and not table.markov_properties(cycle).counter_examples
    assert_allclose(table.factorize().joint(list("abcd")).probabilities, table.probabilities)
    failure = table.markov_properties(cycle[1:]).counter_examples["pairwise"]
    assert failure.together == approx(
        np.exp(field.log_evidence(failure.a | failure.b | failure.given) - field.log_evidence(failure.given))
    )
    assert failure.together != approx(failure.apart)


def test_with_zeros_the_properties_part_and_the_theorem_is_refused():
    def copies(size, groups):
        table = np.zeros([2] * size)
        for bits in itertools.product([0, 1], repeat=max(groups) + 1):
            table[tuple(bits[group] for group in groups)] = 1
        return ss.JointTable(dict.fromkeys(range(size), (0, 1)), table)

    three = copies(3, [0, 0, 0]).markov_properties([(1, 2)])
    four = copies(4, [0] * 4).markov_properties([(0, 1), (2, 3)])
    assert (three.pairwise, three.local, four.local, four.global_) == (True, False, True, False)
    with pytest.raises(ss.InputError, match="strictly positive"):
        copies(3, [0, 0, 0]).factorize()
