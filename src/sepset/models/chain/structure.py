"""A stochastic matrix with its classes: what every question about a chain starts from."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, Ints
from sepset.engines.graphs.classes import CommunicatingClasses, classify, potential, reachable
from sepset.engines.walk.solve import part, stationary_law

BALANCE_TOLERANCE = 1e-9  # the relative difference at which two flows count as equal


class Structure:
    """`matrix` is dense, or in compressed rows. Each fact is worked out when it is first needed, and kept."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.size = matrix, int(matrix.shape[0])

    @cached_property
    def rows(self) -> Any:
        return sparse.csr_array(self.matrix)

    @cached_property
    def columns(self) -> Any:
        return self.rows.T.tocsr()

    @cached_property
    def classes(self) -> CommunicatingClasses:
        if not sparse.issparse(self.matrix) and self.matrix.all():
            depths = np.minimum(np.arange(self.size), 1)
            return CommunicatingClasses(np.zeros(self.size, np.int64), np.ones(1, bool), np.ones(1, np.int64), depths)
        return classify(self.rows)

    @cached_property
    def recurrent(self) -> Bools:
        return self.classes.closed[self.classes.of]

    @cached_property
    def ends(self) -> Ints:
        """The numbers of the recurrent classes."""
        return np.flatnonzero(self.classes.closed)

    @cached_property
    def members(self) -> list[Ints]:
        """The states of each class."""
        return np.split(np.argsort(self.classes.of, kind="stable"), np.cumsum(np.bincount(self.classes.of))[:-1])

    @cached_property
    def laws(self) -> Floats:
        """Each recurrent state's stationary probability within its own class; 0 for a transient one."""
        if len(self.classes.closed) == 1:
            return stationary_law(self.matrix) if self.size > 1 else np.ones(1)
        laws = self.recurrent.astype(float)
        for end in self.ends[np.bincount(self.classes.of)[self.ends] > 1].tolist():
            inside = self.classes.of == end
            laws[inside] = stationary_law(part(self.matrix, inside, inside))
        return laws

    def reaching(self, targets: Bools, barred: Bools | None = None) -> Bools:
        """The states from which a target can be reached, without entering a barred state."""
        return reachable(self.columns, targets, barred)

    @cached_property
    def in_balance(self) -> Bools:
        """For each class, whether the transitions among its own states have detailed balance.

        This is Kolmogorov's test, in logs, so that it needs no stationary distribution and nothing underflows.
        """
        of = self.classes.of
        entries = self.rows.tocoo()
        within = of[entries.row] == of[entries.col]
        forward = sparse.csr_array((entries.data[within], (entries.row[within], entries.col[within])), entries.shape)
        backward = forward.T.tocsr()

        balanced = np.ones(len(self.classes.closed), bool)
        one_way = (forward > 0) != (backward > 0)
        balanced[of[one_way.nonzero()[0]]] = False
        two_way = sparse.diags_array(balanced[of].astype(float)) @ forward
        two_way.eliminate_zeros()
        two_way.sort_indices()

        log_ratios = np.log(two_way.data) - np.log(two_way.T.tocsr().data)
        heights = potential(two_way, self.classes, log_ratios)
        sources = np.repeat(np.arange(self.size), np.diff(two_way.indptr))
        mismatches = np.abs(heights[two_way.indices] - heights[sources] - log_ratios)
        balanced[of[sources[mismatches > BALANCE_TOLERANCE + 1e-13 * np.abs(heights).max()]]] = False
        return balanced

    @property
    def is_reversible(self) -> bool:
        return bool(self.classes.closed.all() and self.in_balance.all())
