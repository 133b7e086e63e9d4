"""Two changes to a non-negative matrix that keep its eigenvalues, and make them less sensitive to rounding."""

import numpy as np

from sepset.core.arrays import Floats, log_of

_MOST_NEWTON_STEPS = 40
_BALANCED = 1e-3  # the change in any log ratio of scales at which Newton's method stops


def without_repeats(matrix: Floats) -> Floats:
    """A smaller matrix with the same eigenvalues, less some zeros.

    States with equal rows can be merged by adding their columns, and likewise for the transpose. A chain that
    remembers its last few steps has many, and their zeros would come out as a ring of spurious values.
    """
    while True:
        rows_merged = _with_equal_rows_merged(matrix)
        merged = _with_equal_rows_merged(rows_merged.T).T
        if len(merged) == len(matrix):
            return matrix
        matrix = merged


def _with_equal_rows_merged(matrix: Floats) -> Floats:
    first_with_row: dict[bytes, int] = {}
    merged = matrix.copy()
    for state, row in enumerate(matrix):
        first = first_with_row.setdefault(row.tobytes(), state)
        if first != state:
            merged[:, first] += matrix[:, state]
    kept = list(first_with_row.values())
    return merged[np.ix_(kept, kept)]


def balanced(matrix: Floats) -> Floats:
    """D^-1 A D, for the positive diagonal D that gives it the least sum.

    Each row then sums to what its column does, so no drift is left. With u = log D the sum is convex, and its Hessian
    is a graph Laplacian. Newton's method takes a few steps of O(n^3), where balancing one row at a time would need
    some n^2 sweeps on a long queue.
    """
    diagonal = np.diag(matrix.diagonal())
    log_entries = log_of(matrix - diagonal)
    for _ in range(_MOST_NEWTON_STEPS):
        entries = np.exp(log_entries)
        step = _newton_step(entries)
        log_changes = np.where(entries > 0, step - step[:, None], 0.0)
        largest_change = np.abs(log_changes).max()
        if largest_change < _BALANCED:
            break
        # No entry grows by more than e times in a step, within which the sum is close to its quadratic model.
        log_entries = log_entries + log_changes / max(largest_change, 1.0)
    return np.asarray(np.exp(log_entries) + diagonal)


def _newton_step(entries: Floats) -> Floats:
    """The change in log D, for a matrix with no diagonal."""
    both_ways = entries + entries.T
    degrees = both_ways.sum(axis=1)
    # A Laplacian is singular, as scaling all of D changes nothing, so its diagonal is raised a little.
    laplacian = np.diag(degrees * (1 + 1e-10) + 1e-300) - both_ways
    imbalance = entries.sum(axis=1) - entries.sum(axis=0)
    return np.asarray(np.linalg.solve(laplacian, imbalance))
