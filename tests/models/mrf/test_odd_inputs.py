"""Fields, grids and joint tables that are unusual or wrong."""

import numpy as np
import pytest

import sepset as ss

PAIR = {"a": [0, 1], "b": [0, 1]}
SAME = [[2, 1], [1, 2]]
FLAT = np.zeros((2, 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ss.Factor("a", [[1, 2], [3]]), "rows of equal length"),
        (lambda: ss.MRF(PAIR, [SAME]), "factor 0 is a list"),
        (lambda: ss.MRF(PAIR, []).marginals(do={"a": 0}), "no arrows to cut"),
        (lambda: ss.MRF.grid(np.zeros((2, 2, 3)), FLAT), "labels x labels, not"),
        (lambda: ss.MRF.grid([[[0, -np.inf], [-np.inf, -np.inf]]], FLAT), r"all zeros at pixel \[0, 1\]"),
        (lambda: ss.MRF.grid(np.zeros((2, 2, 2)), FLAT - np.inf), "log_pairwise is all zeros"),
        (lambda: ss.MRF.potts(FLAT, 1), r"its shape is \(2, 2\)"),
        (lambda: ss.MRF.fit({"a": [0, 1]}, [["a"], []]), "a scope needs one variable"),
        (lambda: ss.MRF.fit({f"v{n}": [0, 1] for n in range(30)}, [[f"v{n}" for n in range(30)]]), "1,073,741,824"),
        (lambda: ss.JointTable(PAIR, [1, 2]), r"the states make \(2, 2\)"),
        (lambda: ss.JointTable(PAIR, FLAT), "not be all zeros"),
        (lambda: ss.JointTable({n: [0, 1] for n in range(13)}, np.ones([2] * 13)), "up to 12 variables"),
        (lambda: ss.JointTable(PAIR, SAME).factorize([]), "does not factor over this graph"),
        (lambda: ss.JointTable(PAIR, SAME).factorize([["a"]]), "an edge joins two variables"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ss.SepsetError, match=message):
        make()


def test_the_names_of_a_pixel():
    grid = ss.MRF.ising(np.arange(6).reshape(2, 3) / 10, 0.2)
    marginals = grid.marginals()
    assert marginals["1:2"] == marginals[1, 2] == marginals[5] != marginals[4]
    for name in ("2:0", "a:b", (0, 0, 0), -1, 6):
        assert name not in marginals


def test_a_grid_lists_its_states_and_factors():
    grid = ss.MRF.ising(np.zeros((2, 3)), 0.2)
    assert repr(grid) == "<MRF: a grid of 2 x 3 with 2 labels>"
    assert len(grid.variables.states[1:3]) == 2
    assert [factor.variables for factor in grid.factors[5:7]] == [(5,), (0, 1)]
    field = ss.MRF(PAIR, [ss.Factor(["a", "b"], SAME)])
    assert repr(field) == "<MRF: 2 variables, 1 factor>"
    assert repr(field.factors[0]) == "<Factor over 'a', 'b'>"
