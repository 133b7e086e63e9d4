"""The forward recursion one step at a time, wholly in logs, and smoothing over the last few steps."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.engines.weights import log_sum


@kernel
def advance(start: Floats, moves: Floats, scores: Floats, step: int, laws: Floats, room: Floats, out: Floats) -> float:
    """Take in step number `step`, whose scores are the first lane of a block. Returns log P(it | those before).

    `laws` is a ring of log filtered laws, and `moves` a ring of the moves into each step. Unless the step is
    impossible, its law joins the ring and is also written to `out`, as probabilities. `room` is (2, K).
    """
    before, move, new = laws[(step - 1) % len(laws)], moves[step % len(moves)], room[1]
    for j in range(len(out)):
        for i in range(len(out) if step else 0):
            room[0, i] = before[i] + move[i, j]
        new[j] = scores[0, j, 0] + (log_sum(room[0]) if step else start[j])
    gain = log_sum(new)
    for j in range(len(out) if gain > -math.inf else 0):
        laws[step % len(laws), j], out[j] = new[j] - gain, math.exp(new[j] - gain)
    return gain


@kernel
def look_back(moves: Floats, step: int, lag: int, laws: Floats, room: Floats, out: Floats) -> None:
    """out = P(state at `step` - `lag` | steps up to `step`). Cost: lag K^2 exponentials."""
    for j in range(len(out)):
        out[j] = math.exp(laws[step % len(laws), j])
    for t in range(step, step - lag, -1):
        before, move = laws[(t - 1) % len(laws)], moves[t % len(moves)]
        for j in range(len(out)):
            room[1, j], out[j] = out[j], 0.0
        for j in range(len(out)):
            for i in range(len(out)):
                room[0, i] = before[i] + move[i, j]
            total = log_sum(room[0])
            for i in range(len(out) if room[1, j] > 0 else 0):
                out[i] += math.exp(room[0, i] - total) * room[1, j]
