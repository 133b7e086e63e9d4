"""A stochastic matrix with its classes: what every question about a chain starts from."""

from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.engines.graphs.classes import CommunicatingClasses, classify, reachable
from sepset.engines.graphs.rows import CompressedRows
from sepset.engines.walk import reversibility
from sepset.engines.walk.matrices import Matrix, submatrix
from sepset.engines.walk.sampling import PathSampler
from sepset.engines.walk.stationary import stationary_distribution

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class ChainStructure:
    """The facts about a stochastic matrix that many answers share. Each is worked out when first needed, and kept.

    A recurrent class is called an end, since the chain ends up in one of them. Give `has_no_zero` if it is known.
    """

    def __init__(self, matrix: Matrix, has_no_zero: bool | None = None) -> None:
        self.matrix = matrix
        self.size: int = matrix.shape[0]
        if has_no_zero is not None:
            self._has_no_zero = has_no_zero

    @cached_property
    def outward(self) -> CompressedRows:
        """The transitions out of each state."""
        return CompressedRows.of(self.matrix)

    @cached_property
    def inward(self) -> CompressedRows:
        """The transitions into each state."""
        return self.outward.transposed()

    @cached_property
    def rows(self) -> "csr_array":
        """The matrix as SciPy's, in compressed rows."""
        return self.outward.to_scipy() if isinstance(self.matrix, np.ndarray) else self.matrix

    @cached_property
    def log_weights(self) -> Floats:
        """The logarithm of each transition of `outward`."""
        return np.log(self.outward.weights)

    @cached_property
    def sampler(self) -> PathSampler:
        """What draws paths of states."""
        return PathSampler(*self.outward)

    @cached_property
    def _has_no_zero(self) -> bool:
        return isinstance(self.matrix, np.ndarray) and bool(self.matrix.min() > 0)

    @cached_property
    def classes(self) -> CommunicatingClasses:
        """The communicating classes."""
        if self._has_no_zero:
            # With no zero there is one aperiodic class, and every state is one step from the first.
            return CommunicatingClasses(
                of=np.zeros(self.size, np.int64),
                closed=np.ones(1, bool),
                periods=np.ones(1, np.int64),
                depths=np.minimum(np.arange(self.size), 1),
            )
        return classify(self.outward)

    @property
    def is_irreducible(self) -> bool:
        """Whether there is just one class."""
        return self._has_no_zero or len(self.classes.closed) == 1

    @cached_property
    def recurrent(self) -> Bools:
        """For each state, whether its class cannot be left."""
        return self.classes.closed[self.classes.of]

    @cached_property
    def ends(self) -> Ints:
        """The numbers of the recurrent classes."""
        return self.classes.closed.nonzero()[0]

    @cached_property
    def by_class(self) -> tuple[Ints, Ints]:
        """The states, class by class; and where each class starts among them, and then their number."""
        if self.is_irreducible:
            return np.arange(self.size), np.array([0, self.size])
        return self.classes.of.argsort(kind="stable"), offsets_of(np.bincount(self.classes.of))

    @cached_property
    def members(self) -> list[Ints]:
        """The states of each class."""
        states, offsets = self.by_class
        return [states[start:stop] for start, stop in pairwise(offsets.tolist())]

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
        if self._has_no_zero:
            if not np.count_nonzero(targets):
                return targets.copy()
            return np.ones(self.size, bool) if barred is None else targets | ~barred
        return reachable(self.inward, targets, barred)

    @property
    def is_reversible(self) -> bool:
        """Whether every state is recurrent, and every class has detailed balance."""
        return bool(self.classes.closed.all() and self.in_balance.all())

    @cached_property
    def in_balance(self) -> Bools:
        """For each class, whether the transitions among its own states have detailed balance."""
        return reversibility.in_balance(self.outward, self.classes)
