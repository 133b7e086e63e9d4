"""The kernels of a Gaussian with independent columns, and the sums of moments that a Poisson shares.

`scatter.py` has those of a full covariance.
"""

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import lane_sum, load, spread, store, where
from sepset.distributions.base import NO_WEIGHT

ROUNDING = 1e-14  # relative to a sum of squares, or to a correlation matrix
_ROWS_IN_CACHE = 48


@inline
def _no_blanks(x: Floats, start: int, stop: int) -> bool:
    """Whether these rows have no blank. Any number times 0 is 0, and NaN stays NaN."""
    probe = spread(0.0)
    for t in range(start, stop):
        for d in range(x.shape[1]):
            probe += load(x, t, d) * 0.0
    return lane_sum(probe) == 0.0


@interpretable(steps=lambda x, means, *_: 30 * len(x) * means.size)
@kernel
def score_diagonal(x: Floats, means: Floats, scales: Floats, log_norms: Floats, scores: Floats) -> None:
    """scores[t, k] = sum_d log_norms[k, d] - ((x[t, d] - means[k, d]) scales[k, d])^2, over filled cells."""
    for start in range(0, len(x), _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, len(x))
        if _no_blanks(x, start, stop):
            _score_complete_rows(x, start, stop, means, scales, log_norms, scores)
        else:
            _score_rows_with_blanks(x, start, stop, means, scales, log_norms, scores)


@inline
def _score_complete_rows(
    x: Floats, start: int, stop: int, means: Floats, scales: Floats, log_norms: Floats, scores: Floats
) -> None:
    n_states, n_columns = means.shape
    for k in range(n_states):
        log_norm = 0.0
        for d in range(n_columns):
            log_norm += log_norms[k, d]
        # Two rows at a time share the loads of the parameters.
        for t in range(start, stop, 2):
            next_t = min(t + 1, stop - 1)
            score = spread(log_norm)
            next_score = score
            for d in range(n_columns):
                whitened = (load(x, t, d) - means[k, d]) * scales[k, d]
                next_whitened = (load(x, next_t, d) - means[k, d]) * scales[k, d]
                score = score - whitened * whitened
                next_score = next_score - next_whitened * next_whitened
            store(score, scores, t, k)
            store(next_score, scores, next_t, k)


@inline
def _score_rows_with_blanks(
    x: Floats, start: int, stop: int, means: Floats, scales: Floats, log_norms: Floats, scores: Floats
) -> None:
    n_states, n_columns = means.shape
    for t in range(start, stop):
        for k in range(n_states):
            score = spread(0.0)
            for d in range(n_columns):
                value = load(x, t, d)
                whitened = (value - means[k, d]) * scales[k, d]
                filled = value == value
                score = where(filled, score + (log_norms[k, d] - whitened * whitened), score)
            store(score, scores, t, k)


@interpretable(steps=lambda x, weights, means, moments: 30 * len(x) * means.size)
@kernel
def add_moments(x: Floats, weights: Floats, means: Floats, moments: Floats) -> None:
    """moments[n, k, d] += sum_t weights[t, k] (x[t, d] - means[k, d])^n, for n = 0, 1, 2, over filled cells."""
    n_states, n_columns = means.shape
    for start in range(0, len(x), _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, len(x))
        has_blanks = not _no_blanks(x, start, stop)
        for k in range(n_states):
            for d in range(n_columns):
                total_weight = spread(0.0)
                first = spread(0.0)
                second = spread(0.0)
                for t in range(start, stop):
                    deviation = load(x, t, d) - means[k, d]
                    weight = load(weights, t, k)
                    if has_blanks:
                        filled = deviation == deviation
                        deviation = where(filled, deviation, 0.0)
                        weight = where(filled, weight, 0.0)
                    weighted = weight * deviation
                    total_weight = total_weight + weight
                    first = first + weighted
                    second = second + weighted * deviation
                moments[0, k, d] += lane_sum(total_weight)
                moments[1, k, d] += lane_sum(first)
                moments[2, k, d] += lane_sum(second)


@kernel
def fit_columns(
    moments: Floats, floors: Floats, fits_means: bool, fits_variances: bool, means: Floats, variances: Floats
) -> None:
    """The M-step for independent columns, in place, from the sums of `add_moments`."""
    n_states, n_columns = means.shape
    for k in range(n_states):
        for d in range(n_columns):
            total = moments[0, k, d]
            if not total > NO_WEIGHT:
                continue
            shift = moments[1, k, d] / total if fits_means else 0.0
            means[k, d] += shift
            if fits_variances:
                variance = moments[2, k, d] / total - shift * shift
                # After a move of many standard deviations the difference is rounding; the next iteration mends it.
                if variance < ROUNDING * shift * shift:
                    variance = ROUNDING * shift * shift
                # A start that is already under the floor may stay there, or the objective could fall.
                floor = floors[d] if floors[d] < variances[k, d] else variances[k, d]
                variances[k, d] = floor if variance < floor else variance
