"""The features of some steps: a sparse matrix with a row for each step and a column for each attribute."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, offsets_of


class FeatureRows(NamedTuple):
    """A matrix in compressed sparse rows. Step t has the entries from `starts[t]` up to `starts[t + 1]`."""

    starts: Ints
    columns: Array  # uint32: the attribute of each entry
    values: Floats  # of each entry; empty if all are 1

    @property
    def step_count(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    def all_values(self) -> Floats:
        """The value of each entry, even where all are 1."""
        return self.values if len(self.values) else np.ones(len(self.columns))

    def take(self, steps: Ints) -> "FeatureRows":
        """The rows of these steps, in this order."""
        starts, entries = take_runs(self.starts, steps)
        values = self.values[entries] if len(self.values) else self.values
        return FeatureRows(starts, self.columns[entries], values)


def take_runs(starts: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Where the `chosen` runs of an array start once they are laid end to end, and the places of their entries."""
    counts = starts[chosen + 1] - starts[chosen]
    new_starts = offsets_of(counts)
    return new_starts, np.arange(new_starts[-1]) + np.repeat(starts[chosen] - new_starts[:-1], counts)


def rows_of_entries(counts: Ints, attributes: Array, values: Floats) -> FeatureRows:
    """The matrix in which step t has the next `counts[t]` entries. `values` may be empty, if all are 1.

    An entry is dropped if its attribute is -1, or its value is 0 or NaN.
    """
    kept = attributes >= 0
    if len(values):
        kept &= np.abs(values) > 0
        values = values[kept]
    if (values == 1).all():
        values = np.zeros(0)
    starts = offsets_of(kept)[offsets_of(counts)]
    return FeatureRows(starts, attributes[kept].astype(np.uint32), values)


def merge_rows(first: FeatureRows, second: FeatureRows) -> FeatureRows:
    """For two matrices over the same steps, the one in which each step has its entries from both."""
    steps = np.arange(first.step_count)
    step_of_entry = np.append(np.repeat(steps, np.diff(first.starts)), np.repeat(steps, np.diff(second.starts)))
    order = np.argsort(step_of_entry, kind="stable")
    counts = np.diff(first.starts + second.starts)
    attributes = np.append(first.columns, second.columns).astype(np.int64)
    values = np.append(first.all_values(), second.all_values())
    return rows_of_entries(counts, attributes[order], values[order])


def stack_rows(parts: Sequence[FeatureRows]) -> FeatureRows:
    """The steps of each matrix in turn."""
    if len(parts) == 1:
        return parts[0]
    counts = np.concatenate([np.diff(part.starts) for part in parts])
    attributes = np.concatenate([part.columns for part in parts])
    values = np.concatenate([part.all_values() for part in parts])
    return rows_of_entries(counts, attributes.astype(np.int64), values)
