"""Rows of totals, known by their arithmetic.

A row is a total if its first cell is unlike the others of its column, and its numbers are the sums or the means of the
rows above it: all of them, or those since the last total. On top of the table, it sums up the rows below. A last
row with no label at all is a total if each of its cells is the sum of many terms.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Bools, Ints
from sepset.core.cells import as_amount, is_value
from sepset.formats.tables.cells import Marks, read_amounts

SUM = "sum"
MEAN = "mean"

_FEWEST_TERMS = 3  # other than 0, under a single label that could be data's. Fewer may give a cell by chance.
_FEWEST_BARE_TERMS = 8  # under no label
_MOST_ROUNDING = 1e-3  # as a share of a sum
_HALF_A_PLACE = 0.51  # with room for the error of floats
_JUDGED_COLUMNS = 50
_ROWS_GLANCED_AT = 200


def summary_of(cell: str, total: float, count: int, decimal: str | None) -> str | None:
    """Whether a cell is the `SUM` or the `MEAN` of `count` terms with this `total`, to the decimals that it shows."""
    decimal = decimal or "."
    amount = as_amount(cell, decimal)
    if amount is None or count < 2 or not total:
        return None
    decimals = sum(map(str.isdigit, cell.partition(decimal)[2]))
    last_place = 10.0**-decimals
    rounding = last_place * math.sqrt(count) / 2 if decimals else 0.0  # Each term may have been rounded.
    if math.isclose(amount.value, total, abs_tol=min(rounding, _MOST_ROUNDING * abs(total))):
        return SUM
    return MEAN if math.isclose(amount.value, total / count, abs_tol=_HALF_A_PLACE * last_place) else None


class _RunningSums(NamedTuple):
    """A column's cells, and what its terms come to above each row."""

    text: pl.Series
    sums: Array
    counts: Array
    nonzero_counts: Array

    def summary(self, row: int, span: slice, decimal: str | None) -> str | None:
        """Whether the cell in a row is the `SUM` or the `MEAN` of the terms in a span of rows."""
        total = self.sums[span.stop] - self.sums[span.start]
        count = self.counts[span.stop] - self.counts[span.start]
        return summary_of(self.text[row], total, int(count), decimal)

    def nonzero_terms(self, span: slice) -> int:
        """How many terms in a span of rows add anything."""
        return int(self.nonzero_counts[span.stop] - self.nonzero_counts[span.start])


