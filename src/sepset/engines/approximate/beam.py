"""Beam search for the best assignment, guided by the tables that mini-bucket elimination leaves.

Variables are assigned from the last eliminated to the first. Each choice loses some of the bound: the messages that its
bucket sent, less the bucket's own tables at the chosen state. A whole assignment scores the bound less its losses.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints

Scope = tuple[int, ...]  # places in the order of elimination, rising
Tables = list[tuple[Scope, Floats]]
_WIDEST = 4096


def _columns(buckets: list[Tables]) -> tuple[list[int], list[list[int]]]:
    """A column for each variable's state, which is used again once no bucket reads it; and those freed at each step."""
    last_use = {q: p for p in reversed(range(len(buckets))) for scope, _ in buckets[p] for q in scope}
    columns, count = [0] * len(buckets), 0
    freed: list[list[int]] = [[] for _ in buckets]
    spare: list[int] = []
    for p in reversed(range(len(buckets))):
        columns[p], count = (spare.pop(), count) if spare else (count, count + 1)
        freed[last_use.get(p, p)].append(columns[p])
        spare += freed[p]
    return columns, freed


def decode(
    buckets: list[Tables], sent: list[Tables], cardinalities: list[int], most: int, work: float
) -> tuple[Ints, float]:
    """Keeps the partial assignments that have lost least: up to `most`, and fewer if they would cost more than `work`
    cells. Returns the best whole one, and a loss that no assignment can be under: its own, or the least dropped."""
    columns, freed = _columns(buckets)
    rows = np.zeros((1, max(columns, default=0) + 1), np.min_scalar_type(max(cardinalities, default=0)))
    width = int(np.clip(work / (1 + sum(cardinalities) * (2 + rows.nbytes / 16)), 1, min(most, _WIDEST)))
    losses, dropped, trail = np.zeros(1), np.inf, []

    def entries(table: Floats, scope: Scope) -> Floats:
        """Of a table whose last axes are the scope's, at each row."""
        shape = [cardinalities[q] for q in scope]
        at = np.ravel_multi_index([rows[:, columns[q]] for q in scope], shape) if scope else [0]
        return table.reshape(-1, math.prod(shape)).take(at, axis=1)

    for p in reversed(range(len(cardinalities))):
        grown = np.tile(losses + sum(entries(table, scope) for scope, table in sent[p]), (cardinalities[p], 1))
        grown = (grown - sum(entries(table, scope[1:]) for scope, table in buckets[p])).reshape(-1)
        ranked = np.argsort(grown, kind="stable")
        if not len(ranked := ranked[grown[ranked] < np.inf]):
            return np.zeros(len(cardinalities), np.int64), dropped
        states, parents = np.divmod(ranked, len(losses))
        rows, kept = rows[parents], np.arange(len(ranked))
        rows[:, columns[p]] = states
        if freed[p]:  # Of the rows that agree on every variable still to be read, only the first can win.
            rows[:, freed[p]] = 0
            kept = np.sort(np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1])
        dropped, kept = min(dropped, grown[ranked[kept[width:]]].min(initial=np.inf)), kept[:width]
        rows, losses = rows[kept], grown[ranked[kept]]
        trail.append((states[kept], parents[kept]))
    best, row = np.empty(len(cardinalities), np.int64), 0
    for p, (states, parents) in enumerate(reversed(trail)):
        best[p], row = states[row], parents[row]
    return best, max(min(float(losses[0]), dropped), 0.0)
