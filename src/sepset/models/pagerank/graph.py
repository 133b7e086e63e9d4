"""A directed graph of named nodes, ready to be ranked."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import as_vector, labelled_matrix
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.engines.walk import inlinks

if TYPE_CHECKING:
    from sepset.models.chain.model import MarkovChain

_Edges = tuple[tuple[Name, ...], Ints, Ints, Any]


class LinkGraph(Immutable):
    """Links from `sources[e]` to `targets[e]`. Or give one thing alone: a NetworkX graph, or a square matrix.

    A repeated link adds its weight again, and a self-loop is a link like any other. `nodes` sets the order of the
    nodes and may add some with no link; by default they are sorted. With `undirected`, each link goes both ways.
    A matrix goes from row to column. Textbooks often write it the other way, so one whose columns sum to 1 while
    its rows do not is refused until `orientation` says "rows" or "columns".
    """

    def __init__(
        self,
        sources: Any,
        targets: Any = None,
        weights: Any = None,
        nodes: Iterable[Name] | None = None,
        *,
        undirected: bool = False,
        orientation: str | None = None,
    ) -> None:
        given = None if nodes is None else list(nodes)
        if targets is not None:
            self.nodes, starts, ends = _from_names(as_vector(sources), as_vector(targets), given)
        elif hasattr(sources, "is_directed"):
            self.nodes, starts, ends, weights = _from_networkx(sources, given)
            undirected = undirected or not sources.is_directed()
        else:
            self.nodes, starts, ends, weights = _from_matrix(sources, given, orientation)
        if not self.nodes:
            raise InputError("the graph has no nodes")
        self.n_edges, sizes = len(starts), self._check_weights(weights, starts, ends)
        if undirected:
            back = starts != ends
            starts, ends = np.append(starts, ends[back]), np.append(ends, starts[back])
            sizes = np.append(sizes, sizes[back]) if len(sizes) else sizes
        self._links = inlinks.build(np.ascontiguousarray(starts), np.ascontiguousarray(ends), sizes, len(self.nodes))

    def _check_weights(self, weights: Any, starts: Ints, ends: Ints) -> Floats:
        if weights is None:
            return np.zeros(0)
        try:
            sizes = np.array(as_vector(weights), np.float64)
        except (TypeError, ValueError):
            raise InputError("weights must be numbers") from None
        if sizes.shape != starts.shape:
            raise InputError(f"there are {counted(len(starts), 'link')} and {counted(len(sizes), 'weight')}")
        if (wrong := ~((sizes == 0) | ((sizes >= 1e-290) & (sizes <= 1e290)))).any():
            edge = int(wrong.argmax())
            link = f"the link from {self.nodes[starts[edge]]!r} to {self.nodes[ends[edge]]!r}"
            rule = "cannot be negative" if sizes[edge] < 0 else "must be 0, or from 1e-290 to 1e290"
            raise BadValue(
                edge,
                f"{link} has {'no weight' if np.isnan(sizes[edge]) else f'weight {sizes[edge]:g}'}; a weight {rule}",
            )
        return np.zeros(0) if (sizes == 1).all() else sizes

    def __repr__(self) -> str:
        return f"<LinkGraph: {counted(len(self.nodes), 'node')}, {counted(self.n_edges, 'link')}>"

    @cached_property
    def _index(self) -> dict[Name, int]:
        return {node: number for number, node in enumerate(self.nodes)}

    def position(self, node: object) -> int:
        """Where a node is in `nodes`."""
        if (
            isinstance(node, str)
            and node not in self._index
            and node.removeprefix("-").isdecimal()
            and str(int(node)) == node
        ):
            node = int(node)
        return names.position(node, self._index, self.nodes, "node")

    def teleport(self, personalization: Any) -> Floats:
        """Where a jump lands: evenly, or by a node, a list of nodes, a dict of weights, or a float for each."""
        size = len(self.nodes)
        if personalization is None:
            return np.full(size, 1 / size)
        chosen = dict(personalization.items()) if hasattr(personalization, "items") else None
        items = names.one_or_many(personalization if chosen is None else chosen)
        if chosen is None and items and all(isinstance(item, float | np.floating) for item in items):
            weights = checks.as_numbers(items, "personalization")
        elif len(set(items)) < len(items):
            raise InputError("personalization names a node twice; give weights as a dict, or as floats")
        else:
            shares = checks.as_numbers([1] * len(items) if chosen is None else list(chosen.values()), "personalization")
            weights = np.bincount(np.array([self.position(node) for node in items], int), shares, size).astype(float)
        if len(weights) != size or weights.min() < 0 or not weights.any():
            raise InputError(f"personalization needs nodes, or {size:,} weights; none negative, and not all 0")
        return np.asarray(weights / weights.max() / (weights / weights.max()).sum())

    def link_matrix(self) -> Any:
        """P(i, j) = weight(i, j) / the weight out of i, in compressed rows. A node with no link out has a row of 0."""
        matrix = self._links.matrix()
        matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
        return matrix

    def to_chain(self, damping: float = 0.85, personalization: Any = None) -> "MarkovChain":
        """The random surfer's chain, whose stationary law is the PageRank. Jumps make it dense."""
        from scipy import sparse

        from sepset.models.chain.model import MarkovChain

        links, landing = self.link_matrix(), self.teleport(personalization)
        jumping = np.where(np.diff(links.indptr) > 0, 1 - check_damping(damping), 1.0)
        entries = np.count_nonzero(jumping) * np.count_nonzero(landing) + links.nnz
        checks.check_memory(
            40 * entries, f"the surfer's chain on {len(landing):,} nodes", advice="pagerank needs no such matrix"
        )
        matrix = damping * links + sparse.csr_array(jumping[:, None]) @ sparse.csr_array(landing[None, :])
        return MarkovChain(matrix.toarray() if len(landing) ** 2 <= max(4 * entries, 1e6) else matrix, self.nodes)


