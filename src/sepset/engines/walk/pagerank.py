"""PageRank: the x >= 0 that sums to 1 and has x = G x, where

    (G x)(j) = d sum_i x(i) W(i, j) / out(i) + v(j) (1 - d sum over i with a link out of x(i)).

G shrinks L1 distances by d, so |G x - x*| <= d |G x - x| / (1 - d) for any x that sums to 1. That is the bound
reported, with an allowance for rounding. The x comes from Gauss-Seidel sweeps, sped up by Anderson's mixing.
"""

from functools import cached_property, partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import inline, kernel
from sepset.core.threads import parallel_map
from sepset.engines.walk.anderson import Mixer
from sepset.engines.walk.inlinks import Inlinks

_EPSILON = 2.0**-53
_RUN = 1024  # links summed before they join a row's total, which bounds rounding in a hub
_SHORT = 32  # links in a row that gains nothing from four sums side by side
_THREADED = 2_000_000  # links
_STAGES, _PARTS = 6, 8
_PATIENCE = 100  # sweeps in which the change must halve


class Solution(NamedTuple):
    scores: Floats
    error_bound: float
    residual: float  # |G x - x| in L1
    sweeps: int


@inline
def _inflow(links: Inlinks, shares: Floats, node: int) -> float:
    sources, total = links.sources, 0.0
    start, end = np.uint64(links.starts[node]), np.uint64(links.starts[node + np.uint64(1)])
    if end - start < np.uint64(_SHORT) and not len(links.weights):
        for edge in range(start, end):
            total += shares[sources[edge]]
        return total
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
def _share_out(links: Inlinks, spread: Floats, x: Floats, shares: Floats, rows: tuple[int, int]) -> float:
    """Write what each node sends along a link of weight 1, and return the mass that jumps."""
    jump = 0.0
    for i in range(np.uint64(rows[0]), np.uint64(rows[1])):
        shares[i] = x[i] * spread[i]
        jump += x[i] - shares[i] * links.out[i]
    return jump


@kernel
def _relax(
    links: Inlinks,
    spread: Floats,
    stay: Floats,
    v: Floats,
    jump: float,
    shares: Floats,
    new: Floats,
    rows: tuple[int, int],
) -> float:
    """Solve some rows, self-loops and all, and sum them. Unless `spread` is empty, the rows after each one use it."""
    mass = 0.0
    for j in range(np.uint64(rows[0]), np.uint64(rows[1])):
        new[j] = score = (_inflow(links, shares, j) + jump * v[j]) * stay[j]
        mass += score
        if len(spread):
            shares[j] = score * spread[j]
    return mass


@kernel
def _measure(links: Inlinks, x: Floats, new: Floats) -> tuple[float, float]:
    """|new - x| in L1, and the mean number of roundings behind a unit of `new`."""
    residual = depth = 0.0
    for j in range(len(x)):
        degree = links.starts[j + 1] - links.starts[j]
        residual, depth = residual + abs(new[j] - x[j]), depth + new[j] * (min(degree, _RUN) + degree // _RUN)
    return residual, depth


def _stages(links: Inlinks) -> list[list[tuple[int, int]]]:
    """Runs of rows with like work. Those of one stage do not see each other's results, so threads can share them."""
    if len(links.sources) < _THREADED:
        return [[(0, len(links.nodes))]]
    work = links.starts + 4 * np.arange(len(links.starts))
    runs = list(
        pairwise(np.searchsorted(work, np.arange(_STAGES * _PARTS + 1) * work[-1] // (_STAGES * _PARTS)).tolist())
    )
    return [runs[start : start + _PARTS] for start in range(0, len(runs), _PARTS)]


class Surfer:
    """The map G, for a damping d and a personalisation v, in the numbering of `links`."""

    def __init__(self, links: Inlinks, damping: float, v: Floats) -> None:
        self.links, self.damping, self.v = links, damping, v
        self._spread = damping / np.where(links.out > 0, links.out, np.inf)
        self._stages = _stages(links)

    @cached_property
    def _stay(self) -> Floats:
        return np.asarray(1 / (1 - self._spread * self.links.loops))

    def step(self, x: Floats) -> Floats:
        """G x."""
        shares, new, ones = x * self._spread, np.empty(len(x)), np.ones(len(x))
        jump = (1 - self.damping) + self.damping * float((x * (self.links.out == 0)).sum())
        parallel_map(
            partial(_relax, self.links, np.zeros(0), ones, self.v, jump, shares, new), list(chain(*self._stages))
        )
        return np.asarray(new + shares * self.links.loops)

    def _sweep(self, jump: float, shares: Floats, new: Floats) -> float:
        """One Gauss-Seidel sweep into `new`, whose sum is returned."""
        mass = 0.0
        for runs in self._stages:
            spread = self._spread if len(runs) == 1 else np.zeros(0)
            mass += sum(parallel_map(partial(_relax, self.links, spread, self._stay, self.v, jump, shares, new), runs))
            if runs is not self._stages[-1]:
                done = slice(runs[0][0], runs[-1][1])
                np.multiply(new[done], self._spread[done], out=shares[done])
        return mass

    def check(self, x: Floats, sweeps: int, advance: bool) -> Solution:
        """x, or G x if `advance`, with its bound."""
        new = self.step(x)
        residual, depth = _measure(self.links, x, new)
        rounding = _EPSILON * (12 + depth)
        error = residual * (self.damping if advance else 1) + rounding
        return Solution(
            new if advance else x, error / (1 - self.damping) if self.damping < 1 else np.inf, residual, sweeps
        )

    def converge(self, tol: float) -> Solution:
        """Sweep until the bound is under `tol`, or progress stalls."""
        size = len(self.v)
        # On a large graph the early sweeps read single-precision shares, of which twice as many stay in cache.
        rough = len(self._stages) > 1 and not len(self.links.weights)  # Weights can be past its range.
        shares: Array = np.empty(size, np.float32 if rough else np.float64)
        x = (mixer := Mixer(self.v)).point
        goal, best, best_at, sweeps = tol * (1 - self.damping) / max(self.damping, 0.5), np.inf, 0, 0

        def share_out(rows: tuple[int, int]) -> float:
            return _share_out(self.links, self._spread, x, shares, rows)

        jump, change = share_out((0, size)), 1e-300
        while True:
            mass = self._sweep(jump, shares, new := mixer.slot())
            if shares.dtype == np.float32 and sweeps and change < 1e-5:
                shares = np.empty(size)
            before, (change, jump) = change, mixer.mix(mass, share_out)
            sweeps += 1
            if change < best / 2:
                best, best_at = change, sweeps
            # The change is that of the last point. The new one is better by about the last ratio.
            expected = change * min(2 * change / before, 1.0)
            if (stalled := sweeps > best_at + _PATIENCE or not change > 0) or expected <= goal:
                kept = np.maximum(new if stalled else x, 0)
                solution = self.check(kept / kept.sum(), sweeps + 1, True)
                if stalled or solution.error_bound <= tol:
                    return solution
                goal = min(goal, expected) / 2
