"""Slow, plain twins of the trellis: enumeration of every path, and the textbook recursions in logs.

`transitions` is (K, K), or (T, K, K) for the transition into each step.
"""

import itertools

import numpy as np
from scipy.special import logsumexp


def for_each_step(transitions, scores):
    return np.broadcast_to(transitions, (len(scores), *np.shape(transitions)[-2:]))


def path_score(start, transitions, scores, path):
    path = np.asarray(path)
    steps = np.arange(len(path))
    of_transitions = for_each_step(transitions, scores)[steps[1:], path[:-1], path[1:]]
    return start[path[0]] + scores[steps, path].sum() + of_transitions.sum()


def enumerate_paths(start, transitions, scores):
    """log Z, the best score, gamma and xi, from all K^T paths."""
    steps, states = scores.shape
    paths = np.array(list(itertools.product(range(states), repeat=steps)))
    weights = np.array([path_score(start, transitions, scores, path) for path in paths])
    log_z = logsumexp(weights)
    gamma = np.zeros((steps, states))
    xi = np.zeros((steps - 1, states, states))
    if log_z > -np.inf:
        for path, probability in zip(paths, np.exp(weights - log_z), strict=True):
            gamma[np.arange(steps), path] += probability
            xi[np.arange(steps - 1), path[:-1], path[1:]] += probability
    return log_z, weights.max(), gamma, xi


def log_alpha(start, transitions, scores, reduce=np.logaddexp.reduce):
    transitions = for_each_step(transitions, scores)
    alpha = np.empty_like(scores)
    alpha[0] = start + scores[0]
    for t in range(1, len(scores)):
        alpha[t] = reduce(alpha[t - 1][:, None] + transitions[t], axis=0) + scores[t]
    return alpha


def log_beta(transitions, scores):
    transitions = for_each_step(transitions, scores)
    beta = np.zeros_like(scores)
    for t in range(len(scores) - 2, -1, -1):
        beta[t] = np.logaddexp.reduce(transitions[t + 1] + scores[t + 1] + beta[t + 1], axis=1)
    return beta


def recurse(start, transitions, scores):
    """The same four results as `enumerate_paths`, by forward-backward in logs."""
    alpha = log_alpha(start, transitions, scores)
    beta = log_beta(transitions, scores)
    log_z = np.logaddexp.reduce(alpha[-1])
    best = log_alpha(start, transitions, scores, np.max)[-1].max()
    if log_z == -np.inf:
        return log_z, best, None, None
    xi = alpha[:-1, :, None] + for_each_step(transitions, scores)[1:] + (scores + beta)[1:, None, :]
    return log_z, best, np.exp(alpha + beta - log_z), np.exp(xi - log_z)
