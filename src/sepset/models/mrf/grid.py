"""The arrays of a field on the pixels of an image, in which each pixel is joined to its four neighbours.

It is a field of `pairs`, with an edge from each pixel to the one to its right and to the one below it. Pixels are
numbered row by row, and so are the edges: all those to the right, and then all those down. What differs from edge to
edge is given as a pair of arrays, (down, right), whose first two axes are (height - 1, width) and (height, width - 1).
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Array, Floats, are_finite, frozen
from sepset.core.errors import InputError
from sepset.core.labels import without_labels
from sepset.core.names import Name
from sepset.models.mrf.pairs import PairWeights, check_weights, potts_table, read_tables, read_unary, with_strengths

# One value for all the edges of a grid, or (down, right).
ByEdge: TypeAlias = ArrayLike | tuple[ArrayLike, ArrayLike]

SPINS = (-1, 1)

_DIRECTIONS = ("down", "right")


class Lattice(NamedTuple):
    """The shape of an image, which settles its edges."""

    height: int
    width: int

    def edge_shape(self, direction: str) -> tuple[int, int]:
        """Return the shape of an array with an entry for each edge in one of the two directions."""
        return (self.height - 1, self.width) if direction == "down" else (self.height, self.width - 1)

    def edges(self) -> tuple[Array, Array]:
        """Return the two ends of each edge, as uint32."""
        pixels = np.arange(self.height * self.width, dtype=np.uint32).reshape(self)
        tails = np.concatenate([pixels[:, :-1], pixels[:-1]], axis=None)
        heads = np.concatenate([pixels[:, 1:], pixels[1:]], axis=None)
        return frozen(tails), frozen(heads)

    def has_a_clear_square(self, side: int, pixels: Iterable[int]) -> bool:
        """Return whether, with the image tiled by whole squares of this side, some square has none of `pixels`."""
        rows = self.height // side
        columns = self.width // side
        squares = {(pixel // self.width // side, pixel % self.width // side) for pixel in pixels}
        return sum(row < rows and column < columns for row, column in squares) < rows * columns

    def joined(self, down: Array, right: Array) -> Array:
        """Return the entries for the two directions in one read-only array, whose first axis is the edge."""
        by_edge = np.concatenate([right, down], axis=None)
        return frozen(by_edge.reshape(-1, *down.shape[2:]))

    def split(self, by_edge: Array) -> tuple[Array, Array]:
        """Undo `joined`, with no copy."""
        entry_shape = by_edge.shape[1:]
        right_count = self.height * (self.width - 1)
        down = by_edge[right_count:].reshape(self.height - 1, self.width, *entry_shape)
        right = by_edge[:right_count].reshape(self.height, self.width - 1, *entry_shape)
        return down, right

    def fitted(self, part: Floats, direction: str, entry_shape: tuple[int, ...], what: str) -> Floats:
        """Return one of a user's (down, right) with an entry for each of its edges. It may be one entry for all."""
        shape = self.edge_shape(direction) + entry_shape
        if part.shape == shape:
            return part
        if part.shape == entry_shape:
            return np.broadcast_to(part, shape)
        if not part.size and 0 in shape:  # Nested lists cannot spell every empty shape.
            return np.zeros(shape)
        raise InputError(f"{self.expected(what, entry_shape)}, but the shape of {direction} is {part.shape}")

    def expected(self, what: str, entry_shape: tuple[int, ...]) -> str:
        """Say what shapes an argument may have."""
        down, right = (self.edge_shape(direction) + entry_shape for direction in _DIRECTIONS)
        single = "one table" if entry_shape else "one number"
        return (
            f"for {self.height} x {self.width} pixels, {what} must be {single}, "
            f"or (down, right) with shapes {down} and {right}"
        )


