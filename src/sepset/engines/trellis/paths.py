"""The trellis one sequence at a time and wholly in logs, for what the lanes do not do: a transition matrix for each
step, the n best paths, and drawing paths.

`moves[t, i, j]` scores the move into step t; with one matrix, all steps share it. The start and end scores are
taken to be inside `scores`. Cost: K^2 exponentials a step.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, kernel, subroutine
from sepset.engines.weights import log_sum, pick


@subroutine
def _forward(
    scores: Floats, moves: Floats, start: int, stop: int, alpha: Floats, terms: Floats, gains: Floats
) -> float:
    """Write the log of each step's filtered law, and unless `gains` is empty its share of log Z; return log Z."""
    log_z, states = 0.0, len(terms)
    for t in range(start, stop):
        for j in range(states):
            for i in range(states if t > start else 0):
                terms[i] = alpha[t - 1, i] + moves[min(t, len(moves) - 1), i, j]
            alpha[t, j] = scores[t, j] + (log_sum(terms) if t > start else 0.0)
        gain = log_sum(alpha[t, :states])
        if gain == -math.inf:
            return gain
        for j in range(states):
            alpha[t, j] -= gain
        log_z += gain
        if len(gains):
            gains[t] = gain
    return log_z


@allocating_kernel
def filter_paths(scores: Floats, moves: Floats, offsets: Ints, laws: Floats, gains: Floats) -> Floats:
    """Each sequence's log Z. Nothing is written from an impossible step on."""
    log_z, terms = np.zeros(len(offsets) - 1), np.empty(moves.shape[1])
    for sequence in range(len(log_z)):
        log_z[sequence] = _forward(scores, moves, offsets[sequence], offsets[sequence + 1], laws, terms, gains)
    return log_z


@allocating_kernel
def smooth_paths(scores: Floats, moves: Floats, offsets: Ints, gamma: Floats, xi: Floats) -> Floats:
    """Each sequence's log Z. Unless `xi` is empty, write gamma, and xi for the move into each step; else `gamma`
    is left as the log of the filtered law."""
    log_z, terms = np.zeros(len(offsets) - 1), np.empty(moves.shape[1])
    for sequence in range(len(log_z)):
        start, stop = offsets[sequence], offsets[sequence + 1]
        log_z[sequence] = _forward(scores, moves, start, stop, gamma, terms, terms[:0])
        if not len(xi) or stop == start or log_z[sequence] == -math.inf:
            continue
        for j in range(len(terms)):
            gamma[stop - 1, j] = math.exp(gamma[stop - 1, j])
        for t in range(stop - 1, start, -1):
            for j in range(len(terms)):
                for i in range(len(terms)):
                    terms[i] = gamma[t - 1, i] + moves[min(t, len(moves) - 1), i, j]
                total = log_sum(terms)
                for i in range(len(terms)):
                    xi[t, i, j] = math.exp(terms[i] - total) * gamma[t, j] if gamma[t, j] > 0 else 0.0
            for i in range(len(terms)):
                gamma[t - 1, i] = 0.0
                for j in range(len(terms)):
                    gamma[t - 1, i] += xi[t, i, j]
    return log_z


@allocating_kernel
def draw_paths(scores: Floats, moves: Floats, offsets: Ints, uniforms: Floats, paths: Ints) -> Floats:
    """Fill each row of `paths`, (draws, steps), by filtering forward and drawing backward. Returns log Z."""
    log_z, terms, alpha = np.zeros(len(offsets) - 1), np.empty(moves.shape[1]), np.empty(scores.shape)
    for sequence in range(len(log_z)):
        start, stop = offsets[sequence], offsets[sequence + 1]
        log_z[sequence] = _forward(scores, moves, start, stop, alpha, terms, terms[:0])
        for draw in range(len(paths) if log_z[sequence] > -math.inf else 0):
            for t in range(stop - 1, start - 1, -1):
                for i in range(len(terms)):
                    onward = moves[min(t + 1, len(moves) - 1), i, paths[draw, t + 1]] if t + 1 < stop else 0.0
                    terms[i] = alpha[t, i] + onward
                paths[draw, t] = pick(terms, True, uniforms[draw, t])
    return log_z


@subroutine
def _merge(lists: Floats, bonus: Floats, heads: Ints, out: Floats, back: Ints) -> None:
    """The best of lists[i, r] + bonus[i], each list being sorted. `back` gets i * n + r for each."""
    count = len(out)
    for i in range(len(heads)):
        heads[i] = 0
    for rank in range(count):
        best, out[rank] = 0, -math.inf
        for i in range(len(heads)):
            if lists[i, heads[i]] + bonus[i] > out[rank]:
                best, out[rank] = i, lists[i, heads[i]] + bonus[i]
        back[rank] = best * count + heads[best]
        heads[best] = min(heads[best] + 1, count - 1)


@allocating_kernel
def best_paths(scores: Floats, moves: Floats, offsets: Ints, paths: Ints) -> Floats:
    """Fill `paths`, (n, steps), best first. Returns their scores, (n, sequences); -inf past the last possible one."""
    count, states = len(paths), moves.shape[1]
    totals, lists = np.full((count, len(offsets) - 1), -math.inf), np.empty((2, states, count))
    heads, bonus, final, last = np.empty(states, np.int64), np.empty(states), np.empty(count), np.empty(count, np.int64)
    for sequence in range(len(offsets) - 1):
        start, steps = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        back, totals[0, sequence] = np.empty((steps, states, count), np.int64), 0.0
        for t in range(steps):
            for j in range(states):
                own = lists[t % 2, j]
                if t:
                    for i in range(states):
                        bonus[i] = moves[min(start + t, len(moves) - 1), i, j]
                    _merge(lists[1 - t % 2], bonus, heads, own, back[t, j])
                for rank in range(count):
                    own[rank] = (own[rank] if t else -math.inf if rank else 0.0) + scores[start + t, j]
        if steps:
            bonus[:] = 0.0
            _merge(lists[(steps - 1) % 2], bonus, heads, final, last)
        for rank in range(count if steps else 0):
            totals[rank, sequence], place = final[rank], last[rank]
            for t in range(steps - 1, -1, -1):
                paths[rank, start + t], place = place // count, back[t, place // count, place % count]
    return totals


@kernel
def trace_maxima(scores: Floats, moves: Floats, delta: Floats, psi: Ints, path: Ints) -> None:
    """Viterbi on one sequence, keeping what the lanes do not: each state's best score, and its best predecessor."""
    for t in range(len(scores)):
        for j in range(scores.shape[1]):
            best = -math.inf if t else 0.0
            for i in range(scores.shape[1] if t else 0):
                if delta[t - 1, i] + moves[min(t, len(moves) - 1), i, j] > best:
                    best, psi[t, j] = delta[t - 1, i] + moves[min(t, len(moves) - 1), i, j], i
            delta[t, j] = best + scores[t, j]
    path[-1] = pick(delta[-1], True, -1.0)
    for t in range(len(scores) - 1, 0, -1):
        path[t - 1] = psi[t, path[t]]
