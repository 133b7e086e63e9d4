"""The transitions that exist among some states, for a matrix in which most are ruled out."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.errors import TooLarge
from sepset.engines.trellis.slots import Slots, slots_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DENSE_STATES = 4096


class Links:
    """L pairs of states, sorted by source and then by target, with none repeated.

    A sparse matrix is one of these with a value for each link. A learner keeps one for as long as only the values
    change, so that what follows from the pattern is worked out once.
    """

    def __init__(self, first_link: Ints, targets: Ints) -> None:
        self.first_link = first_link  # (K + 1,): where the links out of each state start
        self.targets = targets  # (L,)
        self.states = len(first_link) - 1
        self.sources = np.repeat(np.arange(self.states), np.diff(first_link))  # (L,)

    @classmethod
    def of_mask(cls, exists: Bools) -> Self:
        """The true entries of a (K, K) matrix."""
        sources, targets = np.divmod(np.flatnonzero(exists), len(exists))
        return cls(offsets_of(np.bincount(sources, minlength=len(exists))), targets)

    @classmethod
    def of_csr(cls, matrix: "csr_array") -> Self:
        """The stored entries of a SciPy matrix, whose indices are sorted and not repeated."""
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))

    def __repr__(self) -> str:
        return f"Links({self.first_link!r}, {self.targets!r})"

    def __len__(self) -> int:
        return len(self.targets)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.first_link, self.targets)

    def values_in(self, matrix: Floats) -> Floats:
        """The entry of a (K, K) matrix at each link."""
        return matrix[self.sources, self.targets]

    def matrix_of(self, values: Floats, elsewhere: float) -> Floats:
        """The (K, K) matrix with a value at each link. Refuses one that is too large to hold."""
        if self.states > MAX_DENSE_STATES:
            raise TooLarge(
                f"this needs the transitions as a dense matrix, for which {self.states:,} states are too many; "
                f"the limit is {MAX_DENSE_STATES:,}"
            )
        matrix = np.full((self.states, self.states), elsewhere)
        matrix[self.sources, self.targets] = values
        return matrix

    def row_sums(self, values: Floats) -> Floats:
        """For each link, the sum of the values of the links out of its source."""
        return np.asarray(np.bincount(self.sources, values, self.states), float)[self.sources]

    def row_maxima(self, values: Floats) -> Floats:
        """For each link, the largest value of the links out of its source. Every state must have a link."""
        return np.maximum.reduceat(values, self.first_link[:-1])[self.sources]

    def largest_links(self, values: Floats) -> Ints:
        """The first link out of each state that has the largest value: (K,)."""
        largest = np.flatnonzero(values == self.row_maxima(values))
        return largest[np.searchsorted(largest, self.first_link[:-1])]

    def find(self, sources: Ints, targets: Ints) -> Ints:
        """The number of the link between each pair of states; -1 where there is none. Cost: log L for each."""
        wanted = sources * self.states + targets
        places = np.searchsorted(self._keys, wanted)
        return np.where(self._keys[places] == wanted, places, -1)

    @cached_property
    def by_target(self) -> tuple[Ints, Ints]:
        """The links in order of target and then of source; and where those into each state start: (K + 1,)."""
        return np.argsort(self.targets, kind="stable"), offsets_of(np.bincount(self.targets, minlength=self.states))

    @cached_property
    def slots_in(self) -> Slots:
        """How the links into each state lie across the vector lanes."""
        return slots_of(self.targets, self.sources, self.states)

    @cached_property
    def slots_out(self) -> Slots:
        """How the links out of each state lie across the vector lanes."""
        return slots_of(self.sources, self.targets, self.states)

    @cached_property
    def _keys(self) -> Ints:
        """Each link's place in a (K, K) matrix, and then one past all places, at which any search can end."""
        return np.append(self.sources * self.states + self.targets, self.states**2)
