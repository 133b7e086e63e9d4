"""A directed graph of named nodes, ready to be ranked."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike, as_vector
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.engines.walk import inlinks
from sepset.models.pagerank import edge_lists
from sepset.models.pagerank.edge_lists import NetworkXGraph

# SciPy is imported only where it is used, as ranking an edge list needs none of it.
if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray

    from sepset.models.chain.model import MarkovChain

# A node, a list of nodes, a dict of node to weight, or a float for each node.
Personalization: TypeAlias = Name | Iterable[Name] | Mapping[Any, float] | Iterable[float]

DEFAULT_DAMPING = 0.85
_SMALL_MATRIX = 1_000_000  # entries. A chain with no more is dense, however many of them are 0.


class LinkGraph(Immutable):
    """A graph whose links go from `sources[e]` to `targets[e]`.

    A repeated link adds its weight again, and a self-loop is a link like any other.

    Args:
        sources: The node that each link starts at. Or, with no `targets`, a NetworkX graph or a square matrix.
        targets: The node that each link ends at.
        weights: The weight of each link. By default, 1.
        nodes: The nodes in their order, which may include some with no link. By default they are sorted.
        undirected: Whether each link goes both ways.
        orientation: For a matrix, "rows" if links go from row to column, or "columns". Textbooks often write it by
            columns, so a matrix whose columns sum to 1 while its rows do not is refused until this is given.
    """

    def __init__(
        self,
        sources: "ArrayLike | Iterable[Name] | NetworkXGraph | sparray | FrameLike",
        targets: ArrayLike | Iterable[Name] | None = None,
        weights: ArrayLike | None = None,
        nodes: Iterable[Name] | None = None,
        *,
        undirected: bool = False,
        orientation: str | None = None,
    ) -> None:
        if targets is not None:
            edges = edge_lists.from_names(as_vector(sources), as_vector(targets), weights, nodes)
        elif isinstance(sources, NetworkXGraph):
            edges = edge_lists.from_networkx(sources, nodes)
            undirected = undirected or not sources.is_directed()
        else:
            edges = edge_lists.from_matrix(sources, nodes, orientation)
        if not edges.nodes:
            raise InputError("the graph has no nodes")

        self.nodes = edges.nodes
        self.n_edges = len(edges.sources)
        self.inlinks = _laid_out(edges, undirected=undirected)  # as the engine reads them

    def __repr__(self) -> str:
        return f"<LinkGraph: {counted(len(self.nodes), 'node')}, {counted(self.n_edges, 'link')}>"

    @cached_property
    def _index(self) -> dict[Name, int]:
        return {node: number for number, node in enumerate(self.nodes)}

    def position(self, node: object) -> int:
        """Where a node is in `nodes`. A node that is a number may be given as text, as on a command line."""
        if isinstance(node, str) and node not in self._index and _spells_an_integer(node):
            node = int(node)
        return names.position(node, self._index, self.nodes, "node")

    def teleport(self, personalization: Personalization | None) -> Floats:
        """The distribution that a jump lands by.

        It is uniform, or is set by a node, a list of nodes, a dict of weights, or a float for each node.
        """
        size = len(self.nodes)
        if personalization is None:
            return np.full(size, 1 / size)
        weights = self._jump_weights(personalization)
        if len(weights) != size or weights.min() < 0 or not weights.any():
            raise InputError(f"personalization needs nodes, or {size:,} weights; none negative, and not all 0")
        scaled = weights / weights.max()  # so that the sum cannot overflow
        return np.asarray(scaled / scaled.sum())

    def _jump_weights(self, personalization: Personalization) -> Floats:
        if hasattr(personalization, "items"):  # a dict, or a pandas series
            weight_of = dict(personalization.items())
            return self._weights_on(list(weight_of), list(weight_of.values()))
        items = names.one_or_many(personalization)
        if items and all(isinstance(item, float | np.floating) for item in items):
            return checks.as_numbers(items, "personalization")
        if len(set(items)) < len(items):
            raise InputError("personalization names a node twice; give weights as a dict, or as floats")
        return self._weights_on(items, [1] * len(items))

    def _weights_on(self, nodes: Sequence[object], weights: Sequence[object]) -> Floats:
        """A vector over all the nodes, with these weights on these nodes."""
        numbers = checks.as_numbers(weights, "personalization")
        positions = np.array([self.position(node) for node in nodes], int)
        return np.bincount(positions, numbers, len(self.nodes)).astype(float)

    def link_matrix(self) -> "csr_array":
        """P(i, j) = weight(i, j) / the weight out of i, in compressed rows. A node with no link out has a row of 0."""
        matrix = self.inlinks.matrix()
        matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
        return matrix

    def to_chain(
        self, damping: float = DEFAULT_DAMPING, personalization: Personalization | None = None
    ) -> "MarkovChain":
        """The random surfer's chain, whose stationary distribution is the PageRank. Jumps make it dense."""
        from scipy import sparse

        from sepset.models.chain.model import MarkovChain

        size = len(self.nodes)
        links = self.link_matrix()
        jump_distribution = self.teleport(personalization)
        jumps = jump_probabilities(links, check_damping(damping))
        entries = np.count_nonzero(jumps) * np.count_nonzero(jump_distribution) + links.nnz
        checks.check_memory(
            40 * entries, f"the surfer's chain on {size:,} nodes", advice="pagerank needs no such matrix"
        )
        matrix = damping * links + sparse.csr_array(jumps[:, None]) @ sparse.csr_array(jump_distribution[None, :])
        if size**2 <= max(4 * entries, _SMALL_MATRIX):
            matrix = matrix.toarray()
        return MarkovChain(matrix, self.nodes)


def check_damping(damping: float) -> float:
    """The damping, if it is from 0 to 1."""
    if checks.non_negative(damping, "damping") > 1:
        raise InputError(f"damping is {damping!r}; it must be from 0 to 1")
    return float(damping)


def jump_probabilities(links: "csr_array", damping: float) -> Floats:
    """For each row of a link matrix, the probability that the surfer jumps. With no link out, that is certain."""
    return np.where(np.diff(links.indptr) > 0, 1 - damping, 1.0)


def _laid_out(edges: edge_lists.EdgeList, *, undirected: bool) -> inlinks.Inlinks:
    sources: Ints = edges.sources
    targets: Ints = edges.targets
    weights = edges.checked_weights()
    if undirected:
        reversible = sources != targets  # A self-loop counts once.
        sources = np.append(edges.sources, edges.targets[reversible])
        targets = np.append(edges.targets, edges.sources[reversible])
        if len(weights):
            weights = np.append(weights, weights[reversible])
    return inlinks.build(np.ascontiguousarray(sources), np.ascontiguousarray(targets), weights, len(edges.nodes))


def _spells_an_integer(text: str) -> bool:
    """Whether the text is just how an integer prints. "007" is not."""
    return text.removeprefix("-").isdecimal() and str(int(text)) == text
