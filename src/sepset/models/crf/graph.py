"""A CRF over any graph:

    P(y | x) is in proportion to exp(sum over nodes of their scores + sum over edges of theirs).

Its weights are those of a linear chain (`weights.py`), with features on each edge. Given x it is a pairwise Markov
random field, so that model does its inference and computes its likelihood.
"""

from collections.abc import Iterable, Sequence, Set
from functools import partial
from typing import NamedTuple, NoReturn, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, Ints
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.objects import as_array
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import SequenceData, Sequences, as_sequences
from sepset.engines.factors.graph import FactorGraph, make_tables, pairwise_scopes
from sepset.engines.linear.design import DesignMatrix
from sepset.engines.linear.rows import FeatureRows, stack_rows
from sepset.models.crf import features
from sepset.models.crf.chain import StepFeatures
from sepset.models.crf.features import Attribute, AttributeIndex
from sepset.models.crf.initial import count_features, initial_weights, label_pairs
from sepset.models.crf.listing import features_in_row
from sepset.models.crf.model import CRF
from sepset.models.crf.training import CRFSettings, optimise
from sepset.models.crf.weights import MovingWeights, Weights
from sepset.models.factored.options import DEFAULT_SEED
from sepset.models.factored.results import Assignment, Marginals
from sepset.models.labelling.labels import LabelRules, check_labels
from sepset.models.mrf.alike import AlikeVariables
from sepset.models.mrf.learning import PSEUDO_LIKELIHOOD_NOTE
from sepset.models.mrf.likelihood import Likelihood
from sepset.models.mrf.model import ArrayField
from sepset.models.shown import Shown


class FeatureGraph(Immutable):
    """The input of a `GraphCRF`.

    `nodes` has features for the nodes 0, 1, ..., as a CRF takes them for steps. `edges` are pairs of those numbers,
    and `edge_features` has features for each pair.
    """

    def __init__(
        self, nodes: SequenceData, edges: Iterable[Sequence[int]] | Ints, edge_features: SequenceData | None = None
    ) -> None:
        self.nodes = as_sequences(nodes)
        self.edges = _check_edges(edges, len(self.nodes.steps))
        if edge_features is None:
            edge_features = np.zeros((len(self.edges), 0))
        self.edge_features = as_sequences(edge_features)
        described = len(self.edge_features.steps)
        if described != len(self.edges):
            raise InputError(f"there are {counted(len(self.edges), 'edge')}, and features for {described:,}")


def _check_edges(edges: Iterable[Sequence[int]] | Ints, node_count: int) -> Ints:
    """The edges as an (edges, 2) array, if each joins two different nodes."""
    pairs = as_array(list(edges) if isinstance(edges, Set) else edges)
    if not pairs.size:
        pairs = np.zeros((0, 2), int)
    if not node_count or pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise InputError("a graph needs one node or more, and edges that are pairs of whole numbers")
    is_outside = (pairs.min(axis=1) < 0) | (pairs.max(axis=1) >= node_count)
    is_wrong = is_outside | (pairs[:, 0] == pairs[:, 1])
    if is_wrong.any():
        edge = is_wrong.argmax()
        raise InputError(f"edge {edge} is {pairs[edge].tolist()}; it must join two of 0 to {node_count - 1}")
    return pairs.astype(np.int64)