def check_grid_weights(
    log_unary: ArrayLike,
    log_pairwise: ByEdge | None,
    strength: ByEdge | None,
    states: Iterable[Name] | None,
    strength_name: str,
) -> tuple[PairWeights, Lattice, Sequence[Name] | None]:
    """Check the arguments of `MRF.grid`, in which no table stands for Potts's.

    Return copies of them, the image's shape, and the states if anything names them.
    """
    unary, order = read_unary(log_unary, states)
    if unary.ndim != 3 or not unary.size:
        raise InputError(f"log_unary must be height x width x labels, but its shape is {unary.shape}")
    height, width, label_count = unary.shape
    lattice = Lattice(height, width)

    if log_pairwise is None and strength is None:
        raise InputError("give log_pairwise, or a strength for the Potts model, or both")
    if log_pairwise is None:
        tables = potts_table(label_count)
    elif _is_two_arrays_of_tables(log_pairwise):
        tables, order = _tables_by_edge(log_pairwise, lattice, label_count, order)
    else:
        tables, order = read_tables(log_pairwise, order, "log_pairwise")
        if tables.shape != (label_count, label_count):
            by_edge = lattice.expected("it", (label_count, label_count))
            raise InputError(
                "log_unary must be height x width x labels, and log_pairwise labels x labels, "
                f"not {unary.shape} and {tables.shape}: {by_edge}"
            )
        check_weights(tables, 2, "log_pairwise", "edge")
    check_weights(unary, 1, "log_unary", "pixel")

    strengths = None
    if strength is not None:
        tables, strengths = with_strengths(tables, _strengths(strength, lattice, strength_name), strength_name)
    return PairWeights(unary.reshape(-1, label_count), *lattice.edges(), tables, strengths), lattice, order


def _is_two(given: object) -> TypeGuard[Sequence[object]]:
    return isinstance(given, (tuple, list)) and len(given) == 2


def _is_two_arrays_of_tables(given: object) -> TypeGuard[Sequence[object]]:
    """Tell (down, right) from the two rows of one table."""
    return _is_two(given) and any(map(_is_more_than_a_row, given))


def _is_more_than_a_row(part: object) -> bool:
    if isinstance(part, (tuple, list)):
        return not part or isinstance(part[0], (tuple, list)) or np.ndim(part[0]) > 0
    shape = getattr(part, "shape", ())
    return len(shape) > 1 or 0 in shape


def _tables_by_edge(
    parts: Sequence[object], lattice: Lattice, label_count: int, states: Sequence[Name] | None
) -> tuple[Floats, Sequence[Name] | None]:
    """Return a table for each edge from a user's (down, right), and the states if anything names them."""
    fitted = []
    for direction, part in zip(_DIRECTIONS, parts, strict=True):
        what = f"log_pairwise ({direction})"
        tables, states = read_tables(part, states, what)
        fitted.append(lattice.fitted(tables, direction, (label_count, label_count), "log_pairwise"))
        if tables.size:
            check_weights(tables, 2, what, "pixel")
    down, right = fitted
    checks.check_memory(down.nbytes + right.nbytes, "a table for each edge", checks.MAX_RESULT)
    if not down.size and not right.size:
        return frozen(np.zeros((label_count, label_count))), states
    return lattice.joined(down, right), states


def _strengths(strength: ByEdge, lattice: Lattice, what: str) -> Floats:
    """Return a user's one strength, or one for each edge."""
    if not _is_two(strength):
        numbers = checks.as_numbers(without_labels(strength, what), what)
        if numbers.ndim:
            raise InputError(f"{lattice.expected(what, ())}, but its shape is {numbers.shape}")
        return numbers
    down = lattice.fitted(_finite_doubles(strength[0], f"{what} (down)"), "down", (), what)
    right = lattice.fitted(_finite_doubles(strength[1], f"{what} (right)"), "right", (), what)
    return lattice.joined(down, right)


def _finite_doubles(given: object, what: str) -> Floats:
    """Check some numbers that are about to be copied, and so need no copy here."""
    if type(given) is np.ndarray and given.dtype == np.float64 and are_finite(given):
        return given
    return checks.as_numbers(without_labels(given, what), what)


def ising_tables(field: ArrayLike) -> tuple[Floats, Floats]:
    """Return `log_unary` and `log_pairwise` of the Ising model at a coupling of 1. Its labels are the `SPINS`."""
    spins = np.array(SPINS, float)
    pixels = checks.as_numbers(without_labels(field, "field"), "field", [2])
    return np.stack([spin * pixels for spin in spins], axis=-1), np.outer(spins, spins)
