"""The arrays of a field on any graph, whose variables all have the same K states.

    log weight(x) = sum over variables i of log_unary[i, x_i]
                    + sum over edges e from i to j of strength[e] log_pairwise[e, x_i, x_j]

The edges may share one table, or one strength.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, objects
from sepset.core.arrays import Array, Floats, Ints, frozen
from sepset.core.errors import InputError
from sepset.core.labels import labelled, labelled_matrix
from sepset.core.names import Name
from sepset.engines.approximate.pairwise import STATE, PairwiseField
from sepset.engines.factors.graph import FactorGraph, make_tables, pairwise_scopes
from sepset.models.mrf.factor import LARGEST_LOG, are_moderate, check_logs, extremes

_BYTES_PER_FACTOR_CELL = 32  # its log and its value, and two temporaries
_UNIT_STRENGTH = frozen(np.ones(1))


class PairWeights(NamedTuple):
    """The checked arrays of a field of V variables and E edges, none of which is a self-loop."""

    log_unary: Floats  # (V, K)
    tails: Array  # (E,) uint32
    heads: Array  # (E,) uint32
    log_pairwise: Floats  # (K, K), or (E, K, K)
    strengths: Floats | None  # (E,)

    def pairwise_field(self) -> PairwiseField:
        """Return the field as the engines for pairs take it. No table is copied."""
        variable_count, state_count = self.log_unary.shape
        cardinalities = np.empty(variable_count, STATE)
        cardinalities.fill(state_count)
        return PairwiseField(
            cardinalities=frozen(cardinalities),
            unary=frozen(self.log_unary),
            tails=frozen(self.tails),
            heads=frozen(self.heads),
            strengths=_UNIT_STRENGTH if self.strengths is None else frozen(self.strengths),
            offsets=frozen(np.arange(0, self.log_pairwise.size, state_count**2)),
            strides=_shared_strides(state_count),
            logs=frozen(self.log_pairwise.ravel()),
        )

    def edge_tables(self, edges: slice | Ints) -> Floats:
        """Return the table of each of some edges, times its strength: (edges, K, K)."""
        shape = (len(self.tails), *self.log_pairwise.shape[-2:])
        tables = np.broadcast_to(self.log_pairwise, shape)[edges]
        return tables if self.strengths is None else tables * self.strengths[edges, None, None]

    def factor_graph(self) -> FactorGraph:
        """Return a factor for each variable and then for each edge."""
        variable_count, state_count = self.log_unary.shape
        edge_count = len(self.tails)
        shared = self.log_pairwise.ndim == 2 and self.strengths is None and edge_count > 0
        if not shared:
            size = _BYTES_PER_FACTOR_CELL * edge_count * state_count**2
            checks.check_memory(size, "a table for each edge", checks.MAX_RESULT, "Graph cuts need none")
        scopes = pairwise_scopes(variable_count, state_count, np.column_stack([self.tails, self.heads]), shared)
        logs = np.append(self.log_unary, self.log_pairwise if shared else self.edge_tables(slice(None)))
        return FactorGraph(scopes, make_tables(scopes, logs))

    def without_self_loops(self) -> "PairWeights":
        """Move each edge from a variable to itself into that variable's table. It scores as its diagonal does."""
        is_loop = self.tails == self.heads
        if not np.count_nonzero(is_loop):
            return self
        log_unary = self.log_unary.copy()
        diagonals = self.edge_tables(np.flatnonzero(is_loop)).diagonal(axis1=1, axis2=2)
        np.add.at(log_unary, self.tails[is_loop], diagonals)
        _refuse_all_zeros(log_unary, 1, "log_unary, with the edges from a variable to itself,", "variable")
        return PairWeights(
            log_unary=frozen(log_unary),
            tails=frozen(self.tails[~is_loop]),
            heads=frozen(self.heads[~is_loop]),
            log_pairwise=self.log_pairwise if self.log_pairwise.ndim == 2 else frozen(self.log_pairwise[~is_loop]),
            strengths=None if self.strengths is None else frozen(self.strengths[~is_loop]),
        )


@lru_cache(maxsize=8)
def _shared_strides(state_count: int) -> Ints:
    return frozen(np.array([[state_count, 1]]))


@lru_cache(maxsize=8)
def potts_table(state_count: int) -> Floats:
    """Return the log table of the Potts model at a strength of 1: 0 for states that agree, and -1 for the others."""
    return frozen(np.eye(state_count) - 1)


def read_unary(
    log_unary: object, states: Iterable[Name] | None, *, rows_are_variables: bool = False
) -> tuple[Floats, Sequence[Name] | None]:
    """Return a copy of a user's `log_unary` in the order of the states; and those, if anything names them."""
    order: Sequence[Name] | None = None if states is None else list(states)
    table = labelled(log_unary, "log_unary")
    if table is not None and table.axes:
        if order is None:
            order = table.axes[-1].names("state")
        else:
            table = table.arranged(-1, order, "the labels along the last axis of log_unary")
        if rows_are_variables and not table.axes[0].only_counts:
            table = table.arranged(0, range(len(table.cells)), "the rows of log_unary")
        log_unary = table.cells
    return objects.as_doubles(log_unary, "log_unary"), order


def read_tables(given: object, states: Sequence[Name] | None, what: str) -> tuple[Floats, Sequence[Name] | None]:
    """Do as `read_unary` does for a table over two variables, or for an array of such tables."""
    cells, order = labelled_matrix(given, states, what, absent=None)
    tables = objects.as_doubles(cells, what)
    stack = labelled(given, what) if tables.ndim > 2 else None
    if stack is not None and any(axis.labels is not None for axis in stack.axes):
        raise InputError(f"{what} has labels and a table for each edge; give the bare numbers, in the states' order")
    return tables, order if states is None else states


