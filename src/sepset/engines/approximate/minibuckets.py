"""Weighted mini-bucket elimination: an upper bound on log Z, or on the best score, from small tables.

This is variable elimination, except that a bucket whose table would be too large is split into *mini-buckets*, and
its variable is eliminated from each of them alone. By Hölder's inequality, n parts each summed with power n bound the
true sum; and their maxima bound the true maximum. First the parts are made to agree on the variables that they share,
which tightens the bound and changes no assignment's weight.

Variables are known here by their positions in the elimination order.

Dechter, R. and Rish, I. (2003). Mini-buckets: a general scheme for bounded inference. Journal of the ACM 50(2),
107-153.

Liu, Q. and Ihler, A. (2011). Bounding the partition function using Hölder's inequality. Proceedings of the 28th
International Conference on Machine Learning.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of
from sepset.engines.approximate.beam_search import LogTable, Scope, beam_search
from sepset.engines.factors.graph import FactorGraph

_CONSTANTS = -1  # The last bucket has no variable, and holds the tables with an empty scope.


class MiniBucketBound(NamedTuple):
    """An upper bound on log Z, or on the best log score."""

    log_value: float
    exact: bool  # whether no bucket was split
    table_cells: int  # the limit on one table that was used
    states: Ints  # when maximising, the best assignment that a beam search by the tables finds


class _MiniBucket(NamedTuple):
    scope: Scope
    members: list[int]  # indices into the bucket's tables


def minibucket_bound(
    graph: FactorGraph, order: Ints, shifts: Floats | None, table_cells: int, total_cells: float
) -> MiniBucketBound:
    """Eliminate in `order`, with tables of up to `table_cells`, or smaller if together they would pass `total_cells`.

    The bound is on log Z. Given the `shifts` of a dual descent, it is on the best score instead: starting from those
    tightens it greatly.
    """
    maximise = shifts is not None
    positions = np.argsort(order)
    cardinalities = graph.scopes.cardinalities[order].tolist()
    buckets = _fill_buckets(graph, positions, shifts)
    table_cells = _affordable_limit(buckets, cardinalities, table_cells, total_cells)

    exact = True
    sent = []
    for variable, bucket in enumerate(buckets[:_CONSTANTS]):
        tables = bucket or [LogTable((variable,), np.zeros(cardinalities[variable]))]
        messages = _eliminate(tables, cardinalities, table_cells, maximise=maximise)
        if len(messages) > 1:
            exact = False
        for message in messages:
            buckets[_bucket_of(message.scope)].append(message)
        if maximise:
            sent.append(messages)
        else:
            bucket.clear()  # Only the beam search would read its tables again.

    log_value = float(sum(table.logs for table in buckets[_CONSTANTS]))
    states = np.zeros(len(order), np.int64)
    if maximise and log_value > -np.inf:
        width = 1 if exact else table_cells
        states, least_loss = beam_search(buckets[:_CONSTANTS], sent, cardinalities, width, total_cells)
        log_value -= least_loss
    return MiniBucketBound(log_value, exact, table_cells, states[positions])


def _bucket_of(scope: Scope) -> int:
    return scope[0] if scope else _CONSTANTS


def _cell_count(variables: Iterable[int], cardinalities: list[int]) -> int:
    return math.prod(cardinalities[variable] for variable in variables)


def _fill_buckets(graph: FactorGraph, positions: Ints, shifts: Floats | None) -> list[list[LogTable]]:
    """Put each factor in the bucket of its first variable. Any `shifts` move weight to it from its variables."""
    buckets: list[list[LogTable]] = [[] for _ in range(len(positions) + 1)]
    shift_start = 0
    for factor in range(len(graph.scopes.offsets)):
        variables = positions[graph.scopes.of(factor)].tolist()
        logs = graph.log_table(factor)
        if shifts is not None:
            for axis, variable in enumerate(variables):
                shift = shifts[shift_start : shift_start + logs.shape[axis]]
                shift_start += len(shift)
                later_axes = [1] * (logs.ndim - axis - 1)
                logs = logs + shift.reshape(-1, *later_axes)
                buckets[variable].append(LogTable((variable,), -shift))
        scope = tuple(sorted(variables))
        buckets[_bucket_of(scope)].append(LogTable(scope, logs.transpose(np.argsort(variables))))
    return buckets


def _affordable_limit(buckets: list[list[LogTable]], cardinalities: list[int], limit: int, total_cells: float) -> int:
    """Lower the `limit` on one table's cells until all the tables together have at most `total_cells`."""
    while limit > 1:
        cells = _cells_in_all(buckets, cardinalities, limit)
        if cells <= total_cells:
            break
        shrinkage = max(min(total_cells / cells, 1 / 2), 1 / 64)
        limit = int(limit * shrinkage)
    return limit


