"""A stochastic matrix with its classes: what every question about a chain starts from."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, Ints
from sepset.engines.graphs.classes import CommunicatingClasses, classify, potential, reachable
from sepset.engines.walk.matrices import Matrix, row_of_each_entry, submatrix
from sepset.engines.walk.stationary import stationary_distribution

BALANCE_TOLERANCE = 1e-9  # the relative difference at which two flows of probability count as equal
_ROUNDING_OF_HEIGHTS = 1e-13  # relative to the largest, after sums along a spanning tree


class ChainStructure:
    """The facts about a stochastic matrix that many answers share. Each is worked out when first needed, and kept.

    A recurrent class is called an end, since the chain ends up in one of them.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.size = int(matrix.shape[0])

    @cached_property
    def rows(self) -> sparse.csr_array:
        """The matrix in compressed rows: the transitions out of each state."""
        return sparse.csr_array(self.matrix)

    @cached_property
    def columns(self) -> sparse.csr_array:
        """Its transpose in compressed rows: the transitions into each state."""
        return self.rows.T.tocsr()

    @cached_property
    def classes(self) -> CommunicatingClasses:
        """The communicating classes."""
        if isinstance(self.matrix, np.ndarray) and self.matrix.all():
            # With no zero there is one aperiodic class, and every state is one step from the first.
            return CommunicatingClasses(
                of=np.zeros(self.size, np.int64),
                closed=np.ones(1, bool),
                periods=np.ones(1, np.int64),
                depths=np.minimum(np.arange(self.size), 1),
            )
        return classify(self.rows)

    @property
    def is_irreducible(self) -> bool:
        """Whether there is just one class."""
        return len(self.classes.closed) == 1

    @cached_property
    def recurrent(self) -> Bools:
        """For each state, whether its class cannot be left."""
        return self.classes.closed[self.classes.of]

    @cached_property
    def ends(self) -> Ints:
        """The numbers of the recurrent classes."""
        return np.flatnonzero(self.classes.closed)

    @cached_property
    def members(self) -> list[Ints]:
        """The states of each class."""
        by_class = np.argsort(self.classes.of, kind="stable")
        sizes = np.bincount(self.classes.of)
        return np.split(by_class, np.cumsum(sizes)[:-1])

    @cached_property
    def stationary(self) -> Floats:
        """Each recurrent state's stationary probability within its own class; 0 for a transient state."""
        if self.is_irreducible and self.size > 1:
            return stationary_distribution(self.matrix)
        probabilities = self.recurrent.astype(float)
        sizes = np.bincount(self.classes.of)
        for end in self.ends[sizes[self.ends] > 1].tolist():
            inside = self.classes.of == end
            probabilities[inside] = stationary_distribution(submatrix(self.matrix, inside, inside))
        return probabilities

    def reaching(self, targets: Bools, barred: Bools | None = None) -> Bools:
        """The states from which a target can be reached, without entering a barred state."""
        return reachable(self.columns, targets, barred)

    @property
    def is_reversible(self) -> bool:
        """Whether every state is recurrent, and every class has detailed balance."""
        return bool(self.classes.closed.all() and self.in_balance.all())

    @cached_property
    def in_balance(self) -> Bools:
        """For each class, whether the transitions among its own states have detailed balance.

        This is Kolmogorov's criterion: each cycle must be as likely as its reverse. That holds if the states can be
        given heights whose differences are log P(i, j) - log P(j, i). So it needs no stationary distribution, and
        nothing underflows.
        """
        class_of = self.classes.of
        within = self._transitions_within_classes()
        balanced = np.ones(len(self.classes.closed), bool)

        one_way = (within > 0) != (within.T.tocsr() > 0)
        one_way_sources, _ = one_way.nonzero()
        balanced[class_of[one_way_sources]] = False

        # What is left has a symmetric pattern, so its entries line up with those of its transpose.
        two_way = sparse.diags_array(balanced[class_of].astype(float)) @ within
        two_way.eliminate_zeros()
        two_way.sort_indices()
        log_ratios = np.log(two_way.data) - np.log(two_way.T.tocsr().data)

        heights = potential(two_way, self.classes, log_ratios)
        sources = row_of_each_entry(two_way)
        mismatches = np.abs(heights[two_way.indices] - heights[sources] - log_ratios)
        tolerance = BALANCE_TOLERANCE + _ROUNDING_OF_HEIGHTS * np.abs(heights).max()
        balanced[class_of[sources[mismatches > tolerance]]] = False
        return balanced

    def _transitions_within_classes(self) -> sparse.csr_array:
        entries = self.rows.tocoo()
        within = self.classes.of[entries.row] == self.classes.of[entries.col]
        return sparse.csr_array((entries.data[within], (entries.row[within], entries.col[within])), entries.shape)
