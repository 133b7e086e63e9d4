"""The nodes of a format in which each has an identifier, and may have a label."""

import polars as pl

from sepset.formats.tables import cells
from sepset.models.pagerank.nodes import Node, checked_nodes


def labelled_nodes(identifiers: pl.Series, labels: pl.Series, notes: list[str]) -> tuple[Node, ...]:
    """Each node's label, or its identifier if it has none. Nodes that share a label stay apart, as in "Ann (3)"."""
    names = labels.replace("", None).fill_null(identifiers)
    is_shared = names.is_duplicated()
    if is_shared.any():
        notes.append(f"several nodes have the label {names.filter(is_shared)[0]!r}, so each has its number added")
        names = (names + " (" + identifiers + ")").zip_with(is_shared, names)
    return checked_nodes(cells.as_names(names).tolist())
