"""A Markov chain from a spreadsheet: a square matrix, or a table with a transition on each row."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.checks import ROUNDED_SUM
from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.graphs.columns import EdgeColumns
from sepset.formats.graphs.headings import named_pairs
from sepset.formats.graphs.reader import read_graph
from sepset.formats.graphs.square import MatrixRow, as_matrix, is_number, read_rows
from sepset.formats.tables import reader
from sepset.models.chain.learning import DENSE_STATES
from sepset.models.chain.model import MarkovChain
from sepset.models.pagerank.graph import LinkGraph
from sepset.models.pagerank.nodes import as_names

if TYPE_CHECKING:
    from sepset.models.continuous.model import ContinuousChain

_HEADER_SEARCH_ROWS = 3
_RATE = re.compile(r"(.*[\W_])?(rates?|intensity|hazard)([\W_].*)?", re.IGNORECASE)


def read_chain(
    path: files.FilePath, orientation: str | None, reading: reader.Reading
) -> "MarkovChain | ContinuousChain":
    """A chain from a matrix of probabilities or rates, or from a table of from, to and a count, probability or rate."""
    with files.about(path):
        rows = read_rows(files.read_bytes(path), reading)
        # States may be called "start" and "end", and then those head rows as well as columns.
        side = {row.cells[0] for row in rows[1:]}
        pairs = [pair for row in rows[:_HEADER_SEARCH_ROWS] for pair in named_pairs(row.cells)]
        if all(side.issuperset(pair) for pair in pairs):
            numbers, states = as_matrix(rows)
            if _are_rates(numbers):
                from sepset.models.continuous.model import ContinuousChain

                return ContinuousChain(numbers, states, orientation=orientation or "rows")
            return MarkovChain(numbers, states, orientation=orientation or "rows")
    rate_column = _rate_column(rows)
    graph = read_graph(path, EdgeColumns(weight=rate_column), undirected=False, reading=reading, notes=[])
    with files.about(path):
        if rate_column is None:
            return _chain_of_transitions(graph)
        return _chain_of_rates(graph, rate_column)


def _rate_column(rows: Sequence[MatrixRow]) -> str | None:
    """The heading of a table's rates, if it has those and no other numbers beside from and to."""
    top = next(number for number, row in enumerate(rows) if named_pairs(row.cells))
    header = rows[top].cells
    below = [row.cells for row in rows[top + 1 :]]
    numeric = {name for cells in below for name, cell in zip(header, cells, strict=False) if cell and is_number(cell)}
    candidates = [name for name in header if name and name not in named_pairs(header)[0]]
    others = [name for name in candidates if name in numeric or _RATE.fullmatch(name)]
    return others[0] if len(others) == 1 and _RATE.fullmatch(others[0]) else None


def _chain_of_rates(graph: LinkGraph, column: str) -> "ContinuousChain":
    """The chain with a jump for each link. Some trades call a probability a rate, so any doubt is refused."""
    from sepset.models.continuous.model import ContinuousChain

    rates = graph.inlinks.matrix()
    leaving = rates.sum(axis=1)
    if rates.diagonal().any() or np.abs(leaving[leaving > 0] - 1).max(initial=0.0) <= ROUNDED_SUM:
        raise InputError(
            f"the numbers in {column!r} may be probabilities, as a state leads to itself or each state's sum to 1. If "
            "so, call the column 'probability'; if they are rates, give them as a matrix with a negative diagonal"
        )
    return ContinuousChain(rates if len(graph.nodes) > DENSE_STATES else rates.toarray(), as_names(graph.nodes))


def _are_rates(matrix: Floats) -> bool:
    """Whether the diagonal is negative where it is not 0, and neither the rows nor the columns sum to 1."""
    diagonal = matrix.diagonal()
    if diagonal.max() > 0 or not diagonal.any():
        return False
    return bool(min(np.abs(matrix.sum(axis=axis) - 1).max() for axis in (0, 1)) > ROUNDED_SUM)


def _chain_of_transitions(graph: LinkGraph) -> MarkovChain:
    """The chain with a transition for each link. A state that is never left absorbs."""
    from scipy import sparse

    transitions = graph.inlinks.matrix()
    # Counts are made into shares. Probabilities must sum to 1 as they stand, or a forgotten row would go unseen.
    are_probabilities = (transitions.data % 1).any() and transitions.max() <= 1
    if not are_probabilities:
        transitions = graph.link_matrix()
    never_left = np.diff(transitions.indptr) == 0
    matrix = transitions + sparse.diags_array(never_left.astype(float))
    return MarkovChain(matrix if len(graph.nodes) > DENSE_STATES else matrix.toarray(), as_names(graph.nodes))


def is_edge_list(path: files.FilePath, reading: reader.Reading) -> bool:
    """Whether a table has two columns, and more rows than a matrix of two states has with its header."""
    with files.about(path):
        rows = read_rows(files.read_bytes(path), reading)
    return len(rows) > 3 and all(len(row.cells) == 2 for row in rows[-3:])
