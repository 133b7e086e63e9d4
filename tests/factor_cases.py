"""Random networks, and their whole joint tables by brute force."""

import numpy as np

import sepset as ss


def random_network(rng, size, zeros=0.3, spread=1.0):
    """With `spread` in the hundreds, products of a few entries underflow."""
    cards, cpts = rng.integers(1, 5, size), []
    for v in range(size):
        parents = rng.permutation(v)[: rng.integers(0, 4)].tolist()
        logs = rng.normal(size=(*cards[parents], cards[v])) * spread
        logs -= logs.max(axis=-1, keepdims=True)
        table = np.exp(np.maximum(logs, -690)) * ((rng.random(logs.shape) > zeros) | (logs == 0))
        cpts.append(ss.CPT(v, range(cards[v]), table / table.sum(axis=-1, keepdims=True), parents))
    return ss.BayesNet(cpts[v] for v in rng.permutation(size))


def log_product(cards, factors):
    """The sum of (scope, log table) pairs, with an axis for each variable."""
    total, grid = np.zeros(cards), np.indices(cards)
    for scope, logs in factors:
        total += logs[tuple(grid[list(scope)])]
    return total


def log_joint(net, evidence=None, likelihoods=None, do=None):
    """With axis v for the variable named v."""
    cards, do = [len(net.variables[v]) for v in range(len(net.variables))], do or {}
    tables = [((*cpt.parents, v), cpt.table) for v, cpt in net.cpts.items() if v not in do]
    tables += [([v], np.eye(cards[v])[state]) for v, state in ((evidence or {}) | do).items()]
    tables += [([v], weights) for v, weights in (likelihoods or {}).items()]
    with np.errstate(divide="ignore"):
        return log_product(cards, [(scope, np.log(table)) for scope, table in tables])


def summed(logs, kept):
    """The log of the marginal over `kept`, in that order."""
    moved = np.moveaxis(logs, kept, range(len(kept)))
    return np.logaddexp.reduce(moved.reshape(*moved.shape[: len(kept)], -1), axis=-1)


def binary(name, ones, parents=()):
    """From P(1) for each combination of the parents, the last changing fastest."""
    ones = np.reshape(ones, [2] * len(parents))
    return ss.CPT(name, [0, 1], np.stack([1 - ones, ones], axis=-1), list(parents))