class GraphCRF(Immutable, Shown):
    """A conditional random field over any graph. Make one with `fit`.

    Its queries take a `FeatureGraph`, and the methods and options of a random field's.
    """

    kind = "graph-crf"
    title = "Graph CRF"  # what its summary calls it

    def __init__(
        self,
        labels: Iterable[Name],
        attributes: Sequence[Attribute],
        weights: Weights,
        directed: bool,
        report: FitReport | None = None,
    ) -> None:
        self.labels = check_labels(labels)
        self.attributes = tuple(attributes)
        self.weights = weights
        self.directed = directed
        self.report = report
        self._index = {attribute: number for number, attribute in enumerate(attributes)}

    @property
    def chain(self) -> CRF:
        """The linear-chain CRF with the same weights, whose methods list them."""
        return CRF(self.labels, self.attributes, self.weights, self.report)

    def weighted_chain(self) -> CRF:
        """The CRF whose weights a summary or a plot shows."""
        return self.chain

    def __repr__(self) -> str:
        return f"<GraphCRF: {counted(len(self.labels), 'label')}, {counted(len(self.weights.values), 'weight')}>"

    @classmethod
    def fit(
        cls,
        graphs: Iterable[FeatureGraph],
        labels: Iterable[SequenceData],
        c1: float = 0.0,
        c2: float = 1.0,
        *,
        directed: bool = True,
        method: str | None = None,
        max_iter: int = 2000,
        tol: float = 1e-5,
        callback: Callback = None,
    ) -> Self:
        """Learn the weights that minimise -log P(y | x) + c1 |w|_1 + c2 |w|^2.

        - `graphs`: the inputs.
        - `labels`: for each graph, the label of each node. A label of None is unknown.
        - `c1`, `c2`: the L1 and L2 penalties.
        - `directed`: an edge scores (its first node's label, its second's). If this is False, it scores the reverse
          as well.
        - `method`: "likelihood" or "pseudo", as in `MRF.fit`. By default it is chosen by the cost.
        - `max_iter`: the most iterations.
        - `tol`: it has converged when ten iterations lower the objective by under this share of itself.
        - `callback`: called with a `Progress` after each iteration.
        """
        given = names.one_or_many(graphs)
        settings = CRFSettings(c1, c2, max_iter, tol, callback)
        index: AttributeIndex = {}
        encoded = _encode(given, index, grow=True)
        distinct_labels, node_labels = _encode_labels(given, labels)
        label_count = len(check_labels(distinct_labels))

        first, second = node_labels[encoded.edges].T
        if not directed:  # One weight serves both orders.
            first, second = np.sort([first, second], axis=0)
        edge_labels = label_pairs(first, second, label_count)
        all_attributes = np.ones(len(index), bool)
        counts = count_features(encoded.nodes, node_labels, encoded.edge_rows, edge_labels, all_attributes, label_count)
        start = initial_weights(counts, LabelRules.allowing_all(label_count), settings.c2)
        initial = start.weights

        potentials = _GraphPotentials(encoded, initial, directed=directed)
        slopes = np.empty(potentials.size)
        likelihood = Likelihood(potentials.scopes, potentials.size, node_labels[None], np.ones(1), method, MAX_MEMORY)

        def loss(values: Floats, gradient: Floats) -> float:
            value = likelihood(potentials.log_tables(values), slopes)
            potentials.write_gradient(slopes, gradient)
            return value

        optimised = optimise(loss, start, settings)
        report = optimised.report(len(node_labels), _notes_on(likelihood, len(node_labels)))
        return cls(distinct_labels, list(index), initial.with_values(optimised.minimum.weights), directed, report)

    def refit(self, graphs: object, labels: object = None) -> NoReturn:
        """Refused, since it keeps nothing of its training data."""
        raise InputError("a GraphCRF cannot go on training; give the old graphs and the new together to GraphCRF.fit")

    def field(self, graph: FeatureGraph) -> ArrayField:
        """The random field over the graph's labels, with variables 0, 1, ..."""
        encoded = _encode([graph], self._index, grow=False)
        weights = self.weights
        node_scores = weights.state_table.scores(encoded.nodes)
        edge_scores = weights.edge_matrices(weights.edge_table.scores(encoded.edge_rows), weights.parts.transitions)
        scopes = pairwise_scopes(encoded.nodes.step_count, len(self.labels), encoded.edges, shared=False)
        tables = make_tables(scopes, _log_tables(node_scores, edge_scores, directed=self.directed))
        variables = AlikeVariables((encoded.nodes.step_count,), self.labels)
        return ArrayField(variables, FactorGraph(scopes, tables))

    def features(self, graph: FeatureGraph) -> tuple[StepFeatures, StepFeatures]:
        """The terms of each node's score and of each edge's, by its number, as `explain` shows them."""
        encoded = _encode([graph], self._index, grow=False)
        in_row = partial(features_in_row, self.weights, self.attributes, is_chain=False)
        return partial(in_row, encoded.nodes), partial(in_row, encoded.edge_rows)

    def marginals(
        self,
        graph: FeatureGraph,
        method: str = "exact",
        *,
        fixed: SequenceData | None = None,
        max_memory: float = MAX_MEMORY,
        damping: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        samples: int | None = None,
        chains: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> Marginals:
        """The posterior distribution of each node's label. The result's `array` is nodes x labels.

        `method` is "exact", "bp", "meanfield" or "gibbs". The options after `fixed` are those of `MRF.marginals`.

        - `fixed`: a label for some nodes, and None for the rest.
        - `max_memory`: the most bytes that exact inference may take.
        - `damping` (bp): the share of its old log that a message keeps.
        - `max_iter`, `tol` (bp, meanfield): the most iterations, and the change that counts as convergence.
        - `samples`, `chains` (gibbs): the sweeps of each chain, and how many chains to run.
        - `seed` (meanfield, gibbs): of the random numbers. None takes fresh ones.
        """
        return self.field(graph).marginals(
            evidence=_as_evidence(graph, fixed),
            method=method,
            max_memory=max_memory,
            damping=damping,
            max_iter=max_iter,
            tol=tol,
            samples=samples,
            chains=chains,
            seed=seed,
        )

    def decode(
        self,
        graph: FeatureGraph,
        method: str = "exact",
        *,
        fixed: SequenceData | None = None,
        max_memory: float = MAX_MEMORY,
        max_iter: int | None = None,
        tol: float | None = None,
        table_cells: int | None = None,
        moves: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> Assignment:
        """The likeliest labelling. The result's `array` has each node's label.

        `method` and the options after `fixed` are those of `MRF.most_probable`.

        - `fixed`: a label for some nodes, and None for the rest.
        - `max_memory`: the most bytes that exact inference may take.
        - `max_iter` (mplp, expansion): the most iterations, or rounds over the labels.
        - `tol` (mplp): the change in its bound that counts as convergence.
        - `table_cells` (minibucket): the most cells in one table.
        - `moves` (search): how many regions each search solves.
        - `seed` (search): of the random numbers. None takes fresh ones.
        """
        return self.field(graph).most_probable(
            evidence=_as_evidence(graph, fixed),
            method=method,
            max_memory=max_memory,
            max_iter=max_iter,
            tol=tol,
            table_cells=table_cells,
            moves=moves,
            seed=seed,
        )

    def log_likelihood(self, graph: FeatureGraph, labels: SequenceData) -> float:
        """log P(labels | graph). A label of None is summed over."""
        return float(self.field(graph).log_evidence(_as_evidence(graph, labels)))


def _as_evidence(graph: FeatureGraph, labels: SequenceData | None) -> dict[int, Name | None] | None:
    """A label or None for each node, by the node's number."""
    if labels is None:
        return None
    aligned = graph.nodes.align(labels, "labels")
    return dict(enumerate(aligned.tolist()))


def _notes_on(likelihood: Likelihood, node_count: int) -> list[str]:
    """What the report must say of a fit by pseudo-likelihood."""
    if likelihood.method != "pseudo":
        return []
    notes = [PSEUDO_LIKELIHOOD_NOTE]
    left_out = node_count - likelihood.terms
    if left_out > 0:
        notes.append(f"{left_out:,} nodes are unlabelled or beside one that is, and were left out")
    return notes


class _EncodedGraphs(NamedTuple):
    """Some graphs as one, with no edge between them."""

    nodes: FeatureRows
    edges: Ints  # (edges, 2)
    edge_rows: FeatureRows


def _encode(graphs: Sequence[FeatureGraph], index: AttributeIndex, *, grow: bool) -> _EncodedGraphs:
    if not graphs or not all(isinstance(graph, FeatureGraph) for graph in graphs):
        raise InputError("give a FeatureGraph, or for training a list of one or more")
    nodes = stack_rows([features.encode(graph.nodes, index, grow=grow) for graph in graphs])
    edge_rows = stack_rows([features.encode(graph.edge_features, index, grow=grow) for graph in graphs])
    edges = []
    first_node = 0
    for graph in graphs:
        edges.append(graph.edges + first_node)
        first_node += len(graph.nodes.steps)
    return _EncodedGraphs(nodes, np.concatenate(edges), edge_rows)


def _encode_labels(graphs: Sequence[FeatureGraph], labels: Iterable[SequenceData]) -> tuple[list[Name], Ints]:
    """The distinct labels, and the code of each node's; -1 where it is unknown."""
    sizes = [len(graph.nodes.steps) for graph in graphs]
    nodes = Sequences(np.arange(sum(sizes)), sizes)
    with nodes.explaining():
        return names.factorize(nodes.align(Sequences(labels), "labels"), "label")


class _GraphPotentials:
    """The linear map from weights to the log tables of a field, and its transpose.

    The tables lie end to end, in `size` cells: K for each node, and then K x K for each edge.
    """

    def __init__(self, encoded: _EncodedGraphs, weights: Weights, *, directed: bool) -> None:
        self._weights = MovingWeights(weights)
        self._sums = MovingWeights(weights)
        self._directed = directed
        self._nodes = DesignMatrix(encoded.nodes, weights.state_layout)
        self._edges = DesignMatrix(encoded.edge_rows, weights.edge_layout)
        count = weights.label_count
        self._node_cells = encoded.nodes.step_count * count
        self.size = self._node_cells + len(encoded.edges) * count**2
        self.scopes = pairwise_scopes(encoded.nodes.step_count, count, encoded.edges, shared=False)

    def log_tables(self, values: Floats) -> Floats:
        """The tables that these values of the weights give."""
        weights = self._weights
        weights.assign(values)
        node_scores = self._nodes.scores(weights.dense_states, weights.states)
        padded_scores = self._edges.scores(weights.dense_edges, weights.edges)
        edge_scores = weights.layout.edge_matrices(padded_scores, weights.transitions)
        return _log_tables(node_scores, edge_scores, directed=self._directed)

    def write_gradient(self, slopes: Floats, gradient: Floats) -> None:
        """Fill `gradient` with a loss's slope in each weight, given its `slopes` in each cell of the tables."""
        sums = self._sums
        count = sums.layout.label_count
        node_slopes = slopes[: self._node_cells].reshape(-1, count)
        edge_slopes = _symmetrised(slopes[self._node_cells :].reshape(-1, count, count), directed=self._directed)
        sums.clear()
        sums.transitions += edge_slopes.sum(axis=0)
        self._nodes.add_gradient(sums.layout.state_layout.pad(node_slopes), sums.dense_states, sums.states)
        padded_edge_slopes = sums.layout.edge_layout.pad(edge_slopes.reshape(-1, count**2))
        self._edges.add_gradient(padded_edge_slopes, sums.dense_edges, sums.edges)
        gradient[:] = sums.collect()


def _log_tables(node_scores: Floats, edge_scores: Floats, *, directed: bool) -> Floats:
    """The tables end to end, from the padded scores of the nodes and those of the edges: (edges, K, K)."""
    return np.append(node_scores[:, : edge_scores.shape[1]], _symmetrised(edge_scores, directed=directed))


def _symmetrised(edge_tables: Floats, *, directed: bool) -> Floats:
    """In an undirected model, each table plus its transpose."""
    if directed:
        return edge_tables
    return edge_tables + edge_tables.transpose(0, 2, 1)
