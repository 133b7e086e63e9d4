"""ARFF files that Weka reads, and those that it refuses."""

import pytest

from sepset import InputError
from sepset.formats.tables import arff

HEADER = "@relation r\n@attribute a {x,y}\n@attribute n numeric\n@data\n"


def rows(text, missing=None):
    return arff.read(text, missing).frame.rows()


@pytest.mark.parametrize(
    "text",
    [
        "@relation r\n@attribute a {x,y} % note\n@attribute n numeric % cm\n@data\nx,1.5\ny,2.75\n",
        "@relation r\n@attribute a{x,y}\n@attribute n integer\n@data\nx,1.5\ny,2.75\n",
        "@RELATION 'r s' % it's\n@ATTRIBUTE 'a'\t{ x y }\n@attribute n integer [0,9]\n@DATA % rows\nx 1.5\ny\t2.75",
        "@relation r\n@attribute a {'x',\"y\",} {0.5}\n@attribute n REAL[0,9]\n@data x,1.5,\n%\n\n y , 2.75\n",
        HEADER + "'x',1.5 % it's 5%\n\"y\",'2.75' % {2}\n",
        HEADER + "{1 1.5}\n{0 y, 1 2.75}, {1}\n",
        HEADER + "x,15e-1,{1.0}\n{0 'y',1 +2.75}\n",
    ],
)
def test_ways_to_write_one_table(text):
    assert arff.is_arff(text)
    assert rows(text) == [("x", 1.5), ("y", 2.75)]


def test_quotes_escapes_and_blanks():
    cells = ["'?'", "?", r"'it\'s 5%, {so}\n'", "''", "New\u00a0York", r'"\101\\"', "007"]
    found = rows("@relation r\n@attribute s string\n@data\n" + "\n".join(cells))
    assert [cell for (cell,) in found] == ["?", None, "it's 5%, {so}\n", "", "New\u00a0York", "A\\", "007"]


def test_sparse_rows_long_integers_and_the_users_marks():
    assert rows(HEADER + "{}\n{0 ?}\ny,9007199254740993\n") == [("x", 0), (None, 0), ("y", 9007199254740993)]
    assert rows(HEADER + "x,-9\ny,NA\nx,2\n", ["-9", "NA", "y"]) == [("x", None), (None, None), ("x", 2)]


@pytest.mark.parametrize(
    ("declared", "cell", "read"),
    [
        ("dd/MM/yyyy", "01/02/2024", "2024-02-01"),
        ("MM/dd/yyyy HH:mm", "01/02/2024 13:05", "2024-01-02 13:05:00"),
        ("ww", "07", "07"),
    ],
)
def test_a_date_follows_its_declared_format(declared, cell, read):
    assert rows(f"@relation r\n@attribute d date '{declared}'\n@data\n'{cell}'\n") == [(read,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "x,1\nz,2", "line 6, column 'a': 'z' is not one of its declared"),
        (HEADER + "x,one", "line 5, column 'n': 'one' is not a number"),
        (HEADER + "x,,", "line 5: the row must have 2 values"),
        (HEADER + "x,1,2", "line 5: the row must have 2 values"),
        (HEADER + "'x,1", "line 5: a quote is not closed"),
        (HEADER + "{1 2, 0 x}", "must rise"),
        (HEADER + "{2 1}", "from 0 to 1"),
        (HEADER + "{1 2", "pairs of position and value"),
        (HEADER + "x,1\n{1 2} {3}", "line 6 gives its row a weight"),
        (HEADER.replace("numeric", "relational"), "a table in each cell"),
        (HEADER.replace("numeric", "float"), "line 3: 'n' has the type 'float'"),
        (HEADER.replace(" n ", " a "), "declared twice"),
        (HEADER.replace("y}", "y"), "closing quote or brace"),
        (HEADER.replace("@data", ""), "no @data"),
    ],
)
def test_a_faulty_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        rows(text)