def _cells_in_all(buckets: list[list[LogTable]], cardinalities: list[int], limit: int) -> int:
    """Return the cells of all the mini-buckets, by an elimination of the scopes alone."""
    scopes = [[table.scope for table in bucket] for bucket in buckets]
    total = 0
    for bucket in scopes[:_CONSTANTS]:
        for part in _partition(bucket, cardinalities, limit):
            total += _cell_count(part.scope, cardinalities)
            message_scope = part.scope[1:]
            scopes[_bucket_of(message_scope)].append(message_scope)
    return total


def _partition(scopes: list[Scope], cardinalities: list[int], limit: int) -> list[_MiniBucket]:
    """Split a bucket. Its tables go, the widest first, each into the first mini-bucket in which it fits."""
    parts: list[tuple[set[int], list[int]]] = []
    for index in sorted(range(len(scopes)), key=lambda index: -len(scopes[index])):
        scope = scopes[index]
        for variables, members in parts:
            if variables.issuperset(scope) or _cell_count(variables.union(scope), cardinalities) <= limit:
                variables.update(scope)
                members.append(index)
                break
        else:
            parts.append((set(scope), [index]))
    return [_MiniBucket(tuple(sorted(variables)), members) for variables, members in parts]


def _eliminate(bucket: list[LogTable], cardinalities: list[int], limit: int, *, maximise: bool) -> list[LogTable]:
    """Eliminate a bucket's variable, and return a message from each of its mini-buckets."""
    products = []
    for part in _partition([table.scope for table in bucket], cardinalities, limit):
        logs = np.zeros([cardinalities[variable] for variable in part.scope])
        for index in part.members:
            table = bucket[index]
            shape = [cardinalities[variable] if variable in table.scope else 1 for variable in part.scope]
            logs += table.logs.reshape(shape)
        products.append(LogTable(part.scope, logs))

    weight = 0.0 if maximise else 1 / len(products)
    if len(products) > 1:
        _match_moments(products, weight)
    return [LogTable(scope[1:], _power_sum(logs, (0,), weight)[0]) for scope, logs in products]


def _match_moments(tables: list[LogTable], weight: float) -> None:
    """Move weight among the tables, in place, so that they agree on the variables that they all have."""
    shared = set.intersection(*(set(table.scope) for table in tables))
    beliefs = []
    for scope, logs in tables:
        other_axes = tuple(axis for axis, variable in enumerate(scope) if variable not in shared)
        beliefs.append(_power_sum(logs, other_axes, weight))
    mean_belief = sum(belief.reshape(-1) for belief in beliefs) / len(tables)
    for (_, logs), belief in zip(tables, beliefs, strict=True):
        logs += np.reshape(mean_belief, belief.shape) - np.where(belief > -np.inf, belief, 0)


def _power_sum(logs: Floats, axes: tuple[int, ...], weight: float) -> Floats:
    """Return weight x log sum exp(logs / weight), which at weight 0 is the maximum. The axes stay, with size 1."""
    largest = logs.max(axis=axes, keepdims=True)
    if weight == 0:
        return np.asarray(largest)
    shift = np.where(largest > -np.inf, largest, 0)
    sums = np.exp((logs - shift) / weight).sum(axis=axes, keepdims=True)
    return np.asarray(shift + weight * log_of(sums))