def check_damping(damping: float) -> float:
    if checks.non_negative(damping, "damping") > 1:
        raise InputError(f"damping is {damping!r}; it must be from 0 to 1")
    return float(damping)


def _from_names(sources: Array, targets: Array, given: list[Name] | None) -> tuple[tuple[Name, ...], Ints, Ints]:
    if sources.shape != targets.shape or sources.ndim != 1:
        raise InputError(
            f"sources and targets must be two lists of one length, not {sources.shape} and {targets.shape}"
        )
    both = np.concatenate([sources, targets], dtype=None if sources.dtype.kind == targets.dtype.kind else object)
    try:
        if given is None:
            given, codes = names.factorize(both, "node")
        else:
            given = list(names.check_names(given, len(given), "node"))
            codes = names.encode(both, given, "node")
        if len(codes) and codes.min() < 0:
            raise BadValue(int(codes.argmin()), "one end of the link is blank")
    except BadValue as error:
        raise BadValue(error.step % len(sources), error.cause) from None
    return tuple(given), codes[: len(sources)], codes[len(sources) :]


def _from_networkx(graph: Any, given: list[Name] | None) -> _Edges:
    edges = list(graph.edges(data="weight", default=1))
    sources, targets, weights = (np.fromiter((edge[d] for edge in edges), object, len(edges)) for d in range(3))
    return *_from_names(sources, targets, list(graph) if given is None else given), weights


def _from_matrix(values: Any, given: list[Name] | None, orientation: str | None) -> _Edges:
    from scipy import sparse

    if {"source", "target"} <= {str(name).lower() for name in getattr(values, "columns", ())}:
        raise InputError('for a table of links, give its columns: LinkGraph(table["source"], table["target"])')
    values, labels = labelled_matrix(values, given)
    pairs = (
        isinstance(values, list) and values and all(isinstance(each, tuple) and len(each) in (2, 3) for each in values)
    )
    if pairs and orientation is None:
        raise InputError("for a list of links, give sources and targets apart: LinkGraph(*zip(*links))")
    matrix = checks.as_matrix(values, "a link matrix")
    nodes = names.check_names(labels if given is None else given, matrix.shape[0], "node")
    if orientation is None and _stochastic(matrix.sum(axis=0)) and not _stochastic(matrix.sum(axis=1)):
        raise InputError(
            "the columns of this link matrix sum to 1 and its rows do not, so it may be transposed. Give 'columns' as "
            "the orientation if links go from column to row, or 'rows' if they go from row to column"
        )
    by_rows = names.choose(orientation or "rows", ("rows", "columns"), "orientation") == "rows"
    entries = sparse.coo_array(matrix if by_rows else matrix.T)
    return nodes, entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data


def _stochastic(sums: Floats) -> bool:
    """Whether each sum is 1, or 0 as for a node with no link out."""
    return bool(((np.abs(sums - 1) <= checks.ROUNDED_SUM) | (sums == 0)).all())
