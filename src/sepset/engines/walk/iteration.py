"""Solving (D - W) x = b by iteration, with a proof of each entry's relative error.

Each round solves for a correction in units of the current x, so small entries count as much as large ones. The
inverse of D - W has no negative entry. So if some u has (D - W) u >= |residual|, then u bounds the error. One
more rough solve finds such a u, and it is checked with an allowance for rounding.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, bicgstab

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import kernel
from sepset.engines.graphs.classes import reachable

_EPSILON = 2.0**-53
_SMALLEST_UNIT = 1e-270  # Entries below this are held to it in absolute terms.
_ROUNDS = 60
_ITERATIONS = 3000


@kernel
def _sweep_both_ways(starts: Ints, targets: Ints, weights: Floats, x: Floats) -> None:
    """x <- (I - upper)^-1 (I - lower)^-1 x, symmetric Gauss-Seidel, for rows whose targets are sorted."""
    for i in range(len(x)):
        total = x[i]
        for edge in range(starts[i], starts[i + 1]):
            if targets[edge] > i:
                break
            total += weights[edge] * x[targets[edge]]
        x[i] = total
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for edge in range(starts[i + 1] - 1, starts[i] - 1, -1):
            if targets[edge] < i:
                break
            total += weights[edge] * x[targets[edge]]
        x[i] = total


class _Scaled:
    """I - W, for the unknowns x / units."""

    def __init__(self, moves: Any, diagonal: Floats, units: Floats) -> None:
        rows = np.repeat(np.arange(len(units)), np.diff(moves.indptr))
        weights = moves.data / diagonal[rows] * (units[moves.indices] / units[rows])
        self.moves = sparse.csr_array((weights, moves.indices, moves.indptr), moves.shape)
        self._rows = moves.indptr.astype(np.int64), moves.indices.astype(np.int64), weights
        self._rounding = (np.diff(moves.indptr) + 6) * _EPSILON

    def apply(self, u: Floats) -> Floats:
        return np.asarray(u - self.moves @ u)

    def rounding(self, u: Floats) -> Floats:
        """How far `apply` may be out."""
        return np.asarray(self._rounding * (np.abs(u) + self.moves @ np.abs(u)))

    def _precondition(self, residual: Floats) -> Floats:
        _sweep_both_ways(*self._rows, x := residual.copy())
        return x

    def solve(self, b: Floats, tolerance: float) -> Floats | None:
        system, helper = (
            LinearOperator(self.moves.shape, each, dtype=float) for each in (self.apply, self._precondition)
        )
        scale = np.abs(b).max()
        # BiCGSTAB breaks down when its first residual has few non-zeros, so the start is roughened.
        start = np.random.default_rng(0).uniform(0, 0.01, len(b)) * np.abs(b / scale).mean()
        u = bicgstab(system, b / scale, start, rtol=tolerance, maxiter=_ITERATIONS, M=helper)[0]
        gained = np.linalg.norm(self.apply(u) - b / scale) / np.linalg.norm(b / scale)
        return np.asarray(u * scale) if gained < 0.05 else None


def iterate(moves: Any, diagonal: Floats, b: Floats) -> tuple[Floats, float]:
    """x, and a bound on the relative error of its entries; inf if none could be proved."""
    x, positive = np.zeros(len(b)), reachable(moves.T.tocsr(), b > 0)
    if not positive.any():
        return x, 0.0
    inner = moves[positive][:, positive]
    inner.sort_indices()
    x[positive], error = _refine(inner, diagonal[positive], b[positive])
    return x, error


def _refine(moves: Any, diagonal: Floats, b: Floats) -> tuple[Floats, float]:
    x, units, worst = np.zeros(len(b)), np.full(len(b), (b / diagonal).max()), np.inf
    for _ in range(_ROUNDS):
        scaled = _Scaled(moves, diagonal, units)
        residual, noise = b / diagonal / units - scaled.apply(x / units), scaled.rounding(x / units)
        settled = bool(((x >= units / 2) | (units == _SMALLEST_UNIT)).all())
        before, worst = worst, np.abs(residual).max() if settled else np.inf
        if settled and ((np.abs(residual) <= noise + _EPSILON).all() or worst > before / 4):
            return x, _bound(scaled, np.abs(residual) + noise)
        needed = (
            np.clip(np.linalg.norm(noise) / (np.linalg.norm(residual) + 1e-300) / 30, 1e-9, 1e-3) if settled else 1e-9
        )
        if (correction := scaled.solve(residual, float(needed)) if residual.any() else residual) is None:
            break
        x = np.maximum(x + units * correction, 0)
        # An entry that is lost in this round's error is looked at more closely in the next.
        unclear = units * max(1e-7 * np.abs(correction).max(), 1e-10)
        units = np.maximum(np.maximum(x, unclear), _SMALLEST_UNIT)
    return x, np.inf


def _bound(scaled: _Scaled, residual: Floats) -> float:
    residual = residual + residual.mean()
    if (u := scaled.solve(residual, 0.1 / np.sqrt(len(residual)))) is None:
        return np.inf
    share = ((scaled.apply(u) - scaled.rounding(u)) / residual).min()
    return float(2 * u.max() / share) if share > 0 and u.min() > 0 else np.inf
