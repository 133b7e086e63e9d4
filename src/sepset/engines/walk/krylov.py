"""The eigenvalues of largest modulus of a large sparse matrix, by Lanczos's or Arnoldi's method as ARPACK has them.

One run can miss a copy of a repeated eigenvalue, or settle on the wrong one of many near a circle. So the invariant
subspace that was found is projected out (deflation), and the search goes on until the rest holds nothing larger.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import orth
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from sepset.core.arrays import Array, Floats
from sepset.core.errors import CannotSolve

_TOLERANCE = 1e-11  # of the eigenvectors that are projected out
_DEPENDENT = 1e-8  # the relative singular value under which a vector adds nothing to the basis
_SPARE_SEARCHES = 3  # besides one for each eigenvalue
_MOST_RESTARTS = 100
_LEAST_KRYLOV_VECTORS = 40
_MOST_POWERS = 3000
_VANISHED = 1e-7  # the length at which the powers of a unit vector are taken to go to 0
_EXPLODED = 1e100
_CROWDED = "the leading eigenvalues lie too close together to be found in a chain this large"


def largest_eigenvalues(matrix: sparse.csr_array, count: int, margin: float, *, symmetric: bool) -> Array:
    """`count` eigenvalues, largest first, such that the modulus of no other exceeds the last by over `margin`."""
    basis = np.zeros((matrix.shape[0], 0))  # orthonormal, of an invariant subspace
    rng = np.random.default_rng(0)
    start = rng.standard_normal(matrix.shape[0])
    for _ in range(count + _SPARE_SEARCHES):
        _, vectors = _leading_eigenpairs(_deflated(matrix, basis), start, count, _TOLERANCE, symmetric=symmetric)
        basis = orth(np.hstack([basis, vectors.real, vectors.imag]), rcond=_DEPENDENT)
        restricted = basis.T @ (matrix @ basis)
        values = np.linalg.eigvalsh(restricted) if symmetric else np.linalg.eigvals(restricted)
        values = values[np.argsort(-np.abs(values), kind="stable")][:count]

        start = rng.standard_normal(matrix.shape[0])  # From the old one, a missed copy would be missed again.
        if len(values) < count:
            continue
        if _all_within(_deflated(matrix, basis), start, abs(values[-1]) + margin, margin, symmetric=symmetric):
            return values
    raise CannotSolve(_CROWDED)


def _deflated(matrix: sparse.csr_array, basis: Floats) -> LinearOperator:
    """The matrix on the complement of the invariant subspace that has this orthonormal basis."""

    def apply(vector: Floats) -> Floats:
        image = matrix @ vector
        return np.asarray(image - basis @ (basis.T @ image))

    return LinearOperator(matrix.shape, apply, dtype=float)


def _leading_eigenpairs(
    operator: LinearOperator, start: Floats, count: int, tolerance: float, *, symmetric: bool
) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors from one run of ARPACK."""
    find = eigsh if symmetric else eigs
    krylov_vectors = max(4 * count, _LEAST_KRYLOV_VECTORS)
    try:
        values, vectors = find(operator, count, v0=start, ncv=krylov_vectors, tol=tolerance, maxiter=_MOST_RESTARTS)
    except ArpackError:
        raise CannotSolve(_CROWDED) from None
    return values, vectors


def _all_within(operator: LinearOperator, start: Floats, radius: float, tolerance: float, *, symmetric: bool) -> bool:
    """Whether no eigenvalue has a modulus over `radius`."""
    if symmetric:
        values, _ = _leading_eigenpairs(operator, start, 1, tolerance, symmetric=True)
        return bool(abs(values[0]) <= radius)

    # If one had, the powers of operator / radius could not shrink a random vector.
    vector = start / np.linalg.norm(start)
    for _ in range(_MOST_POWERS):
        vector = operator @ vector / radius
        length = np.linalg.norm(vector)
        if length <= _VANISHED:
            return True
        if not length < _EXPLODED:
            return False
    return False
