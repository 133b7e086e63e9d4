"""The entropy and the mutual information of discrete variables."""

import numpy as np

from sepset.core.arrays import Floats, Ints

# Two probabilities that differ by less than this share are one number, reached by two orders of summing.
_ROUNDING = 1e-11
_SMALL_CHANGE = 1e-3  # below which the series is used, as the closed form has lost half of its digits


def entropy(probabilities: Floats) -> float:
    """-sum p log p."""
    possible = np.sort(probabilities[probabilities > 0])
    others = possible[:-1]
    # The log of a probability near 1 has its digits in the sum of the others.
    return float(-(others @ np.log(others)) - possible[-1] * np.log1p(-others.sum())) + 0.0


def mutual_informations(weights: Floats, conditionals: Floats, first_state: Ints) -> Floats:
    """I(X; Y) for each of V variables X: (V,). It is never negative, and is exactly 0 where X is independent of Y.

    Args:
        weights: (K,), the probability of each state of Y.
        conditionals: (K, S), P(x | y) for the states of all the variables, end to end.
        first_state: (V,), where each variable starts among those.
    """
    marginal = weights @ conditionals
    return np.asarray(np.add.reduceat(weights @ _divergence_terms(conditionals, marginal), first_state))


def _divergence_terms(q: Floats, p: Floats) -> Floats:
    """q log(q / p) - q + p. These sum to KL(q || p) as the usual terms do, but none is negative, so none cancels."""
    is_possible = p > 0
    divisor = np.where(is_possible, p, 1.0)
    log_ratio = np.log(np.where(q > 0, q, divisor)) - np.log(divisor)
    closed_form = q * log_ratio - q + p

    is_small = np.abs(q - p) < _SMALL_CHANGE * p
    if not np.count_nonzero(is_small):
        return np.where(is_possible, closed_form, 0.0)
    change = np.where(is_small, q - p, 0.0) / divisor
    change[np.abs(change) < _ROUNDING] = 0.0
    series = p * change**2 * (1 / 2 - change * (1 / 6 - change * (1 / 12 - change / 20)))
    return np.where(is_possible, np.where(is_small, series, closed_form), 0.0)
