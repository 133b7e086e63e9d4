"""The forms in which a user may give a graph, each turned into one numbered edge list."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import as_vector
from sepset.core.indexes import matching_rows
from sepset.core.labels import labelled_matrix
from sepset.core.names import counted
from sepset.core.objects import is_masked_array, pandas_index
from sepset.models.pagerank.nodes import Node, NodeIndex, as_ends, checked_nodes, numbered

DEFAULT_ATTRIBUTE = "weight"  # of an edge, in NetworkX and in igraph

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


@runtime_checkable
class IGraph(Protocol):
    """What is used of an igraph graph."""

    @property
    def vs(self) -> Any:
        """The vertices, with their attributes."""

    @property
    def es(self) -> Any:
        """The edges, with their attributes."""

    def get_edgelist(self) -> list[tuple[int, int]]:
        """The numbers of the two ends of each edge."""

    def is_directed(self) -> bool:
        """Whether an edge goes only one way."""


class EdgeList(NamedTuple):
    """Links between nodes that are given by their places in `nodes`."""

    nodes: tuple[Node, ...]
    sources: Ints
    targets: Ints
    weights: object  # as the user gave them; None if all are 1

    def checked_weights(self) -> Floats:
        """The weight of each link; an empty array if all are 1."""
        if self.weights is None:
            return np.zeros(0)
        try:
            weights = np.array(as_vector(self.weights), np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputError("weights must be numbers") from None
        if weights.shape != self.sources.shape:
            raise InputError(f"there are {counted(len(self.sources), 'link')} and {counted(weights.size, 'weight')}")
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

    def on_nodes(self, given: Iterable[Node] | None) -> "EdgeList":
        """The same links among the `given` nodes, in their order. Those must hold every end, and may hold more."""
        if given is None:
            return self
        nodes = checked_nodes(given)
        index = NodeIndex(nodes)
        places = [index.find(node) for node in self.nodes]
        recoding = np.array([-1 if place is None else place for place in places], np.int64)
        sources = recoding[self.sources]
        targets = recoding[self.targets]
        is_unknown = (sources < 0) | (targets < 0)
        if is_unknown.any():
            link = int(is_unknown.argmax())
            end = self.sources[link] if sources[link] < 0 else self.targets[link]
            raise BadValue(link, names.unknown(self.nodes[end], nodes, "node"))
        return EdgeList(nodes, sources, targets, self.weights)


def from_ends(sources: object, targets: object, weights: object) -> EdgeList:
    """From the nodes at the two ends of each link."""
    starts = as_ends(sources)
    ends = as_ends(_in_row_order(targets, sources, "targets"))
    if starts.shape != ends.shape or starts.ndim != 1:
        raise InputError(f"sources and targets must be two lists of one length, not {starts.shape} and {ends.shape}")
    n_links = len(starts)
    common_type = None if starts.dtype.kind == ends.dtype.kind else object
    try:
        nodes, codes = numbered(np.concatenate([starts, ends], dtype=common_type))
    except BadValue as error:
        raise BadValue(error.step % n_links, error.cause) from None
    return EdgeList(nodes, codes[:n_links], codes[n_links:], _in_row_order(weights, sources, "weights"))


def _in_row_order(column: object, sources: object, what: str) -> object:
    """A pandas series, matched to the rows of the sources by its index. Anything else stays as it is."""
    rows = matching_rows(pandas_index(sources), pandas_index(column), what)
    return column if rows is None else as_vector(column)[rows]


def from_networkx(graph: NetworkXGraph, attribute: str | None) -> EdgeList:
    """From a NetworkX graph, with each edge once. As in NetworkX, an edge that lacks the `attribute` weighs 1."""
    place_of = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    sources = np.array([place_of[source] for source, _, _ in edges], np.int64)
    targets = np.array([place_of[target] for _, target, _ in edges], np.int64)
    present = {name for _, _, attributes in edges for name in attributes}
    weights = None
    if edges and _has_weights(attribute, present):
        weights = [attributes.get(attribute, 1) for _, _, attributes in edges]
    return EdgeList(checked_nodes(place_of), sources, targets, weights)


def from_igraph(graph: IGraph, attribute: str | None) -> EdgeList:
    """From an igraph graph, with each edge once. A node is its vertex's "name", or else its number."""
    pairs = graph.get_edgelist()
    ends = np.fromiter(chain.from_iterable(pairs), np.int64, 2 * len(pairs))
    nodes = graph.vs["name"] if "name" in graph.vs.attributes() else range(len(graph.vs))
    weights = None
    if pairs and _has_weights(attribute, graph.es.attributes()):
        weights = graph.es[attribute]
    return EdgeList(checked_nodes(nodes), ends[0::2], ends[1::2], weights)


