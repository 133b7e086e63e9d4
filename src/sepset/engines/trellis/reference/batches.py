"""The recursions, run on each sequence of a batch in turn. These loops are compiled so that short sequences are cheap.

`offsets` has the first step of each sequence to run, and then the end of the last. A sequence with no steps, and the
rest of one that is impossible, leave the outputs as they were.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.trellis.log_steps import subtract_largest
from sepset.engines.trellis.reference.backward import backward
from sepset.engines.trellis.reference.forward import forward
from sepset.engines.trellis.reference.n_best import n_best
from sepset.engines.trellis.reference.posterior import add_pair_posteriors, state_posteriors
from sepset.engines.trellis.reference.sampling import sample_backward
from sepset.engines.trellis.reference.viterbi import viterbi


def _interpreted_steps(transitions: Floats, offsets: Ints) -> float:
    """The cost of one recursion, if it is not compiled."""
    return float(3 * (offsets[-1] - offsets[0]) * (transitions.shape[1] + 1) ** 2)


@allocating_kernel
def _of_steps(matrices: Floats, first: int, stop: int) -> Floats:
    """The matrices of some steps; or the one that all steps share."""
    if len(matrices) == 1:
        return matrices
    return matrices[first:stop]


@allocating_kernel
def _levelled(scores: Floats, states: int) -> tuple[Floats, Floats]:
    """The scores less each step's largest, and those largest.

    That changes no probability, and keeps a step whose scores are all huge from swamping the others in rounding.
    """
    levelled = np.empty((len(scores), states))
    peaks = np.empty(len(scores))
    for t in range(len(scores)):
        for k in range(states):
            levelled[t, k] = scores[t, k]
        peaks[t] = subtract_largest(levelled[t])
    return levelled, peaks


@interpretable(steps=lambda start, transitions, scores, offsets, *_: _interpreted_steps(transitions, offsets))
@allocating_kernel
def filter_each(
    start: Floats, transitions: Floats, scores: Floats, offsets: Ints, log_filtered: Floats, log_normalisers: Floats
) -> Floats:
    """Fill `log_filtered`, (steps, K), and `log_normalisers`, (steps,). Returns each sequence's log Z."""
    log_z = np.zeros(len(offsets) - 1)
    for sequence in range(len(log_z)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        if first == stop:
            continue
        levelled, peaks = _levelled(scores[first:stop], len(start))
        log_alpha, log_c = forward(start, _of_steps(transitions, first, stop), levelled)
        for t in range(stop - first):
            log_normalisers[first + t] = log_c[t] + peaks[t]
            log_z[sequence] += log_normalisers[first + t]
            for k in range(len(start)):
                log_filtered[first + t, k] = log_alpha[t, k]
    return log_z


@interpretable(steps=lambda transitions, scores, offsets, *_: _interpreted_steps(transitions, offsets))
@allocating_kernel
def log_beta_each(transitions: Floats, scores: Floats, offsets: Ints, log_beta: Floats) -> None:
    """Fill `log_beta`, (steps, K), with the textbook's log beta, which is not scaled."""
    states = log_beta.shape[1]
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        levelled, peaks = _levelled(scores[first:stop], states)
        scaled, log_scales = backward(_of_steps(transitions, first, stop), levelled)
        shift = 0.0
        for t in range(stop - first - 1, -1, -1):
            shift += log_scales[t]
            for k in range(states):
                log_beta[first + t, k] = scaled[t, k] + shift
            shift += peaks[t]


@interpretable(steps=lambda start, transitions, scores, offsets, *_: 3 * _interpreted_steps(transitions, offsets))
@allocating_kernel
def smooth_each(
    start: Floats, transitions: Floats, scores: Floats, offsets: Ints, gamma: Floats, pairs: Floats
) -> Floats:
    """The forward-backward algorithm. Returns each sequence's log Z.

    It fills `gamma`, (steps, K). Unless `pairs` is empty, it adds to that the xi of the transition into each step.
    """
    log_z = np.zeros(len(offsets) - 1)
    for sequence in range(len(log_z)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        if first == stop:
            continue
        matrices = _of_steps(transitions, first, stop)
        levelled, peaks = _levelled(scores[first:stop], len(start))
        log_alpha, log_c = forward(start, matrices, levelled)
        for t in range(stop - first):
            log_z[sequence] += log_c[t] + peaks[t]
        if log_z[sequence] == -math.inf:
            continue
        log_beta, _ = backward(matrices, levelled)
        state_posteriors(log_alpha, log_beta, gamma[first:stop])
        if len(pairs):
            add_pair_posteriors(log_alpha, log_beta, matrices, levelled, _of_steps(pairs, first, stop))
    return log_z


@interpretable(steps=lambda start, transitions, scores, offsets, *_: _interpreted_steps(transitions, offsets))
@allocating_kernel
def viterbi_each(start: Floats, transitions: Floats, scores: Floats, offsets: Ints, paths: Ints) -> Floats:
    """Fill `paths`, (steps,), with the best paths. Returns the score of each."""
    path_scores = np.zeros(len(offsets) - 1)
    for sequence in range(len(path_scores)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        if first == stop:
            continue
        levelled, peaks = _levelled(scores[first:stop], len(start))
        log_delta, _, path = viterbi(start, _of_steps(transitions, first, stop), levelled)
        path_scores[sequence] = log_delta[-1, path[-1]] + peaks.sum()
        for t in range(stop - first):
            paths[first + t] = path[t]
    return path_scores


@interpretable(
    steps=lambda start, transitions, scores, offsets, paths: len(paths) * _interpreted_steps(transitions, offsets)
)
@allocating_kernel
def n_best_each(start: Floats, transitions: Floats, scores: Floats, offsets: Ints, paths: Ints) -> Floats:
    """Fill `paths`, (count, steps), best first. Returns their scores: (count, sequences)."""
    count = len(paths)
    path_scores = np.full((count, len(offsets) - 1), -math.inf)
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        if first == stop:
            path_scores[0, sequence] = 0.0  # The empty path is the only one.
            continue
        levelled, peaks = _levelled(scores[first:stop], len(start))
        best, best_scores = n_best(start, _of_steps(transitions, first, stop), levelled, count)
        shift = peaks.sum()
        for rank in range(count):
            path_scores[rank, sequence] = best_scores[rank] + shift
            for t in range(stop - first):
                paths[rank, first + t] = best[rank, t]
    return path_scores


@interpretable(steps=lambda log_filtered, transitions, offsets, uniforms, paths: 10 * log_filtered.size * len(paths))
@allocating_kernel
def sample_each(log_filtered: Floats, transitions: Floats, offsets: Ints, uniforms: Floats, paths: Ints) -> None:
    """Fill `paths`, (count, steps), by one draw for each of `uniforms`, which has that shape too."""
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        if first == stop:
            continue
        matrices = _of_steps(transitions, first, stop)
        for draw in range(len(paths)):
            sample_backward(log_filtered[first:stop], matrices, uniforms[draw, first:stop], paths[draw, first:stop])
