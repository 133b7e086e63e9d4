"""How sensitive a matrix's eigenvalues can be, told from the eigenvalues alone.

Take a Schur form with eigenvalue i first. Let d(j) be the distance from that to eigenvalue j, and v(j) the length of
column j above the diagonal. Substitution for the left eigenvector shows that the squared condition number is at most

    the product over j != i of (d(j)^2 + v(j)^2) / d(j)^2.

The v(j)^2 sum to the squared departure from normality, which is |A|^2 less the sum of the |eigenvalue|^2. The product
of the numerators is greatest where they are equal, and that gives the bound. It is of use up to about a dozen states.

R. A. Smith, "The condition numbers of the matrix eigenvalue problem", Numerische Mathematik 10, 1967, 232-240.
"""

import math

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable

_ROUNDING_OF_DEPARTURE = 1e-13  # relative to |A|^2, from which it is found by subtraction


def condition_bound(matrix: Floats, values: Array) -> float:
    """A bound on the condition number of every eigenvalue; infinite if two are equal. Cost: O(n^2)."""
    return _condition_bound(matrix.ravel(), values.astype(np.complex128, copy=False))


@interpretable(steps=lambda entries, _: 4 * len(entries))
@kernel
def _condition_bound(entries: Floats, values: Array) -> float:
    n_others = len(values) - 1
    departure = 0.0
    for entry in range(len(entries)):
        departure += entries[entry] ** 2
    departure *= 1 + _ROUNDING_OF_DEPARTURE
    for i in range(len(values)):
        departure -= abs(values[i]) ** 2

    worst_log_square = 0.0
    for i in range(len(values)):
        numerators = max(departure, 0.0)
        log_denominators = 0.0
        for j in range(len(values)):
            if j != i:
                squared_distance = abs(values[i] - values[j]) ** 2
                if squared_distance == 0:
                    return math.inf
                numerators += squared_distance
                log_denominators += math.log(squared_distance)
        worst_log_square = max(worst_log_square, n_others * math.log(numerators / n_others) - log_denominators)
    return math.exp(worst_log_square / 2)
