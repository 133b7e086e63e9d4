"""Gibbs sampling: each variable in turn is drawn given all the others.

Marginals average those conditional laws, which has less noise than counting draws. R-hat compares the two halves of
every chain. The effective sample size comes from the spread of the means of batches, across all chains.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.core.threads import parallel_map
from sepset.engines.approximate.local import Local, conditional
from sepset.engines.factors.graph import FactorGraph
from sepset.engines.weights import pick

BATCHES = 10  # in a chain
_UPDATES = 1 << 19  # between two chances to see Ctrl-C


class Run(NamedTuple):
    marginals: Floats
    r_hat: float  # the worst over all states
    effective_size: float  # the least
    errors: Floats  # the standard error of each marginal
    draws: Ints  # (kept, V), chain after chain


@allocating_kernel
def _sweeps(local: Local, states: Ints, heats: Floats, uniforms: Floats, sums: Floats) -> None:
    """A sweep for each row of `uniforms`, with the log weights times that row's entry of `heats`."""
    room = np.empty(max(local.scopes.cardinalities))
    for sweep in range(len(uniforms)):
        for variable in range(len(states)):
            weights, total = room[: local.scopes.cardinalities[variable]], 0.0
            conditional(local, variable, states, weights)
            largest = max(weights)
            for x in range(len(weights)):
                weights[x] = math.exp((weights[x] - largest) * heats[sweep]) if weights[x] < largest else 1.0
                total += weights[x]
            for x in range(len(weights)):
                sums[local.first_state[variable] + x] += weights[x] / total
            states[variable] = pick(weights, False, uniforms[sweep, variable])


def advance(local: Local, states: Ints, heats: Floats, rng: np.random.Generator) -> Floats:
    """Sweep once at each inverse temperature, and return the summed conditional laws."""
    sums, step = np.zeros(local.first_state[-1]), _UPDATES // len(states) + 1
    for at in range(0, len(heats), step):
        _sweeps(local, states, heats[at : at + step], rng.random((len(heats[at : at + step]), len(states))), sums)
    return sums


def run_chains(
    graph: FactorGraph, local: Local, starts: list[Ints], sweeps: int, kept: int, rng: np.random.Generator
) -> Run:
    """From possible assignments. A quarter as many sweeps again come first, and are dropped. `kept` draws are taken
    from each chain, evenly spaced.

    Chains from random starts can all fall into one of two mirrored modes, and then agree on a wrong answer. So every
    second chain starts from where the one before has settled, with each variable moved on to its next state.
    """
    size, generators = -(-sweeps // BATCHES), rng.spawn(len(starts))
    total, chains = size * BATCHES, range(len(starts))
    halves, squares = np.zeros((len(starts), 2, local.first_state[-1])), np.zeros((len(starts), local.first_state[-1]))
    draws, stops = (
        np.empty((len(starts), kept, len(starts[0])), np.int64),
        np.arange(1, kept + 1) * total // max(kept, 1),
    )

    def batch(chain: int, number: int) -> None:
        mean, at = np.zeros(local.first_state[-1]), number * size
        for draw in np.flatnonzero((stops > at) & (stops <= at + size)).tolist():
            mean += advance(local, starts[chain], np.ones(stops[draw] - at), generators[chain])
            draws[chain, draw], at = starts[chain], stops[draw]
        mean = (mean + advance(local, starts[chain], np.ones((number + 1) * size - at), generators[chain])) / size
        halves[chain, 2 * number // BATCHES] += mean * 2 / BATCHES
        squares[chain] += mean**2 / BATCHES

    def settle(chain: int) -> None:
        if (
            chain % 2
            and graph.log_scores((moved := (starts[chain - 1] + 1) % local.scopes.cardinalities)[None])[0] > -np.inf
        ):
            starts[chain] = moved
        advance(local, starts[chain], np.ones(total // 4), generators[chain])

    for half in (chains[::2], chains[1::2]):
        parallel_map(settle, half)
    for number in range(BATCHES):
        parallel_map(lambda chain, number=number: batch(chain, number), chains)  # type: ignore[misc]
    means = halves.reshape(2 * len(starts), -1)
    laws, within = means.mean(axis=0), np.maximum((means * (1 - means)).mean(axis=0), 0)
    r_hat = np.sqrt(1 + means.var(axis=0, ddof=1) / (within + 1 / total))
    # Batches of one chain may not be independent, so the spread between chains is a floor.
    by_batch = np.maximum(squares.mean(axis=0) - laws**2, 0) / (BATCHES * len(starts) - 1)
    variances = np.maximum(by_batch, halves.mean(axis=1).var(axis=0, ddof=1) / len(starts))
    effective = ((laws * (1 - laws) + 1e-9) / (variances + 1e-15)).min(initial=total * len(starts))
    return Run(laws, float(r_hat.max()), float(effective), np.sqrt(variances), draws.reshape(-1, len(starts[0])))


def splitting_factor(graph: FactorGraph, possible: list[Bools]) -> int | None:
    """A factor whose non-zero entries, among the `possible` states, cannot all be reached by changing one variable
    at a time. No Gibbs chain can cross between its parts."""
    scopes, logs = graph.scopes, graph.tables.logs
    for factor in np.flatnonzero(np.diff(scopes.first) > 1).tolist() if logs.min(initial=0) == -np.inf else []:
        kept = [possible[variable] for variable in scopes.of(factor).tolist()]
        support = graph.log_table(factor)[np.ix_(*kept)] > -np.inf
        reached, count = np.zeros(support.shape, bool), 0
        reached.flat[support.argmax()] = True
        while not support.all() and count < (count := int(reached.sum())):
            for axis in range(support.ndim):
                reached |= support & reached.any(axis=axis, keepdims=True)
        if 0 < count < support.sum():
            return int(factor)
    return None
