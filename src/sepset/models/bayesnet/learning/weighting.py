"""What a weighted row is: a cell of a table of counts, or one observation that stands for many, as in a survey.

The tables of a network take a weight for so many cases either way. But cross-validation and the choice of cuts must
tell the two apart, or they would take one heavy observation for many that agree. Nothing in a table says which it is,
so these rules go by its shape.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats

_FEW_ROWS = 30  # A table with no more rows is taken for one of counts, whatever it holds.
_SMALL_TABLE = 100  # In one with no more, rows that look alike may differ in a column that is not used.
_LEAST_SHARE_OF_CELLS = 0.1  # that have a row, in a table of counts that is not sparse
_LEAST_SHARE_OF_SINGLES = 0.1  # among the rows of a sparse table of counts, many of whose cells have one case
_MANY_NUMBERS = 10_000  # are measurements even if they seem to recur, as a shard's thinned tally merges neighbours
_SHARE_OF_EVEN_GAPS = 0.75  # between numbers that fill a grid, such as ages in years


class WeightedShape(NamedTuple):
    """What the rules need to know of a table."""

    rows: int  # that have any weight
    cells: int  # the combinations of the values of the columns that are used
    has_measurement: bool  # in one of those columns, as `is_measurement` says

    @property
    def is_sparse(self) -> bool:
        """Whether few of the cells have a row."""
        return self.cells > self.rows / _LEAST_SHARE_OF_CELLS

    @property
    def repeats_rows(self) -> bool:
        """Whether there are more rows than a table of counts could have."""
        return self.rows > max(self.cells, _SMALL_TABLE)


def is_measurement(numbers: Floats, rows: float) -> bool:
    """Whether a column's distinct numbers, in so many rows, were each measured once.

    In a table of counts, by contrast, the numbers are few, or recur from row to row, or fill a grid.
    """
    if len(numbers) <= max(_FEW_ROWS, min(rows / 2, _MANY_NUMBERS)):
        return False
    gaps = np.diff(np.sort(numbers))
    is_even = np.isclose(gaps, np.median(gaps), rtol=1e-6, atol=0)
    return bool(is_even.mean() < _SHARE_OF_EVEN_GAPS)


def must_split_rows(shape: WeightedShape) -> bool:
    """Whether cross-validation must deal each row's whole number of cases among the folds.

    Held out whole, a cell of a full table of counts would never be seen. In any other table, other rows are like it.
    """
    if shape.rows <= _FEW_ROWS:
        return True
    return not (shape.has_measurement or shape.is_sparse or shape.repeats_rows)


def are_observations(shape: WeightedShape, single_rows: int, *, uses_every_column: bool) -> bool:
    """Whether the rows are surely not counts. `single_rows` is how many have a weight of 1."""
    if shape.has_measurement:
        return True
    if shape.repeats_rows:
        return uses_every_column
    lacks_singles = single_rows < _LEAST_SHARE_OF_SINGLES * shape.rows
    return shape.rows > _SMALL_TABLE and shape.is_sparse and lacks_singles
