"""Ways to marginals and log Z when a junction tree is too large."""

import numpy as np

from sepset.core import checks, names
from sepset.core.errors import CannotSolve, InputError
from sepset.engines.approximate import gibbs as sampler
from sepset.engines.approximate import variational
from sepset.engines.factors import ancestral
from sepset.models.factored.maximising import minibucket_bound, possible_start
from sepset.models.factored.problem import Found, Problem

MIXED_R_HAT, ENOUGH_SAMPLES = 1.05, 100


def belief_propagation(problem: Problem, damping: float = 0.3, max_iter: int = 500, tol: float = 1e-8) -> Found:
    if damping >= 1:
        raise InputError(f"damping is {damping!r}; it must be from 0 to under 1")
    local, constant = problem.local
    order, is_tree = variational.tree_order(local)
    # On a tree, a pass each way settles every message, and one more reads off log Z.
    found = variational.propagate_beliefs(
        local, order, *((0.0, 4, -1.0) if is_tree else (float(damping), max_iter, tol))
    )
    if found.log_z == -np.inf:
        raise problem.impossible()
    diagnostics = {"iterations": found.iterations, "change": found.change}
    return Found(is_tree, is_tree or found.change <= tol, diagnostics, found.log_z + constant, found.marginals)


def mean_field(problem: Problem, max_iter: int = 500, tol: float = 1e-8, seed: int | None = 0) -> Found:
    (local, constant), rng = problem.local, checks.generator(seed)
    laws = rng.uniform(1, 1.1, local.first_state[-1])  # An even start can be a saddle.
    if problem.has_zeros:
        laws[:] = 0
        laws[local.first_state[:-1] + possible_start(problem, rng)] = 1
    laws /= np.repeat(np.add.reduceat(laws, local.first_state[:-1]), local.scopes.cardinalities)
    found = variational.mean_field(local, laws, max_iter, tol)
    diagnostics = {"log_partition_is": "a lower bound", "iterations": found.iterations, "change": found.change}
    return Found(False, found.change <= tol, diagnostics, found.log_z + constant, found.marginals)


def gibbs(problem: Problem, samples: int = 2000, chains: int = 4, seed: int | None = 0) -> Found:
    """`samples` sweeps in each chain."""
    return run_gibbs(problem, samples, chains, seed, 0)


def run_gibbs(problem: Problem, samples: int, chains: int, seed: int | None, kept: int) -> Found:
    local, rng = problem.local[0], checks.generator(seed)
    checks.check_memory(
        8 * checks.whole_number(chains, "chains", 2) * (5 * local.first_state[-1] + kept * len(problem.held)),
        "these chains",
    )
    possible = np.ones(local.first_state[-1], bool)
    if problem.has_zeros:  # A belief of 0 under flat tables proves a state impossible.
        flat = local._replace(logs=np.where(local.logs > -np.inf, 0, -np.inf))
        beliefs = variational.propagate_beliefs(flat, variational.tree_order(local)[0], 0.0, 8, 0.0)
        if beliefs.log_z == -np.inf:
            raise problem.impossible()
        possible = beliefs.marginals > 0
    run = sampler.run_chains(
        problem.graph, local, [possible_start(problem, rng) for _ in range(chains)], samples, kept, rng
    )
    diagnostics: dict[str, object] = {
        "r_hat": run.r_hat,
        "effective_samples": run.effective_size,
        "largest_error": float(run.errors.max()),
    }
    if problem.has_zeros:
        factor = sampler.splitting_factor(problem.graph, np.split(possible, local.first_state[1:-1]))
        unreached = np.searchsorted(local.first_state, np.flatnonzero(possible & (run.marginals == 0)), "right") - 1
        if factor is not None:
            diagnostics["not_mixing"] = (
                f"the zeros in {problem.describe(factor)} keep a chain from crossing between its parts"
            )
        elif len(unreached):
            stuck = names.listed([problem.model.variables.names[v] for v in np.unique(unreached)])
            diagnostics["not_mixing"] = f"zeros kept every chain from some states of {stuck}"
        elif run.r_hat > 2:
            diagnostics["not_mixing"] = "the chains stayed apart, and zeros may keep them so"
    mixed = run.r_hat <= MIXED_R_HAT and run.effective_size >= ENOUGH_SAMPLES and "not_mixing" not in diagnostics
    return Found(False, mixed, diagnostics, None, run.marginals, run.draws)


def likelihood_weighting(problem: Problem, samples: int = 100_000, seed: int | None = 0) -> Found:
    """Draws parents first, and weighs each by the chance of the evidence."""
    model, evidence, rng = problem.model, problem.evidence, checks.generator(seed)
    order = np.array([v for v in model.sampling_order() if (problem.held[v] < 0 or v in evidence.observed)], np.int64)
    first, free = problem.local[0].first_state, np.flatnonzero(problem.held < 0)
    laws, scale, mass, square, step = np.zeros(first[-1]), -np.inf, 0.0, 0.0, 2_000_000 // len(problem.held) + 1
    for start in range(0, samples, step):
        drawn, logs = ancestral.draw(model.factor_graph, order, problem.held, min(step, samples - start), rng)
        with np.errstate(divide="ignore"):
            logs += sum(np.log(weights[drawn[:, v]]) for v, weights in evidence.likelihoods.items())
        if logs.max() > -np.inf:
            old, scale = np.exp(scale - max(scale, logs.max())), max(scale, logs.max())
            weights = np.exp(logs - scale)
            laws = laws * old + np.bincount(
                (first[free] + drawn[:, free]).reshape(-1), np.repeat(weights, len(free)), len(laws)
            )
            mass, square = mass * old + weights.sum(), square * old**2 + (weights**2).sum()
    if not mass:
        raise CannotSolve(f"none of {samples:,} draws agreed with the evidence, which is very unlikely or impossible")
    effective = float(mass**2 / square)
    diagnostics = {"effective_samples": effective, "largest_error": 0.5 / effective**0.5}
    return Found(False, effective >= ENOUGH_SAMPLES, diagnostics, float(scale + np.log(mass / samples)), laws / mass)


def minibucket(problem: Problem, table_cells: int = 1 << 20) -> Found:
    found = minibucket_bound(problem, None, table_cells)
    diagnostics = {"table_cells": found.cells} | ({} if found.exact else {"log_partition_is": "an upper bound"})
    return Found(found.exact, True, diagnostics, found.log_value)


FOR_MARGINALS = {"bp": belief_propagation, "meanfield": mean_field, "gibbs": gibbs, "weighting": likelihood_weighting}
FOR_LOG_Z = {
    "bp": belief_propagation,
    "meanfield": mean_field,
    "minibucket": minibucket,
    "weighting": likelihood_weighting,
}
