"""Solving (D - W) x = b by iteration, with a proof of each entry's relative error.

This is iterative refinement. Each round solves for a correction in units of the current x, so that small entries
count as much as large ones. The inner solver is BiCGSTAB, preconditioned by a symmetric Gauss-Seidel sweep.

The inverse of D - W has no negative entry. So if some u has (D - W) u >= |residual|, then u bounds the error. One
more rough solve finds such a u, and it is checked with an allowance for rounding.

H. A. van der Vorst, "Bi-CGSTAB: a fast and smoothly converging variant of Bi-CG for the solution of nonsymmetric
linear systems", SIAM Journal on Scientific and Statistical Computing 13(2), 1992, 631-644.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, bicgstab

from sepset.core.arrays import UNIT_ROUNDOFF, Floats, Ints
from sepset.core.jit import kernel
from sepset.engines.graphs.classes import reachable
from sepset.engines.graphs.rows import CompressedRows
from sepset.engines.walk.matrices import row_of_each_entry

_SMALLEST_UNIT = 1e-270  # Entries below this are held to it in absolute terms.
_MOST_ROUNDS = 60
_MOST_ITERATIONS = 3000  # of BiCGSTAB, in one round
_TIGHTEST_TOLERANCE = 1e-9  # of BiCGSTAB, relative to the round's residual
_LOOSEST_TOLERANCE = 1e-3
_MOST_RESIDUAL_LEFT = 0.05  # An inner solve that leaves a larger share of its residual has failed.
_ROUNDINGS_IN_SCALING = 6  # for a row, besides one for each of its entries


def iterate(transitions: sparse.csr_array, diagonal: Floats, b: Floats) -> tuple[Floats, float]:
    """x, and a bound on the relative error of its entries. The bound is infinite if none could be proved.

    `transitions` is W, with no diagonal, and `diagonal` is D.
    """
    x = np.zeros(len(b))
    # An entry of 0 has no relative error to speak of, so graph search settles those first.
    positive = reachable(CompressedRows.of(transitions.T.tocsr()), b > 0)
    if not positive.any():
        return x, 0.0
    among_positive = transitions[positive][:, positive]
    among_positive.sort_indices()
    x[positive], error = _refine(among_positive, diagonal[positive], b[positive])
    return x, error


def _refine(transitions: sparse.csr_array, diagonal: Floats, b: Floats) -> tuple[Floats, float]:
    """`iterate`, for a system whose solution is positive."""
    x = np.zeros(len(b))
    units = np.full(len(b), (b / diagonal).max())
    last_residual = np.inf
    for _ in range(_MOST_ROUNDS):
        system = _RescaledSystem(transitions, diagonal, units)
        residual = b / diagonal / units - system.apply(x / units)
        noise = system.rounding(x / units)

        sizes_are_known = ((x >= units / 2) | (units == _SMALLEST_UNIT)).all()
        if sizes_are_known:
            largest_residual = np.abs(residual).max()
            only_noise_is_left = (np.abs(residual) <= noise + UNIT_ROUNDOFF).all()
            stalled = largest_residual > last_residual / 4
            if only_noise_is_left or stalled:
                return x, _error_bound(system, np.abs(residual) + noise)
            last_residual = largest_residual
            tolerance = _tolerance_to_reach(noise, residual)
        else:
            last_residual = np.inf
            tolerance = _TIGHTEST_TOLERANCE

        correction = system.solve(residual, tolerance)
        if correction is None:
            break
        x = np.maximum(x + units * correction, 0)
        # An entry that is lost in this round's error is looked at more closely in the next.
        error_of_round = units * max(1e-7 * np.abs(correction).max(), 1e-10)
        units = np.maximum(np.maximum(x, error_of_round), _SMALLEST_UNIT)
    return x, np.inf


def _tolerance_to_reach(noise: Floats, residual: Floats) -> float:
    """The tolerance that takes the residual to a thirtieth of the rounding noise. Any more work would be wasted."""
    ratio = np.linalg.norm(noise) / (np.linalg.norm(residual) + 1e-300)
    return float(np.clip(ratio / 30, _TIGHTEST_TOLERANCE, _LOOSEST_TOLERANCE))


def _error_bound(system: "_RescaledSystem", residual: Floats) -> float:
    """A bound on the relative error of a solution whose residual is at most `residual`; infinite if none is proved."""
    # With the mean added, no entry is so small that a rough solve could miss it.
    target = residual + residual.mean()
    u = system.solve(target, 0.1 / np.sqrt(len(target)))
    if u is None:
        return np.inf
    share_covered = ((system.apply(u) - system.rounding(u)) / target).min()
    if share_covered > 0 and u.min() > 0:
        # The error is at most u / share_covered units, and each entry of x is at least half a unit.
        return float(2 * u.max() / share_covered)
    return np.inf


class _RescaledSystem:
    """I - D^-1 W, for the unknowns u = x / units."""

    def __init__(self, transitions: sparse.csr_array, diagonal: Floats, units: Floats) -> None:
        rows = row_of_each_entry(transitions)
        self._weights = transitions.data / diagonal[rows] * (units[transitions.indices] / units[rows])
        self._starts = transitions.indptr.astype(np.int64)
        self._targets = transitions.indices.astype(np.int64)
        self._matrix = sparse.csr_array((self._weights, transitions.indices, transitions.indptr), transitions.shape)
        self._relative_rounding = (np.diff(transitions.indptr) + _ROUNDINGS_IN_SCALING) * UNIT_ROUNDOFF

    def apply(self, u: Floats) -> Floats:
        """The matrix times u."""
        return np.asarray(u - self._matrix @ u)

    def rounding(self, u: Floats) -> Floats:
        """How far each entry of `apply(u)` may be out."""
        return np.asarray(self._relative_rounding * (np.abs(u) + self._matrix @ np.abs(u)))

    def solve(self, b: Floats, tolerance: float) -> Floats | None:
        """u with `apply(u)` near b, by BiCGSTAB; None if that makes too little progress."""
        if not b.any():
            return b
        operator = LinearOperator(self._matrix.shape, self.apply, dtype=float)
        preconditioner = LinearOperator(self._matrix.shape, self._precondition, dtype=float)
        scale = np.abs(b).max()
        target = b / scale
        # BiCGSTAB breaks down when its first residual has few non-zeros, so the start is roughened.
        start = np.random.default_rng(0).uniform(0, 0.01, len(b)) * np.abs(target).mean()
        u, _ = bicgstab(operator, target, start, rtol=tolerance, maxiter=_MOST_ITERATIONS, M=preconditioner)
        residual_left = np.linalg.norm(self.apply(u) - target) / np.linalg.norm(target)
        if residual_left < _MOST_RESIDUAL_LEFT:
            return np.asarray(u * scale)
        return None

    def _precondition(self, residual: Floats) -> Floats:
        swept = residual.copy()
        _symmetric_gauss_seidel(self._starts, self._targets, self._weights, swept)
        return swept


@kernel
def _symmetric_gauss_seidel(starts: Ints, targets: Ints, weights: Floats, x: Floats) -> None:
    """x <- (I - upper)^-1 (I - lower)^-1 x, for the two triangles of a matrix whose rows have sorted targets."""
    for i in range(len(x)):
        total = x[i]
        for entry in range(starts[i], starts[i + 1]):
            if targets[entry] > i:
                break
            total += weights[entry] * x[targets[entry]]
        x[i] = total
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for entry in range(starts[i + 1] - 1, starts[i] - 1, -1):
            if targets[entry] < i:
                break
            total += weights[entry] * x[targets[entry]]
        x[i] = total
