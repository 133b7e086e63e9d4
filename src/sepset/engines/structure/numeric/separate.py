"""The score of a numeric child that has a regression for each combination of its discrete parents.

A regression needs only the moments of its rows, and the sums of `moments.py` are enough to score each change of one
parent.
"""

import math
from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.structure.numeric.linear import LEAST_VARIANCE, MOST_REGRESSIONS, ROWS_PER_TERM, SPARE_ROWS
from sepset.engines.structure.numeric.moments import MOST_MOMENTS, MomentSummer
from sepset.engines.structure.numeric.rows import MixedRows

_LOG_2_PI = math.log(2 * math.pi)
_NO_TERM = -1


class SeparateScorer:
    """Scores families in the separate form. One whose moments would be too many has no such form."""

    def __init__(self, rows: MixedRows, penalty: float) -> None:
        self._rows = rows
        self._penalty = penalty
        self._summer = MomentSummer(rows)
        self._most_states = int(rows.cardinalities.max())
        self._most_regressions = int(min(MOST_REGRESSIONS, rows.total))

    def __call__(self, child: int, parents: Sequence[int]) -> tuple[float, Floats]:
        """A family's score, and (V,) its score with each variable added or dropped; -inf where it has no such form."""
        rows = self._rows
        first_state = self._summer.first_state
        numeric, discrete = rows.split(parents)
        around = np.full(len(rows.cardinalities), -math.inf)
        count = rows.combination_count(discrete)
        size = len(numeric) + 2
        if count > self._most_regressions or count * (int(first_state[-1]) + len(around)) * size**2 > MOST_MOMENTS:
            return -math.inf, around

        by_state, with_numbers = self._summer(rows.places_of([*numeric, child]), rows.places_of(discrete), count)
        work = np.empty((size + 1, size + 1))
        fits = np.empty((min(count * self._most_states, self._most_regressions), 2))
        _score_with_each_category(by_state, first_state, rows.discrete, self._penalty, work, fits, around)
        if not discrete:
            return -math.inf, around

        moments = np.add.reduce(by_state[:, : first_state[1]], axis=1)
        _score_with_each_number(moments, with_numbers, rows.numeric, self._penalty, work, fits, around)
        in_order = np.array(numeric + discrete)
        score = _score_with_each_dropped(moments, in_order, rows.cardinalities, self._penalty, work, fits, around)
        return score, around


# In these kernels, `work` is a square with a row more than the family has terms. `fits` has a row for each of as many
# regressions as a family may have.


@interpretable(lambda by_state, first_state, variables, penalty, work, *_: by_state[..., 0].size * len(work) ** 3)
@kernel
def _score_with_each_category(
    by_state: Floats, first_state: Ints, variables: Ints, penalty: float, work: Floats, fits: Floats, around: Floats
) -> None:
    """Write the family's score with each discrete variable as a further parent."""
    size = len(work) - 1
    for place in range(len(variables)):
        if len(by_state) * (first_state[place + 1] - first_state[place]) > len(fits):
            continue
        count = 0
        for state in range(first_state[place], first_state[place + 1]):
            for j in range(len(by_state)):
                _clear(work)
                _add_unpacked(by_state[j, state], _NO_TERM, work)
                _regress(work, size, fits[count])
                count += 1
        around[variables[place]] = _score(fits, count, size, penalty)


@interpretable(lambda moments, with_numbers, variables, penalty, work, *_: len(moments) * len(variables) * work.size)
@kernel
def _score_with_each_number(
    moments: Floats, with_numbers: Floats, variables: Ints, penalty: float, work: Floats, fits: Floats, around: Floats
) -> None:
    """Write the family's score with each number as a further parent, which is put just before the child."""
    added = len(work) - 2
    child = added + 1
    for place in range(len(variables)):
        for j in range(len(moments)):
            _clear(work)
            _add_unpacked(moments[j], _NO_TERM, work)
            work[child, child] = work[added, added]
            for i in range(added):
                work[child, i] = work[added, i]
                work[added, i] = with_numbers[j, i, place + 1]
            work[child, added] = with_numbers[j, added, place + 1]
            work[added, added] = with_numbers[j, added + 1, place + 1]
            _regress(work, len(work), fits[j])
        around[variables[place]] = _score(fits, len(moments), len(work), penalty)


