"""What the recursions ask of the transitions. Each form of them is a named tuple with these methods:

- `begin_group(block, group)` comes first. After it, "row t" is the transition into row t of that group.
- `predict(t, alpha, out)` sets out[j] = sum_i alpha[i] A_t(i, j).
- `step_back(t, ratio, out)` sets out[i] = sum_j A_t(i, j) ratio[j].
- `log_entry(t, i, j)` gives log A_t(i, j), which is exact however small A_t(i, j) is.
- `best_step(t, work)` sets `work.current[j]` to max_i (delta_{t-1}(i) + log A_t(i, j)).
- `best_source(t, path, work)` gives the i of that maximum, for the j that each lane has in `path[t, 0]`.
- `count_pairs(t, lengths, gamma, work, pairs)` is called as the backward pass leaves row t. Once it has left row 0,
  `pairs` has been given the xi into all but underflowing states. Each form keeps `pairs` in a way of its own.
- `count_underflowing(t, i, j, xi, work, pairs)` adds one of those others.

No weight is over 1. `sources` and `first_source` list the states that can precede each state.
"""

from typing import TypeAlias

from sepset.engines.trellis.lanes.shared import SharedTransitions
from sepset.engines.trellis.lanes.varying import VaryingTransitions

LaneTransitions: TypeAlias = SharedTransitions | VaryingTransitions
