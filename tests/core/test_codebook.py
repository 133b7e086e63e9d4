"""A codebook's tables must give what `names.encode` gives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sepset.core import names
from sepset.core.codebook import Codebook
from sepset.core.errors import BadValue

VALUES = [
    np.array([0, 1, 2, 1]),
    np.array([-3, 7, 2], np.int8),
    np.array([255, 0], np.uint8),
    np.array([2**64 - 3], np.uint64),
    np.array([-(2**63), 2**63 - 1]),
    np.array([True, False]),
    np.array([1.0, 2.0]),
    np.array([1.0, np.nan]),
    np.array(list("a7中b"))[::2],
    np.array(["a", "7", ""]),
    np.array(["nan", "a"]),
    np.array(["nan", None, 7, "7"], object),
    np.array(["a", None], object),
]


@pytest.mark.parametrize("kept", [(0, 1, 2), (7, -3, 2), ("a", "nan", "7", "中"), (2**70, 1, 2), (0, 255, "a")])
def test_tables_agree_with_the_plain_way(kept):
    codebook = Codebook(kept, "symbol")
    for values in VALUES:
        wanted = names.encode(values, kept, "symbol", skip_unknown=True)
        assert_array_equal(codebook.encode(values, skip_unknown=True), wanted)
    assert codebook.decode(np.arange(len(kept))).tolist() == list(kept)
    with pytest.raises(BadValue, match="unknown symbol 99"):
        codebook.encode(np.array([99]))
