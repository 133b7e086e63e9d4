"""The tables and equations that a working starts from, with the digits or the fractions that it goes on to use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sepset.core.names import Name, counted
from sepset.models.bayesnet.regressions import Node
from sepset.views.bayesnet.summary import blocks_of
from sepset.views.document import MOST_COLUMNS, Probability, Table
from sepset.views.explain import exact
from sepset.views.explain.parts import Blocks

MOST_NODES = 12  # whose tables are shown
MOST_TABLE_ROWS = 16


def given_tables(states: Mapping[Name, Sequence[Name]], nodes: Sequence[Node], fractions: bool = False) -> Blocks:
    """Each node's table or equation, if they are few. `states` are those of the nodes and of their parents."""
    if len(nodes) > MOST_NODES:
        yield f"The {len(nodes):,} nodes' own numbers are left out; `sepset show MODEL --table VARIABLE` prints each."
        return
    for node in nodes:
        if len(node.states) > MOST_COLUMNS:
            yield f"The table of {node.name} is left out, as it has {counted(len(node.states), 'state')}."
        else:
            yield from in_full(blocks_of(node, states, MOST_TABLE_ROWS), fractions)


def in_full(blocks: Iterable[str | Table], fractions: bool) -> Blocks:
    """A summary's blocks, whose probabilities would have only four decimals."""
    for block in blocks:
        if isinstance(block, Table):
            rows = [[_in_full(cell, block.title, fractions) for cell in row] for row in block.rows]
            yield replace(block, rows=rows)
        else:
            yield block


def _in_full(cell: object, place: str, fractions: bool) -> object:
    if not isinstance(cell, Probability):
        return cell
    return exact.rational(cell, place) if fractions else float(cell)