@interpretable(lambda moments, parents, *_: moments.size * len(parents) ** 2)
@kernel
def _score_with_each_dropped(
    moments: Floats, parents: Ints, cardinalities: Ints, penalty: float, work: Floats, fits: Floats, around: Floats
) -> float:
    """Write the family's score without each of its parents, of which the numbers come first. Return its own."""
    size = len(work) - 1
    count = len(moments)
    for term in range(1, size - 1):
        around[parents[term - 1]] = _score_merged(moments, term, 1, 1, penalty, work, fits)
    stride = count
    for parent in parents[size - 2 :]:
        stride //= cardinalities[parent]
        around[parent] = _score_merged(moments, _NO_TERM, cardinalities[parent], stride, penalty, work, fits)
    return _score_merged(moments, _NO_TERM, 1, 1, penalty, work, fits)


@subroutine
def _score_merged(
    moments: Floats, dropped: int, states: int, stride: int, penalty: float, work: Floats, fits: Floats
) -> float:
    """The score without the term `dropped`, and with so many `states`, which lie `stride` apart, taken together."""
    size = len(work) - 1 if dropped == _NO_TERM else len(work) - 2
    count = len(moments) // states
    for merged in range(count):
        slower, faster = divmod(merged, stride)
        _clear(work)
        for state in range(states):
            _add_unpacked(moments[(slower * states + state) * stride + faster], dropped, work)
        _regress(work, size, fits[merged])
    return _score(fits, count, size, penalty)


@inline
def _clear(work: Floats) -> None:
    for i in range(len(work)):
        for k in range(len(work)):
            work[i, k] = 0.0


@inline
def _add_unpacked(packed: Floats, dropped: int, work: Floats) -> None:
    """Add a family's packed moments to the lower triangle of `work`, less those of one term."""
    pair = 0
    for i in range(len(work) - 1):
        row = i - 1 if 0 <= dropped < i else i
        for k in range(i + 1):
            if i != dropped and k != dropped:
                column = k - 1 if 0 <= dropped < k else k
                work[row, column] += packed[pair]
            pair += 1


@inline
def _is_fed(count: float, size: int) -> bool:
    return count >= ROWS_PER_TERM * (size - 1) + SPARE_ROWS


@subroutine
def _regress(moments: Floats, size: int, fit: Floats) -> None:
    """Write the weight of a regression's rows, and its residual sum of squares. A starved one explains nothing."""
    if _is_fed(moments[0, 0], size):
        _eliminate(moments, size)
    fit[0] = moments[0, 0]
    fit[1] = moments[size - 1, size - 1]


@subroutine
def _score(fits: Floats, regressions: int, size: int, penalty: float) -> float:
    """The BIC of so many regressions, with the floor that `linear.py` puts under a variance.

    The rows of a starved one are scored as if they had no parents, which a fit can only better.
    """
    total = 0.0
    pooled_sum = 0.0
    for j in range(regressions):
        total += fits[j, 0]
        if _is_fed(fits[j, 0], size):
            pooled_sum += fits[j, 1]

    deviance = total * _LOG_2_PI
    for j in range(regressions):
        count = fits[j, 0]
        residual_sum = fits[j, 1]
        if _is_fed(count, size):
            variance = max(residual_sum / count, pooled_sum / total / (count * count))
            deviance += count * math.log(variance) + residual_sum / variance
        else:
            deviance += residual_sum
    return -deviance / 2 - penalty * regressions * size


@inline
def _eliminate(moments: Floats, size: int) -> None:
    """Gaussian elimination, with the ridge of `gram.py`. It leaves the residual sum of squares in the last corner."""
    last = size - 1
    ridge = moments[0, 0] * LEAST_VARIANCE
    for i in range(1, last + 1):
        moments[i, i] += ridge
    for pivot in range(last):
        inverse = 1 / max(moments[pivot, pivot], ridge)
        for i in range(pivot + 1, last + 1):
            for j in range(pivot + 1, i + 1):
                moments[i, j] -= moments[i, pivot] * moments[j, pivot] * inverse
    moments[last, last] = max(moments[last, last], ridge)
