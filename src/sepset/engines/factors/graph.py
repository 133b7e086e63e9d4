"""The factor graph: a product of non-negative tables over discrete variables, held in flat arrays.

    weight(x) = product over factors f of table_f(x restricted to the scope of f)

Nothing need be normalised. Throughout the package, V is the number of variables and F the number of factors.

A list of lists is held as one flat array and an array of starts, whose name begins with `first`: list i is
`flat[first[i] : first[i + 1]]`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline


class Scopes(NamedTuple):
    """Which variables each factor has, and where its entries lie among those of all the tables.

    The entry of factor f at the assignment x is at offsets[f] + sum of strides[i] * x[variables[i]], for i from
    first[f] up to first[f + 1]. The last variable of a scope changes fastest.
    """

    cardinalities: Ints  # (V,): the number of states of each variable
    first: Ints  # (F + 1,): where each factor's part of `variables` and `strides` starts
    variables: Ints
    strides: Ints
    offsets: Ints  # (F,): where each factor's table starts. Factors may share a table.

    def of(self, factor: int) -> Ints:
        """Return the variables of one factor."""
        return self.variables[self.first[factor] : self.first[factor + 1]]

    @property
    def arities(self) -> Ints:
        """The number of variables of each factor."""
        return np.diff(self.first)

    @property
    def owners(self) -> Ints:
        """The factor that each entry of `variables` belongs to."""
        return np.repeat(np.arange(len(self.offsets)), self.arities)


class FactorTables(NamedTuple):
    """The entries of all the tables, end to end. A factor is exp(shift) times a table whose entries are at most 1."""

    values: Floats
    logs: Floats  # the logs of `values`, which are exact even where those underflowed
    shifts: Floats  # (F,)
    depths: Floats  # (F,): -log of the least entry that is not 0, which tells whether a product can underflow


class FactorGraph(NamedTuple):
    """A product of factors: their scopes and their tables."""

    scopes: Scopes
    tables: FactorTables

    def log_table(self, factor: int) -> Floats:
        """Return the log of one factor, with an axis for each of its variables."""
        scopes = self.scopes
        span = slice(scopes.first[factor], scopes.first[factor + 1])
        logs = self.tables.logs[scopes.offsets[factor] :]
        shape = scopes.cardinalities[scopes.variables[span]]
        table = np.lib.stride_tricks.as_strided(logs, shape, scopes.strides[span] * logs.itemsize)
        return np.asarray(table + self.tables.shifts[factor])

    def log_scores(self, assignments: Ints) -> Floats:
        """Return the log of the product for each row of (rows, V) states."""
        places = self.places(assignments)
        return np.asarray(self.tables.logs[places].sum(axis=1) + self.tables.shifts.sum())

    def places(self, assignments: Ints) -> Ints:
        """Return the index of the entry of each factor that each row of (rows, V) states picks: (rows, F)."""
        scopes = self.scopes
        # Each factor's sum of stride x state is a difference of two running totals.
        totals = np.zeros((len(assignments), len(scopes.variables) + 1), np.int64)
        np.cumsum(assignments[:, scopes.variables] * scopes.strides, axis=1, out=totals[:, 1:])
        return np.asarray(np.diff(totals[:, scopes.first], axis=1) + scopes.offsets)

    def joined(self, other: "FactorGraph") -> "FactorGraph":
        """Return the product with another graph over the same variables, whose factors come last."""
        scopes = Scopes(
            cardinalities=self.scopes.cardinalities,
            first=np.append(self.scopes.first, other.scopes.first[1:] + self.scopes.first[-1]),
            variables=np.append(self.scopes.variables, other.scopes.variables),
            strides=np.append(self.scopes.strides, other.scopes.strides),
            offsets=np.append(self.scopes.offsets, other.scopes.offsets + len(self.tables.logs)),
        )
        tables = FactorTables._make(map(np.append, self.tables, other.tables))
        return FactorGraph(scopes, tables)


@inline
def factor_entry(scopes: Scopes, factor: int, assignment: Ints) -> int:
    """Return the index of a factor's entry at an assignment of all the variables."""
    place = scopes.offsets[factor]
    for i in range(scopes.first[factor], scopes.first[factor + 1]):
        place += scopes.strides[i] * assignment[scopes.variables[i]]
    return int(place)


