"""Matrices, as people save them."""

import pytest
from numpy.testing import assert_allclose

import sepset as ss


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
        (",a,b\na,n/a,1\nb,1,0\n", "line 2: 'n/a' is not a number$"),
    ],
)
def test_a_bad_matrix_is_named(saved, text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.load(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,Yhteensä\na,0.8,0.2,1\nb,0,1,1\n",
        ",a,b\na,0.8,0.2\nb,0,1\nΣ,0.8,1.2\n",
        ",a,b,All\na,0.8,0.2,1\nb,0,1,1\nAll,0.8,1.2,2\n",
        ",a,b,All\na,0.8,0.2,1\nb,0,1,1\nAll,0.8,1.2,\n",
    ],
)
def test_sums_are_left_out_whatever_they_are_called(saved, text):
    assert ss.load(saved(text)).states == ("a", "b")


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (",mild,partial,total\nmild,0.5,0.5,0\npartial,0.1,0.6,0.3\ntotal,0,0,1\n", ("mild", "partial", "total")),
        (",a,b,sum\na,,0.5,0.5\nb,0.5,,0.5\nsum,0.5,0.5,\n", ("a", "b", "sum")),
        (",start,end\nstart,0.5,0.5\nend,0,1\n", ("start", "end")),
    ],
)
def test_a_state_is_not_lost_for_its_name(saved, text, states):
    assert ss.load(saved(text)).states == states
