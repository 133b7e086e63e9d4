"""A product of non-negative tables over discrete variables, in flat arrays. Nothing need be normalised."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of


class Scopes(NamedTuple):
    """Which variables each of F factors has, and where its entries lie. The last variable changes fastest."""

    cardinalities: Ints  # (V,): the number of states of each variable
    first: Ints  # (F + 1,): where each factor's part of `variables` and `strides` starts
    variables: Ints
    strides: Ints
    offsets: Ints  # (F,): where each factor's table starts. Factors may share one.

    def of(self, factor: int) -> Ints:
        return self.variables[self.first[factor] : self.first[factor + 1]]

    @property
    def owners(self) -> Ints:
        """The factor of each entry of `variables`."""
        return np.repeat(np.arange(len(self.offsets)), np.diff(self.first))


class FactorTables(NamedTuple):
    """Each factor is exp(shift) times a table whose entries are at most 1."""

    values: Floats
    logs: Floats  # exact, even where `values` underflowed
    shifts: Floats  # (F,)
    depths: Floats  # (F,): -log of the least entry that is not 0


class FactorGraph(NamedTuple):
    scopes: Scopes
    tables: FactorTables

    def log_table(self, factor: int) -> Floats:
        """One factor, with an axis for each of its variables."""
        own, logs = slice(*self.scopes.first[factor : factor + 2]), self.tables.logs[self.scopes.offsets[factor] :]
        shape, strides = self.scopes.cardinalities[self.scopes.variables[own]], self.scopes.strides[own] * logs.itemsize
        return np.asarray(np.lib.stride_tricks.as_strided(logs, shape, strides) + self.tables.shifts[factor])

    def log_scores(self, assignments: Ints) -> Floats:
        """The log of the product, for each row of (any, V) states."""
        places = self.places(assignments)
        return np.asarray(self.tables.logs[places].sum(axis=1) + self.tables.shifts.sum())

    def places(self, assignments: Ints) -> Ints:
        """The entry of each factor that each row of (any, V) states picks: (any, F)."""
        scopes = self.scopes
        steps = np.zeros((len(assignments), len(scopes.variables) + 1), np.int64)
        np.cumsum(assignments[:, scopes.variables] * scopes.strides, axis=1, out=steps[:, 1:])
        return np.asarray(np.diff(steps[:, scopes.first], axis=1) + scopes.offsets)

    def joined(self, other: "FactorGraph") -> "FactorGraph":
        """With the factors of another graph over the same variables."""
        a, b = self.scopes, other.scopes
        first, offsets = (
            np.append(a.first, b.first[1:] + a.first[-1]),
            np.append(a.offsets, b.offsets + len(self.tables.logs)),
        )
        scopes = Scopes(
            a.cardinalities, first, np.append(a.variables, b.variables), np.append(a.strides, b.strides), offsets
        )
        return FactorGraph(scopes, FactorTables._make(map(np.append, self.tables, other.tables)))


def make_scopes(cardinalities: Ints, scopes: Sequence[Sequence[int]]) -> Scopes:
    """For tables that lie end to end."""
    strides: list[int] = []
    sizes, counts = [], cardinalities.tolist()
    for scope in scopes:
        own, size = [], 1
        for variable in reversed(scope):
            own.append(size)
            size *= counts[variable]
        strides += reversed(own)
        sizes.append(size)
    variables = np.array([variable for scope in scopes for variable in scope], np.int64)
    first = offsets_of(np.array([len(scope) for scope in scopes], np.int64))
    return Scopes(
        cardinalities, first, variables, np.array(strides, np.int64), offsets_of(np.array(sizes, np.int64))[:-1].copy()
    )


def pairwise_scopes(size: int, count: int, edges: Ints, shared: bool) -> Scopes:
    """A factor on each of `size` variables with `count` states, and then on each edge. Those may share one table."""
    pairs = np.arange(len(edges))
    first, variables = (
        np.append(np.arange(size + 1), size + 2 * pairs + 2),
        np.append(np.arange(size), edges.astype(np.int64)),
    )
    strides = np.append(np.ones(size, np.int64), np.tile([count, 1], len(edges)))
    return Scopes(
        np.full(size, count),
        first,
        variables,
        strides,
        np.append(np.arange(size), size + pairs * count * (not shared)) * count,
    )


def make_tables(scopes: Scopes, logs: Floats, values: Floats | None = None) -> FactorTables:
    """From all tables' logs, end to end. `values`, if given, are the same tables, and are already at most 1."""
    if not len(logs):
        return FactorTables(*np.zeros((4, 0)))
    starts, which = np.unique(scopes.offsets, return_inverse=True)
    shifts = np.zeros(len(starts))
    if values is None:
        shifts = np.nan_to_num(np.maximum.reduceat(logs, starts), neginf=0.0)
        logs = logs - np.repeat(shifts, np.diff(starts, append=len(logs)))
        values = np.exp(logs)
    depths = -np.minimum.reduceat(np.where(logs > -np.inf, logs, 0.0), starts)
    return FactorTables(values, logs, shifts[which], depths[which])


def make_graph(cardinalities: Ints, scopes: Sequence[Sequence[int]], log_tables: Sequence[Floats]) -> FactorGraph:
    laid_out = make_scopes(cardinalities, scopes)
    return FactorGraph(
        laid_out, make_tables(laid_out, np.concatenate([np.zeros(0), *(t.reshape(-1) for t in log_tables)]))
    )
