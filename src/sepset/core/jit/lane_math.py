"""exp and log on `Lanes`, good to two units in the last place. Numba's own call scalar library code.

Each takes a power of two out of its argument, and sums a short series on what is left by Horner's rule.
"""

import math

from sepset.core.jit import inline
from sepset.core.jit.lanes import Lanes, binary_exponent, maximum, power_of_two, where

LOWEST_EXPONENT = -708.0  # Below it, exp is not a normal number.

# ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.42860682030941723212e-6
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # Adding and subtracting this rounds to a whole number.
_VANISHING_POWER = -1023.0  # `power_of_two` makes 0 of it.
_SQRT_2 = math.sqrt(2)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x for x <= 709, and 0 below -708."""
    n, r = split_off_twos(x)
    scale = power_of_two(n)
    underflows = x < LOWEST_EXPONENT
    return where(underflows, 0.0, small_expm1(r) * scale + scale)


@inline
def split_off_twos(x: Lanes) -> tuple[Lanes, Lanes]:
    """The whole n and the r with x = n ln 2 + r and |r| <= (ln 2) / 2. So e^x = 2^n e^r."""
    n = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    return n, r


@inline
def small_expm1(r: Lanes) -> Lanes:
    """e^r - 1 for |r| <= (ln 2) / 2: the sum of r^k / k! for k from 1 to 12."""
    square = r * r

    # Even and odd powers are summed apart, which halves the chain of dependent operations.
    even = square * (1 / 479001600) + 1 / 3628800
    even = even * square + 1 / 40320
    even = even * square + 1 / 720
    even = even * square + 1 / 24
    even = even * square + 1 / 2

    odd = square * (1 / 39916800) + 1 / 362880
    odd = odd * square + 1 / 5040
    odd = odd * square + 1 / 120
    odd = odd * square + 1 / 6
    odd = odd * square + 1.0
    return even * square + odd * r


@inline
def exp2(x: Lanes) -> Lanes:
    """2^x for x <= 1023, to four units in the last place, and 0 from -1023 down. It costs two thirds of `exp`.

    With x = n + r and |r| <= 1/2, it is 2^n 2^r. The coefficients are those of Chebyshev's fit to (2^r - 1) / r.
    """
    x = maximum(x, _VANISHING_POWER)
    n = (x + _ROUNDER) - _ROUNDER
    r = x - n
    square = r * r

    odd = square * 1.0205905413765595e-07 + 1.5252672924850737e-05
    odd = odd * square + 0.0013333558200794592
    odd = odd * square + 0.05550410866465167
    odd = odd * square + 0.6931471805599462

    even = square * 7.070977866508138e-09 + 1.3215451633221434e-06
    even = even * square + 0.00015403530424776529
    even = even * square + 0.009618129107618665
    even = even * square + 0.24022650695910075
    return ((even * r + odd) * r + 1.0) * power_of_two(n)


@inline
def log(x: Lanes) -> Lanes:
    """ln x for normal x > 0, and -inf at 0.

    With x = 2^n m and m between sqrt(1/2) and sqrt(2), it is n ln 2 + ln m. With z = (m - 1) / (m + 1),
    ln m = 2 artanh z, which is the sum of 2 z^k / k for odd k up to 19.
    """
    n = binary_exponent(x * _SQRT_2)
    m = x * power_of_two(0.0 - n)
    z = (m - 1.0) / (m + 1.0)
    square = z * z

    series = square * (2 / 19) + 2 / 17
    series = series * square + 2 / 15
    series = series * square + 2 / 13
    series = series * square + 2 / 11
    series = series * square + 2 / 9
    series = series * square + 2 / 7
    series = series * square + 2 / 5
    series = series * square + 2 / 3
    series = series * square + 2.0
    return where(x == 0.0, -math.inf, n * _LN2_HIGH + (z * series + n * _LN2_LOW))
