"""Beam search for the most probable assignment, guided by the tables that mini-bucket elimination leaves.

Variables are known here by their positions in the elimination order, and are assigned from the last to the first.
Each choice has a *loss*: the messages that its bucket sent, less the bucket's own tables at the chosen state. A whole
assignment scores the mini-bucket bound less the sum of its losses. The beam keeps the partial assignments that have
lost least.

Kask, K. and Dechter, R. (2001). A general scheme for automatic generation of search heuristics from specification
dependencies. Artificial Intelligence 129, 91-131.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Floats, Ints

Scope: TypeAlias = tuple[int, ...]  # positions in the elimination order, rising

_MAX_WIDTH = 4096


class LogTable(NamedTuple):
    """A factor or a message of mini-bucket elimination, in logs, with an axis for each variable of its scope."""

    scope: Scope
    logs: Floats


def beam_search(
    buckets: list[list[LogTable]], sent: list[list[LogTable]], cardinalities: list[int], max_width: int, work: float
) -> tuple[Ints, float]:
    """Return the best assignment found, and a loss that no assignment can be under: its own, or the least dropped.

    `buckets` has the tables in each variable's bucket, and `sent` the messages that it sent. The beam holds up to
    `max_width` partial assignments, and fewer if they would cost more than `work` cells.
    """
    variable_count = len(cardinalities)
    columns, freed_columns = _assign_columns(buckets)
    beam = np.zeros((1, max(columns, default=0) + 1), np.min_scalar_type(max(cardinalities, default=0)))
    # Each extension of a row reads tables, and copies the row at about 16 bytes for the price of a cell.
    work_per_row = 1 + sum(cardinalities) * (2 + beam.nbytes / 16)
    width = int(np.clip(work / work_per_row, 1, min(max_width, _MAX_WIDTH)))

    def at_rows(logs: Floats, scope: Scope) -> Floats:
        """Read a table whose last axes are the scope's at each row of the beam: (its other cells, rows)."""
        shape = [cardinalities[variable] for variable in scope]
        cells = np.ravel_multi_index([beam[:, columns[variable]] for variable in scope], shape) if scope else [0]
        return logs.reshape(-1, math.prod(shape)).take(cells, axis=1)

    losses = np.zeros(1)
    least_dropped = np.inf
    trail = []
    for variable in reversed(range(variable_count)):
        promised = sum(at_rows(message.logs, message.scope) for message in sent[variable])
        obtained = sum(at_rows(table.logs, table.scope[1:]) for table in buckets[variable])
        extended_losses = (np.tile(losses + promised, (cardinalities[variable], 1)) - obtained).reshape(-1)
        ranked = np.argsort(extended_losses, kind="stable")
        ranked = ranked[extended_losses[ranked] < np.inf]
        if not len(ranked):
            return np.zeros(variable_count, np.int64), least_dropped

        states, parents = np.divmod(ranked, len(losses))
        beam = beam[parents]
        beam[:, columns[variable]] = states
        survivors = np.arange(len(ranked))
        if freed_columns[variable]:
            # Of the rows that agree on every variable still to be read, only the first can win.
            beam[:, freed_columns[variable]] = 0
            survivors = _first_of_each_row(beam)
        least_dropped = min(least_dropped, extended_losses[ranked[survivors[width:]]].min(initial=np.inf))
        survivors = survivors[:width]
        beam = beam[survivors]
        losses = extended_losses[ranked[survivors]]
        trail.append((states[survivors], parents[survivors]))
    return _trace_back(trail), max(min(float(losses[0]), least_dropped), 0.0)


def _assign_columns(buckets: list[list[LogTable]]) -> tuple[list[int], list[list[int]]]:
    """Give each variable a column of the beam, which is used again once no bucket is left to read it.

    Return the columns, and those that are freed once each variable has been assigned.
    """
    last_reader = {}
    for variable in reversed(range(len(buckets))):
        for table in buckets[variable]:
            last_reader.update(dict.fromkeys(table.scope, variable))

    columns = [0] * len(buckets)
    freed_columns: list[list[int]] = [[] for _ in buckets]
    spare: list[int] = []
    column_count = 0
    for variable in reversed(range(len(buckets))):
        if spare:
            columns[variable] = spare.pop()
        else:
            columns[variable] = column_count
            column_count += 1
        freed_columns[last_reader.get(variable, variable)].append(columns[variable])
        spare += freed_columns[variable]
    return columns, freed_columns


def _first_of_each_row(beam: Array) -> Ints:
    """Return the index of the first of each set of equal rows, rising."""
    rows_as_bytes = beam.view(f"V{beam[0].nbytes}")
    _, firsts = np.unique(rows_as_bytes, return_index=True)
    return np.sort(firsts)


def _trace_back(trail: list[tuple[Ints, Ints]]) -> Ints:
    """Return the assignment of the beam's first row, from each step's states and the rows that they extended."""
    assignment = np.empty(len(trail), np.int64)
    row = 0
    for variable, (states, parents) in enumerate(reversed(trail)):
        assignment[variable] = states[row]
        row = parents[row]
    return assignment
