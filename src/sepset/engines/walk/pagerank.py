"""PageRank: the x >= 0 that sums to 1 and has x = G x.

With damping d, link weights W, out(i) the weight of the links out of i, and v the distribution that a jump lands by,

    (G x)(j) = d sum over i of x(i) W(i, j) / out(i)  +  v(j) jump,
    jump = 1 - d sum over the i that have a link out of x(i).

A node's share is d x(i) / out(i), which it sends along each link of weight 1.

G shrinks distances in the 1-norm by d, so |G x - x*| <= d |G x - x| / (1 - d) for any x that sums to 1. That is the
bound reported, with an allowance for rounding. The x comes from Gauss-Seidel sweeps, with Anderson acceleration.

L. Page, S. Brin, R. Motwani and T. Winograd, "The PageRank citation ranking: bringing order to the Web", Stanford
InfoLab technical report 1999-66.
"""

from functools import cached_property, partial
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import UNIT_ROUNDOFF, Array, Floats
from sepset.core.jit import inline, kernel
from sepset.core.threads import parallel_map
from sepset.engines.walk.anderson import AndersonMixer
from sepset.engines.walk.inlinks import Inlinks

_Span: TypeAlias = tuple[int, int]  # the nodes from one number up to another

GREATEST_ERROR = 2.0  # the greatest distance between two distributions, in the 1-norm
ROUNDINGS_PER_SCORE = 12  # besides those in the sum over its links
LINKS_PER_SUBTOTAL = 1024  # Summing in subtotals bounds the rounding in a node with many links.
_SHORT_ROW = 32  # links. A shorter row gains nothing from four sums side by side.
_LEAST_THREADED_LINKS = 2_000_000
_STAGES = 6
_SPANS_PER_STAGE = 8
_WORK_PER_NODE = 4  # in links
PATIENCE = 100  # sweeps in which the change must halve
_SINGLE_PRECISION_LIMIT = 1e-5  # Once a sweep changes the scores by less, shares need double precision.


class RankSolution(NamedTuple):
    """Scores in the numbering of the `Inlinks`, with their accuracy."""

    scores: Floats
    error_bound: float  # on the distance to the true scores, in the 1-norm
    residual: float  # |G x - x| in the 1-norm
    sweeps: int


