"""Weighted mini-buckets (Liu and Ihler): an upper bound on log Z, or on the best score, from small tables.

A bucket whose table would be too large is split, and its variable is eliminated from each part alone. By Holder's
inequality, n parts each summed with power n bound the true sum; so do their maxima the true maximum. First the parts
are made to agree on the variables that they share, which tightens the bound and changes no assignment's weight.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.engines.approximate import beam
from sepset.engines.approximate.beam import Scope, Tables
from sepset.engines.factors.graph import FactorGraph


class Bound(NamedTuple):
    log_value: float
    exact: bool  # whether no bucket was split
    cells: int  # the limit on one table
    states: Ints  # when maximising, the best assignment that a beam search by the tables finds


def _parts(scopes: list[Scope], cardinalities: list[int], limit: int) -> list[tuple[Scope, list[int]]]:
    """The largest first, each into the first part where it fits."""
    parts: list[tuple[set[int], list[int]]] = []
    for index in sorted(range(len(scopes)), key=lambda index: -len(scopes[index])):
        fitting = (
            part
            for part in parts
            if part[0] >= set(scopes[index])
            or math.prod(cardinalities[p] for p in part[0].union(scopes[index])) <= limit
        )
        if (part := next(fitting, None)) is None:
            parts.append(part := (set(), []))
        part[0].update(scopes[index])
        part[1].append(index)
    return [(tuple(sorted(scope)), members) for scope, members in parts]


def _cells(scopes: list[Scope], cardinalities: list[int], limit: int) -> int:
    """In all the tables, under this limit on one."""
    buckets: list[list[Scope]] = [[] for _ in range(len(cardinalities) + 1)]
    for scope in scopes:
        buckets[scope[0] if scope else -1].append(scope)
    total = 0
    for bucket in buckets[:-1]:
        for scope, _ in _parts(bucket, cardinalities, limit):
            total += math.prod(cardinalities[p] for p in scope)
            buckets[scope[1] if len(scope) > 1 else -1].append(scope[1:])
    return total


def _reduced(table: Floats, axes: tuple[int, ...], weight: float) -> Floats:
    """weight log sum exp(table / weight); at weight 0, the maximum. The axes stay, with size 1."""
    largest = table.max(axis=axes, keepdims=True)
    if not weight:
        return np.asarray(largest)
    shift = np.where(largest > -np.inf, largest, 0)
    with np.errstate(divide="ignore"):
        return np.asarray(shift + weight * np.log(np.exp((table - shift) / weight).sum(axis=axes, keepdims=True)))


def _messages(bucket: Tables, cardinalities: list[int], limit: int, maximise: bool) -> Iterator[tuple[Scope, Floats]]:
    parts, tables = _parts([scope for scope, _ in bucket], cardinalities, limit), []
    for scope, members in parts:
        tables.append(np.zeros([cardinalities[p] for p in scope]))
        for own, table in (bucket[index] for index in members):
            tables[-1] += table.reshape([cardinalities[p] if p in own else 1 for p in scope])
    weight = 0.0 if maximise else 1 / len(parts)
    if len(parts) > 1:
        shared = set.intersection(*(set(scope) for scope, _ in parts))
        apart = [tuple(axis for axis, p in enumerate(scope) if p not in shared) for scope, _ in parts]
        beliefs = [_reduced(table, axes, weight) for table, axes in zip(tables, apart, strict=True)]
        agreed = sum(belief.reshape(-1) for belief in beliefs) / len(parts)
        for table, belief in zip(tables, beliefs, strict=True):
            table += np.reshape(agreed, belief.shape) - np.where(belief > -np.inf, belief, 0)
    for (scope, _), table in zip(parts, tables, strict=True):
        yield scope[1:], _reduced(table, (0,), weight)[0]


def _filled(graph: FactorGraph, place: Ints, shifts: Floats | None) -> list[Tables]:
    """Each log table in the bucket of its first variable; the last bucket holds the constants."""
    buckets: list[Tables] = [[] for _ in range(len(place) + 1)]
    start = 0
    for factor in range(len(graph.scopes.offsets)):
        places, table = place[graph.scopes.of(factor)], graph.log_table(factor)
        if shifts is not None:
            for axis, (p, cardinality) in enumerate(zip(places.tolist(), table.shape, strict=True)):
                shift, start = shifts[start : start + cardinality], start + cardinality
                table = table + shift.reshape(-1, *[1] * (table.ndim - axis - 1))
                buckets[p].append(((p,), -shift))
        buckets[places.min() if len(places) else -1].append(
            (tuple(sorted(places.tolist())), table.transpose(np.argsort(places)))
        )
    return buckets


def bound(graph: FactorGraph, order: Ints, shifts: Floats | None, limit: int, budget: float) -> Bound:
    """With tables of up to `limit` cells, or smaller if all of them together would pass `budget` cells.

    It bounds log Z; or, given the `shifts` of a dual descent, the best score. Starting from those tightens it greatly.
    """
    place, cardinalities, maximise = np.argsort(order), graph.scopes.cardinalities[order].tolist(), shifts is not None
    buckets = _filled(graph, place, shifts)
    while (
        limit > 1
        and (cells := _cells([scope for bucket in buckets for scope, _ in bucket], cardinalities, limit)) > budget
    ):
        limit = int(limit * max(min(budget / cells, 0.5), 1 / 64))
    exact, sent = True, []
    for p, bucket in enumerate(buckets[:-1]):
        messages = list(_messages(bucket or [((p,), np.zeros(cardinalities[p]))], cardinalities, limit, maximise))
        exact = exact and len(messages) == 1
        for scope, table in messages:
            buckets[scope[0] if scope else -1].append((scope, table))
        if maximise:
            sent.append(messages)
        else:
            bucket.clear()
    value, states = float(sum(table for _, table in buckets[-1])), np.zeros(len(order), np.int64)
    if maximise and value > -np.inf:
        states, lost = beam.decode(buckets[:-1], sent, cardinalities, 1 if exact else limit, budget)
        value -= lost
    return Bound(value, exact, limit, states[place])