def _has_weights(attribute: str | None, present: Iterable[object]) -> bool:
    """Whether the edges have the attribute. They must, unless it is the default one."""
    choices = sorted(present, key=str)
    if attribute in choices:
        return True
    if attribute is None or attribute == DEFAULT_ATTRIBUTE:
        return False
    if not choices:
        raise InputError(f"the edges have no attributes, so {attribute!r} cannot be their weight")
    raise InputError(names.unknown(attribute, choices, "edge attribute"))


def from_matrix(values: object, nodes: Iterable[Node] | None, orientation: str | None) -> EdgeList:
    """From a square matrix of weights: dense, sparse, or a labelled frame. A masked entry is no link."""
    from scipy import sparse

    _refuse_lists_of_links(values, orientation)
    numbers, labels = labelled_matrix(values, None)
    if is_masked_array(numbers):
        numbers = numbers.filled(0)
    matrix = checks.as_matrix(numbers, "a link matrix")
    if _links_start_at_columns(matrix.sum(axis=1), matrix.sum(axis=0), orientation):
        matrix = matrix.T
    entries = sparse.coo_array(matrix)
    size = matrix.shape[0]
    by_number = EdgeList(tuple(range(size)), entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)

    if labels is not None:
        return by_number._replace(nodes=checked_nodes(labels)).on_nodes(nodes)
    if nodes is None:
        return by_number
    given = checked_nodes(nodes)
    if len(given) != size:
        raise InputError(f"{counted(len(given), 'node name')} given for {counted(size, 'node')}")
    if pandas_index(values) is not None and set(given) == set(by_number.nodes):  # Its default labels are those nodes.
        return by_number.on_nodes(given)
    return by_number._replace(nodes=given)


def _links_start_at_columns(row_sums: Floats, column_sums: Floats, orientation: str | None) -> bool:
    if orientation is None and _are_one_or_zero(column_sums) and not _are_one_or_zero(row_sums):
        raise InputError(
            "the columns of this link matrix sum to 1 and its rows do not, so it may be transposed. Give 'columns' as "
            "the orientation if links go from column to row, or 'rows' if they go from row to column"
        )
    return names.choose(orientation or "rows", ("rows", "columns"), "orientation") == "columns"


def _refuse_lists_of_links(values: object, orientation: str | None) -> None:
    if isinstance(values, str) or hasattr(values, "__fspath__"):
        raise InputError("for a graph in a file, use read_edges(path)")
    if isinstance(values, Mapping) and not all(isinstance(row, Mapping) for row in values.values()):
        raise InputError("for a dict of each node's neighbours, give networkx.DiGraph(neighbours)")
    column_names = {str(name).lower() for name in getattr(values, "columns", ())}
    rows = pandas_index(values)
    is_labelled_by_node = rows is not None and set(getattr(values, "columns", ())) == set(rows)
    if {"source", "target"} <= column_names and not is_labelled_by_node:
        raise InputError('for a table of links, give its columns: LinkGraph(table["source"], table["target"])')
    if orientation is None and _is_list_of_links(values):
        raise InputError("for a list of links, give sources and targets apart: LinkGraph(*zip(*links))")


def _is_list_of_links(values: object) -> bool:
    """Whether it is a list of (source, target) or (source, target, weight)."""
    if not isinstance(values, list) or not values:
        return False
    return all(isinstance(item, tuple) and len(item) in (2, 3) for item in values)


def _are_one_or_zero(sums: Floats) -> bool:
    """Whether each sum is 1, or 0 as for a node with no link out."""
    return bool(((np.abs(sums - 1) <= checks.ROUNDED_SUM) | (sums == 0)).all())
