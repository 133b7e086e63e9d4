"""Learning the tables of a given graph.

    P(k | j) = (n_jk + a_jk) / sum over k of the same

for counts n and a Dirichlet prior a. With blanks, n are expected counts, and EM repeats the step. That never lowers
the log-likelihood + sum a log P. An iteration costs O(rows with blanks x the cells of their junction tree).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.core.names import Name
from sepset.core.report import Callback, Progress
from sepset.engines.factors.graph import FactorTables, make_scopes, make_tables
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.cpt import MAX_CELLS, check_size
from sepset.models.bayesnet.learning.backoff import imagined_cases


class Families:
    """The layout of a graph's tables, end to end."""

    def __init__(self, cardinalities: Ints, parents: Sequence[Sequence[int]], names: Sequence[Name]) -> None:
        self.parents, self.shapes = parents, [cardinalities[[*own, v]].tolist() for v, own in enumerate(parents)]
        self.sizes = np.array(list(map(check_size, names, self.shapes)))
        check_size("all the variables together", [self.sizes.sum()] * bool(self.sizes.sum() > MAX_CELLS))
        self.scopes = make_scopes(cardinalities, [[*own, v] for v, own in enumerate(parents)])
        self._widths = np.repeat(cardinalities, self.sizes // cardinalities)

    def spread(self, by_variable: Floats | Bools) -> Floats:
        """Each variable's value in every cell of its table."""
        return np.repeat(by_variable, self.sizes).astype(float)

    def row_sums(self, cells: Floats) -> Floats:
        """In every cell, the sum of its row."""
        return np.repeat(np.add.reduceat(cells, np.cumsum(self._widths) - self._widths), self._widths)

    def normalised(self, counts: Floats, old: Floats) -> Floats:
        """A row with no counts stays as in `old`."""
        sums = self.row_sums(counts)
        return np.asarray(np.divide(counts, sums, out=old.copy(), where=sums > 1e-300))

    def split(self, cells: Floats) -> list[Floats]:
        return [
            part.reshape(shape)
            for part, shape in zip(np.split(cells, self.scopes.offsets[1:]), self.shapes, strict=True)
        ]

    def tables(self, cells: Floats) -> FactorTables:
        return make_tables(self.scopes, log_of(cells), cells)

    def backed_off(self, counts: Floats, binned: Bools) -> Floats:
        """The default prior, which leans on fewer parents. `binned` marks the variables that are numbers."""
        tables = enumerate(self.split(counts))
        return np.concatenate([imagined_cases(table, binned[self.scopes.of(v)]).reshape(-1) for v, table in tables])

    def prior(self, smoothing: float | None, prior_size: float | None) -> Floats:
        """`smoothing` in each cell; else `prior_size` over each table; else one case spread evenly over each row."""
        if smoothing is not None:
            return np.full(self.sizes.sum(), smoothing)
        return self.spread(1 / self.scopes.cardinalities if prior_size is None else prior_size / self.sizes)


class Run(NamedTuple):
    cells: Floats
    counts: Floats  # from which `cells` were made
    log_likelihood: float
    history: tuple[float, ...]
    converged: bool
    reason: str


def learn_tables(
    families: Families,
    expect: Callable[[FactorTables], tuple[float, Floats]],
    start: Floats,
    prior: Floats,
    rows: float,
    stopping: Stopping | None,
    frozen: Bools | None = None,
    callback: Callback = None,
) -> Run:
    """EM from `start`; with no `stopping`, the one step that rows without blanks need."""
    cells, history, counts = start, [], None
    held = np.zeros(len(start), bool) if frozen is None else families.spread(frozen) > 0
    while True:
        log_likelihood, expected = expect(families.tables(cells))
        history.append(log_likelihood + float(np.sum(prior * log_of(np.where(prior > 0, cells, 1.0)))))
        if callback is not None:
            callback(Progress("tables", len(history) - 1, history[-1]))
        if stopping is None and counts is not None and history[-1] > -np.inf:
            return Run(cells, counts, log_likelihood, (history[-1],), True, "no cell is blank, so counting is exact")
        if verdict := (stopping or Stopping(2, None)).verdict(history, rows, "row"):
            return Run(cells, expected if counts is None else counts, log_likelihood, tuple(history), *verdict)
        cells, counts = np.where(held, start, families.normalised(expected + prior, cells)), expected
