"""Rows as learners see them: each kind once, with its weight, and the variables sorted by name.

So neither the order of a table's rows nor that of its columns can change a fit.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, distinct_rows
from sepset.core.checks import MAX_MEMORY
from sepset.engines.factors.batch import RowBatch
from sepset.engines.factors.graph import FactorTables, Scopes


class Cases(NamedTuple):
    codes: Array  # (kinds, V) int16, with -1 for a blank
    weights: Floats  # all above 0

    @classmethod
    def of(cls, codes: Array, weights: Floats) -> Self:
        chosen, kinds = distinct_rows(codes)
        totals = np.bincount(kinds, weights).astype(float)
        return cls(codes[chosen[totals > 0]], totals[totals > 0])

    def sampled(self, most: int) -> Self:
        """The `most` kinds of row with the least hash."""
        if len(self.weights) <= most:
            return self
        hashes = np.zeros(len(self.weights), np.uint64)
        for column in self.codes.T:
            hashes = (hashes + column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        kept = np.sort(np.argpartition(hashes, most)[:most])
        return type(self)(self.codes[kept], self.weights[kept])

    @property
    def whole(self) -> Array:
        return np.asarray(self.codes.min(axis=1, initial=0) >= 0)


def family_counts(cases: Cases, scopes: Scopes) -> Floats:
    """Each table's counts, end to end, over the rows in which its family has no blank."""
    columns, tables = np.ascontiguousarray(cases.codes.T), []
    for v in range(len(scopes.cardinalities)):
        family = scopes.of(v)
        own, weights = columns[family], cases.weights
        if own.min(initial=0) < 0:
            own, weights = own[:, filled := own.min(axis=0) >= 0], weights[filled]
        cells = np.ravel_multi_index(own, scopes.cardinalities[family])
        tables.append(np.bincount(cells, weights, scopes.cardinalities[family].prod()))
    return np.concatenate(tables).astype(float)


class Counter:
    """The E-step on one shard of rows. Those with no blank are counted once and for all."""

    def __init__(self, cases: Cases, scopes: Scopes) -> None:
        whole = cases.whole
        self.partial = Cases(cases.codes[~whole], cases.weights[~whole])
        self.batch = RowBatch(scopes, self.partial.codes, MAX_MEMORY)
        self._counts = family_counts(Cases(cases.codes[whole], cases.weights[whole]), scopes)
        self._direct = self._counts + family_counts(self.partial, scopes)
        self._rows = float(cases.weights.sum())

    def survey(self) -> tuple[Floats, float, int]:
        """`family_counts`, the rows' weight, and the kinds of row with a blank."""
        return self._direct, self._rows, len(self.partial.weights)

    def expect(self, tables: FactorTables) -> tuple[float, Floats]:
        """The log-likelihood, and the expected counts."""
        seen = self._counts > 0
        log_likelihood = float(np.sum(self._counts[seen] * tables.logs[seen]))
        if not len(self.partial.weights):
            return log_likelihood, self._counts
        found = self.batch.run(tables, self.partial.weights)
        return log_likelihood + float(np.sum(self.partial.weights * found.logs)), self._counts + found.counts


def by_name(names: Sequence[object]) -> Ints:
    """The variables' numbers, sorted by their names."""
    return np.array(sorted(range(len(names)), key=lambda v: str(names[v])), np.int64)
