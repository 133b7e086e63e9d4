"""Powers of a stochastic matrix, and how fast they settle."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from sepset.core.arrays import Floats
from sepset.core.checks import check_memory
from sepset.core.errors import TooLarge

DENSE_SPECTRUM = 2000  # states
_MOST_STEPPING = 1e11  # multiply-adds


def as_dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _product(a: Any, b: Any) -> Any:
    """a @ b with its rows rescaled to sum to 1. Unchecked, their drift would double with each squaring."""
    if sparse.issparse(a):
        entries = np.minimum(sparse.csr_array(a, dtype=bool) @ np.diff(b.indptr).astype(float), b.shape[1]).sum()
        check_memory(24 * entries, "this power of the matrix", advice="Ask for a distribution instead")
        return sparse.diags_array(1 / (product := a @ b).sum(axis=1)) @ product
    return (product := a @ b) / product.sum(axis=-1, keepdims=True)


def _squares(matrix: Any) -> Iterator[Any]:
    while True:
        yield matrix
        matrix = _product(matrix, matrix)


def _apply(start: Any, matrix: Any, steps: int) -> Any:
    for bit, square in zip(reversed(f"{steps:b}"), _squares(matrix), strict=False):
        start = _product(start, square) if bit == "1" else start
    return start


def power(matrix: Any, steps: int) -> Any:
    """P^steps, dense or sparse as P is, by O(log steps) products."""
    size = matrix.shape[0]
    if sparse.issparse(matrix) and size > DENSE_SPECTRUM:
        return _apply(sparse.eye_array(size, format="csr"), matrix, steps)
    result = _apply(np.eye(size), as_dense(matrix), steps)
    return sparse.csr_array(result) if sparse.issparse(matrix) else result


def advance(law: Floats, matrix: Any, steps: int) -> Floats:
    """law P^steps, step by step or by squaring, whichever is less work."""
    size = matrix.shape[0]
    stepping = steps * (10_000 + (matrix.nnz + size if sparse.issparse(matrix) else size**2))
    if size <= 3 * DENSE_SPECTRUM and stepping > steps.bit_length() * size**3 / 30:
        return np.asarray(_apply(law, as_dense(matrix), steps))
    if stepping > _MOST_STEPPING:
        raise TooLarge(f"{steps:,} steps of a chain this large would take too long; ask for its limit instead")
    for _ in range(steps):
        law = law @ matrix
    return np.asarray(law / law.sum())


def first_step(matrix: Floats, holds: Any, product: Any = _product, doublings: int = 200) -> int | None:
    """The least n >= 1 with holds(P^n), for a test that stays true once it is; None if that is past 2^doublings."""
    squares = [matrix]
    while not holds(squares[-1]):
        if len(squares) > doublings:
            return None
        check_memory(matrix.nbytes * (len(squares) + 2), "the powers of this slowly mixing chain")
        squares.append(product(squares[-1], squares[-1]))
    steps, power = 0, None
    for bit, square in reversed(list(enumerate(squares[:-1]))):
        candidate = square if power is None else product(power, square)
        if not holds(candidate):
            steps, power = steps + 2**bit, candidate
    return steps + 1
