"""Wide numbers: m 2^e, with the mantissa m and the whole exponent e each in a double of its own.

They have the range of logs and the relative accuracy of plain doubles, and a sum of two takes no exponential. A weight
of 0 has the exponent -inf. Any other has a mantissa from 1 up, so that scaling it down leaves a normal number or 0.

An array of wide numbers holds all its mantissas at index `MANTISSAS` of an axis, and all its exponents at `EXPONENTS`.
"""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, kernel
from sepset.core.jit.lane_math import log, small_expm1, split_off_twos
from sepset.core.jit.lanes import (
    LANES,
    Lanes,
    binary_exponent,
    load_run,
    maximum,
    minimum,
    power_of_two,
    spread,
    store_run,
)

MANTISSAS = 0
EXPONENTS = 1
LN_2 = math.log(2)
_EXPONENT_OF_ZERO = -1023.0


@inline
def scale(exponent: Lanes) -> Lanes:
    """2^exponent, for one that is not positive. It is 0 where that underflows, and for the NaN of -inf less -inf."""
    return power_of_two(maximum(exponent, _EXPONENT_OF_ZERO))


@inline
def add(mantissa: Lanes, exponent: Lanes, other_mantissa: Lanes, other_exponent: Lanes) -> tuple[Lanes, Lanes]:
    """The sum of two wide numbers, which has the larger of their exponents."""
    larger = maximum(exponent, other_exponent)
    total = mantissa * scale(exponent - larger) + other_mantissa * scale(other_exponent - larger)
    return total, larger


@inline
def times_exp(mantissa: Lanes, exponent: Lanes, score: Lanes) -> tuple[Lanes, Lanes]:
    """A wide number times e^score, with a mantissa under 2."""
    twos, rest = split_off_twos(score)
    # The rest is NaN for a score of -inf, and rounding error for a huge one. Either way, the exponent says it all.
    rest = minimum(maximum(rest, -LN_2), LN_2)
    product = mantissa * small_expm1(rest) + mantissa
    carry = binary_exponent(product)
    return product * power_of_two(0.0 - carry), exponent + (twos + carry)


@inline
def wide_log(mantissa: Lanes, exponent: Lanes) -> Lanes:
    """The natural logarithm of a wide number."""
    return log(mantissa) + exponent * LN_2


@kernel
def exponentiate(scores: Floats, out: Floats) -> None:
    """Write e^scores, for a vector of whole groups, to `out`: (2, as many)."""
    for first in range(0, len(scores), LANES):
        mantissa, exponent = times_exp(spread(1.0), spread(0.0), load_run(scores, first))
        store_run(mantissa, out[MANTISSAS], first)
        store_run(exponent, out[EXPONENTS], first)
