"""Formulas with their numbers put in, and tables that show their two ends."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from sepset.core.arrays import Floats
from sepset.views.document import GAP, Block, Log, Table, cell_text, ends, matrix_table
from sepset.views.formula import Formula

Blocks: TypeAlias = Iterator[Block | str]
STEPS, TERMS, CELLS = 12, 6, 32  # the most that are shown


def formula(notation: str, *values: object) -> Formula:
    return Formula(notation, [(cell_text(value), not isinstance(value, str)) for value in values])


def terms(products: Sequence[Sequence[object]], between: str = " + ") -> tuple[str, list[object]]:
    """The notation and the values of a sum of products. Of a long one, the two ends."""
    shown = ends(len(products), TERMS)
    notation = between.join(GAP if n is None else " × ".join("#" * len(products[n])) for n in shown)
    return notation, [value for n in shown if n is not None for value in products[n]]


def logs(*values: Any) -> list[Log]:
    return list(map(Log, values))


def by_step(title: str, seen: Any, header: Sequence[object], row: Any, count: int, first: int = 0) -> Table:
    """`row(t)` gives a step's cells, and `seen(t)` its label. Steps count from 1."""
    steps, columns = ends(count - first, STEPS), ends(len(header), 12)
    left_out = [f"{count - first - STEPS:,} steps"] * (None in steps) + [f"{len(header) - 12:,} columns"] * (
        None in columns
    )

    def some(cells: Sequence[object]) -> list[object]:
        return [GAP if d is None else cells[d] for d in columns]

    rows = [
        [GAP] * (len(columns) + 2) if t is None else [t + first + 1, seen(t + first), *some(row(t + first))]
        for t in steps
    ]
    return Table(
        title + (f" ({' and '.join(left_out)} left out)" if left_out else ""), ["t", "seen", *some(header)], rows
    )


def log_matrix(title: str, rows: Sequence[object], columns: Sequence[object], values: Floats) -> Table:
    return matrix_table(title, rows, columns, values, Log)


def factor_table(title: str, model: Any, scope: Iterable[int], log_values: Floats) -> Table:
    """A row for each combination of the states of `scope`, the last changing fastest."""
    variables, scope = model.variables, list(scope)
    flat, shape = log_values.reshape(-1), variables.cardinalities[scope]
    rows: list[list[object]] = []
    for cell in ends(len(flat), CELLS // 2):
        place = () if cell is None else np.unravel_index(cell, shape)
        states = [str(variables.states[v][x]) for v, x in zip(scope, place, strict=False)]
        rows.append([GAP] * (len(scope) + 1) if cell is None else [*states, Log(flat[cell])])
    more = f" ({len(flat) - CELLS // 2:,} rows left out)" if len(flat) > CELLS // 2 else ""
    return Table(title + more, [*(variables.names[v] for v in scope), "value"], rows)