def make_scopes(cardinalities: Ints, scopes: Sequence[Sequence[int]]) -> Scopes:
    """Lay out factors with these lists of variables, for tables that lie end to end."""
    state_counts = cardinalities.tolist()
    variables: list[int] = []
    strides: list[int] = []
    first = [0]
    offsets = []
    cell_count = 0
    for scope in scopes:
        strides_from_last = []
        size = 1
        for variable in reversed(scope):
            strides_from_last.append(size)
            size *= state_counts[variable]
        strides += reversed(strides_from_last)
        variables.extend(scope)
        first.append(len(variables))
        offsets.append(cell_count)
        cell_count += size
    return Scopes(
        cardinalities=cardinalities,
        first=np.array(first, np.int64),
        variables=np.array(variables, np.int64),
        strides=np.array(strides, np.int64),
        offsets=np.array(offsets, np.int64),
    )


def pairwise_scopes(size: int, count: int, edges: Ints, shared: bool) -> Scopes:
    """Lay out a factor on each of `size` variables with `count` states, and then one on each of the (E, 2) `edges`.

    With `shared`, all the edges have one table between them.
    """
    nodes = np.arange(size)
    edge_numbers = np.arange(len(edges))
    edge_table_size = 0 if shared else count * count
    return Scopes(
        cardinalities=np.full(size, count),
        first=np.append(np.arange(size + 1), size + 2 * (edge_numbers + 1)),
        variables=np.append(nodes, edges.astype(np.int64)),
        strides=np.append(np.ones(size, np.int64), np.tile([count, 1], len(edges))),
        offsets=np.append(nodes * count, size * count + edge_numbers * edge_table_size),
    )


def make_tables(scopes: Scopes, logs: Floats, values: Floats | None = None) -> FactorTables:
    """Scale the tables whose logs are given, end to end, so that the largest entry of each is 1.

    `values`, if given, are the same tables. They must be at most 1 already, as probabilities are, and are not scaled.
    """
    if not len(logs):
        return FactorTables(*np.zeros((4, 0)))
    starts, table_of_factor = _distinct_tables(scopes.offsets)
    shifts = np.zeros(len(starts))
    if values is None:
        shifts = np.maximum.reduceat(logs, starts)
        shifts[shifts == -np.inf] = 0.0
        stops = np.concatenate([starts[1:], [len(logs)]])
        logs = logs - shifts.repeat(stops - starts)
        values = np.exp(logs)
    depths = -np.minimum.reduceat(np.where(logs > -np.inf, logs, 0.0), starts)
    return FactorTables(values, logs, shifts[table_of_factor], depths[table_of_factor])


def _distinct_tables(offsets: Ints) -> tuple[Ints, Ints | slice]:
    """Return where each table starts, in order, and what picks each factor's from among them."""
    if not np.count_nonzero(offsets[1:] <= offsets[:-1]):
        return offsets, slice(None)
    starts, table_of_factor = np.unique(offsets, return_inverse=True)
    return starts, table_of_factor


def make_graph(cardinalities: Ints, scopes: Sequence[Sequence[int]], log_tables: Sequence[Floats]) -> FactorGraph:
    """Build a factor graph from each factor's list of variables and its table of logs."""
    laid_out = make_scopes(cardinalities, scopes)
    # The empty array is for a graph with no factors.
    logs = np.concatenate([np.zeros(0), *(table.reshape(-1) for table in log_tables)])
    return FactorGraph(laid_out, make_tables(laid_out, logs))
