"""Random networks and fields, and their whole joint tables by brute force."""

import numpy as np

import sepset as ss


def random_network(rng, size, zeros=0.3, spread=1.0):
    """A network on the variables 0, 1, ... With `spread` in the hundreds, products of a few entries underflow."""
    cardinalities = rng.integers(1, 5, size)
    cpts = []
    for variable in range(size):
        parents = rng.permutation(variable)[: rng.integers(0, 4)].tolist()
        logs = rng.normal(size=(*cardinalities[parents], cardinalities[variable])) * spread
        logs -= logs.max(axis=-1, keepdims=True)
        is_kept = (rng.random(logs.shape) > zeros) | (logs == 0)
        weights = np.exp(np.maximum(logs, -690)) * is_kept
        table = weights / weights.sum(axis=-1, keepdims=True)
        cpts.append(ss.CPT(variable, range(cardinalities[variable]), table, parents))
    return ss.BayesNet(cpts[variable] for variable in rng.permutation(size))


def random_field(rng, size=7, zeros=0.0, spread=1.0, tree=False):
    """A field, evidence on it half the time, and the log weight of every assignment given that evidence."""
    cardinalities = rng.integers(1, 4, size)
    if tree:
        scopes = [[variable, int(rng.integers(variable))] for variable in range(1, size - 2)]
        scopes += [[size - 1, 0, size - 2], [1]]
    else:
        scopes = [rng.permutation(size)[: rng.integers(0, 4)].tolist() for _ in range(12)]
    log_tables = [np.asarray(rng.normal(size=cardinalities[scope]) * spread + 5) for scope in scopes]
    factors = []
    for scope, logs in zip(scopes, log_tables, strict=True):
        is_zero = (rng.random(logs.shape) < zeros) & (logs < logs.max())
        factors.append((scope, np.where(is_zero, -np.inf, logs)))
    variables = {variable: range(cardinality) for variable, cardinality in enumerate(cardinalities)}
    field = ss.MRF(variables, [ss.Factor(scope, energies=-logs) for scope, logs in factors])

    evidence = {2: int(rng.integers(cardinalities[2]))} if rng.random() < 0.5 else {}
    for variable, state in evidence.items():
        factors.append(([variable], np.where(np.arange(cardinalities[variable]) == state, 0, -np.inf)))
    return field, evidence, log_product(cardinalities, factors)


def possible_fields(seed, count, **options):
    """Those of `count` results of `random_field`, about half with zeros, in which some assignment is possible."""
    rng = np.random.default_rng(seed)
    drawn = [random_field(rng, zeros=rng.choice([0, 0.2]), **options) for _ in range(count)]
    return [(field, evidence, logs) for field, evidence, logs in drawn if logs.max() > -np.inf]


def log_product(cardinalities, factors):
    """The sum of (scope, log table) pairs, with an axis for each variable."""
    total = np.zeros(cardinalities)
    states = np.indices(cardinalities)
    for scope, logs in factors:
        total += logs[tuple(states[list(scope)])]
    return total


def log_joint(net, evidence=None, likelihoods=None, do=None):
    """log P(assignment, findings) in a `random_network`, with axis v for the variable named v."""
    cardinalities = [len(net.variables[variable]) for variable in range(len(net.variables))]
    forced = do or {}
    known = (evidence or {}) | forced
    tables = [((*cpt.parents, variable), cpt.table) for variable, cpt in net.cpts.items() if variable not in forced]
    tables += [([variable], np.eye(cardinalities[variable])[state]) for variable, state in known.items()]
    tables += [([variable], weights) for variable, weights in (likelihoods or {}).items()]
    with np.errstate(divide="ignore"):
        return log_product(cardinalities, [(scope, np.log(table)) for scope, table in tables])


def summed(logs, kept):
    """The log of the marginal over `kept`, in that order."""
    moved = np.moveaxis(logs, kept, range(len(kept)))
    return np.logaddexp.reduce(moved.reshape(*moved.shape[: len(kept)], -1), axis=-1)


def marginals_of(logs):
    """Each variable's normalised marginal, end to end."""
    log_z = summed(logs, [])
    return np.concatenate([np.exp(summed(logs, [variable]) - log_z) for variable in range(logs.ndim)])


def binary(name, ones, parents=()):
    """The CPT of a binary variable, from P(1) for each combination of its parents, the last changing fastest."""
    ones = np.reshape(ones, [2] * len(parents))
    return ss.CPT(name, [0, 1], np.stack([1 - ones, ones], axis=-1), list(parents))
