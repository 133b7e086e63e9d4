"""Linear algebra in exact fractions."""

from fractions import Fraction

import numpy as np


def solve(matrix, vector):
    """x with matrix x = vector, by Gauss and Jordan."""
    rows = [[*map(Fraction, row), Fraction(value)] for row, value in zip(matrix, vector, strict=True)]
    for k in range(len(rows)):
        pivot = next(i for i in range(k, len(rows)) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        rows[k] = [cell / rows[k][k] for cell in rows[k]]
        for i, row in enumerate(rows):
            if i != k:
                rows[i] = [cell - row[k] * top for cell, top in zip(row, rows[k], strict=True)]
    return np.array([row[-1] for row in rows], object)


def identity(size):
    return np.eye(size, dtype=int).astype(object)


def stationary(matrix):
    equations = (matrix - identity(len(matrix))).T
    equations[-1] = 1
    return solve(equations, identity(len(matrix))[-1])


def random_chain(rng, size, density):
    """Rows of fractions whose entries span thirty orders of magnitude."""
    weights = [
        [Fraction(int(rng.integers(1, 10)), 10 ** int(rng.choice([0, 0, 5, 30]))) for _ in range(size)]
        for _ in range(size)
    ]
    kept = (rng.random((size, size)) < density) | (np.arange(size) == rng.integers(size, size=(size, 1)))
    matrix = np.array(weights, object) * kept.astype(int).astype(object)
    return matrix / matrix.sum(axis=1, keepdims=True)
