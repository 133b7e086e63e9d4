"""The transfer matrices of the pieces of long sequences, which `joining.py` joins.

M(i, j) is the log weight of all paths through a piece (for Viterbi, of the best) from state i at its first row to state
j at its last. Row i of M is one forward pass that starts in state i, and is held in two parts:

    M(i, j) = log_totals[i] + log_alphas[i, j]

That makes K passes. But most chains soon forget where they started: the K filtered distributions become one, and from
there on one pass serves for all. So the passes advance in stretches, and are compared after each. Only a chain that
never forgets costs K times one pass.
"""

import math

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.lanes import LANES, Lanes, any_lane, load, maximum, spread, store, where
from sepset.engines.trellis.lanes.forward import LOGS_WHERE_NEEDED, forward
from sepset.engines.trellis.lanes.steps import level_scores
from sepset.engines.trellis.lanes.transitions import LaneTransitions
from sepset.engines.trellis.lanes.viterbi import NO_DRIFT, viterbi
from sepset.engines.trellis.lanes.workspace import Workspace
from sepset.engines.trellis.layout import Block

_FIRST_STRETCH = 16  # rows; each later stretch adds half of the rows so far
LONGEST_STRETCH = 128  # rows; so that the K passes can share the matrices of a stretch, if those differ by step

# Two log probabilities near x are the same to rounding if they differ by less than _ROUNDING (_ROUNDING_FLOOR + |x|).
_ROUNDING = 4e-15
_ROUNDING_FLOOR = 4.0


@allocating_kernel
def transfer_pass(
    transitions: LaneTransitions,
    block: Block,
    scores: Floats,
    work: Workspace,
    matrices: Floats,
    shifts: Floats,
    *,
    for_sums: bool,
) -> None:
    """For each piece of a block, write the shift that levels its scores, and M less that shift.

    `matrices` is (pieces, K, K). They are of sums over paths, or without `for_sums` of maxima.
    """
    states = scores.shape[1]
    log_alphas = np.empty((states, states, LANES))
    log_totals = np.empty((states, LANES))
    for group in range(len(block.lengths)):
        rows = scores[block.bounds[group] : block.bounds[group + 1]]
        lengths = load(block.lengths, group)
        transitions.begin_group(block, group)
        shift = level_scores(rows, lengths, load(block.overlaps, group), work, for_sums)
        _run_from_each_state(transitions, rows, lengths, work, for_sums, log_alphas, log_totals)

        store(shift, work.by_lane, 0)
        for lane in range(LANES):
            if block.lengths[group, lane] > 0:
                piece = block.pieces[group, lane]
                shifts[piece] = work.by_lane[0, lane]
                for i in range(states):
                    for j in range(states):
                        matrices[piece, i, j] = log_totals[i, lane] + log_alphas[i, j, lane]


@subroutine
def _run_from_each_state(
    transitions: LaneTransitions,
    scores: Floats,
    lengths: Lanes,
    work: Workspace,
    for_sums: bool,
    log_alphas: Floats,
    log_totals: Floats,
) -> None:
    """Fill the two parts of M for one group."""
    rows = scores.shape[0]
    states = scores.shape[1]
    for i in range(states):
        store(0.0, log_totals, i)
        for k in range(states):
            store(load(scores, 0, k) if k == i else spread(-math.inf), log_alphas, i, k)

    # K passes, a stretch at a time, until they have merged.
    start = 0
    stop = min(_FIRST_STRETCH, rows)
    while True:
        for i in range(states):
            for k in range(states):
                store(load(log_alphas, i, k), work.carried, k)
            log_total = load(log_totals, i)
            log_total += _run_stretch(transitions, scores, lengths, start, stop, work, for_sums)
            store(log_total, log_totals, i)
            for k in range(states):
                store(load(work.carried, k), log_alphas, i, k)
        if stop == rows:
            return
        start = stop - 1
        stop = min(stop + stop // 2, start + LONGEST_STRETCH, rows)
        if _have_merged(log_alphas, log_totals, lengths, work.carried):
            break

    # One pass for the rest.
    shared_total = _run_stretch(transitions, scores, lengths, start, rows, work, for_sums)
    for i in range(states):
        store(load(log_totals, i) + shared_total, log_totals, i)
        for k in range(states):
            store(load(work.carried, k), log_alphas, i, k)


@subroutine
def _run_stretch(
    transitions: LaneTransitions, scores: Floats, lengths: Lanes, start: int, stop: int, work: Workspace, for_sums: bool
) -> Lanes:
    """`forward` or `viterbi` on some rows. A lane that has ended before them gets a total of 0."""
    if not for_sums:
        log_total = viterbi(transitions, scores, lengths, start, stop, work, NO_DRIFT)
    else:
        log_total = forward(transitions, scores, lengths, start, stop, work, LOGS_WHERE_NEEDED)
    return where(start < lengths, log_total, 0.0)


@inline
def _have_merged(log_alphas: Floats, log_totals: Floats, lengths: Lanes, merged: Floats) -> bool:
    """Whether the passes that are still possible have reached one distribution, to rounding. It goes to `merged`."""
    states = len(log_alphas)
    for k in range(states):
        largest = spread(-math.inf)
        for i in range(states):
            largest = maximum(largest, load(log_alphas, i, k))
        for i in range(states):
            differs = load(log_alphas, i, k) < largest - _ROUNDING * (_ROUNDING_FLOOR - largest)
            is_possible = load(log_totals, i) > -math.inf
            if any_lane(differs & is_possible & (lengths > 0)):
                return False
        store(largest, merged, k)
    return True
