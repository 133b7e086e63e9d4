"""The forms in which a user may give a graph, each turned into one numbered edge list."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import as_vector, labelled_matrix
from sepset.core.names import Name, counted

# Within this range, neither a sum of weights nor its reciprocal can overflow.
_LEAST_WEIGHT = 1e-290
_GREATEST_WEIGHT = 1e290


@runtime_checkable
class NetworkXGraph(Protocol):
    """What is used of a NetworkX graph."""

    @property
    def edges(self) -> Any:
        """The view of the edges."""

    def is_directed(self) -> bool:
        """Whether an edge goes only one way."""

    def __iter__(self) -> Iterator[Any]:
        """The nodes."""


class EdgeList(NamedTuple):
    """Links between nodes that are given by their places in `nodes`."""

    nodes: tuple[Name, ...]
    sources: Ints
    targets: Ints
    weights: object  # as the user gave them; None if all are 1

    def checked_weights(self) -> Floats:
        """The weight of each link; an empty array if all are 1."""
        if self.weights is None:
            return np.zeros(0)
        try:
            weights = np.array(as_vector(self.weights), np.float64)
        except (TypeError, ValueError):
            raise InputError("weights must be numbers") from None
        if weights.shape != self.sources.shape:
            raise InputError(f"there are {counted(len(self.sources), 'link')} and {counted(len(weights), 'weight')}")
        allowed = (weights == 0) | ((weights >= _LEAST_WEIGHT) & (weights <= _GREATEST_WEIGHT))
        if not allowed.all():
            link = int(allowed.argmin())
            raise BadValue(link, self._describe_bad_weight(link, weights[link]))
        if (weights == 1).all():
            return np.zeros(0)
        return weights

    def _describe_bad_weight(self, link: int, weight: float) -> str:
        source = self.nodes[self.sources[link]]
        target = self.nodes[self.targets[link]]
        given = "no weight" if np.isnan(weight) else f"weight {weight:g}"
        rule = "cannot be negative" if weight < 0 else "must be 0, or from 1e-290 to 1e290"
        return f"the link from {source!r} to {target!r} has {given}; a weight {rule}"


def from_names(sources: Array, targets: Array, weights: object, nodes: Iterable[Name] | None) -> EdgeList:
    """From the names at the two ends of each link. By default the nodes are those names, sorted."""
    if sources.shape != targets.shape or sources.ndim != 1:
        raise InputError(
            f"sources and targets must be two lists of one length, not {sources.shape} and {targets.shape}"
        )
    n_links = len(sources)
    common_type = None if sources.dtype.kind == targets.dtype.kind else object
    both_ends = np.concatenate([sources, targets], dtype=common_type)
    try:
        node_names, codes = _numbered(both_ends, nodes)
    except BadValue as error:
        raise BadValue(error.step % n_links, error.cause) from None
    return EdgeList(node_names, codes[:n_links], codes[n_links:], weights)


def _numbered(ends: Array, nodes: Iterable[Name] | None) -> tuple[tuple[Name, ...], Ints]:
    """The nodes, and the place among them of each end."""
    if nodes is None:
        distinct, codes = names.factorize(ends, "node")
        node_names = tuple(distinct)
    else:
        given = list(nodes)
        node_names = names.check_names(given, len(given), "node")
        codes = names.encode(ends, node_names, "node")
    if len(codes) and codes.min() < 0:
        raise BadValue(int(codes.argmin()), "one end of the link is blank")
    return node_names, codes


def from_networkx(graph: NetworkXGraph, nodes: Iterable[Name] | None) -> EdgeList:
    """From a NetworkX graph, with each edge once, and its "weight" if it has one."""
    edges = list(graph.edges(data="weight", default=1))

    def column(place: int) -> Array:
        return np.fromiter((edge[place] for edge in edges), object, len(edges))

    return from_names(column(0), column(1), column(2), graph if nodes is None else nodes)


def from_matrix(values: object, nodes: Iterable[Name] | None, orientation: str | None) -> EdgeList:
    """From a square matrix of weights: dense, sparse, or a labelled frame."""
    from scipy import sparse

    column_names = {str(name).lower() for name in getattr(values, "columns", ())}
    if {"source", "target"} <= column_names:
        raise InputError('for a table of links, give its columns: LinkGraph(table["source"], table["target"])')
    if orientation is None and _is_list_of_links(values):
        raise InputError("for a list of links, give sources and targets apart: LinkGraph(*zip(*links))")

    given = None if nodes is None else list(nodes)
    numbers, labels = labelled_matrix(values, given)
    matrix = checks.as_matrix(numbers, "a link matrix")
    node_names = names.check_names(labels if given is None else given, matrix.shape[0], "node")
    if orientation is None and _are_one_or_zero(matrix.sum(axis=0)) and not _are_one_or_zero(matrix.sum(axis=1)):
        raise InputError(
            "the columns of this link matrix sum to 1 and its rows do not, so it may be transposed. Give 'columns' as "
            "the orientation if links go from column to row, or 'rows' if they go from row to column"
        )
    if names.choose(orientation or "rows", ("rows", "columns"), "orientation") == "columns":
        matrix = matrix.T
    entries = sparse.coo_array(matrix)
    return EdgeList(node_names, entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)


def _is_list_of_links(values: object) -> bool:
    """Whether it is a list of (source, target) or (source, target, weight)."""
    if not isinstance(values, list) or not values:
        return False
    return all(isinstance(item, tuple) and len(item) in (2, 3) for item in values)


def _are_one_or_zero(sums: Floats) -> bool:
    """Whether each sum is 1, or 0 as for a node with no link out."""
    return bool(((np.abs(sums - 1) <= checks.ROUNDED_SUM) | (sums == 0)).all())
