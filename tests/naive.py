"""Slow, plain twins of the trellis: enumeration of every path, and the textbook recursions in logs."""

import itertools

import numpy as np
from scipy.special import logsumexp


def path_score(start, transitions, end, scores, path):
    path = np.asarray(path)
    inner = scores[np.arange(len(path)), path].sum() + transitions[path[:-1], path[1:]].sum()
    return start[path[0]] + inner + end[path[-1]]


def enumerate_paths(start, transitions, end, scores):
    """log Z, the best score, gamma and xi, from all K^T paths."""
    steps, states = scores.shape
    paths = np.array(list(itertools.product(range(states), repeat=steps)))
    weights = np.array([path_score(start, transitions, end, scores, path) for path in paths])
    log_z = logsumexp(weights)
    gamma, xi = np.zeros((steps, states)), np.zeros((steps - 1, states, states))
    if log_z > -np.inf:
        for path, probability in zip(paths, np.exp(weights - log_z), strict=True):
            gamma[np.arange(steps), path] += probability
            xi[np.arange(steps - 1), path[:-1], path[1:]] += probability
    return log_z, weights.max(), gamma, xi


def log_alpha(start, transitions, scores, reduce=np.logaddexp.reduce):
    alpha = np.empty_like(scores)
    alpha[0] = start + scores[0]
    for t in range(1, len(scores)):
        alpha[t] = reduce(alpha[t - 1][:, None] + transitions, axis=0) + scores[t]
    return alpha


def log_beta(transitions, end, scores):
    beta = np.empty_like(scores)
    beta[-1] = end
    for t in range(len(scores) - 2, -1, -1):
        beta[t] = np.logaddexp.reduce(transitions + scores[t + 1] + beta[t + 1], axis=1)
    return beta


def recurse(start, transitions, end, scores):
    """The same four results as `enumerate_paths`, by forward-backward in logs."""
    alpha, beta = log_alpha(start, transitions, scores), log_beta(transitions, end, scores)
    log_z = np.logaddexp.reduce(alpha[-1] + end)
    best = (log_alpha(start, transitions, scores, np.max)[-1] + end).max()
    if log_z == -np.inf:
        return log_z, best, None, None
    xi = alpha[:-1, :, None] + transitions + (scores + beta)[1:, None, :]
    return log_z, best, np.exp(alpha + beta - log_z), np.exp(xi - log_z)