def check_weights(logs: Floats, table_axes: int, what: str, owner: str) -> Floats:
    """Return `logs`, read-only, if all can be weights and no table is all zeros. Each table is an `owner`'s."""
    if not are_moderate(logs):
        check_logs(logs, logs, what)
        _refuse_all_zeros(logs, table_axes, what, owner)
    return frozen(logs)


def _refuse_all_zeros(logs: Floats, table_axes: int, what: str, owner: str) -> None:
    if logs.min(initial=0) > -np.inf:
        return
    is_all_zeros = logs.max(axis=tuple(range(-table_axes, 0))) == -np.inf
    if is_all_zeros.any():
        index = np.argwhere(is_all_zeros)[0].tolist()
        spelt = index[0] if len(index) == 1 else index
        place = f" at {owner} {spelt}" if index else ""
        raise InputError(f"{what} is all zeros{place}, so no assignment has any weight")


def with_strengths(tables: Floats, strengths: Floats, what: str) -> tuple[Floats, Floats | None]:
    """Return the last two fields of `PairWeights`, from finite strengths. A single one goes into the tables."""
    least, greatest = extremes(strengths)
    deepest, highest = extremes(tables)
    if deepest == -np.inf:
        if least <= 0 and strengths.size:
            raise InputError(f"{what} holds {least:g}, and must be above 0 where log_pairwise holds -inf")
        deepest = float(tables[tables > -np.inf].min(initial=0))
    if max(greatest, -least) * max(highest, -deepest) > LARGEST_LOG:
        raise InputError(f"{what} is too large: it makes a log weight of over {LARGEST_LOG:g}")
    if strengths.ndim:
        return tables, frozen(strengths)
    return frozen(tables * strengths), None


def check_pair_weights(
    log_unary: ArrayLike,
    edges: ArrayLike,
    log_pairwise: ArrayLike | None,
    strength: ArrayLike | None,
    states: Iterable[Name] | None,
) -> tuple[PairWeights, Sequence[Name] | None]:
    """Check the arguments of `MRF.pairwise`. Return copies of them, and the states if anything names them."""
    unary, order = read_unary(log_unary, states, rows_are_variables=True)
    if unary.ndim != 2 or not unary.size:
        raise InputError(f"log_unary must be variables x states, but its shape is {unary.shape}")
    check_weights(unary, 1, "log_unary", "variable")
    variable_count, state_count = unary.shape
    tails, heads = _check_edges(edges, variable_count)

    if log_pairwise is None and strength is None:
        raise InputError("give log_pairwise, or a strength for the Potts model, or both")
    if log_pairwise is None:
        tables = potts_table(state_count)
    else:
        tables, order = read_tables(log_pairwise, order, "log_pairwise")
        tables = _check_tables(tables, len(tails), state_count)

    strengths = None
    if strength is not None:
        numbers = checks.as_numbers(strength, "strength")
        if numbers.shape not in ((), tails.shape):
            raise InputError(
                f"strength must be a number, or one for each edge, {tails.shape}, but its shape is {numbers.shape}"
            )
        tables, strengths = with_strengths(tables, numbers, "strength")
    return PairWeights(unary, tails, heads, tables, strengths).without_self_loops(), order


def _check_tables(tables: Floats, edge_count: int, state_count: int) -> Floats:
    """Return a user's one table, or that of each edge."""
    square = (state_count, state_count)
    if not tables.size and not edge_count:
        tables = np.zeros(square)
    if tables.shape not in (square, (edge_count, *square)):
        raise InputError(
            f"log_pairwise must be one table of shape {square}, or one for each edge, {(edge_count, *square)}, "
            f"but its shape is {tables.shape}"
        )
    return check_weights(tables, 2, "log_pairwise", "edge")


def _check_edges(edges: object, variable_count: int) -> tuple[Array, Array]:
    """Return the tails and the heads of a user's edges."""
    if objects.is_sparse(edges):
        raise InputError("edges is a sparse matrix; give a row for each edge, as np.column_stack(edges.nonzero()) does")
    if isinstance(edges, Mapping):  # The edges of a NetworkX graph are its keys.
        if any(not isinstance(data, Mapping) for data in edges.values()):
            raise InputError("edges is a dict, whose values would be lost; give its keys, and its values as strength")
        edges = list(edges)
    ends = objects.as_array(edges)
    if not len(ends):
        ends = np.zeros((0, 2), np.int64)
    if ends.dtype.kind == "O":
        ends = objects.as_doubles(ends.tolist(), "edges")
    if ends.ndim != 2 or ends.shape[1] != 2:
        advice = "; transpose it" if ends.ndim == 2 and len(ends) == 2 else ""
        raise InputError(f"edges must have a row of two variables for each edge, but its shape is {ends.shape}{advice}")
    if ends.dtype.kind not in "iuf":
        raise InputError(f"edges must hold the numbers of variables, not {ends.dtype}")

    least, greatest = extremes(ends)
    is_in_range = 0 <= least <= greatest < variable_count
    if not is_in_range or ends.dtype.kind == "f":
        is_wrong = ~((ends >= 0) & (ends < variable_count) & (ends == np.floor(ends)))
        if is_wrong.any():
            edge = int(is_wrong.any(axis=1).argmax())
            raise InputError(
                f"edge {edge} is {ends[edge].tolist()}, but the variables are the rows of log_unary, "
                f"numbered from 0 to {variable_count - 1}"
            )
    return frozen(ends[:, 0].astype(np.uint32)), frozen(ends[:, 1].astype(np.uint32))
