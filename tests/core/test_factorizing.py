"""Each way of factorizing a column, against the cells themselves."""

import numpy as np
import polars as pl
import pytest

from sepset.core.frames import Frame
from sepset.core.names import distinct_values

WORDS = ["no", "yes", "", "a name of more than twelve bytes", None]


@pytest.mark.parametrize("rows", [1, 50, 2000, 7000])
@pytest.mark.parametrize("likely", [(), ("yes", "no")])
def test_polars_columns_of_names_give_back_their_cells(rows, likely):
    cells = [WORDS[index] for index in np.random.default_rng(0).integers(len(WORDS), size=rows)]
    types = {"text": pl.String, "enum": pl.Enum(["unused", *WORDS[:-1]]), "categorical": pl.Categorical}
    frame = Frame(pl.DataFrame(dict.fromkeys(types, cells), types))
    frame.factorize_together(dict.fromkeys(types, likely))
    for name in types:
        values, codes = frame.factorized(name)
        assert None not in values and "unused" not in values
        assert [[*values, None][code] for code in codes] == cells


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("i1", -128, 127),
        ("u1", 3, 255),
        ("i8", -(2**63), 5 - 2**63),
        ("i8", 2**63 - 5, 2**63 - 1),
        ("i8", 0, 10**9),
        ("u8", 2**63 - 5, 2**63 + 5),
        ("i2", 7, 7),
    ],
)
def test_distinct_integers_are_numpys(dtype, low, high):
    values = np.random.default_rng(0).integers(low, high, 400, dtype, endpoint=True)
    expected, places = np.unique(values, return_inverse=True)
    distinct, codes = distinct_values(values)
    assert distinct == expected.tolist()
    assert codes.dtype == np.int64 and codes.tolist() == places.tolist()


def test_other_distinct_values_come_as_they_first_appear():
    distinct, codes = distinct_values(np.array(["b", None, "a", "b", 1, None], object))
    assert (distinct, codes.tolist()) == (["b", None, "a", 1], [0, 1, 2, 0, 3, 1])