class TotalsSearch:
    """The search in a frame of text, of which the `value_columns` hold amounts or dates."""

    def __init__(self, frame: pl.DataFrame, value_columns: Sequence[int], marks: Marks) -> None:
        self._frame = frame
        self._marks = marks
        self._labels_are_values = 0 in value_columns
        self._amount_columns = [index for index in value_columns[:_JUDGED_COLUMNS] if index > 0]
        self._name_columns = [index for index in range(frame.width) if index not in value_columns]

    def rows(self) -> Ints:
        """The indices of the totals."""
        is_total = np.zeros(len(self._frame), bool)
        if self._amount_columns and len(self._frame) >= _FEWEST_TERMS:
            groups = self._unlike_values() if self._labels_are_values else self._alike_in_name()
            for suspects in groups:
                if len(suspects):
                    is_total[self._totals_among(suspects, is_total)] = True
        if not self._name_columns and len(self._frame) > _FEWEST_BARE_TERMS:
            is_total[-1] |= all(map(self._ends_in_its_sum, self._frame))
        return np.flatnonzero(is_total)

    def _ends_in_its_sum(self, text: pl.Series) -> bool:
        """Whether a column's last cell is the sum of the rest, and more than twice any, which chance would not give."""
        for cells in (text.tail(_FEWEST_BARE_TERMS), text):  # The tail spares most columns a reading.
            numbers = read_amounts(cells, self._marks).numbers
            terms = np.nan_to_num(numbers[:-1])
            if not abs(numbers[-1]) > 2 * np.abs(terms).max():
                return False
        return summary_of(text[-1], terms.sum(), len(terms), self._marks.decimal) == SUM

    def _unlike_values(self) -> Iterator[Ints]:
        """The rows that open with a word or a blank, where the others open with a value."""
        labels = self._frame[:, 0]
        rows = np.flatnonzero(~labels.str.contains(r"^[-+.]?\d").fill_null(False).to_numpy())
        if len(rows) > len(labels) / 2:  # Dates may open with a word.
            rows = np.array([0, len(labels) - 1])
        yield rows[[not is_value(label or "") for label in labels.gather(rows)]]

    def _alike_in_name(self) -> Iterator[Ints]:
        """For each of the two last rows and the first, all those whose names open with the same word.

        A total is not less than the row beside it, nor is it next to another of its name. That spares most tables
        any adding up.
        """
        labels = self._frame[:, 0].fill_null("")
        for row in dict.fromkeys((len(labels) - 2, len(labels) - 1, 0)):
            word = labels[row].partition(" ")[0]
            rows = np.flatnonzero(((labels == word) | labels.str.starts_with(word + " ")).to_numpy())
            first = rows[:_ROWS_GLANCED_AT]
            is_apart = (np.diff(rows[rows < len(labels) - 1]) > 2).all()
            is_lone_subtotal = row == len(labels) - 2 and len(rows) == 1
            if is_apart and not is_lone_subtotal and self._could_be_sums(first):
                yield rows

    def _could_be_sums(self, rows: Ints) -> bool:
        if self._frame[rows].select(pl.sum_horizontal(pl.nth(self._name_columns).is_not_null()).max()).item() > 1:
            return False  # A total has one label, and a row with more names is data.
        beside = np.where(rows == 0, 1, rows - 1)
        for index in self._amount_columns:
            numbers = read_amounts(self._frame[:, index].gather([*rows, *beside]), self._marks).numbers
            own, others = np.split(numbers, 2)
            if (own >= others).all() or (numbers < 0).any():
                return True
        return False

    def _totals_among(self, suspects: Ints, is_total: Bools) -> Ints:
        """Those of the suspects that sum up other rows. Those that are labelled alike do so all, or none is taken."""
        labels = self._frame[:, 0].gather(suspects).fill_null("")
        is_plainly_no_data = (labels != "").to_numpy() & self._labels_are_values
        stops = np.where(suspects == 0, len(is_total), suspects)
        is_term = ~is_total
        is_term[suspects] = False
        columns = [self._running_sums(index, is_term) for index in self._amount_columns]
        fewest_terms = _FEWEST_TERMS if len(suspects) == 1 else 0

        sums_up = np.zeros(len(suspects), bool)
        after_the_last = np.append(0, suspects[:-1] + 1)
        for place, row in enumerate(suspects.tolist()):
            filled = [column for column in columns if column.text[row] is not None]
            for start in (after_the_last[place], 0):
                span = slice(start, stops[place])
                summaries = [column.summary(row, span, self._marks.decimal) for column in filled]
                has_enough_terms = any(column.nonzero_terms(span) >= fewest_terms for column in filled)
                is_sum = has_enough_terms and SUM in summaries and all(summaries)
                sums_up[place] |= is_sum or (is_plainly_no_data[place] and any(summaries))
        first_words = labels.str.extract(r"^(\S*)").to_numpy()
        return np.asarray(suspects[~np.isin(first_words, first_words[~sums_up])])

    def _running_sums(self, index: int, is_term: Bools) -> _RunningSums:
        text = self._frame[:, index]
        numbers = read_amounts(text, self._marks).numbers
        is_term = is_term & np.isfinite(numbers)
        terms = np.where(is_term, numbers, 0)
        sums, counts, nonzero_counts = (np.append(0, np.cumsum(each)) for each in (terms, is_term, terms != 0))
        return _RunningSums(text, sums, counts, nonzero_counts)
