"""A column of a few names that recur, on its way into a frame with no Python object for a cell."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array
from sepset.core.names import Name

if TYPE_CHECKING:
    import polars as pl

_FEW_ROWS = 30  # Polars reads a list of this many sooner than it gathers them.


class Coded(NamedTuple):
    """Names, and each row's index among them."""

    values: Sequence[Name]
    codes: Array

    def decoded(self) -> Array:
        """The name in each row."""
        return names.decode(self.codes, self.values)

    @property
    def is_text(self) -> bool:
        """Whether every name is a string."""
        return set(map(type, self.values)) == {str}


def polars_text(columns: Mapping[str, Coded]) -> "dict[str, pl.Series]":
    """Columns of text, all of one length, as Polars series. One gather makes the cells of them all."""
    import polars as pl

    if not columns:
        return {}
    height = len(next(iter(columns.values())).codes)
    if height <= _FEW_ROWS:
        return {
            name: pl.Series(name, list(map(values.__getitem__, codes.tolist())), pl.String)
            for name, (values, codes) in columns.items()
        }

    indices = np.empty((len(columns), height), np.uint32)
    first_value = 0
    for place, (values, codes) in enumerate(columns.values()):
        np.add(codes, first_value, out=indices[place], dtype=np.int64, casting="unsafe")
        first_value += len(values)
    every_value = pl.Series(list(chain.from_iterable(column.values for column in columns.values())), dtype=pl.String)
    cells = every_value.gather(pl.Series(indices.reshape(-1)))
    return {name: cells.slice(place * height, height).alias(name) for place, name in enumerate(columns)}
