"""A CRF over any graph: P(y | x) is in proportion to exp(sum over nodes of their scores + sum over edges of theirs)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, Ints
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import as_array
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport, Progress
from sepset.core.sequences import Sequences, as_sequences
from sepset.engines.factors.graph import FactorGraph, make_tables, pairwise_scopes
from sepset.engines.linear.design import Design, Rows
from sepset.learning.optimiser import minimise
from sepset.models.crf import features
from sepset.models.crf.features import Attribute
from sepset.models.crf.model import CRF, check_labels
from sepset.models.crf.schemes import Rules
from sepset.models.crf.training import Settings, survey, weigh
from sepset.models.crf.weights import Weights
from sepset.models.factored.results import Assignment, Marginals
from sepset.models.mrf.grid import AlikeVariables
from sepset.models.mrf.learning import PSEUDO
from sepset.models.mrf.likelihood import Likelihood
from sepset.models.mrf.model import ArrayField
from sepset.models.shown import Shown


class FeatureGraph(Immutable):
    """Features for nodes 0, 1, ..., as a CRF takes them; pairs of those numbers; and features for each pair."""

    def __init__(self, nodes: Any, edges: Any, edge_features: Any = None) -> None:
        self.nodes, pairs = as_sequences(nodes), np.array(list(edges) or np.zeros((0, 2), int))
        size = len(self.nodes.steps)
        if not size or pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
            raise InputError("a graph needs one node or more, and edges that are pairs of whole numbers")
        if (wrong := (pairs.min(axis=1) < 0) | (pairs.max(axis=1) >= size) | (pairs[:, 0] == pairs[:, 1])).any():
            raise InputError(
                f"edge {wrong.argmax()} is {pairs[wrong.argmax()].tolist()}; it must join two of 0 to {size - 1}"
            )
        self.edges = pairs.astype(np.int64)
        self.edge_features = as_sequences(np.zeros((len(pairs), 0)) if edge_features is None else edge_features)
        if len(self.edge_features.steps) != len(pairs):
            raise InputError(
                f"there are {counted(len(pairs), 'edge')}, and features for {len(self.edge_features.steps):,}"
            )


class _Encoded(NamedTuple):
    """Some graphs as one, not connected."""

    nodes: Rows
    edges: Ints
    edge_rows: Rows


def _encode(graphs: Sequence[FeatureGraph], index: dict[Attribute, int], grow: bool) -> _Encoded:
    if not graphs or not all(isinstance(graph, FeatureGraph) for graph in graphs):
        raise InputError("give a FeatureGraph, or for training a list of one or more")
    starts = np.cumsum([0, *(len(graph.nodes.steps) for graph in graphs)])
    nodes, edge_rows = (
        features.stacked([features.encode(getattr(graph, part), index, grow) for graph in graphs])
        for part in ("nodes", "edge_features")
    )
    return _Encoded(
        nodes, np.concatenate([graph.edges + start for graph, start in zip(graphs, starts, strict=False)]), edge_rows
    )


class _Tables:
    """The map from weights to the log tables of the nodes and then the edges, and its transpose."""

    def __init__(self, encoded: _Encoded, blank: Weights, directed: bool) -> None:
        self._nodes, self._edges = Design(encoded.nodes, blank.states), Design(encoded.edge_rows, blank.moves)
        self._blank, self._directed, self._count = blank, directed, blank.states.count
        self.size = len(encoded.nodes.starts) - 1
        self.scopes = pairwise_scopes(self.size, self._count, encoded.edges, shared=False)

    def _both_ways(self, tables: Floats) -> Floats:
        return tables if self._directed else tables + tables.transpose(0, 2, 1)

    def logs(self, values: Floats) -> Floats:
        (states, moves, transitions), count = self._blank.parts(values), self._count
        edges = self._edges.scores(self._blank.moves.to_dense(moves), moves)[:, : count**2].reshape(-1, count, count)
        return np.append(
            self._nodes.scores(self._blank.states.to_dense(states), states)[:, :count],
            self._both_ways(edges + transitions),
        )

    def pull_back(self, slopes: Floats, gradient: Floats) -> None:
        gradient[:], count = 0, self._count
        states, moves, transitions = self._blank.parts(gradient)
        on_edges = self._both_ways(slopes[self.size * count :].reshape(-1, count, count))
        transitions += on_edges.sum(axis=0)
        for design, pairs, own, out in (
            (self._nodes, self._blank.states, slopes[: self.size * count], states),
            (self._edges, self._blank.moves, on_edges, moves),
        ):
            design.add_gradient(
                np.pad(own.reshape(-1, pairs.count), ((0, 0), (0, pairs.width - pairs.count))),
                dense := pairs.blank(),
                out,
            )
            pairs.from_dense(dense, out)


class GraphCRF(Immutable, Shown):
    """Make one with `fit`. Its queries take a `FeatureGraph`, and the methods and options of a random field's."""

    kind = "graph-crf"

    def __init__(
        self,
        labels: Iterable[Name],
        attributes: Sequence[Attribute],
        weights: Weights,
        directed: bool,
        report: FitReport | None = None,
    ) -> None:
        self.labels, self.attributes, self._weights = check_labels(labels), tuple(attributes), weights
        self.directed, self.report, self._index = (
            directed,
            report,
            {attribute: a for a, attribute in enumerate(attributes)},
        )

    @property
    def chain(self) -> CRF:
        """The linear CRF with the same weights, which lists them."""
        return CRF(self.labels, self.attributes, self._weights, self.report)

    def __repr__(self) -> str:
        return f"<GraphCRF: {counted(len(self.labels), 'label')}, {counted(len(self._weights.values), 'weight')}>"

    @classmethod
    def fit(
        cls,
        graphs: Iterable[FeatureGraph],
        labels: Iterable[Any],
        c1: float = 0.0,
        c2: float = 1.0,
        *,
        directed: bool = True,
        method: str | None = None,
        max_iter: int = 2000,
        tol: float = 1e-5,
        callback: Callback = None,
    ) -> Self:
        """As `CRF.fit`, with a list of labels for each graph; None is unknown. An edge scores (its first node's label,
        its second's), and unless `directed` the reverse as well. `method` is as in `MRF.fit`."""
        given, index, settings = (
            names.one_or_many(graphs),
            dict[Attribute, int](),
            Settings(c1, c2, max_iter, tol, callback),
        )
        encoded = _encode(given, index, True)
        nodes = Sequences(np.arange(len(encoded.nodes.starts) - 1), [len(graph.nodes.steps) for graph in given])
        try:
            found, path = names.factorize(nodes.align(Sequences(labels), "labels"), "label")
        except BadValue as error:
            raise nodes.explain(error) from None
        count, (a, b) = len(check_labels(found)), path[encoded.edges].T
        moves, rows = np.where((a >= 0) & (b >= 0), a * count + b, -1), encoded.edge_rows
        if not directed:  # One weight serves both orders.
            moves = np.where(moves >= 0, np.minimum(a, b) * count + np.maximum(a, b), -1)
        seen = survey((encoded.nodes, path), (rows, moves), np.ones(len(index), bool), count)
        blank, scales = weigh(seen, Rules.free(count), settings.c2)
        tables = _Tables(encoded, blank, directed)
        slopes = np.empty(tables.size * count + len(moves) * count**2)
        fitness = Likelihood(tables.scopes, len(slopes), path[None], np.ones(1), method, MAX_MEMORY)

        def loss(values: Floats, gradient: Floats) -> float:
            value = fitness(tables.logs(values), slopes)
            tables.pull_back(slopes, gradient)
            return value

        def watch(iteration: int, objective: float, _: Floats) -> None:
            if callback is not None:
                callback(Progress("training", iteration, objective))

        best = minimise(loss, scales, float(c1), float(c2), max_iter, tol, watch)
        notes = [PSEUDO, f"{len(path) - fitness.terms:,} nodes are unlabelled or beside one that is, and were left out"]
        outcome = len(best.history) - 1, best.converged, best.reason, len(path)
        kept = tuple(notes[: 1 + (fitness.terms < len(path))]) if fitness.method == "pseudo" else ()
        return cls(
            found,
            list(index),
            replace(blank, values=best.weights),
            directed,
            FitReport(-best.loss, best.history[-1], best.history, *outcome, kept),
        )

    def field(self, graph: FeatureGraph) -> ArrayField:
        """The random field over the graph's labels, with variables 0, 1, ..."""
        tables = _Tables(_encode([graph], self._index, False), self._weights, self.directed)
        logs = tables.logs(self._weights.values)
        return ArrayField(
            AlikeVariables((tables.size,), self.labels), FactorGraph(tables.scopes, make_tables(tables.scopes, logs))
        )

    def marginals(self, graph: FeatureGraph, method: str = "exact", *, fixed: Any = None, **options: Any) -> Marginals:
        """Its `array` is nodes x labels. `fixed` gives a label for some nodes, and None for the rest."""
        return self.field(graph).marginals(None, _by_node(graph, fixed), method=method, **options)

    def decode(self, graph: FeatureGraph, method: str = "exact", *, fixed: Any = None, **options: Any) -> Assignment:
        """Its `array` has each node's label."""
        return self.field(graph).most_probable(None, _by_node(graph, fixed), method=method, **options)

    def log_likelihood(self, graph: FeatureGraph, labels: Any) -> float:
        """log P(labels | graph). A label of None is summed over."""
        return float(self.field(graph).log_evidence(_by_node(graph, labels)))


def _by_node(graph: FeatureGraph, labels: Any) -> dict[int, Any] | None:
    return None if labels is None else dict(enumerate(graph.nodes.align(as_array(labels), "labels").tolist()))
