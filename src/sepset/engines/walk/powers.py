"""Powers of a stochastic matrix by repeated squaring, and the first power that passes a test."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sepset.core.arrays import Floats
from sepset.core.checks import check_memory
from sepset.core.errors import TooLarge
from sepset.engines.walk.matrices import Matrix, as_dense

MOST_DENSE_STATES = 2000  # for work of order n^3 that is done many times over: powers and eigenvalues

_MOST_SQUARED_STATES = 3 * MOST_DENSE_STATES  # when squaring saves work
_MOST_STEPPING_WORK = 1e11  # multiply-adds
_WORK_OF_A_CALL = 10_000  # the multiply-adds that one call from Python is worth
_MATRIX_PRODUCT_SPEEDUP = 30  # of a multiply-add in a product of matrices, over one in a product with a vector
_MOST_DOUBLINGS = 200  # 2^200 is about 1e60


def power(matrix: Matrix, steps: int) -> Matrix:
    """P^steps, dense or sparse as P is, by O(log steps) products."""
    size = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        return _times_power(np.eye(size), matrix, steps)
    if size > MOST_DENSE_STATES:
        return _times_power(sparse.eye_array(size, format="csr"), matrix, steps)
    return sparse.csr_array(_times_power(np.eye(size), as_dense(matrix), steps))


def advance(distribution: Floats, matrix: Matrix, steps: int) -> Floats:
    """The distribution times P^steps, step by step or by squaring, whichever is less work."""
    size = matrix.shape[0]
    work_of_a_step = size**2 if isinstance(matrix, np.ndarray) else matrix.nnz + size
    stepping_work = steps * (_WORK_OF_A_CALL + work_of_a_step)
    squaring_work = steps.bit_length() * size**3 / _MATRIX_PRODUCT_SPEEDUP
    if size <= _MOST_SQUARED_STATES and stepping_work > squaring_work:
        return np.asarray(_times_power(distribution, as_dense(matrix), steps))
    if stepping_work > _MOST_STEPPING_WORK:
        raise TooLarge(f"{steps:,} steps of a chain this large would take too long; ask for its limit instead")
    for _ in range(steps):
        distribution = distribution @ matrix
    return np.asarray(distribution / distribution.sum())


def _times_power(start: Matrix, matrix: Matrix, steps: int) -> Matrix:
    """start P^steps, with a factor P^(2^bit) for each bit that is set in `steps`."""
    result = start
    square = matrix
    for bit in range(steps.bit_length()):
        if bit > 0:
            square = stochastic_product(square, square)
        if steps >> bit & 1:
            result = stochastic_product(result, square)
    return result


def stochastic_product(first: Matrix, second: Matrix) -> Matrix:
    """The product, with its rows rescaled to sum to 1. Unchecked, their drift would double with each squaring."""
    if sparse.issparse(first):
        return _sparse_stochastic_product(first, second)
    product = first @ second
    return product / product.sum(axis=-1, keepdims=True)


def _sparse_stochastic_product(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    terms_by_row = sparse.csr_array(first, dtype=bool) @ np.diff(second.indptr).astype(float)
    most_entries = np.minimum(terms_by_row, second.shape[1]).sum()
    check_memory(24 * most_entries, "this power of the matrix", advice="Ask for a distribution instead")
    product = first @ second
    return sparse.diags_array(1 / product.sum(axis=1)) @ product


def first_power_that(
    holds: Callable[[Floats], bool],
    matrix: Floats,
    product: Callable[[Floats, Floats], Floats] = stochastic_product,
) -> int | None:
    """The least n >= 1 with holds(P^n), for a test that stays true once it is; None if n is past 1e60.

    It squares until the test holds, and then bisects. Cost: O(log n) products.
    """
    squares = [matrix]
    while not holds(squares[-1]):
        if len(squares) > _MOST_DOUBLINGS:
            return None
        check_memory(matrix.nbytes * (len(squares) + 2), "the powers of this slowly mixing chain")
        squares.append(product(squares[-1], squares[-1]))

    # Build up the greatest power that fails the test, from its highest bit down.
    failing_steps = 0
    failing_power = None
    for bit in reversed(range(len(squares) - 1)):
        candidate = squares[bit] if failing_power is None else product(failing_power, squares[bit])
        if not holds(candidate):
            failing_steps += 1 << bit
            failing_power = candidate
    return failing_steps + 1
