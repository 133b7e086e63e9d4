"""The arrays of a field on the pixels of an image, in which each pixel is joined to its four neighbours.

    log weight(x) = sum over pixels i of log_unary[i, x_i] + sum over neighbours i, j of log_pairwise[x_i, x_j]

where j is to the right of i or below it. Pixels are numbered row by row.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.labels import labelled, labelled_matrix, without_labels
from sepset.core.names import Name
from sepset.core.objects import as_doubles
from sepset.engines.approximate.graph_cuts import PairwiseField
from sepset.engines.factors.graph import FactorGraph, make_tables, pairwise_scopes
from sepset.models.factored.variables import Variables
from sepset.models.mrf.factor import check_logs

SPINS = (-1, 1)


class _RepeatedStates(Sequence[Sequence[Name]]):
    """One list of states, `count` times over, in constant memory."""

    def __init__(self, states: Sequence[Name], count: int) -> None:
        self._states = states
        self._count = count

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Sequence[Name]: ...

    @overload
    def __getitem__(self, index: slice) -> "_RepeatedStates": ...

    def __getitem__(self, index: int | slice) -> "Sequence[Name] | _RepeatedStates":
        if isinstance(index, slice):
            return _RepeatedStates(self._states, len(range(self._count)[index]))
        if not -self._count <= index < self._count:
            raise IndexError(index)
        return self._states


class AlikeVariables(Variables):
    """Variables 0, 1, ... that all have the same states, laid out in an array of `shape`.

    An index into that array names one too: as a tuple, or as text such as "2:3".
    """

    def __init__(self, shape: tuple[int, ...], states: Sequence[Name]) -> None:
        count = math.prod(shape)
        super().__init__(range(count), _RepeatedStates(states, count))
        self._shape = shape

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an array with an entry for each variable."""
        return self._shape

    @cached_property
    def cardinalities(self) -> Ints:
        """The number of states of each variable."""
        return np.full(len(self), len(self.states[0]))

    def find(self, name: object) -> int | None:
        """Return the number of the variable with this number or index, or None."""
        index: tuple[object, ...]
        if isinstance(name, str):
            index = tuple(int(part) if part.strip().isdecimal() else None for part in name.split(":"))
        elif isinstance(name, tuple):
            index = name
        else:
            index = (name,)
        shape = self.shape if len(index) > 1 else (len(self),)
        if len(index) != len(shape):
            return None
        number = 0
        for coordinate, length in zip(index, shape, strict=True):
            if not isinstance(coordinate, int | np.integer) or not 0 <= coordinate < length:
                return None
            number = number * length + int(coordinate)
        return number

    def positions(self, given: object) -> list[int]:
        """Return the numbers of one variable or of several. In an image, a tuple is one pixel and not several."""
        is_one_index = isinstance(given, tuple) and len(self.shape) > 1
        return super().positions([given] if is_one_index else given)

    def state_array(self, assignment: Ints) -> Array:
        """Return the name of each variable's state in one assignment, as an array of the variables' `shape`."""
        return names.decode(assignment, self.states[0]).reshape(self.shape)


class GridWeights(NamedTuple):
    """The two tables of a grid."""

    log_unary: Floats  # (height, width, labels)
    log_pairwise: Floats  # (labels, labels)

    def edges(self) -> tuple[Array, Array]:
        """Return the two ends of each edge, as uint32: all the edges to the right, and then all those down."""
        height, width, _ = self.log_unary.shape
        pixels = np.arange(height * width, dtype=np.uint32).reshape(height, width)
        tails = np.append(pixels[:, :-1], pixels[:-1])
        heads = np.append(pixels[:, 1:], pixels[1:])
        return tails, heads

    def pairwise_field(self) -> PairwiseField:
        """Return the grid as graph cuts take it."""
        label_count = len(self.log_pairwise)
        tails, heads = self.edges()
        # The tables are copied, as Numba would compile the kernels again for read-only arrays.
        return PairwiseField(
            unary=self.log_unary.reshape(-1, label_count).copy(),
            tails=tails,
            heads=heads,
            offsets=np.zeros(1, np.int64),
            strides=np.array([[label_count, 1]]),
            logs=self.log_pairwise.reshape(-1).copy(),
        )

    def factor_graph(self) -> FactorGraph:
        """Return a factor for each pixel and then for each edge. The edges share one table."""
        height, width, label_count = self.log_unary.shape
        edges = np.column_stack(self.edges())
        scopes = pairwise_scopes(height * width, label_count, edges, shared=True)
        logs = np.append(self.log_unary, self.log_pairwise if len(edges) else [])
        return FactorGraph(scopes, make_tables(scopes, logs))


def in_label_order(
    log_unary: ArrayLike, log_pairwise: object, states: Iterable[Name] | None
) -> tuple[ArrayLike, ArrayLike, Sequence[Name] | None]:
    """Return a user's two tables with no labels, both in the order of the states; and those, if anything names them."""
    order: Sequence[Name] | None = None if states is None else list(states)
    unary = labelled(log_unary, "log_unary")
    if unary is not None and unary.axes:
        if order is None:
            order = unary.axes[-1].names("state")
        else:
            unary = unary.arranged(-1, order, "the labels along the last axis of log_unary")
        log_unary = unary.cells
    pairwise, pairwise_order = labelled_matrix(log_pairwise, order, "log_pairwise", absent=None)
    return log_unary, pairwise, pairwise_order if order is None else order


def check_grid_weights(log_unary: ArrayLike, log_pairwise: ArrayLike) -> GridWeights:
    """Return read-only copies of a user's two tables, if they fit each other and leave some assignment a weight."""
    unary = as_doubles(log_unary, "log_unary")
    pairwise = as_doubles(log_pairwise, "log_pairwise")
    if unary.ndim != 3 or not unary.size or pairwise.shape != (unary.shape[2], unary.shape[2]):
        raise InputError(
            "log_unary must be height x width x labels, and log_pairwise labels x labels, "
            f"not {unary.shape} and {pairwise.shape}"
        )
    weights = GridWeights(check_logs(unary, unary, "log_unary"), check_logs(pairwise, pairwise, "log_pairwise"))
    if unary.min() == -np.inf:
        pixels_with_no_label = np.argwhere(unary.max(axis=2) == -np.inf)
        if len(pixels_with_no_label):
            pixel = pixels_with_no_label[0].tolist()
            raise InputError(f"log_unary is all zeros at pixel {pixel}, so no assignment has any weight")
    if pairwise.max() == -np.inf:
        raise InputError("log_pairwise is all zeros, so no assignment has any weight")
    return weights


def ising_weights(field: ArrayLike, coupling: float) -> GridWeights:
    """Return the tables of the Ising model, whose labels are the `SPINS`."""
    spins = np.array(SPINS, float)
    log_pairwise = checks.as_numbers(coupling, "coupling", [0]) * np.outer(spins, spins)
    log_unary = checks.as_numbers(without_labels(field, "field"), "field", [2])[:, :, None] * spins
    return GridWeights(log_unary, log_pairwise)


def potts_weights(log_unary: ArrayLike, strength: float) -> GridWeights:
    """Return the tables of the Potts model: 0 for neighbours that agree, and -`strength` for those that differ."""
    unary = as_doubles(log_unary, "log_unary")
    if unary.ndim != 3:
        raise InputError(f"log_unary must be height x width x labels, but its shape is {unary.shape}")
    label_count = unary.shape[2]
    return GridWeights(unary, checks.as_numbers(strength, "strength", [0]) * (np.eye(label_count) - 1))
