"""Matrices, as people save them."""

import pytest
from numpy.testing import assert_allclose

import sepset as ss


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (",sun,rain\nsun,0.8,0.2\nrain,0,1\n", ("sun", "rain")),
        ("Weather\n\nfrom/to;rain;sun\nsun;0,2;0,8\nrain;1;\n", ("sun", "rain")),
        ("sun,rain\n80%,20%\n0%,100%\n", ("sun", "rain")),
        ("sun 4/5 1/5\nrain 0 1\n", ("sun", "rain")),
        ("    sun rain\nsun 0.8  0.2\nrain 0 1\n", ("sun", "rain")),
        (",,,\n,,sun,rain,Total\n,sun,0.8,0.2,1\n,rain,-,1,1\n", ("sun", "rain")),
        (",1,2\n1,0.8,0.2\n2,0,1\n", (1, 2)),
        ("1,2\n0.8,0.2\n0,1\n", (1, 2)),
        ("0.8,0.2\n0,1\n", (0, 1)),
        ("[[0.8, 0.2],\n [0, 1]]\n", (0, 1)),
    ],
)
def test_matrices(saved, text, states):
    chain = ss.load(saved(text))
    assert chain.states == states
    assert_allclose(chain.transitions, [[0.8, 0.2], [0, 1]])


def test_a_symmetric_matrix_keeps_its_first_row(saved):
    assert ss.load(saved("0,0.5,0.5\n0.5,0,0.5\n0.5,0.5,0\n")).states == (0, 1, 2)
    assert ss.load(saved("0,1,0\n1,0,0\n0,0,1\n")).states == (0, 1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.8,0.4\n0.2,0.6\n", "transposed"),
        ("a,b\n0.5,0.5\n1,0\n0,1\n", "3 rows of 2 numbers"),
        (",a,b\na,0.5,0.5\nc,1,0\n", "rows are named 'a', 'c'"),
        ("1,0,0\n0,1\n0,0,1\n1,0,0\n", "line 2 has 2 cells"),
        (",a,b\na,0.5,O.5\nb,1,0\n", "line 2: 'O.5' is not a number"),
    ],
)
def test_a_bad_matrix_is_named(saved, text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.load(saved(text))
