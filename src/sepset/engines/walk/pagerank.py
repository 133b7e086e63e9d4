"""PageRank: the x >= 0 that sums to 1 and has x = G x, where

    (G x)(j) = d sum_i x(i) W(i, j) / out(i) + v(j) (1 - d sum over i with a link out of x(i)).

G shrinks L1 distances by d, so |G x - x*| <= d |G x - x| / (1 - d) for any x that sums to 1. That is the bound
reported, with an allowance for rounding. The x comes from Gauss-Seidel sweeps, sped up by Anderson's mixing.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.engines.walk.inlinks import Inlinks

_EPSILON = 2.0**-53
_RUN = 1024  # links summed before they join a row's total, which bounds rounding in a hub
_MEMORY = 5
_PATIENCE = 100  # sweeps in which the change must halve


class Solution(NamedTuple):
    scores: Floats
    error_bound: float
    residual: float  # |G x - x| in L1
    sweeps: int


@inline
def _inflow(links: Inlinks, shares: Floats, node: int) -> float:
    sources, total = links.sources, 0.0
    start, end = np.uint64(links.starts[node]), np.uint64(links.starts[node + 1])
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)  # Unsigned, so never wrapped.
    while start < end:
        stop, a, b, c, d = min(start + np.uint64(_RUN), end), 0.0, 0.0, 0.0, 0.0
        if len(links.weights):
            for edge in range(start, stop):
                a += shares[sources[edge]] * links.weights[edge]
        else:
            while start + four <= stop:
                a, b = a + shares[sources[start]], b + shares[sources[start + one]]
                c, d = c + shares[sources[start + two]], d + shares[sources[start + three]]
                start += four
            for edge in range(start, stop):
                a += shares[sources[edge]]
        total, start = total + ((a + b) + (c + d)), stop
    return total


@kernel
def _sweep(links: Inlinks, spread: Floats, stay: Floats, v: Floats, x: Floats, shares: Floats, new: Floats) -> None:
    """One Gauss-Seidel sweep from x into `new`, rescaled to sum to 1. Self-loops are solved for."""
    jump = total = 0.0
    for i in range(len(x)):
        shares[i] = x[i] * spread[i]
        jump += x[i] - shares[i] * links.out[i]
    for j in range(len(x)):
        new[j] = (_inflow(links, shares, j) + jump * v[j]) * stay[j]
        shares[j] = new[j] * spread[j]
        total += new[j]
    for j in range(len(x)):
        new[j] *= 1 / total


@kernel
def _pull(links: Inlinks, shares: Floats, new: Floats) -> None:
    for j in range(len(new)):
        new[j] = _inflow(links, shares, j) + shares[j] * links.loops[j]


class Surfer:
    """The map G, for a damping d and a personalisation v, in the numbering of `links`."""

    def __init__(self, links: Inlinks, damping: float, v: Floats) -> None:
        self.links, self.damping, self.v = links, damping, v
        self._spread = np.divide(damping, links.out, out=np.zeros(len(v)), where=links.out > 0)

    def step(self, x: Floats) -> Floats:
        """G x."""
        _pull(self.links, x * self._spread, new := np.empty(len(x)))
        jump = (1 - self.damping) + self.damping * x[self.links.out == 0].sum()
        return np.asarray(new + jump * self.v)

    def check(self, x: Floats, sweeps: int, advance: bool) -> Solution:
        """x, or G x if `advance`, with its bound."""
        new = self.step(x)
        residual, degrees = float(np.abs(new - x).sum()), np.diff(self.links.starts)
        rounding = _EPSILON * (12 + float(new @ (np.minimum(degrees, _RUN) + degrees // _RUN)))
        error = residual * (self.damping if advance else 1) + rounding
        return Solution(
            new if advance else x, error / (1 - self.damping) if self.damping < 1 else np.inf, residual, sweeps
        )

    def converge(self, tol: float) -> Solution:
        """Sweep until the bound is under `tol`, or progress stalls."""
        size, stay = len(self.v), 1 / (1 - self._spread * self.links.loops)
        x, shares, mixer = self.v.copy(), np.empty(size), _Anderson(size)
        goal, best, best_at, sweeps = tol * (1 - self.damping) / max(self.damping, 0.5), np.inf, 0, 0
        while True:
            _sweep(self.links, self._spread, stay, self.v, x, shares, new := mixer.slot())
            x, change = mixer.mix(x)
            sweeps += 1
            if change < best / 2:
                best, best_at = change, sweeps
            if (stalled := sweeps > best_at + _PATIENCE or not change > 0) or change <= goal:
                kept = np.maximum(new if stalled else x, 0)
                solution = self.check(kept / kept.sum(), sweeps + 1, True)
                if stalled or solution.error_bound <= tol:
                    return solution
                goal = min(goal, change) / 2


class _Anderson:
    """The mix of the last few images g(x), with weights that sum to 1, whose residuals g(x) - x nearly cancel."""

    def __init__(self, size: int) -> None:
        self._images, self._residuals = np.empty((2, _MEMORY, size))
        self._products, self._count = np.zeros((_MEMORY, _MEMORY)), 0

    def slot(self) -> Floats:
        """Where the next image is to be written."""
        return np.asarray(self._images[self._count % _MEMORY])

    def mix(self, x: Floats) -> tuple[Floats, float]:
        """The next point, and the L1 size of the residual at x."""
        newest, held = self._count % _MEMORY, min(self._count + 1, _MEMORY)
        self._count += 1
        residual = np.subtract(self._images[newest], x, out=self._residuals[newest])
        self._products[:held, newest] = self._products[newest, :held] = self._residuals[:held] @ residual
        change = float(np.abs(residual, out=x).sum())
        norms = np.sqrt(np.diagonal(self._products)[:held]) + 1e-150
        cosines = self._products[:held, :held] / norms / norms[:, None] + 1e-12 * np.eye(held)
        weights = np.linalg.solve(cosines, norms.min() / norms) * (norms.min() / norms)
        return np.matmul(weights / weights.sum(), self._images[:held], out=x), change
