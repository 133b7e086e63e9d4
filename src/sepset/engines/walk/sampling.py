"""Drawing paths from a stochastic matrix in compressed rows, by inverting each row's distribution function."""

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.jit import kernel


def sample_paths(
    initial: Floats, starts: Ints, targets: Ints, weights: Floats, lengths: Ints, rng: np.random.Generator
) -> Ints:
    """Paths of the given positive lengths, end to end, each of which starts from the distribution `initial`.

    Row i has its `targets` and their positive `weights` at `starts[i]:starts[i + 1]`. Cost: for each step, the
    logarithm of the entries in a row.
    """
    offsets = offsets_of(lengths)
    paths = np.empty(offsets[-1], np.int64)
    paths[offsets[:-1]] = rng.choice(len(initial), len(lengths), p=initial)
    cumulative = weights.copy()
    _accumulate_rows(starts, cumulative)
    _continue_paths(starts, targets, cumulative, offsets, rng.random(len(paths)), paths)
    return paths


@kernel
def _accumulate_rows(starts: Ints, weights: Floats) -> None:
    """Replace each row's weights by their running sums."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row] + 1, starts[row + 1]):
            weights[entry] += weights[entry - 1]


@kernel
def _continue_paths(
    starts: Ints, targets: Ints, cumulative: Floats, offsets: Ints, uniforms: Floats, paths: Ints
) -> None:
    """Fill in each path after its first state, with one uniform number for each step."""
    for sequence in range(len(offsets) - 1):
        for t in range(offsets[sequence] + 1, offsets[sequence + 1]):
            # Bisect for the first running sum over the uniform number. The last entry takes what rounding leaves.
            state = paths[t - 1]
            low = starts[state]
            high = starts[state + 1] - 1
            while low < high:
                middle = (low + high) // 2
                if cumulative[middle] > uniforms[t]:
                    high = middle
                else:
                    low = middle + 1
            paths[t] = targets[low]
