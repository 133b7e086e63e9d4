"""Filtering one step at a time, and smoothing over the last few steps.

The filtered distributions of the last L + 1 steps are kept as logs in a ring, where step t has the row t mod (L + 1).
The transitions into those steps are a ring too, or one matrix if all steps share it.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.engines.trellis.reference.forward import first_step, next_step
from sepset.engines.trellis.reference.steps import normalise


@kernel
def advance(
    start: Floats, transitions: Floats, block: Floats, step: int, ring: Floats, scratch: Floats, out: Floats
) -> float:
    """Take in step number `step`, whose scores are the first lane of `block`, (1, K, LANES).

    Returns its log normaliser, log P(it | the steps before). Unless that is -inf, its filtered distribution joins the
    ring, and is written to `out` as probabilities. `scratch` is (2, K).
    """
    scores = block[0, :, 0]
    log_filtered = scratch[0]
    if step == 0:
        log_normaliser = first_step(start, scores, log_filtered)
    else:
        previous = ring[(step - 1) % len(ring)]
        transition = transitions[step % len(transitions)]
        log_normaliser = next_step(previous, transition, scores, log_filtered, scratch[1])
    if log_normaliser > -math.inf:
        for k in range(len(out)):
            ring[step % len(ring), k] = log_filtered[k]
            out[k] = math.exp(log_filtered[k])
    return log_normaliser


@kernel
def look_back(transitions: Floats, step: int, lag: int, ring: Floats, scratch: Floats, out: Floats) -> None:
    """Write P(the state at `step` - `lag` | the steps up to `step`) to `out`. Cost: lag K^2 exponentials.

    gamma_{t-1}(i) = sum_j P(y_{t-1} = i | y_t = j, the steps before t) gamma_t(j), which needs no scores.
    """
    states = len(out)
    later = scratch[0]
    log_source = scratch[1]
    for k in range(states):
        out[k] = math.exp(ring[step % len(ring), k])

    for t in range(step, step - lag, -1):
        previous = ring[(t - 1) % len(ring)]
        transition = transitions[t % len(transitions)]
        for k in range(states):
            later[k] = out[k]
            out[k] = 0.0
        for j in range(states):
            for i in range(states):
                log_source[i] = previous[i] + transition[i, j]
            normalise(log_source)
            for i in range(states):
                out[i] += math.exp(log_source[i]) * later[j]
