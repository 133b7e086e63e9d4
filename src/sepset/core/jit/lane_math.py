"""exp and log on `Lanes`, good to two units in the last place. Numba's own call scalar library code."""

import math

from sepset.core.jit import inline
from sepset.core.jit.lanes import Lanes, binary_exponent, power_of_two, where

# ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.42860682030941723212e-6
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # Adding and subtracting this rounds to a whole number.
_LOWEST_EXPONENT = -708.0  # Below it, exp is not a normal number.
_SQRT_2 = math.sqrt(2)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x for x <= 709, and 0 below -708: 2^n e^r with |r| <= (ln 2) / 2, by Taylor's series to r^12."""
    n = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    # Even and odd powers are summed apart, which halves the chain of dependent operations.
    s = r * r
    even = ((((s * (1 / 479001600) + 1 / 3628800) * s + 1 / 40320) * s + 1 / 720) * s + 1 / 24) * s + 0.5
    odd = ((((s * (1 / 39916800) + 1 / 362880) * s + 1 / 5040) * s + 1 / 120) * s + 1 / 6) * s + 1.0
    scale = power_of_two(n)
    return where(x < _LOWEST_EXPONENT, 0.0, (even * s + odd * r) * scale + scale)


@inline
def log(x: Lanes) -> Lanes:
    """ln x for normal x > 0, and -inf at 0: n ln 2 + 2 artanh z, where x = 2^n m, z = (m - 1) / (m + 1)."""
    n = binary_exponent(x * _SQRT_2)
    m = x * power_of_two(0.0 - n)
    z = (m - 1.0) / (m + 1.0)
    s = z * z
    series = (((s * (2 / 19) + 2 / 17) * s + 2 / 15) * s + 2 / 13) * s + 2 / 11
    series = ((((series * s + 2 / 9) * s + 2 / 7) * s + 2 / 5) * s + 2 / 3) * s + 2.0
    return where(x == 0.0, -math.inf, n * _LN2_HIGH + (z * series + n * _LN2_LOW))
