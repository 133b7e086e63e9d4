"""Drawing paths from a stochastic matrix in compressed rows, by inverting each row's distribution function."""

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.jit import kernel


@kernel
def _accumulate_rows(starts: Ints, weights: Floats) -> None:
    for row in range(len(starts) - 1):
        for entry in range(starts[row] + 1, starts[row + 1]):
            weights[entry] += weights[entry - 1]


@kernel
def _walk(starts: Ints, targets: Ints, cumulative: Floats, offsets: Ints, uniforms: Floats, path: Ints) -> None:
    for sequence in range(len(offsets) - 1):
        for t in range(offsets[sequence] + 1, offsets[sequence + 1]):
            low, high = starts[path[t - 1]], starts[path[t - 1] + 1] - 1
            while low < high:
                middle = (low + high) // 2
                if cumulative[middle] > uniforms[t]:
                    high = middle
                else:
                    low = middle + 1
            path[t] = targets[low]


def sample_paths(
    initial: Floats, starts: Ints, targets: Ints, weights: Floats, lengths: Ints, rng: np.random.Generator
) -> Ints:
    """Paths of the given positive lengths, end to end. Row i has the positive `weights` at
    `starts[i]:starts[i + 1]`. Cost: O(log entries in a row) a step."""
    offsets, cumulative = offsets_of(lengths), weights.copy()
    path = np.empty(offsets[-1], np.int64)
    path[offsets[:-1]] = rng.choice(len(initial), len(lengths), p=initial)
    _accumulate_rows(starts, cumulative)
    _walk(starts, targets, cumulative, offsets, rng.random(len(path)), path)
    return path
