"""Where the fit of a softmax starts: the coefficients of linear discriminant analysis, from the Gram matrix.

With p a state's share, d how far the terms' mean in that state lies from their overall mean m, and W their covariance
within states, the state's slopes are b = W^-1 d and its intercept is log p - b . (m + d / 2). W is widened a little, or
parents that separate the states would start the fit out of reach.
"""

import math
from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.structure.numeric.gram import Gram
from sepset.engines.structure.numeric.linear import LEAST_VARIANCE
from sepset.engines.structure.numeric.logit import factorise, solve_factorised

_BETWEEN = 0.9  # the share of the covariance between states that is taken out of W
_FARTHEST = 10.0  # from 0, of a coefficient


def discriminant(gram: Gram, child: int, parents: Sequence[int]) -> Floats:
    """(states - 1, 1 + the parents' terms): the log odds of each later state against the first."""
    terms = gram.terms(parents)
    indicators = gram.terms([child])
    states = len(indicators) + 1
    by_state = np.zeros((states, 1 + len(terms)))
    scratch = (np.zeros(states), np.zeros((states, len(terms))), np.empty((len(terms), len(terms))))
    _find_discriminant(gram.means, gram.covariance, terms, indicators, 1 / (gram.total + 1), *scratch, by_state)
    return by_state[1:]


@interpretable(lambda means, covariance, terms, indicators, *_: len(terms) ** 2 * (len(terms) + 2 * len(indicators)))
@kernel
def _find_discriminant(
    means: Floats,
    covariance: Floats,
    terms: Ints,
    indicators: Ints,
    least_share: float,
    shares: Floats,
    offsets: Floats,
    within: Floats,
    by_state: Floats,
) -> None:
    """Write each later state's coefficients, less the first state's. `shares` and `offsets` come as zeros."""
    shares[0] = 1.0
    for k in range(1, len(shares)):
        shares[k] = means[indicators[k - 1]]
        shares[0] -= shares[k]
        for i in range(len(terms)):
            offsets[k, i] = covariance[indicators[k - 1], terms[i]]
            offsets[0, i] -= offsets[k, i]
    for k in range(len(shares)):
        shares[k] = max(shares[k], least_share)
        for i in range(len(terms)):
            offsets[k, i] /= shares[k]

    for i in range(len(terms)):
        for j in range(len(terms)):
            within[i, j] = covariance[terms[i], terms[j]]
            for k in range(len(shares)):
                within[i, j] -= _BETWEEN * shares[k] * offsets[k, i] * offsets[k, j]
    factorise(within, LEAST_VARIANCE)

    for k in range(len(shares)):
        slopes = by_state[k, 1:]
        by_state[k, 0] = math.log(shares[k]) - solve_factorised(within, offsets[k], slopes) / 2
        for i in range(len(terms)):
            by_state[k, 0] -= slopes[i] * means[terms[i]]
    for k in range(1, len(shares)):
        for i in range(by_state.shape[1]):
            by_state[k, i] = min(max(by_state[k, i] - by_state[0, i], -_FARTHEST), _FARTHEST)
