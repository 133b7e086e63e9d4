"""A first flow for a minimum cut, found by letting each node's excess spread to its neighbours.

A *sweep* visits each edge, and changes its flow, within its capacity, so as to even out the excesses of its ends.
Opposite excesses cancel as they meet. This is coordinate descent on the sum of the squared excesses, the dual of
total-variation denoising, at whose minimum the signs of the excesses are a minimum cut.

A sweep has no branch and takes about a nanosecond an edge, while a search for paths takes tens of times as long. So a
few sweeps do most of the work of a cut on noisy data. Any flow that fits is a valid start, so the cut stays exact.

Chambolle, A. (2005). Total variation minimization and a class of binary MRF models. Energy Minimization Methods in
Computer Vision and Pattern Recognition, 136-152.
"""

import math

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import inline

_STEP = 0.8  # as a share of the difference of two excesses. A half evens them; going further spreads them sooner.
_SWEEPS_ON_TRUST = 2  # in a round. The first sweep may open edges, as it overshoots.
_OPEN_PER_SWEEP = 0.005  # the share of the edges that must be open, for each sweep of a round, for it to pay
_MANY_OPEN = 0.04  # the share at which what is left is worth gathering
_LEAST_PROGRESS = 0.2  # the share of the open edges that a round must close, for another to follow
_EDGES_PER_RUN = 256  # whose nodes stay in the nearest cache
_SAMPLED_EDGES = 32
_STEP_BITS = 20  # Steps are multiples of a power of two that is about this many bits below a typical step.
_FRACTION_BITS = 52  # of a double
_LEAST_STEP = 1e-200


@inline
def level(tails: Array, heads: Array, capacities: Floats, flows: Floats, excess: Floats) -> None:
    """Change `flows`, and the `excess` that they leave, by rounds of 1, 2, 4, ... sweeps for as long as they pay."""
    rounder = _rounder(tails, heads, capacities, excess)
    open_before = math.inf
    sweeps = 1
    while True:
        open_count = _count_open(tails, heads, capacities, flows, excess)
        has_stalled = sweeps > _SWEEPS_ON_TRUST and open_count > (1 - _LEAST_PROGRESS) * open_before
        if has_stalled or open_count <= _OPEN_PER_SWEEP * sweeps * len(tails):
            break
        for _ in range(sweeps):
            _sweep(tails, heads, capacities, flows, excess, rounder)
        open_before = open_count
        sweeps *= 2
    if open_count > _MANY_OPEN * len(tails):
        _gather(tails, heads, capacities, flows, excess)


@inline
def _count_open(tails: Array, heads: Array, capacities: Floats, flows: Floats, excess: Floats) -> int:
    """Count the *open* edges: those that are not full, and join excesses of opposite signs."""
    count = 0
    for edge in range(len(tails)):
        count += (excess[tails[edge]] * excess[heads[edge]] < 0) & (abs(flows[edge]) < capacities[edge])
    return count


@inline
def _rounder(tails: Array, heads: Array, capacities: Floats, excess: Floats) -> float:
    """Return a number so large that adding it to a step, and taking it away again, drops the step's last bits.

    Sums of such steps and of whole numbers are exact, so cuts whose costs tie still do.
    """
    total = 0.0
    for edge in range(0, len(tails), len(tails) // _SAMPLED_EDGES + 1):
        total += min(abs(excess[tails[edge]] - excess[heads[edge]]), capacities[edge])
    exponent = math.floor(math.log2(max(total / _SAMPLED_EDGES, _LEAST_STEP)))
    return 1.5 * math.pow(2.0, float(exponent + _FRACTION_BITS - _STEP_BITS))


@inline
def _sweep(tails: Array, heads: Array, capacities: Floats, flows: Floats, excess: Floats, rounder: float) -> None:
    """Visit each edge once. One often shares a node with the next, which would wait, so a run's even ones go first."""
    for start in range(0, len(tails), _EDGES_PER_RUN):
        for parity in range(2):
            for position in range(start + parity, min(start + _EDGES_PER_RUN, len(tails)), 2):
                edge = np.uint64(position)  # This spares the test for an index that counts from the end.
                tail = tails[edge]
                head = heads[edge]
                step = (_STEP * (excess[tail] - excess[head]) + rounder) - rounder
                flow = max(min(flows[edge] + step, capacities[edge]), -capacities[edge])
                change = flow - flows[edge]
                flows[edge] = flow
                excess[tail] -= change
                excess[head] += change


@inline
def _gather(tails: Array, heads: Array, capacities: Floats, flows: Floats, excess: Floats) -> None:
    """Send on to each edge's head as much of its tail's excess as fits.

    Where edges are too strong to fill, sweeps leave a little excess at every node, and each would take a path of its
    own. This leaves it at a few.
    """
    for edge in range(len(tails)):
        capacity = capacities[edge]
        change = max(min(excess[tails[edge]], capacity - flows[edge]), -capacity - flows[edge])
        flows[edge] = max(min(flows[edge] + change, capacity), -capacity)
        excess[tails[edge]] -= change
        excess[heads[edge]] += change
