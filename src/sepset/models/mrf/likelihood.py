"""The loss by which a field's tables are learned, and its gradient in the logs of their entries.

For weighted rows, with Z(row) the summed weight of all the ways to fill a row's blanks,

    loss = (total weight) log Z - sum over rows of weight x log Z(row)

Its derivative in the log of an entry is the count of that entry which the model expects, less its count in the rows,
with blanks filled by their posterior. Both come from the junction tree. Where that is too costly, the loss is the
negative log pseudo-likelihood instead.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques. MIT Press. Sections 20.3
and 20.6.1.
"""

import math

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import TooLarge
from sepset.core.threads import parallel_map
from sepset.engines.approximate.local import make_local_graph
from sepset.engines.approximate.pseudo_likelihood import pseudo_likelihood_loss
from sepset.engines.factors.graph import FactorGraph, FactorTables, Scopes, make_tables
from sepset.models.factored.evidence import NO_EVIDENCE, Evidence
from sepset.models.factored.junction import EVERY_MARGINAL, JunctionTrees

_MAX_CELLS = 3e7  # in all the junction trees of one evaluation. Past it, the default is pseudo-likelihood,
_MAX_CELLS_PER_ENTRY = 8  # unless they are only this many times the size of the tables themselves.
_COST_OF_A_PARTIAL_ROW = 1 / 4  # beside the tree with nothing observed
_LINKS_PER_BATCH = 4_000_000  # rows times links, while counting
_PSEUDO_PARTS = 8  # for threads to share. It is fixed, so that no sum depends on their number.


class Likelihood:
    """The loss on weighted (rows, V) states, with -1 for a blank, for tables with `size` entries in all.

    `method` is "likelihood" or "pseudo", and None chooses by the cost. `counts` has the weighted count of each entry in
    the rows with no blank. `terms` is how many terms the pseudo-likelihood had when it was last evaluated.
    """

    def __init__(
        self, scopes: Scopes, size: int, rows: Ints, weights: Floats, method: str | None, max_memory: float
    ) -> None:
        self._scopes = scopes
        self._rows = rows
        self._weights = weights
        self._max_memory = max_memory

        # Plans and links depend on the scopes alone, so these tables only hold a place.
        factor_count = len(scopes.offsets)
        placeholders = FactorTables(np.zeros(size), np.zeros(size), np.zeros(factor_count), np.zeros(factor_count))
        graph = FactorGraph(scopes, placeholders)
        everything = (np.ones(factor_count, bool), np.ones(len(scopes.cardinalities), bool))
        self._junction = JunctionTrees(graph, lambda wanted, forced: everything)
        self._local = make_local_graph(graph)

        is_complete = rows.min(axis=1) >= 0
        self._partial_rows = [
            (Evidence.from_row(row), weight)
            for row, weight in zip(rows[~is_complete], weights[~is_complete].tolist(), strict=True)
        ]
        if method is None:
            self.method = "likelihood" if self._is_exact_affordable() else "pseudo"
        else:
            self.method = names.choose(method, ("likelihood", "pseudo"), "method")
        self.counts = _count_entries(graph, rows[is_complete], weights[is_complete])
        self.terms = 0

    def _is_exact_affordable(self) -> bool:
        try:
            plan, _ = self._junction.plan(EVERY_MARGINAL, NO_EVIDENCE, self._max_memory)
        except TooLarge:
            return False
        cells = plan.cells.sum() * (1 + _COST_OF_A_PARTIAL_ROW * len(self._partial_rows))
        return bool(cells <= max(_MAX_CELLS, _MAX_CELLS_PER_ENTRY * len(self._local.logs)))

    def __call__(self, logs: Floats, gradient: Floats) -> float:
        """Return the loss for tables with these `logs`, end to end, and write its `gradient`."""
        gradient[:] = 0
        if self.method == "pseudo":
            return self._pseudo_loss(logs, gradient)
        return self._exact_loss(logs, gradient)

    def _exact_loss(self, logs: Floats, gradient: Floats) -> float:
        self._junction.graph = FactorGraph(self._scopes, make_tables(self._scopes, logs))
        loss = -float(np.sum(self.counts * logs))  # This is the part of the complete rows.
        # The term in log Z is that of a row of blanks, with the total weight and the opposite sign.
        for evidence, weight in [(NO_EVIDENCE, -self._weights.sum()), *self._partial_rows]:
            propagation = self._junction.run(EVERY_MARGINAL, evidence, self._max_memory)
            expected_counts = np.zeros(len(logs))
            propagation.marginals(expected_counts)
            loss -= weight * propagation.log_z
            gradient -= weight * expected_counts
        gradient -= self.counts
        return float(loss)

    def _pseudo_loss(self, logs: Floats, gradient: Floats) -> float:
        local = self._local._replace(logs=logs)
        rows_per_part = math.ceil(len(self._rows) / _PSEUDO_PARTS)

        def evaluate_part(start: int) -> tuple[float, int, Floats]:
            part = slice(start, start + rows_per_part)
            part_gradient = np.zeros(len(logs))
            loss, terms = pseudo_likelihood_loss(local, self._rows[part], self._weights[part], part_gradient)
            return loss, terms, part_gradient

        parts = parallel_map(evaluate_part, range(0, len(self._rows), rows_per_part))
        losses, term_counts, part_gradients = zip(*parts, strict=True)
        for part_gradient in part_gradients:
            gradient += part_gradient
        self.terms = sum(term_counts)
        return float(sum(losses))


def _count_entries(graph: FactorGraph, rows: Ints, weights: Floats) -> Floats:
    """Return the weighted number of complete rows that pick each entry of the tables."""
    counts = np.zeros(len(graph.tables.logs))
    batch_size = _LINKS_PER_BATCH // (len(graph.scopes.variables) + 1) + 1
    for start in range(0, len(rows), batch_size):
        batch = slice(start, start + batch_size)
        places = graph.places(rows[batch])
        counts += np.bincount(places.reshape(-1), np.repeat(weights[batch], places.shape[1]), len(counts))
    return counts