class Surfer:
    """The map G, for a damping and a jump distribution that is given in the numbering of `links`."""

    def __init__(self, links: Inlinks, damping: float, jump_distribution: Floats) -> None:
        self.links = links
        self.damping = damping
        self.jump_distribution = jump_distribution
        # A node's share for each unit of its score: d / out, or 0 if it has no link out.
        self._share_rates = damping / np.where(links.out_weights > 0, links.out_weights, np.inf)
        self._stages = _stages(links)

    def step(self, x: Floats) -> Floats:
        """G x: one step of the power method."""
        shares = x * self._share_rates
        with_no_link_out = float((x * (self.links.out_weights == 0)).sum())
        jump = (1 - self.damping) + self.damping * with_no_link_out
        scores = np.empty(len(x))
        no_rates = np.zeros(0)
        no_loops = np.ones(len(x))
        update = partial(_update_scores, self.links, no_rates, no_loops, self.jump_distribution, jump, shares, scores)
        parallel_map(update, list(chain(*self._stages)))
        return np.asarray(scores + shares * self.links.loop_weights)

    def certify(self, x: Floats, sweeps: int, *, advance: bool = False) -> RankSolution:
        """x with a bound on its error. With `advance`, G x, whose bound is smaller."""
        image = self.step(x)
        residual, roundings = _residual_and_roundings(self.links, x, image)
        scores = image if advance else x
        if self.damping == 1:
            return RankSolution(scores, np.inf, residual, sweeps)
        contraction = self.damping if advance else 1
        error = residual * contraction + UNIT_ROUNDOFF * (ROUNDINGS_PER_SCORE + roundings)
        return RankSolution(scores, error / (1 - self.damping), residual, sweeps)

    def converge(self, tol: float) -> RankSolution:
        """Sweep until the bound on the error is under `tol`, or progress stalls."""
        size = len(self.jump_distribution)
        mixer = AndersonMixer(self.jump_distribution)
        # On a large graph the early sweeps read single-precision shares, of which twice as many stay in cache. With
        # weights, a share could be past that range.
        single_precision = len(self._stages) > 1 and not len(self.links.weights)
        shares: Array = np.empty(size, np.float32 if single_precision else np.float64)

        def write_shares(nodes: _Span) -> float:
            return _write_shares(self.links, self._share_rates, mixer.point, shares, nodes)

        jump = write_shares((0, size))
        goal = tol * (1 - self.damping) / max(self.damping, 0.5)  # for the change that a sweep makes
        progress = _SweepProgress()
        while True:
            image = mixer.next_image()
            jump = max(jump, 1 - self.damping)  # It is found by subtraction, which near damping 1 can leave nothing.
            image_sum = self._sweep(jump, shares, image)
            if single_precision and progress.sweeps and progress.change < _SINGLE_PRECISION_LIMIT:
                single_precision = False
                shares = np.empty(size)
            change, jump = mixer.mix(image_sum, write_shares)
            progress.record(change)

            if progress.stalled:
                return self._finish(image, progress.sweeps)
            if progress.expected_change <= goal:
                solution = self._finish(mixer.point, progress.sweeps)
                if solution.error_bound <= tol:
                    return solution
                goal = min(goal, progress.expected_change) / 2

    def _finish(self, x: Floats, sweeps: int) -> RankSolution:
        """Make x a distribution, as mixing can leave an entry just under 0, and take one plain step for the bound."""
        weights = np.maximum(x, 0)
        return self.certify(weights / weights.sum(), sweeps + 1, advance=True)

    @cached_property
    def _loop_factors(self) -> Floats:
        """What a node's self-loops multiply its inflow by: 1 / (1 - the probability of staying)."""
        stays = self._share_rates * self.links.loop_weights
        return np.asarray(1 / np.maximum(1 - stays, 1 - self.damping))  # Rounding can take `stays` past the damping.

    def _sweep(self, jump: float, shares: Floats, scores: Floats) -> float:
        """One Gauss-Seidel sweep into `scores`, whose sum is returned."""
        total = 0.0
        for spans in self._stages:
            # Threads must not see each other's results, so only a span that runs alone updates shares as it goes.
            rates = self._share_rates if len(spans) == 1 else np.zeros(0)
            update = partial(
                _update_scores, self.links, rates, self._loop_factors, self.jump_distribution, jump, shares, scores
            )
            total += sum(parallel_map(update, spans))
            if spans is not self._stages[-1]:
                done = slice(spans[0][0], spans[-1][1])
                np.multiply(scores[done], self._share_rates[done], out=shares[done])
        return total


class _SweepProgress:
    """How fast the change that a sweep makes is shrinking."""

    def __init__(self) -> None:
        self.sweeps = 0
        self.change = 1e-300  # So the first sweep is taken to have gained nothing.
        self.expected_change = np.inf
        self._change_at_last_halving = np.inf
        self._last_halving = 0

    def record(self, change: float) -> None:
        """Take in one more sweep."""
        self.sweeps += 1
        # The change is that of the point before mixing. The new point is better by about the last ratio.
        self.expected_change = change * min(2 * change / self.change, 1.0)
        self.change = change
        if change < self._change_at_last_halving / 2:
            self._change_at_last_halving = change
            self._last_halving = self.sweeps

    @property
    def stalled(self) -> bool:
        """Whether more sweeps would be of no use."""
        return self.sweeps > self._last_halving + PATIENCE or not self.change > 0


