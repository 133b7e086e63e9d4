"""The leading eigenvalues of a stochastic matrix, each with an estimate of its error.

A walk with a drift has a matrix so far from normal that a plain eigenvalue routine returns its own rounding: a queue
of 400 states, whose spectrum is real, gets a ring of complex values. So the work goes in three steps.

1. In the order of its classes the matrix is block triangular, and its spectrum is that of the diagonal blocks.
2. A block B with detailed balance is similar to the symmetric sqrt(B * B'), whose eigenvalues rounding cannot hurt.
3. Any other block is solved twice, the second time with a disturbance far larger than rounding. How far an eigenvalue
   moves is its error. If that is too large, the block is simplified, scaled as near to normal as it can be, and solved
   again.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.checks import check_memory
from sepset.core.errors import CannotSolve
from sepset.engines.graphs.classes import CommunicatingClasses
from sepset.engines.walk.balancing import balanced, without_repeats
from sepset.engines.walk.powers import DENSE_SPECTRUM

ACCURACY = 1e-6  # the largest error of an eigenvalue that is reported
_ROUNDING = 1e-15
_DISTURBANCE = 2e-14
_ITERATED_ERROR = 1e-12
_SPARE_SEARCHES = 3
_MOST_POWERS = 3000
_CROWDED = "the leading eigenvalues lie too close together to be found in a chain this large"


class Spectrum(NamedTuple):
    values: Array
    errors: Floats

    def sorted(self) -> "Spectrum":
        """By falling modulus, then by falling real part, then by falling imaginary part."""
        keys = [-self.values.imag, -self.values.real.round(12), -np.abs(self.values).round(12)]
        order = np.lexsort(keys)
        return Spectrum(self.values[order], self.errors[order])

    def trusted(self, most: int) -> int:
        """How many of the first `most` sorted values are accurate, and cannot be overtaken by a later one."""
        moduli = np.abs(self.values)
        greatest_from_here = np.maximum.accumulate((moduli + self.errors)[::-1])[::-1]
        sure = (self.errors <= ACCURACY) & (greatest_from_here <= moduli + 2 * ACCURACY)
        return int(np.logical_and.accumulate(sure[:most]).sum())


def leading_spectrum(
    matrix: sparse.csr_array, classes: CommunicatingClasses, in_balance: Bools, count: int
) -> Spectrum:
    """Sorted eigenvalues, among which are the `count` of largest modulus.

    `in_balance` says which classes have detailed balance among their own states. Cost: O(n^3) for a class of up to
    2,000 states, and some thousands of products with a larger one.
    """
    closed_periods = classes.periods[classes.closed]
    if closed_periods.sum() >= count:
        return _roots_of_unity(closed_periods.tolist()).sorted()

    sizes = np.bincount(classes.of)
    alone = sizes[classes.of] == 1
    parts = [Spectrum(matrix.diagonal()[alone], np.zeros(alone.sum()))]
    by_class = np.argsort(classes.of, kind="stable")
    ordered = matrix[by_class][:, by_class]
    ends = np.cumsum(sizes)
    for number in np.flatnonzero(sizes > 1).tolist():
        members = slice(ends[number] - sizes[number], ends[number])
        block = ordered[members, members]
        if in_balance[number]:
            parts.append(_symmetric_spectrum(block.sqrt().multiply(block.T.sqrt()).tocsr(), count))
        else:
            parts.append(_general_spectrum(block, count))
    values = np.concatenate([part.values for part in parts])
    errors = np.concatenate([part.errors for part in parts])
    return Spectrum(values, errors).sorted()


def _roots_of_unity(periods: list[int]) -> Spectrum:
    """A closed class of period d has the d-th roots of 1 as eigenvalues, and nothing else has modulus 1."""
    values = np.concatenate([np.exp(2j * np.pi * np.arange(period) / period) for period in periods])
    return Spectrum(values.round(15), np.zeros(len(values)))


def _is_small(block: sparse.csr_array, count: int) -> bool:
    size = block.shape[0]
    if size > DENSE_SPECTRUM and count < size // 8:
        return False
    check_memory(48 * size**2, f"{count:,} eigenvalues of {size:,} states")
    return True


def _symmetric_spectrum(block: sparse.csr_array, count: int) -> Spectrum:
    if _is_small(block, count):
        values = np.linalg.eigvalsh(block.toarray())
        return Spectrum(values, np.full(len(values), _ROUNDING))
    if (on_a_line := _tridiagonal_extremes(block, count)) is not None:
        return Spectrum(on_a_line, np.full(len(on_a_line), _ROUNDING))
    values = _iterated(block, count, symmetric=True)
    return Spectrum(values, np.full(len(values), _ITERATED_ERROR))


def _tridiagonal_extremes(block: sparse.csr_array, count: int) -> Floats | None:
    """The `count` lowest and highest eigenvalues, by bisection, if the states lie on a line in some order.

    Those of a long queue lie too close together for iteration.
    """
    from scipy.linalg import eigvalsh_tridiagonal
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(block, symmetric_mode=True)
    line = block[order][:, order].tocoo()
    if np.abs(line.row - line.col).max() > 1:
        return None
    size = len(order)
    ranges = [(0, count - 1), (size - count, size - 1)]
    return np.concatenate([eigvalsh_tridiagonal(line.diagonal(), line.diagonal(1), "i", each) for each in ranges])


def _general_spectrum(block: sparse.csr_array, count: int) -> Spectrum:
    if not _is_small(block, count):
        values = _iterated(block, count, symmetric=False)
        again = _iterated(block.T.tocsr(), count, symmetric=False)
        return Spectrum(values, _distances(values, again) + _ITERATED_ERROR)

    dense = block.toarray()
    wanted = min(count, len(dense))
    plain = _disturbed_spectrum(dense).sorted()
    if plain.errors[:wanted].max() < 1e-10 and plain.trusted(wanted) == wanted:
        return plain
    core = without_repeats(dense)
    scaled = _disturbed_spectrum(balanced(core))
    zeros = (0, len(dense) - len(core))
    scaled = Spectrum(np.pad(scaled.values, zeros), np.pad(scaled.errors, zeros)).sorted()
    return scaled if scaled.trusted(wanted) >= plain.trusted(wanted) else plain


def _disturbed_spectrum(matrix: Floats) -> Spectrum:
    values = np.linalg.eigvals(matrix)
    noise = np.random.default_rng(0).standard_normal(matrix.shape)
    disturbed = np.linalg.eigvals(matrix + _DISTURBANCE * noise)
    return Spectrum(values, _distances(values, disturbed) + _ROUNDING)


def _distances(values: Array, others: Array) -> Floats:
    """How far each value is from the nearest of the others, or its modulus from the one of the same rank."""
    to_nearest = np.abs(values[:, None] - others).min(axis=1)
    to_conjugate = np.abs(values[:, None] - others.conj()).min(axis=1)
    ranks = np.argsort(np.argsort(np.abs(values)))
    by_rank = np.abs(np.abs(values) - np.sort(np.abs(others))[ranks])
    return np.asarray(np.maximum(np.minimum(to_nearest, to_conjugate), by_rank))


def _iterated(block: sparse.csr_array, count: int, symmetric: bool) -> Array:
    """The `count` eigenvalues of largest modulus, by Lanczos's or Arnoldi's method.

    One run can miss a copy of a repeated eigenvalue, or settle on the wrong one of many near a circle. So what was
    found is projected out, and the search goes on until the rest holds nothing larger.
    """
    from scipy.linalg import orth

    found = np.zeros((block.shape[0], 0))  # an orthonormal basis of an invariant subspace
    rng = np.random.default_rng(0)
    start = rng.standard_normal(block.shape[0])
    for _ in range(count + _SPARE_SEARCHES):
        vectors = _leading_eigenpairs(_deflated(block, found), start, count, symmetric, tolerance=1e-11)[1]
        found = orth(np.hstack([found, vectors.real, vectors.imag]), rcond=1e-8)
        restricted = found.T @ (block @ found)
        values = np.linalg.eigvalsh(restricted) if symmetric else np.linalg.eigvals(restricted)
        values = values[np.argsort(-np.abs(values), kind="stable")][:count]
        start = rng.standard_normal(block.shape[0])  # From the old one, a missed copy would be missed again.
        if len(values) == count and _all_under(_deflated(block, found), start, abs(values[-1]) + ACCURACY, symmetric):
            return values
    raise CannotSolve(_CROWDED)


def _deflated(block: sparse.csr_array, excluded: Floats) -> LinearOperator:
    """The block on the complement of an invariant subspace, which has the orthonormal basis `excluded`."""

    def apply(vector: Floats) -> Floats:
        moved = block @ vector
        return np.asarray(moved - excluded @ (excluded.T @ moved))

    return LinearOperator(block.shape, apply, dtype=float)


def _leading_eigenpairs(
    operator: LinearOperator, start: Floats, count: int, symmetric: bool, tolerance: float
) -> tuple[Array, Array]:
    find = eigsh if symmetric else eigs
    try:
        values, vectors = find(operator, count, v0=start, ncv=max(4 * count, 40), tol=tolerance, maxiter=100)
    except ArpackError:
        raise CannotSolve(_CROWDED) from None
    return values, vectors


def _all_under(operator: LinearOperator, start: Floats, modulus: float, symmetric: bool) -> bool:
    """Whether every eigenvalue is smaller. If one were not, powers of operator / modulus could not shrink a vector."""
    if symmetric:
        return bool(abs(_leading_eigenpairs(operator, start, 1, symmetric, ACCURACY)[0][0]) <= modulus)
    vector = start / np.linalg.norm(start)
    for _ in range(_MOST_POWERS):
        vector = operator @ vector / modulus
        length = np.linalg.norm(vector)
        if not 1e-7 < length < 1e100:
            return bool(length <= 1e-7)
    return False