def _stages(links: Inlinks) -> list[list[_Span]]:
    """The nodes in spans of like work, grouped into stages.

    The spans of one stage do not see each other's results, so threads can share them, and the scores do not depend
    on how many threads there are.
    """
    if len(links.sources) < _LEAST_THREADED_LINKS:
        return [[(0, len(links.nodes))]]
    n_spans = _STAGES * _SPANS_PER_STAGE
    work_before = links.starts + _WORK_PER_NODE * np.arange(len(links.starts))
    cuts = np.searchsorted(work_before, np.arange(n_spans + 1) * work_before[-1] // n_spans)
    spans = list(pairwise(cuts.tolist()))
    return [spans[first : first + _SPANS_PER_STAGE] for first in range(0, n_spans, _SPANS_PER_STAGE)]


# The kernels index with unsigned integers, for which Numba leaves out its test for a negative index.


@inline
def _inflow(links: Inlinks, shares: Floats, node: int) -> float:
    """The sum over the links into a node of the source's share times the link's weight."""
    one = np.uint64(1)
    two = np.uint64(2)
    three = np.uint64(3)
    four = np.uint64(4)
    sources = links.sources
    start = np.uint64(links.starts[node])
    end = np.uint64(links.starts[node + one])

    total = 0.0
    if end - start < np.uint64(_SHORT_ROW) and not len(links.weights):
        for link in range(start, end):
            total += shares[sources[link]]
        return total

    while start < end:
        stop = min(start + np.uint64(LINKS_PER_SUBTOTAL), end)
        # Four sums side by side, so that an addition need not wait for the one before.
        sum_0 = sum_1 = sum_2 = sum_3 = 0.0
        if len(links.weights):
            for link in range(start, stop):
                sum_0 += shares[sources[link]] * links.weights[link]
        else:
            while start + four <= stop:
                sum_0 += shares[sources[start]]
                sum_1 += shares[sources[start + one]]
                sum_2 += shares[sources[start + two]]
                sum_3 += shares[sources[start + three]]
                start += four
            for link in range(start, stop):
                sum_0 += shares[sources[link]]
        total += (sum_0 + sum_1) + (sum_2 + sum_3)
        start = stop
    return total


@kernel
def _write_shares(links: Inlinks, share_rates: Floats, x: Floats, shares: Floats, nodes: _Span) -> float:
    """Write the shares of some nodes, and return how much of their scores follows no link, and so jumps."""
    jump = 0.0
    for i in range(np.uint64(nodes[0]), np.uint64(nodes[1])):
        shares[i] = x[i] * share_rates[i]
        jump += x[i] - shares[i] * links.out_weights[i]
    return jump


@kernel
def _update_scores(
    links: Inlinks,
    share_rates: Floats,
    loop_factors: Floats,
    jump_distribution: Floats,
    jump: float,
    shares: Floats,
    scores: Floats,
    nodes: _Span,
) -> float:
    """Solve for the scores of some nodes, given the shares of all, and return their sum.

    Unless `share_rates` is empty, each node's share is updated at once, for the nodes after it to use.
    """
    total = 0.0
    for j in range(np.uint64(nodes[0]), np.uint64(nodes[1])):
        score = (_inflow(links, shares, j) + jump * jump_distribution[j]) * loop_factors[j]
        scores[j] = score
        total += score
        if len(share_rates):
            shares[j] = score * share_rates[j]
    return total


@kernel
def _residual_and_roundings(links: Inlinks, x: Floats, image: Floats) -> tuple[float, float]:
    """|image - x| in the 1-norm, and the mean number of roundings behind a unit of `image`."""
    residual = 0.0
    roundings = 0.0
    for j in range(len(x)):
        degree = links.starts[j + 1] - links.starts[j]
        residual += abs(image[j] - x[j])
        roundings += image[j] * (min(degree, LINKS_PER_SUBTOTAL) + degree // LINKS_PER_SUBTOTAL)
    return residual, roundings
